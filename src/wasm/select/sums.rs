//! Instructions that add neighbouring lanes while they widen them.
//!
//! Widening 16 bytes to 32-bit lanes gives four vectors to add. Two pairwise additions give one vector with the same
//! total, and `i32x4.dot_i16x8_s` does the like for products. This moves terms between lanes, so `lower/sums.rs` uses
//! it only where that cannot matter.

use super::value::{min_width, signed};
use super::{ExprValue, Selector, VectorGroup};
use crate::wasm::machine::Opcode::*;

impl Selector<'_> {
    /// Returns 32-bit lanes that have the same total, modulo 2^32, as `value`, or as its product with `factor`. Returns
    /// `None` if no instruction suits the operands, or if they do not fill whole vectors.
    pub fn pairwise_sums(&mut self, value: &ExprValue, factor: Option<&ExprValue>) -> Option<VectorGroup> {
        let fills = |width: usize| (self.lanes * width).is_multiple_of(16);
        let (is_signed, width) = (value.range.lo < 0, min_width(value.range).max(value.width()));
        let pairs = match factor {
            Some(factor) if fills(2) && signed(2).covers(value.range.hull(factor.range)) => {
                self.lanewise(i32x4_dot_i16x8_s, 2, &[value, factor])
            }
            None if fills(1) && width == 1 => {
                let code = if is_signed { i16x8_extadd_pairwise_i8x16_s } else { i16x8_extadd_pairwise_i8x16_u };
                let pairs = self.lanewise(code, 1, &[value]);
                self.map(i32x4_extadd_pairwise_i16x8_s, &[&pairs])
            }
            None if fills(2) && width <= 2 => {
                let fits_signed = signed(2).covers(value.range);
                let code = if fits_signed { i32x4_extadd_pairwise_i16x8_s } else { i32x4_extadd_pairwise_i16x8_u };
                self.lanewise(code, 2, &[value])
            }
            _ => return None,
        };
        Some(VectorGroup { width: 4, ..pairs })
    }
}
