//! Chooses `absorb`, for a reduction whose only reader takes each of its elements once.

use super::{Chooser, MIN_POINTS, all_points, nodes_of};
use crate::diagnostic::Result;
use crate::ir::{Atom, Axis, Index, Node, StageId};
use crate::schedule::Directive;
use crate::schedule::restructure::Restructuring;

/// How many stages without a reduction may lie between a reader and the reduction that it absorbs.
const MAX_LINKS: usize = 4;
/// Only a stage that reads few tensors is searched, since each of them may start a chain.
const MAX_SOURCES: usize = 6;
/// A reduction with this many steps has loops in any order, so it can as well write its result transposed.
const LONG_REDUCTION: f64 = 32.0;
/// A reshape may cut rows down to this length, and still leave them whole vectors.
const SHORTEST_ROW: i64 = 16;

impl Chooser<'_> {
    pub(super) fn absorb(&mut self, stages: &mut Restructuring, id: StageId) -> Result<()> {
        let is_view = !stages.pipeline.is_output(id) && is_copy(stages, id);
        let chain = if is_view { None } else { self.chain_to_reduction(stages, id, MAX_LINKS, true, false) };
        for producer in chain.into_iter().flatten().rev() {
            // Two links of the chain may read the same stage at different places.
            if stages.absorbable_reads(id, producer).is_err() {
                break;
            }
            let name = stages.stage(producer).name.clone();
            let reason = format!("nothing else reads {name}, so its elements are used as they are finished");
            self.choose(stages, id, Directive::Absorb(name), reason)?;
        }
        Ok(())
    }

    /// A reduction that is worth absorbing, and then the stages through which `reader` reads it. The flags say what
    /// the later stages of the chain do to it.
    fn chain_to_reduction(
        &self,
        stages: &Restructuring,
        reader: StageId,
        links: usize,
        is_only_copied: bool,
        is_transposed: bool,
    ) -> Option<Vec<StageId>> {
        let (pipeline, outer) = (&*stages.pipeline, stages.stage(reader));
        let sources = pipeline.stages[reader.0].sources(&pipeline.exprs);
        if sources.len() > MAX_SOURCES || outer.axes.iter().any(|axis| !axis.cat_boundaries.is_empty()) {
            return None;
        }
        let is_only_copied = is_only_copied && is_copy(stages, reader);
        sources.into_iter().rev().filter_map(|source| pipeline.producer(source)).find_map(|producer| {
            let inner = stages.stage(producer);
            let subscripts = pipeline.exprs.node(stages.absorbable_reads(reader, producer).ok()?[0]).indices();
            if !(self.is_free)(&inner.name)
                || stages.is_fixed(producer) != stages.is_fixed(reader)
                || !self.timing.can_join(pipeline, producer, reader)
                || !reads_each_once(&outer.axes, &inner.axes, subscripts)
            {
                return None;
            }
            let row = outer.axes.iter().rfind(|axis| axis.extent.upper_bound() > 1);
            let along_rows = subscripts.iter().zip(&inner.axes).rfind(|(_, axis)| axis.extent.upper_bound() > 1);
            let is_transposed = is_transposed || row.zip(along_rows).is_some_and(|(row, (at, _))| !at.uses(row.var));
            let mut chain = match &inner.reduction {
                None => {
                    self.chain_to_reduction(stages, producer, links.checked_sub(1)?, is_only_copied, is_transposed)?
                }
                Some(reduction) => {
                    let steps = all_points(&reduction.axes);
                    // A scan or a scatter finishes its elements one at a time, where a map would take vectors.
                    let pays = all_points(&inner.axes) * steps >= MIN_POINTS
                        && (is_only_copied || reduction.mask.is_none())
                        && (!is_transposed || steps >= LONG_REDUCTION && reduction.mask.is_none());
                    pays.then(Vec::new)?
                }
            };
            chain.push(producer);
            Some(chain)
        })
    }
}

fn is_copy(stages: &Restructuring, id: StageId) -> bool {
    nodes_of(stages, id).iter().all(|&node| matches!(stages.pipeline.exprs.node(node), Node::Load(..)))
}

/// Whether `subscripts` only reorder the producer's axes, or cut them into several that are not too short.
fn reads_each_once(outer: &[Axis], inner: &[Axis], subscripts: &[Index]) -> bool {
    let mut unused: Vec<&Axis> = outer.iter().filter(|axis| axis.extent != 1).collect();
    let row = unused.last().map(|axis| axis.var);
    let covers_axis = |(index, axis): (&Index, &Axis)| {
        let (index, mut covered) = (index.pinned(), 1);
        while let Some(at) = unused.iter().position(|part| index.terms().contains(&(Atom::Var(part.var), covered))) {
            let part = unused.remove(at);
            if Some(part.var) == row && part.extent.value() < SHORTEST_ROW.min(axis.extent.value()) {
                return false;
            }
            covered *= part.extent.value();
        }
        covered == axis.extent.value()
    };
    subscripts.iter().zip(inner).all(covers_axis) && unused.is_empty()
}
