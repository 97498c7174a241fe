//! What an expression evaluates to, and conversions of that to the integers, flags and axes that built-ins take.

use std::rc::Rc;

use super::Checker;
use super::default_float::DefaultFloat;
use super::wrapping::Wrap;
use crate::diagnostic::{Diagnostic, Kind, Result, Span};
use crate::ir::{DType, ExprId, Extent, Scalar, TensorId, Var, product};

/// The result of evaluating an expression.
#[derive(Clone)]
pub enum Evaluated {
    Operand(Operand),
    /// A list that is not a rectangular table of weak numbers. Such a table is an operand.
    List(Rc<[Evaluated]>),
    /// The results of a `def` or a reducer that has several.
    Results(Rc<[Evaluated]>),
    /// The results of `chunk`. Unlike `Results`, they never share a stage.
    Pieces(Rc<[Evaluated]>),
    Text(Rc<str>),
    None,
}

/// A tensor of any rank, a number included.
#[derive(Clone)]
pub struct Operand {
    pub shape: Vec<Extent>,
    /// For a weak value, the dtype in which the checker computes it: `bool`, `i64` or `f64`.
    pub dtype: DType,
    pub is_weak: bool,
    /// Whether it is a formula of open sizes that would be a weak number, or a list of them, if the sizes were fixed.
    pub follows_sizes: bool,
    pub elements: Elements,
    /// The name that error messages call it by.
    pub name: Option<Rc<str>>,
    /// The index variable, if the operand is nothing but that index.
    pub index: Option<Var>,
    pub provenance: Provenance,
}

/// How a value was computed, where that limits what may be done with it. An explicit cast clears this, since it says
/// what the author wants.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Provenance {
    /// Set if it may have wrapped around.
    pub wrap: Option<Wrap>,
    /// Whether it is computed only from indices and weak values.
    pub is_of_indices: bool,
    /// Set if it is `f32` only by default, because none of its parts has a float dtype.
    pub float: Option<DefaultFloat>,
}

impl Provenance {
    /// The provenance of the value after it has been given the name at `span`.
    pub fn named(self, span: Span) -> Provenance {
        Provenance { float: self.float.and_then(|float| float.named(span)), ..self }
    }
}

#[derive(Clone)]
pub enum Elements {
    /// Weak numbers, row-major.
    Known(Rc<[Scalar]>),
    Stored(TensorId),
    /// The element at [`Checker::positions`] of the shape. It may use open indices too.
    Formula(ExprId),
}

impl From<Operand> for Evaluated {
    fn from(operand: Operand) -> Evaluated {
        Evaluated::Operand(operand)
    }
}

impl Operand {
    pub fn new(shape: Vec<Extent>, dtype: DType, elements: Elements) -> Operand {
        let is_weak = matches!(elements, Elements::Known(_));
        Operand {
            shape,
            dtype,
            is_weak,
            follows_sizes: false,
            elements,
            name: None,
            index: None,
            provenance: Provenance::default(),
        }
    }

    pub fn number(value: Scalar) -> Operand {
        Operand::new(Vec::new(), value.dtype(), Elements::Known(Rc::new([value])))
    }

    pub fn integer(value: i64) -> Operand {
        Operand::number(Scalar::int(DType::I64, value))
    }

    pub fn integers(values: &[i64]) -> Operand {
        let numbers = values.iter().map(|&value| Scalar::int(DType::I64, value));
        Operand::new(vec![(values.len() as i64).into()], DType::I64, Elements::Known(numbers.collect()))
    }

    /// Whether it is made of nothing but literals and sizes. Such a value stays weak when it is given a name.
    pub fn is_literal(&self) -> bool {
        self.follows_sizes || self.known().is_some()
    }

    pub fn known(&self) -> Option<&[Scalar]> {
        if let Elements::Known(numbers) = &self.elements { Some(numbers) } else { None }
    }

    pub fn as_number(&self) -> Option<Scalar> {
        self.known().filter(|_| self.shape.is_empty()).map(|numbers| numbers[0])
    }

    pub fn rank(&self) -> usize {
        self.shape.len()
    }

    /// The dtype that it gets when there is no other operand to adapt to. A weak float becomes `f32`.
    pub fn concrete_dtype(&self) -> DType {
        if self.is_weak && self.dtype.is_float() { DType::F32 } else { self.dtype }
    }

    pub fn describe(&self) -> String {
        let kind = match self.dtype {
            DType::I64 if self.is_weak => "an integer",
            DType::F64 if self.is_weak => "a float",
            dtype => dtype.name(),
        };
        let kind = if self.shape.is_empty() {
            kind.into()
        } else {
            format!("{}{:?}", self.concrete_dtype().name(), self.shape)
        };
        self.name.as_ref().map_or(kind.clone(), |name| format!("`{name}` ({kind})"))
    }
}

impl Evaluated {
    pub fn describe(&self) -> String {
        match self {
            Evaluated::Operand(operand) => operand.describe(),
            Evaluated::List(_) => "a list".into(),
            Evaluated::Results(items) | Evaluated::Pieces(items) => format!("{} results", items.len()),
            Evaluated::Text(_) => "a string".into(),
            Evaluated::None => "`None`".into(),
        }
    }
}

impl Checker<'_> {
    pub fn formula(&self, shape: Vec<Extent>, element: ExprId) -> Operand {
        Operand::new(shape, self.graph.exprs.dtype(element), Elements::Formula(element))
    }

    pub fn mismatch(&self, expected: &str, found: &Evaluated) -> Diagnostic {
        self.error(Kind::Type, format!("expected {expected}, found {}", found.describe()))
    }

    pub fn operand(&mut self, value: Evaluated) -> Result<Operand> {
        match value {
            Evaluated::Operand(operand) => Ok(operand),
            Evaluated::List(_) => {
                let items = self.operands(value)?;
                if items.iter().all(Operand::is_literal) { self.weak_list(&items) } else { self.stack(&items, 0) }
            }
            Evaluated::Results(_) | Evaluated::Pieces(_) => {
                Err(self.mismatch("one tensor", &value).hint("give each a name first: `a, b = ...`"))
            }
            _ => Err(self.mismatch("a tensor or a number", &value)),
        }
    }

    /// The items of a list.
    pub fn operands(&mut self, value: Evaluated) -> Result<Vec<Operand>> {
        match &value {
            Evaluated::List(items) | Evaluated::Results(items) | Evaluated::Pieces(items) => {
                items.iter().map(|item| self.operand(item.clone())).collect()
            }
            Evaluated::Operand(Operand { shape, dtype, elements: Elements::Known(numbers), .. })
                if !shape.is_empty() =>
            {
                let length = product(&shape[1..]).value() as usize;
                let rows =
                    (0..shape[0].value() as usize).map(|row| Elements::Known(numbers[row * length..][..length].into()));
                Ok(rows.map(|row| Operand::new(shape[1..].to_vec(), *dtype, row)).collect())
            }
            _ => Err(self.mismatch("a list of tensors", &value)),
        }
    }

    fn depends_on_open_size(&self) -> Diagnostic {
        let error = self.error(Kind::Shape, "this must be known when the program is compiled".into());
        error.hint("it depends on an open size: write a number, or a size that has no range")
    }

    /// Reads an integer that is known at compile time.
    pub fn integer(&self, value: &Evaluated) -> Result<i64> {
        if let Evaluated::Operand(operand) = value {
            if let Some(number) = operand.as_number().filter(|number| number.dtype() == DType::I64) {
                return Ok(number.as_i64());
            }
            if operand.follows_sizes {
                return Err(self.depends_on_open_size());
            }
            if let (Elements::Formula(element), true) = (&operand.elements, operand.is_weak)
                && self.graph.exprs.may_fault(*element)
            {
                return Err(self.error(Kind::Runtime, "integer division by zero in a size".into()));
            }
        }
        let error = self.mismatch("an integer made of literals and sizes", value);
        Err(match value {
            Evaluated::Operand(operand) if operand.as_number().is_some() => error.hint("`//` divides integers"),
            Evaluated::Operand(operand) if operand.rank() == 0 && operand.dtype.is_integer() => {
                error.hint("a shape cannot depend on data; a reduction can stop early with `where=k < n`")
            }
            _ => error,
        })
    }

    /// Reads a list of integers that are known at compile time, or a single one.
    pub fn integers(&self, value: &Evaluated) -> Result<Vec<i64>> {
        match value {
            Evaluated::Operand(Operand { shape, dtype, elements: Elements::Known(numbers), .. })
                if shape.len() <= 1 && (*dtype == DType::I64 || numbers.is_empty()) =>
            {
                Ok(numbers.iter().map(|number| number.as_i64()).collect())
            }
            Evaluated::List(items) => items.iter().map(|item| self.integer(item)).collect(),
            _ => Err(self.mismatch("a list of integers made of literals and sizes", value)),
        }
    }

    pub fn number(&self, value: &Evaluated) -> Result<Scalar> {
        let number = match value {
            Evaluated::Operand(operand) if operand.follows_sizes => return Err(self.depends_on_open_size()),
            Evaluated::Operand(operand) => operand.as_number(),
            _ => None,
        };
        number.ok_or_else(|| self.mismatch("a number made of literals and sizes", value))
    }

    pub fn flag(&self, value: &Evaluated) -> Result<bool> {
        let flag = self.number(value).ok().filter(|flag| !flag.dtype().is_float() && matches!(flag.as_i64(), 0 | 1));
        flag.map(|flag| flag.as_i64() == 1).ok_or_else(|| self.mismatch("`true` or `false`", value))
    }

    /// Turns an axis that may be negative into one counted from the start. As in PyTorch, a 0-d tensor takes 0 and -1.
    pub fn axis(&self, axis: i64, rank: usize) -> Result<usize> {
        let count = rank.max(1) as i64;
        if !(-count..count).contains(&axis) {
            let hint = format!("the axes run from {} to {}", -count, count - 1);
            let message = format!("the axis {axis} is out of range for a tensor of rank {rank}");
            return Err(self.error(Kind::Shape, message).hint(hint));
        }
        Ok(axis.rem_euclid(count) as usize)
    }

    pub fn distinct_axes(&self, value: &Evaluated, rank: usize) -> Result<Vec<usize>> {
        let mut axes = Vec::new();
        for listed in self.integers(value)? {
            let axis = self.axis(listed, rank)?;
            if axes.contains(&axis) {
                return Err(self.error(Kind::Shape, format!("the axis {axis} is listed twice")));
            }
            axes.push(axis);
        }
        Ok(axes)
    }
}
