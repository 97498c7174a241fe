//! Emits the math functions of [`math`], such as `exp` and `sin`.
//!
//! Each algorithm is written once, against the trait [`Machine`]. This file implements that trait so that every
//! primitive appends one SIMD instruction for each vector. Up to four vectors go through a function together, one step
//! at a time, so that the processor can overlap their chains of dependent instructions:
//!
//! ```text
//! y = f(x), with two vectors:       a0 = step1(x0);  a1 = step1(x1)
//!                                   b0 = step2(a0);  b1 = step2(a1)
//! ```
//!
//! Functions are inlined until the module has too much of such code. After that they are called, one vector at a time.

use super::integer::{ADD, SHL, SHR_S, SHR_U, SUB};
use super::{ExprValue, Form, ResultSpec, Selector, VectorGroup};
use crate::ir::{DType, Op};
use crate::math::{self, LanesHandle, LoopBody, Machine, Primitive, Width};
use crate::wasm::library::Helper;
use crate::wasm::machine::Opcode::{self, *};
use crate::wasm::machine::{Type, ValueId};

/// How many vectors go through a function together: enough to hide latency, and few enough to fit in registers.
const MAX_INTERLEAVED_VECTORS: usize = 4;

/// Once a module has this many nodes of inlined functions, it calls them instead.
const MAX_INLINED_NODES: usize = 12_000;

impl Selector<'_> {
    pub(super) fn math_function(&mut self, op: Op, operands: &[&ExprValue]) -> VectorGroup {
        let (width, lanes) = (operands[0].dtype.bytes(), self.lanes);
        let groups: Vec<VectorGroup> = operands.iter().map(|operand| self.vectors_of(operand, width)).collect();
        let (count, mut parts) = (self.parts(width), Vec::new());
        while parts.len() < count {
            let (first, size) = (parts.len(), self.graph.size());
            if self.library.inlined > MAX_INLINED_NODES {
                let arguments: Vec<ValueId> = groups.iter().map(|group| group.parts[first]).collect();
                parts.push(self.graph.pure_call(self.library.helper(Helper::Float(op, width)), Type::V128, &arguments));
                continue;
            }
            self.lanes = (lanes - first * 16 / width).min(MAX_INTERLEAVED_VECTORS * 16 / width);
            let batch = first..first + self.parts(width);
            let batches = groups.iter().map(|group| VectorGroup { width, parts: group.parts[batch.clone()].to_vec() });
            parts.extend(self.inline_function(op, batches.collect()).parts);
            self.library.inlined += self.graph.size() - size;
        }
        self.lanes = lanes;
        VectorGroup { width, parts }
    }

    pub fn inline_function(&mut self, op: Op, operands: Vec<VectorGroup>) -> VectorGroup {
        let width = if operands[0].width == 4 { Width::W32 } else { Width::W64 };
        let handles: Vec<LanesHandle> = (0..operands.len() as u64).map(LanesHandle).collect();
        let mut machine = EmittingMachine { selector: self, groups: operands };
        let result = math::apply(&mut machine, op, width, &handles);
        machine.groups.swap_remove(result.0 as usize)
    }
}

/// The [`Machine`] that emits code. A handle is a position in `groups`.
struct EmittingMachine<'a, 'b> {
    selector: &'a mut Selector<'b>,
    groups: Vec<VectorGroup>,
}

fn bytes(width: Width) -> usize {
    if width == Width::W32 { 4 } else { 8 }
}

impl EmittingMachine<'_, '_> {
    fn handle(&mut self, group: VectorGroup) -> LanesHandle {
        self.groups.push(group);
        LanesHandle(self.groups.len() as u64 - 1)
    }

    /// All the vectors of a loop's state, in one list.
    fn vectors(&self, state: &[LanesHandle]) -> Vec<ValueId> {
        state.iter().flat_map(|value| self.groups[value.0 as usize].parts.iter().copied()).collect()
    }

    /// The inverse of [`Self::vectors`]: it points the handles in `state` at `vectors`.
    fn set_state(&mut self, state: &mut [LanesHandle], width: usize, vectors: &[ValueId]) {
        for (value, parts) in state.iter_mut().zip(vectors.chunks(self.selector.parts(width))) {
            *value = self.handle(VectorGroup { width, parts: parts.to_vec() });
        }
    }

    fn any(&mut self, mask: LanesHandle) -> ValueId {
        self.selector
            .any(&ExprValue::new(ResultSpec::full(DType::Bool), Form::Varying(self.groups[mask.0 as usize].clone())))
    }
}

impl Machine for EmittingMachine<'_, '_> {
    fn constant(&mut self, width: Width, bits: u64) -> LanesHandle {
        let group = self.selector.splat_constant(bytes(width), bits);
        self.handle(group)
    }

    fn primitive(&mut self, primitive: Primitive, width: Width, operands: &[LanesHandle]) -> LanesHandle {
        let groups: Vec<&VectorGroup> = operands.iter().map(|operand| &self.groups[operand.0 as usize]).collect();
        let (this, size) = (&mut *self.selector, bytes(width));
        let made_from = this.graph.size();
        let mut simple = |codes: [Opcode; 2]| this.map(codes[size / 8], &groups);
        let result = match primitive {
            Primitive::Add => simple([f32x4_add, f64x2_add]),
            Primitive::Sub => simple([f32x4_sub, f64x2_sub]),
            Primitive::Mul => simple([f32x4_mul, f64x2_mul]),
            Primitive::Div => simple([f32x4_div, f64x2_div]),
            Primitive::Sqrt => simple([f32x4_sqrt, f64x2_sqrt]),
            Primitive::Abs => simple([f32x4_abs, f64x2_abs]),
            Primitive::Neg => simple([f32x4_neg, f64x2_neg]),
            Primitive::Pmin => simple([f32x4_pmin, f64x2_pmin]),
            Primitive::Pmax => simple([f32x4_pmax, f64x2_pmax]),
            Primitive::Floor => simple([f32x4_floor, f64x2_floor]),
            Primitive::Trunc => simple([f32x4_trunc, f64x2_trunc]),
            Primitive::Nearest => simple([f32x4_nearest, f64x2_nearest]),
            Primitive::Eq => simple([f32x4_eq, f64x2_eq]),
            Primitive::Ne => simple([f32x4_ne, f64x2_ne]),
            Primitive::Lt => simple([f32x4_lt, f64x2_lt]),
            Primitive::Le => simple([f32x4_le, f64x2_le]),
            Primitive::And => simple([v128_and; 2]),
            Primitive::Or => simple([v128_or; 2]),
            Primitive::Xor => simple([v128_xor; 2]),
            Primitive::AndNot => simple([v128_andnot; 2]),
            Primitive::IntAdd => simple([ADD[2], ADD[3]]),
            Primitive::IntSub => simple([SUB[2], SUB[3]]),
            Primitive::IntToFloat => simple([f32x4_convert_i32x4_s; 2]),
            Primitive::MulAdd => this.multiply_add(groups[0], groups[1], groups[2]),
            Primitive::Select => this.blend(groups[2], groups[0], groups[1]),
            Primitive::ShiftLeft(count) => this.shift_by(SHL, groups[0], count.into()),
            Primitive::ShiftRightUnsigned(count) => this.shift_by(SHR_U, groups[0], count.into()),
            Primitive::ShiftRightSigned(count) => this.shift_by(SHR_S, groups[0], count.into()),
            Primitive::Widen => this.convert_to_64(f64x2_promote_low_f32x4, groups[0]),
            Primitive::Narrow => this.convert_to_32(f32x4_demote_f64x2_zero, groups[0]),
        };
        this.graph.bundle(&result.parts, made_from);
        self.handle(result)
    }

    fn repeat_while_any(&mut self, width: Width, state: &mut [LanesHandle], body: &mut LoopBody) {
        let (initial, is_entered) = (self.vectors(state), self.any(state[0]));
        self.selector.graph.begin_if(is_entered);
        let carried = self.selector.graph.begin_loop(&initial, &[], None);
        self.set_state(state, bytes(width), &carried.values);
        body(self, state);
        let (next, again) = (self.vectors(state), self.any(state[0]));
        let last = self.selector.graph.end_loop(carried, &next, again);
        let results = self.selector.graph.end_if(&initial, &last);
        self.set_state(state, bytes(width), &results);
    }
}
