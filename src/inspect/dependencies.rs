//! Finds the elements of each stage that one element depends on, so that the rest of a large nest can be skipped.
//!
//! This is bounds inference by interval arithmetic, from the last stage back to the first. With
//! `by[y, x] = bx[y, x] + bx[y + 1, x] + bx[y + 2, x]`, the element `by[5, 7]` depends on the box `bx[5..=7, 7..=7]`. A
//! box may hold more elements than are needed, but never fewer.

use super::definitions::{loads_of, producers};
use super::numbered::Statement;
use crate::ir::{Atom, Graph, Index, IndexOp, Range, Stage, StageId, Var};
use crate::schedule::{Directive, Schedule};

const EVERYTHING: Range = Range::new(i64::MIN, i64::MAX);

/// The values that an index can take, given the ranges of its variables.
fn interval(index: &Index, range_of: &dyn Fn(Var) -> Range) -> Range {
    let index = &index.pinned();
    let constant = Range::new(index.constant(), index.constant());
    index.terms().iter().fold(constant, |sum, (atom, factor)| {
        let range = match atom {
            Atom::Var(var) => range_of(*var),
            Atom::Data(..) | Atom::Size(_) => atom.range(),
            Atom::Compound(compound) => {
                let (a, b) = (interval(&compound.a, range_of), interval(&compound.b, range_of));
                match compound.op {
                    IndexOp::Min => Range::new(a.lo.min(b.lo), a.hi.min(b.hi)),
                    IndexOp::Max => Range::new(a.lo.max(b.lo), a.hi.max(b.hi)),
                    IndexOp::Div => Range::new(a.lo.div_euclid(b.lo), a.hi.div_euclid(b.lo)),
                    IndexOp::Mod if a.lo.div_euclid(b.lo) == a.hi.div_euclid(b.lo) => {
                        Range::new(a.lo.rem_euclid(b.lo), a.hi.rem_euclid(b.lo))
                    }
                    _ => atom.range(),
                }
            }
        };
        let (a, b) = (range.lo.saturating_mul(*factor), range.hi.saturating_mul(*factor));
        Range::new(sum.lo.saturating_add(a.min(b)), sum.hi.saturating_add(a.max(b)))
    })
}

/// A scan carries one state from element to element, so each element needs the whole of a scanned axis.
fn include_scanned_axes(graph: &Graph, schedule: &Schedule, stage: &Stage, needed: &mut [Range]) {
    let block = schedule.blocks.iter().find(|block| block.stage == stage.name);
    for step in block.iter().flat_map(|block| &block.steps) {
        let Directive::Scan(name) = &step.directive else { continue };
        for (axis, range) in stage.axes.iter().zip(&mut *needed) {
            if graph.exprs.var_name(axis.var) == name {
                *range = EVERYTHING;
            }
        }
    }
}

/// For each stage, a box around the elements that are needed, or `None` if none is.
pub struct Dependencies(Vec<Option<Vec<Range>>>);

impl Dependencies {
    /// The dependencies of the element `cell` of `target`. With `whole_producers`, a stage that feeds it is needed
    /// whole.
    pub fn of(
        graph: &Graph,
        schedule: &Schedule,
        target: StageId,
        cell: &[i64],
        whole_producers: bool,
    ) -> Dependencies {
        let producers = producers(graph);
        let mut boxes = vec![None; graph.stages.len()];
        boxes[target.0] = Some(cell.iter().map(|&at| Range::new(at, at)).collect::<Vec<_>>());
        for (id, stage) in graph.stages.iter().enumerate().rev() {
            let Some(mut needed) = boxes[id].take() else { continue };
            include_scanned_axes(graph, schedule, stage, &mut needed);
            let range_of = |var: Var| {
                stage.axes.iter().position(|axis| axis.var.id == var.id).map_or(var.range, |axis| needed[axis])
            };
            for (tensor, subscripts) in loads_of(&graph.exprs, stage) {
                let Some(producer) = producers[tensor.0].filter(|producer| producer.0 != id) else { continue };
                let read =
                    subscripts.iter().map(|at| if whole_producers { EVERYTHING } else { interval(at, &range_of) });
                let union = |(a, b): (Range, &Range)| Range::new(a.lo.min(b.lo), a.hi.max(b.hi));
                boxes[producer.0] = Some(match &boxes[producer.0] {
                    Some(before) => read.zip(before).map(union).collect(),
                    None => read.collect(),
                });
            }
            boxes[id] = Some(needed);
        }
        Dependencies(boxes)
    }

    pub fn boxes(&self) -> &[Option<Vec<Range>>] {
        &self.0
    }

    pub fn includes(&self, stage: StageId, place: &[i64]) -> bool {
        self.0[stage.0]
            .as_ref()
            .is_some_and(|needed| needed.iter().zip(place).all(|(range, at)| (range.lo..=range.hi).contains(at)))
    }

    /// Whether any of the statements may compute a needed element while the variables stay in these ranges.
    ///
    /// Copies and merges do not know their element, so the other statements decide. If there are no others, a copy or a
    /// merge counts whenever its stage is needed.
    pub fn may_be_computed_by(&self, statements: &[Statement], range_of: &dyn Fn(Var) -> Range) -> bool {
        let any_knows_element = statements.iter().any(|statement| statement.knows_element);
        statements.iter().filter(|statement| statement.knows_element || !any_knows_element).any(|statement| {
            self.0[statement.stage.0].as_ref().is_some_and(|needed| {
                needed.iter().zip(&statement.assign.place).all(|(needed, index)| {
                    let reached = interval(index, range_of);
                    reached.lo <= needed.hi && needed.lo <= reached.hi
                })
            })
        })
    }
}
