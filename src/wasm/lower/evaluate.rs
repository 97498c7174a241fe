//! The values of a statement's expressions, and of index arithmetic.

use super::pieces::PIECE_NODES;
use super::survey::Item;
use super::{Lowering, lane_count};
use crate::ir::{Atom, DType, ExprId, Exprs, Index, IndexOp, Node, Op, Range};
use crate::nest::Stmt;
use crate::support::sorting::Order;
use crate::wasm::machine::Code::*;
use crate::wasm::machine::Val;
use crate::wasm::select::{Form, Goal, Value, is_modular};

/// The `x` of `f32(f16(x))`, if that is an `f32` too.
fn rounded_through_half(exprs: &Exprs, id: ExprId) -> Option<ExprId> {
    let Node::Cast(half) = *exprs.node(id) else { return None };
    let Node::Cast(first) = *exprs.node(half) else { return None };
    ([first, half, id].map(|id| exprs.dtype(id)) == [DType::F32, DType::F16, DType::F32]).then_some(first)
}

/// Visits the nodes whose values it takes to work out a node.
pub fn visit_inputs(exprs: &Exprs, id: ExprId, visitor: &mut dyn FnMut(ExprId)) {
    exprs.node(id).visit_operands(visitor);
    rounded_through_half(exprs, id).into_iter().for_each(visitor);
}

/// The values of some nodes, which are sorted.
pub struct Values<'a> {
    ids: &'a [ExprId],
    values: Vec<Value>,
}

pub fn position(ids: &[ExprId], id: ExprId) -> usize {
    ids.partition_point(|&other| other < id)
}

impl Values<'_> {
    /// How many have been worked out.
    pub fn len(&self) -> usize {
        self.values.len()
    }

    pub fn position(&self, id: ExprId) -> usize {
        position(self.ids, id)
    }

    pub fn get(&self, id: ExprId) -> &Value {
        &self.values[self.position(id)]
    }

    pub fn get_mut(&mut self, id: ExprId) -> &mut Value {
        &mut self.values[position(self.ids, id)]
    }
}

impl Lowering<'_, '_> {
    pub(super) fn evaluate<'c>(&mut self, item: &'c Item) -> Values<'c> {
        let mut values = Values { ids: &item.exprs, values: Vec::with_capacity(item.exprs.len()) };
        let demands = self.demands(item);
        if item.exprs.len() * lane_count(self.frame.lanes).div_ceil(4) > PIECE_NODES && self.can_pass(item) {
            self.evaluate_in_pieces(item, &demands, &mut values);
        } else {
            demands.into_iter().for_each(|demand| self.evaluate_next(demand, &mut values));
        }
        values
    }

    pub(super) fn evaluate_next(&mut self, demand: usize, values: &mut Values) {
        let (exprs, id) = (&self.nest.exprs, values.ids[values.len()]);
        self.frame.graph.at = exprs.span(id);
        // A load from a narrowed temporary has a smaller range than the table knows of.
        let range = exprs.range_given(exprs.node(id), exprs.dtype(id), &|operand| values.get(operand).range);
        let goal = Goal { dtype: exprs.dtype(id), range, demand };
        let value = match *exprs.node(id) {
            _ if self.has_overflowed() => self.selector().int(goal.dtype, 1),
            Node::Const(value) => self.selector().constant(value),
            Node::Index(ref index) => Value { range: goal.range, ..self.index(index, values) },
            Node::NonNegative(ref index) => self.index_test(Op::Le, index, values),
            Node::IsZero(ref index) => self.index_test(Op::Eq, index, values),
            Node::Load(buffer, ref subscripts) => self.load(buffer, subscripts, goal, values),
            Node::Apply(op, ref operands) => {
                let operands: Vec<&Value> = operands.iter().map(|&operand| values.get(operand)).collect();
                self.selector().apply(op, &operands, goal)
            }
            Node::Cast(from) => match rounded_through_half(exprs, id) {
                Some(first) => self.selector().through_half(values.get(first)),
                None => self.selector().cast(values.get(from), goal),
            },
            Node::Select(condition, a, b) => {
                self.selector().select(values.get(condition), values.get(a), values.get(b), goal)
            }
            Node::Checked(..) | Node::State(_) | Node::Other(_) => unreachable!("the nest is in its final form"),
        };
        values.values.push(value);
    }

    /// For each node, how many low bytes its users read. More than it has asks for lanes of that width.
    fn demands(&self, item: &Item) -> Vec<usize> {
        let exprs = &self.nest.exprs;
        let mut demands = vec![0; item.exprs.len()];
        let whole = |id: ExprId| exprs.dtype(id).bytes();
        let mut ask = |root: ExprId, bytes: usize| {
            let demand = &mut demands[position(&item.exprs, root)];
            *demand = bytes.max(*demand);
        };
        if let Stmt::Assign(assign) = item.stmt {
            assign.stores.iter().for_each(|store| ask(store.value, self.stored[store.buffer.0].bytes()));
            item.stmt.visit_indices(&mut |index| index.visit_data(&mut |data| ask(data, whole(data))));
        } else {
            item.stmt.roots().into_iter().for_each(|root| ask(root, whole(root)));
        }
        for (at, &id) in item.exprs.iter().enumerate().rev() {
            let low = demands[at].min(whole(id));
            let mut ask = |operand: ExprId, bytes: usize| {
                let demand = &mut demands[position(&item.exprs, operand)];
                *demand = bytes.max(*demand);
            };
            match *exprs.node(id) {
                Node::Apply(op, ref operands) => {
                    for (which, &operand) in operands.iter().enumerate() {
                        ask(operand, if is_modular(op, which) { low } else { whole(operand) });
                    }
                }
                Node::Cast(from) if exprs.dtype(id).is_integer() => ask(from, low),
                Node::Cast(from) if exprs.dtype(id).is_float() => ask(from, whole(from).max(4)),
                Node::Select(condition, a, b) => [condition, a, b].into_iter().for_each(|operand| ask(operand, low)),
                ref node => node.visit_operands(&mut |operand| ask(operand, whole(operand))),
            }
        }
        demands
    }

    fn index_test(&mut self, op: Op, index: &Index, values: &Values) -> Value {
        // With the varying terms alone on one side, the other needs only a splat.
        let (uniform, varying) = self.split_index(index, values);
        let apart = !varying.terms().is_empty() && varying.fits_i32() && (-uniform.clone()).fits_i32();
        let (left, right) = if apart { (-uniform, varying) } else { (Index::from(0), index.clone()) };
        let (left, right) = (self.index(&left, values), self.index(&right, values));
        self.selector().apply(op, &[&left, &right], Goal::whole(DType::Bool))
    }

    pub(super) fn varies(&self, atom: &Atom, values: &Values) -> bool {
        match atom {
            Atom::Var(var) => self.frame.lanes.is_some_and(|lanes| lanes.id == var.id),
            Atom::Data(data, _) => values.get(*data).uniform().is_none(),
            Atom::Compound(inner) => [&inner.a, &inner.b]
                .into_iter()
                .any(|index| index.terms().iter().any(|(atom, _)| self.varies(atom, values))),
        }
    }

    /// The part of an index that is the same in every lane, with the constant, and the rest.
    pub(super) fn split_index(&self, index: &Index, values: &Values) -> (Index, Index) {
        let (mut uniform, mut varying) = (index.clone(), index.clone() - index.constant());
        for (at, (atom, _)) in index.terms().iter().enumerate().rev() {
            let other = if self.varies(atom, values) { &mut uniform } else { &mut varying };
            *other = other.without_term(at);
        }
        (uniform, varying)
    }

    /// An `i32`, which wraps if the index does not fit.
    pub(super) fn index(&mut self, index: &Index, values: &Values) -> Value {
        let range = if index.fits_i32() { index.range() } else { DType::I32.range() };
        let goal = Goal { range, ..Goal::whole(DType::I32) };
        let Some(lanes) = self.frame.lanes else {
            return Value::new(goal, Form::Uniform(self.sum(None, index, values)));
        };
        let (uniform, varying) = self.split_index(index, values);
        let scalar = Value::new(Goal::whole(DType::I32), Form::Uniform(self.sum(None, &uniform, values)));
        if varying.terms().is_empty() {
            return Value { range, ..scalar };
        }
        let mut sum = self.selector().group(&scalar, 4);
        for (atom, factor) in varying.terms() {
            let term = Index::from(atom.clone()) * *factor;
            let term = if term.any(&|atom| !matches!(atom, Atom::Compound(_)) && !is_var(atom, lanes.id)) {
                let (atom, factor) = (self.atom(atom, values), self.selector().int(DType::I32, *factor));
                let product = self.selector().apply(Op::Mul, &[&atom, &factor], Goal::whole(DType::I32));
                self.selector().group(&product, 4)
            } else {
                self.selector().table(4, &|lane| term.evaluate(&mut |_| lanes.range.lo + lane as i64) as u64)
            };
            sum = self.selector().map(i32x4_add, &[&sum, &term]);
        }
        Value::new(goal, Form::Varying(sum))
    }

    /// `start` plus a uniform index. The terms that change least often are added first, so that loops share them.
    pub(super) fn sum(&mut self, start: Option<Val>, index: &Index, values: &Values) -> Val {
        let mut terms: Vec<Val> = start.into_iter().collect();
        terms.push(self.frame.graph.i32(index.constant()));
        for (atom, factor) in index.terms() {
            let atom = self.atom(atom, values);
            let (atom, factor) = (self.selector().lane(&atom, 0), self.frame.graph.i32(*factor));
            terms.push(self.frame.graph.op(i32_mul, &[atom, factor]));
        }
        let graph = &mut self.frame.graph;
        terms.order_by(|&term| graph.depth_of(term));
        terms[1..].iter().fold(terms[0], |sum, &term| graph.op(i32_add, &[sum, term]))
    }

    /// Any atom but the variable of the lanes.
    fn atom(&mut self, atom: &Atom, values: &Values) -> Value {
        let range = Some(atom.range()).filter(|&range: &Range| DType::I32.range().covers(range));
        let goal = Goal { range: range.unwrap_or(DType::I32.range()), ..Goal::whole(DType::I32) };
        match atom {
            Atom::Var(var) => {
                let open = self.frame.vars.iter().rev().find(|(id, _)| *id == var.id);
                Value::new(goal, Form::Uniform(open.expect("a variable is used inside its loop").1))
            }
            Atom::Data(data, _) => values.get(*data).clone(),
            Atom::Compound(inner) => {
                let op = match inner.op {
                    IndexOp::Div => Op::FloorDiv,
                    IndexOp::Mod => Op::Mod,
                    IndexOp::Min => Op::Minimum,
                    IndexOp::Max => Op::Maximum,
                };
                let (a, b) = (self.index(&inner.a, values), self.index(&inner.b, values));
                self.selector().apply(op, &[&a, &b], goal)
            }
        }
    }
}

pub fn is_var(atom: &Atom, id: u32) -> bool {
    matches!(atom, Atom::Var(var) if var.id == id)
}
