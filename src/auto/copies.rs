//! Loops for the copy into or out of a cache.

use super::Context;
use super::fusion::FusedRegion;
use super::maps::{LINE_WORDS, TURNED_ROWS};
use super::plan::{Plan, PlannedLoop};
use super::profile::{Stride, VECTOR_BYTES, collides, stride};
use super::threads::WORTH_SHARING;
use crate::ir::{Exprs, Index, StageId, Var};
use crate::schedule::{Cache, CacheDimension, Directive, Domain, MAX_LANES, ScheduleStep, Unroll};
use crate::support::sorting::Order;

pub fn loops_for(context: &Context, id: StageId, cache: &Cache, frame: &FusedRegion) -> Vec<ScheduleStep> {
    let (pipeline, scheduled) = (&context.pipeline, &context.pipeline.stages[id.0]);
    let mut extents = scheduled.root_extents();
    if frame.is_guest && frame.extents.len() == extents.len() {
        extents.clone_from(&frame.extents);
    }
    // The variables only serve to measure strides, and must not meet the stage's own.
    let mut scratch = Exprs::default();
    let mut new_var = |name: &str, extent: i64| {
        let var = scratch.var(name, extent);
        Var { id: u32::MAX - var.id, ..var }
    };
    let Ok(domain) = Domain::new(&scheduled.loops, &extents, &mut new_var) else { return Vec::new() };
    let shape = cache.source().map_or(&[][..], |source| &pipeline.tensors[source.0].shape);
    let own = |(axis, (dimension, name)): (usize, (&CacheDimension, &str))| {
        let extent = match *dimension {
            CacheDimension::Loop(dim) => domain.extents[dim],
            CacheDimension::Stretch(axis) => shape[axis],
        };
        PlannedLoop { name: name.into(), extent, axis, is_reduction: false, lanes: 1, is_serial: false }
    };
    let mut plan = Plan::new(cache.dimensions.iter().zip(cache.loops.names()).enumerate().map(own).collect());
    let (Some(source), Some(&load)) = (cache.source(), scheduled.cached_loads(&pipeline.exprs, cache).first()) else {
        plan.because("as in the loops that filled it");
        for (own, dimension) in plan.loops.clone().iter().zip(&cache.dimensions) {
            let CacheDimension::Loop(dim) = *dimension else { continue };
            let marks = scheduled.loops.dims[dim].marks;
            plan.vectorize(&own.name, marks.lanes(own.extent).unwrap_or(1));
            if marks.unroll == Unroll::Full {
                plan.unroll(&own.name, MAX_LANES);
            }
        }
        return plan.steps;
    };

    let values = scheduled.stage.all_axes().zip(&scheduled.loops.roots);
    let flat = values.fold(Index::flatten(pipeline.exprs.node(load).indices(), shape), |flat, (axis, &root)| {
        flat.with(axis.var, &domain.values[root])
    });
    let step = |own: &PlannedLoop| -> Stride {
        match cache.dimensions[own.axis] {
            CacheDimension::Loop(dim) => stride(&pipeline.exprs, &flat, domain.values[dim].as_var()?),
            CacheDimension::Stretch(axis) => Some(shape[axis + 1..].iter().product()),
        }
    };
    let Some(lanes) = plan.loops.last().cloned() else { return plan.steps };
    let bytes = pipeline.tensors[source.0].dtype.bytes() as i64;
    let mut others: Vec<PlannedLoop> = plan.loops[..plan.loops.len() - 1].to_vec();
    others.order_by(|own| std::cmp::Reverse(step(own).map_or(i64::MAX, i64::abs)));
    let is_colliding_block = |across: &&PlannedLoop| {
        step(across) == Some(1) && collides(step(&lanes), bytes) && [across.extent, lanes.extent] == [LINE_WORDS; 2]
    };
    if let Some(across) = others.last().filter(is_colliding_block) {
        plan.because(format!("{TURNED_ROWS} whole cache lines at once turn in registers"));
        plan.put_innermost(&[lanes.name.clone(), across.name.clone()]);
        plan.vectorize(&lanes.name, TURNED_ROWS);
        plan.unroll(&across.name, LINE_WORDS);
        return plan.steps;
    }
    plan.because("the copy reads its source in order, in lanes");
    plan.put_innermost(&others.iter().chain([&lanes]).map(|own| own.name.clone()).collect::<Vec<_>>());
    plan.vectorize(&lanes.name, (4 * VECTOR_BYTES / bytes).min(MAX_LANES));
    if let Some(across) = others.last().filter(|own| step(own) == Some(1) && step(&lanes) != Some(1)) {
        plan.because("four rows at once turn in registers").unroll(&across.name, 4);
    }
    let elements: f64 = plan.loops.iter().map(|own| own.extent as f64).product();
    let is_worth_sharing =
        context.machine.threads > 1 && cache.at.is_none() && !frame.is_guest && 8.0 * elements >= WORTH_SHARING;
    if let Some(outermost) = plan
        .loops
        .iter()
        .find(|own| own.steps() >= 4 && !own.is_serial)
        .filter(|_| is_worth_sharing && !context.is_fixed_tensor(source))
    {
        let name = outermost.name.clone();
        plan.because("the copy is large enough to share").push(Directive::Parallel(name));
    }
    plan.steps
}
