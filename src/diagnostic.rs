//! Spans, and errors as data.

use std::ops::{Deref, DerefMut};

/// A pass that goes on after an error stops at this many.
pub(crate) const MAX_ERRORS: usize = 50;

const LINE_ENDS: [char; 2] = ['\n', '\r'];

/// How many characters an excerpt shows on each side of a place.
const EXCERPT_REACH: usize = 100;

fn last_line(text: &str) -> &str {
    text.rsplit(LINE_ENDS).next().unwrap_or_default().trim_start_matches('\u{feff}')
}

/// A range of bytes in the source. The default, empty at 0, stands for no place.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Span {
    pub start: u32,
    pub end: u32,
}

impl Span {
    pub const NONE: Span = Span { start: 0, end: 0 };

    /// The smallest span that covers both.
    pub fn to(self, other: Span) -> Span {
        Span { start: self.start.min(other.start), end: self.end.max(other.end) }
    }

    /// The 1-based line and column of its start, unless it is [`Span::NONE`]. Columns count code points.
    pub fn line_and_column(self, source: &str) -> Option<(usize, usize)> {
        let before = source.get(..self.start as usize).filter(|_| self != Span::NONE)?;
        let line = before.split("\r\n").map(|part| part.matches(LINE_ENDS).count() + 1).sum();
        Some((line, last_line(before).chars().count() + 1))
    }

    /// Its first line, under which carets mark it.
    fn excerpt(self, source: &str, line: usize, note: &str) -> String {
        let (before, after) = source.split_at(self.start as usize);
        let (before, after) = (last_line(before), after.split(LINE_ENDS).next().unwrap_or_default());
        let printable = |letter: char| if letter.is_control() { ' ' } else { letter };
        let hidden = before.chars().count().saturating_sub(EXCERPT_REACH);
        let mut shown = String::from(if hidden > 0 { "…" } else { "" });
        shown.extend(before.chars().skip(hidden).map(printable));
        let indent = " ".repeat(shown.chars().count());
        let visible = after.char_indices().take(EXCERPT_REACH);
        shown.extend(visible.clone().map(|(_, letter)| printable(letter)));
        shown.extend(after.chars().nth(EXCERPT_REACH).map(|_| '…'));
        let carets = "^".repeat(visible.filter(|&(at, _)| self.start + (at as u32) < self.end).count().max(1));
        let marks = format!("{indent}{carets} {note}");
        format!("\n{line:>4} | {shown}\n     | {}", marks.trim_end())
    }
}

/// What sort of thing went wrong.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Syntax,
    Name,
    Type,
    Shape,
    Schedule,
    Input,
    Runtime,
    Limit,
    Environment,
}

impl Kind {
    pub fn name(self) -> &'static str {
        match self {
            Kind::Syntax => "syntax",
            Kind::Name => "name",
            Kind::Type => "type",
            Kind::Shape => "shape",
            Kind::Schedule => "schedule",
            Kind::Input => "input",
            Kind::Runtime => "runtime",
            Kind::Limit => "limit",
            Kind::Environment => "environment",
        }
    }
}

/// An error or a warning. It is one pointer, which keeps results, stack frames and the code of every `?` small.
#[derive(Clone, Debug, PartialEq)]
pub struct Diagnostic(Box<Details>);

#[derive(Clone, Debug, PartialEq)]
pub struct Details {
    pub kind: Kind,
    pub message: String,
    /// The place at fault, or [`Span::NONE`].
    pub span: Span,
    /// Other places that explain it.
    pub labels: Vec<(Span, String)>,
    pub hint: Option<String>,
    /// If a directive is refused, the stage that it is for.
    pub stage: Option<String>,
}

pub type Result<T, E = Diagnostic> = std::result::Result<T, E>;

impl Deref for Diagnostic {
    type Target = Details;
    fn deref(&self) -> &Details {
        &self.0
    }
}

impl DerefMut for Diagnostic {
    fn deref_mut(&mut self) -> &mut Details {
        &mut self.0
    }
}

impl Diagnostic {
    pub fn new(kind: Kind, span: Span, message: impl Into<String>) -> Self {
        let message = message.into();
        Diagnostic(Box::new(Details { kind, message, span, labels: Vec::new(), hint: None, stage: None }))
    }

    pub fn hint(self, hint: impl Into<String>) -> Self {
        self.maybe_hint(Some(hint.into()))
    }

    pub(crate) fn maybe_hint(mut self, hint: Option<String>) -> Self {
        self.hint = hint;
        self
    }

    pub fn label(mut self, span: Span, text: impl Into<String>) -> Self {
        self.labels.push((span, text.into()));
        self
    }

    /// The message, the lines of `source` that it concerns with carets under them, and the hint.
    pub fn render(&self, source: &str) -> String {
        let mut text = match self.span.line_and_column(source) {
            Some((line, column)) => format!("{line}:{column}: {}: {}", self.kind.name(), self.message),
            None => format!("{}: {}", self.kind.name(), self.message),
        };
        let labels = self.labels.iter().map(|(span, note)| (*span, note.as_str()));
        for (span, note) in std::iter::once((self.span, "")).chain(labels) {
            if let Some((line, _)) = span.line_and_column(source) {
                text += &span.excerpt(source, line, note);
            }
        }
        if let Some(hint) = &self.hint {
            text += &format!("\n     = hint: {hint}");
        }
        text
    }
}
