//! Float operators on `f32` and `f64`.
//!
//! An operator is one instruction, a short sequence of other operators, or a math function that `functions.rs` emits.
//! The only shortcuts are those that give the same result, such as `x * 0.25` for `x / 4`. A separate multiplication
//! and addition are never fused here. Only a `MulAdd` is, and only if relaxed SIMD is allowed.

use super::{ExprValue, Form, Selector, VectorGroup};
use crate::ir::{DType, Op, Scalar};
use crate::math;
use crate::wasm::machine::Opcode::{self, *};
use crate::wasm::machine::ValueId;

/// The instruction for an operator on `f32`, `f64`, `f32x4` and `f64x2`, if it is a single one.
fn single_instruction(op: Op) -> Option<[Opcode; 4]> {
    Some(match op {
        Op::Add => [f32_add, f64_add, f32x4_add, f64x2_add],
        Op::Sub => [f32_sub, f64_sub, f32x4_sub, f64x2_sub],
        Op::Mul => [f32_mul, f64_mul, f32x4_mul, f64x2_mul],
        Op::Div => [f32_div, f64_div, f32x4_div, f64x2_div],
        Op::Eq => [f32_eq, f64_eq, f32x4_eq, f64x2_eq],
        Op::Ne => [f32_ne, f64_ne, f32x4_ne, f64x2_ne],
        Op::Lt => [f32_lt, f64_lt, f32x4_lt, f64x2_lt],
        Op::Le => [f32_le, f64_le, f32x4_le, f64x2_le],
        Op::Abs | Op::Fabs => [f32_abs, f64_abs, f32x4_abs, f64x2_abs],
        Op::Neg => [f32_neg, f64_neg, f32x4_neg, f64x2_neg],
        Op::Floor => [f32_floor, f64_floor, f32x4_floor, f64x2_floor],
        Op::Ceil => [f32_ceil, f64_ceil, f32x4_ceil, f64x2_ceil],
        Op::Trunc => [f32_trunc, f64_trunc, f32x4_trunc, f64x2_trunc],
        Op::Round => [f32_nearest, f64_nearest, f32x4_nearest, f64x2_nearest],
        Op::Sqrt => [f32_sqrt, f64_sqrt, f32x4_sqrt, f64x2_sqrt],
        _ => return None,
    })
}

impl Selector<'_> {
    pub(super) fn float(&mut self, op: Op, operands: &[&ExprValue]) -> Form {
        if op == Op::Div
            && let Some(reciprocal) = self.exact_reciprocal(operands[1])
        {
            let factor = self.constant(reciprocal);
            return self.float(Op::Mul, &[operands[0], &factor]);
        }
        if op == Op::Add
            && operands[0].uniform().is_none() == operands[1].uniform().is_none()
            && self.as_number(operands[0]).is_some_and(|number| number.to_bits() == (-0.0f64).to_bits())
        {
            return operands[1].form.clone();
        }
        let Some(codes) = single_instruction(op) else { return self.compound_float(op, operands) };
        let width = operands[0].dtype.bytes();
        match operands.iter().map(|operand| operand.uniform()).collect::<Option<Vec<ValueId>>>() {
            Some(scalars) => Form::Uniform(self.graph.op(codes[width / 8], &scalars)),
            None => Form::Varying(self.lanewise(codes[2 + width / 8], width, operands)),
        }
    }

    /// Applies an operator that has no [`single_instruction`].
    fn compound_float(&mut self, op: Op, operands: &[&ExprValue]) -> Form {
        let (a, b, dtype) = (operands[0], operands[operands.len() - 1], operands[0].dtype);
        match op {
            Op::Square => self.float(Op::Mul, &[a, a]),
            Op::IsNan => self.float(Op::Ne, &[a, a]),
            Op::IsInf | Op::IsFinite => {
                let (magnitude, infinity) =
                    (self.apply_full(Op::Abs, &[a]), self.constant(Scalar::float(dtype, f64::INFINITY)));
                self.float(if op == Op::IsInf { Op::Eq } else { Op::Lt }, &[&magnitude, &infinity])
            }
            Op::Relu => {
                let zero = self.constant(Scalar::float(dtype, 0.0));
                self.float(Op::Maximum, &[a, &zero])
            }
            Op::Maximum | Op::Minimum => self.vectorized(operands, dtype, &|this| this.float_min_or_max(op, a, b)),
            Op::SortKey => self.vectorized(operands, op.result(dtype), &|this| this.sort_key(a)),
            Op::MulAdd if !self.relaxed => {
                let product = self.apply_full(Op::Mul, &operands[..2]);
                self.float(Op::Add, &[&product, b])
            }
            Op::MulAdd => self.vectorized(operands, dtype, &|this| this.fused_multiply_add(operands)),
            _ => {
                debug_assert!(math::covers(op), "{op:?} takes no floats");
                self.vectorized(operands, dtype, &|this| this.math_function(op, operands))
            }
        }
    }

    /// The value of a constant that is the same in all lanes, and is not NaN.
    fn as_number(&self, value: &ExprValue) -> Option<f64> {
        let (parts, width) = (value.parts(), value.dtype.bytes());
        let bytes = self.graph.as_constant(parts[0])?.to_le_bytes();
        let is_splat = parts.iter().all(|&part| part == parts[0]) && bytes[width..] == bytes[..16 - width];
        let number = Scalar::read(value.dtype, &bytes, 0).as_f64();
        ((is_splat || value.uniform().is_some()) && !number.is_nan()).then_some(number)
    }

    /// Dividing by a power of two gives the same bits as multiplying by its reciprocal, if that is a normal number.
    fn exact_reciprocal(&self, divisor: &ExprValue) -> Option<Scalar> {
        let number = self.as_number(divisor)?;
        let is_power = number.to_bits() << 12 == 0 && (1e-30..1e30).contains(&number.abs());
        is_power.then(|| Scalar::float(divisor.dtype, 1.0 / number))
    }

    /// Uses `pmax` or `pmin`, which are several times as fast as `max` and `min`. They return their first operand
    /// unless the second is strictly larger or smaller, so only a NaN in the second operand needs extra instructions.
    /// Of two zeros, the first is returned.
    fn float_min_or_max(&mut self, op: Op, a: &ExprValue, b: &ExprValue) -> VectorGroup {
        let width = a.dtype.bytes();
        let code = if op == Op::Maximum { [f32x4_pmax, f64x2_pmax] } else { [f32x4_pmin, f64x2_pmin] }[width / 8];
        // A reduction starts from this, and so does the first step of an unrolled window.
        if self.as_number(a) == Some(if op == Op::Maximum { f64::NEG_INFINITY } else { f64::INFINITY }) {
            return self.vectors_of(b, width);
        }
        if self.as_number(b).is_some() {
            return self.lanewise(code, width, &[a, b]);
        }
        if self.as_number(a) == Some(if op == Op::Maximum { f64::NEG_INFINITY } else { f64::INFINITY }) {
            return self.vectors_of(b, width);
        }
        if self.as_number(a).is_some_and(|number| number != 0.0) {
            return self.lanewise(code, width, &[b, a]);
        }
        let picked = self.lanewise(code, width, &[a, b]);
        let is_nan = self.lanewise([f32x4_ne, f64x2_ne][width / 8], width, &[b, b]);
        self.map(v128_or, &[&picked, &is_nan])
    }

    /// The bits of the magnitude, which are all set for NaN, and inverted for a number below 0.
    fn sort_key(&mut self, x: &ExprValue) -> VectorGroup {
        let (width, zero) = (x.dtype.bytes(), self.constant(Scalar::float(x.dtype, 0.0)));
        let [abs, less, differs] = [[f32x4_abs, f32x4_lt, f32x4_ne], [f64x2_abs, f64x2_lt, f64x2_ne]][width / 8];
        let (magnitude, is_nan) = (self.lanewise(abs, width, &[x]), self.lanewise(differs, width, &[x, x]));
        let for_nan = self.map_with(v128_and, &is_nan, u64::MAX >> (65 - 8 * width));
        let (magnitude, is_negative) =
            (self.map(v128_or, &[&magnitude, &for_nan]), self.lanewise(less, width, &[x, &zero]));
        self.map(v128_xor, &[&magnitude, &is_negative])
    }

    fn fused_multiply_add(&mut self, operands: &[&ExprValue]) -> VectorGroup {
        let width = operands[0].dtype.bytes();
        let [a, b, c] = [0, 1, 2].map(|index| self.vectors_of(operands[index], width));
        self.multiply_add(&a, &b, &c)
    }

    /// `a * b + c`, fused if relaxed SIMD is allowed. The negation of a factor is folded into the instruction.
    pub(super) fn multiply_add(&mut self, a: &VectorGroup, b: &VectorGroup, c: &VectorGroup) -> VectorGroup {
        let [multiply, add, negate, madd, nmadd]: [Opcode; 5] = match a.width == DType::F32.bytes() {
            true => [f32x4_mul, f32x4_add, f32x4_neg, f32x4_relaxed_madd, f32x4_relaxed_nmadd],
            false => [f64x2_mul, f64x2_add, f64x2_neg, f64x2_relaxed_madd, f64x2_relaxed_nmadd],
        };
        if !self.relaxed {
            let product = self.map(multiply, &[a, b]);
            return self.map(add, &[&product, c]);
        }
        let parts = (0..a.parts.len()).map(|index| {
            let (a, b, c) = (a.parts[index], b.parts[index], c.parts[index]);
            match (self.graph.operand_of(negate, a), self.graph.operand_of(negate, b)) {
                (Some(a), _) => self.graph.op(nmadd, &[a, b, c]),
                (_, Some(b)) => self.graph.op(nmadd, &[a, b, c]),
                _ => self.graph.op(madd, &[a, b, c]),
            }
        });
        VectorGroup { width: a.width, parts: parts.collect() }
    }
}
