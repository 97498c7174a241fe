//! Parses expressions, with Python's precedence.
//!
//! Binary operators are parsed with an explicit stack, as in the shunting-yard algorithm, so that only brackets use
//! the call stack. In `a + b * c - d`, the sum waits while `b * c` is read. The `-` binds less tightly than `*`, so it
//! ends the product, and it then extends the sum to the chain `a`, `+ b * c`, `- d`.

use super::ast::{
    Argument, Binder, Call, Conditional, Expr, ExprKind, Factor, Item, Link, Name, Operator, Postfix, Suffix,
};
use super::lexer::TokenKind;
use super::parser::Parser;
use crate::diagnostic::{Diagnostic, Kind, Result, Span};

const NOT_PRECEDENCE: u8 = 3;

fn precedence(symbol: &str) -> Option<u8> {
    Some(match symbol {
        "or" => 1,
        "and" => 2,
        "==" | "!=" | "<" | "<=" | ">" | ">=" => 4,
        "|" => 5,
        "^" => 6,
        "&" => 7,
        "<<" | ">>" => 8,
        "+" | "-" => 9,
        "*" | "/" | "//" | "%" | "@" => 10,
        _ => return None,
    })
}

/// An operator that waits for the end of its last operand.
enum Waiting {
    Chain(Vec<Link>, Operator),
    Not(Vec<Operator>),
}

impl Waiting {
    fn precedence(&self) -> u8 {
        match self {
            Waiting::Chain(_, operator) => precedence(operator.symbol).expect("a chain holds binary operators"),
            Waiting::Not(_) => NOT_PRECEDENCE,
        }
    }

    fn finish(self, operand: Expr, end: u32) -> Expr {
        match self {
            Waiting::Chain(mut links, operator) => {
                let span = Span { start: links[0].operand.span.start, end };
                links.push(Link { operator, operand });
                Expr { kind: ExprKind::Chain(links.into()), span }
            }
            Waiting::Not(prefixes) => {
                let span = Span { start: prefixes[0].span.start, end };
                Expr { kind: ExprKind::Power(Box::new([Factor { prefixes, operand, power: None }])), span }
            }
        }
    }
}

impl Parser<'_> {
    pub fn expression(&mut self) -> Result<Expr> {
        self.conditional(self.token.span, Vec::new())
    }

    /// The rest of an expression that began at `start` with these `branches`, each with its `else`.
    fn conditional(&mut self, start: Span, mut branches: Vec<(Expr, Expr)>) -> Result<Expr> {
        loop {
            let value = self.operators()?;
            if self.eat("if") {
                branches.push((value, self.operators()?));
                self.expect_else()?;
            } else if branches.is_empty() {
                return Ok(value);
            } else {
                let kind = ExprKind::Conditional(Box::new(Conditional { branches, otherwise: value }));
                return Ok(Expr { kind, span: self.since(start) });
            }
        }
    }

    #[inline(never)]
    fn expect_else(&mut self) -> Result<()> {
        let hint = "only an assignment with `:=` can end in an `if` without `else`, and other conditionals in it then need brackets";
        self.expect("else").map_err(|error| if error.hint.is_none() { error.hint(hint) } else { error })
    }

    /// The right side of `:=`, and the condition of an `if` without `else` at its end.
    pub fn assigned_value(&mut self) -> Result<(Expr, Option<Expr>)> {
        let start = self.token.span;
        let value = self.operators()?;
        if !self.eat("if") {
            return Ok((value, None));
        }
        let condition = self.operators()?;
        if self.eat("else") {
            return Ok((self.conditional(start, vec![(value, condition)])?, None));
        }
        Ok((value, Some(condition)))
    }

    fn operator(&mut self, symbols: &[&'static str]) -> Option<Operator> {
        let symbol = symbols.iter().find(|symbol| self.at(symbol))?;
        Some(Operator { symbol, span: self.advance() })
    }

    fn prefixes(&mut self, symbols: &[&'static str]) -> Vec<Operator> {
        std::iter::from_fn(|| self.operator(symbols)).collect()
    }

    /// Binary operators and `not`, on a stack of their own so that only brackets use the call stack.
    fn operators(&mut self) -> Result<Expr> {
        let mut waiting: Vec<Waiting> = Vec::new();
        loop {
            if self.at("not") && waiting.last().is_none_or(|last| last.precedence() < NOT_PRECEDENCE) {
                waiting.push(Waiting::Not(self.prefixes(&["not"])));
            }
            let mut operand = self.power()?;
            let symbol = if let TokenKind::Symbol(symbol) = self.token.kind { symbol } else { "" };
            let level = precedence(symbol).unwrap_or_default();
            while let Some(tighter) = waiting.pop_if(|last| last.precedence() > level) {
                operand = tighter.finish(operand, self.end);
            }
            if level == 0 {
                return Ok(operand);
            }
            let operator = Operator { symbol, span: self.advance() };
            match waiting.last_mut() {
                Some(Waiting::Chain(links, last)) if precedence(last.symbol) == Some(level) => {
                    links.push(Link { operator: std::mem::replace(last, operator), operand });
                }
                _ => waiting.push(Waiting::Chain(vec![Link { operator, operand }], operator)),
            }
        }
    }

    fn power(&mut self) -> Result<Expr> {
        let start = self.token.span;
        let mut factors = Vec::new();
        loop {
            let (prefixes, operand) =
                match self.signed_number(|next| !matches!(next, TokenKind::Symbol("**" | "[" | "." | "("))) {
                    Some(number) => (Vec::new(), number),
                    None => (self.prefixes(&["-", "+", "~"]), self.postfix()?),
                };
            let power = self.operator(&["**"]);
            if power.is_none() && prefixes.is_empty() && factors.is_empty() {
                return Ok(operand);
            }
            factors.push(Factor { prefixes, operand, power });
            if power.is_none() {
                return Ok(Expr { kind: ExprKind::Power(factors.into()), span: self.since(start) });
            }
        }
    }

    /// Reads a number and its sign as one literal, if the next token passes `may_follow`. This keeps long lists small
    /// and quick to parse, and lets the most negative integer be written.
    fn signed_number(&mut self, may_follow: fn(TokenKind) -> bool) -> Option<Expr> {
        let (mut ahead, is_negative) = (self.lexer, self.at("-"));
        let number = if is_negative { ahead.next_token() } else { self.token };
        let kind = match number.kind {
            TokenKind::Integer(value) if is_negative => ExprKind::Integer(0i64.checked_sub_unsigned(value)?),
            TokenKind::Integer(value) => ExprKind::Integer(value.try_into().ok()?),
            TokenKind::Float(value) => ExprKind::Float(if is_negative { -value } else { value }),
            _ => return None,
        };
        let next = Some(ahead.next_token()).filter(|next| may_follow(next.kind))?;
        let span = self.token.span.to(number.span);
        (self.lexer, self.token, self.end) = (ahead, next, span.end);
        Some(Expr { kind, span })
    }

    fn postfix(&mut self) -> Result<Expr> {
        let start = self.token.span;
        let mut base = if self.at("(") || self.at("[") { self.list()? } else { self.literal_or_name()? };
        let mut suffixes = Vec::new();
        loop {
            if self.at("[") {
                suffixes.push(self.subscript()?);
            } else if self.eat(".") {
                suffixes.push(Suffix::Attribute(self.name("`T`, `shape` or a field")?));
            } else if self.at("(") {
                let (name, indices) = self.callee(&base, std::mem::take(&mut suffixes))?;
                let call = Call { name, indices, arguments: self.arguments(Self::expression)? };
                base = Expr { kind: ExprKind::Call(Box::new(call)), span: self.since(start) };
            } else if suffixes.is_empty() {
                return Ok(base);
            } else if self.lacks_brackets(&base, &suffixes) {
                return Err(self.unbracketed_operand(start));
            } else {
                let kind = ExprKind::Postfix(Box::new(Postfix { base, suffixes }));
                return Ok(Expr { kind, span: self.since(start) });
            }
        }
    }

    /// Whether a value follows `name[...]` on its line, with no operator between them.
    #[inline(never)]
    fn lacks_brackets(&self, base: &Expr, suffixes: &[Suffix]) -> bool {
        matches!((&base.kind, suffixes), (ExprKind::Name(_), [Suffix::Subscript(..)]))
            && self.token.kind == TokenKind::Name
            && !self.starts_line()
            && !self.at_while()
    }

    #[inline(never)]
    fn unbracketed_operand(&self, start: Span) -> Diagnostic {
        let (head, next) = (self.text(self.since(start)), self.text(self.token.span));
        Diagnostic::new(Kind::Syntax, self.token.span, format!("expected `(` or an operator, found `{next}`"))
            .hint(format!("a reduction has its operand in brackets, as in `{head}({next}[...])`; a product needs `*`"))
    }

    /// Reads what stands before a `(` as `f` or `f[i, j < 3]`.
    fn callee(&self, base: &Expr, mut suffixes: Vec<Suffix>) -> Result<(Name, Option<Vec<Binder>>)> {
        let error = || Diagnostic::new(Kind::Syntax, self.token.span, "only a function's name can be called");
        match (base.as_name(), suffixes.pop()) {
            (Some(name), None) => Ok((name, None)),
            (Some(name), Some(Suffix::Subscript(items, span))) if suffixes.is_empty() => {
                let binders = items.into_iter().map(|item| binder(item, span));
                Ok((name, Some(binders.collect::<Result<_>>()?)))
            }
            (_, Some(Suffix::Attribute(method))) => {
                Err(error().hint(format!("there are no methods: write `{}(X, ...)`", method.text)))
            }
            _ => Err(error()),
        }
    }

    pub fn arguments(&mut self, value: fn(&mut Self) -> Result<Expr>) -> Result<Vec<Argument>> {
        self.open("(")?;
        let mut arguments: Vec<Argument> = Vec::new();
        while self.has_item(arguments.is_empty(), ")")? {
            let mut name = None;
            if self.token.kind == TokenKind::Name && self.peek() == TokenKind::Symbol("=") {
                name = Some(self.name("an option")?);
                self.advance();
            } else if arguments.last().is_some_and(|last| last.name.is_some()) {
                return self.unexpected("`name=`, since the argument before has one");
            }
            arguments.push(Argument { name, value: value(self)? });
        }
        Ok(arguments)
    }

    pub fn subscript(&mut self) -> Result<Suffix> {
        let start = self.token.span;
        self.open("[")?;
        let mut items = Vec::new();
        while self.has_item(items.is_empty(), "]")? {
            items.push(self.item()?);
        }
        Ok(Suffix::Subscript(items, self.since(start)))
    }

    fn item(&mut self) -> Result<Item> {
        if self.eat("...") {
            return Ok(Item::Ellipsis);
        }
        let mut parts = Box::new([None, None, None]);
        if !self.at(":") {
            let value = self.expression()?;
            if !self.at(":") {
                return Ok(Item::Expr(value));
            }
            parts[0] = Some(value);
        }
        for part in &mut parts[1..] {
            if self.eat(":") && !matches!(self.token.kind, TokenKind::Symbol(":" | "," | "]")) {
                *part = Some(self.expression()?);
            }
        }
        Ok(Item::Slice(parts))
    }

    /// A list, a tuple, or one expression in parentheses.
    fn list(&mut self) -> Result<Expr> {
        let start = self.token.span;
        let (opening, closing) = if self.at("(") { ("(", ")") } else { ("[", "]") };
        self.open(opening)?;
        let mut items = Vec::new();
        while self.has_item(items.is_empty(), closing)? {
            let item = match self.signed_number(|next| matches!(next, TokenKind::Symbol("," | "]"))) {
                Some(number) => number,
                None => self.expression()?,
            };
            if items.is_empty() && closing == ")" && self.eat(")") {
                self.open.pop();
                return Ok(Expr { kind: item.kind, span: self.since(start) });
            }
            items.push(item);
        }
        Ok(Expr { kind: ExprKind::List(items.into()), span: self.since(start) })
    }

    fn literal_or_name(&mut self) -> Result<Expr> {
        let text = self.text(self.token.span);
        let kind = match self.token.kind {
            TokenKind::Name => ExprKind::Name(text.into()),
            TokenKind::Integer(value) => ExprKind::Integer(i64::try_from(value).map_err(|_| {
                Diagnostic::new(Kind::Limit, self.token.span, "this integer does not fit i64")
                    .hint("add `.0` to make it a float")
            })?),
            TokenKind::Float(value) => ExprKind::Float(value),
            TokenKind::Text => ExprKind::Text(text[1..text.len() - 1].into()),
            TokenKind::Symbol("true" | "True") => ExprKind::Bool(true),
            TokenKind::Symbol("false" | "False") => ExprKind::Bool(false),
            TokenKind::Symbol("None") => ExprKind::None,
            _ => return self.unexpected("a value"),
        };
        Ok(Expr { kind, span: self.advance() })
    }
}

/// Converts an item of a subscript to the index of a reduction. The two look alike until the `(` after them.
fn binder(item: Item, mut span: Span) -> Result<Binder> {
    if let Item::Expr(value) = item {
        span = value.span;
        if let Some(name) = value.as_name() {
            return Ok(Binder { name, extent: None });
        }
        if let ExprKind::Chain(links) = value.kind
            && let Ok([index, mut extent]) = <[Link; 2]>::try_from(links.into_vec())
            && let (Some(name), "<") = (index.operand.as_name(), extent.operator.symbol)
        {
            let extent = std::mem::replace(&mut extent.operand, Expr { kind: ExprKind::None, span });
            return Ok(Binder { name, extent: Some(extent) });
        }
    }
    Err(Diagnostic::new(Kind::Syntax, span, "expected an index, as in `k` or `k < 3`")
        .hint("every index runs from 0; select a part of its range with `where=`"))
}
