//! Instructions that add neighbouring lanes while they widen them, for the partial sums of `lower/sum_plan.rs`.
//!
//! Widening 16 bytes to 32-bit lanes gives four vectors to add. Two pairwise additions give one vector with the same
//! total, and the dot products do the like for products.

use super::integer::ADD;
use super::value::signed;
use super::{ExprValue, Selector, VectorGroup};
use crate::ir::Range;
use crate::machine::dot::DotProduct;
use crate::support::sorting::Order;
use crate::wasm::machine::Opcode::{self, *};
use crate::wasm::machine::{Element, Type};

impl Selector<'_> {
    /// Lanes of `width` bytes, of which the one numbered `n` holds the lane `sources[n]` of `value`, or else zero.
    pub fn arranged(&mut self, value: &ExprValue, width: usize, sources: &[Option<usize>]) -> VectorGroup {
        let group = self.vectors_of(value, width);
        let parts = sources.chunks(16 / width).map(|sources| {
            let picked = self.graph.assemble_lanes(width, width, &|lane| Some(group.element((*sources.get(lane)?)?)));
            let kept = self.graph.vector(width, &|lane| if sources.get(lane) == Some(&None) { 0 } else { u64::MAX });
            self.graph.op(v128_and, &[picked, kept])
        });
        VectorGroup { width, parts: parts.collect() }
    }

    /// Adds to each lane of `sums` the terms that lie in the same bytes of `terms`, and are in `range`.
    pub fn add_terms(&mut self, sums: &VectorGroup, terms: &VectorGroup, range: Range) -> VectorGroup {
        let (mut terms, mut is_signed) = (terms.clone(), signed(terms.width).covers(range));
        while terms.width < sums.width {
            let codes = [
                [i16x8_extadd_pairwise_i8x16_u, i16x8_extadd_pairwise_i8x16_s],
                [i32x4_extadd_pairwise_i16x8_u, i32x4_extadd_pairwise_i16x8_s],
            ];
            let pairs = self.map(codes[terms.width - 1][usize::from(is_signed)], &[&terms]);
            // The signed form is the shorter on x86, and sums of two bytes fit it.
            (terms, is_signed) = (VectorGroup { width: 2 * pairs.width, ..pairs }, true);
        }
        self.map(Opcode::for_width(sums.width, ADD), &[sums, &terms])
    }

    /// Adds to each lane of `sums` the next `dot.terms` of the products `(a + dot.offset) * b`. Without `b`, that is 1.
    pub fn add_products(
        &mut self,
        sums: &VectorGroup,
        a: &VectorGroup,
        b: Option<&VectorGroup>,
        dot: DotProduct,
    ) -> VectorGroup {
        let ones = VectorGroup { width: a.width, parts: vec![self.graph.vector(a.width, &|_| 1); a.parts.len()] };
        let b = b.unwrap_or(&ones);
        if dot.terms == 4 {
            let a = &self.add_to_bytes(a, dot.offset);
            let operands = if dot.is_swapped { [b, a, sums] } else { [a, b, sums] };
            return VectorGroup { width: 4, ..self.map(i32x4_relaxed_dot_i8x16_i7x16_add_s, &operands) };
        }
        let pairs = VectorGroup { width: 4, ..self.map(i32x4_dot_i16x8_s, &[a, b]) };
        if sums.width == 4 {
            return self.map(i32x4_add, &[sums, &pairs]);
        }
        // Two products of -2^15 with itself make 2^31, which wraps. The negative of every sum of two fits.
        let zeros = self.splat_constant(4, 0);
        let negated = self.map(i32x4_sub, &[&zeros, &pairs]);
        let wide = self.resize(&negated, signed(4), 8);
        self.map(i64x2_sub, &[sums, &wide])
    }

    /// Adds up the elements that have the same key, and returns one for each key in ascending order. Each round halves
    /// the elements of all keys at once, so that several totals share their shuffles.
    pub fn totals(&mut self, mut terms: Vec<(usize, Element)>, width: usize) -> Vec<(usize, Element)> {
        let zero = (self.graph.constant(Type::V128, 0), 0);
        terms.order_by(|term| term.0);
        while terms.windows(2).any(|pair| pair[0].0 == pair[1].0) {
            let mut pairs = Vec::new();
            for run in terms.chunk_by(|a, b| a.0 == b.0) {
                let (low, high) = run.split_at(run.len().next_power_of_two().div_ceil(2));
                pairs.extend((0..low.len()).map(|at| (low[at], high.get(at).map_or(zero, |term| term.1))));
            }
            self.lanes = pairs.len();
            let (low, high) = (self.pick(width, &|lane| pairs[lane].0.1), self.pick(width, &|lane| pairs[lane].1));
            let sums = self.map(Opcode::for_width(width, ADD), &[&low, &high]);
            terms = pairs.iter().enumerate().map(|(lane, ((key, _), _))| (*key, sums.element(lane))).collect();
        }
        terms
    }
}
