//! Puts the statements of the stored stages in order, inside the program's own `for` loops, as `sharing.rs` has planned.
//!
//! Whatever reads only fixed inputs goes to `prepare`. If it also uses the counter of a loop, it is prepared for all
//! passes at once, and its buffer gets a leading dimension. So stacked weights are packed once, by a loop:
//!
//! ```nest
//! input X: f32[4]
//! fixed input W: f32[3, 4, 4]
//! var H = X
//! for l < 3 { H[j] := sum[k](H[k] * W[l, k, j]) }
//! output Y = H
//! schedule H {}
//! schedule H.set { cache_read(W, Wp) }
//! schedule Wp {}
//! schedule Y {}
//! ```
//!
//! ```scheduled
//! output Y: f32[4]
//! kept Wp: f32[3, 4, 4]
//! prepare:
//!   for l in 0..3:
//!     for j in 0..4:
//!       for k in 0..4:
//!         Wp[l, j, k] = W[l, k, j]
//! buffer H: f32[4]
//! for i0 in 0..4:
//!   H[i0] = X[i0]
//! for l in 0..3:
//!   buffer H.set: f32[4]
//!   for j in 0..4:
//!     buffer H.set.total: f32
//!     H.set.total = 0
//!     reduce k in 0..4:
//!       H.set.total += H[k] * Wp[l, j, k]
//!     H.set[j] = H.set.total
//!   vector(4) for i0 in 0..4:
//!     H[i0] = H.set[i0]
//! for i0 in 0..4:
//!   Y[i0] = H[i0]
//! ```
//!
//! Statements are built on the graph's tensors. Only at the end does each of those give way to its buffer.

use std::rc::Rc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::build::Builder;
use super::growth::weight;
use super::looping::{Header, nest_of};
use super::sharing::{self, Sharing, Step};
use super::{Assign, ForLoop, Label, Lanes, Nest, Purpose, Stmt, Store, Unroll};
use crate::diagnostic::Result;
use crate::ir::{DType, ExprId, Exprs, FlowItem, Index, Interval, Loop, LoopId, Node, Role, StageId, TensorId, Var};
use crate::schedule::{Limit, LoopKind, Placement, Tail};

/// What one step of a copy moves.
const COPIED_BYTES: i64 = 64;
/// A loop with at most this many passes, and this many nodes in all of them, is written out. Its counter then leaves the
/// subscripts of small variables, which lets them live in registers.
const MAX_UNROLLED_PASSES: i64 = 16;
const MAX_UNROLLED_NODES: i64 = 800;
const MAX_UNROLLED_BYTES: i64 = 512;

/// The program, or the body of one of its loops, as far as it has been built.
#[derive(Default)]
struct Body {
    of: Option<LoopId>,
    stmts: Vec<Stmt>,
}

struct Sequencer {
    builder: Builder,
    prepare: Vec<Stmt>,
    /// Outermost first.
    open: Vec<Body>,
    /// By tensor: how many of the open bodies lie around its definition.
    depths: FxHashMap<TensorId, usize>,
    /// The buffers that are prepared for all passes of some loops, with the counters of those.
    leading: FxHashMap<TensorId, Vec<Var>>,
}

pub fn sequence(mut builder: Builder) -> Result<Nest> {
    let pipeline = &mut builder.pipeline;
    let (needed, mut arrangement) = (pipeline.needed_tensors(), pipeline.arrangement());
    pipeline.flow.loops.iter_mut().for_each(|each| each.carried.retain(|carried| needed[carried.current.0]));
    retain(&mut arrangement.items, &|item| match *item {
        FlowItem::Loop(id, _) => !pipeline.flow.loops[id.0].carried.is_empty(),
        FlowItem::Stage(id) => {
            let scheduled = &pipeline.stages[id.0];
            scheduled.placement == Placement::Root && scheduled.stage.results.iter().any(|(tensor, _)| needed[tensor.0])
        }
    });
    let sharing = sharing::plan(pipeline, &arrangement.items, &arrangement.levels);
    let (prepare, depths, leading) = Default::default();
    let mut sequencer = Sequencer { builder, prepare, open: vec![Body::default()], depths, leading };
    sequencer.steps(&sharing.steps)?;
    Ok(sequencer.finish(sharing))
}

fn retain(items: &mut Vec<FlowItem>, is_kept: &dyn Fn(&FlowItem) -> bool) {
    items.retain(is_kept);
    for item in items {
        if let FlowItem::Loop(_, body) = item {
            retain(body, is_kept);
        }
    }
}

impl Sequencer {
    fn body(&mut self) -> &mut Vec<Stmt> {
        &mut self.open.last_mut().expect("the program stays open").stmts
    }

    fn innermost(&self) -> Option<&Loop> {
        Some(&self.builder.pipeline.flow.loops[self.open.last()?.of?.0])
    }

    fn steps(&mut self, steps: &[Step]) -> Result<()> {
        let mut tested_from = None;
        for (position, step) in steps.iter().enumerate() {
            let start = self.body().len();
            match *step {
                Step::Stage { id, write, .. } => {
                    let stmts = self.builder.stored_stage(id, write)?;
                    self.add_stage(id, stmts);
                }
                Step::Loop(id, ref body) => self.whole_loop(id, body)?,
                Step::Test => tested_from = Some(start),
                Step::Alloc(buffer) => self.body().push(Stmt::Alloc(buffer)),
                Step::Swap(buffers) => self.body().push(Stmt::Swap(buffers)),
                Step::Copy { from, to, ref except, stage } => {
                    let stmts = self.builder.copy_buffer(from, to, except.as_deref(), stage)?;
                    self.body().extend(stmts);
                }
            }
            // A stage's own steps come right before it.
            let next_stage = steps[position..].iter().find(|step| !matches!(step, Step::Alloc(_) | Step::Copy { .. }));
            if let Some(Step::Stage { is_first_pass_only: true, .. }) = next_stage {
                self.only_in_first_pass(start);
            }
        }
        if let Some(start) = tested_from {
            let (rest, holds) =
                (self.body().split_off(start), self.condition().expect("a test is in a loop that has one"));
            self.body().push(Stmt::If(holds, rest));
        }
        Ok(())
    }

    /// Whether the innermost loop goes on, if it has a `while`.
    fn condition(&mut self) -> Option<ExprId> {
        let flag = self.innermost()?.condition?;
        Some(self.builder.pipeline.exprs.load(flag, DType::Bool, Vec::new()))
    }

    /// Lets the statements from `start` on run just once, into buffers that are allocated before the loop.
    fn only_in_first_pass(&mut self, start: usize) {
        let counter = self.innermost().expect("a first pass is one of a loop").counter;
        let (mut stmts, depth) = (self.body().split_off(start), self.open.len());
        self.open[depth - 2].stmts.extend(stmts.extract_if(.., |stmt| matches!(stmt, Stmt::Alloc(_))));
        let stmts = Stmt::where_non_negative(&mut self.builder.pipeline.exprs, &[-Index::from(counter)], stmts);
        self.body().extend(stmts);
    }

    fn add_stage(&mut self, id: StageId, stmts: Vec<Stmt>) {
        let stage = &self.builder.pipeline.stages[id.0].stage;
        let (within, results) = (stage.within, stage.results.len());
        let defined = stage.results.iter().map(|result| result.0).chain(stage.update.map(|update| update.new));
        self.depths.extend(defined.map(|tensor| (tensor, self.open.len())));
        for copy in self.builder.take_hoisted() {
            let Some(copy) = self.unless_prepared(copy, 1, within) else { continue };
            let (depth, Stmt::Alloc(buffer)) = (self.depth_for(&copy, within), &copy[0]) else {
                unreachable!("a copy begins with its buffer")
            };
            self.depths.insert(*buffer, depth);
            self.open[depth - 1].stmts.extend(copy);
        }
        let stmts = if self.builder.pipeline.is_output(id) {
            Some(stmts)
        } else {
            self.unless_prepared(stmts, results, within)
        };
        self.body().extend(stmts.into_iter().flatten());
    }

    /// Whether statements depend on the pass of a loop, directly or through what is prepared for each pass.
    fn uses(&self, stmts: &[Stmt], counter: Var) -> bool {
        let (exprs, roots) = (&self.builder.pipeline.exprs, Stmt::all_roots(stmts));
        let mut is_used = roots.iter().any(|&root| exprs.uses(root, counter))
            || exprs
                .loaded(&roots)
                .iter()
                .filter_map(|buffer| self.leading.get(buffer))
                .any(|vars| vars.contains(&counter));
        Stmt::visit_all(stmts, &mut |stmt| stmt.visit_indices(&mut |index| is_used |= index.uses(counter)));
        is_used
    }

    /// How many of the open bodies must lie around the copy into a cache, for a stage that is written `within` a loop.
    fn depth_for(&self, copy: &[Stmt], within: Option<LoopId>) -> usize {
        let (pipeline, roots) = (&self.builder.pipeline, Stmt::all_roots(copy));
        let stays = |body: &Body| {
            let Some(open) = body.of.map(|id| &pipeline.flow.loops[id.0]) else { return true };
            open.starts_state
                || self.uses(copy, open.counter)
                || !open.always_runs() && pipeline.could_go_wrong(&roots, within)
        };
        let sources = pipeline.exprs.loaded(&roots);
        let depths = sources.iter().filter_map(|source| self.depths.get(source).copied());
        depths.fold(self.open.iter().rposition(stays).expect("the program is open") + 1, usize::max)
    }

    /// Takes statements that begin by allocating their `results` buffers. If they read only what is fixed, they run in
    /// `prepare`, and those buffers are kept. If not, it gives them back.
    fn unless_prepared(&mut self, mut stmts: Vec<Stmt>, results: usize, within: Option<LoopId>) -> Option<Vec<Stmt>> {
        let mut allocated = FxHashSet::default();
        Stmt::visit_all(&stmts, &mut |stmt| {
            if let Stmt::Alloc(buffer) = stmt {
                allocated.insert(*buffer);
            }
        });
        let (pipeline, roots) = (&self.builder.pipeline, Stmt::all_roots(&stmts));
        let mut sources = pipeline.exprs.loaded(&roots);
        sources.retain(|source| !allocated.contains(source));
        let is_fixed = |id: &TensorId| {
            matches!(pipeline.tensors[id.0].role, Role::Input { fixed: true } | Role::Constant(_) | Role::Kept)
        };
        let may_not_run = pipeline.flow.around(within).any(|id| !pipeline.flow.loops[id.0].always_runs());
        if !sources.iter().all(is_fixed) || may_not_run && pipeline.could_go_wrong(&roots, within) {
            return Some(stmts);
        }
        let kept: Vec<TensorId> = stmts[..results].iter().filter_map(Stmt::allocated).collect();
        let bytes = |id: &TensorId| {
            let passes = self.leading.get(id).into_iter().flatten();
            passes.fold(pipeline.tensors[id.0].bytes(), |bytes, counter| bytes.saturating_mul(counter.range.count()))
        };
        let [own, read] = [&kept, &sources].map(|buffers| buffers.iter().map(bytes).fold(0, i64::saturating_add));
        let Some(loops) = pipeline.preparable_passes(within, &|counter| self.uses(&stmts, counter), own, read) else {
            return Some(stmts);
        };
        stmts.drain(..results);
        for &id in loops.iter().rev() {
            stmts = vec![self.for_loop(id, stmts).into()];
        }
        let pipeline = &mut self.builder.pipeline;
        for buffer in kept {
            pipeline.tensors[buffer.0].role = Role::Kept;
            self.depths.remove(&buffer);
            self.leading.insert(buffer, loops.iter().map(|id| pipeline.flow.loops[id.0].counter).collect());
        }
        self.prepare.extend(stmts);
        None
    }

    fn for_loop(&self, id: LoopId, body: Vec<Stmt>) -> ForLoop {
        let pipeline = &self.builder.pipeline;
        let Loop { counter: var, ref count, span, .. } = pipeline.flow.loops[id.0];
        let name = pipeline.exprs.var_name(var).into();
        let label = Rc::new(Label { stage: "".into(), name, is_reduction: false, is_written: true, spans: vec![span] });
        let (start, end, unroll) = (0.into(), count.clone(), Unroll::No);
        ForLoop { var, start, end, parallel: false, unroll, lanes: None, condition: None, label, body }
    }

    fn whole_loop(&mut self, id: LoopId, steps: &[Step]) -> Result<()> {
        let written = self.builder.pipeline.flow.loops[id.0].clone();
        self.open.push(Body { of: Some(id), stmts: Vec::new() });
        self.depths.extend(written.carried.iter().map(|carried| (carried.current, self.open.len())));
        self.builder.counters.push(written.counter);
        self.steps(steps)?;
        self.builder.counters.pop();
        let condition = self.condition();
        let mut body = self.open.pop().expect("it has been opened").stmts;
        self.depths.extend(written.carried.iter().map(|carried| (carried.last, self.open.len())));
        if let Some(flag) = written.condition {
            body.retain(|stmt| stmt.allocated() != Some(flag));
            let pipeline = &mut self.builder.pipeline;
            let (value, stage) = (pipeline.exprs.bool(true), pipeline.stage_behind(flag));
            let start = self.builder.copying(stage, Store { buffer: flag, subscripts: Vec::new(), value });
            self.body().extend([Stmt::Alloc(flag), Stmt::Assign(start)]);
        }
        let stmts = if written.starts_state {
            Stmt::where_non_negative(&mut self.builder.pipeline.exprs, &[written.count - 1], body)
        } else {
            let unroll = if self.is_worth_unrolling(&written, &body) { Unroll::Full } else { Unroll::No };
            vec![ForLoop { condition, unroll, ..self.for_loop(id, body) }.into()]
        };
        self.body().extend(stmts);
        Ok(())
    }

    /// Whether it is a short loop inside another, whose counter subscripts a small variable.
    fn is_worth_unrolling(&self, written: &Loop, body: &[Stmt]) -> bool {
        let (pipeline, mut subscripts_small) = (&self.builder.pipeline, false);
        let Some(passes @ ..=MAX_UNROLLED_PASSES) = written.count.as_constant().filter(|_| self.open.len() > 1) else {
            return false;
        };
        Stmt::visit_all(body, &mut |stmt| {
            let Stmt::Assign(assign) = stmt else { return };
            let is_picked = |store: &Store| store.subscripts.iter().any(|at| at.uses(written.counter));
            subscripts_small |= assign.stores.iter().any(is_picked);
        });
        let is_small = |version: TensorId| {
            !pipeline.tensors[version.0].is_open() && pipeline.tensors[version.0].bytes() <= MAX_UNROLLED_BYTES
        };
        subscripts_small
            && written.carried.iter().all(|carried| is_small(carried.current))
            && weight(&pipeline.exprs, body).saturating_mul(passes) <= MAX_UNROLLED_NODES
    }

    /// Puts each tensor's buffer in its place.
    fn finish(mut self, Sharing { buffers, swapped, .. }: Sharing) -> Nest {
        self.builder.reshape_buffers();
        let (pipeline, run) = (self.builder.pipeline, self.open.remove(0).stmts);
        let mut nest = Nest {
            exprs: pipeline.exprs,
            buffers: pipeline.tensors,
            prepare: self.prepare,
            run,
            homes: buffers,
            is_frozen: false,
        };
        self.leading.retain(|_, counters| !counters.is_empty());
        if self.leading.is_empty() && nest.buffers.iter().all(|buffer| buffer.role != Role::Version) {
            return nest;
        }
        for (buffer, counters) in &self.leading {
            nest.buffers[buffer.0].shape.splice(0..0, counters.iter().map(|counter| counter.range.count().into()));
        }
        for buffer in nest.buffers.iter_mut().filter(|buffer| buffer.role == Role::Version) {
            (buffer.role, buffer.name) = (Role::Temporary, format!("{}.copy", buffer.name));
        }
        swapped.iter().for_each(|buffer| nest.buffers[buffer.0].role = Role::Swapped);
        let element = |tensor: TensorId, subscripts: &[Index]| {
            let counters = self.leading.get(&tensor).into_iter().flatten().map(|&counter| Index::from(counter));
            (nest.homes.get(tensor.0).copied().unwrap_or(tensor), counters.chain(subscripts.iter().cloned()).collect())
        };
        let is_own =
            |buffer: TensorId| element(buffer, &[]).0 == buffer && nest.buffers[buffer.0].role == Role::Temporary;
        for list in [&mut nest.prepare, &mut nest.run] {
            rename(&mut nest.exprs, list, &element, &is_own);
        }
        nest
    }
}

type Element = (TensorId, Vec<Index>);

/// Replaces every `element` that is loaded or stored, and keeps an `Alloc` only if its buffer `is_own`.
fn rename(
    exprs: &mut Exprs,
    list: &mut Vec<Stmt>,
    element: &dyn Fn(TensorId, &[Index]) -> Element,
    is_own: &dyn Fn(TensorId) -> bool,
) {
    let replace = &mut |exprs: &mut Exprs, _, id: ExprId| {
        let Node::Load(tensor, subscripts) = exprs.node(id) else { return id };
        let (buffer, subscripts) = element(*tensor, subscripts);
        exprs.load(buffer, exprs.dtype(id), subscripts)
    };
    list.retain(|stmt| stmt.allocated().is_none_or(is_own));
    for stmt in list {
        match stmt {
            Stmt::Loop(for_loop) => [&mut for_loop.start, &mut for_loop.end]
                .into_iter()
                .for_each(|bound| *bound = exprs.rewrite_index(bound, replace)),
            Stmt::If(condition, _) => *condition = exprs.rewrite(&[*condition], replace)[0],
            Stmt::Assign(assign) => {
                assign.place.iter_mut().for_each(|at| *at = exprs.rewrite_index(at, replace));
                for store in &mut assign.stores {
                    let subscripts: Vec<Index> =
                        store.subscripts.iter().map(|at| exprs.rewrite_index(at, replace)).collect();
                    (store.buffer, store.subscripts) = element(store.buffer, &subscripts);
                    store.value = exprs.rewrite(&[store.value], replace)[0];
                }
            }
            _ => {}
        }
        stmt.body_mut().into_iter().for_each(|body| rename(exprs, body, element, is_own));
    }
}

/// The loops of a copy that no directive governs. The last of them has lanes.
pub struct CopyLoops {
    stage: StageId,
    headers: Vec<Header>,
    /// The place in each of the ranges.
    pub values: Vec<Index>,
    limits: Vec<Index>,
}

impl CopyLoops {
    pub fn new(builder: &mut Builder, stage: StageId, names: &[String], ranges: &[Interval]) -> CopyLoops {
        let mut loops = CopyLoops { stage, headers: Vec::new(), values: Vec::new(), limits: Vec::new() };
        let definition = builder.pipeline.stages[stage.0].stage.clone();
        let bytes = builder.pipeline.tensors[definition.results[0].0.0].dtype.bytes() as i64;
        for (axis, (name, range)) in names.iter().zip(ranges).enumerate() {
            let (extent, is_last) = (builder.pipeline.exprs.extent_of(range), axis + 1 == ranges.len());
            let most = extent.upper_bound();
            let (var, count) = (builder.loop_var(&definition.name, name, &extent), most.min(COPIED_BYTES / bytes));
            let lanes = (is_last && most > 1)
                .then(|| Lanes { count, var: builder.pipeline.exprs.var(&format!("{name}.lane"), &count.into()) });
            let (stage, spans) = (definition.name.as_str().into(), vec![definition.span]);
            let label = Rc::new(Label { stage, name: name.clone(), is_reduction: false, is_written: false, spans });
            let is_short =
                ranges.iter().fold(bytes, |all, range| all.saturating_mul(range.max_extent())) <= MAX_UNROLLED_BYTES;
            let unroll = if is_short && !extent.is_open() && most > lanes.map_or(1, |lanes| lanes.count) {
                Unroll::Full
            } else {
                Unroll::No
            };
            let kind = LoopKind::Spatial;
            loops.headers.push(Header {
                var,
                extent,
                kind,
                parallel: false,
                unroll,
                lanes,
                cuts: Vec::new(),
                is_peeled: false,
                label,
            });
            loops.values.push(range.lo.clone() + &var.into());
            loops.limits.push(range.hi.clone() - &loops.values[axis]);
        }
        loops
    }

    /// The loops around a statement that copies one element, wherever `limits` are at least 0.
    pub fn around(
        mut self,
        builder: &mut Builder,
        from: Element,
        to: Element,
        limits: Vec<Index>,
    ) -> Result<Vec<Stmt>> {
        if self.headers.iter().any(|header| header.extent == 0) {
            return Ok(Vec::new());
        }
        let pipeline = &mut builder.pipeline;
        let value = pipeline.exprs.load(from.0, pipeline.tensors[from.0.0].dtype, from.1);
        let assign = builder.copying(self.stage, Store { buffer: to.0, subscripts: to.1, value });
        self.limits.extend(limits);
        let limits: Vec<Limit> = self.limits.into_iter().map(|index| Limit { index, tail: Tail::Loop }).collect();
        nest_of(&mut builder.pipeline.exprs, &self.headers, &limits, assign)
    }
}

impl Builder {
    /// A statement that only moves a value, for a stage.
    fn copying(&self, stage: StageId, store: Store) -> Assign {
        let scheduled = &self.pipeline.stages[stage.0];
        let (stage, span) = (scheduled.origin.clone(), scheduled.stage.span);
        Assign { stores: vec![store], purpose: Purpose::Copy, stage, place: Vec::new(), span }
    }

    /// Copies a variable, but for a box of it. What lies around the box is two slabs for each axis.
    fn copy_buffer(
        &mut self,
        from: TensorId,
        to: TensorId,
        except: Option<&[Interval]>,
        stage: StageId,
    ) -> Result<Vec<Stmt>> {
        let whole: Vec<Interval> = self.pipeline.tensors[to.0].shape.iter().map(Interval::of_extent).collect();
        let names: Vec<String> = (0..whole.len()).map(|axis| format!("i{axis}")).collect();
        let mut slabs = if except.is_none() { vec![whole.clone()] } else { Vec::new() };
        for (axis, inside) in except.into_iter().flatten().enumerate() {
            let before = Interval { lo: 0.into(), hi: inside.lo.clone() - 1 };
            let after = Interval { lo: inside.hi.clone() + 1, hi: whole[axis].hi.clone() };
            let earlier = &except.unwrap_or_default()[..axis];
            slabs.extend([before, after].map(|side| [earlier, &[side], &whole[axis + 1..]].concat()));
        }
        let mut stmts = Vec::new();
        for slab in slabs {
            let loops = CopyLoops::new(self, stage, &names, &slab);
            let element = loops.values.clone();
            stmts.extend(loops.around(self, (from, element.clone()), (to, element), Vec::new())?);
        }
        Ok(stmts)
    }
}
