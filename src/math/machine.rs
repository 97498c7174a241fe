//! The interface between the algorithms and whatever runs them or emits code for them.

/// The size of a lane. A lane is just bits: a float, an integer or a mask, as each primitive reads it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Width {
    W32,
    W64,
}

/// A handle to a value in all lanes. What the number means is up to the machine. All values in one call of `apply` have
/// the same number of lanes, whatever their width. A value never changes, and may be used any number of times, or not
/// at all.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct LanesHandle(pub u64);

/// A lane-wise operation that is one wasm SIMD instruction, with that instruction's operand order and meaning.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Primitive {
    Add,
    Sub,
    Mul,
    Div,
    /// `a * b + c`, fused or not: the algorithms keep their accuracy either way.
    MulAdd,
    Sqrt,
    Abs,
    Neg,
    /// `b < a ? b : a`
    Pmin,
    /// `a < b ? b : a`
    Pmax,
    Floor,
    Trunc,
    Nearest,
    /// Float comparisons give a mask: all ones or all zeros.
    Eq,
    Ne,
    Lt,
    Le,
    And,
    Or,
    Xor,
    /// `a & !b`
    AndNot,
    /// `mask ? a : b`, given `a`, `b`, `mask`. The mask is all ones or all zeros, so a relaxed select will do.
    Select,
    IntAdd,
    IntSub,
    ShiftLeft(u8),
    ShiftRightUnsigned(u8),
    /// Used on 32-bit lanes only.
    ShiftRightSigned(u8),
    /// `i32` to `f32`. Used on 32-bit lanes only.
    IntToFloat,
    /// `f32` to `f64`.
    Widen,
    /// `f64` to `f32`.
    Narrow,
}

/// The body of a loop, which replaces the state by that of the next iteration.
pub type LoopBody<'a> = dyn FnMut(&mut dyn Machine, &mut [LanesHandle]) + 'a;

/// Runs primitives, or emits code that does.
pub trait Machine {
    /// `bits` in every lane. The same constant may be asked for many times.
    fn constant(&mut self, width: Width, bits: u64) -> LanesHandle;

    /// `width` is that of the operands, and of the result except for `Widen` and `Narrow`.
    fn primitive(&mut self, primitive: Primitive, width: Width, operands: &[LanesHandle]) -> LanesHandle;

    /// Runs `body` on `state` for as long as any lane of the mask `state[0]` is set. All values of the state have the
    /// given width, and are replaced simultaneously.
    ///
    /// This is for rare slow paths. `body` must leave a lane unchanged if its mask is clear, so that no lane depends on
    /// its neighbours, and the loop must end whatever the lanes hold. `body` may use values from before the loop, but
    /// the values that it creates can be used afterwards only through `state`. Loops may nest.
    fn repeat_while_any(&mut self, width: Width, state: &mut [LanesHandle], body: &mut LoopBody);
}
