//! `sort`, `argsort` and `topk`.
//!
//! All three make one stage, which finds the positions of each row's first `k` elements in sorted order. Its last axis
//! is the rank. The values are then an ordinary gather, so the rest of the compiler needs to know nothing of them:
//!
//! ```text
//! V, P = topk(X, 3, axis=0)        V.1[c, i < 3] = the r of the i-th largest X[r, c]
//!                                  V[i, c], P[i, c] = X[V.1[c, i], c], V.1[c, i]
//! ```

use std::rc::Rc;

use super::Checker;
use super::call::Arguments;
use super::convert::compute_dtype;
use super::stages::Purpose;
use super::value::{Evaluated, Operand};
use crate::diagnostic::{Kind, Result};
use crate::ir::{Axis, DType, Direction, Extent, Index, Reduction, TensorId, VALUE, Var};

impl Checker<'_> {
    pub fn sorting_function(&mut self, name: &str, operand: &Operand, arguments: &Arguments) -> Result<Evaluated> {
        if operand.rank() == 0 {
            let error = self.error(Kind::Shape, format!("{} has no axis to sort along", operand.describe()));
            return Err(error.hint(format!("give `{name}` a whole tensor, and subscript its result")));
        }
        let is_topk = name == "topk";
        let axis_slot = 1 + usize::from(is_topk);
        let axis = self.axis_argument(arguments, axis_slot, operand.rank(), Some(-1))?;
        let descends = self.argument(arguments, axis_slot + 1, |checker, value| match value {
            Evaluated::None => Ok(is_topk),
            _ => checker.flag(value),
        })?;
        let mut shape = operand.shape.clone();
        if is_topk {
            shape[axis] = self.argument(arguments, 1, |checker, count| checker.count_to_take(count, operand, axis))?;
        }
        self.note_exact_use(operand, "compared");
        let operand = self.materialize_if_computed(operand, "operand")?;
        let direction = if descends { Direction::Descending } else { Direction::Ascending };
        let sorted = self.add_sort(name, &operand, axis, &shape[axis], direction)?;

        let mut subscripts = self.view_positions(&shape)?;
        let mut rank_last = subscripts.clone();
        rank_last[axis..].rotate_left(1);
        let position = self.graph.exprs.load(sorted, DType::I32, rank_last);
        subscripts[axis] = self.graph.exprs.to_index(position).clamped(&operand.shape[axis]);
        let (values, positions) = (self.view(&operand, shape.clone(), subscripts), self.formula(shape, position));
        Ok(match name {
            "sort" => values.into(),
            "argsort" => positions.into(),
            _ => Evaluated::Results(Rc::new([values.into(), positions.into()])),
        })
    }

    /// The `k` of `topk`.
    fn count_to_take(&mut self, count: &Evaluated, operand: &Operand, axis: usize) -> Result<Extent> {
        let (count, extent) = (self.size_expression(count)?, &operand.shape[axis]);
        self.require_within(&count, (&0.into(), &(extent.clone() + 1)), &|checker| {
            let message =
                format!("`topk` cannot take {VALUE} elements along the axis {axis} of {}", operand.describe());
            checker.error(Kind::Shape, message).hint(format!("`k` runs from 0 to {extent}"))
        })?;
        self.extent(count)
    }

    /// Adds the stage that finds the positions of the first `count` elements along `axis`.
    fn add_sort(
        &mut self,
        name: &str,
        operand: &Operand,
        axis: usize,
        count: &Extent,
        direction: Direction,
    ) -> Result<TensorId> {
        let mut vars: Vec<Var> = operand.shape.iter().map(|extent| self.unnamed_var(extent)).collect();
        let element = self.view(operand, Vec::new(), vars.iter().map(|&var| Index::from(var)).collect());
        let (along, span) = (vars.remove(axis), self.current_span());
        vars.push(self.unnamed_var(count));
        let (value, dtype) = (self.element(&element), compute_dtype(element.dtype));
        let exprs = &mut self.graph.exprs;
        let value = exprs.cast(value, dtype);
        let reduction = Reduction {
            reducer: name.into(),
            builtin: None,
            span,
            axes: vec![Axis { var: along, extent: operand.shape[axis].clone(), cat_boundaries: Vec::new(), span }],
            guard: None,
            mask: None,
            needed: None,
            values: vec![value],
            fields: vec!["value".into(), "position".into()],
            init: vec![exprs.int(dtype, 0), exprs.int(DType::I32, 0)],
            step: vec![value, exprs.index(along.into())],
            merge: None,
            sorts: Some(direction),
        };
        let results = vec![exprs.state(1, DType::I32)];
        let source_order = [&self.calls[..], &[span.start]].concat();
        Ok(self.add_pending_stage(Purpose::Reduction(source_order), vars, results, Some(reduction))?[0])
    }
}
