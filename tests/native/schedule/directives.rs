//! Random legal schedules: directives are drawn one at a time, and those that are refused are dropped.

use fastrand::Rng;
use nestling::internals::diagnostic::Span;
use nestling::internals::ir::Graph;
use nestling::internals::schedule::{Directive, Loops, Pipeline, Schedule, ScheduleStep, StageBlock, Tail};

fn applied(graph: &Graph, schedule: &Schedule) -> Option<Pipeline> {
    let mut pipeline = Pipeline::new(graph).ok()?;
    pipeline.apply(schedule).ok()?;
    pipeline.place().ok()?;
    Some(pipeline)
}

struct Draft<'a> {
    graph: &'a Graph,
    schedule: Schedule,
    pipeline: Pipeline,
}

impl Draft<'_> {
    /// Adds a directive if it is legal, and says whether it was.
    fn add(&mut self, stage: &str, directive: Directive) -> bool {
        let mut longer = self.schedule.clone();
        if longer.blocks.iter().all(|block| block.stage != stage) {
            longer.blocks.push(StageBlock { stage: stage.into(), span: Span::NONE, steps: Vec::new() });
        }
        let block = longer.blocks.iter_mut().find(|block| block.stage == stage).unwrap();
        block.steps.push(ScheduleStep { directive, span: Span::NONE, reason: String::new() });
        applied(self.graph, &longer).map(|pipeline| (self.schedule, self.pipeline) = (longer, pipeline)).is_some()
    }

    fn add_any(&mut self, rng: &mut Rng, serial: usize) {
        let pipeline = &self.pipeline;
        let scheduled = &pipeline.stages[rng.usize(..pipeline.stages.len())];
        let (stage, loops) = match rng.choice(&scheduled.caches).filter(|_| rng.u32(..3) == 0) {
            Some(cache) => (cache.name.clone(), &cache.loops),
            None => (scheduled.stage.name.clone(), &scheduled.loops),
        };
        let mut sources: Vec<String> =
            scheduled.sources(&pipeline.exprs).iter().map(|id| pipeline.tensors[id.0].name.clone()).collect();
        sources.extend(scheduled.caches.iter().map(|cache| cache.name.clone()));
        if let Some(directive) = directive(rng, pipeline, loops, &sources, serial) {
            self.add(&stage, directive);
        }
    }

    /// These must come first in their blocks. Few lists of indices are legal, so this tries several.
    fn add_restructurings(&mut self, rng: &mut Rng, tries: usize) {
        for serial in 0..tries {
            let pipeline = &self.pipeline;
            let scheduled = &pipeline.stages[rng.usize(..pipeline.stages.len())];
            let mut indices: Vec<String> = scheduled.loops.names().into_iter().map(String::from).collect();
            let (kind, stage) = (rng.u32(..8), format!("G{serial}"));
            if kind < 2 {
                indices.drain(..scheduled.stage.axes.len().min(indices.len()));
            }
            let axes = indices[..scheduled.stage.axes.len().min(indices.len())].to_vec();
            rng.shuffle(&mut indices);
            indices.truncate(rng.usize(..7).div_ceil(2));
            let source = rng.choice(scheduled.sources(&pipeline.exprs));
            let directive = match (kind, source) {
                (0 | 1, _) => Directive::Contract { stage, indices },
                (2 | 3, Some(source)) => Directive::Absorb(pipeline.tensors[source.0].name.clone()),
                (4, _) if !indices.is_empty() => Directive::Trim {
                    index: indices.remove(0),
                    tests: rng.bool().then_some(stage).into_iter().collect(),
                },
                (5, _) if axes.len() == 2 => Directive::Mirror { stage, indices: axes },
                _ => Directive::Precompute { stage, indices },
            };
            self.add(&scheduled.stage.name.clone(), directive);
        }
    }

    /// Few places are legal, so this tries several. Consumers go first, which makes more of them legal.
    fn add_placements(&mut self, rng: &mut Rng) {
        for id in self.pipeline.order().into_iter().rev() {
            let stage = self.pipeline.stages[id.0].stage.name.clone();
            let tries = if self.pipeline.is_output(id) || rng.u32(..3) == 0 { 0 } else { 6 };
            let is_placed = (0..tries).any(|_| {
                site(rng, &self.pipeline)
                    .is_some_and(|(host, name)| self.add(&stage, Directive::ComputeAt { stage: host, name }))
            });
            if is_placed && rng.bool() {
                let at = site(rng, &self.pipeline).map(|(stage, name)| Directive::StoreAt { stage, name });
                _ = at.is_some_and(|at| self.add(&stage, at)) || self.add(&stage, Directive::StoreRoot);
            }
        }
    }
}

/// Only directives that make and remove stages. The stages that get none are scheduled automatically.
pub fn restructuring(rng: &mut Rng, graph: &Graph) -> Schedule {
    let mut draft = Draft { graph, schedule: Schedule::default(), pipeline: Pipeline::new(graph).unwrap() };
    draft.add_restructurings(rng, 16);
    draft.schedule
}

pub fn schedule(rng: &mut Rng, graph: &Graph) -> Schedule {
    let mut draft = Draft { graph, schedule: Schedule::default(), pipeline: Pipeline::new(graph).unwrap() };
    let tries = rng.usize(..8);
    draft.add_restructurings(rng, tries);
    // These must come before their loops are split.
    for stage in graph.stages.iter().filter(|stage| stage.reduction.as_ref().is_some_and(|fold| fold.mask.is_some())) {
        for name in stage.axes.iter().map(|axis| graph.exprs.var_name(axis.var)) {
            if rng.u32(..4) == 0 {
                continue;
            }
            let is_scatter = draft.add(&stage.name, Directive::Scatter(name.into()));
            if (is_scatter || draft.add(&stage.name, Directive::Scan(name.into()))) && rng.bool() {
                let innermost = stage.all_axes().last().map(|axis| graph.exprs.var_name(axis.var));
                let along = innermost.filter(|_| is_scatter).unwrap_or(name);
                draft.add(&stage.name, Directive::Vectorize(along.into(), Some(rng.i64(2..10))));
            }
        }
    }
    let count = rng.usize(..24);
    (0..count).for_each(|serial| draft.add_any(rng, serial));
    draft.add_placements(rng);
    (count..count + rng.usize(..6)).for_each(|serial| draft.add_any(rng, serial));
    draft.schedule
}

fn site(rng: &mut Rng, pipeline: &Pipeline) -> Option<(String, String)> {
    let host = &pipeline.stages[rng.usize(..pipeline.stages.len())];
    rng.choice(host.loops.names()).map(|name| (host.stage.name.clone(), name.to_string()))
}

fn directive(
    rng: &mut Rng,
    pipeline: &Pipeline,
    loops: &Loops,
    sources: &[String],
    serial: usize,
) -> Option<Directive> {
    let names: Vec<String> = loops.names().into_iter().map(String::from).collect();
    let (name, other) = (rng.choice(&names).cloned(), rng.choice(&names).cloned());
    let new = |prefix: &str| format!("{prefix}{serial}");
    let factor = *rng.choice(&[1, 2, 2, 3, 4, 4, 5, 8, 16, 100])?;
    let tail = *rng.choice(&[Tail::Loop, Tail::Loop, Tail::Mask, Tail::Shift, Tail::Pad])?;
    let site = site(rng, pipeline);
    let at = name.clone().filter(|_| rng.u32(..5) > 0);
    let mut shuffled = names.clone();
    rng.shuffle(&mut shuffled);
    Some(match rng.u32(..32) {
        0..=3 => Directive::Split { whole: name?, outer: new("o"), inner: new("n"), factor, tail },
        4 => Directive::Tile {
            whole: [name?, other?],
            outer: [new("o"), new("p")],
            inner: [new("n"), new("m")],
            factors: [rng.i64(1..6), factor],
            tail,
        },
        5..=7 => Directive::Reorder(shuffled),
        8 | 9 => {
            let pair = rng.choice(names.windows(2))?;
            Directive::Fuse { outer: pair[0].clone(), inner: pair[1].clone(), fused: new("f") }
        }
        10 => Directive::Peel { name: name?, head: rng.i64(0..3), tail: rng.i64(0..4) },
        11 => Directive::Unroll(name?, rng.bool().then_some(factor)),
        12..=14 => Directive::Vectorize(name?, rng.bool().then_some(factor)),
        15 | 16 => Directive::Parallel(name?),
        17 | 18 => Directive::Rfactor { name: name?, partial: new("P") },
        19 => Directive::Inline,
        20 => Directive::ComputeRoot,
        21 | 22 => site.map(|(stage, name)| Directive::ComputeAt { stage, name })?,
        23 => site.map(|(stage, name)| Directive::StoreAt { stage, name })?,
        24 => Directive::Scatter(name?),
        25 => Directive::Scan(name?),
        26..=28 => Directive::CacheRead {
            source: rng.choice(sources)?.clone(),
            cache: new("R"),
            at,
            using: other.filter(|_| rng.u32(..6) == 0),
        },
        29 | 30 => Directive::CacheWrite { cache: new("W"), at },
        _ => {
            let mut axes: Vec<String> = loops.roots.iter().take(2).map(|&root| loops.dims[root].name.clone()).collect();
            axes.reverse();
            Directive::Layout(axes)
        }
    })
}
