//! Schedules. A directive is data, and applying one checks that it is legal and edits a stage's description. Nothing
//! here makes loops: `src/nest` lowers the finished descriptions once.
//!
//! - `parse.rs` reads a written block into the [`Directive`] values of `directive.rs`.
//! - `pipeline.rs` holds all stages, and applies each block to its [`Scheduled`] stage (`stage.rs`).
//! - `restructure` has the directives that change which stages there are. They are applied before all others.
//! - `loops.rs` has the directives that only rearrange or mark a stage's loops. The others have files of their own:
//!   `inline.rs`, `cache.rs`, `rfactor.rs`, `one_pass.rs` for `scatter` and `scan`, and `placement.rs` for `compute_at`
//!   and `store_at`.
//! - `domain.rs` and `region.rs` work out how long the loops are, which `src/nest` asks once it knows where a stage
//!   stands.
//! - `flow.rs` decides in which of the program's `for` loops each stage runs.
//! - `regroup.rs` and `widen.rs` adapt a reducer to the order in which a schedule feeds it.

mod cache;
mod directive;
mod domain;
mod flow;
mod inline;
mod loops;
mod one_pass;
mod parse;
mod pipeline;
mod placement;
mod region;
mod regroup;
pub mod restructure;
mod rfactor;
mod stage;
mod widen;

use std::fmt;

use rustc_hash::FxHashMap;

pub use cache::{Cache, CacheDimension, CacheKind};
pub use directive::{DIRECTIVES, Directive, Tail};
pub use domain::{Domain, Limit};
pub use flow::{Arrangement, Level};
pub use inline::MAX_INLINED;
pub use loops::{DimId, LoopKind, Loops, MAX_LANES, Marks, Unroll};
pub use pipeline::{Pipeline, Target};
pub use region::{Need, infer_needs};
pub use regroup::{in_any_order, with_seen_flag};
pub use stage::{MAX_BLOCKS, Placement, Scheduled, Site};
pub use widen::{LONGEST_CHAIN, is_f32_sum};

use crate::diagnostic::{Diagnostic, Kind, Span};

/// Directives for stages, by name.
#[derive(Clone, Debug, Default)]
pub struct Schedule {
    pub blocks: Vec<StageBlock>,
    /// Why the automatic schedule had to drop the choices that it would rather have made.
    pub refusals: Vec<Diagnostic>,
    /// By stage: the loops that the automatic schedule liked second best, and why they lost.
    pub runners_up: FxHashMap<String, String>,
}

#[derive(Clone, Debug)]
pub struct StageBlock {
    pub stage: String,
    /// Of the stage's name in a written block; [`Span::NONE`] in an automatic one.
    pub span: Span,
    pub steps: Vec<ScheduleStep>,
}

#[derive(Clone, Debug)]
pub struct ScheduleStep {
    pub directive: Directive,
    /// [`Span::NONE`] for an automatic one.
    pub span: Span,
    /// Why the automatic schedule chose it; empty for a written one.
    pub reason: String,
}

impl StageBlock {
    pub fn is_automatic(&self) -> bool {
        self.span == Span::NONE
    }
}

impl Schedule {
    /// Every directive with its block, in an order in which each prefix is a schedule too.
    pub fn steps(&self) -> impl Iterator<Item = (&StageBlock, &ScheduleStep)> {
        self.blocks.iter().flat_map(|block| block.steps.iter().map(move |step| (block, step)))
    }
}

/// As source text, with each reason as a comment.
impl fmt::Display for Schedule {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        for refusal in &self.refusals {
            writeln!(out, "# a faster choice was dropped: {}", refusal.message)?;
        }
        for block in &self.blocks {
            write!(out, "schedule {} {{{}", block.stage, if block.steps.is_empty() { "" } else { "\n" })?;
            let mut last_reason = "";
            for step in &block.steps {
                if step.reason != last_reason && !step.reason.is_empty() {
                    writeln!(out, "  # {}", step.reason)?;
                }
                last_reason = &step.reason;
                writeln!(out, "  {}", step.directive)?;
            }
            if let Some(runner_up) = self.runners_up.get(&block.stage) {
                writeln!(out, "  # runner-up: {runner_up}")?;
            }
            writeln!(out, "}}")?;
        }
        Ok(())
    }
}

/// An error that gets its place from the directive that is being applied.
fn refusal(message: impl Into<String>) -> Diagnostic {
    Diagnostic::new(Kind::Schedule, Span::NONE, message)
}

impl Diagnostic {
    /// Gives it a place, unless it has one.
    fn at(mut self, span: Span) -> Diagnostic {
        if self.span == Span::NONE {
            self.span = span;
        }
        self
    }

    fn of_stage(mut self, stage: &Scheduled) -> Diagnostic {
        self.stage = Some(stage.stage.name.clone());
        self
    }
}
