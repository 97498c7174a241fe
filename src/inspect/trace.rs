//! Every load and store of a nest, as events: one for each statement, with the lanes of a vector step together.

use rustc_hash::FxHashMap;
use serde::Serialize;

use super::definitions::{At, Definitions, loads_of, producers};
use super::machine::{Action, Halt, Machine, Observer, Touch};
use super::memory::{Cell, Inputs, position_in};
use super::plan::{Plan, Statement};
use super::report::{Compiled, TensorInfo};
use super::{Session, Value, work};
use crate::ir::{ExprId, StageId, Tensor, TensorId};
use crate::nest::Purpose;
use crate::support::sorting::Order;

const MAX_EVENTS: usize = 20_000;
const MAX_TOUCHES: usize = 400_000;
/// A run that is far too long to be seen whole gets only a fifth of both, so that its start is there at once.
const LONG_RUN_THRIFT: usize = 5;
const FUEL: u64 = 2_000_000;
/// The model cache: fully associative, and the line that was used least recently goes.
const CACHE_LINES: usize = 16;
const LINE_BYTES: usize = 32;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Trace {
    pub compiled: Compiled,
    /// One for each buffer of the nest.
    pub grids: Vec<Grid>,
    pub events: Vec<Event>,
    pub cache_bytes: usize,
    pub stopped: Option<String>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Grid {
    #[serde(flatten)]
    pub tensor: TensorInfo,
    pub kind: GridKind,
    pub stored_shape: Vec<i64>,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum GridKind {
    Input,
    Stage,
    Inlined,
    Cache,
}

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Event {
    pub statement: u32,
    /// For each loop around it: its id, and the first and last value that it takes here.
    pub loops: Vec<(u32, i64, i64)>,
    pub is_vector: bool,
    /// Threads claim iterations as they come free. Here they take turns.
    pub thread: Option<i64>,
    pub accesses: Vec<Access>,
    pub allocated: Vec<usize>,
    pub counts: Counts,
}

/// One load or store of a statement, with an entry for each lane that took part.
#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Access {
    pub grid: usize,
    /// Positions in the grid; `None` for padding.
    pub cells: Vec<Option<u32>>,
    /// Positions in memory. An inlined stage has none.
    pub slots: Vec<u32>,
    pub values: Vec<Value>,
    pub lanes: Vec<i64>,
    pub is_write: bool,
    pub recomputed: Vec<u32>,
    #[serde(skip)]
    site: u32,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Counts {
    pub loads: usize,
    pub loaded_values: usize,
    pub stores: usize,
    pub stored_values: usize,
    pub recomputed: usize,
    pub misses: usize,
}

struct Tracer<'a> {
    session: &'a Session,
    grids: &'a [Grid],
    definitions: Definitions<'a>,
    /// For each stage, whether it reads one that is inlined.
    reads_inlined: Vec<bool>,
    events: Vec<Event>,
    touches: usize,
    /// What the limits are divided by.
    thrift: usize,
    /// The event of each statement in each vector step, by the statement and the steps of the loops around it.
    steps: FxHashMap<Vec<i64>, usize>,
    /// Where work on each element began: an element is computed again when its stage comes back to that place.
    beginnings: FxHashMap<(TensorId, u32), Vec<i64>>,
    allocated: Vec<usize>,
}

pub fn trace(session: &Session, inputs: &Inputs) -> Trace {
    let graph = &session.graph;
    let plan = Plan::new(graph, &session.nest);
    let grids = grids(session, &plan);
    let reads_inlined =
        |stage| loads_of(&graph.exprs, stage).iter().any(|load| grids[load.0.0].kind == GridKind::Inlined);
    let mut tracer = Tracer {
        session,
        grids: &grids,
        definitions: Definitions::new(graph, inputs, session.fuses, FxHashMap::default()),
        reads_inlined: graph.stages.iter().map(reads_inlined).collect(),
        events: Vec::new(),
        touches: 0,
        thrift: if work(graph) > MAX_TOUCHES as i64 { LONG_RUN_THRIFT } else { 1 },
        steps: FxHashMap::default(),
        beginnings: FxHashMap::default(),
        allocated: Vec::new(),
    };
    let stopped = Machine::new(session, inputs, None, FUEL).run(&plan, &mut tracer).err().map(|halt| match halt {
        Halt::Fault(fault) => format!("The run fails here: {}.", fault.message),
        Halt::TooLong => "The trace ends here, before the run does. Smaller sizes show all of it.".into(),
    });
    let mut events = tracer.events;
    count(&mut events, session);
    Trace { compiled: Compiled::of(session), grids, events, cache_bytes: CACHE_LINES * LINE_BYTES, stopped }
}

fn grids(session: &Session, plan: &Plan) -> Vec<Grid> {
    let producers = producers(&session.graph);
    let grid = |(id, buffer): (usize, &Tensor)| {
        let kind = match producers.get(id) {
            None => GridKind::Cache,
            Some(None) => GridKind::Input,
            Some(&Some(stage)) if plan.is_inlined(&session.graph, stage) => GridKind::Inlined,
            Some(_) => GridKind::Stage,
        };
        let tensor = TensorInfo::of(session, session.graph.tensors.get(id).unwrap_or(buffer));
        Grid { tensor, kind, stored_shape: session.nest.buffers[id].shape.clone() }
    };
    session.nest.buffers.iter().enumerate().map(grid).collect()
}

impl Tracer<'_> {
    /// The event that an action belongs to, and its lane there.
    fn event_for(&mut self, action: &Action) -> (usize, i64) {
        let is_vector = action.frames.iter().any(|frame| frame.header.lanes.is_some());
        let mut at = self.events.len();
        if is_vector {
            let steps =
                action.frames.iter().map(|frame| frame.iteration / frame.header.lanes.map_or(1, |lanes| lanes.count));
            at = *self.steps.entry(steps.chain([action.id.into()]).collect()).or_insert(at);
        }
        if at == self.events.len() {
            let parallel = action.frames.iter().find(|frame| frame.header.parallel);
            self.events.push(Event {
                statement: action.id,
                loops: action.frames.iter().map(|frame| (frame.id, frame.value, frame.value)).collect(),
                is_vector,
                thread: parallel.map(|frame| frame.iteration % i64::from(self.session.options.threads)),
                allocated: std::mem::take(&mut self.allocated),
                ..Event::default()
            });
        }
        let event = &mut self.events[at];
        for ((_, first, last), frame) in event.loops.iter_mut().zip(action.frames) {
            (*first, *last) = (frame.value.min(*first), frame.value.max(*last));
        }
        let lanes = action.frames.iter().filter_map(|frame| Some((frame.iteration, frame.header.lanes?.count)));
        let lane = lanes
            .fold(0, |outer: i64, (iteration, count)| outer.saturating_mul(count).saturating_add(iteration % count));
        (at, lane)
    }

    fn add(&mut self, (event, lane): (usize, i64), touch: &Touch, is_write: bool, is_again: bool) {
        let (grid, site) = (touch.buffer.0, touch.site);
        let accesses = &mut self.events[event].accesses;
        let found =
            accesses.iter().position(|access| (access.grid, access.site, access.is_write) == (grid, site, is_write));
        if found.is_none() {
            accesses.push(Access { grid, site, is_write, ..Access::default() });
        }
        let at = found.unwrap_or(accesses.len() - 1);
        let access = &mut accesses[at];
        let kind = self.grids[grid].kind;
        let cell = if kind == GridKind::Stage { touch.cell.origin } else { Some(touch.slot) };
        access.cells.push(cell);
        access.slots.extend((kind != GridKind::Inlined).then_some(touch.slot));
        access.values.push(Value(touch.cell.value));
        access.lanes.push(lane);
        access.recomputed.extend(cell.filter(|_| is_again));
        self.touches += 1;
    }

    fn begins_again(&mut self, tensor: TensorId, element: u32, place: &[i64]) -> bool {
        let before = self.beginnings.get(&(tensor, element)).map(|beginning| beginning == place);
        before.unwrap_or_else(|| self.beginnings.insert((tensor, element), place.to_vec()).is_some())
    }

    /// The parts of its stage's definition that a statement works out.
    fn definition(&self, statement: Statement) -> Vec<ExprId> {
        let stage = &self.session.graph.stages[statement.stage.0];
        match (statement.assign.purpose, &stage.reduction) {
            (Purpose::Step, Some(fold)) => fold.values.iter().chain(&fold.mask).copied().collect(),
            (Purpose::Compute, _) => stage.results.iter().map(|result| result.1).collect(),
            (Purpose::Finish, _) if statement.assign.stores.iter().any(|store| store.buffer == stage.results[0].0) => {
                stage.results.iter().map(|result| result.1).collect()
            }
            _ => Vec::new(),
        }
    }

    /// Adds the elements of inlined stages that are worked out on the way.
    fn add_inlined(&mut self, event: (usize, i64), stage: StageId, roots: &[ExprId], place: &[i64]) {
        self.definitions.evaluate(At::new(stage, place), roots);
        for (site, (buffer, slot, value)) in (0..).zip(std::mem::take(&mut self.definitions.derived)) {
            let is_again = self.begins_again(buffer, slot, &[]);
            let cell = Cell { value, origin: None, tag: None };
            self.add(event, &Touch { site, buffer, slot, cell }, true, is_again);
        }
    }
}

impl Observer for Tracer<'_> {
    fn allocated(&mut self, buffer: TensorId) {
        self.allocated.push(buffer.0);
    }

    fn observe(&mut self, action: Action) -> Result<(), Halt> {
        if self.events.len() >= MAX_EVENTS / self.thrift || self.touches >= MAX_TOUCHES / self.thrift {
            // The last step may have only some of its lanes yet.
            self.events.pop_if(|event| event.is_vector);
            return Err(Halt::TooLong);
        }
        let event = self.event_for(&action);
        action.reads.iter().for_each(|read| self.add(event, read, false, false));
        let mut is_again = false;
        if let Some(statement) = action.statement.filter(|statement| statement.is_placed) {
            let graph = &self.session.graph;
            let result = graph.stages[statement.stage.0].results[0].0;
            if let Some(element) = position_in(&graph.tensors[result.0].shape, action.place) {
                if self.reads_inlined[statement.stage.0] {
                    self.add_inlined(event, statement.stage, &self.definition(statement), action.place);
                }
                let works = matches!(statement.assign.purpose, Purpose::Compute | Purpose::Step);
                is_again = works && self.begins_again(result, element, action.place);
            }
        }
        action.writes.iter().for_each(|write| self.add(event, write, true, is_again && write.site == 0));
        self.definitions.record(action.writes);
        Ok(())
    }
}

/// Fills in the running totals. A load of one element for all lanes is one value.
fn count(events: &mut [Event], session: &Session) {
    let mut counts = Counts::default();
    let mut cache: Vec<(usize, usize)> = Vec::new();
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
            for slot in slots {
                let line = (access.grid, slot as usize * session.nest.buffers[access.grid].dtype.bytes() / LINE_BYTES);
                counts.misses += usize::from(!cache.contains(&line));
                cache.retain(|&other| other != line);
                cache.insert(0, line);
                cache.truncate(CACHE_LINES);
            }
        }
        event.counts = counts;
    }
}
