//! Says a candidate as directives, each with its reason.
//!
//! A loop of the candidate's tile is made by a `split`, unless the loop over those tiles is the innermost one. That
//! loop can take the mark itself, which gives the same code from fewer directives:
//!
//! ```text
//! 16 lanes along j, tiles in the order i, j         vectorize(j, 16)
//! 16 lanes along j, tiles in the order j, i         split(j, jo, ji, 16); reorder(jo, i, ji); vectorize(ji)
//! ```

use super::candidate::{Candidate, Level, Loop, LoopNest, Problem};
use super::fusion::Group;
use super::plan::{Plan, fresh};
use crate::schedule::{Directive, LoopKind, Pipeline};

pub struct Writer<'a> {
    pub pipeline: &'a Pipeline,
    pub stage: &'a str,
    pub problem: &'a Problem<'a>,
    pub nest: &'a LoopNest,
    pub plan: Plan,
    /// By axis, the name of its loop before it is tiled.
    axis_names: Vec<String>,
    /// The name of each loop of the nest. Several have the same name if one loop of the stage stands for them.
    names: Vec<String>,
}

impl<'a> Writer<'a> {
    pub fn new(
        pipeline: &'a Pipeline,
        stage: &'a str,
        problem: &'a Problem,
        nest: &'a LoopNest,
        plan: Plan,
    ) -> Writer<'a> {
        let axis_names = problem.statement.axes.iter().map(|axis| axis.name.clone()).collect();
        Writer { pipeline, stage, problem, nest, plan, axis_names, names: Vec::new() }
    }

    /// `strips` is the group whose consumer this stage is.
    pub fn write_loops(&mut self, strips: Option<&Group>) {
        self.names = self.nest.loops.iter().map(|planned| self.axis_names[planned.axis].clone()).collect();
        if let Some(group) = strips.filter(|group| group.rows > 1) {
            let whole = std::mem::replace(&mut self.names[group.depth - 1], group.strip_name.clone());
            let reason = format!("strips of {} rows, in which the stages that it reads are computed", group.rows);
            self.plan.because(reason).split_as(&whole, [group.strip_name.clone(), whole.clone()], group.rows);
        }
        for strip in self.nest.loops[..self.nest.start].iter().filter(|_| self.problem.is_producer) {
            let extent = self.region_extent(strip.axis);
            let planned = self.plan.get(&self.axis_names[strip.axis]);
            (planned.extent, planned.open_up_to) = (extent, None);
        }
        self.fuse_flat_axes();
        for axis in self.problem.open_axes() {
            self.split_into_tiles(axis);
        }
        for (depth, blocks) in self.nest.loops.iter().enumerate().filter(|(_, blocks)| blocks.level == Level::Block) {
            let (tiles, name) = (self.names[depth].clone(), &self.axis_names[blocks.axis]);
            self.names[depth] = self.plan.fresh(name, "b");
            let tiling = self.nest.tilings[blocks.axis];
            let factor = if self.nest.stays_whole(blocks.axis) {
                tiling.block * tiling.size()
            } else {
                tiling.block * self.steps_in_tile_loop(blocks.axis)
            };
            self.plan.because(format!(
                "{} values of {name} at a time, so that what they read stays in the cache",
                blocks.step as i64
            ));
            self.plan.split_as(&tiles, [self.names[depth].clone(), tiles.clone()], factor);
        }
        self.reorder();
        self.mark_tile();
    }

    /// The extent of an axis in one strip, before any other was fused with it.
    fn region_extent(&self, axis: usize) -> i64 {
        let (last, axes) = (self.problem.fused_into(axis), &self.problem.statement.axes);
        self.problem.extents[last] / axes[axis + 1..=last].iter().map(|inner| inner.extent).product::<i64>()
    }

    fn fuse_flat_axes(&mut self) {
        for outer in (0..self.axis_names.len()).rev().filter(|&outer| self.problem.flattened >> outer & 1 == 1) {
            let fused =
                self.plan.because("short rows that lie end to end make one long loop").fuse(&self.axis_names[outer]);
            let inner = self.axis_names[outer + 1].clone();
            self.axis_names[outer].clone_from(&inner);
            let names = self.axis_names.iter_mut().chain(&mut self.names[self.nest.start..]);
            names.filter(|name| **name == inner).for_each(|name| name.clone_from(&fused));
        }
    }

    /// How many iterations of the loop over an axis's tiles make one tile, since that loop may be unrolled itself.
    fn steps_in_tile_loop(&self, axis: usize) -> i64 {
        let tiling = self.nest.tilings[axis];
        if tiling.lanes > 1 { tiling.unroll } else { 1 }
    }

    fn rename(&mut self, axis: usize, levels: &[Level], name: &str) {
        for (found, planned) in self.names.iter_mut().zip(&self.nest.loops) {
            if planned.axis == axis && levels.contains(&planned.level) {
                *found = name.into();
            }
        }
    }

    fn split_into_tiles(&mut self, axis: usize) {
        let (tiling, extent) = (self.nest.tilings[axis], self.problem.extents[axis]);
        let (mut name, mut factor) = (self.axis_names[axis].clone(), tiling.size());
        if tiling.is_streamed {
            self.plan.because(self.reason_to_unroll(axis));
            let [streams, within] = self.plan.split(&name, tiling.stream_length(extent));
            self.rename(axis, &[Level::Unrolled], &streams);
            self.rename(axis, &[Level::Tile, Level::Lanes], &within);
            name = within;
        }
        if tiling.lanes > 1 || tiling.is_streamed {
            factor = tiling.lanes;
        }
        if factor > 1 && !self.problem.fits(axis, factor) && !self.nest.stays_whole(axis) {
            self.plan.because(if tiling.lanes > 1 { self.reason_to_vectorize() } else { self.reason_to_unroll(axis) });
            let [outer, inner] = self.plan.split(&name, factor);
            if self.has_padded_tail(axis) {
                self.plan.pad_last_split();
            }
            self.rename(axis, &[Level::Block, Level::Tile], &outer);
            self.rename(axis, &[if tiling.lanes > 1 { Level::Lanes } else { Level::Unrolled }], &inner);
            if tiling.lanes > 1 && !tiling.is_streamed {
                self.rename(axis, &[Level::Unrolled], &outer);
            }
        }
    }

    /// Whether the last tile along an open axis is computed in full. Its idle lanes are known only at run time, and a
    /// mask on them would rule out dot products. Padding is free where all that the steps read along it is packed.
    fn has_padded_tail(&self, axis: usize) -> bool {
        let (problem, nest) = (self.problem, self.nest);
        let has_lanes = |axis: usize, kind| problem.kind(axis) == kind && nest.tilings[axis].lanes > 1;
        let Some(summed) = problem.open_axes().find(|&other| has_lanes(other, LoopKind::Reduction)) else {
            return false;
        };
        let mut operands = problem.statement.operands.iter().zip(&nest.packs);
        problem.is_resizable(axis)
            && has_lanes(axis, LoopKind::Spatial)
            && operands.all(|(operand, pack)| pack.is_some() || !(operand.moves(axis) && operand.moves(summed)))
    }

    fn reorder(&mut self) {
        let (nest, problem) = (self.nest, self.problem);
        let mut order: Vec<(usize, String)> = Vec::new();
        for (planned, name) in nest.loops.iter().zip(&self.names).skip(nest.start) {
            if order.iter().all(|(_, placed)| placed != name) {
                order.push((planned.axis, name.clone()));
            }
        }
        // A reduction loop of one iteration must neither begin the reduction early nor leave its place in the order.
        let is_reduction = |axis: usize| problem.kind(axis) == LoopKind::Reduction;
        let is_single =
            |&axis: &usize| is_reduction(axis) && problem.fits(axis, 1) && problem.flattened >> axis & 1 == 0;
        for axis in (0..problem.extents.len()).filter(is_single) {
            let later = order.iter().position(|&(other, _)| is_reduction(other) && other > axis);
            let after = order.iter().rposition(|&(other, _)| problem.kind(other) != LoopKind::Spatial);
            order.insert(
                later.or(after.map(|after| after + 1)).unwrap_or(order.len()),
                (axis, self.axis_names[axis].clone()),
            );
        }
        let is_rows = |part: &Loop| part.level == Level::Unrolled && !is_reduction(part.axis);
        self.plan.because(match nest.serial().last() {
            Some(innermost) if is_reduction(innermost.axis) && nest.tile().iter().any(is_rows) => {
                "the reduction runs inside the tiles, and outside their rows and lanes"
            }
            Some(innermost) if is_reduction(innermost.axis) => "the results stay in registers while the reduction runs",
            _ if nest.serial().iter().any(|serial| is_reduction(serial.axis)) => {
                "whole rows are read in order, into results that stay in the cache"
            }
            _ => "this order misses the cache least, and has the tile innermost",
        });
        let tile = order.iter().skip_while(|(_, name)| !self.names[nest.tile_depth..].contains(name)).count();
        self.plan.put_innermost(&order.into_iter().map(|(_, name)| name).collect::<Vec<_>>(), tile);
    }

    fn mark_tile(&mut self) {
        let parts = || self.nest.tile().iter().zip(&self.names[self.nest.tile_depth..]);
        for (part, name) in parts().filter(|(part, _)| part.level == Level::Lanes) {
            let reason = self.reason_to_vectorize();
            self.plan.because(reason).vectorize(name, part.trips as i64);
        }
        for (part, name) in parts().rev().filter(|(part, _)| part.level == Level::Unrolled) {
            let reason = self.reason_to_unroll(part.axis);
            self.plan.because(reason).unroll(name, part.trips as i64);
        }
    }

    /// The reason for a tile whose rows and lanes are both spatial, and which a reduction runs through.
    fn register_tile(&self) -> Option<String> {
        let is_spatial = |part: &&Loop| self.problem.kind(part.axis) == LoopKind::Spatial;
        let (lanes, rows) = (self.nest.lanes().iter().find(is_spatial)?, self.nest.tile().iter().find(is_spatial)?);
        let reduces = self.problem.kind(self.nest.serial().last()?.axis) == LoopKind::Reduction;
        let (height, width) = (rows.trips as i64, lanes.trips as i64);
        (reduces && rows.level == Level::Unrolled).then(|| {
            format!(
                "{height} by {width}: its sums fit the registers, and each load serves a whole row or column of them"
            )
        })
    }

    fn reason_to_vectorize(&self) -> String {
        let part = |lanes: &Loop| {
            (lanes.trips as i64, &self.axis_names[lanes.axis], self.problem.kind(lanes.axis) == LoopKind::Reduction)
        };
        let statement = self.problem.statement;
        let are_in_order = self.nest.lanes().iter().any(|lanes| statement.has_lanes_in_order(lanes.axis));
        match self.nest.lanes().iter().map(part).collect::<Vec<_>>()[..] {
            [(count, _, true)] if are_in_order => format!("{count} keys and values are worked out at once"),
            [(count, name, false)] if are_in_order => {
                format!("{count} results along {name} wait for the earlier ones only once")
            }
            [_, (terms, name, true)] => format!("one dot product adds {terms} steps along {name} in each lane"),
            [(count, outer, _), (_, inner, _)] => {
                format!("{inner} is short, so {count} values of {outer} share a step")
            }
            [(count, name, true)] => {
                format!("{count} partial results along {name}, so that no step waits for the one before")
            }
            [(count, name, _), ..] => self
                .register_tile()
                .unwrap_or_else(|| format!("{count} lanes along {name}, where loads and stores cost least")),
            [] => unreachable!("it is asked only of a loop with lanes"),
        }
    }

    fn reason_to_unroll(&self, axis: usize) -> String {
        let (tiling, name) = (self.nest.tilings[axis], &self.axis_names[axis]);
        let count = tiling.unroll;
        match (self.problem.kind(axis), self.register_tile()) {
            _ if tiling.is_streamed => format!("{count} streams that lie far apart keep more loads in flight"),
            (LoopKind::Spatial, Some(reason)) => reason,
            (LoopKind::Spatial, _) => format!("{count} values of {name} at once share their loads and their work"),
            _ if self.problem.fits(axis, count) => "the reduction is short enough to write out".into(),
            _ => "several steps to a pass, so that the loop itself costs little".into(),
        }
    }

    /// A name for a cache that no stage has.
    pub fn cache_name(&self, base: &str, suffix: &str) -> String {
        let is_planned = |name: &str| {
            let mut directives = self.plan.steps.iter().map(|step| &step.directive);
            directives.any(|directive| matches!(directive, Directive::CacheRead { cache, .. } | Directive::CacheWrite { cache, .. } if cache == name))
        };
        let is_taken = |name: &str| self.pipeline.target(name).is_some() || is_planned(name);
        let plain = fresh(base, suffix, &is_planned);
        if is_taken(&plain) { fresh(&format!("{}_{base}", self.stage), suffix, &is_taken) } else { plain }
    }

    pub fn write_packs(&mut self) {
        for (position, operand) in self.problem.statement.operands.iter().enumerate() {
            let (Some(depth), Some(packable)) = (self.nest.packs[position], &operand.packable) else { continue };
            let source = self.pipeline.tensors[operand.tensor.0].name.clone();
            let first = if self.problem.is_producer { self.nest.start } else { 0 };
            let at = (depth > first).then(|| self.names[depth - 1].clone());
            let using = packable.using.map(|axis| {
                let is_along = |part: &Loop| part.axis == self.problem.fused_into(axis) && part.level != Level::Strip;
                let innermost = self.nest.loops.iter().rposition(is_along);
                innermost.map_or(&self.axis_names[axis], |depth| &self.names[depth]).clone()
            });
            let when = if self.problem.is_prepared(position) { ", once for all runs" } else { "" };
            let cache = self.cache_name(&source, "p");
            self.plan.because(match packable.has_border {
                true => format!("a copy of {source} with its border filled in leaves no condition in the loops"),
                false => format!("{source} is packed in the order in which the loops read it{when}"),
            });
            self.plan.push(Directive::CacheRead { source, cache, at, using });
        }
    }

    /// Shares the loop at `depth` among threads.
    pub fn write_parallel(&mut self, depth: Option<usize>) {
        let Some(depth) = depth else { return };
        if self.problem.kind(self.nest.loops[depth].axis) == LoopKind::Spatial {
            let tasks = self.plan.get(&self.names[depth]).steps();
            self.plan.because(format!("{tasks} independent iterations, and enough work to pay for waking the threads"));
            return self.plan.push(Directive::Parallel(self.names[depth].clone()));
        }
        // A long sum's blocks have split the loop since.
        let serial = self.plan.loops.iter().filter(|planned| planned.is_reduction && !planned.is_unrolled);
        let shared =
            serial.clone().find(|planned| planned.steps() >= 2 * self.problem.threads).or(serial.clone().next());
        if let Some(name) = shared.map(|planned| planned.name.clone()) {
            self.plan
                .because("there are few results, so threads take blocks of the reduction")
                .push(Directive::Parallel(name));
        }
    }
}

/// A candidate in a few words.
pub fn describe(pipeline: &Pipeline, problem: &Problem, candidate: &Candidate) -> String {
    let mut parts = Vec::new();
    for axis in problem.open_axes() {
        let (tiling, name) =
            (candidate.tilings[axis].fitted(problem.extents[axis]), &problem.statement.axes[axis].name);
        if tiling.lanes > 1 {
            parts.insert(0, format!("{} lanes along {name}", tiling.lanes));
        } else if tiling.unroll > 1 && problem.kind(axis) == LoopKind::Spatial {
            parts.push(format!("{} values of {name} at once", tiling.unroll));
        }
    }
    let packed = problem.statement.operands.iter().zip(&candidate.packs).filter(|(_, pack)| pack.is_some());
    parts.extend(packed.map(|(operand, _)| format!("{} packed", pipeline.tensors[operand.tensor.0].name)));
    if parts.is_empty() { "no lanes".into() } else { parts.join(" and ") }
}
