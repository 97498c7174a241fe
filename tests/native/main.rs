//! The native integration tests, in one binary so that it links once.
#![cfg(not(target_arch = "wasm32"))]

mod support;
mod wasm;
