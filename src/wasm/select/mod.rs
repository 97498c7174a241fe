//! Instruction selection: operators and casts on the values of one statement, scalar or SIMD.

mod cast;
mod divide;
mod float;
mod functions;
mod integer;
mod scalar;
mod sums;
mod value;

pub use value::{Form, Group, Value, scalar_type};

use super::library::Library;
use super::machine::Code::*;
use super::machine::{Code, Graph, Val};
use crate::ir::{DType, Op, Range};

pub struct Selector<'a> {
    pub graph: &'a mut Graph,
    pub library: &'a mut Library,
    /// How many lanes a varying value has. Any further ones in its last vector are idle, and hold anything.
    pub lanes: usize,
    pub relaxed: bool,
}

/// What is known and what is wanted of a result.
#[derive(Clone, Copy, Debug)]
pub struct Goal {
    pub dtype: DType,
    pub range: Range,
    /// How many low bytes of an integer its users read. Lanes narrower than this hold the whole value.
    pub demand: usize,
}

impl Goal {
    pub fn whole(dtype: DType) -> Goal {
        Goal { dtype, range: dtype.range(), demand: dtype.bytes() }
    }

    /// The demand on the operands of an operation whose low bytes follow from their low bytes.
    pub fn low_bytes(self) -> usize {
        self.demand.min(self.dtype.bytes())
    }
}

/// Whether the low bytes of an integer result follow from the same bytes of the operand at `position`.
pub fn is_modular(op: Op, position: usize) -> bool {
    use Op::*;
    matches!(op, Add | Sub | Mul | MulAdd | And | Or | Xor | Not | Neg | Square) || (op == Shl && position == 0)
}

impl Selector<'_> {
    pub fn apply(&mut self, op: Op, operands: &[&Value], goal: Goal) -> Value {
        let form = match operands[0].dtype {
            DType::Bool => self.logic(op, operands[0], operands[operands.len() - 1]),
            dtype if dtype.is_float() => self.float(op, operands),
            _ => self.integer(op, operands, goal),
        };
        Value::new(goal, form)
    }

    /// An operation that the selection of another is built from.
    fn plain(&mut self, op: Op, operands: &[&Value]) -> Value {
        let is_test = matches!(op, Op::Eq | Op::Ne | Op::Lt | Op::Le);
        self.apply(op, operands, Goal::whole(if is_test { DType::Bool } else { operands[0].dtype }))
    }

    fn logic(&mut self, op: Op, a: &Value, b: &Value) -> Form {
        let (scalar, vector) = match op {
            Op::And | Op::Mul | Op::Minimum => (i32_and, v128_and),
            Op::Or | Op::Add | Op::Maximum => (i32_or, v128_or),
            Op::Xor | Op::Ne => (i32_xor, v128_xor),
            Op::Not => return self.unary_logic(a),
            Op::Eq | Op::Lt | Op::Le => {
                let opposite = self.plain(Op::Not, &[a]);
                let join = if op == Op::Eq {
                    Op::Xor
                } else if op == Op::Lt {
                    Op::And
                } else {
                    Op::Or
                };
                return self.logic(join, &opposite, b);
            }
            _ => unreachable!("the operator takes no bools"),
        };
        match (a.uniform(), b.uniform()) {
            (Some(a), Some(b)) => Form::Uniform(self.graph.op(scalar, &[a, b])),
            _ => Form::Varying(self.lanewise(vector, a.width().max(b.width()), &[a, b])),
        }
    }

    fn unary_logic(&mut self, a: &Value) -> Form {
        match &a.form {
            Form::Uniform(a) => Form::Uniform(self.graph.op(i32_eqz, &[*a])),
            Form::Varying(a) => Form::Varying(self.map(v128_not, &[a])),
        }
    }

    pub fn select(&mut self, condition: &Value, then: &Value, otherwise: &Value, goal: Goal) -> Value {
        let known = |value: &Value| value.range.single().filter(|_| goal.dtype == DType::Bool);
        let form = match (known(then), known(otherwise), condition.uniform(), then.uniform(), otherwise.uniform()) {
            (_, Some(0), ..) => self.logic(Op::And, condition, then),
            (Some(1), ..) => self.logic(Op::Or, condition, otherwise),
            (.., Some(condition), Some(a), Some(b)) => Form::Uniform(self.graph.select(condition, a, b)),
            _ => {
                let width = match goal.dtype {
                    DType::F32 | DType::F64 => goal.dtype.bytes(),
                    DType::F16 => then.width().max(otherwise.width()).max(2),
                    DType::Bool => condition.width().max(then.width()).max(otherwise.width()),
                    _ => integer::modular_width(&[condition, then, otherwise], goal),
                };
                let [mask, a, b] = [condition, then, otherwise].map(|value| self.group(value, width));
                Form::Varying(self.blend(&mask, &a, &b))
            }
        };
        Value::new(goal, form)
    }

    /// `mask ? a : b`, in lanes of one width.
    pub fn blend(&mut self, mask: &Group, a: &Group, b: &Group) -> Group {
        let parts = (0..a.parts.len()).map(|at| self.blend_vector(a.width, mask.parts[at], a.parts[at], b.parts[at]));
        Group { width: a.width, parts: parts.collect() }
    }

    pub fn blend_vector(&mut self, width: usize, mask: Val, a: Val, b: Val) -> Val {
        const RELAXED: [Code; 4] =
            [i8x16_relaxed_laneselect, i16x8_relaxed_laneselect, i32x4_relaxed_laneselect, i64x2_relaxed_laneselect];
        let (mask, a, b) = self.graph.operand_of(v128_not, mask).map_or((mask, a, b), |opposite| (opposite, b, a));
        let [less, pmax, pmin] = [[f32x4_lt, f32x4_pmax, f32x4_pmin], [f64x2_lt, f64x2_pmax, f64x2_pmin]][width / 8];
        let compared = self.graph.operands_of(less, mask);
        match (self.graph.as_constant(a), self.graph.as_constant(b)) {
            _ if a == b => a,
            _ if compared == Some(&[b, a]) => self.graph.op(pmax, &[b, a]),
            _ if compared == Some(&[a, b]) => self.graph.op(pmin, &[b, a]),
            (_, Some(0)) => self.graph.op(v128_and, &[a, mask]),
            (Some(0), _) => self.graph.op(v128_andnot, &[b, mask]),
            _ if self.relaxed => self.graph.op(Code::for_width(width, RELAXED), &[a, b, mask]),
            _ => self.graph.op(v128_bitselect, &[a, b, mask]),
        }
    }

    /// `value` in the first lane in which `condition` holds, if there is one.
    pub fn first_where(&mut self, condition: &Value, value: &Value) -> Val {
        let last = if value.uniform().is_some() { 0 } else { self.lanes - 1 };
        (0..last).rfold(self.lane(value, last), |later, lane| {
            let (holds, own) = (self.lane(condition, lane), self.lane(value, lane));
            self.graph.select(holds, own, later)
        })
    }

    /// The scalar that says whether a bool holds in any lane.
    pub fn any(&mut self, condition: &Value) -> Val {
        let mask = match &condition.form {
            Form::Uniform(holds) => return *holds,
            Form::Varying(mask) => mask,
        };
        let mut joined = self.graph.constant(super::machine::Type::V128, 0);
        for (at, &part) in mask.parts.iter().enumerate() {
            let busy = self.lanes - at * mask.lanes_per_part();
            let keep = self.graph.vector(mask.width, &|lane| if lane < busy { u64::MAX } else { 0 });
            let part = self.graph.op(v128_and, &[part, keep]);
            joined = self.graph.op(v128_or, &[joined, part]);
        }
        self.graph.op(v128_any_true, &[joined])
    }
}
