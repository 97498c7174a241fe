//! A program before its sizes are known: the way into the front end.

mod sample;

use rustc_hash::FxHashSet;

use crate::check::{self, Given};
use crate::diagnostic::{Diagnostic, Result, Span};
use crate::ir::{DType, Graph};
use crate::syntax;
use crate::syntax::ast::Statement;

/// A program that is parsed, with its names resolved.
#[derive(Debug)]
pub struct Program {
    pub(crate) statements: Vec<Statement>,
    inputs: Vec<Input>,
    sizes: Vec<Size>,
    warnings: Vec<Diagnostic>,
}

/// A tensor that the caller passes.
#[derive(Clone, Debug, PartialEq)]
pub struct Input {
    pub name: String,
    /// `None` for a `+=` output, whose dtype and shape follow from its right side.
    pub dtype: Option<DType>,
    /// `None` for a `+=` output.
    pub dimensions: Option<Vec<Dimension>>,
    pub fixed: bool,
    pub span: Span,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Dimension {
    /// A size alone, which the real input sets.
    Size(String),
    Number(i64),
    Formula,
}

/// A size that the caller may set.
#[derive(Clone, Debug, PartialEq)]
pub struct Size {
    pub name: String,
    /// Its default, with the place of that number.
    pub default: Option<(i64, Span)>,
}

impl Program {
    /// Checks syntax and names. It gives every error found, first one first.
    pub fn parse(source: &str) -> Result<Program, Vec<Diagnostic>> {
        let statements = syntax::parse(source)?;
        let warnings = check::resolve(&statements)?;
        let (inputs, sizes) = declarations(&statements);
        Ok(Program { statements, inputs, sizes, warnings })
    }

    /// The inputs and the `+=` outputs, in source order.
    pub fn inputs(&self) -> &[Input] {
        &self.inputs
    }

    /// The sizes that are no formulas, in source order.
    pub fn sizes(&self) -> &[Size] {
        &self.sizes
    }

    pub fn warnings(&self) -> &[Diagnostic] {
        &self.warnings
    }

    /// Settles all types and shapes. `shapes` has those of the real inputs that are known.
    pub fn check(&self, sizes: &[(String, i64)], shapes: &[(String, Vec<i64>)]) -> Result<Graph> {
        let graph = check::check(&self.statements, Given { sizes, shapes })?;
        Ok(Graph { warnings: self.warnings.clone(), ..graph })
    }
}

fn declarations(statements: &[Statement]) -> (Vec<Input>, Vec<Size>) {
    let (mut inputs, mut sizes) = (Vec::new(), Vec::new());
    // The names that are taken by something other than a size that can be set, and by those.
    let (mut others, mut settable) = (FxHashSet::default(), FxHashSet::default());
    for statement in statements {
        match statement {
            Statement::Size(list) => {
                for size in list {
                    let default = check::default_size(&size.value).map(|value| (value, size.value.span));
                    if default.is_some() {
                        sizes.push(Size { name: size.name.text.to_string(), default });
                    }
                    if default.is_some() { &mut settable } else { &mut others }.insert(size.name.text.clone());
                }
            }
            Statement::Input(input) => {
                let mut dimensions = Vec::new();
                for dimension in &input.dimensions {
                    let size = dimension.as_name().map(|name| name.text).filter(|name| !others.contains(name));
                    if let Some(name) = size.as_ref().filter(|&name| settable.insert(name.clone())) {
                        sizes.push(Size { name: name.to_string(), default: None });
                    }
                    let otherwise = check::default_size(dimension).map_or(Dimension::Formula, Dimension::Number);
                    dimensions.push(size.map_or(otherwise, |name| Dimension::Size(name.to_string())));
                }
                others.insert(input.name.text.clone());
                let (name, dtype) = (input.name.text.to_string(), DType::from_name(&input.dtype.text));
                inputs.push(Input {
                    name,
                    dtype,
                    dimensions: Some(dimensions),
                    fixed: input.fixed,
                    span: input.name.span,
                });
            }
            Statement::Definition(definition) => {
                for name in definition.targets.iter().map(|target| &target.name) {
                    others.insert(name.text.clone());
                    if definition.adds {
                        let (name, span) = (name.text.to_string(), name.span);
                        inputs.push(Input { name, dtype: None, dimensions: None, fixed: false, span });
                    }
                }
            }
            _ => {}
        }
    }
    (inputs, sizes)
}
