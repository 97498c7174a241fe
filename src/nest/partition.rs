//! Cuts a loop where a condition inside it changes, so that the largest part has no guard, clamp or wrap-around.
//! Outer loops go first: in each of their parts, the conditions on inner loops become simpler.

use super::growth::weight;
use super::substitute::segment;
use super::{ForLoop, Nest, Stmt, Unroll};
use crate::diagnostic::Result;
use crate::ir::{Atom, ExprId, Exprs, Index, IndexOp, Node, Var};
use crate::support::sorting::Order;

/// The nodes that copies may add to one root statement, once unrolled. Past that, conditions simply stay.
const GROWTH: i64 = 12_000;
/// A loop is not copied for the sake of a statement that runs this many times less often than its busiest.
const RARE: f64 = 64.0;
/// A border shorter than this is not cut further.
const SHORTEST_BORDER: i64 = 4;

/// Gives the remainder of a split a copy of its own where a vector or unrolled loop would have a varying extent.
pub fn tails(nest: &mut Nest, list: Vec<Stmt>) -> Result<Vec<Stmt>> {
    Ok(partition_roots(&mut nest.exprs, list, true))
}

pub fn interiors(nest: &mut Nest, list: Vec<Stmt>) -> Result<Vec<Stmt>> {
    Ok(partition_roots(&mut nest.exprs, list, false))
}

fn partition_roots(exprs: &mut Exprs, list: Vec<Stmt>, only_tails: bool) -> Vec<Stmt> {
    list.into_iter().flat_map(|stmt| Partition { exprs, only_tails, budget: GROWTH }.list(vec![stmt])).collect()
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
                Stmt::Loop(each) => result.extend(self.cut(*each, true)),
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

    fn cut(&mut self, mut each: ForLoop, may_cut: bool) -> Vec<Stmt> {
        let conditions = self.conditions(&each.body);
        if conditions.is_empty() {
            return vec![each.into()];
        }
        let (first, end) = (each.var.range.lo, each.var.range.hi + 1);
        let may_cut = may_cut && each.lanes.is_none() && each.unroll != Unroll::Full;
        if let Some((from, to)) = steady_part(&conditions, each.var).filter(|_| may_cut) {
            let cost = weight(self.exprs, &each.body).saturating_mul(i64::from(from > first) + i64::from(to < end));
            if cost <= self.budget {
                self.budget -= cost;
                let [steady, head, tail] = [(from, to), (first, from), (to, end)].map(|(start, stop)| {
                    let is_worth_cutting = self.only_tails || start == from || stop - start >= SHORTEST_BORDER;
                    segment(self.exprs, &each, start, stop).map_or(Vec::new(), |part| self.cut(part, is_worth_cutting))
                });
                return head.into_iter().chain(steady).chain(tail).collect();
            }
        }
        each.body = self.list(each.body);
        vec![each.into()]
    }

    fn conditions(&self, body: &[Stmt]) -> Vec<Condition> {
        let (mut found, mut roots) = (Vec::new(), Vec::new());
        let least = if self.only_tails { 0.0 } else { heat(body) / RARE };
        self.collect(body, least, &mut found, &mut roots);
        add_node_conditions(self.exprs, &self.exprs.reachable(&roots), &mut found);
        found
    }

    /// Gathers from the statements in which something runs at least `least` times.
    fn collect(&self, list: &[Stmt], least: f64, found: &mut Vec<Condition>, roots: &mut Vec<ExprId>) {
        for stmt in list.iter().filter(|stmt| least <= 1.0 || heat(std::slice::from_ref(stmt)) >= least) {
            if !self.only_tails {
                stmt.add_roots(roots);
            }
            if !self.only_tails
                || matches!(stmt, Stmt::Loop(each) if each.lanes.is_some() || each.unroll == Unroll::Full)
            {
                stmt.visit_indices(&mut |index| add_conditions(index, found));
            }
            self.collect(stmt.body(), least / repeats(stmt), found, roots);
        }
    }
}

fn repeats(stmt: &Stmt) -> f64 {
    if let Stmt::Loop(each) = stmt { (each.var.range.hi + 1 - each.var.range.lo) as f64 } else { 1.0 }
}

/// How often the busiest of these statements runs.
fn heat(list: &[Stmt]) -> f64 {
    list.iter().map(|stmt| repeats(stmt) * heat(stmt.body())).fold(1.0, f64::max)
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
        let fails_below = (-rest.greatest() - gap).div_euclid(factor) + 1;
        let holds_from = (factor - 1 - rest.least()).div_euclid(factor);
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
