//! Integer operators, computed in lanes that are as narrow as possible.
//!
//! A vector holds 16 lanes of one byte but only 4 lanes of four, so narrow lanes are faster. The width of the lanes
//! therefore follows from the values and not from the dtype. It is enough for them to hold the range of the result, or
//! only the low bytes that its users demand. For `A` and `B` of dtype `u8`:
//!
//! ```text
//! u8((i32(A[i]) + i32(B[i])) // 2)        i16x8.add              # the sum is at most 510
//!                                         i16x8.shr_u
//!                                         i8x16.narrow_i16x8_u
//! ```
//!
//! An operator such as `+` or `*` is *modular*: its low bytes depend only on the low bytes of its operands, so it may
//! drop the others. Comparisons, divisions and right shifts need lanes that hold the exact values.

use super::value::{min_width, signed, unsigned};
use super::{ExprValue, Form, ResultSpec, Selector, VectorGroup};
use crate::ir::{DType, Op, Range};
use crate::wasm::library::Helper;
use crate::wasm::machine::Opcode::{self, *};
use crate::wasm::machine::{Element, ValueId};

pub(super) const ADD: [Opcode; 4] = [i8x16_add, i16x8_add, i32x4_add, i64x2_add];
pub(super) const SUB: [Opcode; 4] = [i8x16_sub, i16x8_sub, i32x4_sub, i64x2_sub];
pub(super) const SHL: [Opcode; 4] = [i8x16_shl, i16x8_shl, i32x4_shl, i64x2_shl];
pub(super) const SHR_S: [Opcode; 4] = [i8x16_shr_s, i16x8_shr_s, i32x4_shr_s, i64x2_shr_s];
pub(super) const SHR_U: [Opcode; 4] = [i8x16_shr_u, i16x8_shr_u, i32x4_shr_u, i64x2_shr_u];

/// The lane width for a modular operation. Operands that are already wide are narrowed only if the users demand fewer
/// bytes.
pub(super) fn modular_width(operands: &[&ExprValue], spec: ResultSpec) -> usize {
    operands.iter().map(|operand| operand.width()).fold(min_width(spec.range), usize::max).min(spec.low_bytes())
}

/// The lane width for an operation that needs exact values, and whether those lanes are to be read as signed.
pub(super) fn exact_width(operands: &[&ExprValue], result: Range) -> (usize, bool) {
    let range = operands.iter().fold(result, |range, operand| range.hull(operand.range));
    let widest = operands.iter().map(|operand| operand.width()).fold(min_width(range), usize::max);
    let width = widest.min(operands[0].dtype.bytes());
    (width, signed(width).covers(range))
}

impl Selector<'_> {
    pub(super) fn integer(&mut self, op: Op, operands: &[&ExprValue], spec: ResultSpec) -> Form {
        let (a, b, dtype) = (operands[0], operands[operands.len() - 1], operands[0].dtype);
        let zero = self.int(dtype, 0);
        match op {
            Op::Floor | Op::Ceil | Op::Trunc | Op::Round => a.form.clone(),
            Op::Abs | Op::Relu if a.range.lo >= 0 => self.resized_for(a, spec),
            Op::IsNan | Op::IsInf | Op::IsFinite => self.int(DType::Bool, (op == Op::IsFinite).into()).form,
            Op::Square => self.integer(Op::Mul, &[a, a], spec),
            Op::Neg => self.integer(Op::Sub, &[&zero, a], spec),
            Op::Relu => self.integer(Op::Maximum, &[a, &zero], spec),
            Op::MulAdd => {
                let product = self.apply(Op::Mul, &operands[..2], ResultSpec { range: dtype.range(), ..spec });
                self.integer(Op::Add, &[&product, b], spec)
            }
            Op::Not => {
                let ones = self.int(dtype, -1);
                self.integer(Op::Xor, &[a, &ones], spec)
            }
            Op::Sign => {
                let (one, lowest) = (self.int(dtype, 1), self.int(dtype, dtype.range().lo.max(-1)));
                let capped = ResultSpec { range: Range::new(a.range.lo.min(1), 1), ..ResultSpec::full(dtype) };
                let capped = self.apply(Op::Minimum, &[a, &one], capped);
                self.integer(Op::Maximum, &[&capped, &lowest], spec)
            }
            Op::FloorDiv | Op::Mod | Op::TruncDiv | Op::Fmod => self.divide(op, a, b, spec),
            Op::Shl | Op::Shr => self.shift(op, a, b, spec),
            Op::Pow => self.power(a, b),
            Op::Gcd => self.scalarized(operands, dtype, &|this, pair| this.scalar_helper(Helper::Gcd, pair)),
            _ => match (a.uniform(), b.uniform()) {
                (Some(x), Some(y)) => Form::Uniform(self.scalar_integer(op, x, y, dtype, spec.range)),
                _ => Form::Varying(self.vector_integer(op, a, b, spec)),
            },
        }
    }

    /// The same number, in lanes whose width suits `spec`.
    pub(super) fn resized_for(&mut self, value: &ExprValue, spec: ResultSpec) -> Form {
        if value.uniform().is_some() {
            return value.form.clone();
        }
        Form::Varying(self.vectors_of(value, modular_width(&[value], spec)))
    }

    fn vector_integer(&mut self, op: Op, a: &ExprValue, b: &ExprValue, spec: ResultSpec) -> VectorGroup {
        let width = modular_width(&[a, b], spec);
        let code = match op {
            Op::Add => Opcode::for_width(width, ADD),
            Op::Sub => Opcode::for_width(width, SUB),
            Op::And => v128_and,
            Op::Or => v128_or,
            Op::Xor => v128_xor,
            Op::Mul => return self.multiply(a, b, width),
            Op::Eq | Op::Ne | Op::Lt | Op::Le => {
                let (width, is_signed) = exact_width(&[a, b], a.range);
                let codes = match (op, is_signed) {
                    (Op::Eq, _) => [i8x16_eq, i16x8_eq, i32x4_eq, i64x2_eq],
                    (Op::Ne, _) => [i8x16_ne, i16x8_ne, i32x4_ne, i64x2_ne],
                    (Op::Lt, true) => [i8x16_lt_s, i16x8_lt_s, i32x4_lt_s, i64x2_lt_s],
                    (Op::Lt, false) => [i8x16_lt_u, i16x8_lt_u, i32x4_lt_u, i64x2_lt_s],
                    (_, true) => [i8x16_le_s, i16x8_le_s, i32x4_le_s, i64x2_le_s],
                    (_, false) => [i8x16_le_u, i16x8_le_u, i32x4_le_u, i64x2_le_s],
                };
                return self.lanewise(Opcode::for_width(width, codes), width, &[a, b]);
            }
            Op::Abs => {
                let (width, _) = exact_width(&[a], spec.range);
                return self.lanewise(
                    Opcode::for_width(width, [i8x16_abs, i16x8_abs, i32x4_abs, i64x2_abs]),
                    width,
                    &[a],
                );
            }
            Op::Popcount => return self.popcount(a),
            Op::Maximum | Op::Minimum => return self.min_or_max(op, a, b, spec.range),
            _ => unreachable!("the operator takes no integers"),
        };
        self.lanewise(code, width, &[a, b])
    }

    /// `abs(a - b)` as the larger minus the smaller, if that needs narrower lanes than the difference does.
    pub fn distance(&mut self, a: &ExprValue, b: &ExprValue, spec: ResultSpec) -> Option<ExprValue> {
        let both = ResultSpec { range: a.range.hull(b.range), ..ResultSpec::full(spec.dtype) };
        let difference = Op::Sub.exact_range(a.range, b.range).filter(|&range| spec.dtype.range().covers(range))?;
        if a.width().max(b.width()) == 0 || exact_width(&[a, b], both.range).0 >= min_width(difference) {
            return None;
        }
        let [larger, smaller] = [Op::Maximum, Op::Minimum].map(|op| self.apply(op, &[a, b], both));
        Some(self.apply(Op::Sub, &[&larger, &smaller], spec))
    }

    /// Adds a constant to lanes of bytes. It takes back a subtraction of the same constant, such as a zero point's.
    pub(super) fn add_to_bytes(&mut self, bytes: &VectorGroup, addend: i64) -> VectorGroup {
        let constant = self.graph.vector(1, &|_| addend as u64);
        let parts = bytes.parts.iter().map(|&part| {
            self.before_subtraction(part, addend).unwrap_or_else(|| self.graph.op(i8x16_add, &[part, constant]))
        });
        VectorGroup { width: 1, parts: parts.collect() }
    }

    /// If a vector is the result of subtracting `constant` from each byte of another, returns that one.
    pub(super) fn before_subtraction(&self, vector: ValueId, constant: i64) -> Option<ValueId> {
        let &[before, subtracted] = self.graph.operands_of(i8x16_sub, vector)? else { return None };
        (self.graph.as_constant(subtracted)?.to_le_bytes() == [constant as u8; 16]).then_some(before)
    }

    /// Counts the set bits of each byte, and then adds up the bytes of each lane.
    fn popcount(&mut self, value: &ExprValue) -> VectorGroup {
        let width = if value.range.lo < 0 { value.dtype.bytes() } else { exact_width(&[value], value.range).0 };
        let mut counts = self.lanewise(i8x16_popcnt, width, &[value]);
        for &pairwise in [i16x8_extadd_pairwise_i8x16_u, i32x4_extadd_pairwise_i16x8_s].iter().take(width / 2) {
            counts = self.map(pairwise, &[&counts]);
        }
        if width < 8 {
            return counts;
        }
        let [low, high] = [0, 4].map(|half| self.pick(4, &|lane| (counts.parts[lane / 2], lane % 2 * 8 + half)));
        self.map(i32x4_add, &[&low, &high])
    }

    fn min_or_max(&mut self, op: Op, a: &ExprValue, b: &ExprValue, result: Range) -> VectorGroup {
        let (width, is_signed) = exact_width(&[a, b], result);
        let (a, b) = (self.vectors_of(a, width), self.vectors_of(b, width));
        if width == 8 {
            let less = self.map(i64x2_lt_s, &[&a, &b]);
            return if op == Op::Maximum { self.blend(&less, &b, &a) } else { self.blend(&less, &a, &b) };
        }
        let codes = match (op, is_signed) {
            (Op::Maximum, true) => [i8x16_max_s, i16x8_max_s, i32x4_max_s],
            (Op::Maximum, false) => [i8x16_max_u, i16x8_max_u, i32x4_max_u],
            (_, true) => [i8x16_min_s, i16x8_min_s, i32x4_min_s],
            (_, false) => [i8x16_min_u, i16x8_min_u, i32x4_min_u],
        };
        self.map(codes[width / 2], &[&a, &b])
    }

    /// The low `width` bytes of a product.
    pub(super) fn multiply(&mut self, a: &ExprValue, b: &ExprValue, width: usize) -> VectorGroup {
        for (value, factor) in [(a, b), (b, a)] {
            if let Some(factor) = factor.range.single().filter(|&factor| factor > 0 && factor.count_ones() == 1)
                && (factor.ilog2() as usize) < 8 * width
            {
                let group = self.vectors_of(value, width);
                return self.shift_by(SHL, &group, factor.ilog2().into());
            }
        }
        if width == 1 {
            let (a, b) = (self.vectors_of(a, 1), self.vectors_of(b, 1));
            let wide = self.widening([i16x8_extmul_low_i8x16_u, i16x8_extmul_high_i8x16_u], &[&a, &b]);
            return self.resize(&wide, unsigned(2), 1);
        }
        let (half, both) = (width / 2, a.range.hull(b.range));
        // A 64-bit multiplication is slow enough to be worth narrowing for.
        if min_width(both) <= half && (width == 8 || (width == 4 && a.width().max(b.width()) <= half)) {
            let halves = match (width, both.lo < 0) {
                (4, true) => [i32x4_extmul_low_i16x8_s, i32x4_extmul_high_i16x8_s],
                (4, false) => [i32x4_extmul_low_i16x8_u, i32x4_extmul_high_i16x8_u],
                (_, true) => [i64x2_extmul_low_i32x4_s, i64x2_extmul_high_i32x4_s],
                (_, false) => [i64x2_extmul_low_i32x4_u, i64x2_extmul_high_i32x4_u],
            };
            let (a, b) = (self.vectors_of(a, half), self.vectors_of(b, half));
            return self.widening(halves, &[&a, &b]);
        }
        // The upper halves of a non-negative factor's lanes are 0, so the dot product equals the product, and it is
        // cheaper.
        if width == 4 && signed(2).covers(both) && a.range.lo.max(b.range.lo) >= 0 {
            return self.lanewise(i32x4_dot_i16x8_s, width, &[a, b]);
        }
        self.lanewise([i16x8_mul, i32x4_mul, i64x2_mul][width / 4], width, &[a, b])
    }

    pub(super) fn shift_by(&mut self, codes: [Opcode; 4], group: &VectorGroup, count: i64) -> VectorGroup {
        if count == 0 {
            return group.clone();
        }
        // x86 cannot shift bytes. Engines shift pairs of them and build the mask anew each time, but ours is hoisted.
        if group.width == 1 && codes != SHR_S {
            let pairs = self.shift_by(codes, &VectorGroup { width: 2, ..group.clone() }, count & 7);
            let kept = if codes == SHL { 0xff << (count & 7) } else { 0xff >> (count & 7) };
            return self.map_with(v128_and, &VectorGroup { width: 1, ..pairs }, kept);
        }
        let count = self.graph.i32(count);
        self.shift_lanes(codes, group, count)
    }

    fn shift_lanes(&mut self, codes: [Opcode; 4], group: &VectorGroup, count: ValueId) -> VectorGroup {
        let counts = VectorGroup { width: group.width, parts: vec![count; group.parts.len()] };
        self.map(Opcode::for_width(group.width, codes), &[group, &counts])
    }

    /// A shift by a count that may differ between lanes, or be out of range.
    fn shift(&mut self, op: Op, a: &ExprValue, count: &ExprValue, spec: ResultSpec) -> Form {
        if let (Some(x), Some(_)) = (a.uniform(), count.uniform()) {
            return Form::Uniform(self.scalar_shift(op, x, count, spec));
        }
        let (width, codes) = match (op, exact_width(&[a], spec.range)) {
            (Op::Shl, _) => (modular_width(&[a], spec), SHL),
            (_, (width, _)) if a.range.lo < 0 => (width, SHR_S),
            (_, (width, _)) => (width, SHR_U),
        };
        let (bits, group) = (8 * width as i64, self.vectors_of(a, width));
        if Range::new(0, bits - 1).covers(count.range) {
            if let Some(count) = count.range.single() {
                return Form::Varying(self.shift_by(codes, &group, count));
            }
            if let Form::Varying(counts) = &count.form
                && let Some(counts) = self.known_lanes(counts, count.range)
            {
                return Form::Varying(self.shift_by_constants(codes, &group, &counts, spec.demanded_bytes));
            }
        }
        let shifted = if count.uniform().is_some() {
            let count = self.cast(count, ResultSpec::full(DType::I32));
            let count = self.lane(&count, 0);
            self.shift_lanes(codes, &group, count)
        } else {
            self.shift_by_varying(codes, &group, count)
        };
        // Wasm takes the count modulo the width, but a count that is out of range has to shift all the bits out.
        let Some(outside) = self.count_is_outside(count, bits) else { return Form::Varying(shifted) };
        let outside = self.vectors_of(&outside, width);
        let emptied =
            if codes == SHR_S { self.shift_by(SHR_S, &group, bits - 1) } else { self.splat_constant(width, 0) };
        Form::Varying(self.blend(&outside, &emptied, &shifted))
    }

    /// Shifts each lane by its own constant, as the unpacking of bit fields does. Several lanes then hold copies of one
    /// element, so the vector that they were copied from is shifted instead, once for each count, and the lanes are
    /// picked from the results. `w[k // 2] >> 4 * (k % 2)` thus interleaves `w` with `w >> 4`. If a single byte of a
    /// right shift is demanded, picking that byte does the part of the shift that is a multiple of 8.
    fn shift_by_constants(
        &mut self,
        codes: [Opcode; 4],
        group: &VectorGroup,
        counts: &[i64],
        demanded_bytes: usize,
    ) -> VectorGroup {
        let (width, picks_bytes) = (group.width, demanded_bytes == 1 && codes != SHL);
        let shifted = counts.iter().enumerate().map(|(lane, &count)| {
            let (vector, start) = self.graph.element_before(group.element(lane), width).unwrap_or(group.element(lane));
            let skipped = if picks_bytes { count / 8 } else { 0 };
            let shifted = self.shift_by(codes, &VectorGroup { width, parts: vec![vector] }, count - 8 * skipped);
            (shifted.parts[0], start + skipped as usize)
        });
        let elements: Vec<Element> = shifted.collect();
        self.pick(if picks_bytes { 1 } else { width }, &|lane| elements[lane])
    }

    /// Wasm shifts all lanes by the same count, so this takes one conditional shift for each bit of the count.
    fn shift_by_varying(&mut self, codes: [Opcode; 4], group: &VectorGroup, count: &ExprValue) -> VectorGroup {
        let (width, mut shifted) = (group.width, group.clone());
        let counts = self.vectors_of(count, width);
        for distance in (0..(8 * width).ilog2()).map(|bit| 1 << bit) {
            let bit = self.map_with(v128_and, &counts, distance as u64);
            let is_clear = self.map_with(Opcode::for_width(width, [i8x16_eq, i16x8_eq, i32x4_eq, i64x2_eq]), &bit, 0);
            let further = self.shift_by(codes, &shifted, distance);
            shifted = self.blend(&is_clear, &shifted, &further);
        }
        shifted
    }

    /// Whether a shift count is outside `0..bits`, or `None` if its range shows that it never is.
    pub(super) fn count_is_outside(&mut self, count: &ExprValue, bits: i64) -> Option<ExprValue> {
        if Range::new(0, bits - 1).covers(count.range) {
            return None;
        }
        let (high, zero) = (self.int(count.dtype, -bits), self.int(count.dtype, 0));
        let high = self.apply_full(Op::And, &[count, &high]);
        Some(self.apply_full(Op::Ne, &[&high, &zero]))
    }

    /// A constant positive exponent takes squarings and multiplications. Any other calls a helper for each lane.
    fn power(&mut self, base: &ExprValue, exponent: &ExprValue) -> Form {
        let Some(exponent) = exponent.range.single().filter(|&exponent| exponent > 0) else {
            return self.scalarized(&[base, exponent], base.dtype, &|this, pair| this.scalar_helper(Helper::Pow, pair));
        };
        let mut result = ExprValue { form: self.resized_for(base, ResultSpec::full(base.dtype)), ..*base };
        for bit in (0..exponent.ilog2()).rev() {
            result = self.apply_full(Op::Square, &[&result]);
            if exponent >> bit & 1 == 1 {
                result = self.apply_full(Op::Mul, &[&result, base]);
            }
        }
        result.form
    }
}
