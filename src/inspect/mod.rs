//! Answers the playground's questions about a program. Only the compiler built with the feature `inspect` has this.
//!
//! Most questions start from a [`Session`], which holds a program compiled as far as its scheduled nest.
//!
//! | module | what it reports |
//! |---|---|
//! | `report` | Errors, tensors, stages and the schedule, after every edit. |
//! | `nest_view`, `notes` | Two parts of that report: the loop nest as a tree, and the editor's hover texts. |
//! | `trace` | Every load and store of a small run, for the Trace tab. |
//! | `reduction` | The steps and merges behind one element of a reduction, for the Reduction tab. |
//! | `lowering` | The nest after each pass, and the source of each instruction, for the Wasm tab. |
//! | `sections` | The run cut into one part for each stored stage, which the Speed tab times separately. |
//! | `spot_check` | The interpreter's values for sampled elements of an output that is too large to check whole. |
//! | `backward` | The source with the stages of each `grad` written out. `stage_text` prints one stage. |
//! | `sizes` | How much work a program is, and smaller sizes at which it can be traced or interpreted. |
//!
//! `trace` and `reduction` do not run the wasm module. They interpret the scheduled nest, and get the same bits
//! because no later pass changes a float operation or its grouping. These modules do that for both:
//!
//! | module | its job |
//! |---|---|
//! | `numbered` | Gives each loop, condition and statement the id by which all reports refer to it. |
//! | `executor`, `memory` | Runs the nest one statement at a time, and shows each to an observer. |
//! | `evaluate` | Evaluates one expression. |
//! | `definitions` | Evaluates a stage as it was written, for values that the nest never stores. |
//! | `dependencies` | Finds the elements that one element depends on, so that the rest can be skipped. |
//!
//! The reports cross to the page as JSON. `wire` has the types that they share, and the test in `typescript` generates
//! www/src/engine/wire.ts from all of them, with their doc comments.

mod backward;
mod definitions;
mod dependencies;
mod evaluate;
mod executor;
mod lowering;
mod memory;
mod nest_view;
mod notes;
mod numbered;
mod reduction;
mod report;
mod sections;
mod sizes;
mod spot_check;
mod stage_text;
mod stored;
mod trace;
#[cfg(test)]
mod typescript;
mod wire;

pub use self::backward::with_gradients_written_out;
pub use self::lowering::lowering;
pub use self::notes::builtins;
pub use self::reduction::{FollowedElement, PartKind, ReductionReport, TreePart, TreeWindow};
pub use self::report::{Analysis, analyze};
pub use self::sections::{isolate_section, sections};
pub use self::sizes::{Budget, flops, work};
pub use self::spot_check::{SpotCheck, spot_values};
pub use self::trace::{Counts, Trace, trace};
use self::wire::{EditorSpan, ScalarText, Source, scalar_texts};
use crate::compile::{self, Options};
use crate::diagnostic::Result;
use crate::ir::{Axis, Graph, Role, TensorId};
use crate::machine::Machine;
use crate::nest::{self, Nest};
use crate::program::{Program, settable_sizes};
use crate::schedule::{Pipeline, Schedule};

/// The value of a size that has no default, and that would otherwise come from the shape of an input.
const DEFAULT_SIZE: i64 = 48;

/// A program to compile.
#[derive(Clone)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct ProgramRequest {
    pub source: String,
    /// These replace the sizes that the source gives.
    #[cfg_attr(test, ts(type = "Record<string, number>"))]
    pub sizes: sizes::Sizes,
    pub threads: u32,
}

impl ProgramRequest {
    /// The value of every size that can be set: from the request, or else from the source, or else `DEFAULT_SIZE`.
    fn sizes_for(&self, program: &Program) -> sizes::Sizes {
        let value = |size: &crate::program::Size| {
            let given = self.sizes.iter().find(|(name, _)| *name == size.name);
            given.map(|given| given.1).or(size.default.map(|default| default.0))
        };
        program.sizes().iter().map(|size| (size.name.clone(), value(size).unwrap_or(DEFAULT_SIZE))).collect()
    }

    pub fn check(&self) -> Result<(Program, Graph)> {
        let program = Program::parse(&self.source).map_err(|mut errors| errors.swap_remove(0))?;
        let graph = program.check(&self.sizes_for(&program), &[])?;
        Ok((program, graph))
    }

    /// Sizes at which the program fits the budget, or comes as close to it as it can.
    pub fn sizes_within(&self, budget: Budget) -> Result<sizes::Sizes> {
        let (program, graph) = self.check()?;
        Ok(sizes::within(&program, &graph, budget))
    }
}

/// A program compiled as far as its scheduled nest. Making the module too would double the wait after a keystroke.
/// Open sizes are compiled at their defaults, and then stand at the values of the request.
pub struct Session {
    source: Source,
    program: Program,
    /// The stages that the nest computes: with the kernel's multiply-adds, so that evaluating a definition gives the
    /// kernel's bits, and restructured as the schedule says.
    pub graph: Graph,
    /// Those of the program as it is written.
    flops: Option<f64>,
    pub options: Options,
    schedule: Schedule,
    pub nest: Nest,
}

impl Session {
    pub fn new(request: &ProgramRequest, machine: Machine) -> Result<Session> {
        let (program, graph) = request.check()?;
        Session::of(request, machine, program, graph)
    }

    fn of(request: &ProgramRequest, machine: Machine, program: Program, graph: Graph) -> Result<Session> {
        let threads = request.threads.max(1);
        let options = Options { scheduled: true, threads, strict: false, machine };
        let (flops, sizes, graph) = (flops(&graph), settable_sizes(&graph), program.opened(graph)?);
        let schedule = compile::propose(&graph, &options, &[])?.schedule;
        let nest = compile::lower(&graph, &schedule, &options)?;
        let mut pipeline = Pipeline::new(&graph)?;
        if machine.relaxed_simd {
            nest::fuse_multiply_adds(&mut pipeline);
        }
        pipeline.restructure(&schedule)?;
        let stages = pipeline.stages.into_iter().map(|scheduled| scheduled.stage).collect();
        let graph = Graph { exprs: pipeline.exprs, tensors: pipeline.tensors, stages, ..graph };
        graph.exprs.set_sizes(&sizes);
        Ok(Session { source: Source::new(&request.source), program, graph, flops, options, schedule, nest })
    }

    fn fuses_multiply_add(&self) -> bool {
        self.options.machine.fused_multiply_add
    }

    pub fn inputs(&self, given: &dyn Fn(&str) -> Option<Vec<u8>>) -> Result<Vec<(TensorId, Vec<u8>)>> {
        inputs(&self.program, &self.graph, given)
    }
}

/// For each input, the bytes that are `given` for its name, or else the sample that the package makes by default.
pub fn inputs(
    program: &Program,
    graph: &Graph,
    given: &dyn Fn(&str) -> Option<Vec<u8>>,
) -> Result<Vec<(TensorId, Vec<u8>)>> {
    let mut inputs = Vec::new();
    for (id, tensor) in graph.tensors.iter().enumerate() {
        if matches!(tensor.role, Role::Input { .. } | Role::Output { adds: true }) {
            let bytes = given(&tensor.name).filter(|bytes| bytes.len() as i64 == tensor.bytes());
            inputs.push((TensorId(id), bytes.map_or_else(|| program.sample(graph, TensorId(id), 0), Ok)?));
        }
    }
    Ok(inputs)
}

fn extents(axes: &[Axis]) -> Vec<i64> {
    axes.iter().map(|axis| axis.extent.value()).collect()
}
