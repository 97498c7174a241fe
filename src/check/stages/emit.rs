//! Adds a statement's pending stages to the graph: settles their dimensions, guards, names and loops.
//!
//! In `output Y[i] = sum[k](A[i, k]) - max[k](A[i, k])`, each reduction is pending with no dimensions, and `Y` loads
//! two placeholders. Here each reduction captures `i`, gets a tensor that is numbered in source order, and is loaded
//! from that tensor instead:
//!
//! ```text
//! Y.1[i] = sum[k](A[i, k])
//! Y.2[i] = max[k](A[i, k])
//! Y[i]   = Y.1[i] - Y.2[i]
//! ```
//!
//! A reduction that is fused (see `fusion.rs`) gets no tensor. Its consumer takes over its loops and its result.

use super::repeats::Earlier;
use super::{PendingStage, Purpose, StageBatch, Uses};
use crate::check::{Checker, VarInfo};
use crate::diagnostic::{Kind, Result};
use crate::ir::{Atom, Axis, DType, ExprId, Index, MAX_LOOPS, Node, Role, Stage, Var};
use crate::support::sorting::Order;

/// For each stage that is named like `Y.2`, that number. These are the reductions that are not fused, and the operands
/// that a reduction is fused into, in the source order of the reductions.
fn name_suffixes(batch: &StageBatch, fused_into: &[Option<usize>]) -> Vec<Option<usize>> {
    let mut numbered = Vec::new();
    for (number, (pending, consumer)) in batch.pending.iter().zip(fused_into).enumerate() {
        if let Purpose::Reduction(source_order) = &pending.purpose
            && consumer.is_none_or(|consumer| matches!(batch.pending[consumer].purpose, Purpose::Operand(_)))
        {
            numbered.push((source_order, consumer.unwrap_or(number)));
        }
    }
    numbered.order();
    let mut suffixes = vec![None; fused_into.len()];
    numbered.iter().zip(1..).for_each(|(&(_, stage), suffix)| suffixes[stage] = Some(suffix));
    suffixes
}

impl Checker<'_> {
    pub(super) fn emit(&mut self, mut batch: StageBatch, mut uses: Vec<Uses>) -> Result<()> {
        for (number, uses) in uses.iter_mut().enumerate() {
            self.capture(&mut batch, number, uses);
        }
        let fused_into = self.plan_fusion(&batch, &uses);
        let mut fused_producers = vec![None; fused_into.len()];
        for (producer, consumer) in fused_into.iter().enumerate() {
            if let Some(consumer) = *consumer {
                fused_producers[consumer] = Some(producer);
            }
        }
        let suffixes = name_suffixes(&batch, &fused_into);
        let may_repeat = batch.pending.iter().filter(|pending| pending.reduction.is_some()).count() > 1;
        let has_gradient = batch.pending.iter().any(|pending| matches!(pending.purpose, Purpose::Gradient(_)));
        let mut earlier = Earlier::default();
        for number in 0..batch.pending.len() {
            self.set_span(batch.pending[number].span);
            self.charge_work(1)?;
            let producer_axes = self.resolve_placeholders(&mut batch, number, fused_producers[number]);
            if let PendingStage { purpose: Purpose::Gradient(targets), results, tensors, within, .. } =
                &mut batch.pending[number]
            {
                *tensors = self.add_gradients(results, targets, *within)?;
                continue;
            }
            self.apply_guard(&mut batch.pending[number]);
            if let Some(producer) = fused_producers[number] {
                batch.pending[number].reduction = batch.pending[producer].reduction.take();
            }
            if fused_into[number].is_some() {
                continue;
            }
            self.add_results(&mut batch, number, suffixes[number])?;
            let pending = &mut batch.pending[number];
            self.add_stage(pending, &producer_axes, batch.has_seams)?;
            if may_repeat
                && !matches!(pending.purpose, Purpose::Defines(_))
                // Two equal locals have different gradients.
                && !(has_gradient && matches!(pending.purpose, Purpose::Local(_)))
                && let Some(first) = self.drop_if_repeated(&mut earlier)
            {
                pending.tensors = first;
            }
        }
        Ok(())
    }

    /// Decides which open indices a stage runs over, and which of its conditions guard it. A stage that may fault needs
    /// all its conditions. Any other reduction takes only those that add no dimension to it.
    fn capture(&mut self, batch: &mut StageBatch, number: usize, uses: &mut Uses) {
        let needed_vars = |batch: &StageBatch, uses: &Uses| -> Vec<Var> {
            let is_needed = |var: &Var| {
                uses.vars.contains(var)
                    || uses.loads.iter().any(|&(_, stage)| batch.pending[stage].captured.contains(var))
            };
            batch.pending[number].open.iter().copied().filter(is_needed).collect()
        };
        let conditions = std::mem::take(&mut batch.pending[number].conditions);
        let exprs = &self.graph.exprs;
        let may_fault = batch.pending[number].roots().iter().any(|&root| exprs.may_fault(root));
        let needed = needed_vars(batch, uses);
        for condition in conditions {
            let condition_uses = batch.uses(exprs, &[condition]);
            let is_free = !exprs.may_fault(condition)
                && needed_vars(batch, &condition_uses).iter().all(|var| needed.contains(var));
            if may_fault || is_free && batch.pending[number].reduction.is_some() {
                uses.vars.extend(condition_uses.vars);
                uses.loads.extend(condition_uses.loads);
                batch.pending[number].conditions.push(condition);
            }
        }
        batch.pending[number].captured = needed_vars(batch, uses);
    }

    /// Rewrites a stage's expressions: drops the proven checks, and replaces each load of a placeholder with a load of
    /// the real tensor, or with the result of `fused_producer`. Returns that producer's dimensions, each with the
    /// subscript at which this stage reads it.
    fn resolve_placeholders(
        &mut self,
        batch: &mut StageBatch,
        number: usize,
        fused_producer: Option<usize>,
    ) -> Vec<(Var, Index)> {
        let mut producer_axes = Vec::new();
        if batch.pending.len() == 1 && batch.pending[number].proven.is_empty() {
            return producer_axes;
        }
        let roots = batch.pending[number].roots();
        let proven = &batch.pending[number].proven;
        let roots = self.graph.exprs.rewrite(&roots, &mut |exprs, old, new| match (
            exprs.node(new),
            batch.source(exprs.node(old)),
        ) {
            (&Node::Checked(value, _), _) if proven.binary_search(&old).is_ok() => exprs.cast(value, DType::I32),
            (Node::Load(_, subscripts), Some((stage, result))) => {
                let producer = &batch.pending[stage];
                if fused_producer == Some(stage) {
                    producer_axes = producer.vars.iter().copied().zip(subscripts.iter().cloned()).collect();
                    return producer.results[result];
                }
                let captured = producer.captured.iter().map(|&var| var.into());
                let subscripts = captured.chain(subscripts.iter().cloned()).collect();
                exprs.load(producer.tensors[result], exprs.dtype(old), subscripts)
            }
            _ => new,
        });
        batch.pending[number].set_roots(roots);
        producer_axes
    }

    /// Makes a stage's conditions the guard of its reduction, and of each result that is only safe where they hold.
    /// Elsewhere such a result is 0, which nothing reads.
    fn apply_guard(&mut self, pending: &mut PendingStage) {
        if pending.conditions.is_empty() {
            return;
        }
        let exprs = &mut self.graph.exprs;
        let guard = exprs.all(&std::mem::take(&mut pending.conditions));
        if let Some(reduction) = &mut pending.reduction {
            reduction.guard = Some(guard);
        }
        for result in &mut pending.results {
            if exprs.may_fault(*result) || !pending.proven.is_empty() {
                let unused = exprs.int(exprs.dtype(*result), 0);
                *result = exprs.select(guard, *result, unused);
            }
        }
    }

    /// Names the tensors that a stage defines, and adds them to the graph.
    fn add_results(&mut self, batch: &mut StageBatch, number: usize, suffix: Option<usize>) -> Result<()> {
        let count = batch.pending[number].results.len();
        let names = match (&batch.pending[number].purpose, suffix) {
            (Purpose::Defines(tensors), _) => {
                batch.pending[number].tensors = tensors.clone();
                return Ok(());
            }
            (Purpose::Local(names), _) => names.clone(),
            (&Purpose::Operand(role), None) => vec![batch.local_name(role)],
            _ => {
                let name = format!("{}.{}", batch.name, suffix.expect("a reduction that is a stage has a number"));
                (1..=count).map(|at| if at == 1 { name.clone() } else { format!("{name}.{at}") }).collect()
            }
        };
        let pending = &mut batch.pending[number];
        let shape: Vec<_> = pending.captured.iter().chain(&pending.vars).map(|&var| self.extent_of(var)).collect();
        for (name, &result) in names.into_iter().zip(&pending.results) {
            pending.tensors.push(self.add_tensor(
                name,
                self.graph.exprs.dtype(result),
                shape.clone(),
                Role::Temporary,
            )?);
        }
        Ok(())
    }

    /// The name of an index as the source has it, or for an axis of a whole tensor one like `i0` or `r1`.
    pub(super) fn loop_name(&self, var: Var, prefix: char, position: usize) -> String {
        if self.var_info[var.id as usize].is_named {
            self.graph.exprs.var_name(var).into()
        } else {
            format!("{prefix}{position}")
        }
    }

    /// Rewrites the stage in fresh variables, and adds it to the graph. `producer_axes` has the dimensions of the
    /// producer that is fused into it, in terms of the stage's variables.
    fn add_stage(&mut self, pending: &mut PendingStage, producer_axes: &[(Var, Index)], has_seams: bool) -> Result<()> {
        let rank = pending.captured.len() + pending.vars.len();
        let vars: Vec<Var> =
            pending.captured.iter().chain(&pending.vars).copied().chain(pending.reduction_vars()).collect();
        let name = self.graph.tensors[pending.tensors[0].0].name.clone();
        if vars.len() > MAX_LOOPS {
            return Err(self.error(Kind::Limit, format!("the stage `{name}` has more than {MAX_LOOPS} loops")));
        }
        let mut axes = self.fresh_axes(pending, &vars, rank);
        let exprs = &mut self.graph.exprs;
        let mut values: Vec<(Var, Index)> = vars.iter().zip(&axes).map(|(&old, new)| (old, new.var.into())).collect();
        let producer_values: Vec<_> =
            producer_axes.iter().map(|(var, subscript)| (*var, exprs.substitute_index(subscript, &values))).collect();
        values.extend(producer_values);
        let roots = exprs.substitute(&pending.roots(), &values);
        if has_seams {
            let is_index_form = pending.vars.iter().any(|var| self.var_info[var.id as usize].is_named);
            let whole_tensor_axes = if is_index_form { 0..0 } else { pending.captured.len()..rank };
            self.find_seams(&roots, &mut axes[whole_tensor_axes]);
        }
        pending.set_roots(roots);

        let mut reduction = pending.reduction.take();
        if let Some(reduction) = &mut reduction {
            reduction.axes = axes.split_off(rank);
        }
        let results = pending.tensors.iter().copied().zip(pending.results.iter().copied()).collect();
        let (within, update) = (pending.within, pending.update);
        self.graph.stages.push(Stage { name, span: pending.span, axes, reduction, results, within, update });
        Ok(())
    }

    /// An axis with a new variable for each of `vars`, of which the first `rank` are spatial. A second `k` is `k_2`.
    fn fresh_axes(&mut self, pending: &PendingStage, vars: &[Var], rank: usize) -> Vec<Axis> {
        let mut axes: Vec<Axis> = Vec::new();
        for (position, &var) in vars.iter().enumerate() {
            let base = match position.checked_sub(rank) {
                Some(position) => self.loop_name(var, 'r', position),
                None => self.loop_name(var, 'i', position.saturating_sub(pending.captured.len())),
            };
            let is_free = |name: &String| axes.iter().all(|axis| self.graph.exprs.var_name(axis.var) != name);
            let mut names = std::iter::once(base.clone()).chain((2..).map(|count| format!("{base}_{count}")));
            let name = names.find(is_free).expect("the numbers never end");
            let (&VarInfo { is_named, span, .. }, extent) = (&self.var_info[var.id as usize], self.extent_of(var));
            let span = if is_named { span } else { pending.span };
            axes.push(Axis { var: self.graph.exprs.var(&name, &extent), extent, cat_boundaries: Vec::new(), span });
        }
        axes
    }

    /// Records the positions along `axes` at which a conditional on that axis switches to its other branch.
    fn find_seams(&self, roots: &[ExprId], axes: &mut [Axis]) {
        let exprs = &self.graph.exprs;
        for id in exprs.reachable(roots) {
            if let Node::Select(condition, ..) = *exprs.node(id)
                && let Node::NonNegative(index) = exprs.node(condition)
                && let [(Atom::Var(var), factor)] = *index.terms()
                && let Some(axis) = axes.iter_mut().find(|axis| axis.var == var)
            {
                let steps = index.constant().div_euclid(factor.abs());
                axis.cat_boundaries.push(if factor > 0 { -steps } else { steps + 1 });
            }
        }
        for axis in axes {
            axis.cat_boundaries.order_distinct();
        }
    }
}
