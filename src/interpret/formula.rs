//! Evaluates expressions for one element: each node at most once, only when it is needed, and with no recursion.

use std::borrow::Cow;

use super::apply;
use crate::diagnostic::{Diagnostic, Kind, Result};
use crate::ir::{Atom, DType, ExprId, FaultKind, Graph, Index, Node, Scalar, Var};

/// What a formula reads.
pub struct Environment<'a> {
    pub tensors: &'a [Cow<'a, [u8]>],
    /// The values of the stage's variables.
    pub point: &'a [i64],
    pub state: &'a [Scalar],
    pub other: &'a [Scalar],
}

impl<'a> Environment<'a> {
    pub fn stateless(tensors: &'a [Cow<'a, [u8]>], point: &'a [i64]) -> Self {
        Environment { tensors, point, state: &[], other: &[] }
    }
}

/// A node of a formula, with its latest value.
struct CachedNode<'a> {
    id: ExprId,
    node: &'a Node,
    dtype: DType,
    /// The positions of the nodes that it uses, including those that its subscripts read.
    operands: Vec<usize>,
    value: Scalar,
    /// The evaluation that `value` belongs to.
    generation: u64,
}

/// Some expressions, prepared to be evaluated at many points.
pub struct Formula<'a> {
    graph: &'a Graph,
    vars: &'a [Var],
    nodes: Vec<CachedNode<'a>>,
    roots: Vec<usize>,
    generation: u64,
    /// The nodes that wait for an operand.
    waiting: Vec<usize>,
}

impl<'a> Formula<'a> {
    pub fn new(graph: &'a Graph, vars: &'a [Var], roots: &[ExprId]) -> Self {
        let (exprs, ids) = (&graph.exprs, graph.exprs.reachable(roots));
        let number = |id: ExprId| ids.partition_point(|&earlier| earlier < id);
        let nodes = ids.iter().map(|&id| {
            let mut operands = Vec::new();
            exprs.node(id).visit_operands(&mut |operand| operands.push(number(operand)));
            CachedNode {
                id,
                node: exprs.node(id),
                dtype: exprs.dtype(id),
                operands,
                value: Scalar::bool(false),
                generation: 0,
            }
        });
        let roots = roots.iter().map(|&root| number(root)).collect();
        Formula { graph, vars, nodes: nodes.collect(), roots, generation: 0, waiting: Vec::new() }
    }

    /// A zero for each root, in its dtype.
    pub fn zeros(&self) -> Vec<Scalar> {
        self.roots.iter().map(|&root| Scalar::int(self.nodes[root].dtype, 0)).collect()
    }

    /// Puts the value of each root in `values`.
    pub fn evaluate(&mut self, environment: &Environment, values: &mut Vec<Scalar>) -> Result<()> {
        self.evaluate_roots(environment)?;
        values.clear();
        values.extend(self.roots.iter().map(|&root| self.nodes[root].value));
        Ok(())
    }

    fn evaluate_roots(&mut self, environment: &Environment) -> Result<()> {
        self.generation += 1;
        for &root in &self.roots {
            let mut next = Some(root);
            while let Some(at) = next {
                next = self.missing_operand(&self.nodes[at]);
                if next.is_some() {
                    self.waiting.push(at);
                    continue;
                }
                self.nodes[at].value = self.value(&self.nodes[at], environment)?;
                self.nodes[at].generation = self.generation;
                next = self.waiting.pop();
            }
        }
        Ok(())
    }

    /// Whether all roots are true. A formula with no roots always holds.
    pub fn holds(&mut self, environment: &Environment) -> Result<bool> {
        self.evaluate_roots(environment)?;
        Ok(self.roots.iter().all(|&root| self.nodes[root].value.as_i64() != 0))
    }

    /// For a formula that is one equality, its left side minus its right side, as integers.
    pub fn difference(&mut self, environment: &Environment) -> Result<i64> {
        self.evaluate_roots(environment)?;
        let cached = &self.nodes[self.roots[0]];
        let side = |at: usize| self.nodes[cached.operands[at]].value.as_i64();
        Ok(match cached.node {
            Node::IsZero(difference) => self.index(difference, cached, environment),
            _ => side(0).wrapping_sub(side(1)),
        })
    }

    /// For a formula that is one load, the row-major position of the element that it reads.
    pub fn position(&mut self, environment: &Environment) -> Result<usize> {
        self.evaluate_roots(environment)?;
        self.loaded_position(&self.nodes[self.roots[0]], environment)
    }

    fn loaded_position(&self, load: &CachedNode, environment: &Environment) -> Result<usize> {
        let Node::Load(tensor, subscripts) = load.node else { unreachable!("only a load has a position") };
        let mut position = 0;
        for (subscript, extent) in subscripts.iter().zip(&self.graph.tensors[tensor.0].shape) {
            let (subscript, extent) = (self.index(subscript, load, environment), extent.value());
            // The checker rules this out, but the reference must not rely on the checker being right.
            if !(0..extent).contains(&subscript) {
                let message = format!("the unchecked subscript {subscript} is out of range");
                return Err(Diagnostic::new(Kind::Runtime, self.graph.exprs.span(load.id), message));
            }
            position = extent.wrapping_mul(position).wrapping_add(subscript);
        }
        Ok(position as usize)
    }

    fn missing_operand(&self, cached: &CachedNode) -> Option<usize> {
        let is_missing = |&at: &usize| self.nodes[at].generation != self.generation;
        match cached.node {
            Node::Select(..) if !is_missing(&cached.operands[0]) => Some(self.picked_side(cached)).filter(is_missing),
            _ => cached.operands.iter().copied().find(is_missing),
        }
    }

    fn picked_side(&self, select: &CachedNode) -> usize {
        select.operands[if self.nodes[select.operands[0]].value.as_i64() != 0 { 1 } else { 2 }]
    }

    fn value(&self, cached: &CachedNode, environment: &Environment) -> Result<Scalar> {
        let operand = |at: usize| self.nodes[cached.operands[at]].value;
        let index = |index: &Index| self.index(index, cached, environment);
        Ok(match *cached.node {
            Node::Const(value) => value,
            Node::Index(ref value) => Scalar::int(DType::I32, index(value)),
            Node::NonNegative(ref value) => Scalar::bool(index(value) >= 0),
            Node::IsZero(ref value) => Scalar::bool(index(value) == 0),
            Node::Load(tensor, _) => {
                Scalar::read(cached.dtype, &environment.tensors[tensor.0], self.loaded_position(cached, environment)?)
            }
            Node::Apply(op, _) => match cached.operands.len() {
                1 => apply(op, &[operand(0)]),
                2 => apply(op, &[operand(0), operand(1)]),
                _ => apply(op, &[operand(0), operand(1), operand(2)]),
            },
            Node::Cast(_) => operand(0).cast(cached.dtype),
            Node::Select(..) => self.nodes[self.picked_side(cached)].value,
            Node::Checked(_, fault) => {
                let (value, fault) = (operand(0).as_i64(), &self.graph.exprs.faults[fault.0 as usize]);
                match fault.kind {
                    FaultKind::Subscript { ref extent, .. } if (0..extent.value()).contains(&value) => {}
                    FaultKind::Divisor if value != 0 => {}
                    _ => return Err(fault.report(value)),
                }
                Scalar::int(cached.dtype, value)
            }
            Node::State(field) => environment.state[field as usize],
            Node::Other(field) => environment.other[field as usize],
        })
    }

    fn index(&self, index: &Index, cached: &CachedNode, environment: &Environment) -> i64 {
        let value_of = |var: Var| {
            let axis = self.vars.iter().position(|known| known.id == var.id);
            environment.point[axis.expect("a stage uses only its own variables")]
        };
        if let Some(var) = index.as_var() {
            return value_of(var);
        }
        index.evaluate(&mut |atom| match *atom {
            Atom::Var(var) => value_of(var),
            Atom::Data(data, _) => {
                let mut operands = cached.operands.iter().map(|&at| &self.nodes[at]);
                operands.find(|operand| operand.id == data).expect("data is an operand").value.as_i64()
            }
            Atom::Size(ref size) => size.value.get(),
            Atom::Compound(_) => unreachable!("an index evaluates its compounds itself"),
        })
    }
}
