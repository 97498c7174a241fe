//! `inline` puts a stage's definition wherever the stage is read. That saves a buffer and a trip through memory, and
//! computes an element again for each read of it.
//!
//! ```nest
//! input X: f32[9]
//! H[i] = 2 * X[i]
//! output Y[i < 8] = max(H[i], H[i + 1])
//! schedule H { inline() }
//! schedule Y {}
//! ```
//!
//! ```plain
//! output Y: f32[8]
//! buffer H: f32[9]
//! for i in 0..9:
//!   H[i] = 2 * X[i]
//! for i in 0..8:
//!   Y[i] = maximum(H[i], H[i + 1])
//! ```
//!
//! ```scheduled
//! output Y: f32[8]
//! for i in 0..8:
//!   Y[i] = maximum(2 * X[i], 2 * X[i + 1])
//! ```

use rustc_hash::FxHashMap;

use super::{Pipeline, Placement, Scheduled};
use crate::diagnostic::{Diagnostic, Kind, Result};
use crate::ir::{ExprId, Exprs, Index, Node, StageId, TensorId, Var};

/// The nodes that inlining may add to a program, beside a few for each that it has.
pub const MAX_INLINED: usize = 1_000_000;

/// The most steps of a reduction that is inlined.
pub(super) const MAX_INLINED_STEPS: i64 = 8;

impl Scheduled {
    /// The most steps that its reduction takes for each element.
    pub fn step_count(&self) -> i64 {
        self.stage.reduction.as_ref().map_or(1, |reduction| reduction.max_steps())
    }

    /// Replaces its reduction, if it has one, with a formula that takes the steps in order.
    pub fn write_out_steps(&mut self, exprs: &mut Exprs) {
        let (count, mut stage) = (self.step_count(), self.stage.clone());
        let Some(reduction) = stage.reduction.take() else { return };
        let is_taken = exprs.all(&[reduction.guard.as_slice(), reduction.mask.as_slice()].concat());
        let mut state = reduction.init.clone();
        for mut number in 0..count {
            let (mut place, mut conditions): (Vec<(Var, Index)>, _) = (Vec::new(), vec![is_taken]);
            for axis in reduction.axes.iter().rev() {
                let most = axis.extent.upper_bound();
                place.push((axis.var, (number % most).into()));
                conditions.insert(0, exprs.non_negative(axis.extent.clone() - 1 - number % most));
                number /= most;
            }
            let is_taken = exprs.all(&conditions);
            let (is_taken, step) =
                (exprs.substitute(&[is_taken], &place)[0], exprs.substitute(&reduction.step, &place));
            let next = exprs.with_states(&step, &state, &[]);
            state = next.into_iter().zip(state).map(|(next, old)| exprs.select(is_taken, next, old)).collect();
        }
        stage.map_exprs(&mut |roots| exprs.with_states(roots, &state, &[]));
        *self = Scheduled { placement: self.placement, store_at: self.store_at.take(), ..Scheduled::new(stage, exprs) };
    }

    /// The element of one of its results at `subscripts`. `lower` may first change the definition.
    pub fn element_of(
        &self,
        exprs: &mut Exprs,
        tensor: TensorId,
        subscripts: &[Index],
        lower: &dyn Fn(&mut Exprs, ExprId) -> ExprId,
    ) -> ExprId {
        let result = self.stage.results.iter().find(|result| result.0 == tensor).expect("the stage defines the tensor");
        let place: Vec<(Var, Index)> =
            self.stage.axes.iter().map(|axis| axis.var).zip(subscripts.iter().cloned()).collect();
        let definition = lower(exprs, result.1);
        let element = exprs.substitute(&[definition], &place)[0];
        // A subscript must be checked even if the definition ignores it, or uses it only under a condition.
        let mut data = Vec::new();
        subscripts.iter().for_each(|index| index.visit_data(&mut |id| data.push(id)));
        data.retain(|&id| exprs.may_fault(id));
        data.into_iter().fold(element, |element, checked| exprs.after_check(checked, element))
    }
}

impl Pipeline {
    /// Replaces a stage's reads of inlined stages, but for those of the tensors named in `except`.
    ///
    /// It works from the reader down, so that no stage of a long chain needs a copy of all before it.
    pub fn expand_inlined(&mut self, id: StageId, except: &[&str]) -> Result<()> {
        let (mut exprs, max_size) = (std::mem::take(&mut self.exprs), MAX_INLINED + 8 * self.graph_size);
        let inlined = |tensor: TensorId| {
            let producer = &self.stages[self.producer(tensor)?.0];
            let is_excepted = except.contains(&&*self.tensors[tensor.0].name);
            (producer.placement == Placement::Inline && !is_excepted).then_some(producer)
        };
        if self.stages[id.0].sources(&exprs).into_iter().all(|source| inlined(source).is_none()) {
            self.exprs = exprs;
            return Ok(());
        }
        let mut elements: FxHashMap<ExprId, ExprId> = FxHashMap::default();
        let mut element = |exprs: &mut Exprs, load: ExprId| {
            let Node::Load(tensor, _) = *exprs.node(load) else { return None };
            let producer = inlined(tensor).filter(|_| exprs.size() <= max_size)?;
            Some(*elements.entry(load).or_insert_with(|| {
                let subscripts = exprs.node(load).indices().to_vec();
                producer.element_of(exprs, tensor, &subscripts, &|_, definition| definition)
            }))
        };
        let mut stage = self.stages[id.0].stage.clone();
        stage.map_exprs(&mut |roots| exprs.unfold(roots, &mut element));
        self.exprs = exprs;
        if self.exprs.size() > max_size {
            let message = format!("inlining into {} makes more than {MAX_INLINED} nodes", stage.name);
            return Err(Diagnostic::new(Kind::Limit, stage.span, message).hint("store some of the stages"));
        }
        self.stages[id.0].stage = stage;
        Ok(())
    }
}
