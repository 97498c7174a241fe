//! The texts that the editor shows for a name, on hover and in completion. Backticks in them mark code.

use serde::Serialize;

use super::{EditorSpan, ScalarText, Session};
use crate::check::{self, Category};
use crate::ir::{Meaning, Mention};
use crate::schedule::DIRECTIVES;

/// The text to show when the pointer is over a span. Backticks mark code.
#[derive(Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct Note {
    span: EditorSpan,
    text: String,
}

/// A name that the editor can complete.
#[derive(Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct Builtin {
    name: &'static str,
    kind: BuiltinKind,
    signature: String,
    help: &'static str,
}

#[derive(Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(rename_all = "camelCase")]
enum BuiltinKind {
    Function,
    Reduction,
    Directive,
}

pub fn builtins() -> Vec<Builtin> {
    let functions = check::Builtin::all().map(|builtin| {
        let kind = if builtin.category == Category::Reduction { BuiltinKind::Reduction } else { BuiltinKind::Function };
        Builtin { name: builtin.name, kind, signature: builtin.signature(), help: builtin.help }
    });
    let directives = DIRECTIVES.iter().map(|&(name, example, help)| Builtin {
        name,
        kind: BuiltinKind::Directive,
        signature: example.into(),
        help,
    });
    functions.chain(directives).collect()
}

pub fn notes(session: &Session) -> Vec<Note> {
    let note = |mention: &Mention| {
        Some(Note { span: session.source.editor_span(mention.span)?, text: text(session, mention) })
    };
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
        Meaning::Number(value) => format!("`{name}` is {}.", ScalarText(*value)),
        Meaning::Index { extent, source } => match session.source.slice(*source) {
            "" => format!("`{name}` is an index. Its extent is {extent}."),
            source => format!("`{name}` is an index. It takes its extent, {extent}, from `{source}`."),
        },
    }
}
