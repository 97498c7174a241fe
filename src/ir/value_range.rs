//! The range of an integer expression, from those of its operands.

use super::{DType, ExprId, Exprs, FaultKind, Index, Interval, Node, Op, Range};

impl Exprs {
    pub(super) fn range_of(&self, node: &Node, dtype: DType) -> Range {
        self.range_given(node, dtype, &|operand| self.range(operand))
    }

    /// The range of a node whose operands are known to lie in those that `range` gives.
    pub fn range_given(&self, node: &Node, dtype: DType, range: &dyn Fn(ExprId) -> Range) -> Range {
        let exact = match *node {
            _ if dtype.is_float() => None,
            Node::Const(value) => Some(Range::new(value.as_i64(), value.as_i64())),
            _ if dtype == DType::Bool => None,
            Node::Index(ref index) => Some(index.range()),
            Node::Cast(from) if !self.dtype(from).is_float() => Some(range(from)),
            Node::Select(_, a, b) => Some(range(a).hull(range(b))),
            Node::Checked(value, fault) => match self.faults[fault.0 as usize].kind {
                FaultKind::Subscript { ref extent, .. } => {
                    Some(Range::new(0, (extent.upper_bound().min(i32::MAX.into()) - 1).max(0)))
                }
                FaultKind::Divisor => self.as_index(value).filter(Index::is_open).map(|_| range(value)),
            },
            Node::Apply(op, ref operands) => op.exact_range(range(operands[0]), range(operands[operands.len() - 1])),
            _ => None,
        };
        // A result that leaves the dtype wraps around, and may then be anything.
        exact.filter(|&range| dtype.range().covers(range)).unwrap_or(dtype.range())
    }
}

fn hull(values: &[Option<i64>]) -> Option<Range> {
    let empty = Range::new(i64::MAX, i64::MIN);
    values.iter().try_fold(empty, |range, &value| Some(Range::new(range.lo.min(value?), range.hi.max(value?))))
}

impl Op {
    /// The range of its results on unbounded integers in these ranges, if that is known and fits `i64`.
    pub fn exact_range(self, a: Range, b: Range) -> Option<Range> {
        let corners =
            |f: fn(i64, i64) -> Option<i64>| hull(&[f(a.lo, b.lo), f(a.lo, b.hi), f(a.hi, b.lo), f(a.hi, b.hi)]);
        let zero = Range::new(0, 0);
        match self {
            Op::Add => corners(i64::checked_add),
            Op::Sub => corners(i64::checked_sub),
            Op::Mul => corners(i64::checked_mul),
            Op::Maximum => corners(|a, b| Some(a.max(b))),
            Op::Minimum => corners(|a, b| Some(a.min(b))),
            Op::FloorDiv if b.lo > 0 => corners(i64::checked_div_euclid),
            Op::TruncDiv if b.lo > 0 => corners(i64::checked_div),
            Op::FloorDiv if b.hi < 0 => corners(|a, b| a.checked_neg()?.checked_div_euclid(b.checked_neg()?)),
            Op::FloorDiv | Op::TruncDiv if b.lo == 0 => Some(a.hull(zero)),
            Op::FloorDiv | Op::TruncDiv => size(a).map(|size| Range::new(-size.hi, size.hi)),
            Op::Mod | Op::Fmod if a.lo >= 0 && b.lo >= 0 => Some(Range::new(0, a.hi.min(b.hi - 1).max(0))),
            Op::Mod => Some(Range::new(b.lo.min(-1) + 1, b.hi.max(1) - 1)),
            Op::Fmod if b.lo > 0 => Some(Range::new(1 - b.hi, b.hi - 1)),
            Op::Fmod => Some(a.hull(zero)),
            Op::Gcd => Some(size(a.hull(b))?.hull(zero)),
            Op::Shl if Range::new(0, 62).covers(b) => corners(|a, b| a.checked_mul(1 << b)),
            Op::Shl if b.hi <= 62 => Some(Op::Shl.exact_range(a, Range::new(0, b.hi.max(0)))?.hull(zero)),
            Op::Shr if Range::new(0, 62).covers(b) => corners(|a, b| Some(a >> b)),
            Op::Shr => Some(a.hull(zero)),
            Op::And if a.lo >= 0 || b.lo >= 0 => {
                [a, b].iter().filter(|range| range.lo >= 0).map(|range| Range::new(0, range.hi)).min_by_key(|r| r.hi)
            }
            Op::And | Op::Or | Op::Xor => {
                let Range { lo, hi } = a.hull(b);
                let ones = i64::MAX >> (hi.max(!lo).leading_zeros() - 1);
                Some(Range::new(if lo < 0 { !ones } else { 0 }, ones))
            }
            Op::Popcount => Some(Range::new(0, if a.lo < 0 { 64 } else { 64 - i64::from(a.hi.leading_zeros()) })),
            Op::Not => Some(Range::new(!a.hi, !a.lo)),
            Op::Neg => hull(&[a.lo.checked_neg(), a.hi.checked_neg()]),
            Op::Abs => size(a),
            Op::Square => Op::Pow.exact_range(a, Range::new(2, 2)),
            Op::Pow => power(a, b),
            Op::Relu => Some(Range::new(a.lo.max(0), a.hi.max(0))),
            Op::Sign => Some(Range::new(a.lo.signum(), a.hi.signum())),
            Op::Floor | Op::Ceil | Op::Trunc | Op::Round => Some(a),
            _ => None,
        }
    }
}

impl Op {
    /// Like [`Op::exact_range`], for bounds in terms of sizes. It knows only the operators of index arithmetic.
    pub fn exact_bounds(self, a: &Interval, b: &Interval) -> Option<Interval> {
        let corners = |f: fn(&Index, &Index) -> Index| {
            let corners = [f(&a.lo, &b.lo), f(&a.lo, &b.hi), f(&a.hi, &b.lo), f(&a.hi, &b.hi)].map(Interval::point);
            corners.into_iter().reduce(|all, corner| all.union(&corner))
        };
        let is_positive = b.lo.lower_bound() > 0;
        match self {
            Op::Add => Some(Interval { lo: a.lo.clone() + &b.lo, hi: a.hi.clone() + &b.hi }),
            Op::Sub => Some(Interval { lo: a.lo.clone() - &b.hi, hi: a.hi.clone() - &b.lo }),
            Op::Neg => Some(Interval { lo: -a.hi.clone(), hi: -a.lo.clone() }),
            Op::Mul | Op::Square | Op::Pow if self != Op::Pow || b.lo == 2 && b.hi == 2 => {
                let b = if self == Op::Pow { a } else { b };
                if a.lo.lower_bound() >= 0 && b.lo.lower_bound() >= 0 {
                    return Some(Interval { lo: a.lo.clone().times(&b.lo), hi: a.hi.clone().times(&b.hi) });
                }
                if self == Op::Pow { Op::Mul.exact_bounds(a, a) } else { corners(|a, b| a.clone().times(b)) }
            }
            Op::FloorDiv if is_positive => corners(Index::divided_by),
            Op::Mod if is_positive => Some(Interval::of_extent(&b.hi)),
            Op::Minimum => Some(Interval { lo: a.lo.minimum(&b.lo), hi: a.hi.minimum(&b.hi) }),
            Op::Maximum => Some(Interval { lo: a.lo.maximum(&b.lo), hi: a.hi.maximum(&b.hi) }),
            _ => None,
        }
    }
}

/// That of the absolute values.
fn size(a: Range) -> Option<Range> {
    Some(Range::new(a.lo.max(a.hi.checked_neg()?).max(0), a.lo.checked_abs()?.max(a.hi.checked_abs()?)))
}

fn power(base: Range, exponent: Range) -> Option<Range> {
    let to_greatest = |base: i64| base.checked_pow(exponent.hi.clamp(0, 64) as u32);
    match exponent.single().filter(|&exponent| exponent > 0) {
        Some(exponent) => {
            let base = if exponent % 2 == 0 { size(base)? } else { base };
            let [lo, hi] = [base.lo, base.hi].map(|end| if end == -1 { Some(-1) } else { to_greatest(end) });
            Some(Range::new(lo?, hi?))
        }
        None => {
            let greatest = to_greatest(size(base)?.hi)?.max(1);
            Some(Range::new(if base.lo < 0 { -greatest } else { 0 }, greatest))
        }
    }
}
