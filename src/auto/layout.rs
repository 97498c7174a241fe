//! In which order a stage is stored.
//!
//! A stage starts out stored row by row. If its own best loops or a consumer's put the lanes along another axis than
//! the last, then storing that axis last may save them a transposition, and the search is made again to see.

use super::Planner;
use super::alternatives::Question;
use crate::ir::StageId;
use crate::schedule::Directive;

/// Trying a layout costs a search for each consumer.
const MAX_CONSUMERS: usize = 4;
/// Another layout must win by this factor, since it may stand in the way of fusion.
const MARGIN: f64 = 1.25;

impl Planner {
    pub(super) fn choose_layouts(&mut self, consumers: &[Vec<StageId>]) {
        for id in self.order.clone().into_iter().rev() {
            let readers = &consumers[id.0];
            let is_open = self.is_movable(id) && !self.pipeline.is_output(id) && !self.is_fixed[id.0];
            if is_open && readers.len() <= MAX_CONSUMERS && readers.iter().all(|reader| self.is_free[reader.0]) {
                let stages = [&[id][..], readers].concat();
                if let Some(axis) = stages.iter().find_map(|&stage| self.axis_of_lanes(stage, id)) {
                    self.try_storing_last(id, axis, &stages);
                }
            }
        }
    }

    /// The axis of `stored`, other than its last, along which the lanes of `stage` read or write it.
    fn axis_of_lanes(&mut self, stage: StageId, stored: StageId) -> Option<usize> {
        let solution = self.solve(stage);
        let tilings = &solution.ranked[0].candidate.tilings;
        let lanes = tilings.iter().position(|tiling| tiling.lanes > 1)?;
        let operands = &solution.statement.operands;
        let operand = operands
            .iter()
            .find(|operand| self.pipeline.producer(operand.tensor) == Some(stored) && operand.moves(lanes))?;
        let shape = &self.pipeline.tensors[operand.tensor.0].shape;
        let stride = |axis: usize| {
            shape[axis + 1..].iter().fold(operand.element_bytes, |stride, extent| stride * extent.value() as f64)
        };
        let is_strided = |&axis: &usize| stride(axis) == operand.strides[lanes] && stride(axis) > operand.element_bytes;
        (0..shape.len()).rfind(is_strided).filter(|_| tilings.iter().filter(|tiling| tiling.lanes > 1).count() == 1)
    }

    fn try_storing_last(&mut self, id: StageId, axis: usize, stages: &[StageId]) {
        let cost = |planner: &mut Planner| stages.iter().map(|&stage| planner.whole_cost(stage)).sum::<f64>();
        let as_written = cost(self);
        let solutions: Vec<_> = stages.iter().map(|stage| self.solutions[stage.0].take()).collect();
        self.pipeline.stages[id.0].layout[axis..].rotate_left(1);
        let costs = [as_written, cost(self) * MARGIN];
        if self.choices.choose(id, Question::Layout, &costs) == 0 {
            self.pipeline.stages[id.0].layout[axis..].rotate_right(1);
            return stages.iter().zip(solutions).for_each(|(stage, solution)| self.solutions[stage.0] = solution);
        }
        let scheduled = &self.pipeline.stages[id.0];
        let name = |&axis: &usize| self.pipeline.exprs.var_name(scheduled.stage.axes[axis].var).to_string();
        let reason = format!("lanes run along {}, so its neighbours are stored side by side", name(&axis));
        self.choose(id, Directive::Layout(scheduled.layout.iter().map(name).collect()), reason);
    }
}
