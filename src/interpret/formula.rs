//! Evaluates expressions for one element: each node at most once, only when it is needed, and with no recursion.

use std::borrow::Cow;

use super::apply;
use crate::diagnostic::{Diagnostic, Kind, Result};
use crate::ir::{Atom, DType, ExprId, FaultKind, Graph, Index, Node, Scalar, Var};

/// What a formula reads.
pub struct Surroundings<'a> {
    pub tensors: &'a [Cow<'a, [u8]>],
    /// The values of the stage's variables.
    pub place: &'a [i64],
    pub state: &'a [Scalar],
    pub other: &'a [Scalar],
}

impl<'a> Surroundings<'a> {
    pub fn stateless(tensors: &'a [Cow<'a, [u8]>], place: &'a [i64]) -> Self {
        Surroundings { tensors, place, state: &[], other: &[] }
    }
}

struct Cell<'a> {
    id: ExprId,
    node: &'a Node,
    dtype: DType,
    /// The cells that it uses, those of data atoms included.
    operands: Vec<usize>,
    value: Scalar,
    /// The evaluation that `value` belongs to.
    round: u64,
}

pub struct Formula<'a> {
    graph: &'a Graph,
    vars: &'a [Var],
    cells: Vec<Cell<'a>>,
    roots: Vec<usize>,
    round: u64,
    /// The cells that wait for an operand.
    waiting: Vec<usize>,
}

impl<'a> Formula<'a> {
    pub fn new(graph: &'a Graph, vars: &'a [Var], roots: &[ExprId]) -> Self {
        let (exprs, ids) = (&graph.exprs, graph.exprs.reachable(roots));
        let number = |id: ExprId| ids.partition_point(|&earlier| earlier < id);
        let cells = ids.iter().map(|&id| {
            let mut operands = Vec::new();
            exprs.node(id).visit_operands(&mut |operand| operands.push(number(operand)));
            Cell { id, node: exprs.node(id), dtype: exprs.dtype(id), operands, value: Scalar::bool(false), round: 0 }
        });
        let roots = roots.iter().map(|&root| number(root)).collect();
        Formula { graph, vars, cells: cells.collect(), roots, round: 0, waiting: Vec::new() }
    }

    /// A zero for each root, in its dtype.
    pub fn zeros(&self) -> Vec<Scalar> {
        self.roots.iter().map(|&root| Scalar::int(self.cells[root].dtype, 0)).collect()
    }

    /// Puts the value of each root in `values`.
    pub fn evaluate(&mut self, surroundings: &Surroundings, values: &mut Vec<Scalar>) -> Result<()> {
        self.work_out(surroundings)?;
        values.clear();
        values.extend(self.roots.iter().map(|&root| self.cells[root].value));
        Ok(())
    }

    fn work_out(&mut self, surroundings: &Surroundings) -> Result<()> {
        self.round += 1;
        for &root in &self.roots {
            let mut next = Some(root);
            while let Some(at) = next {
                next = self.missing_operand(&self.cells[at]);
                if next.is_some() {
                    self.waiting.push(at);
                    continue;
                }
                self.cells[at].value = self.value(&self.cells[at], surroundings)?;
                self.cells[at].round = self.round;
                next = self.waiting.pop();
            }
        }
        Ok(())
    }

    /// For a formula of one condition, or of none.
    pub fn holds(&mut self, surroundings: &Surroundings) -> Result<bool> {
        self.work_out(surroundings)?;
        Ok(self.roots.iter().all(|&root| self.cells[root].value.as_i64() != 0))
    }

    /// For a formula of one equality: its left side less its right, as integers.
    pub fn difference(&mut self, surroundings: &Surroundings) -> Result<i64> {
        self.work_out(surroundings)?;
        let cell = &self.cells[self.roots[0]];
        let side = |at: usize| self.cells[cell.operands[at]].value.as_i64();
        Ok(match cell.node {
            Node::IsZero(difference) => self.index(difference, cell, surroundings),
            _ => side(0).wrapping_sub(side(1)),
        })
    }

    fn missing_operand(&self, cell: &Cell) -> Option<usize> {
        let is_missing = |&at: &usize| self.cells[at].round != self.round;
        match cell.node {
            Node::Select(..) if !is_missing(&cell.operands[0]) => Some(self.picked_side(cell)).filter(is_missing),
            _ => cell.operands.iter().copied().find(is_missing),
        }
    }

    fn picked_side(&self, select: &Cell) -> usize {
        select.operands[if self.cells[select.operands[0]].value.as_i64() != 0 { 1 } else { 2 }]
    }

    fn value(&self, cell: &Cell, surroundings: &Surroundings) -> Result<Scalar> {
        let operand = |at: usize| self.cells[cell.operands[at]].value;
        let index = |index: &Index| self.index(index, cell, surroundings);
        Ok(match *cell.node {
            Node::Const(value) => value,
            Node::Index(ref value) => Scalar::int(DType::I32, index(value)),
            Node::NonNegative(ref value) => Scalar::bool(index(value) >= 0),
            Node::IsZero(ref value) => Scalar::bool(index(value) == 0),
            Node::Load(tensor, ref subscripts) => {
                let mut position = 0;
                for (subscript, &extent) in subscripts.iter().zip(&self.graph.tensors[tensor.0].shape) {
                    let subscript = index(subscript);
                    // The checker rules this out, and the reference must not take its word for it.
                    if !(0..extent).contains(&subscript) {
                        let message = format!("the unchecked subscript {subscript} is out of range");
                        return Err(Diagnostic::new(Kind::Runtime, self.graph.exprs.span(cell.id), message));
                    }
                    position = extent.wrapping_mul(position).wrapping_add(subscript);
                }
                Scalar::read(cell.dtype, &surroundings.tensors[tensor.0], position as usize)
            }
            Node::Apply(op, _) => match cell.operands.len() {
                1 => apply(op, &[operand(0)]),
                2 => apply(op, &[operand(0), operand(1)]),
                _ => apply(op, &[operand(0), operand(1), operand(2)]),
            },
            Node::Cast(_) => operand(0).cast(cell.dtype),
            Node::Select(..) => self.cells[self.picked_side(cell)].value,
            Node::Checked(_, fault) => {
                let (value, fault) = (operand(0).as_i64(), &self.graph.exprs.faults[fault.0 as usize]);
                match fault.kind {
                    FaultKind::Subscript { extent, .. } if (0..extent).contains(&value) => {}
                    FaultKind::Divisor if value != 0 => {}
                    _ => return Err(fault.report(value)),
                }
                Scalar::int(cell.dtype, value)
            }
            Node::State(field) => surroundings.state[field as usize],
            Node::Other(field) => surroundings.other[field as usize],
        })
    }

    fn index(&self, index: &Index, cell: &Cell, surroundings: &Surroundings) -> i64 {
        let value_of = |var: Var| {
            let axis = self.vars.iter().position(|known| known.id == var.id);
            surroundings.place[axis.expect("a stage uses only its own variables")]
        };
        if let Some(var) = index.as_var() {
            return value_of(var);
        }
        index.evaluate(&mut |atom| match *atom {
            Atom::Var(var) => value_of(var),
            Atom::Data(data, _) => {
                let mut operands = cell.operands.iter().map(|&at| &self.cells[at]);
                operands.find(|operand| operand.id == data).expect("data is an operand").value.as_i64()
            }
            Atom::Compound(_) => unreachable!("an index evaluates its compounds itself"),
        })
    }
}
