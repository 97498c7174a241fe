//! The way from the scheduled nest to the module: the nest after each pass, and where each instruction came from.

use std::rc::Rc;

use serde::Serialize;

use super::plan::{Item, Plan, Statement};
use super::{Place, Session};
use crate::diagnostic::{Result, Span};
use crate::nest::{Label, Stmt};

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Lowering {
    pub passes: Vec<Pass>,
    pub wasm: Vec<u8>,
    pub memory_bytes: u32,
    pub origins: Vec<Origin>,
}

#[derive(Serialize)]
pub struct Pass {
    pub name: String,
    pub text: String,
}

/// A run of instructions that has one source.
#[derive(Serialize)]
pub struct Origin {
    /// Offsets into the module.
    pub bytes: [u32; 2],
    pub span: Option<Place>,
    /// The innermost loop around it that is still a loop, by its id in the scheduled nest.
    pub within: Option<u32>,
    /// The id of the statement that it belongs to. The control of loops belongs to none.
    pub statement: Option<u32>,
}

pub fn lowering(session: &Session) -> Result<Lowering> {
    // Copies of a loop share a label, and statements the name of their stage. Each gets an `Rc` of its own, which the
    // passes carry along, for the instructions to tell them apart.
    let mut nest = session.nest.clone();
    for list in [&mut nest.prepare, &mut nest.run] {
        Stmt::edit_all(list, &mut |stmt| match stmt {
            Stmt::Loop(each) => each.label = Rc::new(Label::clone(&each.label)),
            Stmt::Assign(assign) => assign.stage = Rc::from(&*assign.stage),
            _ => {}
        });
    }
    let mut passes = Vec::new();
    let module = crate::compile::emit(&nest, &session.options, &mut |name, nest| {
        passes.push(Pass { name: name.into(), text: nest.to_string() });
    })?;
    let plan = Plan::new(&session.graph, &nest);
    let mut labels = Vec::new();
    [&plan.prepare, &plan.run].into_iter().for_each(|items| add_labels(items, &mut labels));
    // What lowering adds takes the place that was checked last, which may be a directive's number.
    let calls = || session.graph.blocks.iter().flat_map(|block| &block.calls);
    let is_in_directive = |span: Span| calls().any(|call| (call.span.start..call.span.end).contains(&span.start));
    let origins = module.origins.iter().map(|origin| {
        let is_own = |label| origin.label.as_ref().is_some_and(|own| Rc::ptr_eq(own, label));
        let is_source = |statement: &&Statement| {
            origin.stage.as_ref().is_some_and(|stage| Rc::ptr_eq(stage, &statement.assign.stage))
        };
        Origin {
            bytes: [origin.bytes.start, origin.bytes.end],
            span: session.source.place(origin.span).filter(|_| !is_in_directive(origin.span)),
            within: labels.iter().find(|(_, label)| is_own(label)).map(|(id, _)| *id),
            statement: plan.statements.iter().find(is_source).map(|statement| statement.id),
        }
    });
    Ok(Lowering { passes, origins: origins.collect(), memory_bytes: module.memory_bytes, wasm: module.bytes })
}

fn add_labels<'a>(items: &[Item<'a>], labels: &mut Vec<(u32, &'a Rc<Label>)>) {
    for item in items {
        match item {
            Item::Loop(planned) => {
                labels.push((planned.id, &planned.header.label));
                add_labels(&planned.body, labels);
            }
            Item::If(_, _, body) => add_labels(body, labels),
            Item::Alloc(_) | Item::Assign(_) => {}
        }
    }
}
