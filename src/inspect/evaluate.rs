//! Evaluates one expression to exactly the bits that a kernel computes.
//!
//! The reference interpreter cannot do this job, because it takes its math functions from `libm` and never fuses a
//! multiply-add. This evaluator uses the kernel's own algorithms from `math`, and fuses where the engine does.
//!
//! It is lazy: in `X[i - 2] if i > 1 else 0` at `i = 0`, the load does not happen, so a trace does not show it. It
//! keeps an explicit stack, since an expression may be a chain too long to recurse on.

use crate::diagnostic::Diagnostic;
use crate::ir::{Atom, DType, ExprId, Exprs, FaultKind, Index, Node, Op, Scalar, TensorId, Var};
use crate::{interpret, math};

/// Supplies the variables, loads and reduction states that an expression refers to.
pub trait Context {
    fn variable(&self, var: Var) -> i64;
    /// `site` is the id of the load expression.
    fn load(&mut self, site: ExprId, tensor: TensorId, subscripts: &[i64]) -> Scalar;
    /// A field of the running state, or of the other state of a merge. `None` reads as zero: a trace evaluates a
    /// reduction's result without any state, only to learn what else it reads.
    fn field(&self, is_other: bool, field: usize) -> Option<Scalar>;
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Precision {
    /// Each operation rounds to its dtype. A multiply-add rounds only once if `fused`.
    Kernel { fused: bool },
    /// Every float is computed in `f64`.
    F64,
}

/// Computes each node at most once between two calls of [`Evaluator::begin`], and only if it is needed.
pub struct Evaluator<'a> {
    exprs: &'a Exprs,
    precision: Precision,
    /// For each node, the epoch in which it was last computed, and its value then. A new epoch forgets them all at
    /// once.
    values: Vec<(u32, Scalar)>,
    epoch: u32,
    /// The nodes that are waiting for their operands.
    pending: Vec<ExprId>,
    subscripts: Vec<i64>,
    /// The first run-time check that failed since `begin`. Evaluation continues with a harmless value.
    pub fault: Option<Diagnostic>,
}

impl<'a> Evaluator<'a> {
    pub fn new(exprs: &'a Exprs) -> Self {
        let values = vec![(0, Scalar::bool(false)); exprs.count()];
        let (pending, subscripts) = (Vec::new(), Vec::new());
        Evaluator { exprs, precision: Precision::F64, values, epoch: 0, pending, subscripts, fault: None }
    }

    pub fn begin(&mut self, precision: Precision) {
        self.epoch += 1;
        self.precision = precision;
        self.fault = None;
    }

    fn known(&self, id: ExprId) -> Option<Scalar> {
        let (epoch, value) = self.values[id.0 as usize];
        (epoch == self.epoch).then_some(value)
    }

    fn operand(&self, id: ExprId) -> Scalar {
        self.values[id.0 as usize].1
    }

    pub fn value(&mut self, root: ExprId, context: &mut dyn Context) -> Scalar {
        self.pending.push(root);
        while let Some(&id) = self.pending.last() {
            if self.known(id).is_none() {
                if self.push_missing_operands(id) {
                    continue;
                }
                self.values[id.0 as usize] = (self.epoch, self.compute(id, context));
            }
            self.pending.pop();
        }
        self.operand(root)
    }

    pub fn index(&mut self, index: &Index, context: &mut dyn Context) -> i64 {
        index.visit_data(&mut |data| _ = self.value(data, context));
        self.ready_index(index, context)
    }

    /// The value of an index whose data operands have been computed.
    fn ready_index(&self, index: &Index, context: &dyn Context) -> i64 {
        index.evaluate(&mut |atom| match atom {
            Atom::Var(var) => context.variable(*var),
            Atom::Data(data, _) => self.operand(*data).as_i64(),
            Atom::Size(size) => size.value.get(),
            Atom::Compound(_) => unreachable!("`Index::evaluate` handles compounds itself"),
        })
    }

    /// Pushes the operands that are not computed yet, with the first on top, and returns whether there were any.
    fn push_missing_operands(&mut self, id: ExprId) -> bool {
        let (exprs, before) = (self.exprs, self.pending.len());
        let wanted = match *exprs.node(id) {
            Node::Select(condition, then, otherwise) => Some(
                self.known(condition).map_or(condition, |holds| if holds.as_i64() != 0 { then } else { otherwise }),
            ),
            _ => None,
        };
        let mut wait = |operand| {
            if self.known(operand).is_none() {
                self.pending.push(operand);
            }
        };
        match wanted {
            Some(operand) => wait(operand),
            None => exprs.node(id).visit_operands(&mut wait),
        }
        self.pending[before..].reverse();
        self.pending.len() > before
    }

    fn compute(&mut self, id: ExprId, context: &mut dyn Context) -> Scalar {
        let exprs = self.exprs;
        let is_widened = self.precision == Precision::F64 && exprs.dtype(id).is_float();
        let dtype = if is_widened { DType::F64 } else { exprs.dtype(id) };
        let value = match exprs.node(id) {
            Node::Const(value) => *value,
            Node::Index(index) => Scalar::int(dtype, self.ready_index(index, context)),
            Node::NonNegative(index) => Scalar::bool(self.ready_index(index, context) >= 0),
            Node::IsZero(index) => Scalar::bool(self.ready_index(index, context) == 0),
            Node::Load(tensor, subscripts) => {
                self.subscripts.clear();
                for subscript in subscripts {
                    self.subscripts.push(self.ready_index(subscript, context));
                }
                context.load(id, *tensor, &self.subscripts)
            }
            Node::Apply(op, operands) => {
                let values = [0, 1, 2].map(|at| self.operand(operands[at.min(operands.len() - 1)]));
                self.apply(*op, &values[..operands.len()])
            }
            Node::Cast(value) => self.operand(*value),
            Node::Select(condition, then, otherwise) => {
                self.operand(if self.operand(*condition).as_i64() != 0 { *then } else { *otherwise })
            }
            Node::Checked(value, fault) => {
                let (value, fault) = (self.operand(*value).as_i64(), &exprs.faults[fault.0 as usize]);
                let (is_valid, harmless) = match fault.kind {
                    FaultKind::Subscript { ref extent, .. } => ((0..extent.value()).contains(&value), 0),
                    FaultKind::Divisor => (value != 0, 1),
                };
                if !is_valid {
                    self.fault.get_or_insert_with(|| fault.report(value));
                }
                Scalar::int(dtype, if is_valid { value } else { harmless })
            }
            Node::State(field) => context.field(false, *field as usize).unwrap_or(Scalar::bool(false)),
            Node::Other(field) => context.field(true, *field as usize).unwrap_or(Scalar::bool(false)),
        };
        if value.dtype() == dtype { value } else { value.cast(dtype) }
    }

    fn apply(&self, op: Op, operands: &[Scalar]) -> Scalar {
        let dtype = operands[0].dtype();
        let fused = self.precision == Precision::Kernel { fused: true };
        match (op, operands) {
            (Op::MulAdd, [a, b, c]) if fused && dtype == DType::F32 => {
                Scalar::float(dtype, libm::fmaf(a.as_f64() as f32, b.as_f64() as f32, c.as_f64() as f32).into())
            }
            (Op::MulAdd, [a, b, c]) if fused && dtype == DType::F64 => {
                Scalar::float(dtype, libm::fma(a.as_f64(), b.as_f64(), c.as_f64()))
            }
            (Op::MulAdd, [a, b, c]) => self.apply(Op::Add, &[self.apply(Op::Mul, &[*a, *b]), *c]),
            _ if dtype.is_float() && math::covers(op) => math::evaluate(op, operands, fused),
            _ => interpret::apply(op, operands),
        }
    }
}
