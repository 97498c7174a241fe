//! Refuses integer arithmetic that would wrap around by accident.
//!
//! On `u8`, `a + b` wraps at 256. That is harmless while only the low bits matter, but `(a + b) // 2` is then not the
//! mean of the two. So that expression is an error, while `(i32(a) + b) // 2` and `u8(a + b) // 2` are accepted.
//!
//! An operation that may wrap marks its result with a [`Wrap`]. Views, names and further arithmetic of the same kind
//! pass the mark on, and a cast removes it. An operation that needs the exact value, such as a division or a
//! comparison, records a use of the mark.
//!
//! Whether the operation really can wrap depends on the ranges of its operands, and so on the extents of indices.
//! Some of those are known only at the end of the statement, so that is where the uses are checked.

use super::Checker;
use super::convert::is_narrow_integer;
use super::value::{Elements, Operand};
use crate::diagnostic::{Diagnostic, Kind, Result, Span};
use crate::ir::{DType, ExprId, Exprs, Interval, Op, Range};

/// The mark on a value that may have wrapped. Marks are numbered through the whole program.
#[derive(Clone, Copy, PartialEq)]
pub struct Wrap(u32);

#[derive(Clone, Copy)]
struct Operation {
    op: Op,
    operands: [ExprId; 2],
    dtype: DType,
    span: Span,
    /// For a `matmul` or an `einsum`, how many terms it adds up without widening them.
    terms: Option<i64>,
}

/// A value that has wrapped if its operation has, or if any value that it is computed from has.
struct MaybeWrapped {
    operation: Option<Operation>,
    inherited: Vec<Wrap>,
}

struct ExactUse {
    wrap: Wrap,
    /// What is done with the value, for the message. It is `None` for index arithmetic, where any overflow is an error.
    what: Option<&'static str>,
    span: Span,
}

#[derive(Default)]
pub struct Wraps {
    /// For each wrap of the statements before this one, the first operation behind it that can wrap.
    causes: Vec<Option<Operation>>,
    /// The marks of this statement, which are numbered after `causes`.
    candidates: Vec<MaybeWrapped>,
    uses: Vec<ExactUse>,
}

impl Wraps {
    /// Forgets the statement, which is to be checked again.
    pub fn restart(&mut self) {
        self.candidates.clear();
        self.uses.clear();
    }

    /// The expressions whose ranges [`Wraps::check_uses`] asks for.
    pub fn operands(&self) -> Vec<ExprId> {
        self.candidates
            .iter()
            .flat_map(|candidate| &candidate.operation)
            .flat_map(|operation| operation.operands)
            .collect()
    }

    /// Ends the statement, with an error for its first use of a value that can wrap.
    /// Index arithmetic that wraps only at some sizes is left for `resize` to refuse, by the `bounds` of its operands.
    pub fn check_uses(
        &mut self,
        exprs: &mut Exprs,
        range: &dyn Fn(ExprId) -> Range,
        bounds: &dyn Fn(ExprId) -> Option<Interval>,
    ) -> Result<()> {
        for MaybeWrapped { operation, inherited } in self.candidates.drain(..) {
            let earlier = inherited.iter().find_map(|wrap| self.causes[wrap.0 as usize]);
            self.causes.push(earlier.or(operation.filter(|operation| operation.can_wrap(range))));
        }
        for used in self.uses.drain(..) {
            let Some(cause) = self.causes[used.wrap.0 as usize] else { continue };
            let [a, b] = cause.operands.map(bounds);
            let exact = a.zip(b).filter(|_| used.what.is_none()).and_then(|(a, b)| cause.op.exact_bounds(&a, &b));
            let Some(Interval { lo, hi }) = exact.filter(|exact| exact.lo.is_open() || exact.hi.is_open()) else {
                return Err(cause.error(&used));
            };
            for margin in [hi - (1 << 31), -lo - (1 << 31) - 1] {
                exprs.check_sizes(vec![margin], &0.into(), cause.error(&used));
            }
        }
        Ok(())
    }

    fn add(&mut self, operation: Option<Operation>, inherited: Vec<Wrap>) -> Option<Wrap> {
        if operation.is_none() && inherited.iter().all(|&wrap| wrap == inherited[0]) {
            return inherited.first().copied();
        }
        self.candidates.push(MaybeWrapped { operation, inherited });
        Some(Wrap((self.causes.len() + self.candidates.len() - 1) as u32))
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

    fn error(&self, used: &ExactUse) -> Diagnostic {
        let (dtype, Range { lo, hi }) = (self.dtype.name(), self.dtype.range());
        let symbol = match self.op {
            _ if self.terms.is_some() => "@",
            Op::Neg => "-",
            Op::Square | Op::Pow => "**",
            op => op.name(),
        };
        let example = |first: &str, second: &str| match self.op {
            Op::Neg => format!("-{first}"),
            Op::Square => format!("{first} ** 2"),
            _ => format!("{first} {symbol} {second}"),
        };
        let (message, hint) = match used.what {
            None => (
                format!("this `{symbol}` of indices can leave i32, which holds {lo} to {hi}"),
                format!(
                    "widen an operand, as in `{}`, or ask for the wrap with `{}`",
                    example("i64(i)", "i"),
                    example("i32(i)", "i")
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
                    example("i32(a)", "b"),
                    example("a", "b")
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

/// If `op` needs the exact values of its operands, the words for what it does with them.
fn exact_use(op: Op) -> Option<&'static str> {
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
    pub fn note_exact_use(&mut self, operand: &Operand, what: &'static str) {
        if operand.dtype != DType::Bool {
            self.note_use(operand.provenance.wrap, Some(what));
        }
    }

    /// Notes a conversion to `dtype` as a use, if `dtype` could have held the exact value.
    pub fn note_conversion(&mut self, operand: &Operand, dtype: DType) {
        let from = operand.dtype;
        if dtype != DType::Bool && (from == DType::Bool || dtype.is_float() || dtype.bytes() > from.bytes()) {
            self.note_use(operand.provenance.wrap, Some("widened"));
        }
    }

    /// Notes a use of each operand, if `op` needs exact values.
    pub fn note_operands(&mut self, op: Op, operands: &[&Operand]) {
        let divisor = match operands[operands.len() - 1].elements {
            Elements::Formula(element) => self.graph.exprs.as_constant(element),
            _ => operands[operands.len() - 1].as_number(),
        };
        let keeps_low_bits = op == Op::Mod && divisor.is_some_and(|n| n.as_i64() > 0 && n.as_i64().count_ones() == 1);
        if let Some(what) = exact_use(op).filter(|_| !keeps_low_bits) {
            operands.iter().for_each(|operand| self.note_exact_use(operand, what));
        }
    }

    fn note_use(&mut self, wrap: Option<Wrap>, what: Option<&'static str>) {
        let span = self.current_span();
        self.wraps.uses.extend(wrap.filter(|_| !self.context.is_dry_run).map(|wrap| ExactUse { wrap, what, span }));
    }

    /// The mark of a value whose elements are taken from `operands`.
    pub fn inherited_wrap(&mut self, operands: &[&Operand]) -> Option<Wrap> {
        self.wraps.add(None, operands.iter().filter_map(|operand| operand.provenance.wrap).collect())
    }

    /// The wrap of `op`, as written, on `operands` whose `elements` have been converted to one dtype.
    pub fn wrap_of(&mut self, op: Op, operands: &[&Operand], elements: &[ExprId]) -> Option<Wrap> {
        let (first, last) = (elements[0], elements[elements.len() - 1]);
        let (dtype, span) = (self.graph.exprs.dtype(first), self.current_span());
        let can_grow = matches!(op, Op::Add | Op::Sub | Op::Mul | Op::Pow | Op::Shl | Op::Square | Op::Neg);
        let operation = Some(Operation { op, operands: [first, last], dtype, span, terms: None })
            .filter(|operation| can_grow && operation.can_wrap(&|id| self.graph.exprs.range(id)));
        let propagates = match dtype {
            // The prelude's arithmetic is that of a built-in, which is judged where it is called.
            _ if self.context.prelude_call.is_some() => false,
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
        if propagates { self.wraps.add(operation, inherited.collect()) } else { None }
    }

    /// The mark of a sum of `terms` values of `term`, which is not widened.
    pub fn wrap_of_sum(&mut self, term: &Operand, terms: i64) -> Option<Wrap> {
        if !is_narrow_integer(term.dtype) {
            return None;
        }
        let (operands, span) = ([self.element(term); 2], self.current_span());
        self.wraps
            .add(Some(Operation { op: Op::Add, operands, dtype: term.dtype, span, terms: Some(terms) }), Vec::new())
    }
}

/// Whether the operands are computed only from indices and weak values.
pub fn is_index_arithmetic(operands: &[&Operand]) -> bool {
    operands.iter().all(|operand| operand.is_weak || operand.provenance.is_of_indices)
}
