//! Conversions between `f32` and the halves, `f16` and `bf16`.
//!
//! Wasm has neither, so a half is held as its 16 bits, and is converted with integer and `f32` instructions. A `bf16` is
//! the upper half of an `f32`. In the constants for `f16`, 127 and 15 are the exponent biases of `f32` and `f16`, 23 is
//! the number of fraction bits of an `f32`, and 13 is how many fewer an `f16` has.

use super::integer::{SHL, SHR_U};
use super::value::{signed, unsigned};
use super::{ExprValue, ResultSpec, Selector, VectorGroup};
use crate::ir::DType;
use crate::wasm::machine::Opcode::*;

impl Selector<'_> {
    /// Rounds an `f32` to the nearest `half`, and returns that as an `f32`. Every operation on halves ends this way, so
    /// it is done without forming the 16 bits in between.
    pub fn through_half(&mut self, value: &ExprValue, half: DType) -> ExprValue {
        let form = self.vectorized(&[value], DType::F32, &|this| {
            let single = this.vectors_of(value, 4);
            if half == DType::BF16 {
                let rounded = this.round_upper_halves(&single);
                return this.map_with(v128_and, &rounded, 0xffff_0000);
            }
            let magnitude = this.map_with(v128_and, &single, 0x7fff_ffff);
            let power = this.map_with(v128_and, &single, 0x7f80_0000);
            let power = this.map_with(i32x4_max_s, &power, (127 - 14) << 23);
            let power = this.map_with(i32x4_min_s, &power, (127 + 16) << 23);
            // One ulp of this number is one ulp of the half, so adding and subtracting it rounds.
            let magic = this.map_with(i32x4_add, &power, 13 << 23);
            let raised = this.map(f32x4_add, &[&magnitude, &magic]);
            let rounded = this.map(f32x4_sub, &[&raised, &magic]);
            // A number that is too large for a half overflows to infinity here.
            let scaled = this.map_with(f32x4_mul, &rounded, (127 + 112) << 23);
            let unsigned = this.map_with(f32x4_mul, &scaled, (127 - 112) << 23);
            let sign = this.map(v128_xor, &[&single, &magnitude]);
            this.map(v128_or, &[&unsigned, &sign])
        });
        ExprValue::new(ResultSpec::full(DType::F32), form)
    }

    /// Floats whose upper 16 bits are the nearest `bf16`.
    fn round_upper_halves(&mut self, single: &VectorGroup) -> VectorGroup {
        let truncated = self.shift_by(SHR_U, single, 16);
        let parity = self.map_with(v128_and, &truncated, 1);
        let raised = self.map_with(i32x4_add, single, 0x7fff);
        let rounded = self.map(i32x4_add, &[&raised, &parity]);
        let is_nan = self.map(f32x4_ne, &[single, single]);
        self.map(v128_or, &[&rounded, &is_nan])
    }

    pub(super) fn widen_half(&mut self, value: &ExprValue) -> VectorGroup {
        if value.dtype == DType::F16 {
            return self.widen_f16(value);
        }
        let bits = self.vectors_of(value, if value.width() == 2 { 2 } else { 4 });
        if bits.width == 4 {
            return self.shift_by(SHL, &bits, 16);
        }
        let zeros = self.splat_constant(2, 0);
        self.joined_halves(&zeros, &bits)
    }

    /// 32-bit lanes, from the 16-bit lanes that hold their low and their high halves.
    pub(super) fn joined_halves(&mut self, low: &VectorGroup, high: &VectorGroup) -> VectorGroup {
        let parts = (0..self.parts(4)).map(|part| {
            let half = |lane: usize| ([low, high][lane % 2].parts[part / 2], part % 2 * 8 + lane / 2 * 2);
            self.graph.assemble_lanes(2, 2, &|lane| Some(half(lane)))
        });
        VectorGroup { width: 4, parts: parts.collect() }
    }

    /// Converts the bits of an `f16` to an `f32`.
    ///
    /// The five bits of the exponent go below three ones, which makes an infinity or a NaN just that, and a number is
    /// then scaled down. That reads a subnormal `x` as if it had a leading 1, and gives `n = (x + 2^-14) / 2`. So `x` is
    /// `2n - 2^-14`, which is less than `n` for exactly those. No operand here is subnormal, on which some processors
    /// are a hundred times slower.
    fn widen_f16(&mut self, value: &ExprValue) -> VectorGroup {
        let signed_bits = ExprValue { range: signed(2), ..value.clone() };
        let half = self.vectors_of(&signed_bits, 4);
        let moved = self.shift_by(SHL, &half, 13);
        // Lanes that have just been extended have copies of the sign above it.
        let sign = if value.width() == 2 { moved.clone() } else { self.shift_by(SHL, &half, 16) };
        let negative = self.map_with(v128_or, &moved, 0xf000_0000);
        let normal = self.map_with(f32x4_mul, &negative, 1 << 31 | (127 - 112) << 23);
        let lowered = self.map_with(f32x4_sub, &normal, (127 - 14) << 23);
        let subnormal = self.map(f32x4_add, &[&normal, &lowered]);
        let magnitude = self.map(i32x4_min_s, &[&normal, &subnormal]);
        let sign = self.map_with(v128_and, &sign, 1 << 31);
        self.map(v128_or, &[&magnitude, &sign])
    }

    /// Cuts an `f64` to 14 digits, sets the last if that is inexact, and converts it to `f32`. Unlike rounding to
    /// nearest, this cannot create a tie that would mislead a second rounding, even among the subnormals of `bf16`.
    fn demote_rounding_to_odd(&mut self, double: &VectorGroup) -> VectorGroup {
        const DROPPED: u64 = (1 << 39) - 1;
        let low = self.map_with(v128_and, double, DROPPED);
        let sticky = self.map_with(i64x2_add, &low, DROPPED);
        let marked = self.map(v128_or, &[double, &sticky]);
        let odd = self.map_with(v128_and, &marked, !DROPPED);
        self.convert_to_32(f32x4_demote_f64x2_zero, &odd)
    }

    /// Converts an `f32` or an `f64` to the bits of the nearest `half`, in 32-bit lanes.
    pub(super) fn round_to_half(&mut self, value: &ExprValue, half: DType) -> VectorGroup {
        let float = self.vectors_of(value, value.dtype.bytes());
        let single = if value.dtype == DType::F64 { self.demote_rounding_to_odd(&float) } else { float };
        if half == DType::BF16 {
            let rounded = self.round_upper_halves(&single);
            return self.shift_by(SHR_U, &rounded, 16);
        }
        let magnitude = self.map_with(v128_and, &single, 0x7fff_ffff);
        // One ulp of 0.5 is the spacing of subnormal halves, so adding it rounds.
        let raised = self.map_with(f32x4_add, &magnitude, 0.5f32.to_bits().into());
        let subnormal = self.map_with(v128_and, &raised, unsigned(2).hi as u64);
        let truncated = self.shift_by(SHR_U, &magnitude, 13);
        let parity = self.map_with(v128_and, &truncated, 1);
        let rebiased = self.map_with(i32x4_add, &magnitude, 0xfff_u64.wrapping_sub(112 << 23));
        let rounded = self.map(i32x4_add, &[&rebiased, &parity]);
        let normal = self.shift_by(SHR_U, &rounded, 13);
        let normal = self.map_with(i32x4_min_s, &normal, 0x7c00);
        let is_subnormal = self.map_with(i32x4_lt_s, &magnitude, (127 - 14) << 23);
        let number = self.blend(&is_subnormal, &subnormal, &normal);
        let is_nan = self.map(f32x4_ne, &[&single, &single]);
        let quiet = self.map_with(v128_and, &is_nan, 0x200);
        let sign = self.map(v128_xor, &[&single, &magnitude]);
        let sign = self.shift_by(SHR_U, &sign, 16);
        let unsigned = self.map(v128_or, &[&number, &quiet]);
        self.map(v128_or, &[&unsigned, &sign])
    }
}
