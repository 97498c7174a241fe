//! Collects the directives for one stage, and keeps track of the loops that they leave.

use super::statement::LoopAxis;
use crate::diagnostic::Span;
use crate::schedule::{Directive, LoopKind, ScheduleStep, Tail};
use crate::support::sorting::Order;

#[derive(Clone, Debug)]
pub struct PlannedLoop {
    pub name: String,
    pub extent: i64,
    /// The most that an open extent can be.
    pub open_up_to: Option<i64>,
    pub is_reduction: bool,
    /// The iterations that one pass through its body takes, in lanes.
    pub lanes: i64,
    /// No loop is left of it in the end.
    pub is_unrolled: bool,
}

impl PlannedLoop {
    pub fn steps(&self) -> i64 {
        (self.extent + self.lanes - 1) / self.lanes
    }

    pub fn max_extent(&self) -> i64 {
        self.open_up_to.unwrap_or(self.extent)
    }

    pub fn max_steps(&self) -> i64 {
        (self.max_extent() + self.lanes - 1) / self.lanes
    }
}

/// `base` with `suffix`, and a number if that is taken.
pub fn fresh(base: &str, suffix: &str, is_taken: &dyn Fn(&str) -> bool) -> String {
    let stem = format!("{}{suffix}", base.replace('.', "_"));
    let numbered = (2..).map(|number| format!("{stem}{number}"));
    std::iter::once(stem.clone()).chain(numbered).find(|name| !is_taken(name)).expect("the numbers never end")
}

pub struct Plan {
    /// Outermost first.
    pub loops: Vec<PlannedLoop>,
    pub steps: Vec<ScheduleStep>,
    /// Names that a new loop must not take, beside those of `loops`.
    pub reserved: Vec<String>,
    reason: String,
}

impl Plan {
    /// The loops that are left after `steps`.
    pub fn new(axes: &[LoopAxis], steps: Vec<ScheduleStep>) -> Plan {
        let planned = |axis: &LoopAxis| PlannedLoop {
            name: axis.name.clone(),
            extent: axis.extent,
            open_up_to: axis.open_up_to,
            is_reduction: axis.kind == LoopKind::Reduction,
            lanes: 1,
            is_unrolled: false,
        };
        let loops = axes.iter().filter(|axis| axis.kind != LoopKind::Scattered).map(planned).collect();
        Plan { loops, steps, reserved: Vec::new(), reason: String::new() }
    }

    /// Gives the reason for the directives that follow.
    pub fn because(&mut self, reason: impl Into<String>) -> &mut Plan {
        self.reason = reason.into();
        self
    }

    pub fn push(&mut self, directive: Directive) {
        self.steps.push(ScheduleStep { directive, span: Span::NONE, reason: self.reason.clone() });
    }

    fn position(&self, name: &str) -> usize {
        self.loops.iter().position(|planned| planned.name == name).expect("a plan names only its own loops")
    }

    pub fn get(&mut self, name: &str) -> &mut PlannedLoop {
        let position = self.position(name);
        &mut self.loops[position]
    }

    pub fn fresh(&self, base: &str, suffix: &str) -> String {
        fresh(base, suffix, &|name| {
            self.loops.iter().map(|planned| &planned.name).chain(&self.reserved).any(|taken| taken == name)
        })
    }

    /// Gives the names of the outer and the inner loop.
    pub fn split(&mut self, name: &str, factor: i64) -> [String; 2] {
        let names = [self.fresh(name, "o"), self.fresh(name, "i")];
        self.split_as(name, names.clone(), factor);
        names
    }

    pub fn split_as(&mut self, name: &str, [outer, inner]: [String; 2], factor: i64) {
        let position = self.position(name);
        let whole = self.loops[position].clone();
        let tiles = |extent: i64| (extent + factor - 1) / factor;
        let extent = factor.min(whole.max_extent());
        self.loops[position] = PlannedLoop { name: inner.clone(), extent, open_up_to: None, ..whole };
        let (extent, open_up_to) = (tiles(whole.extent), whole.open_up_to.map(tiles));
        self.loops.insert(position, PlannedLoop { name: outer.clone(), extent, open_up_to, lanes: 1, ..whole });
        self.push(Directive::Split { whole: name.into(), outer, inner, factor, tail: Tail::Loop });
    }

    pub fn pad_last_split(&mut self) {
        if let Some(ScheduleStep { directive: Directive::Split { tail, .. }, .. }) = self.steps.last_mut() {
            *tail = Tail::Pad;
        }
    }

    /// Joins a loop with the one inside it, and gives the new name.
    pub fn fuse(&mut self, name: &str) -> String {
        let position = self.position(name);
        let (outer, inner) = (self.loops[position].clone(), self.loops[position + 1].clone());
        let fused = self.fresh(&outer.name, &format!("_{}", inner.name.replace('.', "_")));
        self.loops.remove(position);
        let most = outer.max_extent().saturating_mul(inner.max_extent()).min(i32::MAX.into());
        let (extent, open_up_to) = (outer.extent * inner.extent, outer.open_up_to.or(inner.open_up_to).and(Some(most)));
        self.loops[position] = PlannedLoop { name: fused.clone(), extent, open_up_to, ..inner };
        self.push(Directive::Fuse { outer: outer.name, inner: inner.name, fused: fused.clone() });
        fused
    }

    /// Makes these the innermost loops, in this order. The others have one iteration, and move only to make way for the
    /// last `tile` of them.
    pub fn put_innermost(&mut self, names: &[String], tile: usize) {
        let rank = |planned: &PlannedLoop| names.iter().position(|name| *name == planned.name);
        let mut from_tile_on =
            self.loops.iter().skip_while(|planned| rank(planned).is_none_or(|rank| rank + tile < names.len()));
        if self.loops.iter().filter_map(rank).is_sorted() && from_tile_on.all(|planned| rank(planned).is_some()) {
            return;
        }
        let mut sorted = self.loops.clone();
        sorted.order_by(rank);
        if let Some(first) = sorted.iter().zip(&self.loops).position(|(new, old)| new.name != old.name) {
            self.push(Directive::Reorder(sorted[first..].iter().map(|planned| planned.name.clone()).collect()));
            self.loops = sorted;
        }
    }

    pub fn vectorize(&mut self, name: &str, lanes: i64) {
        let planned = self.get(name);
        planned.lanes = lanes.min(planned.max_extent()).max(1);
        planned.is_unrolled = planned.max_steps() == 1;
        let written = Some(planned.lanes).filter(|_| !planned.is_unrolled);
        if planned.lanes > 1 {
            self.push(Directive::Vectorize(name.into(), written));
        }
    }

    /// By `factor` steps, which is in full if the loop has no more.
    pub fn unroll(&mut self, name: &str, factor: i64) {
        let planned = self.get(name);
        let steps = planned.max_steps();
        let written = Some(factor).filter(|&factor| factor < steps || planned.open_up_to.is_some());
        planned.is_unrolled = written.is_none();
        if steps > 1 && factor > 1 {
            self.push(Directive::Unroll(name.into(), written));
        }
    }
}
