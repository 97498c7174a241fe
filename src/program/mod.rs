//! A program before its sizes are known: the way into the front end.

mod sample;

use rustc_hash::FxHashSet;

use crate::check::{self, Given};
use crate::diagnostic::{Diagnostic, Kind, Result, Span};
use crate::ir::{DType, Graph, Range};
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
    /// The values that it can take, if it is open.
    pub range: Option<Range>,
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

    /// Settles all types and shapes, with every size fixed, those that have a range too. `shapes` has those of the real
    /// inputs that are known. This graph says what a kernel must give at these sizes, or this error why it must fail.
    pub fn check(&self, sizes: &[(String, i64)], shapes: &[(String, Vec<i64>)]) -> Result<Graph> {
        self.graph(Given { sizes, shapes, keeps_open: false })
    }

    /// The graph to compile, given one that [`Program::check`] made. It is the same, but for the sizes that have a
    /// range, which are open and stand at their defaults.
    pub fn opened(&self, fixed: Graph) -> Result<Graph> {
        let ranges: Vec<&Size> = self.sizes.iter().filter(|size| size.range.is_some()).collect();
        let Some(first) = ranges.first() else { return Ok(fixed) };
        let mut sizes = settable_sizes(&fixed);
        sizes.retain(|(name, _)| ranges.iter().all(|open| open.name != *name));
        self.graph(Given { sizes: &sizes, shapes: &[], keeps_open: true }).map_err(|mut error| {
            // The program is right at these sizes, so whatever is wrong now is wrong only at others.
            error.kind = if error.kind == Kind::Limit { Kind::Limit } else { Kind::Shape };
            let words = || error.message.split(|character: char| !character.is_alphanumeric() && character != '_');
            let size = ranges.iter().find(|size| words().any(|word| word == size.name)).unwrap_or(first);
            let span = size.default.map_or(Span::NONE, |(_, span)| span);
            error.label(span, "with an open size, the program must hold for every value in the range")
        })
    }

    fn graph(&self, given: Given) -> Result<Graph> {
        Ok(Graph { warnings: self.warnings.clone(), ..check::check(&self.statements, given)? })
    }
}

/// The present values of the sizes that are no formulas.
pub fn settable_sizes(graph: &Graph) -> Vec<(String, i64)> {
    let settable = graph.sizes.iter().filter(|size| !size.is_formula);
    settable.map(|size| (size.name.clone(), size.value.pinned().constant())).collect()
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
                        let range = size.range.map(|[lo, hi]| Range::new(lo, hi));
                        sizes.push(Size { name: size.name.text.to_string(), default, range });
                    }
                    if default.is_some() { &mut settable } else { &mut others }.insert(size.name.text.clone());
                }
            }
            Statement::Input(input) => {
                let mut dimensions = Vec::new();
                for dimension in &input.dimensions {
                    let size = dimension.as_name().map(|name| name.text).filter(|name| !others.contains(name));
                    if let Some(name) = size.as_ref().filter(|&name| settable.insert(name.clone())) {
                        sizes.push(Size { name: name.to_string(), default: None, range: None });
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
