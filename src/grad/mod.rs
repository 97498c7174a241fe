//! `grad`: reverse-mode differentiation, as a pass from stages to stages.
//!
//! The *adjoint* of a tensor `T`, called `dT`, is the gradient of the loss with respect to `T`. The pass visits the
//! stages from the loss backwards. Once it knows the adjoint of a stage, the chain rule says how much each of that
//! stage's reads adds to the adjoint of the tensor that it reads. Summing those amounts by element gives a new stage:
//!
//! ```text
//! the program                                      what grad(loss, X) adds
//! H[i < 6] = tanh(sum[k](X[i + k] * W[k]))         dH[i] = 2 * H[i]
//! loss = sum[i](H[i] ** 2)                         dH.sum[i] = dH[i] * (1 - H[i] * H[i])
//!                                                  dX[i] = sum[k](dH.sum[i - k] * W[k], where=0 <= i - k < 6)
//! ```
//!
//! These are ordinary stages, so nothing after this pass knows of gradients, and the pass can be run on its own output.
//!
//! | file | its job |
//! |---|---|
//! | `dependence.rs` | Finds what depends on the tensors in question, and refuses paths that have no derivative. |
//! | `derivative.rs` | Reads the derivatives in the table of operators. |
//! | `chain.rs` | The chain rule within one expression. |
//! | `reductions.rs` | The chain rule within one stage, with the derivative of each built-in reduction. |
//! | `running.rs` | Reverses a running reduction with scans in the other direction. |
//! | `solve.rs` | Inverts a read's subscripts: which iterations read a given element? |
//! | `adjoint.rs` | Sums what the reads of one tensor add. |
//! | `emit.rs` | Names the new stages, and adds them to the graph. |

mod adjoint;
mod chain;
mod dependence;
mod derivative;
mod emit;
mod reductions;
mod running;
mod solve;

use rustc_hash::{FxHashMap, FxHashSet};

use crate::diagnostic::{Diagnostic, Kind, Result, Span};
use crate::ir::{Axis, ExprId, Graph, Index, LoopId, Node, Op, TensorId};
use adjoint::Adjoint;
use chain::Factor;
use dependence::Dependence;

/// One call of `grad`.
#[derive(Clone)]
pub struct Call {
    pub loss: TensorId,
    /// The tensors whose gradients are wanted.
    pub sources: Vec<TensorId>,
    /// For each, the tensor that is to hold its gradient, if the program has named one.
    pub targets: Vec<Option<TensorId>>,
    /// The innermost loop around it.
    pub within: Option<LoopId>,
    pub span: Span,
}

/// What the calls of one program share.
#[derive(Default)]
pub struct Gradients {
    /// The names that a new stage must not take.
    pub names: FxHashSet<String>,
    /// The most work and the most nodes that the graph may come to.
    pub limits: (u64, usize),
    /// The stages that assign a whole variable, which look like any others.
    pub assignments: FxHashMap<TensorId, Span>,
    calls_in_loops: Vec<Call>,
    earlier: emit::EarlierStages,
}

/// What one read adds to the adjoint of the element that it reads, in each iteration in which it is evaluated.
#[derive(Clone)]
struct Read {
    tensor: TensorId,
    subscripts: Vec<Index>,
    /// The loops around it.
    axes: Vec<Axis>,
    /// Where it is evaluated. Nowhere else may the subscripts or the factors be.
    condition: ExprId,
    factors: Vec<Factor>,
}

struct Backward<'a> {
    graph: &'a mut Graph,
    shared: &'a mut Gradients,
    call: &'a Call,
    dependence: Dependence,
    /// The reads of each tensor by the stages that have been visited.
    reads: FxHashMap<TensorId, Vec<Read>>,
    /// For each of the call's sources, its gradient once that is made.
    results: Vec<Option<TensorId>>,
}

impl Gradients {
    /// Adds the stages of a call to the graph, and gives the gradient of each source.
    pub fn differentiate(&mut self, graph: &mut Graph, call: &Call) -> Result<Vec<TensorId>> {
        let dependence = Dependence::of(graph, self, call)?;
        self.calls_in_loops.extend(call.within.map(|_| call.clone()));
        let (first, results) = (graph.stages.len(), vec![None; call.sources.len()]);
        let mut pass = Backward { graph, shared: self, call, dependence, reads: FxHashMap::default(), results };
        let (tensor, condition) = (call.loss, pass.graph.exprs.bool(true));
        pass.add_reads(vec![Read { tensor, subscripts: Vec::new(), axes: Vec::new(), condition, factors: Vec::new() }]);
        for stage in (0..first).rev() {
            let tensors: Vec<TensorId> = pass.graph.stages[stage].results.iter().map(|result| result.0).collect();
            if tensors.iter().any(|tensor| pass.reads.contains_key(tensor)) {
                let adjoints = tensors.iter().map(|&tensor| pass.adjoint(tensor, Some(stage)));
                let adjoints: Vec<Adjoint> = adjoints.collect::<Result<_>>()?;
                pass.differentiate_stage(stage, &adjoints)?;
            }
        }
        let mut results = Vec::new();
        for (position, &source) in call.sources.iter().enumerate() {
            if pass.results[position].is_none() {
                pass.adjoint(source, None)?;
            }
            results.push(pass.results[position].expect("the adjoint of a source is stored"));
        }
        Ok(results)
    }

    fn require_room(&self, graph: &Graph, span: Span) -> Result<()> {
        let (max_work, max_nodes) = self.limits;
        if graph.exprs.work() > max_work || graph.exprs.size() > max_nodes {
            let message = format!("the gradient expands to more than {max_nodes} nodes");
            return Err(Diagnostic::new(Kind::Limit, span, message).hint("name parts of long definitions"));
        }
        Ok(())
    }
}

impl Backward<'_> {
    fn add_reads(&mut self, reads: Vec<Read>) {
        reads.into_iter().for_each(|read| self.reads.entry(read.tensor).or_default().push(read));
    }

    fn require_room(&self) -> Result<()> {
        self.shared.require_room(self.graph, self.call.span)
    }
}

/// Replaces the operators that differ from others only in their derivatives, once no more gradients can be asked for.
pub fn remove_marks(graph: &mut Graph) {
    for stage in &mut graph.stages {
        stage.map_exprs(&mut |roots| {
            graph.exprs.rewrite(roots, &mut |exprs, old, new| {
                let plain = match exprs.node(new).clone() {
                    Node::Apply(Op::Detach, operands) => operands[0],
                    Node::Apply(op, operands) if op.unmarked() != op => exprs.apply(op.unmarked(), &operands),
                    _ => return new,
                };
                if exprs.is_named(old) {
                    exprs.mark_named(plain);
                }
                plain
            })
        });
    }
}
