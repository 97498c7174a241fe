//! Turns the statements of a nest into functions.

mod address;
mod evaluate;
mod load;
mod loops;
mod outline;
mod pieces;
mod promote;
mod storage;
mod store;
mod sums;
mod survey;

use std::rc::Rc;

use rustc_hash::FxHashMap;

use self::evaluate::Values;
use self::promote::{Layout, Registers};
use self::survey::{Item, Survey};
use super::Target;
use super::library::Library;
use super::machine::{Code, Graph, Type, Val};
use super::memory::Memory;
use super::select::{Goal, Selector, Value};
use crate::diagnostic::{Diagnostic, Kind, Result, Span};
use crate::ir::{DType, Op, TensorId, Var};
use crate::nest::{Assign, Check, Label, Nest, Stmt};

/// More threads than any machine gives a page. Each costs a scratch.
const MAX_THREADS: u32 = 256;
/// A function with more nodes is about as large as engines allow. A module may have as many, and more for each
/// buffer and each expression.
const MAX_NODES: usize = 2_500_000;
const NODES_PER_BUFFER: usize = 4000;
const NODES_PER_EXPRESSION: usize = 8;

/// What the linker takes.
pub struct Lowered<'a> {
    pub library: Library,
    pub memory: Memory<'a>,
    /// The functions that do the work of `prepare` and of `run`.
    pub entries: Vec<u32>,
    /// The function for each parallel loop.
    pub tasks: Vec<u32>,
    pub threads: u32,
    /// Functions of the runtime that have been called, and are still to be defined.
    pub fail: Option<u32>,
    pub dispatch: Option<u32>,
    pub labels: Vec<Rc<Label>>,
    /// The stage of each statement that the code names.
    pub statements: Vec<Rc<str>>,
    pub relaxed: bool,
}

struct Lowering<'a, 'b> {
    nest: &'a Nest,
    module: Lowered<'a>,
    most_threads: u32,
    /// For each `Alloc`, the dtype that its buffer is stored in, and how that lies in locals if it does.
    plans: Vec<(DType, Option<Rc<Layout>>)>,
    /// For each buffer, the dtype that it is stored in now.
    stored: Vec<DType>,
    frame: Frame<'b>,
    /// How many more nodes the module's functions may have.
    room: usize,
    /// Where the code grew too large. What is made from then on is never used.
    overflow: Option<Span>,
}

/// The function being built, and the place in it.
struct Frame<'b> {
    graph: Graph,
    base: Val,
    /// Only inside a parallel loop.
    scratch: Option<Val>,
    /// The open loops' variables, by id, outermost first.
    vars: Vec<(u32, Val)>,
    registers: FxHashMap<TensorId, Registers>,
    /// Whether its loops are handed to functions of their own.
    delegates: bool,
    lanes: Option<Var>,
    /// The lanes that the `If`s inside a `Lanes` leave active, unless all are.
    mask: Option<Value>,
    origins: Vec<address::Origin>,
    windows: load::Windows<'b>,
    deferred: Vec<store::Deferred>,
    deltas: Vec<sums::Delta>,
}

/// `gap` is that of [`Memory`].
pub fn lower<'a>(nest: &'a Nest, target: &Target, gap: u64) -> Result<Lowered<'a>> {
    let most_threads = target.threads.min(MAX_THREADS);
    let mut survey = Survey::new(nest, most_threads > 1);
    let roots = [survey.root(&nest.prepare)?, survey.root(&nest.run)?];
    let module = Lowered {
        library: Library::default(),
        memory: Memory::new(&nest.buffers, survey.deepest + outline::BOUNDS, gap),
        entries: Vec::new(),
        tasks: Vec::new(),
        threads: 1,
        fail: None,
        dispatch: None,
        labels: Vec::new(),
        statements: Vec::new(),
        relaxed: target.relaxed_simd && !target.strict,
    };
    // This bounds every size, before any address is worked out.
    module.memory.total(1)?;
    let plans = survey.allocations.iter().map(|one| (one.dtype, Layout::plan(nest, one).map(Rc::new))).collect();
    let stored = nest.buffers.iter().map(|buffer| buffer.dtype).collect();
    let room = NODES_PER_BUFFER.saturating_mul(nest.buffers.len());
    let (frame, room) =
        (Frame::new(Vec::new()), room.saturating_add(MAX_NODES + NODES_PER_EXPRESSION * nest.exprs.size()));
    let mut lowering = Lowering { nest, module, most_threads, plans, stored, frame, room, overflow: None };
    for root in &roots {
        let entry = lowering.function(Frame::new(Vec::new()), &mut |this| this.root(root));
        lowering.module.entries.push(entry);
    }
    lowering.overflow.map_or(Ok(lowering.module), |span| Err(too_large(span)))
}

pub fn too_large(span: Span) -> Diagnostic {
    Diagnostic::new(Kind::Limit, span, "the code for this stage is too large for WebAssembly")
        .hint("unroll less, use fewer lanes, or split the definition into stages")
}

impl Frame<'_> {
    /// A function whose first parameter is `base`.
    fn new(results: Vec<Type>) -> Self {
        let mut graph = Graph::new(results);
        Frame {
            base: graph.parameter(Type::I32),
            graph,
            scratch: None,
            vars: Vec::new(),
            registers: FxHashMap::default(),
            delegates: true,
            lanes: None,
            mask: None,
            origins: Vec::new(),
            windows: load::Windows::default(),
            deferred: Vec::new(),
            deltas: Vec::new(),
        }
    }
}

fn lane_count(lanes: Option<Var>) -> usize {
    lanes.map_or(1, |var| (var.range.hi - var.range.lo + 1) as usize)
}

impl<'b> Lowering<'_, 'b> {
    fn selector(&mut self) -> Selector<'_> {
        Selector {
            graph: &mut self.frame.graph,
            library: &mut self.module.library,
            lanes: lane_count(self.frame.lanes),
            relaxed: self.module.relaxed,
        }
    }

    fn has_overflowed(&mut self) -> bool {
        if self.frame.graph.size() > self.room.min(MAX_NODES) {
            self.overflow.get_or_insert(self.frame.graph.at);
        }
        self.overflow.is_some()
    }

    fn block(&mut self, items: &'b [Item<'b>]) {
        for run in items.chunk_by(|a, b| a.is_straight() && b.is_straight()) {
            self.frame.windows = load::Windows::over(run);
            self.frame.origins.clear();
            self.statements(run);
            self.frame.origins.clear();
        }
        self.flush_all();
    }

    fn statements(&mut self, items: &'b [Item<'b>]) {
        for item in items {
            // Temporaries end after an overflow too, or the loops around them would carry more slots than they began with.
            if !self.has_overflowed() {
                self.statement(item);
            }
            for &buffer in &item.frees {
                self.flush(buffer);
                self.frame.graph.touch(buffer);
                self.frame.registers.remove(&buffer);
                self.module.memory.free(buffer);
            }
        }
    }

    fn statement(&mut self, item: &'b Item<'b>) {
        match item.stmt {
            Stmt::Alloc(buffer) => self.allocate(*buffer, item.allocation),
            Stmt::Loop(each) => {
                self.flush_all();
                self.loop_statement(item, each);
            }
            Stmt::Lanes(var, _) => {
                self.frame.lanes = Some(*var);
                self.statements(&item.body);
                self.frame.lanes = None;
            }
            Stmt::If(condition, _) => {
                let condition = self.evaluate(item).get(*condition).clone();
                self.frame.graph.anchor_loads();
                self.conditional(item, condition);
            }
            Stmt::Assign(assign) => self.assign(item, assign),
            Stmt::Check(check) => self.check(item, check),
        }
    }

    fn allocate(&mut self, buffer: TensorId, allocation: usize) {
        let (dtype, layout) = self.plans[allocation].clone();
        self.stored[buffer.0] = dtype;
        self.frame.origins.clear();
        match layout {
            Some(layout) => _ = self.frame.registers.insert(buffer, Registers::new(layout, &mut self.frame.graph)),
            None => self.module.memory.allocate(buffer, self.frame.scratch.is_some()),
        }
    }

    fn conditional(&mut self, item: &'b Item<'b>, condition: Value) {
        if let Some(holds) = condition.uniform() {
            return self.guarded(holds, &item.written, &mut |this| this.block(&item.body));
        }
        let narrowed = self.among_active(condition);
        let outer = self.frame.mask.replace(narrowed);
        self.statements(&item.body);
        self.frame.mask = outer;
    }

    fn among_active(&mut self, condition: Value) -> Value {
        match self.frame.mask.clone() {
            Some(mask) => self.selector().apply(Op::And, &[&mask, &condition], Goal::whole(DType::Bool)),
            None => condition,
        }
    }

    /// Runs `body`, which stores to no buffer but those in `written`, if the scalar `condition` holds.
    fn guarded(&mut self, condition: Val, written: &[TensorId], body: &mut dyn FnMut(&mut Self)) {
        self.flush_all();
        let skipped = self.slots(written);
        self.frame.graph.begin_if(condition);
        body(self);
        let taken = self.slots(written);
        let joined = self.frame.graph.end_if(&skipped, &taken);
        self.set_slots(written, &joined);
    }

    fn assign(&mut self, item: &Item, assign: &Assign) {
        if crate::IS_INSPECTED {
            self.frame.graph.statement = Some(self.module.statements.len() as u32);
            self.module.statements.push(assign.stage.clone());
        }
        let values = self.evaluate(item);
        self.frame.graph.at = assign.span;
        if !self.add_to_delta(assign, &values) {
            self.store_all(item, assign, &values);
        }
        self.frame.graph.anchor_loads();
        self.frame.graph.statement = None;
    }

    fn check(&mut self, item: &Item, check: &Check) {
        let values: Values = self.evaluate(item);
        self.frame.graph.at = check.span;
        let failed = self.among_active(values.get(check.failed).clone());
        let (value, fault) = (values.get(check.value), values.get(check.fault));
        let lifted = self.frame.graph.leave_loops(&[failed.parts(), value.parts(), fault.parts()].concat());
        let fail = *self.module.fail.get_or_insert_with(|| self.module.library.reserve());
        let base = self.frame.base;
        let mut selector = self.selector();
        let any = selector.any(&failed);
        selector.graph.begin_if(any);
        let value = selector.cast(value, Goal::whole(DType::I64));
        let (reported, fault) = (selector.first_where(&failed, &value), selector.first_where(&failed, fault));
        let (one, graph) = (selector.graph.i32(1), selector.graph);
        let status = graph.op(Code::i32_add, &[fault, one]);
        graph.call(fail, vec![base, status, reported], &[]);
        graph.return_early();
        graph.end_if(&[], &[]);
        graph.reenter_loops(lifted);
        graph.anchor_loads();
    }
}
