//! Finds the stages that a statement has twice, as in `A @ B - max(A @ B)`. A subexpression has one value, and two
//! stages might group their sums differently. So the second is left out, and its readers read the first.

use rustc_hash::FxHashMap;

use crate::check::Checker;
use crate::ir::{ExprId, Index, Node, Stage, TensorId, Var};

/// What a stage computes: the extents of its axes and of its reduction's, and its expressions in variables that all
/// stages with those extents share.
#[derive(PartialEq, Eq, Hash)]
pub struct Meaning {
    extents: Vec<i64>,
    rank: usize,
    /// How many results, guards and masks it has, which tells the expressions apart.
    counts: [usize; 3],
    exprs: Vec<ExprId>,
}

/// The results of a statement's stages so far.
pub type Earlier = FxHashMap<Meaning, Vec<TensorId>>;

impl Checker<'_> {
    /// Takes the last stage out of the graph if it repeats an earlier one, and gives that one's results. A stage that
    /// a `schedule` block names stays, since the author has asked for its loops.
    pub(super) fn drop_if_repeated(&mut self, earlier: &mut Earlier) -> Option<Vec<TensorId>> {
        let stage = self.graph.stages.last()?.clone();
        let results: Vec<TensorId> = stage.results.iter().map(|result| result.0).collect();
        let is_scheduled = self.scheduled.contains(stage.name.as_str());
        let first = earlier.entry(self.meaning(stage)).or_insert(results.clone());
        if *first == results || is_scheduled {
            return None;
        }
        self.graph.stages.pop();
        self.graph.tensors.truncate(results[0].0);
        Some(first.clone())
    }

    fn meaning(&mut self, mut stage: Stage) -> Meaning {
        let extents: Vec<i64> = stage.all_axes().map(|axis| axis.extent).collect();
        let shared: Vec<(Var, Index)> = stage.all_axes().map(|axis| axis.var).zip(self.positions(&extents)).collect();
        let mut roots = Vec::new();
        stage.map_exprs(&mut |all| {
            roots = all.to_vec();
            all.to_vec()
        });
        // Each check has a place of its own in the source, and the tensor that it guards implies the rest of it.
        let roots = self.graph.exprs.rewrite(&roots, &mut |exprs, _, id| match *exprs.node(id) {
            Node::Checked(value, _) => exprs.cast(value, exprs.dtype(id)),
            _ => id,
        });
        let [guards, masks] = stage.reduction.map_or([None; 2], |reduction| [reduction.guard, reduction.mask]);
        let counts = [stage.results.len(), guards.iter().count(), masks.iter().count()];
        Meaning { extents, rank: stage.axes.len(), counts, exprs: self.graph.exprs.substitute(&roots, &shared) }
    }
}
