//! Keeps a long `f32` sum accurate, whatever loops the search has found for it.
//!
//! Rounding errors grow with the number of additions in a row. So the sum is cut into blocks, and those into blocks,
//! until no total grows far beyond what is added to it. This is not a matter of cost, and the search has no say in it.

use super::candidate::Level;
use super::directives::Writer;
use crate::ir::Reduction;
use crate::schedule::{Directive, LONGEST_CHAIN, LoopKind, is_f32_sum};

/// The most loops that this adds to a stage.
pub const MAX_ADDED_LOOPS: usize = 5;
/// A register tile whose whole reduction is no longer than this adds it up in one go.
const LONGEST_IN_TILE: i64 = 2048;
/// A run of this many steps in registers is worth a partial sum of its own.
const MIN_BLOCK: i64 = 32;

pub fn add_in_blocks(writer: &mut Writer, reduction: &Reduction) {
    let (problem, nest) = (writer.problem, writer.nest);
    let has_spatial = |level: Level| {
        nest.tile().iter().any(|part| part.level == level && problem.kind(part.axis) == LoopKind::Spatial)
    };
    let steps = reduction.max_steps();
    let is_short_tile = has_spatial(Level::Unrolled) && has_spatial(Level::Lanes) && steps <= LONGEST_IN_TILE;
    if is_short_tile || !is_f32_sum(reduction, &writer.pipeline.exprs) {
        return;
    }
    // From the inside out: `chain` counts the additions in a row that the loops from `position` on make.
    let (mut chain, mut position) = (1, writer.plan.loops.len());
    while let Some(found) = writer.plan.loops[..position].iter().rposition(|planned| planned.is_reduction) {
        let planned = writer.plan.loops[found].clone();
        if planned.max_steps() * chain <= LONGEST_CHAIN {
            (chain, position) = (chain * planned.max_steps(), found);
            continue;
        }
        let plan =
            writer.plan.because(format!("partial sums of at most {LONGEST_CHAIN} steps keep the rounding error small"));
        let is_in_registers = plan.loops[position..].iter().all(|inner| inner.is_reduction || inner.is_unrolled);
        let at = match LONGEST_CHAIN / chain {
            _ if chain >= MIN_BLOCK && is_in_registers && position > found + 1 => plan.loops[position - 1].name.clone(),
            1 => planned.name,
            most => {
                // A packed copy is as long as whole blocks are, so a short last block would waste memory.
                let round = 1 << most.ilog2();
                let is_even = nest.packs.iter().any(Option::is_some) && planned.max_steps() % round == 0;
                plan.split(&planned.name, if is_even { round } else { most } * planned.lanes)[0].clone()
            }
        };
        let cache = writer.cache_name(writer.stage, "_part");
        writer.plan.push(Directive::CacheWrite { cache, at: Some(at) });
        (chain, position) = (1, found + 1);
    }
}
