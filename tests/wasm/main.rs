//! The compiler, running as wasm, compiles kernels and runs them in the same engine: Node's, then Chromium's.
#![cfg(target_arch = "wasm32")]

mod kernels;
mod loaded;
