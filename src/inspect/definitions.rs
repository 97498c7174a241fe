//! Evaluates a stage's expressions as they were written, alongside a nest that is running.
//!
//! The nest alone cannot answer every question. It reads caches and sliding windows instead of the tensors that the
//! program names, and it never stores an inlined stage. Here every tensor is addressed by its declared indices.
//!
//! Take `t[i] = X[i] * 2` and `Y[i] = t[i] + 1`, with `t` inlined. The nest only has `Y[i] = X[i] * 2 + 1`. Evaluating
//! `Y`'s definition at `i = 3` reports that it read `t[3]`, and that `t[3]` had to be derived from its own definition.
//!
//! An element comes from the inputs, or else from what the nest has stored so far, or else from its definition. An
//! element of a reduction is never derived, since that could take as long as the whole run.

use super::evaluate::{Context, Evaluator, Precision};
use super::memory::{Inputs, initial_bytes, position_in};
use super::stored::Stored;
use crate::diagnostic::Diagnostic;
use crate::ir::{ExprId, Exprs, Graph, Index, Node, Role, Scalar, Stage, StageId, TensorId, Var};

/// How many stages deep an element may be derived from definitions. This bounds the recursion.
const MAX_DEPTH: usize = 200;

/// For each tensor, the stage that defines it.
pub fn producers(graph: &Graph) -> Vec<Option<StageId>> {
    let mut producers = vec![None; graph.tensors.len()];
    for (id, stage) in graph.stages.iter().enumerate() {
        stage.results.iter().for_each(|(tensor, _)| producers[tensor.0] = Some(StageId(id)));
    }
    producers
}

/// The tensor and the subscripts of every load in these expressions.
pub fn loads_below<'a>(exprs: &'a Exprs, roots: &[ExprId]) -> Vec<(TensorId, &'a [Index])> {
    let load =
        |id| if let Node::Load(tensor, subscripts) = exprs.node(id) { Some((*tensor, &subscripts[..])) } else { None };
    exprs.reachable(roots).into_iter().filter_map(load).collect()
}

/// Every load in a stage's definition.
pub fn loads_of<'a>(exprs: &'a Exprs, stage: &Stage) -> Vec<(TensorId, &'a [Index])> {
    let mut roots = Vec::new();
    if let Some(reduction) = &stage.reduction {
        let merged = reduction.merge.iter().flat_map(|merge| &merge.fields);
        roots.extend(
            reduction
                .values
                .iter()
                .chain(&reduction.step)
                .chain(&reduction.mask)
                .chain(&reduction.guard)
                .chain(&reduction.init)
                .chain(merged),
        );
    }
    roots.extend(stage.results.iter().map(|(_, element)| element));
    loads_below(exprs, &roots)
}

/// Where to evaluate an expression: the indices within a stage, and the states of its reduction there.
#[derive(Clone, Copy)]
pub struct EvalPoint<'a> {
    pub stage: StageId,
    /// The values of the stage's axes, then of its reduction's.
    pub place: &'a [i64],
    /// The running state of the reduction.
    pub state: &'a [Scalar],
    /// The state that a merge combines with `state`.
    pub other: &'a [Scalar],
    /// Whether to compute every float in `f64`, instead of in the kernel's dtypes.
    pub in_f64: bool,
}

impl<'a> EvalPoint<'a> {
    pub fn new(stage: StageId, place: &'a [i64]) -> Self {
        EvalPoint { stage, place, state: &[], other: &[], in_f64: false }
    }
}

pub struct Definitions<'a> {
    graph: &'a Graph,
    inputs: &'a Inputs,
    /// Whether the engine rounds a multiply-add once.
    fused: bool,
    producers: Vec<Option<StageId>>,
    /// The elements that the nest has stored so far.
    pub stored: Stored,
    /// Idle evaluators. Each level of the recursion needs one, and they are costly to make.
    spare: Vec<Evaluator<'a>>,
    depth: usize,
    /// What the last evaluation read directly.
    pub reads: Vec<(TensorId, u32)>,
    /// The elements that the last evaluation derived from their definitions, in that order.
    pub derived: Vec<(TensorId, u32, Scalar)>,
    /// Whether the last evaluation needed an element that is neither stored nor derivable, and used zero for it.
    pub guessed: bool,
    /// The first run-time check that failed on values that were not guessed.
    pub fault: Option<Diagnostic>,
}

impl<'a> Definitions<'a> {
    pub fn new(graph: &'a Graph, inputs: &'a Inputs, fused: bool, stored: Stored) -> Self {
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

    fn begin(&mut self) {
        self.reads.clear();
        self.derived.clear();
        self.guessed = false;
    }

    pub fn evaluate(&mut self, at: EvalPoint, roots: &[ExprId]) -> Vec<Scalar> {
        self.begin();
        self.evaluate_within(at, roots)
    }

    /// Whether a condition is true. No condition counts as true.
    pub fn holds(&mut self, at: EvalPoint, condition: Option<ExprId>) -> bool {
        self.evaluate(at, condition.as_slice()).iter().all(|value| value.as_i64() != 0)
    }

    /// The value of an element, if it is known or can be derived.
    pub fn element(&mut self, tensor: TensorId, subscripts: &[i64]) -> Option<Scalar> {
        self.begin();
        self.find(None, tensor, subscripts).filter(|_| !self.guessed)
    }

    /// Like `element`, but when the stage of a `+=` output reads that output, it gets the value that the caller passed.
    pub fn read_by(&mut self, reader: StageId, tensor: TensorId, subscripts: &[i64]) -> Option<Scalar> {
        self.begin();
        self.find(Some(reader), tensor, subscripts).filter(|_| !self.guessed)
    }

    fn evaluate_within(&mut self, at: EvalPoint, roots: &[ExprId]) -> Vec<Scalar> {
        let mut evaluator = self.spare.pop().unwrap_or_else(|| Evaluator::new(&self.graph.exprs));
        evaluator.begin(if at.in_f64 { Precision::F64 } else { Precision::Kernel { fused: self.fused } });
        self.depth += 1;
        let mut scope = Scope { definitions: self, at };
        let values = roots.iter().map(|&root| evaluator.value(root, &mut scope)).collect();
        self.depth -= 1;
        // In `f64` a subscript may round to a different integer than in the kernel, so a fault there proves nothing.
        if self.fault.is_none() && !self.guessed && !at.in_f64 {
            self.fault = evaluator.fault.take();
        }
        self.spare.push(evaluator);
        values
    }

    /// Looks an element up in the inputs, then in the nest's stores, and then derives it.
    fn find(&mut self, reader: Option<StageId>, id: TensorId, subscripts: &[i64]) -> Option<Scalar> {
        let tensor = &self.graph.tensors[id.0];
        let position = position_in(&tensor.shape, subscripts)?;
        if tensor.role == Role::Version || tensor.is_state() {
            return self.stored.get(id, position);
        }
        // The stage of a `+=` output reads the element that the caller passed.
        let Some(producer) = self.producers[id.0].filter(|&producer| Some(producer) != reader) else {
            return initial_bytes(tensor, id, self.inputs)
                .map(|bytes| Scalar::read(tensor.dtype, bytes, position as usize));
        };
        let derived = || self.derived.iter().find(|found| (found.0, found.1) == (id, position)).map(|found| found.2);
        if let Some(value) = self.stored.get(id, position).or_else(derived) {
            return Some(value);
        }
        let stage = &self.graph.stages[producer.0];
        let &(_, element) = stage.results.iter().find(|result| result.0 == id)?;
        if stage.reduction.is_some() || self.depth >= MAX_DEPTH {
            return None;
        }
        let value = self.evaluate_within(EvalPoint::new(producer, subscripts), &[element])[0];
        self.derived.push((id, position, value));
        Some(value)
    }
}

struct Scope<'s, 'a> {
    definitions: &'s mut Definitions<'a>,
    at: EvalPoint<'s>,
}

impl Context for Scope<'_, '_> {
    fn variable(&self, var: Var) -> i64 {
        let stage = &self.definitions.graph.stages[self.at.stage.0];
        let axes = stage.axes.iter().chain(stage.reduction.iter().flat_map(|reduction| &reduction.axes));
        let place = axes.map(|axis| axis.var).zip(self.at.place.iter().copied());
        place
            .chain(self.definitions.stored.pass.iter().copied())
            .find(|(known, _)| known.id == var.id)
            .map_or(0, |found| found.1)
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
