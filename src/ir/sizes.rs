//! Open sizes, and the index arithmetic that they bring: products and quotients in which a size is the second operand.
//!
//! An [`Extent`] is an index that holds nothing but sizes. A fixed size is a number, so in a program without ranges
//! every extent is a constant. `size W = 1920 from 3 to 8192` is an atom instead, whose range serves like a variable's.
//!
//! Products are multiplied out, with their factors in one order, so that equal polynomials are equal values:
//!
//! ```text
//! (y + 1) * W + x              is   y*W + W + x
//! (y*W + x) // W               is   y + x // W
//! i // W * W + i % W           is   i
//! ```
//!
//! What only some values of the sizes make wrong, such as a negative extent, becomes a [`SizeCheck`].

use std::cell::Cell;
use std::cmp::Ordering;
use std::fmt;
use std::hash::{Hash, Hasher};
use std::rc::Rc;

use super::{Atom, DType, ExprId, Exprs, Index, IndexOp, Op, Range, Var};
use crate::diagnostic::Diagnostic;
use crate::support::sorting::Order;

/// A product with more terms than this is not multiplied out.
const MAX_PRODUCT_TERMS: usize = 64;
/// The most steps of a long division.
const MAX_QUOTIENT_TERMS: usize = 16;

/// The length of an axis or of a loop.
pub type Extent = Index;

/// A size with a range. One module serves all its values.
pub struct OpenSize {
    /// Its position among the program's open sizes.
    pub id: usize,
    pub name: String,
    pub range: Range,
    /// The default, for which the schedule is chosen. Whoever evaluates a graph or a nest at other sizes sets it
    /// after compiling. It takes no part in comparisons.
    pub value: Cell<i64>,
}

impl PartialEq for OpenSize {
    fn eq(&self, other: &OpenSize) -> bool {
        self.id == other.id
    }
}

impl Eq for OpenSize {}

impl PartialOrd for OpenSize {
    fn partial_cmp(&self, other: &OpenSize) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl Ord for OpenSize {
    fn cmp(&self, other: &OpenSize) -> Ordering {
        self.id.cmp(&other.id)
    }
}

impl Hash for OpenSize {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.id.hash(state);
    }
}

impl fmt::Debug for OpenSize {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(&self.name)
    }
}

/// An error that only some values of the open sizes give. `resize` reports it.
#[derive(Clone, Debug, PartialEq)]
pub struct SizeCheck {
    /// It fails where none of these is negative.
    pub fails_if: Vec<Extent>,
    /// What stands for [`VALUE`](super::VALUE) in the message.
    pub value: Extent,
    pub error: Diagnostic,
}

/// How many elements a shape has.
pub fn product(shape: &[Extent]) -> Extent {
    shape.iter().fold(1.into(), |count, extent| count.times(extent))
}

/// The present [values](Index::value) of some extents.
pub fn values_of(shape: &[Extent]) -> Vec<i64> {
    shape.iter().map(Index::value).collect()
}

impl Atom {
    /// Whether it holds no variable and no data.
    pub fn is_of_sizes(&self) -> bool {
        match self {
            Atom::Size(_) => true,
            Atom::Compound(compound) => compound.a.is_of_sizes() && compound.b.is_of_sizes(),
            Atom::Var(_) | Atom::Data(..) => false,
        }
    }

    /// What it is the product of, in order.
    pub(super) fn factors(&self) -> Vec<Atom> {
        if let Atom::Compound(compound) = self
            && compound.op == IndexOp::MulBySize
            && let (Some(others), Some(last)) = (compound.a.as_atom(), compound.b.as_atom())
        {
            return [others.factors(), vec![last.clone()]].concat();
        }
        vec![self.clone()]
    }

    /// The product of its factors but for `divisors`, if it has all those.
    pub(super) fn without_factors(&self, divisors: &[Atom]) -> Option<Index> {
        let mut factors = self.factors();
        for divisor in divisors {
            factors.remove(factors.iter().position(|factor| factor == divisor)?);
        }
        Some(monomial(factors))
    }
}

fn monomial(mut factors: Vec<Atom>) -> Index {
    factors.order_by(|factor| (factor.is_of_sizes(), factor.clone()));
    factors.into_iter().map(Index::from).reduce(unexpanded_product).unwrap_or(1.into())
}

fn unexpanded_product(a: Index, b: Index) -> Index {
    let Range { lo, hi } = b.range();
    let range = (a.clone() * lo).range().hull((a.clone() * hi).range());
    Index::compound(IndexOp::MulBySize, a, b, range)
}

impl From<Rc<OpenSize>> for Index {
    fn from(size: Rc<OpenSize>) -> Index {
        size.range.single().map_or_else(|| Atom::Size(size).into(), Index::from)
    }
}

impl PartialEq<i64> for Index {
    fn eq(&self, constant: &i64) -> bool {
        self.as_constant() == Some(*constant)
    }
}

impl Index {
    /// Whether it depends on an open size.
    pub fn is_open(&self) -> bool {
        self.any(&|atom| matches!(atom, Atom::Size(_)))
    }

    /// Whether it holds nothing but sizes and numbers, and so is the same throughout a run.
    pub fn is_of_sizes(&self) -> bool {
        self.terms().iter().all(|(atom, _)| atom.is_of_sizes())
    }

    /// With the present value of each open size in its place.
    pub fn pinned(&self) -> Index {
        self.map(&mut |atom| if let Atom::Size(size) = atom { Some(size.value.get().into()) } else { None })
    }

    /// An extent at the present values of the open sizes, which are their defaults while a kernel is compiled. There it
    /// may guide a choice, but the kernel must be right for all other values too.
    pub fn value(&self) -> i64 {
        self.as_constant().unwrap_or_else(|| self.pinned().constant()).max(0)
    }

    fn as_atom(&self) -> Option<&Atom> {
        match self.terms() {
            [(atom, 1)] if self.constant() == 0 => Some(atom),
            _ => None,
        }
    }

    /// The product with an index that [is of sizes](Index::is_of_sizes).
    pub fn times(self, factor: &Extent) -> Index {
        match (self.as_constant(), factor.as_constant()) {
            (_, Some(factor)) => return self * factor,
            (Some(constant), _) => return factor.clone() * constant,
            _ if (self.terms().len() + 1) * (factor.terms().len() + 1) > MAX_PRODUCT_TERMS => {
                return unexpanded_product(self, factor.clone());
            }
            _ => {}
        }
        let mut sum = (factor.clone() - factor.constant()) * self.constant();
        sum.add_scaled(&self, factor.constant());
        for (a, m) in self.terms() {
            for (b, n) in factor.terms() {
                sum.add_scaled(&monomial([a.factors(), b.factors()].concat()), m.saturating_mul(*n));
            }
        }
        sum
    }

    /// Python's `//` by an extent. A divisor below 1 counts as 1, since it belongs to a tensor with no elements.
    pub fn divided_by(&self, divisor: &Extent) -> Index {
        if let Some(constant) = divisor.as_constant() {
            return self.floor_div(constant.max(1));
        }
        let (whole, rest) = self.long_division(divisor);
        let (Range { lo, hi }, by) = (rest.range(), divisor.range());
        let [first, second] = [by.lo, by.hi].map(|by| Range::new(lo.div_euclid(by.max(1)), hi.div_euclid(by.max(1))));
        match first.hull(second) {
            Range { lo, hi } if lo == hi => whole + lo,
            range => whole + &Index::compound(IndexOp::DivBySize, rest, divisor.clone(), range),
        }
    }

    pub fn ceil_divided_by(&self, divisor: &Extent) -> Index {
        divisor.as_constant().map_or_else(|| (self.clone() - 1).divided_by(divisor) + 1, |by| self.ceil_div(by.max(1)))
    }

    /// The remainder of [`Index::divided_by`].
    pub fn modulo_by(&self, divisor: &Extent) -> Index {
        if let Some(constant) = divisor.as_constant() {
            return self.modulo(constant.max(1));
        }
        let (rest, by) = (self.long_division(divisor).1, divisor.range());
        if Range::new(0, by.lo.max(1) - 1).covers(rest.range()) {
            return rest;
        }
        Index::compound(IndexOp::ModBySize, rest, divisor.clone(), Range::new(0, by.hi.max(1) - 1))
    }

    /// `(whole, rest)` such that this is `whole * divisor + rest`, with `rest` no heavier than this.
    pub fn long_division(&self, divisor: &Extent) -> (Index, Index) {
        let degree = |(atom, _): &&(Atom, i64)| atom.factors().len();
        let Some((leading, unit)) = divisor.terms().iter().max_by_key(degree) else {
            return self.split_multiples(divisor.constant());
        };
        let (factors, mut whole, mut rest) = (leading.factors(), Index::from(0), self.clone());
        for _ in 0..MAX_QUOTIENT_TERMS {
            let divide = |(atom, factor): &(Atom, i64)| {
                atom.without_factors(&factors).filter(|_| factor % unit == 0).map(|part| part * (factor / unit))
            };
            let Some(part) = rest.terms().iter().filter_map(divide).max_by_key(Index::weight) else { break };
            whole.add_scaled(&part, 1);
            rest.add_scaled(&part.times(divisor), -1);
        }
        if rest.weight() < self.weight() { (whole, rest) } else { (0.into(), self.clone()) }
    }
}

/// As a formula. It is `Debug`, so that `{shape:?}` in a message reads `[H, W - 2, 4]`.
impl fmt::Debug for Index {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(&self.text(super::Tightness::Any, &mut |atom, _| match atom {
            Atom::Var(var) => format!("v{}", var.id),
            _ => "data".into(),
        }))
    }
}

impl fmt::Display for Index {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        fmt::Debug::fmt(self, out)
    }
}

impl Exprs {
    /// An index as it would be if the open sizes were fixed at their present values, for a choice to go by.
    pub fn pinned(&self, index: &Index) -> Index {
        index.map(&mut |atom| match atom {
            Atom::Size(size) => Some(size.value.get().into()),
            Atom::Var(var) => self.open_extent(*var).map(|_| self.pinned_var(*var).into()),
            _ => None,
        })
    }

    /// It keeps at least two values, and so stays a variable.
    pub fn pinned_var(&self, var: Var) -> Var {
        self.open_extent(var).map_or(var, |extent| var.within(0, extent.value().max(2)))
    }

    /// Gives the open sizes that are named these [values](OpenSize::value).
    pub fn set_sizes(&self, values: &[(String, i64)]) {
        for (name, value) in values {
            self.open_sizes.iter().filter(|size| size.name == *name).for_each(|size| size.value.set(*value));
        }
    }

    /// An index of sizes as an `i64`. Unlike a node that holds the index, it is right beyond `i32` too.
    pub fn wide_index(&mut self, index: &Index) -> ExprId {
        if index.fits_i32() && !index.any(&|atom| !DType::I32.range().covers(atom.range())) {
            return self.extent(DType::I64, index);
        }
        let mut sum = self.int(DType::I64, index.constant());
        for (atom, factor) in index.terms() {
            let value = match atom {
                Atom::Compound(compound) => {
                    let operands = [self.wide_index(&compound.a), self.wide_index(&compound.second_operand())];
                    self.apply(compound.op.on_integers(), &operands)
                }
                _ => self.extent(DType::I64, &atom.clone().into()),
            };
            let factor = self.int(DType::I64, *factor);
            let term = self.apply(Op::Mul, &[value, factor]);
            sum = self.apply(Op::Add, &[sum, term]);
        }
        sum
    }
}
