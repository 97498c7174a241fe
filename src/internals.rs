//! The compiler's modules, for the project's own tests and its fuzzer. Nothing here is stable.
//!
//! The modules themselves are private, so that `rustc` reports code that the product does not use.

pub use crate::compile::*;
use crate::diagnostic::{Diagnostic, Span};
pub use crate::machine::Machine;

pub mod auto {
    pub use crate::auto::*;
}

#[cfg(target_arch = "wasm32")]
pub mod bindings {
    pub use crate::bindings::*;
}

pub mod check {
    pub use crate::check::*;
}

pub mod diagnostic {
    pub use crate::diagnostic::*;
}

#[cfg(target_arch = "wasm32")]
pub mod host {
    pub use crate::host::*;
}

#[cfg(feature = "inspect")]
pub mod inspect {
    pub use crate::inspect::*;
}

pub mod interpret {
    pub use crate::interpret::*;
}

pub mod ir {
    pub use crate::ir::*;
}

pub mod machine {
    pub use crate::machine::*;
}

pub mod math {
    pub use crate::math::*;
}

pub mod nest {
    pub use crate::nest::*;
}

pub mod program {
    pub use crate::program::*;
}

pub mod schedule {
    pub use crate::schedule::*;
}

pub mod wasm {
    pub use crate::wasm::*;
}

impl Span {
    /// The 1-based line and column of its start, unless it is [`Span::NONE`]. Columns count code points.
    pub fn line_and_column(self, source: &str) -> Option<(usize, usize)> {
        let before = source.get(..self.start as usize).filter(|_| self != Span::NONE)?;
        let before = before.trim_start_matches('\u{feff}').replace("\r\n", "\n");
        let lines: Vec<&str> = before.split(['\n', '\r']).collect();
        Some((lines.len(), lines.last()?.chars().count() + 1))
    }
}

impl Diagnostic {
    /// All that it holds, with the text of each span in place of its offsets, for snapshots and failed assertions.
    pub fn render(&self, source: &str) -> String {
        let place = |span: Span| {
            let (line, column) = span.line_and_column(source)?;
            let text = source[span.start as usize..span.end as usize].lines().next().unwrap_or_default();
            Some(format!("{line}:{column}, `{text}`"))
        };
        let mut lines = vec![format!("{}: {}", self.kind.name(), self.message)];
        lines.extend(place(self.span).map(|place| format!("at {place}")));
        lines.extend(self.labels.iter().filter_map(|(span, note)| Some(format!("see {}: {note}", place(*span)?))));
        lines.extend(self.hint.iter().map(|hint| format!("hint: {hint}")));
        lines.join("\n  ")
    }
}
