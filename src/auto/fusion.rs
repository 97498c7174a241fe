//! Which stages to compute a few rows at a time, inside the loops of a later one.

use rustc_hash::FxHashMap;

use super::knobs::Knob;
use super::plan::fresh;
use super::profile::{Access, Profile, stride};
use super::{Context, Freedom};
use crate::ir::{Atom, ExprId, Index, IndexOp, Node, StageId};
use crate::schedule::{Directive, Placement};
use crate::support::sorting::Order;

const MAX_GUESTS: usize = 16;
/// With less than this between them, stages meet in the first-level cache anyway.
const SMALL_BYTES: f64 = 16_384.0;
/// What the second-level cache can be counted on to hold.
pub const CACHE_BYTES: f64 = 262_144.0;
/// Rows that neighbouring strips may both compute.
const WIDEST_HALO: i64 = 8;

/// The part of a stage that is computed at a time.
#[derive(Clone, Debug, Default)]
pub struct FusedRegion {
    /// By axis, the reduction's included.
    pub extents: Vec<i64>,
    /// It is computed inside another stage's loops.
    pub is_guest: bool,
    /// If that is the work of fusion, the other stage and its loop.
    pub site: Option<(StageId, String)>,
    /// For a stage with guests.
    pub strip: Option<Strip>,
}

/// The first `depth` axes stay outermost, and the last of them is taken `rows` at a time.
#[derive(Clone, Debug)]
pub struct Strip {
    pub depth: usize,
    pub rows: i64,
    /// The loop over strips.
    pub name: String,
    /// Instructions for the host and its guests.
    pub work: f64,
}

/// How a stage follows its host: for each of the host's first axes, its own axis and the rows that it reads beyond.
type Alignment = Vec<(usize, i64)>;

impl Context {
    pub(super) fn choose_fusion(&mut self) -> Vec<FusedRegion> {
        let whole = |id: usize| FusedRegion {
            extents: self.pipeline.stages[id].root_extents(),
            is_guest: !self.steps[id].is_empty(),
            site: None,
            strip: None,
        };
        let mut frames: Vec<FusedRegion> = (0..self.pipeline.stages.len()).map(whole).collect();
        if self.machine.knobs.get(Knob::Strip) == Some(0) {
            return frames;
        }
        let consumers = self.consumers();
        let mut ranks = vec![0; self.order.len()];
        self.order.iter().enumerate().for_each(|(rank, id)| ranks[id.0] = rank);
        for host in self.order.clone().into_iter().rev() {
            if self.may_fuse(host) && !self.pipeline.stages[host.0].stage.axes.is_empty() {
                let guests = self.possible_guests(host, &consumers, &ranks);
                self.fuse(host, guests, &consumers, &mut frames);
            }
        }
        frames
    }

    fn may_fuse(&self, id: StageId) -> bool {
        self.is_free[id.0] && self.freedom[id.0] == Freedom::Full && self.steps[id.0].is_empty()
    }

    /// The stages that only the host and each other read, and whose rows follow the host's. Consumers come first.
    fn possible_guests(&self, host: StageId, consumers: &[Vec<StageId>], ranks: &[usize]) -> Vec<(StageId, Alignment)> {
        let pipeline = &self.pipeline;
        let own: Alignment = (0..self.one_pass_free_axes(host)).map(|axis| (axis, 0)).collect();
        let (mut members, mut waiting) = (vec![(host, own)], Vec::new());
        let mut expanded = 0;
        // Each try reads all of the host.
        for _ in 0..4 * MAX_GUESTS {
            if members.len() > MAX_GUESTS {
                break;
            }
            for (member, _) in &members[expanded..] {
                let sources = pipeline.stages[member.0].sources(&pipeline.exprs);
                waiting.extend(
                    sources
                        .into_iter()
                        .filter_map(|source| pipeline.producer(source))
                        .filter(|producer| producer != member),
                );
            }
            expanded = members.len();
            waiting.order_by(|id| ranks[id.0]);
            waiting.dedup();
            let Some(next) = waiting.pop() else { break };
            let is_movable =
                self.may_fuse(next) && !pipeline.is_output(next) && self.is_fixed[next.0] == self.is_fixed[host.0];
            let alignment = is_movable.then(|| self.alignment(next, &consumers[next.0], &members)).flatten();
            members.extend(alignment.filter(|alignment| !alignment.is_empty()).map(|alignment| (next, alignment)));
        }
        members.split_off(1)
    }

    /// How many of a stage's first axes its mask leaves alone. A later one may become a scatter or a scan.
    fn one_pass_free_axes(&self, id: StageId) -> usize {
        let stage = &self.pipeline.stages[id.0].stage;
        (0..stage.axes.len()).find(|&axis| self.may_be_one_pass(id, axis)).unwrap_or(stage.axes.len())
    }

    pub(super) fn may_be_one_pass(&self, id: StageId, axis: usize) -> bool {
        let (stage, exprs) = (&self.pipeline.stages[id.0].stage, &self.pipeline.exprs);
        let uses_it = |&id: &ExprId| exprs.uses(id, stage.axes[axis].var);
        stage
            .reduction
            .as_ref()
            .is_some_and(|reduction| reduction.mask.iter().any(uses_it) && !reduction.step.iter().any(uses_it))
    }

    fn alignment(&self, id: StageId, readers: &[StageId], members: &[(StageId, Alignment)]) -> Option<Alignment> {
        let (pipeline, exprs) = (&self.pipeline, &self.pipeline.exprs);
        // For each of the host's axes: the stage's axis, and the least and the greatest offset at which it is read.
        let mut found: Option<Vec<(usize, i64, i64)>> = None;
        for reader in readers {
            let (_, follows) = members.iter().find(|member| member.0 == *reader)?;
            let stage = &pipeline.stages[reader.0].stage;
            for load in exprs.reachable(&pipeline.stages[reader.0].all_exprs()) {
                let Node::Load(tensor, subscripts) = exprs.node(load) else { continue };
                if pipeline.producer(*tensor) != Some(id) {
                    continue;
                }
                let follow = |&(reader_axis, halo): &(usize, i64)| {
                    let var = stage.axes[reader_axis].var;
                    let wraps = |atom: &Atom| matches!(atom, Atom::Compound(own) if matches!(own.op, IndexOp::Div | IndexOp::Mod));
                    let axis = subscripts.iter().position(|index| {
                        !index.has_data() && !index.any(&wraps) && stride(exprs, index, var) == Some(1)
                    })?;
                    let offset = subscripts[axis].clone() - &Index::from(var);
                    Some((axis, offset.lower_bound(), offset.upper_bound() + halo))
                        .filter(|_| !self.may_be_one_pass(id, axis))
                };
                let own = follows.iter().map_while(follow);
                found = Some(match found {
                    None => own.collect(),
                    Some(before) => own
                        .zip(before)
                        .map_while(|(a, b)| (a.0 == b.0).then_some((a.0, a.1.min(b.1), a.2.max(b.2))))
                        .collect(),
                });
            }
        }
        let mut alignment: Alignment = Vec::new();
        for (axis, least, greatest) in found? {
            // Only the axis that is taken in strips can have a halo, so none may follow it.
            if greatest - least > WIDEST_HALO || alignment.iter().any(|before| before.0 == axis || before.1 > 0) {
                break;
            }
            alignment.push((axis, greatest - least));
        }
        Some(alignment)
    }

    fn fuse(
        &mut self,
        host: StageId,
        guests: Vec<(StageId, Alignment)>,
        consumers: &[Vec<StageId>],
        frames: &mut [FusedRegion],
    ) {
        let pipeline = &self.pipeline;
        let stage = &pipeline.stages[host.0].stage;
        let Some(deepest) = guests.iter().map(|guest| guest.1.len()).max() else { return };
        let bytes = |id: StageId| {
            pipeline.stages[id.0]
                .stage
                .results
                .iter()
                .map(|result| pipeline.tensors[result.0.0].bytes() as f64)
                .sum::<f64>()
        };
        let points =
            |id: StageId| pipeline.stages[id.0].stage.all_axes().map(|axis| axis.extent as f64).product::<f64>();
        let rows_at = |depth: usize| stage.axes[..depth].iter().map(|axis| axis.extent as f64).product::<f64>();
        let stored: f64 = guests.iter().map(|guest| bytes(guest.0)).sum();
        // The last axis is left to the lanes, unless one row of it is already too much to hold.
        let holds = |depth: usize| {
            stored / rows_at(depth) <= if depth + 1 == stage.axes.len() { CACHE_BYTES } else { SMALL_BYTES }
        };
        let depth = (1..deepest).find(|&depth| holds(depth)).unwrap_or(deepest);

        let mut members = vec![(host, (0..depth).map(|axis| (axis, 0)).collect::<Alignment>())];
        let mut profiles: FxHashMap<StageId, Profile> = FxHashMap::default();
        profiles.insert(host, Profile::new(pipeline, &pipeline.stages[host.0]));
        for (id, mut alignment) in guests {
            let depths = consumers[id.0]
                .iter()
                .map(|reader| members.iter().find(|member| member.0 == *reader).map_or(0, |member| member.1.len()));
            alignment.truncate(depths.min().unwrap_or(0));
            let profile = Profile::new(pipeline, &pipeline.stages[id.0]);
            // Further out than the strips it gets one row at a time, which must share nothing with the next.
            let is_too_thin = alignment.len() < depth
                && alignment.iter().any(|&(axis, halo)| halo > 0 || shared_bytes(self, id, &profile, axis) > 0.0);
            let has_needless_halo = alignment.iter().any(|own| own.1 > 0) && bytes(id) <= CACHE_BYTES;
            if !alignment.is_empty() && !is_too_thin && !has_needless_halo {
                profiles.insert(id, profile);
                members.push((id, alignment));
            }
        }
        let in_strips: Vec<(StageId, usize, i64)> =
            members.iter().filter_map(|(id, own)| own.get(depth - 1).map(|&(axis, halo)| (*id, axis, halo))).collect();
        let touched = in_strips.iter().map(|own| (points(own.0) * 4.0).max(bytes(own.0))).fold(0.0, f64::max);
        if in_strips.len() < 2 || touched <= SMALL_BYTES {
            return;
        }

        let shared =
            in_strips.iter().map(|&(id, axis, _)| shared_bytes(self, id, &profiles[&id], axis)).fold(0.0, f64::max);
        let halo = in_strips.iter().map(|own| own.2).max().unwrap_or(0);
        let (extent, row_bytes) = (stage.axes[depth - 1].extent, touched / rows_at(depth));
        let (mut rows, why) = if shared > 0.0 {
            // A last strip of another height would need a second copy of every stage's code.
            let are_tall = shared > CACHE_BYTES || halo > 0 || 64.0 * stored / rows_at(depth) <= CACHE_BYTES;
            let choices = if are_tall { [48, 64, 32] } else { [12, 18, 16] };
            (
                choices.into_iter().find(|rows| extent % rows == 0).unwrap_or(choices[0]),
                "enough for whole register tiles",
            )
        } else if halo > 0 {
            (32, "so that few are computed twice")
        } else if row_bytes >= 1024.0 {
            (1, "which stays in the cache")
        } else {
            (1 << ((SMALL_BYTES / row_bytes) as i64).clamp(1, 1024).ilog2(), "which stay in the cache")
        };
        while self.machine.threads > 1 && rows > 12 && rows_at(depth) < (4 * self.machine.threads * rows) as f64 {
            rows /= 2;
        }
        let rows = self.machine.knobs.get(Knob::Strip).unwrap_or(rows).min(extent).max(1);

        let names: Vec<String> = stage.all_axes().map(|axis| pipeline.exprs.var_name(axis.var).to_string()).collect();
        let name = if rows > 1 {
            fresh(&names[depth - 1], "s", &|name| names.iter().any(|own| own == name))
        } else {
            names[depth - 1].clone()
        };
        let work = members.iter().map(|(id, _)| points(*id) * (profiles[id].cost + 1.0)).sum();
        let host_name = stage.name.clone();
        for (id, alignment) in &members {
            for (level, &(axis, halo)) in alignment.iter().enumerate() {
                let extent = &mut frames[id.0].extents[axis];
                *extent = (*extent).min(if level + 1 == depth { rows + halo } else { 1 });
            }
            if *id != host {
                frames[id.0].is_guest = true;
                let (at, reason) = match alignment.len() {
                    own if own < depth => {
                        (names[own - 1].clone(), format!("each iteration of {} reads its own part", names[own - 1]))
                    }
                    _ if rows == 1 => (name.clone(), format!("one row at a time, {why}")),
                    _ => (name.clone(), format!("{rows} rows at a time, {why}")),
                };
                frames[id.0].site = Some((host, at.clone()));
                self.choose(*id, Directive::ComputeAt { stage: host_name.clone(), name: at }, reason);
            }
        }
        debug_assert_eq!(self.pipeline.stages[host.0].placement, Placement::Root);
        frames[host.0].strip = Some(Strip { depth, rows, name, work });
    }
}

/// The bytes that a reduction reads again for every row along an axis, if a register tile could share them.
fn shared_bytes(context: &Context, id: StageId, profile: &Profile, axis: usize) -> f64 {
    let stage = &context.pipeline.stages[id.0].stage;
    let (rank, extents) = (stage.axes.len(), context.pipeline.stages[id.0].root_extents());
    let is_shared = |access: &&Access| {
        !access.moves(axis)
            && (rank..extents.len()).any(|own| access.moves(own))
            && (0..rank).any(|own| access.moves(own) && extents[own] > 1)
    };
    let bytes = |access: &Access| {
        (axis + 1..extents.len()).filter(|&own| access.moves(own)).map(|own| extents[own] as f64).product::<f64>()
            * access.bytes as f64
    };
    profile.accesses.iter().filter(is_shared).map(bytes).sum()
}
