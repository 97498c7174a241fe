//! Reports how the scheduled nest becomes a module: the nest after each pass, and the source of each instruction.
//!
//! With this, pointing at a loop or at `sqrt(A[i, j])` in the playground highlights its instructions, and the reverse.
//!
//! The back end records for each instruction the label of its loop and the name of its statement's stage. Those are
//! not unique: the copies of a loop share a label, and the statements of a stage share its name. But both are held in
//! an `Rc`, which the passes clone. So each loop and statement first gets an allocation of its own, and an instruction
//! is then matched to them by pointer.

use std::rc::Rc;

use serde::Serialize;

use super::numbered::{NumberedNest, NumberedStmt, Statement};
use super::{EditorSpan, Session};
use crate::diagnostic::{Result, Span};
use crate::nest::{Label, Nest, Stmt};

#[derive(Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(rename_all = "camelCase")]
pub struct Lowering {
    /// The printed nest after each pass.
    pub passes: Vec<Pass>,
    pub wasm: Vec<u8>,
    pub memory_bytes: u32,
    pub origins: Vec<Origin>,
}

#[derive(Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct Pass {
    pub name: String,
    pub text: String,
}

/// Consecutive instructions that have the same source.
#[derive(Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct Origin {
    /// Their start and end, as offsets into the module.
    pub bytes: [u32; 2],
    pub span: Option<EditorSpan>,
    /// The id in the scheduled nest of the innermost loop around them that is still a loop in the module.
    pub within: Option<u32>,
    /// The id of their statement. Instructions that control a loop belong to none.
    pub statement: Option<u32>,
}

pub fn lowering(session: &Session) -> Result<Lowering> {
    let nest = with_unique_pointers(&session.nest);
    let mut passes = Vec::new();
    let module = crate::compile::emit(&nest, &session.options, &mut |name, nest| {
        passes.push(Pass { name: name.into(), text: nest.to_string() });
    })?;
    let numbered = NumberedNest::new(&session.graph, &nest);
    let mut labels = Vec::new();
    [&numbered.prepare, &numbered.run].into_iter().for_each(|items| add_labels(items, &mut labels));
    // An expression that lowering creates inherits the span that was checked last, which may be a directive's argument.
    let calls = || session.graph.blocks.iter().flat_map(|block| &block.calls);
    let is_in_directive = |span: Span| calls().any(|call| (call.span.start..call.span.end).contains(&span.start));
    let origins = module.origins.iter().map(|origin| {
        let is_enclosing = |label| origin.label.as_ref().is_some_and(|enclosing| Rc::ptr_eq(enclosing, label));
        let is_source = |statement: &&Statement| {
            origin.stage.as_ref().is_some_and(|stage| Rc::ptr_eq(stage, &statement.assign.stage))
        };
        Origin {
            bytes: [origin.bytes.start, origin.bytes.end],
            span: session.source.editor_span(origin.span).filter(|_| !is_in_directive(origin.span)),
            within: labels.iter().find(|(_, label)| is_enclosing(label)).map(|(id, _)| *id),
            statement: numbered.statements.iter().find(is_source).map(|statement| statement.id),
        }
    });
    Ok(Lowering { passes, origins: origins.collect(), memory_bytes: module.memory_bytes, wasm: module.bytes })
}

/// A copy of the nest in which no two loops share the `Rc` of a label, and no two statements that of a stage's name.
fn with_unique_pointers(nest: &Nest) -> Nest {
    let mut nest = nest.clone();
    for list in [&mut nest.prepare, &mut nest.run] {
        Stmt::edit_all(list, &mut |stmt| match stmt {
            Stmt::Loop(for_loop) => for_loop.label = Rc::new(Label::clone(&for_loop.label)),
            Stmt::Assign(assign) => assign.stage = Rc::from(&*assign.stage),
            _ => {}
        });
    }
    nest
}

/// Collects the id and the label of every loop.
fn add_labels<'a>(items: &[NumberedStmt<'a>], labels: &mut Vec<(u32, &'a Rc<Label>)>) {
    for item in items {
        match item {
            NumberedStmt::Loop(for_loop) => {
                labels.push((for_loop.id, &for_loop.header.label));
                add_labels(&for_loop.body, labels);
            }
            NumberedStmt::If(_, _, body) => add_labels(body, labels),
            NumberedStmt::Alloc(_) | NumberedStmt::Swap(..) | NumberedStmt::Assign(_) => {}
        }
    }
}
