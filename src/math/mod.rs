//! The float functions that are not one wasm instruction, as lane-wise algorithms without tables.
//!
//! They are written once, against [`Machine`]. The code generator implements it to emit them, and
//! [`ScalarMachine`] to compute the same bits directly.

mod machine;
mod scalar;

pub use machine::{Machine, Primitive, Step, Value, Width};
pub use scalar::ScalarMachine;

use crate::ir::{DType, Op, Scalar};

/// Whether [`apply`] computes `op` on floats.
pub fn covers(op: Op) -> bool {
    use Op::*;
    matches!(op, FloorDiv | Mod | Sign | Pow | TruncDiv | Fmod) || (Rsqrt..=Copysign).contains(&op)
}

/// Applies an operator that is [covered](covers) to floats of the given width.
pub fn apply(machine: &mut dyn Machine, op: Op, width: Width, operands: &[Value]) -> Value {
    unreachable!("{op:?} {:?}", machine.primitive(Primitive::Abs, width, operands))
}

/// What a kernel computes for a [covered](covers) operator on `f32` or `f64` operands, bit for bit.
pub fn evaluate(op: Op, operands: &[Scalar], fused: bool) -> Scalar {
    let dtype = operands[0].dtype();
    let width = if dtype == DType::F32 { Width::W32 } else { Width::W64 };
    let values: Vec<Value> = operands.iter().map(|operand| Value(operand.stored_bits())).collect();
    let result = apply(&mut ScalarMachine { fused }, op, width, &values);
    Scalar::read(dtype, &result.0.to_le_bytes(), 0)
}
