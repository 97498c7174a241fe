//! A stage's loops at given extents: a variable for each present loop, and every earlier loop in terms of those.
//!
//! Extents flow forward through the splits and fuses, and values flow backward. For `split(i, io, ii, 4)` of an `i`
//! with 10 iterations, the [`Domain`] says:
//!
//! ```text
//! extents   io: 3, ii: 4
//! values    i = io * 4 + ii
//! limits    9 - io * 4 - ii >= 0, since 4 does not divide 10
//! ```

use super::loops::Relation;
use super::{DimId, Loops, MAX_LANES, Tail};
use crate::diagnostic::{Diagnostic, Kind, Result};
use crate::ir::{Exprs, Extent, Index, Interval, Var};

/// A padded tile is not made larger than this just to hold padding.
const MAX_PADDING: i64 = 1024;
/// It leaves room for the idle lanes of a last step.
const MAX_OPEN_COUNT: i64 = i32::MAX as i64 - MAX_LANES;

/// Only iterations in which `index >= 0` are real.
#[derive(Clone, Debug, PartialEq)]
pub struct Limit {
    pub index: Index,
    /// How the others are left out.
    pub tail: Tail,
}

#[derive(Clone, Debug)]
pub struct Domain {
    /// By dim.
    pub extents: Vec<Extent>,
    /// By dim, in terms of `vars`.
    pub values: Vec<Index>,
    /// By position in the order of the loops.
    pub vars: Vec<Var>,
    pub limits: Vec<Limit>,
    /// The loops' relations. The factor of a split is the extent of its inner loop.
    relations: Vec<Relation>,
}

impl Loops {
    /// The extent of every dim, given those of the roots.
    pub fn extents(&self, of_roots: &[Extent]) -> Vec<Extent> {
        self.fitted(of_roots).0
    }

    fn fitted(&self, of_roots: &[Extent]) -> (Vec<Extent>, Vec<Relation>) {
        let mut extents = vec![Extent::default(); self.dims.len()];
        self.roots.iter().zip(of_roots).for_each(|(&root, extent)| extents[root] = extent.clone());
        let mut relations = self.relations.clone();
        for relation in &mut relations {
            match relation {
                Relation::Split { whole, outer, inner, factor, tail, skip, blocks } => {
                    let (extent, most) = (extents[*whole].clone(), extents[*whole].upper_bound());
                    if let Some(blocks) = *blocks {
                        let steps = extent.maximum(&1.into()).ceil_div(blocks * *factor);
                        if steps.is_open() {
                            (extents[*outer], extents[*inner], *skip) = (blocks.into(), steps * *factor, 0);
                            continue;
                        }
                        *factor *= steps.constant();
                    }
                    if *factor >= most {
                        *skip = 0;
                        let padded = if *tail == Tail::Pad && *factor <= MAX_PADDING { *factor } else { 1 };
                        *factor = most.max(padded);
                    }
                    extents[*outer] = (extent + *skip).ceil_div(*factor);
                    extents[*inner] = (*factor).into();
                }
                Relation::Fuse { outer, inner, fused } => {
                    let both = extents[*outer].clone().times(&extents[*inner]);
                    extents[*fused] = both.as_constant().map_or(both, |count| count.min(1 << 32).into());
                }
            }
        }
        (extents, relations)
    }
}

impl Domain {
    /// `new_var` makes the variable of a loop, given its name and extent.
    pub fn new(loops: &Loops, of_roots: &[Extent], new_var: &mut dyn FnMut(&str, &Extent) -> Var) -> Result<Domain> {
        let (extents, relations) = loops.fitted(of_roots);
        let vars: Vec<Var> = loops.order.iter().map(|&dim| new_var(&loops.dims[dim].name, &extents[dim])).collect();
        let mut values = vec![Index::default(); loops.dims.len()];
        loops.order.iter().zip(&vars).for_each(|(&dim, &var)| values[dim] = var.into());
        let mut limits = Vec::new();
        for relation in relations.iter().rev() {
            match *relation {
                Relation::Split { whole, outer, inner, tail, skip, .. } => {
                    let (extent, factor) = (&extents[whole], &extents[inner]);
                    let value = tile_start(&values[outer], factor, tail, extent) + &values[inner] - skip;
                    if skip > 0 {
                        limits.push(Limit { index: value.clone(), tail: Tail::Loop });
                    }
                    if tail != Tail::Shift && (extent.clone() + skip).modulo_by(factor) != 0 {
                        limits.push(Limit { index: extent.clone() - &value - 1, tail });
                    } else if tail == Tail::Shift && extent.is_open() && (extent.clone() - factor).lower_bound() < 0 {
                        // A tile that is longer than the whole loop has nowhere to shift to.
                        limits.push(Limit { index: extent.clone() - &values[inner] - 1, tail: Tail::Loop });
                    }
                    values[whole] = value;
                }
                Relation::Fuse { outer, inner, fused } => {
                    values[outer] = values[fused].divided_by(&extents[inner]);
                    values[inner] = values[fused].modulo_by(&extents[inner]);
                }
            }
            let too_large = |dim: &DimId| {
                let fits = |extent: i64| extent <= i32::MAX.into() && values[*dim].fits_i32();
                !extents[*dim].as_constant().is_none_or(fits) || values[*dim].weight() + extents[*dim].weight() > 1000
            };
            if let Some(dim) = (0..values.len()).find(too_large) {
                return Err(too_long(loops, dim));
            }
        }
        Ok(Domain { extents, values, vars, limits, relations })
    }

    /// Makes `resize` refuse the sizes at which a loop would count past `i32`.
    pub fn check_sizes(&self, loops: &Loops, exprs: &mut Exprs) {
        for relation in &self.relations {
            let (dim, count) = match *relation {
                Relation::Split { whole, outer, inner, .. } => {
                    (whole, (self.extents[outer].clone() + 1).times(&self.extents[inner]))
                }
                Relation::Fuse { fused, .. } => (fused, self.extents[fused].clone()),
            };
            if count.is_open() && count.upper_bound() > MAX_OPEN_COUNT {
                exprs.check_sizes(vec![count.clone() - MAX_OPEN_COUNT - 1], &count, too_long(loops, dim));
            }
        }
    }

    /// What each root takes in one iteration of the loops outside `position`. With `clip` the tails are cut off;
    /// without, a tile's interval has the same form in every iteration.
    pub fn root_intervals(&self, loops: &Loops, position: usize, clip: bool) -> Vec<Interval> {
        let mut intervals: Vec<Interval> = self.extents.iter().map(Interval::of_extent).collect();
        for (&dim, &var) in loops.order.iter().zip(&self.vars).take(position) {
            intervals[dim] = Interval::point(var.into());
        }
        for relation in self.relations.iter().rev() {
            match *relation {
                Relation::Split { whole, outer, inner, tail, skip, .. } => {
                    let factor = &self.extents[inner];
                    let end = |outer: &Index, inner: &Index| {
                        tile_start(outer, factor, tail, &self.extents[whole]) + inner - skip
                    };
                    let (outer, inner) = (&intervals[outer], &intervals[inner]);
                    let tile = Interval { lo: end(&outer.lo, &inner.lo), hi: end(&outer.hi, &inner.hi) };
                    let is_constant = tile.lo.is_of_sizes() && tile.hi.is_of_sizes();
                    let cut = is_constant || clip && tile.lo != tile.hi;
                    intervals[whole] = if cut { tile.intersection(&intervals[whole]) } else { tile };
                }
                Relation::Fuse { outer, inner, fused } => {
                    let (Interval { lo, hi }, row) = (intervals[fused].clone(), &self.extents[inner]);
                    intervals[outer] = Interval { lo: lo.divided_by(row), hi: hi.divided_by(row) };
                    if intervals[outer].lo == intervals[outer].hi {
                        intervals[inner] = Interval { lo: lo.modulo_by(row), hi: hi.modulo_by(row) };
                    }
                }
            }
        }
        loops.roots.iter().map(|&root| intervals[root].clone()).collect()
    }
}

fn too_long(loops: &Loops, dim: DimId) -> Diagnostic {
    let dim = &loops.dims[dim];
    let message = format!("the loop {} counts past 2^31, or is split and fused too often", dim.name);
    Diagnostic::new(Kind::Limit, dim.spans.last().copied().unwrap_or_default(), message)
}

fn tile_start(outer: &Index, factor: &Extent, tail: Tail, extent: &Extent) -> Index {
    let start = outer.clone().times(factor);
    if tail == Tail::Shift { start.minimum(&(extent.clone() - factor).maximum(&0.into())) } else { start }
}
