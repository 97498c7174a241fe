//! Calls of reductions, and the choice of a built-in's reducer and dtypes.
//!
//! Both forms of a call are brought to one [`ReductionInput`]. With `A: f32[2, 3]`, `sum[k](A[i, k])` and
//! `sum(A, axis=1)` each become the element `A[i, k]` and the reduction axis `k`. They differ only in `i`, which is
//! an open index in the first and a spatial axis of the call in the second. `reducer.rs` takes over from there.
//!
//! A built-in reduction is a reducer in `prelude.nest`, and this file picks which: `mean` with a `where=` is
//! `masked_mean`, for example, which has to count its elements.

use super::builtins::canonical_option;
use super::convert::compute_dtype;
use super::default_float::DefaultFloat;
use super::reducer::ReducerCall;
use super::value::{Elements, Evaluated, Operand, Provenance};
use super::{Body, Checker, Context};
use crate::diagnostic::{Kind, Result, Span};
use crate::ir::{DType, ExprId, Extent, Index, Op, Scalar, VALUE, Var, product};
use crate::syntax::ast::{Call, Expr, Reducer};

/// The most elements that `shifted_var` may take in one run. If the first element is an outlier, the error grows with
/// the square of the count, and at this count it is 1e-7.
const MAX_SHIFTED_COUNT: i64 = 1 << 16;

/// What a reducer is run over.
pub struct ReductionInput {
    /// The spatial axes: the variables that are not reduced, each with its value at the positions of `shape`.
    pub spatial: Vec<(Var, Index)>,
    /// The reduction axes.
    pub axes: Vec<Var>,
    /// The shape of the result.
    pub shape: Vec<Extent>,
    /// The reducer's arguments, as single elements in terms of both kinds of axes.
    pub values: Vec<Operand>,
    pub mask: Option<ExprId>,
}

#[derive(Default)]
pub struct Options {
    axis: Option<(Evaluated, Span)>,
    keepdims: bool,
    excludes: bool,
    mask: Option<(Operand, Span)>,
    correction: Option<Operand>,
    select_last_index: bool,
}

impl<'a> Checker<'a> {
    /// Evaluates the call of a reduction. `user_reducer` is the program's reducer with the count of statements that it
    /// sees, or `None` for a built-in.
    #[inline(never)]
    pub fn reduction(
        &mut self,
        call: &'a Call,
        user_reducer: Option<(&'a Reducer, usize)>,
        span: Span,
    ) -> Result<Evaluated> {
        let (outer, opened) = (self.context, self.open_indices(call.indices.as_deref().unwrap_or_default())?);
        if call.indices.is_some() {
            self.context = Context { is_index_form: true, in_index_reduction: true, ..outer };
        }
        // The mask goes first, so that a stage in a value can be guarded by one in the mask.
        let options = self.options(call)?;
        self.context.is_masked |= options.mask.is_some();
        let mut values = Vec::new();
        for argument in call.arguments.iter().filter(|argument| argument.name.is_none()) {
            values.push((self.evaluate_operand(&argument.value)?, argument.value.span));
        }
        self.context = outer;
        let axes = self.close_indices(opened)?;
        self.set_span(span);
        self.reduce(call, user_reducer, axes, values, &options)
    }

    #[inline(never)]
    fn options(&mut self, call: &'a Call) -> Result<Box<Options>> {
        let mut options = Box::<Options>::default();
        let mut given = Vec::new();
        for argument in &call.arguments {
            let Some(name) = &argument.name else { continue };
            let option = canonical_option(&name.text);
            if given.contains(&option) {
                self.set_span(name.span);
                return Err(self.error(Kind::Type, format!("`{}` is given `{option}` twice", call.name.text)));
            }
            given.push(option);
            self.option(&mut options, option, &argument.value)?;
        }
        Ok(options)
    }

    fn option(&mut self, options: &mut Options, name: &str, expr: &'a Expr) -> Result<()> {
        match (name, self.evaluate(expr)?) {
            ("axis" | "where", Evaluated::None) => {}
            ("axis", value) => options.axis = Some((value, expr.span)),
            ("keepdims", value) => options.keepdims = self.flag(&value)?,
            ("exclude", value) => options.excludes = self.flag(&value)?,
            ("select_last_index", value) => options.select_last_index = self.flag(&value)?,
            ("correction", Evaluated::Operand(size)) if size.follows_sizes && size.rank() == 0 => {
                options.correction = Some(size)
            }
            ("correction", value) => options.correction = Some(Operand::number(self.number(&value)?)),
            (_, value) => {
                let mask = self.operand(value)?;
                self.require_bool(&mask, "where=")?;
                options.mask = Some((mask, expr.span));
            }
        }
        Ok(())
    }

    #[inline(never)]
    fn reduce(
        &mut self,
        call: &Call,
        user_reducer: Option<(&'a Reducer, usize)>,
        axes: Vec<Var>,
        values: Vec<(Operand, Span)>,
        options: &Options,
    ) -> Result<Evaluated> {
        let name = &*call.name.text;
        if let (None, None, "max" | "min", [(a, _), (b, _)], 2) =
            (user_reducer, &call.indices, name, &values[..], call.arguments.len())
        {
            return self.extreme_of_two(name, a, b).map(Evaluated::from);
        }
        let expected = user_reducer.map_or(1, |(reducer, _)| reducer.parameters.len());
        if values.len() != expected {
            let noun = if expected == 1 { "value" } else { "values" };
            let error =
                self.error(Kind::Type, format!("`{name}` reduces {expected} {noun}, but is given {}", values.len()));
            return Err(if values.len() > expected { error.hint("options go by name, as in `axis=0`") } else { error });
        }
        let has_dim_option =
            call.arguments.iter().flat_map(|argument| &argument.name).any(|option| &*option.text == "dim");
        if user_reducer.is_none() && matches!(name, "var" | "std") && has_dim_option && options.correction.is_none() {
            return Err(self
                .error(Kind::Type, format!("with `dim=`, `{name}` needs `correction=`"))
                .hint("PyTorch's default is `correction=1`, and NumPy's `correction=0`"));
        }
        let span = self.current_span();
        let input = match call.indices {
            Some(_) => self.index_form_input(axes, values, options)?,
            None => self.whole_tensor_input(name, values, options)?,
        };
        self.set_span(span);
        match user_reducer {
            Some((reducer, visible_statements)) => self.apply_reducer(
                ReducerCall { visible_statements: Some(visible_statements), ..ReducerCall::new(name, reducer) },
                input,
            ),
            None => self.builtin_reduction(name, input, options),
        }
    }

    fn extreme_of_two(&mut self, name: &str, a: &Operand, b: &Operand) -> Result<Operand> {
        if let Some(tensor) = [a, b].into_iter().find(|operand| operand.rank() > 0) {
            return Err(self
                .error(Kind::Type, format!("`{name}(a, b)` takes single elements, not {}", tensor.describe()))
                .hint(format!("use `{name}imum(a, b)` to compare by element, or `{name}(X, axis=0)` to reduce")));
        }
        self.apply(if name == "max" { Op::Maximum } else { Op::Minimum }, &[a, b])
    }

    pub fn require_element(&self, operand: &Operand) -> Result<()> {
        if operand.rank() == 0 {
            return Ok(());
        }
        let error = self.error(Kind::Shape, format!("expected a single element, found {}", operand.describe()));
        Err(error.hint("in index form every tensor is subscripted in full"))
    }

    fn index_form_input(
        &mut self,
        axes: Vec<Var>,
        values: Vec<(Operand, Span)>,
        options: &Options,
    ) -> Result<ReductionInput> {
        for (operand, span) in values.iter().chain(&options.mask) {
            self.set_span(*span);
            self.require_element(operand)?;
        }
        let mask = options.mask.as_ref().map(|(mask, _)| self.element(mask));
        let values = values.into_iter().map(|(value, _)| Operand { index: None, ..value }).collect();
        Ok(ReductionInput { spatial: Vec::new(), axes, shape: Vec::new(), values, mask })
    }

    fn whole_tensor_input(
        &mut self,
        name: &str,
        values: Vec<(Operand, Span)>,
        options: &Options,
    ) -> Result<ReductionInput> {
        let full_shape = self.broadcast_shapes(&values.iter().map(|(value, _)| value).collect::<Vec<_>>())?;
        if self.context.is_indexed_definition && !full_shape.is_empty() {
            return Err(self
                .error(Kind::Shape, "in index form every tensor is subscripted in full".into())
                .hint(format!("write `{name}[k](X[k])`, or give this reduction a line of its own")));
        }
        let is_reduced = self.reduced_axes(full_shape.len(), options)?;
        let vars: Vec<Var> = full_shape.iter().map(|extent| self.unnamed_var(extent)).collect();
        let subscripts = |operand: &Operand| -> Vec<Index> {
            let start = full_shape.len() - operand.rank();
            let axes = operand.shape.iter().zip(start..);
            axes.map(|(extent, axis)| if *extent == full_shape[axis] { vars[axis].into() } else { 0.into() }).collect()
        };
        let mut input =
            ReductionInput { spatial: Vec::new(), axes: Vec::new(), shape: Vec::new(), values: Vec::new(), mask: None };
        if let Some((mask, span)) = &options.mask {
            self.set_span(*span);
            self.require_mask_shape(mask, &full_shape)?;
            input.mask = Some(self.read(mask, DType::Bool, subscripts(mask)));
        }
        for (value, span) in values {
            self.set_span(span);
            let is_number = value.is_literal() && value.rank() == 0;
            input.values.push(if is_number { value } else { self.view(&value, Vec::new(), subscripts(&value)) });
        }
        let result_axes: Vec<usize> =
            (0..full_shape.len()).filter(|&axis| !is_reduced[axis] || options.keepdims).collect();
        input.shape = result_axes
            .iter()
            .map(|&axis| if is_reduced[axis] { 1.into() } else { full_shape[axis].clone() })
            .collect();
        for (&axis, position) in result_axes.iter().zip(self.positions(&input.shape)) {
            input.spatial.push((if is_reduced[axis] { self.unnamed_var(&1.into()) } else { vars[axis] }, position));
        }
        input.axes = (0..full_shape.len()).filter(|&axis| is_reduced[axis]).map(|axis| vars[axis]).collect();
        Ok(input)
    }

    /// For each axis of an operand of this rank, whether it is reduced.
    fn reduced_axes(&mut self, rank: usize, options: &Options) -> Result<Vec<bool>> {
        let Some((axes, span)) = &options.axis else { return Ok(vec![true; rank]) };
        self.set_span(*span);
        let listed = self.distinct_axes(axes, rank)?;
        Ok((0..rank).map(|axis| listed.contains(&axis) != options.excludes).collect())
    }

    pub fn require_mask_shape(&self, mask: &Operand, shape: &[Extent]) -> Result<()> {
        let mut trailing = mask.shape.iter().rev().zip(shape.iter().rev());
        if mask.rank() > shape.len() || trailing.any(|(extent, full_extent)| *extent != 1 && extent != full_extent) {
            let message = format!("the condition {} does not broadcast to the operand's {shape:?}", mask.describe());
            return Err(self.error(Kind::Shape, message));
        }
        Ok(())
    }

    fn prelude_reducer_call(&self, name: &str, reducer: &str) -> Result<ReducerCall<'a>> {
        match self.prelude_body(reducer) {
            Some(Body::Reducer(reducer)) => Ok(ReducerCall::new(name, reducer)),
            _ => Err(self.error(Kind::Name, format!("`{name}` is not a reduction"))),
        }
    }

    pub fn constant(&mut self, value: Scalar) -> Operand {
        let element = self.graph.exprs.constant(value);
        self.formula(Vec::new(), element)
    }

    /// The sum of `matmul` and `einsum`, which does not widen integers.
    pub fn sum_without_widening(&mut self, input: ReductionInput, result: DType) -> Result<Operand> {
        let mut call = self.prelude_reducer_call("sum", "sum")?;
        call.settings.push(("zero", self.constant(Scalar::int(compute_dtype(result), 0))));
        let sums = self.apply_reducer(ReducerCall { result: Some(result), ..call }, input)?;
        self.operand(sums)
    }

    /// Whether the mask depends on a spatial axis that the value does not depend on, as in a scatter or a scan.
    fn may_be_one_pass(&self, input: &ReductionInput) -> bool {
        let (Some(mask), &Elements::Formula(value)) = (input.mask, &input.values[0].elements) else { return false };
        let mut spatial = self.open_vars.iter().chain(input.spatial.iter().map(|(var, _)| var));
        spatial.any(|&var| self.graph.exprs.uses(mask, var) && !self.graph.exprs.uses(value, var))
    }

    /// Applies the built-in reduction `name`.
    pub fn builtin_reduction(&mut self, name: &str, mut input: ReductionInput, options: &Options) -> Result<Evaluated> {
        let extents: Vec<Extent> = input.axes.iter().map(|&var| self.extent_of(var)).collect();
        let (count, is_masked) = (product(&extents), input.mask.is_some());
        self.require_valid_count(name, &count, is_masked)?;
        let (accumulator, result, float) = self.builtin_dtypes(name, &input, count.upper_bound());
        match name {
            "sum" | "mean" => self.note_exact_use(&input.values[0], "summed"),
            "max" | "min" | "argmax" | "argmin" => self.note_exact_use(&input.values[0], "compared"),
            _ => {}
        }
        // The author did not choose the accumulator's dtype, so an `f64` there must not widen a default float.
        input.values[0].provenance.float = None;
        input.values[0] = self.cast(&input.values[0], accumulator);

        let mut call = self.prelude_reducer_call(name, self.builtin_reducer(name, accumulator, is_masked, options))?;
        call.settings = self.builtin_settings(name, accumulator, &count, options);
        if gives_position(name) {
            let indices: Vec<Index> = input.axes.iter().map(|&var| var.into()).collect();
            let position =
                self.graph.exprs.index(if count == 0 { 0.into() } else { Index::flatten(&indices, &extents) });
            call.settings.push(("position", self.formula(Vec::new(), position)));
        }
        let call = ReducerCall {
            result: Some(result),
            takes_root: name == "std",
            step_needs_order: gives_position(name),
            correction: options.correction.as_ref().map(|given| self.read(given, DType::F64, Vec::new())),
            select_last_index: options.select_last_index,
            ..call
        };
        let reduced = self.apply_reducer(call, input)?;
        Ok(Operand { provenance: Provenance { float, ..Provenance::default() }, ..self.operand(reduced)? }.into())
    }

    fn require_valid_count(&mut self, name: &str, count: &Extent, is_masked: bool) -> Result<()> {
        let needs_element = matches!(name, "max" | "min" | "argmax" | "argmin");
        if needs_element && !is_masked && self.context.prelude_call.is_none() {
            let error = self.error(Kind::Shape, format!("`{name}` of no elements has no value"));
            self.refuse_if(
                vec![-count.clone()],
                count,
                error.hint("with `where=true`, an empty selection is allowed"),
            )?;
        }
        if gives_position(name) {
            let error = self.error(Kind::Limit, format!("`{name}` cannot count {VALUE} positions in i32"));
            self.refuse_if(vec![count.clone() - (1 << 31)], count, error)?;
        }
        Ok(())
    }

    /// The dtypes of the accumulator and of the result, and whether the result is a default float.
    fn builtin_dtypes(
        &mut self,
        name: &str,
        input: &ReductionInput,
        count: i64,
    ) -> (DType, DType, Option<DefaultFloat>) {
        let (mut dtype, mut float) = (input.values[0].concrete_dtype(), None);
        if dtypes(name, dtype, count).1 == DType::F32 {
            let float_dtype;
            (float_dtype, float) = self.float_view_type(&input.values[0]);
            if float_dtype == DType::F64 {
                dtype = DType::F64;
            }
        }
        let (accumulator, result) = dtypes(name, dtype, count);
        let is_long_variance =
            matches!(name, "var" | "std") && count > MAX_SHIFTED_COUNT && self.may_be_one_pass(input);
        (if is_long_variance { DType::F64 } else { accumulator }, result, float)
    }

    /// The name of the prelude's reducer that implements the built-in `name`.
    fn builtin_reducer<'n>(&self, name: &'n str, accumulator: DType, is_masked: bool, options: &Options) -> &'n str {
        match name {
            // The call is in a `def` of the prelude, and so in a softmax.
            "max" if self.context.prelude_call.is_some() => "max_of_numbers",
            "mean" if is_masked => "masked_mean",
            "var" | "std" if accumulator == DType::F64 => "running_var",
            "var" | "std" => "shifted_var",
            "argmax" | "argmin" if options.select_last_index => "last_best",
            "argmax" | "argmin" if is_masked => "masked_first_best",
            "argmax" | "argmin" => "first_best",
            _ => name,
        }
    }

    /// The values that the prelude's reducers see by name. `prelude.nest` describes them.
    fn builtin_settings(
        &mut self,
        name: &str,
        accumulator: DType,
        count: &Extent,
        options: &Options,
    ) -> Vec<(&'static str, Operand)> {
        let is_largest = matches!(name, "max" | "argmax");
        let worst = match (accumulator, is_largest) {
            (DType::Bool, _) => Scalar::bool(!is_largest),
            (_, true) => Scalar::float(accumulator, f64::NEG_INFINITY),
            (_, false) => Scalar::float(accumulator, f64::INFINITY),
        };
        let counter = if count.upper_bound() > i32::MAX.into() { DType::I64 } else { DType::I32 };
        vec![
            ("zero", self.constant(Scalar::int(accumulator, 0))),
            ("worst", self.constant(worst)),
            ("count", self.size_operand(count)),
            ("no_count", self.constant(Scalar::int(counter, 0))),
            ("largest", Operand::number(Scalar::bool(is_largest))),
            ("correction", options.correction.clone().unwrap_or(Operand::integer(0))),
        ]
    }
}

fn gives_position(name: &str) -> bool {
    matches!(name, "argmax" | "argmin")
}

/// The dtype that a built-in reduction of at most `count` elements accumulates in, and that of its result.
fn dtypes(name: &str, dtype: DType, count: i64) -> (DType, DType) {
    let float_dtype = match dtype {
        _ if dtype.is_float() => dtype,
        _ if dtype.bytes() >= 4 => DType::F64,
        _ => DType::F32,
    };
    match name {
        "sum" | "prod" if !dtype.is_float() => (DType::I64, DType::I64),
        "any" | "all" => (DType::Bool, DType::Bool),
        "argmax" | "argmin" => (compute_dtype(dtype), DType::I32),
        // Narrow integers add up exactly.
        "mean" if !dtype.is_float() && dtype.bytes() < 4 => {
            let fits = count.saturating_mul(dtype.range().hi + 1) <= i32::MAX.into();
            (if fits { DType::I32 } else { DType::I64 }, float_dtype)
        }
        "mean" | "var" | "std" | "logsumexp" => (compute_dtype(float_dtype), float_dtype),
        _ => (compute_dtype(dtype), dtype),
    }
}
