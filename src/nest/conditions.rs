//! Finds the conditions that loops can be bounded by or cut at, and writes each as `margin >= 0`.
//!
//! ```text
//! k <= i                 i - k >= 0
//! abs(i - k) <= 2        i - k + 2 >= 0 and k - i + 2 >= 0
//! k < n                  n - k - 1 >= 0, where n is data
//! max(x - 1, 0)          x - 1 >= 0 picks the side
//! (x + 1) % 10           x - 9 >= 0 says whether it wraps around
//! ```

use super::{ForLoop, Stmt, Unroll};
use crate::ir::{Atom, ExprId, Exprs, Index, IndexOp, Interval, Node, Var};

/// A loop is not copied for the sake of what runs this many times less often than its busiest statement.
const RARE: f64 = 24.0;
/// The most rows or lanes of a tile whose data is looked at one by one.
const MAX_ROWS: i64 = 16;

/// `margin >= 0`. With `ties`, a margin of 0 can also count as the other case, as in a `min`.
pub struct Condition {
    pub margin: Index,
    pub ties: bool,
}

impl Condition {
    /// The tests, clamps and wrap-arounds among `nodes` that depend on `var`.
    pub fn among(exprs: &Exprs, nodes: &[ExprId], var: Var) -> Vec<Condition> {
        let mut found = Vec::new();
        for node in nodes.iter().filter(|&&id| exprs.uses(id, var)).map(|&id| exprs.node(id)) {
            node.indices().iter().for_each(|index| add_bends(index, var, &mut found));
            if let Node::NonNegative(margin) | Node::IsZero(margin) = node {
                add(margin.clone(), false, var, &mut found);
            }
            if let Node::IsZero(margin) = node {
                add(margin.clone() - 1, false, var, &mut found);
            }
        }
        found
    }
}

/// A margin with a `min` or a `max` in it is taken apart, so that both ends of a clamp are found at once.
fn add(margin: Index, ties: bool, var: Var, found: &mut Vec<Condition>) {
    if !margin.uses(var) {
        return;
    }
    let mut parts = margin.conjuncts();
    if parts.iter().any(|part| part.linear_condition(var).is_none()) {
        parts = (-margin - i64::from(!ties)).conjuncts();
    }
    found.extend(parts.into_iter().filter(|part| part.uses(var)).map(|margin| Condition { margin, ties }));
}

/// Adds the conditions at which an index bends or jumps.
fn add_bends(index: &Index, var: Var, found: &mut Vec<Condition>) {
    index.visit(&mut |atom| {
        let Atom::Compound(compound) = atom else { return };
        if let IndexOp::Min | IndexOp::Max = compound.op {
            return add(compound.a.clone() - &compound.b, true, var, found);
        }
        // Only a wrap-around at the edges, as in `(x + 1) % W`, can be cut off.
        let (range, divisor) = (compound.a.range(), compound.b.range().hi);
        let wraps = match compound.op {
            _ if range.hi.saturating_sub(range.lo) / 2 >= divisor => return,
            IndexOp::Div | IndexOp::Mod => range.lo.div_euclid(divisor) + 1..=range.hi.div_euclid(divisor),
            IndexOp::DivBySize | IndexOp::ModBySize => i64::from(range.lo >= 0)..=1,
            _ => return,
        };
        wraps.for_each(|wrap| add(compound.a.clone() - &(compound.b.clone() * wrap), false, var, found));
    });
}

/// What the body of a loop works out often enough for a copy of the loop to pay.
pub struct Hot {
    pub nodes: Vec<ExprId>,
    /// Those that depend on the loop's variable.
    pub conditions: Vec<Condition>,
}

impl Hot {
    /// With `only_tails`, it has nothing but the bounds of vector and unrolled loops, however seldom they run.
    pub fn of(exprs: &Exprs, for_loop: &ForLoop, only_tails: bool) -> Hot {
        let (mut roots, mut conditions) = (Vec::new(), Vec::new());
        let min_frequency = if only_tails { 0.0 } else { frequency(&for_loop.body) / RARE };
        visit_frequent(&for_loop.body, min_frequency, &mut |stmt| {
            if !only_tails {
                stmt.add_roots(&mut roots);
            }
            if !only_tails || is_written_out(stmt) {
                stmt.visit_indices(&mut |index| add_bends(index, for_loop.var, &mut conditions));
            }
        });
        roots.retain(|&root| exprs.uses(root, for_loop.var));
        let nodes = exprs.reachable(&roots);
        conditions.extend(Condition::among(exprs, &nodes, for_loop.var));
        Hot { nodes, conditions }
    }
}

/// Whether it is a loop whose bounds would become a test in each iteration.
fn is_written_out(stmt: &Stmt) -> bool {
    matches!(stmt, Stmt::Loop(for_loop) if for_loop.lanes.is_some() || for_loop.unroll == Unroll::Full)
}

/// Visits the statements that run at least `min_frequency` times, and the written-out loops around those.
fn visit_frequent(list: &[Stmt], min_frequency: f64, visit: &mut dyn FnMut(&Stmt)) {
    for stmt in list {
        if min_frequency <= 1.0 || is_written_out(stmt) && frequency(std::slice::from_ref(stmt)) >= min_frequency {
            visit(stmt);
        }
        visit_frequent(stmt.body(), min_frequency / repeats(stmt), visit);
    }
}

fn repeats(stmt: &Stmt) -> f64 {
    if let Stmt::Loop(for_loop) = stmt { for_loop.reach() as f64 } else { 1.0 }
}

/// How often the busiest of these statements runs.
pub fn frequency(list: &[Stmt]) -> f64 {
    list.iter().map(|stmt| repeats(stmt) * frequency(stmt.body())).fold(1.0, f64::max)
}

/// Of some variables that run through short intervals, the first on which the data in a margin depends, with its
/// values. No arithmetic says how `n[i]` moves with `i`, so it has to be looked at for each row of a tile.
pub fn short_variable_in_data(exprs: &Exprs, margin: &Index, varying: &[(Var, Interval)]) -> Option<(Var, Vec<Index>)> {
    let is_in_data = |var: Var| margin.any(&|atom| matches!(atom, Atom::Data(data, _) if exprs.uses(*data, var)));
    let (var, values) = varying.iter().find(|(var, values)| is_in_data(*var) && values.max_extent() <= MAX_ROWS)?;
    Some((*var, (0..values.max_extent()).map(|offset| values.lo.clone() + offset).collect()))
}
