//! What the editor says about a name: on hover, and in completion. Backticks set off code.

use serde::Serialize;

use super::{Place, Session, Value};
use crate::check::{self, Category};
use crate::ir::{Meaning, Mention};
use crate::schedule::DIRECTIVES;

#[derive(Serialize)]
pub struct Note {
    span: Place,
    text: String,
}

#[derive(Serialize)]
pub struct Builtin {
    name: &'static str,
    kind: &'static str,
    signature: String,
    help: &'static str,
}

pub fn builtins() -> Vec<Builtin> {
    let functions = check::Builtin::all().map(|builtin| {
        let kind = if builtin.category == Category::Reduction { "reduction" } else { "function" };
        Builtin { name: builtin.name, kind, signature: builtin.signature(), help: builtin.help }
    });
    let directives = DIRECTIVES.iter().map(|&(name, example, help)| Builtin {
        name,
        kind: "directive",
        signature: example.into(),
        help,
    });
    functions.chain(directives).collect()
}

pub fn notes(session: &Session) -> Vec<Note> {
    let note =
        |mention: &Mention| Some(Note { span: session.source.place(mention.span)?, text: text(session, mention) });
    session.graph.mentions.iter().filter_map(note).collect()
}

fn text(session: &Session, mention: &Mention) -> String {
    let name = session.source.slice(mention.span);
    match &mention.meaning {
        Meaning::Tensor { dtype, shape, is_weak } => {
            let shape = if shape.is_empty() { String::new() } else { format!("{shape:?}") };
            let weakness = if *is_weak { ", and weak: it takes the dtype of what it meets" } else { "" };
            format!("`{name}` is `{}{shape}`{weakness}.", dtype.name())
        }
        Meaning::Number(value) => format!("`{name}` is {}.", Value(*value)),
        Meaning::Index { extent, source } => match session.source.slice(*source) {
            "" => format!("`{name}` is an index. Its extent is {extent}."),
            source => format!("`{name}` is an index. It takes its extent, {extent}, from `{source}`."),
        },
    }
}
