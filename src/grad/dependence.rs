//! Finds the values that a small change in the sources of a `grad` would change.
//!
//! Only those need adjoints. A float depends on a source through the operands in which its operator has a derivative
//! other than 0, so nothing depends on it through a comparison, an integer, `floor` or `detach`.
//!
//! A dependence that passes through something without a derivative is *blocked*, and so is all that follows from it.
//! That is an error only if it reaches the loss: `lgamma(X)` may well stand elsewhere in the program.
//!
//! Assignments and loops block too. A call in a loop's body is about the present pass, so a source that is defined in
//! that body has not changed what the earlier passes left. A source from outside may have, and that is known only when
//! the body ends. So such a call is looked at once more, when the whole program has been checked.

use rustc_hash::FxHashMap;

use super::{Call, Gradients};
use crate::diagnostic::{Diagnostic, Kind, Result, Span};
use crate::ir::{ExprId, Exprs, Graph, LoopId, Node, Op, Stage, TensorId};

#[derive(Clone, Copy)]
pub enum Obstacle {
    Operator(Op),
    Reducer,
    Assignment,
    Loop,
    State,
}

/// The tensors that depend on a source, each with the first obstacle on the way, if there is one.
#[derive(Default)]
pub struct Dependence(FxHashMap<TensorId, Link>);

type Link = Option<(Obstacle, Span)>;

/// The nodes of one stage that depend on a source.
pub type Dependents = FxHashMap<ExprId, Link>;

impl Gradients {
    /// Refuses the calls in loops whose losses depend on a source through an earlier pass.
    pub fn check_earlier_passes(&self, graph: &Graph) -> Result<()> {
        for call in &self.calls_in_loops {
            let homes: Vec<Option<LoopId>> = call.sources.iter().map(|&source| home_of(graph, source)).collect();
            for outer in graph.flow.around(call.within).map(|id| graph.flow.loops[id.0].parent) {
                let sources = call.sources.iter().zip(&homes).filter(|(_, home)| **home == outer);
                let sources: Vec<TensorId> = sources.map(|(source, _)| *source).collect();
                if !sources.is_empty() {
                    Dependence::of(graph, self, &Call { sources, within: outer, ..call.clone() })?;
                }
            }
        }
        Ok(())
    }
}

/// The innermost loop in each pass of which a tensor has another value.
fn home_of(graph: &Graph, tensor: TensorId) -> Option<LoopId> {
    for (id, each) in graph.flow.loops.iter().enumerate() {
        if each.carried.iter().any(|carried| carried.current == tensor) {
            return Some(LoopId(id));
        }
        if each.carried.iter().any(|carried| carried.last == tensor && carried.initial != tensor) {
            return each.parent;
        }
    }
    let makes = |stage: &&Stage| {
        stage.results.iter().any(|result| result.0 == tensor) || stage.update.is_some_and(|update| update.new == tensor)
    };
    graph.stages.iter().find(makes)?.within
}

impl Dependence {
    /// What depends on the sources of a call within the present pass of each loop around it.
    pub fn of(graph: &Graph, shared: &Gradients, call: &Call) -> Result<Dependence> {
        let mut found = Dependence(call.sources.iter().map(|&source| (source, None)).collect());
        loop {
            for stage in &graph.stages {
                let nodes = found.within(&graph.exprs, stage);
                for &(tensor, element) in &stage.results {
                    let assignment = shared.assignments.get(&tensor).map(|&span| (Obstacle::Assignment, span));
                    found.0.extend(nodes.get(&element).map(|link| (tensor, link.or(assignment))));
                }
                if let Some(update) = stage.update {
                    let parts = [stage.results[0].0, update.old(&graph.exprs)];
                    found.block(update.new, &parts, (Obstacle::Assignment, stage.span));
                }
            }
            if let Some(&Some((obstacle, span))) = found.0.get(&call.loss) {
                return Err(obstacle.error(span).label(call.span, "for this gradient"));
            }
            let mut has_changed = false;
            for (id, each) in graph.flow.loops.iter().enumerate() {
                let obstacle = (if each.starts_state { Obstacle::State } else { Obstacle::Loop }, each.span);
                let is_open = graph.flow.around(call.within).any(|open| open.0 == id);
                for carried in &each.carried {
                    let before = [carried.initial, if is_open { carried.initial } else { carried.next }];
                    has_changed |= found.block(carried.current, &before, obstacle);
                    has_changed |= carried.last != carried.initial && found.block(carried.last, &before, obstacle);
                }
            }
            if !has_changed {
                return Ok(found);
            }
            shared.require_room(graph, call.span)?;
        }
    }

    /// Blocks a version of a variable if one of the tensors that it comes from is dependent. Says whether that is news.
    fn block(&mut self, version: TensorId, parts: &[TensorId], obstacle: (Obstacle, Span)) -> bool {
        let is_dependent = parts.iter().any(|part| self.0.contains_key(part));
        is_dependent && self.0.insert(version, Some(obstacle)).flatten().is_none()
    }

    /// A built-in reduction counts as one operation, from its value to its result.
    pub fn within(&self, exprs: &Exprs, stage: &Stage) -> Dependents {
        let mut found = Dependents::default();
        let mut reduced = None;
        if let Some(reduction) = &stage.reduction {
            let roots = if reduction.builtin.is_some() { reduction.values.clone() } else { reduction.unmasked_exprs() };
            self.follow(exprs, stage, &roots, None, &mut found);
            reduced = joined(roots.iter().filter_map(|root| found.get(root).copied()));
            match &reduction.builtin {
                Some(call) if exprs.dtype(call.result).is_float() => {
                    found.extend(reduced.take().map(|link| (call.result, link)));
                }
                Some(_) => reduced = None,
                None => reduced = reduced.map(|link| link.or(Some((Obstacle::Reducer, reduction.span)))),
            }
        }
        self.follow(exprs, stage, &stage.result_exprs(), reduced, &mut found);
        found
    }

    /// Adds the dependent nodes at or below `roots`. `state` says how the fields of the stage's reduction depend.
    fn follow(&self, exprs: &Exprs, stage: &Stage, roots: &[ExprId], state: Option<Link>, found: &mut Dependents) {
        for id in exprs.reachable(roots).into_iter().filter(|&id| exprs.dtype(id).is_float()) {
            let of = |operand: &ExprId| found.get(operand).copied();
            let link = match exprs.node(id) {
                // A `+=` output reads what the caller passed.
                Node::Load(tensor, _) if stage.results.iter().any(|result| result.0 == *tensor) => None,
                Node::Load(tensor, _) => self.0.get(tensor).copied(),
                Node::State(_) => state,
                Node::Cast(from) => of(from),
                Node::Select(_, then, otherwise) => joined([then, otherwise].into_iter().filter_map(of)),
                Node::Apply(op, operands) => {
                    joined(operands.iter().enumerate().filter_map(
                        |(position, operand)| match op.derivative(position) {
                            Some("0") => None,
                            Some(_) => of(operand),
                            None => of(operand).map(|link| link.or(Some((Obstacle::Operator(*op), exprs.span(id))))),
                        },
                    ))
                }
                _ => None,
            };
            found.extend(link.map(|link| (id, link)));
        }
    }
}

/// The dependence of a value on several others.
fn joined(links: impl Iterator<Item = Link>) -> Option<Link> {
    links.reduce(Option::or)
}

impl Obstacle {
    fn error(self, span: Span) -> Diagnostic {
        let (what, cure) = match self {
            Obstacle::Operator(op) => (format!("`{}`", op.name()), "write it with other functions"),
            Obstacle::Reducer => ("a reducer of the program's own".into(), "use the built-in reductions"),
            Obstacle::Assignment => ("an assignment".into(), "define a new name instead"),
            Obstacle::Loop => ("a `for`".into(), "write its passes as definitions"),
            Obstacle::State => ("the first value of a `state`".into(), "ask for the gradient of the state itself"),
        };
        Diagnostic::new(Kind::Type, span, format!("`grad` cannot differentiate through {what}"))
            .hint(format!("{cure}, or treat its result as a constant with `detach(...)`"))
    }
}
