//! Element types, in one table of their names, sizes and kinds, and single values of them.

use std::fmt;

use half::{bf16, f16};

use super::Range;
use crate::support::decimal;

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Bool,
    Unsigned,
    Signed,
    /// With the bits of its significand, the implied one included.
    Float(u8),
}

macro_rules! dtypes {
    ($($dtype:ident $name:literal $bytes:literal $kind:expr;)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
        pub enum DType { $($dtype),* }

        static ROWS: &[(&str, usize, Kind)] = &[$(($name, $bytes, $kind)),*];

        impl DType {
            pub const ALL: [DType; [$($name),*].len()] = [$(DType::$dtype),*];
            pub fn name(self) -> &'static str { ROWS[self as usize].0 }
            pub fn bytes(self) -> usize { ROWS[self as usize].1 }
            fn kind(self) -> Kind { ROWS[self as usize].2 }
        }
    };
}

dtypes! {
    Bool "bool" 1 Kind::Bool;
    U8 "u8" 1 Kind::Unsigned;
    I8 "i8" 1 Kind::Signed;
    U16 "u16" 2 Kind::Unsigned;
    I16 "i16" 2 Kind::Signed;
    U32 "u32" 4 Kind::Unsigned;
    I32 "i32" 4 Kind::Signed;
    I64 "i64" 8 Kind::Signed;
    F16 "f16" 2 Kind::Float(11);
    BF16 "bf16" 2 Kind::Float(8);
    F32 "f32" 4 Kind::Float(24);
    F64 "f64" 8 Kind::Float(53);
}

impl DType {
    pub fn from_name(name: &str) -> Option<DType> {
        Self::ALL.into_iter().find(|dtype| dtype.name() == name)
    }

    pub fn is_float(self) -> bool {
        matches!(self.kind(), Kind::Float(_))
    }

    pub fn is_integer(self) -> bool {
        matches!(self.kind(), Kind::Unsigned | Kind::Signed)
    }

    /// Whether it is a float of 16 bits. Those are only stored: their arithmetic is done in `f32`.
    pub fn is_half(self) -> bool {
        self.is_float() && self.bytes() == 2
    }

    /// Ranks the categories of dtypes for promotion: bool is below the integers, and those are below the floats.
    pub fn category(self) -> u8 {
        if self.is_float() { 2 } else { self.is_integer().into() }
    }

    /// The dtype in which the two are combined: that of the higher category, or else the first that holds both.
    pub fn promote(self, other: DType) -> DType {
        if self.category() != other.category() {
            return if self.category() < other.category() { other } else { self };
        }
        let holds = |wide: DType, narrow: DType| {
            let is_enough = wide.range().covers(narrow.range()) && wide.bytes() > narrow.bytes();
            wide == narrow || wide.category() == narrow.category() && is_enough
        };
        Self::ALL.into_iter().find(|&wide| holds(wide, self) && holds(wide, other)).unwrap_or(self)
    }

    /// Pairs each float with one integer dtype of its width. [`Op::Bitcast`](super::Op::Bitcast) goes between the two.
    pub fn twin(self) -> DType {
        use DType::*;
        let pairs = [(F16, I16), (BF16, U16), (F32, I32), (F64, I64)];
        let twin = |(float, integer)| (self == float).then_some(integer).or((self == integer).then_some(float));
        pairs.into_iter().find_map(twin).unwrap_or(self)
    }

    /// It holds every whole number from 0 to this.
    pub fn counts_to(self) -> i64 {
        match self.kind() {
            Kind::Float(significand_bits) => 1 << significand_bits,
            _ => self.range().hi,
        }
    }

    /// The values of an integer dtype or of `bool`. Floats get the range of `i64`.
    pub fn range(self) -> Range {
        match self.kind() {
            Kind::Bool => Range::new(0, 1),
            Kind::Unsigned => Range::new(0, i64::MAX >> (self.unused_bits() - 1)),
            Kind::Signed => Range::new(i64::MIN >> self.unused_bits(), i64::MAX >> self.unused_bits()),
            Kind::Float(_) => Range::new(i64::MIN, i64::MAX),
        }
    }

    /// The NaN with the sign and the leading fraction of a NaN of the dtype `from`. A conversion would make it quiet.
    fn nan_like(self, from: DType, bits: u64) -> u64 {
        let [from_digits, digits] = [from, self].map(|dtype| dtype.counts_to().ilog2() - 1);
        let (sign, top) = (bits >> (8 * from.bytes() - 1) & 1, 8 * self.bytes() - 1);
        let exponent = ((1 << top) - 1) >> digits << digits;
        sign << top | exponent | bits << (64 - from_digits) >> (64 - digits)
    }

    /// How many of 64 bits a stored value leaves free.
    fn unused_bits(self) -> usize {
        64 - 8 * self.bytes()
    }
}

/// One value of a dtype. Equality is that of the bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Scalar {
    dtype: DType,
    /// An `i64`, or the bits of an `f64` that the dtype holds exactly.
    bits: u64,
}

impl Scalar {
    /// `value` cast to `dtype`.
    pub fn int(dtype: DType, value: i64) -> Scalar {
        let wrapped = match dtype.kind() {
            Kind::Bool => (value != 0).into(),
            Kind::Unsigned => value & dtype.range().hi,
            Kind::Signed => value << dtype.unused_bits() >> dtype.unused_bits(),
            Kind::Float(_) if dtype == DType::F64 => return Scalar::float(dtype, value as f64),
            // By way of `f64`, a large integer would be rounded twice.
            Kind::Float(_) => return Scalar::float(dtype, (value as f32).into()),
        };
        Scalar { dtype, bits: wrapped as u64 }
    }

    /// `value` cast to `dtype`.
    pub fn float(dtype: DType, value: f64) -> Scalar {
        let rounded = match dtype {
            DType::Bool => return Scalar::bool(value != 0.0),
            DType::F16 => f16::from_f32(round_to_odd(value)).to_f64(),
            DType::BF16 => bf16::from_f32(round_to_odd(value)).to_f32().into(),
            DType::F32 => (value as f32).into(),
            DType::F64 => value,
            _ => return Scalar::int(dtype, (value as i64).clamp(dtype.range().lo, dtype.range().hi)),
        };
        Scalar { dtype, bits: rounded.to_bits() }
    }

    pub fn bool(value: bool) -> Scalar {
        Scalar::int(DType::Bool, value.into())
    }

    pub fn dtype(self) -> DType {
        self.dtype
    }

    pub fn as_i64(self) -> i64 {
        if self.dtype.is_float() { self.as_f64() as i64 } else { self.bits as i64 }
    }

    pub fn as_f64(self) -> f64 {
        if self.dtype.is_float() { f64::from_bits(self.bits) } else { self.bits as i64 as f64 }
    }

    pub fn cast(self, to: DType) -> Scalar {
        if self.dtype.is_float() { Scalar::float(to, self.as_f64()) } else { Scalar::int(to, self.as_i64()) }
    }

    /// The value as memory holds it, in the low `dtype.bytes()` bytes.
    pub fn stored_bits(self) -> u64 {
        match self.dtype {
            dtype if self.as_f64().is_nan() => dtype.nan_like(DType::F64, self.bits),
            DType::F16 => f16::from_f32(self.as_f64() as f32).to_bits().into(),
            DType::BF16 => ((self.as_f64() as f32).to_bits() >> 16).into(),
            DType::F32 => (self.as_f64() as f32).to_bits().into(),
            _ => self.bits & (u64::MAX >> self.dtype.unused_bits()),
        }
    }

    /// Element `position` of little-endian `bytes`.
    pub fn read(dtype: DType, bytes: &[u8], position: usize) -> Scalar {
        let mut word = [0; 8];
        word[..dtype.bytes()].copy_from_slice(&bytes[position * dtype.bytes()..][..dtype.bytes()]);
        Scalar::from_bits(dtype, u64::from_le_bytes(word))
    }

    /// The inverse of [`Self::stored_bits`].
    pub fn from_bits(dtype: DType, bits: u64) -> Scalar {
        let value = match dtype {
            DType::F16 => f16::from_bits(bits as u16).to_f64(),
            DType::BF16 => f32::from_bits((bits as u32) << 16).into(),
            DType::F32 => f32::from_bits(bits as u32).into(),
            DType::F64 => f64::from_bits(bits),
            _ => return Scalar::int(dtype, bits as i64),
        };
        Scalar { dtype, bits: if value.is_nan() { DType::F64.nan_like(dtype, bits) } else { value.to_bits() } }
    }

    pub fn write(self, bytes: &mut [u8], position: usize) {
        let size = self.dtype.bytes();
        bytes[position * size..][..size].copy_from_slice(&self.stored_bits().to_le_bytes()[..size]);
    }
}

/// As the language writes it.
impl fmt::Display for Scalar {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self.dtype {
            DType::Bool => write!(out, "{}", self.as_i64() != 0),
            dtype if dtype.is_integer() => write!(out, "{}", self.as_i64()),
            dtype => out.write_str(&decimal::write(self.as_f64(), dtype != DType::F64)),
        }
    }
}

/// The `f32` next to `value` whose last bit is set, unless one is equal. Rounding that again to fewer digits gives what
/// rounding `value` would.
fn round_to_odd(value: f64) -> f32 {
    let nearest = value as f32;
    if f64::from(nearest) == value || !nearest.is_finite() {
        return nearest;
    }
    let toward_zero = nearest.to_bits() - u32::from(f64::from(nearest).abs() > value.abs());
    f32::from_bits(toward_zero | 1)
}
