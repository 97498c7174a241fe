//! Chooses `trim`, where a condition leaves out a good part of a long loop.

use super::{Chooser, MIN_POINTS, all_points, cost, names_of, nodes_of, points};
use crate::diagnostic::Result;
use crate::ir::{Atom, Axis, Index, StageId};
use crate::schedule::Directive;
use crate::schedule::restructure::{Restructuring, axes_used, reads_to_test};

/// A shorter loop is a few vector steps, or is unrolled.
const MIN_EXTENT: i64 = 48;
/// The least part of the work that must be saved, and how many points are tried to estimate it.
const MIN_SHARE: f64 = 0.2;
const SAMPLES: u32 = 64;
/// An element that takes fewer instructions is not much slower to compute than to fill in.
const MIN_ELEMENT_COST: f64 = 10.0;
/// Nor does a short row of one operand gain from a loop whose length varies.
const MIN_ROW_COST: f64 = 1024.0;
/// An element that has to be tested for infinities must be used this often.
const MIN_REUSE: f64 = 16.0;

impl Chooser<'_> {
    pub(super) fn trim(&mut self, stages: &mut Restructuring, id: StageId) -> Result<()> {
        let (stage, exprs) = (stages.stage(id), &stages.pipeline.exprs);
        let axes: Vec<Axis> = stage.all_axes().cloned().collect();
        let Some(axis) = axes.len().checked_sub(1).filter(|&last| axes[last].extent.value() >= MIN_EXTENT) else {
            return Ok(());
        };
        let work: f64 = nodes_of(stages, id).iter().map(|&node| cost(exprs, node)).sum();
        let is_costly = match &stage.reduction {
            None => work >= MIN_ELEMENT_COST,
            Some(reduction) => {
                exprs.loaded(&reduction.step).len() > 1 || work * axes[axis].extent.value() as f64 >= MIN_ROW_COST
            }
        };
        if !is_costly || all_points(&axes) < MIN_POINTS {
            return Ok(());
        }
        let (before, cuts) = (stages.stage(id).clone(), stages.cuts(id, axis));
        if cuts.is_empty() {
            return Ok(());
        }
        let (exprs, tested) = (&mut stages.pipeline.exprs, reads_to_test(&cuts));
        // A loop is cut at the conditions of its own map anyway.
        let own = exprs.reachable(&before.result_exprs());
        let is_new = before.reduction.is_some()
            || own.iter().all(|&node| !exprs.uses(node, axes[axis].var) || exprs.margins(node, true).is_none());
        let is_outside = |&sample: &u32| cuts.iter().any(|cut| at_sample(&cut.margin, sample) < 0);
        let share = (0..SAMPLES).filter(is_outside).count() as f64 / f64::from(SAMPLES);
        let is_reused = |&read| points(&axes, axes_used(exprs, &axes, &[read])) * MIN_REUSE <= all_points(&axes);
        if !is_new || share < MIN_SHARE || !tested.iter().all(is_reused) {
            return Ok(());
        }
        let index = names_of(exprs, &axes, &[axis]).remove(0);
        let reason = format!("a condition on {index} leaves nothing to do in part of its loop");
        let tests = tested.iter().map(|_| self.new_name(stages, id, "overflows")).collect();
        self.choose(stages, id, Directive::Trim { index, tests }, reason)
    }
}

/// An index at one of many points that are spread evenly over the ranges of its variables and its data.
fn at_sample(index: &Index, sample: u32) -> i64 {
    let mut seen: Vec<Atom> = Vec::new();
    index.evaluate(&mut |atom| {
        let number = seen.iter().position(|other| other == atom).unwrap_or_else(|| {
            seen.push(atom.clone());
            seen.len() - 1
        });
        let place = (f64::from(sample + 1) * ([2.0, 3.0, 5.0, 7.0f64][number % 4]).sqrt()).fract();
        atom.range().lo + (place * atom.range().count() as f64) as i64
    })
}
