//! A stage's loops at known extents: a variable for each present loop, and every earlier loop in terms of those.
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
use super::{DimId, Loops, Tail};
use crate::diagnostic::{Diagnostic, Kind, Result};
use crate::ir::{Index, Interval, Var};

/// A padded tile is not made larger than this just to hold padding.
const MAX_PADDING: i64 = 1024;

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
    pub extents: Vec<i64>,
    /// By dim, in terms of `vars`.
    pub values: Vec<Index>,
    /// By position in the order of the loops.
    pub vars: Vec<Var>,
    pub limits: Vec<Limit>,
    /// The loops' relations, with factors no larger than these extents need.
    relations: Vec<Relation>,
}

impl Loops {
    /// The extent of every dim, given those of the roots.
    pub fn extents(&self, of_roots: &[i64]) -> Vec<i64> {
        self.fitted(of_roots).0
    }

    fn fitted(&self, of_roots: &[i64]) -> (Vec<i64>, Vec<Relation>) {
        let mut extents = vec![0; self.dims.len()];
        self.roots.iter().zip(of_roots).for_each(|(&root, &extent)| extents[root] = extent);
        let mut relations = self.relations.clone();
        for relation in &mut relations {
            match relation {
                Relation::Split { whole, outer, inner, factor, tail, skip } => {
                    let extent = extents[*whole];
                    if *factor >= extent {
                        *skip = 0;
                        let padded = if *tail == Tail::Pad && *factor <= MAX_PADDING { *factor } else { 1 };
                        *factor = extent.max(padded);
                    }
                    extents[*outer] = extent.saturating_add(*skip + *factor - 1) / *factor;
                    extents[*inner] = *factor;
                }
                Relation::Fuse { outer, inner, fused } => {
                    extents[*fused] = extents[*outer].saturating_mul(extents[*inner]).min(1 << 32);
                }
            }
        }
        (extents, relations)
    }
}

impl Domain {
    /// `new_var` makes the variable of a loop, given its name and extent.
    pub fn new(loops: &Loops, of_roots: &[i64], new_var: &mut dyn FnMut(&str, i64) -> Var) -> Result<Domain> {
        let (extents, relations) = loops.fitted(of_roots);
        let vars: Vec<Var> = loops.order.iter().map(|&dim| new_var(&loops.dims[dim].name, extents[dim])).collect();
        let mut values = vec![Index::default(); loops.dims.len()];
        loops.order.iter().zip(&vars).for_each(|(&dim, &var)| values[dim] = var.into());
        let mut limits = Vec::new();
        for relation in relations.iter().rev() {
            match *relation {
                Relation::Split { whole, outer, inner, factor, tail, skip } => {
                    let extent = extents[whole];
                    let value = tile_start(&values[outer], factor, tail, extent) + &values[inner] - skip;
                    if skip > 0 {
                        limits.push(Limit { index: value.clone(), tail: Tail::Loop });
                    }
                    if tail != Tail::Shift && (extent + skip) % factor != 0 {
                        limits.push(Limit { index: -value.clone() + (extent - 1), tail });
                    }
                    values[whole] = value;
                }
                Relation::Fuse { outer, inner, fused } => {
                    values[outer] = values[fused].floor_div(extents[inner].max(1));
                    values[inner] = values[fused].modulo(extents[inner].max(1));
                }
            }
            let too_large = |dim: &DimId| {
                extents[*dim] > i32::MAX.into() || !values[*dim].fits_i32() || values[*dim].weight() > 1000
            };
            if let Some(dim) = (0..values.len()).find(too_large).map(|dim| &loops.dims[dim]) {
                let message = format!("the loop {} counts past 2^31, or is split and fused too often", dim.name);
                return Err(Diagnostic::new(Kind::Limit, dim.spans.last().copied().unwrap_or_default(), message));
            }
        }
        Ok(Domain { extents, values, vars, limits, relations })
    }

    /// What each root takes in one iteration of the loops outside `position`. With `clip` the tails are cut off;
    /// without, a tile's interval has the same form in every iteration.
    pub fn root_intervals(&self, loops: &Loops, position: usize, clip: bool) -> Vec<Interval> {
        let mut intervals: Vec<Interval> = self.extents.iter().map(|&extent| Interval::of_extent(extent)).collect();
        for (&dim, &var) in loops.order.iter().zip(&self.vars).take(position) {
            intervals[dim] = Interval::point(var.into());
        }
        for relation in self.relations.iter().rev() {
            match *relation {
                Relation::Split { whole, outer, inner, factor, tail, skip } => {
                    let end = |outer: &Index, inner: &Index| {
                        tile_start(outer, factor, tail, self.extents[whole]) + inner - skip
                    };
                    let (outer, inner) = (&intervals[outer], &intervals[inner]);
                    let tile = Interval { lo: end(&outer.lo, &inner.lo), hi: end(&outer.hi, &inner.hi) };
                    let is_constant = tile.lo.as_constant().is_some() && tile.hi.as_constant().is_some();
                    let cut = is_constant || clip && tile.lo != tile.hi;
                    intervals[whole] = if cut { tile.intersection(&intervals[whole]) } else { tile };
                }
                Relation::Fuse { outer, inner, fused } => {
                    let (Interval { lo, hi }, row) = (intervals[fused].clone(), self.extents[inner].max(1));
                    intervals[outer] = Interval { lo: lo.floor_div(row), hi: hi.floor_div(row) };
                    if intervals[outer].lo == intervals[outer].hi {
                        intervals[inner] = Interval { lo: lo.modulo(row), hi: hi.modulo(row) };
                    }
                }
            }
        }
        loops.roots.iter().map(|&root| intervals[root].clone()).collect()
    }
}

fn tile_start(outer: &Index, factor: i64, tail: Tail, extent: i64) -> Index {
    let start = outer.clone() * factor;
    if tail == Tail::Shift { start.minimum(&(extent - factor).max(0).into()) } else { start }
}
