//! Text to syntax tree.

pub mod ast;
mod expression;
mod lexer;
mod parser;
mod statement;

pub use statement::parse;
