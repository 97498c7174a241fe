//! Which instruction multiplies small integers and adds neighbouring products, given the ranges of the factors.
//!
//! Every engine has a dot product of 16-bit lanes, which adds two products into each 32-bit lane. The relaxed dot
//! product of bytes adds four. Its first operand is signed, and [`ByteDot`] says what its second may be. A factor that
//! spans few enough values can be moved into the range of an operand, at the price of a *correction*:
//!
//! ```text
//! sum(a * b) = sum((a + 128) * b) - sum(128 * b)       # a + 128 is unsigned if a is an i8
//! ```
//!
//! The correction does not depend on `a`, so all the rows of a register tile share it.

use super::{ByteDot, Machine};
use crate::ir::{DType, Range};

/// A way to add up products `a * b` exactly.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct DotProduct {
    /// How many products go into one 32-bit lane: 4 of bytes, or 2 of 16-bit lanes.
    pub terms: usize,
    /// What is added to `a`. Unless it is 0, a correction is needed.
    pub offset: i64,
    /// Whether `a` is the instruction's second operand.
    pub is_swapped: bool,
}

impl Machine {
    /// The dot product that takes the most terms at once, but no more than `max_terms`, for factors in these ranges.
    pub fn dot_product(&self, a: Range, b: Range, max_terms: usize) -> Option<DotProduct> {
        let pairs = DotProduct { terms: 2, offset: 0, is_swapped: false };
        let takes_pairs = max_terms >= 2 && DType::I16.range().covers(a.hull(b));
        self.dot_product_of_bytes(a, b).filter(|_| max_terms >= 4).or(takes_pairs.then_some(pairs))
    }

    fn dot_product_of_bytes(&self, a: Range, b: Range) -> Option<DotProduct> {
        let first = DType::I8.range();
        let second = match self.byte_dot {
            _ if !self.relaxed_simd => return None,
            ByteDot::Unusable => return None,
            ByteDot::SevenBits => Range::new(0, 127),
            ByteDot::Unsigned => DType::U8.range(),
            ByteDot::Signed => first,
        };
        let placed = |for_a: Range, for_b: Range, is_swapped: bool| {
            let offset = if a.lo < for_a.lo { for_a.lo.checked_sub(a.lo)? } else { (for_a.hi - a.hi.max(0)).min(0) };
            let moved = Range::new(a.lo + offset, a.hi.checked_add(offset)?);
            let fits = for_a.covers(moved.hull(Range::new(offset, offset))) && for_b.covers(b);
            fits.then_some(DotProduct { terms: 4, offset, is_swapped })
        };
        let (plain, swapped) = (placed(first, second, false), placed(second, first, true));
        swapped.filter(|dot| dot.offset == 0).or(plain).or(swapped)
    }
}
