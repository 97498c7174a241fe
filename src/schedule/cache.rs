//! Gives the buffers of `cache_read` and `cache_write` their dimensions, once a stage's block has been applied whole.
//! `nest/read_cache.rs` and `nest/accumulators.rs` lower them.
//!
//! A cache is indexed by the stage's own loops inside it, in their order, so those loops walk through it from start to
//! end. Where that would hold an element several times, the cache holds a *stretch* of the source's axis instead.
//!
//! ```text
//! loops         read          cache at jo         its dimensions
//! jo, k, ji     B[k, j]       cache_read of B     the loop k, the loop ji
//! jo, k, ji     X[j + k]      cache_read of X     one stretch of X's axis, since ji and k overlap
//! jo, k, ji                   cache_write         the loop ji
//! ```

use super::loops::Dim;
use super::refusal;
use super::{DimId, LoopKind, Loops, Marks, Scheduled};
use crate::diagnostic::{Result, Span};
use crate::ir::{ExprId, Exprs, Extent, Index, Node, Range, Scalar, TensorId};
use crate::support::sorting::Order;

#[derive(Clone, Debug)]
pub struct Cache {
    pub name: String,
    pub span: Span,
    /// Without a loop, it stands outside them all.
    pub at: Option<DimId>,
    pub kind: CacheKind,
    /// They are the roots of `loops`.
    pub dimensions: Vec<CacheDimension>,
    /// The loops of the copy.
    pub loops: Loops,
    /// The dimensions in the order of storage.
    pub layout: Vec<usize>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum CacheKind {
    Read {
        source: TensorId,
        /// It covers only the reads that depend on this loop.
        using: Option<DimId>,
        /// The earlier cache of the same reads that it copies from.
        parent: Option<usize>,
    },
    Write,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum CacheDimension {
    /// One place for each iteration of a loop of the stage.
    Loop(DimId),
    /// A stretch of this axis of the source, shared by loops that overlap.
    Stretch(usize),
}

impl Cache {
    pub(super) fn new(name: &str, span: Span, at: Option<DimId>, kind: CacheKind) -> Cache {
        Cache { name: name.into(), span, at, kind, dimensions: Vec::new(), loops: Loops::default(), layout: Vec::new() }
    }

    pub fn is_write(&self) -> bool {
        self.kind == CacheKind::Write
    }

    pub fn source(&self) -> Option<TensorId> {
        if let CacheKind::Read { source, .. } = self.kind { Some(source) } else { None }
    }
}

impl Scheduled {
    /// The loads that go through a read cache.
    pub fn cached_loads(&self, exprs: &Exprs, cache: &Cache) -> Vec<ExprId> {
        let CacheKind::Read { source, using, .. } = cache.kind else { return Vec::new() };
        let reaches_outside = self.loops.inside(cache.at) <= self.finish_position();
        let roots = if reaches_outside { self.all_exprs() } else { self.inner_exprs() };
        let wanted = using.map(|dim| self.loops.leaves_of(dim));
        let is_covered = |&id: &ExprId| match exprs.node(id) {
            Node::Load(tensor, subscripts) if *tensor == source => wanted.as_ref().is_none_or(|wanted| {
                subscripts.iter().any(|index| self.loops_behind(exprs, index).iter().any(|dim| wanted.contains(dim)))
            }),
            _ => false,
        };
        exprs.reachable(&roots).into_iter().filter(is_covered).collect()
    }

    /// The conditionals of the form `load if it is in range else constant` around `loads`, in order, and their
    /// constant. A cache that holds the constant beyond its source's edges makes them needless.
    pub fn border(&self, exprs: &Exprs, loads: &[ExprId], shape: &[Extent]) -> Option<(Vec<ExprId>, Scalar)> {
        let mut found: Option<(Vec<ExprId>, Scalar)> = None;
        for id in exprs.reachable(&self.all_exprs()) {
            let Node::Select(condition, load, otherwise) = *exprs.node(id) else { continue };
            let Some(constant) = exprs.as_constant(otherwise).filter(|_| loads.contains(&load)) else { continue };
            let ends = exprs
                .node(load)
                .indices()
                .iter()
                .zip(shape)
                .flat_map(|(at, extent)| [at.clone(), extent.clone() - at - 1]);
            let edges: Vec<Node> = ends.filter(|edge| !exprs.proves(edge)).map(Node::NonNegative).collect();
            let terms = exprs.conjuncts(condition);
            if terms.len() == edges.len() && terms.iter().all(|&term| edges.contains(exprs.node(term))) {
                let (conditionals, first) = found.get_or_insert((Vec::new(), constant));
                conditionals.extend((*first == constant).then_some(id));
            }
        }
        let is_near = |(at, extent): (&Index, &Extent)| {
            let extent = extent.upper_bound();
            at.weight() == at.terms().len()
                && !at.has_data()
                && Range::new(-extent - 64, 2 * extent + 64).covers(at.range())
        };
        found.filter(|_| loads.iter().all(|&load| exprs.node(load).indices().iter().zip(shape).all(is_near)))
    }

    /// The present loops on which an index depends, outermost first.
    pub fn loops_behind(&self, exprs: &Exprs, index: &Index) -> Vec<DimId> {
        let used = self.stage.all_axes().zip(&self.loops.roots).filter(|(axis, _)| exprs.index_uses(index, axis.var));
        let behind = self.loops.descendants(&used.map(|(_, &root)| root).collect::<Vec<_>>());
        self.loops.order.iter().copied().filter(|&dim| behind[dim]).collect()
    }

    /// Gives each cache its dimensions and the plain loops of its copy.
    pub(super) fn settle_caches(&mut self, exprs: &Exprs) -> Result<()> {
        for position in 0..self.caches.len() {
            let cache = &self.caches[position];
            let inside = self.loops.inside(cache.at);
            if let CacheKind::Read { parent: Some(parent), .. } = cache.kind
                && self.loops.inside(self.caches[parent].at) > inside
            {
                let message =
                    format!("{} copies from {}, which is made further in", cache.name, self.caches[parent].name);
                return Err(refusal(message).hint("write the outer cache first").at(cache.span));
            }
            let is_inner = |dim: DimId| {
                self.loops.dims[dim].kind == LoopKind::Scattered
                    || self.loops.position(dim).is_some_and(|at| at >= inside)
            };
            let mut found: Vec<(Option<DimId>, CacheDimension)> = if cache.is_write() {
                let holds_results = |dim: DimId| self.loops.dims[dim].kind != LoopKind::Reduction && is_inner(dim);
                self.loops
                    .order
                    .iter()
                    .filter(|&&dim| holds_results(dim))
                    .map(|&dim| (Some(dim), CacheDimension::Loop(dim)))
                    .collect()
            } else {
                self.read_dimensions(exprs, cache, &is_inner)
            };
            found.order_by(|(dim, _)| dim.and_then(|dim| self.loops.position(dim)).unwrap_or(usize::MAX));

            let loops = self.copy_loops(&found, cache.span);
            let cache = &mut self.caches[position];
            cache.dimensions = found.iter().map(|found| found.1).collect();
            cache.layout = (0..found.len()).collect();
            cache.loops = loops;
        }
        Ok(())
    }

    /// A plain loop for each dimension of a cache, named after the stage's loop if it has one.
    fn copy_loops(&self, dimensions: &[(Option<DimId>, CacheDimension)], span: Span) -> Loops {
        let mut loops = Loops::default();
        for &(dim, dimension) in dimensions {
            let mut name = match (dim, dimension) {
                (Some(dim), _) => self.loops.dims[dim].name.clone(),
                (None, CacheDimension::Stretch(axis) | CacheDimension::Loop(axis)) => format!("i{axis}"),
            };
            while loops.find(&name).is_ok() {
                name.push('_');
            }
            loops.add_root(Dim { name, kind: LoopKind::Spatial, marks: Marks::default(), spans: vec![span] });
        }
        loops
    }

    /// Each dimension of a read cache, with the loop that gives it its name and its place.
    fn read_dimensions(
        &self,
        exprs: &Exprs,
        cache: &Cache,
        is_inner: &dyn Fn(DimId) -> bool,
    ) -> Vec<(Option<DimId>, CacheDimension)> {
        let loads = self.cached_loads(exprs, cache);
        let accesses: Vec<&[Index]> = loads.iter().map(|&load| exprs.node(load).indices()).collect();
        let mut found = Vec::new();
        for axis in 0..accesses.first().map_or(0, |subscripts| subscripts.len()) {
            let first = &accesses[0][axis];
            let mut behind: Vec<DimId> = accesses.iter().flat_map(|all| self.loops_behind(exprs, &all[axis])).collect();
            behind.retain(|&dim| is_inner(dim));
            if accesses.iter().any(|all| all[axis] != *first) || first.has_data() || self.overlaps(first, is_inner) {
                found.push((
                    behind.into_iter().min_by_key(|&dim| self.loops.position(dim)),
                    CacheDimension::Stretch(axis),
                ));
                continue;
            }
            for dimension in behind.into_iter().map(|dim| (Some(dim), CacheDimension::Loop(dim))) {
                if !found.contains(&dimension) {
                    found.push(dimension);
                }
            }
        }
        found
    }

    /// Whether different values of the inner loops can give a subscript the same value, as in `X[i + k]`.
    fn overlaps(&self, subscript: &Index, is_inner: &dyn Fn(DimId) -> bool) -> bool {
        let moves = |root: DimId| self.loops.leaves_of(root).into_iter().any(is_inner);
        let moving = self
            .stage
            .all_axes()
            .zip(&self.loops.roots)
            .filter(|(axis, root)| subscript.uses(axis.var) && moves(**root));
        let mut steps: Vec<(Option<i64>, i64)> = moving
            .map(|(axis, _)| (subscript.linear_in(axis.var).map(|(factor, _)| factor.abs()), axis.extent.upper_bound()))
            .collect();
        steps.order_by(|step| step.0);
        let mut covered = 0;
        steps.len() > 1
            && steps.iter().any(|&(factor, extent)| {
                let lands_inside = factor.is_none_or(|factor| factor <= covered);
                covered += factor.unwrap_or(0) * (extent - 1).max(1);
                lands_inside
            })
    }
}
