//! Runs a reducer's lines on symbolic states, to get its fields' dtypes and the formulas of a reduction.

use super::convert::Type;
use super::reduce::Fold;
use super::stages::Purpose;
use super::value::{Elements, Operand, Provenance, Value};
use super::{Checker, Frame, Place};
use crate::diagnostic::Result;
use crate::ir::{Axis, DType, ExprId, Merge, Op, Reduction};
use crate::syntax::ast::{Assignment, Expr, Reducer};

/// A reducer, and what a built-in adds to it.
pub struct Plan<'a> {
    pub name: String,
    pub reducer: &'a Reducer,
    /// `None` in the prelude.
    pub horizon: Option<usize>,
    pub settings: Vec<(&'static str, Operand)>,
    pub takes_root: bool,
    /// What the result is cast to.
    pub result: Option<DType>,
    pub step_needs_order: bool,
}

/// What is known of a field's value, whichever step has made it.
#[derive(Clone, Copy)]
struct Field {
    of: Type,
    provenance: Provenance,
}

impl<'a> Plan<'a> {
    pub fn new(name: &str, reducer: &'a Reducer) -> Self {
        let (name, settings) = (name.into(), Vec::new());
        Plan { name, reducer, horizon: None, settings, takes_root: false, result: None, step_needs_order: false }
    }
}

impl<'a> Checker<'a> {
    pub fn fold(&mut self, plan: Plan<'a>, fold: Fold) -> Result<Value> {
        if plan.horizon.is_some() {
            self.refuse_in_reducer()?;
        }
        let span = self.here();
        let site = if plan.horizon.is_some() { None } else { Some(span) };
        let chain = self.default_floats.chain(self.place.chain, span);
        let place =
            Place { site, chain, is_index_form: true, is_indexed_definition: false, in_reducer: true, ..self.place };
        let frame = Frame { horizon: plan.horizon.unwrap_or(0), ..Frame::default() };
        let outer = (std::mem::replace(&mut self.place, place), std::mem::replace(&mut self.frame, frame));
        let outcome = self.instantiate(&plan, &fold);
        (self.place, self.frame) = outer;
        let (mut reduction, results, provenances) =
            outcome.map_err(|error| if site.is_none() { error.label(span, "in this call") } else { error })?;
        self.at(span);
        reduction.span = span;

        let (vars, subscripts): (Vec<_>, Vec<_>) = fold.kept.iter().cloned().unzip();
        let elements = if fold.axes.is_empty() {
            let results = self.fold_one_element(&reduction, &results);
            self.graph.exprs.substitute(&results, &fold.kept)
        } else {
            let order = self.calls.iter().copied().chain([span.start]).collect();
            let tensors = self.postpone(Purpose::Reduction(order), vars, results.clone(), Some(reduction))?;
            let exprs = &mut self.graph.exprs;
            tensors
                .into_iter()
                .zip(results)
                .map(|(tensor, result)| exprs.load(tensor, exprs.dtype(result), subscripts.clone()))
                .collect()
        };
        let value = |(element, provenance)| Operand { provenance, ..self.formula(fold.shape.clone(), element) }.into();
        let mut values: Vec<Value> = elements.into_iter().zip(provenances).map(value).collect();
        Ok(if values.len() == 1 { values.remove(0) } else { Value::Results(values.into()) })
    }

    /// A reduction over no axes needs no loop.
    fn fold_one_element(&mut self, reduction: &Reduction, results: &[ExprId]) -> Vec<ExprId> {
        let exprs = &mut self.graph.exprs;
        let mut state = exprs.with_states(&reduction.step, &reduction.init, &[]);
        if let Some(mask) = reduction.mask {
            state.iter_mut().zip(&reduction.init).for_each(|(field, &init)| *field = exprs.select(mask, *field, init));
        }
        exprs.with_states(results, &state, &[])
    }

    /// The reduction, with its results and the provenance of each.
    fn instantiate(&mut self, plan: &Plan<'a>, fold: &Fold) -> Result<(Reduction, Vec<ExprId>, Vec<Provenance>)> {
        let reducer = plan.reducer;
        self.enter_state(plan, &[]);
        let mut init = Vec::new();
        for field in &reducer.init {
            init.push(self.evaluate_element(&field.value)?);
        }
        let (types, step) = self.settle_fields(plan, &fold.values, &init)?;
        let step = self.as_fields(&step, &types)?;
        for ((field, value), own) in reducer.init.iter().zip(&init).zip(&types) {
            self.at(field.value.span);
            self.require_fit(value, own.of.dtype)?;
        }
        let init = self.as_fields(&init, &types)?;

        let mut merge = None;
        if !reducer.merge.is_empty() {
            self.enter_state(plan, &types);
            for (number, (field, own)) in reducer.init.iter().zip(&types).enumerate() {
                let other = self.graph.exprs.other(number, own.of.dtype);
                let other = Operand { provenance: own.provenance, ..self.formula(Vec::new(), other) };
                self.frame.locals.insert(format!("other.{}", field.name.text).into(), other.into());
            }
            let merged = self.run_lines(reducer, &reducer.merge)?;
            let fields = self.as_fields(&merged, &types)?;
            merge =
                Some(Merge { fields, takes_empty: plan.horizon.is_none(), step_needs_order: plan.step_needs_order });
        }
        let (results, provenances): (Vec<_>, Vec<_>) = self.results(plan, &types)?.into_iter().unzip();
        let axes = fold.axes.iter().map(|&var| Axis {
            var,
            extent: self.extent_of(var),
            seams: Vec::new(),
            span: self.loops[var.id as usize].span,
        });
        let reduction = Reduction {
            reducer: plan.name.clone(),
            span: self.here(),
            axes: axes.collect(),
            guard: None,
            mask: fold.mask,
            values: fold.values.iter().map(|value| self.element(value)).collect(),
            fields: reducer.init.iter().map(|field| field.name.text.to_string()).collect(),
            init,
            step,
            merge,
        };
        if plan.horizon.is_some() && reduction.merge.is_some() {
            let step = self.step_on_any_element(plan, &types, &fold.values)?;
            self.at(reducer.merge[0][0].name.span);
            self.require_sound_merge(&reduction, &step, &results, &fold.values)?;
        }
        Ok((reduction, results, provenances))
    }

    /// The step with the `Other` fields in place of the values.
    fn step_on_any_element(&mut self, plan: &Plan<'a>, types: &[Field], values: &[Operand]) -> Result<Vec<ExprId>> {
        let mut stand_ins = values.to_vec();
        for (number, value) in stand_ins.iter_mut().enumerate().filter(|(_, value)| value.known().is_none()) {
            value.elements = Elements::Formula(self.graph.exprs.other(number, value.dtype));
        }
        self.place.is_trial = true;
        let step = self.step(plan, types, &stand_ins)?;
        self.as_fields(&step, types)
    }

    /// The fields after one step.
    fn step(&mut self, plan: &Plan<'a>, types: &[Field], values: &[Operand]) -> Result<Vec<Operand>> {
        self.enter_state(plan, types);
        for (name, value) in plan.reducer.parameters.iter().zip(values) {
            self.mention(name.span, &value.clone().into());
            self.frame.locals.insert(name.text.clone(), value.clone().into());
        }
        self.run_lines(plan.reducer, &plan.reducer.step)
    }

    /// The least types that `step` leaves as they are, and the step on a state of those.
    fn settle_fields(
        &mut self,
        plan: &Plan<'a>,
        values: &[Operand],
        init: &[Operand],
    ) -> Result<(Vec<Field>, Vec<Operand>)> {
        let was_trial = self.place.is_trial;
        let field = |init: &Operand| Field {
            of: Type::of(init),
            provenance: Provenance { is_of_indices: false, ..init.provenance },
        };
        let mut types: Vec<Field> = init.iter().map(field).collect();
        loop {
            let is_unsettled = types.iter().any(|field| field.of.is_weak);
            self.place.is_trial = was_trial || is_unsettled;
            let step = self.step(plan, &types, values)?;
            let mut has_grown = false;
            for (number, (field, next)) in types.iter_mut().zip(&step).enumerate() {
                let state = self.state(number, *field);
                let (mut of, mut provenance) = self.next_field(&state, next);
                if of.dtype == DType::F16 && init[number].is_weak {
                    of = Type { dtype: DType::F32, is_weak: false };
                }
                // What one step may have wrapped, the next one reads.
                let was = field.provenance;
                provenance.wrap = provenance.wrap.or(was.wrap).filter(|_| of.dtype == next.dtype);
                has_grown |= of != field.of
                    || provenance.wrap.is_some() && was.wrap.is_none()
                    || provenance.float.is_none() && was.float.is_some();
                *field = Field { of, provenance };
            }
            if !has_grown && !is_unsettled {
                return Ok((types, step));
            }
            if !has_grown {
                for (field, line) in types.iter_mut().zip(&plan.reducer.init) {
                    if field.of.is_weak && field.of.dtype.is_float() {
                        self.at(line.name.span);
                        (field.of.dtype, field.provenance.float) = self.promised_float();
                    }
                    field.of.is_weak = false;
                }
            }
        }
    }

    /// The type and the provenance of a field that holds `old` and is given `new`.
    fn next_field(&mut self, old: &Operand, new: &Operand) -> (Type, Provenance) {
        let joint = Type::of(old).join(Type::of(new));
        let (dtype, float) = self.float_of(joint.dtype, &[old, new]);
        (Type { dtype, ..joint }, Provenance { wrap: new.provenance.wrap, is_of_indices: false, float })
    }

    /// Starts a scope that holds the settings, and the fields if `types` has theirs.
    fn enter_state(&mut self, plan: &Plan, types: &[Field]) {
        self.frame.locals.clear();
        self.frame.locals.extend(plan.settings.iter().map(|(name, value)| ((*name).into(), value.clone().into())));
        for (number, (field, own)) in plan.reducer.init.iter().zip(types).enumerate() {
            let value = Operand { name: Some(field.name.text.clone()), ..self.state(number, *own) }.into();
            self.mention(field.name.span, &value);
            self.frame.locals.insert(field.name.text.clone(), value);
        }
    }

    fn state(&mut self, number: usize, Field { of, provenance }: Field) -> Operand {
        let state = self.graph.exprs.state(number, of.dtype);
        Operand { is_weak: of.is_weak, provenance, ..self.formula(Vec::new(), state) }
    }

    fn evaluate_element(&mut self, expr: &'a Expr) -> Result<Operand> {
        let operand = self.evaluate_operand(expr)?;
        self.require_element(&operand).map(|()| operand)
    }

    /// The fields after `lines`.
    fn run_lines(&mut self, reducer: &Reducer, lines: &'a [Vec<Assignment>]) -> Result<Vec<Operand>> {
        for line in lines {
            let mut values = Vec::new();
            for Assignment { name, value } in line {
                let value = self.evaluate_element(value)?;
                let is_field = reducer.init.iter().any(|field| field.name.text == name.text);
                values.push(match self.frame.locals.get(&name.text) {
                    // A field keeps its dtype from one line to the next.
                    Some(Value::Operand(old)) if is_field && !old.is_weak => {
                        let old = old.clone();
                        let (Type { dtype, .. }, provenance) = self.next_field(&old, &value);
                        self.require_fit(&value, dtype)?;
                        Operand { provenance, ..self.cast(&value, dtype) }
                    }
                    _ if self.place.is_trial || matches!(value.elements, Elements::Known(_)) => value,
                    _ => self.strengthen(value),
                });
            }
            for (Assignment { name, .. }, value) in line.iter().zip(values) {
                self.round_before_use(&value);
                let value = value.into();
                self.mention(name.span, &value);
                self.frame.locals.insert(name.text.clone(), value);
            }
        }
        self.fields(reducer)
    }

    fn fields(&mut self, reducer: &Reducer) -> Result<Vec<Operand>> {
        let values: Vec<Value> =
            reducer.init.iter().filter_map(|field| self.frame.locals.get(&field.name.text).cloned()).collect();
        values.into_iter().map(|value| self.operand(value)).collect()
    }

    fn as_fields(&mut self, values: &[Operand], types: &[Field]) -> Result<Vec<ExprId>> {
        values.iter().zip(types).map(|(value, own)| self.broadcast(value, own.of.dtype, &[])).collect()
    }

    fn results(&mut self, plan: &Plan<'a>, types: &[Field]) -> Result<Vec<(ExprId, Provenance)>> {
        self.enter_state(plan, types);
        let mut results = if plan.reducer.results.is_empty() { self.fields(plan.reducer)? } else { Vec::new() };
        for result in &plan.reducer.results {
            results.push(self.evaluate_element(result)?);
        }
        if plan.takes_root {
            results[0] = self.apply(Op::Sqrt, &[&results[0]])?;
        }
        let finish = |result: &Operand| {
            let element = self.read(result, plan.result.unwrap_or(result.own_dtype()), Vec::new());
            (element, Provenance { is_of_indices: false, ..result.provenance })
        };
        Ok(results.iter().map(finish).collect())
    }
}
