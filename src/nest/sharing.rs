//! Decides which versions of variables share a buffer. Compilers for functional languages call this bufferization.
//!
//! In the graph every assignment makes a new tensor. Taken literally, that would copy a variable for each element that
//! is assigned. So this walks the program in order, and lets a new version take over the buffer of one that nothing reads
//! any more:
//!
//! - The assignment of a part stores straight into the old buffer if `overwrite.rs` proves that safe. If not, it
//!   computes the part aside and copies it in. If the old version is still needed, or the part is most of the variable,
//!   it stores into a new buffer, which gets a copy of the rest.
//! - The last assignment in a body stores into the buffer that the pass began with, if that is safe. If not, the two
//!   buffers are swapped at the end of the pass. A small variable is copied instead, which is free in registers.
//! - A version that only copies another takes over its buffer, and an output takes over that of a variable.
//!
//! ```nest
//! input X: f32[200]
//! var U = X
//! for t < 9 { U := U[::-1] + t; U[t] := 0 }
//! output Y = U * 2
//! schedule U {}
//! schedule U.set {}
//! schedule Y {}
//! ```
//!
//! ```scheduled
//! buffer U: f32[200]
//! buffer U.set: f32[200]
//! output Y: f32[200]
//! for i0 in 0..200:
//!   U[i0] = X[i0]
//! for t in 0..9:
//!   for i0 in 0..200:
//!     U.set[i0] = U[199 - i0] + f32(t)
//!   U.set[t] = 0
//!   swap U, U.set
//! for i0 in 0..200:
//!   Y[i0] = U[i0] * 2
//! ```
//!
//! A buffer has the id of the first tensor that lives in it. Whatever is decided here, the result is the same.

use rustc_hash::{FxHashMap, FxHashSet};

use super::overwrite::{is_pointwise, is_safe, reads};
use super::unread::unread_values;
use crate::ir::{FlowItem, Interval, Loop, LoopId, Node, Role, StageId, Tensor, TensorId};
use crate::schedule::{Level, Pipeline, Placement};

/// A variable up to this size may fit the registers, where a copy costs nothing and an address cannot be swapped.
const SMALL_BYTES: i64 = 512;

/// What the nest does, in order.
pub enum Step {
    Stage {
        id: StageId,
        write: Write,
        is_first_pass_only: bool,
    },
    Loop(LoopId, Vec<Step>),
    /// The rest of the body runs only if the loop's condition holds.
    Test,
    Alloc(TensorId),
    /// Copies a buffer, but for a box of it. `stage` is the one that it is done for.
    Copy {
        from: TensorId,
        to: TensorId,
        except: Option<Vec<Interval>>,
        stage: StageId,
    },
    Swap([TensorId; 2]),
}

/// How a stage stores its result.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Write {
    /// Its buffer holds other values meanwhile, so the steps of a reduction cannot keep their states there.
    pub is_shared: bool,
    /// It is a part, which goes straight to its place in the variable.
    pub is_direct: bool,
    /// It is a part that has to store the old values too, where its condition fails.
    pub fills_region: bool,
}

pub struct Sharing {
    pub steps: Vec<Step>,
    /// For each tensor, its buffer.
    pub buffers: Vec<TensorId>,
    pub swapped: Vec<TensorId>,
}

fn is_small(tensor: &Tensor) -> bool {
    !tensor.is_open() && tensor.bytes() <= SMALL_BYTES
}

/// When each tensor is read for the last time. Each stage is a moment, and so are the start of a loop, the end of its
/// pass, and the end of the whole loop.
struct Lifetimes<'a> {
    pipeline: &'a Pipeline,
    levels: &'a [Level],
    now: usize,
    /// By tensor: how many loops lie around its definition.
    depths: Vec<usize>,
    last_reads: Vec<usize>,
    /// For each open loop, the tensors from outside it that it reads, which are needed until it ends.
    open: Vec<Vec<TensorId>>,
}

impl Lifetimes<'_> {
    fn read(&mut self, tensors: impl IntoIterator<Item = TensorId>) {
        for tensor in tensors {
            self.last_reads[tensor.0] = self.now;
            self.open.get_mut(self.depths[tensor.0]).into_iter().for_each(|outer| outer.push(tensor));
        }
    }

    fn items(&mut self, items: &[FlowItem], around: Option<&Loop>) {
        let pipeline = self.pipeline;
        for item in items {
            self.now += 1;
            match item {
                FlowItem::Stage(id) => {
                    self.read(sources(pipeline, &pipeline.with_its_producers(*id)));
                    let stage = &pipeline.stages[id.0].stage;
                    for tensor in
                        stage.results.iter().map(|result| result.0).chain(stage.update.map(|update| update.new))
                    {
                        self.depths[tensor.0] = self.open.len() - usize::from(self.levels[id.0].is_first_pass_only);
                    }
                    // If the loop ends here, its variables keep the values that the pass began with.
                    let ends = around.filter(|around| around.condition == Some(stage.results[0].0));
                    self.read(ends.iter().flat_map(|around| &around.carried).map(|carried| carried.current));
                }
                FlowItem::Loop(id, body) => {
                    let written = &pipeline.flow.loops[id.0];
                    self.read(written.entry_sources(&pipeline.exprs));
                    for carried in &written.carried {
                        (self.depths[carried.last.0], self.depths[carried.current.0]) =
                            (self.open.len(), self.open.len() + 1);
                    }
                    self.open.push(Vec::new());
                    self.items(body, Some(written));
                    self.now += 1;
                    self.read(written.carried.iter().map(|carried| carried.next));
                    self.now += 1;
                    self.open.pop().into_iter().flatten().for_each(|tensor| self.last_reads[tensor.0] = self.now);
                }
            }
        }
    }
}

fn sources(pipeline: &Pipeline, members: &[StageId]) -> Vec<TensorId> {
    members.iter().flat_map(|member| pipeline.stages[member.0].sources(&pipeline.exprs)).collect()
}

struct Planner<'a> {
    pipeline: &'a mut Pipeline,
    levels: &'a [Level],
    last_reads: &'a [usize],
    /// For a version that a pass or a run ends with, or that leads to one, the version that it began with.
    goals: &'a FxHashMap<TensorId, TensorId>,
    /// The first values that need not be computed.
    unread: &'a [TensorId],
    now: usize,
    buffers: Vec<TensorId>,
    /// By buffer, the tensor that lives in it now.
    tenants: Vec<TensorId>,
    /// The tensors that may be prepared, and must then stay as they are.
    fixed: FxHashSet<TensorId>,
    swapped: Vec<TensorId>,
    /// The states that loops work on in other buffers, since a state's own cannot be swapped.
    detached: Vec<TensorId>,
}

/// `items` has just the stages that are stored and needed, and loops with just the variables that are needed.
pub fn plan(pipeline: &mut Pipeline, items: &[FlowItem], levels: &[Level]) -> Sharing {
    let own: Vec<TensorId> = (0..pipeline.tensors.len()).map(TensorId).collect();
    if pipeline.tensors.iter().all(|tensor| tensor.role != Role::Version) {
        let step = |item: &FlowItem| match *item {
            FlowItem::Stage(id) => Step::Stage { id, write: Write::default(), is_first_pass_only: false },
            FlowItem::Loop(..) => unreachable!("a loop has versions"),
        };
        return Sharing { steps: items.iter().map(step).collect(), buffers: own, swapped: Vec::new() };
    }
    let (depths, last_reads) = (vec![0; own.len()], vec![0; own.len()]);
    let mut lifetimes = Lifetimes { pipeline, levels, now: 0, depths, last_reads, open: Vec::new() };
    lifetimes.items(items, None);
    lifetimes.now += 1;
    lifetimes.read(pipeline.flow.states.iter().map(|(_, last)| *last));
    let (last_reads, goals) = (&lifetimes.last_reads.clone(), &goals(pipeline));

    let (unread, mut detached) = (&unread_values(pipeline), Vec::new());
    loop {
        let (buffers, tenants, known) = (own.clone(), own.clone(), detached.len());
        let (fixed, swapped) = Default::default();
        let mut planner =
            Planner { pipeline, levels, last_reads, goals, unread, now: 0, buffers, tenants, fixed, swapped, detached };
        let mut steps = planner.items(items, None);
        if planner.detached.len() == known {
            planner.keep_states(&mut steps);
            planner.share_with_outputs(&mut steps);
            return Sharing { steps, buffers: planner.buffers, swapped: planner.swapped };
        }
        detached = planner.detached;
    }
}

fn goals(pipeline: &Pipeline) -> FxHashMap<TensorId, TensorId> {
    let carried = || pipeline.flow.loops.iter().flat_map(|each| &each.carried);
    let updates = pipeline.stages.iter().filter_map(|scheduled| scheduled.stage.update);
    let before: FxHashMap<TensorId, TensorId> = (carried().map(|carried| (carried.last, carried.initial)))
        .chain(updates.map(|update| (update.new, update.old(&pipeline.exprs))))
        .collect();
    let mut goals = FxHashMap::default();
    for (goal, last) in
        carried().map(|carried| (carried.current, carried.next)).chain(pipeline.flow.states.iter().copied())
    {
        goals.extend(
            std::iter::successors(Some(last), |version| before.get(version).copied()).map(|version| (version, goal)),
        );
    }
    goals
}

impl Planner<'_> {
    fn tensor(&self, id: TensorId) -> &Tensor {
        &self.pipeline.tensors[id.0]
    }

    /// Whether nothing reads a tensor after the present moment, in this pass or a later one.
    fn ends_now(&self, tensor: TensorId) -> bool {
        self.last_reads[tensor.0] <= self.now && !self.fixed.contains(&tensor)
    }

    fn is_in_state(&self, tensor: TensorId) -> bool {
        self.tensor(self.buffers[tensor.0]).is_state()
    }

    /// Lets `tensor` live in the buffer of `other`.
    fn settle(&mut self, tensor: TensorId, other: TensorId) {
        self.buffers[tensor.0] = self.buffers[other.0];
        self.tenants[self.buffers[tensor.0].0] = tensor;
    }

    fn items(&mut self, items: &[FlowItem], around: Option<&Loop>) -> Vec<Step> {
        let mut steps = Vec::new();
        for item in items {
            self.now += 1;
            match *item {
                FlowItem::Loop(id, ref body) => self.whole_loop(id, body, &mut steps),
                FlowItem::Stage(id) => {
                    let (members, result) =
                        (self.pipeline.with_its_producers(id), self.pipeline.stages[id.0].stage.results[0].0);
                    let write = match self.pipeline.stages[id.0].stage.update {
                        Some(_) => Some(self.part(&members, &mut steps)),
                        None if self.unread.contains(&result) && !self.levels[id.0].is_first_pass_only => {
                            steps.push(Step::Alloc(result));
                            None
                        }
                        None => self.whole(&members),
                    };
                    let is_first_pass_only = self.levels[id.0].is_first_pass_only;
                    steps.extend(write.map(|write| Step::Stage { id, write, is_first_pass_only }));
                    steps.extend(around.filter(|around| around.condition == Some(result)).map(|_| Step::Test));
                }
            }
        }
        steps
    }

    /// The tensor that a stage only copies, if it has a buffer that could serve for both.
    fn copied_by(&self, id: StageId) -> Option<TensorId> {
        let (pipeline, stage) = (&*self.pipeline, &self.pipeline.stages[id.0].stage);
        let ([(result, value)], None) = (&stage.results[..], &stage.reduction) else { return None };
        let Node::Load(source, subscripts) = pipeline.exprs.node(*value) else { return None };
        let is_plain = |producer: StageId| {
            pipeline.stages[producer.0].placement == Placement::Root && pipeline.stages[producer.0].layout.is_sorted()
        };
        let is_same = self.tensor(*source).shape == self.tensor(*result).shape
            && subscripts
                .iter()
                .zip(&stage.axes)
                .all(|(at, axis)| axis.extent == 1 && !at.has_data() || at.as_var() == Some(axis.var));
        let is_free = matches!(self.tensor(self.buffers[source.0]).role, Role::Temporary | Role::Version)
            && pipeline.producer(*source).is_none_or(is_plain);
        (is_same && is_free && !is_small(self.tensor(*source))).then_some(*source)
    }

    /// Places a stage that is no assignment of a part. It gives nothing if there is nothing left to compute.
    fn whole(&mut self, members: &[StageId]) -> Option<Write> {
        let (id, sources) = (members[0], sources(self.pipeline, members));
        let results: Vec<TensorId> = self.pipeline.stages[id.0].stage.results.iter().map(|result| result.0).collect();
        let result = results[0];
        if !self.pipeline.is_version(result) {
            let is_given = |source: &TensorId| {
                matches!(self.tensor(*source).role, Role::Input { fixed: true } | Role::Constant(_))
                    || self.fixed.contains(source)
                    || self.pipeline.producer(*source).is_some_and(|producer| members.contains(&producer))
            };
            if sources.iter().all(is_given) {
                self.fixed.extend(results);
            }
            return Some(Write::default());
        }
        if self.levels[id.0].is_first_pass_only {
            return Some(Write::default());
        }
        if let Some(source) = self.copied_by(id).filter(|&source| self.ends_now(source)) {
            self.settle(result, source);
            return None;
        }
        let Some(goal) = self.open_goal(result, id) else { return Some(Write::default()) };
        let tenant = self.tenants[self.buffers[goal.0].0];
        let is_shared = sources.contains(&tenant);
        if self.ends_now(tenant) && (!is_shared || is_safe(self.pipeline, members, tenant)) {
            self.settle(result, goal);
            return Some(Write { is_shared, ..Write::default() });
        }
        Some(Write::default())
    }

    /// The goal of a version, unless its stage `id` has moved out of the loop that has that goal.
    fn open_goal(&self, version: TensorId, id: StageId) -> Option<TensorId> {
        let level = Level { within: self.pipeline.stages[id.0].stage.within, is_first_pass_only: false };
        self.goals.get(&version).copied().filter(|_| self.levels[id.0] == level)
    }

    /// Places the assignment of a part, after the steps that it needs first.
    fn part(&mut self, members: &[StageId], steps: &mut Vec<Step>) -> Write {
        let (id, scheduled) = (members[0], &self.pipeline.stages[members[0].0]);
        let (update, part) = (scheduled.stage.update.expect("it assigns a part"), scheduled.stage.results[0].0);
        let (old, can_be_direct) = (update.old(&self.pipeline.exprs), is_pointwise(scheduled));
        let mut data = Vec::new();
        self.pipeline.exprs.node(update.target).visit_operands(&mut |subscript| data.push(subscript));
        let place_stays = data.iter().all(|&subscript| !reads(&self.pipeline.exprs, subscript, old));
        let most = self.pipeline.covers_most(id).filter(|_| can_be_direct);

        let is_dead = self.ends_now(old);
        let is_in_place = is_dead && can_be_direct && is_safe(self.pipeline, members, old);
        let mut write = Write { is_shared: true, is_direct: can_be_direct, fills_region: false };
        if is_in_place || is_dead && most.is_none() && place_stays {
            write.is_direct = is_in_place;
            self.settle(update.new, old);
        } else {
            let is_vacant = |goal: &TensorId| {
                let tenant = self.tenants[self.buffers[goal.0].0];
                self.last_reads[tenant.0] < self.now && self.ends_now(tenant)
            };
            match self.open_goal(update.new, id).filter(is_vacant) {
                Some(goal) => self.settle(update.new, goal),
                None => steps.push(Step::Alloc(update.new)),
            }
            write.fills_region = most.is_some();
            steps.push(Step::Copy { from: old, to: update.new, except: most, stage: id });
        }
        if write.is_direct {
            self.buffers[part.0] = self.buffers[update.new.0];
        }
        write
    }

    fn whole_loop(&mut self, id: LoopId, body: &[FlowItem], steps: &mut Vec<Step>) {
        let written = self.pipeline.flow.loops[id.0].clone();
        for carried in &written.carried {
            let buffer = self.buffers[carried.initial.0];
            let leaves_state =
                self.is_in_state(buffer) && (is_small(self.tensor(buffer)) || self.detached.contains(&buffer));
            if self.ends_now(carried.initial) && (written.starts_state || !leaves_state) {
                self.settle(carried.current, buffer);
            } else {
                steps.push(Step::Alloc(carried.current));
                steps.push(self.copy(carried.initial, carried.current));
            }
        }
        let mut inside = self.items(body, Some(&written));
        self.now += 1;
        self.end_pass(&written, &mut inside);
        self.now += 1;
        written.carried.iter().for_each(|carried| self.settle(carried.last, carried.current));
        steps.push(Step::Loop(id, inside));
    }

    fn copy(&self, from: TensorId, to: TensorId) -> Step {
        let stage = self.pipeline.stage_behind(from);
        Step::Copy { from: self.buffers[from.0], to: self.buffers[to.0], except: None, stage }
    }

    /// Brings each variable's value into the buffer in which the next pass looks for it.
    fn end_pass(&mut self, written: &Loop, steps: &mut Vec<Step>) {
        let (mut moves, mut late_copies) = (Vec::new(), Vec::new());
        for carried in &written.carried {
            let [from, to] = [carried.next, carried.current].map(|version| self.buffers[version.0]);
            if from == to {
                continue;
            }
            if self.is_in_state(to) && !written.starts_state && !self.detached.contains(&to) {
                self.detached.push(to);
            }
            // A value from outside the loop lies in no buffer that is swapped here, but its target may.
            match self.ends_now(carried.next) {
                true if !is_small(self.tensor(to)) && !self.is_in_state(to) => moves.push([to, from]),
                true => steps.push(self.copy(carried.next, to)),
                false => late_copies.push(self.copy(carried.next, to)),
            }
        }
        while let Some([to, from]) = moves.pop() {
            if from != to {
                steps.push(Step::Swap([to, from]));
                self.swapped.extend([to, from]);
                moves.iter_mut().filter(|[_, source]| *source == to).for_each(|[_, source]| *source = from);
            }
        }
        steps.extend(late_copies);
    }

    fn keep_states(&mut self, steps: &mut Vec<Step>) {
        let moved = self.pipeline.flow.states.iter().filter(|(state, last)| self.buffers[last.0] != *state);
        steps.extend(moved.map(|&(state, last)| self.copy(last, state)));
    }

    /// Where an output only copies the last value of a variable, lets that variable live in the output all along.
    fn share_with_outputs(&mut self, steps: &mut Vec<Step>) {
        steps.retain(|step| {
            let Step::Stage { id, .. } = *step else { return true };
            let output = self.pipeline.stages[id.0].stage.results[0].0;
            let is_last = |source: &TensorId| {
                let buffer = self.buffers[source.0];
                self.tensor(*source).role == Role::Version
                    && self.tenants[buffer.0] == *source
                    && !self.swapped.contains(&buffer)
            };
            let source = self.copied_by(id).filter(|_| self.tensor(output).is_output()).filter(is_last);
            let Some(buffer) = source.map(|source| self.buffers[source.0]) else { return true };
            self.buffers.iter_mut().filter(|found| **found == buffer).for_each(|found| *found = output);
            false
        });
    }
}
