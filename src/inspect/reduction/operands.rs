//! Finds the cells that fed one element of a reduction, and the run that read each of them.
//!
//! For the element `C[i, j]` of a matrix product, these are row `i` of `A` and column `j` of `B`. The page draws each
//! operand as a matrix, with those cells in the colour of their run.

use serde::Serialize;

use super::ReducedElement;
use super::parts::RunTree;
use super::record::NodeKind;
use crate::inspect::ScalarText;
use crate::inspect::definitions::{Definitions, EvalPoint, loads_below};
use crate::inspect::memory::subscripts_of;
use crate::ir::{DType, ExprId, Tensor, TensorId, values_of};

const MAX_OPERANDS: usize = 6;
const MAX_ROWS: i64 = 128;
const MAX_VECTOR_ROWS: i64 = 32;
const MAX_COLUMNS: i64 = 256;
const MAX_VALUES: i64 = 2048;
const UNUSED: i8 = -2;
const UNCOLOURED: i8 = -1;

/// A tensor that a reduction reads, laid out as a matrix. In a large one, each cell is a bin of several elements.
#[derive(Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(rename_all = "camelCase")]
pub struct Operand {
    pub name: String,
    pub dtype: DType,
    pub shape: Vec<i64>,
    pub rows: i64,
    pub columns: i64,
    /// Its width over its height, before binning.
    pub aspect: f64,
    /// For each cell: the colour of the run that read it, -1 if that has no single colour, or -2 if no run read it.
    pub marks: Vec<i8>,
    /// The value of each cell, if the tensor is small enough. An element that was never computed has none.
    pub values: Option<Vec<Option<ScalarText>>>,
    #[serde(skip)]
    id: TensorId,
    /// Its rows and columns before binning.
    #[serde(skip)]
    unbinned: (i64, i64),
}

/// The rows and columns of a tensor as a matrix. A long vector wraps. From rank 3 on, the leading axes become the rows
/// and the trailing axes the columns, with at least as many columns as rows where possible.
fn sides(tensor: &Tensor) -> (i64, i64) {
    let elements = tensor.elements();
    let columns = match values_of(&tensor.shape)[..] {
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
        let unbinned = sides(tensor);
        let max_rows = if tensor.shape.len() == 1 { MAX_VECTOR_ROWS } else { MAX_ROWS };
        let (rows, columns) = (unbinned.0.min(max_rows), unbinned.1.min(MAX_COLUMNS));
        let is_binned = (rows, columns) != unbinned;
        let value = |position| definitions.element(id, &subscripts_of(&tensor.shape, position)).map(ScalarText);
        Operand {
            name: tensor.name.clone(),
            dtype: tensor.dtype,
            shape: values_of(&tensor.shape),
            rows,
            columns,
            aspect: unbinned.1 as f64 / unbinned.0.max(1) as f64,
            marks: vec![UNUSED; (rows * columns) as usize],
            values: (!is_binned && rows * columns == tensor.elements() && rows * columns <= MAX_VALUES)
                .then(|| (0..(rows * columns) as u32).map(value).collect()),
            id,
            unbinned,
        }
    }

    fn mark(&mut self, position: i64, colour: i8) {
        let (rows, columns) = self.unbinned;
        let bin = position / columns * self.rows / rows * self.columns + position % columns * self.columns / columns;
        let mark = &mut self.marks[bin as usize];
        *mark = if *mark == UNUSED || *mark == colour { colour } else { UNCOLOURED };
    }
}

pub fn operands(element: &ReducedElement, definitions: &mut Definitions, runs: &RunTree) -> Vec<Operand> {
    let (graph, tree) = (element.graph, runs.tree);
    let roots: Vec<ExprId> = element.reduction.values.iter().chain(&element.reduction.mask).copied().collect();
    let mut operands: Vec<Operand> = Vec::new();
    for (id, _) in loads_below(&graph.exprs, &roots) {
        if operands.len() < MAX_OPERANDS && operands.iter().all(|operand| operand.id != id) {
            operands.push(Operand::new(id, &graph.tensors[id.0], definitions));
        }
    }
    let mut pending: Vec<_> = tree.root.into_iter().collect();
    while let Some(last) = pending.pop() {
        let run = runs.run(last);
        pending.extend(run.base.iter().flat_map(|&merge| tree.children(merge)));
        for &step in &run.steps {
            let NodeKind::Step { at, .. } = tree.node(step).kind else { continue };
            definitions.evaluate(EvalPoint::new(element.stage, &element.place(at)), &roots);
            for &(id, position) in &definitions.reads {
                if let Some(operand) = operands.iter_mut().find(|operand| operand.id == id) {
                    operand.mark(position.into(), run.colour.map_or(UNCOLOURED, |colour| colour as i8));
                }
            }
        }
    }
    operands
}
