//! One function as a graph of wasm instructions, and the steps from that graph to bytes.
//!
//! The graph has two kinds of things. *Values* are the results of instructions without side effects, loads included.
//! They never change and have no order, as in SSA form. *Effects* are stores, calls, branches and loops, and are listed
//! in order in their blocks.
//!
//! Two optimizations happen as a value is created, and so need no pass. An instruction with the same operands as an
//! earlier one gives the same value (common subexpression elimination), and a value is placed outside every loop that
//! its operands do not depend on (loop-invariant code motion).
//!
//! | file | its job |
//! |---|---|
//! | `code.rs` | The opcodes and the value types. |
//! | `graph.rs` | Creates values and effects, and picks the block of each value. |
//! | `control.rs` | Creates branches and loops. |
//! | `simplify.rs` | Peephole rewrites, which are tried as each value is created. |
//! | `shuffle.rs` | Builds a vector from the lanes of other vectors. |
//!
//! [`Graph::finish`] then runs these, in order:
//!
//! | file | its job |
//! |---|---|
//! | `pointers.rs` | Makes the address arithmetic of innermost loops cheaper. |
//! | `liveness.rs` | Finds the values that are needed. The others are never emitted. |
//! | `order.rs` | Puts each value just before its first use. |
//! | `reload.rs` | Loads a vector again where no register is left to keep it in. |
//! | `ties.rs` | Makes engines that would reorder loads keep that order. |
//! | `encode.rs` | Assigns locals, and writes the bytes. |

mod code;
mod control;
mod encode;
mod graph;
mod liveness;
mod order;
mod pointers;
mod reload;
mod shuffle;
mod simplify;
mod ties;

pub use code::{Opcode, Type};
pub use encode::EncodedFunction;
pub use graph::{Address, Graph, Source, ValueId};
pub use shuffle::Element;
