//! The stages of one statement, from their first mention to the graph.
//!
//! A pending stage is read through loads of a stand-in tensor, which name only the stage's own dimensions. The open
//! indices that it needs become further dimensions at the end, since those depend on the conditions around its uses.

mod bounds;
mod emit;
mod paths;
mod ranges;
mod repeats;

use std::rc::Rc;

use rustc_hash::FxHashMap;

use super::Checker;
use super::value::{Elements, Operand};
use crate::diagnostic::{Kind, Result, Span};
use crate::ir::{Atom, DType, ExprId, Exprs, MAX_LOOPS, Node, Reduction, Role, Tensor, TensorId, Var};

const MAX_STAGES: usize = 50_000;

/// The id of the first stand-in tensor.
const STAND_INS: usize = 1 << 30;

pub enum Purpose {
    /// The statement's own tensors.
    Defines(Vec<TensorId>),
    /// Locals of a `def`, by their full names.
    Local(Vec<String>),
    /// A computed operand that is read many times.
    Operand(&'static str),
    /// With the starts of the calls that led to it and its own, which give the source order.
    Reduction(Vec<u32>),
}

pub struct Pending {
    purpose: Purpose,
    span: Span,
    /// The definition that it is, or that it is a part of.
    definition: usize,
    /// The indices that were open around it.
    open: Vec<Var>,
    /// Its own dimensions.
    vars: Vec<Var>,
    results: Vec<ExprId>,
    reduction: Option<Reduction>,
    /// The conditions around all its uses, outermost first. Later, those that it keeps.
    conditions: Vec<ExprId>,
    /// The checks in it that cannot fail, in order.
    proven: Vec<ExprId>,
    /// The open indices that it needs.
    captured: Vec<Var>,
    /// Those that it defines in the graph.
    tensors: Vec<TensorId>,
}

impl Pending {
    fn slots(&mut self) -> Vec<&mut ExprId> {
        let mut slots: Vec<&mut ExprId> = self.results.iter_mut().chain(&mut self.conditions).collect();
        slots.extend(self.reduction.iter_mut().flat_map(Reduction::exprs_mut));
        slots
    }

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

/// What a statement has made so far.
#[derive(Default)]
pub struct Batch {
    name: Rc<str>,
    /// Each comes after those that it reads.
    pending: Vec<Pending>,
    /// For each stand-in, the number of its stage and of its result.
    stand_ins: Vec<(usize, usize)>,
    local_counts: FxHashMap<String, usize>,
    definitions: usize,
    pub has_seams: bool,
}

/// What some expressions depend on.
#[derive(Default)]
struct Uses {
    vars: Vec<Var>,
    /// Loads of stand-ins, each with the number of its stage.
    loads: Vec<(ExprId, usize)>,
}

impl Batch {
    pub fn new(name: &Rc<str>) -> Batch {
        Batch { name: name.clone(), ..Batch::default() }
    }

    /// `Y.t`, then `Y.t.2`, and so on.
    pub fn local_name(&mut self, local: &str) -> String {
        let count = self.local_counts.entry(local.into()).or_default();
        *count += 1;
        if *count == 1 { format!("{}.{local}", self.name) } else { format!("{}.{local}.{count}", self.name) }
    }

    pub fn next_definition(&mut self) -> usize {
        self.definitions += 1;
        self.definitions
    }

    /// The stage and the result that `node` loads, if it loads a stand-in.
    fn source(&self, node: &Node) -> Option<(usize, usize)> {
        let Node::Load(tensor, _) = node else { return None };
        Some(self.stand_ins[tensor.0.checked_sub(STAND_INS)?])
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
    pub fn add_tensor(&mut self, name: String, dtype: DType, shape: Vec<i64>, role: Role) -> Result<TensorId> {
        // A temporary may be computed in parts, and so need never exist as a whole.
        let (largest, limit) = if role == Role::Temporary { (1 << 40, "1 TiB") } else { (1 << 32, "4 GiB") };
        let tensor = Tensor { name, dtype, shape, role, span: self.here() };
        if tensor.bytes() > largest || tensor.shape.len() > MAX_LOOPS {
            let problem = if tensor.bytes() > largest {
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

    pub fn refuse_in_reducer(&self) -> Result<()> {
        if self.place.in_reducer {
            let error =
                self.error(Kind::Type, "a reducer's lines work on single elements, and cannot hold a loop".into());
            return Err(error.hint("work this out before, and pass it in as a value or name it as a 0-d tensor"));
        }
        Ok(())
    }

    /// Adds a stage to the statement, and gives a stand-in for each result.
    pub fn postpone(
        &mut self,
        purpose: Purpose,
        vars: Vec<Var>,
        results: Vec<ExprId>,
        reduction: Option<Reduction>,
    ) -> Result<Vec<TensorId>> {
        self.refuse_in_reducer()?;
        if self.graph.stages.len() + self.statement.pending.len() >= MAX_STAGES {
            return Err(self.error(Kind::Limit, format!("the program has more than {MAX_STAGES} stages")));
        }
        let (span, batch) = (self.here(), &mut self.statement);
        let first = STAND_INS + batch.stand_ins.len();
        batch.stand_ins.extend((0..results.len()).map(|result| (batch.pending.len(), result)));
        batch.pending.push(Pending {
            purpose,
            span,
            definition: self.place.definition,
            open: self.open.clone(),
            vars,
            results,
            reduction,
            conditions: Vec::new(),
            proven: Vec::new(),
            captured: Vec::new(),
            tensors: Vec::new(),
        });
        Ok((first..STAND_INS + batch.stand_ins.len()).map(TensorId).collect())
    }

    /// Gives `operand` a stage of its own.
    pub fn hold(&mut self, operand: &Operand, role: &'static str) -> Result<Operand> {
        let (vars, results) = (self.position_vars(&operand.shape), vec![self.element(operand)]);
        let stored = Elements::Stored(self.postpone(Purpose::Operand(role), vars, results, None)?[0]);
        let held = Operand::new(operand.shape.clone(), operand.own_dtype(), stored);
        Ok(Operand { provenance: operand.provenance, ..held })
    }

    /// Holds an operand that is more than a view, a cast of one, or a constant.
    pub fn hold_if_computed(&mut self, operand: &Operand, role: &'static str) -> Result<Operand> {
        let exprs = &self.graph.exprs;
        let Elements::Formula(mut element) = operand.elements else { return Ok(operand.clone()) };
        while let Node::Cast(inner) = exprs.node(element) {
            element = *inner;
        }
        let is_view = match exprs.node(element) {
            Node::Load(_, subscripts) => !subscripts.iter().any(|subscript| subscript.has_data()),
            Node::Const(_) | Node::Index(_) => true,
            _ => false,
        };
        if is_view || operand.is_weak { Ok(operand.clone()) } else { self.hold(operand, role) }
    }

    pub fn finish_statement(&mut self) -> Result<()> {
        let mut batch = std::mem::take(&mut self.statement);
        self.judge_wraps(&batch)?;
        for pending in &mut batch.pending {
            self.narrow(pending);
            self.spend(0)?;
        }
        let mut uses = Vec::new();
        for number in 0..batch.pending.len() {
            let roots = batch.pending[number].roots();
            uses.push(batch.uses(&self.graph.exprs, &roots));
            self.spend(0)?;
        }
        self.trace_conditions(&mut batch, &uses)?;
        self.emit(batch, uses)
    }

    /// Gives the inferred indices their true ranges, which turns their arithmetic into indices and settles checks.
    fn narrow(&mut self, pending: &mut Pending) {
        pending.open.iter_mut().for_each(|var| *var = var.within(0, self.extent_of(*var)));
        let vars = pending.open.iter().chain(&pending.vars).copied().chain(pending.reduction_vars());
        let inferred: Vec<_> =
            vars.filter(|var| self.loops[var.id as usize].is_inferred).map(|var| (var, var.into())).collect();
        if !inferred.is_empty() {
            let roots = self.graph.exprs.substitute(&pending.roots(), &inferred);
            pending.set_roots(roots);
        }
    }
}
