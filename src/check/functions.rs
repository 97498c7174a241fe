//! Dispatches the call of a built-in function: reads its arguments, and passes them to the method that does the work.

use super::Checker;
use super::builtins::{Builtin, Category};
use super::call::Arguments;
use super::pad::PadMode;
use super::value::{Evaluated, Operand};
use crate::diagnostic::{Kind, Result};
use crate::ir::{DType, Extent, Op, Scalar};

impl Checker<'_> {
    /// Reads one argument, with any error pointing at it.
    pub fn argument<T>(
        &mut self,
        arguments: &Arguments,
        slot: usize,
        read: impl FnOnce(&mut Self, &Evaluated) -> Result<T>,
    ) -> Result<T> {
        let (value, span) =
            arguments.values[slot].as_ref().map_or((&Evaluated::None, arguments.span), |(value, span)| (value, *span));
        self.set_span(span);
        let read = read(self, value);
        self.set_span(arguments.span);
        read
    }

    pub fn tensor_argument(&mut self, arguments: &Arguments, slot: usize) -> Result<Operand> {
        self.argument(arguments, slot, |checker, value| checker.operand(value.clone()))
    }

    fn integer_argument(&mut self, arguments: &Arguments, slot: usize, default: Option<i64>) -> Result<i64> {
        match (arguments.get(slot), default) {
            (None, Some(default)) => Ok(default),
            _ => self.argument(arguments, slot, |checker, value| checker.integer(value)),
        }
    }

    pub fn axis_argument(
        &mut self,
        arguments: &Arguments,
        slot: usize,
        rank: usize,
        default: Option<i64>,
    ) -> Result<usize> {
        let axis = self.integer_argument(arguments, slot, default)?;
        self.argument(arguments, slot, |checker, _| checker.axis(axis, rank))
    }

    fn shape_argument(&mut self, arguments: &Arguments, slot: usize) -> Result<Vec<Extent>> {
        self.argument(arguments, slot, |checker, value| checker.size_expressions(value))
    }

    fn axes_argument(&mut self, arguments: &Arguments, slot: usize, rank: usize) -> Result<Vec<usize>> {
        self.argument(arguments, slot, |checker, value| checker.distinct_axes(value, rank))
    }

    /// Reads a string that must be one of `choices`, and returns which. The first is the default.
    fn choice_argument(&mut self, arguments: &Arguments, slot: usize, choices: &[&str]) -> Result<usize> {
        self.argument(arguments, slot, |checker, value| {
            let error = match value {
                Evaluated::None => return Ok(0),
                Evaluated::Text(text) => match choices.iter().position(|choice| **choice == **text) {
                    Some(position) => return Ok(position),
                    None => checker.error(Kind::Type, format!("\"{text}\" is none of the choices here")),
                },
                _ => checker.mismatch("a string", value),
            };
            Err(error.hint(format!("write one of \"{}\"", choices.join("\", \""))))
        })
    }

    #[inline(never)]
    pub fn builtin(&mut self, builtin: Builtin, arguments: &Arguments) -> Result<Evaluated> {
        let result = match builtin.name {
            "cat" | "stack" => {
                let pieces = self.argument(arguments, 0, |checker, value| checker.operands(value.clone()))?;
                let axis = self.integer_argument(arguments, 1, Some(0))?;
                if builtin.name == "cat" { self.cat(&pieces, axis) } else { self.stack(&pieces, axis) }
            }
            "einsum" => {
                let operands = (1..arguments.values.len()).map(|slot| self.tensor_argument(arguments, slot));
                let operands = operands.collect::<Result<Vec<_>>>()?;
                match arguments.get(0).unwrap_or(&Evaluated::None) {
                    Evaluated::Text(equation) => self.einsum(equation, &operands),
                    other => Err(self.mismatch("an equation such as \"ij,jk->ik\"", other)),
                }
            }
            "grad" => return self.grad(arguments),
            "detach" => self.tensor_argument(arguments, 0).map(|operand| self.detach(operand)),
            "arange" => {
                let count = self.argument(arguments, 0, |checker, value| checker.size_expression(value))?;
                self.arange(count)
            }
            "zeros" | "ones" | "full" => {
                let shape = self.shape_argument(arguments, 0)?;
                let shape = self.extents(shape)?;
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
        result.map(Evaluated::from)
    }

    fn element_function(&mut self, name: &str, first: Operand, arguments: &Arguments) -> Result<Operand> {
        if name == "clamp" {
            let mut bounds = Vec::new();
            for (slot, op) in [(1, Op::ClampBelow), (2, Op::ClampAbove)] {
                if arguments.get(slot).is_some() {
                    bounds.push((op, self.tensor_argument(arguments, slot)?));
                }
            }
            return self.clamp(first, &bounds);
        }
        if name == "bitcast" {
            let to = self.choice_argument(arguments, 1, &DType::ALL.map(DType::name))?;
            return self.bitcast(&first, DType::ALL[to]);
        }
        if name == "gelu" && self.choice_argument(arguments, 1, &["none", "tanh"])? == 1 {
            let float_type = self.float_view_type(&first);
            return self.in_prelude("gelu_by_tanh", &first, float_type, &[]);
        }
        if name == "gelu" || arguments.values.len() == 1 {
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

    /// The permutation that `transpose` stands for: two axes swapped or, if none is given, all reversed.
    fn transposed_axes(&mut self, arguments: &Arguments, rank: usize) -> Result<Vec<usize>> {
        if arguments.get(1).or(arguments.get(2)).is_none() {
            return Ok((0..rank).rev().collect());
        }
        let first = self.axis_argument(arguments, 1, rank, None)?;
        let second = self.axis_argument(arguments, 2, rank, None)?;
        let mut axes: Vec<usize> = (0..rank).collect();
        if rank > 0 {
            axes.swap(first, second);
        }
        Ok(axes)
    }

    fn tensor_function(&mut self, name: &str, tensor: Operand, arguments: &Arguments) -> Result<Evaluated> {
        let rank = tensor.rank();
        let result = match name {
            "transpose" => self.transposed_axes(arguments, rank).and_then(|axes| self.permute(&tensor, &axes)),
            "permute" => self.axes_argument(arguments, 1, rank).and_then(|axes| self.permute(&tensor, &axes)),
            "reshape" => {
                let shape = self.shape_argument(arguments, 1)?;
                let shape = self.complete_shape(&tensor, shape)?;
                self.reshape(&tensor, shape)
            }
            "flatten" => {
                let start = self.axis_argument(arguments, 1, rank, Some(0))?;
                let end = self.axis_argument(arguments, 2, rank, Some(-1))?;
                self.flatten(&tensor, start, end)
            }
            "expand" => self.shape_argument(arguments, 1).and_then(|shape| self.expand(&tensor, &shape)),
            "squeeze" => {
                let listed = arguments.get(1).map(|_| self.axes_argument(arguments, 1, rank)).transpose()?;
                self.squeeze(&tensor, &listed.unwrap_or_else(|| (0..rank).collect()))
            }
            "unsqueeze" => {
                self.axis_argument(arguments, 1, rank + 1, None).and_then(|axis| self.unsqueeze(&tensor, axis))
            }
            "chunk" => {
                let count = self.integer_argument(arguments, 1, None)?;
                let axis = self.axis_argument(arguments, 2, rank, Some(0))?;
                return self.chunk(&tensor, count, axis);
            }
            "sort" | "argsort" | "topk" => return self.sorting_function(name, &tensor, arguments),
            "embedding" => self.tensor_argument(arguments, 1).and_then(|ids| self.embedding(&tensor, &ids)),
            "matmul" => self.tensor_argument(arguments, 1).and_then(|right| self.matmul(&tensor, &right)),
            "cumsum" => self.axis_argument(arguments, 1, rank, None).and_then(|axis| self.cumsum(&tensor, axis)),
            "pad" => {
                let widths = self.argument(arguments, 1, |checker, value| checker.pad_widths(&tensor, value))?;
                let mode = PadMode::ALL[self.choice_argument(arguments, 2, &PadMode::NAMES)?];
                let value = arguments.get(3).map(|_| self.tensor_argument(arguments, 3)).transpose()?;
                self.pad(&tensor, &widths, mode, value)
            }
            _ => {
                let axis = self.axis_argument(arguments, 1, rank, Some(-1))?;
                let mask = arguments.get(2).map(|_| self.tensor_argument(arguments, 2)).transpose()?;
                self.softmax(name, &tensor, axis, mask)
            }
        };
        result.map(Evaluated::from)
    }
}
