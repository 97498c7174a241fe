//! Emits the partial sums that `sum_plan.rs` has planned for an integer accumulator.
//!
//! They take further slots after those of the accumulator, and so pass through loops, branches and calls as it does.

use super::Lowering;
use super::analysis::StmtInfo;
use super::sum_plan::{Step, SumPlan, merged_axis};
use crate::ir::{DType, Op, Range, TensorId};
use crate::nest::Assign;
use crate::wasm::machine::Opcode::i32x4_sub;
use crate::wasm::machine::Type;
use crate::wasm::select::{ExprValue, Form, ResultSpec, VectorGroup};

impl Lowering<'_, '_> {
    /// If the statement adds to a partial sum, returns how.
    pub(super) fn step_of(&self, assign: &Assign) -> Option<(&SumPlan, &Step)> {
        let plan = &self.function.registers.get(&assign.stores.first()?.buffer)?.layout.partial_sums;
        Some((plan, plan.step(assign)?))
    }

    /// If the statement adds to a partial sum or merges along a summed axis, lowers it and returns true.
    pub(super) fn sum_statement(&mut self, info: &StmtInfo, assign: &Assign) -> bool {
        let Some(buffer) = assign.stores.first().map(|store| store.buffer) else { return false };
        let Some(mut registers) = self.function.registers.get(&buffer).cloned() else { return false };
        let (layout, plan) = (&registers.layout, &registers.layout.partial_sums);
        if layout.summed_axis.is_some() && merged_axis(self.nest, assign).is_some() {
            self.function.graph.span = assign.span;
            self.flush_partial_sums(buffer);
            return true;
        }
        let Some(step) = plan.step(assign) else { return false };
        let values = self.evaluate(info);
        self.function.graph.span = assign.span;
        let (mask, width) = (self.function.mask.clone(), plan.operand_width(step));
        let mut selector = self.selector();
        let mut operands: Vec<ExprValue> = step.operands.iter().map(|&id| values.get(id).clone()).collect();
        if let Some(mask) = mask {
            // One zero makes a product zero, unless it gets an offset. An idle lane of the other may hold anything.
            let has_offset = step.dot.is_some_and(|dot| dot.offset != 0);
            for operand in operands.iter_mut().take(1 + usize::from(has_offset)) {
                let (dtype, range) = (operand.dtype, operand.range.hull(Range::new(0, 0)));
                let zero = selector.int(dtype, 0);
                *operand = selector.select(&mask, operand, &zero, ResultSpec { dtype, range, demanded_bytes: width });
            }
        }
        let operands: Vec<VectorGroup> =
            operands.iter().map(|operand| selector.arranged(operand, width, &step.sources)).collect();

        selector.lanes = step.sources.len() / step.terms;
        let (count, sum) = (selector.parts(plan.width), &plan.sums[step.sum]);
        let first = registers.slots.len() - plan.slots;
        let mut add = |slot: usize, add: &mut dyn FnMut(&VectorGroup) -> VectorGroup| {
            let slots = &mut registers.slots[first + slot..][..count];
            slots.copy_from_slice(&add(&VectorGroup { width: plan.width, parts: slots.to_vec() }).parts);
            slots.to_vec()
        };
        let mut written = add(sum.slot, &mut |old| match step.dot {
            Some(dot) => selector.add_products(old, &operands[0], operands.get(1), dot),
            None => selector.add_terms(old, &operands[0], step.range),
        });
        if let (Some(slot), Some(dot), true) = (sum.correction, step.dot, sum.computes_correction)
            && dot.offset != 0
        {
            let zeros = VectorGroup { width, parts: vec![selector.graph.constant(Type::V128, 0); count] };
            written.extend(add(slot, &mut |old| selector.add_products(old, &zeros, operands.get(1), dot)));
        }
        self.function.graph.note_written(&written);
        self.function.graph.anchor(written);
        self.function.registers.insert(buffer, registers);
        true
    }

    /// Those of `buffers` whose partial sums must be flushed after a block of iterations, and the longest block that
    /// suits them all.
    pub(super) fn summed_in_blocks(&self, buffers: &[TensorId]) -> (Vec<TensorId>, u64) {
        let block = |buffer: &TensorId| self.function.registers.get(buffer)?.layout.partial_sums.block;
        let limited = buffers.iter().copied().filter(|buffer| block(buffer).is_some());
        (limited.collect(), buffers.iter().filter_map(block).fold(u64::MAX, u64::min))
    }

    /// Adds the partial sums of an accumulator to it, and sets them to zero.
    pub(super) fn flush_partial_sums(&mut self, buffer: TensorId) {
        let mut registers = self.function.registers[&buffer].clone();
        let (layout, zero) = (registers.layout.clone(), self.function.graph.constant(Type::V128, 0));
        let (plan, first) = (&layout.partial_sums, registers.slots.len() - layout.partial_sums.slots);
        let slots = registers.slots.split_off(first);
        if slots.iter().all(|&slot| slot == zero) {
            return;
        }
        registers.slots.resize(first + plan.slots, zero);
        self.function.registers.insert(buffer, registers);

        let (mut selector, mut terms) = (self.selector(), Vec::new());
        for sum in &plan.sums {
            let count = (sum.positions.len() * plan.width).div_ceil(16);
            let group = |slot: usize| VectorGroup { width: plan.width, parts: slots[slot..][..count].to_vec() };
            let corrected = match sum.correction {
                Some(slot) => selector.map(i32x4_sub, &[&group(sum.slot), &group(slot)]),
                None => group(sum.slot),
            };
            let lanes = sum.positions.iter().enumerate();
            terms.extend(lanes.filter_map(|(lane, &position)| Some((position?, corrected.element(lane)))));
        }
        let range = if plan.width == 4 { DType::I32 } else { DType::I64 }.range();
        let spec = ResultSpec::full(layout.dtype);
        // Scalar slots take one total at a time.
        for totals in selector.totals(terms, plan.width).chunks(layout.width.map_or(1, |_| usize::MAX)) {
            let positions: Vec<Option<usize>> = totals.iter().map(|total| Some(total.0)).collect();
            let old = self.read_positions(buffer, &positions);
            let mut selector = self.selector();
            selector.lanes = totals.len();
            let form = Form::Varying(selector.pick(plan.width, &|lane| totals[lane].1));
            let mut change = ExprValue::new(ResultSpec { range, ..spec }, form);
            if totals.len() == 1 {
                change.form = Form::Uniform(selector.lane(&change, 0));
            }
            let new = selector.apply(Op::Add, &[&old, &change], spec);
            self.write_positions(buffer, &positions, &new);
        }
    }
}
