//! Lowers `cache_read`: makes the copy, and sends the stage's loads through it.
//!
//! A copy pays when the inner loops would otherwise stride through memory again and again, since it stores the elements
//! in the order in which those loops read them. `schedule/cache.rs` has chosen the cache's dimensions: one for each
//! inner loop that moves a subscript, or one *stretch* of an axis where the reads overlap, as in `X[i + k]`. Here each
//! iteration of `j` packs one column of `B`:
//!
//! ```nest
//! input A: f32[4, 8]
//! input B: f32[8, 6]
//! output C[i, j] = sum[k](A[i, k] * B[k, j])
//! schedule C { reorder(j, i, k); cache_read(B, Bp, at=j) }
//! schedule Bp {}
//! ```
//!
//! ```plain
//! output C: f32[4, 6]
//! for i in 0..4:
//!   for j in 0..6:
//!     buffer C.total: f32
//!     C.total = 0
//!     reduce k in 0..8:
//!       C.total += A[i, k] * B[k, j]
//!     C[i, j] = C.total
//! ```
//!
//! ```scheduled
//! output C: f32[4, 6]
//! for j in 0..6:
//!   buffer Bp: f32[8]
//!   for k in 0..8:
//!     Bp[k] = B[k, j]
//!   for i in 0..4:
//!     buffer C.total: f32
//!     C.total = 0
//!     reduce k in 0..8:
//!       C.total += A[i, k] * Bp[k]
//!     C[i, j] = C.total
//! ```
//!
//! The copy must not read past its source, so at an edge it either stops early or fills in a constant. It fills one in
//! for a padded tile, and for loads of the form `X[i] if 0 <= i < N else 0`, whose conditionals then disappear from the
//! inner loop. That constant is the cache's *border*.

use super::build::Builder;
use super::instance::Instance;
use super::looping::{Header, nest_of};
use super::substitute::substitute_assign;
use super::{Assign, Purpose, Stmt, Store};
use crate::diagnostic::Result;
use crate::ir::{Atom, ExprId, Exprs, Extent, Index, Interval, Node, Scalar, TensorId, Var};
use crate::schedule::{Cache, CacheDimension, CacheKind, DimId, Domain, Limit, Need, Tail};

/// A cache that has been filled.
pub struct ReadCache {
    buffer: TensorId,
    /// The loads that it stands in for, in order.
    loads: Vec<ExprId>,
    /// The conditionals around them that its border makes needless.
    conditionals: Vec<ExprId>,
    /// In the order of storage.
    slots: Vec<Slot>,
    /// Whether it also lies around what the stage does before and after its reduction's loops.
    serves_all: bool,
}

/// How a load finds its place along one dimension of a cache.
#[derive(Clone)]
enum Slot {
    /// By the iteration of a loop.
    Loop(Index),
    /// An axis of the source, and the element along it that is stored first.
    Stretch(usize, Index),
}

/// The copy into a read cache, while it is worked out.
struct CopyPlan {
    source: TensorId,
    loads: Vec<ExprId>,
    /// The element to copy, in terms of the stage's loops and of the variables of `dimensions`.
    element: Vec<Index>,
    /// For each axis of the source, the part that may be read here.
    readable: Vec<Interval>,
    /// As [`Scheduled::border`](crate::schedule::Scheduled::border) gives it.
    border: Option<(Vec<ExprId>, Scalar)>,
    /// The variable and the extent of each dimension of the cache, before its `layout` orders them.
    dimensions: Vec<(Var, Extent)>,
    slots: Vec<Slot>,
    /// The positions of the stage's loops that have a dimension.
    covered: Vec<usize>,
}

impl CopyPlan {
    /// Adds a dimension with one place for each iteration of a loop.
    fn add_loop_dimension(&mut self, instance: &Instance, dim: DimId) {
        let position = instance.scheduled.loops.position(dim).expect("a cache's dimensions are final loops");
        let header = &instance.headers[position];
        self.covered.push(position);
        self.dimensions.push((header.var, header.extent.clone()));
        self.slots.push(Slot::Loop(header.var.into()));
    }

    /// The stage's limits that the copy can observe: those that use no loop inside `position` but the covered ones.
    /// With `only_for_steps`, what the mask keeps all steps from reading is left out too.
    fn limits(&self, exprs: &Exprs, instance: &Instance, position: usize, only_for_steps: bool) -> Vec<Limit> {
        let is_known = |limit: &Limit| {
            (position..instance.headers.len())
                .all(|at| self.covered.contains(&at) || !exprs.index_uses(&limit.index, instance.headers[at].var))
        };
        let mut limits = instance.limits_on(&self.covered, false);
        // Data is read in a copy's own order of loops, and so must not depend on them.
        let is_plain = |limit: &&Limit| {
            let is_moved = |data| self.dimensions.iter().any(|&(var, _)| exprs.uses(data, var));
            !limit.index.any(&|atom| matches!(*atom, Atom::Data(data, _) if is_moved(data)))
        };
        // A limit on a whole vector step names its lane, which a copy's loops do not have.
        let lanes = || instance.headers.iter().filter_map(|header| header.lanes);
        let is_usable = |limit: &&Limit| only_for_steps && !lanes().any(|lanes| limit.index.uses(lanes.var));
        limits.extend(instance.mask.limits.iter().filter(is_usable).filter(is_plain).cloned());
        limits.retain(is_known);
        limits
    }
}

/// `value` where all `edges` are at least 0, and `outside` elsewhere.
fn select_within(exprs: &mut Exprs, edges: Vec<Index>, value: ExprId, outside: Scalar) -> ExprId {
    let tests: Vec<ExprId> = edges.into_iter().map(|edge| exprs.non_negative(edge)).collect();
    let (inside, outside) = (exprs.all(&tests), exprs.constant(outside));
    exprs.select(inside, value, outside)
}

impl ReadCache {
    fn load(&self, exprs: &mut Exprs, source_load: ExprId) -> ExprId {
        let element = exprs.node(source_load).indices();
        let subscript = |slot: &Slot| match slot {
            Slot::Loop(value) => value.clone(),
            Slot::Stretch(axis, origin) => element[*axis].clone() - origin,
        };
        let subscripts = self.slots.iter().map(subscript).collect();
        exprs.load(self.buffer, exprs.dtype(source_load), subscripts)
    }
}

impl Instance {
    /// What the innermost cache that holds a load makes of it, or of a conditional around it.
    /// `new` is `old` on operands that have been lowered.
    pub fn cached(&self, exprs: &mut Exprs, old: ExprId, new: ExprId, is_inner: bool) -> Option<ExprId> {
        let load = if let Node::Select(_, load, _) = exprs.node(old) { *load } else { old };
        let mut filled = self.read_caches.iter().rev().flatten();
        let cache = filled.find(|cache| (is_inner || cache.serves_all) && cache.loads.binary_search(&load).is_ok())?;
        match *exprs.node(new) {
            _ if load == old => Some(cache.load(exprs, new)),
            Node::Select(_, cached, _) if cache.conditionals.contains(&old) => Some(cached),
            _ => None,
        }
    }

    /// Whether a load goes through a cache in which this axis has a place for each iteration of the loops,
    /// that at `position` among them.
    pub fn is_cached_by_loops(&self, exprs: &Exprs, load: ExprId, axis: usize, position: usize) -> bool {
        let scheduled = &self.scheduled;
        let innermost =
            scheduled.caches.iter().rev().find(|cache| scheduled.cached_loads(exprs, cache).contains(&load));
        innermost.is_some_and(|cache| {
            !cache.dimensions.contains(&CacheDimension::Stretch(axis)) && scheduled.loops.inside(cache.at) <= position
        })
    }
}

impl Builder {
    pub fn fill_read_caches(&mut self, instance: &mut Instance, position: usize) -> Result<Vec<Stmt>> {
        let mut stmts = Vec::new();
        for index in 0..instance.scheduled.caches.len() {
            let cache = &instance.scheduled.caches[index];
            if instance.scheduled.loops.inside(cache.at) != position {
                continue;
            }
            let Some((filled, copy)) = self.fill(instance, cache, position)? else { continue };
            match cache.at {
                Some(_) => stmts.extend(copy),
                None => self.hoist(filled.buffer, copy),
            }
            instance.read_caches[index] = Some(filled);
        }
        Ok(stmts)
    }

    /// Makes a read cache's buffer, and the statements that fill it. A cache that no load goes through has neither.
    fn fill(&mut self, instance: &Instance, cache: &Cache, position: usize) -> Result<Option<(ReadCache, Vec<Stmt>)>> {
        let loads = self.pipeline.stages[instance.id.0].cached_loads(&self.pipeline.exprs, cache);
        let (CacheKind::Read { source, parent, .. }, false) = (cache.kind, loads.is_empty()) else { return Ok(None) };
        let parent = parent.and_then(|parent| instance.read_caches[parent].as_ref());

        let mut copy = self.start_copy(instance, source, loads);
        for &dimension in &cache.dimensions {
            match dimension {
                CacheDimension::Loop(dim) => copy.add_loop_dimension(instance, dim),
                CacheDimension::Stretch(axis) => self.add_stretch_dimension(&mut copy, instance, position, axis),
            }
        }
        if let Some(parent) = parent {
            self.stay_within_parent(&mut copy, parent);
        }
        // A cache without a loop is moved out as far as it can go, which a mask would hinder.
        let outer_nodes = self.pipeline.exprs.reachable(&instance.scheduled.outer_exprs());
        let only_for_steps = cache.at.is_some()
            && copy.loads.iter().all(|load| outer_nodes.binary_search(load).is_err())
            && instance.mask.on_states.iter().all(|&term| !self.pipeline.exprs.loaded(&[term]).contains(&source));
        let mut limits = copy.limits(&self.pipeline.exprs, instance, position, only_for_steps);
        let edges = self.unproven_edges(&copy, cache, &limits);
        let mut value = self.load_element(&copy, cache, parent);
        match self.value_beyond_edges(&copy, instance) {
            Some(outside) => value = select_within(&mut self.pipeline.exprs, edges, value, outside),
            None => limits.extend(edges.into_iter().map(|index| Limit { index, tail: Tail::Loop })),
        }

        let assign = self.store_in_new_buffer(&copy, instance, cache, value);
        let buffer = assign.stores[0].buffer;
        let mut stmts = vec![Stmt::Alloc(buffer)];
        stmts.extend(self.copy_loops(cache, &copy.dimensions, limits, &assign)?);
        let filled = ReadCache {
            buffer,
            loads: copy.loads,
            conditionals: copy.border.map_or(Vec::new(), |(conditionals, _)| conditionals),
            slots: cache.layout.iter().map(|&dimension| copy.slots[dimension].clone()).collect(),
            serves_all: position <= instance.scheduled.finish_position(),
        };
        Ok(Some((filled, stmts)))
    }

    /// A copy of the element that the first of `loads` reads, with no dimensions yet.
    fn start_copy(&mut self, instance: &Instance, source: TensorId, loads: Vec<ExprId>) -> CopyPlan {
        let pipeline = &self.pipeline;
        let shape = &pipeline.tensors[source.0].shape;
        let mut readable: Vec<Interval> = shape.iter().map(Interval::of_extent).collect();
        // What is available of a scan runs along its loop, which may be longer than its result.
        let available = pipeline.producer(source).and_then(|producer| self.available.get(&producer));
        for (whole, part) in readable.iter_mut().zip(available.into_iter().flatten()) {
            *whole = part.intersection(whole);
        }
        let border = pipeline.stages[instance.id.0].border(&pipeline.exprs, &loads, shape);
        let exprs = &mut self.pipeline.exprs;
        let subscripts = exprs.node(loads[0]).indices().to_vec();
        let element = subscripts.iter().map(|index| exprs.substitute_index(index, &instance.values)).collect();
        let (dimensions, slots, covered) = Default::default();
        CopyPlan { source, loads, element, readable, border, dimensions, slots, covered }
    }

    /// Adds a dimension that holds, side by side, all that the loads read along one axis of the source.
    fn add_stretch_dimension(&mut self, copy: &mut CopyPlan, instance: &Instance, position: usize, axis: usize) {
        let extent = &self.pipeline.tensors[copy.source.0].shape[axis];
        let (exprs, needs) = (&mut self.pipeline.exprs, instance.needs_at(position));
        let read = |&load: &ExprId| Need::of_subscript(&exprs.node(load).indices()[axis], &instance.scheduled, &needs);
        let reads = copy.loads.iter().map(read);
        let frame = if copy.border.is_some() {
            reads.map(|need| need.frame).reduce(|a, b| a.union(&b)).expect("there is a first load")
        } else {
            let need = reads.reduce(|a, b| a.union(&b, extent)).expect("there is a first load");
            let need = need.fitted(exprs, extent, &copy.readable[axis]);
            copy.readable[axis] = need.exact;
            need.frame
        };
        let length = exprs.extent_of(&frame);
        let var = exprs.var("", &length);
        copy.element[axis] = frame.lo.clone() + &var.into();
        copy.dimensions.push((var, length));
        copy.slots.push(Slot::Stretch(axis, frame.lo));
    }

    /// With a border the whole frame is filled. It may reach past all that is ever read, and so past the parent cache.
    fn stay_within_parent(&self, copy: &mut CopyPlan, parent: &ReadCache) {
        if copy.border.is_none() {
            return;
        }
        for (slot, extent) in parent.slots.iter().zip(&self.pipeline.tensors[parent.buffer.0].shape) {
            let Slot::Stretch(axis, origin) = slot else { continue };
            let held = Interval { lo: origin.clone(), hi: origin.clone() + extent - 1 };
            copy.readable[*axis] = copy.readable[*axis].intersection(&held);
        }
    }

    /// The conditions `>= 0` under which the element is readable, but for those that `limits` or the open loops
    /// ensure. A cache without a loop may be hoisted, so it cannot count on the open loops.
    fn unproven_edges(&self, copy: &CopyPlan, cache: &Cache, limits: &[Limit]) -> Vec<Index> {
        let both_ends = |(at, within): (&Index, &Interval)| [at.clone() - &within.lo, within.hi.clone() - at];
        let edges = copy.element.iter().zip(&copy.readable).flat_map(both_ends).flat_map(|edge| edge.conjuncts());
        let is_unproven = |edge: &Index| {
            !self.pipeline.exprs.proves(edge)
                && limits.iter().all(|limit| limit.index != *edge)
                && (cache.at.is_none() || !self.facts.prove(edge))
        };
        edges.filter(is_unproven).collect()
    }

    fn load_element(&mut self, copy: &CopyPlan, cache: &Cache, parent: Option<&ReadCache>) -> ExprId {
        self.with_exprs(|builder, exprs| {
            exprs.at = cache.span;
            let load = exprs.load(copy.source, builder.pipeline.tensors[copy.source.0].dtype, copy.element.clone());
            match parent {
                Some(parent) => parent.load(exprs, load),
                None => builder.stored(exprs, load),
            }
        })
    }

    /// What the cache holds beyond the source's edges, if anything reads it there: a border's constant, or 0 for the
    /// padding of a tile.
    fn value_beyond_edges(&self, copy: &CopyPlan, instance: &Instance) -> Option<Scalar> {
        let is_covered = |limit: &Limit| copy.covered.iter().any(|&at| limit.index.uses(instance.headers[at].var));
        let zero = Scalar::int(self.pipeline.tensors[copy.source.0].dtype, 0);
        let padding = instance.padding.iter().any(is_covered).then_some(zero);
        copy.border.as_ref().map(|&(_, constant)| constant).or(padding)
    }

    fn store_in_new_buffer(&mut self, copy: &CopyPlan, instance: &Instance, cache: &Cache, value: ExprId) -> Assign {
        let stored = cache.layout.iter().map(|&dimension| copy.dimensions[dimension].clone());
        let shape = stored.clone().map(|(_, extent)| extent).collect();
        let buffer = self.new_buffer(cache.name.clone(), self.pipeline.tensors[copy.source.0].dtype, shape, cache.span);
        Assign {
            stores: vec![Store { buffer, subscripts: stored.map(|(var, _)| var.into()).collect(), value }],
            purpose: Purpose::Copy,
            stage: instance.scheduled.origin.clone(),
            place: Vec::new(),
            span: cache.span,
        }
    }

    /// The loops of a cache's own block around `assign`, which is in terms of a variable for each dimension.
    pub fn copy_loops(
        &mut self,
        cache: &Cache,
        dimensions: &[(Var, Extent)],
        mut limits: Vec<Limit>,
        assign: &Assign,
    ) -> Result<Vec<Stmt>> {
        let extents: Vec<Extent> = dimensions.iter().map(|dimension| dimension.1.clone()).collect();
        let domain = Domain::new(&cache.loops, &extents, &mut |name, extent| self.loop_var(&cache.name, name, extent))?;
        let exprs = &mut self.pipeline.exprs;
        let values: Vec<(Var, Index)> = dimensions
            .iter()
            .zip(&cache.loops.roots)
            .map(|(dimension, &root)| (dimension.0, domain.values[root].clone()))
            .collect();
        limits.iter_mut().for_each(|limit| limit.index = exprs.substitute_index(&limit.index, &values));
        limits.extend(domain.limits.iter().cloned());
        let headers = Header::of_loops(exprs, &cache.name, &cache.loops, &domain)?;
        let assign = substitute_assign(exprs, assign, &values);
        nest_of(exprs, &headers, &limits, assign)
    }
}
