//! Evaluates scatters and scans in one pass over the data.
//!
//! ```text
//! scatter   H[b] = sum[k](1, where=X[k] == b)
//! scan      C[i] = sum[k](X[k], where=k <= i)
//! ```
//!
//! Taken literally, each reads all of `X` for every element of its result. Instead, a scatter sends each element to
//! the one bin that its key selects, and a scan continues each result from the previous one.
//!
//! The form of the mask only says which points to try. The mask itself is still evaluated at each of them.

use super::formula::{Environment, Formula};
use super::reduction::{Accumulator, ReductionRunner, Tensors};
use super::{for_each_point, position, ranges};
use crate::diagnostic::Result;
use crate::ir::{Axis, ExprId, Exprs, Index, Node, Op, Scalar};

/// Receives the final state for a point.
type Finish<'a> = &'a mut dyn FnMut(&[i64], &[Scalar]) -> Result<()>;

/// One of the conditions that a mask joins with `and`.
struct Term<'a> {
    formula: Formula<'a>,
    key: Option<Key>,
}

/// Says of a term such as `X[k] == b` that it holds for at most one value of a spatial axis.
#[derive(Clone, Copy)]
struct Key {
    axis: usize,
    /// The factor of that axis in the difference of the two sides: 1 or -1.
    factor: i64,
}

/// A term `factor * (axis - reduced) + offset >= 0`, with a factor of 1 or -1.
struct Scan {
    axis: usize,
    /// The position of the scanned axis among the reduction's axes.
    reduced: usize,
    factor: i64,
    offset: i64,
}

impl ReductionRunner<'_> {
    /// Finishes every element of the stage.
    pub fn run_all(&mut self, tensors: &Tensors, point: &mut [i64], finish: Finish) -> Result<()> {
        let (exprs, mut outer) = (&self.graph.exprs, ranges(self.stage, 0..self.stage.axes.len()));
        if outer.iter().any(|(_, range)| range.is_empty()) {
            return Ok(());
        }
        let ids = self.reduction.mask.map_or(Vec::new(), |mask| exprs.conjuncts(mask));
        let (keys, scan) = self.find_keys_and_scan(&ids);
        let keyed: Vec<_> = outer.extract_if(.., |(at, _)| keys.iter().flatten().any(|key| key.axis == *at)).collect();
        if !keyed.is_empty() {
            let term = |(&id, key)| Term { formula: Formula::new(self.graph, self.vars, &[id]), key };
            let mut terms: Vec<Term> = ids.iter().zip(keys).map(term).collect();
            return for_each_point(point, &outer, &mut |point| {
                self.scatter(&mut terms, &keyed, tensors, point, finish)
            });
        }
        outer.retain(|(at, _)| scan.as_ref().is_none_or(|scan| scan.axis != *at));
        for_each_point(point, &outer, &mut |point| match &scan {
            Some(scan) => self.scan(scan, tensors, point, finish),
            None => self.run(tensors, point).and_then(|state| finish(point, &state)),
        })
    }

    /// For each of the mask's `terms`, its key if it is one, and the first term that is a scan. A spatial axis counts
    /// only if one term uses it and nothing else in the reduction does.
    fn find_keys_and_scan(&self, terms: &[ExprId]) -> (Vec<Option<Key>>, Option<Scan>) {
        let (exprs, unmasked) = (&self.graph.exprs, self.reduction.unmasked_exprs());
        let (mut keys, mut scan) = (vec![None; terms.len()], None);
        for (at, axis) in self.stage.axes.iter().enumerate() {
            let mut using = (0..terms.len()).filter(|&term| exprs.uses(terms[term], axis.var));
            if let (Some(term), None) = (using.next(), using.next())
                && !unmasked.iter().any(|&id| exprs.uses(id, axis.var))
            {
                keys[term] = keys[term].or(key_factor(exprs, terms[term], axis).map(|factor| Key { axis: at, factor }));
                scan = scan.or(self.as_scan(terms[term], at));
            }
        }
        (keys, scan)
    }

    fn as_scan(&self, term: ExprId, axis: usize) -> Option<Scan> {
        let Node::NonNegative(margin) = self.graph.exprs.node(term) else { return None };
        let (factor, rest) = margin.linear_in(self.vars[axis]).filter(|(factor, _)| factor.abs() == 1)?;
        self.reduction.axes.iter().enumerate().find_map(|(reduced, reduction_axis)| {
            let offset = (Index::from(reduction_axis.var) * factor + &rest).pinned().as_constant()?;
            Some(Scan { axis, reduced, factor, offset })
                .filter(|scan| scan.is_in_order() || self.reduction.merge.is_some())
        })
    }

    /// Computes the results along the scan's axis, each from the neighbour that has fewer elements.
    fn scan(&mut self, scan: &Scan, tensors: &Tensors, point: &mut [i64], finish: Finish) -> Result<()> {
        let (mut accumulator, mut new_elements) = (Accumulator::default(), self.reduced.clone());
        let (extent, length) = (self.stage.axes[scan.axis].extent.value(), new_elements[scan.reduced].1.end);
        let (guard_holds, mut edge) = (self.guard_holds(tensors, point)?, if scan.factor > 0 { 0 } else { length });
        for count in 0..extent {
            point[scan.axis] = if scan.factor > 0 { count } else { extent - 1 - count };
            let next = (point[scan.axis] + scan.factor * scan.offset + i64::from(scan.factor > 0)).clamp(0, length);
            (new_elements[scan.reduced].1, edge) = (edge.min(next)..edge.max(next), next);
            if guard_holds {
                self.accumulate_all(
                    &mut accumulator,
                    &new_elements,
                    self.block_length(scan.is_in_order()),
                    tensors,
                    point,
                )?;
            }
            finish(point, &self.final_state(&accumulator, tensors, point)?)?;
        }
        Ok(())
    }

    /// Accumulates each element in the bin that its keys select, and then finishes all bins.
    fn scatter(
        &mut self,
        terms: &mut [Term],
        keyed: &super::Ranges,
        tensors: &Tensors,
        point: &mut [i64],
        finish: Finish,
    ) -> Result<()> {
        let mut bins: Vec<Option<Box<Accumulator>>> = Vec::new();
        bins.resize_with(keyed.iter().map(|(_, range)| range.end as usize).product(), || None);
        if self.guard_holds(tensors, point)? {
            for_each_point(point, &self.reduced.clone(), &mut |point| {
                for Term { formula, key } in terms.iter_mut() {
                    if let Some(Key { axis: at, factor }) = *key {
                        point[at] = 0;
                        let gap = formula.difference(&Environment::stateless(tensors, point))?;
                        point[at] = gap.wrapping_mul(-factor).clamp(0, self.stage.axes[at].extent.value() - 1);
                    }
                    if !formula.holds(&Environment::stateless(tensors, point))? {
                        return Ok(());
                    }
                }
                let bin = bins[position(point, keyed)].get_or_insert_default();
                self.accumulate(bin, self.block_length(true), &Environment::stateless(tensors, point))
            })?;
        }
        for_each_point(point, keyed, &mut |point| {
            let bin = bins[position(point, keyed)].take().unwrap_or_default();
            finish(point, &self.final_state(&bin, tensors, point)?)
        })
    }
}

impl Scan {
    fn is_in_order(&self) -> bool {
        self.factor > 0 && self.reduced == 0
    }
}

/// For a term `key == axis`: the factor of the axis in the difference of its sides.
fn key_factor(exprs: &Exprs, term: ExprId, axis: &Axis) -> Option<i64> {
    match exprs.node(term) {
        Node::IsZero(difference) => {
            let (factor, rest) = difference.linear_in(axis.var)?;
            (factor.abs() == 1 && !exprs.index_uses(&rest, axis.var)).then_some(factor)
        }
        Node::Apply(Op::Eq, sides) => {
            let key = sides.iter().position(|&side| !exprs.uses(side, axis.var))?;
            exprs.is_exactly(sides[1 - key], axis.var).then_some(if key == 0 { -1 } else { 1 })
        }
        _ => None,
    }
}
