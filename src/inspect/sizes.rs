//! Measures how much work a program is, and finds smaller sizes when it is too slow or too large to show.
//!
//! All sizes are capped at the same limit, which is lowered until the program fits a [`Budget`]. A capped size keeps
//! its remainder by 4, so that margins and vector tails are still there: a cap of 16 turns 1082 × 1920 into 14 × 16.

use crate::ir::{Axis, ExprId, Graph, Node, Stage, element_count};
use crate::program::{Program, settable_sizes};

pub type Sizes = Vec<(String, i64)>;

/// The limits that are tried, in this order.
const CAPS: [i64; 19] = [1 << 18, 1 << 16, 1 << 14, 4096, 1024, 512, 256, 128, 96, 64, 48, 32, 24, 16, 12, 8, 6, 4, 3];

/// How large a program may be once its sizes are reduced.
#[derive(Clone, Copy)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct Budget {
    /// The elements and reduction steps of all stages together.
    pub work: i64,
    /// The elements of all tensors together.
    pub elements: i64,
    /// The value of any one size.
    pub size: i64,
}

pub fn iterations(axes: &[Axis]) -> i64 {
    axes.iter().fold(1, |count, axis| count.saturating_mul(axis.extent.value()))
}

/// A guess at how many times the loops around a stage run it.
fn passes(graph: &Graph, stage: &Stage) -> i64 {
    graph.flow.around(stage.within).map(|id| graph.flow.loops[id.0].likely_passes()).product::<f64>() as i64
}

/// How many elements and steps the plain loops take.
pub fn work(graph: &Graph) -> i64 {
    let of_stage = |stage| work_of_part(stage, &super::extents(&stage.axes)).saturating_mul(passes(graph, stage));
    graph.stages.iter().map(of_stage).fold(0, i64::saturating_add)
}

/// The same for a box of one stage's elements, which has these extents. A sort does its work for whole rows.
pub fn work_of_part(stage: &Stage, extents: &[i64]) -> i64 {
    let steps = stage.reduction.as_ref().map_or(1, |reduction| iterations(&reduction.axes).max(1));
    match extents.split_last() {
        Some((_, rows)) if stage.sorts().is_some() => {
            element_count(rows).saturating_mul(steps * i64::from(steps.ilog2() + 1))
        }
        _ => element_count(extents).saturating_mul(steps),
    }
}

/// The float operations of one run as the definitions are written, with a math function counting as one. `None` if
/// a condition or a loop makes the count vary.
pub fn flops(graph: &Graph) -> Option<f64> {
    let exprs = &graph.exprs;
    let operations = |roots: &[ExprId]| {
        let is_counted = |&id: &ExprId| matches!(exprs.node(id), Node::Apply(..)) && exprs.dtype(id).is_float();
        exprs.reachable(roots).into_iter().filter(is_counted).count() as f64
    };
    let mut total = 0.0;
    for stage in &graph.stages {
        let mut loops = graph.flow.around(stage.within).map(|id| &graph.flow.loops[id.0]);
        if loops.clone().any(|open| open.starts_state) {
            continue;
        } else if loops.any(|open| !open.always_runs() || open.count.as_constant().is_none())
            || stage.update.is_some_and(|update| exprs.as_bool(update.condition) != Some(true))
        {
            return None;
        }
        let steps = match &stage.reduction {
            Some(reduction) if reduction.mask.is_some() => return None,
            Some(reduction) => iterations(&reduction.axes) as f64 * operations(&reduction.step),
            None => 0.0,
        };
        total +=
            passes(graph, stage) as f64 * iterations(&stage.axes) as f64 * (steps + operations(&stage.result_exprs()));
    }
    Some(total)
}

/// `value`, lowered to at most `cap`. It keeps its remainder by 4 unless the cap is too small for that.
fn capped(value: i64, cap: i64) -> i64 {
    if value <= cap {
        value
    } else if cap < 8 {
        cap
    } else {
        cap - (cap - value).rem_euclid(4)
    }
}

/// The largest sizes that fit the budget and that the program accepts. If there are none, those with the least work.
pub fn within(program: &Program, graph: &Graph, budget: Budget) -> Sizes {
    let fits = |graph: &Graph| {
        let is_small =
            graph.tensors.iter().map(|tensor| tensor.elements()).fold(0, i64::saturating_add) <= budget.elements;
        is_small && work(graph) <= budget.work && settable_sizes(graph).iter().all(|size| size.1 <= budget.size)
    };
    let original = settable_sizes(graph);
    if fits(graph) {
        return original;
    }
    let mut best = (work(graph), original.clone());
    for cap in CAPS {
        let least = |name: &str| program.sizes().iter().find(|size| size.name == name)?.range.map(|range| range.lo);
        let lower =
            |(name, value): &(String, i64)| (name.clone(), capped(*value, cap).max(least(name).unwrap_or(i64::MIN)));
        let sizes: Sizes = original.iter().map(lower).collect();
        let Some(smaller) = (sizes != original).then(|| program.check(&sizes, &[]).ok()).flatten() else { continue };
        // A size that shrinks past a margin leaves nothing to look at.
        let is_emptied =
            smaller.tensors.iter().zip(&graph.tensors).any(|(new, old)| new.elements() == 0 && old.elements() > 0);
        if is_emptied {
            continue;
        }
        if fits(&smaller) {
            return sizes;
        }
        // A fixed dimension may keep it from ever fitting. Then stop shrinking once the work is within the budget.
        if work(&smaller) < best.0 && best.0 > budget.work {
            best = (work(&smaller), sizes);
        }
    }
    best.1
}
