//! Nestling compiles tensor expressions and loop schedules to WebAssembly SIMD.

pub mod diagnostic;
pub mod ir;
pub mod math;
pub mod nest;
pub mod wasm;
