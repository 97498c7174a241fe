//! Records the options that lost each choice, so that the tuner can ask for a schedule with one of them instead.

use crate::ir::StageId;
use crate::support::sorting::Order;

/// An option that loses by less than this share is as likely to be faster as one that ties.
const MODEL_ERROR: f64 = 0.05;

/// What is being chosen for a stage.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Question {
    Inlining,
    Layout,
    Fusion,
    Loops,
}

/// One answer to a question.
#[derive(Clone, Copy, Debug)]
pub struct Alternative {
    stage: StageId,
    question: Question,
    /// Its position among the options.
    option: usize,
    /// The estimated cycles of the cheapest option, and the share that it costs beyond that.
    stake: f64,
    loss: f64,
}

pub struct Choices {
    forced: Vec<Alternative>,
    lost: Vec<Alternative>,
}

impl Choices {
    pub fn new(forced: &[Alternative]) -> Choices {
        Choices { forced: forced.to_vec(), lost: Vec::new() }
    }

    /// The position of the cheapest of `costs`, unless another is asked for. Of equal ones it takes the first.
    pub fn choose(&mut self, stage: StageId, question: Question, costs: &[f64]) -> usize {
        let cheapest = (0..costs.len()).min_by(|&a, &b| costs[a].total_cmp(&costs[b])).expect("there is an option");
        let applies =
            |forced: &&Alternative| (forced.stage, forced.question) == (stage, question) && forced.option < costs.len();
        let chosen = self.forced.iter().rfind(applies).map_or(cheapest, |forced| forced.option);
        let others = (0..costs.len()).filter(|&option| option != chosen);
        let stake = costs[cheapest].max(1.0);
        let loss = |option: usize| (costs[option] - costs[cheapest]) / stake;
        self.lost.extend(others.map(|option| Alternative { stage, question, option, stake, loss: loss(option) }));
        chosen
    }

    /// The options that were not taken, the most promising first: those that lost narrowly, in stages that take long.
    pub fn into_alternatives(mut self) -> Vec<Alternative> {
        self.lost.order_by(|alternative| ((alternative.loss + MODEL_ERROR) / alternative.stake).to_bits());
        self.lost
    }
}
