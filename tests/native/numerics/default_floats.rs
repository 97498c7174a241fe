//! A float that is `f32` only by default never lowers the precision of an `f64` computation.

use std::f64::consts::PI;

use nestling::internals::diagnostic::Kind;
use nestling::internals::ir::DType;

use super::{assert_close, assert_refused, result, values};

const INPUTS: &str =
    "input x: f64[3] ~ [1, 2, 3]\ninput T: i32[3] ~ [1, 2, 4]\ninput y: f32[3] ~ 1\nc = [0.1, 0.2, 0.3]\n";

#[test]
fn a_fourier_transform_in_f64_is_as_accurate_as_f64() {
    let source = "size N = 200\ninput x: f64[N] ~ arange(N) % 7 + 1
        output Y[k < N] = 1000 + sum[n](x[n] * cos(2 * pi * k * n / N))";
    let term = |k: i32, n: i32| f64::from(n % 7 + 1) * (2.0 * PI * f64::from(k * n) / 200.0).cos();
    let expected: Vec<f64> = (0..200).map(|k| 1000.0 + (0..200).map(|n| term(k, n)).sum::<f64>()).collect();
    assert_close(&values(source), &expected, 1e-12, "the transform");
}

#[test]
fn what_meets_an_f64_in_its_own_definition_is_computed_in_f64() {
    let sevenths = [1.0 / 7.0, 2.0 / 7.0, 4.0 / 7.0];
    for (rest, expected) in [
        ("output Y = f64(T / 7)", sevenths),
        ("output Y = x * 0 + T / 7", sevenths),
        ("output Y = (T / 7)[::-1][::-1] if x > 0 else x", sevenths),
        ("output Y = clamp(T / 7, -x, x)", sevenths),
        ("output Y = cat([T[:2] / 7, x[:1] * 4 / 7])", sevenths),
        ("output Y = f64(max(stack([T / 7, T / 9]), axis=0))", sevenths),
        ("output Y = (T / 7)[:, None] @ x[:1]", sevenths),
        ("output Y[i] = f64(sum[j](1 / 7 + 0 * T[j], where=j == 0) * T[i])", sevenths),
        ("def seventh(n) = n / 7\noutput Y = f64(seventh(T)) + 0 * (y * seventh(T))", sevenths),
        ("reducer r(v) { init s = 0.0; step s = s + v / 7 }\noutput Y = f64(r(T[:, None], axis=1))", sevenths),
        ("output Y = x * sqrt(T)", [1.0, 2.0 * 2f64.sqrt(), 6.0]),
        ("output Y[i] = x[i] * c[i]", [0.1, 0.4, 0.9]),
        ("output Y = x * c[::-1]", [0.3, 0.4, 0.3]),
        ("output Y = x * sum(c)", [0.6, 1.2, 1.8]),
        ("output Y = x * full([3], 0.1)", [0.1, 0.2, 0.3]),
        ("output Y[i] = x[i] * sum[j < 3](0.1 if j > 0 else 0)", [0.2, 0.4, 0.6]),
        ("output Y = x * mean(u8(T))", [7.0 / 3.0, 14.0 / 3.0, 7.0]),
        (
            "reducer r(v) { init t = 0.0, w = 1.0; step t = t + v * w, w = w * 0.9; result t }\noutput Y = x * r(x)",
            [5.23, 10.46, 15.69],
        ),
        ("output Y = f64(cumsum(T * 0.1, 0))", [0.1, 0.3, 0.7]),
        ("output Y = f64(softmax(log(T)))", sevenths),
        ("output Y = f64(x / 10 == (T * 0 + arange(3) + 1) / 10)", [1.0; 3]),
    ] {
        let (dtype, found) = result(&format!("{INPUTS}{rest}"));
        assert_eq!(dtype, DType::F64, "{rest}");
        assert_close(&found, &expected, 1e-14, rest);
    }
}

#[test]
fn a_float_with_an_explicit_dtype_stays_as_it_is() {
    let sevenths = [1f32 / 7.0, 2.0 / 7.0, 4.0 / 7.0].map(f64::from).to_vec();
    for (rest, dtype) in [
        ("output Y = T / 7", DType::F32),
        ("output Y = T / 7 if x > T * 0.1 else 0", DType::F32),
        ("output Y = f64(f32(T / 7))", DType::F64),
        ("output Y = f64(T / 7 * y)", DType::F64),
        ("w = f32(T / 7)\noutput Y = f64(w)", DType::F64),
        ("w = full([3], 1.0) * T / 7\noutput Y = f64(w)", DType::F64),
        ("z = zeros([3])\nw = z + T / 7\noutput Y = f64(w)", DType::F64),
    ] {
        assert_eq!(result(&format!("{INPUTS}{rest}")), (dtype, sevenths.clone()), "{rest}");
    }
}

#[test]
fn a_named_default_float_is_refused_where_it_meets_an_f64() {
    for rest in [
        "w[i < 3] = cos(i * 0.1)\noutput Y = x * w",
        "w = T / 7\noutput Y = f64(w)",
        "w = T / 7\nv = sum(w * 2)\noutput Y = x + v",
        "w = c[1]\noutput Y = x < w",
        "output w = c\noutput Y = x @ w",
        "def f(n) { w = n / 7; result x * w }\noutput Y = f(T)",
    ] {
        let error = assert_refused(&format!("{INPUTS}{rest}"), Kind::Type, "only the precision of f32");
        assert!(error.hint.as_ref().is_some_and(|hint| hint.contains("f64(...)") && hint.contains("f32(...)")));
    }
}
