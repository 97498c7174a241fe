//! The search for one stage's loops.
//!
//! The space of candidates is far too large to go through, and its choices depend on each other: lanes along the
//! columns of a transposed matrix are hopeless until the matrix is packed. So the search has two steps.
//!
//! 1. It makes a *seed* for each way to pick the loop that gets the lanes and the loop that is unrolled beside it, and
//!    tries on each the few [`Decision`]s that can save such a seed.
//! 2. It improves the best seeds one decision at a time, until no decision gains any more.
//!
//! It keeps all that it has tried, so that the tuner can measure the nearest rivals.

use super::candidate::{Candidate, Problem, Tiling};
use super::cost::{self, Cost};
use super::operand::Operand;
use super::statement::Term;
use crate::machine::costs::LINE_BYTES;
use crate::schedule::{LoopKind, MAX_LANES};
use crate::support::sorting::Order;

/// How many seeds are improved, unless they start at more than this many times the cost of the best.
const IMPROVED_SEEDS: usize = 3;
const HOPELESS: f64 = 2.0;
const MAX_ROUNDS: usize = 3;
/// Only so many of a stage's axes, the innermost ones, are divided or moved.
const MAX_AXES: usize = 7;
/// A reduction axis up to this long may be unrolled whole. A spatial one up to this long may be, or may share the lanes
/// of another.
const SHORT_REDUCTION: i64 = 16;
const SHORT_AXIS: i64 = 8;
/// Rows that share nothing can only hide each other's latency, for which this many are enough.
const MAX_UNSHARED_ROWS: i64 = 4;
/// The nodes that a tile may come to, which keeps it well within the limits on code.
const MAX_TILE_NODES: f64 = 3000.0;
const VECTORS: [i64; 6] = [1, 2, 3, 4, 8, 16];
const ROWS: [i64; 8] = [2, 3, 4, 5, 6, 8, 12, 16];
const STEPS: [i64; 5] = [1, 2, 4, 8, 16];
/// How many streams, with how many vectors of each.
const STREAMS: [(i64, i64); 5] = [(2, 4), (4, 1), (4, 2), (4, 4), (8, 4)];
/// A candidate counts as waiting for memory if the outer caches' misses are this share of its cost.
const WAITING_SHARE: f64 = 0.2;

#[derive(Clone, Debug)]
pub struct Rated {
    pub candidate: Candidate,
    pub cost: Cost,
    pub total: f64,
    /// The seed that it comes from.
    pub seed: usize,
}

#[derive(Clone, Copy)]
enum Decision {
    /// Whether each operand is packed.
    Pack,
    /// Whether each short axis is unrolled. A seed leaves the steps of a long reduction until its tile has a shape.
    UnrollShortAxes {
        is_seed: bool,
    },
    /// Whether the reduction goes row by row, with its results in memory.
    RowByRow,
    /// Whether the loops go in the order in which an operand is stored.
    FollowMemory,
    /// The vectors and the rows of the tile.
    TileShape,
    UnrollReduction,
    Order,
    Blocks,
    Streams,
    PackDepth,
}

const FIRST_DECISIONS: &[Decision] =
    &[Decision::UnrollShortAxes { is_seed: true }, Decision::Pack, Decision::FollowMemory, Decision::RowByRow];
const DECISIONS: &[Decision] = &[
    Decision::TileShape,
    Decision::UnrollShortAxes { is_seed: false },
    Decision::UnrollReduction,
    Decision::Order,
    Decision::Pack,
    Decision::Blocks,
    Decision::PackDepth,
    Decision::Streams,
];

pub fn rate(problem: &Problem, candidate: Candidate, seed: usize) -> Option<Rated> {
    rate_within(problem, candidate, seed, f64::INFINITY)
}

fn rate_within(problem: &Problem, candidate: Candidate, seed: usize, limit: f64) -> Option<Rated> {
    let nest = candidate.nest(problem)?;
    let unrolled: f64 = nest.tilings.iter().map(|tiling| tiling.unroll as f64).product();
    let lanes: i64 = nest.tilings.iter().map(|tiling| tiling.lanes).product();
    let copies = unrolled * (lanes as f64 / problem.statement.vector() as f64 / 2.0).max(1.0);
    let is_minimal = unrolled == 1.0 && lanes <= problem.statement.vector();
    if lanes > MAX_LANES || !is_minimal && copies * problem.statement.node_count as f64 > MAX_TILE_NODES {
        return None;
    }
    let cost = cost::estimate_within(problem, &nest, limit)?;
    Some(Rated { candidate, cost, total: cost.total(), seed })
}

/// The candidates that were tried, cheapest first. Those of equal cost are taken to be the same.
pub fn search(problem: &Problem) -> Vec<Rated> {
    let mut axes: Vec<usize> = problem.open_axes().rev().take(MAX_AXES).collect();
    axes.reverse();
    let mut search = Search { problem, axes, tried: Vec::new(), best: 0 };
    let mut seeds = Vec::new();
    for (seed, candidate) in search.seeds().into_iter().enumerate() {
        let Some(rated) = rate(problem, candidate, seed) else { continue };
        search.best = search.tried.len();
        search.tried.push(rated);
        FIRST_DECISIONS.iter().for_each(|&decision| search.vary(decision));
        seeds.push(search.best);
    }
    seeds.order_by(|&seed| search.tried[seed].total.to_bits());
    let cheapest = search.tried[*seeds.first().expect("plain loops are always legal")].total;
    for seed in seeds.into_iter().take(IMPROVED_SEEDS) {
        if search.tried[seed].total <= HOPELESS * cheapest {
            search.improve(seed);
        }
    }
    let mut tried = search.tried;
    tried.order_by(|rated| rated.total.to_bits());
    tried.dedup_by_key(|rated| rated.total);
    tried
}

struct Search<'a> {
    problem: &'a Problem<'a>,
    /// The axes that may be divided or moved.
    axes: Vec<usize>,
    tried: Vec<Rated>,
    /// The position in `tried` of the candidate that is being improved.
    best: usize,
}

impl Search<'_> {
    fn axes_of(&self, kind: LoopKind) -> Vec<usize> {
        self.axes.iter().copied().filter(|&axis| self.problem.kind(axis) == kind).collect()
    }

    fn can_vectorize(&self, axis: usize) -> bool {
        let statement = self.problem.statement;
        match self.problem.kind(axis) {
            LoopKind::Spatial => {
                statement.operands.iter().all(|operand| !operand.is_result() || operand.gathered >> axis & 1 == 0)
            }
            LoopKind::Reduction if statement.is_scatter() => {
                let moves_key = |operand: &Operand| operand.is_result() && operand.gathered >> axis & 1 == 1;
                statement.merge.is_some() && statement.operands.iter().any(moves_key)
            }
            LoopKind::Reduction => statement.merge.is_some() && !statement.follows_stores,
            LoopKind::Scan => statement.merge.is_some(),
            LoopKind::Scattered => false,
        }
    }

    fn seeds(&self) -> Vec<Candidate> {
        let (problem, plain) = (self.problem, Candidate::plain(self.problem.statement));
        let mut seeds = vec![plain.clone()];
        for (position, &axis) in self.axes.iter().enumerate().filter(|(_, axis)| self.can_vectorize(**axis)) {
            let mut seed = plain.clone();
            set_vectors(problem, &mut seed, axis, 4);
            seeds.push(seed.clone());
            if let Some(&short) = self.axes.get(position + 1)
                && problem.fits(short, SHORT_AXIS)
                && problem.kind(short) == LoopKind::Spatial
                && self.can_vectorize(short)
            {
                let mut shared = plain.clone();
                shared.tilings[short].lanes = problem.extents[short];
                set_vectors(problem, &mut shared, axis, 4);
                seeds.push(shared);
            }
            let mut narrower = vec![seed.clone()];
            for (reduced, terms) in self.dot_products(axis) {
                seed = plain.clone();
                seed.tilings[reduced].lanes = terms;
                set_vectors(problem, &mut seed, axis, 4);
                seeds.push(seed.clone());
                narrower.push(seed);
            }
            for mut seed in narrower {
                set_vectors(problem, &mut seed, axis, 2);
                let may_gain =
                    |&rows: &usize| rows != axis && (problem.statement.is_reduction() || self.shares_along(rows, axis));
                for rows in self.axes_of(LoopKind::Spatial).into_iter().filter(may_gain) {
                    let mut tiled = seed.clone();
                    tiled.tilings[rows].unroll = 4;
                    seeds.push(tiled);
                }
            }
        }
        // The lanes' loop goes innermost among those of its kind.
        for seed in &mut seeds {
            let key = |axis: usize| (problem.kind(axis) == LoopKind::Reduction, seed.tilings[axis].lanes > 1);
            if !problem.statement.needs_order || self.axes_of(LoopKind::Reduction).len() < 2 {
                seed.order.order_by(|&axis| key(axis));
            }
        }
        seeds
    }

    /// The reduction axes whose neighbouring terms one instruction could add for each lane of `axis`, and how many.
    fn dot_products(&self, axis: usize) -> Vec<(usize, i64)> {
        let problem = self.problem;
        let sum = problem.statement.integer_sum.as_ref().filter(|_| problem.kind(axis) == LoopKind::Spatial);
        let dots = [4, 2].map(|terms| sum?.dot(problem.machine, 1 << axis, terms).filter(|dot| dot.terms == terms));
        let terms = dots.into_iter().flatten().map(|dot| dot.terms as i64);
        let reduced = self.axes_of(LoopKind::Reduction).into_iter().filter(|&reduced| self.can_vectorize(reduced));
        let longest = reduced.max_by_key(|&reduced| problem.extents[reduced]);
        terms.filter_map(|terms| Some((longest?, terms))).collect()
    }

    /// Whether neighbouring iterations of an axis have any work in common, or any of the memory that the lanes touch.
    fn shares_along(&self, axis: usize, lanes: usize) -> bool {
        let statement = self.problem.statement;
        let is_shared = |term: &Term| term.class.uses != 0 && (!term.class.uses | term.class.shifted) >> axis & 1 == 1;
        let is_near =
            |operand: &Operand| operand.moves(lanes) && (1.0..=LINE_BYTES).contains(&operand.strides[axis].abs());
        statement.terms.iter().any(is_shared)
            || statement.operands.iter().any(is_near)
            || statement.windows.iter().any(|window| window.spatial == axis)
    }

    fn improve(&mut self, start: usize) {
        self.best = start;
        let mut unchanged = 0;
        for &decision in DECISIONS.iter().cycle().take(MAX_ROUNDS * DECISIONS.len()) {
            let before = self.best;
            self.vary(decision);
            unchanged = if self.best == before { unchanged + 1 } else { 1 };
            if unchanged == DECISIONS.len() {
                break;
            }
        }
    }

    fn current(&self) -> &Candidate {
        &self.tried[self.best].candidate
    }

    /// Tries the best candidate so far with one change, and keeps that if it is cheaper.
    fn attempt(&mut self, change: &dyn Fn(&mut Candidate)) {
        let mut candidate = self.current().clone();
        change(&mut candidate);
        let best = &self.tried[self.best];
        // Whatever has been tried from this seed has lost to the best since.
        if self.tried.iter().rev().any(|known| known.seed == best.seed && known.candidate == candidate) {
            return;
        }
        let Some(rated) = rate_within(self.problem, candidate, best.seed, best.total) else { return };
        if rated.total < self.tried[self.best].total {
            self.best = self.tried.len();
        }
        self.tried.push(rated);
    }

    fn vary(&mut self, decision: Decision) {
        match decision {
            Decision::Pack => self.vary_packs(),
            Decision::UnrollShortAxes { is_seed } => self.vary_short_axes(is_seed),
            Decision::RowByRow => self.try_row_by_row(),
            Decision::FollowMemory => self.try_orders_of_operands(),
            Decision::TileShape => self.vary_tile_shape(),
            Decision::UnrollReduction => self.vary_steps(),
            Decision::Order => self.vary_order(),
            Decision::Blocks => self.vary_blocks(),
            Decision::Streams => self.vary_streams(),
            Decision::PackDepth => self.vary_pack_depths(),
        }
    }

    fn lanes_axis(&self) -> Option<usize> {
        self.axes.iter().copied().find(|&axis| self.current().tilings[axis].lanes > 1)
    }

    /// The spatial axis whose unrolled iterations are the rows of the tile, unless they are all that a short one has.
    fn rows_axis(&self) -> Option<usize> {
        let has_rows = |&axis: &usize| {
            let (tiling, extent) = (self.current().tilings[axis], self.problem.extents[axis]);
            tiling.lanes == 1
                && tiling.unroll > 1
                && !tiling.is_streamed
                && (tiling.unroll < extent || extent > SHORT_AXIS)
        };
        self.axes_of(LoopKind::Spatial).into_iter().find(has_rows)
    }

    /// The axes that have a loop outside the tile, in its order.
    fn serial_axes(&self) -> Vec<usize> {
        let is_serial =
            |axis: &usize| self.axes.contains(axis) && !self.problem.fits(*axis, self.current().tilings[*axis].size());
        self.current().order.iter().copied().filter(is_serial).collect()
    }

    fn vary_packs(&mut self) {
        let problem = self.problem;
        for (position, operand) in problem.statement.operands.iter().enumerate() {
            let is_read_again = problem.is_prepared(position)
                || operand.has_border()
                || problem.enclosing.iter().any(|strip| !operand.moves(strip.axis))
                || self.axes.iter().any(|&axis| !operand.moves(axis));
            if problem.may_pack && operand.packable.is_some() && is_read_again {
                self.attempt(&|candidate| candidate.packs[position] = candidate.packs[position].xor(Some(0)));
            }
        }
    }

    fn vary_pack_depths(&mut self) {
        for position in 0..self.current().packs.len() {
            let has_border = self.problem.statement.operands[position].has_border();
            let is_open = self.current().packs[position].is_some() || has_border && self.problem.may_pack;
            for shift in (-1..=2).filter(|_| is_open && !self.problem.is_prepared(position)) {
                self.attempt(&|candidate| candidate.packs[position] = Some(shift));
            }
        }
    }

    fn vary_short_axes(&mut self, is_seed: bool) {
        let is_long =
            self.axes_of(LoopKind::Reduction).iter().any(|&axis| self.problem.extents[axis] > SHORT_REDUCTION);
        for axis in self.axes.clone().into_iter().rev() {
            let extent = self.problem.extents[axis];
            let is_short = match self.problem.kind(axis) {
                LoopKind::Reduction => extent <= SHORT_REDUCTION && !(is_seed && is_long),
                kind => extent <= SHORT_AXIS && kind != LoopKind::Scan,
            };
            if is_short && self.current().tilings[axis].lanes == 1 {
                let unroll = if self.current().tilings[axis].unroll >= extent { 1 } else { extent };
                self.attempt(&|candidate| candidate.tilings[axis] = Tiling { unroll, ..Tiling::NONE });
            }
        }
    }

    fn try_row_by_row(&mut self) {
        let Some(lanes) = self.lanes_axis().filter(|&axis| self.problem.kind(axis) == LoopKind::Spatial) else {
            return;
        };
        let Some(&last) = self.serial_axes().last().filter(|&&axis| self.problem.kind(axis) == LoopKind::Reduction)
        else {
            return;
        };
        for unroll in [4, 8, 16].into_iter().filter(|_| self.rows_axis().is_none()).collect::<Vec<_>>() {
            self.attempt(&|candidate| {
                candidate.order.order_by(|&axis| axis == lanes);
                candidate.tilings[last].unroll = unroll;
            });
        }
    }

    fn try_orders_of_operands(&mut self) {
        let is_whole = |operand: &&Operand| self.axes.iter().all(|&axis| operand.moves(axis));
        for operand in self.problem.statement.operands.iter().filter(is_whole).take(2).collect::<Vec<_>>() {
            self.attempt(&|candidate| candidate.order.order_by(|&axis| !(operand.strides[axis].abs() as u64)));
        }
    }

    fn vary_tile_shape(&mut self) {
        let (problem, Some(lanes)) = (self.problem, self.lanes_axis()) else { return };
        let rows = self.rows_axis();
        // Partial results are merged by halves.
        let may_be_odd = problem.kind(lanes) == LoopKind::Spatial && problem.statement.is_reduction();
        let suits = |&vectors: &i64| {
            (vectors != 3 || may_be_odd)
                && vectors * problem.statement.narrowest <= 8 * problem.statement.widest
                && (vectors - 1) * problem.statement.vector() < 2 * problem.extents[lanes]
        };
        for vectors in VECTORS.into_iter().filter(suits) {
            let Some(rows) = rows else {
                self.attempt(&|candidate| set_vectors(problem, candidate, lanes, vectors));
                continue;
            };
            let tallest = if self.shares_along(rows, lanes) {
                2 * problem.machine.vector_registers / vectors
            } else {
                MAX_UNSHARED_ROWS
            };
            let fits = |height: &i64| (2..=problem.extents[rows].min(tallest)).contains(height);
            for height in ROWS.into_iter().filter(fits) {
                self.attempt(&|candidate| {
                    set_vectors(problem, candidate, lanes, vectors);
                    candidate.tilings[rows].unroll = height;
                });
            }
        }
    }

    /// Unrolls the innermost loop that carries a state.
    fn vary_steps(&mut self) {
        let carries = |axis: &usize| self.problem.kind(*axis) != LoopKind::Spatial && Some(*axis) != self.lanes_axis();
        let Some(axis) = self.serial_axes().into_iter().rfind(carries) else { return };
        for unroll in STEPS.into_iter().filter(|&unroll| unroll < self.problem.extents[axis]).collect::<Vec<_>>() {
            self.attempt(&|candidate| {
                let tiling = &mut candidate.tilings[axis];
                (tiling.block, tiling.unroll) = (tiling.block * tiling.unroll / unroll, unroll);
            });
        }
    }

    fn vary_order(&mut self) {
        for axis in self.serial_axes() {
            let start = self.current().order.clone();
            let others = self.serial_axes().into_iter().filter(|&other| other != axis);
            for other in others {
                let to = start.iter().position(|&found| found == other).expect("the order has every axis");
                self.attempt(&|candidate| {
                    candidate.order.clone_from(&start);
                    candidate.order.retain(|&found| found != axis);
                    candidate.order.insert(to, axis);
                });
            }
        }
    }

    fn vary_blocks(&mut self) {
        let serial = self.serial_axes();
        for (position, &axis) in serial.iter().enumerate().filter(|_| serial.len() > 1) {
            let tiles = self.problem.extents[axis] / self.current().tilings[axis].size();
            let sizes = [0, 2, 4, 8, 16, 32, 64, 128, 256, 1024].into_iter().filter(|&block| block < tiles);
            let is_spatial = self.problem.kind(axis) == LoopKind::Spatial;
            for block in sizes.filter(|&block| is_spatial || block == 0 || block >= 16) {
                self.attempt(&|candidate| {
                    candidate.tilings[axis].block = block;
                    // Blocks of the outermost loop change nothing unless their tiles move further in.
                    if position == 0 && block > 0 && is_spatial {
                        let place = |axis: usize| candidate.order.iter().position(|&found| found == axis);
                        if let (Some(first), Some(second)) = (place(axis), place(serial[1])) {
                            candidate.order.swap(first.min(second), second);
                        }
                    }
                });
            }
        }
    }

    /// Streams help a long reduction that mostly waits for memory.
    fn vary_streams(&mut self) {
        let (problem, lanes, cost) = (self.problem, self.lanes_axis(), self.tried[self.best].cost);
        let is_waiting = cost.misses[1] + cost.misses[2] > WAITING_SHARE * cost.total();
        let is_streamed = self.current().tilings.iter().any(|tiling| tiling.is_streamed);
        let steps: i64 =
            self.axes_of(LoopKind::Reduction).iter().map(|&axis| problem.extents[axis].min(1 << 8)).product();
        if steps <= SHORT_REDUCTION || !is_waiting || is_streamed {
            return;
        }
        let start = self.current().clone();
        // Streams lie far apart, so a bound that moves could skip none of their steps.
        let may_stream =
            |&axis: &usize| problem.kind(axis) != LoopKind::Scan && !problem.statement.axes[axis].is_ragged;
        for axis in self.serial_axes().into_iter().filter(may_stream) {
            for (unroll, vectors) in STREAMS {
                self.attempt(&|candidate| {
                    candidate.clone_from(&start);
                    lanes.into_iter().for_each(|lanes| set_vectors(problem, candidate, lanes, vectors));
                    candidate.tilings[axis] = Tiling { unroll, is_streamed: true, ..candidate.tilings[axis] };
                });
            }
        }
    }
}

/// Gives an axis as many lanes as fill that many vectors, together with any short axis that shares them.
fn set_vectors(problem: &Problem, candidate: &mut Candidate, axis: usize, vectors: i64) {
    let old = std::mem::replace(&mut candidate.tilings[axis].lanes, 1);
    let shared: i64 = candidate.tilings.iter().map(|tiling| tiling.lanes).product();
    // With three channels, only a multiple of three vectors is full.
    let is_dot = problem
        .open_axes()
        .any(|other| candidate.tilings[other].lanes > 1 && problem.kind(other) == LoopKind::Reduction);
    let unit = if shared % 2 == 1 || is_dot { 1 } else { shared };
    let lanes =
        (vectors * problem.statement.vector() / unit).min(MAX_LANES / shared).max(if shared > 1 { 1 } else { 2 });
    let tiling = &mut candidate.tilings[axis];
    (tiling.lanes, tiling.block) = (lanes, tiling.block * old / lanes);
}
