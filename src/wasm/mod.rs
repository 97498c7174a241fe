//! The back end: it turns a loop nest in its final form into a WebAssembly module.
//!
//! The schedule has already decided the loops, their order, and which of them use vectors or threads. The back end
//! decides how they become instructions: what lives in registers, how wide each lane is, which loads and shuffles fetch
//! a strided access, and how the code is divided into functions. It never regroups float arithmetic.
//!
//! ```text
//! nest ─lower→ a graph of instructions for each function ─machine→ encoded functions ─link→ module
//!        └─ asks `select` for the instructions of each operator
//! ```
//!
//! | part | its job |
//! |---|---|
//! | `lower` | Walks the statements: loops, loads and stores, register promotion, and the division into functions. Start here. |
//! | `select` | Instruction selection: one operator or cast becomes scalar or SIMD instructions. |
//! | `machine` | The instruction graph of one function. It shares, hoists, orders and encodes instructions. |
//! | `memory.rs` | Gives each buffer its address. |
//! | `library.rs` | The list of the module's functions. |
//! | `runtime.rs` | The exported functions, and the code with which threads claim tasks. |
//! | `resize.rs` | The exported function that lays out the memory for open sizes. |
//! | `link.rs` | Writes the sections of the module. |
//! | `abi.rs` | The calling convention, which the package's runtime follows. |
//! | `isolated.rs` | For tests: the same code, with unused bytes between all buffers. |
//!
//! Throughout, the *width* of a lane is its size in bytes, so a 128-bit vector has `16 / width` lanes. A value is
//! *uniform* if it is the same in all lanes of a vector loop, and *varying* otherwise.

pub mod abi;
#[cfg(feature = "internals")]
pub mod isolated;
mod library;
mod link;
mod lower;
mod machine;
mod memory;
mod resize;
mod runtime;
mod select;

use std::ops::Range;
use std::rc::Rc;

use crate::diagnostic::{Diagnostic, Kind, Result, Span};
use crate::ir::{Extent, Fault, OpenSize, TensorId};
use crate::machine::Machine;
use crate::nest::{Label, Nest};

/// What a module is made for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Target {
    pub machine: Machine,
    /// The maximum number of threads in a run. If it is above 1 and the nest has a parallel loop, the module imports a
    /// shared memory.
    pub threads: u32,
}

/// A compiled kernel. [`abi`] says how to call it.
#[derive(Clone, Debug)]
#[cfg_attr(not(feature = "internals"), allow(dead_code, reason = "the package reads the header instead"))]
pub struct Module {
    pub bytes: Vec<u8>,
    /// How many bytes from `base` the kernel works in: a multiple of [`abi::ALIGNMENT`], and at most 2 GiB. With
    /// open sizes it is only what `init` and `resize` need.
    pub memory_bytes: u32,
    /// How many threads it can use: 1 if it has no parallel loop.
    pub threads: u32,
    /// Where each input and output lies, from `base`, in the order of their ids. It is 0 for an open shape.
    pub offsets: Vec<(TensorId, u32)>,
    /// The run-time checks that can fail. A positive status `n` stands for `faults[n - 1]`.
    pub faults: Vec<Fault>,
    /// What `resize` takes.
    pub sizes: Vec<Rc<OpenSize>>,
    /// Its errors, numbered like the faults.
    pub size_errors: Vec<Diagnostic>,
    /// The open extents whose values `resize` puts in the header.
    pub formulas: Vec<Extent>,
    /// The source map, in ascending order. Its ranges do not overlap, and they leave out the runtime's code.
    pub origins: Vec<Origin>,
}

/// An entry of the source map: consecutive instructions that come from one place in the program.
#[derive(Clone, Debug)]
pub struct Origin {
    /// Offsets into [`Module::bytes`].
    pub bytes: Range<u32>,
    pub span: Span,
    /// The innermost loop around it.
    pub label: Option<Rc<Label>>,
    /// The stage of the statement that it belongs to. This is the same `Rc` as the statement's, so a caller can
    /// distinguish the statements of one stage by pointer.
    pub stage: Option<Rc<str>>,
}

/// Generates the module for a nest in its final form.
pub fn emit(nest: &Nest, target: &Target) -> Result<Module> {
    link::link(nest, lower::lower(nest, target, 0)?)
}

impl Module {
    /// Where an input or an output lies, from `base`.
    #[cfg(feature = "internals")]
    pub fn offset(&self, tensor: TensorId) -> Option<u32> {
        self.offsets.binary_search_by_key(&tensor, |(id, _)| *id).ok().map(|index| self.offsets[index].1)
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
