//! The loops of a sort. Those within a row are not a schedule's business, so all there is to choose is which of the
//! loops over the rows threads should share, if any.

use super::Planner;
use super::cost::share_of_time;
use crate::ir::StageId;
use crate::machine::costs;
use crate::schedule::Directive;

impl Planner {
    /// Chooses the stage's directives, and gives its cost.
    pub(super) fn choose_loops_of_sort(&mut self, id: StageId) -> f64 {
        let stage = &self.pipeline.stages[id.0].stage;
        let (ranks, rows) = stage.axes.split_last().expect("a sort has an axis of ranks");
        let (threads, wake) = self.threads_for(id);
        let mut visits = self.timing.repeats(id);
        let wanted = rows.iter().map(|axis| axis.extent.value() as f64).product::<f64>() * ranks.extent.value() as f64;
        let alone = visits * (self.points(id) * costs::SORT_READ + wanted * costs::SORT_RANK);
        let (mut least, mut shared) = (alone, None);
        for axis in rows.iter().filter(|axis| threads > 1 && axis.extent.value() > 1) {
            let cost = alone * share_of_time(axis.extent.value() as f64, threads) + wake + visits * costs::BARRIER;
            if cost < least {
                (least, shared) = (cost, Some(axis.var));
            }
            visits *= axis.extent.value() as f64;
        }
        if let Some(var) = shared {
            let name = self.pipeline.exprs.var_name(var).into();
            self.choose(id, Directive::Parallel(name), "each row is sorted by itself, and there are enough to share");
        }
        least
    }
}
