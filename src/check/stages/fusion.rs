//! Decides which reductions of a statement are fused into their consumers.
//!
//! In `Y = relu(A @ B + 1)` the sum is the producer, and `Y` is its consumer. Fused, they are one stage, which adds 1
//! and applies `relu` as each sum is finished, so the matrix product is never stored.
//!
//! A reduction is fused only if it has one consumer, and that consumer reads each of its elements exactly once.
//! Otherwise sums would be computed more than once. An author can still ask for that, by naming one of the reduction's
//! loops in the consumer's `schedule` block.

use super::{PendingStage, Purpose, StageBatch, Uses};
use crate::check::Checker;
use crate::ir::Index;
use crate::support::sorting::Order;
use crate::syntax::ast::Statement;

impl Checker<'_> {
    /// For each pending stage, the consumer that it is fused into, if any.
    pub(super) fn plan_fusion(&self, batch: &StageBatch, uses: &[Uses]) -> Vec<Option<usize>> {
        let mut consumer_counts = vec![0; uses.len()];
        let mut reductions_in_definition = vec![0; batch.definitions + 1];
        let mut reductions_read: Vec<Vec<usize>> = Vec::new();
        for (pending, uses) in batch.pending.iter().zip(uses) {
            reductions_in_definition[pending.definition] += usize::from(pending.reduction.is_some());
            let mut producers: Vec<usize> = uses.loads.iter().map(|&(_, stage)| stage).collect();
            producers.order_distinct();
            producers.iter().for_each(|&stage| consumer_counts[stage] += 1);
            producers.retain(|&stage| batch.pending[stage].reduction.is_some());
            reductions_read.push(producers);
        }
        let mut fused_into = vec![None; uses.len()];
        for (number, consumer) in batch.pending.iter().enumerate() {
            // A stage holds at most one reduction.
            let candidate = reductions_read[number].iter().find(|&&stage| match consumer.purpose {
                Purpose::Reduction(_) | Purpose::Gradient(_) => false,
                Purpose::Operand(_) => reductions_read[number].len() == 1,
                Purpose::Defines(_) | Purpose::Local(_) => {
                    batch.pending[stage].definition == consumer.definition
                        && reductions_in_definition[consumer.definition] == 1
                }
            });
            if let Some(&producer) = candidate
                && consumer_counts[producer] == 1
                && batch.pending[producer].within == consumer.within
                && batch.pending[producer].reduction.as_ref().is_some_and(|reduction| reduction.sorts.is_none())
                && let Some(subscripts) = self.only_access(batch, producer, consumer, &uses[number])
                && self.can_fuse(batch, &batch.pending[producer], consumer, subscripts)
            {
                fused_into[producer] = Some(number);
            }
        }
        fused_into
    }

    /// The subscripts at which `consumer` reads `producer`, if they are the same in every read, and if the consumer's
    /// guard does not read it, nor the place or the condition of an assignment.
    fn only_access(
        &self,
        batch: &StageBatch,
        producer: usize,
        consumer: &PendingStage,
        uses: &Uses,
    ) -> Option<&[Index]> {
        let exprs = &self.graph.exprs;
        let before_steps = [consumer.conditions.clone(), consumer.update_exprs()].concat();
        let is_in_guard = batch.uses(exprs, &before_steps).loads.iter().any(|&(_, stage)| stage == producer);
        let loads = uses.loads.iter().filter(|&&(_, stage)| stage == producer);
        let mut accesses = loads.map(|&(load, _)| exprs.node(load).indices());
        let first = accesses.next()?;
        (!is_in_guard && accesses.all(|subscripts| subscripts == first)).then_some(first)
    }

    /// Whether `subscripts` stay within the producer, and either `consumer` reads each element exactly once or its
    /// schedule asks for the fusion.
    fn can_fuse(
        &self,
        batch: &StageBatch,
        producer: &PendingStage,
        consumer: &PendingStage,
        subscripts: &[Index],
    ) -> bool {
        let mut covered = producer.captured.clone();
        let mut is_one_to_one = true;
        for (subscript, &axis) in subscripts.iter().zip(&producer.vars) {
            if subscript.has_data()
                || !axis.range.covers(subscript.range())
                || subscript.as_var().is_none_or(|var| self.extent_of(var) != self.extent_of(axis))
                    && !self.graph.exprs.is_within(subscript, &self.extent_of(axis))
            {
                return false;
            }
            match subscript.as_var() {
                Some(var) if self.extent_of(var) == self.extent_of(axis) && !covered.contains(&var) => {
                    covered.push(var)
                }
                _ => is_one_to_one &= self.extent_of(axis) == 1,
            }
        }
        let mut axes = consumer.captured.iter().chain(&consumer.vars);
        is_one_to_one && axes.all(|var| covered.contains(var) || self.extent_of(*var) == 1)
            || self.schedule_asks_for_fusion(batch, producer, consumer)
    }

    /// Whether the consumer's `schedule` block names one of the producer's reduction loops.
    fn schedule_asks_for_fusion(&self, batch: &StageBatch, producer: &PendingStage, consumer: &PendingStage) -> bool {
        let name = match &consumer.purpose {
            Purpose::Defines(tensors) => &*self.graph.tensors[tensors[0].0].name,
            Purpose::Local(names) => &names[0],
            _ => return false,
        };
        if !self.scheduled.contains(name) || self.scheduled.contains(format!("{}.1", batch.name).as_str()) {
            return false;
        }
        let loop_names: Vec<String> =
            producer.reduction_vars().enumerate().map(|(position, var)| self.loop_name(var, 'r', position)).collect();
        let blocks = self.program.iter().filter_map(|statement| match statement {
            Statement::Schedule(block) if *block.stage.text == *name => Some(block),
            _ => None,
        });
        let directives = blocks.flat_map(|block| &block.directives);
        // Such a block names the loops that it gets by its own means, from a stage that must still be there.
        if directives.clone().any(|directive| &*directive.name.text == "absorb") {
            return false;
        }
        directives
            // `compute_at` and `store_at` name the loops of another stage.
            .filter(|directive| !directive.name.text.ends_with("_at"))
            .flat_map(|directive| &directive.arguments)
            .filter_map(|argument| argument.value.as_name())
            .any(|word| loop_names.iter().any(|loop_name| **loop_name == *word.text))
    }
}
