//! Emits run-time checks.
//!
//! A check is a branch that reports the first lane that fails, and returns. It is hoisted out of the loops that it does
//! not depend on, and is left out if the same test has just been passed.
//!
//! Most checks test whether a subscript is in `0..extent`. A negative number is large when it is read as unsigned, so
//! that takes one comparison, and in a vector loop only the largest lanes need it. With eight lanes:
//!
//! ```text
//! fail if (J[i] < 0) | (100 <= J[i])      if any_true(i32x4.lt_u(99, i32x4.max_u(j0, j1))): ...
//! ```

use super::analysis::StmtInfo;
use super::evaluate::ExprValues;
use super::{Lowering, lane_count};
use crate::ir::{DType, ExprId, Exprs, Node, Op, Range};
use crate::nest::Check;
use crate::wasm::machine::Opcode::*;
use crate::wasm::machine::{Type, ValueId};
use crate::wasm::select::{ExprValue, Form, ResultSpec, scalar_type};

/// How many of the most recent tests are searched before a check is emitted again.
const MAX_TESTS_SEARCHED: usize = 64;

/// If the check fails exactly where its value is outside `0..=last`, returns `last`.
fn last_allowed(exprs: &Exprs, check: &Check) -> Option<i64> {
    let operands = |id: ExprId, wanted: Op| match exprs.node(id) {
        Node::Apply(op, operands) if *op == wanted => Some((operands[0], operands[1])),
        _ => None,
    };
    let (below, above) = operands(check.failed, Op::Or)?;
    let ((value, zero), (extent, same)) = (operands(below, Op::Lt)?, operands(above, Op::Le)?);
    let is_range_test = value == same && exprs.as_constant(zero)?.as_i64() == 0;
    let is_reported = value == check.value || *exprs.node(value) == Node::Cast(check.value);
    Some(exprs.as_constant(extent)?.as_i64() - 1).filter(|&last| is_range_test && is_reported && last >= 0)
}

impl Lowering<'_, '_> {
    pub(super) fn check(&mut self, info: &StmtInfo, check: &Check) {
        let values = self.evaluate(info);
        self.function.graph.span = check.span;
        match &values.groups {
            Some(groups) if self.function.mask.is_none() && check.parts().iter().all(|&id| groups.shares(id)) => {
                self.per_group(groups, &mut |this, values| this.test_and_report(check, values));
            }
            _ => self.test_and_report(check, &values),
        }
        self.function.graph.anchor_loads();
    }

    fn test_and_report(&mut self, check: &Check, values: &ExprValues) {
        let (value, fault) = (values.get(check.value), values.get(check.fault));
        let failed = self.and_mask(values.get(check.failed).clone());
        // No instruction compares unsigned lanes of 64 bits.
        let last = last_allowed(&self.nest.exprs, check).filter(|_| self.function.mask.is_none() && value.width() < 8);
        let any = match last {
            Some(last) if Range::new(0, last).covers(value.range) => return,
            Some(last) => self.any_above(value, last),
            None => self.selector().any(&failed),
        };
        if self.function.passed_tests.iter().rev().take(MAX_TESTS_SEARCHED).any(|&test| test == any) {
            return;
        }
        self.function.passed_tests.push(any);

        let suspended =
            self.function.graph.suspend_loops(&[&[any], failed.parts(), value.parts(), fault.parts()].concat());
        let fail = *self.module.fail.get_or_insert_with(|| self.module.library.reserve());
        self.function.graph.begin_if(any);
        let (reported, fault) = match last {
            // Using `failed` here would have it computed before the branch.
            Some(last) => (self.first_above(value, last), self.selector().lane(fault, 0)),
            None => {
                let mut selector = self.selector();
                let value = selector.cast(value, ResultSpec::full(DType::I64));
                (selector.first_where(&failed, &value), selector.first_where(&failed, fault))
            }
        };
        let (base, graph) = (self.function.base, &mut self.function.graph);
        let one = graph.i32(1);
        let status = graph.op(i32_add, &[fault, one]);
        graph.call(fail, vec![base, status, reported], &[]);
        graph.return_early();
        graph.end_if(&[], &[]);
        graph.resume_loops(suspended);
    }

    /// A scalar that says whether `value` is above `last` in any lane, if it is read as unsigned.
    fn any_above(&mut self, value: &ExprValue, last: i64) -> ValueId {
        let mut selector = self.selector();
        if let Some(scalar) = value.uniform() {
            let last = selector.graph.int(scalar_type(value.dtype), last);
            return selector
                .graph
                .op(if scalar_type(value.dtype) == Type::I64 { i64_lt_u } else { i32_lt_u }, &[last, scalar]);
        }
        // A negative number must be above every extent.
        let width = if value.range.lo < 0 { 4 } else { value.width() };
        let (group, used) = (selector.vectors_of(value, width), selector.lanes);
        let (maximum, less) =
            [(i8x16_max_u, i8x16_lt_u), (i16x8_max_u, i16x8_lt_u), (i32x4_max_u, i32x4_lt_u)][width / 2];
        let (mut largest, graph) = (None, selector.graph);
        for (index, &part) in group.parts.iter().enumerate() {
            let keep = graph.vector(width, &|lane| if index * 16 / width + lane < used { u64::MAX } else { 0 });
            let part = graph.op(v128_and, &[part, keep]);
            largest = Some(largest.map_or(part, |largest| graph.op(maximum, &[largest, part])));
        }
        let last = graph.vector(width, &|_| last as u64);
        let above = graph.op(less, &[last, largest.expect("a value has a vector")]);
        graph.op(v128_any_true, &[above])
    }

    /// `value` as an `i64`, in the first lane in which it is above `last` if it is read as unsigned.
    fn first_above(&mut self, value: &ExprValue, last: i64) -> ValueId {
        let count = if value.uniform().is_some() { 1 } else { lane_count(self.function.lanes) };
        let mut selector = self.selector();
        let (last, mut first) = (selector.int(DType::I64, last).parts()[0], None);
        for lane in (0..count).rev() {
            let scalar = ExprValue { form: Form::Uniform(selector.lane(value, lane)), ..*value };
            let scalar = selector.cast(&scalar, ResultSpec::full(DType::I64)).parts()[0];
            let is_above = selector.graph.op(i64_lt_u, &[last, scalar]);
            first = Some(first.map_or(scalar, |later| selector.graph.select(is_above, scalar, later)));
        }
        first.expect("a value has a lane")
    }
}
