//! Writes the statements of a stage, once `accumulators.rs` has planned where its states live.
//!
//! Each accumulator wraps the loops inside it in the same way. A stage without a reduction or a `cache_write` has no
//! accumulator, and only the innermost statement.
//!
//! ```text
//! allocate the accumulator
//! set_up          every state becomes `init`, or a copy of the state in the accumulator around it
//!   ...           the inner accumulators and loops, and `innermost`: state = step(state, element)
//! merge_partials  the states of the lanes or blocks are merged into the first
//! write_out       the state is merged or copied into the accumulator around it, or finished into the result
//! ```

use std::rc::Rc;

use super::accumulators::Accumulator;
use super::build::Builder;
use super::instance::Instance;
use super::looping::{Header, nest_of};
use super::scan::start_sums_at_minus_zero;
use super::substitute::substitute_assign;
use super::{Assign, Label, Lanes, Purpose, Stmt, Store, Unroll};
use crate::diagnostic::Result;
use crate::ir::{ExprId, Index, Node, TensorId, Var};
use crate::schedule::{Limit, LoopKind};

impl Instance {
    pub(super) fn assign(&self, buffers: &[TensorId], slot: &[Index], values: Vec<ExprId>, purpose: Purpose) -> Assign {
        let store = |(&buffer, value)| Store { buffer, subscripts: slot.to_vec(), value };
        let stores = buffers.iter().zip(values).map(store).collect();
        Assign {
            stores,
            purpose,
            stage: self.scheduled.origin.clone(),
            place: Vec::new(),
            span: self.scheduled.stage.span,
        }
    }

    /// The limits on the loops at `positions`.
    pub fn limits_on(&self, positions: &[usize], with_padding: bool) -> Vec<Limit> {
        let all = self.limits.iter().chain(self.padding.iter().filter(|_| with_padding));
        all.filter(|limit| positions.iter().any(|&position| limit.index.uses(self.headers[position].var)))
            .cloned()
            .collect()
    }

    /// A loop over some of an accumulator's partial results.
    pub(super) fn partial_loop(
        &self,
        builder: &mut Builder,
        accumulator: &Accumulator,
        var: Var,
        extent: i64,
        in_lanes: bool,
    ) -> Header {
        let over = &self.headers[accumulator.partial.expect("the accumulator has partial results")];
        let lanes = in_lanes.then(|| Lanes { count: extent.max(1), var: builder.pipeline.exprs.var_like(var) });
        let label = Rc::new(Label { is_reduction: false, ..Label::clone(&over.label) });
        Header {
            var,
            extent: extent.into(),
            kind: LoopKind::Spatial,
            parallel: false,
            unroll: Unroll::No,
            lanes,
            cuts: Vec::new(),
            is_peeled: false,
            label,
        }
    }
}

impl Builder {
    /// The subscripts, in its buffer, of the element that a stage is at.
    pub fn destination(&mut self, instance: &Instance, tensor: TensorId) -> Vec<Index> {
        if let Some(place) = self.direct_place(instance) {
            return place;
        }
        let element: Vec<Index> =
            instance.scheduled.element.iter().map(|index| self.lower_index(instance, index, false)).collect();
        self.address(tensor, &element)
    }

    fn place(&mut self, instance: &Instance, with_reduced: bool) -> Vec<Index> {
        let origin = self.pipeline.target(&instance.scheduled.origin).expect("the origin is a stage").stage;
        let count = if with_reduced { usize::MAX } else { self.pipeline.stages[origin.0].stage.axes.len() };
        instance.scheduled.place.iter().take(count).map(|index| self.lower_index(instance, index, false)).collect()
    }

    pub(super) fn states(&mut self, accumulator: &Accumulator, slot: &[Index]) -> Vec<ExprId> {
        let pipeline = &mut self.pipeline;
        accumulator
            .buffers
            .iter()
            .map(|&buffer| pipeline.exprs.load(buffer, pipeline.tensors[buffer.0].dtype, slot.to_vec()))
            .collect()
    }

    /// The accumulators at `position` from the one numbered `from` on, around the loops inside.
    pub fn accumulate(&mut self, instance: &mut Instance, position: usize, from: usize) -> Result<Vec<Stmt>> {
        let Some(depth) =
            (from..instance.accumulators.len()).find(|&depth| instance.accumulators[depth].position == position)
        else {
            return self.next_loop(instance, position);
        };
        let accumulator = instance.accumulators[depth].clone();
        let mut stmts: Vec<Stmt> =
            accumulator.buffers.iter().filter(|_| !accumulator.in_place).map(|&buffer| Stmt::Alloc(buffer)).collect();
        stmts.extend(self.set_up(instance, depth)?);
        stmts.extend(self.accumulate(instance, position, depth + 1)?);
        if instance.scan_lanes() == Some(accumulator.position) {
            stmts.extend(self.finish_scan_step(instance, &accumulator)?);
            return Ok(stmts);
        }
        stmts.extend(self.merge_partials(instance, &accumulator)?);
        if depth > 0 || instance.scan_end().is_none() {
            stmts.extend(self.write_out(instance, depth)?);
        }
        Ok(stmts)
    }

    pub(super) fn over_accumulator(
        &mut self,
        instance: &Instance,
        accumulator: &Accumulator,
        partial: Option<Header>,
        assign: Assign,
    ) -> Result<Vec<Stmt>> {
        let mut headers: Vec<Header> =
            accumulator.covered.iter().map(|&position| instance.headers[position].clone()).collect();
        if let Some(partial) = partial {
            headers.insert(if partial.lanes.is_some() { headers.len() } else { 0 }, partial);
        }
        nest_of(&mut self.pipeline.exprs, &headers, &instance.limits_on(&accumulator.covered, false), assign)
    }

    fn set_up(&mut self, instance: &Instance, depth: usize) -> Result<Vec<Stmt>> {
        let accumulator = &instance.accumulators[depth];
        let is_filled_from_inside = instance.accumulators.get(depth + 1).is_some_and(|inner| instance.is_fresh(inner));
        let Some(reduction) = instance.reduction().filter(|_| !is_filled_from_inside) else { return Ok(Vec::new()) };
        let assign = if accumulator.continues_outer {
            let outer = &instance.accumulators[depth - 1];
            instance.assign(&accumulator.buffers, &accumulator.slot, self.states(outer, &outer.slot), Purpose::Copy)
        } else {
            let mut init = self.lower(instance, &reduction.init, false);
            if instance.scan_lanes() == Some(accumulator.position) {
                start_sums_at_minus_zero(&mut self.pipeline.exprs, reduction, &mut init);
            }
            Assign {
                place: self.place(instance, false),
                ..instance.assign(&accumulator.buffers, &accumulator.slot, init, Purpose::Init)
            }
        };
        let partial = instance.partial_of(accumulator).map(|(var, count)| {
            let in_lanes = accumulator.partial.is_some_and(|position| !instance.headers[position].parallel);
            instance.partial_loop(self, accumulator, var, count, in_lanes)
        });
        self.over_accumulator(instance, accumulator, partial, assign)
    }

    pub(super) fn merged(&mut self, instance: &Instance, state: &[ExprId], other: &[ExprId]) -> Vec<ExprId> {
        let merge = instance.reduction().and_then(|reduction| reduction.merge.as_ref());
        let fields = self.lower(instance, &merge.expect("only a reducer with merge is regrouped").fields, false);
        self.pipeline.exprs.with_states(&fields, state, other)
    }

    /// Merges an accumulator's partial results into the first: blocks in order, lanes by halves.
    fn merge_partials(&mut self, instance: &Instance, accumulator: &Accumulator) -> Result<Vec<Stmt>> {
        let Some((var, mut count)) = instance.partial_of(accumulator) else { return Ok(Vec::new()) };
        let is_blocks = accumulator.partial.is_some_and(|position| instance.headers[position].parallel);
        let mut stmts = Vec::new();
        while count > 1 {
            let left = if is_blocks { 1 } else { (count + 1) / 2 };
            let pair = self.pipeline.exprs.var_like(var).within(0, count - left);
            let slot =
                |partial: Index| accumulator.slot.iter().map(|index| index.with(var, &partial)).collect::<Vec<_>>();
            let (into, from) = (slot(if is_blocks { 0.into() } else { pair.into() }), slot(Index::from(pair) + left));
            let (state, other) = (self.states(accumulator, &into), self.states(accumulator, &from));
            let assign =
                instance.assign(&accumulator.buffers, &into, self.merged(instance, &state, &other), Purpose::Merge);
            let pairs = instance.partial_loop(self, accumulator, pair, count - left, !is_blocks);
            stmts.extend(self.over_accumulator(instance, accumulator, Some(pairs), assign)?);
            count = left;
        }
        Ok(stmts)
    }

    fn write_out(&mut self, instance: &Instance, depth: usize) -> Result<Vec<Stmt>> {
        let accumulator = &instance.accumulators[depth];
        let first = |index: &Index| {
            instance.partial_of(accumulator).map_or(index.clone(), |(var, _)| index.with(var, &0.into()))
        };
        let state = self.states(accumulator, &accumulator.slot.iter().map(first).collect::<Vec<_>>());
        let assign = match depth.checked_sub(1).map(|outer| &instance.accumulators[outer]) {
            None if accumulator.in_place
                && instance.mask.on_states.is_empty()
                && matches!(self.pipeline.exprs.node(instance.scheduled.stage.results[0].1), Node::State(_)) =>
            {
                return Ok(Vec::new());
            }
            None => self.finish(instance, &state),
            Some(outer) if accumulator.continues_outer || instance.is_fresh(accumulator) => {
                instance.assign(&outer.buffers, &outer.slot, state, Purpose::Copy)
            }
            Some(outer) => {
                let so_far = self.states(outer, &outer.slot);
                instance.assign(&outer.buffers, &outer.slot, self.merged(instance, &so_far, &state), Purpose::Merge)
            }
        };
        let limits = instance.limits_on(&accumulator.covered, depth == 0);
        let headers: Vec<Header> =
            accumulator.covered.iter().map(|&position| instance.headers[position].clone()).collect();
        match accumulator.cache {
            Some(cache) => {
                let dimensions: Vec<_> = headers.iter().map(|header| (header.var, header.extent.clone())).collect();
                self.copy_loops(&instance.scheduled.caches[cache], &dimensions, limits, &assign)
            }
            None => nest_of(&mut self.pipeline.exprs, &headers, &limits, assign),
        }
    }

    /// Stores the stage's results, given the final state or, without a reduction, their values.
    pub(super) fn finish(&mut self, instance: &Instance, state: &[ExprId]) -> Assign {
        let stage = &instance.scheduled.stage;
        let (mut values, mut purpose) = (state.to_vec(), Purpose::Copy);
        if stage.reduction.is_some() {
            let results = instance.masked_results(&mut self.pipeline.exprs);
            let results = self.lower(instance, &results, false);
            values = self.pipeline.exprs.with_states(&results, state, &[]);
            purpose = if instance.scheduled.is_partial { Purpose::Copy } else { Purpose::Finish };
        }
        let tensors: Vec<TensorId> = stage.results.iter().map(|result| result.0).collect();
        let place = if purpose == Purpose::Finish { self.place(instance, false) } else { Vec::new() };
        Assign { place, ..instance.assign(&tensors, &self.destination(instance, tensors[0]), values, purpose) }
    }

    /// The statement inside all of a stage's loops.
    pub fn innermost(&mut self, instance: &Instance) -> Vec<Stmt> {
        let scheduled = &instance.scheduled;
        if let Some(direction) = scheduled.stage.sorts() {
            return self.sort_row(instance, direction);
        }
        let (Some(reduction), Some(accumulator)) = (instance.reduction(), instance.accumulators.last()) else {
            let values = self.lower(instance, &scheduled.stage.result_exprs(), true);
            let assign = match instance.accumulators.last() {
                Some(accumulator) => instance.assign(&accumulator.buffers, &accumulator.slot, values, Purpose::Compute),
                None => self.finish(instance, &values),
            };
            return vec![Stmt::Assign(Assign {
                purpose: Purpose::Compute,
                place: self.place(instance, true),
                ..assign
            })];
        };
        let mask = self.pipeline.exprs.all(&instance.mask.on_steps);
        let mut step = self.lower(instance, &[&reduction.step[..], &[mask]].concat(), true);
        let mask = step.remove(reduction.step.len());
        let state = self.states(accumulator, &accumulator.slot);
        let next = self.pipeline.exprs.with_states(&step, &state, &[]);
        let mut assign = instance.assign(
            &accumulator.buffers,
            &accumulator.slot,
            next,
            if scheduled.merges { Purpose::Merge } else { Purpose::Step },
        );
        if !scheduled.merges {
            assign.place = self.place(instance, true);
        }
        let mut keys = Vec::new();
        for (axis, key) in &scheduled.keys {
            let scattered = instance.domain.values[scheduled.loops.roots[*axis]].as_var();
            keys.push((scattered.expect("a scattered axis is never split"), self.lower_index(instance, key, true)));
        }
        let assign = substitute_assign(&mut self.pipeline.exprs, &assign, &keys);
        Stmt::guarded(&self.pipeline.exprs, mask, vec![Stmt::Assign(assign)])
    }
}
