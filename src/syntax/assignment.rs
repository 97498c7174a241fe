//! Parses the statements that change variables: `:=` and `for`, and the bodies that may hold them.

use super::ast::{Assign, Binding, Loop, Statement, Suffix};
use super::lexer::TokenKind;
use super::parser::Parser;
use crate::diagnostic::{Diagnostic, Kind, Result};

/// As deep as the checker lets loops nest. Refusing more here keeps the parser's recursion shallow.
const MAX_BODY_DEPTH: usize = 33;

impl Parser<'_> {
    /// A statement that may stand in the body of a loop or a `def`.
    pub fn inner_statement(&mut self) -> Result<Statement> {
        let start = self.token.span;
        Ok(match self.keyword() {
            "" if self.next_equals_sign(0) == Some(":=") => Statement::Assign(Box::new(self.assignment()?)),
            "" => Statement::Definition(self.definition(start, Binding::Value)?),
            "var" => {
                self.advance();
                Statement::Definition(self.definition(start, Binding::Variable)?)
            }
            "for" => Statement::Loop(Box::new(self.for_loop()?)),
            word => return Err(self.misplaced(word)),
        })
    }

    fn assignment(&mut self) -> Result<Assign> {
        let name = self.name("a statement")?;
        let mut items = Vec::new();
        if self.at("[")
            && let Suffix::Subscript(parsed, _) = self.subscript()?
        {
            items = parsed;
        }
        let left = self.since(name.span);
        if !self.eat(":=") {
            let hint = "one statement assigns one variable, with all its subscripts in one pair of brackets";
            return self.unexpected("`:=`").map_err(|error| error.hint(hint));
        }
        let (value, condition) = self.assigned_value()?;
        Ok(Assign { span: self.since(left), name, items, left, value, condition })
    }

    fn for_loop(&mut self) -> Result<Loop> {
        let start = self.advance();
        let counter = self.name("the loop's index")?;
        if !self.eat("<") {
            let hint = format!("a loop counts from 0, as in `for {} < N {{ ... }}`", counter.text);
            return self.unexpected("`<`").map_err(|error| error.hint(hint));
        }
        let (count, mut condition) = (self.expression()?, None);
        if self.at_while() {
            self.advance();
            condition = Some(self.expression()?);
        }
        let span = self.since(start);
        if self.open.len() == MAX_BODY_DEPTH {
            return Err(Diagnostic::new(
                Kind::Limit,
                span,
                format!("loops nest more than {} deep", MAX_BODY_DEPTH - 1),
            ));
        }
        self.open_block()?;
        let mut body = Vec::new();
        while self.has_line() {
            body.push(self.inner_statement()?);
            self.end_of_statement()?;
        }
        Ok(Loop { counter, count, condition, body, span })
    }

    pub fn at_while(&self) -> bool {
        self.token.kind == TokenKind::Name && self.text(self.token.span) == "while"
    }
}
