//! Lowers `cache_read`: the copy, and the reads that go through it.

use super::build::Builder;
use super::instance::Instance;
use super::looping::{Header, nest_of};
use super::substitute::substitute_assign;
use super::{Assign, Purpose, Stmt, Store};
use crate::diagnostic::Result;
use crate::ir::{ExprId, Exprs, Index, Interval, Node, Scalar, TensorId, Var};
use crate::schedule::{Cache, CacheDimension, CacheKind, Domain, Limit, Need, Tail};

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

enum Slot {
    Loop(Index),
    /// An axis of the source, and the element along it that is stored first.
    Stretch(usize, Index),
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
                None => self.float(filled.buffer, copy),
            }
            instance.read_caches[index] = Some(filled);
        }
        Ok(stmts)
    }

    fn fill(&mut self, instance: &Instance, cache: &Cache, position: usize) -> Result<Option<(ReadCache, Vec<Stmt>)>> {
        let scheduled = &instance.scheduled;
        let loads = self.pipeline.stages[instance.id.0].cached_loads(&self.pipeline.exprs, cache);
        let (CacheKind::Read { source, parent, .. }, Some(&first)) = (cache.kind, loads.first()) else {
            return Ok(None);
        };
        let tensor = self.pipeline.tensors[source.0].clone();
        let mut readable: Vec<Interval> = tensor.shape.iter().map(|&extent| Interval::of_extent(extent)).collect();
        // What is settled for a scan runs along its loop, which may be longer than its result.
        let settled = self.pipeline.producer(source).and_then(|producer| self.available.get(&producer));
        readable
            .iter_mut()
            .zip(settled.into_iter().flatten())
            .for_each(|(whole, part)| *whole = part.intersection(whole));

        let border = self.pipeline.stages[instance.id.0].border(&self.pipeline.exprs, &loads, &tensor.shape);

        // The element to copy, in terms of the stage's loops and of a new variable for each stretch.
        let subscripts = self.pipeline.exprs.node(first).indices().to_vec();
        let mut element: Vec<Index> =
            subscripts.iter().map(|index| self.pipeline.exprs.substitute_index(index, &instance.values)).collect();
        let (mut dimensions, mut slots, mut covered) = (Vec::new(), Vec::new(), Vec::new());
        for &dimension in &cache.dimensions {
            match dimension {
                CacheDimension::Loop(dim) => {
                    let position =
                        scheduled.loops.position(dim).expect("a cache takes its dimensions from the final loops");
                    covered.push(position);
                    dimensions.push((instance.headers[position].var, instance.headers[position].extent));
                    slots.push(Some(Slot::Loop(instance.headers[position].var.into())));
                }
                CacheDimension::Stretch(axis) => {
                    let (exprs, needs) = (&mut self.pipeline.exprs, instance.needs_at(position));
                    let reads = loads
                        .iter()
                        .map(|&load| Need::of_subscript(&exprs.node(load).indices()[axis], scheduled, &needs));
                    let frame = if border.is_some() {
                        reads.map(|need| need.frame).reduce(|a, b| a.union(&b)).expect("there is a first load")
                    } else {
                        let need = reads.reduce(|a, b| a.union(&b, tensor.shape[axis])).expect("there is a first load");
                        let need = need.fitted(tensor.shape[axis], &readable[axis]);
                        readable[axis] = need.exact;
                        need.frame
                    };
                    let var = exprs.var("", frame.extent());
                    element[axis] = frame.lo.clone() + &var.into();
                    dimensions.push((var, frame.extent()));
                    slots.push(Some(Slot::Stretch(axis, frame.lo)));
                }
            }
        }

        let from_parent = parent.and_then(|parent| instance.read_caches[parent].as_ref());
        // With a border the whole frame is filled, and it may reach past all that is ever read, and so past the parent.
        if let Some(parent) = from_parent.filter(|_| border.is_some()) {
            for (slot, extent) in parent.slots.iter().zip(&self.pipeline.tensors[parent.buffer.0].shape) {
                let Slot::Stretch(axis, origin) = slot else { continue };
                let held = Interval { lo: origin.clone(), hi: origin.clone() + (extent - 1) };
                readable[*axis] = readable[*axis].intersection(&held);
            }
        }
        let is_known = |limit: &Limit| {
            (position..instance.headers.len())
                .all(|at| covered.contains(&at) || !limit.index.uses(instance.headers[at].var))
        };
        let mut limits: Vec<Limit> = instance.limits_on(&covered, false).into_iter().filter(is_known).collect();
        let edges =
            element.iter().zip(&readable).flat_map(|(at, within)| [at.clone() - &within.lo, within.hi.clone() - at]);
        let mut edges: Vec<Index> = edges.flat_map(|edge| edge.conjuncts()).collect();
        edges.retain(|edge| {
            limits.iter().all(|limit| limit.index != *edge) && (cache.at.is_none() || !self.facts.prove(edge))
        });

        let mut value = self.with_exprs(|builder, exprs| {
            exprs.at = cache.span;
            let load = exprs.load(source, tensor.dtype, element);
            match from_parent {
                Some(parent) => parent.load(exprs, load),
                None => builder.stored(exprs, load),
            }
        });
        let exprs = &mut self.pipeline.exprs;
        if border.is_some()
            || instance.padding.iter().any(|limit| covered.iter().any(|&at| limit.index.uses(instance.headers[at].var)))
        {
            let inside: Vec<ExprId> = edges.into_iter().map(|edge| exprs.non_negative(edge)).collect();
            let (inside, outside) = (
                exprs.all(&inside),
                exprs.constant(border.as_ref().map_or(Scalar::int(tensor.dtype, 0), |border| border.1)),
            );
            value = exprs.select(inside, value, outside);
        } else {
            limits.extend(edges.into_iter().map(|index| Limit { index, tail: Tail::Loop }));
        }

        let shape = cache.layout.iter().map(|&dimension| dimensions[dimension].1).collect();
        let buffer = self.new_buffer(cache.name.clone(), tensor.dtype, shape, cache.span);
        let subscripts = cache.layout.iter().map(|&dimension| dimensions[dimension].0.into()).collect();
        let stores = vec![Store { buffer, subscripts, value }];
        let assign = Assign {
            stores,
            purpose: Purpose::Copy,
            stage: scheduled.origin.clone(),
            place: Vec::new(),
            span: cache.span,
        };
        let mut stmts = vec![Stmt::Alloc(buffer)];
        stmts.extend(self.copy_loops(cache, &dimensions, limits, &assign)?);
        let slots = cache.layout.iter().filter_map(|&dimension| slots[dimension].take()).collect();
        let conditionals = border.map_or(Vec::new(), |border| border.0);
        Ok(Some((
            ReadCache { buffer, loads, conditionals, slots, serves_all: position <= scheduled.finish_position() },
            stmts,
        )))
    }

    /// The loops of a cache's own block around `assign`, which is in terms of a variable for each dimension.
    pub fn copy_loops(
        &mut self,
        cache: &Cache,
        dimensions: &[(Var, i64)],
        mut limits: Vec<Limit>,
        assign: &Assign,
    ) -> Result<Vec<Stmt>> {
        let extents: Vec<i64> = dimensions.iter().map(|dimension| dimension.1).collect();
        let domain = Domain::new(&cache.loops, &extents, &mut |name, extent| self.loop_var(&cache.name, name, extent))?;
        let exprs = &mut self.pipeline.exprs;
        let values: Vec<(Var, Index)> = dimensions
            .iter()
            .zip(&cache.loops.roots)
            .map(|(own, &root)| (own.0, domain.values[root].clone()))
            .collect();
        limits.iter_mut().for_each(|limit| limit.index = exprs.substitute_index(&limit.index, &values));
        limits.extend(domain.limits.iter().cloned());
        let headers = Header::of_loops(exprs, &cache.name, &cache.loops, &domain);
        let assign = substitute_assign(exprs, assign, &values);
        nest_of(exprs, &headers, &limits, assign)
    }
}
