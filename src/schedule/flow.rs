//! Decides in which `for` loop each stage runs, which is the innermost one that it depends on.
//!
//! This is loop-invariant code motion on whole stages. Here `G` depends on neither the counter nor a variable that the
//! loop assigns, so it is computed once, before the loop:
//!
//! ```nest
//! input X: f32[200]
//! var U = X
//! for t < 9 { G = exp(X); U := U * G }
//! output Y = U
//! schedule U {}
//! schedule G {}
//! schedule U.set {}
//! ```
//!
//! ```scheduled
//! output Y: f32[200]
//! for i0 in 0..200:
//!   Y[i0] = X[i0]
//! buffer G: f32[200]
//! for i0 in 0..200:
//!   G[i0] = exp(X[i0])
//! for t in 0..9:
//!   for i0 in 0..200:
//!     Y[i0] = Y[i0] * G[i0]
//! ```
//!
//! A stage that could fail must not leave a loop that may run no pass. It stays, and runs only in the first pass.
//!
//! The loops around a place are numbered by their depth, from 1, and a set of them is a bit mask.

use super::{Pipeline, Placement};
use crate::ir::{ExprId, FlowItem, Index, Interval, Loop, LoopId, Node, StageId, TensorId, Var};

/// What a loop computes from fixed inputs is prepared for all its passes if that takes at most this many times their
/// memory, and this many bytes more.
const MAX_PREPARED_GROWTH: i64 = 4;
const SPARE_PREPARED_BYTES: i64 = 1 << 22;
/// It keeps estimates finite.
const MAX_REPEATS: f64 = 1e12;

/// Where a stage runs.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Level {
    pub within: Option<LoopId>,
    pub is_first_pass_only: bool,
}

/// A program in the order in which it runs.
pub struct Arrangement {
    pub items: Vec<FlowItem>,
    /// By stage.
    pub levels: Vec<Level>,
    /// By stage: about how many times it is computed in a run.
    pub repeats: Vec<f64>,
}

#[derive(Clone, Copy, Default)]
struct Dependence {
    /// The loops in whose passes it has different values.
    varies: u64,
    /// The loops that it must not leave all the same.
    stays: u64,
}

struct Arranger<'a> {
    pipeline: &'a Pipeline,
    /// By tensor.
    dependences: Vec<Dependence>,
    /// By tensor: the loops of the assignment or the loop that goes on from it. If it is cheap it stays with those,
    /// since it would otherwise have to be copied for each pass.
    floors: Vec<u64>,
    /// The open loops, each with its items so far and all that they depend on. The first stands for the program.
    open: Vec<(Option<LoopId>, Vec<FlowItem>, u64)>,
    levels: Vec<Level>,
}

fn innermost(loops: u64) -> usize {
    (loops | 1).ilog2() as usize
}

impl Arranger<'_> {
    fn open_loops(&self, test: &dyn Fn(&Loop) -> bool) -> u64 {
        let passes = |id: &Option<LoopId>| id.is_some_and(|id| test(&self.pipeline.flow.loops[id.0]));
        self.open.iter().enumerate().fold(0, |set, (depth, (id, ..))| set | u64::from(passes(id)) << depth)
    }

    fn of_all(&self, tensors: &[TensorId]) -> Dependence {
        let all = tensors.iter().map(|tensor| self.dependences[tensor.0]);
        all.fold(Dependence::default(), |a, b| Dependence { varies: a.varies | b.varies, stays: a.stays | b.stays })
    }

    /// Adds an item to the innermost of `loops`.
    fn add(&mut self, item: FlowItem, loops: u64) {
        let (_, items, outer) = &mut self.open[innermost(loops)];
        items.push(item);
        *outer |= loops;
    }

    fn items(&mut self, items: &[FlowItem]) {
        for item in items {
            match item {
                FlowItem::Stage(id) => self.stage(*id),
                FlowItem::Loop(id, body) => self.whole_loop(*id, body),
            }
        }
    }

    fn stage(&mut self, id: StageId) {
        let (pipeline, exprs) = (self.pipeline, &self.pipeline.exprs);
        let (scheduled, mut found) = (&pipeline.stages[id.0], Dependence::default());
        let (stage, first) = (&scheduled.stage, scheduled.stage.results[0].0);
        if stage.within.is_some() {
            let roots = [scheduled.all_exprs(), stage.update_exprs()].concat();
            found = self.of_all(&exprs.loaded(&roots));
            found.varies |= self.open_loops(&|open| {
                open.starts_state
                    || open.condition == Some(first)
                    || roots.iter().any(|&root| exprs.uses(root, open.counter))
            });
            found.varies |= if stage.reduction.is_none() { self.floors[first.0] } else { 0 };
            if pipeline.could_go_wrong(&roots, stage.within) {
                found.stays |= self.open_loops(&|open| !open.always_runs());
            }
        }
        let loops = found.varies | found.stays;
        for tensor in stage.results.iter().map(|result| result.0).chain(stage.update.map(|update| update.new)) {
            self.dependences[tensor.0] = found;
        }
        stage.update.iter().for_each(|update| self.raise_floor(update.old(exprs), loops | self.floors[update.new.0]));
        let is_first_pass_only = innermost(loops) > innermost(found.varies);
        self.levels[id.0] = Level { within: self.open[innermost(loops)].0, is_first_pass_only };
        self.add(FlowItem::Stage(id), loops);
    }

    fn raise_floor(&mut self, tensor: TensorId, loops: u64) {
        if let Some(producer) = self.pipeline.producer(tensor) {
            let depth = self.pipeline.flow.around(self.pipeline.stages[producer.0].stage.within).count();
            self.floors[tensor.0] |= loops & ((2 << depth) - 1);
        }
    }

    fn whole_loop(&mut self, id: LoopId, body: &[FlowItem]) {
        let (written, own) = (&self.pipeline.flow.loops[id.0], 1 << self.open.len());
        // Where an outer loop runs no pass, this one might take very long for nothing.
        let mut loops = self.open_loops(&|open| !open.always_runs() || written.count.uses(open.counter));
        self.open.push((Some(id), Vec::new(), 0));
        for carried in &written.carried {
            self.dependences[carried.current.0].varies = own;
            self.raise_floor(carried.next, own);
        }
        self.items(body);
        let (_, items, inside) = self.open.pop().expect("it has been opened");
        let mut sources = written.entry_sources(&self.pipeline.exprs);
        sources.extend(written.carried.iter().map(|carried| carried.next));
        let Dependence { varies, stays } = self.of_all(&sources);
        loops |= (inside | varies | stays) & (own - 1);
        for carried in &written.carried {
            self.dependences[carried.last.0] = Dependence { varies: loops, stays: 0 };
            self.raise_floor(carried.initial, loops);
        }
        self.add(FlowItem::Loop(id, items), loops);
    }
}

impl Pipeline {
    pub fn arrangement(&self) -> Arrangement {
        let written = self.flow.tree(&mut self.order().into_iter().map(|id| (id, self.stages[id.0].stage.within)));
        let mut arranger = Arranger {
            pipeline: self,
            dependences: vec![Dependence::default(); self.tensors.len()],
            floors: vec![0; self.tensors.len()],
            open: Vec::new(),
            levels: vec![Level::default(); self.stages.len()],
        };
        // The first round finds the floors.
        for _ in 0..if self.flow.loops.is_empty() { 1 } else { 2 } {
            arranger.open = vec![(None, Vec::new(), 0)];
            arranger.items(&written);
        }
        let (items, levels) = (arranger.open.remove(0).1, arranger.levels);
        let mut arrangement = Arrangement { items: Vec::new(), repeats: vec![1.0; levels.len()], levels };
        self.count_repeats(&items, (1.0, 1.0), &mut arrangement);
        Arrangement { items, ..arrangement }
    }

    /// The loop around `items` begins `entries` times in a run, and makes `passes` in all.
    fn count_repeats(&self, items: &[FlowItem], (entries, passes): (f64, f64), arrangement: &mut Arrangement) {
        for item in items {
            match item {
                FlowItem::Stage(id) => {
                    arrangement.repeats[id.0] =
                        if arrangement.levels[id.0].is_first_pass_only { entries } else { passes }
                }
                FlowItem::Loop(id, body) => {
                    let all = (passes * self.flow.loops[id.0].likely_passes()).min(MAX_REPEATS);
                    self.count_repeats(body, (passes, all), arrangement);
                }
            }
        }
    }

    /// Whether expressions in the body of `within` could fail or read out of range if they were evaluated outside it.
    pub fn could_go_wrong(&self, roots: &[ExprId], within: Option<LoopId>) -> bool {
        // Subscripts may have been proved from a count that changes, or from one that is not 0.
        let proves =
            |id: LoopId| !self.flow.loops[id.0].count.has_data() && self.flow.loops[id.0].count.as_constant().is_none();
        roots.iter().any(|&root| self.exprs.may_fault(root))
            || self.flow.around(within).any(proves) && !self.exprs.is_harmless(roots, &self.tensors)
    }

    /// The loops around `within` whose counters pass `is_used`, outermost first, if something of `bytes` that reads
    /// the fixed `sources` is worth preparing for all their passes at once.
    pub fn preparable_passes(
        &self,
        within: Option<LoopId>,
        is_used: &dyn Fn(Var) -> bool,
        bytes: i64,
        source_bytes: i64,
    ) -> Option<Vec<LoopId>> {
        let (mut loops, mut total) = (Vec::new(), bytes);
        for id in self.flow.around(within) {
            let open = &self.flow.loops[id.0];
            if open.starts_state {
                return None;
            } else if is_used(open.counter) {
                total = total.saturating_mul(open.count.as_constant()?);
                loops.insert(0, id);
            }
        }
        // One number from a counter is quicker to work out than to load.
        let is_trivial = source_bytes == 0 && bytes <= 8;
        let room = source_bytes.saturating_mul(MAX_PREPARED_GROWTH).saturating_add(SPARE_PREPARED_BYTES);
        (loops.is_empty() || !is_trivial && total <= room).then_some(loops)
    }

    /// A stored stage, and those that are computed inside it or inlined into its caches.
    pub fn with_its_producers(&self, root: StageId) -> Vec<StageId> {
        let (mut members, mut next) = (vec![root], 0);
        while let Some(&member) = members.get(next) {
            for producer in
                self.stages[member.0].sources(&self.exprs).into_iter().filter_map(|source| self.producer(source))
            {
                if self.stages[producer.0].placement != Placement::Root && !members.contains(&producer) {
                    members.push(producer);
                }
            }
            next += 1;
        }
        members
    }

    /// For each axis of an assignment's stage, the part to which its condition confines it in every pass.
    pub fn assigned_region(&self, id: StageId) -> Vec<Interval> {
        let (stage, exprs) = (&self.stages[id.0].stage, &self.exprs);
        let mut region: Vec<Interval> = stage.axes.iter().map(|axis| Interval::of_extent(&axis.extent)).collect();
        for term in stage.update.iter().flat_map(|update| exprs.conjuncts(update.condition)) {
            let Node::NonNegative(margin) = exprs.node(term) else { continue };
            for (axis, Interval { lo, hi }) in stage.axes.iter().zip(&mut region) {
                match margin.linear_in(axis.var).filter(|(_, rest)| rest.is_of_sizes()) {
                    Some((factor @ 1.., rest)) => *lo = lo.maximum(&(-rest).ceil_div(factor)),
                    Some((factor @ ..=-1, rest)) => *hi = hi.minimum(&rest.floor_div(-factor)),
                    _ => {}
                }
            }
        }
        region
    }

    /// The box of its variable that an assignment's stage fills, if that is most of the variable. A new buffer then
    /// costs little more than the old one, since only the rest has to be copied.
    pub fn covers_most(&self, id: StageId) -> Option<Vec<Interval>> {
        let (stage, exprs) = (&self.stages[id.0].stage, &self.exprs);
        let (update, region) = (stage.update?, self.assigned_region(id));
        let (mut filled, mut unused) = (Vec::new(), stage.axes.iter().zip(&region).collect::<Vec<_>>());
        for at in update.place(exprs) {
            let moving = unused.iter().position(|(axis, _)| at.uses(axis.var)).map(|found| unused.remove(found));
            let rest = moving.map_or(at.clone(), |(axis, _)| at.clone() - &Index::from(axis.var));
            rest.is_of_sizes().then_some(())?;
            let Interval { lo, hi } = moving.map_or(Interval::point(0.into()), |(_, part)| part.clone());
            filled.push(Interval { lo: lo + &rest, hi: hi + &rest });
        }
        let elements = filled.iter().fold(1i64, |count, part| count.saturating_mul(exprs.extent_of(part).value()));
        // A term that depends on the pass may leave little to do.
        let moves = |term: &ExprId| {
            stage.axes.iter().all(|axis| !exprs.uses(*term, axis.var))
                || self.flow.around(stage.within).any(|open| exprs.uses(*term, self.flow.loops[open.0].counter))
                || matches!(exprs.node(*term), Node::Apply(_, sides) if sides.iter().any(|&side| exprs.as_index(side).is_some_and(|index| !index.is_of_sizes())))
        };
        let is_most = elements.saturating_mul(2) >= self.tensors[update.new.0].elements();
        (is_most && !exprs.conjuncts(update.condition).iter().any(moves)).then_some(filled)
    }
}
