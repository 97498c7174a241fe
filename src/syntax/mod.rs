//! The parser: turns source text into a syntax tree.
//!
//! It is a recursive-descent parser that pulls tokens from `lexer` one at a time. `parser` has its cursor and its
//! errors, `statement`, `assignment` and `expression` have the grammar, and `ast` has the tree. It knows nothing of what names
//! mean, which is left to `check`.

mod assignment;
pub mod ast;
mod expression;
mod lexer;
mod parser;
mod statement;

pub use statement::parse;

/// Parses the expression with which `text` starts.
pub fn parse_expression(text: &str) -> crate::diagnostic::Result<ast::Expr> {
    parser::Parser::new(text, 0).expression()
}
