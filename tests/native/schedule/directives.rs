//! Random legal schedules: directives are drawn one at a time, and those that are refused are dropped.

use fastrand::Rng;
use nestling::diagnostic::Span;
use nestling::ir::Graph;
use nestling::schedule::{Directive, Loops, Pipeline, Schedule, StageBlock, Step, Tail};

fn applied(graph: &Graph, schedule: &Schedule) -> Option<Pipeline> {
    let mut pipeline = Pipeline::new(graph).ok()?;
    pipeline.apply(schedule).ok()?;
    pipeline.place().ok()?;
    Some(pipeline)
}

pub fn schedule(rng: &mut Rng, graph: &Graph) -> Schedule {
    let mut schedule = Schedule::default();
    let mut pipeline = applied(graph, &schedule).unwrap();
    for serial in 0..rng.usize(..30) {
        let scheduled = &pipeline.stages[rng.usize(..pipeline.stages.len())];
        let (stage, loops) = match rng.choice(&scheduled.caches).filter(|_| rng.u32(..3) == 0) {
            Some(cache) => (cache.name.clone(), &cache.loops),
            None => (scheduled.stage.name.clone(), &scheduled.loops),
        };
        let mut sources: Vec<String> =
            scheduled.sources(&pipeline.exprs).iter().map(|id| pipeline.tensors[id.0].name.clone()).collect();
        sources.extend(scheduled.caches.iter().map(|cache| cache.name.clone()));
        let Some(directive) = directive(rng, &pipeline, loops, &sources, serial) else { continue };
        let mut longer = schedule.clone();
        if longer.blocks.iter().all(|block| block.stage != stage) {
            longer.blocks.push(StageBlock { stage: stage.clone(), span: Span::NONE, steps: Vec::new() });
        }
        let block = longer.blocks.iter_mut().find(|block| block.stage == stage).unwrap();
        block.steps.push(Step { directive, span: Span::NONE, reason: String::new() });
        if let Some(next) = applied(graph, &longer) {
            (schedule, pipeline) = (longer, next);
        }
    }
    schedule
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
    let host = &pipeline.stages[rng.usize(..pipeline.stages.len())];
    let site = rng.choice(host.loops.names()).map(|name| (host.stage.name.clone(), name.to_string()));
    let at = name.clone().filter(|_| rng.u32(..5) > 0);
    let mut shuffled = names.clone();
    rng.shuffle(&mut shuffled);
    Some(match rng.u32(..46) {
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
        21..=29 => site.map(|(stage, name)| Directive::ComputeAt { stage, name })?,
        30..=32 => site.map(|(stage, name)| Directive::StoreAt { stage, name })?,
        33 | 34 => Directive::StoreRoot,
        35..=37 => Directive::Scatter(name?),
        38..=40 => Directive::Scan(name?),
        41 | 42 => Directive::CacheRead {
            source: rng.choice(sources)?.clone(),
            cache: new("R"),
            at,
            using: other.filter(|_| rng.u32(..6) == 0),
        },
        43 | 44 => Directive::CacheWrite { cache: new("W"), at },
        _ => {
            let mut axes: Vec<String> = loops.roots.iter().take(2).map(|&root| loops.dims[root].name.clone()).collect();
            axes.reverse();
            Directive::Layout(axes)
        }
    })
}
