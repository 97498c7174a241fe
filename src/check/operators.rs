//! Elementwise operations: their type rules, constant folding of weak values, and a few rewrites.
//!
//! [`Checker::apply`] is the way in. It promotes the operands to one dtype, broadcasts them to one shape, and writes
//! each conversion as an explicit cast, so that no later pass has to know the rules. With `a: u8[4]` and `x: f32[4]`,
//! the element of `a * x + (1 + 2)` is `f32(a[i]) * x[i] + 3.0`.

use super::Checker;
use super::convert::{Type, compute_dtype};
use super::value::{Elements, Operand, Provenance};
use super::wrapping::is_index_arithmetic;
use crate::diagnostic::{Diagnostic, Kind, Result};
use crate::interpret::apply;
use crate::ir::{DType, ExprId, Exprs, Extent, FaultKind, Op, Range, Scalar, TypeRule, product};

/// An operation on lists whose result has more elements than this is not folded, but left to the kernel.
const MAX_FOLDED_ELEMENTS: i64 = 1 << 22;

const NATURALS: Range = Range { lo: 0, hi: i64::MAX };

fn is_division(op: Op) -> bool {
    matches!(op, Op::FloorDiv | Op::Mod | Op::TruncDiv | Op::Fmod)
}

/// Whether an operation on these would be folded if the sizes were fixed.
fn follow_sizes(operands: &[&Operand]) -> bool {
    operands.iter().all(|operand| operand.is_literal()) && operands.iter().any(|operand| operand.follows_sizes)
}

/// Whether an operation on `i64` leaves its range.
fn overflows(op: Op, a: i64, b: i64) -> bool {
    let count = u32::try_from(b).unwrap_or(u32::MAX);
    match op {
        Op::Add => a.checked_add(b).is_none(),
        Op::Sub => a.checked_sub(b).is_none(),
        Op::Mul | Op::Square => a.checked_mul(b).is_none(),
        Op::Neg | Op::Abs => a == i64::MIN,
        Op::Pow => b > 0 && a.unsigned_abs() > 1 && a.checked_pow(count).is_none(),
        Op::Shl => b > 0 && a != 0 && a.checked_shl(count).is_none_or(|shifted| shifted >> count != a),
        _ => false,
    }
}

/// The numbers of a weak list for each element of a shape to which it broadcasts.
fn broadcast_numbers(exprs: &Exprs, operand: &Operand, shape: &[Extent]) -> Option<Vec<Scalar>> {
    let (numbers, count) = (operand.known()?, product(shape).as_constant()?);
    let number_at = |mut position: i64| {
        let (mut offset, mut stride) = (0, 1);
        for (extent, full_extent) in operand.shape.iter().rev().zip(shape.iter().rev()) {
            let (extent, full_extent) = (extent.constant(), full_extent.constant());
            offset += position % full_extent % extent * stride;
            (position, stride) = (position / full_extent, stride * extent);
        }
        numbers[offset as usize]
    };
    let count = Some(count).filter(|&count| count <= MAX_FOLDED_ELEMENTS)?;
    exprs.add_work(count as usize);
    Some((0..count).map(number_at).collect())
}

/// `op` of an integer and a constant, in the integer's dtype. A narrow dtype cannot hold every power of two, so its
/// arithmetic is done in `i32`.
fn apply_with_constant(exprs: &mut Exprs, op: Op, value: ExprId, constant: i64) -> ExprId {
    let dtype = exprs.dtype(value);
    if dtype.bytes() < 4 {
        let wide = [exprs.cast(value, DType::I32), exprs.int(DType::I32, constant)];
        let result = exprs.apply(op, &wide);
        return exprs.cast(result, dtype);
    }
    let constant = exprs.int(dtype, constant);
    exprs.apply(op, &[value, constant])
}

impl Checker<'_> {
    pub fn binary(&mut self, symbol: &str, a: &Operand, b: &Operand) -> Result<Operand> {
        match symbol {
            ">" => self.apply(Op::Lt, &[b, a]),
            ">=" => self.apply(Op::Le, &[b, a]),
            "**" => self.apply(Op::Pow, &[a, b]),
            "@" => self.matmul(a, b),
            "and" | "or" => {
                self.require_bool(a, symbol)?;
                self.require_bool(b, symbol)?;
                let short_circuit = Operand::number(Scalar::bool(symbol == "or"));
                let sides = if symbol == "or" { [&short_circuit, b] } else { [b, &short_circuit] };
                let result = self.select(a, sides[0], sides[1])?;
                Ok(Operand { provenance: Provenance::default(), ..result })
            }
            _ => self.named_operator(symbol, &[a, b]),
        }
    }

    pub fn unary(&mut self, symbol: &str, operand: Operand) -> Result<Operand> {
        match symbol {
            "+" => Ok(Operand { index: None, ..operand }),
            "-" => self.apply(Op::Neg, &[&operand]),
            "not" => self.require_bool(&operand, symbol).and_then(|()| self.apply(Op::Not, &[&operand])),
            _ => self.apply(Op::Not, &[&operand]),
        }
    }

    pub fn named_operator(&mut self, name: &str, operands: &[&Operand]) -> Result<Operand> {
        match Op::ALL.iter().find(|op| op.name() == name && op.arity() == operands.len()) {
            Some(&op) => self.apply(op, operands),
            None => Err(self.error(Kind::Name, format!("`{name}` is not a function of elements"))),
        }
    }

    pub fn require_bool(&self, operand: &Operand, user: &str) -> Result<()> {
        if operand.dtype == DType::Bool {
            return Ok(());
        }
        let message = format!("`{user}` takes a bool, not {}", operand.describe());
        Err(self.error(Kind::Type, message).hint("compare it, as in `x != 0`"))
    }

    fn operand_type_error(&self, op: Op, operands: &[&Operand], dtype: DType) -> Diagnostic {
        let found: Vec<String> = operands.iter().map(|operand| operand.describe()).collect();
        let (takes, hint) = match op.rule() {
            TypeRule::Numeric if op == Op::Sub => ("numbers", "use `^` or `and not`, or cast with `i32(...)`"),
            TypeRule::Numeric if op == Op::Neg => ("numbers", "use `not`, or cast with `i32(...)`"),
            TypeRule::Numeric => ("numbers", "cast with `i32(...)`"),
            TypeRule::Bits if op == Op::Xor => ("integers and bools", "a power is written `**`"),
            TypeRule::Bits => ("integers and bools", "it binds tighter than a comparison: write `(a < b) & (c < d)`"),
            _ if dtype.is_float() => ("integers", "cast with `i32(...)`, which truncates"),
            _ => ("integers", "cast with `i32(...)`"),
        };
        let name = if op == Op::Neg { "-" } else { op.name() };
        self.error(Kind::Type, format!("`{name}` takes {takes}, not {}", found.join(" and "))).hint(hint)
    }

    /// The type that the operands are converted to.
    fn operand_type(&self, op: Op, operands: &[&Operand]) -> Result<Type> {
        let Type { dtype, is_weak } = Type::promoted(operands);
        let dtype = match op.rule() {
            TypeRule::Numeric if dtype == DType::Bool => return Err(self.operand_type_error(op, operands, dtype)),
            TypeRule::Bits if dtype.is_float() => return Err(self.operand_type_error(op, operands, dtype)),
            TypeRule::Integer if !dtype.is_integer() => return Err(self.operand_type_error(op, operands, dtype)),
            TypeRule::Float if !dtype.is_float() && is_weak => DType::F64,
            TypeRule::Float if !dtype.is_float() => DType::F32,
            _ if op == Op::Pow && dtype.is_integer() && self.weak_outside(operands[1], NATURALS).is_some() => {
                self.negative_power(operands[0], operands[1])?
            }
            TypeRule::Predicate => {
                let holds = |dtype: &DType| {
                    operands.iter().all(|operand| self.unrepresentable_value(operand, *dtype).is_none())
                };
                [dtype, dtype.promote(DType::I16), dtype.promote(DType::I32)]
                    .into_iter()
                    .find(holds)
                    .unwrap_or(DType::I64)
            }
            _ => dtype,
        };
        Ok(Type { dtype, is_weak })
    }

    /// Applies the operator that the source has `written` to operands of any dtypes and shapes.
    pub fn apply(&mut self, written: Op, operands: &[&Operand]) -> Result<Operand> {
        let Type { dtype, is_weak } = self.operand_type(written, operands)?;
        let (dtype, float) = self.float_of(dtype, operands);
        let shape = self.broadcast_shapes(operands)?;
        let is_predicate = written.rule() == TypeRule::Predicate;
        let op = match (written, dtype) {
            (Op::Add | Op::Maximum, DType::Bool) => Op::Or,
            (Op::Mul | Op::Minimum, DType::Bool) => Op::And,
            _ => written,
        };
        if is_weak && let Some(numbers) = self.fold_constants(op, operands, dtype, &shape)? {
            let dtype = if is_predicate { DType::Bool } else { dtype };
            return Ok(Operand::new(shape, dtype, Elements::Known(numbers.into())));
        }
        self.note_operands(op, operands);
        let mut elements = Vec::new();
        for operand in operands {
            let keeps_precision = operand.is_weak && !is_predicate || self.is_exact_in(operand, dtype);
            let element =
                self.broadcast(operand, if keeps_precision { compute_dtype(dtype) } else { dtype }, &shape)?;
            elements.push(self.graph.exprs.cast(element, compute_dtype(dtype)));
        }
        let provenance = Provenance {
            wrap: self.wrap_of(written, operands, &elements),
            is_of_indices: is_index_arithmetic(operands),
            float: float.filter(|_| !is_predicate),
        };
        let exponent = operands.last().and_then(|last| last.as_number()).filter(|_| op == Op::Pow);
        let power = exponent.and_then(|exponent| self.small_power(elements[0], exponent.as_f64()));
        let element = power.unwrap_or_else(|| self.apply_to_elements(op, elements));
        let element = if is_predicate { element } else { self.graph.exprs.cast(element, dtype) };
        let follows_sizes = follow_sizes(operands);
        if follows_sizes && dtype == DType::I64 && self.graph.exprs.range(element) == dtype.range() {
            let error = self.error(Kind::Shape, "this arithmetic on open sizes may overflow i64".into());
            return Err(error.hint("narrow their ranges, or write one operand as a float, as in `2.0`"));
        }
        Ok(Operand { is_weak, follows_sizes, provenance, ..self.formula(shape, element) })
    }

    /// The type of an integer to a weak power that is negative.
    fn negative_power(&self, base: &Operand, exponent: &Operand) -> Result<DType> {
        if exponent.follows_sizes && self.weak_outside(exponent, Range::new(i64::MIN, -1)).is_some() {
            let error = self.error(Kind::Shape, "the sign of this exponent depends on an open size".into());
            return Err(error.hint("make the base a float, as in `2.0 ** n`"));
        }
        if base.is_weak {
            return Ok(DType::F64);
        }
        let message = format!("{} is raised to a negative power, which no integer can hold", base.describe());
        Err(self.error(Kind::Type, message).hint("make the base or the exponent a float, as in `f32(a) ** -1`"))
    }

    fn is_exact_in(&self, operand: &Operand, dtype: DType) -> bool {
        let range = match operand.elements {
            Elements::Formula(element) => self.graph.exprs.range(element),
            _ => operand.dtype.range(),
        };
        let limit = dtype.counts_to();
        range.lo >= -limit && range.hi <= limit
    }

    /// The elements of the result, if all operands are known. A division by zero is not folded but left to the kernel,
    /// which may never reach it.
    fn fold_constants(
        &mut self,
        op: Op,
        operands: &[&Operand],
        dtype: DType,
        shape: &[Extent],
    ) -> Result<Option<Vec<Scalar>>> {
        let (Some(left), Some(right)) = (
            broadcast_numbers(&self.graph.exprs, operands[0], shape),
            broadcast_numbers(&self.graph.exprs, operands[operands.len() - 1], shape),
        ) else {
            return Ok(None);
        };
        self.charge_work(0)?;
        let mut results = Vec::with_capacity(left.len());
        for (a, b) in left.into_iter().zip(right) {
            let (a, b) = (a.cast(dtype), b.cast(dtype));
            if dtype == DType::I64 && is_division(op) && b.as_i64() == 0 {
                return Ok(None);
            }
            if dtype == DType::I64 && overflows(op, a.as_i64(), b.as_i64()) {
                let error = self.error(Kind::Limit, "this integer arithmetic overflows i64".into());
                return Err(error.hint("write one operand as a float, as in `2.0`"));
            }
            results.push(apply(op, &[a, b][..op.arity()]));
        }
        Ok(Some(results))
    }

    /// Rewrites a power with a small constant exponent as products or a root. PyTorch treats the same exponents
    /// specially.
    fn small_power(&mut self, base: ExprId, exponent: f64) -> Option<ExprId> {
        let exprs = &mut self.graph.exprs;
        let dtype = exprs.dtype(base);
        let power = match exponent.abs() {
            _ if exponent < 0.0 && !dtype.is_float() => return None,
            0.5 => return Some(exprs.apply(if exponent > 0.0 { Op::Sqrt } else { Op::Rsqrt }, &[base])),
            1.0 => base,
            2.0 => exprs.apply(Op::Square, &[base]),
            3.0 if exponent > 0.0 => {
                let square = exprs.apply(Op::Square, &[base]);
                exprs.apply(Op::Mul, &[square, base])
            }
            _ => return None,
        };
        let unit = exprs.int(dtype, 1);
        Some(if exponent < 0.0 { exprs.apply(Op::Div, &[unit, power]) } else { power })
    }

    /// Builds the node for `op`. On integers it drops what has no effect, such as `floor`, and adds the check of a
    /// divisor.
    fn apply_to_elements(&mut self, op: Op, mut elements: Vec<ExprId>) -> ExprId {
        let exprs = &mut self.graph.exprs;
        let (first, last) = (elements[0], elements[elements.len() - 1]);
        let dtype = exprs.dtype(first);
        if dtype.is_float() {
            return exprs.apply(op, &elements);
        }
        let constant = exprs.as_constant(last).map(Scalar::as_i64).filter(|_| exprs.as_index(first).is_some());
        let (op, constant) = match (op, constant) {
            (Op::Floor | Op::Ceil | Op::Trunc | Op::Round, _) => return first,
            (Op::IsNan | Op::IsInf | Op::IsFinite | Op::Eq | Op::Ne, _) if first == last && !exprs.may_fault(first) => {
                return exprs.bool(matches!(op, Op::IsFinite | Op::Eq));
            }
            (Op::IsNan | Op::IsInf, _) => return exprs.apply(Op::Ne, &[first, first]),
            (Op::IsFinite, _) => return exprs.apply(Op::Eq, &[first, first]),
            // Written as arithmetic, these remain index expressions, whose bounds can be proved.
            (Op::Shl, Some(count @ 0..31)) => (Op::Mul, 1 << count),
            (Op::Shr, Some(count @ 0..31)) => (Op::FloorDiv, 1 << count),
            (Op::And, Some(mask @ 0..0x4000_0000)) if mask & (mask + 1) == 0 => (Op::Mod, mask + 1),
            _ => {
                if is_division(op) {
                    elements[1] = exprs.checked(last, FaultKind::Divisor);
                }
                return exprs.apply(op, &elements);
            }
        };
        apply_with_constant(exprs, op, first, constant)
    }

    /// `then if condition else otherwise`, for a condition known to be a bool.
    pub fn select(&mut self, condition: &Operand, then: &Operand, otherwise: &Operand) -> Result<Operand> {
        let (Type { dtype, is_weak }, provenance) =
            self.mixed_type(&[then, otherwise], Type::promoted(&[then, otherwise]));
        let shape = self.broadcast_shapes(&[condition, then, otherwise])?;
        if is_weak && let Some(conditions) = broadcast_numbers(&self.graph.exprs, condition, &shape) {
            let sides = [
                broadcast_numbers(&self.graph.exprs, otherwise, &shape),
                broadcast_numbers(&self.graph.exprs, then, &shape),
            ];
            let picked = conditions
                .iter()
                .enumerate()
                .map(|(at, holds)| sides[holds.as_i64() as usize].as_ref().map(|numbers| numbers[at].cast(dtype)));
            if let Some(numbers) = picked.collect::<Option<Vec<_>>>() {
                return Ok(Operand::new(shape, dtype, Elements::Known(numbers.into())));
            }
        }
        let holds = self.broadcast(condition, DType::Bool, &shape)?;
        let sides = (self.broadcast(then, dtype, &shape)?, self.broadcast(otherwise, dtype, &shape)?);
        let element = self.graph.exprs.select(holds, sides.0, sides.1);
        let follows_sizes = is_weak && follow_sizes(&[condition, then, otherwise]);
        Ok(Operand { is_weak, follows_sizes, provenance, ..self.formula(shape, element) })
    }

    pub fn bitcast(&mut self, value: &Operand, to: DType) -> Result<Operand> {
        let from = value.dtype;
        if value.is_weak {
            let error = self.error(Kind::Type, format!("{} has no dtype, and so no bits", value.describe()));
            return Err(error.hint("cast it first, as in `bitcast(f32(1), \"i32\")`"));
        }
        if from.bytes() != to.bytes() || from == DType::Bool || to == DType::Bool {
            let error = self.error(Kind::Type, format!("{} cannot be read as {}", value.describe(), to.name()));
            return Err(error.hint("`bitcast` goes between dtypes of one width, other than bool"));
        }
        let element = self.element(value);
        let bits = self.graph.exprs.bitcast(element, to);
        Ok(self.formula(value.shape.clone(), bits))
    }

    pub fn clamp(&mut self, value: Operand, bounds: &[(Op, Operand)]) -> Result<Operand> {
        let all: Vec<&Operand> = bounds.iter().map(|(_, bound)| bound).chain([&value]).collect();
        all.iter().for_each(|operand| self.note_exact_use(operand, "clamped"));
        let (Type { dtype, is_weak }, provenance) = self.mixed_type(&all, Type::promoted(&all));
        let mut value = if is_weak || Type::of(&value) == (Type { dtype, is_weak }) {
            value
        } else {
            self.require_fit(&value, dtype)?;
            Operand { provenance, ..self.cast(&value, dtype) }
        };
        // Unlike `maximum`, it does not share a gradient with a bound that it ties with.
        let is_marked = dtype.is_float() && !is_weak;
        self.has_marks |= is_marked;
        for (op, bound) in bounds {
            value = self.apply(if is_marked { *op } else { op.unmarked() }, &[&value, bound])?;
        }
        Ok(value)
    }
}
