//! All that the page shows of a program without running it.

use rustc_hash::FxHashSet;
use serde::Serialize;

use super::definitions::{loads_of, producers};
use super::notes::{Note, notes};
use super::outline::Outline;
use super::plan::Plan;
use super::{Engine, Place, Request, Session, Source, extents, flops};
use crate::diagnostic::Diagnostic;
use crate::ir::{Role, StageId, Tensor};
use crate::program::Program;
use crate::support::sorting::Order;
use crate::{auto, schedule};

#[derive(Serialize)]
pub struct Analysis {
    pub problems: Vec<Problem>,
    pub sizes: Vec<Size>,
    pub compiled: Option<Compiled>,
}

#[derive(Serialize)]
pub struct Problem {
    pub severity: &'static str,
    pub kind: &'static str,
    pub message: String,
    pub hint: Option<String>,
    pub span: Option<Place>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Size {
    name: String,
    value: i64,
    is_formula: bool,
}

#[derive(Serialize)]
pub struct Compiled {
    sizes: Vec<Size>,
    tensors: Vec<TensorInfo>,
    stages: Vec<StageInfo>,
    nest: Outline,
    blocks: Vec<Block>,
    notes: Vec<Note>,
    flops: Option<f64>,
}

#[derive(Serialize)]
pub struct TensorInfo {
    pub name: String,
    dtype: &'static str,
    pub shape: Vec<i64>,
    bytes: i64,
    role: &'static str,
    span: Option<Place>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct StageInfo {
    name: String,
    span: Option<Place>,
    axes: Vec<String>,
    shape: Vec<i64>,
    results: Vec<String>,
    reads: Vec<String>,
    reducer: Option<String>,
    is_inlined: bool,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Block {
    stage: String,
    is_automatic: bool,
    /// Whether it only inlines a view, as plain loops do too.
    is_view: bool,
    directives: Vec<Directive>,
}

#[derive(Serialize)]
struct Directive {
    name: String,
    text: String,
    span: Option<Place>,
    reason: Option<String>,
}

pub fn analyze(request: &Request, engine: Engine) -> Analysis {
    let source = Source::new(&request.source);
    let problem = |severity, found: &Diagnostic| Problem {
        severity,
        kind: found.kind.name(),
        message: found.message.clone(),
        hint: found.hint.clone(),
        span: source.place(found.span),
    };
    let program = match Program::parse(&request.source) {
        Ok(program) => program,
        Err(errors) => {
            let problems = errors.iter().map(|error| problem("error", error)).collect();
            return Analysis { problems, sizes: Vec::new(), compiled: None };
        }
    };
    let given = request.sizes_for(&program);
    let session = program.check(&given, &[]).and_then(|graph| Session::of(request, engine, program, graph));
    let sizes = given.into_iter().map(|(name, value)| Size { name, value, is_formula: false }).collect();
    match session {
        Ok(session) => {
            let problems = session.graph.warnings.iter().map(|warning| problem("warning", warning)).collect();
            Analysis { problems, sizes, compiled: Some(Compiled::of(&session)) }
        }
        Err(error) => Analysis { problems: vec![problem("error", &error)], sizes, compiled: None },
    }
}

impl TensorInfo {
    pub fn of(session: &Session, tensor: &Tensor) -> TensorInfo {
        TensorInfo {
            name: tensor.name.clone(),
            dtype: tensor.dtype.name(),
            shape: tensor.shape.clone(),
            bytes: tensor.bytes(),
            role: match tensor.role {
                Role::Input { .. } => "input",
                Role::Output { .. } => "output",
                Role::Constant(_) => "constant",
                Role::Temporary => "temporary",
                Role::Kept => "kept",
            },
            span: session.source.place(tensor.span),
        }
    }
}

impl Compiled {
    pub fn of(session: &Session) -> Compiled {
        let graph = &session.graph;
        let plan = Plan::new(graph, &session.nest);
        let size =
            |size: &crate::ir::Size| Size { name: size.name.clone(), value: size.value, is_formula: size.is_formula };
        Compiled {
            sizes: graph.sizes.iter().map(size).collect(),
            tensors: graph.tensors.iter().map(|tensor| TensorInfo::of(session, tensor)).collect(),
            stages: stages(session, &plan),
            nest: Outline::of(session, &plan),
            blocks: blocks(session),
            notes: notes(session),
            flops: flops(graph),
        }
    }
}

fn stages(session: &Session, plan: &Plan) -> Vec<StageInfo> {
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
            span: session.source.place(stage.span),
            axes: stage.axes.iter().map(|axis| graph.exprs.var_name(axis.var).into()).collect(),
            shape: extents(&stage.axes),
            results: stage.results.iter().map(|(tensor, _)| graph.tensors[tensor.0].name.clone()).collect(),
            reads,
            reducer: stage.reduction.as_ref().map(|fold| fold.reducer.clone()),
            is_inlined: plan.is_inlined(graph, StageId(id)),
        });
    }
    stages
}

fn blocks(session: &Session) -> Vec<Block> {
    let directive = |step: &schedule::ScheduleStep| {
        let text = step.directive.to_string();
        Directive {
            name: text.split('(').next().unwrap_or_default().into(),
            text,
            span: session.source.place(step.span),
            reason: Some(step.reason.clone()).filter(|reason| !reason.is_empty()),
        }
    };
    let plain = auto::plain(&session.graph).unwrap_or_default();
    let views: FxHashSet<&str> = plain.steps().map(|(block, _)| &*block.stage).collect();
    let blocks = session.schedule.blocks.iter().map(|block| Block {
        stage: block.stage.clone(),
        is_automatic: block.is_automatic(),
        is_view: views.contains(&*block.stage)
            && matches!(&block.steps[..], [step] if matches!(step.directive, schedule::Directive::Inline)),
        directives: block.steps.iter().map(directive).collect(),
    });
    blocks.collect()
}
