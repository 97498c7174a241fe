//! Lowering: it walks the statements of a nest, and builds an instruction graph for each function of the module.
//!
//! `analysis.rs` runs first, and annotates each statement. Two decisions about temporaries follow from that: their
//! storage dtype and their promotion to registers. Everything else happens in one walk over the statements, which
//! starts in this file. Each of the other files adds methods to [`Lowering`].
//!
//! | file | its job |
//! |---|---|
//! | `analysis.rs` | Finds what each statement reads, writes and costs, and where each temporary is last used. |
//! | `storage.rs` | Stores integer temporaries in a narrower dtype. |
//! | `promote.rs` | Keeps small temporaries, such as accumulators, in registers. |
//! | `outline.rs` | Moves loops into separate functions, and cuts parallel loops into tasks. |
//! | `stale.rs` | Lets `prepare` skip what a change of open sizes has left valid. |
//! | `spent.rs` | Finds the frozen inputs whose memory `prepare` can use again. |
//! | `loops.rs` | Emits a loop within one function. |
//! | `sum_plan.rs`, `sums.rs` | Add small integers with dot products, and in 32-bit lanes even if the sum has 64 bits. |
//! | `evaluate.rs` | Computes the expressions and index arithmetic of one statement. |
//! | `groups.rs` | Computes once what the lanes of a group share, such as the channels of a pixel. |
//! | `quotient.rs` | Divides a small integer by a constant without a division. |
//! | `check.rs` | Emits run-time checks. |
//! | `pieces.rs` | Spreads a huge statement over several functions. |
//! | `address.rs` | Turns subscripts into a pointer and constant offsets. |
//! | `load.rs`, `store.rs` | Turn accesses into whole vectors and shuffles where they can. |
//! | `siblings.rs` | Finds the loads that can share their instructions. |
//!
//! A `Lanes` statement, which is what remains of a vector loop, emits no loop. It sets the lane variable, and the
//! statements inside it then work on all lanes at once. An `If` whose condition differs between lanes emits no branch
//! around its body either. It sets a mask, which stores and checks obey.

mod address;
mod analysis;
mod check;
mod evaluate;
mod groups;
mod load;
mod loops;
mod outline;
mod pieces;
mod promote;
mod quotient;
mod siblings;
mod spent;
mod stale;
mod storage;
mod store;
mod sum_plan;
mod sums;

use std::rc::Rc;

use rustc_hash::FxHashMap;

use self::analysis::{Analysis, StmtInfo};
use self::promote::{Layout, Registers};
use super::Target;
use super::library::Library;
use super::machine::{Graph, Type, ValueId};
use super::memory::MemoryPlan;
use super::select::{ExprValue, ResultSpec, Selector};
use crate::diagnostic::{Diagnostic, Kind, Result, Span};
use crate::ir::{DType, Op, TensorId, Var};
use crate::machine::Machine;
use crate::nest::{Assign, Label, Nest, Stmt};

/// More threads than any machine gives a page. There is a limit because each thread needs a scratch area.
const MAX_THREADS: u32 = 256;
/// A function with this many nodes is about as large as engines allow. The whole module may have as many, plus an
/// allowance for each buffer and each expression.
const MAX_NODES: usize = 2_500_000;
const NODES_PER_BUFFER: usize = 4000;
const NODES_PER_EXPRESSION: usize = 8;

/// The result of lowering, which is the input of linking.
pub struct Lowered<'a> {
    pub library: Library,
    pub memory: MemoryPlan<'a>,
    /// The functions that do the work of `prepare` and of `run`.
    pub entries: Vec<u32>,
    /// For each parallel loop, the function that runs one of its tasks.
    pub tasks: Vec<u32>,
    pub threads: u32,
    /// The indices that were reserved for the runtime's `fail` and `dispatch`, if the code calls them.
    pub fail: Option<u32>,
    pub dispatch: Option<u32>,
    /// The loops that the source map refers to.
    pub labels: Vec<Rc<Label>>,
    /// The stage of each statement that the source map refers to.
    pub statements: Vec<Rc<str>>,
    pub machine: Machine,
}

/// The state of the walk over the statements.
struct Lowering<'a, 'b> {
    nest: &'a Nest,
    module: Lowered<'a>,
    max_threads: u32,
    /// For each `Alloc`, the dtype that its buffer is stored in, and its layout in registers if it is promoted.
    plans: Vec<(DType, Option<Rc<Layout>>)>,
    /// For each buffer, the dtype that it is currently stored in.
    stored: Vec<DType>,
    function: FunctionState<'b>,
    /// How many more nodes the module's functions may have.
    node_budget: usize,
    /// The place in the source at which the code grew too large. Code that is generated after that is never used.
    overflow: Option<Span>,
}

/// The function that is being built, and the current position in it.
struct FunctionState<'b> {
    graph: Graph,
    base: ValueId,
    /// The address of the thread's scratch area, inside a parallel loop.
    scratch: Option<ValueId>,
    /// The id and the value of each enclosing loop's variable, outermost first.
    vars: Vec<(u32, ValueId)>,
    /// The current contents of the promoted buffers.
    registers: FxHashMap<TensorId, Registers>,
    /// Whether its loops are moved to separate functions. This is false in a function that was itself outlined.
    outlines_loops: bool,
    /// The lane variable, inside a `Lanes` statement.
    lanes: Option<Var>,
    /// The lanes that the enclosing `If`s leave active, or `None` if all lanes are active.
    mask: Option<ExprValue>,
    /// The addresses that the current run of straight-line statements has computed.
    cached_bases: Vec<address::CachedBase>,
    /// The tests of the run-time checks that the run has passed.
    passed_tests: Vec<ValueId>,
    siblings: siblings::Siblings<'b>,
    /// Strided stores that wait to be combined with later ones.
    deferred: Vec<store::DeferredStores>,
}

/// `gap` is the number of unused bytes before each buffer, which is 0 except in tests.
pub fn lower<'a>(nest: &'a Nest, target: &Target, gap: u64) -> Result<Lowered<'a>> {
    let max_threads = target.threads.min(MAX_THREADS);
    let mut analysis = Analysis::new(nest, max_threads > 1);
    let mut roots = [analysis.root(&nest.prepare)?, analysis.root(&nest.run)?];
    if !nest.exprs.open_sizes.is_empty() {
        stale::find_dependencies(nest, &mut roots[0]);
    }
    let slots = analysis.allocations.iter().filter(|allocation| nest.buffers[allocation.buffer.0].is_open()).count();
    let turnover = if nest.is_frozen { spent::turnover(nest, &roots) } else { Vec::new() };
    let module = Lowered {
        library: Library::default(),
        memory: MemoryPlan::new(nest, analysis.max_loop_depth + outline::CAPTURED_BOUNDS, slots, &turnover, gap),
        entries: Vec::new(),
        tasks: Vec::new(),
        threads: 1,
        fail: None,
        dispatch: None,
        labels: Vec::new(),
        statements: Vec::new(),
        machine: target.machine,
    };
    // Checking the total now bounds every size before any address is computed from it.
    module.memory.total(1)?;
    let allocations = &mut analysis.allocations;
    let mut stored = storage::narrow(nest, &roots, allocations);
    let layouts: Vec<_> =
        allocations.iter().map(|allocation| Layout::plan(nest, &target.machine, allocation)).collect();
    storage::widen_factors(nest, allocations, &layouts, &mut stored);
    let mut lowering = Lowering {
        nest,
        module,
        max_threads,
        plans: allocations
            .iter()
            .zip(layouts)
            .map(|(allocation, layout)| (allocation.dtype, layout.map(Rc::new)))
            .collect(),
        stored,
        function: FunctionState::new(Vec::new()),
        node_budget: max_module_nodes(nest),
        overflow: None,
    };
    for root in &roots {
        let entry = lowering.build_function(FunctionState::new(Vec::new()), &mut |this| this.root(root));
        lowering.module.entries.push(entry);
        lowering.module.memory.free_spent_inputs();
    }
    lowering.overflow.map_or(Ok(lowering.module), |span| Err(too_large(span)))
}

fn max_module_nodes(nest: &Nest) -> usize {
    let for_buffers = NODES_PER_BUFFER.saturating_mul(nest.buffers.len());
    for_buffers.saturating_add(MAX_NODES + NODES_PER_EXPRESSION * nest.exprs.size())
}

pub fn too_large(span: Span) -> Diagnostic {
    Diagnostic::new(Kind::Limit, span, "the code for this stage is too large for WebAssembly")
        .hint("unroll less, use fewer lanes, or split the definition into stages")
}

impl FunctionState<'_> {
    /// A function whose first parameter is `base`.
    fn new(results: Vec<Type>) -> Self {
        let mut graph = Graph::new(results);
        FunctionState {
            base: graph.parameter(Type::I32),
            graph,
            scratch: None,
            vars: Vec::new(),
            registers: FxHashMap::default(),
            outlines_loops: true,
            lanes: None,
            mask: None,
            cached_bases: Vec::new(),
            passed_tests: Vec::new(),
            siblings: siblings::Siblings::default(),
            deferred: Vec::new(),
        }
    }
}

fn lane_count(lanes: Option<Var>) -> usize {
    lanes.map_or(1, |var| (var.range.hi - var.range.lo + 1) as usize)
}

impl<'b> Lowering<'_, 'b> {
    fn selector(&mut self) -> Selector<'_> {
        Selector {
            graph: &mut self.function.graph,
            library: &mut self.module.library,
            lanes: lane_count(self.function.lanes),
            relaxed: self.module.machine.relaxed_simd,
        }
    }

    fn has_overflowed(&mut self) -> bool {
        if self.function.graph.size() > self.node_budget.min(MAX_NODES) {
            self.overflow.get_or_insert(self.function.graph.span);
        }
        self.overflow.is_some()
    }

    /// Lowers the body of a function, a loop or a branch. Each run of straight-line statements in it shares addresses
    /// and loads.
    fn block(&mut self, infos: &'b [StmtInfo<'b>]) {
        for run in infos.chunk_by(|a, b| a.is_straight_line() && b.is_straight_line()) {
            self.function.siblings = siblings::Siblings::in_run(run);
            self.function.cached_bases.clear();
            self.statements(run);
            self.function.cached_bases.clear();
            self.function.passed_tests.clear();
        }
        self.flush_all();
    }

    fn statements(&mut self, infos: &'b [StmtInfo<'b>]) {
        for info in infos {
            // Temporaries are freed even after an overflow. Otherwise an enclosing loop would end with more registers
            // than it began with.
            match info.depends_on {
                _ if self.has_overflowed() => {}
                0 => self.statement(info),
                _ => self.unless_unchanged(info),
            }
            for &buffer in &info.frees {
                self.flush(buffer);
                self.function.graph.invalidate_loads(buffer);
                self.function.registers.remove(&buffer);
                self.module.memory.free(buffer);
            }
        }
    }

    fn statement(&mut self, info: &'b StmtInfo<'b>) {
        match info.stmt {
            Stmt::Alloc(buffer) => self.allocate(*buffer, info.allocation),
            Stmt::Loop(for_loop) => {
                self.flush_all();
                self.loop_statement(info, for_loop);
            }
            Stmt::Lanes(var, _) => {
                self.function.lanes = Some(*var);
                self.statements(&info.body);
                self.function.lanes = None;
            }
            Stmt::If(condition, _) => {
                let condition = self.evaluate(info).get(*condition).clone();
                self.function.graph.anchor_loads();
                self.conditional(info, condition);
            }
            Stmt::Swap(buffers) => self.swap(*buffers),
            Stmt::Assign(assign) => self.assign(info, assign),
            Stmt::Check(check) => self.check(info, check),
        }
    }

    fn allocate(&mut self, buffer: TensorId, allocation: usize) {
        let (dtype, layout) = self.plans[allocation].clone();
        self.stored[buffer.0] = dtype;
        self.function.cached_bases.clear();
        match layout {
            Some(layout) => {
                _ = self.function.registers.insert(buffer, Registers::new(layout, &mut self.function.graph))
            }
            None => self.module.memory.allocate(buffer, self.function.scratch.is_some()),
        }
    }

    /// Lowers an `If`: as a branch if its condition is uniform, and as a mask otherwise.
    fn conditional(&mut self, info: &'b StmtInfo<'b>, condition: ExprValue) {
        if let Some(holds) = condition.uniform() {
            return self.guarded(holds, &info.written, &mut |this| this.block(&info.body));
        }
        let narrowed = self.and_mask(condition);
        let outer = self.function.mask.replace(narrowed);
        self.statements(&info.body);
        self.function.mask = outer;
    }

    /// The lanes in which `condition` holds and that are not masked off.
    fn and_mask(&mut self, condition: ExprValue) -> ExprValue {
        match self.function.mask.clone() {
            Some(mask) => self.selector().apply(Op::And, &[&mask, &condition], ResultSpec::full(DType::Bool)),
            None => condition,
        }
    }

    /// Emits `body` in a branch on the scalar `condition`. It may store only to the buffers in `written`.
    fn guarded(&mut self, condition: ValueId, written: &[TensorId], body: &mut dyn FnMut(&mut Self)) {
        self.flush_all();
        let skipped = self.slots(written);
        self.function.graph.begin_if(condition);
        body(self);
        let taken = self.slots(written);
        let joined = self.function.graph.end_if(&skipped, &taken);
        self.set_slots(written, &joined);
    }

    fn assign(&mut self, info: &StmtInfo, assign: &Assign) {
        if crate::IS_INSPECTED {
            self.function.graph.statement = Some(self.module.statements.len() as u32);
            self.module.statements.push(assign.stage.clone());
        }
        if !self.sum_statement(info, assign) {
            let values = self.evaluate(info);
            self.function.graph.span = assign.span;
            self.store_all(info, assign, &values);
        }
        self.function.graph.anchor_loads();
        self.function.graph.statement = None;
    }
}
