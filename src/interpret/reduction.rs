//! Runs a reducer over its elements.
//!
//! A reducer without `merge` takes them strictly in order. One with `merge` takes them in blocks, whose states are
//! merged pairwise, like the carries of a binary counter. That keeps long sums accurate: 100,000 times 0.1 in one
//! running `f32` sum would give 9998.557.

use std::borrow::Cow;
use std::ops::Range;

use super::formula::{Environment, Formula};
use super::sort::SortedRow;
use super::{for_each_point, ranges};
use crate::diagnostic::Result;
use crate::ir::{ExprId, Graph, Reduction, Scalar, Stage, Var};

/// How many elements a reducer with `merge` takes before it starts a new state.
const BLOCK_LENGTH: usize = 256;

pub type Tensors<'a> = [Cow<'a, [u8]>];

/// The formulas of one stage's reduction, ready to be evaluated.
pub struct ReductionRunner<'a> {
    pub graph: &'a Graph,
    pub vars: &'a [Var],
    pub stage: &'a Stage,
    pub reduction: &'a Reduction,
    /// The ranges of the reduction's axes.
    pub reduced: Vec<(usize, Range<i64>)>,
    guard: Formula<'a>,
    pub mask: Formula<'a>,
    init: Formula<'a>,
    pub step: Formula<'a>,
    merge: Formula<'a>,
    scratch: Vec<Scalar>,
    pub sorted_row: Option<SortedRow>,
}

/// The state of a reduction over the elements so far.
#[derive(Default)]
pub struct Accumulator {
    seen: usize,
    /// The state of the current block. It is empty until there is an element.
    state: Vec<Scalar>,
    /// The states of earlier blocks. Each covers at least twice as many blocks as the next.
    earlier: Vec<Vec<Scalar>>,
}

impl<'a> ReductionRunner<'a> {
    pub fn new(graph: &'a Graph, vars: &'a [Var], stage: &'a Stage, reduction: &'a Reduction) -> Self {
        let formula = |roots: &[ExprId]| Formula::new(graph, vars, roots);
        ReductionRunner {
            graph,
            vars,
            stage,
            reduction,
            reduced: ranges(stage, stage.axes.len()..vars.len()),
            guard: formula(reduction.guard.as_slice()),
            mask: formula(reduction.mask.as_slice()),
            init: formula(&reduction.init),
            step: formula(&reduction.step),
            merge: formula(reduction.merge.as_ref().map_or(&[], |merge| &merge.fields)),
            scratch: Vec::new(),
            sorted_row: None,
        }
    }

    /// The final state for the element at `point`.
    pub fn run(&mut self, tensors: &Tensors, point: &mut [i64]) -> Result<Vec<Scalar>> {
        let mut accumulator = Accumulator::default();
        if self.guard_holds(tensors, point)? {
            if let Some(direction) = self.reduction.sorts {
                return self.ranked(direction, tensors, point);
            }
            self.accumulate_all(&mut accumulator, &self.reduced.clone(), BLOCK_LENGTH, tensors, point)?;
        }
        self.final_state(&accumulator, tensors, point)
    }

    pub fn guard_holds(&mut self, tensors: &Tensors, point: &[i64]) -> Result<bool> {
        self.guard.holds(&Environment::stateless(tensors, point))
    }

    /// How many elements `step` may take in a row. A step that needs its elements in order takes only one if they are
    /// not.
    pub fn block_length(&self, is_in_order: bool) -> usize {
        if is_in_order || self.reduction.merge.as_ref().is_none_or(|merge| !merge.step_needs_order) {
            BLOCK_LENGTH
        } else {
            1
        }
    }

    /// Accumulates the elements in `ranges` for which the mask holds.
    pub fn accumulate_all(
        &mut self,
        accumulator: &mut Accumulator,
        ranges: &super::Ranges,
        block_length: usize,
        tensors: &Tensors,
        point: &mut [i64],
    ) -> Result<()> {
        for_each_point(point, ranges, &mut |point| {
            let environment = Environment::stateless(tensors, point);
            if self.mask.holds(&environment)? {
                self.accumulate(accumulator, block_length, &environment)
            } else {
                Ok(())
            }
        })
    }

    pub fn accumulate(
        &mut self,
        accumulator: &mut Accumulator,
        block_length: usize,
        environment: &Environment,
    ) -> Result<()> {
        let Accumulator { seen, state, earlier } = accumulator;
        if *seen > 0 && *seen % block_length == 0 && self.reduction.merge.is_some() {
            let merged = earlier.split_off(earlier.len() - (*seen / block_length).trailing_zeros() as usize);
            earlier.push(self.merged(&merged, std::mem::take(state), environment)?);
        }
        if state.is_empty() {
            self.init.evaluate(environment, state)?;
        }
        self.step.evaluate(&Environment { state, ..*environment }, &mut self.scratch)?;
        std::mem::swap(state, &mut self.scratch);
        *seen += 1;
        Ok(())
    }

    /// The state of all that has been accumulated. Where the guard fails, the state is unused and is all zeros.
    pub fn final_state(&mut self, accumulator: &Accumulator, tensors: &Tensors, point: &[i64]) -> Result<Vec<Scalar>> {
        let (environment, mut state) = (Environment::stateless(tensors, point), accumulator.state.clone());
        if accumulator.seen == 0 {
            if !self.guard.holds(&environment)? {
                return Ok(self.init.zeros());
            }
            self.init.evaluate(&environment, &mut state)?;
        }
        self.merged(&accumulator.earlier, state, &environment)
    }

    fn merged(
        &mut self,
        earlier: &[Vec<Scalar>],
        mut last: Vec<Scalar>,
        environment: &Environment,
    ) -> Result<Vec<Scalar>> {
        for state in earlier.iter().rev() {
            self.merge.evaluate(&Environment { state, other: &last, ..*environment }, &mut self.scratch)?;
            std::mem::swap(&mut last, &mut self.scratch);
        }
        Ok(last)
    }
}
