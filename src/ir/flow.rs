//! Variables and loops in the stage graph.
//!
//! No tensor of the graph ever changes. An assignment defines a new tensor, a *version* of its variable, and what
//! follows reads that one. So the graph is in static single assignment form, and a stage may be inlined or moved
//! whatever is assigned around it. Which versions share memory is decided much later, in `nest/sharing.rs`.
//!
//! ```text
//! var U = X                 U = X                             a stage
//! for t < 9 {               loop t < 9, with U' = U at first  a `Carried`
//!   U := U * 2                U.set = U' * 2                  a stage
//!   U[0] := t                 U.set_2 = t                     a stage with an `Update`, which makes
//! }                           U'' = U.set with that at [0]    the U' of the next pass
//! output Y = U              Y = U'''                          the U' after the last pass
//! ```

use rustc_hash::FxHashSet;

use super::{ExprId, Exprs, Graph, Index, Node, Role, Stage, StageId, TensorId, Var};
use crate::diagnostic::Span;

/// How deep `for` loops may nest.
pub const MAX_LOOP_DEPTH: usize = 32;
/// How often a loop is taken to run if only the data knows.
const GUESSED_PASSES: i64 = 100;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct LoopId(pub usize);

#[derive(Clone, Debug, Default)]
pub struct Flow {
    /// The stages of a loop stand next to each other, and name it in [`Stage::within`].
    pub loops: Vec<Loop>,
    /// Each tensor that is kept between runs, with the version that a run leaves in it.
    pub states: Vec<(TensorId, TensorId)>,
}

/// A `for`. One run through its body is a *pass*.
#[derive(Clone, Debug)]
pub struct Loop {
    pub parent: Option<LoopId>,
    /// The stages of the body may use it beside their own variables.
    pub counter: Var,
    /// The most passes. It may use outer counters, and read a 0-d stage that stands before the loop.
    pub count: Index,
    /// The 0-d bool of `while`. Its stages come first in the body, and the loop ends where it is false.
    pub condition: Option<TensorId>,
    /// One for each outer variable that the body assigns.
    pub carried: Vec<Carried>,
    /// It is not written in the source. It works out the first value of a `state`, in one pass or none.
    pub starts_state: bool,
    pub span: Span,
}

/// The versions by which a variable goes through a loop.
#[derive(Clone, Copy, Debug)]
pub struct Carried {
    /// Its value before the loop.
    pub initial: TensorId,
    /// Its value at the start of a pass, and at the end.
    pub current: TensorId,
    pub next: TensorId,
    /// Its value after the loop.
    pub last: TensorId,
}

/// Makes a stage the assignment of a part. The stage's one result has the shape of that part.
#[derive(Clone, Copy, Debug)]
pub struct Update {
    /// The load of the element that each point of the stage replaces, from the old version. It is always in range, or
    /// checked.
    pub target: ExprId,
    /// Where this is false, the stage's result is that old element, and so need be neither computed nor stored.
    pub condition: ExprId,
    /// The old version with the part replaced.
    pub new: TensorId,
}

impl Graph {
    /// Whether anything is assigned, or kept between runs.
    pub fn has_variables(&self) -> bool {
        self.tensors.iter().any(|tensor| tensor.role == Role::Version)
    }
}

impl Update {
    pub fn old(&self, exprs: &Exprs) -> TensorId {
        let Node::Load(old, _) = exprs.node(self.target) else { unreachable!("a target is a load") };
        *old
    }

    /// The subscripts of the element that is replaced.
    pub fn place<'a>(&self, exprs: &'a Exprs) -> &'a [Index] {
        exprs.node(self.target).indices()
    }
}

impl Loop {
    /// Whether it runs at least once.
    pub fn always_runs(&self) -> bool {
        self.condition.is_none() && self.count.lower_bound() > 0
    }

    /// A guess at how many passes it makes, which is at least 1.
    pub fn likely_passes(&self) -> f64 {
        let most = if self.condition.is_some() || self.count.has_data() { GUESSED_PASSES } else { i64::MAX };
        self.count.pinned().upper_bound().clamp(1, most) as f64
    }

    /// The tensors that it reads before its first pass.
    pub fn entry_sources(&self, exprs: &Exprs) -> Vec<TensorId> {
        let mut roots = Vec::new();
        self.count.visit_data(&mut |data| roots.push(data));
        exprs.loaded(&roots).into_iter().chain(self.carried.iter().map(|carried| carried.initial)).collect()
    }
}

/// A program as a tree.
#[derive(Clone, Debug)]
pub enum FlowItem {
    Stage(StageId),
    Loop(LoopId, Vec<FlowItem>),
}

impl Flow {
    /// `within` and the loops around it, innermost first.
    pub fn around(&self, within: Option<LoopId>) -> impl Iterator<Item = LoopId> + Clone {
        std::iter::successors(within, |id| self.loops[id.0].parent)
    }

    /// Groups stages by their loops. Each comes with its [`Stage::within`], and they are in the program's order.
    pub fn tree(&self, stages: &mut dyn Iterator<Item = (StageId, Option<LoopId>)>) -> Vec<FlowItem> {
        let mut root = Vec::new();
        for (stage, within) in stages {
            let mut list = &mut root;
            for id in self.around(within).collect::<Vec<_>>().into_iter().rev() {
                if !matches!(list.last(), Some(FlowItem::Loop(open, _)) if *open == id) {
                    list.push(FlowItem::Loop(id, Vec::new()));
                }
                let Some(FlowItem::Loop(_, body)) = list.last_mut() else { unreachable!("the loop is there by now") };
                list = body;
            }
            list.push(FlowItem::Stage(stage));
        }
        root
    }

    /// For each of `count` tensors, whether one of `wanted` depends on it. `sources` gives what a stage reads.
    pub fn needed(
        &self,
        (exprs, count): (&Exprs, usize),
        stages: &[&Stage],
        sources: &dyn Fn(usize) -> Vec<TensorId>,
        mut wanted: Vec<TensorId>,
    ) -> Vec<bool> {
        let (mut makers, mut links) = (vec![None; count], vec![Vec::new(); count]);
        for (number, stage) in stages.iter().enumerate() {
            stage.results.iter().for_each(|(tensor, _)| makers[tensor.0] = Some(number));
            stage.update.iter().for_each(|update| links[update.new.0] = vec![stage.results[0].0]);
        }
        for each in &self.loops {
            let mut control = each.entry_sources(exprs);
            control.truncate(control.len() - each.carried.len());
            control.extend(each.condition);
            for carried in &each.carried {
                links[carried.last.0] = vec![carried.current];
                links[carried.current.0] = [&control[..], &[carried.initial, carried.next]].concat();
            }
        }
        let (mut needed, mut visited) = (vec![false; count], FxHashSet::default());
        while let Some(tensor) = wanted.pop() {
            if !std::mem::replace(&mut needed[tensor.0], true) {
                wanted.append(&mut links[tensor.0]);
                wanted.extend(makers[tensor.0].filter(|&stage| visited.insert(stage)).into_iter().flat_map(sources));
            }
        }
        needed
    }
}
