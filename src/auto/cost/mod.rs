//! The one cost function. It estimates the cycles of a candidate from the table in `machine/costs.rs`.
//!
//! `instructions.rs` counts what the processor has to do, `access.rs` the instructions of one load or store,
//! `memory.rs` the cache lines that have to be fetched, and `threads.rs` finds the loop that threads should share. A
//! processor computes while it waits for memory, so those two costs overlap for the most part.

mod access;
mod instructions;
mod memory;
mod threads;

pub use memory::{footprint, level_holding};
pub use threads::share_of_time;

use super::candidate::{LoopNest, Problem};
use crate::machine::costs;

/// Cycles, by what they are spent on.
#[derive(Clone, Copy, Debug, Default)]
pub struct Cost {
    pub instructions: f64,
    /// Waiting for the result of the step before.
    pub stalls: f64,
    pub spills: f64,
    /// By the level of the cache that is missed.
    pub misses: [f64; 3],
    pub packing: f64,
    pub recomputation: f64,
    pub threads: f64,
    /// The size of the code and of the kernel's memory.
    pub size: f64,
}

impl Cost {
    /// Each term, with the words for having more of it.
    fn terms(&mut self) -> [(&mut f64, &'static str); 10] {
        let [first, second, third] = &mut self.misses;
        [
            (&mut self.instructions, "more instructions"),
            (&mut self.stalls, "steps that wait for each other"),
            (&mut self.spills, "values that do not fit the registers"),
            (first, "misses of the first-level cache"),
            (second, "misses of the second-level cache"),
            (third, "reads of main memory"),
            (&mut self.packing, "copying"),
            (&mut self.recomputation, "values that are computed again"),
            (&mut self.threads, "waiting for threads"),
            (&mut self.size, "more code, directives or memory"),
        ]
    }

    pub fn total(mut self) -> f64 {
        self.terms().iter().map(|term| *term.0).sum()
    }

    pub fn plus(mut self, mut other: Cost) -> Cost {
        self.terms().into_iter().zip(other.terms()).for_each(|(term, other)| *term.0 += *other.0);
        self
    }

    pub fn scaled(mut self, factor: f64) -> Cost {
        self.terms().into_iter().for_each(|term| *term.0 *= factor);
        self
    }

    /// Lets its misses go on beside `computing` cycles of other work.
    pub fn hide_misses(&mut self, computing: f64) {
        self.misses = exposed(self.misses, computing);
    }

    /// By how much and why it loses to `winner`.
    pub fn defeat(self, winner: Cost) -> String {
        let percent = (100.0 * (self.total() / winner.total() - 1.0)).ceil().max(0.0) as i64;
        let mut excess = self.plus(winner.scaled(-1.0));
        let largest = excess.terms().into_iter().max_by(|a, b| a.0.total_cmp(b.0)).expect("there are terms").1;
        match percent {
            ..200 => format!("{percent}% slower, for {largest}"),
            _ => format!("{} times as slow, for {largest}", (percent + 150) / 100),
        }
    }
}

/// What the `misses` at each level add to the time of arithmetic that goes on meanwhile.
fn exposed(misses: [f64; 3], computing: f64) -> [f64; 3] {
    let uncovered = (1.0 - computing / misses.iter().sum::<f64>().max(1.0)).max(0.0);
    [0, 1, 2].map(|level| misses[level] * (uncovered + (1.0 - uncovered) * costs::MISSES[level].unhidden))
}

/// The cost of a candidate's loops, and the depth of the one that threads share.
pub fn estimate(problem: &Problem, nest: &LoopNest) -> (Cost, Option<usize>) {
    complete(problem, nest, instructions::estimate(problem, nest))
}

/// The same cost, unless its instructions alone show that it exceeds `limit`. That saves most of the search's time.
pub fn estimate_within(problem: &Problem, nest: &LoopNest, limit: f64) -> Option<Cost> {
    let computing = instructions::estimate(problem, nest);
    (computing.0.total() <= limit * problem.threads as f64).then(|| complete(problem, nest, computing).0)
}

/// The share of work that tiles add by running past a bound that moves. Half a tile lies beyond a diagonal, in a row of
/// half the length. Rows with lengths of their own all run as far as the longest, and are tested from the shortest on.
/// Along a pinned axis, all but one iteration of a tile is in vain.
fn overrun(problem: &Problem, nest: &LoopNest) -> f64 {
    let share = |axis: usize| {
        let (size, described) = (nest.tilings[axis].size() as f64, &problem.statement.axes[axis]);
        let beyond_diagonal = if described.is_ragged { (size - 1.0) / problem.extents[axis] as f64 } else { 0.0 };
        let beside_pin = if described.is_pinned { size - 1.0 } else { 0.0 };
        beyond_diagonal + beside_pin + if described.has_own_length { 1.0 - 1.0 / size } else { 0.0 }
    };
    problem.open_axes().map(share).sum()
}

fn complete(problem: &Problem, nest: &LoopNest, (mut cost, code): (Cost, f64)) -> (Cost, Option<usize>) {
    let traffic = memory::estimate(problem, nest);
    cost.misses = exposed(traffic.misses, cost.total());
    cost.packing = traffic.packing.iter().map(|copy| copy.1).sum();
    cost.recomputation = cost.instructions * problem.recomputed;
    cost.instructions -= cost.recomputation;
    cost.recomputation += cost.total() * overrun(problem, nest);
    let (mut cost, shared) = threads::share(problem, nest, cost, &traffic.packing);
    let share = code * nest.code_copies.sqrt() * costs::CODE_SHARE + nest.directives(problem) * costs::DIRECTIVE_SHARE;
    let at_stake = cost.total() + costs::KERNEL_WEIGHT * problem.kernel_cycles + costs::MIN_TIME;
    cost.size = traffic.storage + share * at_stake;
    (cost, shared)
}
