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

    pub fn machine(&self, knobs: auto::Knobs) -> auto::Machine {
        let threads = if self.strict { STRICT_THREADS } else { self.threads.max(1) };
        auto::Machine { threads: threads.into(), fuses_multiply_adds: self.fuses_multiply_adds(), knobs }
    }

    fn fuses_multiply_adds(&self) -> bool {
        self.target().machine.relaxed_simd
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
    let mut built = None;
    let schedule = first_accepted(graph, options, auto::Knobs::default(), &mut |schedule| {
        let nest = lower(graph, schedule, options)?;
        built = Some((emit(&nest, options, &mut |_, _| {})?, nest));
        Ok(())
    })?;
    let (module, nest) = built.expect("the schedule that was accepted has been built");
    Ok(Kernel { schedule, nest, module })
}

/// The module for a scheduled nest. `after_pass` sees the nest after each pass, by name.
pub fn emit(nest: &Nest, options: &Options, after_pass: &mut dyn FnMut(&str, &Nest)) -> Result<wasm::Module> {
    wasm::emit(&nest.finalized(options.threads > 1, after_pass)?, &options.target())
}

/// A block for every stage: the author's, and automatic ones. The tuner varies `knobs`.
pub fn choose_schedule(graph: &Graph, options: &Options, knobs: auto::Knobs) -> Result<Schedule> {
    first_accepted(graph, options, knobs, &mut |schedule| placed(Pipeline::new(graph)?, schedule).map(drop))
}

fn first_accepted(
    graph: &Graph,
    options: &Options,
    knobs: auto::Knobs,
    try_out: &mut dyn FnMut(&Schedule) -> Result<()>,
) -> Result<Schedule> {
    if !options.scheduled {
        return auto::plain(graph).and_then(|schedule| try_out(&schedule).map(|()| schedule));
    }
    let schedule = auto::complete(graph, &Schedule::written(&graph.blocks)?, options.machine(knobs), try_out)?;
    // Only building a kernel shows that it passes a limit. Any other refusal is a mistake, which users are spared.
    debug_assert!(schedule.refusals.iter().all(|refusal| refusal.kind == Kind::Limit), "{schedule}");
    Ok(schedule)
}

fn placed(mut pipeline: Pipeline, schedule: &Schedule) -> Result<Pipeline> {
    pipeline.apply(schedule)?;
    pipeline.place()?;
    Ok(pipeline)
}

/// The loop nest as `schedule` says it. A stage without a block keeps its plain loops.
pub fn lower(graph: &Graph, schedule: &Schedule, options: &Options) -> Result<Nest> {
    let mut pipeline = Pipeline::new(graph)?;
    nest::narrow_exponentials(&mut pipeline);
    if options.fuses_multiply_adds() {
        nest::fuse_multiply_adds(&mut pipeline);
    }
    nest::lower(placed(pipeline, schedule)?)
}
