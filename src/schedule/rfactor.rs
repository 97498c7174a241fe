//! `rfactor`: a reduction becomes a stage of partial results, and a stage that merges them.

use super::loops::Dim;
use super::refusal;
use super::{Domain, LoopKind, Marks, Pipeline, Scheduled, in_any_order, with_seen_flag};
use crate::diagnostic::{Result, Span};
use crate::ir::{Axis, ExprId, Index, Reduction, Role, Stage, StageId, Tensor, TensorId, Var};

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

        // The reduction's present loops become axes: the factored one is kept, and the others stay reduced.
        let rank = whole.stage.axes.len();
        let domain = Domain::new(&whole.loops, &whole.root_extents(), &mut |name, extent| exprs.var(name, extent))?;
        let mut loops = whole.loops.clone();
        loops.remove_roots(&whole.loops.roots[rank..]);
        let mut merging_loops = loops.clone();
        let mut leaves: Vec<(Axis, Dim)> = Vec::new();
        for (&dim, &var) in whole.loops.order.iter().zip(&domain.vars) {
            let own = whole.loops.dims[dim].clone();
            let axis = Axis { var, extent: domain.extents[dim], seams: Vec::new(), span: own.spans[0] };
            if dim == factored {
                leaves.insert(0, (axis, Dim { kind: LoopKind::Spatial, ..own }));
            } else if own.kind == LoopKind::Reduction {
                leaves.push((axis, own));
            }
        }
        let mut axes: Vec<Axis> = whole.stage.axes.clone();
        axes.iter_mut().for_each(|axis| axis.var = exprs.var_like(axis.var));
        let mut values: Vec<(Var, Index)> =
            whole.stage.axes.iter().zip(&axes).map(|(old, new)| (old.var, new.var.into())).collect();
        let reduced_roots = reduction.axes.iter().zip(&whole.loops.roots[rank..]);
        values.extend(reduced_roots.map(|(axis, &root)| (axis.var, domain.values[root].clone())));
        leaves.iter().for_each(|(_, dim)| _ = loops.add_root(dim.clone()));
        axes.push(leaves[0].0.clone());

        let first_tensor = self.tensors.len();
        let mut results = Vec::new();
        for (field, &init) in reduction.init.iter().enumerate() {
            let name =
                if field == 0 { partial_name.into() } else { format!("{partial_name}.{}", reduction.fields[field]) };
            let (dtype, shape) = (exprs.dtype(init), axes.iter().map(|axis| axis.extent).collect());
            self.tensors.push(Tensor { name, dtype, shape, role: Role::Temporary, span });
            results.push((TensorId(first_tensor + field), exprs.state(field, dtype)));
        }
        let mut stage = Stage { name: partial_name.into(), span, axes, reduction: Some(reduction.clone()), results };
        stage.map_exprs(&mut |roots| exprs.substitute(roots, &values));
        if let Some(part) = &mut stage.reduction {
            part.axes = leaves[1..].iter().map(|(axis, _)| axis.clone()).collect();
            let own = domain.limits.iter().filter(|limit| leaves.iter().any(|(axis, _)| limit.index.uses(axis.var)));
            let conditions: Vec<ExprId> =
                own.map(|limit| exprs.non_negative(limit.index.clone())).chain(part.mask).collect();
            part.mask = (!conditions.is_empty()).then(|| exprs.all(&conditions));
        }
        let place = whole.place.iter().map(|index| exprs.substitute_index(index, &values)).collect();
        let (origin, merges) = (whole.origin.clone(), whole.merges);
        let partial = Scheduled { loops, origin, place, is_partial: true, merges, ..Scheduled::new(stage, exprs) };

        let (axis, dim) = &leaves[0];
        let over = Axis { var: exprs.var_like(axis.var), ..axis.clone() };
        let subscripts: Vec<Index> = whole.stage.axes.iter().chain([&over]).map(|axis| axis.var.into()).collect();
        let load = |&(tensor, state): &(TensorId, ExprId)| exprs.load(tensor, exprs.dtype(state), subscripts.clone());
        reduction.values = partial.stage.results.iter().map(load).collect();
        if let Some(merge) = &mut reduction.merge {
            reduction.step = exprs.with_states(&merge.fields, &[], &reduction.values);
            merge.step_needs_order = false;
        }
        (reduction.axes, reduction.mask) = (vec![over], None);
        merging_loops.add_root(Dim { kind: LoopKind::Reduction, marks: Marks::default(), ..dim.clone() });

        let partial = self.add_stage(partial)?;
        let merging = &mut self.stages[id.0];
        merging.stage.reduction = Some(reduction);
        merging.loops = merging_loops;
        merging.place.truncate(rank);
        merging.merges = true;
        merging.partials.push(partial);
        Ok(())
    }
}

fn check(whole: &Scheduled, factored: usize, name: &str) -> Result<Reduction> {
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
