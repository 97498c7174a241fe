//! The reference interpreter: evaluates the stage graph in the plainest way, one stage and one element at a time.
//!
//! Kernels are tested against it, so it ignores schedules and shares no code with lowering. Open sizes have their
//! present values.
//!
//! | file | its job |
//! |---|---|
//! | `element` | What each operator does to single values. The checker folds constants with it too. |
//! | `flow` | Takes the stages in order, through loops and assignments. |
//! | `formula` | Evaluates expressions at one *point*: a value for each of the stage's variables. |
//! | `reduction` | Runs a reducer over its elements. |
//! | `one_pass` | Recognizes scatters and scans, which would otherwise take quadratic time. |
//! | `sort` | Sorts a row. |
//! | `partial` | Evaluates only chosen elements of a large graph. |

mod element;
mod flow;
mod formula;
mod one_pass;
#[cfg(feature = "inspect")]
mod partial;
mod reduction;
mod sort;

use std::borrow::Cow;
use std::ops::Range;

pub use element::apply;
pub(crate) use formula::{Environment, Formula};
#[cfg(feature = "inspect")]
pub use partial::Partial;
use reduction::ReductionRunner;

use crate::diagnostic::{Diagnostic, Kind, Result};
use crate::ir::{Graph, Role, Scalar, Stage, StageId, Tensor, TensorId, Var};

const MAX_BYTES: i64 = (1 << 31) - 1;

/// Computes the outputs, and the states for the next run, from the inputs and the old values of the `+=` outputs and
/// of the states. A state that is not given starts anew. All are row-major and little-endian.
pub fn run(graph: &Graph, inputs: &[(TensorId, &[u8])]) -> Result<Vec<(TensorId, Vec<u8>)>> {
    let is_result = |&id: &usize| graph.tensors[id].is_output() || graph.tensors[id].is_state();
    let results: Vec<TensorId> = (0..graph.tensors.len()).filter(is_result).map(TensorId).collect();
    let last = |&id: &TensorId| graph.flow.states.iter().find(|state| state.0 == id).map_or(id, |state| state.1);
    let wanted: Vec<TensorId> = results.iter().map(last).collect();
    Ok(results.into_iter().zip(values(graph, inputs, &wanted)?).collect())
}

/// The values of any distinct tensors outside the graph's loops. Only the inputs that they need must be given.
pub fn values(graph: &Graph, inputs: &[(TensorId, &[u8])], wanted: &[TensorId]) -> Result<Vec<Vec<u8>>> {
    let needed = needed(graph, wanted);
    let mut tensors: Vec<Cow<[u8]>> = vec![Cow::default(); graph.tensors.len()];
    inputs.iter().for_each(|&(id, bytes)| tensors[id.0] = bytes.into());
    for (id, tensor) in graph.tensors.iter().enumerate().filter(|(id, _)| needed[*id]) {
        match &tensor.role {
            Role::Constant(bytes) => tensors[id] = Cow::Borrowed(bytes),
            Role::State { .. } if tensors[id].is_empty() => tensors[id] = allocate(tensor)?.into(),
            _ if tensor.is_input() && tensors[id].len() as i64 != tensor.bytes() => {
                let (name, given) = (&tensor.name, tensors[id].len());
                let problem =
                    if given == 0 { "is missing".into() } else { format!("has {given} bytes, not {}", tensor.bytes()) };
                return Err(Diagnostic::new(Kind::Input, tensor.span, format!("the input `{name}` {problem}")));
            }
            _ => {}
        }
    }
    let mut last_readers = vec![None; graph.tensors.len()];
    for (number, stage) in graph.stages.iter().enumerate() {
        sources(graph, stage).into_iter().for_each(|tensor| last_readers[tensor.0] = Some(number));
    }
    wanted.iter().for_each(|id| last_readers[id.0] = Some(graph.stages.len()));
    // What a loop reads is needed again in its next pass.
    let (mut dropped, mut in_loops) = (vec![Vec::new(); graph.stages.len()], vec![false; graph.tensors.len()]);
    graph.flow.loops.iter().flat_map(|each| each.entry_sources(&graph.exprs)).for_each(|id| in_loops[id.0] = true);
    for (id, last) in last_readers.iter().enumerate().filter(|(id, _)| !in_loops[*id]) {
        let last = last.filter(|&last| graph.stages.get(last).is_some_and(|stage| stage.within.is_none()));
        last.into_iter().for_each(|last| dropped[last].push(TensorId(id)));
    }
    let mut run = flow::Run { graph, tensors, needed, last_readers, dropped, counters: Vec::new() };
    run.items(&graph.flow.tree(&mut (0..).map(StageId).zip(graph.stages.iter().map(|stage| stage.within))), None)?;
    Ok(wanted.iter().map(|id| std::mem::take(&mut run.tensors[id.0]).into_owned()).collect())
}

fn sources(graph: &Graph, stage: &Stage) -> Vec<TensorId> {
    let mut roots = stage.result_exprs();
    roots.extend(stage.update.map(|update| update.target));
    if let Some(reduction) = &stage.reduction {
        roots.extend(reduction.unmasked_exprs());
        roots.extend(reduction.mask);
    }
    graph.exprs.loaded(&roots)
}

/// For each tensor, whether one of `wanted` depends on it.
pub(crate) fn needed(graph: &Graph, wanted: &[TensorId]) -> Vec<bool> {
    let (stages, count): (Vec<&Stage>, _) = (graph.stages.iter().collect(), graph.tensors.len());
    graph.flow.needed((&graph.exprs, count), &stages, &|stage| sources(graph, stages[stage]), wanted.into())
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
    stage.all_axes().map(|axis| 0..axis.extent.value()).enumerate().take(positions.end).skip(positions.start).collect()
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

/// A stage's variables and then the counters of the loops around it, with a point at which those have their values.
fn variables(stage: &Stage, counters: &[(Var, i64)]) -> (Vec<Var>, Vec<i64>) {
    stage.all_axes().map(|axis| (axis.var, 0)).chain(counters.iter().copied()).unzip()
}

/// The bytes of each result of a stage.
fn compute(graph: &Graph, stage: &Stage, tensors: &[Cow<[u8]>], counters: &[(Var, i64)]) -> Result<Vec<Vec<u8>>> {
    let mut stored = stage.results.iter().map(|(id, _)| allocate(&graph.tensors[id.0])).collect::<Result<Vec<_>>>()?;
    let ((vars, mut point), spatial) = (variables(stage, counters), ranges(stage, 0..stage.axes.len()));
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
