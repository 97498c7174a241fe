//! The statements that compute nothing: sizes, inputs with their sample data, and `schedule` blocks.

use rustc_hash::{FxHashMap, FxHashSet};

use super::builtins::{Builtin, Category};
use super::stages::{Purpose, StageBatch};
use super::value::{Elements, Evaluated, Operand};
use super::{Checker, Given};
use crate::diagnostic::{Diagnostic, Kind, Result, Span};
use crate::ir::{self, DType, Extent, Graph, Range, Role, Scalar, Size, Word};
use crate::support::sorting::Order;
use crate::support::spelling::nearest;
use crate::syntax::ast::{Argument, Expr, ExprKind, Input, Name, SizeDeclaration, Statement};

/// The sizes that the caller sets, directly or by the shapes of inputs.
type Sizes<'a> = FxHashMap<&'a str, i64>;

pub type Shapes<'a> = FxHashMap<&'a str, &'a [i64]>;

/// How an input's sample data is made.
pub enum Sample {
    Default,
    Uniform(Scalar, Scalar, Span),
    Normal(f64, f64),
    /// The one output of this graph, whose inputs are those declared earlier.
    Computed(Box<Graph>),
}

/// The default of a size that is given a plain number, not a formula.
pub fn default_size(value: &Expr) -> Option<i64> {
    if let ExprKind::Integer(default) = value.kind { Some(default) } else { None }
}

fn unknown(what: &str, name: &str, mut known: Vec<&str>) -> Diagnostic {
    known.order();
    let hint = match nearest(name, &mut known.iter().copied()) {
        Some(near) => format!("did you mean `{near}`?"),
        None if known.is_empty() => format!("it has no {what}s"),
        None => format!("its {what}s are `{}`", known[..known.len().min(20)].join("`, `")),
    };
    Diagnostic::new(Kind::Input, Span::NONE, format!("the program has no {what} `{name}`")).hint(hint)
}

/// The sizes and inputs that a caller may supply.
#[derive(Default)]
struct Declarations<'a> {
    /// Every size, with the span of its formula if it has one.
    sizes: FxHashMap<&'a str, Option<Span>>,
    /// Every input. A `+=` output is passed in too, but has no declaration.
    inputs: FxHashMap<&'a str, Option<&'a Input>>,
}

fn declarations(program: &[Statement]) -> Declarations<'_> {
    let mut declared = Declarations::default();
    let mut tensors = FxHashSet::default();
    for statement in program {
        match statement {
            Statement::Size(sizes) => {
                for SizeDeclaration { name, value, .. } in sizes {
                    declared.sizes.insert(&name.text, default_size(value).is_none().then_some(value.span));
                }
            }
            Statement::Input(input) => {
                for dimension in &input.dimensions {
                    if let ExprKind::Name(size) = &dimension.kind
                        && !tensors.contains(&**size)
                    {
                        declared.sizes.entry(size).or_insert(None);
                    }
                }
                tensors.insert(&*input.name.text);
                declared.inputs.insert(&input.name.text, Some(input));
            }
            Statement::Definition(definition) => {
                let names = definition.targets.iter().map(|target| &*target.name.text);
                tensors.extend(names.clone());
                declared.inputs.extend(names.filter(|_| definition.adds).map(|name| (name, None)));
            }
            _ => {}
        }
    }
    declared
}

/// The sizes that the caller sets. One that is given directly goes before one that follows from an input's shape.
pub fn given_sizes<'a>(program: &'a [Statement], given: Given<'a>) -> Result<Sizes<'a>> {
    let declared = declarations(program);
    let mut sizes = Sizes::default();
    for (name, value) in given.sizes {
        match declared.sizes.get(name.as_str()) {
            None => return Err(unknown("size", name, declared.sizes.keys().copied().collect())),
            Some(Some(formula)) => {
                let message = format!("the size `{name}` has a formula, so it cannot be set");
                return Err(Diagnostic::new(Kind::Shape, *formula, message));
            }
            Some(None) => sizes.insert(name, *value),
        };
    }
    infer_sizes(&declared, given, &mut sizes)?;
    Ok(sizes)
}

/// Adds the sizes that follow from the shapes of the inputs. The first input in the source to use a size sets it, so
/// a later one that disagrees gets the error.
fn infer_sizes<'a>(declared: &Declarations<'a>, given: Given<'a>, sizes: &mut Sizes<'a>) -> Result<()> {
    let mut shaped = Vec::new();
    for (name, shape) in given.shapes {
        let Some(input) = declared.inputs.get(name.as_str()) else {
            return Err(unknown("input", name, declared.inputs.keys().copied().collect()));
        };
        shaped.extend(input.map(|input| (input, shape)));
    }
    shaped.order_by(|(input, _)| input.name.span.start);
    for (input, shape) in shaped {
        if input.dimensions.len() != shape.len() {
            let (name, rank) = (&input.name.text, input.dimensions.len());
            let message = format!("`{name}` is declared with rank {rank}, but is given with shape {shape:?}");
            return Err(Diagnostic::new(Kind::Shape, input.name.span, message));
        }
        for (dimension, &extent) in input.dimensions.iter().zip(shape) {
            if let ExprKind::Name(size) = &dimension.kind
                && declared.sizes.get(&**size) == Some(&None)
            {
                sizes.entry(size).or_insert(extent);
            }
        }
    }
    Ok(())
}

pub fn scheduled_names(program: &[Statement]) -> FxHashSet<&str> {
    let mut names = FxHashSet::default();
    for statement in program {
        let Statement::Schedule(block) = statement else { continue };
        names.insert(&*block.stage.text);
        for argument in block.directives.iter().flat_map(|directive| &directive.arguments) {
            if let ExprKind::Name(name) = &argument.value.kind {
                names.insert(name);
            }
        }
    }
    names
}

fn word(name: &Name) -> Word {
    Word { text: name.text.to_string(), span: name.span }
}

impl<'a> Checker<'a> {
    pub fn size(&mut self, size: &'a SizeDeclaration, sizes: &Sizes, keeps_open: bool) -> Result<()> {
        let (name, default) = (&size.name, default_size(&size.value));
        let value = match (sizes.get(&*name.text), size.range.zip(default)) {
            (Some(given), Some(([lo, hi], _))) if !(lo..=hi).contains(given) => {
                let message = format!("the size `{}` is {given}, but its range is from {lo} to {hi}", name.text);
                return Err(Diagnostic::new(Kind::Shape, name.span, message));
            }
            (_, Some(([lo, hi], default))) if keeps_open => self.open_size(name, default, Range::new(lo, hi))?,
            (Some(&given), _) => given.into(),
            _ => self.evaluate_size(&size.value)?,
        };
        let operand = self.size_operand(&value);
        self.graph.exprs.size_formulas.push(value.clone());
        self.graph.sizes.push(Size { name: name.text.to_string(), value, is_formula: default.is_none() });
        self.define_global(name, operand);
        Ok(())
    }

    pub fn input(&mut self, input: &'a Input, sizes: &Sizes, shapes: &Shapes) -> Result<()> {
        for Expr { kind, span } in &input.dimensions {
            let ExprKind::Name(name) = kind else { continue };
            if self.globals.contains_key(&**name) {
                continue;
            }
            let Some(&value) = sizes.get(&**name) else {
                let hint = format!("pass `{}` or the size, or give it a default: `size {name} = 64`", input.name.text);
                return Err(Diagnostic::new(Kind::Input, *span, format!("the size `{name}` has no value")).hint(hint));
            };
            self.graph.sizes.push(Size { name: name.to_string(), value: value.into(), is_formula: false });
            let size = Operand { name: Some(name.clone()), ..Operand::integer(value) };
            self.globals.insert(name, (self.scope.visible_statements - 1, size.into()));
        }
        let mut shape = Vec::new();
        for dimension in &input.dimensions {
            let extent = self.evaluate_size(dimension)?;
            shape.push(self.extent(extent)?);
        }
        self.set_span(input.name.span);
        self.require_given_shape(&input.name, &shape, shapes).map_err(|mut error| {
            let given = shapes.get(&*input.name.text).copied().unwrap_or_default();
            let differing =
                input.dimensions.iter().zip(&shape).zip(given).find(|((_, declared), given)| *declared != *given);
            if let Some(((dimension, extent), _)) = differing {
                error.span = dimension.span;
                error.hint = dimension.as_name().map(|size| format!("`{}` is already {extent}", size.text));
            }
            error
        })?;
        let dtype = DType::from_name(&input.dtype.text).expect("the names are resolved");
        let tensor =
            self.add_tensor(input.name.text.to_string(), dtype, shape.clone(), Role::Input { fixed: input.fixed })?;
        self.define_global(&input.name, Operand::new(shape, dtype, Elements::Stored(tensor)));
        Ok(())
    }

    pub fn require_given_shape(&self, name: &Name, shape: &[Extent], shapes: &Shapes) -> Result<()> {
        match shapes.get(&*name.text) {
            Some(&given) if shape != given => {
                let message = format!("`{}` must have shape {shape:?}, but is given with shape {given:?}", name.text);
                Err(self.error(Kind::Shape, message))
            }
            _ => Ok(()),
        }
    }

    /// How to make sample data for the input at `position`, which must be the last statement checked.
    pub fn sample(mut self, position: usize) -> Result<Sample> {
        let Statement::Input(Input { name, sample: Some(expr), .. }) = &self.program[position] else {
            return Ok(Sample::Default);
        };
        let Some((_, Evaluated::Operand(input))) = self.globals.remove(&*name.text) else { return Ok(Sample::Default) };
        self.batch = StageBatch::new(&name.text);
        self.set_span(expr.span);
        if let ExprKind::Call(call) = &expr.kind
            && let Some(builtin) = Builtin::find(&call.name.text).filter(|found| found.category == Category::Sample)
            && self.body(builtin.name).is_none()
        {
            let arguments = self.builtin_arguments(call, builtin, expr.span)?;
            let [a, b] = [0, 1].map(|at| self.argument(&arguments, at, |checker, value| checker.number(value)));
            return Ok(match builtin.name {
                "uniform" => Sample::Uniform(a?, b?, expr.span),
                _ => Sample::Normal(a?.as_f64(), b?.as_f64()),
            });
        }
        for earlier in self.graph.tensors.iter_mut().filter(|tensor| tensor.role == Role::Output { adds: false }) {
            earlier.role = Role::Temporary;
        }
        let value = self.until_floats_settle(&name.text, |this| {
            let value = this.evaluate_operand(expr)?;
            Ok(Operand { name: value.name.clone(), ..this.cast(&value, input.dtype) })
        })?;
        let value = self.expand(&value, &input.shape)?;
        let (vars, results) = (self.position_vars(&input.shape), vec![self.element(&value)]);
        let tensor = self.add_tensor(name.text.to_string(), input.dtype, input.shape, Role::Output { adds: false })?;
        self.add_pending_stage(Purpose::Defines(vec![tensor]), vars, results, None)?;
        self.finish_statement()?;
        Ok(Sample::Computed(Box::new(self.graph)))
    }

    /// Copies the `schedule` blocks into the graph, with their arguments evaluated.
    pub fn blocks(&mut self) -> Result<()> {
        for statement in self.program {
            let Statement::Schedule(block) = statement else { continue };
            let mut calls = Vec::new();
            for directive in &block.directives {
                let arguments = directive.arguments.iter().map(|argument| self.directive_argument(argument));
                let arguments = arguments.collect::<Result<_>>()?;
                calls.push(ir::Call { name: word(&directive.name), arguments, span: directive.span });
            }
            self.graph.blocks.push(ir::WrittenBlock { stage: word(&block.stage), calls });
        }
        Ok(())
    }

    /// Records every way to read an argument. Only the directive knows whether `T` means a loop, a stage or a size.
    fn directive_argument(&mut self, Argument { name, value }: &'a Argument) -> Result<ir::Argument> {
        let mut argument =
            ir::Argument { option: name.as_ref().map(word), span: value.span, ..ir::Argument::default() };
        let meaning = match &value.kind {
            ExprKind::Name(name) => {
                argument.name = Some(name.to_string());
                self.globals.get(&**name).map_or(Evaluated::None, |(_, meaning)| meaning.clone())
            }
            _ => self.evaluate(value)?,
        };
        match meaning {
            Evaluated::Text(text) => argument.string = Some(text.to_string()),
            // A schedule changes no result, so it can take an open size at its default.
            meaning => argument.number = self.size_expression(&meaning).ok().map(|size| size.pinned().constant()),
        }
        Ok(argument)
    }
}
