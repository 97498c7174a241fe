//! What the processor has to do for a candidate: instructions, waiting for results, and spills.
//!
//! Each term of the statement is counted at the depth where the back end will compute it, and once for each different
//! value that it has in a tile. At each depth, arithmetic, loads and stores use different units of the processor, so
//! the busiest of the three decides the time.

use super::{Cost, access};
use crate::auto::candidate::{Level, LoopNest, Problem};
use crate::auto::integer_sum::Dot;
use crate::auto::operand::Operand;
use crate::auto::statement::{AxisSet, Term};
use crate::machine::costs::{self, VECTOR_BYTES};
use crate::schedule::LoopKind;

/// The work at one depth, for one visit.
#[derive(Clone, Copy, Default)]
struct Work {
    arithmetic: f64,
    loads: f64,
    stores: f64,
    jumps: f64,
}

impl Work {
    fn count(&self) -> f64 {
        self.arithmetic + self.loads + self.stores + self.jumps
    }

    fn cycles(&self) -> f64 {
        let units = [
            self.arithmetic * costs::INSTRUCTION,
            self.loads * costs::LOAD,
            self.stores * costs::STORE,
            self.count() * costs::ISSUE,
        ];
        soft_maximum(&units)
    }
}

/// The time of things that go on side by side. Those that take nearly as long as the longest get in its way.
fn soft_maximum(times: &[f64]) -> f64 {
    times.iter().map(|time| (time * time) * (time * time)).sum::<f64>().sqrt().sqrt()
}

/// The unrolled iterations and the lanes of a candidate.
struct Tile<'a> {
    problem: &'a Problem<'a>,
    nest: &'a LoopNest,
    vectorized: AxisSet,
    lanes: i64,
    /// The spatial axes that are unrolled.
    rows: AxisSet,
    /// The axes that are not reduced.
    spatial: AxisSet,
    /// The instruction that adds neighbouring terms of an integer sum, if the lanes allow one.
    dot: Option<Dot>,
    /// How many lanes of a scatter update its states one by one. It is 1 in any other tile.
    turns: f64,
}

/// The cost, and the instructions in one copy of the code.
pub fn estimate(problem: &Problem, nest: &LoopNest) -> (Cost, f64) {
    let tile = Tile::new(problem, nest);
    // The work inside the reduction and around it, by depth.
    let mut work = vec![[Work::default(); 2]; nest.tile_depth + 1];
    for term in tile.terms() {
        tile.add_term(term, &mut work[nest.depth_of(term.class.uses)][usize::from(term.class.is_outer)]);
    }
    tile.add_dot_products(&mut work[nest.tile_depth][0]);
    tile.add_merges_of_scan(&mut work[nest.tile_depth][0]);
    let run_depth = tile.add_accumulators(&mut work);
    let (spills, reloads) = tile.register_pressure();
    work[nest.tile_depth][0].loads += reloads;
    work[nest.start + 1..].iter_mut().for_each(|[inner, _]| inner.jumps = costs::LOOP_INSTRUCTIONS);

    let mut cost = Cost { spills: spills * costs::SPILL * nest.visits[nest.tile_depth], ..Cost::default() };
    let (mut results, mut code) = (nest.visits[nest.start], 0.0);
    for (depth, [inner, outer]) in work.iter().enumerate().skip(nest.start) {
        cost.instructions += inner.cycles() * nest.visits[depth] + outer.cycles() * results;
        code += inner.count() + outer.count();
        if let Some(next) = nest.loops[..nest.tile_depth].get(depth) {
            let leaving = if next.trips > costs::PREDICTED_ITERATIONS { costs::MISPREDICTION } else { 0.0 };
            cost.instructions += (costs::LOOP_ENTRY + leaving + costs::ITERATION * next.trips) * nest.visits[depth];
            results *= if tile.spatial >> next.axis & 1 == 1 { next.trips } else { 1.0 };
        }
    }
    cost.stalls = tile.stalls(run_depth, &work[nest.tile_depth][0]);
    (cost, code)
}

impl<'a> Tile<'a> {
    fn new(problem: &'a Problem, nest: &'a LoopNest) -> Tile<'a> {
        let spatial = problem.statement.axes_where(&|axis| axis.kind != LoopKind::Reduction);
        let mut tile = Tile { problem, nest, vectorized: 0, lanes: 1, rows: 0, spatial, dot: None, turns: 1.0 };
        for part in nest.tile() {
            if part.level == Level::Lanes {
                tile.vectorized |= 1 << part.axis;
                tile.lanes *= part.trips as i64;
            } else if problem.kind(part.axis) == LoopKind::Spatial {
                tile.rows |= 1 << part.axis;
            }
        }
        if problem.statement.is_scatter() && tile.vectorized & !spatial != 0 {
            return Tile { turns: tile.lanes as f64, ..tile };
        }
        let sum = problem.statement.integer_sum.as_ref().filter(|_| tile.vectorized & !spatial != 0);
        let neighbours = nest.lanes().last().map_or(1, |innermost| innermost.trips as usize);
        tile.dot = sum.and_then(|sum| sum.dot(problem.machine, tile.vectorized & spatial, neighbours));
        tile
    }

    /// Whether a value is worked out lane by lane. Only a scatter's states depend on its scattered axes.
    fn takes_turns(&self, uses: AxisSet) -> bool {
        self.turns > 1.0 && uses & self.problem.statement.axes_where(&|axis| axis.kind == LoopKind::Scattered) != 0
    }

    /// The registers that one value takes.
    fn vectors(&self, uses: AxisSet, width: i64) -> f64 {
        if self.takes_turns(uses) {
            return 1.0;
        }
        // What depends only on the inner of two vector loops repeats from vector to vector.
        let lanes = match self.nest.lanes() {
            _ if uses & self.vectorized == 0 => 1,
            [outer, inner] if uses >> outer.axis & 1 == 0 && (inner.trips as u32).is_power_of_two() => {
                inner.trips as i64
            }
            _ => self.lanes,
        };
        ((lanes * width + VECTOR_BYTES - 1) / VECTOR_BYTES) as f64
    }

    fn unrolled_along(&self, axes: AxisSet) -> f64 {
        let unrolled = self.nest.tile().iter().filter(|part| part.level == Level::Unrolled);
        unrolled.filter(|part| axes >> part.axis & 1 == 1).map(|part| part.trips).product()
    }

    /// How many different values a term has in the unrolled copies, and whether copies share them through a window.
    fn copies(&self, term: &Term) -> (f64, bool) {
        let (class, tilings) = (&term.class, &self.nest.tilings);
        let streamed = self.nest.tile().iter().filter(|part| part.step > 1.0).fold(0, |set, part| set | 1 << part.axis);
        let all = self.unrolled_along(class.uses & !(class.shifted & !streamed));
        let mut distinct = all;
        for (bit, window) in self.problem.statement.windows.iter().enumerate() {
            let both: AxisSet = 1 << window.spatial | 1 << window.reduced;
            if class.windows >> bit & 1 == 1 && class.uses & both == both && streamed & both == 0 {
                let (rows, steps) = (tilings[window.spatial].unroll, tilings[window.reduced].unroll);
                distinct *= ((window.stride * (rows - 1) + steps) as f64 / (rows * steps) as f64).min(1.0);
            }
        }
        (distinct, distinct < all)
    }

    fn add_term(&self, term: &Term, work: &mut Work) {
        let (class, copies) = (&term.class, self.copies(term).0);
        // What surrounds a reduction is worked out after its lanes have been merged.
        let uses = if class.is_outer { class.uses & self.spatial } else { class.uses };
        let turns = if !class.is_outer && self.takes_turns(uses) { self.turns } else { 1.0 };
        work.arithmetic += copies * turns * term.instructions * self.vectors(uses, class.width);
        let is_splat = uses & self.vectorized == 0 && class.users & self.vectorized != 0;
        if is_splat && (class.operand.is_none() || class.width < 4) {
            work.arithmetic += copies * term.count * costs::SHUFFLE;
        }
        let Some(position) = class.operand else { return };
        let operand = &self.problem.statement.operands[position];
        let access = access::cost(operand, self.nest, self.nest.packs[position].is_some());
        work.arithmetic += copies * term.count * access.instructions;
        *(if operand.is_result() { &mut work.stores } else { &mut work.loads }) +=
            copies * term.count * access.transfers;
    }

    fn terms(&self) -> impl Iterator<Item = &Term> {
        self.problem.statement.terms.iter().filter(|term| self.dot.is_none() || !term.class.is_summing)
    }

    fn add_dot_products(&self, work: &mut Work) {
        let Some(dot) = &self.dot else { return };
        let (vectors, rows) = (self.state_vectors(), self.unrolled_along(self.rows));
        let corrections = if dot.needs_correction { vectors * dot.instructions + rows } else { 0.0 };
        work.arithmetic += (rows * vectors * dot.instructions + corrections) * self.unrolled_along(!self.rows);
        for &uses in &dot.widened {
            work.arithmetic += self.unrolled_along(uses) * self.vectors(uses, 2);
        }
    }

    fn scans_in_lanes(&self) -> bool {
        self.nest.lanes().iter().any(|lanes| self.problem.kind(lanes.axis) == LoopKind::Scan)
    }

    /// Each doubling merges into half of the lanes, and the state of the earlier steps into all of them.
    fn add_merges_of_scan(&self, work: &mut Work) {
        let statement = self.problem.statement;
        if let Some(merge) = statement.merge.filter(|_| self.scans_in_lanes()) {
            let (rounds, fields) = ((self.lanes as f64).log2() / 2.0 + 1.0, statement.state_widths.len() as f64);
            work.arithmetic += rounds * self.state_vectors() * (merge / fields + costs::SHUFFLE);
        }
    }

    /// The registers of one state.
    fn state_vectors(&self) -> f64 {
        match &self.dot {
            Some(dot) => (self.lanes as f64 / (4 * dot.terms) as f64).ceil(),
            None => self.problem.statement.state_widths.iter().map(|&width| self.vectors(AxisSet::MAX, width)).sum(),
        }
    }

    /// How many lanes are merged into each result at the end of a reduction.
    fn partial_results(&self) -> f64 {
        let reduced = self.nest.lanes().iter().filter(|lanes| self.spatial >> lanes.axis & 1 == 0);
        reduced.map(|lanes| lanes.trips).product::<f64>() / self.dot.as_ref().map_or(self.turns, |dot| dot.terms as f64)
    }

    /// Adds the work of setting up, merging and storing states. Gives the depth from which on they stay in registers.
    fn add_accumulators(&self, work: &mut [[Work; 2]]) -> usize {
        let (statement, nest) = (self.problem.statement, self.nest);
        let depth = nest.depth_of(statement.axes_where(&|axis| axis.kind == LoopKind::Spatial));
        let depth = if statement.is_scatter() { nest.tile_depth } else { depth };
        let accumulators = self.state_vectors() * self.unrolled_along(self.rows);
        let work = &mut work[depth][0];
        let is_continued =
            nest.loops[nest.start..depth].iter().any(|outer| self.problem.kind(outer.axis) != LoopKind::Spatial);
        if is_continued {
            let times = if statement.is_scatter() { self.unrolled_along(!self.rows) * self.turns } else { 1.0 };
            // They wait in the result, or in a buffer that is laid out like it.
            let result = statement.operands.iter().find(|operand| operand.is_result() && !statement.is_scatter());
            let shuffles = result.map_or(0.0, |result| 2.0 * access::cost(result, nest, false).instructions);
            work.arithmetic += shuffles * self.unrolled_along(self.rows);
            work.loads += accumulators * times;
            work.stores += accumulators * times;
        }
        if let Some(merge) = statement.merge.filter(|_| self.partial_results() > 1.0) {
            let fields = statement.state_widths.len() as f64;
            let halvings = self.partial_results().min(statement.vector() as f64).log2().ceil();
            let merges = self.state_vectors() / fields - 1.0 + halvings;
            work.arithmetic +=
                accumulators + self.unrolled_along(self.rows) * (merges * merge + halvings * fields * costs::SHUFFLE);
        }
        depth
    }

    /// For one tile: how often a value that changes must go through memory, and how many others are loaded again.
    fn register_pressure(&self) -> (f64, f64) {
        let nest = self.nest;
        let innermost: AxisSet = nest.serial().last().map_or(0, |innermost| 1 << innermost.axis);
        let (mut live, mut invariant, mut step) = (self.state_vectors() * self.unrolled_along(self.rows), 0.0, 0.0);
        for term in self.terms().filter(|term| !term.class.is_outer) {
            let class = &term.class;
            let registers = term.count * self.vectors(class.uses, class.width);
            let (copies, slides) = self.copies(term);
            if innermost != 0 && class.uses & innermost == 0 {
                invariant += if class.users & innermost == 0 { 0.0 } else { registers * copies };
            } else if slides {
                live += registers * (self.unrolled_along(self.rows) - 1.0);
            } else if class.carried & self.rows != 0 || !class.uses & class.users & self.rows != 0 {
                live += registers;
            } else {
                step += term.instructions;
            }
        }
        let is_shuffled = |(operand, pack): (&Operand, &Option<usize>)| {
            operand.uses & innermost != 0
                && !operand.is_result()
                && access::cost(operand, nest, pack.is_some()).instructions > 0.0
        };
        live += if self.problem.statement.operands.iter().zip(&nest.packs).any(is_shuffled) { 3.0 } else { 0.0 };
        // One operand, and more temporaries the longer the step's arithmetic is.
        live += 1.0 + (step / costs::MULTIPLY).log2().ceil().clamp(0.0, 6.0);
        live += self
            .dot
            .as_ref()
            .map_or(0.0, |dot| dot.registers + f64::from(dot.needs_correction) * (self.state_vectors() + 1.0));
        let free = (self.problem.machine.vector_registers - 1) as f64 - live;
        ((-free).max(0.0) * self.unrolled_along(!self.rows), (invariant - free.max(0.0)).max(0.0))
    }

    /// The cycles in which the processor finds nothing to do, since all that it can see waits for an earlier result.
    fn stalls(&self, run_depth: usize, work: &Work) -> f64 {
        let (statement, nest) = (self.problem.statement, self.nest);
        let tiles = nest.visits[nest.tile_depth] / nest.visits[run_depth];
        let steps = if statement.is_scatter() { 0.0 } else { tiles * self.unrolled_along(!self.rows) };
        let latency = statement.state_latency + if self.scans_in_lanes() { costs::SCAN_CARRY } else { 0.0 };
        let chain = (steps + 2.0 * self.partial_results().max(1.0).log2()) * latency + statement.latency;
        let chains_in_sight = 1.0 + costs::LOOKAHEAD / (work.count() * tiles + 2.0);
        let busy = work.cycles() * tiles;
        (soft_maximum(&[chain / chains_in_sight, busy]) - busy) * nest.visits[run_depth]
    }
}
