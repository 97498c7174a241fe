//! Index arithmetic: sums of variables, `min`, `max`, and `//` and `%` by constants, all with known ranges.
//!
//! Subscripts, loop bounds and conditions on loops are all [`Index`] values. Every constructor simplifies, and a
//! variable carries its range. With `ii` in `0..4`, for example, `(io * 4 + ii) // 4` is built as `io`.
//!
//! That is how the passes remove conditions without looking for them. They narrow a variable's range and substitute it,
//! and whatever the narrower range decides is folded: with `x` in `1..9`, `max(x - 1, 0)` becomes `x - 1`.

use std::ops::{Add, Mul, Neg, Sub};
use std::rc::Rc;

use super::{DType, ExprId, Extent, Op, OpenSize};

/// Writing out a remainder doubles its operand, so that is not done to one that is heavier than this.
const MAX_EXPANDED_WEIGHT: usize = 128;

/// The integers from `lo` to `hi`, both included.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Range {
    pub lo: i64,
    pub hi: i64,
}

impl Range {
    pub const fn new(lo: i64, hi: i64) -> Range {
        Range { lo, hi }
    }

    pub fn covers(self, other: Range) -> bool {
        self.lo <= other.lo && other.hi <= self.hi
    }

    /// The smallest range that covers both.
    pub fn hull(self, other: Range) -> Range {
        Range::new(self.lo.min(other.lo), self.hi.max(other.hi))
    }

    /// How many integers it holds.
    pub fn count(self) -> i64 {
        self.hi - self.lo + 1
    }

    pub fn single(self) -> Option<i64> {
        (self.lo == self.hi).then_some(self.lo)
    }
}

/// A loop variable. Its `id` names it; in one expression it always has the same range.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Var {
    pub id: u32,
    pub range: Range,
}

impl Var {
    /// The same variable, known to lie in `start..end`. An empty range counts as `start` alone.
    pub fn within(self, start: i64, end: i64) -> Var {
        Var { id: self.id, range: Range::new(start, (end - 1).max(start)) }
    }
}

/// The numbers are ranks in the canonical order of an index's terms, as in [`Atom`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum IndexOp {
    /// Floor division by a constant above 1.
    Div = 0,
    /// The remainder of that, never negative.
    Mod = 1,
    Min = 2,
    Max = 3,
    /// In these three, the second operand is an open extent (`sizes.rs`).
    MulBySize = 4,
    DivBySize = 5,
    ModBySize = 6,
}

impl IndexOp {
    /// The operator that does the same to the elements of tensors.
    pub fn on_integers(self) -> Op {
        match self {
            IndexOp::Div | IndexOp::DivBySize => Op::FloorDiv,
            IndexOp::Mod | IndexOp::ModBySize => Op::Mod,
            IndexOp::MulBySize => Op::Mul,
            IndexOp::Min => Op::Minimum,
            IndexOp::Max => Op::Maximum,
        }
    }
}

#[derive(Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Compound {
    pub op: IndexOp,
    pub a: Index,
    pub b: Index,
    range: Range,
    weight: usize,
}

impl Compound {
    /// What [`IndexOp::on_integers`] takes in the place of `b`: a divisor below 1 counts as 1.
    pub fn second_operand(&self) -> Index {
        if matches!(self.op, IndexOp::DivBySize | IndexOp::ModBySize) {
            self.b.maximum(&1.into())
        } else {
            self.b.clone()
        }
    }
}

/// What an index is a sum of. The numbers are ranks: terms are sorted, so that equal sums are equal values.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
#[repr(u32)]
pub enum Atom {
    Var(Var) = 0,
    /// An `i32` expression that is no index arithmetic, such as a subscript read from a tensor.
    Data(ExprId, Range) = 1,
    Compound(Rc<Compound>) = 2,
    Size(Rc<OpenSize>) = 3,
}

impl Atom {
    pub fn range(&self) -> Range {
        match self {
            Atom::Var(var) => var.range,
            Atom::Data(_, range) => *range,
            Atom::Compound(compound) => compound.range,
            Atom::Size(size) => size.range,
        }
    }
}

/// A constant plus multiples of atoms.
#[derive(Clone, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Index {
    /// Sorted by atom, with no zero factor.
    terms: Vec<(Atom, i64)>,
    constant: i64,
}

impl From<i64> for Index {
    fn from(constant: i64) -> Index {
        Index { terms: Vec::new(), constant }
    }
}

impl From<Atom> for Index {
    fn from(atom: Atom) -> Index {
        Index { terms: vec![(atom, 1)], constant: 0 }
    }
}

impl From<Var> for Index {
    fn from(var: Var) -> Index {
        Atom::Var(var).into()
    }
}

impl Index {
    pub fn terms(&self) -> &[(Atom, i64)] {
        &self.terms
    }

    pub fn constant(&self) -> i64 {
        self.constant
    }

    pub fn as_constant(&self) -> Option<i64> {
        self.terms.is_empty().then_some(self.constant)
    }

    pub fn as_var(&self) -> Option<Var> {
        match self.terms[..] {
            [(Atom::Var(var), 1)] if self.constant == 0 => Some(var),
            _ => None,
        }
    }

    /// The row-major position of `subscripts` in `shape`. The digits into which a fused loop or a reshape has taken a
    /// position apart, such as `[x // 609, x % 609 // 21, x % 21]`, come together again.
    pub fn flatten(subscripts: &[Index], shape: &[Extent]) -> Index {
        let position =
            subscripts.iter().zip(shape).fold(Index::from(0), |sum, (subscript, extent)| sum.times(extent) + subscript);
        if !position.any(&|atom| matches!(atom, Atom::Compound(compound) if compound.op == IndexOp::Mod)) {
            return position;
        }
        let expanded = position.without_remainders();
        if expanded.weight() < position.weight() && (expanded.fits_i32() || expanded.is_open()) {
            expanded
        } else {
            position
        }
    }

    /// The same value with each `x % d` written as `x - x // d * d`, in which form the digits of a number cancel.
    fn without_remainders(&self) -> Index {
        let mut sum = Index::from(self.constant);
        for (atom, factor) in &self.terms {
            if let Atom::Compound(compound) = atom
                && let IndexOp::Div | IndexOp::Mod = compound.op
                && let dividend = compound.a.without_remainders()
                && dividend.weight() <= MAX_EXPANDED_WEIGHT
                && dividend.fits_i32()
            {
                let quotient = dividend.floor_div(compound.b.constant);
                if compound.op == IndexOp::Div {
                    sum.add_scaled(&quotient, *factor);
                } else {
                    sum.add_scaled(&dividend, *factor);
                    sum.add_scaled(&quotient, factor.saturating_mul(-compound.b.constant));
                }
            } else {
                sum.add_term(atom, *factor);
            }
        }
        sum
    }

    /// A quick range, term by term. [`Index::lower_bound`] and [`Index::upper_bound`] try harder.
    pub fn range(&self) -> Range {
        self.terms.iter().fold(Range::new(self.constant, self.constant), |sum, (atom, factor)| {
            let range = atom.range();
            let (a, b) = (range.lo.saturating_mul(*factor), range.hi.saturating_mul(*factor));
            Range::new(sum.lo.saturating_add(a.min(b)), sum.hi.saturating_add(a.max(b)))
        })
    }

    /// Whether the value, the constant and every factor fit `i32`.
    pub fn fits_i32(&self) -> bool {
        let fits = |value: i64| i32::try_from(value).is_ok();
        DType::I32.range().covers(self.range()) && fits(self.constant) && self.terms.iter().all(|term| fits(term.1))
    }

    /// How many atoms it holds, written out as a tree.
    pub fn weight(&self) -> usize {
        let weigh = |atom: &Atom| if let Atom::Compound(compound) = atom { compound.weight } else { 1 };
        self.terms.iter().fold(0, |sum, (atom, _)| sum.saturating_add(weigh(atom)))
    }

    /// About how many plain nodes are as slow to work on. A light index counts for none.
    pub fn size(&self) -> usize {
        self.weight().min(4096).pow(2) / 16
    }

    /// Visits every atom, those inside a compound before it.
    pub fn visit(&self, visitor: &mut dyn FnMut(&Atom)) {
        for (atom, _) in &self.terms {
            if let Atom::Compound(compound) = atom {
                compound.a.visit(visitor);
                compound.b.visit(visitor);
            }
            visitor(atom);
        }
    }

    /// Whether `test` holds for an atom at any depth.
    pub fn any(&self, test: &dyn Fn(&Atom) -> bool) -> bool {
        self.terms.iter().any(|(atom, _)| {
            test(atom) || matches!(atom, Atom::Compound(compound) if compound.a.any(test) || compound.b.any(test))
        })
    }

    /// Whether it holds `var`, not counting what data atoms read. [`super::Exprs::index_uses`] counts that too.
    pub fn uses(&self, var: Var) -> bool {
        self.any(&|atom| matches!(atom, Atom::Var(found) if found.id == var.id))
    }

    pub fn has_data(&self) -> bool {
        self.any(&|atom| matches!(atom, Atom::Data(..)))
    }

    /// `(factor, rest)` such that this is `factor * var + rest`, unless `var` stands inside a compound.
    pub fn linear_in(&self, var: Var) -> Option<(i64, Index)> {
        let at = self.terms.iter().position(|(atom, _)| matches!(atom, Atom::Var(found) if found.id == var.id));
        let (factor, rest) = at.map_or_else(|| (0, self.clone()), |at| (self.terms[at].1, self.without_term(at)));
        (!rest.uses(var)).then_some((factor, rest))
    }

    pub fn without_term(&self, at: usize) -> Index {
        let mut rest = self.clone();
        rest.terms.remove(at);
        rest
    }

    /// Replaces variables, sizes and data atoms, and simplifies again.
    pub fn map(&self, replace: &mut dyn FnMut(&Atom) -> Option<Index>) -> Index {
        self.changed_by(replace).unwrap_or_else(|| self.clone())
    }

    fn changed_by(&self, replace: &mut dyn FnMut(&Atom) -> Option<Index>) -> Option<Index> {
        let mut result: Option<Index> = None;
        for (at, (atom, factor)) in self.terms.iter().enumerate() {
            let new = match atom {
                Atom::Compound(old) => match (old.a.changed_by(replace), old.b.changed_by(replace)) {
                    (None, None) => None,
                    (a, b) => Some(Index::apply(old.op, a.as_ref().unwrap_or(&old.a), b.as_ref().unwrap_or(&old.b))),
                },
                _ => replace(atom),
            };
            match (new, &mut result) {
                (Some(new), result) => {
                    let start = || {
                        let mut terms = Vec::with_capacity(self.terms.len());
                        terms.extend_from_slice(&self.terms[..at]);
                        Index { terms, constant: self.constant }
                    };
                    result.get_or_insert_with(start).add_scaled(&new, *factor);
                }
                (None, Some(result)) => result.add_term(atom, *factor),
                (None, None) => {}
            }
        }
        result.map(Index::recombined)
    }

    /// Replaces one variable, but not inside data atoms. [`super::Exprs::substitute_index`] does that too.
    pub fn with(&self, var: Var, value: &Index) -> Index {
        self.map(&mut |atom| matches!(atom, Atom::Var(found) if found.id == var.id).then(|| value.clone()))
    }

    /// The value, given those of the variables, sizes and data atoms.
    pub fn evaluate(&self, value: &mut dyn FnMut(&Atom) -> i64) -> i64 {
        self.terms.iter().fold(self.constant, |sum, (atom, factor)| {
            let term = match atom {
                Atom::Compound(compound) => {
                    let (a, b) = (compound.a.evaluate(value), compound.b.evaluate(value));
                    match compound.op {
                        IndexOp::Div | IndexOp::DivBySize => a.div_euclid(b.max(1)),
                        IndexOp::Mod | IndexOp::ModBySize => a.rem_euclid(b.max(1)),
                        IndexOp::MulBySize => a.wrapping_mul(b),
                        IndexOp::Min => a.min(b),
                        IndexOp::Max => a.max(b),
                    }
                }
                _ => value(atom),
            };
            sum.wrapping_add(term.wrapping_mul(*factor))
        })
    }

    pub fn apply(op: IndexOp, a: &Index, b: &Index) -> Index {
        match op {
            IndexOp::Div | IndexOp::DivBySize => a.divided_by(b),
            IndexOp::Mod | IndexOp::ModBySize => a.modulo_by(b),
            IndexOp::MulBySize => a.clone().times(b),
            IndexOp::Min | IndexOp::Max => Index::extreme(op, a, b),
        }
    }

    pub fn minimum(&self, other: &Index) -> Index {
        Index::extreme(IndexOp::Min, self, other)
    }

    pub fn maximum(&self, other: &Index) -> Index {
        Index::extreme(IndexOp::Max, self, other)
    }

    /// The nearest value in `0..extent`.
    pub fn clamped(&self, extent: &Extent) -> Index {
        self.minimum(&(extent.clone() - 1)).maximum(&0.into())
    }

    fn extreme(op: IndexOp, a: &Index, b: &Index) -> Index {
        let is_min = op == IndexOp::Min;
        let difference = a.clone() - b;
        if difference.upper_bound() <= 0 {
            return if is_min { a.clone() } else { b.clone() };
        }
        if difference.lower_bound() >= 0 {
            return if is_min { b.clone() } else { a.clone() };
        }
        let (x, y, pick) = (a.range(), b.range(), if is_min { i64::min } else { i64::max });
        let plain = Range::new(pick(x.lo, y.lo), pick(x.hi, y.hi));
        // The two lie on either side of their mean, which shows that an absolute value is never negative.
        let range = match (a.fits_i32() && b.fits_i32()).then(|| (a.clone() + b).range().single()).flatten() {
            Some(sum) if is_min => Range::new(plain.lo, plain.hi.min(sum >> 1)),
            Some(sum) => Range::new(plain.lo.max((sum + 1) >> 1), plain.hi),
            None => plain,
        };
        // In min(min(x, y) + c, z), z may make x or y needless.
        for (nested, other) in [(a, b), (b, a)].into_iter().filter(|_| range == plain) {
            if let [(Atom::Compound(inner), 1)] = &nested.terms[..]
                && inner.op == op
            {
                for (needless, remaining) in [(&inner.a, &inner.b), (&inner.b, &inner.a)] {
                    let margin = (needless.clone() + nested.constant - other) * if is_min { 1 } else { -1 };
                    if margin.range().lo >= 0 {
                        return Index::extreme(op, &(remaining.clone() + nested.constant), other);
                    }
                }
            }
        }
        let (first, second) = if a >= b { (a, b) } else { (b, a) };
        Index::compound(op, first.clone(), second.clone(), range)
    }

    /// Python's `//` by a positive constant.
    pub fn floor_div(&self, divisor: i64) -> Index {
        let (whole, rest) = self.split_multiples(divisor);
        let range = rest.range();
        let quotients = Range::new(range.lo.div_euclid(divisor), range.hi.div_euclid(divisor));
        if let Some(quotient) = quotients.single() {
            return whole + quotient;
        }
        if let Some((unit, high, _)) = rest.split_digits(divisor) {
            return whole + &high.floor_div(divisor / unit);
        }
        if let [(Atom::Compound(inner), 1)] = &rest.terms[..]
            && inner.op == IndexOp::Div
            && let Some(both) = inner.b.constant.checked_mul(divisor)
            && let nested = inner.a.clone() + rest.constant.saturating_mul(inner.b.constant)
            && i32::try_from(both).is_ok()
            && nested.fits_i32()
        {
            return whole + &nested.floor_div(both);
        }
        whole + &Index::compound(IndexOp::Div, rest, divisor.into(), quotients)
    }

    pub fn ceil_div(&self, divisor: i64) -> Index {
        (self.clone() + (divisor - 1)).floor_div(divisor)
    }

    /// Python's `%` by a positive constant.
    pub fn modulo(&self, divisor: i64) -> Index {
        let (_, rest) = self.split_multiples(divisor);
        let range = rest.range();
        let quotient = range.lo.div_euclid(divisor);
        if quotient == range.hi.div_euclid(divisor) {
            return rest - quotient * divisor;
        }
        if let Some((unit, high, low)) = rest.split_digits(divisor) {
            return high.modulo(divisor / unit) * unit + &low;
        }
        if let [(Atom::Compound(inner), 1)] = &rest.terms[..]
            && inner.op == IndexOp::Mod
            && inner.b.constant % divisor == 0
        {
            return (inner.a.clone() + rest.constant).modulo(divisor);
        }
        Index::compound(IndexOp::Mod, rest, divisor.into(), Range::new(0, divisor - 1))
    }

    pub(super) fn compound(op: IndexOp, a: Index, b: Index, range: Range) -> Index {
        let weight = a.weight().saturating_add(b.weight()).saturating_add(1);
        Atom::Compound(Rc::new(Compound { op, a, b, range, weight })).into()
    }

    /// `(whole, rest)` such that this is `whole * unit + rest`. The constant stays in `rest` if moving it would
    /// take `rest` out of `i32`.
    pub(super) fn split_multiples(&self, unit: i64) -> (Index, Index) {
        let mut whole = Index::from(self.constant.div_euclid(unit));
        let mut rest = Index::from(self.constant.rem_euclid(unit));
        for (atom, factor) in &self.terms {
            if factor % unit == 0 {
                whole.terms.push((atom.clone(), factor / unit));
            } else {
                rest.terms.push((atom.clone(), *factor));
            }
        }
        if !rest.fits_i32() && self.fits_i32() && unit > 1 {
            return (0.into(), self.clone());
        }
        (whole, rest)
    }

    /// `(unit, high, low)` such that this is `high * unit + low`, with `low` in `0..unit` and `unit` a factor
    /// of `divisor`: then `low` cannot carry into the quotient.
    fn split_digits(&self, divisor: i64) -> Option<(i64, Index, Index)> {
        self.terms.iter().rev().find_map(|(_, factor)| {
            let unit = gcd(factor.abs(), divisor);
            if unit == 1 || unit == divisor {
                return None;
            }
            let (high, low) = self.split_multiples(unit);
            let carry = low.range().lo.div_euclid(unit);
            (carry == low.range().hi.div_euclid(unit)).then(|| (unit, high + carry, low - carry * unit))
        })
    }

    fn add_term(&mut self, atom: &Atom, factor: i64) {
        match self.terms.binary_search_by(|(found, _)| found.cmp(atom)) {
            Ok(at) => {
                self.terms[at].1 = self.terms[at].1.saturating_add(factor);
                if self.terms[at].1 == 0 {
                    self.terms.remove(at);
                }
            }
            Err(at) if factor != 0 => self.terms.insert(at, (atom.clone(), factor)),
            Err(_) => {}
        }
    }

    pub(super) fn add_scaled(&mut self, other: &Index, scale: i64) {
        self.constant = self.constant.saturating_add(other.constant.saturating_mul(scale));
        for (atom, factor) in &other.terms {
            self.add_term(atom, factor.saturating_mul(scale));
        }
    }

    /// Turns `x // d * d + x % d` back into `x`, which makes a reshaped or fused access dense again.
    fn recombined(mut self) -> Index {
        let mut at = 0;
        while at < self.terms.len() && self.terms.len() > 1 {
            if let (Atom::Compound(remainder), factor) = &self.terms[at]
                && let IndexOp::Mod | IndexOp::ModBySize = remainder.op
            {
                let (remainder, factor) = (remainder.clone(), *factor);
                let multiple = remainder.a.divided_by(&remainder.b).times(&remainder.b);
                let present = |(atom, coefficient): &(Atom, i64)| {
                    self.terms.contains(&(atom.clone(), coefficient.saturating_mul(factor)))
                };
                if !multiple.terms.is_empty() && multiple.terms.iter().all(present) {
                    self.terms.remove(at);
                    self.add_scaled(&multiple, -factor);
                    self.add_scaled(&remainder.a, factor);
                    at = 0;
                    continue;
                }
            }
            at += 1;
        }
        self
    }
}

fn gcd(a: i64, b: i64) -> i64 {
    if b == 0 { a } else { gcd(b, a % b) }
}

impl Add<&Index> for Index {
    type Output = Index;
    fn add(mut self, other: &Index) -> Index {
        self.add_scaled(other, 1);
        self.recombined()
    }
}

impl Sub<&Index> for Index {
    type Output = Index;
    fn sub(mut self, other: &Index) -> Index {
        self.add_scaled(other, -1);
        self.recombined()
    }
}

impl Add<i64> for Index {
    type Output = Index;
    fn add(mut self, constant: i64) -> Index {
        self.constant = self.constant.saturating_add(constant);
        self
    }
}

impl Sub<i64> for Index {
    type Output = Index;
    fn sub(mut self, constant: i64) -> Index {
        self.constant = self.constant.saturating_sub(constant);
        self
    }
}

impl Mul<i64> for Index {
    type Output = Index;
    fn mul(mut self, scale: i64) -> Index {
        if scale == 0 {
            return 0.into();
        }
        self.constant = self.constant.saturating_mul(scale);
        for (_, factor) in &mut self.terms {
            *factor = factor.saturating_mul(scale);
        }
        self
    }
}

impl Neg for Index {
    type Output = Index;
    fn neg(self) -> Index {
        self * -1
    }
}
