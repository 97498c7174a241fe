//! Casts between all dtypes.
//!
//! Most casts are one or two instructions. A cast between integers only changes the width of the lanes, if even that. A
//! cast from a float to an integer saturates. No vector instruction converts between `i64` and floats, so those casts
//! go lane by lane, except from an `i64` that is known to fit in 32 bits.
//!
//! Wasm has no `f16`, so a half is held as its 16 bits, and is converted with integer and `f32` instructions. In the
//! constants of those conversions, 127 and 15 are the exponent biases of `f32` and `f16`, 23 is the number of fraction
//! bits of an `f32`, and 13 is how many fewer an `f16` has.

use super::integer::{SHL, SHR_U};
use super::value::{signed, unsigned};
use super::{ExprValue, Form, ResultSpec, Selector, VectorGroup, scalar_type};
use crate::ir::{DType, Op, Range, Scalar};
use crate::wasm::machine::Opcode::*;
use crate::wasm::machine::{Type, ValueId};

impl Selector<'_> {
    pub fn cast(&mut self, value: &ExprValue, spec: ResultSpec) -> ExprValue {
        use DType::*;
        let form = match (value.dtype, spec.dtype) {
            (from, to) if from == to => value.form.clone(),
            (F16, F32) => self.vectorized(&[value], F32, &|this| this.widen_half(value)),
            (F32 | F64, F16) => self.vectorized(&[value], F16, &|this| this.round_to_half(value)),
            // Going through `f32` does not round twice: an integer that `f32` has to round is far beyond the largest
            // `f16`.
            (F16, _) | (_, F16) => {
                let single = self.cast(value, ResultSpec::full(F32));
                return self.cast(&single, spec);
            }
            (from, Bool) => {
                let zero = self.constant(Scalar::int(from, 0));
                self.apply_full(Op::Ne, &[value, &zero]).form
            }
            (Bool, to) if to.is_float() || value.uniform().is_none() => {
                let (zero, one) = (self.int(to, 0), self.int(to, 1));
                return self.select(value, &one, &zero, spec);
            }
            (F32 | F64, F32 | F64) => self.between_floats(value),
            (F32 | F64, _) => self.float_to_integer(value, spec.dtype),
            (_, F32 | F64) => self.integer_to_float(value, spec.dtype),
            _ => match value.uniform() {
                Some(scalar) => Form::Uniform(self.between_integers(scalar, value.range, spec.dtype)),
                None => self.resized_for(value, spec),
            },
        };
        ExprValue::new(spec, form)
    }

    fn between_integers(&mut self, scalar: ValueId, range: Range, to: DType) -> ValueId {
        let scalar = match (self.graph.type_of(scalar), scalar_type(to)) {
            (Type::I32, Type::I64) => self.graph.op(i64_extend_i32_s, &[scalar]),
            (Type::I64, Type::I32) => self.graph.op(i32_wrap_i64, &[scalar]),
            _ => scalar,
        };
        if to.range().covers(range) { scalar } else { self.wrapped(scalar, to, to.range()) }
    }

    fn between_floats(&mut self, value: &ExprValue) -> Form {
        match (&value.form, value.dtype) {
            (Form::Uniform(scalar), DType::F32) => Form::Uniform(self.graph.op(f64_promote_f32, &[*scalar])),
            (Form::Uniform(scalar), _) => Form::Uniform(self.graph.op(f32_demote_f64, &[*scalar])),
            (Form::Varying(group), DType::F32) => Form::Varying(self.convert_to_64(f64x2_promote_low_f32x4, group)),
            (Form::Varying(group), _) => Form::Varying(self.convert_to_32(f32x4_demote_f64x2_zero, group)),
        }
    }

    /// Casts an integer to a float.
    fn integer_to_float(&mut self, value: &ExprValue, to: DType) -> Form {
        if to == DType::F32
            && let Some(group) = self.centred_bytes_to_float(value)
        {
            return Form::Varying(group);
        }
        if value.uniform().is_none() && signed(4).covers(value.range) {
            let group = self.vectors_of(value, 4);
            return Form::Varying(match to {
                DType::F32 => self.map(f32x4_convert_i32x4_s, &[&group]),
                _ => self.convert_to_64(f64x2_convert_low_i32x4_s, &group),
            });
        }
        let codes = [[f32_convert_i32_s, f32_convert_i64_s], [f64_convert_i32_s, f64_convert_i64_s]];
        let code = codes[to.bytes() / 8][value.dtype.bytes() / 8];
        self.scalarized(&[value], to, &|this, scalars| {
            let scalar = this.lane(scalars[0], 0);
            this.graph.op(code, &[scalar])
        })
    }

    /// Converts bytes from which a zero point has just been subtracted, as from quantized weights. The unsigned bytes
    /// become the low bits of the float 2^23, and one subtraction then takes away both that and the zero point.
    fn centred_bytes_to_float(&mut self, value: &ExprValue) -> Option<VectorGroup> {
        const BASE: f32 = (1 << 23) as f32;
        let Form::Varying(bytes @ VectorGroup { width: 1, .. }) = &value.form else { return None };
        let zero_point = value.range.lo.checked_neg().filter(|&zero_point| zero_point > 0)?;
        let parts = bytes.parts.iter().map(|&part| self.before_subtraction(part, zero_point));
        let bytes = VectorGroup { width: 1, parts: parts.collect::<Option<_>>()? };
        let low = self.resize(&bytes, unsigned(1), 2);
        let high = self.graph.vector(2, &|_| (BASE.to_bits() >> 16).into());
        let floats = (0..self.parts(4)).map(|part| {
            let half = |lane: usize| ([low.parts[part / 2], high][lane % 2], part % 2 * 8 + lane / 2 * 2);
            self.graph.assemble_lanes(2, 2, &|lane| Some(half(lane)))
        });
        let floats = VectorGroup { width: 4, parts: floats.collect() };
        Some(self.map_with(f32x4_sub, &floats, (BASE + zero_point as f32).to_bits().into()))
    }

    /// Casts a float to an integer.
    fn float_to_integer(&mut self, value: &ExprValue, to: DType) -> Form {
        let form = match &value.form {
            Form::Varying(group) if value.dtype == DType::F32 && to.bytes() < 4 && to.range().lo == 0 => {
                return Form::Varying(self.float_to_small_unsigned(group, to.range().hi as f32));
            }
            Form::Varying(group) if to != DType::I64 => Form::Varying(match value.dtype {
                DType::F32 => self.map(i32x4_trunc_sat_f32x4_s, &[group]),
                _ => self.convert_to_32(i32x4_trunc_sat_f64x2_s_zero, group),
            }),
            _ => {
                let codes = [[i32_trunc_sat_f32_s, i32_trunc_sat_f64_s], [i64_trunc_sat_f32_s, i64_trunc_sat_f64_s]];
                let code = codes[to.bytes() / 8][value.dtype.bytes() / 8];
                self.scalarized(&[value], to, &|this, scalars| {
                    let scalar = this.lane(scalars[0], 0);
                    this.graph.op(code, &[scalar])
                })
            }
        };
        if to.bytes() >= 4 {
            return form;
        }
        let (lowest, highest) = (self.int(DType::I32, to.range().lo), self.int(DType::I32, to.range().hi));
        let raised = self.apply_full(Op::Maximum, &[&ExprValue::new(ResultSpec::full(DType::I32), form), &lowest]);
        self.apply_full(Op::Minimum, &[&raised, &highest]).form
    }

    /// Casts an `f32` to an integer in `0..=highest`. On x86 a conversion that saturates takes five instructions, so this
    /// clamps the float instead, and then has no use for a clamp that the program has put before it.
    fn float_to_small_unsigned(&mut self, group: &VectorGroup, highest: f32) -> VectorGroup {
        let unclamped = |&part: &ValueId| {
            let clamps = [(f32x4_pmin, highest), (f32x4_pmax, 0.0), (f32x4_pmin, highest)];
            clamps.into_iter().fold(part, |part, (code, bound)| {
                let splat = u128::from(bound.to_bits()) * (u128::MAX / u128::from(u32::MAX));
                let operands = self.graph.operands_of(code, part);
                operands.filter(|pair| self.graph.as_constant(pair[1]) == Some(splat)).map_or(part, |pair| pair[0])
            })
        };
        let group = VectorGroup { width: 4, parts: group.parts.iter().map(unclamped).collect() };
        // With 0 as its first operand, `pmax` gives 0 for a NaN.
        let zero = self.splat_constant(4, 0);
        let raised = self.map(f32x4_pmax, &[&zero, &group]);
        let clamped = self.map_with(f32x4_pmin, &raised, highest.to_bits().into());
        if self.relaxed {
            return self.map(i32x4_relaxed_trunc_f32x4_s, &[&clamped]);
        }
        let whole = self.map(f32x4_trunc, &[&clamped]);
        self.nearest_integer(&whole)
    }

    /// Rounds an `f32` of less than 2^22 in magnitude to an `i32`. Adding a large number leaves that in the low bits.
    pub(super) fn nearest_integer(&mut self, group: &VectorGroup) -> VectorGroup {
        let magic = (1.5 * (1 << 23) as f32).to_bits().into();
        let raised = self.map_with(f32x4_add, group, magic);
        self.map_with(i32x4_sub, &raised, magic)
    }

    /// Rounds an `f32` to the nearest `f16`, and returns that as an `f32`. Every operation on `f16` ends this way, so
    /// it is done without forming the 16 bits in between.
    pub fn through_half(&mut self, value: &ExprValue) -> ExprValue {
        let form = self.vectorized(&[value], DType::F32, &|this| {
            let single = this.vectors_of(value, 4);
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

    /// Converts the bits of an `f16` to an `f32`.
    ///
    /// The five bits of the exponent go below three ones, which makes an infinity or a NaN just that, and a number is
    /// then scaled down. That reads a subnormal `x` as if it had a leading 1, and gives `n = (x + 2^-14) / 2`. So `x` is
    /// `2n - 2^-14`, which is less than `n` for exactly those. No operand here is subnormal, on which some processors
    /// are a hundred times slower.
    fn widen_half(&mut self, value: &ExprValue) -> VectorGroup {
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

    /// Converts `f64` to `f32`, and sets the last bit if the result is inexact. Unlike rounding to nearest, this cannot
    /// create a tie that would mislead a second rounding.
    fn demote_rounding_to_odd(&mut self, double: &VectorGroup) -> VectorGroup {
        const DROPPED: u64 = (1 << 29) - 1;
        let low = self.map_with(v128_and, double, DROPPED);
        let sticky = self.map_with(i64x2_add, &low, DROPPED);
        let marked = self.map(v128_or, &[double, &sticky]);
        let odd = self.map_with(v128_and, &marked, !DROPPED);
        self.convert_to_32(f32x4_demote_f64x2_zero, &odd)
    }

    /// Converts an `f32` or an `f64` to the bits of the nearest `f16`, in 32-bit lanes.
    fn round_to_half(&mut self, value: &ExprValue) -> VectorGroup {
        let float = self.vectors_of(value, value.dtype.bytes());
        let single = if value.dtype == DType::F64 { self.demote_rounding_to_odd(&float) } else { float };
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
