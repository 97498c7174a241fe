//! Loops for a stage without a reduction, or with one so short that it is unrolled.

use super::choice::StageView;
use super::knobs::Knob;
use super::plan::{Plan, PlannedLoop};
use super::profile::{Access, VECTOR_BYTES, collides};
use crate::ir::{Index, Node};
use crate::nest::interior;
use crate::schedule::{Directive, MAX_LANES, Tail};

/// Beyond this many instructions an element, one vector already keeps the processor busy.
const HEAVY: f64 = 150.0;
/// From here on, the remainder of a wider step costs less than the steps save.
const LONG_ROW: i64 = 512;
const WIDEST_BORDER: i64 = 8;
/// The rows that a transposition writes to in turn.
const BAND_ROWS: i64 = 512;
const CACHE_LINE: i64 = 64;
/// Elements of four bytes in a cache line.
pub const LINE_WORDS: i64 = CACHE_LINE / 4;
/// The rows that a transposition reads side by side. Prefetchers lose track of more, and many caches have 8 ways.
pub const TURNED_ROWS: i64 = 8;

pub fn plan(subject: &StageView, plan: &mut Plan, lanes: &PlannedLoop) {
    let (profile, knobs) = (&subject.profile, &subject.context.machine.knobs);
    let window = plan.reduction_names();
    let cost = (profile.cost + profile.accesses.len() as f64) * plan.reduced() as f64;
    let others: Vec<PlannedLoop> = plan
        .open()
        .iter()
        .filter(|own| !own.is_reduction && own.extent > 1 && own.name != lanes.name)
        .cloned()
        .collect();
    let in_lanes = |vectors: i64| {
        (knobs.get(Knob::MapVectors).unwrap_or(vectors) * profile.vector())
            .max((vectors + 1) / 2 * VECTOR_BYTES / profile.narrowest)
            .min(MAX_LANES)
    };
    let count = in_lanes(if cost > HEAVY { 1 } else { 4 });
    let innermost = |plan: &mut Plan, names: &[&String]| {
        plan.put_innermost(&names.iter().copied().chain(&window).cloned().collect::<Vec<_>>())
    };

    let is_crosswise = |access: &Access, own: &PlannedLoop| {
        access.strides[own.axis] == Some(1) && access.strides[lanes.axis].is_some_and(|stride| stride.abs() > 4)
    };
    let crosswise = others.iter().find(|own| {
        profile.accesses.iter().any(|access| is_crosswise(access, own))
            || subject.store_cost(lanes.axis) > 1.0 && subject.store_cost(own.axis) == 1.0
    });
    let beside = others.iter().rfind(|own| own.axis < lanes.axis);
    if let Some(short) = crosswise.filter(|own| own.extent <= 4 && cost * own.extent as f64 <= HEAVY) {
        plan.because(format!("the {} values along {} are loaded and stored together", short.extent, short.name));
        innermost(plan, &[&lanes.name, &short.name]);
        plan.unroll(&short.name, short.extent);
        peel_borders(subject, plan, lanes);
        plan.because(format!("{count} lanes along {}", lanes.name)).vectorize(&lanes.name, count);
    } else if let Some(across) = crosswise.filter(|_| cost <= HEAVY / 4.0) {
        let rank = subject.scheduled.stage.axes.len();
        let store_stride: i64 = subject.frame.extents[across.axis + 1..rank].iter().product();
        let stores_collide = collides(Some(store_stride), 4);
        let colliding = profile.accesses.iter().find(|access| {
            is_crosswise(access, across) && access.bytes == 4 && collides(access.strides[lanes.axis], access.bytes)
        });
        match colliding
            .filter(|access| stores_collide && window.is_empty() && can_stage(subject, access, [across, lanes]))
        {
            Some(access) => turn_through_a_copy(subject, plan, access, across, lanes),
            None => turn_in_registers(subject, plan, across, lanes, store_stride),
        }
    } else if let Some(pixels) = beside.filter(|_| lanes.extent * 2 <= count) {
        let together = (count / lanes.extent).max(VECTOR_BYTES / profile.narrowest).min(MAX_LANES / lanes.extent);
        plan.because(format!("{} is short, so {together} values of {} share a step", lanes.name, pixels.name));
        innermost(plan, &[&pixels.name, &lanes.name]);
        peel_borders(subject, plan, pixels);
        plan.vectorize(&pixels.name, together);
        plan.vectorize(&lanes.name, lanes.extent);
    } else if let Some(rows) =
        beside.filter(|own| cost <= HEAVY / 4.0 && window.is_empty() && shares_rows(subject, own))
    {
        // Eight rows and their neighbours would not fit in one set of the cache.
        let is_crowded = profile.accesses.iter().any(|access| collides(access.strides[rows.axis], access.bytes));
        let together = knobs.get(Knob::Rows).unwrap_or(if is_crowded { 6 } else { 8 });
        peel_borders(subject, plan, rows);
        peel_borders(subject, plan, lanes);
        plan.because(format!("{together} rows at once share what they read, in registers"));
        let (_, inner) = plan.tile(&rows.name, together, Tail::Loop);
        innermost(plan, &[&lanes.name, &inner]);
        plan.unroll(&inner, together);
        plan.vectorize(&lanes.name, in_lanes(1));
    } else {
        let count = if cost <= HEAVY / 4.0 && lanes.extent >= LONG_ROW { in_lanes(8) } else { count };
        plan.because(format!(
            "{} lanes along {}, where loads and stores cost least",
            count.min(lanes.extent),
            lanes.name
        ));
        innermost(plan, &[&lanes.name]);
        plan.vectorize(&lanes.name, count);
        peel_borders(subject, plan, lanes);
    }
    for name in &window {
        plan.because("the reduction is short enough to write out").unroll(name, i64::MAX);
    }
}

fn turn_in_registers(
    subject: &StageView,
    plan: &mut Plan,
    across: &PlannedLoop,
    lanes: &PlannedLoop,
    store_stride: i64,
) {
    let (profile, knobs) = (&subject.profile, &subject.context.machine.knobs);
    let side = (VECTOR_BYTES / profile.narrowest).min(4);
    plan.because("reads and writes run crosswise: blocks stay in the cache, and turn in registers");
    let (columns, across_block) = plan.tile(&across.name, knobs.get(Knob::Block).unwrap_or(BAND_ROWS), Tail::Loop);
    let (middle, across_inner) = plan.tile(&across_block, side, Tail::Loop);
    // Half a line of the result waits in the cache for its other half, unless the band's rows crowd into few sets.
    let can_wait = profile.narrowest == 4 && !collides(Some(store_stride.saturating_mul(2)), 4);
    let width = (CACHE_LINE / profile.widest).min(if can_wait { TURNED_ROWS } else { 16 });
    let (rows, lanes_inner) = plan.tile(&lanes.name, width, Tail::Loop);
    let outer = [&columns, &rows, &middle].into_iter().flatten();
    let window = plan.reduction_names();
    plan.put_innermost(&outer.chain([&across_inner, &lanes_inner]).chain(&window).cloned().collect::<Vec<_>>());
    plan.unroll(&across_inner, side);
    plan.vectorize(&lanes_inner, width);
}

fn can_stage(subject: &StageView, access: &Access, loops: [&PlannedLoop; 2]) -> bool {
    let subscripts = subject.context.pipeline.exprs.node(access.load).indices();
    subject.context.machine.knobs.get(Knob::Block).is_none()
        && !subject.frame.is_guest
        && subject.frame.strip.is_none()
        && loops.iter().all(|own| own.extent >= 4 * LINE_WORDS)
        && subject.can_cache(access, &|_| true)
        && subject.profile.nodes.iter().all(|&id| !matches!(subject.context.pipeline.exprs.node(id), Node::Select(..)))
        && subscripts.iter().all(|index| index.as_var().is_some())
}

/// Rows that evict each other would be fetched again for every four columns, so each line is read once, whole.
fn turn_through_a_copy(
    subject: &StageView,
    plan: &mut Plan,
    access: &Access,
    across: &PlannedLoop,
    lanes: &PlannedLoop,
) {
    plan.because("reads and writes run crosswise: blocks use whole cache lines of both");
    let [columns, across_inner] = plan.split(&across.name, LINE_WORDS, Tail::Loop);
    let [rows, lanes_inner] = plan.split(&lanes.name, LINE_WORDS, Tail::Loop);
    plan.because("a band of the result's rows at a time, whose pages stay at hand");
    let (bands, columns) = plan.tile(&columns, BAND_ROWS / LINE_WORDS, Tail::Loop);
    plan.put_innermost(
        &bands.into_iter().chain([rows, columns.clone(), across_inner, lanes_inner.clone()]).collect::<Vec<_>>(),
    );
    plan.vectorize(&lanes_inner, LINE_WORDS);
    let source = subject.context.pipeline.tensors[access.tensor.0].name.clone();
    let cache = subject.cache_name(plan, &source, "p");
    plan.because(format!(
        "rows of {source} and of the result lie a multiple of 4 KiB apart, and would evict each other"
    ))
    .push(Directive::CacheRead { source, cache, at: Some(columns), using: None });
}

/// Takes out the few iterations at each end in which a condition or a clamp acts.
fn peel_borders(subject: &StageView, plan: &mut Plan, own: &PlannedLoop) {
    let axis = &subject.scheduled.stage.axes[own.axis];
    let Some((start, end)) = interior(&subject.context.pipeline.exprs, &subject.profile.nodes, axis.var) else {
        return;
    };
    let (head, tail) = (start, axis.extent - end);
    if own.extent == axis.extent
        && axis.cat_boundaries.is_empty()
        && head.max(tail) <= WIDEST_BORDER
        && axis.extent > 4 * (head + tail)
    {
        plan.because("without the borders, no condition or clamp is left").push(Directive::Peel {
            name: own.name.clone(),
            head,
            tail,
        });
    }
}

/// Whether one row reads an element that the next row reads too.
fn shares_rows(subject: &StageView, rows: &PlannedLoop) -> bool {
    let exprs = &subject.context.pipeline.exprs;
    let var = subject.scheduled.stage.axes[rows.axis].var;
    let accesses = &subject.profile.accesses;
    let is_read_by_next = |access: &Access| {
        let Node::Load(_, subscripts) = exprs.node(access.load) else { return false };
        let next: Vec<Index> = subscripts.iter().map(|index| index.with(var, &(Index::from(var) + 1))).collect();
        access.moves(rows.axis)
            && accesses.iter().any(|other| other.tensor == access.tensor && exprs.node(other.load).indices() == next)
    };
    accesses.len() <= 32 && accesses.iter().any(is_read_by_next)
}
