//! Plans where a stage's results are gathered. Each *level* is a buffer of states that stands outside some of the
//! loops: it is set up, worked on by all that lies inside, and written out to the level around it.

use super::build::Builder;
use super::instance::Instance;
use crate::ir::{DType, Index, Reduction, TensorId, Var};
use crate::schedule::{LoopKind, with_seen_flag};
use crate::support::sorting::Order;

#[derive(Clone, Debug, Default)]
pub struct Level {
    /// How many loops lie around it.
    pub position: usize,
    /// The states live in the stage's own buffer.
    pub in_place: bool,
    /// The `cache_write` that asked for it.
    pub cache: Option<usize>,
    /// The position of the reduction loop whose lanes or blocks each get a state of their own.
    pub partial: Option<usize>,
    /// It takes over the state of the level around it, rather than starting from `init`.
    pub carries: bool,
    /// One for each field.
    pub buffers: Vec<TensorId>,
    /// The positions of the loops that it has a dimension for.
    pub covered: Vec<usize>,
    pub slot: Vec<Index>,
}

impl Instance {
    pub fn reduction(&self) -> Option<&Reduction> {
        self.scheduled.stage.reduction.as_ref()
    }

    /// Whether no step has been taken yet where a level begins.
    pub fn is_fresh(&self, level: &Level) -> bool {
        level.position <= self.scheduled.loops.first_carrying()
    }

    /// The variable that picks a level's partial result, and how many there are. Even an empty loop has a first.
    pub fn partial_of(&self, level: &Level) -> Option<(Var, i64)> {
        let header = &self.headers[level.partial?];
        Some(header.lanes.map_or((header.var, header.extent.max(1)), |lanes| (lanes.var, lanes.count)))
    }

    pub fn plan_levels(&mut self, builder: &mut Builder) {
        let caches = self.scheduled.caches.iter().enumerate().filter(|(_, cache)| cache.is_write());
        let cached = caches.map(|(index, cache)| Level {
            position: self.scheduled.loops.inside(cache.at),
            cache: Some(index),
            ..Level::default()
        });
        let mut levels: Vec<Level> = cached.collect();
        if self.reduction().is_some() {
            self.add_implied_levels(&mut levels);
        }
        levels.order_by(|level| level.position);
        let has_merge = self.reduction().is_some_and(|reduction| reduction.merge.is_some());
        let mut regroups = false;
        for level in &mut levels {
            level.carries |= !self.is_fresh(level) && !has_merge;
            regroups |= level.partial.is_some() || !self.is_fresh(level) && !level.carries;
        }
        if let Some(reduction) = self.scheduled.stage.reduction.as_mut().filter(|_| regroups) {
            with_seen_flag(reduction, &mut builder.pipeline.exprs);
        }
        for (depth, level) in levels.iter_mut().enumerate() {
            self.give_buffers(builder, level, depth == 0);
        }
        self.levels = levels;
    }

    /// Adds the levels that a reduction needs beside those that were asked for.
    fn add_implied_levels(&self, levels: &mut Vec<Level>) {
        let headers = &self.headers;
        let is_reduction = |position: &usize| headers[*position].kind == LoopKind::Reduction;
        let stays_a_loop = |position: &usize| match headers[*position].kind {
            LoopKind::Spatial => !headers[*position].dissolves(),
            LoopKind::Reduction => headers[*position].parallel,
            LoopKind::Scan => true,
            LoopKind::Scattered => false,
        };
        // The outermost reduction loop before `end` from which on the states can stay in registers.
        let run_start =
            |end: usize| ((0..end).rfind(stays_a_loop).map_or(0, |position| position + 1)..end).find(is_reduction);
        let mut after_partial = 0;
        for position in (0..headers.len()).filter(is_reduction) {
            let start = if headers[position].parallel {
                position
            } else if headers[position].lanes.is_some_and(|lanes| lanes.count > 1) {
                let cached = levels.iter().map(|level| level.position).filter(|&at| at <= position).max().unwrap_or(0);
                let earliest = cached.max(after_partial).max(run_start(position + 1).unwrap_or(position));
                (earliest..position).find(is_reduction).unwrap_or(position)
            } else {
                continue;
            };
            levels.push(Level { position: start, partial: Some(position), ..Level::default() });
            after_partial = position + 1;
        }
        let first = self.scheduled.loops.first_carrying();
        if levels.iter().all(|level| level.position > first) {
            levels.push(Level { position: first, ..Level::default() });
        }
        if let Some(start) = run_start(headers.len()).filter(|_| self.scheduled.keys.is_empty())
            && levels.iter().all(|level| level.position < start)
            && levels.iter().map(|level| level.position).max().is_some_and(|innermost| {
                (innermost..start).any(|at| stays_a_loop(&at) && headers[at].kind != LoopKind::Scan)
            })
        {
            levels.push(Level { position: start, carries: start > first, ..Level::default() });
        }
    }

    fn give_buffers(&self, builder: &mut Builder, level: &mut Level, is_outermost: bool) {
        let stage = &self.scheduled.stage;
        let covers = |&position: &usize| match self.headers[position].kind {
            LoopKind::Spatial => position >= level.position,
            kind => kind == LoopKind::Scattered,
        };
        level.covered = (0..self.headers.len()).filter(covers).collect();
        let exprs = &builder.pipeline.exprs;
        let fields: Vec<(String, DType)> = match self.reduction() {
            Some(reduction) => {
                reduction.fields.iter().cloned().zip(reduction.init.iter().map(|&init| exprs.dtype(init))).collect()
            }
            None => stage
                .results
                .iter()
                .map(|&(tensor, value)| (builder.pipeline.tensors[tensor.0].name.clone(), exprs.dtype(value)))
                .collect(),
        };
        level.in_place = is_outermost
            && level.cache.is_none()
            && level.partial.is_none()
            && level.covered.iter().any(|&position| !self.headers[position].dissolves())
            && matches!((&fields[..], &stage.results[..]), ([field], [result]) if field.1 == exprs.dtype(result.1))
            && !builder.pipeline.adds(self.id)
            && !builder.pipeline.is_shared_by_lanes(self.id)
            && !self.scheduled.loops.has_shift()
            && self.scan_end().is_none();
        if level.in_place {
            level.buffers = vec![stage.results[0].0];
            level.slot = builder.destination(self, stage.results[0].0);
            return;
        }

        let mut dimensions: Vec<(Var, i64)> =
            level.covered.iter().map(|&at| (self.headers[at].var, self.headers[at].extent)).collect();
        let (mut name, mut span) =
            (format!("{}.{}", stage.name, if level.carries { "running" } else { "total" }), stage.span);
        if let Some(cache) = level.cache.map(|index| &self.scheduled.caches[index]) {
            dimensions = cache.layout.iter().map(|&dimension| dimensions[dimension]).collect();
            (name, span) = (cache.name.clone(), cache.span);
        } else if let (Some(position), Some(partial)) = (level.partial, self.partial_of(level)) {
            let is_blocks = self.headers[position].parallel;
            dimensions.insert(if is_blocks { 0 } else { dimensions.len() }, partial);
            name = format!("{}.{}", stage.name, if is_blocks { "blocks" } else { "lanes" });
        }
        level.slot = dimensions.iter().map(|dimension| dimension.0.into()).collect();
        for (field, dtype) in &fields {
            let name = if fields.len() == 1 { name.clone() } else { format!("{name}.{field}") };
            level.buffers.push(builder.new_buffer(
                name,
                *dtype,
                dimensions.iter().map(|dimension| dimension.1).collect(),
                span,
            ));
        }
    }
}
