//! Subscripts, slices and the attributes `.T` and `.shape`.
//!
//! A subscript copies nothing. It gives a formula that reads the tensor at other positions: with `X: f32[4, 10]`, the
//! element `[i]` of `X[-1, 1::2]` is `X[3, 2 * i + 1]`.
//!
//! In index form, an index without a bound takes its extent from the axis that it subscripts alone. Any other
//! subscript there gets a check, which `stages` removes if it can prove the subscript in range.

use super::define::OpenIndex;
use super::value::{Elements, Evaluated, Operand};
use super::{Checker, VarInfo};
use crate::diagnostic::{Diagnostic, Kind, Result, Span};
use crate::ir::{DType, ExprId, FaultKind, Index, Scalar, Var};
use crate::syntax::ast::{Assign, Expr, ExprKind, Item, Postfix, Suffix};

/// An item of a subscript, evaluated.
enum Selector {
    At(Operand, Span),
    Slice([Option<i64>; 3]),
    NewAxis,
    Ellipsis,
}

/// The start, the step and the length of a Python slice whose step is not 0.
fn slice(extent: i64, [start, stop, step]: [Option<i64>; 3]) -> (i64, i64, i64) {
    let step = step.unwrap_or(1).clamp(-extent - 1, extent + 1);
    let (lowest, highest) = if step > 0 { (0, extent) } else { (-1, extent - 1) };
    let resolve = |given: i64| if given < 0 { given + extent } else { given }.clamp(lowest, highest);
    let (first, last) = if step > 0 { (lowest, highest) } else { (highest, lowest) };
    let (start, stop) = (start.map_or(first, resolve), stop.map_or(last, resolve));
    match ((stop - start) * step.signum() + step.abs() - 1) / step.abs() {
        ..=0 => (0, 1, 0),
        1 => (start, 1, 1),
        length => (start, step, length),
    }
}

impl<'a> Checker<'a> {
    #[inline(never)]
    pub fn postfix(&mut self, postfix: &'a Postfix) -> Result<Evaluated> {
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
                    let selectors = self.selectors(items)?;
                    self.set_span(postfix.base.span.to(*span));
                    self.subscript(value, selectors, is_shape)?
                }
            };
            is_shape = matches!(suffix, Suffix::Attribute(name) if &*name.text == "shape");
        }
        Ok(value)
    }

    /// The value of `other.field` in a reducer's `merge` line, if `postfix` starts with that.
    #[inline(never)]
    fn other_field(&self, postfix: &Postfix) -> Option<Evaluated> {
        match (&postfix.base.kind, &postfix.suffixes[0]) {
            (ExprKind::Name(other), Suffix::Attribute(field)) if self.context.in_reducer => {
                self.scope.locals.get(format!("{other}.{}", field.text).as_str()).cloned()
            }
            _ => None,
        }
    }

    #[inline(never)]
    fn attribute(&mut self, value: Evaluated, name: &str) -> Result<Evaluated> {
        let operand = self.operand(value)?;
        if name == "shape" {
            return Ok(sizes(&operand.shape));
        }
        self.permute(&operand, &(0..operand.rank()).rev().collect::<Vec<_>>()).map(Evaluated::from)
    }

    fn selectors(&mut self, items: &'a [Item]) -> Result<Vec<Selector>> {
        let mut selectors = Vec::new();
        for item in items {
            selectors.push(match item {
                Item::Ellipsis => Selector::Ellipsis,
                Item::Slice(parts) => Selector::Slice(self.slice_bounds(parts)?),
                Item::Expr(expr) => match self.evaluate(expr)? {
                    Evaluated::None => Selector::NewAxis,
                    value => Selector::At(self.operand(value)?, expr.span),
                },
            });
        }
        Ok(selectors)
    }

    /// The part of `variable` that the left side of an assignment names, as a view. `opened` has its new indices.
    pub fn assigned_part(&mut self, variable: &Operand, assign: &'a Assign, opened: &[OpenIndex]) -> Result<Operand> {
        let mut selectors = Vec::new();
        for item in &assign.items {
            let selector = match item.as_index() {
                Some((name, Some(_))) => {
                    let index = self.look_up(&name.text, name.span)?;
                    Selector::At(self.operand(index)?, name.span)
                }
                _ => self.selectors(std::slice::from_ref(item))?.remove(0),
            };
            if let Selector::At(position, span) = &selector
                && item.as_index().is_none()
            {
                let element = self.element(position);
                if let Some(index) = opened.iter().find(|index| self.depends_on(element, index.var)) {
                    let name = self.graph.exprs.var_name(index.var);
                    let message = format!("on the left of `:=`, the index `{name}` must be a whole subscript");
                    let hint = "shift the right side instead and end with an `if`, or assign one element in each pass of a `for`";
                    return Err(Diagnostic::new(Kind::Shape, *span, message).hint(hint));
                }
            }
            selectors.push(selector);
        }
        self.set_span(assign.left);
        self.require_form(variable, &selectors)?;
        self.select_elements(variable, &selectors)
    }

    #[inline(never)]
    fn slice_bounds(&mut self, parts: &'a [Option<Expr>; 3]) -> Result<[Option<i64>; 3]> {
        let mut bounds = [None; 3];
        for (bound, part) in bounds.iter_mut().zip(parts) {
            *bound = match part.as_ref().map(|part| self.evaluate(part)).transpose()? {
                None | Some(Evaluated::None) => None,
                Some(value) => Some(self.integer(&value)?),
            };
        }
        if bounds[2] == Some(0) {
            return Err(self.error(Kind::Shape, "a slice's step cannot be 0".into()));
        }
        Ok(bounds)
    }

    #[inline(never)]
    fn subscript(&mut self, value: Evaluated, selectors: Vec<Selector>, is_shape: bool) -> Result<Evaluated> {
        match (&value, &selectors[..]) {
            (Evaluated::Results(all) | Evaluated::Pieces(all), [Selector::At(position, _)]) => {
                let position = self.integer(&position.clone().into())?;
                Ok(all[self.counted_from_start(position, all.len() as i64, "the results")? as usize].clone())
            }
            (Evaluated::Operand(Operand { elements: Elements::Known(extents), .. }), [selector]) if is_shape => {
                let extents: Vec<i64> = extents.iter().map(|extent| extent.as_i64()).collect();
                if let Selector::Slice(bounds) = *selector {
                    let (start, step, length) = slice(extents.len() as i64, bounds);
                    return Ok(sizes(&(0..length).map(|n| extents[(start + n * step) as usize]).collect::<Vec<_>>()));
                }
                let axis = if let Selector::At(axis, _) = selector { axis.clone().into() } else { Evaluated::None };
                let axis = self.counted_from_start(self.integer(&axis)?, extents.len() as i64, "the shape")?;
                Ok(Operand::integer(extents[axis as usize]).into())
            }
            _ => {
                let tensor = self.operand(value)?;
                self.require_form(&tensor, &selectors)?;
                self.select_elements(&tensor, &selectors).map(Evaluated::from)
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

    fn require_form(&self, tensor: &Operand, selectors: &[Selector]) -> Result<()> {
        let count = |test: fn(&Selector) -> bool| selectors.iter().filter(|selector| test(selector)).count();
        let subscripted = count(|selector| matches!(selector, Selector::At(..) | Selector::Slice(_)));
        if self.context.is_index_form && count(|selector| matches!(selector, Selector::At(..))) < selectors.len() {
            let error = self.error(Kind::Type, "in index form a subscript is an integer expression".into());
            return Err(error.hint("slices, `None` and `...` belong to whole-tensor form: name that view first"));
        }
        if subscripted > tensor.rank() || self.context.is_index_form && subscripted < tensor.rank() {
            let (what, rank) = (tensor.describe(), tensor.rank());
            let message = format!("{what} has rank {rank}, but the count of its subscripts is {subscripted}");
            let error = self.error(Kind::Shape, message);
            return Err(if subscripted < rank {
                error.hint("in index form every tensor is subscripted in full")
            } else {
                error
            });
        }
        if count(|selector| matches!(selector, Selector::Ellipsis)) > 1 {
            return Err(self.error(Kind::Shape, "a subscript takes only one `...`".into()));
        }
        Ok(())
    }

    fn select_elements(&mut self, tensor: &Operand, selectors: &[Selector]) -> Result<Operand> {
        let subscripted =
            selectors.iter().filter(|selector| matches!(selector, Selector::At(..) | Selector::Slice(_))).count();
        let implied =
            (!selectors.iter().any(|selector| matches!(selector, Selector::Ellipsis))).then_some(&Selector::Ellipsis);
        // For each axis of the tensor: where it starts, and for a slice the result's axis and the step.
        let mut sources: Vec<(Index, Option<(usize, i64)>)> = Vec::new();
        let (mut shape, mut checks) = (Vec::new(), Vec::new());
        for selector in selectors.iter().chain(implied) {
            let (bounds, repeats) = match selector {
                Selector::NewAxis => {
                    shape.push(1);
                    continue;
                }
                Selector::At(position, span) => {
                    sources.push((self.position(tensor, sources.len(), position, *span, &mut checks)?, None));
                    continue;
                }
                Selector::Slice(bounds) => (*bounds, 1),
                Selector::Ellipsis => ([None; 3], tensor.rank() - subscripted),
            };
            for _ in 0..repeats {
                let (start, step, length) = slice(tensor.shape[sources.len()], bounds);
                sources.push((start.into(), Some((shape.len(), step))));
                shape.push(length);
            }
        }
        let positions = self.view_positions(&shape)?;
        let subscripts = sources.into_iter().map(|(start, stride)| match stride {
            Some((axis, step)) => positions[axis].clone() * step + &start,
            None => start,
        });
        let view = self.view(tensor, shape, subscripts.collect());
        Ok(self.keep_checks(tensor, view, &checks))
    }

    /// The index for one integer subscript of `axis`. Its check, if it may fail, is added to `checks`.
    fn position(
        &mut self,
        tensor: &Operand,
        axis: usize,
        position: &Operand,
        span: Span,
        checks: &mut Vec<ExprId>,
    ) -> Result<Index> {
        let subscript_span = self.current_span();
        self.set_span(span);
        if position.rank() > 0 || !position.dtype.is_integer() {
            let hint = match position.rank() {
                0 if position.dtype.is_float() => "divide with `//`, or cast with `i32(...)`",
                0 => "cast with `i32(...)`",
                _ => "gather in index form, as in `Y[i] = X[ids[i]]`, or with `embedding`",
            };
            return Err(self.mismatch("one integer as a subscript", &position.clone().into()).hint(hint));
        }
        let index = match (position.as_number(), position.index) {
            (Some(number), _) if !self.context.is_index_form => {
                let what = format!("axis {axis} of {}", tensor.describe());
                match self.counted_from_start(number.as_i64(), tensor.shape[axis], &what) {
                    // A body that runs no pass raises no error.
                    Err(_) if !self.runs_every_pass(self.flow.within) => {
                        let value = self.element(position);
                        self.checked_subscript(tensor, axis, value, checks)
                    }
                    counted => counted?.into(),
                }
            }
            (_, Some(var)) if self.var_info[var.id as usize].is_inferred => {
                self.infer_extent(var, tensor.shape[axis], self.context.prelude_call.unwrap_or(subscript_span))?;
                var.into()
            }
            _ => {
                self.note_exact_use(position, "used as a subscript");
                let value = self.element(position);
                self.checked_subscript(tensor, axis, value, checks)
            }
        };
        self.set_span(subscript_span);
        Ok(index)
    }

    /// Wraps a subscript in a check. The check stays until the statement ends, when the conditions around it may prove
    /// it needless.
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

    /// Attaches the checks that the formula of `view` has lost. `ones([3])[k]` ignores `k`, but must still fail if `k`
    /// is out of range.
    pub fn keep_checks(&mut self, tensor: &Operand, mut view: Operand, checks: &[ExprId]) -> Operand {
        if let (Elements::Formula(_), Elements::Formula(element), [_, ..]) =
            (&tensor.elements, &mut view.elements, checks)
        {
            let exprs = &mut self.graph.exprs;
            let mut still_used = Vec::new();
            exprs.node(*element).indices().iter().for_each(|index| index.visit_data(&mut |data| still_used.push(data)));
            for &check in checks.iter().filter(|check| !still_used.contains(check)) {
                *element = exprs.after_check(check, *element);
            }
        }
        view
    }

    fn infer_extent(&mut self, var: Var, extent: i64, source: Span) -> Result<()> {
        let info = self.var_info[var.id as usize];
        match info.extent {
            None => self.var_info[var.id as usize] = VarInfo { extent: Some(extent), source, ..info },
            Some(other) if other != extent => {
                let name = self.graph.exprs.var_name(var);
                let message = format!("the index `{name}` has extent {extent} here, but {other} elsewhere");
                return Err(self
                    .error(Kind::Shape, message)
                    .label(info.source, format!("extent {other}"))
                    .hint(format!("to use only a part, write its bound: `{name} < {}`", extent.min(other))));
            }
            Some(_) => {}
        }
        Ok(())
    }
}

fn sizes(extents: &[i64]) -> Evaluated {
    let numbers = extents.iter().map(|&extent| Scalar::int(DType::I64, extent));
    Operand::new(vec![extents.len() as i64], DType::I64, Elements::Known(numbers.collect())).into()
}
