//! Loops for reductions whose operands are each used once.

use super::Context;
use super::choice::StageView;
use super::fusion::CACHE_BYTES;
use super::knobs::Knob;
use super::plan::{Plan, PlannedLoop};
use super::profile::{Access, VECTOR_BYTES};
use crate::ir::StageId;
use crate::schedule::{Directive, LONGEST_CHAIN, MAX_LANES, Scheduled, Tail, is_f32_sum};

/// Vectors of running state that leave registers for the operands.
const ACCUMULATORS: i64 = 8;
/// The results that a reduction over rows keeps in the first-level cache.
const ROW_BYTES: i64 = 16_384;

/// Memory is read fastest in this many streams that lie far apart. Adjacent rows would confuse some prefetchers.
const STREAMS: i64 = 4;
/// Rows that data picks are beyond any prefetcher, so only the loads themselves can overlap.
const GATHERED_ROWS: i64 = 16;
/// A row up to this long is over before its loop has got going.
const SHORT_ROW_BYTES: i64 = 320;
/// From here on, merging the lanes of many rows costs little beside reading them.
const LONG_ROW_BYTES: i64 = 3072;
/// Less than this may be in the second-level cache already.
const STREAMED_BYTES: f64 = 1_048_576.0;

/// Whether the reduction is a few steps, like a stencil's.
pub fn is_window(subject: &StageView, plan: &Plan, lanes: &PlannedLoop) -> bool {
    plan.reduced() <= 27 && plan.reduced() as usize * subject.profile.nodes.len() <= 400 && !turns(subject, plan, lanes)
}

/// Whether an operand is read along the reduction, and turned to fill the lanes.
fn turns(subject: &StageView, plan: &Plan, lanes: &PlannedLoop) -> bool {
    subject.profile.accesses.iter().any(|access| access.turns(plan, lanes))
}

/// The lanes whose states fill about `vectors` registers.
fn lanes_for(subject: &StageView, vectors: i64) -> i64 {
    let exprs = &subject.context.pipeline.exprs;
    let fields = subject.reduction().map_or(&[][..], |reduction| &reduction.init);
    let bytes: i64 = fields.iter().map(|&init| (exprs.dtype(init).bytes() as i64).min(subject.profile.widest)).sum();
    let vectors = subject.context.machine.knobs.get(Knob::Accumulators).unwrap_or(if subject.profile.cost > 12.0 {
        vectors / 2
    } else {
        vectors
    });
    let least = VECTOR_BYTES / subject.profile.narrowest;
    (vectors * VECTOR_BYTES / bytes.max(1) / least * least).clamp(least, MAX_LANES)
}

/// The outermost loop of one kind along which a large operand can be cut into streams, and into how many. With
/// `shares_loads`, a step also loads something that serves all streams at once, so that more of them pay.
fn streams(subject: &StageView, plan: &Plan, of_reduction: bool, shares_loads: bool) -> Option<(PlannedLoop, i64)> {
    let is_large = |access: &&Access| {
        let walked = plan.open().iter().filter(|own| access.moves(own.axis));
        access.strides.iter().all(Option::is_some)
            && walked.map(|own| own.extent as f64).product::<f64>() * access.bytes as f64 > STREAMED_BYTES
    };
    let large: Vec<&Access> = subject.profile.accesses.iter().filter(is_large).collect();
    let [only] = large[..] else { return None };
    let is_misaligned = |stride: &i64| stride.abs() > 1 && stride * only.bytes % VECTOR_BYTES != 0;
    let count = subject.context.machine.knobs.get(Knob::Rows).unwrap_or(match subject.reduction()?.init.len() {
        1 if shares_loads => 2 * STREAMS,
        // Loads that straddle cache lines go faster in fewer streams.
        1 if only.strides.iter().flatten().any(is_misaligned) => STREAMS - 1,
        _ => STREAMS,
    });
    let takes_any_order =
        subject.reduction().and_then(|reduction| reduction.merge.as_ref()).is_some_and(|merge| !merge.step_needs_order);
    let suits =
        |own: &&PlannedLoop| own.is_reduction == of_reduction && own.extent >= 4 * count && only.moves(own.axis);
    let pays = count > 1 && subject.profile.cost <= 8.0 && (takes_any_order || !of_reduction);
    match plan.open().iter().find(suits) {
        None if shares_loads => streams(subject, plan, of_reduction, false),
        found => found.filter(|_| pays).map(|own| (own.clone(), count)),
    }
}

/// Cuts a loop into parts that are walked side by side. Gives the loop over the parts, and that within one.
fn cut_into_streams(plan: &mut Plan, whole: &PlannedLoop, count: i64, unit: i64) -> [String; 2] {
    let length = (whole.extent + count * unit - 1) / (count * unit) * unit;
    plan.because(format!("{count} streams that lie far apart keep more loads in flight")).split(
        &whole.name,
        length,
        Tail::Loop,
    )
}

/// The lanes run along the reduction.
pub fn along_rows(subject: &StageView, plan: &mut Plan, lanes: &PlannedLoop) {
    let (mut count, least) = (lanes_for(subject, ACCUMULATORS), VECTOR_BYTES / subject.profile.narrowest);
    // Setting up and merging a lane must cost less than its steps.
    while count >= 2 * least && (count > lanes.extent || plan.reduced() < 4 * count) {
        count /= 2;
    }
    let mut innermost = vec![lanes.name.clone()];
    let along = subject.profile.accesses.iter().filter(|access| access.moves(lanes.axis));
    let shares_loads = along.count() > 1 && lanes.extent * subject.profile.narrowest >= LONG_ROW_BYTES;
    if let Some((whole, streams)) =
        streams(subject, plan, false, shares_loads).or_else(|| streams(subject, plan, true, false))
    {
        let shares = if whole.is_reduction { 2 } else { streams };
        count = (count / least + shares - 1) / shares * least;
        let [parts, within] = cut_into_streams(plan, &whole, streams, if whole.name == lanes.name { count } else { 1 });
        if whole.name == lanes.name {
            innermost = vec![within];
        }
        plan.unroll(&parts, streams);
        innermost.push(parts);
    }
    plan.because(format!(
        "{} partial results along {}, so that no step waits for the one before",
        count.min(lanes.extent),
        lanes.name
    ));
    plan.put_innermost(&innermost);
    plan.vectorize(&innermost[0], count);
    block_long_sums(subject, plan);
}

/// The lanes run along a kept axis, and the reduction takes row after row.
pub fn across_rows(subject: &StageView, plan: &mut Plan, lanes: &PlannedLoop) {
    let (profile, in_registers) = (&subject.profile, lanes_for(subject, ACCUMULATORS));
    let mut reduced = plan.reduction_names();
    let Some(rows) = reduced.last().map(|name| plan.get(name).clone()) else { return };
    let is_dense =
        profile.accesses.iter().any(|access| access.strides[lanes.axis] == Some(1) && access.moves(rows.axis));
    if lanes.extent <= in_registers || !is_dense || plan.reduced() * lanes.extent * profile.widest <= ROW_BYTES {
        plan.because(format!("the results along {} stay in registers through the whole reduction", lanes.name));
        // A step that loads nothing only waits for the one before, so more lanes pay even if they spill.
        let only_iterates = profile.cost <= 100.0 && !profile.accesses.iter().any(|access| access.moves(rows.axis));
        let turns = turns(subject, plan, lanes);
        let count = match (is_dense || turns, only_iterates) {
            (true, _) => in_registers.min(if is_dense { MAX_LANES } else { 16 }),
            (_, true) => (4 * profile.vector()).min(MAX_LANES),
            _ => in_registers.min(2 * profile.vector()),
        };
        let (_, inner) = plan.tile(&lanes.name, count, Tail::Loop);
        reduced.push(inner.clone());
        plan.put_innermost(&reduced);
        plan.vectorize(&inner, count);
        let abreast = in_registers / lanes.extent;
        if turns {
            plan.because(format!("four steps along {} are loaded as vectors, and turn in registers", rows.name))
                .unroll(&rows.name, 4);
        } else if abreast >= 2 && rows.extent >= 16 * abreast && subject.can_regroup() {
            plan.because(format!("{} is short, so {abreast} rows are folded side by side", lanes.name))
                .vectorize(&rows.name, abreast);
        }
    } else {
        let shared =
            subject.context.machine.threads > 1 && plan.open().iter().filter(|own| !own.is_reduction).count() == 1;
        let width = (ROW_BYTES / profile.widest).min(if shared { (lanes.extent / 128).max(1) * 64 } else { i64::MAX });
        let is_short = lanes.extent * profile.widest <= SHORT_ROW_BYTES;
        // The load that the streams share is that of the results.
        let together = match streams(subject, plan, true, reduced.len() == 1) {
            Some((whole, streams)) => {
                let mut together = vec![cut_into_streams(plan, &whole, streams, 1)[0].clone()];
                if whole.name != rows.name && rows.extent >= 8 && is_short {
                    plan.because("rows are short, so each stream gives two at a time");
                    together.insert(0, plan.tile(&rows.name, 2, Tail::Loop).1);
                }
                together
            }
            None => {
                let is_gather = profile.accesses.iter().any(|access| access.strides[rows.axis].is_none());
                let most = if is_gather { GATHERED_ROWS } else { 8 };
                let count =
                    subject.context.machine.knobs.get(Knob::Rows).unwrap_or(if profile.cost > 12.0 { 1 } else { most });
                plan.because(format!("{count} rows at a time, so that their loads overlap"));
                vec![plan.tile(&rows.name, count, Tail::Loop).1]
            }
        };
        together.iter().for_each(|name| plan.unroll(name, i64::MAX));
        plan.because("whole rows are read in order, into results that stay in the cache");
        let (_, columns) = plan.tile(&lanes.name, width, Tail::Loop);
        reduced = plan.reduction_names();
        reduced.retain(|name| !together.contains(name));
        follow_memory(subject, plan, lanes, &mut reduced);
        reduced.extend([columns.clone()].into_iter().chain(together));
        plan.put_innermost(&reduced);
        plan.vectorize(&columns, lanes_for(subject, ACCUMULATORS / 2));
    }
    block_long_sums(subject, plan);
}

/// Moves a spatial loop that lies between reduced ones in memory to its place among them, in `order`. Further out, it
/// would break off every stream after each of its results.
fn follow_memory(subject: &StageView, plan: &mut Plan, lanes: &PlannedLoop, order: &mut Vec<String>) {
    let accesses = &subject.profile.accesses;
    let is_other = |own: &&PlannedLoop| !own.is_reduction && own.axis != lanes.axis && own.extent > 1 && !own.is_serial;
    let Some(kept) = plan.open().iter().rfind(is_other).cloned() else { return };
    let is_outside = |name: &&String| {
        let own = &plan.loops[plan.position(name)];
        let is_further = |access: &Access| {
            access.moves(kept.axis)
                && access.strides[kept.axis].zip(access.strides[own.axis]).is_some_and(|(a, b)| a.abs() < b.abs())
        };
        own.is_reduction && accesses.iter().any(is_further)
    };
    let outside = order.iter().take_while(is_outside).count();
    let threads = subject.context.machine.threads;
    // The results in use must stay in the cache, and with threads the rest of the loop must give each some tasks.
    let count = (CACHE_BYTES as i64 / 4 / (lanes.extent * subject.profile.widest)).min(kept.extent / (2 * threads - 1));
    if outside > 0 && count > 1 {
        order.insert(outside, plan.tile(&kept.name, count, Tail::Loop).1);
    }
}

/// Whether rounding errors pile up from step to step.
pub fn is_float_sum(subject: &StageView) -> bool {
    subject.reduction().is_some_and(|reduction| is_f32_sum(reduction, &subject.context.pipeline.exprs))
}

/// Cuts a long sum into blocks, and those into blocks, so that no total grows far beyond what is added to it.
pub fn block_long_sums(subject: &StageView, plan: &mut Plan) {
    if is_float_sum(subject) {
        block_chains(subject, plan, LONGEST_CHAIN, plan.loops.len());
    }
}

/// The same, for the reduction loops before position `end`.
pub fn block_chains(subject: &StageView, plan: &mut Plan, longest: i64, end: usize) {
    let (mut chain, mut position) = (1, end);
    while let Some(found) = plan.loops[..position].iter().rposition(|own| own.is_reduction) {
        let own = plan.loops[found].clone();
        if own.steps() * chain <= longest {
            (chain, position) = (chain * own.steps(), found);
            continue;
        }
        plan.because(format!("partial sums of at most {longest} steps keep the rounding error small"));
        let at = match longest / chain {
            1 => own.name,
            steps => plan.split(&own.name, steps * own.lanes, Tail::Loop)[0].clone(),
        };
        let cache = subject.cache_name(plan, &subject.scheduled.stage.name, "_part");
        plan.push(Directive::CacheWrite { cache, at: Some(at) });
        (chain, position) = (1, found + 1);
    }
}

/// Makes the stage a scatter or a scan if its condition allows, and gives it as that leaves it.
pub fn one_pass(context: &mut Context, id: StageId, plan: &mut Plan) -> Option<Scheduled> {
    let mut result: Option<Scheduled> = None;
    for own in plan.open().to_vec().into_iter().filter(|own| !own.is_reduction && own.extent > 1) {
        if !context.may_be_one_pass(id, own.axis) {
            continue;
        }
        let before = result.as_ref().unwrap_or(&context.pipeline.stages[id.0]);
        let (mut scattered, mut scanned) = (before.clone(), before.clone());
        if scattered.scatter(&mut context.pipeline.exprs, &own.name).is_ok() {
            plan.because("each element goes straight to the result that its key names")
                .push(Directive::Scatter(own.name.clone()));
            result = Some(scattered);
        } else if scanned.scan(&mut context.pipeline.exprs, &own.name).is_ok() {
            plan.because("each result carries on from the one before").push(Directive::Scan(own.name.clone()));
            plan.get(&own.name).is_serial = true;
            result = Some(scanned);
        }
        if let Some(result) = &result {
            plan.reserved.extend(plan.loops.iter().map(|own| own.name.clone()));
            plan.loops.retain(|own| result.loops.find(&own.name).is_ok());
        }
    }
    result
}

/// Gives the lanes to a kept axis along which a scatter's keys stay the same.
pub fn around_one_pass(subject: &StageView, plan: &mut Plan, one_pass: &Scheduled) {
    let (exprs, profile) = (&subject.context.pipeline.exprs, &subject.profile);
    let last = plan.open().iter().rfind(|own| !own.is_reduction && own.extent > 1).cloned();
    let suits = |own: &PlannedLoop| {
        let var = subject.scheduled.stage.axes[own.axis].var;
        !own.is_serial
            && subject.store_cost(own.axis) == 1.0
            && one_pass.keys.iter().all(|(_, key)| !exprs.index_uses(key, var))
            && profile.accesses.iter().all(|access| access.lane_cost(own.axis) <= 1.0)
    };
    if let Some(lanes) = last.filter(suits) {
        plan.because(format!("whole rows along {} move together", lanes.name));
        if !one_pass.keys.is_empty() {
            plan.put_innermost(std::slice::from_ref(&lanes.name));
        }
        plan.vectorize(&lanes.name, 4 * profile.vector().min(MAX_LANES / 4));
    } else if let Some(innermost) = plan.reduction_names().pop().filter(|_| profile.nodes.len() <= 24) {
        plan.because("the step is small beside the loop's own work").unroll(&innermost, 4);
    }
}
