//! Explains how one element of a reduction was computed, for the Reduction tab.
//!
//! A schedule may regroup a reduction, and with floats the grouping changes the result. These are the groupings of
//! `sum[k](X[k])` over 8 elements, where a *run* such as `0+4` adds elements one by one, and parentheses are a *merge*:
//!
//! ```text
//! plain loops                           0+1+2+3+4+5+6+7
//! vectorize(k, 4)                       ((0+4 2+6) (1+5 3+7))
//! split(k, ko, ki, 3); parallel(ko)     ((0+1+2 3+4+5) 6+7)
//! ```
//!
//! `record` runs the nest and builds that tree of states, and `parts` cuts the tree down to what the page can draw.
//! The summary compares the result with that of plain loops, and adds the cells that were read (`operands`), what the
//! stage does to the final state (`finish`), the ties of an `argmax` (`ties`), and evidence that a user's `merge` is
//! wrong, if there is any (`counterexample`).

mod counterexample;
mod finish;
mod operands;
mod parts;
mod record;
mod ties;

use serde::Serialize;

use self::counterexample::{Counterexample, counterexample};
use self::finish::{Finish, finish};
use self::operands::{Operand, operands};
use self::parts::RunTree;
pub use self::parts::{PartKind, TreePart, TreeWindow};
use self::record::{NodeId, NodeKind, Tree};
use self::ties::{Ties, ties};
use super::definitions::{Definitions, EvalPoint};
use super::memory::{Inputs, position_in, subscripts_of};
use super::report::Compiled;
use super::sizes::iterations;
use super::{ScalarText, Session, extents, scalar_texts};
use crate::diagnostic::{Diagnostic, Kind, Result, Span};
use crate::ir::{DType, ExprId, Graph, Reduction, Scalar, StageId};

/// The longest reduction that is followed. Each of its elements becomes a node of the tree.
const MAX_ELEMENTS: i64 = 1_000_000;
const MAX_TRAJECTORY_POINTS: usize = 160;

/// A summary of how one element of a reduction was computed.
#[derive(Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(rename_all = "camelCase")]
pub struct ReductionReport {
    pub compiled: Compiled,
    /// The names of the fields of the reducer's state.
    pub fields: Vec<String>,
    pub field_types: Vec<DType>,
    /// The names of the reduced indices.
    pub axes: Vec<String>,
    /// The pass that is followed: the counter of each `for` around the stage, with its value.
    pub pass: Vec<(String, i64)>,
    /// The node of the final state, unless the reduction took no element.
    pub root: Option<NodeId>,
    /// The final state, which is the initial one if the reduction took no element.
    pub state: Vec<ScalarText>,
    /// How many elements the reduced axes span.
    pub candidates: u32,
    /// How many of them the reduction took. `where=` leaves out the others.
    pub elements: u32,
    /// How many runs start from the initial state.
    pub runs: u32,
    /// How many vector lanes the runs are spread over, or 0.
    pub lanes: u8,
    /// One for each result of the stage.
    pub results: Vec<ReductionResult>,
    pub operands: Vec<Operand>,
    /// If a single run takes every element: evenly spaced samples of its state's first field, or null where not finite.
    #[cfg_attr(test, ts(type = "Array<number | null>"))]
    pub trajectory: Vec<f64>,
    pub worst: Option<Rounding>,
    pub ties: Option<Ties>,
    pub counterexample: Option<Counterexample>,
}

#[derive(Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct ReductionResult {
    pub name: String,
    pub dtype: DType,
    /// What the nest stored.
    pub value: ScalarText,
    /// What plain loops give, which take the elements in order.
    pub plain: ScalarText,
    /// What plain loops give with every float computed in `f64`.
    pub wide: ScalarText,
    pub finish: Option<Finish>,
}

/// The step or merge with the largest rounding error.
#[derive(Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(rename_all = "camelCase")]
pub struct Rounding {
    pub node: NodeId,
    pub label: String,
    /// Its result in `f64`.
    pub exact: f64,
    /// Its result in the state's dtype.
    pub rounded: f64,
}

/// One element of a stage with a reduction.
struct ReducedElement<'a> {
    graph: &'a Graph,
    stage: StageId,
    reduction: &'a Reduction,
    /// The element's subscripts in its stage.
    cell: &'a [i64],
    reduced_shape: Vec<i64>,
}

impl<'a> ReducedElement<'a> {
    fn new(graph: &'a Graph, name: &str, cell: &'a [i64]) -> Result<Self> {
        let found = graph.stages.iter().enumerate().find(|(_, stage)| stage.name == name).and_then(|(id, stage)| {
            position_in(&extents(&stage.axes), cell).filter(|_| cell.len() == stage.axes.len())?;
            let reduction = stage.reduction.as_ref().filter(|_| stage.sorts().is_none())?;
            Some(ReducedElement { graph, stage: StageId(id), reduction, cell, reduced_shape: extents(&reduction.axes) })
        });
        found.ok_or_else(|| {
            Diagnostic::new(Kind::Input, Span::NONE, format!("{name}{cell:?} is not an element of a reduction"))
        })
    }

    /// The element's subscripts, followed by those of the position `at` in the reduced axes.
    fn place(&self, at: u32) -> Vec<i64> {
        [self.cell, &subscripts_of(&self.reduced_shape, at)].concat()
    }

    /// The reducer's arguments at a position in the reduced axes.
    fn arguments(&self, definitions: &mut Definitions, at: u32) -> Vec<Scalar> {
        definitions.evaluate(EvalPoint::new(self.stage, &self.place(at)), &self.reduction.values)
    }

    /// The state after reducing the elements at these positions, in order.
    fn state_after(&self, definitions: &mut Definitions, elements: &[u32], in_f64: bool) -> Vec<Scalar> {
        let init =
            definitions.evaluate(EvalPoint { in_f64, ..EvalPoint::new(self.stage, self.cell) }, &self.reduction.init);
        elements.iter().fold(init, |state, &at| {
            definitions.evaluate(
                EvalPoint { state: &state, in_f64, ..EvalPoint::new(self.stage, &self.place(at)) },
                &self.reduction.step,
            )
        })
    }

    /// The stage's results for a final state.
    fn results(&self, definitions: &mut Definitions, state: &[Scalar], in_f64: bool) -> Vec<Scalar> {
        let roots: Vec<ExprId> = self.graph.stages[self.stage.0].results.iter().map(|result| result.1).collect();
        definitions.evaluate(EvalPoint { state, in_f64, ..EvalPoint::new(self.stage, self.cell) }, &roots)
    }

    /// The positions in the reduced axes that `where=` selects.
    fn selected_positions(&self, definitions: &mut Definitions) -> Vec<u32> {
        let is_selected =
            |&at: &u32| definitions.holds(EvalPoint::new(self.stage, &self.place(at)), self.reduction.mask);
        (0..iterations(&self.reduction.axes) as u32).filter(is_selected).collect()
    }

    fn worst_rounding(&self, runs: &RunTree) -> Option<Rounding> {
        let used = (0..).zip(&runs.tree.nodes).filter(|(id, node)| runs.is_used[*id as usize] && node.error != 0.0);
        let (id, node) = used.max_by(|a, b| a.1.error.abs().total_cmp(&b.1.error.abs()))?;
        let label = match node.kind {
            NodeKind::Merge(_) if runs.tree.root == Some(id) => "the last merge".into(),
            NodeKind::Merge(_) => format!("a merge of {} values", node.elements),
            NodeKind::Step { at, .. } => {
                let places = self.reduction.axes.iter().zip(subscripts_of(&self.reduced_shape, at));
                let places = places.map(|(axis, at)| format!("{} = {at}", self.graph.exprs.var_name(axis.var)));
                format!("the step at {}", places.collect::<Vec<_>>().join(", "))
            }
        };
        let rounded = runs.tree.state(id)[usize::from(node.error_field)].as_f64();
        Some(Rounding { node: id, label, exact: rounded - node.error, rounded })
    }
}

/// Samples the state's first field along the only run. Empty if there are merges.
fn trajectory(runs: &RunTree) -> Vec<f64> {
    let only_run = runs.tree.root.map(|root| runs.run(root)).filter(|run| run.base.is_none());
    let steps = only_run.map(|run| run.steps).unwrap_or_default();
    let points = steps.len().min(MAX_TRAJECTORY_POINTS);
    (1..=points).map(|point| runs.tree.state(steps[point * steps.len() / points - 1])[0].as_f64()).collect()
}

fn too_long() -> Diagnostic {
    Diagnostic::new(Kind::Limit, Span::NONE, "this reduction is too long to follow at these sizes")
}

/// One element of a reduction, with the tree of states that the nest went through to compute it.
pub struct FollowedElement {
    pub stage: String,
    pub cell: Vec<i64>,
    graph: Graph,
    tree: Tree,
}

impl FollowedElement {
    /// Fails early where `new` would fail. A `limit` error, from here or from `new`, means that smaller sizes are
    /// needed.
    pub fn check_followable(session: &Session, stage: &str, cell: &[i64]) -> Result<()> {
        let element = ReducedElement::new(&session.graph, stage, cell)?;
        if iterations(&element.reduction.axes) > MAX_ELEMENTS { Err(too_long()) } else { Ok(()) }
    }

    pub fn new(session: &Session, inputs: &Inputs, stage: &str, cell: &[i64]) -> Result<FollowedElement> {
        Self::check_followable(session, stage, cell)?;
        let graph = session.graph.clone();
        let tree =
            record::record(session, inputs, &ReducedElement::new(&graph, stage, cell)?).map_err(|_| too_long())?;
        Ok(FollowedElement { stage: stage.into(), cell: cell.into(), graph, tree })
    }

    fn definitions<'a>(&'a self, session: &Session, inputs: &'a Inputs) -> Definitions<'a> {
        Definitions::new(&self.graph, inputs, session.fuses_multiply_add(), self.tree.stored.clone())
    }

    /// A `runtime` error means that the kernel itself fails on this element.
    pub fn summary(&self, session: &Session, inputs: &Inputs) -> Result<ReductionReport> {
        let (graph, tree) = (&self.graph, &self.tree);
        let element = ReducedElement::new(graph, &self.stage, &self.cell)?;
        let (reduction, runs) = (element.reduction, RunTree::new(tree));
        let definitions = &mut self.definitions(session, inputs);

        let is_reached = definitions.holds(EvalPoint::new(element.stage, &self.cell), reduction.guard);
        let selected = if is_reached { element.selected_positions(definitions) } else { Vec::new() };
        let [plain, wide] = [false, true].map(|in_f64| {
            let state = element.state_after(definitions, &selected, in_f64);
            element.results(definitions, &state, in_f64)
        });
        if let Some(fault) = definitions.fault.take().filter(|_| is_reached) {
            return Err(fault);
        }

        let state =
            tree.root.map_or_else(|| element.state_after(definitions, &[], false), |root| tree.state(root).into());
        let results = self.compare_results(&element, definitions, &state, &plain, &wide)?;
        Ok(ReductionReport {
            compiled: Compiled::of(session),
            fields: reduction.fields.clone(),
            field_types: state.iter().map(|field| field.dtype()).collect(),
            axes: reduction.axes.iter().map(|axis| graph.exprs.var_name(axis.var).into()).collect(),
            pass: tree
                .stored
                .pass
                .iter()
                .map(|&(counter, value)| (graph.exprs.var_name(counter).into(), value))
                .collect(),
            root: tree.root,
            state: scalar_texts(&state),
            candidates: iterations(&reduction.axes) as u32,
            elements: tree.root.map_or(0, |root| tree.node(root).elements),
            runs: tree.root.map_or(0, |root| tree.node(root).runs),
            lanes: runs.lanes,
            results,
            operands: operands(&element, definitions, &runs),
            trajectory: trajectory(&runs),
            worst: element.worst_rounding(&runs),
            ties: ties(&element, definitions, &selected),
            counterexample: counterexample(&element, definitions, &selected),
        })
    }

    /// Sets each result that the nest stored beside those of plain loops. Fails if the nest stored none.
    fn compare_results(
        &self,
        element: &ReducedElement,
        definitions: &mut Definitions,
        state: &[Scalar],
        plain: &[Scalar],
        wide: &[Scalar],
    ) -> Result<Vec<ReductionResult>> {
        let mut results = Vec::new();
        for (at, &(id, result)) in self.graph.stages[element.stage.0].results.iter().enumerate() {
            let tensor = &self.graph.tensors[id.0];
            let position = position_in(&tensor.shape, &self.cell);
            let Some(&stored) = position.and_then(|position| self.tree.stored.elements.get(&(id, position))) else {
                continue;
            };
            results.push(ReductionResult {
                name: tensor.name.clone(),
                dtype: tensor.dtype,
                value: ScalarText(stored),
                plain: ScalarText(plain[at]),
                wide: ScalarText(wide[at]),
                finish: finish(element, definitions, result, state),
            });
        }
        if results.is_empty() {
            let message = "no output needs this element, so it is never computed";
            return Err(Diagnostic::new(Kind::Input, Span::NONE, message));
        }
        Ok(results)
    }

    /// The part of the tree that `window` asks for.
    pub fn parts(&self, session: &Session, inputs: &Inputs, window: TreeWindow) -> Result<TreePart> {
        if window.node as usize >= self.tree.nodes.len() {
            return Err(Diagnostic::new(Kind::Input, Span::NONE, "this reduction has no such state"));
        }
        let element = ReducedElement::new(&self.graph, &self.stage, &self.cell)?;
        Ok(parts::parts(&element, &mut self.definitions(session, inputs), &self.tree, window))
    }
}
