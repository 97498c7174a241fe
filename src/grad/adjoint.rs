//! Sums what the reads of one tensor add to it, which gives that tensor's adjoint.
//!
//! `solve.rs` turns each read into terms. A term without loops is added as it is. Of the others, the first that runs over
//! all the tensor's axes becomes the reduction of the adjoint's own stage, and each of the rest gets a stage.
//!
//! Whatever does not depend on a term's loops is taken out of its sum. That saves work, and it is what makes the reverse
//! of a product of matrices such a product:
//!
//! ```text
//! Y[i] = sum[j](A[i, j] * exp(X[j]))        dX[j] = sum[i](dY[i] * A[i, j]) * exp(X[j])
//! ```
//!
//! The reverse of a strided read does different work for even and for odd elements. Such a sum is stored *phase* by
//! phase, as `dX.1[p % 2, p // 2]`, so that the neighbours in its stage read neighbours.

use super::chain::{Factor, either, exprs_of, map_factors, product};
use super::derivative::{add, adjoint_dtype, formula, only_where};
use super::emit::{fold, is_plain, is_whole_tensor_name};
use super::solve::{Term, invert};
use super::{Backward, Read};
use crate::diagnostic::Result;
use crate::ir::{Atom, Axis, DType, ExprId, Exprs, Index, IndexOp, Node, Op, Reduction, TensorId, Var};

/// The most phases along one axis.
const MAX_PHASES: i64 = 8;

/// The adjoint of one result of a stage, at that stage's axes.
pub struct Adjoint {
    pub value: ExprId,
    /// Where it is false, nothing was read of the element.
    pub is_reached: ExprId,
}

/// A term, with what depends on its loops inside and all else outside.
struct Nested {
    inner: Term,
    conditions: Vec<ExprId>,
    factors: Vec<Factor>,
}

impl Backward<'_> {
    /// Stores the adjoint of a tensor, all of whose reads are known. `producer` is its stage, if it has been reached.
    pub(super) fn adjoint(&mut self, tensor: TensorId, producer: Option<usize>) -> Result<Adjoint> {
        let mut reads = self.reads.remove(&tensor).unwrap_or_default();
        reads.reverse();
        let place = self.axes_for(tensor, producer, &reads);
        let wanted: Vec<usize> = (0..self.results.len()).filter(|&at| self.call.sources[at] == tensor).collect();
        let name = match wanted.first().and_then(|&at| self.call.targets[at]) {
            Some(target) => self.graph.tensors[target.0].name.clone(),
            None => format!("d{}", self.graph.tensors[tensor.0].name),
        };
        let own_dtype = self.graph.tensors[tensor.0].dtype;
        let (dtype, exprs) = (adjoint_dtype(own_dtype), &mut self.graph.exprs);
        let (mut element, mut is_reached, mut reduction, mut parts) = (exprs.int(dtype, 0), None, None, 0);
        for read in reads.iter().filter(|_| place.iter().all(|axis| axis.extent != 0)) {
            for term in invert(&mut self.graph.exprs, read, &place) {
                let mut nested = self.nest(term);
                if !nested.inner.axes.is_empty() {
                    self.sum(&mut nested, &place, dtype, (&name, &mut parts), &mut reduction)?;
                }
                let exprs = &mut self.graph.exprs;
                let (condition, value) = (exprs.all(&nested.conditions), product(exprs, &nested.factors, dtype));
                let value = only_where(exprs, condition, value);
                element = add(exprs, element, value);
                is_reached = Some(is_reached.map_or(condition, |earlier| either(exprs, earlier, condition)));
            }
            self.require_room()?;
        }

        let mut value = element;
        if wanted.is_empty() && (reduction.is_some() || !is_plain(&self.graph.exprs, element)) {
            let stored = self.add_stage(std::slice::from_ref(&name), &place, reduction.take(), &[element], None)?[0];
            value = self.element(stored, &place);
        }
        for at in wanted {
            let (element, target) = (self.graph.exprs.cast(value, own_dtype), self.call.targets[at]);
            let stored = self.add_stage(std::slice::from_ref(&name), &place, reduction.take(), &[element], target)?[0];
            self.results[at] = Some(stored);
            value = self.element(stored, &place);
        }
        let (stage, exprs) = (producer.map(|id| &self.graph.stages[id]), &mut self.graph.exprs);
        // The conditionals of a definition hold for its inner stages too, whose names have dots.
        let is_reached = match is_reached {
            Some(condition) if stage.is_some_and(|stage| stage.name.contains('.')) => condition,
            known => exprs.bool(known.is_some()),
        };
        let own_axes = stage.iter().flat_map(|stage| &stage.axes);
        let values: Vec<(Var, Index)> =
            place.iter().zip(own_axes).map(|(new, own)| (new.var, own.var.into())).collect();
        let renamed = exprs.substitute(&[value, is_reached], &values);
        Ok(Adjoint { value: renamed[0], is_reached: renamed[1] })
    }

    /// New axes for a tensor's adjoint. They have the names that its definition uses, or else its first read.
    fn axes_for(&mut self, tensor: TensorId, producer: Option<usize>, reads: &[Read]) -> Vec<Axis> {
        let mut axes = Vec::new();
        for (position, extent) in self.graph.tensors[tensor.0].shape.iter().cloned().enumerate() {
            let exprs = &mut self.graph.exprs;
            let defining = producer.map(|id| &self.graph.stages[id].axes[position]);
            let reading = reads.iter().filter_map(|read| {
                let used = read.axes.iter().filter(|axis| read.subscripts[position].uses(axis.var));
                used.min_by_key(|axis| -axis.extent.value())
            });
            let mut names = defining.into_iter().chain(reading).map(|axis| exprs.var_name(axis.var));
            let name = names.find(|name| defining.is_some() || !is_whole_tensor_name(name)).unwrap_or("i0").to_string();
            axes.push(Axis {
                var: exprs.var(&name, &extent),
                extent,
                cat_boundaries: Vec::new(),
                span: self.call.span,
            });
        }
        axes
    }

    /// Whether these expressions can be evaluated for all values of their variables.
    pub(super) fn are_safe(&self, roots: &[ExprId]) -> bool {
        let exprs = &self.graph.exprs;
        exprs.reachable(roots).into_iter().all(|id| match exprs.node(id) {
            Node::Load(tensor, subscripts) => (subscripts.iter().zip(&self.graph.tensors[tensor.0].shape))
                .all(|(subscript, extent)| exprs.is_within(subscript, extent)),
            _ => !exprs.may_fault(id),
        })
    }

    fn nest(&self, term: Term) -> Nested {
        let is_inner = |id: ExprId| term.axes.iter().any(|axis| self.graph.exprs.uses(id, axis.var));
        let (mut conditions, mut mask) = (Vec::new(), Vec::new());
        // What has been tested inside may be what keeps a later read in range.
        let stays = |id: ExprId, mask: &[ExprId]| is_inner(id) || !mask.is_empty() && !self.are_safe(&[id]);
        for &condition in &term.conditions {
            if stays(condition, &mask) { &mut mask } else { &mut conditions }.push(condition);
        }
        let (inner, factors) = term.factors.iter().partition(|factor| factor.expr().is_some_and(|id| stays(id, &mask)));
        Nested { inner: Term { axes: term.axes.clone(), conditions: mask, factors: inner }, conditions, factors }
    }

    /// Puts the sum of a term first among its outer factors. It becomes the adjoint's own `reduction` if it can, and
    /// else the next of the stages that are numbered after `name`.
    fn sum(
        &mut self,
        nested: &mut Nested,
        place: &[Axis],
        dtype: DType,
        (name, count): (&str, &mut usize),
        reduction: &mut Option<Reduction>,
    ) -> Result<()> {
        let exprs = &mut self.graph.exprs;
        let inner = &nested.inner;
        let is_wide = exprs_of(&inner.factors).iter().any(|&id| exprs.dtype(id) == DType::F64);
        let dtype = if is_wide { DType::F64 } else { dtype };
        let mut roots = vec![exprs.all(&inner.conditions), product(exprs, &inner.factors, dtype)];
        let may_meet_nan = may_be_empty(exprs, inner)
            && nested.factors.iter().any(|factor| match *factor {
                Factor::Times(id) | Factor::Over(id) => exprs.as_constant(id).is_none(),
                _ => false,
            });
        let (mut conditions, phases) = (nested.conditions.clone(), Phases::of(exprs, place, &roots));
        conditions.splice(..0, phases.bounds);
        [roots, conditions] = [roots, conditions].map(|list| exprs.substitute(&list, &phases.values));
        let guard = guard_for(exprs, &phases.axes, &roots, conditions);
        let is_whole = place.iter().all(|axis| axis.extent == 1 || roots.iter().any(|&id| exprs.uses(id, axis.var)));
        let folded = fold(exprs, Op::Add, inner.axes.clone(), [guard, roots[0]], roots[1]);
        let mut total = exprs.state(0, dtype);
        if is_whole && reduction.is_none() && !may_meet_nan {
            *reduction = Some(folded);
        } else {
            *count += 1;
            total = self.store(&format!("{name}.{count}"), &phases.axes, Some(folded), total)?;
            total = self.graph.exprs.substitute(&[total], &phases.subscripts)[0];
        }
        if may_meet_nan {
            // An element that nothing read gets 0, even if it is NaN itself.
            let exprs = &mut self.graph.exprs;
            let factors = [&[Factor::Times(total)], &nested.factors[..]].concat();
            let names = [("all", product(exprs, &factors, dtype)), ("sum", total)];
            total = formula(exprs, "0 if (sum == 0) & isnan(all) else all", &names);
            nested.factors.clear();
        }
        nested.factors.insert(0, Factor::Times(total));
        Ok(())
    }
}

/// Whether a sum may leave out all its steps, as far as the ends of its loops tell.
fn may_be_empty(exprs: &mut Exprs, term: &Term) -> bool {
    let mut gates = term.factors.clone();
    gates.retain(|factor| matches!(factor, Factor::OnlyIf(_)));
    gates.extend(term.conditions.iter().map(|&condition| Factor::OnlyIf(condition)));
    term.axes.iter().any(|axis| axis.extent.lower_bound() <= 0)
        || [false, true].into_iter().all(|is_last| {
            let end = |axis: &Axis| (axis.var, if is_last { axis.extent.clone() - 1 } else { 0.into() });
            let (values, mut gates): (Vec<(Var, Index)>, _) = (term.axes.iter().map(end).collect(), gates.clone());
            map_factors(&mut gates, &mut |roots| exprs.substitute(roots, &values));
            exprs_of(&gates).iter().any(|&gate| exprs.as_bool(gate) != Some(true))
        })
}

/// The outer `conditions` that a sum of `roots` must test itself. One that only picks among axes which the sum does
/// not use is left to the reader, and the sum's stage then needs no such axes.
fn guard_for(exprs: &mut Exprs, axes: &[Axis], roots: &[ExprId], mut conditions: Vec<ExprId>) -> ExprId {
    let all = conditions.clone();
    conditions.retain(|&condition| {
        let is_shared = |axis: &Axis| {
            exprs.uses(condition, axis.var)
                && roots.iter().chain(&all).any(|&id| id != condition && exprs.uses(id, axis.var))
        };
        let is_of_one_axis = matches!(exprs.node(condition), Node::IsZero(index) | Node::NonNegative(index)
            if matches!(index.terms(), [(Atom::Var(var), _)] if axes.iter().any(|axis| axis.var.id == var.id)));
        !is_of_one_axis || axes.iter().any(is_shared)
    });
    exprs.all(&conditions)
}

/// Axes for a sum's stage in which each `p` that the sum only ever divides by one number is a phase and a quotient.
#[derive(Default)]
struct Phases {
    axes: Vec<Axis>,
    /// The old axes in terms of the new ones, and the other way round.
    values: Vec<(Var, Index)>,
    subscripts: Vec<(Var, Index)>,
    /// Where the new axes stand for an element.
    bounds: Vec<ExprId>,
}

impl Phases {
    fn of(exprs: &mut Exprs, place: &[Axis], roots: &[ExprId]) -> Phases {
        let (mut new, nodes) = (Phases::default(), exprs.reachable(roots));
        for axis in place {
            let (mut uses, mut divisors) = (0, Vec::new());
            for index in nodes.iter().flat_map(|&id| exprs.node(id).indices()) {
                index.visit(&mut |atom| match atom {
                    Atom::Var(var) => uses += usize::from(var.id == axis.var.id),
                    Atom::Compound(found) if matches!(found.op, IndexOp::Div | IndexOp::Mod) => {
                        let is_of_axis = matches!(found.a.terms(), [(Atom::Var(var), _)] if var.id == axis.var.id);
                        divisors.extend(is_of_axis.then(|| found.b.constant()));
                    }
                    _ => {}
                });
            }
            let is_only_divisor = |first: &i64| divisors.len() == uses && divisors.iter().all(|other| other == first);
            let Some(count) = divisors.first().copied().filter(|first| *first <= MAX_PHASES && is_only_divisor(first))
            else {
                new.axes.push(axis.clone());
                continue;
            };
            let name = exprs.var_name(axis.var).to_string();
            let [phase, quotient] = [(format!("{name}_phase"), count.into()), (name, axis.extent.ceil_div(count))]
                .map(|(name, extent)| Axis { var: exprs.var(&name, &extent), extent, ..axis.clone() });
            let (old, value) = (Index::from(axis.var), Index::from(quotient.var) * count + &phase.var.into());
            new.bounds.push(exprs.non_negative(-value.clone() + &axis.extent - 1));
            new.subscripts.extend([(phase.var, old.modulo(count)), (quotient.var, old.floor_div(count))]);
            new.axes.insert(new.values.len(), phase);
            new.axes.push(quotient);
            new.values.push((axis.var, value));
        }
        new
    }
}
