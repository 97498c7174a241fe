//! A `schedule` block as the checker hands it on.

use crate::diagnostic::Span;

/// A name in a `schedule` block, dots included.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Word {
    pub text: String,
    pub span: Span,
}

/// A `schedule` block as written. Only its numbers are worked out; the `schedule` module gives it meaning.
#[derive(Clone, Debug)]
pub struct WrittenBlock {
    pub stage: Word,
    pub calls: Vec<Call>,
}

#[derive(Clone, Debug)]
pub struct Call {
    pub name: Word,
    pub arguments: Vec<Argument>,
    pub span: Span,
}

/// An argument in every reading that it has: a bare `N` is a name, and a number too if it names a size.
#[derive(Clone, Debug, Default)]
pub struct Argument {
    /// The `tail` of `tail="mask"`.
    pub option: Option<Word>,
    pub name: Option<String>,
    pub number: Option<i64>,
    pub string: Option<String>,
    pub span: Span,
}
