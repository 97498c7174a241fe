//! Chooses `mirror`, for a symmetric reduction that is long enough to pay for copying its result.

use super::{Chooser, MAX_BYTES, MIN_POINTS, all_points, names_of};
use crate::diagnostic::Result;
use crate::ir::{Node, StageId};
use crate::schedule::Directive;
use crate::schedule::restructure::Restructuring;

/// In a smaller matrix, most register tiles touch the diagonal.
const MIN_EXTENT: i64 = 32;
/// The copy transposes half of the result, which takes about as long as half of this many steps.
const MIN_STEPS: f64 = 48.0;

impl Chooser<'_> {
    pub(super) fn mirror(&mut self, stages: &mut Restructuring, id: StageId) -> Result<()> {
        let (stage, exprs) = (stages.stage(id), &stages.pipeline.exprs);
        let (Some(reduction), [.., rows, _]) = (&stage.reduction, &stage.axes[..]) else { return Ok(()) };
        let (elements, steps) = (all_points(&stage.axes), all_points(&reduction.axes));
        // A condition around the reduction may leave out as much already.
        let is_plain = |&node: &_| !matches!(exprs.node(node), Node::NonNegative(_));
        let pays = rows.extent.value() >= MIN_EXTENT
            && steps >= MIN_STEPS
            && elements * steps >= MIN_POINTS
            && 8.0 * elements <= MAX_BYTES
            && exprs.reachable(&stage.result_exprs()).iter().all(is_plain);
        let pair = [stage.axes.len() - 2, stage.axes.len() - 1];
        let indices = names_of(exprs, &stage.axes, &pair);
        if !pays || !stages.is_symmetric(id, pair) {
            return Ok(());
        }
        let stage = self.new_name(stages, id, "half");
        self.choose(
            stages,
            id,
            Directive::Mirror { stage, indices },
            "it is symmetric, so one triangle is enough".into(),
        )
    }
}
