//! Fusion: which stages to compute a few rows at a time, inside the loops of a later one.
//!
//! If a consumer reads a producer row by row, the two can be computed together in *strips*, and the producer's rows are
//! then still in the cache when they are read. The price is shorter loops, and, where a row of the consumer reads
//! several of the producer, a *halo* of rows that neighbouring strips both compute.
//!
//! Each stage, from the outputs backward, gathers the producers whose rows follow its own. The model then rates those
//! stages for several heights of strip, and takes the height and the producers that gain most over storing them whole.

use super::Planner;
use super::alternatives::Question;
use super::candidate::{Level, Loop, Problem};
use super::cost::{Cost, footprint, level_holding, share_of_time};
use super::operand::slope;
use super::plan::fresh;
use super::search::{Rated, rate};
use super::statement::Statement;
use crate::ir::{Index, Node, StageId, TensorId};
use crate::machine::costs;
use crate::schedule::Directive;
use crate::support::sorting::Order;

const MAX_PRODUCERS: usize = 16;
/// The heights that are tried. The middle ones hold whole register tiles.
const STRIP_ROWS: [i64; 9] = [1, 4, 12, 16, 32, 48, 64, 256, 2048];
/// How many different shapes of a stage's loops are rated in each strip. The search is made only for the winner.
const RATED_SHAPES: usize = 3;

/// For each of the consumer's first axes, the axis of a stage that follows it, and that axis's halo.
type Alignment = Vec<(usize, i64)>;

#[derive(Clone)]
pub struct Member {
    pub stage: StageId,
    alignment: Alignment,
}

/// Stages that are computed together. The consumer's first `depth` axes stay outermost, and the last of them is taken
/// `rows` at a time.
#[derive(Clone)]
pub struct Group {
    /// The consumer, and then its producers, each after the stages that read it.
    pub members: Vec<Member>,
    pub depth: usize,
    pub rows: i64,
    /// The name of the loop over strips.
    pub strip_name: String,
    /// The bytes that one strip touches.
    bytes: f64,
    /// The depth of the loop that threads share, the share of the time that this leaves, and what it costs.
    pub parallel: Option<usize>,
    pub share_of_time: f64,
    pub thread_cost: f64,
}

impl Planner {
    pub(super) fn choose_fusion(&mut self, consumers: &[Vec<StageId>]) -> Vec<Group> {
        let mut ranks = vec![0; self.order.len()];
        self.order.iter().enumerate().for_each(|(rank, id)| ranks[id.0] = rank);
        let mut groups = Vec::new();
        for consumer in self.order.clone().into_iter().rev() {
            if self.is_movable(consumer) {
                let members = self.possible_members(consumer, consumers, &ranks);
                groups.extend(self.choose_group(&members, consumers));
            }
        }
        groups
    }

    /// A consumer, and the stages that only it and each other read, and whose rows follow its own.
    fn possible_members(&self, consumer: StageId, consumers: &[Vec<StageId>], ranks: &[usize]) -> Vec<Member> {
        // An axis of a scatter or a scan has to run whole.
        let rank = self.pipeline.stages[consumer.0].stage.axes.len();
        let free_axes = (0..rank).take_while(|&axis| !self.may_be_one_pass(consumer, axis));
        let mut members = vec![Member { stage: consumer, alignment: free_axes.map(|axis| (axis, 0)).collect() }];
        let mut waiting = self.producers(consumer);
        // Each try reads all of the consumer.
        for _ in 0..4 * MAX_PRODUCERS {
            waiting.order_by(|id| ranks[id.0]);
            waiting.dedup();
            let Some(next) = waiting.pop().filter(|_| members.len() <= MAX_PRODUCERS) else { break };
            let is_movable = self.is_movable(next)
                && !self.pipeline.is_output(next)
                && self.is_fixed[next.0] == self.is_fixed[consumer.0]
                && self.timing.can_join(&self.pipeline, next, consumer);
            let alignment = is_movable.then(|| self.alignment(next, &consumers[next.0], &members)).flatten();
            if let Some(alignment) = alignment.filter(|alignment| !alignment.is_empty()) {
                members.push(Member { stage: next, alignment });
                waiting.extend(self.producers(next));
            }
        }
        members
    }

    fn alignment(&self, id: StageId, readers: &[StageId], members: &[Member]) -> Option<Alignment> {
        let (pipeline, exprs) = (&self.pipeline, &self.pipeline.exprs);
        // For each of the consumer's axes: the stage's axis, and the least and the greatest offset at which it is read.
        let mut found: Option<Vec<(usize, i64, i64)>> = None;
        for &reader in readers {
            let member = members.iter().find(|member| member.stage == reader)?;
            let scheduled = &pipeline.stages[reader.0];
            for load in exprs.reachable(&scheduled.all_exprs()) {
                let Node::Load(tensor, subscripts) = exprs.node(load) else { continue };
                if pipeline.producer(*tensor) != Some(id) {
                    continue;
                }
                let follow = |&(reader_axis, halo): &(usize, i64)| {
                    let var = scheduled.stage.axes[reader_axis].var;
                    let axis = subscripts
                        .iter()
                        .position(|index| !index.has_data() && slope(&exprs.pinned(index), var, &mut |_| {}) == 1.0)?;
                    let offsets = exprs.extremes(&(subscripts[axis].clone() - &Index::from(var)));
                    let [least, most] = [offsets.lo, offsets.hi].map(|offset| offset.pinned().constant());
                    (!self.may_be_one_pass(id, axis)).then(|| (axis, least, most + halo))
                };
                let followed = member.alignment.iter().map_while(follow);
                let both = |(a, b): ((usize, i64, i64), (usize, i64, i64))| {
                    (a.0 == b.0).then_some((a.0, a.1.min(b.1), a.2.max(b.2)))
                };
                found = Some(match found {
                    None => followed.collect(),
                    Some(before) => followed.zip(before).map_while(both).collect(),
                });
            }
        }
        let mut alignment: Alignment = Vec::new();
        for (axis, lowest, highest) in found? {
            let is_most = 2 * (highest - lowest) >= pipeline.stages[id.0].stage.axes[axis].extent.value();
            // Only the axis that is taken in strips can have a halo, so none may follow it.
            if is_most || alignment.iter().any(|&(earlier, halo)| earlier == axis || halo > 0) {
                break;
            }
            alignment.push((axis, highest - lowest));
        }
        Some(alignment)
    }

    fn choose_group(&mut self, members: &[Member], consumers: &[Vec<StageId>]) -> Option<Group> {
        let consumer = members[0].stage;
        let deepest = members[1..].iter().map(|member| member.alignment.len()).max()?;
        let whole: Vec<f64> = members.iter().map(|member| self.whole_cost(member.stage)).collect();
        // Stages that meet in the first-level cache anyway have nothing to gain.
        let bytes: f64 =
            members.iter().map(|member| self.bytes(member.stage).max(4.0 * self.points(member.stage))).sum();
        if level_holding(&self.machine, bytes) == 0 {
            return None;
        }
        let (mut options, mut totals) = (vec![None], vec![whole.iter().sum::<f64>()]);
        for depth in 1..=deepest {
            let extent = self.pipeline.stages[consumer.0].stage.axes[depth - 1].extent.value();
            for rows in STRIP_ROWS.into_iter().filter(|&rows| rows < extent) {
                let mut group = self.group(members, consumers, depth, rows);
                let gains = self.gains(&mut group, &whole);
                let count = (2..=gains.len())
                    .max_by(|&a, &b| gains[a - 1].total_cmp(&gains[b - 1]))
                    .expect("there is a producer");
                let mut gain = gains[gains.len() - 1];
                if count < members.len() {
                    // The others had counted on finding in the cache what those that are left out have touched.
                    let mut smaller = self.group(&members[..count], consumers, depth, rows);
                    let of_smaller = self.gains(&mut smaller, &whole)[count - 1];
                    if of_smaller > gain {
                        (group, gain) = (smaller, of_smaller);
                    }
                }
                if group.members[1..].iter().any(|member| member.alignment.len() == depth) {
                    totals.push(totals[0] - gain);
                    options.push(Some(group));
                }
            }
        }
        let group = options.swap_remove(self.choices.choose(consumer, Question::Fusion, &totals))?;
        self.place_producers(&group);
        Some(group)
    }

    fn group(&self, members: &[Member], consumers: &[Vec<StageId>], depth: usize, rows: i64) -> Group {
        let consumer = &self.pipeline.stages[members[0].stage.0].stage;
        let names: Vec<&str> = consumer.all_axes().map(|axis| self.pipeline.exprs.var_name(axis.var)).collect();
        let strip_name = if rows > 1 {
            fresh(names[depth - 1], "s", &|name| names.contains(&name))
        } else {
            names[depth - 1].into()
        };
        let members = members.to_vec();
        let mut group = Group {
            members,
            depth,
            rows,
            strip_name,
            bytes: 0.0,
            parallel: None,
            share_of_time: 1.0,
            thread_cost: 0.0,
        };
        let mut touched: Vec<(TensorId, f64)> = Vec::new();
        for position in 0..group.members.len() {
            // A producer cannot be computed further in than a stage that reads it.
            let readers = &consumers[group.members[position].stage.0];
            let depths = group.members[..position].iter().filter(|member| readers.contains(&member.stage));
            let reach = depths.map(|member| member.alignment.len()).fold(depth, usize::min);
            group.members[position].alignment.truncate(reach);
            let statement = self.statement_of(&group.members[position]);
            let extents = group.extents(position, statement);
            for operand in &statement.operands {
                let bytes = footprint(operand, &extents);
                match touched.iter_mut().find(|(tensor, _)| *tensor == operand.tensor) {
                    Some((_, known)) => *known = known.max(bytes),
                    None => touched.push((operand.tensor, bytes)),
                }
            }
        }
        Group { bytes: touched.iter().map(|(_, bytes)| bytes).sum(), ..group }
    }

    fn statement_of(&self, member: &Member) -> &Statement {
        &self.solutions[member.stage.0].as_ref().expect("the members have been rated whole").statement
    }

    /// For each member, what fusing it and those before it gains over the costs `whole`.
    fn gains(&self, group: &mut Group, whole: &[f64]) -> Vec<f64> {
        let mut fused: Vec<Cost> =
            (0..group.members.len()).map(|position| self.cost_in_strips(group, position)).collect();
        // The pass `prefetch` has a math function read the next row, while the processor has other work.
        if group.rows == 1 && group.members.iter().any(|member| self.statement_of(member).has_math_function) {
            let computing: f64 = fused.iter().map(|cost| cost.instructions).sum();
            fused.iter_mut().for_each(|cost| cost.hide_misses(computing));
        }
        self.share_strips(group, fused.iter().map(|cost| cost.total()).sum());
        let splitting = if group.rows > 1 { 1.0 + 4.0 * costs::DIRECTIVE_SHARE } else { 1.0 };
        let mut gain = -group.thread_cost;
        let so_far = |(whole, fused): (&f64, Cost)| {
            gain += whole - fused.total() * splitting * group.share_of_time;
            gain
        };
        whole.iter().zip(fused).map(so_far).collect()
    }

    /// What a member costs in all the strips, with the best of the loops that were good for all of it.
    fn cost_in_strips(&self, group: &Group, position: usize) -> Cost {
        let solution = self.solutions[group.members[position].stage.0].as_ref().expect("it has been rated whole");
        let problem = self.problem_in(group, position, &solution.statement);
        let aligned = || group.members[position].alignment.iter().map(|&(axis, _)| axis);
        let suits_strip = |rated: &&Rated| {
            let fits = |axis: usize| rated.candidate.tilings[axis].size() <= problem.extents[axis];
            aligned().all(|axis| fits(axis) && !rated.candidate.tilings[axis].is_streamed)
        };
        let (mut seeds, mut best) = (Vec::new(), Cost { instructions: f64::from(f32::MAX), ..Cost::default() });
        let other_shapes = solution.ranked[1..].iter().filter(suits_strip).filter(|rated| {
            seeds.push(rated.seed);
            !seeds[..seeds.len() - 1].contains(&rated.seed)
        });
        for rated in solution.ranked[..1].iter().chain(other_shapes).take(RATED_SHAPES) {
            let mut candidate = rated.candidate.clone();
            // What kept a part of the whole in the cache is now the strip's business.
            for axis in aligned() {
                (candidate.tilings[axis].block, candidate.tilings[axis].is_streamed) = (0, false);
            }
            best = rate(&problem, candidate, 0)
                .filter(|rated| rated.total < best.total())
                .map_or(best, |rated| rated.cost);
        }
        best
    }

    /// Gives one of the loops around the strips to the threads, if that pays for stages of this cost.
    fn share_strips(&self, group: &mut Group, cost: f64) {
        let points: f64 = group.members.iter().map(|member| self.points_in_run(member.stage)).sum();
        let mut meetings = self.timing.repeats(group.members[0].stage);
        for (depth, shared) in self.enclosing(group, 0).iter().enumerate().filter(|_| self.threads > 1) {
            let share = share_of_time(shared.trips, self.threads);
            let overhead = costs::WAKE * (points / self.program_points).min(1.0) + meetings * costs::BARRIER;
            if cost * share + overhead < cost * group.share_of_time + group.thread_cost {
                (group.parallel, group.share_of_time, group.thread_cost) = (Some(depth), share, overhead);
            }
            meetings *= shared.trips;
        }
    }

    /// The consumer's loops around a member, in terms of the member's axes.
    fn enclosing(&self, group: &Group, position: usize) -> Vec<Loop> {
        let consumer = &self.pipeline.stages[group.members[0].stage.0].stage;
        let strip = |(depth, &(axis, _)): (usize, &(usize, i64))| {
            let step = group.rows_at(depth) as f64;
            Loop { axis, level: Level::Strip, trips: consumer.axes[depth].extent.value() as f64 / step, step }
        };
        group.members[position].alignment.iter().enumerate().map(strip).collect()
    }

    /// A member's part in one strip.
    pub(super) fn problem_in<'a>(&'a self, group: &Group, position: usize, statement: &'a Statement) -> Problem<'a> {
        let member = &group.members[position];
        let mut problem = Problem {
            extents: group.extents(position, statement),
            enclosing: self.enclosing(group, position),
            is_producer: position > 0,
            strip_bytes: group.bytes,
            threads: 1,
            may_pack: true,
            ..self.unflattened_problem(member.stage, statement)
        };
        member.alignment.iter().for_each(|(axis, _)| problem.resizable &= !(1 << axis));
        if let Some(&(axis, halo)) = member.alignment.last() {
            problem.recomputed = (halo as f64 / problem.extents[axis] as f64).min(1.0);
        }
        // What an earlier stage of the strip has touched is still at hand, and so is a producer's own small buffer.
        let earlier = || group.members[position + 1..].iter().flat_map(|earlier| &self.statement_of(earlier).operands);
        for (home, operand) in problem.homes.iter_mut().zip(&statement.operands) {
            if position > 0 && operand.is_result() || earlier().any(|other| other.tensor == operand.tensor) {
                *home = (*home).min(level_holding(&self.machine, group.bytes));
            }
        }
        problem.flatten();
        problem
    }

    fn place_producers(&mut self, group: &Group) {
        let consumer = self.pipeline.stages[group.members[0].stage.0].stage.clone();
        for member in &group.members[1..] {
            let (depth, halo) = (member.alignment.len(), member.alignment[member.alignment.len() - 1].1);
            let mut name = self.pipeline.exprs.var_name(consumer.axes[depth - 1].var).to_string();
            let reason = match group.rows {
                _ if depth < group.depth => format!("each iteration of {name} reads its own part"),
                rows if halo > 0 => {
                    format!("{rows} rows at a time stay in the cache, and {halo} more are computed twice")
                }
                1 => "one row at a time, which stays in the cache".into(),
                rows => format!("{rows} rows at a time, which stay in the cache"),
            };
            if depth == group.depth {
                name.clone_from(&group.strip_name);
            }
            self.choose(member.stage, Directive::ComputeAt { stage: consumer.name.clone(), name }, reason);
        }
    }
}

impl Group {
    fn rows_at(&self, depth: usize) -> i64 {
        if depth + 1 == self.depth { self.rows } else { 1 }
    }

    /// The axes of a member that follow the strips, each with its length in one.
    pub fn strip_lengths(&self, position: usize) -> impl Iterator<Item = (usize, i64)> {
        let aligned = self.members[position].alignment.iter().enumerate();
        aligned.map(|(depth, &(axis, halo))| (axis, self.rows_at(depth) + halo))
    }

    /// By axis, what a member computes at a time.
    pub fn extents(&self, position: usize, statement: &Statement) -> Vec<i64> {
        let mut extents: Vec<i64> = statement.axes.iter().map(|axis| axis.extent).collect();
        for (axis, rows) in self.strip_lengths(position) {
            extents[axis] = statement.axes[axis].open_up_to.unwrap_or(extents[axis]).min(rows);
        }
        extents
    }
}
