//! Tests of the back end, mostly on nests that are built by hand.

mod builder;
mod gathers;
mod memory;
mod narrow;
mod operators;
mod passes;
mod programs;
mod registers;
mod threads;
