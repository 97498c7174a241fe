//! Arithmetic notation over a [`Machine`], so that an algorithm reads like its formula.
//!
//! [`Lanes`] pairs a value with its machine, and overloads the operators. `x * x + 1.0` therefore calls the machine for
//! a `Mul`, a constant and an `Add`, in the order in which Rust evaluates them. A comparison gives a mask of all ones
//! or all zeros, so `mask & 1.0` is 1 where the mask is set and 0 elsewhere.

use std::cell::RefCell;
use std::ops;

use super::{LanesHandle, Machine, Primitive, Width};

/// Constants or coefficients, in one version for `f32` results and one for `f64` results.
pub struct Table {
    pub single: &'static [f64],
    pub double: &'static [f64],
}

/// One application of a function: the machine that all its values share, and the width of the final result, which
/// decides how precisely to compute.
pub struct Session<'m> {
    machine: RefCell<&'m mut dyn Machine>,
    result: Width,
}

/// A [`Session`] without the lifetime of its machine, so that [`Lanes`] needs only one lifetime parameter.
trait AnySession {
    fn constant(&self, width: Width, bits: u64) -> LanesHandle;
    fn primitive(&self, primitive: Primitive, width: Width, operands: &[LanesHandle]) -> LanesHandle;
    fn repeat(&self, width: Width, state: &mut [LanesHandle], body: IterationFn);
    fn result(&self) -> Width;
}

/// One iteration of a loop. It captures nothing, so all that it reads must be in the state.
pub type IterationFn = fn(&mut [Lanes]);

impl<'m> Session<'m> {
    pub fn new(machine: &'m mut dyn Machine, result: Width) -> Self {
        Session { machine: RefCell::new(machine), result }
    }

    pub fn lanes(&self, width: Width, value: LanesHandle) -> Lanes<'_> {
        Lanes { session: self, width, value }
    }
}

impl AnySession for Session<'_> {
    fn constant(&self, width: Width, bits: u64) -> LanesHandle {
        self.machine.borrow_mut().constant(width, bits)
    }

    fn primitive(&self, primitive: Primitive, width: Width, operands: &[LanesHandle]) -> LanesHandle {
        self.machine.borrow_mut().primitive(primitive, width, operands)
    }

    fn repeat(&self, width: Width, state: &mut [LanesHandle], body: IterationFn) {
        self.machine.borrow_mut().repeat_while_any(width, state, &mut |machine, state| {
            let session = Session::new(machine, self.result);
            let mut next: Vec<Lanes> = state.iter().map(|&value| session.lanes(width, value)).collect();
            let active = next[0];
            body(&mut next);
            for (value, next) in state.iter_mut().zip(next) {
                if next.value != *value {
                    *value = active.select(next, session.lanes(width, *value)).value;
                }
            }
        });
    }

    fn result(&self) -> Width {
        self.result
    }
}

/// Applies `body` to each lane until its mask, `state[0]`, is clear. A lane whose mask is clear keeps its state.
pub fn repeat(state: &mut [Lanes], body: IterationFn) {
    let mut values: Vec<LanesHandle> = state.iter().map(|lanes| lanes.value).collect();
    state[0].session.repeat(state[0].width, &mut values, body);
    for (lanes, value) in state.iter_mut().zip(values) {
        lanes.value = value;
    }
}

/// Floats, their bits, or a mask.
#[derive(Clone, Copy)]
pub struct Lanes<'a> {
    session: &'a dyn AnySession,
    width: Width,
    pub value: LanesHandle,
}

/// Lanes, or a number that stands for itself in every lane.
pub trait Operand<'a>: Copy {
    fn like(self, other: Lanes<'a>) -> Lanes<'a>;
}

impl<'a> Operand<'a> for Lanes<'a> {
    fn like(self, _: Lanes<'a>) -> Lanes<'a> {
        self
    }
}

impl<'a> Operand<'a> for f64 {
    fn like(self, other: Lanes<'a>) -> Lanes<'a> {
        other.number(self)
    }
}

/// 2^exponent, for a normal `f64`.
pub const fn power_of_two(exponent: i32) -> f64 {
    f64::from_bits(((1023 + exponent) as u64) << 52)
}

macro_rules! unary_methods {
    ($($method:ident $primitive:ident)*) => {$(
        pub fn $method(self) -> Self {
            self.unary(Primitive::$primitive)
        }
    )*};
}

macro_rules! binary_methods {
    ($($method:ident $primitive:ident)*) => {$(
        pub fn $method(self, other: impl Operand<'a>) -> Self {
            self.binary(Primitive::$primitive, other.like(self))
        }
    )*};
}

impl<'a> Lanes<'a> {
    unary_methods!(abs Abs  sqrt Sqrt  floor Floor  trunc Trunc  nearest Nearest  int_to_float IntToFloat);
    binary_methods!(eq Eq  ne Ne  lt Lt  le Le  and_not AndNot  int_add IntAdd  int_sub IntSub);
    // The minimum and the maximum. Both return a NaN in `self` unchanged.
    binary_methods!(at_most Pmin  at_least Pmax);

    fn unary(self, primitive: Primitive) -> Self {
        Lanes { value: self.session.primitive(primitive, self.width, &[self.value]), ..self }
    }

    fn binary(self, primitive: Primitive, other: Self) -> Self {
        Lanes { value: self.session.primitive(primitive, self.width, &[self.value, other.value]), ..self }
    }

    fn ternary(self, primitive: Primitive, b: Self, c: Self) -> Self {
        Lanes { value: self.session.primitive(primitive, self.width, &[self.value, b.value, c.value]), ..self }
    }

    /// Whether the lanes hold `f32`.
    pub fn is_f32(self) -> bool {
        self.width == Width::W32
    }

    /// Whether the final result is an `f32`, even if these lanes are wider.
    pub fn result_is_f32(self) -> bool {
        self.session.result() == Width::W32
    }

    /// `narrow` if the lanes hold `f32`, and `wide` if they hold `f64`.
    pub fn by_width<T>(self, narrow: T, wide: T) -> T {
        if self.is_f32() { narrow } else { wide }
    }

    /// The version of `table` for the precision of the final result.
    pub fn table(self, table: &Table) -> &'static [f64] {
        if self.result_is_f32() { table.single } else { table.double }
    }

    pub fn fraction_bits(self) -> u8 {
        self.by_width(23, 52)
    }

    pub fn exponent_bias(self) -> f64 {
        self.by_width(127.0, 1023.0)
    }

    /// The "magic number" of rounding: adding it to a small number rounds that to an integer, and leaves the integer in
    /// the low bits.
    pub fn rounding_magic(self) -> f64 {
        1.5 * power_of_two(self.fraction_bits().into())
    }

    /// A constant with these bits, at the width of `self`.
    pub fn bits(self, bits: u64) -> Self {
        Lanes { value: self.session.constant(self.width, bits & self.by_width(u32::MAX.into(), u64::MAX)), ..self }
    }

    /// A constant with this value, at the width of `self`.
    pub fn number(self, number: f64) -> Self {
        self.bits(self.by_width((number as f32).to_bits().into(), number.to_bits()))
    }

    pub fn widen(self) -> Self {
        if self.is_f32() { Lanes { width: Width::W64, ..self.unary(Primitive::Widen) } } else { self }
    }

    /// These wide lanes, rounded to the width of `other`.
    pub fn narrow_like(self, other: Self) -> Self {
        if other.is_f32() { Lanes { width: Width::W32, ..self.unary(Primitive::Narrow) } } else { self }
    }

    pub fn shift_left(self, count: u8) -> Self {
        self.unary(Primitive::ShiftLeft(count))
    }

    pub fn shift_right(self, count: u8) -> Self {
        self.unary(Primitive::ShiftRightUnsigned(count))
    }

    pub fn shift_right_signed(self, count: u8) -> Self {
        self.unary(Primitive::ShiftRightSigned(count))
    }

    pub fn mul_add(self, factor: impl Operand<'a>, addend: impl Operand<'a>) -> Self {
        self.ternary(Primitive::MulAdd, factor.like(self), addend.like(self))
    }

    pub fn select(self, if_set: impl Operand<'a>, if_clear: impl Operand<'a>) -> Self {
        if_set.like(self).ternary(Primitive::Select, if_clear.like(self), self)
    }

    pub fn gt(self, other: impl Operand<'a>) -> Self {
        other.like(self).lt(self)
    }

    pub fn ge(self, other: impl Operand<'a>) -> Self {
        other.like(self).le(self)
    }

    pub fn clamp(self, low: f64, high: f64) -> Self {
        self.at_least(low).at_most(high)
    }

    pub fn is_nan(self) -> Self {
        self.ne(self)
    }

    /// Replaces the lanes in which `mask` is set by NaN. A mask of all ones is itself a quiet NaN.
    pub fn nan_where(self, mask: Self) -> Self {
        self | mask
    }

    pub fn sign_bit(self) -> Self {
        self & -0.0
    }

    pub fn copysign(self, sign: Self) -> Self {
        self.abs() | sign.sign_bit()
    }

    /// A mask of whether the given bit is set.
    pub fn has_bit(self, bit: u8) -> Self {
        let lowest = if bit == 0 { self } else { self.shift_right(bit) };
        self.bits(0).int_sub(lowest & self.bits(1))
    }

    /// Splits a float into the leading half of its digits and the rest. The product of any two such parts is exact,
    /// except that of two `f64` rests.
    pub fn split(self) -> (Self, Self) {
        let high = self & self.bits(u64::MAX << self.by_width(12, 27));
        (high, self - high)
    }

    /// Evaluates a polynomial at `self` by Horner's rule.
    pub fn polynomial(self, table: &Table) -> Self {
        self.scaled_polynomial(table, 1.0)
    }

    pub fn scaled_polynomial(self, table: &Table, factor: f64) -> Self {
        let coefficients = self.table(table);
        let (lower, highest) = coefficients.split_at(coefficients.len() - 1);
        lower
            .iter()
            .rfold(self.number(highest[0] * factor), |sum, &coefficient| sum.mul_add(self, coefficient * factor))
    }

    /// `x + x^3 P(x^2)`
    pub fn odd_polynomial(self, table: &Table) -> Self {
        let square = self * self;
        (self * square).mul_add(square.polynomial(table), self)
    }
}

macro_rules! operators {
    ($($trait:ident $method:ident $primitive:ident)*) => {$(
        impl<'a, T: Operand<'a>> ops::$trait<T> for Lanes<'a> {
            type Output = Self;

            fn $method(self, other: T) -> Self {
                self.binary(Primitive::$primitive, other.like(self))
            }
        }

        impl<'a> ops::$trait<Lanes<'a>> for f64 {
            type Output = Lanes<'a>;

            fn $method(self, other: Lanes<'a>) -> Lanes<'a> {
                other.number(self).binary(Primitive::$primitive, other)
            }
        }
    )*};
}

operators!(Add add Add  Sub sub Sub  Mul mul Mul  Div div Div  BitAnd bitand And  BitOr bitor Or  BitXor bitxor Xor);

impl ops::Neg for Lanes<'_> {
    type Output = Self;

    fn neg(self) -> Self {
        self.unary(Primitive::Neg)
    }
}
