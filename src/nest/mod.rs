//! The loop IR: lowering a schedule to it, the passes over it, and printing it.

mod stmt;

pub use stmt::{Assign, Check, Label, Lanes, Loop, Nest, Purpose, Stmt, Store, Unroll};
