//! The scheduled nest as a tree, which the page draws as nested blocks.

use serde::Serialize;

use super::numbered::{NumberedLoop, NumberedNest, NumberedStmt};
use super::report::TensorInfo;
use super::{EditorSpan, Session};
use crate::ir::Role;
use crate::nest::{self, Ink, Printer, Purpose, Unroll};

#[derive(Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct NestView {
    /// What runs only once, for fixed inputs and tables.
    prepare: Vec<NestNode>,
    run: Vec<NestNode>,
    /// The whole nest, printed.
    text: String,
}

/// Other reports refer to a loop, a condition or a statement by its `id`.
#[derive(Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(tag = "type", rename_all = "camelCase")]
enum NestNode {
    Buffer(TensorInfo),
    Loop(Box<LoopInfo>),
    If {
        id: u32,
        condition: Vec<Piece>,
        body: Vec<NestNode>,
    },
    /// Two buffers exchange their memory.
    Swap {
        id: u32,
        buffers: [String; 2],
    },
    Statement {
        id: u32,
        stage: String,
        purpose: StatementPurpose,
        pieces: Vec<Piece>,
        span: Option<EditorSpan>,
    },
}

#[derive(Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(rename_all = "camelCase")]
struct LoopInfo {
    id: u32,
    stage: String,
    /// The name by which directives refer to it.
    name: String,
    /// The name of its variable in statements.
    variable: String,
    /// Its largest trip count.
    extent: i64,
    /// Its bounds, unless they are 0 and `extent`.
    range: Option<String>,
    /// What is tested before each pass of a `for` with a `while`.
    condition: Option<Vec<Piece>>,
    /// Whether it is a `for` of the program, and no loop of a stage.
    is_written: bool,
    is_reduction: bool,
    is_parallel: bool,
    /// How many iterations, or vector steps, are unrolled together.
    unroll: Option<Unrolling>,
    /// How many iterations one vector step covers.
    lanes: Option<i64>,
    /// The parts of the source that made or changed it.
    spans: Vec<EditorSpan>,
    body: Vec<NestNode>,
}

#[derive(Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(rename_all = "camelCase")]
enum Unrolling {
    Full,
    #[serde(untagged)]
    By(i64),
}

#[derive(Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(rename_all = "camelCase")]
enum StatementPurpose {
    Compute,
    Init,
    Step,
    Merge,
    Finish,
    Copy,
}

/// A piece of a printed statement or condition, which the page colours by its role.
#[derive(Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
struct Piece {
    text: String,
    role: PieceRole,
}

#[derive(Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(rename_all = "camelCase")]
enum PieceRole {
    Plain,
    Read,
    Written,
}

fn pieces(printed: Vec<nest::Piece>) -> Vec<Piece> {
    let role = |ink| match ink {
        Ink::Plain => PieceRole::Plain,
        Ink::Read => PieceRole::Read,
        Ink::Written => PieceRole::Written,
    };
    printed.into_iter().map(|piece| Piece { text: piece.text, role: role(piece.ink) }).collect()
}

impl NestView {
    pub fn of(session: &Session, numbered: &NumberedNest) -> NestView {
        let nest = &session.nest;
        // No statement allocates outputs and kept buffers, so they are listed before the loops that fill them.
        let with_buffers = |is_listed: fn(&Role) -> bool, items| {
            let buffers = nest.buffers.iter().filter(|buffer| is_listed(&buffer.role));
            buffers
                .map(|buffer| NestNode::Buffer(TensorInfo::of(session, buffer)))
                .chain(nodes(session, items))
                .collect()
        };
        NestView {
            prepare: with_buffers(|role| *role == Role::Kept, &numbered.prepare),
            run: with_buffers(|role| matches!(role, Role::Output { .. } | Role::State { .. }), &numbered.run),
            text: nest.to_string(),
        }
    }
}

fn nodes(session: &Session, items: &[NumberedStmt]) -> Vec<NestNode> {
    let nest = &session.nest;
    let node = |item: &NumberedStmt| match item {
        NumberedStmt::Alloc(buffer) => NestNode::Buffer(TensorInfo::of(session, &nest.buffers[buffer.0])),
        NumberedStmt::Swap(id, buffers) => {
            NestNode::Swap { id: *id, buffers: buffers.map(|buffer| nest.buffers[buffer.0].name.clone()) }
        }
        NumberedStmt::Loop(for_loop) => NestNode::Loop(Box::new(loop_info(session, for_loop))),
        NumberedStmt::If(id, condition, body) => {
            NestNode::If { id: *id, condition: pieces(Printer::value(nest, *condition)), body: nodes(session, body) }
        }
        NumberedStmt::Assign(statement) => NestNode::Statement {
            id: statement.id,
            stage: statement.assign.stage.to_string(),
            purpose: match statement.assign.purpose {
                Purpose::Compute => StatementPurpose::Compute,
                Purpose::Init => StatementPurpose::Init,
                Purpose::Step => StatementPurpose::Step,
                Purpose::Merge => StatementPurpose::Merge,
                Purpose::Finish => StatementPurpose::Finish,
                Purpose::Copy => StatementPurpose::Copy,
            },
            pieces: pieces(
                Printer::assign(nest, statement.assign).join(&nest::Piece { text: "\n".into(), ink: Ink::Plain }),
            ),
            span: session.source.editor_span(statement.assign.span),
        },
    };
    items.iter().map(node).collect()
}

fn loop_info(session: &Session, for_loop: &NumberedLoop) -> LoopInfo {
    let (nest, header) = (&session.nest, for_loop.header);
    let is_plain = header.start.as_constant() == Some(0) && header.end.as_constant().is_some();
    LoopInfo {
        id: for_loop.id,
        stage: header.label.stage.to_string(),
        name: header.label.name.clone(),
        variable: nest.exprs.var_name(header.var).into(),
        extent: nest.exprs.pinned(&header.trips()).upper_bound().clamp(0, header.var.range.count()),
        range: (!is_plain)
            .then(|| format!("{}..{}", Printer::bound(nest, &header.start), Printer::bound(nest, &header.end))),
        condition: header.condition.map(|condition| pieces(Printer::value(nest, condition))),
        is_written: header.label.is_written,
        is_reduction: header.label.is_reduction,
        is_parallel: header.parallel,
        unroll: match header.unroll {
            Unroll::No => None,
            Unroll::By(factor) => Some(Unrolling::By(factor)),
            Unroll::Full => Some(Unrolling::Full),
        },
        lanes: header.lanes.map(|lanes| lanes.count),
        spans: header.label.spans.iter().filter_map(|&span| session.source.editor_span(span)).collect(),
        body: nodes(session, &for_loop.body),
    }
}
