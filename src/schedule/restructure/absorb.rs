//! `absorb` lets a stage without a reduction take over the stage that it reads, reduction and all. What it does to an
//! element is then done as that element is finished, and the producer is never stored.
//!
//! ```nest
//! input X: f32[4, 8]
//! H[i] = sum[k](X[i, k])
//! output Y = relu(H)
//! schedule Y { absorb(H) }
//! ```
//!
//! ```plain
//! output Y: f32[4]
//! buffer H: f32[4]
//! for i in 0..4:
//!   buffer H.total: f32
//!   H.total = 0
//!   reduce k in 0..8:
//!     H.total += X[i, k]
//!   H[i] = H.total
//! for i0 in 0..4:
//!   Y[i0] = relu(H[i0])
//! ```
//!
//! ```scheduled
//! output Y: f32[4]
//! for i0 in 0..4:
//!   buffer Y.total: f32
//!   Y.total = 0
//!   reduce k in 0..8:
//!     Y.total += X[i0, k]
//!   Y[i0] = relu(Y.total)
//! ```

use super::{Restructuring, refusal, replace_in};
use crate::diagnostic::Result;
use crate::ir::{ExprId, Index, MAX_LOOPS, Node, Stage, StageId, Var};

impl Restructuring<'_> {
    /// The loads by which `consumer` reads `producer` if it can absorb it, and otherwise the reason why it cannot.
    pub fn absorbable_reads(&self, consumer: StageId, producer: StageId) -> Result<Vec<ExprId>, &'static str> {
        let (pipeline, exprs) = (&*self.pipeline, &self.pipeline.exprs);
        let (outer, inner) = (self.stage(consumer), self.stage(producer));
        let mut loads = exprs.reachable(&pipeline.stages[consumer.0].all_exprs());
        loads.retain(
            |&id| matches!(*exprs.node(id), Node::Load(tensor, _) if pipeline.producer(tensor) == Some(producer)),
        );
        let subscripts = exprs.node(*loads.first().ok_or("it does not read it")?).indices();
        let (read, is_empty) = (exprs.loaded(&loads), outer.axes.iter().any(|axis| axis.extent == 0));
        let is_inside =
            |(index, extent): (&Index, &Index)| !index.has_data() && (is_empty || exprs.is_within(index, extent));
        // Two copies of a sum could be grouped differently, and the stage would have two values.
        let is_shared =
            inner.results.iter().any(|(tensor, _)| self.readers[tensor.0] > usize::from(read.contains(tensor)));
        if outer.reduction.is_some() {
            Err("it has a reduction already")
        } else if inner.sorts().is_some() {
            Err("it is a sort")
        } else if pipeline.is_output(producer) || is_shared {
            Err("another stage or the caller reads it too")
        } else if exprs.loaded(&outer.update_exprs()).iter().any(|tensor| read.contains(tensor)) {
            Err("the place or the condition of its assignment depends on it")
        } else if outer.within != inner.within {
            Err("it stands outside a loop")
        } else if loads.iter().any(|&id| exprs.node(id).indices() != subscripts) {
            Err("it reads it at several places")
        } else if !subscripts.iter().zip(inner.axes.iter().map(|axis| &axis.extent)).all(is_inside) {
            Err("its subscripts come from data, or need a condition to stay in range")
        } else if outer.axes.len() + inner.all_axes().count() - inner.axes.len() > MAX_LOOPS {
            Err("it would have too many loops")
        } else {
            Ok(loads)
        }
    }

    pub(super) fn absorb(&mut self, id: StageId, name: &str) -> Result<Stage> {
        let producer = self.pipeline.target(name).ok_or_else(|| self.pipeline.no_such_stage(name))?.stage;
        let (mut stage, mut inner) = (self.stage(id).clone(), self.stage(producer).clone());
        let loads = self.absorbable_reads(id, producer).map_err(|why| {
            refusal(format!("{} cannot absorb {name}: {why}", stage.name))
                .hint(format!("compute_at in the block of {name} computes it near its readers instead"))
        })?;
        self.forget_reads(producer);
        self.is_absorbed[producer.0] = true;

        let exprs = &mut self.pipeline.exprs;
        let subscripts = exprs.node(loads[0]).indices().iter().cloned();
        let mut values: Vec<(Var, Index)> = inner.axes.iter().map(|axis| axis.var).zip(subscripts).collect();
        let mut names: Vec<String> = stage.axes.iter().map(|axis| exprs.var_name(axis.var).into()).collect();
        for axis in inner.reduction.iter_mut().flat_map(|reduction| &mut reduction.axes) {
            let (base, mut count) = (exprs.var_name(axis.var), 1);
            let mut name = base.to_string();
            while names.contains(&name) {
                count += 1;
                name = format!("{base}_{count}");
            }
            let var = exprs.var(&name, &axis.extent);
            values.push((std::mem::replace(&mut axis.var, var), var.into()));
            names.push(name);
        }
        inner.map_exprs(&mut |roots| exprs.substitute(roots, &values));
        let element = |load: ExprId| {
            let is_read =
                |result: &&(_, ExprId)| matches!(*exprs.node(load), Node::Load(tensor, _) if tensor == result.0);
            (load, inner.results.iter().find(is_read).expect("the producer defines what is read of it").1)
        };
        let elements: Vec<(ExprId, ExprId)> = loads.into_iter().map(element).collect();
        replace_in(&mut stage, exprs, &elements);
        Ok(Stage { reduction: inner.reduction, ..stage })
    }
}
