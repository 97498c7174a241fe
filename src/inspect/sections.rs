//! Cuts a run into *sections*, one for each stage that is stored whole, so that each can be timed separately.
//!
//! If `a` is computed inside the loops of `b`, and `Y` reads `b`, there are two sections: `b`, with `a` inside it, and
//! `Y`. To time `Y`, [`isolate_section`] makes a nest that computes `b` once in `prepare`, and only `Y` in `run`.

use std::ops::Range;

use serde::Serialize;

use crate::ir::{Exprs, Node, Role, TensorId};
use crate::nest::{Nest, Stmt};

/// The part of a run that computes one stage that is stored whole.
#[derive(Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct Section {
    pub stage: String,
    /// The other stages that are computed inside its loops.
    pub inside: Vec<String>,
    /// Its top-level statements in the nest's `run`.
    #[serde(skip)]
    statements: Range<usize>,
}

/// Its statements then change what they read, so none of them can be run again and again by itself.
fn has_variables(nest: &Nest) -> bool {
    nest.homes.iter().enumerate().any(|(tensor, home)| home.0 != tensor)
}

pub fn sections(nest: &Nest) -> Vec<Section> {
    let mut sections: Vec<Section> = Vec::new();
    for (at, root) in nest.run.iter().enumerate() {
        let mut stages = Vec::new();
        Stmt::visit_all(std::slice::from_ref(root), &mut |stmt| {
            if let Stmt::Assign(assign) = stmt {
                stages.push(assign.stage.to_string());
            }
        });
        // A stage's own statements come after those of the stages that it reads.
        let Some(stage) = stages.pop() else { continue };
        stages.push(stage.clone());
        if sections.last().is_none_or(|last| last.stage != stage && !has_variables(nest)) {
            sections.push(Section { stage, inside: Vec::new(), statements: at..at });
        }
        let section = sections.last_mut().expect("the stage has a section by now");
        section.statements.end = at + 1;
        for other in stages {
            if other != section.stage && !section.inside.contains(&other) {
                section.inside.push(other);
            }
        }
    }
    sections
}

/// A nest that runs only this section. The earlier ones move to `prepare`, so that it still reads real values.
/// The first `tensor_count` buffers are the program's tensors.
pub fn isolate_section(nest: &Nest, tensor_count: usize, section: &Section) -> Nest {
    if has_variables(nest) {
        return nest.clone();
    }
    let Range { start, end } = section.statements;
    let [before, during, after] = [&nest.run[..start], &nest.run[start..end], &nest.run[end..]]
        .map(|list| touched(list, &nest.exprs, nest.buffers.len()));
    let mut isolated = Nest { run: Vec::new(), ..nest.clone() };
    for (at, stmt) in nest.run[..end].iter().enumerate() {
        match *stmt {
            // As an output, the buffer lasts from `prepare` to `run`, and no store to it is removed as dead.
            Stmt::Alloc(TensorId(id)) if during[id] && (before[id] || after[id] || id < tensor_count) => {
                isolated.buffers[id].role = Role::Output { adds: false };
            }
            Stmt::Alloc(TensorId(id)) if during[id] => isolated.run.push(stmt.clone()),
            Stmt::Alloc(TensorId(id)) if !before[id] => {}
            _ if at < start => isolated.prepare.push(stmt.clone()),
            _ => isolated.run.push(stmt.clone()),
        }
    }
    isolated
}

/// For each buffer, whether these statements load from it or store to it.
fn touched(list: &[Stmt], exprs: &Exprs, buffers: usize) -> Vec<bool> {
    let mut touched = vec![false; buffers];
    Stmt::visit_all(list, &mut |stmt| {
        if let Stmt::Assign(assign) = stmt {
            assign.stores.iter().for_each(|store| touched[store.buffer.0] = true);
        }
    });
    for id in Stmt::nodes(list, exprs) {
        if let Node::Load(buffer, _) = exprs.node(id) {
            touched[buffer.0] = true;
        }
    }
    touched
}
