//! The reference interpreter: evaluates the stage graph in the plainest way, one stage and one element at a time.
//!
//! Kernels are tested against it, so it ignores schedules and shares no code with lowering.
//!
//! | file | its job |
//! |---|---|
//! | `element` | What each operator does to single values. The checker folds constants with it too. |
//! | `formula` | Evaluates expressions at one *point*: a value for each of the stage's variables. |
//! | `reduction` | Runs a reducer over its elements. |
//! | `one_pass` | Recognizes scatters and scans, which would otherwise take quadratic time. |
//! | `partial` | Evaluates only chosen elements of a large graph. |

mod element;
mod formula;
mod one_pass;
#[cfg(feature = "inspect")]
mod partial;
mod reduction;

use std::borrow::Cow;
use std::ops::Range;

pub use element::apply;
pub(crate) use formula::{Environment, Formula};
#[cfg(feature = "inspect")]
pub use partial::Partial;
use reduction::ReductionRunner;

use crate::diagnostic::{Diagnostic, Kind, Result};
use crate::ir::{Graph, Role, Scalar, Stage, Tensor, TensorId, Var};

const MAX_BYTES: i64 = (1 << 31) - 1;

/// Computes the outputs from the inputs and the old values of the `+=` outputs. All are row-major and little-endian.
pub fn run(graph: &Graph, inputs: &[(TensorId, &[u8])]) -> Result<Vec<(TensorId, Vec<u8>)>> {
    let outputs: Vec<TensorId> =
        (0..graph.tensors.len()).filter(|&id| graph.tensors[id].is_output()).map(TensorId).collect();
    Ok(outputs.iter().copied().zip(values(graph, inputs, &outputs)?).collect())
}

/// The values of any distinct tensors of the graph. Only the inputs that they need must be given.
pub fn values(graph: &Graph, inputs: &[(TensorId, &[u8])], wanted: &[TensorId]) -> Result<Vec<Vec<u8>>> {
    let last_uses = last_uses(graph, wanted);
    let mut tensors: Vec<Cow<[u8]>> = vec![Cow::default(); graph.tensors.len()];
    inputs.iter().for_each(|&(id, bytes)| tensors[id.0] = bytes.into());
    let mut freed_after = vec![Vec::new(); graph.stages.len() + 1];
    for (id, tensor) in graph.tensors.iter().enumerate() {
        let Some(last_use) = last_uses[id] else { continue };
        freed_after[last_use].push(id);
        match &tensor.role {
            Role::Constant(bytes) => tensors[id] = Cow::Borrowed(bytes),
            _ if tensor.is_input() && tensors[id].len() as i64 != tensor.bytes() => {
                let (name, given) = (&tensor.name, tensors[id].len());
                let problem =
                    if given == 0 { "is missing".into() } else { format!("has {given} bytes, not {}", tensor.bytes()) };
                return Err(Diagnostic::new(Kind::Input, tensor.span, format!("the input `{name}` {problem}")));
            }
            _ => {}
        }
    }
    for (stage, freed_after) in graph.stages.iter().zip(freed_after) {
        if stage.results.iter().any(|(tensor, _)| last_uses[tensor.0].is_some()) {
            let results = compute(graph, stage, &tensors)?;
            stage.results.iter().zip(results).for_each(|((tensor, _), bytes)| tensors[tensor.0] = bytes.into());
        }
        freed_after.into_iter().for_each(|id| tensors[id] = Cow::default());
    }
    Ok(wanted.iter().map(|id| std::mem::take(&mut tensors[id.0]).into_owned()).collect())
}

/// For each tensor that `wanted` needs, the last stage that reads it. For a wanted tensor it is the count of stages.
pub(crate) fn last_uses(graph: &Graph, wanted: &[TensorId]) -> Vec<Option<usize>> {
    let mut last_uses = vec![None; graph.tensors.len()];
    wanted.iter().for_each(|id| last_uses[id.0] = Some(graph.stages.len()));
    for (number, stage) in graph.stages.iter().enumerate().rev() {
        if stage.results.iter().all(|(tensor, _)| last_uses[tensor.0].is_none()) {
            continue;
        }
        let mut roots = stage.result_exprs();
        if let Some(reduction) = &stage.reduction {
            roots.extend(reduction.unmasked_exprs());
            roots.extend(reduction.mask);
        }
        for tensor in graph.exprs.loaded(&roots) {
            last_uses[tensor.0].get_or_insert(number);
        }
    }
    last_uses
}

/// Zeros for a tensor, or a `limit` error where there is no room for it.
pub(crate) fn allocate(tensor: &Tensor) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    if tensor.bytes() > MAX_BYTES || bytes.try_reserve_exact(tensor.bytes() as usize).is_err() {
        let message = format!("there is no room for the {} bytes of `{}`", tensor.bytes(), tensor.name);
        return Err(Diagnostic::new(Kind::Limit, tensor.span, message));
    }
    bytes.resize(tensor.bytes() as usize, 0);
    Ok(bytes)
}

/// Some of a stage's variables, each as its position among them and the values that it takes.
type Ranges = [(usize, Range<i64>)];

/// The whole ranges of the variables at these positions.
fn ranges(stage: &Stage, positions: Range<usize>) -> Vec<(usize, Range<i64>)> {
    stage.all_axes().map(|axis| 0..axis.extent).enumerate().take(positions.end).skip(positions.start).collect()
}

/// Visits each point of `ranges` in row-major order. The other coordinates of `point` are left as they are.
fn for_each_point(point: &mut [i64], ranges: &Ranges, visit: &mut dyn FnMut(&mut [i64]) -> Result<()>) -> Result<()> {
    let Some(((at, range), inner)) = ranges.split_first() else { return visit(point) };
    if inner.iter().all(|(_, range)| !range.is_empty()) {
        for value in range.clone() {
            point[*at] = value;
            for_each_point(point, inner, visit)?;
        }
    }
    Ok(())
}

/// The row-major position of a point within ranges that start at 0.
fn position(point: &[i64], ranges: &Ranges) -> usize {
    ranges.iter().fold(0, |position, (at, range)| position * range.end + point[*at]) as usize
}

/// The bytes of each result of a stage.
fn compute(graph: &Graph, stage: &Stage, tensors: &[Cow<[u8]>]) -> Result<Vec<Vec<u8>>> {
    let mut stored = stage.results.iter().map(|(id, _)| allocate(&graph.tensors[id.0])).collect::<Result<Vec<_>>>()?;
    let vars: Vec<Var> = stage.all_axes().map(|axis| axis.var).collect();
    let (spatial, mut point) = (ranges(stage, 0..stage.axes.len()), vec![0; vars.len()]);
    let (mut results, mut values) = (Formula::new(graph, &vars, &stage.result_exprs()), Vec::new());
    let mut finish = |point: &[i64], state: &[Scalar]| {
        results.evaluate(&Environment { tensors, point, state, other: &[] }, &mut values)?;
        values.iter().zip(&mut stored).for_each(|(value, bytes)| value.write(bytes, position(point, &spatial)));
        Ok(())
    };
    match &stage.reduction {
        None => for_each_point(&mut point, &spatial, &mut |point| finish(point, &[]))?,
        Some(reduction) => {
            ReductionRunner::new(graph, &vars, stage, reduction).run_all(tensors, &mut point, &mut finish)?
        }
    }
    Ok(stored)
}
