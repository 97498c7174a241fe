//! The [`Machine`] that computes one lane directly, and gives the same bits as generated code. The playground's traces
//! and the accuracy tests use it.

use super::{LanesHandle, LoopBody, Machine, Primitive, Width};

/// Its handles are the bits of the lane itself.
pub struct ScalarMachine {
    /// Whether a multiply-add rounds once.
    pub fused: bool,
}

macro_rules! compute {
    ($primitive:ident, $lanes:ident, $fused:expr, $float:ident, $bits:ident) => {{
        use Primitive::*;
        type Libm = libm::Libm<$float>;
        let [i, j, k] = $lanes.map(|lane| lane as $bits);
        let [a, b, c] = [i, j, k].map($float::from_bits);
        let mask = |holds: bool| if holds { $bits::MAX } else { 0 };
        let bits: $bits = match $primitive {
            Add => (a + b).to_bits(),
            Sub => (a - b).to_bits(),
            Mul => (a * b).to_bits(),
            Div => (a / b).to_bits(),
            MulAdd if $fused => Libm::fma(a, b, c).to_bits(),
            MulAdd => (a * b + c).to_bits(),
            Sqrt => a.sqrt().to_bits(),
            Abs => a.abs().to_bits(),
            Neg => (-a).to_bits(),
            Pmin => {
                if b < a {
                    j
                } else {
                    i
                }
            }
            Pmax => {
                if a < b {
                    j
                } else {
                    i
                }
            }
            Floor => a.floor().to_bits(),
            Trunc => a.trunc().to_bits(),
            Nearest => a.round_ties_even().to_bits(),
            Eq => mask(a == b),
            Ne => mask(a != b),
            Lt => mask(a < b),
            Le => mask(a <= b),
            And => i & j,
            Or => i | j,
            Xor => i ^ j,
            AndNot => i & !j,
            Select => (i & k) | (j & !k),
            IntAdd => i.wrapping_add(j),
            IntSub => i.wrapping_sub(j),
            ShiftLeft(count) => i << count,
            ShiftRightUnsigned(count) => i >> count,
            ShiftRightSigned(count) => (i.cast_signed() >> count).cast_unsigned(),
            IntToFloat => (i.cast_signed() as $float).to_bits(),
            Widen => return LanesHandle((a as f64).to_bits()),
            Narrow => return LanesHandle((a as f32).to_bits().into()),
        };
        LanesHandle(bits as u64)
    }};
}

impl Machine for ScalarMachine {
    fn constant(&mut self, _: Width, bits: u64) -> LanesHandle {
        LanesHandle(bits)
    }

    fn primitive(&mut self, primitive: Primitive, width: Width, operands: &[LanesHandle]) -> LanesHandle {
        let mut lanes = [0; 3];
        for (lane, operand) in lanes.iter_mut().zip(operands) {
            *lane = operand.0;
        }
        let all_ones = if width == Width::W32 { u32::MAX.into() } else { u64::MAX };
        debug_assert!(
            primitive != Primitive::Select || [0, all_ones].contains(&lanes[2]),
            "a relaxed select may pick by one bit"
        );
        match width {
            Width::W32 => compute!(primitive, lanes, self.fused, f32, u32),
            Width::W64 => compute!(primitive, lanes, self.fused, f64, u64),
        }
    }

    fn repeat_while_any(&mut self, _: Width, state: &mut [LanesHandle], body: &mut LoopBody) {
        while state[0].0 != 0 {
            body(self, state);
        }
    }
}
