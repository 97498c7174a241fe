//! The native integration tests, in one binary so that it links once.
#![cfg(not(target_arch = "wasm32"))]

#[cfg(feature = "inspect")]
mod gradients;
#[cfg(feature = "inspect")]
mod inspect;
mod language;
mod layers;
mod memory_safety;
mod numerics;
mod random;
mod schedule;
mod strict;
mod support;
mod wasm;
