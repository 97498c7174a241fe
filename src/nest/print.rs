//! A nest as text, close to the language's own notation.

use std::fmt::{self, Write};

use rustc_hash::FxHashMap;

use super::{Assign, ForLoop, Nest, Stmt, Unroll};
use crate::ir::{Atom, DType, ExprId, Index, Node, Op, Role, TensorId, Tightness};

/// A value that is used twice gets a name if it has more nodes than this.
const MAX_REPEATED_NODES: usize = 4;
/// So does any value with more nodes than this, which also keeps the recursion here shallow.
const LONGEST: usize = 60;

// How tightly each form binds.
const CONDITIONAL: u8 = 0;
const OR: u8 = 1;
const AND: u8 = 2;
const NOT: u8 = 3;
const COMPARISON: u8 = 4;
const SUM: u8 = 9;
const PRODUCT: u8 = 10;
const UNARY: u8 = 11;
const TIGHT: u8 = 12;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ink {
    Plain,
    /// The name of a buffer that is read.
    Read,
    Written,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Piece {
    pub text: String,
    pub ink: Ink,
}

/// Writes one statement, bound or condition.
pub struct Printer<'a> {
    nest: &'a Nest,
    names: FxHashMap<ExprId, usize>,
    line: Vec<Piece>,
}

impl<'a> Printer<'a> {
    fn new(nest: &'a Nest) -> Self {
        Printer { nest, names: FxHashMap::default(), line: Vec::new() }
    }

    /// The lines of a statement: first those that name its shared values, then one for each store.
    pub fn assign(nest: &Nest, assign: &Assign) -> Vec<Vec<Piece>> {
        let mut roots: Vec<ExprId> = assign.stores.iter().map(|store| store.value).collect();
        let mut printer = Printer::new(nest);
        if let Some(store) = assign.stores.first() {
            store.subscripts.iter().for_each(|index| index.visit_data(&mut |data| roots.push(data)));
        }
        let mut lines = printer.name_shared_values(&roots);
        for (position, store) in assign.stores.iter().enumerate() {
            printer.element(store.buffer, &store.subscripts, Ink::Written);
            let is_target = |id: ExprId| matches!(nest.exprs.node(id), Node::Load(b, s) if *b == store.buffer && *s == store.subscripts);
            match nest.exprs.node(store.value) {
                _ if printer.names.contains_key(&store.value) => printer.after(" = ", store.value, CONDITIONAL),
                Node::Apply(Op::Add, both) if is_target(both[0]) => printer.after(" += ", both[1], CONDITIONAL),
                Node::Apply(Op::MulAdd, three) if is_target(three[2]) => {
                    printer.after(" += ", three[0], PRODUCT);
                    printer.after(" * ", three[1], UNARY);
                }
                _ => printer.after(" = ", store.value, CONDITIONAL),
            }
            // As in a reducer, assignments that a comma joins happen at once.
            printer.text(if position + 1 < assign.stores.len() { "," } else { "" });
            lines.push(std::mem::take(&mut printer.line));
        }
        lines
    }

    /// A condition, on one line.
    pub fn value(nest: &Nest, id: ExprId) -> Vec<Piece> {
        let mut printer = Printer::new(nest);
        let definitions = printer.name_shared_values(&[id]);
        printer.expr(id, CONDITIONAL);
        printer.with_definitions(definitions)
    }

    /// An expression on one line, in which a shared value is written out each time.
    pub fn written_out(nest: &Nest, id: ExprId) -> String {
        let mut printer = Printer::new(nest);
        printer.expr(id, CONDITIONAL);
        plain(&printer.line)
    }

    pub fn bound(nest: &Nest, index: &Index) -> String {
        let (mut printer, mut roots) = (Printer::new(nest), Vec::new());
        index.visit_data(&mut |data| roots.push(data));
        let definitions = printer.name_shared_values(&roots);
        printer.index(index, CONDITIONAL);
        plain(&printer.with_definitions(definitions))
    }

    fn with_definitions(mut self, definitions: Vec<Vec<Piece>>) -> Vec<Piece> {
        for (position, definition) in definitions.into_iter().enumerate() {
            self.text(if position == 0 { " with " } else { ", " });
            self.line.extend(definition);
        }
        self.line
    }

    fn name_shared_values(&mut self, roots: &[ExprId]) -> Vec<Vec<Piece>> {
        let exprs = &self.nest.exprs;
        let nodes = exprs.reachable(roots);
        let mut uses: FxHashMap<ExprId, usize> = FxHashMap::default();
        roots.iter().for_each(|&root| *uses.entry(root).or_default() += 1);
        nodes
            .iter()
            .for_each(|&id| exprs.node(id).visit_operands(&mut |operand| *uses.entry(operand).or_default() += 1));
        let (mut sizes, mut lines) = (FxHashMap::default(), Vec::new());
        for id in nodes {
            let mut size = 1;
            exprs.node(id).visit_operands(&mut |operand| size += sizes[&operand]);
            if size > if uses[&id] > 1 { MAX_REPEATED_NODES } else { LONGEST } {
                self.after(&format!("_{} = ", self.names.len() + 1), id, CONDITIONAL);
                lines.push(std::mem::take(&mut self.line));
                self.names.insert(id, self.names.len() + 1);
                size = 1;
            }
            sizes.insert(id, size);
        }
        lines
    }

    fn text(&mut self, text: &str) {
        match self.line.last_mut() {
            Some(last) if last.ink == Ink::Plain => last.text.push_str(text),
            _ if text.is_empty() => {}
            _ => self.line.push(Piece { text: text.into(), ink: Ink::Plain }),
        }
    }

    fn after(&mut self, text: &str, id: ExprId, tightness: u8) {
        self.text(text);
        self.expr(id, tightness);
    }

    fn element(&mut self, buffer: TensorId, subscripts: &[Index], ink: Ink) {
        self.line.push(Piece { text: self.nest.buffers[buffer.0].name.clone(), ink });
        for (position, subscript) in subscripts.iter().enumerate() {
            self.text(if position == 0 { "[" } else { ", " });
            self.index(subscript, CONDITIONAL);
        }
        self.text(if subscripts.is_empty() { "" } else { "]" });
    }

    /// Runs `write` in brackets if what it writes binds less tightly than its place needs.
    fn bracketed(&mut self, precedence: u8, needed: u8, write: &mut dyn FnMut(&mut Self)) {
        self.text(if precedence < needed { "(" } else { "" });
        write(self);
        self.text(if precedence < needed { ")" } else { "" });
    }

    fn infix(&mut self, a: ExprId, symbol: &str, b: ExprId, precedence: u8, needed: u8) {
        self.bracketed(precedence, needed, &mut |this| {
            this.expr(a, precedence + u8::from(precedence == COMPARISON));
            this.after(&format!(" {symbol} "), b, precedence + 1);
        });
    }

    fn call(&mut self, name: &str, operands: &[ExprId]) {
        self.text(name);
        for (position, &operand) in operands.iter().enumerate() {
            self.after(if position == 0 { "(" } else { ", " }, operand, CONDITIONAL);
        }
        self.text(")");
    }

    fn expr(&mut self, id: ExprId, needed: u8) {
        let exprs = &self.nest.exprs;
        if let Some(number) = self.names.get(&id) {
            return self.text(&format!("_{number}"));
        }
        match *exprs.node(id) {
            Node::Const(value) => self.text(&value.to_string()),
            Node::Index(ref index) => self.index(index, needed),
            Node::NonNegative(ref margin) => self.comparison(margin, false, needed),
            Node::IsZero(ref difference) => self.comparison(difference, true, needed),
            Node::Load(buffer, ref subscripts) => self.element(buffer, subscripts, Ink::Read),
            Node::Cast(value) => self.call(exprs.dtype(id).name(), &[value]),
            Node::Checked(value, _) => self.call("checked", &[value]),
            Node::Select(a, b, no) if exprs.as_bool(no) == Some(false) => self.infix(a, "and", b, AND, needed),
            Node::Select(a, yes, b) if exprs.as_bool(yes) == Some(true) => self.infix(a, "or", b, OR, needed),
            Node::Select(condition, then, otherwise) => self.bracketed(CONDITIONAL, needed, &mut |this| {
                this.expr(then, OR);
                this.after(" if ", condition, OR);
                this.after(" else ", otherwise, CONDITIONAL);
            }),
            Node::Apply(op, ref operands) => self.apply(op, operands, needed),
            Node::State(field) => self.text(&format!("state.{field}")),
            Node::Other(field) => self.text(&format!("other.{field}")),
        }
    }

    fn apply(&mut self, op: Op, operands: &[ExprId], needed: u8) {
        let precedence = match op {
            Op::Not | Op::Neg => {
                let is_logical = self.nest.exprs.dtype(operands[0]) == DType::Bool;
                let (symbol, precedence) = if op == Op::Neg {
                    ("-", UNARY)
                } else if is_logical {
                    ("not ", NOT)
                } else {
                    ("~", UNARY)
                };
                return self.bracketed(precedence, needed, &mut |this| this.after(symbol, operands[0], precedence));
            }
            Op::MulAdd => {
                return self.bracketed(SUM, needed, &mut |this| {
                    this.infix(operands[0], "*", operands[1], PRODUCT, SUM);
                    this.after(" + ", operands[2], PRODUCT);
                });
            }
            Op::ExpOfNonPositive => return self.call(Op::Exp.name(), operands),
            Op::Bitcast => {
                self.after("bitcast(", operands[0], CONDITIONAL);
                return self.text(&format!(", \"{}\")", op.result(self.nest.exprs.dtype(operands[0])).name()));
            }
            _ if op.is_function() || op == Op::SortKey => return self.call(op.name(), operands),
            Op::Or => 5,
            Op::Xor => 6,
            Op::And => 7,
            Op::Shl | Op::Shr => 8,
            Op::Add | Op::Sub => SUM,
            Op::Mul | Op::Div | Op::FloorDiv | Op::Mod => PRODUCT,
            _ => COMPARISON,
        };
        self.infix(operands[0], op.name(), operands[1], precedence, needed);
    }

    /// `index >= 0` or `index == 0`, with each term on the side where it is positive.
    fn comparison(&mut self, index: &Index, is_equality: bool, needed: u8) {
        let side = |sign: i64| {
            let terms = index.terms().iter().filter(|term| term.1.signum() == sign);
            terms.fold(Index::from(0), |sum, (atom, factor)| sum + &(Index::from(atom.clone()) * factor.abs()))
        };
        let (positive, negative) = (side(1), side(-1));
        let (left, symbol, right) = match (negative.as_constant(), is_equality) {
            (Some(_), _) => (positive, if is_equality { " == " } else { " >= " }, Index::from(-index.constant())),
            (None, true) => (negative, " == ", positive + index.constant()),
            (None, false) if positive.as_constant().is_some() || index.constant() == -1 => {
                (negative, " < ", positive + index.constant() + 1)
            }
            (None, false) => (negative, " <= ", positive + index.constant()),
        };
        self.bracketed(COMPARISON, needed, &mut |this| {
            this.index(&left, SUM);
            this.text(symbol);
            this.index(&right, SUM);
        });
    }

    fn index(&mut self, index: &Index, needed: u8) {
        // The text of data keeps its inks, so it is written apart, and put in the place of a mark.
        const MARK: &str = "\0";
        let needed = match needed {
            ..=SUM => Tightness::Any,
            PRODUCT => Tightness::Product,
            _ => Tightness::Operand,
        };
        let (exprs, mut data) = (&self.nest.exprs, Vec::new());
        let text = index.text(needed, &mut |atom, needed| match atom {
            Atom::Var(var) => exprs.var_name(*var).into(),
            _ => {
                data.push((atom.clone(), if needed == Tightness::Operand { TIGHT } else { PRODUCT }));
                MARK.into()
            }
        });
        let mut data = data.into_iter();
        for between in text.split(MARK) {
            self.text(between);
            if let Some((Atom::Data(id, _), needed)) = data.next() {
                self.expr(id, needed);
            }
        }
    }
}

fn plain(pieces: &[Piece]) -> String {
    pieces.iter().map(|piece| &*piece.text).collect()
}

impl ForLoop {
    /// Its kinds in words, as the text shows them before its name.
    fn kinds(&self) -> String {
        let unroll = match self.unroll {
            Unroll::No => String::new(),
            Unroll::By(factor) => format!("unrolled({factor}) "),
            Unroll::Full => "unrolled ".into(),
        };
        let lanes = self.lanes.map(|lanes| format!("vector({}) ", lanes.count)).unwrap_or_default();
        let noun = if self.label.is_reduction { "reduce" } else { "for" };
        format!("{}{unroll}{lanes}{noun}", if self.parallel { "parallel " } else { "" })
    }
}

impl Nest {
    fn declaration(&self, buffer: usize) -> String {
        let buffer = &self.buffers[buffer];
        let shape: Vec<String> = buffer.shape.iter().map(Index::to_string).collect();
        let shape = if shape.is_empty() { String::new() } else { format!("[{}]", shape.join(", ")) };
        format!("{}: {}{shape}", buffer.name, buffer.dtype.name())
    }

    fn write_list(&self, out: &mut dyn Write, list: &[Stmt], depth: usize) -> fmt::Result {
        for stmt in list {
            let lines = match stmt {
                Stmt::Alloc(buffer) => vec![format!("buffer {}", self.declaration(buffer.0))],
                Stmt::Loop(for_loop) => {
                    let [start, end] = [&for_loop.start, &for_loop.end].map(|bound| Printer::bound(self, bound));
                    let condition =
                        for_loop.condition.map(|holds| format!(" while {}", plain(&Printer::value(self, holds))));
                    let (name, condition) = (self.exprs.var_name(for_loop.var), condition.unwrap_or_default());
                    vec![format!("{} {name} in {start}..{end}{condition}:", for_loop.kinds())]
                }
                Stmt::Lanes(lane, _) => {
                    vec![format!("lanes {} in {}..{}:", self.exprs.var_name(*lane), lane.range.lo, lane.range.hi + 1)]
                }
                Stmt::If(condition, _) => vec![format!("if {}:", plain(&Printer::value(self, *condition)))],
                Stmt::Assign(assign) => Printer::assign(self, assign).iter().map(|line| plain(line)).collect(),
                Stmt::Swap([a, b]) => vec![format!("swap {}, {}", self.buffers[a.0].name, self.buffers[b.0].name)],
                Stmt::Check(check) => vec![format!("fail if {}", plain(&Printer::value(self, check.failed)))],
            };
            lines.iter().try_for_each(|line| writeln!(out, "{}{line}", "  ".repeat(depth)))?;
            self.write_list(out, stmt.body(), depth + 1)?;
        }
        Ok(())
    }
}

impl fmt::Display for Nest {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        for (id, buffer) in self.buffers.iter().enumerate() {
            match buffer.role {
                Role::Output { .. } => writeln!(out, "output {}", self.declaration(id))?,
                Role::State { .. } => writeln!(out, "state {}", self.declaration(id))?,
                Role::Swapped => writeln!(out, "buffer {}", self.declaration(id))?,
                Role::Kept => writeln!(out, "kept {}", self.declaration(id))?,
                _ => {}
            }
        }
        if !self.prepare.is_empty() {
            writeln!(out, "prepare:")?;
            self.write_list(out, &self.prepare, 1)?;
        }
        self.write_list(out, &self.run, 0)
    }
}
