//! Chooses `precompute`, for operands that a stage's loops would work out again and again.

use super::{Chooser, MAX_BYTES, MIN_POINTS, ROUND_TRIP, all_points, cost, names_of, nodes_of, points};
use crate::diagnostic::Result;
use crate::ir::{Axis, ExprId, Exprs, Node, StageId};
use crate::schedule::Directive;
use crate::schedule::restructure::{AxisSet, Restructuring, Window, axes_used, in_storage_order, members};

/// The most new stages for one stage, and the most sets of indices that are tried for each.
const MAX_NEW_STAGES: usize = 4;
const MAX_CANDIDATES: usize = 12;
/// The least share of a stage's work that a new stage must save.
const MIN_SAVING: f64 = 0.08;
/// This many results of a reduction can be unrolled, and then share an operand without any new stage. Of more, a tile
/// shares it among about half as many, since the operations take registers that it needs for its sums.
const MAX_SHARING: f64 = 4.0;
/// What is worked out for a whole row takes a vector instruction for a single value.
const LANES: f64 = 4.0;
/// A table of more bytes than this is not in a fast cache when a run begins, and each element then costs this much.
const CACHED_BYTES: f64 = (256 << 10) as f64;
const UNCACHED_ELEMENT: f64 = 6.0;

struct Candidate {
    listed: Vec<usize>,
    saving: f64,
    /// Its size, if it is kept between runs.
    kept_bytes: Option<f64>,
    leaves_loop: bool,
    /// How often each of its elements is read.
    reads: f64,
}

/// How often a stage evaluates its nodes.
struct Repetition<'a> {
    exprs: &'a Exprs,
    axes: &'a [Axis],
    /// The axes that have loops around the innermost statement. Those of a scan or a scatter have none.
    looped: AxisSet,
    spatial: AxisSet,
}

impl Repetition<'_> {
    fn times(&self, id: ExprId) -> f64 {
        let used = axes_used(self.exprs, self.axes, &[id]);
        // It is hoisted out of the loops inside the last one that it uses.
        let around = self.looped & AxisSet::MAX.checked_shr(used.leading_zeros()).unwrap_or(0);
        let times = points(self.axes, around) * LANES.min(points(self.axes, self.looped & !around));
        let sharing = if used & !self.spatial == 0 { 1.0 } else { points(self.axes, around & self.spatial & !used) };
        times / if sharing <= MAX_SHARING { sharing } else { MAX_SHARING / 2.0 }
    }

    fn work(&self, nodes: &[ExprId]) -> f64 {
        nodes.iter().map(|&id| cost(self.exprs, id) * self.times(id)).sum()
    }
}

impl Chooser<'_> {
    pub(super) fn precompute(&mut self, stages: &mut Restructuring, id: StageId) -> Result<()> {
        let axes: Vec<Axis> = stages.stage(id).all_axes().cloned().collect();
        for _ in
            0..if axes.is_empty() || all_points(&axes) * stages.passes(id) < MIN_POINTS { 0 } else { MAX_NEW_STAGES }
        {
            let Some(best) = self.best_precomputation(stages, id, &axes) else { break };
            self.room_to_keep -= best.kept_bytes.unwrap_or(0.0);
            let reason = match best.kept_bytes {
                Some(_) => "this part is the same in every run, so it is computed once and kept".into(),
                None if best.leaves_loop => {
                    "this part is the same in every pass, so it is computed before the loop".into()
                }
                None => format!("each value of this part is used {:.0} times, so it is computed once", best.reads),
            };
            let indices = names_of(&stages.pipeline.exprs, &axes, &best.listed);
            let stage = self.new_name(stages, id, "pre");
            self.choose(stages, id, Directive::Precompute { stage, indices }, reason)?;
        }
        Ok(())
    }

    fn best_precomputation(&self, stages: &Restructuring, id: StageId, axes: &[Axis]) -> Option<Candidate> {
        let (exprs, stage, nodes) = (&stages.pipeline.exprs, stages.stage(id), nodes_of(stages, id));
        let spatial = AxisSet::MAX.checked_shr(64 - stage.axes.len() as u32).unwrap_or(0);
        let stepped =
            stage.reduction.as_ref().map_or(AxisSet::MAX, |reduction| axes_used(exprs, axes, &reduction.step));
        let looped = (stepped | !spatial) & AxisSet::MAX >> (64 - axes.len());
        let repetition = Repetition { exprs, axes, looped, spatial };
        let windows = Window::all_in(exprs, axes, &nodes, spatial, !spatial & looped);
        let mut sets: Vec<AxisSet> = Vec::new();
        for &node in
            nodes.iter().filter(|&&node| !matches!(exprs.node(node), Node::Load(..)) && cost(exprs, node) > 0.0)
        {
            let used = axes_used(exprs, axes, &[node]);
            let whole = windows.iter().filter(|window| used & window.members == window.members);
            for set in [used, whole.fold(used, |set, window| set & !window.members | 1 << window.base)] {
                if set != 0 && !sets.contains(&set) && sets.len() < MAX_CANDIDATES {
                    sets.push(set);
                }
            }
        }
        let share = MIN_SAVING * repetition.work(&nodes);
        let least =
            |candidate: &Candidate| share.max(MIN_POINTS / if candidate.leaves_loop { stages.passes(id) } else { 1.0 });
        let candidates = sets.into_iter().filter_map(|set| self.candidate(stages, id, &repetition, set));
        candidates.filter(|candidate| candidate.saving >= least(candidate)).max_by(|a, b| a.saving.total_cmp(&b.saving))
    }

    fn candidate(
        &self,
        stages: &Restructuring,
        id: StageId,
        repetition: &Repetition,
        set: AxisSet,
    ) -> Option<Candidate> {
        let (pipeline, exprs, axes) = (&*stages.pipeline, repetition.exprs, repetition.axes);
        let moved = stages.precomputation(id, &members(set).collect::<Vec<_>>())?;
        let (parts, nodes) = (&moved.parts, exprs.reachable(&moved.parts));
        let widening = moved
            .windows
            .iter()
            .map(|window| window.extent.value() as f64 / axes[window.base].extent.value().max(1) as f64);
        let elements = points(axes, set) * widening.product::<f64>();
        let reads = points(axes, repetition.looped) / elements;
        let bytes = elements * parts.iter().map(|&part| exprs.dtype(part).bytes() as f64).sum::<f64>();
        let source_bytes: f64 =
            exprs.loaded(parts).iter().map(|tensor| pipeline.tensors[tensor.0].bytes() as f64).sum();
        // A stage that is itself computed only once gains nothing from keeping a part.
        let is_kept = stages.are_fixed(parts) && !stages.is_fixed(id);
        let leaves_loop =
            stages.is_same_in_each_pass(id, parts) && !stages.is_same_in_each_pass(id, &nodes_of(stages, id));
        let is_costly =
            nodes.iter().any(|&node| matches!(exprs.node(node), Node::Apply(op, _) if op.is_math_function()));
        // Weights that are read once in a run are narrow on purpose.
        let is_widened = reads < 2.0 && !is_costly && bytes > source_bytes;
        if is_widened || bytes > if is_kept { self.room_to_keep } else { MAX_BYTES.max(source_bytes) } {
            return None;
        }
        let per_element = if !is_kept {
            nodes.iter().map(|&node| cost(exprs, node)).sum::<f64>() + ROUND_TRIP * parts.len() as f64
        } else if bytes > CACHED_BYTES {
            UNCACHED_ELEMENT * (bytes - source_bytes).max(0.0) / (4.0 * elements)
        } else {
            0.0
        };
        let per_element = per_element / if leaves_loop && !is_kept { stages.passes(id) } else { 1.0 };
        // An integer is clamped to its range as it is read.
        let reading = |&part: &ExprId| repetition.times(part) * if exprs.dtype(part).is_float() { 1.0 } else { 3.0 };
        let saving = repetition.work(&nodes) - per_element * elements - parts.iter().map(reading).sum::<f64>();
        let listed = in_storage_order(exprs, axes, &nodes, set);
        Some(Candidate { listed, saving, kept_bytes: is_kept.then_some(bytes), leaves_loop, reads })
    }
}
