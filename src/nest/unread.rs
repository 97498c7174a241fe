//! Finds variables whose first value nothing reads, because a loop assigns every element and looks at none.
//!
//! A `var` must have a first value, where a program in C would leave the array as it is. Here the zeros are not stored:
//!
//! ```text
//! var y = zeros([N])
//! for n < N { z := 0.9 * z + x[n]; y[n] := z }
//! ```

use crate::ir::{ExprId, Index, Loop, TensorId, Update, Var};
use crate::schedule::Pipeline;

/// The first values that need only a buffer.
pub fn unread_values(pipeline: &Pipeline) -> Vec<TensorId> {
    let (exprs, loops) = (&pipeline.exprs, &pipeline.flow.loops);
    let mut readers = vec![0; pipeline.tensors.len()];
    let by_stages = pipeline.stages.iter().flat_map(|scheduled| {
        [exprs.loaded(&scheduled.all_exprs()), exprs.loaded(&scheduled.stage.update_exprs())].concat()
    });
    let by_loops = loops.iter().flat_map(|each| each.entry_sources(exprs).into_iter().chain(each.condition));
    let kept = pipeline.flow.states.iter().map(|(_, last)| *last);
    by_stages.chain(by_loops).chain(kept).for_each(|tensor| readers[tensor.0] += 1);

    let is_constant = |tensor: TensorId| {
        let roots = pipeline.producer(tensor).map(|producer| pipeline.stages[producer.0].all_exprs());
        roots.is_some_and(|roots| exprs.loaded(&roots).is_empty() && !roots.iter().any(|&root| exprs.may_fault(root)))
    };
    let initials = loops.iter().flat_map(|each| &each.carried).map(|carried| carried.initial);
    initials
        .filter(|&first| is_constant(first) && replacement(pipeline, &readers, first, &mut Vec::new()).is_some())
        .collect()
}

/// The version that follows `old` if nothing else reads `old`, and if it has no element of it left once the `open`
/// loops have ended.
fn replacement<'a>(
    pipeline: &'a Pipeline,
    readers: &[usize],
    old: TensorId,
    open: &mut Vec<&'a Loop>,
) -> Option<TensorId> {
    if readers[old.0] != 1 {
        return None;
    }
    for each in pipeline.flow.loops.iter().filter(|each| each.condition.is_none()) {
        if let Some(carried) = each.carried.iter().find(|carried| carried.initial == old) {
            open.push(each);
            let next = replacement(pipeline, readers, carried.current, open)?;
            return (next == carried.next && readers[next.0] == 0).then_some(carried.last);
        }
    }
    let assigns = |update: &Update| update.old(&pipeline.exprs) == old;
    let stage =
        pipeline.stages.iter().map(|scheduled| &scheduled.stage).find(|stage| stage.update.iter().any(assigns))?;
    let update = stage.update?;
    let mut sweeps: Vec<(Var, Index)> = open.iter().map(|each| (each.counter, each.count.clone())).collect();
    sweeps.extend(stage.axes.iter().map(|axis| (axis.var, axis.extent.clone())));
    for (at, extent) in update.place(&pipeline.exprs).iter().zip(&pipeline.tensors[old.0].shape) {
        let sweep = sweeps.iter().position(|(var, count)| *at == Index::from(*var) && count == extent)?;
        sweeps.remove(sweep);
    }
    let is_true = |condition: ExprId| pipeline.exprs.as_bool(condition) == Some(true);
    (is_true(update.condition) && sweeps.iter().all(|(_, count)| count.lower_bound() > 0)).then_some(update.new)
}
