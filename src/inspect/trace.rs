//! Records every load and store of a small run, for the Trace tab to replay.
//!
//! An event is one execution of one statement. The executor runs a vector loop one lane at a time, so the tracer
//! collects the lanes of a vector step into a single event. For `Y[i] = -X[i]` over 6 elements with `vectorize(i, 4)`:
//!
//! ```text
//! event 0: loads X[0, 1, 2, 3], stores Y[0, 1, 2, 3]
//! event 1: loads X[4, 5],       stores Y[4, 5]
//! ```
//!
//! The tracer also shows what the nest hides: the elements of inlined stages that a statement computes on the way, and
//! the elements that are computed more than once. A last pass adds running totals.

use rustc_hash::FxHashMap;
use serde::Serialize;

use super::definitions::{Definitions, EvalPoint, loads_of, producers};
use super::executor::{ElementAccess, Execution, Executor, Halt, Observer};
use super::memory::{Cell, Inputs, position_in};
use super::numbered::{NumberedNest, Statement};
use super::report::{Compiled, TensorInfo};
use super::stored::{Stored, pass_of};
use super::{ScalarText, Session, work};
use crate::ir::{ExprId, Role, StageId, Tensor, TensorId, values_of};
use crate::nest::Purpose;
use crate::support::sorting::Order;

const MAX_EVENTS: usize = 20_000;
const MAX_ELEMENT_ACCESSES: usize = 400_000;
/// For a run that is far too long to see whole, both limits are divided by this, so that its start appears at once.
const LONG_RUN_DIVISOR: usize = 5;
const FUEL: u64 = 2_000_000;

#[derive(Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(rename_all = "camelCase")]
pub struct Trace {
    pub compiled: Compiled,
    /// One for each buffer of the nest.
    pub grids: Vec<Grid>,
    pub events: Vec<TraceEvent>,
    /// Why the events end before the run does, if they do.
    pub stopped: Option<String>,
}

/// A buffer as the page draws it. A stage is drawn by its declared indices, and a cache as it is stored.
#[derive(Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(rename_all = "camelCase")]
pub struct Grid {
    #[serde(flatten)]
    pub tensor: TensorInfo,
    pub kind: GridKind,
    /// The shape of its memory, which is smaller than `shape` if only a window of it is stored.
    pub stored_shape: Vec<i64>,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(rename_all = "camelCase")]
pub enum GridKind {
    Input,
    Stage,
    /// It has cells but no memory.
    Inlined,
    Cache,
    /// It holds the values of a variable, one after another. It is drawn as it is stored.
    Variable,
}

/// One execution of a statement, for all the lanes of a vector step.
#[derive(Default, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(rename_all = "camelCase")]
pub struct TraceEvent {
    pub statement: u32,
    /// For each loop around it, outermost first: its id, and the first and last value of its variable in this event.
    pub loops: Vec<(u32, i64, i64)>,
    pub is_vector: bool,
    /// Real threads claim iterations as they become free. The trace assigns them round-robin.
    pub thread: Option<i64>,
    pub accesses: Vec<Access>,
    /// The grids whose memory was allocated just before this event.
    pub allocated: Vec<usize>,
    /// The pairs of grids that exchanged their memory just before this event.
    pub swapped: Vec<[usize; 2]>,
    /// Running totals, including this event.
    pub counts: Counts,
}

/// One load or store of a statement, with an entry for each lane that took part.
#[derive(Default, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(rename_all = "camelCase")]
pub struct Access {
    pub grid: usize,
    /// Positions in the grid. Padding has none.
    pub cells: Vec<Option<u32>>,
    /// Positions in memory. An inlined stage has none.
    pub slots: Vec<u32>,
    pub values: Vec<ScalarText>,
    pub lanes: Vec<i64>,
    pub is_write: bool,
    /// The cells that had been computed before.
    pub recomputed: Vec<u32>,
    #[serde(skip)]
    site: u32,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(rename_all = "camelCase")]
pub struct Counts {
    pub loads: usize,
    pub loaded_values: usize,
    pub stores: usize,
    pub stored_values: usize,
    pub recomputed: usize,
}

struct Tracer<'a> {
    session: &'a Session,
    grids: &'a [Grid],
    definitions: Definitions<'a>,
    /// For each stage, whether it reads one that is inlined.
    reads_inlined: Vec<bool>,
    events: Vec<TraceEvent>,
    element_accesses: usize,
    /// What `MAX_EVENTS` and `MAX_ELEMENT_ACCESSES` are divided by.
    limit_divisor: usize,
    /// The event of each statement in each vector step. The key is the step of every loop around it, and then its id.
    vector_steps: FxHashMap<Vec<i64>, usize>,
    /// The place at which work on each element began. An element is recomputed when its stage returns to that place.
    beginnings: FxHashMap<(TensorId, u32), Vec<i64>>,
    allocated: Vec<usize>,
    swapped: Vec<[usize; 2]>,
}

pub fn trace(session: &Session, inputs: &Inputs) -> Trace {
    let graph = &session.graph;
    let numbered = NumberedNest::new(graph, &session.nest);
    let stored = Stored::new(session);
    let grids = grids(session, &numbered, &stored);
    let reads_inlined =
        |stage| loads_of(&graph.exprs, stage).iter().any(|load| grids[load.0.0].kind == GridKind::Inlined);
    let mut tracer = Tracer {
        session,
        grids: &grids,
        definitions: Definitions::new(graph, inputs, session.fuses_multiply_add(), stored),
        reads_inlined: graph.stages.iter().map(reads_inlined).collect(),
        events: Vec::new(),
        element_accesses: 0,
        limit_divisor: if work(graph) > MAX_ELEMENT_ACCESSES as i64 { LONG_RUN_DIVISOR } else { 1 },
        vector_steps: FxHashMap::default(),
        beginnings: FxHashMap::default(),
        allocated: Vec::new(),
        swapped: Vec::new(),
    };
    let stopped = Executor::new(session, inputs, None, FUEL).run(&numbered, &mut tracer).err().map(|halt| match halt {
        Halt::Fault(fault) => format!("The run fails here: {}.", fault.message),
        Halt::TooLong | Halt::Done => "The trace ends here, before the run does. Smaller sizes show all of it.".into(),
    });
    let mut events = tracer.events;
    fill_counts(&mut events);
    Trace { compiled: Compiled::of(session), grids, events, stopped }
}

fn grids(session: &Session, numbered: &NumberedNest, stored: &Stored) -> Vec<Grid> {
    let producers = producers(&session.graph);
    let grid = |(id, buffer): (usize, &Tensor)| {
        let kind = match producers.get(id) {
            None => GridKind::Cache,
            Some(_) if stored.is_stacked(TensorId(id)) => GridKind::Cache,
            Some(_) if stored.is_variable(TensorId(id)) || stored.home(TensorId(id)).0 != id => GridKind::Variable,
            // Its stage was absorbed by another.
            Some(None) if buffer.role == Role::Temporary => GridKind::Inlined,
            Some(None) => GridKind::Input,
            Some(&Some(stage)) if numbered.is_inlined(&session.graph, stage) => GridKind::Inlined,
            Some(_) => GridKind::Stage,
        };
        let tensor = TensorInfo::of(
            session,
            if matches!(kind, GridKind::Cache | GridKind::Variable) { buffer } else { &session.graph.tensors[id] },
        );
        Grid { tensor, kind, stored_shape: values_of(&session.nest.buffers[id].shape) }
    };
    session.nest.buffers.iter().enumerate().map(grid).collect()
}

impl Tracer<'_> {
    /// The event that an execution belongs to, which is created if need be, and its lane in that event.
    fn event_for(&mut self, execution: &Execution) -> (usize, i64) {
        let is_vector = execution.active_loops.iter().any(|active| active.header.lanes.is_some());
        let mut at = self.events.len();
        if is_vector {
            let vector_steps = execution
                .active_loops
                .iter()
                .map(|active| active.iteration / active.header.lanes.map_or(1, |lanes| lanes.count));
            at = *self.vector_steps.entry(vector_steps.chain([execution.id.into()]).collect()).or_insert(at);
        }
        if at == self.events.len() {
            let parallel = execution.active_loops.iter().find(|active| active.header.parallel);
            self.events.push(TraceEvent {
                statement: execution.id,
                loops: execution.active_loops.iter().map(|active| (active.id, active.value, active.value)).collect(),
                is_vector,
                thread: parallel.map(|active| active.iteration % i64::from(self.session.options.threads)),
                allocated: std::mem::take(&mut self.allocated),
                swapped: std::mem::take(&mut self.swapped),
                ..TraceEvent::default()
            });
        }
        let event = &mut self.events[at];
        for ((_, first, last), active) in event.loops.iter_mut().zip(execution.active_loops) {
            (*first, *last) = (active.value.min(*first), active.value.max(*last));
        }
        let lanes =
            execution.active_loops.iter().filter_map(|active| Some((active.iteration, active.header.lanes?.count)));
        let lane = lanes
            .fold(0, |outer: i64, (iteration, count)| outer.saturating_mul(count).saturating_add(iteration % count));
        (at, lane)
    }

    /// Adds one lane of a load or a store to an event.
    fn add(&mut self, (event, lane): (usize, i64), element: &ElementAccess, is_write: bool, is_recomputed: bool) {
        let (grid, site) = (element.buffer.0, element.site);
        let accesses = &mut self.events[event].accesses;
        let found =
            accesses.iter().position(|access| (access.grid, access.site, access.is_write) == (grid, site, is_write));
        if found.is_none() {
            accesses.push(Access { grid, site, is_write, ..Access::default() });
        }
        let at = found.unwrap_or(accesses.len() - 1);
        let access = &mut accesses[at];
        let kind = self.grids[grid].kind;
        let cell = if kind == GridKind::Stage { element.cell.origin } else { Some(element.slot) };
        access.cells.push(cell);
        access.slots.extend((kind != GridKind::Inlined).then_some(element.slot));
        access.values.push(ScalarText(element.cell.value));
        access.lanes.push(lane);
        access.recomputed.extend(cell.filter(|_| is_recomputed));
        self.element_accesses += 1;
    }

    /// Notes that work on an element is done at `place`, and returns whether this starts the element over.
    fn is_recomputing(&mut self, tensor: TensorId, element: u32, place: &[i64]) -> bool {
        if let Some(beginning) = self.beginnings.get(&(tensor, element)) {
            return beginning == place;
        }
        self.beginnings.insert((tensor, element), place.to_vec());
        false
    }

    /// The stage's first result, and the position in it that a statement works on. `None` for padding, copies and
    /// merges.
    fn element_of(&self, statement: Statement, place: &[i64]) -> Option<(TensorId, u32)> {
        let graph = &self.session.graph;
        let result = graph.stages[statement.stage.0].results[0].0;
        let position = position_in(&graph.tensors[result.0].shape, place).filter(|_| statement.knows_element)?;
        Some((result, position))
    }

    /// The expressions of its stage's definition that a statement computes.
    fn definition(&self, statement: Statement) -> Vec<ExprId> {
        let stage = &self.session.graph.stages[statement.stage.0];
        match (statement.assign.purpose, &stage.reduction) {
            (Purpose::Step, Some(reduction)) => reduction.values.iter().chain(&reduction.mask).copied().collect(),
            (Purpose::Compute, _) => stage.results.iter().map(|result| result.1).collect(),
            (Purpose::Finish, _)
                if statement
                    .assign
                    .stores
                    .iter()
                    .any(|store| store.buffer == self.definitions.stored.home(stage.results[0].0)) =>
            {
                stage.results.iter().map(|result| result.1).collect()
            }
            _ => Vec::new(),
        }
    }

    /// Adds, as stores, the elements of inlined stages that evaluating `roots` computes on the way.
    fn add_inlined(&mut self, event: (usize, i64), stage: StageId, roots: &[ExprId], place: &[i64]) {
        self.definitions.evaluate(EvalPoint::new(stage, place), roots);
        for (site, (buffer, slot, value)) in (0..).zip(std::mem::take(&mut self.definitions.derived)) {
            let is_recomputed = self.is_recomputing(buffer, slot, &[]);
            let cell = Cell { value, origin: None, tag: None };
            self.add(event, &ElementAccess { site, buffer, slot, cell }, true, is_recomputed);
        }
    }
}

impl Observer for Tracer<'_> {
    fn allocated(&mut self, buffer: TensorId) {
        self.allocated.push(buffer.0);
    }

    fn swapped(&mut self, buffers: [TensorId; 2]) {
        self.swapped.push(buffers.map(|buffer| buffer.0));
        self.definitions.stored.swap(buffers);
    }

    fn observe(&mut self, execution: Execution) -> Result<(), Halt> {
        if self.events.len() >= MAX_EVENTS / self.limit_divisor
            || self.element_accesses >= MAX_ELEMENT_ACCESSES / self.limit_divisor
        {
            // The last vector step may still lack some of its lanes.
            self.events.pop_if(|event| event.is_vector);
            return Err(Halt::TooLong);
        }
        let pass = pass_of(execution.active_loops);
        if pass != self.definitions.stored.pass {
            self.beginnings.clear();
            self.definitions.stored.pass = pass;
        }
        let event = self.event_for(&execution);
        execution.reads.iter().for_each(|read| self.add(event, read, false, false));
        let mut is_recomputed = false;
        if let Some(statement) = execution.statement
            && let Some((result, element)) = self.element_of(statement, execution.place)
        {
            if self.reads_inlined[statement.stage.0] {
                self.add_inlined(event, statement.stage, &self.definition(statement), execution.place);
            }
            let computes = matches!(statement.assign.purpose, Purpose::Compute | Purpose::Step);
            is_recomputed = computes && self.is_recomputing(result, element, execution.place);
        }
        execution.writes.iter().for_each(|write| self.add(event, write, true, is_recomputed && write.site == 0));
        execution.writes.iter().for_each(|write| self.definitions.stored.record(write));
        Ok(())
    }
}

/// Fills in the running totals. A load that broadcasts one element to all lanes counts as one value.
fn fill_counts(events: &mut [TraceEvent]) {
    let mut counts = Counts::default();
    for event in events {
        for access in &event.accesses {
            counts.recomputed += access.recomputed.len();
            let mut slots = access.slots.clone();
            slots.order_distinct();
            let (accesses, values) = if access.is_write {
                (&mut counts.stores, &mut counts.stored_values)
            } else {
                (&mut counts.loads, &mut counts.loaded_values)
            };
            *accesses += usize::from(!slots.is_empty());
            *values += slots.len();
        }
        event.counts = counts;
    }
}
