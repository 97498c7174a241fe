//! Exact rewrites, tried as each node is made.

use super::Code::{self, *};
use super::graph::Kind;
use super::{Address, Graph, Val};

/// Through how many shuffles a lane is followed.
const FURTHEST_LOOK: usize = 4;

impl Graph {
    pub(super) fn simplified(&mut self, code: Code, lane: usize, operands: &[Val]) -> Option<Val> {
        let (a, b) = (operands[0], operands[operands.len() - 1]);
        let (x, y) = (self.as_constant(a), self.as_constant(b));
        match (code, x, y) {
            (i32_add, Some(x), Some(y)) => Some(self.i32((x + y) as i64)),
            (i32_mul, Some(x), Some(y)) => Some(self.i32((x * y) as i64)),
            (i32_wrap_i64, Some(x), _) => Some(self.i32(x as i64)),
            (i64_extend_i32_s, Some(x), _) => Some(self.int(code.result(), (x as i32).into())),
            (i32_mul, _, Some(1)) => Some(a),
            (i32_add | i32x4_add | i64x2_add | v128_or, Some(0), _) => Some(b),
            (i32_add | i32x4_add | i64x2_add | v128_or, _, Some(0)) => Some(a),
            (v128_and, _, Some(u128::MAX)) => Some(a),
            (v128_and, ..) => [(a, b), (b, a)].into_iter().find_map(|(kept, inverted)| {
                let removed = self.operand_of(v128_not, inverted)?;
                Some(self.op(v128_andnot, &[kept, removed]))
            }),
            (v128_not, ..) => self.operand_of(v128_not, a),
            (i32_wrap_i64, ..) => self.operand_of(i64_extend_i32_s, a),
            (i8x16_splat, ..) => self.simplified_splat(1, a, &[i32_load8_s, i32_load8_u], v128_load8_splat),
            (i16x8_splat, ..) => self.simplified_splat(2, a, &[i32_load16_s, i32_load16_u], v128_load16_splat),
            (i32x4_splat | f32x4_splat, ..) => self.simplified_splat(4, a, &[i32_load, f32_load], v128_load32_splat),
            (i64x2_splat | f64x2_splat, ..) => self.simplified_splat(8, a, &[i64_load, f64_load], v128_load64_splat),
            (i32x4_extract_lane | f32x4_extract_lane, Some(x), _) => {
                Some(self.constant(code.result(), ((x >> (32 * lane)) as u32).into()))
            }
            (i32x4_extract_lane, ..) => self
                .reload(a, &[v128_load], i32_load, 4 * lane as u32)
                .or_else(|| self.simplified_extract(code, i32x4_splat, 4, a, lane)),
            (f32x4_extract_lane, ..) => self.simplified_extract(code, f32x4_splat, 4, a, lane),
            (i64x2_extract_lane, ..) => self.simplified_extract(code, i64x2_splat, 8, a, lane),
            (f64x2_extract_lane, ..) => self.simplified_extract(code, f64x2_splat, 8, a, lane),
            (i16x8_extend_low_i8x16_s, ..) => self.reload(a, &[v128_load, v128_load64_zero], v128_load8x8_s, 0),
            (i16x8_extend_low_i8x16_u, ..) => self.reload(a, &[v128_load, v128_load64_zero], v128_load8x8_u, 0),
            (i16x8_extend_high_i8x16_s, ..) => self.reload(a, &[v128_load], v128_load8x8_s, 8),
            (i16x8_extend_high_i8x16_u, ..) => self.reload(a, &[v128_load], v128_load8x8_u, 8),
            (i32x4_extend_low_i16x8_s, ..) => self.reload(a, &[v128_load, v128_load64_zero], v128_load16x4_s, 0),
            (i32x4_extend_low_i16x8_u, ..) => self.reload(a, &[v128_load, v128_load64_zero], v128_load16x4_u, 0),
            (i32x4_extend_high_i16x8_s, ..) => self.reload(a, &[v128_load], v128_load16x4_s, 8),
            (i32x4_extend_high_i16x8_u, ..) => self.reload(a, &[v128_load], v128_load16x4_u, 8),
            (i64x2_extend_low_i32x4_s, ..) => self.reload(a, &[v128_load, v128_load64_zero], v128_load32x2_s, 0),
            (i64x2_extend_low_i32x4_u, ..) => self.reload(a, &[v128_load, v128_load64_zero], v128_load32x2_u, 0),
            (i64x2_extend_high_i32x4_s, ..) => self.reload(a, &[v128_load], v128_load32x2_s, 8),
            (i64x2_extend_high_i32x4_u, ..) => self.reload(a, &[v128_load], v128_load32x2_u, 8),
            _ => None,
        }
    }

    /// The first operand of `value`, if that is a `code`, and one on lane 0 if it has a lane.
    pub fn operand_of(&self, code: Code, value: Val) -> Option<Val> {
        self.operands_of(code, value).map(|operands| operands[0])
    }

    pub fn operands_of(&self, code: Code, value: Val) -> Option<&[Val]> {
        let key = &self.node(value).key;
        (key.kind == Kind::Op(code, 0)).then(|| key.operands())
    }

    fn simplified_splat(&mut self, width: usize, scalar: Val, loads: &[Code], splat: Code) -> Option<Val> {
        match self.as_constant(scalar) {
            Some(bits) => Some(self.vector(width, &|_| bits as u64)),
            None => self.reload(scalar, loads, splat, 0),
        }
    }

    fn simplified_extract(&mut self, code: Code, splat: Code, width: usize, vector: Val, lane: usize) -> Option<Val> {
        let mut origin = (vector, lane);
        for _ in 0..FURTHEST_LOOK {
            origin = self.lane_before(origin.0, width, origin.1).unwrap_or(origin);
        }
        let extracted = Kind::Op(code, origin.1 as u8);
        self.operand_of(splat, origin.0)
            .or_else(|| (origin.0 != vector).then(|| self.intern(extracted, code.result(), &[origin.0])))
    }

    /// If `value` is one of the loads in `old` and memory still holds it, a `new` load from `skip` bytes further on.
    fn reload(&mut self, value: Val, old: &[Code], new: Code, skip: u32) -> Option<Val> {
        let key = self.node(value).key;
        let Kind::Load { code, offset, source, version, .. } = key.kind else { return None };
        // A load from an outer block is better kept there.
        let is_here = self.node(value).home == self.current();
        (old.contains(&code) && version == self.version(source) && is_here)
            .then(|| self.load(new, source, Address { pointer: key.operands()[0], offset: offset + skip }))
    }
}
