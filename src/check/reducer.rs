//! Instantiates a reducer: evaluates its lines on symbolic states, to get the formulas of a reduction.
//!
//! A reducer declares no dtypes, so those of its fields are inferred. They start as the types of `init`, and `step` is
//! evaluated again and again until they no longer change. Take
//!
//! ```text
//! reducer average(x) { init s = 0, n = 0; step s = s + x, n = n + 1; result s / n }
//! ```
//!
//! on `f32` elements. Both fields start as weak integers. One step makes `s` an `f32`, and the next changes nothing.
//! `n` is then still weak, so it becomes an `i64`. A last step on those dtypes gives the formulas.

use super::convert::Type;
use super::reduce::ReductionInput;
use super::stages::Purpose;
use super::value::{Elements, Evaluated, Operand, Provenance};
use super::{Checker, Context, Scope};
use crate::diagnostic::Result;
use crate::ir::{Axis, BuiltinCall, DType, ExprId, Merge, Op, Reduction};
use crate::syntax::ast::{Assignment, Expr, Reducer};

/// A reducer, and what a built-in adds to it.
pub struct ReducerCall<'a> {
    pub name: String,
    pub reducer: &'a Reducer,
    /// How many statements the reducer's lines see, or `None` for a reducer of the prelude.
    pub visible_statements: Option<usize>,
    /// Values that the lines see by name.
    pub settings: Vec<(&'static str, Operand)>,
    /// Whether the square root of the result is taken, as for `std`.
    pub takes_root: bool,
    /// What the result is cast to.
    pub result: Option<DType>,
    pub step_needs_order: bool,
    /// The options of a built-in.
    pub correction: Option<ExprId>,
    pub select_last_index: bool,
}

/// What is known of a field's value after any number of steps.
#[derive(Clone, Copy)]
struct FieldType {
    value_type: Type,
    provenance: Provenance,
}

impl<'a> ReducerCall<'a> {
    pub fn new(name: &str, reducer: &'a Reducer) -> Self {
        let (name, settings) = (name.into(), Vec::new());
        ReducerCall {
            name,
            reducer,
            visible_statements: None,
            settings,
            takes_root: false,
            result: None,
            step_needs_order: false,
            correction: None,
            select_last_index: false,
        }
    }
}

impl<'a> Checker<'a> {
    /// Applies a reducer to its input, which adds a pending stage, and returns the results.
    pub fn apply_reducer(&mut self, call: ReducerCall<'a>, input: ReductionInput) -> Result<Evaluated> {
        if call.visible_statements.is_some() {
            self.require_outside_reducer()?;
        }
        let span = self.current_span();
        let prelude_call = if call.visible_statements.is_some() { None } else { Some(span) };
        let chain = self.default_floats.chain(self.context.chain, span);
        let context = Context {
            prelude_call,
            chain,
            is_index_form: true,
            is_indexed_definition: false,
            in_reducer: true,
            ..self.context
        };
        let scope = Scope { visible_statements: call.visible_statements.unwrap_or(0), ..Scope::default() };
        let outer = (std::mem::replace(&mut self.context, context), std::mem::replace(&mut self.scope, scope));
        let outcome = self.instantiate(&call, &input);
        (self.context, self.scope) = outer;
        let (mut reduction, results, provenances) =
            outcome.map_err(|error| if prelude_call.is_none() { error.label(span, "in this call") } else { error })?;
        self.set_span(span);
        reduction.span = span;

        let (vars, subscripts): (Vec<_>, Vec<_>) = input.spatial.iter().cloned().unzip();
        let elements = if input.axes.is_empty() {
            let results = self.reduce_one_element(&reduction, &results);
            self.graph.exprs.substitute(&results, &input.spatial)
        } else {
            let order = self.calls.iter().copied().chain([span.start]).collect();
            let tensors = self.add_pending_stage(Purpose::Reduction(order), vars, results.clone(), Some(reduction))?;
            let exprs = &mut self.graph.exprs;
            tensors
                .into_iter()
                .zip(results)
                .map(|(tensor, result)| exprs.load(tensor, exprs.dtype(result), subscripts.clone()))
                .collect()
        };
        let value = |(element, provenance)| Operand { provenance, ..self.formula(input.shape.clone(), element) }.into();
        let mut values: Vec<Evaluated> = elements.into_iter().zip(provenances).map(value).collect();
        Ok(if values.len() == 1 { values.remove(0) } else { Evaluated::Results(values.into()) })
    }

    /// A reduction over no axes needs no loop.
    fn reduce_one_element(&mut self, reduction: &Reduction, results: &[ExprId]) -> Vec<ExprId> {
        let exprs = &mut self.graph.exprs;
        let mut state = exprs.with_states(&reduction.step, &reduction.init, &[]);
        if let Some(mask) = reduction.mask {
            state.iter_mut().zip(&reduction.init).for_each(|(field, &init)| *field = exprs.select(mask, *field, init));
        }
        exprs.with_states(results, &state, &[])
    }

    /// The reduction, with its results and the provenance of each.
    fn instantiate(
        &mut self,
        call: &ReducerCall<'a>,
        input: &ReductionInput,
    ) -> Result<(Reduction, Vec<ExprId>, Vec<Provenance>)> {
        let reducer = call.reducer;
        self.enter_state(call, &[]);
        let mut init = Vec::new();
        for field in &reducer.init {
            init.push(self.evaluate_element(&field.value)?);
        }
        let (types, step) = self.infer_field_types(call, &input.values, &init)?;
        let step = self.as_fields(&step, &types)?;
        for ((field, value), field_type) in reducer.init.iter().zip(&init).zip(&types) {
            self.set_span(field.value.span);
            self.require_fit(value, field_type.value_type.dtype)?;
        }
        let init = self.as_fields(&init, &types)?;

        let merge = if reducer.merge.is_empty() { None } else { Some(self.merge(call, &types)?) };
        let (results, provenances): (Vec<_>, Vec<_>) = self.results(call, &types)?.into_iter().unzip();
        let axes = input.axes.iter().map(|&var| Axis {
            var,
            extent: self.extent_of(var),
            cat_boundaries: Vec::new(),
            span: self.var_info[var.id as usize].span,
        });
        let reduction = Reduction {
            reducer: call.name.clone(),
            builtin: call.visible_statements.is_none().then_some(BuiltinCall {
                result: results[0],
                correction: call.correction,
                select_last_index: call.select_last_index,
            }),
            span: self.current_span(),
            axes: axes.collect(),
            guard: None,
            mask: input.mask,
            needed: None,
            values: input.values.iter().map(|value| self.element(value)).collect(),
            fields: reducer.init.iter().map(|field| field.name.text.to_string()).collect(),
            init,
            step,
            merge,
            sorts: None,
        };
        if call.visible_statements.is_some() && reduction.merge.is_some() {
            let step = self.step_on_any_element(call, &types, &input.values)?;
            self.set_span(reducer.merge[0][0].name.span);
            self.require_sound_merge(&reduction, &step, &results, &input.values)?;
        }
        Ok((reduction, results, provenances))
    }

    /// Evaluates the `merge` lines on two symbolic states.
    fn merge(&mut self, call: &ReducerCall<'a>, types: &[FieldType]) -> Result<Merge> {
        self.enter_state(call, types);
        for (number, (field, field_type)) in call.reducer.init.iter().zip(types).enumerate() {
            let other = self.graph.exprs.other(number, field_type.value_type.dtype);
            let other = Operand { provenance: field_type.provenance, ..self.formula(Vec::new(), other) };
            self.scope.locals.insert(format!("other.{}", field.name.text).into(), other.into());
        }
        let merged = self.run_lines(call.reducer, &call.reducer.merge)?;
        let fields = self.as_fields(&merged, types)?;
        Ok(Merge { fields, takes_empty: call.visible_statements.is_none(), step_needs_order: call.step_needs_order })
    }

    /// The step with the `Other` fields in place of the values.
    fn step_on_any_element(
        &mut self,
        call: &ReducerCall<'a>,
        types: &[FieldType],
        values: &[Operand],
    ) -> Result<Vec<ExprId>> {
        let mut placeholders = values.to_vec();
        for (number, value) in placeholders.iter_mut().enumerate().filter(|(_, value)| value.known().is_none()) {
            value.elements = Elements::Formula(self.graph.exprs.other(number, value.dtype));
            value.follows_sizes = false;
        }
        self.context.is_dry_run = true;
        let step = self.step(call, types, &placeholders)?;
        self.as_fields(&step, types)
    }

    /// The fields after one step.
    fn step(&mut self, call: &ReducerCall<'a>, types: &[FieldType], values: &[Operand]) -> Result<Vec<Operand>> {
        self.enter_state(call, types);
        for (name, value) in call.reducer.parameters.iter().zip(values) {
            self.mention(name.span, &value.clone().into());
            self.scope.locals.insert(name.text.clone(), value.clone().into());
        }
        self.run_lines(call.reducer, &call.reducer.step)
    }

    /// The narrowest field types that `step` leaves unchanged, and the fields after a step on a state of those types.
    fn infer_field_types(
        &mut self,
        call: &ReducerCall<'a>,
        values: &[Operand],
        init: &[Operand],
    ) -> Result<(Vec<FieldType>, Vec<Operand>)> {
        let was_dry_run = self.context.is_dry_run;
        let field = |init: &Operand| FieldType {
            value_type: Type::of(init),
            provenance: Provenance { is_of_indices: false, ..init.provenance },
        };
        let mut types: Vec<FieldType> = init.iter().map(field).collect();
        loop {
            let has_weak_field = types.iter().any(|field| field.value_type.is_weak);
            self.context.is_dry_run = was_dry_run || has_weak_field;
            let step = self.step(call, &types, values)?;
            if self.widen_fields(&mut types, &step, init) {
                continue;
            }
            if !has_weak_field {
                return Ok((types, step));
            }
            self.strengthen_fields(call.reducer, &mut types);
        }
    }

    /// Widens each field's type to hold its value after `step`, and returns whether any changed.
    fn widen_fields(&mut self, types: &mut [FieldType], step: &[Operand], init: &[Operand]) -> bool {
        let mut has_changed = false;
        for (number, (field, next)) in types.iter_mut().zip(step).enumerate() {
            let state = self.state(number, *field);
            let (mut value_type, mut provenance) = self.next_field(&state, next);
            if value_type.dtype.is_half() && init[number].is_weak {
                value_type = Type { dtype: DType::F32, is_weak: false };
            }
            // The next step reads whatever this one may have wrapped.
            let before = field.provenance;
            provenance.wrap = provenance.wrap.or(before.wrap).filter(|_| value_type.dtype == next.dtype);
            has_changed |= value_type != field.value_type
                || provenance.wrap.is_some() && before.wrap.is_none()
                || provenance.float.is_none() && before.float.is_some();
            *field = FieldType { value_type, provenance };
        }
        has_changed
    }

    /// Gives a concrete dtype to each field that no step has given one.
    fn strengthen_fields(&mut self, reducer: &Reducer, types: &mut [FieldType]) {
        for (FieldType { value_type, provenance }, line) in types.iter_mut().zip(&reducer.init) {
            if value_type.is_weak && value_type.dtype.is_float() {
                self.set_span(line.name.span);
                (value_type.dtype, provenance.float) = self.promised_float();
            }
            value_type.is_weak = false;
        }
    }

    /// The type and the provenance of a field that holds `old` and is given `new`.
    fn next_field(&mut self, old: &Operand, new: &Operand) -> (Type, Provenance) {
        let joined = Type::of(old).join(Type::of(new));
        let (dtype, float) = self.float_of(joined.dtype, &[old, new]);
        (Type { dtype, ..joined }, Provenance { wrap: new.provenance.wrap, is_of_indices: false, float })
    }

    /// Starts a scope that holds the settings, and the fields if `types` has theirs.
    fn enter_state(&mut self, call: &ReducerCall, types: &[FieldType]) {
        self.scope.locals.clear();
        self.scope.locals.extend(call.settings.iter().map(|(name, value)| ((*name).into(), value.clone().into())));
        for (number, (field, field_type)) in call.reducer.init.iter().zip(types).enumerate() {
            let value = Operand { name: Some(field.name.text.clone()), ..self.state(number, *field_type) }.into();
            self.mention(field.name.span, &value);
            self.scope.locals.insert(field.name.text.clone(), value);
        }
    }

    fn state(&mut self, number: usize, FieldType { value_type, provenance }: FieldType) -> Operand {
        let state = self.graph.exprs.state(number, value_type.dtype);
        Operand { is_weak: value_type.is_weak, provenance, ..self.formula(Vec::new(), state) }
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
                values.push(match self.scope.locals.get(&name.text) {
                    // A field keeps its dtype from one line to the next.
                    Some(Evaluated::Operand(old)) if is_field && !old.is_weak => {
                        let old = old.clone();
                        let (Type { dtype, .. }, provenance) = self.next_field(&old, &value);
                        self.require_fit(&value, dtype)?;
                        Operand { provenance, ..self.cast(&value, dtype) }
                    }
                    _ if self.context.is_dry_run || value.is_literal() => value,
                    _ => self.strengthen(value),
                });
            }
            for (Assignment { name, .. }, value) in line.iter().zip(values) {
                self.round_before_use(&value);
                let value = value.into();
                self.mention(name.span, &value);
                self.scope.locals.insert(name.text.clone(), value);
            }
        }
        self.fields(reducer)
    }

    fn fields(&mut self, reducer: &Reducer) -> Result<Vec<Operand>> {
        let values: Vec<Evaluated> =
            reducer.init.iter().filter_map(|field| self.scope.locals.get(&field.name.text).cloned()).collect();
        values.into_iter().map(|value| self.operand(value)).collect()
    }

    /// The formulas of `values`, each cast to the dtype of its field.
    fn as_fields(&mut self, values: &[Operand], types: &[FieldType]) -> Result<Vec<ExprId>> {
        values
            .iter()
            .zip(types)
            .map(|(value, field_type)| self.broadcast(value, field_type.value_type.dtype, &[]))
            .collect()
    }

    fn results(&mut self, call: &ReducerCall<'a>, types: &[FieldType]) -> Result<Vec<(ExprId, Provenance)>> {
        self.enter_state(call, types);
        let mut results = if call.reducer.results.is_empty() { self.fields(call.reducer)? } else { Vec::new() };
        for result in &call.reducer.results {
            results.push(self.evaluate_element(result)?);
        }
        if call.takes_root {
            results[0] = self.apply(Op::Sqrt, &[&results[0]])?;
        }
        let finish = |result: &Operand| {
            let element = self.read(result, call.result.unwrap_or(result.concrete_dtype()), Vec::new());
            (element, Provenance { is_of_indices: false, ..result.provenance })
        };
        Ok(results.iter().map(finish).collect())
    }
}
