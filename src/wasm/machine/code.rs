//! The value types and the opcodes that a graph can hold.
//!
//! To add an instruction, put its name in the row of `codes!` that has its result type and its immediates. The name
//! must be that of the method of `wasm_encoder::InstructionSink` that writes it.

use wasm_encoder::{InstructionSink, MemArg, MemArgTarget, ValType};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Type {
    I32,
    I64,
    F32,
    F64,
    V128,
}

impl Type {
    pub fn encoded(self) -> ValType {
        match self {
            Type::I32 => ValType::I32,
            Type::I64 => ValType::I64,
            Type::F32 => ValType::F32,
            Type::F64 => ValType::F64,
            Type::V128 => ValType::V128,
        }
    }
}

macro_rules! codes {
    ($lane:ident, $memory:ident; $($type:ident $immediates:tt: $($name:ident)*;)*) => {
        /// An instruction, under the name that the specification gives it.
        #[allow(non_camel_case_types)]
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum Opcode { $($($name,)*)* }

        impl Opcode {
            /// The type of the result, or of the value that a store takes.
            pub fn result(self) -> Type {
                match self { $($(Opcode::$name)|* => Type::$type,)* }
            }

            pub(super) fn encode(self, sink: &mut InstructionSink, $lane: u8, offset: u32) {
                let $memory = MemArg { offset: offset.into(), align: 0, target: MemArgTarget::Memory(0), ordering: None };
                match self { $($(Opcode::$name => sink.$name $immediates,)*)* };
            }
        }
    };
}

codes! {
    lane, memory;
    I32 ():
        i32_eqz i32_eq i32_ne i32_lt_s i32_le_s i32_lt_u i64_eq i64_ne i64_lt_s i64_le_s i64_lt_u
        f32_eq f32_ne f32_lt f32_le f64_eq f64_ne f64_lt f64_le
        i32_add i32_sub i32_mul i32_div_s i32_div_u i32_rem_s i32_rem_u
        i32_and i32_or i32_xor i32_shl i32_shr_s
        i32_popcnt i32_reinterpret_f32 i32_wrap_i64 i32_extend8_s i32_extend16_s i32_trunc_sat_f32_s i32_trunc_sat_f64_s
        v128_any_true i8x16_bitmask i16x8_bitmask i32x4_bitmask i64x2_bitmask;
    I64 ():
        i64_add i64_sub i64_mul i64_div_s i64_div_u i64_rem_s i64_rem_u
        i64_and i64_or i64_xor i64_shl i64_shr_s i64_shr_u
        i64_popcnt i64_reinterpret_f64 i64_extend_i32_s i64_extend_i32_u i64_trunc_sat_f32_s i64_trunc_sat_f64_s;
    F32 ():
        f32_abs f32_neg f32_ceil f32_floor f32_trunc f32_nearest f32_sqrt f32_add f32_sub f32_mul f32_div
        f32_convert_i32_s f32_convert_i64_s f32_demote_f64 f32_reinterpret_i32;
    F64 ():
        f64_abs f64_neg f64_ceil f64_floor f64_trunc f64_nearest f64_sqrt f64_add f64_sub f64_mul f64_div
        f64_convert_i32_s f64_convert_i64_s f64_promote_f32 f64_reinterpret_i64;
    V128 ():
        v128_not v128_and v128_andnot v128_or v128_xor v128_bitselect i8x16_swizzle
        i8x16_splat i16x8_splat i32x4_splat i64x2_splat f32x4_splat f64x2_splat
        i8x16_eq i8x16_ne i8x16_lt_s i8x16_lt_u i8x16_le_s i8x16_le_u
        i16x8_eq i16x8_ne i16x8_lt_s i16x8_lt_u i16x8_le_s i16x8_le_u
        i32x4_eq i32x4_ne i32x4_lt_s i32x4_lt_u i32x4_le_s i32x4_le_u
        i64x2_eq i64x2_ne i64x2_lt_s i64x2_le_s
        i8x16_abs i8x16_shl i8x16_shr_s i8x16_shr_u i8x16_add i8x16_sub i8x16_popcnt
        i16x8_abs i16x8_shl i16x8_shr_s i16x8_shr_u i16x8_add i16x8_sub i16x8_mul
        i32x4_abs i32x4_shl i32x4_shr_s i32x4_shr_u i32x4_add i32x4_sub i32x4_mul
        i64x2_abs i64x2_shl i64x2_shr_s i64x2_shr_u i64x2_add i64x2_sub i64x2_mul
        i8x16_min_s i8x16_min_u i8x16_max_s i8x16_max_u
        i16x8_min_s i16x8_min_u i16x8_max_s i16x8_max_u
        i32x4_min_s i32x4_min_u i32x4_max_s i32x4_max_u
        i8x16_narrow_i16x8_s i8x16_narrow_i16x8_u i16x8_narrow_i32x4_s i16x8_narrow_i32x4_u
        i16x8_extend_low_i8x16_s i16x8_extend_high_i8x16_s i16x8_extend_low_i8x16_u i16x8_extend_high_i8x16_u
        i32x4_extend_low_i16x8_s i32x4_extend_high_i16x8_s i32x4_extend_low_i16x8_u i32x4_extend_high_i16x8_u
        i64x2_extend_low_i32x4_s i64x2_extend_high_i32x4_s i64x2_extend_low_i32x4_u i64x2_extend_high_i32x4_u
        i16x8_extmul_low_i8x16_u i16x8_extmul_high_i8x16_u
        i32x4_extmul_low_i16x8_s i32x4_extmul_high_i16x8_s i32x4_extmul_low_i16x8_u i32x4_extmul_high_i16x8_u
        i64x2_extmul_low_i32x4_s i64x2_extmul_high_i32x4_s i64x2_extmul_low_i32x4_u i64x2_extmul_high_i32x4_u
        i16x8_extadd_pairwise_i8x16_s i16x8_extadd_pairwise_i8x16_u
        i32x4_extadd_pairwise_i16x8_s i32x4_extadd_pairwise_i16x8_u i32x4_dot_i16x8_s i16x8_q15mulr_sat_s
        f32x4_eq f32x4_ne f32x4_lt f32x4_le f64x2_eq f64x2_ne f64x2_lt f64x2_le
        f32x4_ceil f32x4_floor f32x4_trunc f32x4_nearest f32x4_abs f32x4_neg f32x4_sqrt
        f64x2_ceil f64x2_floor f64x2_trunc f64x2_nearest f64x2_abs f64x2_neg f64x2_sqrt
        f32x4_add f32x4_sub f32x4_mul f32x4_div f32x4_pmin f32x4_pmax
        f64x2_add f64x2_sub f64x2_mul f64x2_div f64x2_pmin f64x2_pmax
        i32x4_trunc_sat_f32x4_s i32x4_trunc_sat_f64x2_s_zero f32x4_convert_i32x4_s f64x2_convert_low_i32x4_s
        i32x4_trunc_sat_f32x4_u i32x4_trunc_sat_f64x2_u_zero f32x4_convert_i32x4_u f64x2_convert_low_i32x4_u
        f32x4_demote_f64x2_zero f64x2_promote_low_f32x4
        f32x4_relaxed_madd f32x4_relaxed_nmadd f64x2_relaxed_madd f64x2_relaxed_nmadd
        i32x4_relaxed_dot_i8x16_i7x16_add_s i32x4_relaxed_trunc_f32x4_s
        i8x16_relaxed_laneselect i16x8_relaxed_laneselect i32x4_relaxed_laneselect i64x2_relaxed_laneselect;

    I32 (lane): i8x16_extract_lane_s i8x16_extract_lane_u i16x8_extract_lane_s i16x8_extract_lane_u i32x4_extract_lane;
    I64 (lane): i64x2_extract_lane;
    F32 (lane): f32x4_extract_lane;
    F64 (lane): f64x2_extract_lane;
    V128 (lane):
        i8x16_replace_lane i16x8_replace_lane i32x4_replace_lane i64x2_replace_lane
        f32x4_replace_lane f64x2_replace_lane;

    I32 (memory): i32_load i32_load8_s i32_load8_u i32_load16_s i32_load16_u i32_store i32_store8 i32_store16;
    I64 (memory): i64_load i64_load32_u i64_store i64_store32;
    F32 (memory): f32_load f32_store;
    F64 (memory): f64_load f64_store;
    V128 (memory):
        v128_load v128_store v128_load32_zero v128_load64_zero
        v128_load8_splat v128_load16_splat v128_load32_splat v128_load64_splat
        v128_load8x8_s v128_load8x8_u v128_load16x4_s v128_load16x4_u v128_load32x2_s v128_load32x2_u;
    V128 (memory, lane):
        v128_load8_lane v128_load16_lane v128_load32_lane v128_load64_lane
        v128_store8_lane v128_store16_lane v128_store32_lane v128_store64_lane;
}

impl Opcode {
    /// Picks the instruction for lanes of `width` bytes, given those for 1, 2, 4 and 8 bytes.
    pub fn for_width(width: usize, codes: [Opcode; 4]) -> Opcode {
        codes[width.ilog2() as usize]
    }

    pub(super) fn is_splat_or_extending_load(self) -> bool {
        use Opcode::*;
        matches!(self, v128_load8_splat | v128_load16_splat | v128_load32_splat | v128_load64_splat)
            || matches!(self, v128_load8x8_s | v128_load16x4_s | v128_load32x2_s)
            || matches!(self, v128_load8x8_u | v128_load16x4_u | v128_load32x2_u)
    }

    /// Whether it is an integer division or remainder. These can trap, so they must stay inside the branches that guard
    /// them.
    pub(super) fn is_division(self) -> bool {
        use Opcode::*;
        matches!(self, i32_div_s | i32_div_u | i32_rem_s | i32_rem_u | i64_div_s | i64_div_u | i64_rem_s | i64_rem_u)
    }
}
