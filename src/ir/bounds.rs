//! Reasoning about indices, at three strengths. Each may give up, which only leaves a looser bound or a needless test.
//!
//! - Constant bounds: `min(i + 2, 9) - max(i, 0)` is at most 2, though its terms alone would allow 9.
//! - Symbolic intervals: as `ii` runs over `0..4`, `io * 4 + ii + 1` lies between `io * 4 + 1` and `io * 4 + 4`. Bounds
//!   inference is built on these.
//! - Proofs from [`Facts`]: inside `for k in 0..n`, it follows that `n - k >= 0`.

use super::{Atom, DType, ExprId, Exprs, Index, IndexOp, Node, Op, Range, Var};

/// Case splits that one question may take. Giving up only loosens a bound.
const MAX_CASE_SPLITS: u32 = 24;
/// Each proof may try every fact. Forgetting one only leaves a clamp or a check in place.
const MAX_FACTS: usize = 512;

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
                IndexOp::Mod => None,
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
            _ if !self.fits_i32() => quick,
            _ => {
                let divisor = compound.b.constant();
                let slack = if factor < 0 { divisor - 1 } else { 0 };
                case(rest * divisor, &(compound.a.clone() - slack)).div_euclid(divisor)
            }
        };
        quick.min(bound)
    }

    /// Bounds in terms of the variables for which `varying` gives nothing. Data atoms count as their whole range.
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
    pub fn key_for(&mut self, term: ExprId, var: Var, extent: i64) -> Option<(Index, ExprId)> {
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
        let (zero, end) = (self.int(DType::I32, 0), self.int(DType::I32, extent));
        let mut terms = Vec::new();
        terms.extend((range.lo < 0).then(|| self.apply(Op::Le, &[zero, value])));
        terms.extend((range.hi >= extent).then(|| self.apply(Op::Lt, &[value, end])));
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
            Atom::Compound(_) => None,
        })
    }
}

fn atom_interval(atom: &Atom, varying: &dyn Fn(&Atom) -> Option<Interval>) -> Interval {
    match atom {
        Atom::Var(_) | Atom::Data(..) => varying(atom).unwrap_or_else(|| Interval::point(atom.clone().into())),
        Atom::Compound(compound) => {
            let (a, b) = (compound.a.interval_of_leaves(varying), compound.b.interval_of_leaves(varying));
            if a.lo == a.hi && b.lo == b.hi {
                Interval::point(Index::apply(compound.op, &a.lo, &b.lo))
            } else if compound.op == IndexOp::Mod {
                atom.range().into()
            } else {
                Interval { lo: Index::apply(compound.op, &a.lo, &b.lo), hi: Index::apply(compound.op, &a.hi, &b.hi) }
            }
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

    pub fn of_extent(extent: i64) -> Interval {
        Interval { lo: 0.into(), hi: (extent - 1).into() }
    }

    pub fn union(&self, other: &Interval) -> Interval {
        Interval { lo: self.lo.minimum(&other.lo), hi: self.hi.maximum(&other.hi) }
    }

    pub fn intersection(&self, other: &Interval) -> Interval {
        Interval { lo: self.lo.maximum(&other.lo), hi: self.hi.minimum(&other.hi) }
    }

    /// The most integers that it can hold.
    pub fn extent(&self) -> i64 {
        (self.hi.clone() - &self.lo).upper_bound().saturating_add(1).max(0)
    }
}

/// Indices known not to be negative at some place in a program.
#[derive(Clone, Debug, Default)]
pub struct Facts(Vec<Index>);

impl Facts {
    pub fn assume(&mut self, non_negative: &Index) {
        if self.0.len() < MAX_FACTS {
            self.0.extend(non_negative.conjuncts());
        }
    }

    /// Assumes `start <= var < end`.
    pub fn assume_within(&mut self, var: Var, start: &Index, end: &Index) {
        self.assume(&(Index::from(var) - start));
        self.assume(&(end.clone() - &var.into() - 1));
    }

    /// Whether `claim >= 0` follows from the ranges and a multiple of one fact.
    pub fn prove(&self, claim: &Index) -> bool {
        claim.lower_bound() >= 0
            || claim.conjuncts().iter().all(|part| {
                part.lower_bound() >= 0
                    || self.0.iter().any(|fact| {
                        let shared = fact.terms().iter().find_map(|(atom, known_factor)| {
                            let (_, factor) = part.terms().iter().find(|term| term.0 == *atom)?;
                            Some(factor / known_factor).filter(|&scale| scale > 0)
                        });
                        (part.clone() - &(fact.clone() * shared.unwrap_or(1))).lower_bound() >= 0
                    })
            })
    }
}
