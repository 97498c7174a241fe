//! The *narrow* pass for sums. Where a loop adds small integers to an accumulator, it adds them to `i32` lanes of
//! its own, several to a lane if that cannot show. Those go into the accumulator once, after the loop.

use super::Lowering;
use super::evaluate::Values;
use super::promote::Layout;
use super::survey::{Allocation, Item};
use crate::ir::{DType, ExprId, Node, Op, TensorId};
use crate::nest::{Assign, Nest, Stmt};
use crate::wasm::machine::Code::i32x4_add;
use crate::wasm::machine::{Type, Val};
use crate::wasm::select::{Form, Goal, Group, Value};

/// What a loop has added so far to some elements of an accumulator.
pub struct Delta {
    pub buffer: TensorId,
    positions: Vec<Option<usize>>,
    pub parts: Vec<Val>,
}

fn loads(nest: &Nest, id: ExprId, buffer: TensorId) -> bool {
    matches!(nest.exprs.node(id), Node::Load(from, _) if *from == buffer)
}

/// The `x` of `sum[..] = sum[..] + x`.
fn addend(nest: &Nest, assign: &Assign) -> Option<ExprId> {
    let [store] = &assign.stores[..] else { return None };
    let Node::Apply(Op::Add, operands) = nest.exprs.node(store.value) else { return None };
    let is_old =
        |id| matches!(nest.exprs.node(id), Node::Load(from, at) if *from == store.buffer && *at == store.subscripts);
    (0..2).find(|&at| is_old(operands[at])).map(|at| operands[1 - at])
}

fn reads(nest: &Nest, root: ExprId, buffer: TensorId) -> bool {
    nest.exprs.reachable(&[root]).into_iter().any(|id| loads(nest, id, buffer))
}

/// Whether it cannot matter which lane of a step gets which term: all steps come first, then some elements are added
/// to others, and whatever else reads an element finds in it each lane of a step equally often.
pub fn pools(nest: &Nest, allocation: &Allocation, layout: &Layout) -> bool {
    if !matches!(layout.dtype, DType::I32 | DType::I64) || layout.width.is_none() {
        return false;
    }
    let buffer = allocation.buffer;
    let mut steps: Vec<Vec<Option<usize>>> = Vec::new();
    // For each element, those whose sums it holds by now.
    let mut contents: Vec<Vec<usize>> = (0..layout.length()).map(|position| vec![position]).collect();
    let mut is_summing = true;
    for access in &allocation.accesses {
        let positions = layout.positions(access.subscripts, access.lanes);
        let own = access.assign.filter(|assign| assign.stores[0].buffer == buffer);
        match own.and_then(|assign| addend(nest, assign)).map(|id| (id, nest.exprs.node(id))) {
            Some((_, Node::Load(from, subscripts))) if *from == buffer && access.is_certain => {
                is_summing = false;
                let before = contents.clone();
                for pair in positions.iter().zip(layout.positions(subscripts, access.lanes)).filter(|_| access.is_store)
                {
                    let (&Some(to), Some(from)) = pair else { return false };
                    contents[to].extend(&before[from]);
                    if contents[to].len() > layout.length() {
                        return false;
                    }
                }
            }
            Some((id, _)) if is_summing && !reads(nest, id, buffer) => steps.push(positions),
            _ if access.is_store && steps.is_empty() && is_summing => {}
            _ if access.is_store || (is_summing && !access.is_certain) => return false,
            _ => {
                is_summing = false;
                steps.dedup();
                for held in positions.iter().flatten().map(|&position| &contents[position]) {
                    let count = |lane: &Option<usize>| held.iter().filter(|&&source| Some(source) == *lane).count();
                    if steps.iter().any(|step| step.iter().any(|lane| count(lane) != count(&step[0]))) {
                        return false;
                    }
                }
            }
        }
    }
    true
}

impl Lowering<'_, '_> {
    /// The deltas, all zero, for the accumulators to which a loop of at most `trips` turns only adds small numbers.
    pub(super) fn plan_deltas(&mut self, each: &Item, trips: u64) -> Vec<Delta> {
        let zero = self.frame.graph.constant(Type::V128, 0);
        each.written.iter().filter_map(|&buffer| self.deltas_for(buffer, each, trips, zero)).flatten().collect()
    }

    fn deltas_for(&self, buffer: TensorId, each: &Item, trips: u64, zero: Val) -> Option<Vec<Delta>> {
        let layout = &self.frame.registers.get(&buffer)?.layout;
        if layout.dtype != DType::I64 && !layout.pools {
            return None;
        }
        let mut deltas: Vec<(Delta, u64)> = Vec::new();
        for item in each.body.iter().filter(|item| item.touched.contains(&buffer)) {
            let Stmt::Lanes(lanes, _) = item.stmt else { return None };
            for step in item.body.iter().filter(|step| step.touched.contains(&buffer)) {
                let Stmt::Assign(assign) = step.stmt else { return None };
                let term = addend(self.nest, assign).filter(|&term| !reads(self.nest, term, buffer))?;
                let store = Some(&assign.stores[0]).filter(|store| store.buffer == buffer)?;
                let positions = layout.positions(&store.subscripts, Some(*lanes));
                let at = deltas.iter().position(|(delta, _)| delta.positions == positions).unwrap_or_else(|| {
                    deltas.push((Delta { buffer, parts: vec![zero; positions.len().div_ceil(4)], positions }, 0));
                    deltas.len() - 1
                });
                let range = self.nest.exprs.range(term);
                let size = range.lo.unsigned_abs().max(range.hi.unsigned_abs());
                let terms_per_lane = if !layout.pools {
                    1
                } else if size < 256 {
                    4
                } else {
                    2
                };
                deltas[at].1 = deltas[at].1.saturating_add(size.saturating_mul(terms_per_lane * trips));
            }
        }
        // A sum in `i32` wraps just as its delta does.
        let fit = layout.dtype == DType::I32 || deltas.iter().all(|(_, greatest)| *greatest <= i32::MAX as u64);
        fit.then(|| deltas.into_iter().map(|(delta, _)| delta).collect())
    }

    /// Does a step of a sum on its delta, if it has one.
    pub(super) fn add_to_delta(&mut self, assign: &Assign, values: &Values) -> bool {
        let Some(store) = assign.stores.first() else { return false };
        let has_delta = self.frame.deltas.iter().any(|delta| delta.buffer == store.buffer);
        let Some(term) = has_delta.then(|| addend(self.nest, assign)).flatten() else { return false };
        let layout = self.frame.registers[&store.buffer].layout.clone();
        let positions = layout.positions(&store.subscripts, self.frame.lanes);
        let is_own = |delta: &Delta| delta.buffer == store.buffer && delta.positions == positions;
        let Some(at) = self.frame.deltas.iter().position(is_own) else { return false };
        let exprs = &self.nest.exprs;
        let uncast = match *exprs.node(term) {
            Node::Cast(from) if exprs.dtype(from) == DType::I32 => from,
            _ => term,
        };
        let factors = match exprs.node(uncast) {
            Node::Apply(Op::Mul | Op::Square, factors) => Some((factors[0], factors[factors.len() - 1])),
            _ => None,
        };
        let mut selector = self.selector();
        let pooled = layout.pools.then(|| {
            let product = factors.and_then(|(a, b)| selector.pooled(values.get(a), Some(values.get(b))));
            product.or_else(|| selector.pooled(values.get(term), None))
        });
        let terms = pooled.flatten().unwrap_or_else(|| selector.group(values.get(term), 4));
        let (graph, parts) = (&mut self.frame.graph, &mut self.frame.deltas[at].parts);
        for (sum, term) in parts.iter_mut().zip(terms.parts) {
            *sum = graph.op(i32x4_add, &[*sum, term]);
        }
        graph.anchor(parts.clone());
        true
    }

    pub(super) fn settle(&mut self, delta: Delta) {
        let old = self.read_positions(delta.buffer, &delta.positions);
        let narrow = Goal { range: DType::I32.range(), ..Goal::whole(old.dtype) };
        let change = Value::new(narrow, Form::Varying(Group { width: 4, parts: delta.parts }));
        let mut selector = self.selector();
        selector.lanes = delta.positions.len();
        let new = selector.apply(Op::Add, &[&old, &change], Goal::whole(old.dtype));
        self.write_positions(delta.buffer, &delta.positions, &new);
    }
}
