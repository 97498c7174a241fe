//! Common subexpression elimination for the stages of one statement.
//!
//! `A @ B - max(A @ B)` has the same product twice. As two stages, they could be scheduled to group their sums
//! differently, and the largest element of the result might not be exactly 0. So the second stage is dropped, and its
//! consumers read the first.

use rustc_hash::FxHashMap;

use crate::check::Checker;
use crate::ir::{Direction, ExprId, Extent, Index, Node, Stage, TensorId, Var};

/// What a stage computes: the extents of its axes and of its reduction's, and its expressions in variables that all
/// stages with those extents share.
#[derive(PartialEq, Eq, Hash)]
pub struct StageKey {
    extents: Vec<Extent>,
    rank: usize,
    /// The number of its loop, since what a body computes ends with that body.
    within: Option<usize>,
    /// How many results, guards and masks it has, which says what each of `exprs` is.
    counts: [usize; 3],
    exprs: Vec<ExprId>,
    sorts: Option<Direction>,
}

/// The results of a statement's stages so far.
pub type Earlier = FxHashMap<StageKey, Vec<TensorId>>;

impl Checker<'_> {
    /// Takes the last stage out of the graph if it repeats an earlier one, and gives that one's results. A stage that
    /// a `schedule` block names stays, since the author has asked for its loops.
    pub(super) fn drop_if_repeated(&mut self, earlier: &mut Earlier) -> Option<Vec<TensorId>> {
        let stage = self.graph.stages.last()?.clone();
        let results: Vec<TensorId> = stage.results.iter().map(|result| result.0).collect();
        let is_scheduled = self.scheduled.contains(stage.name.as_str());
        let first = earlier.entry(self.stage_key(stage)).or_insert(results.clone());
        if *first == results || is_scheduled {
            return None;
        }
        self.graph.stages.pop();
        self.graph.tensors.truncate(results[0].0);
        Some(first.clone())
    }

    fn stage_key(&mut self, mut stage: Stage) -> StageKey {
        let extents: Vec<Extent> = stage.all_axes().map(|axis| axis.extent.clone()).collect();
        let shared: Vec<(Var, Index)> = stage.all_axes().map(|axis| axis.var).zip(self.positions(&extents)).collect();
        let mut roots = Vec::new();
        stage.map_exprs(&mut |all| {
            roots = all.to_vec();
            all.to_vec()
        });
        // Equal checks differ in their source spans, so they are left out. The load that a check guards implies it.
        let roots = self.graph.exprs.rewrite(&roots, &mut |exprs, _, id| match *exprs.node(id) {
            Node::Checked(value, _) => exprs.cast(value, exprs.dtype(id)),
            _ => id,
        });
        let sorts = stage.sorts();
        let [guards, masks] = stage.reduction.map_or([None; 2], |reduction| [reduction.guard, reduction.mask]);
        let counts = [stage.results.len(), guards.iter().count(), masks.iter().count()];
        StageKey {
            extents,
            rank: stage.axes.len(),
            within: stage.within.map(|id| id.0),
            counts,
            sorts,
            exprs: self.graph.exprs.substitute(&roots, &shared),
        }
    }
}
