//! Runs the scheduled form of a nest in order, one statement at a time, and shows each to an observer.

use super::Session;
use super::evaluate::{Context, Evaluator, Precision};
use super::memory::{Cell, Inputs, Memory, position_in};
use super::needs::Needs;
use super::plan::{Item, Plan, PlannedLoop, Statement};
use crate::diagnostic::Diagnostic;
use crate::ir::{ExprId, Range, Scalar, Tensor, TensorId, Var};
use crate::nest::ForLoop;

/// Why a run ended early.
#[derive(Debug)]
pub enum Halt {
    Fault(Diagnostic),
    TooLong,
}

/// One element that is loaded or stored.
#[derive(Clone, Copy)]
pub struct Touch {
    /// Tells a statement's loads apart, or its stores.
    pub site: u32,
    pub buffer: TensorId,
    /// The position in the buffer as it is stored.
    pub slot: u32,
    pub cell: Cell,
}

/// A loop that is under way.
pub struct Frame<'a> {
    pub id: u32,
    pub header: &'a ForLoop,
    pub value: i64,
    /// Counted from 0, wherever the loop starts.
    pub iteration: i64,
}

/// A statement that has been worked out and is about to store, or a condition or a bound that read memory.
pub struct Action<'m, 'a> {
    pub id: u32,
    pub statement: Option<Statement<'a>>,
    pub place: &'m [i64],
    pub frames: &'m [Frame<'a>],
    pub reads: &'m [Touch],
    /// An observer may tag them.
    pub writes: &'m mut [Touch],
    /// What it would store if it worked in `f64`, where the observer asked.
    pub unrounded: &'m [Scalar],
}

pub trait Observer {
    fn allocated(&mut self, _buffer: TensorId) {}

    fn wants_unrounded(&self, _statement: Statement) -> bool {
        false
    }

    fn observe(&mut self, action: Action) -> Result<(), Halt>;
}

/// What expressions see.
struct Surroundings<'a> {
    buffers: &'a [Tensor],
    memory: Memory<'a>,
    /// By id: the variables of the loops that are under way.
    variables: Vec<Option<i64>>,
    reads: Vec<Touch>,
}

impl Surroundings<'_> {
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

impl Context for Surroundings<'_> {
    fn variable(&self, var: Var) -> i64 {
        self.get(var).unwrap_or(var.range.lo)
    }

    fn load(&mut self, site: ExprId, buffer: TensorId, subscripts: &[i64]) -> Scalar {
        let slot = position_in(&self.buffers[buffer.0].shape, subscripts);
        let cell = self.memory.read(buffer, slot);
        self.reads.extend(slot.map(|slot| Touch { site: site.0, buffer, slot, cell }));
        cell.value
    }

    fn field(&self, _: bool, _: usize) -> Option<Scalar> {
        None
    }
}

pub struct Machine<'a> {
    evaluator: Evaluator<'a>,
    precision: Precision,
    around: Surroundings<'a>,
    /// How many of the buffers are the graph's own tensors.
    tensors: usize,
    /// The shape of each stage.
    shapes: Vec<Vec<i64>>,
    /// With these, iterations that do nothing for them are skipped, and what the others leave behind is garbage.
    needs: Option<&'a Needs>,
    /// How many more statements and iterations it may run.
    fuel: u64,
    frames: Vec<Frame<'a>>,
    place: Vec<i64>,
    subscripts: Vec<i64>,
    writes: Vec<Touch>,
    unrounded: Vec<Scalar>,
}

impl<'a> Machine<'a> {
    pub fn new(session: &'a Session, inputs: &'a Inputs, needs: Option<&'a Needs>, fuel: u64) -> Self {
        let nest = &session.nest;
        let memory = Memory::new(&nest.buffers, inputs);
        Machine {
            evaluator: Evaluator::new(&nest.exprs),
            precision: Precision::Kernel { fused: session.fuses },
            around: Surroundings { buffers: &nest.buffers, memory, variables: Vec::new(), reads: Vec::new() },
            tensors: session.graph.tensors.len(),
            shapes: session.graph.stages.iter().map(|stage| super::extents(&stage.axes)).collect(),
            needs,
            fuel,
            frames: Vec::new(),
            place: Vec::new(),
            subscripts: Vec::new(),
            writes: Vec::new(),
            unrounded: Vec::new(),
        }
    }

    pub fn run(&mut self, plan: &Plan<'a>, observer: &mut dyn Observer) -> Result<(), Halt> {
        self.items(&plan.prepare, observer)?;
        self.items(&plan.run, observer)
    }

    fn items(&mut self, items: &[Item<'a>], observer: &mut dyn Observer) -> Result<(), Halt> {
        for item in items {
            self.burn()?;
            self.evaluator.begin(self.precision);
            self.around.reads.clear();
            self.writes.clear();
            match item {
                Item::Alloc(buffer) => {
                    self.around.memory.clear(*buffer);
                    observer.allocated(*buffer);
                }
                Item::Assign(statement) => self.assign(*statement, observer)?,
                Item::If(id, condition, body) => {
                    let holds = self.evaluator.value(*condition, &mut self.around).as_i64() != 0;
                    self.report(*id, None, observer)?;
                    if holds {
                        self.items(body, observer)?;
                    }
                }
                Item::Loop(planned) => {
                    let [start, end] = [&planned.header.start, &planned.header.end]
                        .map(|bound| self.evaluator.index(bound, &mut self.around));
                    self.report(planned.id, None, observer)?;
                    self.iterate(planned, start, Range::new(start, end - 1), observer)?;
                }
            }
        }
        Ok(())
    }

    fn burn(&mut self) -> Result<(), Halt> {
        self.fuel = self.fuel.checked_sub(1).ok_or(Halt::TooLong)?;
        Ok(())
    }

    /// Runs the iterations `part` of a loop. Halving finds the few that are needed among millions.
    fn iterate(
        &mut self,
        planned: &PlannedLoop<'a>,
        start: i64,
        part: Range,
        observer: &mut dyn Observer,
    ) -> Result<(), Halt> {
        let header = planned.header;
        if let Some(needs) = self.needs.filter(|_| part.lo <= part.hi) {
            let range_of = |var: Var| match self.around.get(var) {
                _ if var.id == header.var.id => part,
                Some(value) => Range::new(value, value),
                None => var.range,
            };
            if !needs.concern(&planned.statements, &range_of) {
                return Ok(());
            }
            let moves_place = |statement: &Statement| {
                let rank = self.shapes[statement.stage.0].len();
                statement.assign.place.iter().take(rank).any(|index| index.uses(header.var))
            };
            if part.lo < part.hi && planned.statements.iter().any(moves_place) {
                let middle = part.lo + (part.hi - part.lo) / 2;
                self.iterate(planned, start, Range::new(part.lo, middle), observer)?;
                return self.iterate(planned, start, Range::new(middle + 1, part.hi), observer);
            }
        }
        for value in part.lo..=part.hi {
            self.around.set(header.var, Some(value));
            if let Some(lanes) = header.lanes {
                self.around.set(lanes.var, Some((value - start) % lanes.count));
            }
            self.frames.push(Frame { id: planned.id, header, value, iteration: value - start });
            self.items(&planned.body, observer)?;
            self.frames.pop();
        }
        self.around.set(header.var, None);
        header.lanes.inspect(|lanes| self.around.set(lanes.var, None));
        Ok(())
    }

    fn assign(&mut self, statement: Statement<'a>, observer: &mut dyn Observer) -> Result<(), Halt> {
        let assign = statement.assign;
        self.unrounded.clear();
        if observer.wants_unrounded(statement) {
            self.evaluator.begin(Precision::Wide);
            self.unrounded
                .extend(assign.stores.iter().map(|store| self.evaluator.value(store.value, &mut self.around)));
            self.evaluator.begin(self.precision);
            self.around.reads.clear();
        }
        for (site, store) in (0..).zip(&assign.stores) {
            let cell = Cell { value: self.evaluator.value(store.value, &mut self.around), origin: None, tag: None };
            self.subscripts.clear();
            self.subscripts.extend(store.subscripts.iter().map(|index| self.evaluator.index(index, &mut self.around)));
            let slot = position_in(&self.around.buffers[store.buffer.0].shape, &self.subscripts);
            self.writes.extend(slot.map(|slot| Touch { site, buffer: store.buffer, slot, cell }));
        }

        // The place is there to be shown: the kernel does not load what it names.
        let loaded = self.around.reads.len();
        self.place.clear();
        self.place.extend(assign.place.iter().map(|index| self.evaluator.index(index, &mut self.around)));
        self.around.reads.truncate(loaded);
        let origin = if statement.is_placed {
            position_in(&self.shapes[statement.stage.0], &self.place)
        } else {
            // A merge may consult a 0-d tensor of the program, which says nothing of the element.
            let is_scalar =
                |buffer: TensorId| buffer.0 < self.tensors && self.around.buffers[buffer.0].shape.is_empty();
            let mut states = self.around.reads.iter().filter(|read| !is_scalar(read.buffer));
            states.find_map(|read| read.cell.origin).or(position_in(&self.shapes[statement.stage.0], &[]))
        };
        self.writes.iter_mut().for_each(|write| write.cell.origin = origin);

        self.report(statement.id, Some(statement), observer)?;
        for write in &self.writes {
            self.around.memory.write(write.buffer, write.slot, write.cell);
        }
        Ok(())
    }

    fn report(&mut self, id: u32, statement: Option<Statement<'a>>, observer: &mut dyn Observer) -> Result<(), Halt> {
        if let Some(fault) = self.evaluator.fault.take().filter(|_| self.needs.is_none()) {
            return Err(Halt::Fault(fault));
        }
        if statement.is_none() && self.around.reads.is_empty() {
            return Ok(());
        }
        let (place, frames, reads, unrounded) = (&self.place, &self.frames, &self.around.reads, &self.unrounded);
        observer.observe(Action { id, statement, place, frames, reads, writes: &mut self.writes, unrounded })
    }
}
