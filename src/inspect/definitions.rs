//! Evaluates a stage's own expressions, as its author wrote them, beside a nest that is running.
//!
//! The nest reads caches and windows, and holds inlined stages nowhere. Here every tensor has its own indices.

use rustc_hash::FxHashMap;

use super::evaluate::{Context, Evaluator, Precision};
use super::machine::Touch;
use super::memory::{Inputs, initial_bytes, position_in};
use crate::diagnostic::Diagnostic;
use crate::ir::{ExprId, Exprs, Graph, Index, Node, Scalar, Stage, StageId, TensorId, Var};

/// How many stages deep a value is worked out from definitions, which recurses.
const DEEPEST: usize = 200;

/// For each tensor, the stage that defines it.
pub fn producers(graph: &Graph) -> Vec<Option<StageId>> {
    let mut producers = vec![None; graph.tensors.len()];
    for (id, stage) in graph.stages.iter().enumerate() {
        stage.results.iter().for_each(|(tensor, _)| producers[tensor.0] = Some(StageId(id)));
    }
    producers
}

pub fn loads_below<'a>(exprs: &'a Exprs, roots: &[ExprId]) -> Vec<(TensorId, &'a [Index])> {
    let load =
        |id| if let Node::Load(tensor, subscripts) = exprs.node(id) { Some((*tensor, &subscripts[..])) } else { None };
    exprs.reachable(roots).into_iter().filter_map(load).collect()
}

/// All that a stage's definition reads.
pub fn loads_of<'a>(exprs: &'a Exprs, stage: &Stage) -> Vec<(TensorId, &'a [Index])> {
    let mut roots = Vec::new();
    if let Some(fold) = &stage.reduction {
        let merged = fold.merge.iter().flat_map(|merge| &merge.fields);
        roots.extend(
            fold.values.iter().chain(&fold.step).chain(&fold.mask).chain(&fold.guard).chain(&fold.init).chain(merged),
        );
    }
    roots.extend(stage.results.iter().map(|(_, element)| element));
    loads_below(exprs, &roots)
}

/// A place in a stage, and the states that its reduction has there.
#[derive(Clone, Copy)]
pub struct At<'a> {
    pub stage: StageId,
    /// The values of the stage's axes, then of its reduction's.
    pub place: &'a [i64],
    pub state: &'a [Scalar],
    pub other: &'a [Scalar],
    /// Whether every float is worked in `f64`, and not as the kernel does.
    pub is_wide: bool,
}

impl<'a> At<'a> {
    pub fn new(stage: StageId, place: &'a [i64]) -> Self {
        At { stage, place, state: &[], other: &[], is_wide: false }
    }
}

pub struct Definitions<'a> {
    graph: &'a Graph,
    inputs: &'a Inputs,
    /// Whether the engine rounds a multiply-add once.
    fused: bool,
    producers: Vec<Option<StageId>>,
    /// The elements that the nest has stored so far.
    pub stored: FxHashMap<(TensorId, u32), Scalar>,
    spare: Vec<Evaluator<'a>>,
    depth: usize,
    /// What the last evaluation read directly.
    pub reads: Vec<(TensorId, u32)>,
    /// The elements that it had to work out from their definitions, in that order.
    pub derived: Vec<(TensorId, u32, Scalar)>,
    /// Whether it wanted an element that is neither stored nor derivable, and took a zero.
    pub guessed: bool,
    /// The first check that has failed on values that were not guessed.
    pub fault: Option<Diagnostic>,
}

impl<'a> Definitions<'a> {
    pub fn new(graph: &'a Graph, inputs: &'a Inputs, fused: bool, stored: FxHashMap<(TensorId, u32), Scalar>) -> Self {
        let (spare, reads, derived) = Default::default();
        Definitions {
            graph,
            inputs,
            fused,
            producers: producers(graph),
            stored,
            spare,
            depth: 0,
            reads,
            derived,
            guessed: false,
            fault: None,
        }
    }

    /// Takes note of what a statement stores in the graph's own tensors.
    pub fn record(&mut self, writes: &[Touch]) {
        for write in writes.iter().filter(|write| write.buffer.0 < self.graph.tensors.len()) {
            self.stored.extend(write.cell.origin.map(|origin| ((write.buffer, origin), write.cell.value)));
        }
    }

    fn begin(&mut self) {
        self.reads.clear();
        self.derived.clear();
        self.guessed = false;
    }

    pub fn evaluate(&mut self, at: At, roots: &[ExprId]) -> Vec<Scalar> {
        self.begin();
        self.evaluate_within(at, roots)
    }

    pub fn holds(&mut self, at: At, condition: Option<ExprId>) -> bool {
        self.evaluate(at, condition.as_slice()).iter().all(|value| value.as_i64() != 0)
    }

    pub fn element(&mut self, tensor: TensorId, subscripts: &[i64]) -> Option<Scalar> {
        self.begin();
        self.find(None, tensor, subscripts).filter(|_| !self.guessed)
    }

    /// As `element`, but the stage of a `+=` output gets the element that the caller passed.
    pub fn read_by(&mut self, reader: StageId, tensor: TensorId, subscripts: &[i64]) -> Option<Scalar> {
        self.begin();
        self.find(Some(reader), tensor, subscripts).filter(|_| !self.guessed)
    }

    fn evaluate_within(&mut self, at: At, roots: &[ExprId]) -> Vec<Scalar> {
        let mut evaluator = self.spare.pop().unwrap_or_else(|| Evaluator::new(&self.graph.exprs));
        evaluator.begin(if at.is_wide { Precision::Wide } else { Precision::Kernel { fused: self.fused } });
        self.depth += 1;
        let mut scope = Scope { definitions: self, at };
        let values = roots.iter().map(|&root| evaluator.value(root, &mut scope)).collect();
        self.depth -= 1;
        // In `f64` a subscript may round to another integer than the kernel has.
        if self.fault.is_none() && !self.guessed && !at.is_wide {
            self.fault = evaluator.fault.take();
        }
        self.spare.push(evaluator);
        values
    }

    fn find(&mut self, reader: Option<StageId>, id: TensorId, subscripts: &[i64]) -> Option<Scalar> {
        let tensor = &self.graph.tensors[id.0];
        let position = position_in(&tensor.shape, subscripts)?;
        // The stage of a `+=` output reads the element that the caller passed.
        let Some(producer) = self.producers[id.0].filter(|&producer| Some(producer) != reader) else {
            return initial_bytes(tensor, id, self.inputs)
                .map(|bytes| Scalar::read(tensor.dtype, bytes, position as usize));
        };
        let derived = || self.derived.iter().find(|found| (found.0, found.1) == (id, position)).map(|found| found.2);
        if let Some(value) = self.stored.get(&(id, position)).copied().or_else(derived) {
            return Some(value);
        }
        let stage = &self.graph.stages[producer.0];
        let &(_, element) = stage.results.iter().find(|result| result.0 == id)?;
        if stage.reduction.is_some() || self.depth >= DEEPEST {
            return None;
        }
        let value = self.evaluate_within(At::new(producer, subscripts), &[element])[0];
        self.derived.push((id, position, value));
        Some(value)
    }
}

struct Scope<'s, 'a> {
    definitions: &'s mut Definitions<'a>,
    at: At<'s>,
}

impl Context for Scope<'_, '_> {
    fn variable(&self, var: Var) -> i64 {
        let stage = &self.definitions.graph.stages[self.at.stage.0];
        let axes = stage.axes.iter().chain(stage.reduction.iter().flat_map(|fold| &fold.axes));
        axes.zip(self.at.place).find(|(axis, _)| axis.var.id == var.id).map_or(0, |(_, &value)| value)
    }

    fn load(&mut self, _: ExprId, tensor: TensorId, subscripts: &[i64]) -> Scalar {
        let definitions = &mut *self.definitions;
        if definitions.depth == 1 {
            let position = position_in(&definitions.graph.tensors[tensor.0].shape, subscripts);
            definitions.reads.extend(position.map(|position| (tensor, position)));
        }
        let found = definitions.find(Some(self.at.stage), tensor, subscripts);
        definitions.guessed |= found.is_none();
        found.unwrap_or(Scalar::bool(false))
    }

    fn field(&self, is_other: bool, field: usize) -> Option<Scalar> {
        if is_other { self.at.other } else { self.at.state }.get(field).copied()
    }
}
