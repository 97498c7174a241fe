//! Instruction selection: it picks the scalar or SIMD instructions for one operator, cast or `where`.
//!
//! The operands and the result are [`ExprValue`]s. A uniform value is one scalar. A varying value is a group of as many
//! vectors as its lanes fill, so a vector loop may have any number of lanes. With eight lanes of `f32`:
//!
//! ```text
//! x * s       # x is varying, s is uniform        t = f32x4.splat(s)
//!                                                 f32x4.mul(x0, t);  f32x4.mul(x1, t)
//! ```
//!
//! | file | its job |
//! |---|---|
//! | `mod.rs` | The entry points, the operators on bools, and selects. |
//! | `value.rs` | How values are represented, and conversions between scalars and lanes of any width. |
//! | `float.rs` | Float operators that take one instruction or a few. |
//! | `functions.rs` | Emits the math functions of `src/math`. |
//! | `integer.rs` | Integer operators, in lanes that are as narrow as possible. |
//! | `divide.rs` | Integer division in lanes. |
//! | `scalar.rs` | Integer operators on scalars. |
//! | `sums.rs` | Pairwise additions and dot products, for integer sums. |
//! | `cast.rs` | Casts and bitcasts. |
//! | `half.rs` | Conversions of `f16` and `bf16`, which wasm does not have. |

mod cast;
mod divide;
mod float;
mod functions;
mod half;
mod integer;
mod scalar;
mod sums;
mod value;

pub use value::{ExprValue, Form, VectorGroup, min_width, scalar_type};

use super::library::Library;
use super::machine::Opcode::*;
use super::machine::{Graph, Opcode, ValueId};
use crate::ir::{DType, Op, Range};

pub struct Selector<'a> {
    pub graph: &'a mut Graph,
    pub library: &'a mut Library,
    /// How many lanes a varying value has. Any further lanes of its last vector are unused, and may hold anything.
    pub lanes: usize,
    /// Whether relaxed SIMD instructions may be used.
    pub relaxed: bool,
}

/// What is known about a result, and how much of it is needed.
#[derive(Clone, Copy, Debug)]
pub struct ResultSpec {
    pub dtype: DType,
    /// The values that an integer or a bool can have.
    pub range: Range,
    /// How many low bytes of an integer its users read. Lanes that are narrower than this must hold the whole value.
    pub demanded_bytes: usize,
}

impl ResultSpec {
    /// A result that may be any value of the dtype, and of which all bytes are needed.
    pub fn full(dtype: DType) -> ResultSpec {
        ResultSpec { dtype, range: dtype.range(), demanded_bytes: dtype.bytes() }
    }

    /// How many bytes are demanded of the operands of a [modular](is_modular) operation.
    pub fn low_bytes(self) -> usize {
        self.demanded_bytes.min(self.dtype.bytes())
    }
}

/// Whether the low bytes of an integer result depend only on the same bytes of the operand at `position`.
pub fn is_modular(op: Op, position: usize) -> bool {
    use Op::*;
    matches!(op, Add | Sub | Mul | MulAdd | And | Or | Xor | Not | Neg | Square) || (op == Shl && position == 0)
}

impl Selector<'_> {
    pub fn apply(&mut self, op: Op, operands: &[&ExprValue], spec: ResultSpec) -> ExprValue {
        let form = match operands[0].dtype {
            _ if op == Op::Bitcast => self.bitcast(operands[0], spec.dtype),
            DType::Bool => self.logic(op, operands[0], operands[operands.len() - 1]),
            dtype if dtype.is_float() => self.float(op, operands),
            _ => self.integer(op, operands, spec),
        };
        ExprValue::new(spec, form)
    }

    /// Applies an operator as one step of another, with no assumption about its result.
    fn apply_full(&mut self, op: Op, operands: &[&ExprValue]) -> ExprValue {
        let is_test = matches!(op, Op::Eq | Op::Ne | Op::Lt | Op::Le);
        self.apply(op, operands, ResultSpec::full(if is_test { DType::Bool } else { operands[0].dtype }))
    }

    /// Applies an operator to bools.
    fn logic(&mut self, op: Op, a: &ExprValue, b: &ExprValue) -> Form {
        let (scalar, vector) = match op {
            Op::And | Op::Mul | Op::Minimum => (i32_and, v128_and),
            Op::Or | Op::Add | Op::Maximum => (i32_or, v128_or),
            Op::Xor | Op::Ne => (i32_xor, v128_xor),
            Op::Not => return self.logical_not(a),
            Op::Eq | Op::Lt | Op::Le => {
                let opposite = self.apply_full(Op::Not, &[a]);
                let join = match op {
                    Op::Eq => Op::Xor,
                    Op::Lt => Op::And,
                    _ => Op::Or,
                };
                return self.logic(join, &opposite, b);
            }
            _ => unreachable!("the operator takes no bools"),
        };
        match (a.uniform(), b.uniform()) {
            (Some(a), Some(b))
                if scalar == i32_and
                    && let Some(within) = self.range_test(a, b) =>
            {
                Form::Uniform(within)
            }
            (Some(a), Some(b)) => Form::Uniform(self.graph.op(scalar, &[a, b])),
            _ => Form::Varying(self.lanewise(vector, a.width().max(b.width()), &[a, b])),
        }
    }

    /// `0 <= x and x < n` as one unsigned comparison, for a constant `n`. Other conditions may come before it.
    fn range_test(&mut self, above: ValueId, below: ValueId) -> Option<ValueId> {
        if let Some(&[others, last]) = self.graph.operands_of(i32_and, above)
            && self.graph.operand_of(i32_le_s, last).is_some()
        {
            return self.range_test(last, below).map(|within| self.graph.op(i32_and, &[others, within]));
        }
        let (&[start, x], &[same, end]) =
            (self.graph.operands_of(i32_le_s, above)?, self.graph.operands_of(i32_lt_s, below)?)
        else {
            unreachable!("a comparison has two operands")
        };
        let is_range = x == same && self.graph.as_constant(start)? == 0 && self.graph.as_constant(end)? < 1 << 31;
        is_range.then(|| self.graph.op(i32_lt_u, &[x, end]))
    }

    fn logical_not(&mut self, a: &ExprValue) -> Form {
        match &a.form {
            Form::Uniform(a) => Form::Uniform(self.graph.op(i32_eqz, &[*a])),
            Form::Varying(a) => Form::Varying(self.map(v128_not, &[a])),
        }
    }

    /// `then if condition else otherwise`.
    pub fn select(
        &mut self,
        condition: &ExprValue,
        then: &ExprValue,
        otherwise: &ExprValue,
        spec: ResultSpec,
    ) -> ExprValue {
        let known = |value: &ExprValue| value.range.single().filter(|_| spec.dtype == DType::Bool);
        let form = match (known(then), known(otherwise), condition.uniform(), then.uniform(), otherwise.uniform()) {
            (_, Some(0), ..) => self.logic(Op::And, condition, then),
            (Some(1), ..) => self.logic(Op::Or, condition, otherwise),
            (.., Some(condition), Some(a), Some(b)) => Form::Uniform(self.graph.select(condition, a, b)),
            _ => {
                let width = match spec.dtype {
                    DType::F32 | DType::F64 => spec.dtype.bytes(),
                    DType::F16 | DType::BF16 => then.width().max(otherwise.width()).max(2),
                    DType::Bool => condition.width().max(then.width()).max(otherwise.width()),
                    _ => integer::modular_width(&[condition, then, otherwise], spec),
                };
                let [mask, a, b] = [condition, then, otherwise].map(|value| self.vectors_of(value, width));
                Form::Varying(self.blend(&mask, &a, &b))
            }
        };
        ExprValue::new(spec, form)
    }

    /// `mask ? a : b`, in lanes of one width.
    pub fn blend(&mut self, mask: &VectorGroup, a: &VectorGroup, b: &VectorGroup) -> VectorGroup {
        let parts = (0..a.parts.len())
            .map(|index| self.blend_vector(a.width, mask.parts[index], a.parts[index], b.parts[index]));
        VectorGroup { width: a.width, parts: parts.collect() }
    }

    /// `mask ? a : b` on one vector. It recognizes a float maximum or minimum, and a side that is zero.
    pub fn blend_vector(&mut self, width: usize, mask: ValueId, a: ValueId, b: ValueId) -> ValueId {
        const RELAXED: [Opcode; 4] =
            [i8x16_relaxed_laneselect, i16x8_relaxed_laneselect, i32x4_relaxed_laneselect, i64x2_relaxed_laneselect];
        let (mask, a, b) = self.graph.operand_of(v128_not, mask).map_or((mask, a, b), |opposite| (opposite, b, a));
        let [less, pmax, pmin] = [[f32x4_lt, f32x4_pmax, f32x4_pmin], [f64x2_lt, f64x2_pmax, f64x2_pmin]][width / 8];
        let compared = self.graph.operands_of(less, mask);
        match (self.graph.as_constant(a), self.graph.as_constant(b)) {
            _ if a == b || self.graph.as_constant(mask) == Some(u128::MAX) => a,
            _ if self.graph.as_constant(mask) == Some(0) => b,
            _ if compared == Some(&[b, a]) => self.graph.op(pmax, &[b, a]),
            _ if compared == Some(&[a, b]) => self.graph.op(pmin, &[b, a]),
            (_, Some(0)) => self.graph.op(v128_and, &[a, mask]),
            (Some(0), _) => self.graph.op(v128_andnot, &[b, mask]),
            _ if self.relaxed => self.graph.op(Opcode::for_width(width, RELAXED), &[a, b, mask]),
            _ => self.graph.op(v128_bitselect, &[a, b, mask]),
        }
    }

    /// `value` in the first lane in which `condition` holds, if there is one.
    pub fn first_where(&mut self, condition: &ExprValue, value: &ExprValue) -> ValueId {
        let last = if value.uniform().is_some() { 0 } else { self.lanes - 1 };
        (0..last).rfold(self.lane(value, last), |later, lane| {
            let (holds, in_lane) = (self.lane(condition, lane), self.lane(value, lane));
            self.graph.select(holds, in_lane, later)
        })
    }

    /// A scalar that says whether a bool is true in any lane. Unused lanes are ignored.
    pub fn any(&mut self, condition: &ExprValue) -> ValueId {
        let mask = match &condition.form {
            Form::Uniform(holds) => return *holds,
            Form::Varying(mask) => mask,
        };
        let mut joined = self.graph.constant(super::machine::Type::V128, 0);
        for (index, &part) in mask.parts.iter().enumerate() {
            let used_lanes = self.lanes - index * mask.lanes_per_part();
            let keep = self.graph.vector(mask.width, &|lane| if lane < used_lanes { u64::MAX } else { 0 });
            let part = self.graph.op(v128_and, &[part, keep]);
            joined = self.graph.op(v128_or, &[joined, part]);
        }
        self.graph.op(v128_any_true, &[joined])
    }
}
