//! The checks that are left for the run.

use super::Extent;
use crate::diagnostic::{Diagnostic, Kind, Span};

/// Stands for the offending value in an error that a kernel reports without the compiler.
pub const VALUE: &str = "{value}";

/// Something that is checked when the kernel runs.
#[derive(Clone, Debug, PartialEq)]
pub struct Fault {
    pub kind: FaultKind,
    pub span: Span,
}

#[derive(Clone, Debug, PartialEq)]
pub enum FaultKind {
    /// The value must lie in `0..extent`.
    Subscript { tensor: String, axis: usize, extent: Extent },
    /// The value must not be 0.
    Divisor,
}

impl Fault {
    /// The extent that its error names.
    pub fn extent(&self) -> Option<&Extent> {
        if let FaultKind::Subscript { extent, .. } = &self.kind { Some(extent) } else { None }
    }

    /// The error for a check that failed on `value`.
    pub fn report(&self, value: i64) -> Diagnostic {
        self.worded(&value.to_string(), &|extent| extent.value().to_string())
    }

    /// The error, with this text for the value, and with what `show` makes of an extent.
    pub fn worded(&self, value: &str, show: &dyn Fn(&Extent) -> String) -> Diagnostic {
        let message = match &self.kind {
            FaultKind::Subscript { tensor, axis, extent } => {
                let extent = show(extent);
                format!("the subscript {value} is out of range for axis {axis} of {tensor}, whose extent is {extent}")
            }
            FaultKind::Divisor => "integer division by zero".to_string(),
        };
        Diagnostic::new(Kind::Runtime, self.span, message)
    }
}
