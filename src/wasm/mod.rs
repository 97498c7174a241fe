//! The loop IR to a WebAssembly module: SIMD selection, the memory plan, and the calling convention.

pub mod abi;
#[cfg(feature = "internals")]
pub mod apart;
mod library;
mod link;
mod lower;
mod machine;
mod memory;
mod runtime;
mod select;

use std::ops::Range;
use std::rc::Rc;

use crate::diagnostic::{Diagnostic, Kind, Result, Span};
use crate::ir::{Fault, TensorId};
use crate::nest::{Label, Nest};

/// What the engine offers, and what the user allows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Target {
    pub relaxed_simd: bool,
    /// No relaxed instruction, even where the engine has them.
    pub strict: bool,
    /// The most threads that may share a run. Above 1, a parallel loop makes the memory a shared one.
    pub threads: u32,
}

/// A compiled kernel. [`abi`] says how to call it.
#[derive(Clone, Debug)]
pub struct Module {
    pub bytes: Vec<u8>,
    /// The length of the range that it works in, a multiple of [`abi::ALIGNMENT`], and at most 2 GiB.
    pub memory_bytes: u32,
    /// How many threads it can use: 1 if it has no parallel loop.
    pub threads: u32,
    /// Where each input and output lies, from `base`, in the order of their ids.
    pub offsets: Vec<(TensorId, u32)>,
    /// What a positive status stands for.
    pub faults: Vec<Fault>,
    /// Where the code came from, in ascending order. Ranges do not overlap, and glue code lies in none.
    pub origins: Vec<Origin>,
}

/// A run of instructions that has one source.
#[derive(Clone, Debug)]
pub struct Origin {
    /// Offsets into [`Module::bytes`].
    pub bytes: Range<u32>,
    pub span: Span,
    /// The innermost loop around it.
    pub label: Option<Rc<Label>>,
    /// The very `Rc` of the statement that it belongs to, so that a caller can tell the statements of one stage apart.
    pub stage: Option<Rc<str>>,
}

/// Generates the module for a nest in its final form.
pub fn emit(nest: &Nest, target: &Target) -> Result<Module> {
    link::link(nest, lower::lower(nest, target, 0)?)
}

impl Module {
    /// Where an input or an output lies, from `base`.
    pub fn offset(&self, tensor: TensorId) -> Option<u32> {
        self.offsets.binary_search_by_key(&tensor, |(id, _)| *id).ok().map(|at| self.offsets[at].1)
    }

    /// The error for a status other than 0, given the value at [`abi::FAULT_VALUE`].
    #[cfg(feature = "internals")]
    pub fn failure(&self, status: i32, value: i64) -> Diagnostic {
        match usize::try_from(status).ok().and_then(|status| self.faults.get(status.checked_sub(1)?)) {
            Some(fault) => fault.report(value),
            None => Diagnostic::new(Kind::Runtime, Span::NONE, "a thread of the kernel trapped"),
        }
    }
}
