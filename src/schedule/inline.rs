//! Puts the definitions of inlined stages where they are read.

use rustc_hash::FxHashMap;

use super::{Pipeline, Placement, Scheduled};
use crate::diagnostic::{Diagnostic, Kind, Result};
use crate::ir::{ExprId, Exprs, Index, Node, StageId, TensorId, Var};

/// The nodes that inlining may add to a program, beside a few for each that it has.
pub const MOST_INLINED: usize = 1_000_000;

impl Scheduled {
    /// The element of one of its results at `subscripts`. `lower` may first change the definition.
    pub fn element_of(
        &self,
        exprs: &mut Exprs,
        tensor: TensorId,
        subscripts: &[Index],
        lower: &dyn Fn(&mut Exprs, ExprId) -> ExprId,
    ) -> ExprId {
        let result = self.stage.results.iter().position(|result| result.0 == tensor).unwrap_or(0);
        let place: Vec<(Var, Index)> =
            self.stage.axes.iter().map(|axis| axis.var).zip(subscripts.iter().cloned()).collect();
        let definition = lower(exprs, self.stage.results[result].1);
        let element = exprs.substitute(&[definition], &place)[0];
        // A subscript must be checked even if the definition ignores it, or uses it only under a condition.
        let mut data = Vec::new();
        subscripts.iter().for_each(|index| index.visit_data(&mut |id| data.push(id)));
        data.retain(|&id| exprs.may_fault(id));
        data.into_iter().fold(element, |element, checked| exprs.after_check(checked, element))
    }
}

impl Pipeline {
    /// The loads of inlined stages at or below `roots`.
    fn inlined_loads(&self, roots: &[ExprId]) -> Vec<(ExprId, TensorId, StageId)> {
        let inlined = |load: ExprId| {
            let Node::Load(tensor, _) = *self.exprs.node(load) else { return None };
            let producer = self.producer(tensor)?;
            (self.stages[producer.0].placement == Placement::Inline).then_some((load, tensor, producer))
        };
        self.exprs.reachable(roots).into_iter().filter_map(inlined).collect()
    }

    /// Replaces a stage's reads of inlined stages, but for those of the tensors named in `except`.
    ///
    /// It works from the reader down, so that no stage of a long chain needs a copy of all before it.
    pub fn expand_inlined(&mut self, id: StageId, except: &[&str]) -> Result<()> {
        let mut own = self.inlined_loads(&self.stages[id.0].all_exprs());
        own.retain(|&(_, tensor, _)| !except.contains(&&*self.tensors[tensor.0].name));
        if own.is_empty() {
            return Ok(());
        }
        let mut values: FxHashMap<ExprId, ExprId> = FxHashMap::default();
        // Each load comes up twice: the second time with its element, whose own loads have their values by then.
        let mut pending: Vec<_> = own.iter().rev().map(|&read| (read, None)).collect();
        while let Some((read @ (load, tensor, producer), element)) = pending.pop() {
            if self.exprs.size() > MOST_INLINED + 8 * self.graph_size {
                let stage = &self.stages[id.0].stage;
                let message = format!("inlining into {} makes more than {MOST_INLINED} nodes", stage.name);
                return Err(Diagnostic::new(Kind::Limit, stage.span, message).hint("store some of the stages"));
            }
            if let Some(element) = element {
                let value = self.exprs.rewrite(&[element], &mut |_, old, new| *values.get(&old).unwrap_or(&new));
                values.insert(load, value[0]);
            } else if !values.contains_key(&load) {
                self.exprs.at = self.exprs.span(load);
                let subscripts = self.exprs.node(load).indices().to_vec();
                let element = self.stages[producer.0].element_of(&mut self.exprs, tensor, &subscripts, &|_, own| own);
                pending.push((read, Some(element)));
                pending.extend(self.inlined_loads(&[element]).into_iter().rev().map(|read| (read, None)));
            }
        }
        self.stages[id.0].rewrite(&mut self.exprs, &mut |_, old, new| {
            own.binary_search_by_key(&old, |read| read.0).map_or(new, |_| values[&old])
        });
        Ok(())
    }
}
