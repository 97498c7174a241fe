//! How the value of an expression is represented, and conversions between scalars and lanes of any width.
//!
//! The width of integer lanes is independent of the dtype. An `i32` in `0..=510` with 16 lanes may be two vectors of
//! `i16x8`, or four of `i32x4`. [`Selector::vectors_of`] converts a value to the width that an instruction needs: it
//! splats a scalar, and extends or narrows lanes.

use super::{ResultSpec, Selector};
use crate::ir::{DType, Range, Scalar};
use crate::wasm::machine::Opcode::*;
use crate::wasm::machine::{Element, Opcode, Type, ValueId};

/// The lanes of a value, in as many vectors as they fill.
#[derive(Clone, Debug)]
pub struct VectorGroup {
    /// The size of a lane, in bytes.
    pub width: usize,
    pub parts: Vec<ValueId>,
}

#[derive(Clone, Debug)]
pub enum Form {
    /// One scalar for all lanes. A bool is 0 or 1, a half is its bits, and a narrow integer is extended to `i32`.
    Uniform(ValueId),
    /// A value for each lane. A bool is a mask of any width. An integer, or the bits of a half, may also have any
    /// width, and the lanes then hold its low bytes.
    Varying(VectorGroup),
}

/// The value of an expression in all lanes, and the graph values that hold it.
#[derive(Clone, Debug)]
pub struct ExprValue {
    pub dtype: DType,
    pub range: Range,
    pub form: Form,
}

impl VectorGroup {
    pub fn lanes_per_part(&self) -> usize {
        16 / self.width
    }

    pub fn element(&self, lane: usize) -> Element {
        (self.parts[lane / self.lanes_per_part()], lane * self.width % 16)
    }
}

impl ExprValue {
    pub fn new(spec: ResultSpec, form: Form) -> ExprValue {
        ExprValue { dtype: spec.dtype, range: if spec.dtype.is_half() { unsigned(2) } else { spec.range }, form }
    }

    pub fn uniform(&self) -> Option<ValueId> {
        if let Form::Uniform(value) = self.form { Some(value) } else { None }
    }

    /// The scalar or the vectors that hold it.
    pub fn parts(&self) -> &[ValueId] {
        match &self.form {
            Form::Uniform(scalar) => std::slice::from_ref(scalar),
            Form::Varying(group) => &group.parts,
        }
    }

    /// The width of its lanes, or 0 if it is uniform.
    pub fn width(&self) -> usize {
        if let Form::Varying(group) = &self.form { group.width } else { 0 }
    }
}

/// The wasm type that holds one element of a dtype. In an `i64`, a `u32` suits the signed instructions.
pub fn scalar_type(dtype: DType) -> Type {
    match dtype {
        DType::U32 | DType::I64 => Type::I64,
        DType::F32 => Type::F32,
        DType::F64 => Type::F64,
        _ => Type::I32,
    }
}

/// The values of a signed integer of `width` bytes.
pub(super) fn signed(width: usize) -> Range {
    Range::new(i64::MIN >> (64 - 8 * width), i64::MAX >> (64 - 8 * width))
}

/// The values of an unsigned integer of `width` bytes, as far as an `i64` holds them.
pub(super) fn unsigned(width: usize) -> Range {
    Range::new(0, signed(width).hi.saturating_mul(2).saturating_add(1))
}

/// The narrowest lane width that holds a range. The lanes are read as signed if the range has negative values.
pub fn min_width(range: Range) -> usize {
    [1, 2, 4].into_iter().find(|&width| signed(width).covers(range) || unsigned(width).covers(range)).unwrap_or(8)
}

impl Selector<'_> {
    pub fn constant(&mut self, value: Scalar) -> ExprValue {
        let (dtype, number) = (value.dtype(), value.as_i64());
        let spec = ResultSpec {
            range: if dtype.is_float() { dtype.range() } else { Range::new(number, number) },
            ..ResultSpec::full(dtype)
        };
        let bits = if dtype.is_float() { value.stored_bits() as i64 } else { number };
        let form = match scalar_type(dtype) {
            Type::I32 => self.graph.i32(bits),
            result => self.graph.constant(result, (bits as u64).into()),
        };
        ExprValue::new(spec, Form::Uniform(form))
    }

    pub fn int(&mut self, dtype: DType, value: i64) -> ExprValue {
        self.constant(Scalar::int(dtype, value))
    }

    /// How many vectors the lanes fill at this width.
    pub fn parts(&self, width: usize) -> usize {
        (self.lanes * width).div_ceil(16)
    }

    /// The low `width` bytes of `bits` in every lane.
    pub fn splat_constant(&mut self, width: usize, bits: u64) -> VectorGroup {
        VectorGroup { width, parts: vec![self.graph.vector(width, &|_| bits); self.parts(width)] }
    }

    /// The low `width` bytes of `lane(n)` in lane `n`.
    pub fn lane_constants(&mut self, width: usize, lane: &dyn Fn(usize) -> u64) -> VectorGroup {
        let last = self.lanes - 1;
        let part = |part: usize| self.graph.vector(width, &|index| lane((part * 16 / width + index).min(last)));
        VectorGroup { width, parts: (0..((last + 1) * width).div_ceil(16)).map(part).collect() }
    }

    /// The numbers in the lanes, if they are constants. They are read as signed if `range` has negative values.
    pub(super) fn known_lanes(&self, group: &VectorGroup, range: Range) -> Option<Vec<i64>> {
        let unused = 64 - 8 * group.width;
        let number = |lane: usize| {
            let (vector, start) = group.element(lane);
            let top = ((self.graph.as_constant(vector)? >> (8 * start)) as u64) << unused;
            Some(if range.lo < 0 { top as i64 >> unused } else { (top >> unused) as i64 })
        };
        (0..self.lanes.min(group.parts.len() * group.lanes_per_part())).map(number).collect()
    }

    /// Applies an instruction to the corresponding vectors of groups that have the same width.
    pub fn map(&mut self, code: Opcode, groups: &[&VectorGroup]) -> VectorGroup {
        let parts = (0..groups[0].parts.len()).map(|index| {
            let operands: [ValueId; 3] = std::array::from_fn(|which| groups[which.min(groups.len() - 1)].parts[index]);
            self.graph.op(code, &operands[..groups.len()])
        });
        VectorGroup { width: groups[0].width, parts: parts.collect() }
    }

    /// Applies an instruction to each vector of a group and a constant.
    pub fn map_with(&mut self, code: Opcode, group: &VectorGroup, bits: u64) -> VectorGroup {
        let constant = self.splat_constant(group.width, bits);
        self.map(code, &[group, &constant])
    }

    /// Converts the operands to lanes of `width` bytes, and applies an instruction to them.
    pub fn lanewise(&mut self, code: Opcode, width: usize, operands: &[&ExprValue]) -> VectorGroup {
        let groups: Vec<VectorGroup> = operands.iter().map(|operand| self.vectors_of(operand, width)).collect();
        self.map(code, &groups.iter().collect::<Vec<_>>())
    }

    /// Converts a value to lanes of `width` bytes. For `f32` and `f64`, that must be the size of the dtype.
    pub fn vectors_of(&mut self, value: &ExprValue, width: usize) -> VectorGroup {
        match &value.form {
            Form::Varying(mask) if value.dtype == DType::Bool => self.resize(mask, Range::new(-1, 0), width),
            Form::Varying(group) => self.resize(group, value.range, width),
            Form::Uniform(scalar) => {
                VectorGroup { width, parts: vec![self.splat(*scalar, value.dtype, width); self.parts(width)] }
            }
        }
    }

    fn splat(&mut self, scalar: ValueId, dtype: DType, width: usize) -> ValueId {
        let scalar = match (scalar_type(dtype), width) {
            (Type::F32, _) => return self.splat_float(scalar, f32x4_splat, f32x4_extract_lane),
            (Type::F64, _) => return self.splat_float(scalar, f64x2_splat, f64x2_extract_lane),
            _ if dtype == DType::Bool => {
                let all = self.graph.i32(-1);
                let mask = self.graph.op(i32_mul, &[scalar, all]);
                return self.graph.op(i32x4_splat, &[mask]);
            }
            (Type::I32, 8) => self.graph.op(i64_extend_i32_s, &[scalar]),
            (Type::I64, ..8) => self.graph.op(i32_wrap_i64, &[scalar]),
            _ => scalar,
        };
        self.graph.op(Opcode::for_width(width, [i8x16_splat, i16x8_splat, i32x4_splat, i64x2_splat]), &[scalar])
    }

    /// With a single lane, a scalar that was extracted from lane 0 of a vector needs no splat: that vector will do.
    fn splat_float(&mut self, scalar: ValueId, splat: Opcode, extract: Opcode) -> ValueId {
        let origin = self.graph.operand_of(extract, scalar).filter(|_| self.lanes == 1);
        origin.unwrap_or_else(|| self.graph.op(splat, &[scalar]))
    }

    /// Converts integer lanes to another width. To be widened, they must hold the whole value, which lies in `range`.
    pub fn resize(&mut self, group: &VectorGroup, range: Range, width: usize) -> VectorGroup {
        if group.width != width
            && let Some(numbers) = self.known_lanes(group, range)
        {
            self.lane_constants(width, &|lane| numbers[lane.min(numbers.len() - 1)] as u64)
        } else if group.width < width {
            self.extend(group.clone(), range, width)
        } else {
            self.narrow(group.clone(), range, width)
        }
    }

    fn extend(&mut self, mut group: VectorGroup, range: Range, width: usize) -> VectorGroup {
        while group.width < width {
            let halves = match (group.width, range.lo < 0) {
                (1, false) => [i16x8_extend_low_i8x16_u, i16x8_extend_high_i8x16_u],
                (1, true) => [i16x8_extend_low_i8x16_s, i16x8_extend_high_i8x16_s],
                (2, false) => [i32x4_extend_low_i16x8_u, i32x4_extend_high_i16x8_u],
                (2, true) => [i32x4_extend_low_i16x8_s, i32x4_extend_high_i16x8_s],
                (_, false) => [i64x2_extend_low_i32x4_u, i64x2_extend_high_i32x4_u],
                (_, true) => [i64x2_extend_low_i32x4_s, i64x2_extend_high_i32x4_s],
            };
            group = self.widening(halves, &[&group]);
        }
        group
    }

    /// Keeps the low `width` bytes of each lane.
    fn narrow(&mut self, mut group: VectorGroup, mut range: Range, width: usize) -> VectorGroup {
        // No instruction narrows 64-bit lanes, so a shuffle takes their low halves.
        if group.width == 8 && width < 8 {
            group = self.pick(4, &|lane| group.element(lane));
        }
        // The narrowing instructions saturate, so the high bytes of a value that does not fit are cleared first.
        if group.width > width && min_width(range) > width {
            range = unsigned(width);
            group = self.map_with(v128_and, &group, range.hi as u64);
        }
        while group.width > width {
            let codes = [[i8x16_narrow_i16x8_u, i8x16_narrow_i16x8_s], [i16x8_narrow_i32x4_u, i16x8_narrow_i32x4_s]];
            let code = codes[group.width / 4][usize::from(range.lo < 0)];
            let parts = group.parts.chunks(2).map(|pair| self.graph.op(code, &[pair[0], pair[pair.len() - 1]]));
            group = VectorGroup { width: group.width / 2, parts: parts.collect() };
        }
        group
    }

    /// Doubles the width of the lanes, with one instruction for the low half of a vector and one for the high half.
    pub(super) fn widening(&mut self, halves: [Opcode; 2], groups: &[&VectorGroup]) -> VectorGroup {
        let width = 2 * groups[0].width;
        let parts = (0..self.parts(width)).map(|index| {
            let operands = [groups[0].parts[index / 2], groups[groups.len() - 1].parts[index / 2]];
            let is_repeated = operands.iter().all(|&operand| self.graph.has_equal_halves(operand));
            self.graph.op(halves[if is_repeated { 0 } else { index % 2 }], &operands[..groups.len()])
        });
        VectorGroup { width, parts: parts.collect() }
    }

    /// Converts 32-bit lanes to 64-bit lanes, with an instruction that reads the low half of a vector.
    pub(super) fn convert_to_64(&mut self, code: Opcode, group: &VectorGroup) -> VectorGroup {
        let parts = (0..self.parts(8)).map(|index| {
            let half = self.graph.assemble_lanes(8, 8, &|lane| (lane == 0).then(|| group.element(2 * index)));
            self.graph.op(code, &[half])
        });
        VectorGroup { width: 8, parts: parts.collect() }
    }

    /// Converts 64-bit lanes to 32-bit lanes, with an instruction that fills the low half of a vector.
    pub(super) fn convert_to_32(&mut self, code: Opcode, group: &VectorGroup) -> VectorGroup {
        let halves = self.map(code, &[group]);
        self.pick(4, &|lane| (halves.parts[lane / 2], lane % 2 * 4))
    }

    /// Builds the group in which lane `n` holds `element(n)`.
    pub fn pick(&mut self, width: usize, element: &dyn Fn(usize) -> Element) -> VectorGroup {
        let lanes = self.lanes;
        let parts = (0..self.parts(width)).map(|part| {
            let first = part * 16 / width;
            self.graph.assemble_lanes(width, width, &|index| (first + index < lanes).then(|| element(first + index)))
        });
        VectorGroup { width, parts: parts.collect() }
    }

    /// Extracts one lane as a scalar. The lanes must hold the whole value, not only its low bytes.
    pub fn lane(&mut self, value: &ExprValue, lane: usize) -> ValueId {
        let group = match &value.form {
            Form::Uniform(scalar) => return *scalar,
            Form::Varying(group) if value.dtype == DType::I64 && !signed(4).covers(value.range) => {
                &self.resize(group, value.range, 8)
            }
            Form::Varying(group) => group,
        };
        let code = match value.dtype {
            DType::F32 => f32x4_extract_lane,
            DType::F64 => f64x2_extract_lane,
            _ if value.range.lo < 0 => Opcode::for_width(
                group.width,
                [i8x16_extract_lane_s, i16x8_extract_lane_s, i32x4_extract_lane, i64x2_extract_lane],
            ),
            _ => Opcode::for_width(
                group.width,
                [i8x16_extract_lane_u, i16x8_extract_lane_u, i32x4_extract_lane, i64x2_extract_lane],
            ),
        };
        let scalar = self.graph.lane_op(code, lane % group.lanes_per_part(), &[group.element(lane).0]);
        let scalar = match (code.result(), scalar_type(value.dtype)) {
            (Type::I32, Type::I64) if value.dtype == DType::U32 => self.graph.op(i64_extend_i32_u, &[scalar]),
            (Type::I32, Type::I64) => self.graph.op(i64_extend_i32_s, &[scalar]),
            (Type::I64, Type::I32) => self.graph.op(i32_wrap_i64, &[scalar]),
            _ => scalar,
        };
        if value.dtype != DType::Bool {
            return scalar;
        }
        let one = self.graph.i32(1);
        self.graph.op(i32_and, &[scalar, one])
    }

    /// Computes lane by lane what has no vector instruction. The result must be a number, not a bool.
    pub(super) fn scalarized(
        &mut self,
        operands: &[&ExprValue],
        dtype: DType,
        work: &dyn Fn(&mut Self, &[&ExprValue]) -> ValueId,
    ) -> Form {
        if operands.iter().all(|operand| operand.uniform().is_some()) {
            return Form::Uniform(work(self, operands));
        }
        let width = dtype.bytes();
        let replace = match dtype {
            DType::F32 => f32x4_replace_lane,
            DType::F64 => f64x2_replace_lane,
            _ => Opcode::for_width(
                width,
                [i8x16_replace_lane, i16x8_replace_lane, i32x4_replace_lane, i64x2_replace_lane],
            ),
        };
        let mut group = self.splat_constant(width, 0);
        for lane in 0..self.lanes {
            let scalars: Vec<ExprValue> = operands
                .iter()
                .map(|&value| ExprValue { form: Form::Uniform(self.lane(value, lane)), ..*value })
                .collect();
            let result = work(self, &scalars.iter().collect::<Vec<_>>());
            let result = if dtype == DType::U32 { self.graph.op(i32_wrap_i64, &[result]) } else { result };
            let part = &mut group.parts[lane * width / 16];
            *part = self.graph.lane_op(replace, lane % (16 / width), &[*part, result]);
        }
        Form::Varying(group)
    }

    /// Emits vector code. If all operands are uniform, it runs on one lane, so that scalars get exactly the same bits
    /// as vectors.
    pub(super) fn vectorized(
        &mut self,
        operands: &[&ExprValue],
        dtype: DType,
        work: &dyn Fn(&mut Self) -> VectorGroup,
    ) -> Form {
        if operands.iter().any(|operand| operand.uniform().is_none()) {
            return Form::Varying(work(self));
        }
        let lanes = std::mem::replace(&mut self.lanes, 1);
        let result = ExprValue::new(ResultSpec::full(dtype), Form::Varying(work(self)));
        let scalar = self.lane(&result, 0);
        self.lanes = lanes;
        Form::Uniform(scalar)
    }
}
