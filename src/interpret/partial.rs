//! The reference for a few elements of a graph that is too large to evaluate in full.

use std::borrow::Cow;

use super::formula::{Environment, Formula};
use super::{ReductionRunner, allocate};
use crate::diagnostic::Result;
use crate::ir::{Graph, Role, Scalar, Stage, TensorId, Var};

/// A graph's tensors, in which only the elements that were asked for are computed.
pub struct Partial<'a> {
    graph: &'a Graph,
    tensors: Vec<Cow<'a, [u8]>>,
    /// What the stores since the last `undo` replaced.
    replaced: Vec<(TensorId, usize, Scalar)>,
}

impl<'a> Partial<'a> {
    pub fn new(graph: &'a Graph, inputs: &'a [(TensorId, Vec<u8>)]) -> Self {
        let mut tensors: Vec<Cow<[u8]>> = vec![Cow::default(); graph.tensors.len()];
        inputs.iter().for_each(|(id, bytes)| tensors[id.0] = bytes.into());
        for (id, tensor) in graph.tensors.iter().enumerate() {
            if let Role::Constant(bytes) = &tensor.role {
                tensors[id] = Cow::Borrowed(bytes);
            }
        }
        Partial { graph, tensors, replaced: Vec::new() }
    }

    /// Computes a stage's elements at the positions given. All that they read must have been computed before.
    pub fn fill(&mut self, stage: &Stage, positions: &mut dyn Iterator<Item = usize>) -> Result<()> {
        let graph = self.graph;
        for (id, _) in &stage.results {
            if self.tensors[id.0].is_empty() {
                self.tensors[id.0] = allocate(&graph.tensors[id.0])?.into();
            }
        }
        let vars: Vec<Var> = stage.all_axes().map(|axis| axis.var).collect();
        let mut results = Formula::new(graph, &vars, &stage.result_exprs());
        let mut runner = stage.reduction.as_ref().map(|reduction| ReductionRunner::new(graph, &vars, stage, reduction));
        let (mut point, mut state, mut values) = (vec![0; vars.len()], Vec::new(), Vec::new());
        for position in positions {
            let mut rest = position as i64;
            for (at, axis) in stage.axes.iter().enumerate().rev() {
                (point[at], rest) = (rest % axis.extent.value(), rest / axis.extent.value());
            }
            if let Some(runner) = &mut runner {
                state = runner.run(&self.tensors, &mut point)?;
            }
            let environment = Environment { tensors: &self.tensors, point: &point, state: &state, other: &[] };
            results.evaluate(&environment, &mut values)?;
            for (value, &(id, _)) in values.iter().zip(&stage.results) {
                if graph.tensors[id.0].role == (Role::Output { adds: true }) {
                    self.replaced.push((id, position, self.element(id, position)));
                }
                value.write(self.tensors[id.0].to_mut(), position);
            }
        }
        Ok(())
    }

    pub fn element(&self, tensor: TensorId, position: usize) -> Scalar {
        Scalar::read(self.graph.tensors[tensor.0].dtype, &self.tensors[tensor.0], position)
    }

    /// Gives the `+=` outputs their old values back, so that an element can be computed a second time.
    pub fn undo(&mut self) {
        while let Some((id, position, value)) = self.replaced.pop() {
            value.write(self.tensors[id.0].to_mut(), position);
        }
    }
}
