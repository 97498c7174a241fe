//! Element types and single values.

use std::fmt;

use half::f16;

use super::Range;
use crate::support::decimal;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum DType {
    Bool,
    U8,
    I8,
    I16,
    I32,
    I64,
    F16,
    F32,
    F64,
}

impl DType {
    pub const ALL: [DType; 9] = {
        use DType::*;
        [Bool, U8, I8, I16, I32, I64, F16, F32, F64]
    };

    pub fn name(self) -> &'static str {
        ["bool", "u8", "i8", "i16", "i32", "i64", "f16", "f32", "f64"][self as usize]
    }

    pub fn from_name(name: &str) -> Option<DType> {
        Self::ALL.into_iter().find(|dtype| dtype.name() == name)
    }

    pub fn bytes(self) -> usize {
        [1, 1, 1, 2, 4, 8, 2, 4, 8][self as usize]
    }

    pub fn is_float(self) -> bool {
        self >= DType::F16
    }

    pub fn is_integer(self) -> bool {
        self != DType::Bool && !self.is_float()
    }

    /// It holds every whole number from 0 to this.
    pub fn counts_to(self) -> i64 {
        match self {
            DType::F16 => 1 << 11,
            DType::F32 => 1 << 24,
            DType::F64 => 1 << 53,
            _ => self.range().hi,
        }
    }

    /// The values of an integer dtype or of `bool`. Floats get the range of `i64`.
    pub fn range(self) -> Range {
        match self {
            DType::Bool => Range::new(0, 1),
            DType::U8 => Range::new(0, 255),
            DType::I8 => Range::new(-128, 127),
            DType::I16 => Range::new(i16::MIN.into(), i16::MAX.into()),
            DType::I32 => Range::new(i32::MIN.into(), i32::MAX.into()),
            _ => Range::new(i64::MIN, i64::MAX),
        }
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
        let wrapped = match dtype {
            DType::Bool => (value != 0).into(),
            DType::U8 => (value as u8).into(),
            DType::I8 => (value as i8).into(),
            DType::I16 => (value as i16).into(),
            DType::I32 => (value as i32).into(),
            DType::I64 => value,
            DType::F16 | DType::F32 => return Scalar::float(dtype, (value as f32).into()),
            DType::F64 => return Scalar::float(dtype, value as f64),
        };
        Scalar { dtype, bits: wrapped as u64 }
    }

    /// `value` cast to `dtype`.
    pub fn float(dtype: DType, value: f64) -> Scalar {
        let rounded = match dtype {
            DType::Bool => return Scalar::bool(value != 0.0),
            DType::F16 => round_to_half(value).to_f64(),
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
            DType::F16 => f16::from_f32(self.as_f64() as f32).to_bits().into(),
            DType::F32 => (self.as_f64() as f32).to_bits().into(),
            _ => self.bits & (u64::MAX >> (64 - 8 * self.dtype.bytes())),
        }
    }

    /// Element `position` of little-endian `bytes`.
    pub fn read(dtype: DType, bytes: &[u8], position: usize) -> Scalar {
        let mut word = [0; 8];
        word[..dtype.bytes()].copy_from_slice(&bytes[position * dtype.bytes()..][..dtype.bytes()]);
        let bits = u64::from_le_bytes(word);
        match dtype {
            DType::F16 => Scalar::float(dtype, f16::from_bits(bits as u16).to_f64()),
            DType::F32 => Scalar::float(dtype, f32::from_bits(bits as u32).into()),
            DType::F64 => Scalar { dtype, bits },
            _ => Scalar::int(dtype, bits as i64),
        }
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

/// `f16::from_f64` drops the low half of the fraction before it rounds, so go through an `f32` rounded to odd.
fn round_to_half(value: f64) -> f16 {
    let nearest = value as f32;
    if f64::from(nearest) == value || !nearest.is_finite() {
        return f16::from_f32(nearest);
    }
    let toward_zero = nearest.to_bits() - u32::from(f64::from(nearest).abs() > value.abs());
    f16::from_f32(f32::from_bits(toward_zero | 1))
}
