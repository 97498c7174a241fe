//! Parses statements and blocks. After a syntax error it skips to the next statement, so that one run reports the
//! errors of all statements.

use super::ast::{
    Assignment, Binder, Binding, Definition, Directive, Expr, ExprKind, Function, Input, Name, Reducer, Schedule,
    SizeDeclaration, Statement, Target,
};
use super::lexer::{TokenKind, starts_name};
use super::parser::Parser;
use crate::diagnostic::{Diagnostic, Kind, MAX_ERRORS, Result, Span};
use crate::support::spelling::nearest;

const MAX_SOURCE_BYTES: usize = 64 << 20;
const KEYWORDS: [&str; 10] = ["size", "input", "fixed", "output", "var", "state", "for", "def", "reducer", "schedule"];

/// The statements of a program, or all its syntax errors in order.
pub fn parse(source: &str) -> Result<Vec<Statement>, Vec<Diagnostic>> {
    if source.len() > MAX_SOURCE_BYTES {
        return Err(vec![Diagnostic::new(Kind::Limit, Span::NONE, "the source is longer than 64 MiB")]);
    }
    let mut parser = Parser::new(source, 0);
    let (mut statements, mut errors) = (Vec::new(), Vec::new());
    while errors.len() < MAX_ERRORS {
        parser.skip_separators();
        if parser.token.kind == TokenKind::End {
            break;
        }
        let start = parser.token.span.start;
        match parser.statement().and_then(|statement| parser.end_of_statement().map(|()| statement)) {
            Ok(statement) => statements.push(statement),
            Err(error) => {
                errors.push(error);
                parser = Parser::new(source, parser.next_statement(start));
            }
        }
    }
    if errors.is_empty() { Ok(statements) } else { Err(errors) }
}

impl<'a> Parser<'a> {
    fn skip_separators(&mut self) {
        while self.eat("\n") || self.eat(";") {}
    }

    pub fn end_of_statement(&self) -> Result<()> {
        match self.token.kind {
            TokenKind::End | TokenKind::Symbol("\n" | ";") => Ok(()),
            TokenKind::Symbol("}") if !self.open.is_empty() => Ok(()),
            _ => self.unexpected("an operator or the end of the line"),
        }
    }

    /// The offset at which to resume after an error in the statement that began at `start`: past its block, at a line
    /// that is not indented. It looks at the text, since the brackets may be unbalanced.
    fn next_statement(&self, start: u32) -> usize {
        let mut offset = self.token.span.start as usize;
        let line = self.source[offset..].split('\n').next().unwrap_or_default();
        if line.contains('{') || self.open.first().is_some_and(|&open| self.text(open) == "{") {
            offset += self.source[offset..].find('}').unwrap_or(self.source.len() - offset);
        } else if self.starts_line() && self.token.kind == TokenKind::Name && self.token.span.start > start {
            return offset;
        }
        let mut lines = self.source[offset..].match_indices('\n').map(|(newline, _)| offset + newline + 1);
        lines.find(|&line| self.source[line..].starts_with(starts_name)).unwrap_or(self.source.len())
    }

    /// The current word if another word follows it, and otherwise "". Only then is it a keyword, so `size = 3` defines
    /// a tensor called `size`.
    pub fn keyword(&self) -> &'a str {
        let introduces = match self.peek() {
            TokenKind::Name => true,
            TokenKind::Symbol(symbol) => symbol.starts_with(char::is_alphabetic),
            _ => false,
        };
        if self.token.kind == TokenKind::Name && introduces { self.text(self.token.span) } else { "" }
    }

    fn statement(&mut self) -> Result<Statement> {
        let keyword = self.keyword();
        if matches!(keyword, "var" | "for") || !KEYWORDS.contains(&keyword) {
            return self.inner_statement();
        }
        let start = self.advance();
        Ok(match keyword {
            "size" => Statement::Size(self.sizes()?),
            "input" => Statement::Input(self.input(false)?),
            "fixed" if self.keyword() == "input" => {
                self.advance();
                Statement::Input(self.input(true)?)
            }
            "fixed" => return self.unexpected("`input`"),
            "output" => Statement::Definition(self.definition(start, Binding::Output)?),
            "state" => Statement::Definition(self.definition(start, Binding::State)?),
            "def" => Statement::Function(self.function()?),
            "reducer" => Statement::Reducer(self.reducer()?),
            _ => Statement::Schedule(self.schedule()?),
        })
    }

    /// The error for a word that cannot start a statement here.
    pub fn misplaced(&self, word: &str) -> Diagnostic {
        let mut message = format!("`{word}` does not start a statement");
        let hint = match nearest(word, &mut KEYWORDS.into_iter()) {
            _ if KEYWORDS.contains(&word) => {
                message = format!("`{word}` cannot stand in the body of a loop or a `def`");
                "move it to the top level; a value leaves a loop in a `var` that is defined before the loop".into()
            }
            _ if word == "while" => "every loop has a count: write `for t < LIMIT while ... { ... }`".into(),
            _ if word == "return" => "the last statement of a `def` starts with `result`".into(),
            Some(meant) => format!("did you mean `{meant}`?"),
            None => format!(
                "a statement is `name = ...` or `name := ...`, or starts with one of `{}`",
                KEYWORDS.join("`, `")
            ),
        };
        Diagnostic::new(Kind::Syntax, self.token.span, message).hint(hint)
    }

    fn sizes(&mut self) -> Result<Vec<SizeDeclaration>> {
        let mut sizes = Vec::new();
        while sizes.is_empty() || self.eat(",") {
            let name = self.name("a name")?;
            self.expect("=")?;
            let value = self.expression()?;
            let range = if self.text(self.token.span) == "from" { Some(self.size_range(&value)?) } else { None };
            sizes.push(SizeDeclaration { name, value, range });
        }
        Ok(sizes)
    }

    /// `from 3 to 8192`, after the `default`.
    fn size_range(&mut self, default: &Expr) -> Result<[i64; 2]> {
        let error = |span: Span, message: &str| {
            Diagnostic::new(Kind::Syntax, span, message).hint("an open size is written `size W = 1920 from 3 to 8192`")
        };
        let literal = |expr: &Expr| match expr.kind {
            ExprKind::Integer(value @ 0..0x8000_0000) => Ok(value),
            _ => {
                Err(error(expr.span, "the default and the ends of a range are integer literals, from 0 to below 2^31"))
            }
        };
        let (value, from) = (literal(default)?, self.advance());
        let lo = literal(&self.expression()?)?;
        if self.text(self.token.span) != "to" {
            return Err(error(self.since(from), "this range has no upper end"));
        }
        self.advance();
        let hi = literal(&self.expression()?)?;
        if !(lo..=hi).contains(&value) {
            return Err(error(
                self.since(default.span),
                &format!("the default {value} does not lie from {lo} to {hi}"),
            ));
        }
        Ok([lo, hi])
    }

    fn assignments(&mut self) -> Result<Vec<Assignment>> {
        let mut assignments = Vec::new();
        while assignments.is_empty() || self.eat(",") {
            let name = self.name("a name")?;
            self.expect("=")?;
            assignments.push(Assignment { name, value: self.expression()? });
        }
        Ok(assignments)
    }

    fn expressions(&mut self) -> Result<Vec<Expr>> {
        let mut values = Vec::new();
        while values.is_empty() || self.eat(",") {
            values.push(self.expression()?);
        }
        Ok(values)
    }

    fn input(&mut self, fixed: bool) -> Result<Input> {
        let name = self.name("the input's name")?;
        self.expect(":")?;
        let dtype = self.name("a dtype")?;
        if self.at("(") {
            let hint = format!("write the shape as in `input {}: {}[M, N]`", name.text, dtype.text);
            return Err(Diagnostic::new(Kind::Syntax, self.token.span, "a shape goes in square brackets").hint(hint));
        }
        let mut dimensions = Vec::new();
        if self.at("[") {
            self.open("[")?;
            while self.has_item(dimensions.is_empty(), "]")? {
                dimensions.push(self.expression()?);
            }
        }
        let sample = if self.eat("~") { Some(self.expression()?) } else { None };
        Ok(Input { name, fixed, dtype, dimensions, sample })
    }

    pub fn definition(&mut self, start: Span, binding: Binding) -> Result<Definition> {
        let is_output = binding == Binding::Output;
        let mut targets = Vec::new();
        while targets.is_empty() || self.eat(",") {
            let name =
                self.name(if targets.is_empty() && binding == Binding::Value { "a statement" } else { "a name" })?;
            if self.at("(") {
                return Err(self.stray_call(&name));
            }
            targets.push(Target { name, indices: if self.at("[") { Some(self.binders()?) } else { None } });
        }
        if targets.len() > 1 && matches!(binding, Binding::Variable | Binding::State) {
            return Err(Diagnostic::new(Kind::Syntax, targets[1].name.span, "one statement defines one variable")
                .hint("name the results first, and then start a variable from each"));
        }
        let adds = is_output && self.eat("+=");
        if self.at("+=") {
            return Err(Diagnostic::new(Kind::Syntax, self.token.span, "only an output can be added to")
                .hint("write `output Y += ...`, or give the sum a new name, or for a `var` write `Y := Y + ...`"));
        }
        if is_output && !adds && self.end_of_statement().is_ok() {
            let name = self.text(targets[0].name.span);
            return Err(Diagnostic::new(Kind::Syntax, targets[0].name.span, "an output needs a definition")
                .hint(format!("to give out a tensor that has a name already, write `output result = {name}`")));
        }
        if !adds {
            self.expect("=")?;
        }
        let value = self.expression()?;
        Ok(Definition { targets, binding, adds, value, span: self.since(start) })
    }

    /// The error for a statement that starts like a call.
    fn stray_call(&self, name: &Name) -> Diagnostic {
        let text = &name.text;
        let (message, hint) = if self.next_equals_sign(1).is_some() {
            (
                "the indices of a definition go in square brackets".into(),
                format!("write `{text}[i] = ...` for a tensor, or `def {text}(x) = ...` for a function"),
            )
        } else {
            (
                format!("`{text}(...)` cannot stand alone"),
                format!(
                    "a directive goes inside its stage's block, as in `schedule Y {{ {text}(...) }}`; a value needs a name, as in `Y = {text}(...)`"
                ),
            )
        };
        Diagnostic::new(Kind::Syntax, name.span, message).hint(hint)
    }

    fn binders(&mut self) -> Result<Vec<Binder>> {
        self.open("[")?;
        let mut binders = Vec::new();
        while self.has_item(binders.is_empty(), "]")? {
            let name = self.name("an index")?;
            binders.push(Binder { name, extent: if self.eat("<") { Some(self.expression()?) } else { None } });
        }
        Ok(binders)
    }

    pub fn open_block(&mut self) -> Result<()> {
        while self.eat("\n") {}
        self.open("{")
    }

    /// Whether the block has another statement. If not, it takes the `}`.
    pub fn has_line(&mut self) -> bool {
        self.skip_separators();
        let is_closed = self.eat("}");
        if is_closed {
            self.open.pop();
        }
        !is_closed
    }

    /// Tells `result [1, 2]` from a local named `result`.
    fn at_result(&self) -> bool {
        self.text(self.token.span) == "result" && self.next_equals_sign(0).is_none()
    }

    /// The first `=` or `:=` in the rest of the statement that is outside all brackets, of which the present token opens
    /// `depth`.
    pub fn next_equals_sign(&self, mut depth: i32) -> Option<&'static str> {
        let mut ahead = self.lexer;
        loop {
            match ahead.next_token().kind {
                TokenKind::Symbol("(" | "[") => depth += 1,
                TokenKind::Symbol(")" | "]") => depth -= 1,
                TokenKind::Symbol(sign @ ("=" | ":=")) if depth == 0 => return Some(sign),
                TokenKind::End | TokenKind::Symbol("\n" | ";" | "}") => return None,
                _ => {}
            }
        }
    }

    fn function(&mut self) -> Result<Function> {
        let name = self.name("the function's name")?;
        self.open("(")?;
        let mut parameters = Vec::new();
        while self.has_item(parameters.is_empty(), ")")? {
            parameters.push((self.name("a parameter")?, if self.eat("=") { Some(self.expression()?) } else { None }));
        }
        if self.eat("=") {
            return Ok(Function { name, parameters, body: Vec::new(), results: self.expressions()? });
        }
        if !self.at("{") && !self.at("\n") {
            return self.unexpected("`=` or `{`");
        }
        self.open_block()?;
        let mut body = Vec::new();
        self.skip_separators();
        while !self.at_result() {
            if self.at("}") {
                return self.unexpected("a local definition or `result`");
            }
            body.push(self.inner_statement()?);
            self.end_of_statement()?;
            self.skip_separators();
        }
        self.advance();
        let results = self.expressions()?;
        self.end_of_statement()?;
        if self.has_line() {
            return self.unexpected("`}` after the result");
        }
        Ok(Function { name, parameters, body, results })
    }

    fn reducer(&mut self) -> Result<Reducer> {
        let name = self.name("the reducer's name")?;
        self.open("(")?;
        let mut parameters = Vec::new();
        while self.has_item(parameters.is_empty(), ")")? {
            parameters.push(self.name("a parameter")?);
        }
        let (mut init, mut step, mut merge, mut results) = (Vec::new(), Vec::new(), Vec::new(), Vec::new());
        self.open_block()?;
        while self.has_line() {
            let word = self.text(self.token.span);
            if !matches!(word, "init" | "step" | "merge" | "result") || word == "result" && !results.is_empty() {
                return self.unexpected("`init`, `step`, `merge`, one `result` or `}`");
            }
            self.advance();
            match word {
                "init" => init.extend(self.assignments()?),
                "step" => step.push(self.assignments()?),
                "merge" => merge.push(self.assignments()?),
                _ => results = self.expressions()?,
            }
            self.end_of_statement()?;
        }
        let needs =
            [(parameters.is_empty(), "a parameter"), (init.is_empty(), "an `init`"), (step.is_empty(), "a `step`")];
        if let Some((_, part)) = needs.into_iter().find(|(is_missing, _)| *is_missing) {
            return Err(Diagnostic::new(Kind::Syntax, name.span, format!("the reducer `{}` needs {part}", name.text)));
        }
        Ok(Reducer { name, parameters, init, step, merge, results })
    }

    fn stage_name(&mut self) -> Result<Name> {
        if self.token.kind == TokenKind::Name {
            self.token.span.end = self.lexer.skip_dotted_words() as u32;
        }
        self.name("a stage's name")
    }

    fn schedule(&mut self) -> Result<Schedule> {
        let stage = self.stage_name()?;
        let mut directives = Vec::new();
        self.open_block()?;
        while self.has_line() {
            let name = self.name("a directive")?;
            let arguments = self.arguments(Self::directive_argument)?;
            directives.push(Directive { span: self.since(name.span), name, arguments });
            self.end_of_statement()?;
        }
        Ok(Schedule { stage, directives })
    }

    fn directive_argument(&mut self) -> Result<Expr> {
        let mut ahead = self.lexer;
        ahead.skip_dotted_words();
        if self.token.kind == TokenKind::Name && matches!(ahead.next_token().kind, TokenKind::Symbol("," | ")")) {
            let Name { text, span } = self.stage_name()?;
            return Ok(Expr { kind: ExprKind::Name(text), span });
        }
        self.expression()
    }
}
