//! Subscripts, slices and the attributes `.T` and `.shape`.
//!
//! A subscript copies nothing. It gives a formula that reads the tensor at other positions: with `X: f32[4, 10]`, the
//! element `[i]` of `X[-1, 1::2]` is `X[3, 2 * i + 1]`.
//!
//! In index form, an index without a bound takes its extent from the axis that it subscripts alone. Any other
//! subscript there gets a check, which `stages` removes if it can prove the subscript in range.

use super::define::OpenIndex;
use super::sizes::{indicator, pick};
use super::value::{Elements, Evaluated, Operand};
use super::{Checker, VarInfo};
use crate::diagnostic::{Diagnostic, Kind, Result, Span};
use crate::ir::{ExprId, Extent, FaultKind, Index, VALUE, Var};
use crate::syntax::ast::{Assign, Expr, ExprKind, Item, Postfix, Suffix};

/// An item of a subscript, evaluated.
enum Selector {
    At(Operand, Span),
    Slice(SliceBounds),
    NewAxis,
    Ellipsis,
}

/// The start, the stop and the step of a slice, as they are written.
type SliceBounds = [Option<Extent>; 3];

/// A position that counts from the end if it is negative.
fn from_start(position: Extent, extent: &Extent) -> Extent {
    pick(&indicator(position.clone()), position.clone(), position + extent)
}

/// The start, the step and the length of a Python slice whose step is not 0, and has one sign at all sizes.
fn slice(extent: &Extent, [start, stop, step]: &SliceBounds) -> (Extent, Extent, Extent) {
    // No larger number means anything else, and with these nothing overflows.
    let limit = extent.upper_bound().min(1 << 32) + 1;
    let tamed = |given: &Extent| given.as_constant().map_or(given.clone(), |at| at.clamp(-limit, limit).into());
    let step = step.as_ref().map_or(1.into(), tamed);
    let sign = if step.upper_bound() > 0 { 1 } else { -1 };
    let (lowest, highest) = if sign > 0 { (0.into(), extent.clone()) } else { (Extent::from(-1), extent.clone() - 1) };
    let resolve = |given: &Extent| from_start(tamed(given), extent).minimum(&highest).maximum(&lowest);
    let (first, last) = if sign > 0 { (&lowest, &highest) } else { (&highest, &lowest) };
    let (start, stop) = (start.as_ref().map_or(first.clone(), resolve), stop.as_ref().map_or(last.clone(), resolve));
    let distance = (stop - &start) * sign;
    let is_whole = distance == *extent;
    let length = distance.ceil_divided_by(&(step.clone() * sign));
    let length = if is_whole { length } else { length.maximum(&0.into()) };
    match length.upper_bound() {
        ..=0 => (0.into(), 1.into(), length),
        1 => (start, 1.into(), length),
        _ => (start, step, length),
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
            return Ok(self.size_list(&operand.shape));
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
    fn slice_bounds(&mut self, parts: &'a [Option<Expr>; 3]) -> Result<SliceBounds> {
        let mut bounds = SliceBounds::default();
        for (bound, part) in bounds.iter_mut().zip(parts) {
            *bound = match part.as_ref().map(|part| self.evaluate(part)).transpose()? {
                None | Some(Evaluated::None) => None,
                Some(value) => Some(self.size_expression(&value)?),
            };
        }
        if let Some(step) = &bounds[2] {
            let error = self.error(Kind::Shape, "a slice's step cannot be 0".into());
            self.refuse_if(vec![step.clone(), -step.clone()], step, error)?;
            if step.lower_bound() < 0 && step.upper_bound() > 0 {
                let error = self.error(Kind::Shape, "the direction of this slice depends on an open size".into());
                return Err(error.hint("narrow the range, so that the step keeps its sign"));
            }
        }
        Ok(bounds)
    }

    #[inline(never)]
    fn subscript(&mut self, value: Evaluated, selectors: Vec<Selector>, is_shape: bool) -> Result<Evaluated> {
        match (&value, &selectors[..]) {
            (Evaluated::Results(all) | Evaluated::Pieces(all), [Selector::At(position, _)]) => {
                let position = self.integer(&position.clone().into())?;
                Ok(all[self.item(position, all.len(), "the results")?].clone())
            }
            (_, [selector]) if is_shape => {
                let extents = self.size_expressions(&value)?;
                if let Selector::Slice(bounds) = selector {
                    let (start, step, length) = slice(&(extents.len() as i64).into(), bounds);
                    let [start, step, length] = [start, step, length]
                        .map(|part| self.fixed(&part, "a slice of a shape", "write its bounds as numbers"));
                    let (start, step) = (start?, step?);
                    let picked: Vec<Extent> =
                        (0..length?).map(|n| extents[(start + n * step) as usize].clone()).collect();
                    return Ok(self.size_list(&picked));
                }
                let axis = if let Selector::At(axis, _) = selector { axis.clone().into() } else { Evaluated::None };
                let axis = self.item(self.integer(&axis)?, extents.len(), "the shape")?;
                Ok(self.size_operand(&extents[axis]).into())
            }
            _ => {
                let tensor = self.operand(value)?;
                self.require_form(&tensor, &selectors)?;
                self.select_elements(&tensor, &selectors).map(Evaluated::from)
            }
        }
    }

    fn item(&mut self, position: i64, count: usize, what: &str) -> Result<usize> {
        Ok(self.counted_from_start(position.into(), &(count as i64).into(), what)?.constant() as usize)
    }

    pub fn counted_from_start(&mut self, position: Extent, extent: &Extent, what: &str) -> Result<Extent> {
        self.require_within(&position, (&-extent.clone(), extent), &|checker| {
            let message = format!("the subscript {VALUE} is out of range for {what}, whose extent is {extent}");
            checker.error(Kind::Shape, message)
        })?;
        Ok(from_start(position, extent))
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
        let mut sources: Vec<(Index, Option<(usize, Extent)>)> = Vec::new();
        let (mut shape, mut checks) = (Vec::new(), Vec::new());
        for selector in selectors.iter().chain(implied) {
            let (bounds, repeats) = match selector {
                Selector::NewAxis => {
                    shape.push(1.into());
                    continue;
                }
                Selector::At(position, span) => {
                    sources.push((self.position(tensor, sources.len(), position, *span, &mut checks)?, None));
                    continue;
                }
                Selector::Slice(bounds) => (bounds.clone(), 1),
                Selector::Ellipsis => (SliceBounds::default(), tensor.rank() - subscripted),
            };
            for _ in 0..repeats {
                let (start, step, length) = slice(&tensor.shape[sources.len()], &bounds);
                sources.push((start, Some((shape.len(), step))));
                shape.push(self.extent(length)?);
            }
        }
        let positions = self.view_positions(&shape)?;
        let subscripts = sources.into_iter().map(|(start, stride)| match stride {
            Some((axis, step)) => positions[axis].clone().times(&step) + &start,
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
        let index = match position.index {
            _ if position.is_literal() && !self.context.is_index_form => {
                let (number, extent) = (self.size_expression(&position.clone().into())?, &tensor.shape[axis]);
                let counted = from_start(number.clone(), extent);
                // A body that runs no pass raises no error.
                if self.runs_every_pass(self.flow.within) || self.graph.exprs.is_within(&counted, extent) {
                    self.counted_from_start(number, extent, &format!("axis {axis} of {}", tensor.describe()))?
                } else {
                    let value = if extent.is_open() { self.graph.exprs.index(counted) } else { self.element(position) };
                    self.checked_subscript(tensor, axis, value, checks)
                }
            }
            Some(var) if self.var_info[var.id as usize].is_inferred => {
                self.infer_extent(var, &tensor.shape[axis], self.context.prelude_call.unwrap_or(subscript_span))?;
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
        let checked = self
            .graph
            .exprs
            .checked(value, FaultKind::Subscript { tensor: name, axis, extent: tensor.shape[axis].clone() });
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

    fn infer_extent(&mut self, var: Var, extent: &Extent, source: Span) -> Result<()> {
        let info = self.var_info[var.id as usize].clone();
        match &info.extent {
            None => self.var_info[var.id as usize] = VarInfo { extent: Some(extent.clone()), source, ..info },
            Some(other) if other != extent => {
                let name = self.graph.exprs.var_name(var);
                let message = format!("the index `{name}` has extent {extent} here, but {other} elsewhere");
                return Err(self
                    .error(Kind::Shape, message)
                    .label(info.source, format!("extent {other}"))
                    .hint(format!("to use only a part, write its bound: `{name} < {}`", extent.minimum(other))));
            }
            Some(_) => {}
        }
        Ok(())
    }
}
