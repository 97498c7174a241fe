//! Refuses integer arithmetic that would wrap around by accident.
//!
//! On `u8`, `a + b` wraps at 256. That is harmless while only its low bits matter, but `(a + b) // 2` is then no mean.
//! So an operation that may wrap leaves a [`Wrap`] on its result, which views, names and further such arithmetic hand
//! on, and which a cast removes. Whatever needs the whole number notes a use of it.
//!
//! Whether the operation really can wrap depends on the extents of indices, and some of those are known only at the end
//! of the statement. That is where the uses are judged.

use super::Checker;
use super::convert::is_narrow_integer;
use super::value::{Elements, Operand};
use crate::diagnostic::{Diagnostic, Kind, Result, Span};
use crate::ir::{DType, ExprId, Op, Range};

#[derive(Clone, Copy, PartialEq)]
pub struct Wrap(u32);

#[derive(Clone, Copy)]
struct Operation {
    op: Op,
    operands: [ExprId; 2],
    dtype: DType,
    span: Span,
    /// The terms of a `matmul` or an `einsum`, which it adds up in its own dtype.
    terms: Option<i64>,
}

/// A value that has wrapped if its own operation has, or any value that it is made of.
struct Suspect {
    operation: Option<Operation>,
    inherited: Vec<Wrap>,
}

struct Use {
    wrap: Wrap,
    /// What is done with the value. Index arithmetic needs no user to be at fault.
    what: Option<&'static str>,
    span: Span,
}

#[derive(Default)]
pub struct Wraps {
    /// For each wrap of the statements before this one, the first operation behind it that can wrap.
    culprits: Vec<Option<Operation>>,
    /// The wraps of this statement.
    suspects: Vec<Suspect>,
    uses: Vec<Use>,
}

impl Wraps {
    /// Forgets the statement, which is to be checked again.
    pub fn restart(&mut self) {
        self.suspects.clear();
        self.uses.clear();
    }

    /// The expressions whose ranges [`Wraps::judge`] asks for.
    pub fn operands(&self) -> Vec<ExprId> {
        self.suspects.iter().flat_map(|suspect| &suspect.operation).flat_map(|operation| operation.operands).collect()
    }

    /// Ends the statement, with an error for its first use of a value that can wrap.
    pub fn judge(&mut self, range: &dyn Fn(ExprId) -> Range) -> Result<()> {
        for Suspect { operation, inherited } in self.suspects.drain(..) {
            let earlier = inherited.iter().find_map(|wrap| self.culprits[wrap.0 as usize]);
            self.culprits.push(earlier.or(operation.filter(|operation| operation.can_wrap(range))));
        }
        let refusal = |used: Use| Some(self.culprits[used.wrap.0 as usize]?.refusal(&used));
        self.uses.drain(..).find_map(refusal).map_or(Ok(()), Err)
    }

    fn add(&mut self, operation: Option<Operation>, inherited: Vec<Wrap>) -> Option<Wrap> {
        if operation.is_none() && inherited.iter().all(|&wrap| wrap == inherited[0]) {
            return inherited.first().copied();
        }
        self.suspects.push(Suspect { operation, inherited });
        Some(Wrap((self.culprits.len() + self.suspects.len() - 1) as u32))
    }
}

impl Operation {
    fn can_wrap(&self, range: &dyn Fn(ExprId) -> Range) -> bool {
        let [a, b] = self.operands.map(range);
        let exact = match self.terms {
            Some(terms) => Op::Mul.exact_range(a, Range::new(0, terms)),
            None => self.op.exact_range(a, b),
        };
        exact.is_none_or(|exact| !self.dtype.range().covers(exact))
    }

    fn refusal(&self, used: &Use) -> Diagnostic {
        let (dtype, Range { lo, hi }) = (self.dtype.name(), self.dtype.range());
        let symbol = match self.op {
            _ if self.terms.is_some() => "@",
            Op::Neg => "-",
            Op::Square | Op::Pow => "**",
            op => op.name(),
        };
        let spelled = |first: &str, second: &str| match self.op {
            Op::Neg => format!("-{first}"),
            Op::Square => format!("{first} ** 2"),
            _ => format!("{first} {symbol} {second}"),
        };
        let (message, hint) = match used.what {
            None => (
                format!("this `{symbol}` of indices can leave i32, which holds {lo} to {hi}"),
                format!(
                    "widen an operand, as in `{}`, or ask for the wrap with `{}`",
                    spelled("i64(i)", "i"),
                    spelled("i32(i)", "i")
                ),
            ),
            Some(_) if self.dtype == DType::Bool => (
                "`+` of two bools is `or` and never counts to 2, but its result is used as a number".into(),
                "widen an operand to count, as in `i32(a) + b`, or ask for `or` with `bool(a + b)`".into(),
            ),
            // Only a `matmul` or an `einsum` multiplies and sums in one place.
            Some(_) if used.span == self.span && self.op == Op::Mul => (
                format!("these products can wrap around in {dtype}, which holds {lo} to {hi}, before they are summed"),
                format!("widen an operand, as in `i32(a) @ b`, or ask for the wrap with `{dtype}(i32(a) @ b)`"),
            ),
            Some(what) => (
                format!("this `{symbol}` can wrap around in {dtype}, which holds {lo} to {hi}, before it is {what}"),
                format!(
                    "widen an operand, as in `{}`, or ask for the wrap with `{dtype}({})`",
                    spelled("i32(a)", "b"),
                    spelled("a", "b")
                ),
            ),
        };
        let error = Diagnostic::new(Kind::Type, self.span, message).hint(hint);
        match used.what {
            Some(what) if used.span != self.span => error.label(used.span, format!("{what} here")),
            _ => error,
        }
    }
}

/// What `op` does that needs its operands whole, if anything.
fn use_by(op: Op) -> Option<&'static str> {
    match op {
        Op::Div | Op::FloorDiv | Op::Mod | Op::TruncDiv | Op::Fmod | Op::Gcd => Some("used in a division"),
        Op::Shr => Some("shifted right"),
        Op::Lt | Op::Le | Op::Maximum | Op::Minimum | Op::Relu | Op::Sign => Some("compared"),
        Op::Abs => Some("given to `abs`"),
        _ => None,
    }
}

impl Checker<'_> {
    /// Notes that `what` is done with an integer, which is wrong if it has wrapped.
    pub fn needs_whole(&mut self, operand: &Operand, what: &'static str) {
        if operand.dtype != DType::Bool {
            self.note_use(operand.provenance.wrap, Some(what));
        }
    }

    /// The same for a conversion to `dtype`, if that could have held more.
    pub fn note_conversion(&mut self, operand: &Operand, dtype: DType) {
        let from = operand.dtype;
        if dtype != DType::Bool && (from == DType::Bool || dtype.is_float() || dtype.bytes() > from.bytes()) {
            self.note_use(operand.provenance.wrap, Some("widened"));
        }
    }

    /// The same for the operands of `op`.
    pub fn note_operands(&mut self, op: Op, operands: &[&Operand]) {
        let divisor = match operands[operands.len() - 1].elements {
            Elements::Formula(element) => self.graph.exprs.as_constant(element),
            _ => operands[operands.len() - 1].as_number(),
        };
        let keeps_low_bits = op == Op::Mod && divisor.is_some_and(|n| n.as_i64() > 0 && n.as_i64().count_ones() == 1);
        if let Some(what) = use_by(op).filter(|_| !keeps_low_bits) {
            operands.iter().for_each(|operand| self.needs_whole(operand, what));
        }
    }

    fn note_use(&mut self, wrap: Option<Wrap>, what: Option<&'static str>) {
        let span = self.here();
        self.wraps.uses.extend(wrap.filter(|_| !self.place.is_trial).map(|wrap| Use { wrap, what, span }));
    }

    /// The wrap of a value that is one of `operands` in each place.
    pub fn inherited_wrap(&mut self, operands: &[&Operand]) -> Option<Wrap> {
        self.wraps.add(None, operands.iter().filter_map(|operand| operand.provenance.wrap).collect())
    }

    /// The wrap of `op`, as written, on `operands` whose `elements` have been converted to one dtype.
    pub fn wrap_of(&mut self, op: Op, operands: &[&Operand], elements: &[ExprId]) -> Option<Wrap> {
        let (first, last) = (elements[0], elements[elements.len() - 1]);
        let (dtype, span) = (self.graph.exprs.dtype(first), self.here());
        let can_grow = matches!(op, Op::Add | Op::Sub | Op::Mul | Op::Pow | Op::Shl | Op::Square | Op::Neg);
        let operation = Some(Operation { op, operands: [first, last], dtype, span, terms: None })
            .filter(|operation| can_grow && operation.can_wrap(&|id| self.graph.exprs.range(id)));
        let hands_on = match dtype {
            // The prelude's arithmetic is that of a built-in, which is judged where it is called.
            _ if self.place.site.is_some() => false,
            DType::Bool => can_grow,
            _ if is_narrow_integer(dtype) => {
                can_grow || matches!(op, Op::Or | Op::Xor | Op::Not | Op::Floor | Op::Ceil | Op::Trunc | Op::Round)
            }
            DType::I32 if is_index_arithmetic(operands) => {
                let wrap = self.wraps.add(operation, Vec::new());
                self.note_use(wrap, None);
                false
            }
            _ => false,
        };
        let inherited = operands.iter().filter_map(|operand| operand.provenance.wrap);
        if hands_on { self.wraps.add(operation, inherited.collect()) } else { None }
    }

    /// The wrap of `terms` values of `term`, added up in its own dtype.
    pub fn wrap_of_sum(&mut self, term: &Operand, terms: i64) -> Option<Wrap> {
        if !is_narrow_integer(term.dtype) {
            return None;
        }
        let (operands, span) = ([self.element(term); 2], self.here());
        self.wraps
            .add(Some(Operation { op: Op::Add, operands, dtype: term.dtype, span, terms: Some(terms) }), Vec::new())
    }
}

/// Whether they are made of nothing but indices and weak values.
pub fn is_index_arithmetic(operands: &[&Operand]) -> bool {
    operands.iter().all(|operand| operand.is_weak || operand.provenance.is_of_indices)
}
