//! Runs a scheduled nest one statement at a time, and shows each statement to an [`Observer`].
//!
//! Every loop runs sequentially, even a parallel or a vector one. The observer sees which loops are active, and can
//! group iterations into vectors or threads itself. For `for i in 0..2: Y[i] = X[i] + 1` it is called twice, first with
//! a read of `X[0]` and a write of `Y[0]`, and then with `X[1]` and `Y[1]`.
//!
//! Given the [`Dependencies`] of one element, the executor skips the iterations that cannot contribute to it. It finds
//! the others by bisection, so following one element of a large matrix product takes about one pass over `k`.

use super::Session;
use super::dependencies::Dependencies;
use super::evaluate::{Context, Evaluator, Precision};
use super::memory::{Cell, Inputs, Memory, position_in};
use super::numbered::{NumberedLoop, NumberedNest, NumberedStmt, Statement};
use crate::diagnostic::Diagnostic;
use crate::ir::{ExprId, Range, Scalar, Tensor, TensorId, Var};
use crate::nest::ForLoop;

/// Why a run ended early.
#[derive(Debug)]
pub enum Halt {
    Fault(Diagnostic),
    TooLong,
    /// The observer has seen all that it wants.
    Done,
}

/// One element that is loaded or stored.
#[derive(Clone, Copy)]
pub struct ElementAccess {
    /// Distinguishes the loads of one statement from each other, and likewise its stores.
    pub site: u32,
    pub buffer: TensorId,
    /// The position in the buffer as it is stored.
    pub slot: u32,
    pub cell: Cell,
}

/// A loop that is running, and its current iteration.
pub struct ActiveLoop<'a> {
    pub id: u32,
    pub header: &'a ForLoop,
    /// The value of the loop's variable.
    pub value: i64,
    /// The number of the iteration, counted from 0 wherever the loop starts.
    pub iteration: i64,
}

/// A statement that has been evaluated and is about to store, or a condition or a loop bound that read memory.
pub struct Execution<'m, 'a> {
    pub id: u32,
    /// `None` for a condition or a loop bound.
    pub statement: Option<Statement<'a>>,
    /// The values of the stage's indices, followed by those of its reduction.
    pub place: &'m [i64],
    /// The loops around it, outermost first.
    pub active_loops: &'m [ActiveLoop<'a>],
    pub reads: &'m [ElementAccess],
    /// An observer may set their tags, which later reads of the same cells then carry.
    pub writes: &'m mut [ElementAccess],
    /// What it would store if it computed in `f64`. Empty unless the observer asked for it.
    pub unrounded: &'m [Scalar],
}

pub trait Observer {
    fn allocated(&mut self, _buffer: TensorId) {}

    fn swapped(&mut self, _buffers: [TensorId; 2]) {}

    fn wants_unrounded(&self, _statement: Statement) -> bool {
        false
    }

    fn observe(&mut self, execution: Execution) -> Result<(), Halt>;
}

/// The memory and the variables that expressions read.
struct Environment<'a> {
    buffers: &'a [Tensor],
    memory: Memory<'a>,
    /// The values of the variables of the active loops, by id.
    variables: Vec<Option<i64>>,
    /// The loads of the current statement so far.
    reads: Vec<ElementAccess>,
}

impl Environment<'_> {
    fn set(&mut self, var: Var, value: Option<i64>) {
        if self.variables.len() <= var.id as usize {
            self.variables.resize(var.id as usize + 1, None);
        }
        self.variables[var.id as usize] = value;
    }

    fn get(&self, var: Var) -> Option<i64> {
        *self.variables.get(var.id as usize)?
    }
}

impl Context for Environment<'_> {
    fn variable(&self, var: Var) -> i64 {
        self.get(var).unwrap_or(var.range.lo)
    }

    fn load(&mut self, site: ExprId, buffer: TensorId, subscripts: &[i64]) -> Scalar {
        let slot = position_in(&self.buffers[buffer.0].shape, subscripts);
        let cell = self.memory.read(buffer, slot);
        self.reads.extend(slot.map(|slot| ElementAccess { site: site.0, buffer, slot, cell }));
        cell.value
    }

    fn field(&self, _: bool, _: usize) -> Option<Scalar> {
        None
    }
}

pub struct Executor<'a> {
    evaluator: Evaluator<'a>,
    precision: Precision,
    environment: Environment<'a>,
    /// The first so many buffers are the program's tensors. The schedule added the rest.
    tensor_count: usize,
    /// The shape of each stage.
    shapes: Vec<Vec<i64>>,
    /// If given, iterations that do not contribute to these elements are skipped, and all other elements are garbage.
    dependencies: Option<&'a Dependencies>,
    /// How many more allocations, statements, conditions and loops it may execute.
    fuel: u64,
    active_loops: Vec<ActiveLoop<'a>>,
    place: Vec<i64>,
    subscripts: Vec<i64>,
    writes: Vec<ElementAccess>,
    unrounded: Vec<Scalar>,
}

impl<'a> Executor<'a> {
    pub fn new(session: &'a Session, inputs: &'a Inputs, dependencies: Option<&'a Dependencies>, fuel: u64) -> Self {
        let nest = &session.nest;
        let memory = Memory::new(&nest.buffers, inputs);
        Executor {
            evaluator: Evaluator::new(&nest.exprs),
            precision: Precision::Kernel { fused: session.fuses_multiply_add() },
            environment: Environment { buffers: &nest.buffers, memory, variables: Vec::new(), reads: Vec::new() },
            tensor_count: session.graph.tensors.len(),
            shapes: session.graph.stages.iter().map(|stage| super::extents(&stage.axes)).collect(),
            dependencies,
            fuel,
            active_loops: Vec::new(),
            place: Vec::new(),
            subscripts: Vec::new(),
            writes: Vec::new(),
            unrounded: Vec::new(),
        }
    }

    pub fn run(&mut self, numbered: &NumberedNest<'a>, observer: &mut dyn Observer) -> Result<(), Halt> {
        self.items(&numbered.prepare, observer)?;
        self.items(&numbered.run, observer)
    }

    fn items(&mut self, items: &[NumberedStmt<'a>], observer: &mut dyn Observer) -> Result<(), Halt> {
        for item in items {
            self.consume_fuel()?;
            self.evaluator.begin(self.precision);
            self.environment.reads.clear();
            self.writes.clear();
            match item {
                NumberedStmt::Alloc(buffer) => {
                    self.environment.memory.clear(*buffer);
                    observer.allocated(*buffer);
                }
                NumberedStmt::Swap(_, buffers) => {
                    self.environment.memory.swap(*buffers);
                    observer.swapped(*buffers);
                }
                NumberedStmt::Assign(statement) => self.assign(*statement, observer)?,
                NumberedStmt::If(id, condition, body) => {
                    let holds = self.evaluator.value(*condition, &mut self.environment).as_i64() != 0;
                    self.report(*id, None, observer)?;
                    if holds {
                        self.items(body, observer)?;
                    }
                }
                NumberedStmt::Loop(for_loop) => {
                    let [start, end] = [&for_loop.header.start, &for_loop.header.end]
                        .map(|bound| self.evaluator.index(bound, &mut self.environment));
                    self.report(for_loop.id, None, observer)?;
                    self.iterate(for_loop, start, Range::new(start, end - 1), observer)?;
                }
            }
        }
        Ok(())
    }

    fn consume_fuel(&mut self) -> Result<(), Halt> {
        self.fuel = self.fuel.checked_sub(1).ok_or(Halt::TooLong)?;
        Ok(())
    }

    /// Runs the iterations `part` of a loop that begins at `start`. Bisection finds the few that are needed among
    /// millions.
    fn iterate(
        &mut self,
        for_loop: &NumberedLoop<'a>,
        start: i64,
        part: Range,
        observer: &mut dyn Observer,
    ) -> Result<(), Halt> {
        if let Some(dependencies) = self.dependencies.filter(|_| part.lo <= part.hi) {
            if !self.may_contribute(for_loop, part, dependencies) {
                return Ok(());
            }
            if part.lo < part.hi && self.selects_elements(for_loop) {
                let middle = part.lo + (part.hi - part.lo) / 2;
                self.iterate(for_loop, start, Range::new(part.lo, middle), observer)?;
                return self.iterate(for_loop, start, Range::new(middle + 1, part.hi), observer);
            }
        }
        let header = for_loop.header;
        for value in part.lo..=part.hi {
            if let Some(condition) = header.condition {
                self.evaluator.begin(self.precision);
                if self.evaluator.value(condition, &mut self.environment).as_i64() == 0 {
                    break;
                }
            }
            self.environment.set(header.var, Some(value));
            if let Some(lanes) = header.lanes {
                self.environment.set(lanes.var, Some((value - start) % lanes.count));
            }
            self.active_loops.push(ActiveLoop { id: for_loop.id, header, value, iteration: value - start });
            self.items(&for_loop.body, observer)?;
            self.active_loops.pop();
        }
        self.environment.set(header.var, None);
        header.lanes.inspect(|lanes| self.environment.set(lanes.var, None));
        Ok(())
    }

    /// Whether the iterations `part` of a loop may compute an element that is needed.
    fn may_contribute(&self, for_loop: &NumberedLoop, part: Range, dependencies: &Dependencies) -> bool {
        let range_of = |var: Var| match self.environment.get(var) {
            _ if var.id == for_loop.header.var.id => part,
            Some(value) => Range::new(value, value),
            None => var.range,
        };
        dependencies.may_be_computed_by(&for_loop.statements, &range_of)
    }

    /// Whether different iterations work on different elements. If not, bisecting the loop could skip nothing.
    fn selects_elements(&self, for_loop: &NumberedLoop) -> bool {
        for_loop.statements.iter().any(|statement| {
            let rank = self.shapes[statement.stage.0].len();
            statement.assign.place.iter().take(rank).any(|index| index.uses(for_loop.header.var))
        })
    }

    fn assign(&mut self, statement: Statement<'a>, observer: &mut dyn Observer) -> Result<(), Halt> {
        self.unrounded.clear();
        if observer.wants_unrounded(statement) {
            self.evaluate_unrounded(statement);
        }
        self.evaluate_stores(statement);
        self.evaluate_place(statement);
        let origin = self.element_of(statement);
        self.writes.iter_mut().for_each(|write| write.cell.origin = origin);

        self.report(statement.id, Some(statement), observer)?;
        for write in &self.writes {
            self.environment.memory.write(write.buffer, write.slot, write.cell);
        }
        Ok(())
    }

    /// Fills `unrounded`, and leaves no record of the loads that this took.
    fn evaluate_unrounded(&mut self, statement: Statement) {
        self.evaluator.begin(Precision::F64);
        let stores = statement.assign.stores.iter();
        self.unrounded.extend(stores.map(|store| self.evaluator.value(store.value, &mut self.environment)));
        self.evaluator.begin(self.precision);
        self.environment.reads.clear();
    }

    /// Fills `writes`, but does not change the memory yet.
    fn evaluate_stores(&mut self, statement: Statement) {
        for (site, store) in (0..).zip(&statement.assign.stores) {
            let cell =
                Cell { value: self.evaluator.value(store.value, &mut self.environment), origin: None, tag: None };
            self.subscripts.clear();
            self.subscripts
                .extend(store.subscripts.iter().map(|index| self.evaluator.index(index, &mut self.environment)));
            let slot = position_in(&self.environment.buffers[store.buffer.0].shape, &self.subscripts);
            self.writes.extend(slot.map(|slot| ElementAccess { site, buffer: store.buffer, slot, cell }));
        }
    }

    /// Fills `place`. The kernel never evaluates it, so any loads in it are not recorded.
    fn evaluate_place(&mut self, statement: Statement) {
        let loaded = self.environment.reads.len();
        self.place.clear();
        self.place
            .extend(statement.assign.place.iter().map(|index| self.evaluator.index(index, &mut self.environment)));
        self.environment.reads.truncate(loaded);
    }

    /// The position in its stage of the element that the current statement works on. A copy or a merge does not know
    /// that itself, and inherits it from the cells that it read.
    fn element_of(&self, statement: Statement) -> Option<u32> {
        let shape = &self.shapes[statement.stage.0];
        if statement.knows_element {
            return position_in(shape, &self.place);
        }
        // A merge may also read a 0-d tensor of the program, which says nothing about the element.
        let is_scalar =
            |buffer: TensorId| buffer.0 < self.tensor_count && self.environment.buffers[buffer.0].shape.is_empty();
        let mut states = self.environment.reads.iter().filter(|read| !is_scalar(read.buffer));
        states.find_map(|read| read.cell.origin).or(position_in(shape, &[]))
    }

    /// Shows the observer what was just evaluated. Faults are ignored while iterations are skipped, since garbage
    /// values may cause them.
    fn report(&mut self, id: u32, statement: Option<Statement<'a>>, observer: &mut dyn Observer) -> Result<(), Halt> {
        if let Some(fault) = self.evaluator.fault.take().filter(|_| self.dependencies.is_none()) {
            return Err(Halt::Fault(fault));
        }
        if statement.is_none() && self.environment.reads.is_empty() {
            return Ok(());
        }
        let (place, active_loops, reads, unrounded) =
            (&self.place, &self.active_loops, &self.environment.reads, &self.unrounded);
        observer.observe(Execution { id, statement, place, active_loops, reads, writes: &mut self.writes, unrounded })
    }
}
