//! The code generator, mostly on nests that are built by hand.

mod kit;
mod memory;
mod operators;
mod passes;
mod programs;
mod threads;
