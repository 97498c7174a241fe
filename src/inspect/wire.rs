//! How spans, scalars and dtypes are written in the JSON that the page reads.

use std::fmt;

use serde::{Serialize, Serializer};

use crate::diagnostic::Span;
use crate::ir::{DType, Scalar};

/// A range of the source in UTF-16 code units, which is how the editor counts.
#[derive(Clone, Copy, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS), ts(rename = "Span", type = "readonly [from: number, to: number]"))]
pub struct EditorSpan(pub [u32; 2]);

/// A program's text, which converts the compiler's byte offsets to the editor's.
pub struct Source {
    text: String,
    /// For each non-ASCII character: the byte offset of its end, and how many more bytes than code units lie before
    /// that.
    surplus: Vec<(u32, u32)>,
}

impl Source {
    pub fn new(text: &str) -> Source {
        let non_ascii = text.char_indices().filter(|(_, character)| !character.is_ascii());
        let surplus = non_ascii.scan(0, |surplus, (offset, character)| {
            *surplus += (character.len_utf8() - character.len_utf16()) as u32;
            Some(((offset + character.len_utf8()) as u32, *surplus))
        });
        Source { text: text.into(), surplus: surplus.collect() }
    }

    pub fn editor_span(&self, span: Span) -> Option<EditorSpan> {
        let code_units = |offset: u32| {
            let passed = &self.surplus[..self.surplus.partition_point(|&(end, _)| end <= offset)];
            offset - passed.last().map_or(0, |&(_, surplus)| surplus)
        };
        (span != Span::NONE).then(|| EditorSpan([span.start, span.end].map(code_units)))
    }

    /// The text of a span, which is empty for [`Span::NONE`].
    pub fn slice(&self, span: Span) -> &str {
        self.text.get(span.start as usize..span.end as usize).unwrap_or_default()
    }
}

/// A scalar as text, since JSON has neither NaN nor 64-bit integers. A float is written as the `f64` that it equals.
#[derive(Clone, Copy, Debug, PartialEq)]
#[cfg_attr(test, derive(ts_rs::TS), ts(type = "string"))]
pub struct ScalarText(pub Scalar);

impl fmt::Display for ScalarText {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self.0.dtype() {
            DType::Bool => write!(out, "{}", self.0.as_i64() != 0),
            dtype if dtype.is_integer() => write!(out, "{}", self.0.as_i64()),
            _ if self.0.as_f64().is_nan() => write!(out, "nan"),
            _ => write!(out, "{:?}", self.0.as_f64()),
        }
    }
}

impl Serialize for ScalarText {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

pub fn scalar_texts(scalars: &[Scalar]) -> Vec<ScalarText> {
    scalars.iter().copied().map(ScalarText).collect()
}

impl Serialize for DType {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.name())
    }
}
