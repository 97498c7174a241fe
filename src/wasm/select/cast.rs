//! Casts between all dtypes.

use super::integer::{SHL, SHR_U};
use super::value::{signed, unsigned};
use super::{Form, Goal, Group, Selector, Value, scalar_type};
use crate::ir::{DType, Op, Range, Scalar};
use crate::wasm::machine::Code::*;
use crate::wasm::machine::{Type, Val};

impl Selector<'_> {
    pub fn cast(&mut self, value: &Value, goal: Goal) -> Value {
        use DType::*;
        let form = match (value.dtype, goal.dtype) {
            (from, to) if from == to => value.form.clone(),
            (F16, F32) => self.in_vectors(&[value], F32, &|this| this.widen_half(value)),
            (F32 | F64, F16) => self.in_vectors(&[value], F16, &|this| this.round_to_half(value)),
            // An integer that `f32` has to round is far beyond the largest `f16`.
            (F16, _) | (_, F16) => {
                let single = self.cast(value, Goal::whole(F32));
                return self.cast(&single, goal);
            }
            (from, Bool) => {
                let zero = self.constant(Scalar::int(from, 0));
                self.plain(Op::Ne, &[value, &zero]).form
            }
            (Bool, to) if to.is_float() || value.uniform().is_none() => {
                let (zero, one) = (self.int(to, 0), self.int(to, 1));
                return self.select(value, &one, &zero, goal);
            }
            (F32 | F64, F32 | F64) => self.between_floats(value),
            (F32 | F64, _) => self.saturate(value, goal.dtype),
            (_, F32 | F64) => self.convert(value, goal.dtype),
            _ => match value.uniform() {
                Some(scalar) => Form::Uniform(self.between_integers(scalar, value.range, goal.dtype)),
                None => self.kept(value, goal),
            },
        };
        Value::new(goal, form)
    }

    fn between_integers(&mut self, scalar: Val, range: Range, to: DType) -> Val {
        let scalar = match (self.graph.type_of(scalar), scalar_type(to)) {
            (Type::I32, Type::I64) => self.graph.op(i64_extend_i32_s, &[scalar]),
            (Type::I64, Type::I32) => self.graph.op(i32_wrap_i64, &[scalar]),
            _ => scalar,
        };
        if to.range().covers(range) { scalar } else { self.wrapped(scalar, to, to.range()) }
    }

    fn between_floats(&mut self, value: &Value) -> Form {
        match (&value.form, value.dtype) {
            (Form::Uniform(scalar), DType::F32) => Form::Uniform(self.graph.op(f64_promote_f32, &[*scalar])),
            (Form::Uniform(scalar), _) => Form::Uniform(self.graph.op(f32_demote_f64, &[*scalar])),
            (Form::Varying(group), DType::F32) => Form::Varying(self.spread(f64x2_promote_low_f32x4, group)),
            (Form::Varying(group), _) => Form::Varying(self.squeeze(f32x4_demote_f64x2_zero, group)),
        }
    }

    /// From an integer to a float.
    fn convert(&mut self, value: &Value, to: DType) -> Form {
        if value.uniform().is_none() && signed(4).covers(value.range) {
            let group = self.group(value, 4);
            return Form::Varying(match to {
                DType::F32 => self.map(f32x4_convert_i32x4_s, &[&group]),
                _ => self.spread(f64x2_convert_low_i32x4_s, &group),
            });
        }
        let codes = [[f32_convert_i32_s, f32_convert_i64_s], [f64_convert_i32_s, f64_convert_i64_s]];
        let code = codes[to.bytes() / 8][value.dtype.bytes() / 8];
        self.in_scalars(&[value], to, &|this, scalars| {
            let scalar = this.lane(scalars[0], 0);
            this.graph.op(code, &[scalar])
        })
    }

    /// From a float to an integer.
    fn saturate(&mut self, value: &Value, to: DType) -> Form {
        let form = match &value.form {
            Form::Varying(group) if to != DType::I64 => Form::Varying(match value.dtype {
                DType::F32 => self.map(i32x4_trunc_sat_f32x4_s, &[group]),
                _ => self.squeeze(i32x4_trunc_sat_f64x2_s_zero, group),
            }),
            _ => {
                let codes = [[i32_trunc_sat_f32_s, i32_trunc_sat_f64_s], [i64_trunc_sat_f32_s, i64_trunc_sat_f64_s]];
                let code = codes[to.bytes() / 8][value.dtype.bytes() / 8];
                self.in_scalars(&[value], to, &|this, scalars| {
                    let scalar = this.lane(scalars[0], 0);
                    this.graph.op(code, &[scalar])
                })
            }
        };
        if to.bytes() >= 4 {
            return form;
        }
        let (lowest, highest) = (self.int(DType::I32, to.range().lo), self.int(DType::I32, to.range().hi));
        let raised = self.plain(Op::Maximum, &[&Value::new(Goal::whole(DType::I32), form), &lowest]);
        self.plain(Op::Minimum, &[&raised, &highest]).form
    }

    /// An `f32` rounded to `f16` and back, as every operation on `f16` has it, without making the bits in between.
    pub fn through_half(&mut self, value: &Value) -> Value {
        let form = self.in_vectors(&[value], DType::F32, &|this| {
            let single = this.group(value, 4);
            let size = this.map_with(v128_and, &single, 0x7fff_ffff);
            let power = this.map_with(v128_and, &single, 0x7f80_0000);
            let power = this.map_with(i32x4_max_s, &power, (127 - 14) << 23);
            let power = this.map_with(i32x4_min_s, &power, (127 + 16) << 23);
            // The last place of this is that of the half, so adding it rounds.
            let magic = this.map_with(i32x4_add, &power, 13 << 23);
            let raised = this.map(f32x4_add, &[&size, &magic]);
            let rounded = this.map(f32x4_sub, &[&raised, &magic]);
            // What is too large for a half overflows here.
            let scaled = this.map_with(f32x4_mul, &rounded, (127 + 112) << 23);
            let unsigned = this.map_with(f32x4_mul, &scaled, (127 - 112) << 23);
            let sign = this.map(v128_xor, &[&single, &size]);
            this.map(v128_or, &[&unsigned, &sign])
        });
        Value::new(Goal::whole(DType::F32), form)
    }

    fn widen_half(&mut self, value: &Value) -> Group {
        let half = self.group(value, 4);
        let size = self.map_with(v128_and, &half, 0x7fff);
        let moved = self.shift_by(SHL, &size, 13);
        let normal = self.map_with(i32x4_add, &moved, (127 - 15) << 23);
        // Multiplying would be shorter, but some processors are a hundred times slower on a subnormal factor.
        let raised = self.map_with(i32x4_add, &moved, (127 - 14) << 23);
        let subnormal = self.map_with(f32x4_sub, &raised, (127 - 14) << 23);
        let is_subnormal = self.map_with(i32x4_lt_s, &size, 0x400);
        let finite = self.blend(&is_subnormal, &subnormal, &normal);
        let is_finite = self.map_with(i32x4_lt_s, &size, 0x7c00);
        let top = self.filled(4, 0x7f80_0000);
        let special = self.map(v128_andnot, &[&top, &is_finite]);
        let sign = self.map(v128_xor, &[&half, &size]);
        let sign = self.shift_by(SHL, &sign, 16);
        let unsigned = self.map(v128_or, &[&finite, &special]);
        self.map(v128_or, &[&unsigned, &sign])
    }

    /// The bits of the nearest `f16`, in 32-bit lanes.
    fn round_to_half(&mut self, value: &Value) -> Group {
        let mut single = self.group(value, value.dtype.bytes());
        if value.dtype == DType::F64 {
            // Rounding to odd on the way keeps the second rounding from meeting a false tie.
            const DROPPED: u64 = (1 << 29) - 1;
            let low = self.map_with(v128_and, &single, DROPPED);
            let sticky = self.map_with(i64x2_add, &low, DROPPED);
            let marked = self.map(v128_or, &[&single, &sticky]);
            let odd = self.map_with(v128_and, &marked, !DROPPED);
            single = self.squeeze(f32x4_demote_f64x2_zero, &odd);
        }
        let size = self.map_with(v128_and, &single, 0x7fff_ffff);
        // The last place of 0.5 is that of a subnormal half, so adding it rounds.
        let raised = self.map_with(f32x4_add, &size, 0.5f32.to_bits().into());
        let subnormal = self.map_with(v128_and, &raised, unsigned(2).hi as u64);
        let kept = self.shift_by(SHR_U, &size, 13);
        let parity = self.map_with(v128_and, &kept, 1);
        let rebiased = self.map_with(i32x4_add, &size, 0xfff_u64.wrapping_sub(112 << 23));
        let rounded = self.map(i32x4_add, &[&rebiased, &parity]);
        let normal = self.shift_by(SHR_U, &rounded, 13);
        let normal = self.map_with(i32x4_min_s, &normal, 0x7c00);
        let is_subnormal = self.map_with(i32x4_lt_s, &size, (127 - 14) << 23);
        let number = self.blend(&is_subnormal, &subnormal, &normal);
        let is_nan = self.map(f32x4_ne, &[&single, &single]);
        let quiet = self.map_with(v128_and, &is_nan, 0x200);
        let sign = self.map(v128_xor, &[&single, &size]);
        let sign = self.shift_by(SHR_U, &sign, 16);
        let unsigned = self.map(v128_or, &[&number, &quiet]);
        self.map(v128_or, &[&unsigned, &sign])
    }
}
