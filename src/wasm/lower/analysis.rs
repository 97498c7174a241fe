//! The analysis that runs before lowering.
//!
//! Lowering emits code in one forward walk, so it has to know some things in advance: which buffers a loop writes, how
//! much work it does, where a temporary is used for the last time, and all the ways in which that temporary is
//! accessed. This walk wraps every statement in a [`StmtInfo`] with those facts, and lists an [`Allocation`] for each
//! `Alloc`.
//!
//! ```text
//! buffer T: f32[8]
//! for i in 0..8: T[i] = X[i]        # touched X and T, written T
//! for i in 0..8: Y[i] = T[7 - i]    # touched T and Y, written Y, frees T
//! ```

use rustc_hash::FxHashMap;

use super::address::ADDRESS_TABLE;
use super::lane_count;
use super::sum_plan::Update;
use crate::diagnostic::{Diagnostic, Kind, Result};
use crate::ir::{DType, ExprId, Exprs, Index, Node, TensorId, Var};
use crate::math;
use crate::nest::{Assign, ForLoop, Nest, Stmt};
use crate::support::sorting::Order;

/// About how many instructions of top-level straight-line code go into one function.
pub const MAX_STRAIGHT_LINE_SIZE: u64 = 5000;

/// The cost of a math function, in instructions.
const FUNCTION_COST: u64 = 20;

/// About how many instructions a loop leaves in the enclosing function once it has been outlined.
const LOOP_SIZE: u64 = 10;

/// A statement, with what the analysis has found out about it and its body.
pub struct StmtInfo<'a> {
    pub stmt: &'a Stmt,
    pub body: Vec<StmtInfo<'a>>,
    /// The nodes that the statement itself evaluates, not counting its body. Operands come before their users.
    pub exprs: Vec<ExprId>,
    /// The buffers that it reads or writes, except those allocated inside it. Sorted.
    pub touched: Vec<TensorId>,
    /// The buffers that it writes. Sorted.
    pub written: Vec<TensorId>,
    /// Whether an `Assign` reads a buffer that it writes.
    pub updates: bool,
    /// The temporaries that it is the last to use.
    pub frees: Vec<TensorId>,
    /// About how many instructions it runs, at most, at the default sizes.
    pub cost: u64,
    /// About how many instructions it adds to the enclosing function. A loop counts for little, since it is outlined.
    pub size: u64,
    /// Whether it is or contains a run-time check.
    pub may_fault: bool,
    /// Whether it is a loop whose iterations are shared among threads.
    pub is_threaded: bool,
    pub contains_threaded_loop: bool,
    pub contains_loop: bool,
    /// For an `Alloc`, its position in [`Analysis::allocations`].
    pub allocation: usize,
    /// For a statement of `prepare` that may be skipped, the bits of what it depends on (`stale.rs`). Otherwise 0.
    pub depends_on: i32,
}

/// A temporary, from one `Alloc` to its last use.
pub struct Allocation<'a> {
    pub buffer: TensorId,
    /// The dtype that its elements are stored in, which may be narrower than the buffer's.
    pub dtype: DType,
    /// Whether it cannot be promoted, because several threads or several top-level functions use it.
    pub needs_memory: bool,
    pub accesses: Vec<Access<'a>>,
    /// For an integer accumulator, the axis along which only its total matters, and the vector statements that add to
    /// it. `storage.rs` fills them in for `sum_plan.rs`.
    pub summed_axis: Option<usize>,
    pub updates: Vec<Update<'a>>,
    is_threaded: bool,
}

/// A load from a temporary, or a store to it.
pub struct Access<'a> {
    pub subscripts: &'a [Index],
    pub lanes: Option<Var>,
    pub is_store: bool,
    /// The assignment that it is part of, if any.
    pub assign: Option<&'a Assign>,
    /// How many loops lie around it.
    pub depth: usize,
    /// The size in bytes of the widest element that its statement loads.
    pub max_load_bytes: usize,
}

pub struct Analysis<'a> {
    nest: &'a Nest,
    has_threads: bool,
    pub allocations: Vec<Allocation<'a>>,
    /// The maximum nesting depth of loops.
    pub max_loop_depth: usize,
    /// For each temporary, the position of its latest allocation.
    live: FxHashMap<TensorId, usize>,
    lanes: Option<Var>,
    depth: usize,
    is_threaded: bool,
}

impl<'a> StmtInfo<'a> {
    fn new(stmt: &'a Stmt, exprs: Vec<ExprId>, allocation: usize) -> Self {
        StmtInfo {
            stmt,
            body: Vec::new(),
            exprs,
            touched: Vec::new(),
            written: Vec::new(),
            updates: false,
            frees: Vec::new(),
            cost: 0,
            size: 0,
            may_fault: matches!(stmt, Stmt::Check(_)),
            is_threaded: false,
            contains_threaded_loop: false,
            contains_loop: false,
            allocation,
            depends_on: 0,
        }
    }

    /// Adds the facts about the body, which touches the outer buffers `touched`, to those about the statement itself.
    fn add_body(&mut self, exprs: &Exprs, body: Vec<StmtInfo<'a>>, touched: Vec<TensorId>) {
        self.touched.extend(touched);
        for inner in &body {
            self.written.extend(&inner.written);
            self.may_fault |= inner.may_fault;
            self.contains_threaded_loop |= inner.contains_threaded_loop || inner.is_threaded;
            self.contains_loop |= inner.contains_loop || matches!(inner.stmt, Stmt::Loop(_));
        }
        self.touched.order_distinct();
        self.written.order_distinct();
        let (cost, size) = (total(&body, |inner| inner.cost), total(&body, |inner| inner.size));
        let (cost, size) = match self.stmt {
            Stmt::Loop(for_loop) => {
                (cost.saturating_add(1).saturating_mul(usual_trip_count(exprs, for_loop)), LOOP_SIZE)
            }
            _ => (cost, size),
        };
        (self.body, self.cost, self.size) = (body, cost.saturating_add(self.cost), size + self.cost);
    }

    /// Whether it is straight-line code, which a loop, an `If` and a swap are not.
    pub fn is_straight_line(&self) -> bool {
        !matches!(self.stmt, Stmt::Loop(_) | Stmt::If(..) | Stmt::Swap(_)) && self.depends_on == 0
    }
}

pub fn total(infos: &[StmtInfo], measure: fn(&StmtInfo) -> u64) -> u64 {
    infos.iter().fold(0, |sum, info| sum.saturating_add(measure(info)))
}

/// An upper bound on the trip count of a loop.
pub fn max_trip_count(for_loop: &ForLoop) -> u64 {
    for_loop.max_trips() as u64
}

/// The same at the default sizes. A loop that is empty there may run at others, and so counts as running once.
fn usual_trip_count(exprs: &Exprs, for_loop: &ForLoop) -> u64 {
    let trips = for_loop.trips();
    let usual = if exprs.is_open(&trips) { exprs.extremes(&trips).hi.value().max(1) } else { i64::MAX };
    usual.min(for_loop.max_trips()) as u64
}

impl<'a> Analysis<'a> {
    pub fn new(nest: &'a Nest, has_threads: bool) -> Analysis<'a> {
        Analysis {
            nest,
            has_threads,
            allocations: Vec::new(),
            max_loop_depth: 0,
            live: FxHashMap::default(),
            lanes: None,
            depth: 0,
            is_threaded: false,
        }
    }

    /// Analyzes the top-level statements of `prepare` or `run`.
    pub fn root(&mut self, stmts: &'a [Stmt]) -> Result<Vec<StmtInfo<'a>>> {
        let (infos, _) = self.list(stmts)?;
        if total(&infos, |info| info.size) > MAX_STRAIGHT_LINE_SIZE {
            for info in infos.iter().filter(|info| matches!(info.stmt, Stmt::Alloc(_))) {
                self.allocations[info.allocation].needs_memory = true;
            }
        }
        Ok(infos)
    }

    /// Analyzes a list of statements. Also returns the buffers that they touch but do not allocate.
    fn list(&mut self, stmts: &'a [Stmt]) -> Result<(Vec<StmtInfo<'a>>, Vec<TensorId>)> {
        let mut infos = Vec::with_capacity(stmts.len());
        for stmt in stmts {
            infos.push(self.statement(stmt)?);
        }
        let mut last_uses: FxHashMap<TensorId, usize> = FxHashMap::default();
        for index in (0..infos.len()).rev() {
            if let Stmt::Alloc(buffer) = *infos[index].stmt {
                infos[last_uses.remove(&buffer).unwrap_or(index)].frees.push(buffer);
            }
            for &buffer in &infos[index].touched {
                last_uses.entry(buffer).or_insert(index);
            }
        }
        Ok((infos, last_uses.into_keys().collect()))
    }

    fn statement(&mut self, stmt: &'a Stmt) -> Result<StmtInfo<'a>> {
        let mut info = StmtInfo::new(stmt, stmt.direct_nodes(&self.nest.exprs), self.allocations.len());
        self.record_accesses_and_cost(&mut info);
        let outer = (self.lanes, self.depth, self.is_threaded);
        self.enter(&mut info)?;
        let (body, touched) = self.list(stmt.body())?;
        (self.lanes, self.depth, self.is_threaded) = outer;
        info.add_body(&self.nest.exprs, body, touched);
        Ok(info)
    }

    /// Updates the state of the walk for the statement's body, or records the allocation that it makes.
    fn enter(&mut self, info: &mut StmtInfo<'a>) -> Result<()> {
        match info.stmt {
            Stmt::Alloc(buffer) => {
                self.live.insert(*buffer, self.allocations.len());
                self.allocations.push(Allocation {
                    buffer: *buffer,
                    dtype: self.nest.buffers[buffer.0].dtype,
                    needs_memory: false,
                    accesses: Vec::new(),
                    is_threaded: self.is_threaded,
                    summed_axis: None,
                    updates: Vec::new(),
                });
            }
            Stmt::Loop(for_loop) => {
                check_range(for_loop)?;
                info.is_threaded =
                    for_loop.parallel && self.has_threads && !self.is_threaded && max_trip_count(for_loop) > 1;
                self.is_threaded |= info.is_threaded;
                self.depth += 1;
                self.max_loop_depth = self.max_loop_depth.max(self.depth);
            }
            Stmt::Lanes(var, _) => self.lanes = Some(*var),
            Stmt::Swap(buffers) => info.written.extend(buffers.iter().chain([&ADDRESS_TABLE])),
            Stmt::If(..) | Stmt::Assign(_) | Stmt::Check(_) => {}
        }
        Ok(())
    }

    /// Records the loads, the stores and the cost of the statement itself, not counting its body.
    fn record_accesses_and_cost(&mut self, info: &mut StmtInfo<'a>) {
        let exprs = &self.nest.exprs;
        let assign = if let Stmt::Assign(assign) = info.stmt { Some(assign) } else { None };
        let mut accesses = Vec::new();
        let mut max_load_bytes = 1;
        for &id in &info.exprs {
            let (bytes, mut cost) = (exprs.dtype(id).bytes(), 1);
            match exprs.node(id) {
                Node::Load(buffer, subscripts) => {
                    accesses.push((*buffer, subscripts, false));
                    max_load_bytes = max_load_bytes.max(bytes);
                }
                Node::Apply(op, _) if math::covers(*op) => cost = FUNCTION_COST,
                _ => {}
            }
            info.cost += cost * (lane_count(self.lanes) * bytes).div_ceil(16) as u64;
        }
        let loads = accesses.len();
        for store in assign.map_or(&[][..], |assign| &assign.stores) {
            accesses.push((store.buffer, &store.subscripts, true));
            info.written.push(store.buffer);
            info.updates |= accesses[..loads].iter().any(|load| load.0 == store.buffer);
        }
        for (buffer, subscripts, is_store) in accesses {
            info.touched.push(buffer);
            let Some(&index) = self.live.get(&buffer) else { continue };
            let allocation = &mut self.allocations[index];
            allocation.needs_memory |= allocation.is_threaded != self.is_threaded;
            let (lanes, depth) = (self.lanes, self.depth);
            allocation.accesses.push(Access { subscripts, lanes, is_store, assign, depth, max_load_bytes });
        }
    }
}

/// Refuses a loop whose counter does not fit in an `i32`.
fn check_range(for_loop: &ForLoop) -> Result<()> {
    if DType::I32.range().covers(for_loop.var.range) && for_loop.var.range.hi < i32::MAX.into() {
        return Ok(());
    }
    let label = &for_loop.label;
    let message = format!("the loop {} of {} has 2^31 iterations or more", label.name, label.stage);
    Err(Diagnostic::new(Kind::Limit, label.span(), message))
}
