//! What a stage does to the final state of its reduction, such as the `/ sqrt(D)` of `sum[k](...) / sqrt(D)`.

use serde::Serialize;

use super::Subject;
use crate::inspect::Value;
use crate::inspect::definitions::{At, Definitions};
use crate::inspect::memory::subscripts_of;
use crate::ir::{ExprId, Node, Scalar};
use crate::nest::{Ink, Nest, Printer};

const MAX_READS: usize = 4;

#[derive(Serialize)]
pub struct Finish {
    /// With `{0}`, `{1}` and so on for the fields of the state.
    pub formula: String,
    /// The first few elements of other tensors that it reads.
    pub reads: Vec<Read>,
}

#[derive(Serialize)]
pub struct Read {
    pub name: String,
    pub cell: Vec<i64>,
    pub dtype: &'static str,
    pub value: Value,
}

/// `None` if `result` is a field of the state as it stands.
pub fn finish(subject: &Subject, definitions: &mut Definitions, result: ExprId, state: &[Scalar]) -> Option<Finish> {
    let graph = subject.graph;
    if matches!(graph.exprs.node(result), Node::State(_)) {
        return None;
    }
    let nest = Nest { exprs: graph.exprs.clone(), buffers: graph.tensors.clone(), prepare: vec![], run: vec![] };
    let mut formula = String::new();
    for mut piece in Printer::value(&nest, result) {
        // From the last, since `state.1` is the start of `state.10`.
        for field in (0..state.len()).rev().filter(|_| piece.ink == Ink::Plain) {
            piece.text = piece.text.replace(&format!("state.{field}"), &format!("{{{field}}}"));
        }
        formula += &piece.text;
    }

    definitions.evaluate(At { state, ..At::new(subject.stage, subject.cell) }, &[result]);
    let mut reads = Vec::new();
    for (id, position) in definitions.reads.clone().into_iter().take(MAX_READS) {
        let tensor = &graph.tensors[id.0];
        let cell = subscripts_of(&tensor.shape, position);
        let value = definitions.read_by(subject.stage, id, &cell).map(Value);
        reads.extend(value.map(|value| Read { name: tensor.name.clone(), cell, dtype: tensor.dtype.name(), value }));
    }
    Some(Finish { formula, reads })
}
