//! Integer operators on scalars.
//!
//! Wasm has only `i32` and `i64`, so a narrower integer or an unsigned one is held in a wider, and is wrapped back after
//! an operation that may overflow. Wasm also differs from the language in three ways: its division always truncates,
//! that division traps on overflow, and its shifts take their count modulo the width. The code here corrects for each,
//! unless the ranges of the operands show that there is no need.

use super::value::unsigned;
use super::{ExprValue, ResultSpec, Selector, scalar_type};
use crate::ir::{DType, Op, Range};
use crate::wasm::library::Helper;
use crate::wasm::machine::Opcode::{self, *};
use crate::wasm::machine::{Type, ValueId};

impl Selector<'_> {
    /// Applies `codes[0]` to `i32` operands, or `codes[1]` to `i64` operands.
    fn scalar_op(&mut self, codes: [Opcode; 2], a: ValueId, b: ValueId) -> ValueId {
        self.graph.op(codes[usize::from(self.graph.type_of(a) == Type::I64)], &[a, b])
    }

    /// The same, with a constant as the second operand.
    fn scalar_op_with(&mut self, codes: [Opcode; 2], a: ValueId, b: i64) -> ValueId {
        let b = self.graph.int(self.graph.type_of(a), b);
        self.scalar_op(codes, a, b)
    }

    /// Wraps a result into its dtype, unless `range` shows that it cannot have overflowed.
    pub(super) fn wrapped(&mut self, value: ValueId, dtype: DType, range: Range) -> ValueId {
        match dtype {
            _ if range != dtype.range() => value,
            DType::U8 | DType::U16 | DType::U32 => self.scalar_op_with([i32_and, i64_and], value, dtype.range().hi),
            DType::I8 => self.graph.op(i32_extend8_s, &[value]),
            DType::I16 => self.graph.op(i32_extend16_s, &[value]),
            _ => value,
        }
    }

    pub(super) fn scalar_integer(&mut self, op: Op, a: ValueId, b: ValueId, dtype: DType, range: Range) -> ValueId {
        let result = match op {
            Op::Add => self.scalar_op([i32_add, i64_add], a, b),
            Op::Sub => self.scalar_op([i32_sub, i64_sub], a, b),
            Op::Mul => self.scalar_op([i32_mul, i64_mul], a, b),
            Op::Abs => {
                let sign = self.scalar_op_with([i32_shr_s, i64_shr_s], a, 63);
                let flipped = self.scalar_op([i32_xor, i64_xor], a, sign);
                self.scalar_op([i32_sub, i64_sub], flipped, sign)
            }
            Op::Popcount if scalar_type(dtype) == Type::I64 => return self.graph.op(i64_popcnt, &[a]),
            Op::Popcount => {
                let own_bits = self.scalar_op_with([i32_and, i64_and], a, unsigned(dtype.bytes()).hi);
                return self.graph.op(i32_popcnt, &[own_bits]);
            }
            Op::And => return self.scalar_op([i32_and, i64_and], a, b),
            Op::Or => return self.scalar_op([i32_or, i64_or], a, b),
            Op::Xor => return self.scalar_op([i32_xor, i64_xor], a, b),
            Op::Eq => return self.scalar_op([i32_eq, i64_eq], a, b),
            Op::Ne => return self.scalar_op([i32_ne, i64_ne], a, b),
            Op::Lt => return self.scalar_op([i32_lt_s, i64_lt_s], a, b),
            Op::Le => return self.scalar_op([i32_le_s, i64_le_s], a, b),
            Op::Maximum | Op::Minimum => {
                let less = self.scalar_op([i32_lt_s, i64_lt_s], a, b);
                return if op == Op::Maximum { self.graph.select(less, b, a) } else { self.graph.select(less, a, b) };
            }
            _ => unreachable!("the operator takes no integers"),
        };
        self.wrapped(result, dtype, range)
    }

    pub(super) fn scalar_shift(&mut self, op: Op, a: ValueId, count: &ExprValue, spec: ResultSpec) -> ValueId {
        let (by, bits) = (self.lane(count, 0), 8 * spec.dtype.bytes() as i64);
        let (shifted, emptied) = if op == Op::Shl {
            let shifted = self.scalar_op([i32_shl, i64_shl], a, by);
            (self.wrapped(shifted, spec.dtype, spec.range), self.graph.int(scalar_type(spec.dtype), 0))
        } else {
            (self.scalar_op([i32_shr_s, i64_shr_s], a, by), self.scalar_op_with([i32_shr_s, i64_shr_s], a, 63))
        };
        let Some(outside) = self.count_is_outside(count, bits) else { return shifted };
        let outside = self.lane(&outside, 0);
        self.graph.select(outside, emptied, shifted)
    }

    pub(super) fn scalar_divide(&mut self, op: Op, dividend: &ExprValue, divisor: &ExprValue) -> ValueId {
        let (a, b, dtype) = (self.lane(dividend, 0), self.lane(divisor, 0), dividend.dtype);
        let (is_quotient, floors) = (matches!(op, Op::FloorDiv | Op::TruncDiv), matches!(op, Op::FloorDiv | Op::Mod));
        if let Some(power) = divisor.range.single().filter(|&value| floors && value > 0 && value.count_ones() == 1) {
            return match is_quotient {
                true => self.scalar_op_with([i32_shr_s, i64_shr_s], a, power.ilog2().into()),
                false => self.scalar_op_with([i32_and, i64_and], a, power - 1),
            };
        }
        if dividend.range.lo >= 0 && divisor.range.lo >= 0 {
            return self.scalar_op(if is_quotient { [i32_div_u, i64_div_u] } else { [i32_rem_u, i64_rem_u] }, a, b);
        }
        let remainder = self.scalar_op([i32_rem_s, i64_rem_s], a, b);
        let truncated = if is_quotient { self.scalar_quotient(a, b, dtype, divisor.range) } else { remainder };
        if !floors {
            return truncated;
        }
        let signs = self.scalar_op([i32_xor, i64_xor], remainder, b);
        let (differ, inexact) =
            (self.scalar_op_with([i32_lt_s, i64_lt_s], signs, 0), self.scalar_op_with([i32_ne, i64_ne], remainder, 0));
        let is_above = self.graph.op(i32_and, &[differ, inexact]);
        let floored = match is_quotient {
            true => self.scalar_op_with([i32_add, i64_add], truncated, -1),
            false => self.scalar_op([i32_add, i64_add], remainder, b),
        };
        self.graph.select(is_above, floored, truncated)
    }

    /// The truncated quotient. The instruction would trap on the most negative number divided by -1, which has to wrap
    /// instead.
    fn scalar_quotient(&mut self, a: ValueId, b: ValueId, dtype: DType, divisors: Range) -> ValueId {
        if !divisors.covers(Range::new(-1, -1)) {
            return self.scalar_op([i32_div_s, i64_div_s], a, b);
        }
        let (negates, one) = (self.scalar_op_with([i32_eq, i64_eq], b, -1), self.graph.int(scalar_type(dtype), 1));
        let safe = self.graph.select(negates, one, b);
        let (quotient, negated) =
            (self.scalar_op([i32_div_s, i64_div_s], a, safe), self.scalar_op_with([i32_mul, i64_mul], a, -1));
        let result = self.graph.select(negates, negated, quotient);
        self.wrapped(result, dtype, dtype.range())
    }

    /// Calls a function on two `i64`s.
    pub(super) fn scalar_helper(&mut self, helper: Helper, operands: &[&ExprValue]) -> ValueId {
        let arguments = [operands[0], operands[1]].map(|operand| {
            let wide = self.cast(operand, ResultSpec::full(DType::I64));
            self.lane(&wide, 0)
        });
        let result = self.graph.pure_call(self.library.helper(helper), Type::I64, &arguments);
        let result = ExprValue::new(ResultSpec::full(DType::I64), super::Form::Uniform(result));
        let result = self.cast(&result, ResultSpec::full(operands[0].dtype));
        self.lane(&result, 0)
    }

    /// The body of [`Helper::Gcd`]: Euclid's algorithm on the absolute values, which are read as unsigned.
    pub fn gcd_loop(&mut self, a: ValueId, b: ValueId) -> ValueId {
        let [a, b] = [a, b].map(|value| self.scalar_integer(Op::Abs, value, value, DType::I64, DType::I64.range()));
        let is_entered = self.scalar_op_with([i32_ne, i64_ne], b, 0);
        self.graph.begin_if(is_entered);
        let carried = self.graph.begin_loop(&[a, b], &[], None);
        let next = [carried.values[1], self.graph.op(i64_rem_u, &carried.values)];
        let again = self.scalar_op_with([i32_ne, i64_ne], next[1], 0);
        let last = self.graph.end_loop(carried, &next, again);
        self.graph.end_if(&[a], &last[..1])[0]
    }

    /// The body of [`Helper::Pow`], by squaring.
    pub fn power_loop(&mut self, base: ValueId, exponent: ValueId) -> ValueId {
        let (zero, one) = (self.graph.int(Type::I64, 0), self.graph.int(Type::I64, 1));
        let carried = self.graph.begin_loop(&[one, base, exponent], &[], None);
        let (result, square, bits) = (carried.values[0], carried.values[1], carried.values[2]);
        let (lowest, product) = (self.graph.op(i64_and, &[bits, one]), self.graph.op(i64_mul, &[result, square]));
        let is_odd = self.graph.op(i32_wrap_i64, &[lowest]);
        let next = [
            self.graph.select(is_odd, product, result),
            self.graph.op(i64_mul, &[square, square]),
            self.graph.op(i64_shr_u, &[bits, one]),
        ];
        let again = self.graph.op(i64_ne, &[next[2], zero]);
        let power = self.graph.end_loop(carried, &next, again)[0];
        // Read as unsigned, a negative exponent keeps its parity, and so gives the right power of -1, 0 and 1.
        let shifted = self.graph.op(i64_add, &[base, one]);
        let is_small = self.scalar_op_with([i32_lt_u, i64_lt_u], shifted, 3);
        let is_non_negative = self.graph.op(i64_le_s, &[zero, exponent]);
        let is_right = self.graph.op(i32_or, &[is_small, is_non_negative]);
        self.graph.select(is_right, power, zero)
    }
}
