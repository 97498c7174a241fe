//! The space that the search covers for one stage. A [`Candidate`] is a point in it, and a [`Problem`] says where the
//! stage stands.
//!
//! Every candidate has the same shape, any part of which may be empty:
//!
//! ```text
//! for the loops of a consumer         if the stage is fused into one
//!   for blocks                        which keep a part of an operand in the cache
//!     for tiles, in any order         spatial and reduction loops alike
//!       unrolled iterations           these two are the tile, which lives in registers
//!         lanes
//! ```
//!
//! A matrix product has blocks of columns, tiles in the order `i, j, k`, six unrolled values of `i` and eight lanes
//! along `j`. A stencil, a row sum and a transposition are other points in the same space.

use super::statement::{AxisSet, Statement};
use crate::machine::{Machine, costs};
use crate::schedule::LoopKind;

/// Rows up to this long are joined into one loop if they lie end to end, and longer ones if they leave a tail.
const SHORT_ROW: i64 = 64;
const LONG_ROW: i64 = 1024;
/// The last tile of a longer loop could count past 2^31.
pub const LONGEST_TILED: i64 = 1 << 30;

/// A stage at the place where it is computed.
#[derive(Clone)]
pub struct Problem<'a> {
    pub statement: &'a Statement,
    pub machine: &'a Machine,
    /// By axis: what is computed at a time.
    pub extents: Vec<i64>,
    /// The axes whose extent here is open.
    pub resizable: AxisSet,
    /// The axes that are fused into the next one, which has their extent.
    pub flattened: AxisSet,
    /// The loops over strips, which the stage shares with others.
    pub enclosing: Vec<Loop>,
    /// Whether those are a consumer's loops, and not its own.
    pub is_producer: bool,
    /// The bytes that all stages touch in one iteration of the enclosing loops.
    pub strip_bytes: f64,
    /// How often all the loops run.
    pub repeats: f64,
    /// The share of its work that neighbouring strips do too.
    pub recomputed: f64,
    /// For each operand, the first level of the cache that it lies in beforehand. 3 is main memory.
    pub homes: Vec<usize>,
    pub threads: i64,
    /// Its share of the cycles for waking the threads.
    pub wake: f64,
    pub may_pack: bool,
    /// A first guess at the time of the whole kernel.
    pub kernel_cycles: f64,
}

impl<'a> Problem<'a> {
    /// The whole statement, once, on one thread. Its `homes` are still to be given.
    pub fn new(statement: &'a Statement, machine: &'a Machine) -> Problem<'a> {
        Problem {
            statement,
            machine,
            extents: statement.axes.iter().map(|axis| axis.extent).collect(),
            resizable: statement.axes_where(&|axis| axis.open_up_to.is_some()),
            flattened: 0,
            enclosing: Vec::new(),
            is_producer: false,
            strip_bytes: 0.0,
            repeats: 1.0,
            recomputed: 0.0,
            homes: Vec::new(),
            threads: 1,
            wake: 0.0,
            may_pack: false,
            kernel_cycles: 0.0,
        }
    }

    /// Joins neighbouring axes whose rows lie end to end in every operand, where a row alone would be a short loop.
    pub fn flatten(&mut self) {
        let statement = self.statement;
        let mut inner: Option<(usize, i64)> = None;
        for (outer, axis) in statement.axes.iter().enumerate().rev() {
            let is_plain = statement.fusable >> outer & 1 == 1 && axis.border == [0; 2] && !axis.has_seams;
            let extent = self.extents[outer];
            let joined = inner.filter(|&(inner, _)| is_plain && !self.fits(outer, 1) && self.can_flatten(outer, inner));
            if let Some((inner, _)) = joined {
                (self.extents[inner], self.extents[outer]) = (self.extents[inner] * extent, 1);
                self.flattened |= 1 << outer;
                self.resizable = self.resizable & !(1 << outer) | (self.resizable >> outer & 1) << inner;
            }
            let is_whole =
                is_plain && extent == axis.extent && matches!(axis.kind, LoopKind::Spatial | LoopKind::Reduction);
            inner = joined.or(Some((outer, extent))).filter(|_| is_whole);
        }
    }

    fn can_flatten(&self, outer: usize, inner: usize) -> bool {
        let (statement, row) = (self.statement, self.extents[inner]);
        let shares_rows = statement.terms.iter().any(|term| term.class.shifted >> outer & 1 == 1);
        (row < SHORT_ROW || row < LONG_ROW && row % 16 != 0 && !shares_rows)
            && statement.axes[outer].kind == statement.axes[inner].kind
            && self.extents[outer].saturating_mul(row) < LONGEST_TILED
            && statement.operands.iter().all(|operand| operand.strides[outer] == operand.strides[inner] * row as f64)
    }

    /// The axis that has the iterations of this one.
    pub fn fused_into(&self, axis: usize) -> usize {
        axis + (self.flattened >> axis).trailing_ones() as usize
    }

    #[inline(always)]
    pub fn kind(&self, axis: usize) -> LoopKind {
        self.statement.axes[axis].kind
    }

    /// Whether so many iterations are all that an axis can have.
    pub fn fits(&self, axis: usize, iterations: i64) -> bool {
        self.extents[axis] <= iterations && !self.is_resizable(axis)
    }

    pub fn is_resizable(&self, axis: usize) -> bool {
        self.resizable >> axis & 1 == 1
    }

    /// The axes that have more than one iteration.
    pub fn open_axes(&self) -> impl DoubleEndedIterator<Item = usize> {
        (0..self.extents.len()).filter(|&axis| !self.fits(axis, 1) && self.kind(axis) != LoopKind::Scattered)
    }

    /// Whether a packed copy of an operand is made in `prepare`, once for all runs.
    pub fn is_prepared(&self, operand: usize) -> bool {
        let operand = &self.statement.operands[operand];
        operand.packable.as_ref().is_some_and(|packable| packable.is_fixed)
            && !(self.is_producer && self.enclosing.iter().any(|strip| operand.moves(strip.axis)))
    }
}

/// How one axis is divided.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Tiling {
    pub lanes: i64,
    pub unroll: i64,
    /// The unrolled iterations are not neighbours, but lie as far apart as they can.
    pub is_streamed: bool,
    /// How many tiles make a block, or 0 for no blocks.
    pub block: i64,
}

impl Tiling {
    pub const NONE: Tiling = Tiling { lanes: 1, unroll: 1, is_streamed: false, block: 0 };

    /// The same, with nothing larger than the axis needs.
    pub fn fitted(self, extent: i64) -> Tiling {
        let lanes = self.lanes.min(extent).max(1);
        let is_streamed = self.is_streamed && extent >= 2 * self.unroll * lanes;
        let unroll = if is_streamed == self.is_streamed { self.unroll.min(extent / lanes).max(1) } else { 1 };
        let block = if is_streamed || self.block * lanes * unroll >= extent { 0 } else { self.block };
        Tiling { lanes, unroll, is_streamed, block }
    }

    pub fn size(&self) -> i64 {
        self.lanes * self.unroll
    }

    /// How far apart its unrolled iterations lie.
    pub fn stream_length(&self, extent: i64) -> i64 {
        (extent + self.size() - 1) / self.size() * self.lanes
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Candidate {
    /// By axis.
    pub tilings: Vec<Tiling>,
    /// The axes in the order of their loops over tiles, outermost first.
    pub order: Vec<usize>,
    /// For each operand that is packed, how many loops further in than needed to copy each element only once.
    pub packs: Vec<Option<isize>>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Level {
    Strip,
    Block,
    Tile,
    Unrolled,
    Lanes,
}

#[derive(Clone, Copy, Debug)]
pub struct Loop {
    pub axis: usize,
    pub level: Level,
    /// An incomplete iteration counts as a fraction.
    pub trips: f64,
    /// How far one iteration moves along the axis.
    pub step: f64,
}

/// The loops of a candidate. A *depth* is a place between them, given as the number of loops around it.
pub struct LoopNest {
    pub loops: Vec<Loop>,
    /// By axis, fitted to its extent.
    pub tilings: Vec<Tiling>,
    /// The depths at which the stage's own loops, the tile and its lanes begin.
    pub start: usize,
    pub tile_depth: usize,
    lanes_depth: usize,
    /// For each depth up to the tile's, how often it is reached.
    pub visits: Vec<f64>,
    /// For each operand that is packed, the depth of the copy.
    pub packs: Vec<Option<usize>>,
    /// How many copies of the tile's code its tails and borders need.
    pub code_copies: f64,
}

impl Candidate {
    /// Plain loops.
    pub fn plain(statement: &Statement) -> Candidate {
        let count = statement.axes.len();
        Candidate {
            tilings: vec![Tiling::NONE; count],
            order: (0..count).collect(),
            packs: vec![None; statement.operands.len()],
        }
    }

    /// Its loops, unless directives could not say them or would be refused.
    pub fn nest(&self, problem: &Problem) -> Option<LoopNest> {
        let fit = |(tiling, &extent): (&Tiling, &i64)| tiling.fitted(extent);
        let mut nest = LoopNest {
            loops: Vec::with_capacity(16),
            tilings: self.tilings.iter().zip(&problem.extents).map(fit).collect(),
            start: problem.enclosing.len(),
            tile_depth: 0,
            lanes_depth: 0,
            visits: Vec::with_capacity(12),
            packs: Vec::new(),
            code_copies: 1.0,
        };
        nest.loops.extend(&problem.enclosing);
        self.add_serial_loops(problem, &mut nest);
        nest.tile_depth = nest.loops.len();
        nest.add_tile(problem);
        nest.visits.push(problem.repeats);
        for depth in 0..nest.tile_depth {
            nest.visits.push(nest.visits[depth] * nest.loops[depth].trips);
        }
        let depth = |(operand, shift): (usize, &Option<isize>)| Some(nest.pack_depth(problem, operand, (*shift)?));
        nest.packs = self.packs.iter().enumerate().map(depth).collect();
        nest.is_legal(problem).then_some(nest)
    }

    fn add_serial_loops(&self, problem: &Problem, nest: &mut LoopNest) {
        let mut blocks_at = nest.start;
        for &axis in self.order.iter().filter(|&&axis| problem.kind(axis) != LoopKind::Scattered) {
            let tiling = nest.tilings[axis];
            if problem.fits(axis, tiling.size()) {
                continue;
            }
            let (trips, copies) = self.tiles_along(problem, axis, tiling);
            nest.code_copies *= copies;
            let step = if tiling.is_streamed { tiling.lanes } else { tiling.size() } as f64;
            let mut tiles = Loop { axis, level: Level::Tile, trips, step };
            // No operand is used again across a batch axis, so blocks gain nothing outside one.
            let is_batch =
                tiling == Tiling::NONE && problem.statement.operands.iter().all(|operand| operand.moves(axis));
            blocks_at += usize::from(is_batch && blocks_at == nest.loops.len());
            if tiling.block > 0 {
                let (block, is_reduction) = (tiling.block as f64, problem.kind(axis) == LoopKind::Reduction);
                let blocks = Loop { axis, level: Level::Block, trips: trips / block, step: step * block };
                let before = nest.loops[blocks_at..].iter().take_while(|other| {
                    other.level == Level::Block && (is_reduction || problem.kind(other.axis) != LoopKind::Reduction)
                });
                nest.loops.insert(blocks_at + before.count(), blocks);
                tiles.trips = block;
            }
            nest.loops.push(tiles);
        }
    }

    /// How many whole tiles an axis costs as much as, and how many copies of the tile's code it needs.
    fn tiles_along(&self, problem: &Problem, axis: usize, tiling: Tiling) -> (f64, f64) {
        let (statement, extent, size) = (problem.statement, problem.extents[axis], tiling.size());
        let (mut tiles, mut copies) = ((extent / size) as f64, 1.0);
        if extent % size > 0 {
            let unit = statement.vector().min(tiling.lanes);
            tiles += (((extent % size + unit - 1) / unit * unit) as f64 / size as f64).max(costs::MIN_TAIL);
            copies += 0.5;
        }
        let is_padded = |(operand, pack): (&super::operand::Operand, &Option<isize>)| {
            pack.is_some() && operand.moves(axis) && operand.has_border()
        };
        if extent == statement.axes[axis].extent && !statement.operands.iter().zip(&self.packs).any(is_padded) {
            let extra = if tiling.lanes > 1 { costs::BORDER_OF_LANES } else { costs::BORDER_OF_ROWS };
            for border in statement.axes[axis].border.into_iter().filter(|&border| border > 0 && 4 * border < extent) {
                tiles += ((border + size - 1) / size) as f64 * extra;
                copies += 1.0;
            }
        }
        (tiles, copies)
    }
}

// The search calls the accessors here in its innermost loops, and a build for small size would not inline them.
impl LoopNest {
    /// Unrolled reduction steps go outermost, so that what all rows of the tile share is soon used up.
    fn add_tile(&mut self, problem: &Problem) {
        let statement = problem.statement;
        let slides = |axis: usize| {
            !statement.needs_order
                && statement
                    .windows
                    .iter()
                    .any(|window| window.reduced == axis && self.tilings[window.spatial].unroll > 1)
        };
        let rank = |axis: usize| match problem.kind(axis) {
            LoopKind::Scan => 0,
            LoopKind::Reduction => 1 + usize::from(slides(axis)),
            _ => 3,
        };
        for axis in (0..4).flat_map(|next| problem.open_axes().filter(move |&axis| rank(axis) == next)) {
            let tiling = self.tilings[axis];
            if tiling.unroll > 1 {
                let step = if tiling.is_streamed { tiling.stream_length(problem.extents[axis]) } else { tiling.lanes };
                self.loops.push(Loop { axis, level: Level::Unrolled, trips: tiling.unroll as f64, step: step as f64 });
            }
        }
        self.lanes_depth = self.loops.len();
        for axis in problem.open_axes().filter(|&axis| self.tilings[axis].lanes > 1) {
            self.loops.push(Loop { axis, level: Level::Lanes, trips: self.tilings[axis].lanes as f64, step: 1.0 });
        }
    }

    /// The depth of the outermost loop of the stage that reads an operand's elements again.
    pub fn reuse_depth(&self, problem: &Problem, operand: usize) -> usize {
        let operand = &problem.statement.operands[operand];
        let first = if problem.is_producer { self.start } else { 0 };
        (first..self.tile_depth).find(|&depth| !operand.moves(self.loops[depth].axis)).unwrap_or(self.start)
    }

    fn pack_depth(&self, problem: &Problem, operand: usize, shift: isize) -> usize {
        // A tensor that is computed in the strips cannot be copied before them.
        let is_local = problem.enclosing.iter().all(|strip| problem.statement.operands[operand].moves(strip.axis));
        let outermost = if problem.is_producer || is_local { self.start } else { 0 };
        if problem.is_prepared(operand) {
            return if problem.is_producer { self.start } else { 0 };
        }
        let depth = self.reuse_depth(problem, operand).saturating_add_signed(shift);
        depth.min(self.tile_depth.saturating_sub(1)).max(outermost)
    }

    /// About how many directives it takes to say these loops, with those for the loops of its copies.
    pub fn directives(&self, problem: &Problem) -> f64 {
        let of_loop = |own: &Loop| match own.level {
            Level::Block => 6,
            Level::Unrolled if self.tilings[own.axis].is_streamed => 6,
            Level::Unrolled if problem.kind(own.axis) == LoopKind::Spatial => 4,
            _ if own.level == Level::Tile => 0,
            _ => 1,
        };
        let tiles = self.serial().iter().filter(|serial| serial.level == Level::Tile);
        let reordering = 5 * usize::from(!tiles.is_sorted_by_key(|serial| serial.axis));
        let loops: usize = self.loops[self.start..].iter().map(of_loop).sum();
        // A register tile that is stored and loaded again in mid-reduction is often slower than the model thinks.
        let spatial = problem.statement.axes_where(&|axis| axis.kind == LoopKind::Spatial);
        let is_step = |own: &Loop| own.level == Level::Tile && spatial >> own.axis & 1 == 0;
        let has_rows = self.tile().iter().any(|part| part.level == Level::Unrolled && spatial >> part.axis & 1 == 1);
        let interruption = 20 * usize::from(has_rows && self.loops[..self.depth_of(spatial)].iter().any(is_step));
        (loops + reordering + interruption + 4 * self.packs.iter().flatten().count()) as f64
    }

    /// The stage's own loops outside the tile.
    #[inline(always)]
    pub fn serial(&self) -> &[Loop] {
        &self.loops[self.start..self.tile_depth]
    }

    #[inline(always)]
    pub fn tile(&self) -> &[Loop] {
        &self.loops[self.tile_depth..]
    }

    /// The depth of the innermost loop along one of `axes`, which is where a value that depends on them is computed.
    pub fn depth_of(&self, axes: AxisSet) -> usize {
        self.serial()
            .iter()
            .rposition(|serial| axes >> serial.axis & 1 == 1)
            .map_or(self.start, |at| self.start + at + 1)
    }

    /// Whether the loop over an axis's tiles can take the tile's mark itself, and so need not be split.
    pub fn stays_whole(&self, axis: usize) -> bool {
        let tiling = self.tilings[axis];
        let is_first = match self.lanes().first() {
            _ if tiling.lanes == 1 => self.tile().first().is_some_and(|first| first.axis == axis),
            first => first.is_some_and(|first| first.axis == axis),
        };
        is_first && self.is_innermost(axis)
    }

    pub fn is_innermost(&self, axis: usize) -> bool {
        self.serial().last().is_some_and(|innermost| innermost.axis == axis)
    }

    /// The loops that share the lanes: none, one or two.
    #[inline(always)]
    pub fn lanes(&self) -> &[Loop] {
        &self.loops[self.lanes_depth..]
    }

    fn is_legal(&self, problem: &Problem) -> bool {
        let statement = problem.statement;
        let is_kind = |kind: LoopKind| move |candidate: &&Loop| problem.kind(candidate.axis) == kind;
        let own_loops = &self.loops[self.start..];
        let reductions = || own_loops.iter().filter(is_kind(LoopKind::Reduction));
        let is_ordered = |candidate: &Loop| !self.tilings[candidate.axis].is_streamed;
        let keeps_order = reductions().all(is_ordered) && reductions().is_sorted_by_key(|reduction| reduction.axis);
        let last_scan = own_loops.iter().rposition(|candidate| problem.kind(candidate.axis) == LoopKind::Scan);
        let finishes_each_position =
            last_scan.is_none_or(|last| own_loops[..last].iter().find(is_kind(LoopKind::Reduction)).is_none());
        let spatial_depth = self.depth_of(statement.axes_where(&|axis| axis.kind != LoopKind::Reduction));
        let can_divide = |axis: usize| {
            let tiling = self.tilings[axis];
            let keeps_seams = !statement.axes[axis].has_seams
                || tiling.block == 0 && !tiling.is_streamed && (tiling.size() == 1 || self.stays_whole(axis))
                || problem.fits(axis, tiling.size());
            // Partial results must stay in registers from the first step of their loop to the last.
            let keeps_lanes = tiling.lanes == 1
                || problem.kind(axis) != LoopKind::Reduction
                || problem.fits(axis, tiling.size())
                || self.depth_of(1 << axis) > spatial_depth;
            let unrolls_steps = tiling.lanes > 1 && tiling.unroll > 1 && !tiling.is_streamed;
            // Rows that go together all take as long as the longest.
            let keeps_bound = tiling.unroll == 1 || statement.ragged >> axis & 1 == 0;
            // Lanes that carry a state from one to the next are a tile by themselves, in the innermost loop.
            let are_lanes_alone = tiling.lanes == 1
                || !statement.has_lanes_in_order(axis)
                || self.tile().len() == 1 && (self.is_innermost(axis) || problem.fits(axis, tiling.size()));
            let has_lengths = !tiling.is_streamed || !problem.is_resizable(axis);
            keeps_seams
                && keeps_lanes
                && keeps_bound
                && has_lengths
                && are_lanes_alone
                && (!unrolls_steps || self.is_innermost(axis))
        };
        (keeps_order || !statement.needs_order) && finishes_each_position && problem.open_axes().all(can_divide)
    }
}
