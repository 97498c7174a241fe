//! A function as a graph of wasm instructions, and its encoding.
//!
//! Equal values are one node, and each lives in the outermost loop where its operands exist, so sharing and hoisting
//! need no pass of their own. Only effects are ordered. A value is worked out just before its first use.

mod code;
mod control;
mod encode;
mod graph;
mod liveness;
mod order;
mod pointers;
mod shuffle;
mod simplify;

pub use code::{Code, Type};
pub use encode::Body;
pub use graph::{Address, Graph, Source, Val};
pub use shuffle::Element;
