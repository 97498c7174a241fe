//! How one element of a reduction came to be.

mod finish;
mod operands;
mod parts;
mod promise;
mod record;

use serde::Serialize;

use self::finish::{Finish, finish};
use self::operands::{Operand, operands};
use self::parts::Shape;
pub use self::parts::{Part, PartKind, Window};
use self::promise::{Counterexample, counterexample};
use self::record::{NodeId, NodeKind, Tree};
use super::definitions::{At, Definitions};
use super::memory::{Inputs, position_in, subscripts_of};
use super::report::Compiled;
use super::sizes::iterations;
use super::{Session, Value, extents, values};
use crate::diagnostic::{Diagnostic, Kind, Result, Span};
use crate::ir::{ExprId, Graph, Reduction, Scalar, StageId};

/// Every one of them becomes a node.
const MAX_ELEMENTS: i64 = 1_000_000;
const COURSE_POINTS: usize = 160;
const TIES_LISTED: usize = 12;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Fold {
    pub compiled: Compiled,
    pub fields: Vec<String>,
    pub field_types: Vec<&'static str>,
    pub axes: Vec<String>,
    pub root: Option<NodeId>,
    /// That of the root, or the initial one if the fold saw no element.
    pub state: Vec<Value>,
    pub candidates: u32,
    pub elements: u32,
    pub runs: u32,
    pub lanes: u8,
    pub results: Vec<Outcome>,
    pub operands: Vec<Operand>,
    /// Where one run takes every element: its first field on the way, evenly thinned.
    pub course: Vec<f64>,
    pub worst: Option<Rounding>,
    pub ties: Option<Ties>,
    pub counterexample: Option<Counterexample>,
}

#[derive(Serialize)]
pub struct Outcome {
    pub name: String,
    pub dtype: &'static str,
    /// What the nest stored.
    pub value: Value,
    /// From folding in order, in the program's dtypes and in `f64`.
    pub plain: Value,
    pub wide: Value,
    pub finish: Option<Finish>,
}

/// The one operation that rounded most.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Rounding {
    pub node: NodeId,
    pub label: String,
    pub exact: f64,
    pub kept: f64,
}

#[derive(Serialize)]
pub struct Ties {
    pub value: Value,
    pub dtype: &'static str,
    pub count: usize,
    pub positions: Vec<u32>,
}

/// One element of a stage with a reduction.
struct Subject<'a> {
    graph: &'a Graph,
    stage: StageId,
    fold: &'a Reduction,
    cell: &'a [i64],
    reduced_shape: Vec<i64>,
}

impl<'a> Subject<'a> {
    fn new(graph: &'a Graph, name: &str, cell: &'a [i64]) -> Result<Self> {
        let found = graph.stages.iter().enumerate().find(|(_, stage)| stage.name == name).and_then(|(id, stage)| {
            position_in(&extents(&stage.axes), cell).filter(|_| cell.len() == stage.axes.len())?;
            let fold = stage.reduction.as_ref()?;
            Some(Subject { graph, stage: StageId(id), fold, cell, reduced_shape: extents(&fold.axes) })
        });
        found.ok_or_else(|| {
            Diagnostic::new(Kind::Input, Span::NONE, format!("{name}{cell:?} is no element of a reduction"))
        })
    }

    /// The cell, then the subscripts of the element at a position in the reduced axes.
    fn place(&self, at: u32) -> Vec<i64> {
        [self.cell, &subscripts_of(&self.reduced_shape, at)].concat()
    }

    fn arguments(&self, definitions: &mut Definitions, at: u32) -> Vec<Scalar> {
        definitions.evaluate(At::new(self.stage, &self.place(at)), &self.fold.values)
    }

    fn state_after(&self, definitions: &mut Definitions, elements: &[u32], is_wide: bool) -> Vec<Scalar> {
        let init = definitions.evaluate(At { is_wide, ..At::new(self.stage, self.cell) }, &self.fold.init);
        elements.iter().fold(init, |state, &at| {
            definitions.evaluate(At { state: &state, is_wide, ..At::new(self.stage, &self.place(at)) }, &self.fold.step)
        })
    }

    fn results(&self, definitions: &mut Definitions, state: &[Scalar], is_wide: bool) -> Vec<Scalar> {
        let roots: Vec<ExprId> = self.graph.stages[self.stage.0].results.iter().map(|result| result.1).collect();
        definitions.evaluate(At { state, is_wide, ..At::new(self.stage, self.cell) }, &roots)
    }

    fn ties(&self, definitions: &mut Definitions, elements: &[u32]) -> Option<Ties> {
        let wanted = match &*self.fold.reducer {
            "argmax" => std::cmp::Ordering::Greater,
            "argmin" => std::cmp::Ordering::Less,
            _ => return None,
        };
        let compare = |a: Scalar, b: Scalar| match (a.as_f64().is_nan(), b.as_f64().is_nan()) {
            _ if !a.dtype().is_float() => Some(a.as_i64().cmp(&b.as_i64())),
            (true, true) => Some(std::cmp::Ordering::Equal),
            (true, false) => Some(wanted),
            _ => a.as_f64().partial_cmp(&b.as_f64()),
        };
        let mut ties: Option<Ties> = None;
        for &at in elements {
            let value = *self.arguments(definitions, at).first()?;
            match (ties.as_ref().map_or(Some(wanted), |ties| compare(value, ties.value.0)), &mut ties) {
                (Some(order), _) if order == wanted => {
                    ties =
                        Some(Ties { value: Value(value), dtype: value.dtype().name(), count: 1, positions: vec![at] })
                }
                (Some(std::cmp::Ordering::Equal), Some(ties)) => {
                    ties.count += 1;
                    // The last one stays in the list, since it may be the winner.
                    ties.positions.truncate(TIES_LISTED - 1);
                    ties.positions.push(at);
                }
                _ => {}
            }
        }
        ties
    }

    fn worst(&self, shape: &Shape) -> Option<Rounding> {
        let used = (0..).zip(&shape.tree.nodes).filter(|(id, node)| shape.is_used[*id as usize] && node.error != 0.0);
        let (id, node) = used.max_by(|a, b| a.1.error.abs().total_cmp(&b.1.error.abs()))?;
        let label = match node.kind {
            NodeKind::Merge(_) if shape.tree.root == Some(id) => "the last merge".into(),
            NodeKind::Merge(_) => format!("a merge of {} values", node.elements),
            NodeKind::Step { at, .. } => {
                let places = self.fold.axes.iter().zip(subscripts_of(&self.reduced_shape, at));
                let places = places.map(|(axis, at)| format!("{} = {at}", self.graph.exprs.var_name(axis.var)));
                format!("the step at {}", places.collect::<Vec<_>>().join(", "))
            }
        };
        let kept = shape.tree.state(id)[usize::from(node.error_field)].as_f64();
        Some(Rounding { node: id, label, exact: kept - node.error, kept })
    }
}

fn course(shape: &Shape) -> Vec<f64> {
    let only_run = shape.tree.root.map(|root| shape.run(root)).filter(|run| run.base.is_none());
    let steps = only_run.map(|run| run.steps).unwrap_or_default();
    let points = steps.len().min(COURSE_POINTS);
    (1..=points).map(|point| shape.tree.state(steps[point * steps.len() / points - 1])[0].as_f64()).collect()
}

fn too_long() -> Diagnostic {
    Diagnostic::new(Kind::Limit, Span::NONE, "this reduction is too long to follow at these sizes")
}

/// One element of a reduction, followed through the nest.
pub struct Followed {
    pub stage: String,
    pub cell: Vec<i64>,
    graph: Graph,
    tree: Tree,
}

impl Followed {
    /// Refuses at once what would fail anyway. A `limit` error, here and from `new`, says that it takes smaller sizes.
    pub fn expect_possible(session: &Session, stage: &str, cell: &[i64]) -> Result<()> {
        let subject = Subject::new(&session.graph, stage, cell)?;
        if iterations(&subject.fold.axes) > MAX_ELEMENTS { Err(too_long()) } else { Ok(()) }
    }

    pub fn new(session: &Session, inputs: &Inputs, stage: &str, cell: &[i64]) -> Result<Followed> {
        Self::expect_possible(session, stage, cell)?;
        let graph = session.fused_graph()?;
        let tree = record::record(session, inputs, &Subject::new(&graph, stage, cell)?).map_err(|_| too_long())?;
        Ok(Followed { stage: stage.into(), cell: cell.into(), graph, tree })
    }

    fn definitions<'a>(&'a self, session: &Session, inputs: &'a Inputs) -> Definitions<'a> {
        Definitions::new(&self.graph, inputs, session.fuses, self.tree.stored.clone())
    }

    /// A `runtime` error says that the kernel fails on this element.
    pub fn summary(&self, session: &Session, inputs: &Inputs) -> Result<Fold> {
        let (graph, tree) = (&self.graph, &self.tree);
        let subject = Subject::new(graph, &self.stage, &self.cell)?;
        let (fold, shape) = (subject.fold, Shape::new(tree));
        let definitions = &mut self.definitions(session, inputs);

        let candidates = iterations(&fold.axes) as u32;
        let is_reached = definitions.holds(At::new(subject.stage, &self.cell), fold.guard);
        let is_selected =
            |&at: &u32| is_reached && definitions.holds(At::new(subject.stage, &subject.place(at)), fold.mask);
        let selected: Vec<u32> = (0..candidates).filter(is_selected).collect();
        let [plain, wide] = [false, true].map(|is_wide| {
            let state = subject.state_after(definitions, &selected, is_wide);
            subject.results(definitions, &state, is_wide)
        });
        if let Some(fault) = definitions.fault.take().filter(|_| is_reached) {
            return Err(fault);
        }

        let state =
            tree.root.map_or_else(|| subject.state_after(definitions, &[], false), |root| tree.state(root).into());
        let mut results = Vec::new();
        for (at, &(id, result)) in graph.stages[subject.stage.0].results.iter().enumerate() {
            let tensor = &graph.tensors[id.0];
            let stored = position_in(&tensor.shape, &self.cell).and_then(|position| tree.stored.get(&(id, position)));
            let (name, dtype) = (tensor.name.clone(), tensor.dtype.name());
            results.extend(stored.map(|&value| Outcome {
                name,
                dtype,
                value: Value(value),
                plain: Value(plain[at]),
                wide: Value(wide[at]),
                finish: finish(&subject, definitions, result, &state),
            }));
        }
        if results.is_empty() {
            return Err(Diagnostic::new(
                Kind::Input,
                Span::NONE,
                "no output needs this element, so it is never worked out",
            ));
        }
        Ok(Fold {
            compiled: Compiled::of(session),
            fields: fold.fields.clone(),
            field_types: state.iter().map(|field| field.dtype().name()).collect(),
            axes: fold.axes.iter().map(|axis| graph.exprs.var_name(axis.var).into()).collect(),
            root: tree.root,
            state: values(&state),
            candidates,
            elements: tree.root.map_or(0, |root| tree.node(root).elements),
            runs: tree.root.map_or(0, |root| tree.node(root).runs),
            lanes: shape.lanes,
            results,
            operands: operands(&subject, definitions, &shape),
            course: course(&shape),
            worst: subject.worst(&shape),
            ties: subject.ties(definitions, &selected),
            counterexample: counterexample(&subject, definitions, &selected),
        })
    }

    pub fn parts(&self, session: &Session, inputs: &Inputs, window: Window) -> Result<Part> {
        if window.node as usize >= self.tree.nodes.len() {
            return Err(Diagnostic::new(Kind::Input, Span::NONE, "this reduction has no such state"));
        }
        let subject = Subject::new(&self.graph, &self.stage, &self.cell)?;
        Ok(parts::parts(&subject, &mut self.definitions(session, inputs), &self.tree, window))
    }
}
