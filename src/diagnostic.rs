//! Spans, and errors as data. The package turns them into text with an excerpt (`js/compiler/report.ts`).

use std::ops::{Deref, DerefMut};

/// A pass that goes on after an error stops at this many.
pub(crate) const MAX_ERRORS: usize = 50;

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
}
