//! The way from a built-in's name and arguments to what it does.

use super::Checker;
use super::builtins::{Builtin, Category};
use super::call::Arguments;
use super::value::{Operand, Value};
use crate::diagnostic::Result;
use crate::ir::{DType, Op, Scalar};

impl Checker<'_> {
    /// Reads one argument, with any error pointing at it.
    pub fn argument<T>(
        &mut self,
        arguments: &Arguments,
        at: usize,
        read: impl FnOnce(&mut Self, &Value) -> Result<T>,
    ) -> Result<T> {
        let (value, span) =
            arguments.values[at].as_ref().map_or((&Value::None, arguments.span), |(value, span)| (value, *span));
        self.at(span);
        let read = read(self, value);
        self.at(arguments.span);
        read
    }

    fn tensor_argument(&mut self, arguments: &Arguments, at: usize) -> Result<Operand> {
        self.argument(arguments, at, |checker, value| checker.operand(value.clone()))
    }

    fn integer_argument(&mut self, arguments: &Arguments, at: usize, default: Option<i64>) -> Result<i64> {
        match (arguments.get(at), default) {
            (None, Some(default)) => Ok(default),
            _ => self.argument(arguments, at, |checker, value| checker.integer(value)),
        }
    }

    fn axis_argument(&mut self, arguments: &Arguments, at: usize, rank: usize, default: Option<i64>) -> Result<usize> {
        let axis = self.integer_argument(arguments, at, default)?;
        self.argument(arguments, at, |checker, _| checker.axis(axis, rank))
    }

    fn shape_argument(&mut self, arguments: &Arguments, at: usize) -> Result<Vec<i64>> {
        self.argument(arguments, at, |checker, value| checker.integers(value))
    }

    fn axes_argument(&mut self, arguments: &Arguments, at: usize, rank: usize) -> Result<Vec<usize>> {
        self.argument(arguments, at, |checker, value| checker.distinct_axes(value, rank))
    }

    #[inline(never)]
    pub fn builtin(&mut self, builtin: Builtin, arguments: &Arguments) -> Result<Value> {
        let result = match builtin.name {
            "cat" | "stack" => {
                let pieces = self.argument(arguments, 0, |checker, value| checker.operands(value.clone()))?;
                let axis = self.integer_argument(arguments, 1, Some(0))?;
                if builtin.name == "cat" { self.cat(&pieces, axis) } else { self.stack(&pieces, axis) }
            }
            "einsum" => {
                let operands = (1..arguments.values.len()).map(|at| self.tensor_argument(arguments, at));
                let operands = operands.collect::<Result<Vec<_>>>()?;
                match arguments.get(0).unwrap_or(&Value::None) {
                    Value::Text(equation) => self.einsum(equation, &operands),
                    other => Err(self.mismatch("an equation such as \"ij,jk->ik\"", other)),
                }
            }
            "arange" => self.integer_argument(arguments, 0, None).and_then(|count| self.arange(count)),
            "zeros" | "ones" | "full" => {
                let shape = self.shape_argument(arguments, 0)?;
                self.view_positions(&shape)?;
                let value = match builtin.name {
                    "full" => self.tensor_argument(arguments, 1)?,
                    name => self.constant(Scalar::int(DType::F32, (name == "ones").into())),
                };
                self.expand(&value, &shape)
            }
            _ => {
                let first = self.tensor_argument(arguments, 0)?;
                match DType::from_name(builtin.name) {
                    Some(dtype) => Ok(self.cast(&first, dtype)),
                    None if builtin.category == Category::Tensor => {
                        return self.tensor_function(builtin.name, first, arguments);
                    }
                    None => self.element_function(builtin.name, first, arguments),
                }
            }
        };
        result.map(Value::from)
    }

    fn element_function(&mut self, name: &str, first: Operand, arguments: &Arguments) -> Result<Operand> {
        if name == "clamp" {
            let mut bounds = Vec::new();
            for (at, op) in [(1, Op::Maximum), (2, Op::Minimum)] {
                if arguments.get(at).is_some() {
                    bounds.push((op, self.tensor_argument(arguments, at)?));
                }
            }
            return self.clamp(first, &bounds);
        }
        if arguments.values.len() == 1 {
            return self.named_operator(name, &[&first]);
        }
        let second = self.tensor_argument(arguments, 1)?;
        if name == "where" {
            self.argument(arguments, 0, |checker, _| checker.require_bool(&first, "where"))?;
            let third = self.tensor_argument(arguments, 2)?;
            return self.select(&first, &second, &third);
        }
        self.named_operator(name, &[&first, &second])
    }

    fn tensor_function(&mut self, name: &str, tensor: Operand, arguments: &Arguments) -> Result<Value> {
        let rank = tensor.rank();
        let result = match name {
            "transpose" => {
                let mut axes: Vec<usize> = (0..rank).collect();
                if arguments.get(1).or(arguments.get(2)).is_none() {
                    axes.reverse();
                } else {
                    let pair =
                        (self.axis_argument(arguments, 1, rank, None)?, self.axis_argument(arguments, 2, rank, None)?);
                    if rank > 0 {
                        axes.swap(pair.0, pair.1);
                    }
                }
                self.permute(&tensor, &axes)
            }
            "permute" => self.axes_argument(arguments, 1, rank).and_then(|axes| self.permute(&tensor, &axes)),
            "reshape" => {
                let shape = self.shape_argument(arguments, 1)?;
                self.reshape(&tensor, self.complete_shape(&tensor, shape)?)
            }
            "flatten" => {
                let start = self.axis_argument(arguments, 1, rank, Some(0))?;
                let end = self.axis_argument(arguments, 2, rank, Some(-1))?;
                self.flatten(&tensor, start, end)
            }
            "expand" => self.shape_argument(arguments, 1).and_then(|shape| self.expand(&tensor, &shape)),
            "squeeze" => {
                let listed = arguments.get(1).map(|_| self.axes_argument(arguments, 1, rank)).transpose()?;
                let stays =
                    |axis: &usize| tensor.shape[*axis] != 1 || listed.as_ref().is_some_and(|axes| !axes.contains(axis));
                self.reshape(&tensor, (0..rank).filter(stays).map(|axis| tensor.shape[axis]).collect())
            }
            "unsqueeze" => {
                self.axis_argument(arguments, 1, rank + 1, None).and_then(|axis| self.unsqueeze(&tensor, axis))
            }
            "chunk" => {
                let count = self.integer_argument(arguments, 1, None)?;
                let axis = self.axis_argument(arguments, 2, rank, Some(0))?;
                return self.chunk(&tensor, count, axis);
            }
            "embedding" => self.tensor_argument(arguments, 1).and_then(|ids| self.embedding(&tensor, &ids)),
            "matmul" => self.tensor_argument(arguments, 1).and_then(|right| self.matmul(&tensor, &right)),
            "cumsum" => self.axis_argument(arguments, 1, rank, None).and_then(|axis| self.cumsum(&tensor, axis)),
            _ => self.axis_argument(arguments, 1, rank, Some(-1)).and_then(|axis| self.softmax(name, &tensor, axis)),
        };
        result.map(Value::from)
    }
}
