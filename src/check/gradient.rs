//! Calls of `grad` and `detach`.
//!
//! `grad` needs the stages of its loss, some of which may belong to the present statement and not be in the graph yet.
//! So a call only leaves a pending stage in its place. When that one's turn comes, `src/grad` adds the real stages.

use rustc_hash::FxHashSet;

use super::call::Arguments;
use super::names::defined_names;
use super::stages::Purpose;
use super::value::{Elements, Evaluated, Operand};
use super::{Checker, MAX_NODES, MAX_WORK};
use crate::diagnostic::{Kind, Result};
use crate::grad::Call;
use crate::ir::{ExprId, Gradient, LoopId, Node, Op, TensorId};
use crate::syntax::ast::Statement;

impl Checker<'_> {
    pub fn detach(&mut self, operand: Operand) -> Operand {
        if operand.is_weak || !operand.dtype.is_float() {
            return operand;
        }
        self.has_marks = true;
        let element = self.element(&operand);
        let elements = Elements::Formula(self.graph.exprs.apply(Op::Detach, &[element]));
        Operand { elements, name: None, ..operand }
    }

    pub fn grad(&mut self, arguments: &Arguments) -> Result<Evaluated> {
        if self.context.is_index_form {
            let error = self.error(Kind::Type, "`grad` is called in whole-tensor form".into());
            return Err(error.hint("give the gradient a definition of its own, and subscript that"));
        }
        let loss = self.argument(arguments, 0, Self::loss)?;
        let sources = (1..arguments.values.len()).map(|slot| self.argument(arguments, slot, Self::source));
        let sources = sources.collect::<Result<Vec<Operand>>>()?;
        let read = |operand: &Operand| self.read(operand, operand.dtype, vec![0.into(); operand.rank()]);
        let reads = sources.iter().chain([&loss]).map(read).collect();
        let tensors = self.add_pending_stage(Purpose::Gradient(vec![None; sources.len()]), Vec::new(), reads, None)?;
        let gradient = |(source, tensor): (Operand, TensorId)| {
            Evaluated::from(Operand::new(source.shape, source.dtype, Elements::Stored(tensor)))
        };
        let mut gradients: Vec<Evaluated> = sources.into_iter().zip(tensors).map(gradient).collect();
        Ok(if gradients.len() == 1 { gradients.remove(0) } else { Evaluated::Pieces(gradients.into()) })
    }

    fn loss(&mut self, value: &Evaluated) -> Result<Operand> {
        let loss = self.operand(value.clone())?;
        if !loss.dtype.is_float() {
            return Err(self.mismatch("a float as the loss", value).hint("integers and bools have no gradient"));
        }
        if loss.rank() > 0 {
            let error = self.error(Kind::Shape, format!("the loss must be one number, and is {}", loss.describe()));
            return Err(
                error.hint("reduce it with `sum(...)` or `mean(...)`; the loss comes first, as in `grad(loss, W)`")
            );
        }
        if matches!(loss.elements, Elements::Stored(_)) { Ok(loss) } else { self.materialize(&loss, "loss") }
    }

    fn source(&mut self, value: &Evaluated) -> Result<Operand> {
        let source = self.operand(value.clone())?;
        let (problem, hint) = match source.elements {
            _ if !source.dtype.is_float() => {
                ("is no float", "declare it as a float, or name a cast of it and compute the loss from that")
            }
            Elements::Stored(_) if source.name.is_some() => return Ok(source),
            _ if source.is_weak => ("is a constant", "give it a dtype where it is defined, as in `w = f32(0.5)`"),
            _ => ("is no named tensor", "give it a definition of its own, and compute the loss from that name"),
        };
        let message = format!("there is no gradient with respect to {}, which {problem}", source.describe());
        Err(self.error(Kind::Type, message).hint(hint))
    }

    /// Adds the stages of a call, given the `reads` of its sources and its loss. Gives the gradients.
    pub fn add_gradients(
        &mut self,
        reads: &[ExprId],
        targets: &[Option<TensorId>],
        within: Option<LoopId>,
    ) -> Result<Vec<TensorId>> {
        let tensor = |&read: &ExprId| match self.graph.exprs.node(read) {
            Node::Load(tensor, _) => *tensor,
            _ => unreachable!("the operands of a gradient are stored"),
        };
        let mut sources: Vec<TensorId> = reads.iter().map(tensor).collect();
        let (loss, span) = (sources.pop().expect("the loss is read last"), self.current_span());
        let known = self.graph.tensors.len();
        self.charge_work(self.program.len() + known)?;
        add_defined_names(self.program, &mut self.gradients.names);
        self.gradients.names.extend(self.graph.tensors.iter().map(|tensor| tensor.name.clone()));
        self.gradients.limits = (MAX_WORK, MAX_NODES);
        let call = Call { loss, sources, targets: targets.to_vec(), within, span };
        let results = self.gradients.differentiate(&mut self.graph, &call)?;
        // The new stages may use `detach` themselves.
        self.has_marks = true;
        self.name_counts.extend(self.graph.tensors[known..].iter().map(|tensor| (tensor.name.clone(), 1)));
        if crate::IS_INSPECTED {
            let stored = self.globals.iter().filter_map(|(&name, (_, value))| match value {
                Evaluated::Operand(Operand { elements: Elements::Stored(tensor), .. }) => Some((*tensor, name.into())),
                _ => None,
            });
            self.graph.gradients.push(Gradient { span, results: results.clone(), scope: stored.collect() });
        }
        Ok(results)
    }
}

fn add_defined_names(statements: &[Statement], names: &mut FxHashSet<String>) {
    for statement in statements {
        names.extend(defined_names(statement).iter().map(|name| name.text.to_string()));
        if let Statement::Loop(written) = statement {
            names.insert(written.counter.text.to_string());
            add_defined_names(&written.body, names);
        }
    }
}
