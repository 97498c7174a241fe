//! The parser's cursor over the tokens, and its errors.

use super::ast::Name;
use super::lexer::{Lexer, Token, TokenKind};
use crate::diagnostic::{Diagnostic, Kind, Result, Span};

/// This leaves room for a statement's own brackets around an expression that is nested 256 deep.
const MAX_BRACKET_DEPTH: usize = 300;

pub struct Parser<'a> {
    pub source: &'a str,
    pub lexer: Lexer<'a>,
    pub token: Token,
    /// Where the last token taken ends.
    pub end: u32,
    /// The opening brackets and braces that are not closed yet.
    pub open: Vec<Span>,
}

impl<'a> Parser<'a> {
    pub fn new(source: &'a str, offset: usize) -> Self {
        let mut lexer = Lexer::new(source, offset);
        Parser { source, token: lexer.next_token(), lexer, end: offset as u32, open: Vec::new() }
    }

    pub fn text(&self, span: Span) -> &'a str {
        &self.source[span.start as usize..span.end as usize]
    }

    /// From the start of `first` to the end of the last token taken.
    pub fn since(&self, first: Span) -> Span {
        Span { start: first.start, end: self.end }
    }

    pub fn advance(&mut self) -> Span {
        let taken = std::mem::replace(&mut self.token, self.lexer.next_token()).span;
        self.end = taken.end;
        taken
    }

    pub fn peek(&self) -> TokenKind {
        { self.lexer }.next_token().kind
    }

    pub fn at(&self, symbol: &'static str) -> bool {
        let TokenKind::Symbol(found) = self.token.kind else { return false };
        // Most tests fail on the first byte, with no call to compare the rest.
        found.as_bytes()[0] == symbol.as_bytes()[0] && found == symbol
    }

    pub fn eat(&mut self, symbol: &'static str) -> bool {
        let found = self.at(symbol);
        if found {
            self.advance();
        }
        found
    }

    pub fn expect(&mut self, symbol: &'static str) -> Result<()> {
        if self.eat(symbol) { Ok(()) } else { self.unexpected(&format!("`{symbol}`")) }
    }

    pub fn name(&mut self, what: &str) -> Result<Name> {
        if self.token.kind != TokenKind::Name {
            return self.unexpected(what);
        }
        let span = self.advance();
        Ok(Name { text: self.text(span).into(), span })
    }

    pub fn open(&mut self, bracket: &'static str) -> Result<()> {
        let span = self.token.span;
        self.expect(bracket)?;
        if self.open.len() == MAX_BRACKET_DEPTH {
            return Err(Diagnostic::new(
                Kind::Limit,
                span,
                format!("brackets nest more than {MAX_BRACKET_DEPTH} deep"),
            ));
        }
        self.open.push(span);
        Ok(())
    }

    /// Whether a list in brackets has another item. It takes the comma before that, or else the closing bracket.
    pub fn has_item(&mut self, is_first: bool, closing: &'static str) -> Result<bool> {
        if !is_first && !self.eat(",") && !self.at(closing) {
            return self.unexpected(&format!("`,` or `{closing}`"));
        }
        let is_closed = self.eat(closing);
        if is_closed {
            self.open.pop();
        }
        Ok(!is_closed)
    }

    pub fn starts_line(&self) -> bool {
        self.source[..self.token.span.start as usize].ends_with(['\n', '\r'])
    }

    pub fn unexpected<T>(&self, expected: &str) -> Result<T> {
        Err(self.unexpected_token(expected))
    }

    fn unexpected_token(&self, expected: &str) -> Diagnostic {
        let Token { kind, span } = self.token;
        let text = self.text(span);
        if let Some(&open) = self.open.last() {
            let starts_statement = kind == TokenKind::Name && self.starts_line() && self.text(open) != "{";
            if kind == TokenKind::End || starts_statement {
                return Diagnostic::new(Kind::Syntax, open, format!("this `{}` is never closed", self.text(open)));
            }
        }
        let message = match kind {
            TokenKind::Invalid(why) if text.is_ascii() && !text.contains(char::is_control) => format!("`{text}` {why}"),
            TokenKind::Invalid(why) => {
                format!("`{text}` (U+{:04X}) {why}", text.chars().next_back().map_or(0, u32::from))
            }
            TokenKind::End => format!("expected {expected}, found the end of the program"),
            TokenKind::Symbol("\n") => format!("expected {expected}, found the end of the line"),
            _ => format!("expected {expected}, found `{text}`"),
        };
        Diagnostic::new(Kind::Syntax, span, message).maybe_hint(self.hint(expected).map(String::from))
    }

    /// Advice for an unexpected token that comes from a habit of another language, or from a word processor.
    fn hint(&self, expected: &str) -> Option<&'static str> {
        let Token { kind, span } = self.token;
        let (text, before) = (self.text(span), &self.source[..span.start as usize]);
        Some(match text {
            "&" if before.ends_with('&') => "write `and` for `&&`",
            "|" if before.ends_with('|') => "write `or` for `||`",
            ":=" if expected == "`=`" => "a definition has `=`, and only a later assignment has `:=`",
            ":" if expected == "`{`" => "a body stands in braces",
            "!" => "write `not` for `!`",
            "?" => "write `a if c else b` for `c ? a : b`",
            "“" | "”" | "‘" | "’" => "use straight quotes",
            "−" | "–" => "use `-`",
            "//" if expected == "a statement" => "a comment starts with `#`",
            "=" if !self.open.is_empty() && expected.starts_with("`,`") => "write `==` to compare",
            "\\" | "\n" | "\r" if expected == "a value" => "put an expression in `( )` to continue it on the next line",
            _ if matches!(kind, TokenKind::Symbol(_))
                && text.starts_with(char::is_alphabetic)
                && expected != "a value" =>
            {
                "this word is reserved, so it cannot be a name"
            }
            _ => return None,
        })
    }
}
