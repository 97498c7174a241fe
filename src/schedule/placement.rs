//! Decides where each stage is computed and stored, by looking up and checking `compute_at` and `store_at`.
//!
//! This comes after all blocks are applied, because a producer's block names a loop that its consumer's block may
//! create. Stages are placed from the last to the first, so that the places of a stage's readers are known. A stage can
//! be computed in a loop only if everything that reads it runs inside that loop. With `A` read by both `B` and `Y`:
//!
//! ```text
//! schedule A { compute_at(Y, y) }                                     refused: B reads A outside the loop y
//! schedule A { compute_at(Y, y) }  schedule B { compute_at(Y, y) }    allowed
//! ```

use super::stage::NamedSite;
use super::{Cache, refusal};
use super::{LoopKind, Pipeline, Placement, Scheduled, Site};
use crate::diagnostic::{Diagnostic, Kind, Result, Span};
use crate::ir::{ExprId, Exprs, Node, Stage, StageId, Tensor, TensorId};

/// Loops around one statement, those of the stages that it is computed in included.
const MAX_DEPTH: usize = 192;

impl Scheduled {
    /// Puts `init` and `merge` under the reduction's guard if they could go wrong without it. The steps are guarded
    /// in the same case only: elsewhere a guard just saves work, and a test in every step costs more than that.
    pub(super) fn settle_guard(&mut self, exprs: &mut Exprs, tensors: &[Tensor]) {
        let Some(reduction) = &mut self.stage.reduction else { return };
        let Some(guard) = reduction.guard else { return };
        for field in reduction.init.iter_mut().chain(reduction.merge.iter_mut().flat_map(|merge| &mut merge.fields)) {
            if !exprs.is_harmless(&[*field], tensors) {
                let unused = exprs.int(exprs.dtype(*field), 0);
                *field = exprs.select(guard, *field, unused);
            }
        }
        let roots: Vec<ExprId> = reduction.step.iter().chain(&reduction.mask).copied().collect();
        if exprs.is_harmless(&roots, tensors) {
            reduction.guard = None;
        }
    }
}

impl Exprs {
    /// Whether they can be evaluated anywhere in their variables' ranges, without a fault or a read out of range.
    pub fn is_harmless(&self, roots: &[ExprId], tensors: &[Tensor]) -> bool {
        self.reachable(roots).into_iter().all(|id| match self.node(id) {
            Node::Checked(..) => false,
            Node::Load(tensor, subscripts) => {
                subscripts.iter().zip(&tensors[tensor.0].shape).all(|(index, extent)| self.is_within(index, extent))
            }
            _ => true,
        })
    }
}

impl Pipeline {
    /// Looks up and checks every `compute_at` and `store_at`.
    pub fn place(&mut self) -> Result<()> {
        let order = self.order();
        let mut consumers: Vec<Vec<StageId>> = vec![Vec::new(); self.stages.len()];
        for &id in order.iter().rev() {
            let readers = std::mem::take(&mut consumers[id.0]);
            if readers.is_empty() && !self.is_output(id) {
                // It is never computed, and nor need be what only it reads.
                let mut named = self.stages[id.0].compute_at.iter().chain(&self.stages[id.0].store_at);
                named.try_for_each(|named| {
                    named
                        .names
                        .iter()
                        .try_for_each(|(stage, name)| self.site(stage, name).map(drop))
                        .map_err(|error| error.at(named.span))
                })?;
                continue;
            }
            if let Some(named) = self.stages[id.0].compute_at.clone() {
                let site = self.compute_site(id, &named, &readers);
                let site = site.map_err(|error| error.at(named.span).of_stage(&self.stages[id.0]))?;
                self.stages[id.0].placement = Placement::At(site);
            }
            if let Some(named) = self.stages[id.0].store_at.clone() {
                self.stages[id.0].storage = Some(self.storage(id, &named).map_err(|error| error.at(named.span))?);
            }
            // An inlined stage that a cache copies from is computed by that copy, in the cache's stage.
            let computed_in = if self.stages[id.0].placement == Placement::Inline { readers } else { vec![id] };
            for producer in
                self.stages[id.0].sources(&self.exprs).into_iter().filter_map(|tensor| self.producer(tensor))
            {
                consumers[producer.0].extend(&computed_in);
            }
        }
        Ok(())
    }

    /// For each tensor, whether an output or a state depends on it.
    pub fn needed_tensors(&self) -> Vec<bool> {
        let outputs = (0..self.tensors.len()).filter(|&id| self.tensors[id].is_output()).map(TensorId);
        let wanted = outputs.chain(self.flow.states.iter().map(|(_, last)| *last)).collect();
        let stages: Vec<&Stage> = self.stages.iter().map(|scheduled| &scheduled.stage).collect();
        let sources = |stage: usize| self.stages[stage].sources(&self.exprs);
        self.flow.needed((&self.exprs, self.tensors.len()), &stages, &sources, wanted)
    }

    /// The sites around a stage's own loops, innermost first.
    pub fn sites_around(&self, id: StageId) -> impl Iterator<Item = Site> {
        let site_of =
            |id: StageId| if let Placement::At(site) = self.stages[id.0].placement { Some(site) } else { None };
        std::iter::successors(site_of(id), move |site| site_of(site.stage))
    }

    /// Whether a stage's buffer may stand outside a vector loop that computes it, so that lanes write the same element.
    pub fn is_shared_by_lanes(&self, id: StageId) -> bool {
        let (Placement::At(site), Some(_)) = (self.stages[id.0].placement, self.stages[id.0].storage) else {
            return false;
        };
        self.stages[site.stage.0].has_vector_loop(site.position)
    }

    /// Whether all of a stage's loops lie inside a site.
    pub fn lies_inside(&self, id: StageId, site: Site) -> bool {
        self.sites_around(id).any(|around| around.stage == site.stage && around.position >= site.position)
    }

    fn site(&self, stage: &str, name: &str) -> Result<Site> {
        let target = self.target(stage).ok_or_else(|| self.no_such_stage(stage))?;
        if target.cache.is_some() || self.stages[target.stage.0].placement == Placement::Inline {
            let what =
                if target.cache.is_some() { "a cache, whose loops only copy" } else { "inlined, and has no loops" };
            return Err(refusal(format!("{stage} is {what}")));
        }
        let loops = &self.stages[target.stage.0].loops;
        Ok(Site { stage: target.stage, position: loops.inside(Some(loops.find(name)?)) })
    }

    fn compute_site(&self, id: StageId, named: &NamedSite, readers: &[StageId]) -> Result<Site> {
        let (stage, name) = named.names.clone().expect("compute_at names a loop");
        let checked = self.site(&stage, &name).and_then(|site| self.check_site(id, site, readers).map(|()| site));
        checked.map_err(|error| {
            let producer = &self.stages[id.0].stage.name;
            let hint = match &self.legal_sites(id, readers)[..] {
                [] if self.stages[id.0].stage.sorts().is_some() => format!("{producer} can only be stored whole"),
                [] => format!("no loop holds all the readers of {producer}; it can only be stored whole or inlined"),
                places => format!("{producer} can be computed at {}", places.join(", ")),
            };
            if error.kind == Kind::Limit { error } else { error.hint(hint) }
        })
    }

    fn legal_sites(&self, id: StageId, readers: &[StageId]) -> Vec<String> {
        let Some(&first) = readers.first() else { return Vec::new() };
        let mut consumers: Vec<StageId> =
            [first].into_iter().chain(self.sites_around(first).map(|site| site.stage)).collect();
        consumers.reverse();
        let mut places = Vec::new();
        for stage in consumers {
            let consumer = &self.stages[stage.0];
            for (position, dim) in consumer.loops.order.iter().map(|&dim| &consumer.loops.dims[dim]).enumerate() {
                if dim.kind != LoopKind::Scattered
                    && self.check_site(id, Site { stage, position: position + 1 }, readers).is_ok()
                {
                    places.push(format!("({}, {})", consumer.stage.name, dim.name));
                }
            }
        }
        places
    }

    fn check_site(&self, id: StageId, site: Site, readers: &[StageId]) -> Result<()> {
        let (producer, consumer) = (&self.stages[id.0].stage, &self.stages[site.stage.0]);
        let (name, consumer_name) = (&producer.name, &consumer.stage.name);
        let at = &consumer.loops.dims[consumer.loops.order[site.position - 1]].name;
        if site.stage == id {
            return Err(refusal(format!("{name} cannot be computed inside its own loops")));
        }
        let is_in_lanes = |site: Site| self.stages[site.stage.0].has_vector_loop(site.position);
        if producer.sorts().is_some() && (is_in_lanes(site) || self.sites_around(site.stage).any(is_in_lanes)) {
            return Err(refusal(format!("{name} sorts its rows one by one, and cannot be computed in a vector loop")));
        }
        if let Some(outside) = readers.iter().find(|&&reader| reader != site.stage && !self.lies_inside(reader, site)) {
            let reader = &self.stages[outside.0].stage;
            let message =
                format!("{} reads {name}, and is computed outside the loop {at} of {consumer_name}", reader.name);
            return Err(refusal(message).label(reader.span, format!("{} is defined here", reader.name)));
        }
        let reads_producer = |tensor: TensorId| {
            let through =
                self.producer(tensor).map(|id| &self.stages[id.0]).filter(|s| s.placement == Placement::Inline);
            let sources = through.map_or(vec![tensor], |inlined| inlined.sources(&self.exprs));
            producer.results.iter().any(|result| sources.contains(&result.0))
        };
        let loads_producer =
            |&id: &ExprId| matches!(self.exprs.node(id), Node::Load(tensor, _) if reads_producer(*tensor));
        if site.position > consumer.finish_position()
            && self.exprs.reachable(&consumer.outer_exprs()).iter().any(loads_producer)
        {
            return Err(refusal(format!(
                "{consumer_name} reads {name} as it finishes an element, after the loop {at} has ended"
            )));
        }
        if consumer.stage.update.is_some_and(|update| self.exprs.reachable(&[update.target]).iter().any(loads_producer))
        {
            return Err(refusal(format!("{consumer_name} reads {name} to find the place that it assigns")));
        }
        let is_earlier = |cache: &&Cache| {
            consumer.loops.inside(cache.at) < site.position && cache.source().is_some_and(reads_producer)
        };
        if let Some(cache) = consumer.caches.iter().find(is_earlier) {
            return Err(refusal(format!("the cache {} copies from {name} outside the loop {at}", cache.name)));
        }
        let around: usize = self.sites_around(site.stage).map(|site| site.position).sum();
        if around + site.position + self.stages[id.0].loops.order.len() > MAX_DEPTH {
            return Err(Diagnostic::new(
                Kind::Limit,
                Span::NONE,
                format!("{name} would lie inside more than {MAX_DEPTH} loops"),
            ));
        }
        Ok(())
    }

    fn storage(&self, id: StageId, named: &NamedSite) -> Result<Placement> {
        let name = &self.stages[id.0].stage.name;
        if !matches!(self.stages[id.0].placement, Placement::At(_)) {
            if named.names.is_none() && self.stages[id.0].placement == Placement::Root {
                return Ok(Placement::Root);
            }
            return Err(refusal(format!("{name} has a place to be stored, and none to be computed"))
                .hint("add a compute_at, at that loop or further in"));
        }
        let site = named.names.as_ref().map(|(stage, name)| self.site(stage, name)).transpose()?;
        if site.is_some_and(|site| !self.lies_inside(id, site)) {
            return Err(refusal(format!(
                "{name} must be stored at the loop where it is computed, or at one around that"
            ))
            .hint("name a loop further out, or use store_root()"));
        }
        for around in self.sites_around(id) {
            let loops = &self.stages[around.stage.0].loops;
            let stored_here = site.filter(|site| site.stage == around.stage);
            let between = &loops.order[stored_here.map_or(0, |site| site.position)..around.position];
            if let Some(shared) = between.iter().rev().map(|&dim| &loops.dims[dim]).find(|dim| dim.marks.parallel) {
                let (consumer, shared) = (&self.stages[around.stage.0].stage.name, &shared.name);
                let message =
                    format!("{name} would be kept across the parallel loop {shared}, whose iterations have no order");
                return Err(refusal(message).hint(format!("store_at({consumer}, {shared}) gives each thread its own")));
            }
            if stored_here.is_some() {
                break;
            }
        }
        Ok(site.map_or(Placement::Root, Placement::At))
    }
}
