//! Which loop threads should share, if any, and what that saves.
//!
//! Any spatial loop outside the tile will do, but the threads meet each time that it ends, and a copy that is made
//! outside it is made by one thread alone. If the outermost loop is a reduction, each thread can take a part of it, at
//! the price of merging their results.

use super::Cost;
use crate::auto::candidate::{LoopNest, Problem};
use crate::machine::costs;
use crate::schedule::{LoopKind, MAX_BLOCKS};

/// The share of a loop's time that is left when threads claim its iterations.
pub fn share_of_time(iterations: f64, threads: i64) -> f64 {
    ((iterations / threads as f64).ceil().min(iterations) + costs::IDLE_TASK) / iterations
}

/// `packing` has the depth and the cycles of each copy.
pub fn share(problem: &Problem, nest: &LoopNest, alone: Cost, packing: &[(usize, f64)]) -> (Cost, Option<usize>) {
    let mut best = (alone, None);
    if problem.threads == 1 || alone.total() < problem.wake + costs::BARRIER {
        return best;
    }
    let statement = problem.statement;
    for (depth, shared) in nest.loops[..nest.tile_depth].iter().enumerate() {
        let (tasks, merging) = match problem.kind(shared.axis) {
            LoopKind::Spatial => (shared.trips, 0.0),
            LoopKind::Reduction if depth == 0 && statement.merge.is_some() => {
                let results = statement.axes.iter().filter(|axis| axis.kind != LoopKind::Reduction);
                let blocks = shared.trips.min(MAX_BLOCKS as f64);
                (blocks, blocks * results.map(|axis| axis.extent as f64).product::<f64>() * costs::MERGED_RESULT)
            }
            _ => continue,
        };
        let mut cost = alone.scaled(share_of_time(tasks, problem.threads));
        // A copy outside all loops has threads of its own.
        let serial: f64 = packing.iter().filter(|copy| (1..=depth).contains(&copy.0)).map(|copy| copy.1).sum();
        let before = packing.iter().filter(|copy| copy.0 == 0).count() as f64;
        cost.packing += serial * (1.0 - cost.packing / alone.packing.max(1.0));
        cost.threads = problem.wake + (nest.visits[depth] + before) * costs::BARRIER + merging;
        if cost.total() < best.0.total() {
            best = (cost, Some(depth));
        }
    }
    best
}
