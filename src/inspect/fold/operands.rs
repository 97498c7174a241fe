//! Which cells of the tensors that a reduction reads fed one element, and through which run.

use serde::Serialize;

use super::Subject;
use super::parts::Shape;
use super::record::NodeKind;
use crate::inspect::Value;
use crate::inspect::definitions::{At, Definitions, loads_below};
use crate::inspect::memory::subscripts_of;
use crate::ir::{ExprId, Tensor, TensorId};

const MAX_OPERANDS: usize = 6;
const MAX_ROWS: i64 = 128;
const MAX_VECTOR_ROWS: i64 = 32;
const MAX_COLUMNS: i64 = 256;
const MAX_VALUES: i64 = 2048;
const UNUSED: i8 = -2;
const UNCOLOURED: i8 = -1;

/// A tensor as a matrix, binned if it is large.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Operand {
    pub name: String,
    pub dtype: &'static str,
    pub shape: Vec<i64>,
    pub rows: i64,
    pub columns: i64,
    /// Its width over its height, before binning.
    pub aspect: f64,
    pub marks: Vec<i8>,
    pub values: Option<Vec<Option<Value>>>,
    #[serde(skip)]
    id: TensorId,
    #[serde(skip)]
    whole: (i64, i64),
}

/// Rows and columns. A long vector wraps, and from rank 3 on the first axes make the rows of a wide matrix.
fn sides(tensor: &Tensor) -> (i64, i64) {
    let elements = tensor.elements();
    let columns = match tensor.shape[..] {
        [] => 1,
        [length] => length.min(MAX_COLUMNS),
        [_, columns] => columns,
        [_, ref rest @ ..] => rest.iter().rev().fold(1, |columns: i64, &extent| {
            if columns.saturating_mul(columns) < elements { columns.saturating_mul(extent) } else { columns }
        }),
    };
    let columns = columns.max(1);
    ((elements + columns - 1) / columns, columns)
}

impl Operand {
    fn new(id: TensorId, tensor: &Tensor, definitions: &mut Definitions) -> Operand {
        let whole = sides(tensor);
        let most_rows = if tensor.shape.len() == 1 { MAX_VECTOR_ROWS } else { MAX_ROWS };
        let (rows, columns) = (whole.0.min(most_rows), whole.1.min(MAX_COLUMNS));
        let is_binned = (rows, columns) != whole;
        let value = |position| definitions.element(id, &subscripts_of(&tensor.shape, position)).map(Value);
        Operand {
            name: tensor.name.clone(),
            dtype: tensor.dtype.name(),
            shape: tensor.shape.clone(),
            rows,
            columns,
            aspect: whole.1 as f64 / whole.0.max(1) as f64,
            marks: vec![UNUSED; (rows * columns) as usize],
            values: (!is_binned && rows * columns == tensor.elements() && rows * columns <= MAX_VALUES)
                .then(|| (0..(rows * columns) as u32).map(value).collect()),
            id,
            whole,
        }
    }

    fn mark(&mut self, position: i64, colour: i8) {
        let (rows, columns) = self.whole;
        let bin = position / columns * self.rows / rows * self.columns + position % columns * self.columns / columns;
        let mark = &mut self.marks[bin as usize];
        *mark = if *mark == UNUSED || *mark == colour { colour } else { UNCOLOURED };
    }
}

pub fn operands(subject: &Subject, definitions: &mut Definitions, shape: &Shape) -> Vec<Operand> {
    let (graph, tree) = (subject.graph, shape.tree);
    let roots: Vec<ExprId> = subject.fold.values.iter().chain(&subject.fold.mask).copied().collect();
    let mut operands: Vec<Operand> = Vec::new();
    for (id, _) in loads_below(&graph.exprs, &roots) {
        if operands.len() < MAX_OPERANDS && operands.iter().all(|operand| operand.id != id) {
            operands.push(Operand::new(id, &graph.tensors[id.0], definitions));
        }
    }
    let mut pending: Vec<_> = tree.root.into_iter().collect();
    while let Some(last) = pending.pop() {
        let run = shape.run(last);
        pending.extend(run.base.iter().flat_map(|&merge| tree.children(merge)));
        for &step in &run.steps {
            let NodeKind::Step { at, .. } = tree.node(step).kind else { continue };
            definitions.evaluate(At::new(subject.stage, &subject.place(at)), &roots);
            for &(id, position) in &definitions.reads {
                if let Some(operand) = operands.iter_mut().find(|operand| operand.id == id) {
                    operand.mark(position.into(), run.colour.map_or(UNCOLOURED, |colour| colour as i8));
                }
            }
        }
    }
    operands
}
