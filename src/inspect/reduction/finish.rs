//! What a stage does to the final state of its reduction, such as the `/ sqrt(D)` of `sum[k](...) / sqrt(D)`.

use serde::Serialize;

use super::ReducedElement;
use crate::inspect::ScalarText;
use crate::inspect::definitions::{Definitions, EvalPoint};
use crate::inspect::memory::subscripts_of;
use crate::ir::{DType, ExprId, Graph, Node, Scalar};
use crate::nest::{Ink, Nest, Printer};

const MAX_READS: usize = 4;

/// What a stage does to the final state of its reduction.
#[derive(Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct Finish {
    /// The expression, with `{0}`, `{1}` and so on for the fields of the state.
    pub formula: String,
    /// The first few elements of other tensors that it reads.
    pub reads: Vec<FinishRead>,
}

#[derive(Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct FinishRead {
    pub name: String,
    pub cell: Vec<i64>,
    pub dtype: DType,
    pub value: ScalarText,
}

/// `None` if `result` is just a field of the state.
pub fn finish(
    element: &ReducedElement,
    definitions: &mut Definitions,
    result: ExprId,
    state: &[Scalar],
) -> Option<Finish> {
    let graph = element.graph;
    if matches!(graph.exprs.node(result), Node::State(_)) {
        return None;
    }
    let formula = formula(graph, result, state.len());
    definitions.evaluate(EvalPoint { state, ..EvalPoint::new(element.stage, element.cell) }, &[result]);
    let mut reads = Vec::new();
    for (id, position) in definitions.reads.clone().into_iter().take(MAX_READS) {
        let tensor = &graph.tensors[id.0];
        let cell = subscripts_of(&tensor.shape, position);
        let value = definitions.read_by(element.stage, id, &cell).map(ScalarText);
        reads.extend(value.map(|value| FinishRead { name: tensor.name.clone(), cell, dtype: tensor.dtype, value }));
    }
    Some(Finish { formula, reads })
}

/// Prints `result` with a placeholder for each field of the state: `state.0 / 4` becomes `{0} / 4`.
fn formula(graph: &Graph, result: ExprId, field_count: usize) -> String {
    let nest = Nest { exprs: graph.exprs.clone(), buffers: graph.tensors.clone(), ..Nest::default() };
    let mut formula = String::new();
    for mut piece in Printer::value(&nest, result) {
        // The last field goes first, since `state.1` is a prefix of `state.10`.
        for field in (0..field_count).rev().filter(|_| piece.ink == Ink::Plain) {
            piece.text = piece.text.replace(&format!("state.{field}"), &format!("{{{field}}}"));
        }
        formula += &piece.text;
    }
    formula
}
