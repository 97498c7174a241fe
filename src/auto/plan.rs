//! Writes directives for one stage, and keeps track of the loops that they leave.

use crate::diagnostic::Span;
use crate::schedule::{Directive, ScheduleStep, Tail};
use crate::support::sorting::Order;

/// A loop of the stage that is being planned.
#[derive(Clone, Debug)]
pub struct PlannedLoop {
    pub name: String,
    pub extent: i64,
    /// The axis that it walks; after a fuse, the inner one.
    pub axis: usize,
    pub is_reduction: bool,
    /// The iterations that one pass through its body takes, in lanes.
    pub lanes: i64,
    /// It cannot go to threads: it carries a scan, is unrolled, or has tiles that overlap.
    pub is_serial: bool,
}

impl PlannedLoop {
    pub fn steps(&self) -> i64 {
        (self.extent + self.lanes - 1) / self.lanes
    }
}

/// `base` with `suffix`, and a number if that is taken.
pub fn fresh(base: &str, suffix: &str, is_taken: &dyn Fn(&str) -> bool) -> String {
    let stem = format!("{}{suffix}", base.replace('.', "_"));
    let numbered = (2..).map(|number| format!("{stem}{number}"));
    std::iter::once(stem.clone()).chain(numbered).find(|name| !is_taken(name)).expect("the numbers never end")
}

#[derive(Default)]
pub struct Plan {
    /// Outermost first.
    pub loops: Vec<PlannedLoop>,
    /// How many of them hold other stages, and so stay where they are.
    pub frozen: usize,
    pub steps: Vec<ScheduleStep>,
    /// Names that a new loop must not take, beside those of `loops`.
    pub reserved: Vec<String>,
    reason: String,
}

impl Plan {
    pub fn new(loops: Vec<PlannedLoop>) -> Plan {
        Plan { loops, ..Plan::default() }
    }

    /// Gives the reason for the directives that follow.
    pub fn because(&mut self, reason: impl Into<String>) -> &mut Plan {
        self.reason = reason.into();
        self
    }

    pub fn push(&mut self, directive: Directive) {
        self.steps.push(ScheduleStep { directive, span: Span::NONE, reason: self.reason.clone() });
    }

    /// The loops that may still be rearranged.
    pub fn open(&self) -> &[PlannedLoop] {
        &self.loops[self.frozen..]
    }

    pub fn position(&self, name: &str) -> usize {
        self.loops.iter().position(|own| own.name == name).expect("a plan names only its own loops")
    }

    pub fn get(&mut self, name: &str) -> &mut PlannedLoop {
        let position = self.position(name);
        &mut self.loops[position]
    }

    pub fn fresh(&self, base: &str, suffix: &str) -> String {
        fresh(base, suffix, &|name| {
            self.loops.iter().any(|own| own.name == name) || self.reserved.iter().any(|own| own == name)
        })
    }

    /// Gives the names of the outer and the inner loop.
    pub fn split(&mut self, name: &str, factor: i64, tail: Tail) -> [String; 2] {
        let names = [self.fresh(name, "o"), self.fresh(name, "i")];
        self.split_as(name, names.clone(), factor, tail);
        names
    }

    pub fn split_as(&mut self, name: &str, [outer, inner]: [String; 2], factor: i64, tail: Tail) {
        let position = self.position(name);
        let whole = self.loops[position].clone();
        let is_serial = whole.is_serial || tail == Tail::Shift;
        self.loops[position] =
            PlannedLoop { name: inner.clone(), extent: factor.min(whole.extent), is_serial, ..whole };
        self.loops.insert(
            position,
            PlannedLoop {
                name: outer.clone(),
                extent: (whole.extent + factor - 1) / factor,
                lanes: 1,
                is_serial,
                ..whole
            },
        );
        self.push(Directive::Split { whole: name.into(), outer, inner, factor, tail });
    }

    /// Like `split`, but a loop that is no longer than the factor stays whole, as the inner one.
    pub fn tile(&mut self, name: &str, factor: i64, tail: Tail) -> (Option<String>, String) {
        if self.get(name).extent <= factor {
            return (None, name.into());
        }
        let [outer, inner] = self.split(name, factor, tail);
        (Some(outer), inner)
    }

    pub fn fuse(&mut self, position: usize) {
        let (outer, inner) = (self.loops[position].clone(), self.loops[position + 1].clone());
        let fused = self.fresh(&outer.name, &format!("_{}", inner.name.replace('.', "_")));
        self.loops.remove(position);
        self.loops[position] = PlannedLoop { name: fused.clone(), extent: outer.extent * inner.extent, ..inner };
        self.push(Directive::Fuse { outer: outer.name, inner: inner.name, fused });
    }

    /// Makes these the innermost loops, in this order.
    pub fn put_innermost(&mut self, names: &[String]) {
        let mut sorted = self.loops.clone();
        sorted.order_by(|own| names.iter().position(|name| *name == own.name));
        if let Some(first) = sorted.iter().zip(&self.loops).position(|(new, old)| new.name != old.name) {
            self.push(Directive::Reorder(sorted[first..].iter().map(|own| own.name.clone()).collect()));
            self.loops = sorted;
        }
    }

    pub fn vectorize(&mut self, name: &str, lanes: i64) {
        let own = self.get(name);
        own.lanes = lanes.min(own.extent).max(1);
        let written = Some(own.lanes).filter(|&lanes| lanes < own.extent);
        if own.lanes > 1 {
            self.push(Directive::Vectorize(name.into(), written));
        }
    }

    /// By `factor` steps, which is in full if the loop has no more.
    pub fn unroll(&mut self, name: &str, factor: i64) {
        let own = self.get(name);
        let (steps, written) = (own.steps(), Some(factor).filter(|&factor| factor < own.steps()));
        own.is_serial |= written.is_none();
        if steps > 1 && factor > 1 {
            self.push(Directive::Unroll(name.into(), written));
        }
    }

    pub fn reduction_names(&self) -> Vec<String> {
        self.open().iter().filter(|own| own.is_reduction).map(|own| own.name.clone()).collect()
    }

    /// The steps of the reduction for one result.
    pub fn reduced(&self) -> i64 {
        self.open().iter().filter(|own| own.is_reduction).fold(1, |count, own| count.saturating_mul(own.extent))
    }
}
