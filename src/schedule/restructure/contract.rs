//! `contract` takes a reduction over several indices in steps. A new stage reduces over some of them, and the old one
//! reduces what is left. Of a sum of products, the new stage takes only the factors that depend on its indices:
//!
//! ```nest
//! input A: f32[8, 8]
//! input B: f32[8, 8]
//! input v: f32[8]
//! output Y[i] = sum[j, k](A[i, j] * B[j, k] * v[k])
//! schedule Y { contract(P, k) }
//! schedule P {}
//! ```
//!
//! ```plain
//! output Y: f32[8]
//! for i in 0..8:
//!   buffer Y.total: f32
//!   Y.total = 0
//!   reduce j in 0..8:
//!     reduce k in 0..8:
//!       Y.total += A[i, j] * B[j, k] * v[k]
//!   Y[i] = Y.total
//! ```
//!
//! ```scheduled
//! output Y: f32[8]
//! buffer P: f32[8]
//! for j in 0..8:
//!   buffer P.total: f32
//!   P.total = 0
//!   reduce k in 0..8:
//!     P.total += B[j, k] * v[k]
//!   P[j] = P.total
//! for i in 0..8:
//!   buffer Y.total: f32
//!   Y.total = 0
//!   reduce j in 0..8:
//!     Y.total += A[i, j] * P[j]
//!   Y[i] = Y.total
//! ```
//!
//! This uses `a * x + a * y = a * (x + y)`. That is exact for integers that all wrap at one width, so a product is
//! taken apart only if it wraps at the width of the sum, or cannot wrap. For floats it changes the rounding, and what
//! overflows on the way. A product of `f16` values is rounded by a cast, which is never looked through.

use super::coordinates::{Coordinates, axes_where, set_of};
use super::{AxisSet, Restructuring, Window, axes_used, in_storage_order, members, refusal, with_reads_in_range};
use crate::diagnostic::{Result, Span};
use crate::ir::{Axis, ExprId, Exprs, Node, Op, Reduction, Stage, StageId};

/// What is left of a longer product counts as one factor, since pairing them takes cubic time.
const MAX_FACTORS: usize = 32;
/// How many values of an index are tried to show that a mask admits one.
const MAX_TRIED_VALUES: i64 = 64;

/// What a reduction with a single operator takes in at each step.
pub struct Product {
    /// It joins the state with the product. Only an addition has more than one factor.
    op: Op,
    /// Whether a step is a multiply-add.
    is_fused: bool,
    pub factors: Vec<ExprId>,
    /// The axes that each multiplication depends on, as they are written.
    pub multiplications: Vec<AxisSet>,
    /// The terms of the mask.
    pub conditions: Vec<ExprId>,
}

impl Product {
    pub fn of(exprs: &mut Exprs, axes: &[Axis], reduction: &Reduction) -> Option<Product> {
        let (&[init], &[step], &[merged]) =
            (&reduction.init[..], &reduction.step[..], &reduction.merge.as_ref()?.fields[..])
        else {
            return None;
        };
        let (dtype, start) = (exprs.dtype(init), exprs.as_constant(init)?);
        let states = [exprs.state(0, dtype), exprs.other(0, dtype)];
        let op = match exprs.node(merged) {
            Node::Apply(Op::Add, sides) if sides[..] == states && start.as_f64() == 0.0 => Op::Add,
            Node::Apply(op @ (Op::Maximum | Op::Minimum | Op::And | Op::Or), sides) if sides[..] == states => *op,
            _ => return None,
        };
        let element = element_of(exprs, step, op, states[0])?;
        if exprs.reachable(&[element]).contains(&states[0]) {
            return None;
        }
        let is_fused = matches!(exprs.node(step), Node::Apply(Op::MulAdd, _));
        let conditions = reduction.mask.map_or(Vec::new(), |mask| exprs.conjuncts(mask));
        let mut product = Product { op, is_fused, factors: Vec::new(), multiplications: Vec::new(), conditions };
        let mut pending = vec![(element, true)];
        while let Some((id, is_leftmost)) = pending.pop() {
            let has_room = op == Op::Add && product.factors.len() + pending.len() < MAX_FACTORS;
            let sides = sides_of(exprs, id, element).filter(|_| has_room);
            match sides.map(|sides| (sides, sides.map(|side| axes_used(exprs, axes, &[side])))) {
                // In `x * (y * scale)` the parentheses may be there to keep a float in range.
                Some(([a, b], [x, y])) if is_leftmost || !dtype.is_float() || x | y != x && x | y != y => {
                    product.multiplications.push(x | y);
                    pending.extend([(b, false), (a, is_leftmost)]);
                }
                _ => product.factors.push(exprs.cast(id, dtype)),
            }
        }
        Some(product)
    }

    /// Whether the mask allows reducing over these axes first: all its terms that use them must compare indices, and
    /// must always admit an element. An empty sum is 0, and its product with an infinity would be NaN.
    pub fn can_reduce_first(&self, exprs: &Exprs, axes: &[Axis], reduced: AxisSet) -> bool {
        let holds_at = |condition: ExprId, value: i64| match exprs.node(condition) {
            _ if axes_used(exprs, axes, &[condition]) & reduced == 0 => true,
            Node::NonNegative(margin) if !margin.has_data() => {
                let fixed = members(reduced)
                    .map(|axis| (axes[axis].var, (axes[axis].extent.clone() - 1).minimum(&value.into())));
                exprs.proves(&fixed.fold(margin.clone(), |margin, (var, value)| margin.with(var, &value)))
            }
            _ => false,
        };
        (0..MAX_TRIED_VALUES).any(|value| self.conditions.iter().all(|&condition| holds_at(condition, value)))
    }

    /// A step that takes in the product of `factors`, and that product.
    fn step(&self, exprs: &mut Exprs, axes: &[Axis], mut factors: Vec<ExprId>, state: ExprId) -> (ExprId, ExprId) {
        while factors.len() > 1 {
            let sets: Vec<AxisSet> = factors.iter().map(|&factor| axes_used(exprs, axes, &[factor])).collect();
            let (first, second) = cheapest_pair(&sets);
            factors[first] = exprs.apply(Op::Mul, &[factors[first], factors[second]]);
            factors.remove(second);
        }
        let product = factors.pop().unwrap_or_else(|| exprs.int(exprs.dtype(state), 1));
        let step = match *exprs.node(product) {
            Node::Apply(Op::Mul, ref sides) if self.is_fused && !exprs.is_named(product) => {
                exprs.apply(Op::MulAdd, &[sides[0], sides[1], state])
            }
            _ => exprs.apply(self.op, &[state, product]),
        };
        (step, product)
    }
}

/// Of at least two factors, the two whose product depends on the fewest axes. They are multiplied first.
pub fn cheapest_pair(factors: &[AxisSet]) -> (usize, usize) {
    let pairs = (1..factors.len()).flat_map(|second| (0..second).map(move |first| (first, second)));
    pairs.min_by_key(|&(first, second)| (factors[first] | factors[second]).count_ones()).expect("there are two")
}

/// The `x` of a step `op(state, x)`, whether or not it has been fused with a multiplication.
fn element_of(exprs: &mut Exprs, step: ExprId, op: Op, state: ExprId) -> Option<ExprId> {
    match exprs.node(step).clone() {
        Node::Apply(found, sides) if found == op && sides[0] == state => Some(sides[1]),
        Node::Apply(Op::MulAdd, sides) if op == Op::Add && sides[2] == state => Some(exprs.apply(Op::Mul, &sides[..2])),
        Node::Select(condition, then, otherwise)
            if [then, otherwise].iter().all(|&side| matches!(exprs.node(side), Node::Apply(..))) =>
        {
            let (then, otherwise) = (element_of(exprs, then, op, state)?, element_of(exprs, otherwise, op, state)?);
            Some(exprs.select(condition, then, otherwise))
        }
        _ => None,
    }
}

/// The two sides of a product within `element`, if it may be taken apart.
fn sides_of(exprs: &Exprs, id: ExprId, element: ExprId) -> Option<[ExprId; 2]> {
    let id = match *exprs.node(id) {
        Node::Cast(from) if exprs.dtype(id).is_integer() && exprs.dtype(id).range().covers(exprs.range(from)) => from,
        _ => id,
    };
    let (Node::Apply(Op::Mul, sides), dtype) = (exprs.node(id), exprs.dtype(id)) else { return None };
    let may_open = if dtype.is_float() {
        // A named value is rounded once for all its readers, and a square is often of something scaled.
        dtype == exprs.dtype(element) && !exprs.is_named(id) && sides[0] != sides[1]
    } else {
        let exact = Op::Mul.exact_range(exprs.range(sides[0]), exprs.range(sides[1]));
        dtype.is_integer() && (dtype == exprs.dtype(element) || exact.is_some_and(|exact| dtype.range().covers(exact)))
    };
    may_open.then(|| [sides[0], sides[1]])
}

impl Restructuring<'_> {
    pub(super) fn contract(&mut self, id: StageId, name: &str, listed: &[usize], span: Span) -> Result<Stage> {
        let mut stage = self.stage(id).clone();
        let (axes, reduced): (Vec<Axis>, _) = (stage.all_axes().cloned().collect(), set_of(listed));
        let exprs = &mut self.pipeline.exprs;
        let (mut outer, product) = check(exprs, &stage, &axes, listed)?;
        outer.needed = None;
        let moves = |id: &ExprId| axes_used(exprs, &axes, &[*id]) & reduced != 0;
        let (mut moved, mut left): (Vec<ExprId>, Vec<ExprId>) = product.factors.iter().copied().partition(moves);
        let (bounds, mut conditions): (Vec<ExprId>, Vec<ExprId>) = product.conditions.iter().copied().partition(moves);
        let empty = axes_where(&axes, &|axis| axis.extent.lower_bound() <= 0);
        if empty != 0 || outer.guard.is_some() || !conditions.is_empty() {
            if moved.iter().any(|&factor| exprs.may_fault(factor)) {
                return Err(refusal(format!("{name} would check subscripts or divisors that {} skips", stage.name))
                    .hint("keep the subscripts in range with clamp, or define the inner reduction yourself"));
            }
            moved = with_reads_in_range(exprs, &self.pipeline.tensors, &moved);
        }
        for axis in members(empty & reduced) {
            conditions.insert(0, exprs.non_negative(axes[axis].extent.clone() - 1));
        }

        let (dtype, rank) = (exprs.dtype(outer.init[0]), stage.axes.len());
        let state = exprs.state(0, dtype);
        let (step, value) = product.step(exprs, &axes, moved, state);
        let mask = (!bounds.is_empty()).then(|| exprs.all(&bounds));
        let (kept, windows) = kept_axes(exprs, &axes, rank, &[&[value][..], &bounds].concat(), reduced);
        let mut new = Coordinates::new(exprs, &axes, &[&kept, listed].concat(), &windows);
        let reducer = if product.op == Op::Add { "sum".into() } else { outer.reducer.clone() };
        let (inner_axes, values, step) = (new.axes.split_off(kept.len()), vec![value], vec![step]);
        let mut inner = Reduction { reducer, axes: inner_axes, guard: None, mask, values, step, ..outer.clone() };
        inner.exprs_mut().into_iter().for_each(|root| *root = exprs.substitute(&[*root], &new.values)[0]);
        let tensor = self.add_stage((name, span, id), new.axes, Some(inner), &[state])?[0];

        let exprs = &mut self.pipeline.exprs;
        left.push(exprs.load(tensor, dtype, new.subscripts[..kept.len()].to_vec()));
        let (step, value) = product.step(exprs, &axes, left, state);
        outer.axes = (rank..axes.len()).filter(|axis| !listed.contains(axis)).map(|axis| axes[axis].clone()).collect();
        if outer.axes.is_empty() {
            // One step is left. It still starts from `init`, so that a sum is never -0.
            let is_taken = exprs.all(&[outer.guard.as_slice(), &conditions].concat());
            let stepped = exprs.with_states(&[step], &outer.init, &[])[0];
            let total = exprs.select(is_taken, stepped, outer.init[0]);
            stage.reduction = None;
            stage.map_exprs(&mut |roots| exprs.with_states(roots, &[total], &[]));
        } else {
            let mask = (!conditions.is_empty()).then(|| exprs.all(&conditions));
            stage.reduction = Some(Reduction { mask, values: vec![value], step: vec![step], ..outer });
        }
        Ok(stage)
    }
}

fn check(exprs: &mut Exprs, stage: &Stage, axes: &[Axis], listed: &[usize]) -> Result<(Reduction, Product)> {
    let is_reduced = !listed.is_empty() && listed.iter().all(|&axis| axis >= stage.axes.len());
    let Some(reduction) = stage.reduction.as_ref().filter(|_| is_reduced) else {
        let names: Vec<&str> = axes[stage.axes.len()..].iter().map(|axis| exprs.var_name(axis.var)).collect();
        let hint = if names.is_empty() {
            "this stage has none".into()
        } else {
            format!("those here are {}", names.join(", "))
        };
        return Err(refusal("contract takes the name of a new stage, and then indices of the reduction").hint(hint));
    };
    let Some(product) = Product::of(exprs, axes, reduction) else {
        return Err(refusal(format!(
            "contract takes a sum, mean, max, min, any or all, and not this {}",
            reduction.reducer
        ))
        .hint("rfactor takes any reduction with a merge in two steps"));
    };
    if !product.can_reduce_first(exprs, axes, set_of(listed)) {
        return Err(refusal("where= may leave out every value of these indices, or tests them against data")
            .hint("contract other indices, or define the inner reduction yourself"));
    }
    Ok((reduction.clone(), product))
}

/// The axes of the stage that reduces `roots` over `reduced`, in the order in which its operands are stored.
fn kept_axes(
    exprs: &Exprs,
    axes: &[Axis],
    rank: usize,
    roots: &[ExprId],
    reduced: AxisSet,
) -> (Vec<usize>, Vec<Window>) {
    let (nodes, used) = (exprs.reachable(roots), axes_used(exprs, axes, roots) & !reduced);
    let spatial = axes_where(&axes[..rank], &|_| true);
    let mut windows = Window::all_in(exprs, axes, &nodes, used & spatial, used & !spatial);
    windows.retain(|window| nodes.iter().all(|&id| window.explains(exprs, axes, id)));
    let kept = windows.iter().fold(used, |set, window| set & !window.members | 1 << window.base);
    (in_storage_order(exprs, axes, &nodes, kept), windows)
}
