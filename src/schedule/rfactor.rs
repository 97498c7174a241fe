//! `rfactor` turns a reduction into two stages: a new one of partial results, and the original, which now merges them.
//!
//! The loop that is named becomes a spatial loop of the new stage. Its iterations are then independent, and can be
//! scheduled like any others.
//!
//! ```nest
//! input X: f32[12]
//! output Y = sum[k](X[k])
//! schedule Y { split(k, ko, ki, 4); rfactor(ko, P) }
//! schedule P {}
//! ```
//!
//! ```plain
//! output Y: f32
//! buffer Y.total: f32
//! Y.total = 0
//! reduce k in 0..12:
//!   Y.total += X[k]
//! Y = Y.total
//! ```
//!
//! ```scheduled
//! output Y: f32
//! buffer P: f32[3]
//! for ko in 0..3:
//!   buffer P.total: f32
//!   P.total = 0
//!   reduce ki in 0..4:
//!     P.total += X[ko*4 + ki]
//!   P[ko] = P.total
//! buffer Y.total: f32
//! Y.total = 0
//! reduce ko in 0..3:
//!   Y.total += P[ko]
//! Y = Y.total
//! ```

use super::loops::Dim;
use super::refusal;
use super::{DimId, Domain, LoopKind, Loops, Marks, Pipeline, Scheduled, in_any_order, with_seen_flag};
use crate::diagnostic::{Result, Span};
use crate::ir::{Axis, ExprId, Exprs, Index, Reduction, Role, Stage, StageId, Tensor, TensorId, Var};

/// A loop of the reduction as directives have left it, with the axis that it becomes.
type Leaf = (Axis, Dim);

impl Pipeline {
    pub(super) fn rfactor(&mut self, id: StageId, name: &str, partial_name: &str, span: Span) -> Result<()> {
        let whole = self.stages[id.0].clone();
        let factored = whole.loops.find(name)?;
        let mut reduction = check(&whole, factored, name)?;
        let exprs = &mut self.exprs;
        with_seen_flag(&mut reduction, exprs);
        if !whole.loops.keeps_order(LoopKind::Reduction) {
            in_any_order(&mut reduction, exprs);
        }
        let domain = Domain::new(&whole.loops, &whole.root_extents(), &mut |name, extent| exprs.var(name, extent))?;
        domain.check_sizes(&whole.loops, exprs);
        let leaves = reduction_leaves(&whole, &domain, factored);
        let partial = self.partial_stage(&whole, &reduction, &domain, &leaves, (partial_name, span));
        let merging = merging_reduction(&mut self.exprs, &whole, reduction, &partial, &leaves[0].0);
        let partial = self.add_stage(partial)?;

        let scheduled = &mut self.stages[id.0];
        scheduled.stage.reduction = Some(merging);
        scheduled.loops = spatial_loops(&whole);
        scheduled.loops.add_root(Dim { kind: LoopKind::Reduction, marks: Marks::default(), ..leaves[0].1.clone() });
        scheduled.place.truncate(whole.stage.axes.len());
        scheduled.merges = true;
        scheduled.partials.push(partial);
        Ok(())
    }

    /// The new stage: it has the first of `leaves` as one more axis of its results, and reduces over the others.
    fn partial_stage(
        &mut self,
        whole: &Scheduled,
        reduction: &Reduction,
        domain: &Domain,
        leaves: &[Leaf],
        (name, span): (&str, Span),
    ) -> Scheduled {
        let mut axes: Vec<Axis> = whole.stage.axes.clone();
        axes.iter_mut().for_each(|axis| axis.var = self.exprs.var_over(axis.var, &axis.extent));
        let mut values: Vec<(Var, Index)> =
            whole.stage.axes.iter().zip(&axes).map(|(old, new)| (old.var, new.var.into())).collect();
        let reduced_roots = reduction.axes.iter().zip(&whole.loops.roots[axes.len()..]);
        values.extend(reduced_roots.map(|(axis, &root)| (axis.var, domain.values[root].clone())));
        axes.push(leaves[0].0.clone());

        let results = self.add_state_tensors(reduction, &axes, name, span);
        let exprs = &mut self.exprs;
        let mut stage = Stage {
            name: name.into(),
            span,
            axes,
            reduction: Some(reduction.clone()),
            results,
            within: whole.stage.within,
            update: None,
        };
        stage.map_exprs(&mut |roots| exprs.substitute(roots, &values));
        if let Some(part) = &mut stage.reduction {
            part.axes = leaves[1..].iter().map(|(axis, _)| axis.clone()).collect();
            // The new axes know nothing of the splits that made them, so their tails become part of the mask.
            let tails = domain.limits.iter().filter(|limit| leaves.iter().any(|(axis, _)| limit.index.uses(axis.var)));
            let conditions: Vec<ExprId> =
                tails.map(|limit| exprs.non_negative(limit.index.clone())).chain(part.mask).collect();
            part.mask = (!conditions.is_empty()).then(|| exprs.all(&conditions));
        }
        let mut loops = spatial_loops(whole);
        leaves.iter().for_each(|(_, dim)| _ = loops.add_root(dim.clone()));
        let place = whole.place.iter().map(|index| exprs.substitute_index(index, &values)).collect();
        let (origin, merges) = (whole.origin.clone(), whole.merges);
        Scheduled { loops, origin, place, is_partial: true, merges, ..Scheduled::new(stage, exprs) }
    }

    /// A tensor for each field of the state, with the expression for that field.
    fn add_state_tensors(
        &mut self,
        reduction: &Reduction,
        axes: &[Axis],
        name: &str,
        span: Span,
    ) -> Vec<(TensorId, ExprId)> {
        let mut results = Vec::new();
        for (field, &init) in reduction.init.iter().enumerate() {
            let name = if field == 0 { name.into() } else { format!("{name}.{}", reduction.fields[field]) };
            let (dtype, shape) = (self.exprs.dtype(init), axes.iter().map(|axis| axis.extent.clone()).collect());
            results.push((TensorId(self.tensors.len()), self.exprs.state(field, dtype)));
            self.tensors.push(Tensor { name, dtype, shape, role: Role::Temporary, span });
        }
        results
    }
}

/// The present loops of the reduction: first the factored one, now spatial, and then the others.
fn reduction_leaves(whole: &Scheduled, domain: &Domain, factored: DimId) -> Vec<Leaf> {
    let mut leaves = Vec::new();
    for (&id, &var) in whole.loops.order.iter().zip(&domain.vars) {
        let dim = whole.loops.dims[id].clone();
        let axis = Axis { var, extent: domain.extents[id].clone(), cat_boundaries: Vec::new(), span: dim.spans[0] };
        if id == factored {
            leaves.insert(0, (axis, Dim { kind: LoopKind::Spatial, ..dim }));
        } else if dim.kind == LoopKind::Reduction {
            leaves.push((axis, dim));
        }
    }
    leaves
}

fn spatial_loops(whole: &Scheduled) -> Loops {
    let mut loops = whole.loops.clone();
    loops.remove_roots(&whole.loops.roots[whole.stage.axes.len()..]);
    loops
}

/// What is left to the original stage: a reduction along `factored`, whose step merges one of `partial`'s states.
fn merging_reduction(
    exprs: &mut Exprs,
    whole: &Scheduled,
    mut reduction: Reduction,
    partial: &Scheduled,
    factored: &Axis,
) -> Reduction {
    let over = Axis { var: exprs.var_over(factored.var, &factored.extent), ..factored.clone() };
    let subscripts: Vec<Index> = whole.stage.axes.iter().chain([&over]).map(|axis| axis.var.into()).collect();
    let load = |&(tensor, state): &(TensorId, ExprId)| exprs.load(tensor, exprs.dtype(state), subscripts.clone());
    reduction.values = partial.stage.results.iter().map(load).collect();
    if let Some(merge) = &mut reduction.merge {
        reduction.step = exprs.with_states(&merge.fields, &[], &reduction.values);
        merge.step_needs_order = false;
    }
    Reduction { axes: vec![over], mask: None, needed: None, ..reduction }
}

fn check(whole: &Scheduled, factored: DimId, name: &str) -> Result<Reduction> {
    let loops = &whole.loops;
    let Some(reduction) = whole.stage.reduction.as_ref().filter(|_| loops.dims[factored].kind == LoopKind::Reduction)
    else {
        let reduced = loops.order.iter().map(|&dim| &loops.dims[dim]).filter(|dim| dim.kind == LoopKind::Reduction);
        let hint = match reduced.map(|dim| &*dim.name).collect::<Vec<_>>()[..] {
            [] => "this stage has none".to_string(),
            ref names => format!("those here are {}", names.join(", ")),
        };
        return Err(refusal(format!("rfactor takes a reduction loop, and {name} is not one")).hint(hint));
    };
    if reduction.merge.is_none() {
        let reducer = &reduction.reducer;
        return Err(refusal(format!("rfactor makes partial results, and {reducer} has no merge to join them"))
            .hint(format!("give {reducer} a merge line, if the order and grouping of its elements do not matter")));
    }
    if whole.has_loop(LoopKind::Scan) || whole.has_loop(LoopKind::Scattered) {
        return Err(refusal("a stage that is a scatter or a scan already cannot be factored")
            .hint("write rfactor first, and scatter in the new stage's block; or run a reduction loop in parallel"));
    }
    if !whole.caches.is_empty() {
        return Err(refusal("rfactor moves the reads and the steps to a new stage, and would leave the caches behind")
            .hint("write rfactor first, and the caches after it or in the new stage's block"));
    }
    Ok(reduction.clone())
}
