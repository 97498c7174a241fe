//! Computes the values of one statement's expressions, and of its index arithmetic.
//!
//! A statement lists its expression nodes with operands before their users, so nothing here recurses over an
//! expression. A backward pass first finds how many low bytes of each integer are needed (LLVM calls this "demanded
//! bits"). A forward pass then hands each node to instruction selection, together with that number and the range of its
//! values.
//!
//! ```text
//! u8(a * b + c)       # with a, b and c of dtype i32
//! ```
//!
//! The cast keeps one byte, and the low byte of a sum or a product depends only on the low bytes of its operands. So
//! one byte is demanded of every node here, and the sum is computed in 8-bit lanes.

use super::analysis::StmtInfo;
use super::groups::Groups;
use super::pieces::MAX_PIECE_NODES;
use super::{Lowering, lane_count, quotient};
use crate::ir::{Atom, DType, ExprId, Exprs, Index, Node, Op, Range};
use crate::nest::Stmt;
use crate::support::sorting::Order;
use crate::wasm::machine::Opcode::*;
use crate::wasm::machine::ValueId;
use crate::wasm::select::{ExprValue, Form, ResultSpec, is_modular};

/// If the node is `f32(f16(x))` and `x` is an `f32`, returns `x`.
fn rounded_through_half(exprs: &Exprs, id: ExprId) -> Option<ExprId> {
    let Node::Cast(half) = *exprs.node(id) else { return None };
    let Node::Cast(first) = *exprs.node(half) else { return None };
    (exprs.dtype(half).is_half() && [first, id].map(|id| exprs.dtype(id)) == [DType::F32; 2]).then_some(first)
}

/// If the node is `abs(a - b)` on integers, returns `a` and `b`.
fn distance_operands(exprs: &Exprs, id: ExprId) -> Option<[ExprId; 2]> {
    let Node::Apply(Op::Abs, difference) = exprs.node(id) else { return None };
    let Node::Apply(Op::Sub, operands) = exprs.node(difference[0]) else { return None };
    exprs.dtype(id).is_integer().then(|| [operands[0], operands[1]])
}

/// Visits the nodes whose values are needed to compute a node.
pub fn visit_inputs(exprs: &Exprs, id: ExprId, visitor: &mut dyn FnMut(ExprId)) {
    exprs.node(id).visit_operands(visitor);
    rounded_through_half(exprs, id)
        .into_iter()
        .chain(distance_operands(exprs, id).into_iter().flatten())
        .for_each(visitor);
}

/// Visits the operands of a node, with how many low bytes of each are needed for `demanded_bytes` bytes of the result.
fn visit_operand_demands(exprs: &Exprs, id: ExprId, demanded_bytes: usize, visitor: &mut dyn FnMut(ExprId, usize)) {
    let size = |id: ExprId| exprs.dtype(id).bytes();
    let low = demanded_bytes.min(size(id));
    match *exprs.node(id) {
        _ if demanded_bytes == 0 => {}
        // Of a bit field that fits a byte, one byte has to be shifted into place.
        Node::Apply(Op::And, ref operands)
            if matches!(exprs.node(operands[0]), Node::Apply(Op::Shr, _))
                && exprs.range(operands[1]).single().is_some_and(|mask| (0..256).contains(&mask)) =>
        {
            operands.iter().for_each(|&operand| visitor(operand, 1));
        }
        Node::Apply(op, ref operands) => {
            for (which, &operand) in operands.iter().enumerate() {
                visitor(operand, if is_modular(op, which) { low } else { size(operand) });
            }
        }
        Node::Cast(from) if exprs.dtype(id).is_integer() => visitor(from, low),
        Node::Cast(from) if exprs.dtype(id).is_float() => visitor(from, size(from).max(4)),
        Node::Select(condition, a, b) => [condition, a, b].into_iter().for_each(|operand| visitor(operand, low)),
        ref node => node.visit_operands(&mut |operand| visitor(operand, size(operand))),
    }
}

/// The values of a statement's expression nodes. `ids` is sorted, and `values` grows in the same order.
pub struct ExprValues<'a> {
    ids: &'a [ExprId],
    values: Vec<ExprValue>,
    pub groups: Option<Box<Groups<'a>>>,
}

/// The position of `id` in the sorted `ids`.
pub fn position(ids: &[ExprId], id: ExprId) -> usize {
    ids.partition_point(|&other| other < id)
}

impl<'a> ExprValues<'a> {
    pub fn new(ids: &'a [ExprId]) -> Self {
        ExprValues { ids, values: Vec::with_capacity(ids.len()), groups: None }
    }

    pub fn push(&mut self, value: ExprValue) {
        self.values.push(value);
    }

    /// How many values have been computed so far.
    pub fn len(&self) -> usize {
        self.values.len()
    }

    pub fn position(&self, id: ExprId) -> usize {
        position(self.ids, id)
    }

    pub fn get(&self, id: ExprId) -> &ExprValue {
        &self.values[self.position(id)]
    }

    pub fn get_mut(&mut self, id: ExprId) -> &mut ExprValue {
        &mut self.values[position(self.ids, id)]
    }
}

impl Lowering<'_, '_> {
    pub(super) fn evaluate<'c>(&mut self, info: &'c StmtInfo) -> ExprValues<'c> {
        let mut values = ExprValues::new(&info.exprs);
        let demands = self.demands(info);
        if info.exprs.len() * lane_count(self.function.lanes).div_ceil(4) > MAX_PIECE_NODES && self.can_pass(info) {
            self.evaluate_in_pieces(info, &demands, &mut values);
        } else {
            values.groups = self.find_groups(info);
            demands.into_iter().for_each(|demanded_bytes| self.evaluate_next(demanded_bytes, &mut values));
        }
        values
    }

    /// Computes the first node that has no value yet.
    pub(super) fn evaluate_next(&mut self, demanded_bytes: usize, values: &mut ExprValues) {
        let id = values.ids[values.len()];
        let value = match values.groups {
            Some(_) => self.evaluate_in_groups(id, demanded_bytes, values),
            None => self.evaluate_node(id, self.nest.exprs.node(id), demanded_bytes, values),
        };
        values.push(value);
    }

    /// Computes `node`, which is that of `id` as it reads in the current lanes.
    pub(super) fn evaluate_node(
        &mut self,
        id: ExprId,
        node: &Node,
        demanded_bytes: usize,
        values: &ExprValues,
    ) -> ExprValue {
        let exprs = &self.nest.exprs;
        self.function.graph.span = exprs.span(id);
        // The range is computed again, because a load from a narrowed temporary has a smaller range than the one
        // recorded in `exprs`.
        let range = exprs.range_given(node, exprs.dtype(id), &|operand| values.get(operand).range);
        let spec = ResultSpec { dtype: exprs.dtype(id), range, demanded_bytes };
        match *node {
            _ if demanded_bytes == 0 || self.has_overflowed() => self.selector().int(spec.dtype, 1),
            Node::Const(value) => self.selector().constant(value),
            Node::Index(ref index) => ExprValue { range: spec.range, ..self.index(index, values) },
            Node::NonNegative(ref index) => self.index_test(Op::Le, index, values),
            Node::IsZero(ref index) => self.index_test(Op::Eq, index, values),
            Node::Load(buffer, ref subscripts) => self.load(buffer, subscripts, spec, values),
            Node::Apply(op, ref operands) => {
                if op == Op::Div
                    && let dividend @ ExprValue { form: Form::Varying(_), .. } = values.get(operands[0])
                    && let Some(parts) = quotient::split_reciprocal(exprs, operands)
                {
                    return quotient::multiply(&mut self.selector(), dividend, parts);
                }
                let operands: Vec<&ExprValue> = operands.iter().map(|&operand| values.get(operand)).collect();
                let ends = distance_operands(exprs, id).map(|ends| ends.map(|end| values.get(end)));
                let distance = ends.and_then(|[a, b]| self.selector().distance(a, b, spec));
                distance.unwrap_or_else(|| self.selector().apply(op, &operands, spec))
            }
            Node::Cast(from) => match rounded_through_half(exprs, id) {
                Some(first) => self.selector().through_half(values.get(first), exprs.dtype(from)),
                None => self.selector().cast(values.get(from), spec),
            },
            Node::Select(condition, a, b) => {
                self.selector().select(values.get(condition), values.get(a), values.get(b), spec)
            }
            Node::Checked(..) | Node::State(_) | Node::Other(_) => unreachable!("the nest is in its final form"),
        }
    }

    /// For each node, how many of its low bytes its users read. A number above the node's size asks for lanes of that
    /// width, because a user is going to widen it anyway. A node of which none are read is not computed.
    fn demands(&self, info: &StmtInfo) -> Vec<usize> {
        let exprs = &self.nest.exprs;
        let mut demands = vec![0; info.exprs.len()];
        let raise = |demands: &mut [usize], id: ExprId, bytes: usize| {
            let demanded_bytes = &mut demands[position(&info.exprs, id)];
            *demanded_bytes = bytes.max(*demanded_bytes);
        };
        self.visit_root_demands(info.stmt, &mut |root, bytes| raise(&mut demands, root, bytes));
        for (i, &id) in info.exprs.iter().enumerate().rev() {
            visit_operand_demands(exprs, id, demands[i], &mut |operand, bytes| raise(&mut demands, operand, bytes));
        }
        demands
    }

    /// Visits the expressions that a statement uses directly, with how many low bytes it reads of each.
    fn visit_root_demands(&self, stmt: &Stmt, visitor: &mut dyn FnMut(ExprId, usize)) {
        let size = |id: ExprId| self.nest.exprs.dtype(id).bytes();
        if let Stmt::Assign(assign) = stmt {
            if let Some((plan, step)) = self.step_of(assign) {
                return step.operands.iter().for_each(|&operand| visitor(operand, plan.operand_width(step)));
            }
            assign.stores.iter().for_each(|store| visitor(store.value, self.stored[store.buffer.0].bytes()));
            stmt.visit_indices(&mut |index| index.visit_data(&mut |data| visitor(data, size(data))));
        } else {
            stmt.roots().into_iter().for_each(|root| visitor(root, size(root)));
        }
    }

    /// Computes `0 <= index` or `0 == index`.
    fn index_test(&mut self, op: Op, index: &Index, values: &ExprValues) -> ExprValue {
        if let Some(lanes) = self.function.lanes
            && index.uses(lanes)
            && !index.any(&|atom| !matches!(atom, Atom::Compound(_)) && !is_var(atom, lanes.id))
        {
            let holds = |value: i64| value == 0 || (value > 0 && op == Op::Le);
            let in_lane = |lane: usize| index.evaluate(&mut |_| lanes.range.lo + lane as i64);
            let mask = self.selector().lane_constants(1, &|lane| if holds(in_lane(lane)) { u64::MAX } else { 0 });
            return ExprValue::new(ResultSpec::full(DType::Bool), Form::Varying(mask));
        }
        // If the varying terms are alone on one side, the other side is a scalar and needs only a splat.
        let (uniform, varying) = self.split_index(index, values);
        let is_separable = !varying.terms().is_empty() && varying.fits_i32() && (-uniform.clone()).fits_i32();
        let (left, right) = if is_separable { (-uniform, varying) } else { (Index::from(0), index.clone()) };
        let (left, right) = (self.index(&left, values), self.index(&right, values));
        self.selector().apply(op, &[&left, &right], ResultSpec::full(DType::Bool))
    }

    /// Whether an atom may differ between lanes.
    pub(super) fn varies(&self, atom: &Atom, values: &ExprValues) -> bool {
        match atom {
            Atom::Var(var) => self.function.lanes.is_some_and(|lanes| lanes.id == var.id),
            Atom::Data(data, _) => values.get(*data).uniform().is_none(),
            Atom::Size(_) => false,
            Atom::Compound(inner) => [&inner.a, &inner.b]
                .into_iter()
                .any(|index| index.terms().iter().any(|(atom, _)| self.varies(atom, values))),
        }
    }

    /// Splits an index into its uniform part, which includes the constant, and its varying part.
    pub(super) fn split_index(&self, index: &Index, values: &ExprValues) -> (Index, Index) {
        let (mut uniform, mut varying) = (index.clone(), index.clone() - index.constant());
        for (i, (atom, _)) in index.terms().iter().enumerate().rev() {
            let other = if self.varies(atom, values) { &mut uniform } else { &mut varying };
            *other = other.without_term(i);
        }
        (uniform, varying)
    }

    /// Computes an index as an `i32`, which wraps if the index does not fit.
    pub(super) fn index(&mut self, index: &Index, values: &ExprValues) -> ExprValue {
        let range = if index.fits_i32() { index.range() } else { DType::I32.range() };
        let spec = ResultSpec { range, ..ResultSpec::full(DType::I32) };
        let Some(lanes) = self.function.lanes else {
            return ExprValue::new(spec, Form::Uniform(self.sum(None, index, values)));
        };
        let (uniform, varying) = self.split_index(index, values);
        let scalar = ExprValue::new(ResultSpec::full(DType::I32), Form::Uniform(self.sum(None, &uniform, values)));
        if varying.terms().is_empty() {
            return ExprValue { range, ..scalar };
        }
        let mut sum = self.selector().vectors_of(&scalar, 4);
        for (atom, factor) in varying.terms() {
            let term = Index::from(atom.clone()) * *factor;
            let term = if term.any(&|atom| !matches!(atom, Atom::Compound(_)) && !is_var(atom, lanes.id)) {
                let (atom, factor) = (self.atom(atom, values), self.selector().int(DType::I32, *factor));
                let product = self.selector().apply(Op::Mul, &[&atom, &factor], ResultSpec::full(DType::I32));
                self.selector().vectors_of(&product, 4)
            } else {
                self.selector().lane_constants(4, &|lane| term.evaluate(&mut |_| lanes.range.lo + lane as i64) as u64)
            };
            sum = self.selector().map(i32x4_add, &[&sum, &term]);
        }
        ExprValue::new(spec, Form::Varying(sum))
    }

    /// Computes `start` plus a uniform index. The terms that change least often are added first, so that their sum can
    /// be hoisted out of the inner loops.
    pub(super) fn sum(&mut self, start: Option<ValueId>, index: &Index, values: &ExprValues) -> ValueId {
        let mut terms: Vec<ValueId> = start.into_iter().collect();
        terms.push(self.function.graph.i32(index.constant()));
        for (atom, factor) in index.terms() {
            let atom = self.atom(atom, values);
            let (atom, factor) = (self.selector().lane(&atom, 0), self.function.graph.i32(*factor));
            terms.push(self.function.graph.op(i32_mul, &[atom, factor]));
        }
        let graph = &mut self.function.graph;
        terms.order_by(|&term| graph.depth_of(term));
        terms[1..].iter().fold(terms[0], |sum, &term| graph.op(i32_add, &[sum, term]))
    }

    /// Computes any atom except the lane variable.
    fn atom(&mut self, atom: &Atom, values: &ExprValues) -> ExprValue {
        let range = Some(atom.range()).filter(|&range: &Range| DType::I32.range().covers(range));
        let spec = ResultSpec { range: range.unwrap_or(DType::I32.range()), ..ResultSpec::full(DType::I32) };
        match atom {
            Atom::Var(var) => {
                let open = self.function.vars.iter().rev().find(|(id, _)| *id == var.id);
                ExprValue::new(spec, Form::Uniform(open.expect("a variable is used inside its loop").1))
            }
            Atom::Data(data, _) => values.get(*data).clone(),
            Atom::Size(size) => {
                let offset = self.module.memory.sizes + 4 * size.id as u32;
                ExprValue::new(spec, Form::Uniform(self.fixed_word(self.function.base, offset)))
            }
            Atom::Compound(inner) => {
                let (a, b) = (self.index(&inner.a, values), self.index(&inner.second_operand(), values));
                self.selector().apply(inner.op.on_integers(), &[&a, &b], spec)
            }
        }
    }
}

pub fn is_var(atom: &Atom, id: u32) -> bool {
    matches!(atom, Atom::Var(var) if var.id == id)
}
