//! Casts between all dtypes.
//!
//! Most casts are one or two instructions. A cast between integers only changes the width of the lanes, if even that. A
//! cast from a float to an integer saturates. No vector instruction converts between `i64` and floats, so those casts
//! go lane by lane, except from an `i64` that is known to fit in 32 bits.

use super::value::{min_width, signed, unsigned};
use super::{ExprValue, Form, ResultSpec, Selector, VectorGroup, scalar_type};
use crate::ir::{DType, Op, Range, Scalar};
use crate::wasm::machine::Opcode::*;
use crate::wasm::machine::{Type, ValueId};

impl Selector<'_> {
    pub fn cast(&mut self, value: &ExprValue, spec: ResultSpec) -> ExprValue {
        use DType::*;
        let form = match (value.dtype, spec.dtype) {
            (from, to) if from == to => value.form.clone(),
            (F16 | BF16, F32) => self.vectorized(&[value], F32, &|this| this.widen_half(value)),
            (F32 | F64, to @ (F16 | BF16)) => self.vectorized(&[value], to, &|this| this.round_to_half(value, to)),
            // An integer that `f32` has to round is far beyond the largest `f16`. For `bf16` it is rounded twice, as in
            // PyTorch.
            (F16 | BF16, _) | (_, F16 | BF16) => {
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

    /// The bits of a float as an integer of the dtype `to`, or the other way round.
    pub(super) fn bitcast(&mut self, value: &ExprValue, to: DType) -> Form {
        let Some(scalar) = value.uniform() else { return Form::Varying(self.vectors_of(value, to.bytes())) };
        let code = match to {
            DType::I32 => i32_reinterpret_f32,
            DType::I64 => i64_reinterpret_f64,
            DType::F32 => f32_reinterpret_i32,
            DType::F64 => f64_reinterpret_i64,
            _ => {
                return Form::Uniform(self.between_integers(
                    scalar,
                    value.range,
                    if to.is_half() { DType::U16 } else { to },
                ));
            }
        };
        Form::Uniform(self.graph.op(code, &[scalar]))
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
        if value.uniform().is_none() && min_width(value.range) <= 4 {
            let (group, is_signed) = (self.vectors_of(value, 4), usize::from(signed(4).covers(value.range)));
            return Form::Varying(match to {
                DType::F32 => self.map([f32x4_convert_i32x4_u, f32x4_convert_i32x4_s][is_signed], &[&group]),
                _ => self.convert_to_64([f64x2_convert_low_i32x4_u, f64x2_convert_low_i32x4_s][is_signed], &group),
            });
        }
        let codes = [[f32_convert_i32_s, f32_convert_i64_s], [f64_convert_i32_s, f64_convert_i64_s]];
        let code = codes[to.bytes() / 8][usize::from(scalar_type(value.dtype) == Type::I64)];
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
        let high = self.splat_constant(2, (BASE.to_bits() >> 16).into());
        let floats = self.joined_halves(&low, &high);
        Some(self.map_with(f32x4_sub, &floats, (BASE + zero_point as f32).to_bits().into()))
    }

    /// Casts a float to an integer.
    fn float_to_integer(&mut self, value: &ExprValue, to: DType) -> Form {
        let form = match &value.form {
            Form::Varying(group) if value.dtype == DType::F32 && to.bytes() < 4 && to.range().lo == 0 => {
                return Form::Varying(self.float_to_small_unsigned(group, to.range().hi as f32));
            }
            _ if to == DType::U32 => self.vectorized(&[value], to, &|this| {
                let group = this.vectors_of(value, value.dtype.bytes());
                match value.dtype {
                    DType::F32 => this.map(i32x4_trunc_sat_f32x4_u, &[&group]),
                    _ => this.convert_to_32(i32x4_trunc_sat_f64x2_u_zero, &group),
                }
            }),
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
}
