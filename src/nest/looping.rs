//! Puts loops around statements, and turns conditions on their variables into bounds where it can.
//!
//! A condition that is linear in its innermost variable becomes a bound of that loop, and costs nothing in each
//! iteration. For the last tile of a split, `9 - io*4 - ii >= 0` becomes `for ii in 0..min(10 - io*4, 4)`. Any other
//! condition becomes an `if`, as far out as its variables allow. So does one from the tails `"mask"` and `"pad"`, which
//! keep the loop's length constant:
//!
//! ```nest
//! input X: f32[10]
//! output Y[i] = X[i] + 1
//! schedule Y { split(i, io, ii, 4, tail="mask") }
//! ```
//!
//! ```scheduled
//! output Y: f32[10]
//! for io in 0..3:
//!   for ii in 0..4:
//!     if io*4 + ii < 10:
//!       Y[io*4 + ii] = X[io*4 + ii] + 1
//! ```

use std::rc::Rc;

use super::growth::{MAX_NODES, size, too_large};
use super::substitute::segment;
use super::{Assign, ForLoop, Label, Lanes, Stmt, Unroll};
use crate::diagnostic::{Diagnostic, Kind, Result};
use crate::ir::{ExprId, Exprs, Extent, Index, Interval, Var};
use crate::schedule::{Domain, Limit, LoopKind, Loops, Tail};
use crate::support::sorting::Order;

/// A loop before it has bounds and a body.
#[derive(Clone, Debug)]
pub struct Header {
    pub var: Var,
    pub extent: Extent,
    pub kind: LoopKind,
    pub parallel: bool,
    pub unroll: Unroll,
    pub lanes: Option<Lanes>,
    /// The loop comes in parts, which meet at these iterations.
    pub cuts: Vec<Extent>,
    /// Whether the author asked for parts. If not, they are those of a `cat`.
    pub is_peeled: bool,
    pub label: Rc<Label>,
}

impl Header {
    pub fn of_loops(exprs: &mut Exprs, stage: &str, loops: &Loops, domain: &Domain) -> Result<Vec<Header>> {
        domain.check_sizes(loops, exprs);
        let stage: Rc<str> = stage.into();
        let header = |(&id, &var): (&usize, &Var)| {
            let (dim, extent) = (&loops.dims[id], &domain.extents[id]);
            let lane_name = format!("{}.lane", exprs.var_name(var));
            let lanes = dim.marks.lanes(extent).map(|count| Lanes { count, var: exprs.var(&lane_name, &count.into()) });
            let name = dim.name.strip_suffix(".block").filter(|_| dim.marks.blocks).unwrap_or(&dim.name).into();
            let is_reduction = matches!(dim.kind, LoopKind::Reduction | LoopKind::Scan);
            let label = Rc::new(Label {
                stage: stage.clone(),
                name,
                is_reduction,
                is_written: false,
                spans: dim.spans.clone(),
            });
            let cuts = vec![dim.marks.head.into(), extent.clone() - dim.marks.tail];
            let steps = (extent.upper_bound() - 1) / lanes.map_or(1, |lanes| lanes.count) + 1;
            let unroll = match dim.marks.unroll {
                Unroll::By(factor) if steps <= factor && !dim.marks.parallel => Unroll::Full,
                Unroll::Full if extent.is_open() => return Err(open_unroll(&label, extent)),
                written => written,
            };
            Ok(Header {
                var,
                extent: extent.clone(),
                kind: dim.kind,
                parallel: dim.marks.parallel,
                unroll,
                lanes,
                cuts,
                is_peeled: dim.marks.head + dim.marks.tail > 0,
                label,
            })
        };
        loops.order.iter().zip(&domain.vars).map(header).collect()
    }

    /// Whether no loop is left of it in the end, so that what it subscripts can live in registers.
    pub fn is_fully_unrolled(&self) -> bool {
        !self.parallel
            && self.kind != LoopKind::Scattered
            && (self.unroll == Unroll::Full || self.extent.upper_bound() <= self.lanes.map_or(1, |lanes| lanes.count))
    }

    pub fn around(&self, exprs: &mut Exprs, (start, end): (Index, Index), body: Vec<Stmt>) -> Result<Vec<Stmt>> {
        let Header { var, parallel, unroll, lanes, .. } = *self;
        let whole =
            ForLoop { var, start, end, parallel, unroll, lanes, condition: None, label: self.label.clone(), body };
        let is_inside = |cut: &&Extent| cut.upper_bound() > 0 && (self.extent.clone() - *cut).upper_bound() > 0;
        let mut cuts: Vec<Extent> = self.cuts.iter().filter(is_inside).cloned().collect();
        if cuts.is_empty() {
            return Ok(vec![whole.into()]);
        }
        cuts.extend([0.into(), self.extent.clone()]);
        cuts.order_by(Extent::upper_bound);
        // At some sizes an open cut comes before an earlier one.
        (1..cuts.len()).for_each(|at| cuts[at] = cuts[at].maximum(&cuts[at - 1]));
        // Loops that come in parts multiply the parts of those inside them.
        let (mut parts, mut room) =
            (Vec::new(), if self.is_peeled { MAX_NODES } else { room_for_cat_parts(exprs, &whole) });
        for ends in cuts.windows(2) {
            let Some(part) = segment(exprs, &whole, &ends[0], &ends[1]) else { continue };
            room -= size(exprs, &part.body);
            if room < 0 && self.is_peeled {
                return Err(too_large("peeling", &self.label).hint("peel fewer loops"));
            } else if room < 0 {
                return Ok(vec![whole.into()]);
            }
            parts.push(part.into());
        }
        Ok(parts)
    }
}

fn open_unroll(label: &Label, extent: &Extent) -> Diagnostic {
    let message = format!("the loop {} cannot be unrolled in full: its extent is {extent}, which is open", label.name);
    let hint = format!("unroll by a factor, as in unroll({}, 4), or split it and unroll the inner loop", label.name);
    let mut error = Diagnostic::new(Kind::Shape, label.span(), message).hint(hint);
    error.stage = Some(label.stage.to_string());
    error
}

/// The nodes that a loop's parts may come to before it stays whole, with its conditions.
fn room_for_cat_parts(exprs: &Exprs, whole: &ForLoop) -> i64 {
    MAX_NODES / 16 + 3 * Stmt::nodes(&whole.body, exprs).len() as i64
}

/// Where each of a list of loops starts and ends, and what must be tested between them.
#[derive(Clone, Debug)]
pub struct Bounds {
    pub ranges: Vec<(Index, Index)>,
    /// Conditions `>= 0`, by the number of loops around the test.
    pub guards: Vec<Vec<Index>>,
}

impl Bounds {
    pub fn new(exprs: &Exprs, headers: &[Header], limits: &[Limit]) -> Bounds {
        let ranges = headers.iter().map(|header| (0.into(), header.extent.clone())).collect();
        let mut bounds = Bounds { ranges, guards: vec![Vec::new(); headers.len() + 1] };
        for limit in limits {
            for condition in limit.index.conjuncts() {
                if matches!(limit.tail, Tail::Mask | Tail::Pad) || !bounds.tighten(exprs, headers, &condition, 0) {
                    let innermost = headers.iter().rposition(|header| exprs.index_uses(&condition, header.var));
                    let guards = &mut bounds.guards[innermost.map_or(0, |position| position + 1)];
                    if !guards.contains(&condition) {
                        guards.push(condition);
                    }
                }
            }
        }
        bounds
    }

    /// Skips iterations of the loops from position `from` on in which `condition >= 0` cannot hold.
    /// Says whether it then holds in all that are left.
    pub fn tighten(&mut self, exprs: &Exprs, headers: &[Header], condition: &Index, from: usize) -> bool {
        let (mut at_best, mut is_exact) = (condition.clone(), None);
        for (header, (start, end)) in headers.iter().zip(&mut self.ranges).skip(from).rev() {
            if !exprs.index_uses(&at_best, header.var) {
                continue;
            }
            let linear = at_best.linear_condition(header.var).filter(|(_, rest)| !exprs.index_uses(rest, header.var));
            is_exact.get_or_insert(linear.is_some());
            at_best = match linear {
                Some((factor, rest)) if factor > 0 => {
                    *start = start.maximum(&(-rest.clone()).ceil_div(factor));
                    rest + &((header.extent.clone() - 1) * factor)
                }
                Some((factor, rest)) => {
                    *end = end.minimum(&(rest.floor_div(-factor) + 1));
                    rest
                }
                None => exprs.interval(&at_best, &[(header.var, Interval::of_extent(&header.extent))]).hi,
            };
        }
        is_exact == Some(true)
    }

    pub fn guard(&self, exprs: &mut Exprs, position: usize, body: Vec<Stmt>) -> Vec<Stmt> {
        Stmt::where_non_negative(exprs, &self.guards[position], body)
    }
}

impl Stmt {
    /// `body`, guarded by `index >= 0` for each of `indices`.
    pub(super) fn where_non_negative(exprs: &mut Exprs, indices: &[Index], body: Vec<Stmt>) -> Vec<Stmt> {
        let tests: Vec<ExprId> = indices.iter().map(|index| exprs.non_negative(index.clone())).collect();
        let condition = exprs.all(&tests);
        Stmt::guarded(exprs, condition, body)
    }
}

/// `assign` inside all of `headers`, for the iterations that `limits` allow.
pub fn nest_of(exprs: &mut Exprs, headers: &[Header], limits: &[Limit], assign: Assign) -> Result<Vec<Stmt>> {
    let mut body = vec![Stmt::Assign(assign)];
    let bounds = Bounds::new(exprs, headers, limits);
    for (position, header) in headers.iter().enumerate().rev() {
        body = bounds.guard(exprs, position + 1, body);
        body = header.around(exprs, bounds.ranges[position].clone(), body)?;
    }
    Ok(bounds.guard(exprs, 0, body))
}
