//! All the stages of a program, and the applying of blocks to them.

use rustc_hash::{FxHashMap, FxHashSet};

use super::inline::MAX_INLINED_STEPS;
use super::refusal;
use super::stage::NamedSite;
use super::{Cache, CacheKind, Directive, LoopKind, Loops, Placement, Schedule, ScheduleStep, Scheduled, StageBlock};
use crate::diagnostic::{Diagnostic, Kind, Result, Span};
use crate::ir::{Exprs, Flow, Graph, Role, Stage, StageId, Tensor, TensorId};
use crate::support::sorting::Order;
use crate::support::spelling::nearest;

/// What a block can be written for: a stage, or the copy of one of its caches.
#[derive(Clone, Copy, Debug)]
pub struct Target {
    pub stage: StageId,
    pub cache: Option<usize>,
}

#[derive(Clone, Debug)]
pub struct Pipeline {
    pub exprs: Exprs,
    pub tensors: Vec<Tensor>,
    /// The graph's stages as restructuring has left them, then those that `rfactor` made.
    pub stages: Vec<Scheduled>,
    pub flow: Flow,
    /// The results of stages that loops, assignments and states work with as they lie in memory.
    versions: FxHashSet<TensorId>,
    producers: FxHashMap<TensorId, StageId>,
    targets: FxHashMap<String, Target>,
    graph_stages: usize,
    /// That of the graph's expressions.
    pub(super) graph_size: usize,
    pub(super) is_restructured: bool,
}

impl Pipeline {
    /// Plain loops for every stage, stored whole.
    pub fn new(graph: &Graph) -> Result<Pipeline> {
        let mut pipeline = Pipeline {
            exprs: graph.exprs.clone(),
            tensors: graph.tensors.clone(),
            stages: Vec::new(),
            flow: graph.flow.clone(),
            versions: versions(graph),
            producers: FxHashMap::default(),
            targets: FxHashMap::default(),
            graph_stages: graph.stages.len(),
            graph_size: graph.exprs.size(),
            is_restructured: false,
        };
        for stage in &graph.stages {
            let scheduled = pipeline.plain_loops(stage.clone());
            pipeline.add_stage(scheduled)?;
        }
        Ok(pipeline)
    }

    pub(super) fn plain_loops(&mut self, stage: Stage) -> Scheduled {
        let mut scheduled = Scheduled::new(stage, &self.exprs);
        scheduled.settle_guard(&mut self.exprs, &self.tensors);
        scheduled
    }

    /// Makes these the graph's stages, in this order, and drops the others.
    pub(super) fn keep_stages(&mut self, order: &[StageId]) -> Result<()> {
        let mut old: Vec<Option<Scheduled>> = self.stages.drain(..).map(Some).collect();
        self.producers.clear();
        self.targets.clear();
        self.graph_stages = order.len();
        order.iter().try_for_each(|id| self.add_stage(old[id.0].take().expect("no stage is listed twice")).map(drop))
    }

    /// Applies blocks in the order of their stages, so that the order in which they were written changes nothing.
    pub fn apply(&mut self, schedule: &Schedule) -> Result<()> {
        self.restructure(schedule)?;
        let mut waiting: FxHashMap<&str, &StageBlock> =
            schedule.blocks.iter().map(|block| (&*block.stage, block)).collect();
        let mut next = 0;
        while let Some(scheduled) = self.stages.get(next) {
            let steps = waiting.remove(&*scheduled.stage.name).map_or(&[][..], |block| &block.steps);
            self.apply_steps(Target { stage: StageId(next), cache: None }, steps)?;
            for cache in 0..self.stages[next].caches.len() {
                if let Some(block) = waiting.remove(&*self.stages[next].caches[cache].name) {
                    self.apply_steps(Target { stage: StageId(next), cache: Some(cache) }, &block.steps)?;
                }
            }
            next += 1;
        }
        match schedule.blocks.iter().find(|block| waiting.contains_key(&*block.stage)) {
            Some(block) => Err(self.no_such_stage(&block.stage).at(block.span)),
            None => Ok(()),
        }
    }

    /// Applies one block. The stage's producers must have had theirs.
    pub fn apply_steps(&mut self, target: Target, steps: &[ScheduleStep]) -> Result<()> {
        self.apply_block(target, steps).map_err(|error| error.of_stage(&self.stages[target.stage.0]))
    }

    fn apply_block(&mut self, target: Target, steps: &[ScheduleStep]) -> Result<()> {
        let id = target.stage;
        if let Some(cache) = target.cache {
            let (adds, scheduled) = (self.adds(id), &mut self.stages[id.0]);
            let is_merged = scheduled.loops.inside(scheduled.caches[cache].at) > scheduled.loops.first_carrying();
            let cache = &mut scheduled.caches[cache];
            let accumulates = cache.is_write() && (adds || is_merged);
            return steps.iter().try_for_each(|step| {
                apply_to_copy(cache, accumulates, &step.directive, step.span).map_err(|error| error.at(step.span))
            });
        }
        // Those that restructure have been applied, unless the stage did not exist then.
        let applied = steps.iter().take_while(|step| id.0 < self.graph_stages && step.directive.restructures()).count();
        let steps = &steps[applied..];
        // An inlined stage that a cache copies from is computed by that copy.
        let copied = steps.iter().filter_map(|step| match &step.directive {
            Directive::CacheRead { source, .. } => Some(source.as_str()),
            _ => None,
        });
        let copied: Vec<&str> = copied.collect();
        // Inlining may fold a read away, which must not make a cache of it illegal.
        let written = if copied.is_empty() { Vec::new() } else { self.stages[id.0].sources(&self.exprs) };
        // An inlined stage keeps its own reads, until a stored stage or a cache unfolds them.
        let is_placing = |step: &&ScheduleStep| {
            matches!(step.directive, Directive::Inline | Directive::ComputeRoot | Directive::ComputeAt { .. })
        };
        if !steps.iter().rfind(is_placing).is_some_and(|step| matches!(step.directive, Directive::Inline)) {
            self.expand_inlined(id, &copied)?;
        }
        for step in steps {
            self.apply_to_stage(id, &step.directive, step.span, &written).map_err(|error| error.at(step.span))?;
        }
        if self.stages[id.0].placement == Placement::Inline && !self.stages[id.0].caches.is_empty() {
            let span = self.stages[id.0].caches[0].span;
            return Err(refusal("an inlined stage has no loops in which a cache could stand")
                .hint("put the cache in its consumer's block")
                .at(span));
        }
        if let Some(step) = steps.iter().rfind(is_placing).filter(|step| step.directive == Directive::Inline) {
            let scheduled = &mut self.stages[id.0];
            let is_one_pass = scheduled.has_loop(LoopKind::Scan) || scheduled.has_loop(LoopKind::Scattered);
            if is_one_pass
                || !scheduled.partials.is_empty()
                || scheduled.is_partial && scheduled.stage.reduction.is_some()
            {
                return Err(refusal("a reduction with a scan, a scatter or an rfactor cannot be inlined")
                    .hint("leave that directive out, or compute_at one of the consumer's loops")
                    .at(step.span));
            }
            scheduled.write_out_steps(&mut self.exprs);
        }
        self.stages[id.0].block_vector_scan();
        self.stages[id.0].block_parallel_reductions();
        self.stages[id.0].settle_caches(&self.exprs)
    }

    pub fn producer(&self, tensor: TensorId) -> Option<StageId> {
        self.producers.get(&tensor).copied()
    }

    pub fn target(&self, name: &str) -> Option<Target> {
        self.targets.get(name).copied()
    }

    /// Every stage, producers first.
    pub fn order(&self) -> Vec<StageId> {
        let mut pending: Vec<StageId> = (0..self.graph_stages).map(StageId).collect();
        let mut order = Vec::new();
        while let Some(id) = pending.pop() {
            order.push(id);
            pending.extend(&self.stages[id.0].partials);
        }
        order.reverse();
        order
    }

    /// Whether something other than a stage takes its result, which is therefore stored whole and row by row.
    pub fn is_output(&self, id: StageId) -> bool {
        let mut results = self.stages[id.0].stage.results.iter();
        results.any(|(tensor, _)| self.tensors[tensor.0].is_output() || self.is_version(*tensor))
    }

    pub fn is_version(&self, tensor: TensorId) -> bool {
        self.versions.contains(&tensor)
    }

    /// The stage that defines a tensor, or for a version that none defines, one that has a part in it.
    pub fn stage_behind(&self, mut tensor: TensorId) -> StageId {
        loop {
            let updating =
                || self.stages.iter().position(|found| found.stage.update.is_some_and(|update| update.new == tensor));
            if let Some(stage) = self.producer(tensor).or_else(|| updating().map(StageId)) {
                return stage;
            }
            let mut all = self.flow.loops.iter().flat_map(|each| &each.carried);
            let carried =
                all.find(|carried| [carried.current, carried.last].contains(&tensor)).expect("a loop makes it");
            tensor = if self.tensors[carried.initial.0].is_state() { carried.next } else { carried.initial };
        }
    }

    pub fn adds(&self, id: StageId) -> bool {
        self.stages[id.0]
            .stage
            .results
            .iter()
            .any(|(tensor, _)| self.tensors[tensor.0].role == Role::Output { adds: true })
    }

    pub(super) fn add_stage(&mut self, scheduled: Scheduled) -> Result<StageId> {
        let stage = StageId(self.stages.len());
        self.claim_name(&scheduled.stage.name, Target { stage, cache: None })?;
        self.producers.extend(scheduled.stage.results.iter().map(|(tensor, _)| (*tensor, stage)));
        self.stages.push(scheduled);
        Ok(stage)
    }

    fn claim_name(&mut self, name: &str, target: Target) -> Result<()> {
        if self.targets.insert(name.into(), target).is_some() {
            let error = Diagnostic::new(Kind::Name, Span::NONE, format!("there is a stage {name} already"));
            return Err(error.hint("give the new one a name of its own"));
        }
        Ok(())
    }

    pub(super) fn no_such_stage(&self, name: &str) -> Diagnostic {
        let mut tensors = self.tensors.iter().enumerate().filter(|(_, tensor)| tensor.role == Role::Temporary);
        if tensors.any(|(id, tensor)| tensor.name == name && self.producer(TensorId(id)).is_none()) {
            return refusal(format!("{name} is absorbed by the stage that reads it, and has no loops of its own"))
                .hint("schedule that stage instead, or leave absorb out");
        }
        let caches = self.stages.iter().flat_map(|scheduled| &scheduled.caches).map(|cache| &*cache.name);
        let names: Vec<&str> = self.stages.iter().map(|scheduled| &*scheduled.stage.name).chain(caches).collect();
        let hint = match nearest(name, &mut names.iter().copied()).filter(|_| names.len() > 12) {
            Some(near) => format!("did you mean {near}?"),
            None => format!(
                "the stages are {}{}",
                names[..names.len().min(12)].join(", "),
                if names.len() > 12 { ", …" } else { "" }
            ),
        };
        Diagnostic::new(Kind::Name, Span::NONE, format!("there is no stage {name}")).hint(hint)
    }

    fn apply_to_stage(&mut self, id: StageId, directive: &Directive, span: Span, written: &[TensorId]) -> Result<()> {
        let (is_output, adds) = (self.is_output(id), self.adds(id));
        let is_version = self.is_version(self.stages[id.0].stage.results[0].0);
        let scheduled = &mut self.stages[id.0];
        let name = scheduled.stage.name.clone();
        let site = |stage: &str, name: &str| Some(NamedSite { names: Some((stage.into(), name.into())), span });
        match directive {
            _ if directive.restructures() => {
                return Err(refusal(format!(
                    "{directive} changes a definition, and so must come before its loops change"
                ))
                .hint("write it first in the block of a stage, and before any rfactor that makes that stage"));
            }
            Directive::Inline | Directive::ComputeAt { .. } | Directive::Layout(_) if is_version => {
                return Err(refusal(format!(
                    "a loop or an assignment works with {name}, so it is stored whole and row by row"
                ))
                .hint("give its right side a definition of its own, and schedule that"));
            }
            Directive::Inline | Directive::ComputeAt { .. } | Directive::Layout(_) if is_output => {
                return Err(refusal(format!("{name} is an output, so it is stored whole and row by row"))
                    .hint(format!("make {name} a plain definition, and define the output from it")));
            }
            Directive::Inline if scheduled.stage.sorts().is_some() => {
                return Err(refusal(format!("{name} is a sort, which cannot be inlined"))
                    .hint("compute_at one of its consumer's loops sorts each row where it is needed"));
            }
            Directive::Inline if scheduled.step_count() > MAX_INLINED_STEPS => {
                let why =
                    format!("{name} is a reduction of more than {MAX_INLINED_STEPS} steps, which cannot be inlined");
                return Err(refusal(why).hint(format!(
                    "write absorb({name}) in its consumer's block, or compute_at one of that stage's loops"
                )));
            }
            Directive::Inline => (scheduled.placement, scheduled.compute_at) = (Placement::Inline, None),
            Directive::ComputeRoot => (scheduled.placement, scheduled.compute_at) = (Placement::Root, None),
            Directive::ComputeAt { stage, name } => {
                (scheduled.placement, scheduled.compute_at) = (Placement::Root, site(stage, name))
            }
            Directive::StoreAt { stage, name } => scheduled.store_at = site(stage, name),
            Directive::StoreRoot => scheduled.store_at = Some(NamedSite { names: None, span }),
            Directive::Layout(names) => scheduled.layout = layout(&scheduled.loops, scheduled.stage.axes.len(), names)?,
            Directive::Scatter(name) => scheduled.scatter(&mut self.exprs, name)?,
            Directive::Scan(name) => scheduled.scan(&mut self.exprs, name)?,
            Directive::Rfactor { name, partial } => self.rfactor(id, name, partial, span)?,
            Directive::CacheRead { source, cache, at, using } => {
                let using = using.as_ref().map(|name| scheduled.loops.find(name)).transpose()?;
                let kind = self.read_cache_kind(id, source, using, written)?;
                if let CacheKind::Read { source, .. } = kind
                    && let Some(inlined) =
                        self.producer(source).filter(|id| self.stages[id.0].placement == Placement::Inline)
                {
                    self.expand_inlined(inlined, &[])?;
                }
                self.add_cache(id, cache, at.as_deref(), kind, span)?;
            }
            Directive::CacheWrite { cache, at } => self.add_cache(id, cache, at.as_deref(), CacheKind::Write, span)?,
            _ => _ = scheduled.loops.apply(directive, span)?,
        }
        self.stages[id.0].check_loops(adds)
    }

    fn add_cache(&mut self, id: StageId, name: &str, at: Option<&str>, kind: CacheKind, span: Span) -> Result<()> {
        let at = at.map(|name| self.stages[id.0].loops.find(name)).transpose()?;
        if self.stages[id.0].caches.len() >= 64 {
            return Err(Diagnostic::new(Kind::Limit, span, "a stage can have at most 64 caches"));
        }
        self.claim_name(name, Target { stage: id, cache: Some(self.stages[id.0].caches.len()) })?;
        self.stages[id.0].caches.push(Cache::new(name, span, at, kind));
        Ok(())
    }

    fn read_cache_kind(
        &self,
        id: StageId,
        name: &str,
        using: Option<usize>,
        written: &[TensorId],
    ) -> Result<CacheKind> {
        let caches = &self.stages[id.0].caches;
        let named_cache = caches.iter().find(|cache| cache.name == name && !cache.is_write());
        let (source, using) = match named_cache.map(|cache| cache.kind) {
            Some(CacheKind::Read { source, using, .. }) => (source, using),
            _ => (self.source_named(id, name, written)?, using),
        };
        let same_reads = |cache: &Cache| matches!(cache.kind, CacheKind::Read { source: s, using: u, .. } if (s, u) == (source, using));
        Ok(CacheKind::Read { source, using, parent: caches.iter().rposition(same_reads) })
    }

    fn source_named(&self, id: StageId, name: &str, written: &[TensorId]) -> Result<TensorId> {
        let mut sources = self.stages[id.0].sources(&self.exprs);
        sources.extend(written);
        sources.order_distinct();
        let names: Vec<&str> = sources.iter().map(|tensor| &*self.tensors[tensor.0].name).collect();
        names.iter().position(|&source| source == name).map(|found| sources[found]).ok_or_else(|| {
            let hint =
                if names.is_empty() { "it reads no tensor".into() } else { format!("it reads {}", names.join(", ")) };
            refusal(format!("{} does not read {name}", self.stages[id.0].stage.name)).hint(hint)
        })
    }
}

fn versions(graph: &Graph) -> FxHashSet<TensorId> {
    let mut versions: FxHashSet<TensorId> = graph.flow.states.iter().map(|(_, last)| *last).collect();
    for each in &graph.flow.loops {
        let passed_on = each.carried.iter().map(|carried| carried.next).chain(each.condition);
        versions.extend(each.entry_sources(&graph.exprs).into_iter().chain(passed_on));
    }
    for stage in &graph.stages {
        versions.extend(stage.update.iter().flat_map(|update| [update.old(&graph.exprs), stage.results[0].0]));
    }
    versions
}

/// With `accumulates`, the copy adds to what its target holds.
fn apply_to_copy(cache: &mut Cache, accumulates: bool, directive: &Directive, span: Span) -> Result<()> {
    if let Directive::Layout(names) = directive {
        cache.layout = layout(&cache.loops, cache.dimensions.len(), names)?;
    } else if !cache.loops.apply(directive, span)? {
        return Err(refusal(format!("{} is a cache, and its block governs only the loops of the copy", cache.name))
            .hint("it takes split, tile, reorder, fuse, peel, unroll, vectorize, parallel and layout"));
    } else if accumulates && cache.loops.has_shift() {
        return Err(refusal(format!(
            "overlapping tiles would write out, and so add, some elements of {} twice",
            cache.name
        ))
        .hint(r#"use the tail "loop" or "mask""#));
    }
    Ok(())
}

/// The first `rank` roots in the order of storage. Like `reorder`, the listed ones take their own places.
fn layout(loops: &Loops, rank: usize, names: &[String]) -> Result<Vec<usize>> {
    let axes: Vec<&str> = loops.roots[..rank].iter().map(|&root| &*loops.dims[root].name).collect();
    let mut listed = Vec::new();
    for name in names {
        match axes.iter().position(|axis| axis == name) {
            Some(axis) if !listed.contains(&axis) => listed.push(axis),
            found => {
                let why = if found.is_some() { "twice" } else { "though it is no index of the result" };
                let hint = format!("list each of {} once, outermost first", axes.join(", "));
                return Err(refusal(format!("layout lists {name} {why}")).hint(hint));
            }
        }
    }
    let mut order: Vec<usize> = (0..rank).collect();
    order.iter_mut().filter(|axis| listed.contains(axis)).zip(&listed).for_each(|(place, &axis)| *place = axis);
    Ok(order)
}
