//! `scatter` and `scan`: two forms of a `where=` reduction that need only one pass over the data.
//!
//! As it is written, a histogram compares every element with every bin. `scatter` solves the condition `key == b` for
//! `b`, and so goes straight to the one bin that matches:
//!
//! ```nest
//! input K: u8[100]
//! output H[b < 256] = sum[j](1, where=K[j] == b)
//! schedule H { scatter(b) }
//! ```
//!
//! ```plain
//! output H: i64[256]
//! for b in 0..256:
//!   buffer H.total: i64
//!   H.total = 0
//!   reduce j in 0..100:
//!     if i32(K[j]) == b:
//!       H.total += 1
//!   H[b] = H.total
//! ```
//!
//! ```scheduled
//! output H: i64[256]
//! for b in 0..256:
//!   H[b] = 0
//! reduce j in 0..100:
//!   H[i32(K[j])] += 1
//! ```
//!
//! As it is written, a prefix sum starts anew for each result. `scan` uses that `j <= i` admits just one more element
//! for each next `i`, and so keeps the state from one result to the next:
//!
//! ```nest
//! input X: f32[8]
//! output Y[i < 8] = sum[j](X[j], where=j <= i)
//! schedule Y { scan(i) }
//! ```
//!
//! ```plain
//! output Y: f32[8]
//! for i in 0..8:
//!   buffer Y.total: f32
//!   Y.total = 0
//!   reduce j in 0..i + 1:
//!     Y.total += X[j]
//!   Y[i] = Y.total
//! ```
//!
//! ```scheduled
//! output Y: f32[8]
//! buffer Y.total: f32
//! Y.total = 0
//! reduce i in 0..8:
//!   Y.total += X[i]
//!   Y[i] = Y.total
//! ```

use super::refusal;
use super::widen::widen_long_sum;
use super::{DimId, LoopKind, Scheduled, Tail, Unroll, in_any_order};
use crate::diagnostic::{Diagnostic, Result};
use crate::ir::{ExprId, Exprs, Index, ScanBound, Var};

impl Scheduled {
    /// The axis that the loop `name` is, and the terms of the condition.
    fn one_pass_axis(&self, exprs: &Exprs, name: &str, directive: &str) -> Result<(usize, Vec<ExprId>)> {
        let dim = self.loops.find(name)?;
        let Some(mask) = self.stage.reduction.as_ref().and_then(|reduction| reduction.mask) else {
            return Err(wrong_shape(directive, name, "this stage has no reduction with where="));
        };
        if self.loops.dims[dim].kind != LoopKind::Spatial {
            return Err(wrong_shape(directive, name, &format!("{name} is not an index of the result")));
        }
        let axis =
            self.loops.roots.iter().position(|&root| root == dim).ok_or_else(|| whole_index_needed(directive, name))?;
        if self.has_loop(LoopKind::Scan) || directive == "scan" && self.has_loop(LoopKind::Scattered) {
            return Err(refusal("a scan cannot be combined with another scan or a scatter in one stage")
                .hint("write the two as separate definitions"));
        }
        Ok((axis, exprs.conjuncts(mask)))
    }

    /// Whether anything that a step evaluates, apart from the condition, depends on `var`.
    fn step_uses(&self, exprs: &Exprs, var: Var) -> bool {
        let Some(reduction) = &self.stage.reduction else { return false };
        reduction.step.iter().chain(&reduction.guard).chain(&reduction.init).any(|&id| exprs.uses(id, var))
            || self.keys.iter().any(|(_, key)| exprs.index_uses(key, var))
    }

    pub fn scatter(&mut self, exprs: &mut Exprs, name: &str) -> Result<()> {
        let (axis, mut terms) = self.one_pass_axis(exprs, name, "scatter")?;
        let (var, extent) = (self.stage.axes[axis].var, self.stage.axes[axis].extent.clone());
        let using: Vec<usize> = (0..terms.len()).filter(|&term| exprs.uses(terms[term], var)).collect();
        let key = match using[..] {
            _ if self.step_uses(exprs, var) => {
                return Err(wrong_shape("scatter", name, &format!("the value that is reduced depends on {name}")));
            }
            [term] => exprs.key_for(terms[term], var, &extent).map(|(key, matches)| {
                terms[term] = matches;
                key
            }),
            // At these sizes the ranges alone decided the comparison.
            [] if extent.upper_bound() <= 1 || terms.iter().any(|&term| exprs.as_bool(term) == Some(false)) => {
                Some(0.into())
            }
            _ => None,
        };
        let key = key.ok_or_else(|| wrong_shape("scatter", name, &format!("the condition is not key == {name}")))?;
        if extent.lower_bound() <= 0 {
            terms.insert(0, exprs.non_negative(extent - 1));
        }
        if let Some(reduction) = &mut self.stage.reduction {
            reduction.mask = Some(exprs.all(&terms));
        }
        self.keys.push((axis, key));
        widen_long_sum(&mut self.stage, exprs);
        self.loops.dims[self.loops.roots[axis]].kind = LoopKind::Scattered;
        Ok(())
    }

    pub fn scan(&mut self, exprs: &mut Exprs, name: &str) -> Result<()> {
        let (axis, mut terms) = self.one_pass_axis(exprs, name, "scan")?;
        let (result_axis, rank) = (self.stage.axes[axis].clone(), self.stage.axes.len());
        if self.step_uses(exprs, result_axis.var) {
            return Err(wrong_shape("scan", name, &format!("the value that is reduced depends on {name}")));
        }
        let Some(reduction) = &mut self.stage.reduction else { return Ok(()) };
        // A merge that can fail is evaluated only where the result is used, but a scan's state passes the other places.
        if reduction.merge_uses(exprs, result_axis.var) {
            reduction.merge = None;
        }
        let using: Vec<usize> = (0..terms.len()).filter(|&term| exprs.uses(terms[term], result_axis.var)).collect();
        let found = match using[..] {
            [term] => reduction.scan_bound(exprs, terms.remove(term), result_axis.var),
            // At these sizes the ranges alone decided the comparison, and the plain loops are one pass.
            [] if [&result_axis].into_iter().chain(&reduction.axes).any(|axis| axis.extent.upper_bound() <= 1) => {
                return Ok(());
            }
            _ => None,
        };
        let Some(bound) = found else {
            return Err(wrong_shape("scan", name, &format!("the condition is not j <= {name} or j >= {name}")));
        };
        let root = self.loops.roots[rank + bound.reduced];
        if self.loops.position(root).is_none() {
            return Err(whole_index_needed("scan", exprs.var_name(reduction.axes[bound.reduced].var)));
        }
        if !bound.forward || bound.reduced > 0 {
            if reduction.merge.is_none() {
                let message =
                    format!("this scan would not meet the elements in order, and {} has no merge", reduction.reducer);
                return Err(refusal(message).hint("without merge, scan the first reduction index, with <= or <"));
            }
            in_any_order(reduction, exprs);
        }
        widen_long_sum(&mut self.stage, exprs);
        self.share_loop(exprs, axis, name, bound, &terms);
        self.loops.remove_roots(&[root]);
        self.loops.dims[self.loops.roots[axis]].kind = LoopKind::Scan;
        self.loops.check_tails()
    }

    /// Whether the iterations of a loop may have different keys.
    pub fn scatters_along(&self, exprs: &Exprs, dim: DimId) -> bool {
        self.keys.iter().any(|(_, key)| self.loops_behind(exprs, key).contains(&dim))
    }

    /// Splits a scan's vector loop into a loop over blocks, which carries the state, and one step for each block.
    pub(super) fn block_vector_scan(&mut self) {
        let dims = &self.loops.dims;
        let mut scans = self.loops.order.iter().copied().filter(|&dim| dims[dim].kind == LoopKind::Scan);
        let Some(dim) = scans.find(|&dim| dims[dim].marks.blocks || dims[dim].marks.vector.is_some()) else { return };
        let (name, marks) = (dims[dim].name.clone(), dims[dim].marks);
        let Some(lanes) = marks.lanes(&self.loops.extents(&self.root_extents())[dim]) else { return };
        let [outer, inner] = self.loops.split_dim(dim, [&format!("{name}.block"), &name], lanes, Tail::Loop);
        let dims = &mut self.loops.dims;
        (dims[outer].marks.blocks, dims[outer].marks.unroll) = (true, marks.unroll);
        (dims[inner].marks.vector, dims[inner].marks.unroll) = (Some(Some(lanes)), Unroll::No);
    }

    /// Lets one new variable run along both the result's `axis` and the reduction's, so that each iteration takes in
    /// one element and gives one result. `terms` are the rest of the condition.
    fn share_loop(&mut self, exprs: &mut Exprs, axis: usize, name: &str, bound: ScanBound, terms: &[ExprId]) {
        let ScanBound { reduced, forward, reach } = bound;
        let reduction = self.stage.reduction.as_mut().expect("a stage with a mask has a reduction");
        let (result_axis, data_axis) = (self.stage.axes[axis].clone(), reduction.axes.remove(reduced));

        // The loop starts early by the elements that even its first result takes in.
        let early = if forward { reach.clone() } else { data_axis.extent.clone() - &result_axis.extent + &reach };
        let early = early.maximum(&0.into());
        let extent = result_axis.extent.clone() + &early;
        let var = exprs.var(name, &extent);
        let element = if forward { Index::from(var) - &early } else { extent.clone() - &var.into() - 1 };
        let taken = element.clone() + &if forward { reach } else { -reach };
        let in_range = [taken.clone(), data_axis.extent - &taken - 1].map(|index| exprs.non_negative(index));
        let values = [(result_axis.var, element.clone()), (data_axis.var, taken)];
        reduction.mask = Some(exprs.all(terms));
        self.stage.map_exprs(&mut |roots| exprs.substitute(roots, &values));
        if let Some(reduction) = &mut self.stage.reduction {
            reduction.mask = reduction.mask.map(|rest| exprs.all(&[in_range[0], in_range[1], rest]));
        }
        self.place.iter_mut().for_each(|index| *index = exprs.substitute_index(index, &values));
        self.element[axis] = element;
        let scanned = &mut self.stage.axes[axis];
        (scanned.var, scanned.extent, scanned.cat_boundaries) = (var, extent, Vec::new());
    }
}

fn wrong_shape(directive: &str, name: &str, why: &str) -> Diagnostic {
    let form = if directive == "scan" { format!("j <= {name}") } else { format!("key[j] == {name}") };
    refusal(format!("{directive}({name}) does not apply: {why}"))
        .hint(format!("it takes a reduction like sum[j](X[j], where={form}), in which nothing else depends on {name}"))
}

fn whole_index_needed(directive: &str, name: &str) -> Diagnostic {
    refusal(format!("{directive} needs the whole index, and {name} is split or fused"))
        .hint(format!("write {directive} first in the block"))
}
