//! The syntax tree.
//!
//! Chains of operators, of `else` and of subscripts are flat lists: `a + b - c` is one node with three operands. So
//! only brackets make the tree deep, and a sum of 100,000 terms cannot overflow the stack of code that walks it.

use std::rc::Rc;

use crate::diagnostic::Span;

#[derive(Clone, Debug)]
pub struct Name {
    pub text: Rc<str>,
    pub span: Span,
}

#[derive(Debug)]
pub enum Statement {
    Size(Vec<SizeDeclaration>),
    Input(Input),
    Definition(Definition),
    Assign(Box<Assign>),
    Loop(Box<Loop>),
    Function(Function),
    Reducer(Reducer),
    Schedule(Schedule),
}

#[derive(Debug)]
pub struct SizeDeclaration {
    pub name: Name,
    pub value: Expr,
    /// The ends of `from 3 to 8192`, which makes it an open size. Its `value` is then an integer between them.
    pub range: Option<[i64; 2]>,
}

#[derive(Debug)]
pub struct Assignment {
    pub name: Name,
    pub value: Expr,
}

#[derive(Debug)]
pub struct Input {
    pub name: Name,
    pub fixed: bool,
    pub dtype: Name,
    pub dimensions: Vec<Expr>,
    pub sample: Option<Expr>,
}

#[derive(Debug)]
pub struct Definition {
    pub targets: Vec<Target>,
    pub binding: Binding,
    /// Written with `+=`.
    pub adds: bool,
    pub value: Expr,
    pub span: Span,
}

/// The word before a definition.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Binding {
    /// There is none.
    Value,
    Output,
    Variable,
    State,
}

impl Definition {
    pub fn is_output(&self) -> bool {
        self.binding == Binding::Output
    }
}

/// `name[items] := value if condition`.
#[derive(Debug)]
pub struct Assign {
    pub name: Name,
    pub items: Vec<Item>,
    /// The name with its items.
    pub left: Span,
    pub value: Expr,
    pub condition: Option<Expr>,
    pub span: Span,
}

/// `for counter < count while condition { body }`.
#[derive(Debug)]
pub struct Loop {
    pub counter: Name,
    pub count: Expr,
    pub condition: Option<Expr>,
    /// Definitions, assignments and loops.
    pub body: Vec<Statement>,
    /// Of all before the body.
    pub span: Span,
}

#[derive(Debug)]
pub struct Target {
    pub name: Name,
    /// Present in index form.
    pub indices: Option<Vec<Binder>>,
}

/// An index where it is introduced: `j` or `j < W - 2`.
#[derive(Debug)]
pub struct Binder {
    pub name: Name,
    pub extent: Option<Expr>,
}

#[derive(Debug)]
pub struct Function {
    pub name: Name,
    /// The parameters, each with its default value if it has one.
    pub parameters: Vec<(Name, Option<Expr>)>,
    /// Definitions, assignments and loops.
    pub body: Vec<Statement>,
    pub results: Vec<Expr>,
}

#[derive(Debug)]
pub struct Reducer {
    pub name: Name,
    pub parameters: Vec<Name>,
    pub init: Vec<Assignment>,
    /// One list for each line.
    pub step: Vec<Vec<Assignment>>,
    pub merge: Vec<Vec<Assignment>>,
    pub results: Vec<Expr>,
}

#[derive(Debug)]
pub struct Schedule {
    pub stage: Name,
    pub directives: Vec<Directive>,
}

#[derive(Debug)]
pub struct Directive {
    pub name: Name,
    /// A stage's name with dots in it is one [`ExprKind::Name`].
    pub arguments: Vec<Argument>,
    pub span: Span,
}

#[derive(Debug)]
pub struct Expr {
    pub kind: ExprKind,
    pub span: Span,
}

#[derive(Debug)]
pub enum ExprKind {
    Integer(i64),
    Float(f64),
    Bool(bool),
    None,
    Text(Rc<str>),
    Name(Rc<str>),
    /// A list or a tuple.
    List(Box<[Expr]>),
    /// Operators of one precedence, applied from the left. The first link has no operator before it, and holds a copy
    /// of the second link's.
    Chain(Box<[Link]>),
    /// Factors joined by `**`, applied from the right. A single factor is an operand with prefix operators, such as
    /// `-x`.
    Power(Box<[Factor]>),
    Conditional(Box<Conditional>),
    Postfix(Box<Postfix>),
    Call(Box<Call>),
}

/// An operator as it is written.
#[derive(Clone, Copy, Debug)]
pub struct Operator {
    pub symbol: &'static str,
    pub span: Span,
}

impl Operator {
    pub fn is_comparison(self) -> bool {
        matches!(self.symbol, "==" | "!=" | "<" | "<=" | ">" | ">=")
    }
}

/// An operand of a chain, with the operator before it.
#[derive(Debug)]
pub struct Link {
    pub operator: Operator,
    pub operand: Expr,
}

/// Drops nested chains in a loop. One pair of brackets can hold a chain for each precedence, and a recursive drop would
/// need stack frames for them all.
impl Drop for Link {
    fn drop(&mut self) {
        fn take_links(link: &mut Link, into: &mut Vec<Link>) {
            if let ExprKind::Chain(links) = &mut link.operand.kind {
                into.append(&mut std::mem::take(links).into_vec());
            }
        }
        let mut pending = Vec::new();
        take_links(self, &mut pending);
        while let Some(mut link) = pending.pop() {
            take_links(&mut link, &mut pending);
        }
    }
}

#[derive(Debug)]
pub struct Factor {
    /// The prefix operators, which apply to the whole power that starts here: `-a ** b` is `-(a ** b)`.
    pub prefixes: Vec<Operator>,
    pub operand: Expr,
    /// The `**` after it.
    pub power: Option<Operator>,
}

#[derive(Debug)]
pub struct Conditional {
    /// The value and the condition of each `value if condition else`.
    pub branches: Vec<(Expr, Expr)>,
    pub otherwise: Expr,
}

#[derive(Debug)]
pub struct Postfix {
    pub base: Expr,
    pub suffixes: Vec<Suffix>,
}

#[derive(Debug)]
pub enum Suffix {
    Attribute(Name),
    Subscript(Vec<Item>, Span),
}

/// One of the comma-separated parts of a subscript.
#[derive(Debug)]
pub enum Item {
    Expr(Expr),
    /// Start, stop and step.
    Slice(Box<[Option<Expr>; 3]>),
    Ellipsis,
}

impl Item {
    /// The name and the extent, if it is written like a new index: `k` or `k < 3`.
    pub fn as_index(&self) -> Option<(Name, Option<&Expr>)> {
        let Item::Expr(value) = self else { return None };
        match &value.kind {
            ExprKind::Chain(links) if links.len() == 2 && links[1].operator.symbol == "<" => {
                Some((links[0].operand.as_name()?, Some(&links[1].operand)))
            }
            _ => Some((value.as_name()?, None)),
        }
    }
}

#[derive(Debug)]
pub struct Call {
    pub name: Name,
    /// The indices of `sum[k](...)`.
    pub indices: Option<Vec<Binder>>,
    pub arguments: Vec<Argument>,
}

#[derive(Debug)]
pub struct Argument {
    pub name: Option<Name>,
    pub value: Expr,
}

impl Expr {
    /// For operators or a conditional, the operand that is evaluated after `count` others. A condition goes before its
    /// value, so that a stage in the value can be guarded by one in the condition.
    pub fn operand(&self, count: usize) -> Option<&Expr> {
        match &self.kind {
            ExprKind::Chain(links) => links.get(count).map(|link| &link.operand),
            ExprKind::Power(factors) => factors.get(count).map(|factor| &factor.operand),
            ExprKind::Conditional(conditional) => match conditional.branches.get(count / 2) {
                Some((value, condition)) => Some(if count.is_multiple_of(2) { condition } else { value }),
                None => (count == 2 * conditional.branches.len()).then_some(&conditional.otherwise),
            },
            _ => None,
        }
    }

    pub fn as_name(&self) -> Option<Name> {
        let ExprKind::Name(text) = &self.kind else { return None };
        Some(Name { text: text.clone(), span: self.span })
    }
}
