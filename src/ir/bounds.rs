//! Bounds of indices, at two strengths. Each may give up, which only leaves a looser bound.
//!
//! - Constant bounds: `min(i + 2, 9) - max(i, 0)` is at most 2, though its terms alone would allow 9.
//! - Symbolic intervals: as `ii` runs over `0..4`, `io * 4 + ii + 1` lies between `io * 4 + 1` and `io * 4 + 4`. Bounds
//!   inference is built on these.

use super::{Atom, DType, ExprId, Exprs, Extent, Index, IndexOp, Node, Op, Range, Var};

/// Case splits that one question may take. Giving up only loosens a bound.
const MAX_CASE_SPLITS: u32 = 24;
/// An index of open sizes may pass `i32` at the ends of their ranges. Within this, reasoning on it cannot saturate.
const MAX_OPEN: i64 = 1 << 40;

impl Index {
    /// An upper bound that sees what the terms have in common, as in `min(i + 2, 9) - max(i, 0)`.
    pub fn upper_bound(&self) -> i64 {
        self.upper_bound_within(&mut { MAX_CASE_SPLITS })
    }

    pub fn lower_bound(&self) -> i64 {
        if self.has_related_terms() { (-self.clone()).upper_bound().saturating_neg() } else { self.range().lo }
    }

    /// Whether two terms may share a variable, so that they cannot be bounded one by one.
    fn has_related_terms(&self) -> bool {
        self.terms().len() > 1 && self.terms().iter().any(|(atom, _)| matches!(atom, Atom::Compound(_)))
    }

    fn upper_bound_within(&self, effort: &mut u32) -> i64 {
        let quick = self.range().hi;
        if *effort == 0 || !self.has_related_terms() {
            return quick;
        }
        *effort -= 1;
        // A term that needs both of its cases bounded goes first: each case then picks its best choice in the rest.
        let compounds = self.terms().iter().enumerate().filter_map(|(at, (atom, factor))| match atom {
            Atom::Compound(compound) => match compound.op {
                IndexOp::Min | IndexOp::Max if (compound.op == IndexOp::Max) == (*factor > 0) => {
                    Some((0, at, compound))
                }
                IndexOp::Min | IndexOp::Max => Some((1, at, compound)),
                IndexOp::Div => Some((2, at, compound)),
                IndexOp::MulBySize if compound.b.range().lo >= 0 => Some((3, at, compound)),
                _ => None,
            },
            _ => None,
        });
        let Some((rank, at, compound)) = compounds.min_by_key(|found| found.0) else { return quick };
        let factor = self.terms()[at].1;
        let mut case = |mut rest: Index, value: &Index| {
            rest.add_scaled(value, factor);
            rest.upper_bound_within(effort)
        };
        let rest = self.without_term(at);
        let bound = match rank {
            0 => case(rest.clone(), &compound.a).max(case(rest, &compound.b)),
            1 => case(rest.clone(), &compound.a).min(case(rest, &compound.b)),
            3 => {
                // `y*W - 2*W` is `(y - 2) * W`, and so at most `W` times the most that `y - 2` can be.
                let (whole, rest) = self.long_division(&compound.b);
                let most = whole.upper_bound_within(effort);
                if whole == 0 { quick } else { (compound.b.clone() * most + &rest).upper_bound_within(effort) }
            }
            _ if !self.can_scale(compound.b.constant()) => quick,
            _ => {
                let divisor = compound.b.constant();
                let slack = if factor < 0 { divisor - 1 } else { 0 };
                case(rest * divisor, &(compound.a.clone() - slack)).div_euclid(divisor)
            }
        };
        quick.min(bound)
    }

    /// Whether it can be multiplied by `factor`, which fits `i32`, without saturating.
    fn can_scale(&self, factor: i64) -> bool {
        self.fits_i32() || factor < 1 << 20 && self.is_open() && Range::new(-MAX_OPEN, MAX_OPEN).covers(self.range())
    }

    /// Bounds in terms of sizes and of the variables for which `varying` gives nothing. Data atoms count as their whole
    /// range.
    pub fn interval(&self, varying: &dyn Fn(Var) -> Option<Interval>) -> Interval {
        self.interval_of_leaves(&|atom| match atom {
            Atom::Var(var) => varying(*var),
            _ => Some(atom.range().into()),
        })
    }

    /// Bounds in terms of the variables and data atoms for which `varying` gives nothing.
    fn interval_of_leaves(&self, varying: &dyn Fn(&Atom) -> Option<Interval>) -> Interval {
        let mut sum = Interval::point(self.constant().into());
        for (atom, factor) in self.terms() {
            let term = atom_interval(atom, varying);
            let (lo, hi) = if *factor > 0 { (term.lo, term.hi) } else { (term.hi, term.lo) };
            sum = Interval { lo: sum.lo + &(lo * *factor), hi: sum.hi + &(hi * *factor) };
        }
        sum
    }

    /// `(factor, rest)` such that `self >= 0` just where `factor * var + rest >= 0`. Unlike [`Index::linear_in`], it
    /// sees through a division: `x // 3 - 2 >= 0` is `x - 6 >= 0`.
    pub fn linear_condition(&self, var: Var) -> Option<(i64, Index)> {
        self.linear_in(var).or_else(|| {
            let (at, factor, division) =
                self.terms().iter().enumerate().find_map(|(at, (atom, factor))| match atom {
                    Atom::Compound(c) if c.op == IndexOp::Div && c.a.uses(var) => Some((at, *factor, c)),
                    _ => None,
                })?;
            let (rest, divisor) = (self.without_term(at), division.b.constant());
            let multiple = Some(rest).filter(|rest| !rest.uses(var))?.floor_div(factor.abs()) * divisor;
            let undivided = if factor > 0 { multiple + &division.a } else { multiple + (divisor - 1) - &division.a };
            Some(undivided).filter(Index::fits_i32)?.linear_condition(var)
        })
    }

    /// Conditions `c >= 0` that together say `self >= 0`, with each `min` split into its two sides.
    pub fn conjuncts(&self) -> Vec<Index> {
        let (mut pending, mut done) = (vec![self.clone()], Vec::new());
        while let Some(condition) = pending.pop() {
            let both = condition.terms().iter().enumerate().find_map(|(at, (atom, factor))| match atom {
                Atom::Compound(c) if c.op == if *factor > 0 { IndexOp::Min } else { IndexOp::Max } => {
                    Some([&c.b, &c.a].map(|case| condition.without_term(at) + &(case.clone() * *factor)))
                }
                _ => None,
            });
            match both {
                Some(both) if done.len() + pending.len() < MAX_CASE_SPLITS as usize => pending.extend(both),
                _ if condition.range().lo >= 0 || done.contains(&condition) => {}
                _ => done.push(condition),
            }
        }
        done
    }
}

impl Exprs {
    /// For a term `key == var`: the key as an index, and whether that lies in `0..extent`.
    pub fn key_for(&mut self, term: ExprId, var: Var, extent: &Extent) -> Option<(Index, ExprId)> {
        let (key, is_whole) = match self.node(term).clone() {
            Node::IsZero(difference) => {
                let (factor, rest) = difference.linear_in(var).filter(|(factor, _)| factor.abs() == 1)?;
                (rest * -factor, self.bool(true))
            }
            Node::Apply(Op::Eq, sides) => {
                let key = *sides.iter().find(|&&side| !self.uses(side, var))?;
                if !self.is_exactly(sides[usize::from(key == sides[0])], var) {
                    return None;
                }
                let narrow = self.cast(key, DType::I32);
                let back = self.cast(narrow, self.dtype(key));
                (self.to_index(narrow), if back == key { self.bool(true) } else { self.apply(Op::Eq, &[back, key]) })
            }
            _ => return None,
        };
        if self.index_uses(&key, var) {
            return None;
        }
        let (value, range) = (self.index(key.clone()), key.range());
        let (zero, end) = (self.int(DType::I32, 0), self.extent(DType::I32, extent));
        let mut terms = Vec::new();
        terms.extend((range.lo < 0).then(|| self.apply(Op::Le, &[zero, value])));
        terms.extend((range.hi >= extent.lower_bound()).then(|| self.apply(Op::Lt, &[value, end])));
        terms.push(is_whole);
        Some((key, self.all(&terms)))
    }

    /// Indices that are all at least 0 just where a comparison holds, or with `holds` false, where it does not.
    pub fn margins(&mut self, comparison: ExprId, holds: bool) -> Option<Vec<Index>> {
        let margin = match self.node(comparison).clone() {
            Node::NonNegative(index) => index,
            Node::IsZero(index) if holds => return Some(vec![-index.clone(), index]),
            Node::Apply(Op::Not, operands) => return self.margins(operands[0], !holds),
            Node::Apply(op @ (Op::Lt | Op::Le), sides) if matches!(self.dtype(sides[0]), DType::I32 | DType::I64) => {
                let side = (0..2)
                    .find(|&side| self.as_index(sides[side]).is_some_and(|index| index.as_constant().is_none()))?;
                let (index, mut bound) = (self.as_index(sides[side])?, sides[1 - side]);
                // Beyond the index's range all bounds compare alike, and within it nothing overflows.
                for (op, edge) in [(Op::Maximum, index.range().lo - 1), (Op::Minimum, index.range().hi + 1)] {
                    let edge = self.int(self.dtype(bound), i32::try_from(edge).ok()?.into());
                    bound = self.apply(op, &[bound, edge]);
                }
                (self.to_index(bound) - &index) * if side == 0 { 1 } else { -1 } - i64::from(op == Op::Lt)
            }
            _ => return None,
        };
        let margin = if holds { margin } else { -margin - 1 };
        let parts = margin.conjuncts();
        (margin.fits_i32() && parts.iter().all(Index::fits_i32)).then_some(parts)
    }

    /// Bounds of an index while each of some variables runs through an interval. Unlike [`Index::interval`], it keeps
    /// the data atoms that use none of them.
    pub fn interval(&self, index: &Index, varying: &[(Var, Interval)]) -> Interval {
        index.interval_of_leaves(&|atom| match atom {
            Atom::Var(var) => varying.iter().find(|(known, _)| known.id == var.id).map(|(_, values)| values.clone()),
            Atom::Data(data, range) => varying.iter().any(|(var, _)| self.uses(*data, *var)).then(|| (*range).into()),
            Atom::Compound(_) | Atom::Size(_) => None,
        })
    }
}

fn atom_interval(atom: &Atom, varying: &dyn Fn(&Atom) -> Option<Interval>) -> Interval {
    match atom {
        Atom::Var(_) | Atom::Data(..) => varying(atom).unwrap_or_else(|| Interval::point(atom.clone().into())),
        Atom::Size(_) => Interval::point(atom.clone().into()),
        Atom::Compound(compound) => {
            let (a, b) = (compound.a.interval_of_leaves(varying), compound.b.interval_of_leaves(varying));
            if a.lo == a.hi && b.lo == b.hi {
                return Interval::point(Index::apply(compound.op, &a.lo, &b.lo));
            }
            if let IndexOp::Mod | IndexOp::ModBySize = compound.op {
                return Interval::of_extent(&compound.b.maximum(&1.into()));
            }
            let [lo, hi] = [(a.lo, &b.lo), (a.hi, &b.hi)].map(|(a, b)| Index::apply(compound.op, &a, b));
            // A negative factor swaps the ends.
            if compound.op == IndexOp::MulBySize && b.lo.range().lo < 0 {
                return Interval { lo: lo.minimum(&hi), hi: lo.maximum(&hi) };
            }
            Interval { lo, hi }
        }
    }
}

/// The integers from `lo` to `hi`, both included.
#[derive(Clone, Debug, PartialEq)]
pub struct Interval {
    pub lo: Index,
    pub hi: Index,
}

impl From<Range> for Interval {
    fn from(range: Range) -> Interval {
        Interval { lo: range.lo.into(), hi: range.hi.into() }
    }
}

impl Interval {
    pub fn point(at: Index) -> Interval {
        Interval { lo: at.clone(), hi: at }
    }

    pub fn of_extent(extent: &Extent) -> Interval {
        Interval { lo: 0.into(), hi: extent.clone() - 1 }
    }

    pub fn union(&self, other: &Interval) -> Interval {
        Interval { lo: self.lo.minimum(&other.lo), hi: self.hi.maximum(&other.hi) }
    }

    pub fn intersection(&self, other: &Interval) -> Interval {
        Interval { lo: self.lo.maximum(&other.lo), hi: self.hi.minimum(&other.hi) }
    }

    /// The most integers that it can hold, at any sizes.
    pub fn max_extent(&self) -> i64 {
        (self.hi.clone() - &self.lo).upper_bound().saturating_add(1).max(0)
    }
}
