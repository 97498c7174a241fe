//! What an expression evaluates to, and the readings of a value as an option.

use std::rc::Rc;

use super::Checker;
use super::default_float::DefaultFloat;
use super::wrapping::Wrap;
use crate::diagnostic::{Diagnostic, Kind, Result, Span};
use crate::ir::{DType, ExprId, Scalar, TensorId, Var, element_count};

#[derive(Clone)]
pub enum Value {
    Operand(Operand),
    /// A list that is no table of weak numbers.
    List(Rc<[Value]>),
    /// Those of a `def` or a reducer.
    Results(Rc<[Value]>),
    /// Those of `chunk`, which never share a stage.
    Pieces(Rc<[Value]>),
    Text(Rc<str>),
    None,
}

/// A tensor of any rank, a number included.
#[derive(Clone)]
pub struct Operand {
    pub shape: Vec<i64>,
    /// For a weak value, what it is worked out in: `bool`, `i64` or `f64`.
    pub dtype: DType,
    pub is_weak: bool,
    pub elements: Elements,
    /// For messages.
    pub name: Option<Rc<str>>,
    /// The index that it is, if it is one standing alone.
    pub index: Option<Var>,
    pub provenance: Provenance,
}

/// How a value came about, where that limits what may be done with it. A cast says what the author wants, and clears it.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Provenance {
    /// It may have wrapped around.
    pub wrap: Option<Wrap>,
    /// It is made of nothing but indices and weak values.
    pub is_of_indices: bool,
    /// It is `f32` only for want of a dtype.
    pub float: Option<DefaultFloat>,
}

impl Provenance {
    /// That of the value once it has the name at `span`.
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

impl From<Operand> for Value {
    fn from(operand: Operand) -> Value {
        Value::Operand(operand)
    }
}

impl Operand {
    pub fn new(shape: Vec<i64>, dtype: DType, elements: Elements) -> Operand {
        let is_weak = matches!(elements, Elements::Known(_));
        Operand { shape, dtype, is_weak, elements, name: None, index: None, provenance: Provenance::default() }
    }

    pub fn number(value: Scalar) -> Operand {
        Operand::new(Vec::new(), value.dtype(), Elements::Known(Rc::new([value])))
    }

    pub fn integer(value: i64) -> Operand {
        Operand::number(Scalar::int(DType::I64, value))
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

    /// The dtype that it has on its own.
    pub fn own_dtype(&self) -> DType {
        if self.is_weak && self.dtype.is_float() { DType::F32 } else { self.dtype }
    }

    pub fn describe(&self) -> String {
        let kind = match self.dtype {
            DType::I64 if self.is_weak => "an integer",
            DType::F64 if self.is_weak => "a float",
            dtype => dtype.name(),
        };
        let kind =
            if self.shape.is_empty() { kind.into() } else { format!("{}{:?}", self.own_dtype().name(), self.shape) };
        self.name.as_ref().map_or(kind.clone(), |name| format!("`{name}` ({kind})"))
    }
}

impl Value {
    pub fn describe(&self) -> String {
        match self {
            Value::Operand(operand) => operand.describe(),
            Value::List(_) => "a list".into(),
            Value::Results(all) | Value::Pieces(all) => format!("{} results", all.len()),
            Value::Text(_) => "a string".into(),
            Value::None => "`None`".into(),
        }
    }
}

impl Checker<'_> {
    pub fn formula(&self, shape: Vec<i64>, element: ExprId) -> Operand {
        Operand::new(shape, self.graph.exprs.dtype(element), Elements::Formula(element))
    }

    pub fn mismatch(&self, expected: &str, found: &Value) -> Diagnostic {
        self.error(Kind::Type, format!("expected {expected}, found {}", found.describe()))
    }

    pub fn operand(&mut self, value: Value) -> Result<Operand> {
        match value {
            Value::Operand(operand) => Ok(operand),
            Value::List(_) => {
                let items = self.operands(value)?;
                self.stack(&items, 0)
            }
            Value::Results(_) | Value::Pieces(_) => {
                Err(self.mismatch("one tensor", &value).hint("give each a name first: `a, b = ...`"))
            }
            _ => Err(self.mismatch("a tensor or a number", &value)),
        }
    }

    /// The items of a list.
    pub fn operands(&mut self, value: Value) -> Result<Vec<Operand>> {
        match &value {
            Value::List(items) | Value::Results(items) | Value::Pieces(items) => {
                items.iter().map(|item| self.operand(item.clone())).collect()
            }
            Value::Operand(Operand { shape, dtype, elements: Elements::Known(numbers), .. }) if !shape.is_empty() => {
                let length = element_count(&shape[1..]) as usize;
                let rows = (0..shape[0] as usize).map(|row| Elements::Known(numbers[row * length..][..length].into()));
                Ok(rows.map(|row| Operand::new(shape[1..].to_vec(), *dtype, row)).collect())
            }
            _ => Err(self.mismatch("a list of tensors", &value)),
        }
    }

    /// A size expression.
    pub fn integer(&self, value: &Value) -> Result<i64> {
        if let Value::Operand(operand) = value {
            if let Some(number) = operand.as_number().filter(|number| number.dtype() == DType::I64) {
                return Ok(number.as_i64());
            }
            if let (Elements::Formula(element), true) = (&operand.elements, operand.is_weak)
                && self.graph.exprs.may_fault(*element)
            {
                return Err(self.error(Kind::Runtime, "integer division by zero in a size".into()));
            }
        }
        let error = self.mismatch("an integer made of literals and sizes", value);
        Err(match value {
            Value::Operand(operand) if operand.as_number().is_some() => error.hint("`//` divides integers"),
            Value::Operand(operand) if operand.rank() == 0 && operand.dtype.is_integer() => {
                error.hint("shapes are fixed in a kernel; a reduction can stop early with `where=k < n`")
            }
            _ => error,
        })
    }

    /// A list of size expressions, or one alone.
    pub fn integers(&self, value: &Value) -> Result<Vec<i64>> {
        match value {
            Value::Operand(Operand { shape, dtype, elements: Elements::Known(numbers), .. })
                if shape.len() <= 1 && (*dtype == DType::I64 || numbers.is_empty()) =>
            {
                Ok(numbers.iter().map(|number| number.as_i64()).collect())
            }
            Value::List(items) => items.iter().map(|item| self.integer(item)).collect(),
            _ => Err(self.mismatch("a list of integers made of literals and sizes", value)),
        }
    }

    pub fn number(&self, value: &Value) -> Result<Scalar> {
        let number = if let Value::Operand(operand) = value { operand.as_number() } else { None };
        number.ok_or_else(|| self.mismatch("a number made of literals and sizes", value))
    }

    pub fn flag(&self, value: &Value) -> Result<bool> {
        let flag = self.number(value).ok().filter(|flag| !flag.dtype().is_float() && matches!(flag.as_i64(), 0 | 1));
        flag.map(|flag| flag.as_i64() == 1).ok_or_else(|| self.mismatch("`true` or `false`", value))
    }

    pub fn extent(&self, extent: i64) -> Result<i64> {
        match extent {
            ..0 => Err(self.error(Kind::Shape, format!("the extent {extent} is negative"))),
            0x8000_0000.. => Err(self.error(Kind::Limit, format!("the extent {extent} is not below 2^31"))),
            _ => Ok(extent),
        }
    }

    /// An axis counted from the start. As in PyTorch, a 0-d tensor takes 0 and -1.
    pub fn axis(&self, axis: i64, rank: usize) -> Result<usize> {
        let count = rank.max(1) as i64;
        if !(-count..count).contains(&axis) {
            let hint = format!("the axes run from {} to {}", -count, count - 1);
            let message = format!("the axis {axis} is out of range for a tensor of rank {rank}");
            return Err(self.error(Kind::Shape, message).hint(hint));
        }
        Ok(axis.rem_euclid(count) as usize)
    }

    pub fn distinct_axes(&self, value: &Value, rank: usize) -> Result<Vec<usize>> {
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
