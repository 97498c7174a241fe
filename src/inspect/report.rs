//! Everything that the page shows of a program without running it. This is computed after every edit.

use rustc_hash::FxHashSet;
use serde::Serialize;

use super::definitions::{loads_of, producers};
use super::nest_view::NestView;
use super::notes::{Note, notes};
use super::numbered::NumberedNest;
use super::{EditorSpan, ProgramRequest, Session, Source, extents};
use crate::diagnostic::Diagnostic;
use crate::ir::{DType, Role, StageId, Tensor, values_of};
use crate::machine::Machine;
use crate::program::Program;
use crate::support::sorting::Order;
use crate::{auto, schedule};

#[derive(Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct Analysis {
    pub problems: Vec<Problem>,
    /// These are known even for some programs that do not compile, so that a bad size can be corrected where it was
    /// set.
    pub sizes: Vec<Size>,
    pub compiled: Option<Compiled>,
}

#[derive(Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(rename_all = "camelCase")]
pub enum Severity {
    Error,
    Warning,
}

#[derive(Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct Problem {
    pub severity: Severity,
    pub kind: &'static str,
    pub message: String,
    pub hint: Option<String>,
    pub span: Option<EditorSpan>,
}

#[derive(Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(rename_all = "camelCase")]
pub struct Size {
    name: String,
    value: i64,
    /// Whether it is computed from other sizes, and so cannot be set.
    is_formula: bool,
}

#[derive(Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct Compiled {
    sizes: Vec<Size>,
    tensors: Vec<TensorInfo>,
    stages: Vec<StageInfo>,
    nest: NestView,
    blocks: Vec<ScheduleBlock>,
    notes: Vec<Note>,
    /// The float operations of one run, unless their number depends on the data.
    flops: Option<f64>,
}

#[derive(Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(rename_all = "camelCase")]
enum TensorRole {
    Input,
    Output,
    Constant,
    Temporary,
    /// Filled once by `prepare`, and read by every run.
    Kept,
    /// Keeps its value from one run to the next.
    State,
}

#[derive(Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct TensorInfo {
    pub name: String,
    dtype: DType,
    pub shape: Vec<i64>,
    /// The extents as formulas, if any depends on an open size.
    formulas: Option<Vec<String>>,
    bytes: i64,
    role: TensorRole,
    span: Option<EditorSpan>,
}

#[derive(Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(rename_all = "camelCase")]
struct StageInfo {
    name: String,
    span: Option<EditorSpan>,
    axes: Vec<String>,
    shape: Vec<i64>,
    results: Vec<String>,
    /// The inputs and stages that its definition reads.
    reads: Vec<String>,
    reducer: Option<String>,
    is_inlined: bool,
}

/// The directives of one stage.
#[derive(Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(rename_all = "camelCase")]
struct ScheduleBlock {
    stage: String,
    is_automatic: bool,
    /// Whether it only inlines a view, such as a transpose, which happens under plain loops too.
    is_view: bool,
    directives: Vec<Directive>,
    /// The loops that the automatic schedule rated second, and why they lost.
    runner_up: Option<String>,
}

#[derive(Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
struct Directive {
    name: String,
    text: String,
    span: Option<EditorSpan>,
    /// Why the automatic schedule chose it.
    reason: Option<String>,
}

pub fn analyze(request: &ProgramRequest, machine: Machine) -> Analysis {
    let source = Source::new(&request.source);
    let problem = |severity, found: &Diagnostic| Problem {
        severity,
        kind: found.kind.name(),
        message: found.message.clone(),
        hint: found.hint.clone(),
        span: source.editor_span(found.span),
    };
    let program = match Program::parse(&request.source) {
        Ok(program) => program,
        Err(errors) => {
            let problems = errors.iter().map(|error| problem(Severity::Error, error)).collect();
            return Analysis { problems, sizes: Vec::new(), compiled: None };
        }
    };
    let given = request.sizes_for(&program);
    let session = program.check(&given, &[]).and_then(|graph| Session::of(request, machine, program, graph));
    let sizes = given.into_iter().map(|(name, value)| Size { name, value, is_formula: false }).collect();
    match session {
        Ok(session) => {
            let problems = session.graph.warnings.iter().map(|warning| problem(Severity::Warning, warning)).collect();
            Analysis { problems, sizes, compiled: Some(Compiled::of(&session)) }
        }
        Err(error) => Analysis { problems: vec![problem(Severity::Error, &error)], sizes, compiled: None },
    }
}

impl TensorInfo {
    pub fn of(session: &Session, tensor: &Tensor) -> TensorInfo {
        TensorInfo {
            name: tensor.name.clone(),
            dtype: tensor.dtype,
            shape: values_of(&tensor.shape),
            formulas: (tensor.shape.iter().any(|extent| extent.as_constant().is_none()))
                .then(|| tensor.shape.iter().map(ToString::to_string).collect()),
            bytes: tensor.bytes(),
            role: match tensor.role {
                Role::Input { .. } => TensorRole::Input,
                Role::Output { .. } => TensorRole::Output,
                Role::Constant(_) => TensorRole::Constant,
                Role::Temporary | Role::Version | Role::Swapped => TensorRole::Temporary,
                Role::State { .. } => TensorRole::State,
                Role::Kept => TensorRole::Kept,
            },
            span: session.source.editor_span(tensor.span),
        }
    }
}

impl Compiled {
    pub fn of(session: &Session) -> Compiled {
        let graph = &session.graph;
        let numbered = NumberedNest::new(graph, &session.nest);
        let size = |size: &crate::ir::Size| Size {
            name: size.name.clone(),
            value: size.value.pinned().constant(),
            is_formula: size.is_formula,
        };
        Compiled {
            sizes: graph.sizes.iter().map(size).collect(),
            tensors: graph.tensors.iter().map(|tensor| TensorInfo::of(session, tensor)).collect(),
            stages: stages(session, &numbered),
            nest: NestView::of(session, &numbered),
            blocks: blocks(session),
            notes: notes(session),
            flops: session.flops,
        }
    }
}

fn stages(session: &Session, numbered: &NumberedNest) -> Vec<StageInfo> {
    let graph = &session.graph;
    let producers = producers(graph);
    let mut stages = Vec::new();
    for (id, stage) in graph.stages.iter().enumerate() {
        let name_of = |(tensor, _): (crate::ir::TensorId, _)| match producers[tensor.0] {
            Some(producer) => (producer.0 != id).then(|| graph.stages[producer.0].name.clone()),
            None => Some(graph.tensors[tensor.0].name.clone()),
        };
        let mut reads: Vec<String> = loads_of(&graph.exprs, stage).into_iter().filter_map(name_of).collect();
        reads.order_distinct();
        stages.push(StageInfo {
            name: stage.name.clone(),
            span: session.source.editor_span(stage.span),
            axes: stage.axes.iter().map(|axis| graph.exprs.var_name(axis.var).into()).collect(),
            shape: extents(&stage.axes),
            results: stage.results.iter().map(|(tensor, _)| graph.tensors[tensor.0].name.clone()).collect(),
            reads,
            reducer: stage
                .reduction
                .as_ref()
                .filter(|_| stage.sorts().is_none())
                .map(|reduction| reduction.reducer.clone()),
            is_inlined: numbered.is_inlined(graph, StageId(id)),
        });
    }
    stages
}

fn blocks(session: &Session) -> Vec<ScheduleBlock> {
    let directive = |step: &schedule::ScheduleStep| {
        let text = step.directive.to_string();
        Directive {
            name: text.split('(').next().expect("a split has a first piece").into(),
            text,
            span: session.source.editor_span(step.span),
            reason: Some(step.reason.clone()).filter(|reason| !reason.is_empty()),
        }
    };
    let plain = auto::plain(&session.graph).unwrap_or_default();
    let views: FxHashSet<&str> = plain.steps().map(|(block, _)| &*block.stage).collect();
    let blocks = session.schedule.blocks.iter().map(|block| ScheduleBlock {
        stage: block.stage.clone(),
        is_automatic: block.is_automatic(),
        is_view: views.contains(&*block.stage)
            && matches!(&block.steps[..], [step] if matches!(step.directive, schedule::Directive::Inline)),
        directives: block.steps.iter().map(directive).collect(),
        runner_up: session.schedule.runners_up.get(&block.stage).cloned(),
    });
    blocks.collect()
}
