//! Nestling compiles tensor expressions and loop schedules to WebAssembly SIMD.
//!
//! `program::Program` turns text into an `ir::Graph` at given sizes, `compile` turns that into a module, and
//! `interpret` gives the values that the module must agree with.
//!
//! The crate has no Rust API. Its one user is the npm package, which calls the wasm exports of `bindings`. The feature
//! `internals` adds the module of that name, which opens the others to the project's own tests.

// Only the playground's compiler has every user of the code, so only there can unused code be told.
#![cfg_attr(not(all(feature = "inspect", target_arch = "wasm32")), allow(dead_code))]
#![cfg_attr(not(feature = "internals"), allow(unused_imports))]

mod auto;
#[cfg(target_arch = "wasm32")]
mod bindings;
mod check;
mod compile;
mod diagnostic;
mod grad;
#[cfg(target_arch = "wasm32")]
mod host;
#[cfg(feature = "inspect")]
mod inspect;
#[cfg(feature = "internals")]
pub mod internals;
mod interpret;
mod ir;
mod machine;
mod math;
mod nest;
mod program;
mod schedule;
mod support;
mod syntax;
mod wasm;

/// Whether to keep what only the playground shows: help, what each name means, and where instructions came from.
const IS_INSPECTED: bool = cfg!(any(feature = "inspect", feature = "internals"));

/// A line of help, which the package's compiler leaves out.
const fn help(text: &'static str) -> &'static str {
    if IS_INSPECTED { text } else { "" }
}
