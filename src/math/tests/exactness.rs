//! Special values, and results that must be exact.

use super::*;

fn assert_exact(op: Op, dtype: DType, x: f64, y: f64, expected: f64) {
    let expected = round(dtype, expected);
    for got in results(op, dtype, x, y) {
        let same = got.to_bits() == expected.to_bits() || (got.is_nan() && expected.is_nan());
        assert!(same, "{op:?}({x:e}, {y:e}) in {dtype:?}: {got:e} for {expected:e}");
    }
}

fn edges(dtype: DType) -> Vec<f64> {
    let (min_subnormal, min_normal, max) = match dtype {
        DType::F32 => (1.5e-45, f32::MIN_POSITIVE.into(), f32::MAX.into()),
        _ => (5e-324, f64::MIN_POSITIVE, f64::MAX),
    };
    let magnitudes = [
        0.0,
        min_subnormal,
        3.0 * min_subnormal,
        min_normal,
        0.5,
        1.0,
        2.0,
        3.0,
        2.5,
        1e10,
        max * 0.75,
        max,
        f64::INFINITY,
    ];
    // A NaN's payload must not leak into an exponent.
    let nans = [f64::NAN, f64::from_bits(u64::MAX)];
    magnitudes.into_iter().flat_map(|magnitude| [magnitude, -magnitude]).chain(nans).map(|x| round(dtype, x)).collect()
}

#[test]
fn special_values_follow_c() {
    for (dtype, op) in DTYPES.into_iter().flat_map(|dtype| covered().map(move |op| (dtype, op))) {
        let edges = edges(dtype);
        for &x in &edges {
            for &y in &edges[..if op.arity() == 2 { edges.len() } else { 1 }] {
                let expected = reference(op, dtype, x, y);
                let floor = floor(op, dtype, x).unwrap_or(-1.0);
                let special =
                    !expected.is_finite() || (floor < 0.0 && (x == 0.0 || x.is_infinite()) && expected.fract() == 0.0);
                if special || allowed_ulps(op) == 0.0 {
                    assert_exact(op, dtype, x, y, expected);
                    continue;
                }
                for got in results(op, dtype, x, y) {
                    let close = error_in_ulps(dtype, got, expected, 0.0) <= allowed_ulps(op)
                        && got.is_sign_negative() == expected.is_sign_negative();
                    assert!(close || (got - expected).abs() <= floor, "{op:?}({x:e}, {y:e}): {got:e} for {expected:e}");
                }
            }
        }
    }
}

#[test]
fn activations_vanish_at_minus_infinity() {
    for dtype in DTYPES {
        for op in [Op::Gelu, Op::Silu, Op::Sigmoid] {
            assert_eq!(results(op, dtype, f64::NEG_INFINITY, 0.0), [0.0; 2], "{op:?}");
        }
    }
}

#[test]
fn remainders_and_quotients_are_exact() {
    let points = std::env::var("SWEEP_POINTS").map_or(1000, |text| text.parse().unwrap());
    for dtype in DTYPES {
        let mut random = Random(2);
        for point in 0..points {
            let (x, y) = (random.argument(dtype), random.argument(dtype));
            // Nearly whole quotients are where a division rounds the wrong way.
            let x = if point % 2 == 0 { x } else { round(dtype, x.round() * y) };
            // Every third point moves toward the subnormals.
            let shift = if point % 3 > 0 {
                0
            } else if dtype == DType::F32 {
                -135
            } else {
                -1040
            };
            let [x, y] = [x, y].map(|operand| round(dtype, libm::scalbn(operand, shift)));
            for op in [Op::Fmod, Op::Mod, Op::FloorDiv, Op::TruncDiv] {
                assert_exact(op, dtype, x, y, reference(op, dtype, x, y));
            }
        }
    }
}

#[test]
fn whole_results_come_out_whole() {
    for dtype in DTYPES {
        let limit = if dtype == DType::F32 { 1 << 24 } else { 1u64 << 53 };
        for base in 2..60u64 {
            for exponent in 0..=limit.ilog(base) {
                assert_exact(Op::Pow, dtype, base as f64, exponent.into(), base.pow(exponent) as f64);
            }
        }
        for exponent in -149..128 {
            let power = libm::scalbn(1.0, exponent);
            assert_exact(Op::Exp2, dtype, exponent.into(), 0.0, power);
            assert_exact(Op::Log2, dtype, power, 0.0, exponent.into());
        }
        for exponent in -30..30 {
            assert_exact(Op::Log10, dtype, format!("1e{exponent}").parse().unwrap(), 0.0, exponent.into());
        }
        let mut factorial = 1.0;
        for n in 1..=if dtype == DType::F32 { 14 } else { 23 } {
            assert_exact(Op::Gamma, dtype, n.into(), 0.0, factorial);
            factorial *= f64::from(n);
        }
    }
}

#[test]
fn the_exp_of_a_non_positive_number_has_the_bits_of_exp() {
    let mut random = Random(11);
    for dtype in DTYPES {
        let lowest = if dtype == DType::F32 { -110.0 } else { -760.0 };
        let sweep = (0..=40_000).map(|step| lowest * f64::from(step) / 40_000.0);
        let ties = (0..1100).map(|n| (f64::from(n) + 0.5) * -std::f64::consts::LN_2);
        let others = (0..10_000).map(|_| -random.argument(dtype).abs());
        for x in sweep.chain(ties).chain(others).chain([0.0, -0.0, f64::NEG_INFINITY, f64::NAN]) {
            let [short, full] = [Op::ExpOfNonPositive, Op::Exp].map(|op| results(op, dtype, x, 0.0));
            assert_eq!(format!("{short:?}"), format!("{full:?}"), "{dtype:?} {x}");
        }
    }
}
