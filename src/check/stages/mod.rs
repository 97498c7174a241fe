//! Turns the pending stages of one statement into stages of the graph.
//!
//! A stage is a loop nest that computes one tensor, or several of one shape, and has at most one reduction. A
//! statement may need many. With `A: f32[2, 3]`,
//!
//! ```text
//! output Y[i, j] = A[i, j] - mean[k](A[i, k])
//! ```
//!
//! becomes two, so that the mean of a row is not computed again for every `j`:
//!
//! ```text
//! Y.1[i]  = mean[k](A[i, k])
//! Y[i, j] = A[i, j] - Y.1[i]
//! ```
//!
//! But `output Y[i] = relu(sum[k](A[i, k]))` stays one stage, since it reads each sum exactly once.
//!
//! This cannot be decided when the reduction is evaluated. Its consumers have not been seen yet, nor the conditions
//! around them, and an index may still lack its extent. So it is recorded as a [`PendingStage`], and its consumers
//! load a *placeholder* tensor, subscripted only by the stage's own dimensions. The open indices that it needs, `i`
//! above, are *captured* as further dimensions at the end.
//!
//! [`Checker::finish_statement`] then runs these steps:
//!
//! | file | step |
//! |---|---|
//! | `ranges` | Finds the ranges of integers, and refuses arithmetic that can wrap by accident. |
//! | `paths` | Finds the conditions under which each stage and each check is reached. |
//! | `bounds` | For `paths`, proves a subscript in range or out of range under those conditions. |
//! | `fusion` | Decides which reductions are computed inside their consumers. |
//! | `emit` | Captures indices, replaces placeholders, names tensors and loops, and adds the stages to the graph. |
//! | `repeats` | For `emit`, drops a stage that repeats an earlier one. |

mod bounds;
mod emit;
mod fusion;
mod paths;
mod ranges;
mod repeats;

use std::rc::Rc;

use rustc_hash::FxHashMap;

use super::Checker;
use super::value::{Elements, Operand};
use crate::diagnostic::{Kind, Result, Span};
use crate::ir::{
    Atom, DType, ExprId, Exprs, Extent, LoopId, MAX_LOOPS, Node, Reduction, Role, Tensor, TensorId, Update, Var,
};

const MAX_STAGES: usize = 50_000;

/// The id of the first placeholder tensor, which is above that of any real tensor.
const FIRST_PLACEHOLDER: usize = 1 << 30;

/// Why a stage exists, which decides its name.
pub enum Purpose {
    /// The statement's own tensors.
    Defines(Vec<TensorId>),
    /// Locals of a `def`, by their full names.
    Local(Vec<String>),
    /// A computed operand that is read many times, with its role, such as `lhs`.
    Operand(&'static str),
    /// A reduction, with the source offsets of the calls that led to it and of itself. These give the source order.
    Reduction(Vec<u32>),
    /// It stands for the stages that `grad` will add. Its results read the sources and then the loss. For each source,
    /// this has the statement's own tensor for the gradient, if there is one.
    Gradient(Vec<Option<TensorId>>),
}

/// A stage that is not in the graph yet.
pub struct PendingStage {
    purpose: Purpose,
    span: Span,
    /// The number of the definition that it belongs to: 0 for the statement, and higher for a local.
    definition: usize,
    /// The indices that were open around it.
    open: Vec<Var>,
    /// Its own dimensions.
    vars: Vec<Var>,
    results: Vec<ExprId>,
    reduction: Option<Reduction>,
    within: Option<LoopId>,
    update: Option<Update>,
    /// How many tensors the graph had when it was added.
    older_tensors: usize,
    /// The conditions around all its uses, outermost first. After capturing, only those that guard it.
    conditions: Vec<ExprId>,
    /// The checks in it that cannot fail, sorted.
    proven: Vec<ExprId>,
    /// The open indices that it needs.
    captured: Vec<Var>,
    /// The tensors that it defines, once it is in the graph.
    tensors: Vec<TensorId>,
}

impl PendingStage {
    fn slots(&mut self) -> Vec<&mut ExprId> {
        let mut slots: Vec<&mut ExprId> = self.results.iter_mut().chain(&mut self.conditions).collect();
        slots.extend(self.reduction.iter_mut().flat_map(Reduction::exprs_mut));
        slots.extend(self.update.iter_mut().flat_map(|update| [&mut update.target, &mut update.condition]));
        slots
    }

    /// The place and the condition, if it is the assignment of a part.
    fn update_exprs(&self) -> Vec<ExprId> {
        self.update.iter().flat_map(|update| [update.target, update.condition]).collect()
    }

    /// All its expressions, in the order that `set_roots` takes them.
    fn roots(&mut self) -> Vec<ExprId> {
        self.slots().into_iter().map(|slot| *slot).collect()
    }

    fn set_roots(&mut self, roots: Vec<ExprId>) {
        self.slots().into_iter().zip(roots).for_each(|(slot, root)| *slot = root);
    }

    fn reduction_vars(&self) -> impl Iterator<Item = Var> {
        self.reduction.iter().flat_map(|reduction| &reduction.axes).map(|axis| axis.var)
    }
}

/// The pending stages of one statement.
#[derive(Default)]
pub struct StageBatch {
    name: Rc<str>,
    /// Producers come before their consumers.
    pending: Vec<PendingStage>,
    /// For each placeholder, the number of its stage and of the result within that stage.
    placeholders: Vec<(usize, usize)>,
    local_counts: FxHashMap<String, usize>,
    definitions: usize,
    /// Whether the statement has a `cat` or a `stack`. A boundary is a position where one piece ends and the next begins.
    pub has_seams: bool,
}

/// What some expressions depend on.
#[derive(Default)]
struct Uses {
    vars: Vec<Var>,
    /// Loads of placeholders, each with the number of its stage.
    loads: Vec<(ExprId, usize)>,
}

impl StageBatch {
    pub fn new(name: &Rc<str>) -> StageBatch {
        StageBatch { name: name.clone(), ..StageBatch::default() }
    }

    /// `Y.t`, then `Y.t.2`, and so on.
    pub fn local_name(&mut self, local: &str) -> String {
        let count = self.local_counts.entry(local.into()).or_default();
        *count += 1;
        if *count == 1 { format!("{}.{local}", self.name) } else { format!("{}.{local}.{count}", self.name) }
    }

    /// Makes the latest stage the assignment of a part.
    pub fn set_update(&mut self, update: Option<Update>) {
        self.pending.last_mut().expect("a stage has been added").update = update;
    }

    /// Lets the gradient that `value` reads be stored in `tensor`. Says whether `value` is a gradient.
    pub fn name_gradient(&mut self, value: &Node, tensor: TensorId) -> bool {
        let Some((stage, result)) = self.source(value) else { return false };
        let Purpose::Gradient(targets) = &mut self.pending[stage].purpose else { return false };
        targets[result] = Some(tensor);
        true
    }

    pub fn next_definition(&mut self) -> usize {
        self.definitions += 1;
        self.definitions
    }

    /// The stage and the result that `node` loads, if it loads a placeholder.
    fn source(&self, node: &Node) -> Option<(usize, usize)> {
        let Node::Load(tensor, _) = node else { return None };
        Some(self.placeholders[tensor.0.checked_sub(FIRST_PLACEHOLDER)?])
    }

    fn uses(&self, exprs: &Exprs, roots: &[ExprId]) -> Uses {
        let mut uses = Uses::default();
        for id in exprs.reachable(roots) {
            uses.loads.extend(self.source(exprs.node(id)).map(|(stage, _)| (id, stage)));
            for index in exprs.node(id).indices() {
                index.visit(&mut |atom| match atom {
                    Atom::Var(var) if !uses.vars.contains(var) => uses.vars.push(*var),
                    _ => {}
                });
            }
        }
        uses
    }
}

impl Checker<'_> {
    pub fn add_tensor(&mut self, name: String, dtype: DType, shape: Vec<Extent>, role: Role) -> Result<TensorId> {
        // A temporary may be computed in parts, and so need never exist as a whole.
        let (max_bytes, limit) =
            if matches!(role, Role::Temporary | Role::Version) { (1 << 40, "1 TiB") } else { (1 << 32, "4 GiB") };
        let tensor = Tensor { name, dtype, shape, role, span: self.current_span() };
        let is_too_large = !tensor.is_open() && tensor.bytes() > max_bytes;
        if is_too_large || tensor.shape.len() > MAX_LOOPS {
            let problem = if is_too_large {
                format!("takes more than {limit}")
            } else {
                format!("has more than {MAX_LOOPS} axes")
            };
            return Err(
                self.error(Kind::Limit, format!("`{}` ({}{:?}) {problem}", tensor.name, dtype.name(), tensor.shape))
            );
        }
        self.graph.tensors.push(tensor);
        Ok(TensorId(self.graph.tensors.len() - 1))
    }

    /// Whether an expression uses an open index, itself or through a pending stage.
    pub fn depends_on(&mut self, root: ExprId, var: Var) -> bool {
        let (mut roots, mut seen) = (vec![root], Vec::new());
        while let Some(root) = roots.pop() {
            if self.graph.exprs.uses(root, var) {
                return true;
            }
            for (_, stage) in self.batch.uses(&self.graph.exprs, &[root]).loads {
                if !seen.contains(&stage) {
                    seen.push(stage);
                    roots.extend(self.batch.pending[stage].roots());
                }
            }
        }
        false
    }

    pub fn require_outside_reducer(&self) -> Result<()> {
        if self.context.in_reducer {
            let error =
                self.error(Kind::Type, "a reducer's lines work on single elements, and cannot hold a loop".into());
            return Err(error.hint("compute this beforehand, and pass it in as a value or name it as a 0-d tensor"));
        }
        Ok(())
    }

    /// Adds a pending stage to the statement, and returns a placeholder for each result.
    pub fn add_pending_stage(
        &mut self,
        purpose: Purpose,
        vars: Vec<Var>,
        results: Vec<ExprId>,
        reduction: Option<Reduction>,
    ) -> Result<Vec<TensorId>> {
        self.require_outside_reducer()?;
        if self.graph.stages.len() + self.batch.pending.len() >= MAX_STAGES {
            return Err(self.error(Kind::Limit, format!("the program has more than {MAX_STAGES} stages")));
        }
        let (span, batch) = (self.current_span(), &mut self.batch);
        let first = FIRST_PLACEHOLDER + batch.placeholders.len();
        batch.placeholders.extend((0..results.len()).map(|result| (batch.pending.len(), result)));
        batch.pending.push(PendingStage {
            purpose,
            span,
            definition: self.context.definition,
            open: self.open_vars.clone(),
            vars,
            results,
            reduction,
            within: self.flow.within,
            update: None,
            older_tensors: self.graph.tensors.len(),
            conditions: Vec::new(),
            proven: Vec::new(),
            captured: Vec::new(),
            tensors: Vec::new(),
        });
        Ok((first..FIRST_PLACEHOLDER + batch.placeholders.len()).map(TensorId).collect())
    }

    /// Makes `operand` a separate stage, and returns an operand that loads from it.
    pub fn materialize(&mut self, operand: &Operand, role: &'static str) -> Result<Operand> {
        let (vars, results) = (self.position_vars(&operand.shape), vec![self.element(operand)]);
        let stored = Elements::Stored(self.add_pending_stage(Purpose::Operand(role), vars, results, None)?[0]);
        let materialized = Operand::new(operand.shape.clone(), operand.concrete_dtype(), stored);
        Ok(Operand { provenance: operand.provenance, ..materialized })
    }

    pub fn materialize_if_computed(&mut self, operand: &Operand, role: &'static str) -> Result<Operand> {
        if self.is_computed(operand) { self.materialize(operand, role) } else { Ok(operand.clone()) }
    }

    /// Whether `operand` is more than a view, a cast of a view, or a constant.
    pub fn is_computed(&self, operand: &Operand) -> bool {
        let exprs = &self.graph.exprs;
        let Elements::Formula(mut element) = operand.elements else { return false };
        while let Node::Cast(inner) = exprs.node(element) {
            element = *inner;
        }
        let is_view = match exprs.node(element) {
            Node::Load(_, subscripts) => !subscripts.iter().any(|subscript| subscript.has_data()),
            Node::Const(_) | Node::Index(_) => true,
            _ => false,
        };
        !is_view && !operand.is_weak
    }

    /// Checks the statement's pending stages, and adds them to the graph.
    pub fn finish_statement(&mut self) -> Result<()> {
        let mut batch = std::mem::take(&mut self.batch);
        self.check_wraps(&batch)?;
        for pending in &mut batch.pending {
            self.apply_inferred_extents(pending);
            self.charge_work(0)?;
        }
        let mut uses = Vec::new();
        for number in 0..batch.pending.len() {
            let roots = batch.pending[number].roots();
            uses.push(batch.uses(&self.graph.exprs, &roots));
            self.charge_work(0)?;
        }
        self.trace_conditions(&mut batch, &uses)?;
        self.emit(batch, uses)
    }

    /// Gives the indices without a written bound their final ranges. Arithmetic on them can then become index
    /// expressions, and checks that cannot fail disappear.
    fn apply_inferred_extents(&mut self, pending: &mut PendingStage) {
        pending.open.iter_mut().for_each(|var| *var = self.settled(*var));
        let vars = pending.open.iter().chain(&pending.vars).copied().chain(pending.reduction_vars());
        let inferred: Vec<_> =
            vars.filter(|var| self.var_info[var.id as usize].is_inferred).map(|var| (var, var.into())).collect();
        if !inferred.is_empty() {
            let roots = self.graph.exprs.substitute(&pending.roots(), &inferred);
            pending.set_roots(roots);
        }
    }
}
