//! The way from a stage graph to a module.

use crate::diagnostic::Result;
use crate::ir::Graph;
use crate::nest::{self, Nest};
use crate::schedule::{Pipeline, Schedule};
use crate::{auto, wasm};

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Options {
    /// Obey the program's blocks and schedule the rest automatically. If false, all loops are plain.
    pub scheduled: bool,
    pub threads: u32,
    pub strict: bool,
    /// Whether the engine has relaxed SIMD, and with it fused multiply-adds.
    pub relaxed_simd: bool,
}

impl Options {
    pub fn target(&self) -> wasm::Target {
        wasm::Target { relaxed_simd: self.relaxed_simd, strict: self.strict, threads: self.threads }
    }

    fn fuses_multiply_adds(&self) -> bool {
        self.relaxed_simd && !self.strict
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
    compile_with(graph, choose_schedule(graph, options, auto::Knobs::default())?, options)
}

pub fn compile_with(graph: &Graph, schedule: Schedule, options: &Options) -> Result<Kernel> {
    let nest = lower(graph, &schedule, options)?;
    let module = emit(&nest, options, &mut |_, _| {})?;
    Ok(Kernel { schedule, nest, module })
}

/// The module for a scheduled nest. `after_pass` sees the nest after each pass, by name.
pub fn emit(nest: &Nest, options: &Options, after_pass: &mut dyn FnMut(&str, &Nest)) -> Result<wasm::Module> {
    wasm::emit(&nest.finalized(options.threads > 1, after_pass)?, &options.target())
}

/// A block for every stage: the author's, and automatic ones. The tuner varies `knobs`.
pub fn choose_schedule(graph: &Graph, options: &Options, knobs: auto::Knobs) -> Result<Schedule> {
    if !options.scheduled {
        return auto::plain(graph);
    }
    let (threads, fuses_multiply_adds) = (options.threads.max(1).into(), options.fuses_multiply_adds());
    let machine = auto::Machine { threads, fuses_multiply_adds, strict: options.strict, knobs };
    auto::complete(graph, &Schedule::written(&graph.blocks)?, machine)
}

/// The loop nest as `schedule` says it. A stage without a block keeps its plain loops.
pub fn lower(graph: &Graph, schedule: &Schedule, options: &Options) -> Result<Nest> {
    let mut pipeline = Pipeline::new(graph)?;
    nest::narrow_exponentials(&mut pipeline);
    if options.fuses_multiply_adds() {
        nest::fuse_multiply_adds(&mut pipeline);
    }
    pipeline.apply(schedule)?;
    pipeline.place()?;
    nest::lower(pipeline)
}
