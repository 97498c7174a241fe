//! General helpers that know nothing of tensors. Every part of the compiler may use them.

pub mod decimal;
pub mod sorting;
pub mod spelling;
