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
//! These cuts are at places that stay the same throughout a run: constants, or formulas of open sizes, after which
//! `decide.rs` does the folding. `diagonal.rs` makes those that move with an outer loop or with data, and
//! `border.rs` chooses what is unrolled in the parts that keep their conditions.
//!
//! The same code runs once before, as [`tails`], on nothing but the bounds of vector and unrolled loops.

use super::conditions::{Condition, Hot, frequency};
use super::growth::weight;
use super::substitute::{segment, substitute};
use super::{ForLoop, Nest, Stmt, Unroll, border, decide, diagonal, sink};
use crate::diagnostic::Result;
use crate::ir::{ExprId, Exprs, Extent, Facts, Index, Interval, Var};
use crate::support::sorting::Order;

/// The nodes that copies may add to one root statement, once unrolled. Past that, conditions simply stay. The interior
/// has an allowance of its own, which its borders cannot use up.
const MAX_GROWTH_OF_BORDERS: i64 = 8_000;
const MAX_GROWTH_OF_INTERIOR: i64 = 60_000;
/// A border shorter than this is not cut further.
const MIN_BORDER: i64 = 4;
/// A part is cold if its loop is more than this many times as long.
const COLD: i64 = 6;
/// With fewer iterations at the default sizes, the parts of an open loop are compared at the largest sizes.
const MIN_TYPICAL_TRIPS: i64 = 8;
/// A loop is not cut at a heavier formula of sizes, so that cuts of cuts come to an end.
const MAX_CUT_WEIGHT: usize = 24;
/// An iteration is long if a statement in it runs this many times.
const LONG_ITERATION: f64 = 64.0;
/// A pass is light if no statement in it runs more often than this.
const LIGHT_PASS: f64 = 4.0;

/// Gives the remainder of a split a copy of its own where a vector or unrolled loop would have a varying extent.
pub fn tails(nest: &mut Nest, list: Vec<Stmt>) -> Result<Vec<Stmt>> {
    Ok(partition_roots(nest, list, true))
}

pub fn interiors(nest: &mut Nest, list: Vec<Stmt>) -> Result<Vec<Stmt>> {
    let mut list = partition_roots(nest, list, false);
    border::unroll_gathers(nest, &mut list);
    // A condition among lanes may now be the same in all of them, or depend on the lane alone.
    sink::sink_lanes(nest, list)
}

/// Each stage has budgets of its own, also in a `for` of the program. Only a light one of those is worth cutting.
fn partition_roots(nest: &mut Nest, list: Vec<Stmt>, only_tails: bool) -> Vec<Stmt> {
    let (budgets, mut result) = ([MAX_GROWTH_OF_INTERIOR, MAX_GROWTH_OF_BORDERS], Vec::new());
    for mut stmt in list {
        let holds_stages = match &stmt {
            Stmt::Loop(for_loop) => for_loop.label.is_written && (only_tails || frequency(&for_loop.body) > LIGHT_PASS),
            stmt => matches!(stmt, Stmt::If(..)),
        };
        match stmt.body_mut().filter(|_| holds_stages) {
            Some(body) => {
                *body = partition_roots(nest, std::mem::take(body), only_tails);
                result.push(stmt);
            }
            None => result.extend(Partition { nest, only_tails, budgets }.list(vec![stmt], Part::Interior)),
        }
    }
    result
}

/// Where a statement lies, after the cuts of all the loops around it.
#[derive(Clone, Copy, PartialEq)]
enum Part {
    Interior,
    Border,
    /// A border that seldom runs.
    Cold,
}

struct Partition<'a> {
    nest: &'a mut Nest,
    only_tails: bool,
    /// What is left for the interior, and for the borders.
    budgets: [i64; 2],
}

impl Partition<'_> {
    fn list(&mut self, list: Vec<Stmt>, part: Part) -> Vec<Stmt> {
        let mut result = Vec::with_capacity(list.len());
        for mut stmt in list {
            match stmt {
                Stmt::Loop(for_loop) => result.extend(self.cut(*for_loop, part, true)),
                _ => {
                    if let Some(body) = stmt.body_mut() {
                        *body = self.list(std::mem::take(body), part);
                    }
                    result.push(stmt);
                }
            }
        }
        result
    }

    /// Takes some more copies of a loop's body out of the budget, if it has room for them.
    fn can_afford(&mut self, for_loop: &ForLoop, copies: i64, part: Part) -> bool {
        let cost = weight(&self.nest.exprs, &for_loop.body).saturating_mul(copies);
        let budget = &mut self.budgets[usize::from(part != Part::Interior)];
        let has_room = cost <= *budget;
        *budget -= if has_room { cost } else { 0 };
        has_room
    }

    fn cut(&mut self, mut for_loop: ForLoop, part: Part, may_cut: bool) -> Vec<Stmt> {
        let is_cold_window = part == Part::Cold && for_loop.label.is_reduction && !self.only_tails;
        if may_cut && !is_cold_window && for_loop.lanes.is_none() && for_loop.unroll != Unroll::Full {
            let hot = Hot::of(&self.nest.exprs, &for_loop, self.only_tails);
            let parts = self.cut_at_fixed_places(&for_loop, &hot.conditions, part);
            if let Some(parts) = parts.or_else(|| self.cut_at_diagonal(&for_loop, &hot.nodes, part)) {
                return parts;
            }
        }
        for_loop.body = self.list(for_loop.body, part);
        vec![for_loop.into()]
    }

    fn cut_at_fixed_places(&mut self, for_loop: &ForLoop, conditions: &[Condition], part: Part) -> Option<Vec<Stmt>> {
        let [first, end] = ends(for_loop);
        let (from, to) = steady_part(&self.nest.exprs, conditions, for_loop.var, [&first, &end])?;
        let after = from.maximum(&to);
        let [head_length, tail_length] =
            [from.clone() - &first, end.clone() - &after].map(|length| length.upper_bound());
        if (for_loop.is_open() || from.is_open() || to.is_open())
            && !self.decides_any(for_loop, (&from, &to), conditions)
        {
            return None;
        }
        let is_cold = |length: i64| length * COLD < for_loop.reach();
        let (has_head, has_tail) = (head_length > 0, tail_length > 0);
        if has_head && has_tail && is_cold(head_length + tail_length) && self.can_share_borders(for_loop, conditions) {
            return self.can_afford(for_loop, 1, part).then(|| self.with_shared_borders(for_loop, (&from, &to), part));
        }
        self.can_afford(for_loop, i64::from(has_head) + i64::from(has_tail), part).then_some(())?;
        let pieces = [(&from, &to, None), (&first, &from, Some(head_length)), (&after, &end, Some(tail_length))];
        let [steady, head, tail] = pieces.map(|(start, stop, border_length)| {
            let exprs = &mut self.nest.exprs;
            let piece = segment(exprs, for_loop, start, stop).and_then(|piece| decide::in_loop(exprs, piece));
            let Some(mut piece) = piece else { return Vec::new() };
            // The last block may be all that a small size has. Once its place is known, its own loops can be cut.
            if border_length == Some(1) && piece.start.is_open() && piece.start.is_of_sizes() {
                piece.body = substitute(exprs, &piece.body, &[(piece.var, piece.start.clone())]);
            }
            let part = match (part, border_length) {
                (_, None) => part,
                (Part::Interior | Part::Border, Some(length)) if !is_cold(length) => Part::Border,
                _ => Part::Cold,
            };
            if part == Part::Cold && !self.only_tails {
                border::roll_windows(self.nest, &mut piece.body);
            }
            let is_short = border_length.is_some_and(|length| length < if self.only_tails { 2 } else { MIN_BORDER });
            // A border at an open edge may keep all its conditions, and would then be cut again and again.
            let is_stuck = piece.is_open()
                && Hot::of(&self.nest.exprs, &piece, self.only_tails).conditions.len() >= conditions.len();
            self.cut(piece, part, !is_short && !is_stuck)
        });
        Some(head.into_iter().chain(steady).chain(tail).collect())
    }

    /// Whether the part `from..to` of a loop has fewer conditions. With open sizes, that may be beyond proof.
    fn decides_any(&mut self, for_loop: &ForLoop, (from, to): (&Extent, &Extent), conditions: &[Condition]) -> bool {
        let exprs = &mut self.nest.exprs;
        let piece = segment(exprs, for_loop, from, to).and_then(|piece| decide::in_loop(exprs, piece));
        piece.is_some_and(|piece| Hot::of(exprs, &piece, self.only_tails).conditions.len() < conditions.len())
    }

    /// Whether one copy can serve both borders at no cost: no pattern of lanes depends on which it is, and an iteration
    /// is long enough for a test not to matter.
    fn can_share_borders(&self, for_loop: &ForLoop, conditions: &[Condition]) -> bool {
        let mut is_in_lanes = false;
        Stmt::visit_all(&for_loop.body, &mut |stmt| {
            is_in_lanes |= matches!(stmt, Stmt::Lanes(lane, _) if conditions.iter().any(|c| c.margin.uses(*lane)));
        });
        !self.only_tails && !is_in_lanes && for_loop.unroll == Unroll::No && frequency(&for_loop.body) >= LONG_ITERATION
    }

    /// The whole loop, in which each iteration picks the interior's code or the borders'.
    fn with_shared_borders(&mut self, for_loop: &ForLoop, (from, to): (&Extent, &Extent), part: Part) -> Vec<Stmt> {
        let (exprs, var) = (&mut self.nest.exprs, for_loop.var);
        let tests = [Index::from(var) - from, to.clone() - &var.into() - 1].map(|margin| exprs.non_negative(margin));
        let is_inside = exprs.all(&tests);
        let is_outside = exprs.not(is_inside);
        let narrowed = var.within(from.lower_bound().max(var.range.lo), to.upper_bound().min(var.range.hi + 1));
        let (interior, mut facts) = (substitute(exprs, &for_loop.body, &[(var, narrowed.into())]), Facts::default());
        facts.assume_within(narrowed, from, to);
        let interior = decide::decide(exprs, interior, &facts);
        let mut borders = for_loop.body.clone();
        border::roll_windows(self.nest, &mut borders);
        let body =
            vec![Stmt::If(is_inside, self.list(interior, part)), Stmt::If(is_outside, self.list(borders, Part::Cold))];
        vec![for_loop.with(for_loop.start.clone(), for_loop.end.clone(), body).into()]
    }

    fn cut_at_diagonal(&mut self, for_loop: &ForLoop, nodes: &[ExprId], part: Part) -> Option<Vec<Stmt>> {
        let diagonal = diagonal::find(self.nest, for_loop, nodes).filter(|_| part != Part::Cold)?;
        self.can_afford(for_loop, 2, part).then_some(())?;
        let (mut pieces, mut whole) = (Vec::new(), for_loop.with(for_loop.start.clone(), for_loop.end.clone(), vec![]));
        for (piece, is_decided) in diagonal.pieces(&mut self.nest.exprs, for_loop) {
            let part = if is_decided { Part::Border } else { Part::Cold };
            if !for_loop.parallel {
                pieces.extend(self.cut(piece, part, is_decided));
                continue;
            }
            // Threads share out one loop, whose iterations each pick their piece.
            let (at, body) = (for_loop.var.into(), self.list(piece.body, part));
            let inside = [-piece.start + &at, piece.end - &at - 1];
            whole.body.extend(Stmt::where_non_negative(&mut self.nest.exprs, &inside, body));
        }
        Some(if for_loop.parallel { vec![whole.into()] } else { pieces })
    }
}

/// Where a loop's variable begins and ends, in terms of sizes alone.
fn ends(for_loop: &ForLoop) -> [Extent; 2] {
    let range = for_loop.var.range;
    [(&for_loop.start, range.lo), (&for_loop.end, range.hi + 1)]
        .map(|(bound, constant)| if bound.is_open() && bound.is_of_sizes() { bound.clone() } else { constant.into() })
}

/// The longest stretch of `var`'s extent in which no condition or clamp among `nodes` changes, unless that is all. It
/// is given at the default sizes.
pub fn interior(exprs: &Exprs, nodes: &[ExprId], var: Var) -> Option<(i64, i64)> {
    let end = exprs.open_extent(var).cloned().unwrap_or((var.range.hi + 1).into());
    let (from, to) = steady_part(exprs, &Condition::among(exprs, nodes, var), var, [&var.range.lo.into(), &end])?;
    let to = to.value().min(end.value());
    Some((from.value().min(to), to))
}

/// The longest stretch of `first..end` in which no condition on `var` changes, if that is not all of it.
fn steady_part(
    exprs: &Exprs,
    conditions: &[Condition],
    var: Var,
    [first, end]: [&Extent; 2],
) -> Option<(Extent, Extent)> {
    // Lengths are compared as numbers, at sizes at which the loop is long enough to have an interior.
    let is_typical = (end.clone() - first).value() >= MIN_TYPICAL_TRIPS;
    let number = |place: &Extent| if is_typical { place.pinned().constant() } else { place.upper_bound() };
    let (lowest, highest) = if is_typical { (number(first), number(end)) } else { (var.range.lo, var.range.hi + 1) };
    let numbered = |place: Extent| (number(&place).clamp(lowest, highest), place);
    let mut cuts = Vec::new();
    for condition in conditions {
        let Some((mut factor, mut rest)) = condition.margin.linear_condition(var) else { continue };
        let gap = i64::from(!condition.ties || condition.margin.linear_in(var).is_none());
        if factor < 0 {
            (factor, rest) = (-factor, -rest - gap);
        }
        // Whatever the other variables are, it fails below the first of these and holds from the second on.
        let Interval { lo, hi } = exprs.extremes(&rest);
        let [fails_below, holds_from] = [(-hi - gap).floor_div(factor) + 1, (-lo).ceil_div(factor)].map(numbered);
        if fails_below.0 > holds_from.0 {
            cuts.push(if holds_from.0 - lowest < highest - fails_below.0 { holds_from } else { fails_below });
        } else if 2 * (holds_from.0 - fails_below.0) <= highest - lowest {
            cuts.extend([fails_below, holds_from]);
        }
    }
    cuts.retain(|(_, cut)| (cut.clone() - first).upper_bound() > 0 && (end.clone() - cut).upper_bound() > 0);
    cuts.retain(|(_, cut)| {
        cut.weight() <= MAX_CUT_WEIGHT && cut.upper_bound() > var.range.lo && cut.lower_bound() <= var.range.hi
    });
    let mut places: Vec<i64> = cuts.iter().map(|cut| cut.0).chain([lowest, highest]).collect();
    places.order();
    let longest = places.windows(2).rev().max_by_key(|part| part[1] - part[0]).filter(|_| !cuts.is_empty())?;
    let (mut from, mut to) = (first.clone(), end.clone());
    for (place, cut) in &cuts {
        if *place <= longest[0] {
            from = from.maximum(cut);
        } else {
            to = to.minimum(cut);
        }
    }
    Some((from, to))
}
