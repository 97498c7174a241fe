//! What the playground shows of a program: its outline, a trace of its nest, and how one element was folded.
//!
//! The reports serialize to the types of www/src/engine/protocol.ts.

mod definitions;
mod evaluate;
mod fold;
mod lowering;
mod machine;
mod memory;
mod needs;
mod notes;
mod outline;
mod plan;
mod report;
mod sections;
mod sizes;
mod spots;
mod trace;

use serde::{Serialize, Serializer};

pub use self::fold::{Fold, Followed, Part, PartKind, Window};
pub use self::lowering::lowering;
pub use self::notes::builtins;
pub use self::report::{Analysis, analyze};
pub use self::sections::{alone, sections};
pub use self::sizes::{Budget, flops, work};
pub use self::spots::{Spots, spot_values};
pub use self::trace::{Counts, Trace, trace};
use crate::auto::Knobs;
use crate::compile::{self, Options};
use crate::diagnostic::{Result, Span};
use crate::ir::{Axis, DType, Graph, Role, Scalar, TensorId};
use crate::nest::{self, Nest};
use crate::program::Program;
use crate::schedule::{Pipeline, Schedule};

/// For a size that only a real input would set.
const DEFAULT_SIZE: i64 = 48;

#[derive(Clone)]
pub struct Request {
    pub source: String,
    pub sizes: sizes::Sizes,
    pub threads: u32,
}

/// What the engine that runs the kernel can do.
#[derive(Clone, Copy)]
pub struct Engine {
    pub has_relaxed_simd: bool,
    /// Whether its relaxed multiply-add rounds once. It need not.
    pub fuses: bool,
}

impl Request {
    /// A number for every size that can be set.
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

    /// Sizes at which the program keeps to a budget, as nearly as it can.
    pub fn sizes_within(&self, budget: Budget) -> Result<sizes::Sizes> {
        let (program, graph) = self.check()?;
        Ok(sizes::within(&program, &graph, budget))
    }
}

/// A program as far as its scheduled nest. Making the module would double the wait after a keystroke.
pub struct Session {
    source: Source,
    program: Program,
    pub graph: Graph,
    pub options: Options,
    schedule: Schedule,
    pub nest: Nest,
    fuses: bool,
}

impl Session {
    pub fn new(request: &Request, engine: Engine) -> Result<Session> {
        let (program, graph) = request.check()?;
        Session::of(request, engine, program, graph)
    }

    fn of(request: &Request, engine: Engine, program: Program, graph: Graph) -> Result<Session> {
        let threads = request.threads.max(1);
        let options = Options { scheduled: true, threads, strict: false, relaxed_simd: engine.has_relaxed_simd };
        let schedule = compile::choose_schedule(&graph, &options, Knobs::default())?;
        let nest = compile::lower(&graph, &schedule, &options)?;
        let fuses = engine.has_relaxed_simd && engine.fuses;
        Ok(Session { source: Source::new(&request.source), program, graph, options, schedule, nest, fuses })
    }

    /// The graph with the multiply-adds that the kernel has, so that a definition gives the kernel's own bits.
    fn fused_graph(&self) -> Result<Graph> {
        let mut pipeline = Pipeline::new(&self.graph)?;
        if self.options.relaxed_simd {
            nest::fuse_multiply_adds(&mut pipeline);
        }
        let stages = pipeline.stages.into_iter().map(|scheduled| scheduled.stage).collect();
        Ok(Graph { exprs: pipeline.exprs, tensors: pipeline.tensors, stages, ..Graph::default() })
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
            let own = given(&tensor.name).filter(|bytes| bytes.len() as i64 == tensor.bytes());
            inputs.push((TensorId(id), own.map_or_else(|| program.sample(graph, TensorId(id), 0), Ok)?));
        }
    }
    Ok(inputs)
}

/// A span as an editor counts it, in UTF-16 units.
type Place = [u32; 2];

struct Source {
    text: String,
    /// After each character of several bytes: the offset, and by how much bytes have outrun units until there.
    surplus: Vec<(u32, u32)>,
}

impl Source {
    fn new(text: &str) -> Source {
        let wide = text.char_indices().filter(|(_, letter)| !letter.is_ascii());
        let surplus = wide.scan(0, |surplus, (at, letter)| {
            *surplus += (letter.len_utf8() - letter.len_utf16()) as u32;
            Some(((at + letter.len_utf8()) as u32, *surplus))
        });
        Source { text: text.into(), surplus: surplus.collect() }
    }

    fn place(&self, span: Span) -> Option<Place> {
        let units = |offset: u32| {
            let passed = &self.surplus[..self.surplus.partition_point(|&(end, _)| end <= offset)];
            offset - passed.last().map_or(0, |&(_, surplus)| surplus)
        };
        (span != Span::NONE).then(|| [span.start, span.end].map(units))
    }

    fn slice(&self, span: Span) -> &str {
        self.text.get(span.start as usize..span.end as usize).unwrap_or_default()
    }
}

/// A scalar that serializes as text, since JSON has neither NaN nor integers of 64 bits.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Value(pub Scalar);

impl std::fmt::Display for Value {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        match self.0.dtype() {
            DType::Bool => write!(out, "{}", self.0.as_i64() != 0),
            dtype if dtype.is_integer() => write!(out, "{}", self.0.as_i64()),
            _ if self.0.as_f64().is_nan() => write!(out, "nan"),
            _ => write!(out, "{:?}", self.0.as_f64()),
        }
    }
}

impl Serialize for Value {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

fn values(scalars: &[Scalar]) -> Vec<Value> {
    scalars.iter().copied().map(Value).collect()
}

fn extents(axes: &[Axis]) -> Vec<i64> {
    axes.iter().map(|axis| axis.extent).collect()
}
