//! Nestling compiles tensor expressions and loop schedules to WebAssembly SIMD.

#[cfg(target_arch = "wasm32")]
pub mod bindings;
pub mod check;
pub mod diagnostic;
#[cfg(target_arch = "wasm32")]
pub mod host;
pub mod interpret;
pub mod ir;
pub mod math;
pub mod nest;
pub mod program;
mod sample;
mod syntax;
pub mod wasm;
