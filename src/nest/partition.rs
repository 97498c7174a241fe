//! The pass `partition` cuts a loop where a condition inside it changes, so that its largest part has no guard, clamp
//! or wrap-around. In a stencil, only the few iterations at the borders then pay for them.
//!
//! The pass only picks the cuts. Each part's variable gets a narrower range, and substituting it folds whatever that
//! range decides (`substitute.rs`). Outer loops go first, since in each of their parts the conditions on inner loops
//! are simpler.
//!
//! ```nest
//! input X: f32[100]
//! output Y[i < 100] = X[max(i - 1, 0)] + X[min(i + 1, 99)]
//! schedule Y {}
//! ```
//!
//! ```before-partition
//! output Y: f32[100]
//! for i in 0..100:
//!   Y[i] = X[max(i - 1, 0)] + X[min(i + 1, 99)]
//! ```
//!
//! ```after-partition
//! output Y: f32[100]
//! for i in 0..1:
//!   Y[0] = X[0] + X[1]
//! for i in 1..99:
//!   Y[i] = X[i - 1] + X[i + 1]
//! for i in 99..100:
//!   Y[99] = X[98] + X[99]
//! ```
//!
//! The same code runs once before, as [`tails`], on nothing but the bounds of vector and unrolled loops.

use super::growth::weight;
use super::substitute::segment;
use super::{ForLoop, Nest, Stmt, Unroll};
use crate::diagnostic::Result;
use crate::ir::{Atom, ExprId, Exprs, Index, IndexOp, Node, Var};
use crate::support::sorting::Order;

/// The nodes that copies may add to one root statement, once unrolled. Past that, conditions simply stay.
const MAX_GROWTH: i64 = 12_000;
/// A loop is not copied for the sake of a statement that runs this many times less often than its busiest.
const RARE: f64 = 64.0;
/// A border shorter than this is not cut further.
const MIN_BORDER: i64 = 4;

/// Gives the remainder of a split a copy of its own where a vector or unrolled loop would have a varying extent.
pub fn tails(nest: &mut Nest, list: Vec<Stmt>) -> Result<Vec<Stmt>> {
    Ok(partition_roots(&mut nest.exprs, list, true))
}

pub fn interiors(nest: &mut Nest, list: Vec<Stmt>) -> Result<Vec<Stmt>> {
    Ok(partition_roots(&mut nest.exprs, list, false))
}

fn partition_roots(exprs: &mut Exprs, list: Vec<Stmt>, only_tails: bool) -> Vec<Stmt> {
    list.into_iter().flat_map(|stmt| Partition { exprs, only_tails, budget: MAX_GROWTH }.list(vec![stmt])).collect()
}

/// `margin >= 0`. With `ties`, a margin of 0 can also count as the other case, as in a `min`.
#[derive(PartialEq)]
struct Condition {
    margin: Index,
    ties: bool,
}

struct Partition<'a> {
    exprs: &'a mut Exprs,
    only_tails: bool,
    budget: i64,
}

impl Partition<'_> {
    fn list(&mut self, list: Vec<Stmt>) -> Vec<Stmt> {
        let mut result = Vec::with_capacity(list.len());
        for mut stmt in list {
            match stmt {
                Stmt::Loop(for_loop) => result.extend(self.cut(*for_loop, true)),
                _ => {
                    if let Some(body) = stmt.body_mut() {
                        *body = self.list(std::mem::take(body));
                    }
                    result.push(stmt);
                }
            }
        }
        result
    }

    fn cut(&mut self, mut for_loop: ForLoop, may_cut: bool) -> Vec<Stmt> {
        let conditions = self.conditions(&for_loop.body);
        if conditions.is_empty() {
            return vec![for_loop.into()];
        }
        let (first, end) = (for_loop.var.range.lo, for_loop.var.range.hi + 1);
        let may_cut = may_cut && for_loop.lanes.is_none() && for_loop.unroll != Unroll::Full;
        if let Some((from, to)) = steady_part(&conditions, for_loop.var).filter(|_| may_cut) {
            let cost = weight(self.exprs, &for_loop.body).saturating_mul(i64::from(from > first) + i64::from(to < end));
            if cost <= self.budget {
                self.budget -= cost;
                let [steady, head, tail] = [(from, to), (first, from), (to, end)].map(|(start, stop)| {
                    let is_worth_cutting = self.only_tails || start == from || stop - start >= MIN_BORDER;
                    segment(self.exprs, &for_loop, start, stop)
                        .map_or(Vec::new(), |part| self.cut(part, is_worth_cutting))
                });
                return head.into_iter().chain(steady).chain(tail).collect();
            }
        }
        for_loop.body = self.list(for_loop.body);
        vec![for_loop.into()]
    }

    fn conditions(&self, body: &[Stmt]) -> Vec<Condition> {
        let (mut found, mut roots) = (Vec::new(), Vec::new());
        let min_frequency = if self.only_tails { 0.0 } else { frequency(body) / RARE };
        self.collect(body, min_frequency, &mut found, &mut roots);
        add_node_conditions(self.exprs, &self.exprs.reachable(&roots), &mut found);
        found
    }

    /// Gathers from the statements in which something runs at least `min_frequency` times.
    fn collect(&self, list: &[Stmt], min_frequency: f64, found: &mut Vec<Condition>, roots: &mut Vec<ExprId>) {
        for stmt in
            list.iter().filter(|stmt| min_frequency <= 1.0 || frequency(std::slice::from_ref(stmt)) >= min_frequency)
        {
            if !self.only_tails {
                stmt.add_roots(roots);
            }
            if !self.only_tails
                || matches!(stmt, Stmt::Loop(for_loop) if for_loop.lanes.is_some() || for_loop.unroll == Unroll::Full)
            {
                stmt.visit_indices(&mut |index| add_conditions(index, found));
            }
            self.collect(stmt.body(), min_frequency / repeats(stmt), found, roots);
        }
    }
}

fn repeats(stmt: &Stmt) -> f64 {
    if let Stmt::Loop(for_loop) = stmt { (for_loop.var.range.hi + 1 - for_loop.var.range.lo) as f64 } else { 1.0 }
}

/// How often the busiest of these statements runs.
fn frequency(list: &[Stmt]) -> f64 {
    list.iter().map(|stmt| repeats(stmt) * frequency(stmt.body())).fold(1.0, f64::max)
}

/// The longest stretch of `var`'s range in which no condition or clamp among `nodes` changes, unless that is all.
pub fn interior(exprs: &Exprs, nodes: &[ExprId], var: Var) -> Option<(i64, i64)> {
    let mut conditions = Vec::new();
    add_node_conditions(exprs, nodes, &mut conditions);
    steady_part(&conditions, var)
}

fn add_node_conditions(exprs: &Exprs, nodes: &[ExprId], found: &mut Vec<Condition>) {
    for node in nodes.iter().map(|&id| exprs.node(id)) {
        node.indices().iter().for_each(|index| add_conditions(index, found));
        if let Node::NonNegative(margin) | Node::IsZero(margin) = node {
            found.push(Condition { margin: margin.clone(), ties: false });
        }
        if let Node::IsZero(margin) = node {
            found.push(Condition { margin: margin.clone() - 1, ties: false });
        }
    }
}

fn add_conditions(index: &Index, found: &mut Vec<Condition>) {
    index.visit(&mut |atom| {
        let Atom::Compound(compound) = atom else { return };
        if let IndexOp::Min | IndexOp::Max = compound.op {
            found.push(Condition { margin: compound.a.clone() - &compound.b, ties: true });
            return;
        }
        // Only a wrap-around at the edges, as in `(x + 1) % W`, can be cut off.
        let (range, divisor) = (compound.a.range(), compound.b.constant());
        if range.hi - range.lo < 2 * divisor {
            let wraps = range.lo.div_euclid(divisor) + 1..=range.hi.div_euclid(divisor);
            found.extend(wraps.map(|wrap| Condition { margin: compound.a.clone() - wrap * divisor, ties: false }));
        }
    });
}

/// The longest stretch of `var`'s range in which no condition changes, if that is not all of it.
fn steady_part(conditions: &[Condition], var: Var) -> Option<(i64, i64)> {
    let (first, end) = (var.range.lo, var.range.hi + 1);
    let mut cuts = vec![first, end];
    for condition in conditions.iter().filter(|condition| condition.margin.uses(var)) {
        let Some((mut factor, mut rest)) = condition.margin.linear_in(var) else { continue };
        let gap = i64::from(!condition.ties);
        if factor < 0 {
            (factor, rest) = (-factor, -rest - gap);
        }
        // Whatever the other variables are, it fails below the first of these and holds from the second on.
        let fails_below = (-rest.upper_bound() - gap).div_euclid(factor) + 1;
        let holds_from = (factor - 1 - rest.lower_bound()).div_euclid(factor);
        let (fails_below, holds_from) = (fails_below.clamp(first, end), holds_from.clamp(first, end));
        if fails_below > holds_from {
            cuts.push(if holds_from - first < end - fails_below { holds_from } else { fails_below });
        } else if 2 * (holds_from - fails_below) <= end - first {
            cuts.extend([fails_below, holds_from]);
        }
    }
    cuts.order();
    let longest = cuts.windows(2).rev().max_by_key(|part| part[1] - part[0])?;
    Some((longest[0], longest[1])).filter(|&part| part != (first, end))
}
