//! Evaluates expressions for one element.
//!
//! Every node is evaluated, in order, with no recursion. A failed check gives a fault in place of a value, and a
//! fault spreads to whatever uses it. A conditional passes on only the side that it picks, so it acts as if lazy.

use std::borrow::Cow;

use rustc_hash::FxHashMap;

use super::apply;
use crate::diagnostic::{Diagnostic, Kind, Result};
use crate::ir::{Atom, DType, ExprId, FaultKind, Graph, Index, Node, Scalar, Var};

/// The node that failed, and the integer that it failed on.
type Outcome = std::result::Result<Scalar, (ExprId, i64)>;

/// What a formula reads.
pub struct Surroundings<'a> {
    pub tensors: &'a [Cow<'a, [u8]>],
    /// The values of the stage's variables.
    pub place: &'a [i64],
    pub state: &'a [Scalar],
    pub other: &'a [Scalar],
}

struct Step<'a> {
    id: ExprId,
    node: &'a Node,
    dtype: DType,
    /// The earlier steps that it uses, data atoms included.
    operands: Vec<usize>,
}

pub struct Formula<'a> {
    graph: &'a Graph,
    vars: &'a [Var],
    steps: Vec<Step<'a>>,
    roots: Vec<usize>,
    outcomes: Vec<Outcome>,
}

impl<'a> Formula<'a> {
    pub fn new(graph: &'a Graph, vars: &'a [Var], roots: &[ExprId]) -> Self {
        let ids = graph.exprs.reachable(roots);
        let numbers: FxHashMap<ExprId, usize> = ids.iter().copied().zip(0..).collect();
        let steps = ids.into_iter().map(|id| {
            let mut operands = Vec::new();
            graph.exprs.node(id).visit_operands(&mut |operand| operands.push(numbers[&operand]));
            Step { id, node: graph.exprs.node(id), dtype: graph.exprs.dtype(id), operands }
        });
        let roots = roots.iter().map(|root| numbers[root]).collect();
        Formula { graph, vars, steps: steps.collect(), roots, outcomes: Vec::new() }
    }

    pub fn dtype(&self, id: ExprId) -> DType {
        self.graph.exprs.dtype(id)
    }

    /// Puts the value of each root in `values`.
    pub fn evaluate(&mut self, surroundings: &Surroundings, values: &mut Vec<Scalar>) -> Result<()> {
        self.outcomes.clear();
        for step in &self.steps {
            let outcome = self.outcome(step, surroundings);
            self.outcomes.push(outcome);
        }
        values.clear();
        for &root in &self.roots {
            values.push(self.outcomes[root].map_err(|(id, value)| self.report(id, value))?);
        }
        Ok(())
    }

    /// For a formula of one condition, or of none.
    pub fn holds(&mut self, surroundings: &Surroundings, scratch: &mut Vec<Scalar>) -> Result<bool> {
        self.evaluate(surroundings, scratch)?;
        Ok(scratch.iter().all(|value| value.as_i64() != 0))
    }

    fn report(&self, id: ExprId, value: i64) -> Diagnostic {
        let exprs = &self.graph.exprs;
        match exprs.node(id) {
            Node::Checked(_, fault) => exprs.faults[fault.0 as usize].report(value),
            _ => Diagnostic::new(
                Kind::Runtime,
                exprs.span(id),
                format!("the unchecked subscript {value} is out of range"),
            ),
        }
    }

    fn outcome(&self, step: &Step, surroundings: &Surroundings) -> Outcome {
        let operand = |at: usize| self.outcomes[step.operands[at]];
        let index = |index: &Index| self.index(index, step, surroundings);
        Ok(match *step.node {
            Node::Const(value) => value,
            Node::Index(ref value) => Scalar::int(DType::I32, index(value)?),
            Node::NonNegative(ref value) => Scalar::bool(index(value)? >= 0),
            Node::IsZero(ref value) => Scalar::bool(index(value)? == 0),
            Node::Load(tensor, ref subscripts) => {
                let mut position = 0;
                for (subscript, &extent) in subscripts.iter().zip(&self.graph.tensors[tensor.0].shape) {
                    let subscript = index(subscript)?;
                    if !(0..extent).contains(&subscript) {
                        return Err((step.id, subscript));
                    }
                    position = extent.wrapping_mul(position).wrapping_add(subscript);
                }
                Scalar::read(step.dtype, &surroundings.tensors[tensor.0], position as usize)
            }
            Node::Apply(op, _) => match step.operands.len() {
                1 => apply(op, &[operand(0)?]),
                2 => apply(op, &[operand(0)?, operand(1)?]),
                _ => apply(op, &[operand(0)?, operand(1)?, operand(2)?]),
            },
            Node::Cast(_) => operand(0)?.cast(step.dtype),
            Node::Select(..) => operand(if operand(0)?.as_i64() != 0 { 1 } else { 2 })?,
            Node::Checked(_, fault) => {
                let value = operand(0)?.as_i64();
                let passes = match self.graph.exprs.faults[fault.0 as usize].kind {
                    FaultKind::Subscript { extent, .. } => (0..extent).contains(&value),
                    FaultKind::Divisor => value != 0,
                };
                return if passes { Ok(Scalar::int(step.dtype, value)) } else { Err((step.id, value)) };
            }
            Node::State(field) => surroundings.state[field as usize],
            Node::Other(field) => surroundings.other[field as usize],
        })
    }

    fn index(
        &self,
        index: &Index,
        step: &Step,
        surroundings: &Surroundings,
    ) -> std::result::Result<i64, (ExprId, i64)> {
        let value_of =
            |var: Var| self.vars.iter().position(|own| own.id == var.id).map_or(0, |at| surroundings.place[at]);
        if let Some(var) = index.as_var() {
            return Ok(value_of(var));
        }
        let mut fault = None;
        let value = index.evaluate(&mut |atom| match *atom {
            Atom::Var(var) => value_of(var),
            Atom::Data(data, _) => {
                match step.operands.iter().find(|&&at| self.steps[at].id == data).map(|&at| self.outcomes[at]) {
                    Some(Ok(value)) => value.as_i64(),
                    failed => {
                        fault = fault.or(failed.and_then(Outcome::err));
                        0
                    }
                }
            }
            Atom::Compound(_) => 0,
        });
        fault.map_or(Ok(value), Err)
    }
}
