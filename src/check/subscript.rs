//! Subscripts in both forms, and attributes.

use super::value::{Elements, Operand, Value};
use super::{Checker, VarInfo};
use crate::diagnostic::{Kind, Result, Span};
use crate::ir::{DType, ExprId, FaultKind, Index, Scalar, Var};
use crate::syntax::ast::{Expr, ExprKind, Item, Postfix, Suffix};

/// An item of a subscript, evaluated.
enum Pick {
    At(Operand, Span),
    Slice([Option<i64>; 3]),
    NewAxis,
    Ellipsis,
}

/// The start, the step and the length of a Python slice whose step is not 0.
fn slice(extent: i64, [start, stop, step]: [Option<i64>; 3]) -> (i64, i64, i64) {
    let step = step.unwrap_or(1).clamp(-extent - 1, extent + 1);
    let (lowest, highest) = if step > 0 { (0, extent) } else { (-1, extent - 1) };
    let place = |given: i64| if given < 0 { given + extent } else { given }.clamp(lowest, highest);
    let (first, last) = if step > 0 { (lowest, highest) } else { (highest, lowest) };
    let (start, stop) = (start.map_or(first, place), stop.map_or(last, place));
    match ((stop - start) * step.signum() + step.abs() - 1) / step.abs() {
        ..=0 => (0, 1, 0),
        1 => (start, 1, 1),
        length => (start, step, length),
    }
}

impl<'a> Checker<'a> {
    #[inline(never)]
    pub fn postfix(&mut self, postfix: &'a Postfix) -> Result<Value> {
        let mut suffixes = &postfix.suffixes[..];
        let mut value = match self.other_field(postfix) {
            Some(field) => {
                suffixes = &suffixes[1..];
                field
            }
            None => self.evaluate(&postfix.base)?,
        };
        let mut is_shape = false;
        for suffix in suffixes {
            value = match suffix {
                Suffix::Attribute(name) => self.attribute(value, &name.text)?,
                Suffix::Subscript(items, span) => {
                    let picks = self.picks(items)?;
                    self.at(postfix.base.span.to(*span));
                    self.subscript(value, picks, is_shape)?
                }
            };
            is_shape = matches!(suffix, Suffix::Attribute(name) if &*name.text == "shape");
        }
        Ok(value)
    }

    #[inline(never)]
    fn other_field(&self, postfix: &Postfix) -> Option<Value> {
        match (&postfix.base.kind, &postfix.suffixes[0]) {
            (ExprKind::Name(other), Suffix::Attribute(field)) if self.place.in_reducer => {
                self.frame.locals.get(format!("{other}.{}", field.text).as_str()).cloned()
            }
            _ => None,
        }
    }

    #[inline(never)]
    fn attribute(&mut self, value: Value, name: &str) -> Result<Value> {
        let operand = self.operand(value)?;
        if name == "shape" {
            return Ok(sizes(&operand.shape));
        }
        self.permute(&operand, &(0..operand.rank()).rev().collect::<Vec<_>>()).map(Value::from)
    }

    fn picks(&mut self, items: &'a [Item]) -> Result<Vec<Pick>> {
        let mut picks = Vec::new();
        for item in items {
            picks.push(match item {
                Item::Ellipsis => Pick::Ellipsis,
                Item::Slice(parts) => Pick::Slice(self.slice_bounds(parts)?),
                Item::Value(expr) => match self.evaluate(expr)? {
                    Value::None => Pick::NewAxis,
                    value => Pick::At(self.operand(value)?, expr.span),
                },
            });
        }
        Ok(picks)
    }

    #[inline(never)]
    fn slice_bounds(&mut self, parts: &'a [Option<Expr>; 3]) -> Result<[Option<i64>; 3]> {
        let mut bounds = [None; 3];
        for (bound, part) in bounds.iter_mut().zip(parts) {
            *bound = match part.as_ref().map(|part| self.evaluate(part)).transpose()? {
                None | Some(Value::None) => None,
                Some(value) => Some(self.integer(&value)?),
            };
        }
        if bounds[2] == Some(0) {
            return Err(self.error(Kind::Shape, "a slice's step cannot be 0".into()));
        }
        Ok(bounds)
    }

    #[inline(never)]
    fn subscript(&mut self, value: Value, picks: Vec<Pick>, is_shape: bool) -> Result<Value> {
        match (&value, &picks[..]) {
            (Value::Results(all) | Value::Pieces(all), [Pick::At(which, _)]) => {
                let which = self.integer(&which.clone().into())?;
                Ok(all[self.counted_from_start(which, all.len() as i64, "the results")? as usize].clone())
            }
            (Value::Operand(Operand { elements: Elements::Known(extents), .. }), [pick]) if is_shape => {
                let extents: Vec<i64> = extents.iter().map(|extent| extent.as_i64()).collect();
                if let Pick::Slice(bounds) = *pick {
                    let (start, step, length) = slice(extents.len() as i64, bounds);
                    return Ok(sizes(&(0..length).map(|n| extents[(start + n * step) as usize]).collect::<Vec<_>>()));
                }
                let axis = if let Pick::At(axis, _) = pick { axis.clone().into() } else { Value::None };
                let axis = self.counted_from_start(self.integer(&axis)?, extents.len() as i64, "the shape")?;
                Ok(Operand::integer(extents[axis as usize]).into())
            }
            _ => {
                let tensor = self.operand(value)?;
                self.require_form(&tensor, &picks)?;
                self.pick(&tensor, &picks).map(Value::from)
            }
        }
    }

    fn counted_from_start(&self, position: i64, extent: i64, what: &str) -> Result<i64> {
        if !(-extent..extent).contains(&position) {
            let message = format!("the subscript {position} is out of range for {what}, whose extent is {extent}");
            return Err(self.error(Kind::Shape, message));
        }
        Ok(position.rem_euclid(extent))
    }

    fn require_form(&self, tensor: &Operand, picks: &[Pick]) -> Result<()> {
        let count = |test: fn(&Pick) -> bool| picks.iter().filter(|pick| test(pick)).count();
        let taken = count(|pick| matches!(pick, Pick::At(..) | Pick::Slice(_)));
        if self.place.is_index_form && count(|pick| matches!(pick, Pick::At(..))) < picks.len() {
            let error = self.error(Kind::Type, "in index form a subscript is an integer expression".into());
            return Err(error.hint("slices, `None` and `...` belong to whole-tensor form: name that view first"));
        }
        if taken > tensor.rank() || self.place.is_index_form && taken < tensor.rank() {
            let (what, rank) = (tensor.describe(), tensor.rank());
            let message = format!("{what} has rank {rank}, but the count of its subscripts is {taken}");
            let error = self.error(Kind::Shape, message);
            return Err(if taken < rank {
                error.hint("in index form every tensor is subscripted in full")
            } else {
                error
            });
        }
        if count(|pick| matches!(pick, Pick::Ellipsis)) > 1 {
            return Err(self.error(Kind::Shape, "a subscript takes only one `...`".into()));
        }
        Ok(())
    }

    fn pick(&mut self, tensor: &Operand, picks: &[Pick]) -> Result<Operand> {
        let taken = picks.iter().filter(|pick| matches!(pick, Pick::At(..) | Pick::Slice(_))).count();
        let implied = (!picks.iter().any(|pick| matches!(pick, Pick::Ellipsis))).then_some(&Pick::Ellipsis);
        // For each axis of the tensor: where it starts, and the axis of the result that moves it with its step.
        let mut sources: Vec<(Index, Option<(usize, i64)>)> = Vec::new();
        let (mut shape, mut checks) = (Vec::new(), Vec::new());
        for pick in picks.iter().chain(implied) {
            let (bounds, repeats) = match pick {
                Pick::NewAxis => {
                    shape.push(1);
                    continue;
                }
                Pick::At(position, span) => {
                    sources.push((self.position(tensor, sources.len(), position, *span, &mut checks)?, None));
                    continue;
                }
                Pick::Slice(bounds) => (*bounds, 1),
                Pick::Ellipsis => ([None; 3], tensor.rank() - taken),
            };
            for _ in 0..repeats {
                let (start, step, length) = slice(tensor.shape[sources.len()], bounds);
                sources.push((start.into(), Some((shape.len(), step))));
                shape.push(length);
            }
        }
        let positions = self.view_positions(&shape)?;
        let subscripts = sources.into_iter().map(|(start, moved)| match moved {
            Some((axis, step)) => positions[axis].clone() * step + &start,
            None => start,
        });
        let picked = self.view(tensor, shape, subscripts.collect());
        Ok(self.keep_checks(tensor, picked, &checks))
    }

    /// One integer subscript.
    fn position(
        &mut self,
        tensor: &Operand,
        axis: usize,
        position: &Operand,
        span: Span,
        checks: &mut Vec<ExprId>,
    ) -> Result<Index> {
        let whole = self.here();
        self.at(span);
        if position.rank() > 0 || !position.dtype.is_integer() {
            let hint = match position.rank() {
                0 if position.dtype.is_float() => "divide with `//`, or cast with `i32(...)`",
                0 => "cast with `i32(...)`",
                _ => "gather in index form, as in `Y[i] = X[ids[i]]`, or with `embedding`",
            };
            return Err(self.mismatch("one integer as a subscript", &position.clone().into()).hint(hint));
        }
        let index = match (position.as_number(), position.index) {
            (Some(number), _) if !self.place.is_index_form => {
                let what = format!("axis {axis} of {}", tensor.describe());
                self.counted_from_start(number.as_i64(), tensor.shape[axis], &what)?.into()
            }
            (_, Some(var)) if self.loops[var.id as usize].is_inferred => {
                self.infer_extent(var, tensor.shape[axis], self.place.site.unwrap_or(whole))?;
                var.into()
            }
            _ => {
                self.needs_whole(position, "used as a subscript");
                let value = self.element(position);
                self.checked_subscript(tensor, axis, value, checks)
            }
        };
        self.at(whole);
        Ok(index)
    }

    /// The check stays until the statement ends, when the conditions around it may prove it needless.
    pub fn checked_subscript(
        &mut self,
        tensor: &Operand,
        axis: usize,
        value: ExprId,
        checks: &mut Vec<ExprId>,
    ) -> Index {
        let name = tensor.name.as_deref().unwrap_or("the tensor").into();
        let checked =
            self.graph.exprs.checked(value, FaultKind::Subscript { tensor: name, axis, extent: tensor.shape[axis] });
        checks.extend(Some(checked).filter(|&checked| self.graph.exprs.may_fault(checked)));
        self.graph.exprs.to_index(checked)
    }

    /// A formula that ignores a subscript, as that of `ones` does, must still fault on it.
    pub fn keep_checks(&mut self, tensor: &Operand, mut picked: Operand, checks: &[ExprId]) -> Operand {
        if let (Elements::Formula(_), Elements::Formula(element), [_, ..]) =
            (&tensor.elements, &mut picked.elements, checks)
        {
            let exprs = &mut self.graph.exprs;
            let mut kept = Vec::new();
            exprs.node(*element).indices().iter().for_each(|index| index.visit_data(&mut |data| kept.push(data)));
            for &check in checks.iter().filter(|check| !kept.contains(check)) {
                *element = exprs.after_check(check, *element);
            }
        }
        picked
    }

    fn infer_extent(&mut self, var: Var, extent: i64, source: Span) -> Result<()> {
        let known = self.loops[var.id as usize];
        match known.extent {
            None => self.loops[var.id as usize] = VarInfo { extent: Some(extent), source, ..known },
            Some(other) if other != extent => {
                let name = self.graph.exprs.var_name(var);
                let message = format!("the index `{name}` has extent {extent} here, but {other} elsewhere");
                return Err(self
                    .error(Kind::Shape, message)
                    .label(known.source, format!("extent {other}"))
                    .hint(format!("to use only a part, write its bound: `{name} < {}`", extent.min(other))));
            }
            Some(_) => {}
        }
        Ok(())
    }
}

fn sizes(extents: &[i64]) -> Value {
    let numbers = extents.iter().map(|&extent| Scalar::int(DType::I64, extent));
    Operand::new(vec![extents.len() as i64], DType::I64, Elements::Known(numbers.collect())).into()
}
