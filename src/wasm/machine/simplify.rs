//! Peephole rewrites, which are tried as each value is created. All of them are exact.
//!
//! They let the rest of the back end emit the general form of everything, and still get the short instruction:
//!
//! ```text
//! i32.add(x, 0)                              x
//! v128.and(a, v128.not(b))                   v128.andnot(a, b)
//! f32x4.splat(f32.load(p))                   v128.load32_splat(p)
//! i16x8.extend_high_i8x16_u(v128.load(p))    v128.load8x8_u(p + 8)
//! f32x4.extract_lane(f32x4.splat(x))         x
//! ```

use super::Opcode::{self, *};
use super::graph::NodeKind;
use super::{Address, Element, Graph, ValueId};

/// Through how many shuffles an extracted lane is traced back.
const MAX_SHUFFLES_TRACED: usize = 4;

impl Graph {
    /// A cheaper value that equals the instruction's result, if there is one.
    pub(super) fn simplified(&mut self, code: Opcode, lane: usize, operands: &[ValueId]) -> Option<ValueId> {
        let (a, b) = (operands[0], operands[operands.len() - 1]);
        let (x, y) = (self.as_constant(a), self.as_constant(b));
        match (code, x, y) {
            (i32_add, Some(x), Some(y)) => Some(self.i32((x + y) as i64)),
            (i32_mul, Some(x), Some(y)) => Some(self.i32((x * y) as i64)),
            (i32_wrap_i64, Some(x), _) => Some(self.i32(x as i64)),
            (i64_extend_i32_s, Some(x), _) => Some(self.int(code.result(), (x as i32).into())),
            (i32_mul, _, Some(1)) => Some(a),
            (i32_add | i8x16_add | i32x4_add | i64x2_add | v128_or, Some(0), _) => Some(b),
            (i32_add | i8x16_add | i32x4_add | i64x2_add | v128_or, _, Some(0)) => Some(a),
            (v128_and, _, Some(u128::MAX)) => Some(a),
            (v128_and, ..) => [(a, b), (b, a)].into_iter().find_map(|(other, inverted)| {
                let removed = self.operand_of(v128_not, inverted)?;
                Some(self.op(v128_andnot, &[other, removed]))
            }),
            (v128_not, ..) => self.operand_of(v128_not, a),
            (i32_wrap_i64, ..) => self.operand_of(i64_extend_i32_s, a),
            (i8x16_splat, ..) => self.simplified_splat(1, a, &[i32_load8_s, i32_load8_u], v128_load8_splat),
            (i16x8_splat, ..) => self.simplified_splat(2, a, &[i32_load16_s, i32_load16_u], v128_load16_splat),
            (i32x4_splat, ..) if self.operand_of(i32_wrap_i64, a).is_some() => {
                self.replace_load(self.operand_of(i32_wrap_i64, a)?, &[i64_load32_u], v128_load32_splat, 0)
            }
            (i32x4_splat | f32x4_splat, ..) => self.simplified_splat(4, a, &[i32_load, f32_load], v128_load32_splat),
            (i64x2_splat | f64x2_splat, ..) => self.simplified_splat(8, a, &[i64_load, f64_load], v128_load64_splat),
            (i32x4_extract_lane | f32x4_extract_lane, Some(x), _) => {
                Some(self.constant(code.result(), ((x >> (32 * lane)) as u32).into()))
            }
            (i8x16_extract_lane_u, ..) => self.replace_load(a, &[v128_load], i32_load8_u, lane as u32),
            (i16x8_extract_lane_s, ..) => self.replace_load(a, &[v128_load], i32_load16_s, 2 * lane as u32),
            (i32x4_extract_lane, ..) => self.simplified_extract(code, i32x4_splat, 4, a, lane),
            (f32x4_extract_lane, ..) => self.simplified_extract(code, f32x4_splat, 4, a, lane),
            (i64x2_extract_lane, ..) => self.simplified_extract(code, i64x2_splat, 8, a, lane),
            (f64x2_extract_lane, ..) => self.simplified_extract(code, f64x2_splat, 8, a, lane),
            _ => self.simplified_extend(code, a),
        }
    }

    /// Extending half of a loaded vector is an extending load of that half.
    fn simplified_extend(&mut self, code: Opcode, vector: ValueId) -> Option<ValueId> {
        let (load, is_high_half) = match code {
            i16x8_extend_low_i8x16_s => (v128_load8x8_s, false),
            i16x8_extend_low_i8x16_u => (v128_load8x8_u, false),
            i16x8_extend_high_i8x16_s => (v128_load8x8_s, true),
            i16x8_extend_high_i8x16_u => (v128_load8x8_u, true),
            i32x4_extend_low_i16x8_s => (v128_load16x4_s, false),
            i32x4_extend_low_i16x8_u => (v128_load16x4_u, false),
            i32x4_extend_high_i16x8_s => (v128_load16x4_s, true),
            i32x4_extend_high_i16x8_u => (v128_load16x4_u, true),
            i64x2_extend_low_i32x4_s => (v128_load32x2_s, false),
            i64x2_extend_low_i32x4_u => (v128_load32x2_u, false),
            i64x2_extend_high_i32x4_s => (v128_load32x2_s, true),
            i64x2_extend_high_i32x4_u => (v128_load32x2_u, true),
            _ => return None,
        };
        if is_high_half {
            self.replace_load(vector, &[v128_load], load, 8)
        } else {
            self.replace_load(vector, &[v128_load, v128_load64_zero], load, 0)
        }
    }

    /// Whether a vector is known to have the same upper and lower half.
    pub fn has_equal_halves(&self, vector: ValueId) -> bool {
        let splats = [v128_load8_splat, v128_load16_splat, v128_load32_splat, v128_load64_splat];
        matches!(self.node(vector).key.kind, NodeKind::Load { code, .. } if splats.contains(&code))
    }

    /// If a shuffle or a constant swizzle moved this element of `width` bytes as a whole, returns where it came from.
    pub fn element_before(&self, (vector, start): Element, width: usize) -> Option<Element> {
        let Some(&[source, pattern]) = self.operands_of(i8x16_swizzle, vector) else {
            return self.lane_before(vector, width, start / width).map(|(source, lane)| (source, lane * width));
        };
        let picks = &self.as_constant(pattern)?.to_le_bytes()[start..][..width];
        let first = picks[0] as usize;
        let is_whole = first < 16 && first.is_multiple_of(width) && (0..width).all(|i| picks[i] as usize == first + i);
        is_whole.then_some((source, first))
    }

    /// The first operand of `value`, if `value` is the instruction `code`. An instruction with a lane matches only for
    /// lane 0.
    pub fn operand_of(&self, code: Opcode, value: ValueId) -> Option<ValueId> {
        self.operands_of(code, value).map(|operands| operands[0])
    }

    pub fn operands_of(&self, code: Opcode, value: ValueId) -> Option<&[ValueId]> {
        let key = &self.node(value).key;
        (key.kind == NodeKind::Op(code, 0)).then(|| key.operands())
    }

    /// A splat of a constant is a constant, and a splat of one of `loads` is the load `splat`.
    fn simplified_splat(&mut self, width: usize, scalar: ValueId, loads: &[Opcode], splat: Opcode) -> Option<ValueId> {
        match self.as_constant(scalar) {
            Some(bits) => Some(self.vector(width, &|_| bits as u64)),
            None => self.replace_load(scalar, loads, splat, 0),
        }
    }

    /// Extracts a lane from the vector that it was shuffled out of, or takes the scalar that it was splatted from.
    fn simplified_extract(
        &mut self,
        code: Opcode,
        splat: Opcode,
        width: usize,
        vector: ValueId,
        lane: usize,
    ) -> Option<ValueId> {
        let mut origin = (vector, lane);
        for _ in 0..MAX_SHUFFLES_TRACED {
            origin = self.lane_before(origin.0, width, origin.1).unwrap_or(origin);
        }
        if code == i32x4_extract_lane
            && let Some(loaded) = self.replace_load(origin.0, &[v128_load], i32_load, 4 * origin.1 as u32)
        {
            return Some(loaded);
        }
        let extracted = NodeKind::Op(code, origin.1 as u8);
        self.operand_of(splat, origin.0)
            .or_else(|| (origin.0 != vector).then(|| self.intern(extracted, code.result(), &[origin.0])))
    }

    /// If `value` is one of the loads `old`, and its memory has not changed since, returns the load `new` from `skip`
    /// bytes further on.
    fn replace_load(&mut self, value: ValueId, old: &[Opcode], new: Opcode, skip: u32) -> Option<ValueId> {
        let key = self.node(value).key;
        let NodeKind::Load { code, offset, source, version, .. } = key.kind else { return None };
        // A load that was hoisted out of this block is cheaper than a new one inside it.
        let is_here = self.node(value).home == self.current();
        (old.contains(&code) && version == self.version(source) && is_here)
            .then(|| self.load(new, source, Address { pointer: key.operands()[0], offset: offset + skip }))
    }
}
