//! The way from a stage graph to a module.

use crate::diagnostic::{Kind, Result};
use crate::ir::Graph;
use crate::machine::Machine;
use crate::nest::{self, Nest};
use crate::schedule::{Pipeline, Schedule};
use crate::{auto, wasm};

/// Almost any choice of loops can regroup a sum. So under `strict` the schedule is the one for this many threads,
/// however many then run it.
const STRICT_THREADS: u32 = 4;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Options {
    /// Obey the program's blocks and schedule the rest automatically. If false, all loops are plain.
    pub scheduled: bool,
    pub threads: u32,
    pub strict: bool,
    /// What the kernel will run on. `strict` ignores it.
    pub machine: Machine,
}

impl Options {
    pub fn target(&self) -> wasm::Target {
        wasm::Target {
            machine: if self.strict { Machine::portable(false) } else { self.machine },
            threads: self.threads,
        }
    }

    /// What the automatic schedule plans for. The tuner asks for `alternatives`.
    pub fn request(&self, alternatives: Vec<auto::Alternative>) -> auto::Request {
        let threads = if self.strict { STRICT_THREADS } else { self.threads.max(1) };
        auto::Request { machine: self.target().machine, threads: threads.into(), alternatives }
    }
}

/// A compiled program, with the steps on the way to it.
#[derive(Clone, Debug)]
pub struct Kernel {
    pub schedule: Schedule,
    /// In its scheduled form.
    pub nest: Nest,
    pub module: wasm::Module,
}

pub fn compile(graph: &Graph, options: &Options) -> Result<Kernel> {
    let (start, mut built) = (unscheduled(graph, options)?, None);
    let proposal = first_accepted(graph, &start, options, Vec::new(), &mut |schedule| {
        let nest = Nest { is_frozen: graph.is_frozen, ..nest::lower(placed(start.clone(), schedule)?)? };
        built = Some((emit(&nest, options, &mut |_, _| {})?, nest));
        Ok(())
    })?;
    let (module, nest) = built.expect("the schedule that was accepted has been built");
    Ok(Kernel { schedule: proposal.schedule, nest, module })
}

/// The module for a scheduled nest. `after_pass` sees the nest after each pass, by name.
pub fn emit(nest: &Nest, options: &Options, after_pass: &mut dyn FnMut(&str, &Nest)) -> Result<wasm::Module> {
    wasm::emit(&nest.finalized(options.threads > 1, after_pass)?, &options.target())
}

/// A block for every stage: the author's, and automatic ones.
///
/// The tuner asks for other choices by `picks`. Each is a position among the alternatives of the proposal that the
/// picks before it give.
pub fn propose(graph: &Graph, options: &Options, picks: &[usize]) -> Result<auto::Proposal> {
    let (start, mut taken) = (unscheduled(graph, options)?, Vec::new());
    let with = |taken| {
        first_accepted(graph, &start, options, taken, &mut |schedule| placed(start.clone(), schedule).map(drop))
    };
    let mut proposal = with(Vec::new())?;
    for &pick in picks {
        taken.extend(proposal.alternatives.get(pick));
        proposal = with(taken.clone())?;
    }
    Ok(proposal)
}

fn first_accepted(
    graph: &Graph,
    start: &Pipeline,
    options: &Options,
    alternatives: Vec<auto::Alternative>,
    try_out: &mut dyn FnMut(&Schedule) -> Result<()>,
) -> Result<auto::Proposal> {
    if !options.scheduled {
        let schedule = auto::plain(graph)?;
        return try_out(&schedule).map(|()| auto::Proposal { schedule, ..auto::Proposal::default() });
    }
    let proposal = auto::complete(start, &Schedule::written(&graph.blocks)?, &options.request(alternatives), try_out)?;
    // Only building a kernel shows that it passes a limit. Any other refusal is a mistake, which users are spared.
    let schedule = &proposal.schedule;
    debug_assert!(schedule.refusals.iter().all(|refusal| refusal.kind == Kind::Limit), "{schedule}");
    Ok(proposal)
}

/// The stages with the arithmetic that the kernel will have, before any directive.
pub fn unscheduled(graph: &Graph, options: &Options) -> Result<Pipeline> {
    let mut pipeline = Pipeline::new(graph)?;
    nest::narrow_exponentials(&mut pipeline);
    if options.target().machine.relaxed_simd {
        nest::fuse_multiply_adds(&mut pipeline);
    }
    Ok(pipeline)
}

fn placed(mut pipeline: Pipeline, schedule: &Schedule) -> Result<Pipeline> {
    pipeline.apply(schedule)?;
    pipeline.place()?;
    Ok(pipeline)
}

/// The loop nest as `schedule` says it. A stage without a block keeps its plain loops.
pub fn lower(graph: &Graph, schedule: &Schedule, options: &Options) -> Result<Nest> {
    nest::lower(placed(unscheduled(graph, options)?, schedule)?)
}
