//! Evaluates an expression, operand by operand.
//!
//! A browser gives wasm little stack, so only calls, subscripts and lists recurse. Operators and conditionals wait on
//! an explicit stack. In `a + b * c`, the walk descends to `a` and leaves the sum waiting, descends to `b` and leaves
//! the product waiting, and after `c` completes both.

use super::Checker;
use super::builtins::CONSTANTS;
use super::value::{Evaluated, Operand};
use crate::diagnostic::{Kind, Result, Span};
use crate::ir::{DType, Extent, Scalar};
use crate::syntax::ast::{Conditional, Expr, ExprKind, Factor, Operator};

pub fn literal(expr: &Expr) -> Option<Scalar> {
    match expr.kind {
        ExprKind::Integer(value) => Some(Scalar::int(DType::I64, value)),
        ExprKind::Float(value) => Some(Scalar::float(DType::F64, value)),
        ExprKind::Bool(value) => Some(Scalar::bool(value)),
        _ => None,
    }
}

/// A chain of operators or a conditional, of which some operands have been evaluated.
struct Unfinished<'a> {
    expr: &'a Expr,
    evaluated: usize,
    /// The operands that are still needed. A chain is applied as it goes, so it holds only its result so far. A chain
    /// of comparisons such as `a < b < c` holds its latest operand and then that result.
    operands: Vec<Operand>,
    /// How many `picks` the checker had before it.
    picks: usize,
}

/// What is to be done after a value has been found.
enum Next<'a> {
    Evaluate(&'a Expr),
    Return(Evaluated),
}

impl<'a> Checker<'a> {
    /// Evaluates `expr`. Afterwards the current span is that of `expr`, so that an error about its value points there.
    pub fn evaluate(&mut self, mut expr: &'a Expr) -> Result<Evaluated> {
        let mut stack = Vec::new();
        loop {
            expr = self.descend(&mut stack, expr)?;
            let value = match &expr.kind {
                ExprKind::List(items) => self.list(items),
                ExprKind::Postfix(postfix) => self.postfix(postfix),
                ExprKind::Call(call) => self.call(call, expr.span),
                _ => self.leaf(expr),
            };
            self.set_span(expr.span);
            match self.ascend(&mut stack, value)? {
                Next::Evaluate(operand) => expr = operand,
                Next::Return(value) => return Ok(value),
            }
        }
    }

    /// Goes down to the first operand that is not itself made of operators, and pushes the operators on the way.
    #[inline(never)]
    fn descend(&mut self, stack: &mut Vec<Unfinished<'a>>, mut expr: &'a Expr) -> Result<&'a Expr> {
        loop {
            self.set_span(expr.span);
            self.charge_work(1)?;
            let Some(first) = expr.operand(0) else { return Ok(expr) };
            stack.push(Unfinished { expr, evaluated: 0, operands: Vec::new(), picks: self.picks.len() });
            expr = first;
        }
    }

    /// Hands a value to the innermost unfinished operator, and applies all those that are then complete.
    #[inline(never)]
    fn ascend(&mut self, stack: &mut Vec<Unfinished<'a>>, value: Result<Evaluated>) -> Result<Next<'a>> {
        let mut value = value?;
        while let Some(mut inner) = stack.pop() {
            let operand = self.operand(value)?;
            self.accept_operand(&mut inner, operand)?;
            if let Some(next) = inner.expr.operand(inner.evaluated) {
                self.note_picks(&inner);
                stack.push(inner);
                return Ok(Next::Evaluate(next));
            }
            self.picks.truncate(inner.picks);
            value = match &inner.expr.kind {
                ExprKind::Power(factors) => self.power(factors, inner.operands)?,
                ExprKind::Conditional(conditional) => self.evaluate_conditional(conditional, &inner.operands)?,
                _ => inner.operands.pop().map_or(Evaluated::None, Evaluated::from),
            };
            self.set_span(inner.expr.span);
        }
        Ok(Next::Return(value))
    }

    /// Notes the 0-d condition under which the next operand is picked, if there is one. The loops of a `def` that is
    /// called there run only if it holds.
    fn note_picks(&mut self, Unfinished { expr, evaluated, operands, picks }: &Unfinished) {
        let (condition, holds) = match &expr.kind {
            _ if self.bodies.is_empty() || self.context.is_index_form => return,
            ExprKind::Chain(links) if matches!(links[0].operator.symbol, "and" | "or") => {
                self.picks.truncate(*picks);
                (&operands[0], links[0].operator.symbol == "and")
            }
            ExprKind::Conditional(_) => (&operands[(evaluated - 1) / 2 * 2], evaluated % 2 == 1),
            _ => return,
        };
        if condition.rank() == 0 && condition.dtype == DType::Bool {
            let condition = self.element(condition);
            if !holds && matches!(expr.kind, ExprKind::Conditional(_)) {
                self.picks.pop();
            }
            self.picks.push(if holds { condition } else { self.graph.exprs.not(condition) });
        }
    }

    fn accept_operand(
        &mut self,
        Unfinished { expr, evaluated, operands, .. }: &mut Unfinished,
        operand: Operand,
    ) -> Result<()> {
        match &expr.kind {
            ExprKind::Chain(links) if *evaluated > 0 => {
                let mut result = self.binary_at(links[*evaluated].operator, &operands[0], &operand)?;
                if let Some(earlier) = operands.get(1) {
                    result = self.binary("and", earlier, &result)?;
                }
                operands.clear();
                operands.extend(links[0].operator.is_comparison().then_some(operand));
                operands.push(result);
            }
            ExprKind::Conditional(conditional)
                if *evaluated % 2 == 0 && *evaluated / 2 < conditional.branches.len() =>
            {
                self.require_bool(&operand, "if")?;
                operands.push(operand);
            }
            _ => operands.push(operand),
        }
        *evaluated += 1;
        Ok(())
    }

    pub fn evaluate_operand(&mut self, expr: &'a Expr) -> Result<Operand> {
        let value = self.evaluate(expr)?;
        self.operand(value)
    }

    pub fn evaluate_size(&mut self, expr: &'a Expr) -> Result<Extent> {
        let value = self.evaluate(expr)?;
        self.size_expression(&value)
    }

    #[inline(never)]
    fn leaf(&mut self, expr: &Expr) -> Result<Evaluated> {
        match &expr.kind {
            ExprKind::Name(name) => self.look_up(name, expr.span),
            ExprKind::Text(text) => Ok(Evaluated::Text(text.clone())),
            _ => Ok(literal(expr).map_or(Evaluated::None, |number| Operand::number(number).into())),
        }
    }

    /// What the program has defined under a name that is in scope.
    pub fn find(&self, name: &str) -> Option<&Evaluated> {
        let global = || self.globals.get(name).filter(|(position, _)| *position < self.scope.visible_statements);
        self.scope.locals.get(name).or_else(|| global().map(|(_, value)| value))
    }

    pub fn look_up(&mut self, name: &str, span: Span) -> Result<Evaluated> {
        let constant = || CONSTANTS.iter().find(|(constant, _)| *constant == name);
        let found = (self.find(name).cloned())
            .or_else(|| constant().map(|&(_, value)| Operand::number(Scalar::float(DType::F64, value)).into()));
        let value = found.ok_or_else(|| self.error(Kind::Name, format!("`{name}` is not defined")))?;
        self.mention(span, &value);
        Ok(value)
    }

    fn binary_at(&mut self, operator: Operator, left: &Operand, right: &Operand) -> Result<Operand> {
        self.set_span(operator.span);
        self.binary(operator.symbol, left, right)
    }

    /// Applies `**` and prefix operators, from the right.
    fn power(&mut self, factors: &[Factor], operands: Vec<Operand>) -> Result<Evaluated> {
        let mut exponent = None;
        for (factor, mut value) in factors.iter().zip(operands).rev() {
            if let (Some(operator), Some(exponent)) = (factor.power, &exponent) {
                value = self.binary_at(operator, &value, exponent)?;
            }
            for prefix in factor.prefixes.iter().rev() {
                self.set_span(prefix.span);
                self.charge_work(1)?;
                value = self.unary(prefix.symbol, value)?;
            }
            exponent = Some(value);
        }
        Ok(exponent.map_or(Evaluated::None, Evaluated::from))
    }

    fn evaluate_conditional(&mut self, conditional: &Conditional, operands: &[Operand]) -> Result<Evaluated> {
        let mut result = operands[operands.len() - 1].clone();
        for (pair, (value, _)) in operands.chunks_exact(2).zip(&conditional.branches).rev() {
            self.set_span(value.span.to(conditional.otherwise.span));
            result = self.select(&pair[0], &pair[1], &result)?;
            self.charge_work(0)?;
        }
        Ok(result.into())
    }
}
