//! Calls of reductions, in both forms, and the choice of a built-in's reducer and dtypes.

use super::builtins::usual_spelling;
use super::convert::working;
use super::reducer::Plan;
use super::value::{Elements, Operand, Provenance, Value};
use super::{Body, Checker, Place};
use crate::diagnostic::{Kind, Result, Span};
use crate::ir::{DType, ExprId, Index, Op, Scalar, Var, element_count};
use crate::syntax::ast::{Call, Expr, Reducer};

/// The most elements that `shifted_var` takes in one run. If the first is an outlier, its error grows with the square of
/// their count, and is then 1e-7.
const LONGEST_SHIFTED_RUN: i64 = 1 << 16;

/// What a reducer is run over.
pub struct Fold {
    /// The variables that stay, each with its value at the positions of `shape`.
    pub kept: Vec<(Var, Index)>,
    pub axes: Vec<Var>,
    pub shape: Vec<i64>,
    /// Single elements, in terms of those variables.
    pub values: Vec<Operand>,
    pub mask: Option<ExprId>,
}

#[derive(Default)]
pub struct Options {
    axis: Option<(Value, Span)>,
    keeps_axes: bool,
    excludes: bool,
    mask: Option<(Operand, Span)>,
    correction: Option<Scalar>,
    takes_last: bool,
}

impl<'a> Checker<'a> {
    /// `own` is the program's reducer with its horizon, if the call is not of a built-in.
    #[inline(never)]
    pub fn reduction(&mut self, call: &'a Call, own: Option<(&'a Reducer, usize)>, span: Span) -> Result<Value> {
        let (outer, opened) = (self.place, self.open_indices(call.indices.as_deref().unwrap_or_default())?);
        if call.indices.is_some() {
            self.place = Place { is_index_form: true, in_index_reduction: true, ..outer };
        }
        // The mask goes first, so that a stage in a value can be guarded by one in the mask.
        let options = self.options(call)?;
        self.place.is_masked |= options.mask.is_some();
        let mut values = Vec::new();
        for argument in call.arguments.iter().filter(|argument| argument.name.is_none()) {
            values.push((self.evaluate_operand(&argument.value)?, argument.value.span));
        }
        self.place = outer;
        let axes = self.close_indices(opened)?;
        self.at(span);
        self.reduce(call, own, axes, values, &options)
    }

    #[inline(never)]
    fn options(&mut self, call: &'a Call) -> Result<Box<Options>> {
        let mut options = Box::<Options>::default();
        let mut given = Vec::new();
        for argument in &call.arguments {
            let Some(name) = &argument.name else { continue };
            let option = usual_spelling(&name.text);
            if given.contains(&option) {
                self.at(name.span);
                return Err(self.error(Kind::Type, format!("`{}` is given `{option}` twice", call.name.text)));
            }
            given.push(option);
            self.option(&mut options, option, &argument.value)?;
        }
        Ok(options)
    }

    fn option(&mut self, options: &mut Options, name: &str, expr: &'a Expr) -> Result<()> {
        match (name, self.evaluate(expr)?) {
            ("axis" | "where", Value::None) => {}
            ("axis", value) => options.axis = Some((value, expr.span)),
            ("keepdims", value) => options.keeps_axes = self.flag(&value)?,
            ("exclude", value) => options.excludes = self.flag(&value)?,
            ("select_last_index", value) => options.takes_last = self.flag(&value)?,
            ("correction", value) => options.correction = Some(self.number(&value)?),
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
        own: Option<(&'a Reducer, usize)>,
        axes: Vec<Var>,
        values: Vec<(Operand, Span)>,
        options: &Options,
    ) -> Result<Value> {
        let name = &*call.name.text;
        if let (None, None, "max" | "min", [(a, _), (b, _)], 2) =
            (own, &call.indices, name, &values[..], call.arguments.len())
        {
            return self.extreme_of_two(name, a, b).map(Value::from);
        }
        let expected = own.map_or(1, |(reducer, _)| reducer.parameters.len());
        if values.len() != expected {
            let noun = if expected == 1 { "value" } else { "values" };
            let error =
                self.error(Kind::Type, format!("`{name}` reduces {expected} {noun}, but is given {}", values.len()));
            return Err(if values.len() > expected { error.hint("options go by name, as in `axis=0`") } else { error });
        }
        let says_dim = call.arguments.iter().flat_map(|argument| &argument.name).any(|option| &*option.text == "dim");
        if own.is_none() && matches!(name, "var" | "std") && says_dim && options.correction.is_none() {
            return Err(self
                .error(Kind::Type, format!("with `dim=`, `{name}` needs `correction=`"))
                .hint("PyTorch's default is `correction=1`, and NumPy's `correction=0`"));
        }
        let span = self.here();
        let fold = match call.indices {
            Some(_) => self.index_fold(axes, values, options)?,
            None => self.tensor_fold(name, values, options)?,
        };
        self.at(span);
        match own {
            Some((reducer, horizon)) => self.fold(Plan { horizon: Some(horizon), ..Plan::new(name, reducer) }, fold),
            None => self.builtin_fold(name, fold, options),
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

    fn index_fold(&mut self, axes: Vec<Var>, values: Vec<(Operand, Span)>, options: &Options) -> Result<Fold> {
        for (operand, span) in values.iter().chain(&options.mask) {
            self.at(*span);
            self.require_element(operand)?;
        }
        let mask = options.mask.as_ref().map(|(mask, _)| self.element(mask));
        let values = values.into_iter().map(|(value, _)| Operand { index: None, ..value }).collect();
        Ok(Fold { kept: Vec::new(), axes, shape: Vec::new(), values, mask })
    }

    fn tensor_fold(&mut self, name: &str, values: Vec<(Operand, Span)>, options: &Options) -> Result<Fold> {
        let whole = self.broadcast_shapes(&values.iter().map(|(value, _)| value).collect::<Vec<_>>())?;
        if self.place.is_indexed_definition && !whole.is_empty() {
            return Err(self
                .error(Kind::Shape, "in index form every tensor is subscripted in full".into())
                .hint(format!("write `{name}[k](X[k])`, or give this reduction a line of its own")));
        }
        let mut is_reduced = vec![true; whole.len()];
        if let Some((axes, span)) = &options.axis {
            self.at(*span);
            let listed = self.distinct_axes(axes, whole.len())?;
            is_reduced = (0..whole.len()).map(|axis| listed.contains(&axis) != options.excludes).collect();
        }
        let vars: Vec<Var> = whole.iter().map(|&extent| self.unnamed_var(extent)).collect();
        let subscripts = |operand: &Operand| -> Vec<Index> {
            let start = whole.len() - operand.rank();
            let axes = operand.shape.iter().zip(start..);
            axes.map(|(&extent, axis)| if extent == whole[axis] { vars[axis].into() } else { 0.into() }).collect()
        };
        let mut fold = Fold { kept: Vec::new(), axes: Vec::new(), shape: Vec::new(), values: Vec::new(), mask: None };
        if let Some((mask, span)) = &options.mask {
            self.at(*span);
            let ends = mask.shape.iter().rev().zip(whole.iter().rev());
            if mask.rank() > whole.len() || ends.into_iter().any(|(&own, &joint)| own != 1 && own != joint) {
                let message =
                    format!("the condition {} does not broadcast to the operand's {whole:?}", mask.describe());
                return Err(self.error(Kind::Shape, message));
            }
            fold.mask = Some(self.read(mask, DType::Bool, subscripts(mask)));
        }
        for (value, span) in values {
            self.at(span);
            let is_number = value.as_number().is_some();
            fold.values.push(if is_number { value } else { self.view(&value, Vec::new(), subscripts(&value)) });
        }
        let stays: Vec<usize> = (0..whole.len()).filter(|&axis| !is_reduced[axis] || options.keeps_axes).collect();
        fold.shape = stays.iter().map(|&axis| if is_reduced[axis] { 1 } else { whole[axis] }).collect();
        for (&axis, position) in stays.iter().zip(self.positions(&fold.shape)) {
            fold.kept.push((if is_reduced[axis] { self.unnamed_var(1) } else { vars[axis] }, position));
        }
        fold.axes = (0..whole.len()).filter(|&axis| is_reduced[axis]).map(|axis| vars[axis]).collect();
        Ok(fold)
    }

    fn prelude_plan(&self, name: &str, reducer: &str) -> Result<Plan<'a>> {
        match self.prelude_body(reducer) {
            Some(Body::Reducer(reducer)) => Ok(Plan::new(name, reducer)),
            _ => Err(self.error(Kind::Name, format!("`{name}` is not a reduction"))),
        }
    }

    pub fn constant(&mut self, value: Scalar) -> Operand {
        let element = self.graph.exprs.constant(value);
        self.formula(Vec::new(), element)
    }

    /// The sum of `matmul` and `einsum`, which does not widen integers.
    pub fn sum_in_own_dtype(&mut self, fold: Fold, result: DType) -> Result<Operand> {
        let mut plan = self.prelude_plan("sum", "sum")?;
        plan.settings.push(("zero", self.constant(Scalar::int(working(result), 0))));
        let sums = self.fold(Plan { result: Some(result), ..plan }, fold)?;
        self.operand(sums)
    }

    /// Whether its mask depends on a kept index and its value does not, as in a scatter or a scan.
    fn may_be_one_pass(&self, fold: &Fold) -> bool {
        let (Some(mask), &Elements::Formula(value)) = (fold.mask, &fold.values[0].elements) else { return false };
        let mut kept = self.open.iter().chain(fold.kept.iter().map(|(var, _)| var));
        kept.any(|&var| self.graph.exprs.uses(mask, var) && !self.graph.exprs.uses(value, var))
    }

    pub fn builtin_fold(&mut self, name: &str, mut fold: Fold, options: &Options) -> Result<Value> {
        let extents: Vec<i64> = fold.axes.iter().map(|&var| self.extent_of(var)).collect();
        let (count, is_masked, mut dtype) = (element_count(&extents), fold.mask.is_some(), fold.values[0].own_dtype());
        let (is_position, is_largest) = (name.starts_with("arg"), name.ends_with("max"));
        if count == 0 && !is_masked && self.place.site.is_none() && (is_largest || name.ends_with("min")) {
            let error = self.error(Kind::Shape, format!("`{name}` of no elements has no value"));
            return Err(error.hint("with `where=true`, an empty selection is allowed"));
        }
        if is_position && count > i32::MAX.into() {
            return Err(self.error(Kind::Limit, format!("`{name}` cannot count {count} positions in i32")));
        }
        let mut float = None;
        if dtypes(name, dtype, count).1 == DType::F32 {
            let real;
            (real, float) = self.viewed_as_float(&fold.values[0]);
            dtype = if real == DType::F64 { real } else { dtype };
        }
        let (mut accumulator, result) = dtypes(name, dtype, count);
        if matches!(name, "var" | "std") && count > LONGEST_SHIFTED_RUN && self.may_be_one_pass(&fold) {
            accumulator = DType::F64;
        }
        let reducer = match name {
            // The call is in a def of the prelude, and so in a softmax.
            "max" if self.place.site.is_some() => "max_of_numbers",
            "mean" if is_masked => "masked_mean",
            "var" | "std" if accumulator == DType::F64 => "running_var",
            "var" | "std" => "shifted_var",
            _ if is_position && options.takes_last => "last_best",
            _ if is_position && is_masked => "masked_first_best",
            _ if is_position => "first_best",
            _ => name,
        };
        match name {
            "sum" | "mean" => self.needs_whole(&fold.values[0], "summed"),
            "max" | "min" | "argmax" | "argmin" => self.needs_whole(&fold.values[0], "compared"),
            _ => {}
        }
        // The dtype to accumulate in is no choice of the author's, and so no meeting with `f64`.
        fold.values[0].provenance.float = None;
        fold.values[0] = self.cast(&fold.values[0], accumulator);

        let worst = match (accumulator, is_largest) {
            (DType::Bool, _) => Scalar::bool(!is_largest),
            (_, true) => Scalar::float(accumulator, f64::NEG_INFINITY),
            (_, false) => Scalar::float(accumulator, f64::INFINITY),
        };
        let counter = if count > i32::MAX.into() { DType::I64 } else { DType::I32 };
        let mut plan = self.prelude_plan(name, reducer)?;
        plan.settings = vec![
            ("zero", self.constant(Scalar::int(accumulator, 0))),
            ("worst", self.constant(worst)),
            ("count", Operand::integer(count)),
            ("no_count", self.constant(Scalar::int(counter, 0))),
            ("largest", Operand::number(Scalar::bool(is_largest))),
            ("correction", options.correction.map_or(Operand::integer(0), Operand::number)),
        ];
        if is_position {
            let places: Vec<Index> = fold.axes.iter().map(|&var| var.into()).collect();
            let position =
                self.graph.exprs.index(if count == 0 { 0.into() } else { Index::flatten(&places, &extents) });
            plan.settings.push(("position", self.formula(Vec::new(), position)));
        }
        let plan = Plan { result: Some(result), takes_root: name == "std", step_needs_order: is_position, ..plan };
        let reduced = self.fold(plan, fold)?;
        Ok(Operand { provenance: Provenance { float, ..Provenance::default() }, ..self.operand(reduced)? }.into())
    }
}

/// The dtype that a built-in reduction of `count` elements accumulates in, and that of its result.
fn dtypes(name: &str, dtype: DType, count: i64) -> (DType, DType) {
    let real = match dtype {
        _ if dtype.is_float() => dtype,
        _ if dtype.bytes() >= 4 => DType::F64,
        _ => DType::F32,
    };
    match name {
        "sum" | "prod" if !dtype.is_float() => (DType::I64, DType::I64),
        "any" | "all" => (DType::Bool, DType::Bool),
        "argmax" | "argmin" => (working(dtype), DType::I32),
        // Narrow integers add up exactly.
        "mean" if !dtype.is_float() && dtype.bytes() < 4 => {
            let fits = count.saturating_mul(dtype.range().hi + 1) <= i32::MAX.into();
            (if fits { DType::I32 } else { DType::I64 }, real)
        }
        "mean" | "var" | "std" | "logsumexp" => (working(real), real),
        _ => (working(dtype), dtype),
    }
}
