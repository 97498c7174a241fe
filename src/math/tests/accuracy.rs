//! Measures the errors of each function on many arguments, and prints the figures of docs/accuracy.md.

use std::f64::consts::FRAC_PI_2;
use std::{env, fs};

use super::*;

/// The largest errors seen for one function.
struct MaxErrors {
    op: Op,
    dtype: DType,
    ulps: f64,
    /// Among the results that needed the absolute floor.
    absolute: f64,
}

impl MaxErrors {
    fn new(op: Op, dtype: DType) -> Self {
        MaxErrors { op, dtype, ulps: 0.0, absolute: 0.0 }
    }

    fn check(&mut self, x: f64, y: f64, expected: f64, dropped: f64) {
        let MaxErrors { op, dtype, .. } = *self;
        for got in results(op, dtype, x, y) {
            let ulps = error_in_ulps(dtype, got, expected, dropped);
            let allowed = floor(op, dtype, x);
            if allowed.is_some_and(|allowed| (got - expected).abs() <= allowed) {
                if ulps > allowed_ulps(op) {
                    self.absolute = self.absolute.max((got - expected).abs());
                }
                continue;
            }
            assert!(
                ulps <= allowed_ulps(op),
                "{op:?}({x:e}, {y:e}) in {dtype:?}: {got:e} for {expected:e}, {ulps} ulps"
            );
            self.ulps = self.ulps.max(ulps);
        }
    }

    fn print(&self) {
        println!(
            "{} {}: {:.2} ulps, {:.1e} under the floor",
            self.dtype.name(),
            self.op.name(),
            self.ulps,
            self.absolute
        );
    }
}

fn approximate() -> impl Iterator<Item = Op> {
    covered().filter(|&op| allowed_ulps(op) > 0.0)
}

#[test]
fn f32_is_within_the_contract() {
    let points = env::var("SWEEP_POINTS").map_or(1500, |text| text.parse().unwrap());
    for op in approximate() {
        let (mut random, mut errors) = (Random(1), MaxErrors::new(op, DType::F32));
        for _ in 0..points {
            let (x, y) = (random.argument(DType::F32), random.argument(DType::F32));
            errors.check(x, y, reference(op, DType::F32, x, y), 0.0);
        }
        errors.print();
    }
}

#[test]
fn f64_is_within_the_contract() {
    let text = env::var("SWEEP_REFERENCE").map(|path| fs::read_to_string(path).unwrap());
    let text = text.as_deref().unwrap_or(include_str!("reference.txt"));
    let float = |hex| f64::from_bits(u64::from_str_radix(hex, 16).unwrap());
    for op in approximate() {
        let mut errors = MaxErrors::new(op, DType::F64);
        for line in text.lines().filter_map(|line| line.strip_prefix(op.name())?.strip_prefix(' ')) {
            let words: Vec<&str> = line.split(' ').collect();
            let last = op.arity() - 1;
            errors.check(float(words[0]), float(words[last]), float(words[last + 1]), words[last + 2].parse().unwrap());
        }
        assert!(
            errors.ulps > 0.0,
            "no reference points for {op:?}: add a row at the end of FUNCTIONS in scripts/math/reference.py, and run \
             `python3 scripts/math/reference.py 100 > src/math/tests/reference.txt`"
        );
        errors.print();
    }
}

#[test]
fn angles_that_nearly_cancel_keep_their_digits() {
    for dtype in DTYPES {
        let mut random = Random(1);
        let right_angles = (1..4200).map(|quarter| f64::from(quarter) * FRAC_PI_2);
        // Every exponent takes other digits of 2 / pi.
        let magnitudes =
            (0..if dtype == DType::F32 { 127 } else { 1023 }).map(|e| libm::scalbn(1.5 + random.signed() / 2.0, e));
        let mut errors = MaxErrors::new(Op::Tan, dtype);
        for x in right_angles.chain(magnitudes).map(|x| round(dtype, x)) {
            errors.check(x, 0.0, libm::tan(x), 0.0);
        }
    }
}

#[test]
fn the_tail_of_gelu_is_good_enough_for_f16() {
    for bits in 0xb800..0xc900u16 {
        let x = Scalar::read(DType::F16, &bits.to_le_bytes(), 0).as_f64();
        let expected = Scalar::float(DType::F16, reference(Op::Gelu, DType::F32, x, 0.0)).stored_bits();
        for got in results(Op::Gelu, DType::F32, x, 0.0) {
            assert!(Scalar::float(DType::F16, got).stored_bits().abs_diff(expected) <= 1, "gelu({x}) is {got}");
        }
    }
}
