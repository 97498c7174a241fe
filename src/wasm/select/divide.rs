//! Integer division and remainder in lanes, for which wasm has no instruction.
//!
//! The method depends on what is known of the operands:
//!
//! | case | method |
//! |---|---|
//! | The divisor is a constant power of two. | A shift, or a mask for `%`. |
//! | It is another positive constant. | A multiplication by its reciprocal in fixed point or as a float, where the dividend's range makes that exact. |
//! | It is anything else, and both operands fit in 32 bits. | A float division. |
//! | None of these applies. | A scalar division for each lane. |
//!
//! For example, `x // 3` on `u8` lanes becomes `i16x8.q15mulr_sat_s(x - 1, 10923)`, where 10923 is 2^15 / 3, rounded. A
//! remainder is `a - quotient * b`. No divisor is 0 here, because the guard pass has replaced it.

use super::integer::{ADD, SHR_S, SHR_U, SUB, exact_width};
use super::value::{min_width, signed};
use super::{ExprValue, Form, ResultSpec, Selector, VectorGroup};
use crate::ir::{DType, Op, Range};
use crate::wasm::machine::Opcode::{self, *};

impl Selector<'_> {
    pub(super) fn divide(&mut self, op: Op, a: &ExprValue, b: &ExprValue, spec: ResultSpec) -> Form {
        let floors = matches!(op, Op::FloorDiv | Op::Mod);
        let (width, _) = exact_width(&[a, b], spec.range);
        let divisor = b.range.single().filter(|&divisor| divisor > 0);
        let quotient = match divisor {
            _ if a.uniform().is_some() && b.uniform().is_some() => None,
            Some(divisor) if op == Op::Mod && divisor.count_ones() == 1 => {
                let group = self.vectors_of(a, width);
                return Form::Varying(self.map_with(v128_and, &group, divisor as u64 - 1));
            }
            Some(divisor) => {
                self.by_constant(a, divisor, floors, width).or_else(|| self.through_floats(a, b, floors, width))
            }
            None => self.through_floats(a, b, floors, width),
        };
        let Some(quotient) = quotient else {
            return self.scalarized(&[a, b], a.dtype, &|this, pair| this.scalar_divide(op, pair[0], pair[1]));
        };
        if matches!(op, Op::FloorDiv | Op::TruncDiv) {
            return Form::Varying(quotient);
        }
        let quotient = ExprValue::new(ResultSpec::full(DType::I64), Form::Varying(quotient));
        let (product, dividend) = (self.multiply(&quotient, b, width), self.vectors_of(a, width));
        Form::Varying(self.map(Opcode::for_width(width, SUB), &[&dividend, &product]))
    }

    /// Divides by a positive constant. The quotient is rounded down if `floors`, and toward zero otherwise.
    fn by_constant(&mut self, a: &ExprValue, divisor: i64, floors: bool, width: usize) -> Option<VectorGroup> {
        let mut group = self.vectors_of(a, width);
        if a.range.lo >= 0 {
            return self.unsigned_quotient(&group, a.range.hi, divisor);
        }
        let top = 8 * width as i64 - 1;
        if !floors {
            let sign = self.shift_by(SHR_S, &group, top);
            let bias = self.map_with(v128_and, &sign, divisor as u64 - 1);
            group = self.map(Opcode::for_width(width, ADD), &[&group, &bias]);
        }
        if divisor.count_ones() == 1 {
            return Some(self.shift_by(SHR_S, &group, divisor.ilog2().into()));
        }
        // For a negative x, the floor of x / d is ~(~x / d).
        let sign = self.shift_by(SHR_S, &group, top);
        let non_negative = self.map(v128_xor, &[&group, &sign]);
        let quotient = self.unsigned_quotient(&non_negative, a.range.hi.max(!a.range.lo).max(divisor), divisor)?;
        Some(self.map(v128_xor, &[&quotient, &sign]))
    }

    /// Divides values in `0..=max` by multiplying them by a reciprocal that is rounded up, if 64 bits are enough for
    /// that to be exact.
    fn unsigned_quotient(&mut self, group: &VectorGroup, max: i64, divisor: i64) -> Option<VectorGroup> {
        if divisor.count_ones() == 1 {
            return Some(self.shift_by(SHR_U, group, divisor.ilog2().into()));
        }
        if let Some(quotient) = self.small_quotient(group, max, divisor) {
            return Some(quotient);
        }
        let (shift, factor, product) = (1..64).find_map(|shift| {
            let factor = (1u64 << shift).div_ceil(divisor as u64);
            let excess = factor * divisor as u64 - (1 << shift);
            let is_exact = excess.checked_mul(max as u64)? < 1 << shift;
            is_exact.then_some((shift, factor as i64, max.checked_mul(factor as i64)?))
        })?;
        if min_width(Range::new(0, product)) == 8 && group.width <= 4 && max.max(divisor) < 1 << 21 {
            return Some(self.float_quotient(group, max, divisor));
        }
        let wide = min_width(Range::new(0, product)).max(group.width).max((shift as usize / 8 + 1).next_power_of_two());
        let value = ExprValue { dtype: DType::I64, range: Range::new(0, max), form: Form::Varying(group.clone()) };
        let factor = self.int(DType::I64, factor);
        let scaled = self.multiply(&value, &factor, wide);
        let quotient = self.shift_by(SHR_U, &scaled, shift);
        Some(self.resize(&quotient, Range::new(0, max / divisor), group.width))
    }

    /// Multiplies by the reciprocal as an `f32`, which spares a product of 64 bits. The floor of `x / d` is
    /// `(x - (d - 1) / 2) / d` rounded to nearest. That is at least `1 / 2d` away from a tie, and below 2^21 the two
    /// roundings move it by less than half as much.
    fn float_quotient(&mut self, group: &VectorGroup, max: i64, divisor: i64) -> VectorGroup {
        let wide = self.resize(group, Range::new(0, max), 4);
        let float = self.map(f32x4_convert_i32x4_s, &[&wide]);
        let centred = self.map_with(f32x4_sub, &float, ((divisor - 1) as f32 / 2.0).to_bits().into());
        let scaled = self.map_with(f32x4_mul, &centred, (1.0 / divisor as f32).to_bits().into());
        let quotient = self.nearest_integer(&scaled);
        self.resize(&quotient, Range::new(0, max / divisor), group.width)
    }

    /// Divides with the rounding multiplication of 16-bit lanes, if that is exact.
    ///
    /// For an odd `d`, the floor of `x / d` is `(x - (d - 1) / 2) / d` rounded to nearest, and that quotient is at
    /// least `1 / 2d` away from a tie. So the result is right as long as the error of the multiplication stays below
    /// that.
    fn small_quotient(&mut self, group: &VectorGroup, max: i64, divisor: i64) -> Option<VectorGroup> {
        let twos = divisor.trailing_zeros();
        let (odd, max) = (divisor >> twos, max >> twos);
        let factor = ((1 << 15) + odd / 2) / odd;
        if group.width > 2 || max.max(odd).saturating_mul((factor * odd - (1 << 15)).abs()) >= 1 << 14 {
            return None;
        }
        let halved = self.shift_by(SHR_U, group, twos.into());
        let wide = self.resize(&halved, Range::new(0, max), 2);
        let centred = self.map_with(i16x8_sub, &wide, odd as u64 / 2);
        let quotient = self.map_with(i16x8_q15mulr_sat_s, &centred, factor as u64);
        Some(self.resize(&quotient, Range::new(0, max / odd), group.width))
    }

    /// Divides as floats. The operands have far fewer bits than the float, so the rounded quotient is an integer only
    /// if the true quotient is, and its floor is right.
    fn through_floats(&mut self, a: &ExprValue, b: &ExprValue, floors: bool, width: usize) -> Option<VectorGroup> {
        let both = a.range.hull(b.range);
        if width == 8 || min_width(both) > 4 {
            return None;
        }
        let float = if signed(3).covers(both) { DType::F32 } else { DType::F64 };
        let (a, b) = (self.cast(a, ResultSpec::full(float)), self.cast(b, ResultSpec::full(float)));
        let exact = self.apply_full(Op::Div, &[&a, &b]);
        let integral = self.apply_full(if floors { Op::Floor } else { Op::Trunc }, &[&exact]);
        let integral = self.vectors_of(&integral, float.bytes());
        let quotient = match float {
            DType::F32 => self.map(i32x4_trunc_sat_f32x4_s, &[&integral]),
            // Adding this leaves the integer in the low bits. Unlike a saturating conversion, it wraps 2^31, as the
            // result must.
            _ => self.map_with(f64x2_add, &integral, (1.5 * (1u64 << 52) as f64).to_bits()),
        };
        Some(self.resize(&quotient, signed(8), width))
    }
}
