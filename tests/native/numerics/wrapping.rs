//! Integer arithmetic that could wrap by accident is refused, and a cast makes it acceptable.

use nestling::internals::diagnostic::Kind;
use nestling::internals::ir::DType;

use super::{assert_refused, result, values};

const BYTES: &str = "input A: u8[2] ~ [200, 10]\ninput B: u8[2] ~ [100, 20]\ninput C: bool[2] ~ true\n";

#[test]
fn every_use_of_every_wrap_is_refused_and_has_both_fixes() {
    let uses = [
        "sum($)",
        "mean($)",
        "prod($)",
        "cumsum($, 0)",
        "($) @ i32(B)",
        "($) / 2",
        "($) // 2",
        "($) % 3",
        "B // maximum($, 1)",
        "($) >> 1",
        "($) * 0.5",
        "($) + i32(1)",
        "i64($)",
        "f16($)",
        "($) < B",
        "($) == 100_000",
        "abs($)",
        "sign($)",
        "relu($)",
        "minimum($, B)",
        "clamp($, 0, 100)",
        "max($)",
        "argmin($)",
        "sort($)",
        "argsort($)",
        "softmax($)",
        "cat([$, i32(B)])",
    ];
    for dtype in ["u8", "i8", "i16"] {
        let inputs = format!("input A: {dtype}[2]\ninput B: {dtype}[2]\n");
        for operation in ["A + B", "A - B", "A * B", "A ** 2", "A << 3", "-A", "square(A)"] {
            for used in uses {
                let program = |value: &str| format!("{inputs}output Y = {}", used.replace('$', value));
                assert_refused(&program(operation), Kind::Type, "can wrap around");
                super::graph(&program(&operation.replacen('A', "i32(A)", 1)));
                super::graph(&program(&format!("{dtype}({operation})")));
            }
        }
    }
}

#[test]
fn the_fixes_give_the_exact_number_or_the_wrapped_one() {
    let of = |value: &str| values(&format!("{BYTES}output Y = {value}"));
    assert_eq!(of("clamp(i32(A) + 100, 0, 255)"), [255.0, 110.0]);
    assert_eq!(of("clamp(u8(A + 100), 0, 255)"), [44.0, 110.0]);
    assert_eq!(of("abs(i16(A) - B)"), [100.0, 10.0]);
    assert_eq!(of("i32(C) + C >= 2"), [1.0, 1.0]);
    assert_eq!(of("i32(bool(C + C))"), [1.0, 1.0]);
    assert_eq!(values("output Y = max[i < 46342](i64(i) * i)"), [46341.0 * 46341.0]);
    assert_eq!(values("output Y = min[i < 46342](i32(i) * i)"), [46341.0 * 46341.0 - 2f64.powi(32)]);
}

#[test]
fn a_wrap_is_followed_wherever_its_value_goes() {
    for rest in [
        "D = A - B\noutput Y = sum(D)",
        "D[k] = A[k] + B[k]\noutput Y[k] = D[k] // 2",
        "output Y = f32(reshape(A * 2, [2, 1]).T[::-1])",
        "output Y = i32(255 - (A + B))",
        "output Y = i32(A << 4 | B)",
        "output Y = i32(A + B if C else A)",
        "output Y = i32(stack([A, A + B]))",
        "output Y = i32(einsum('i,j->ij', A, B))",
        "output Y = u8(A @ B)",
        "output Y = f32(u8(clamp(f32(A), 0, 15.5) + 1) * 16)",
        "output Y = f32(A @ i8(B))",
        "output Y[k] = arange(600)[A[k] + B[k]]",
        "output Y = embedding(arange(600), A + B)",
        "output Y[b < 600] = sum[k](1, where=A[k] + B[k] == b)",
        "def f(x) { t = x + x; result t }\noutput Y = f(A) > 0",
        "reducer r(x) { init s = 0, n = 0; step s = s + x, n = n + 1; result s / n }\noutput Y = r(A)",
        "reducer r(x) { init s = 0, m = 0; step s = s + x, m = max(m, s); result m }\noutput Y = r(A)",
        "reducer r(x) { init s = 0; step s = s + x }\noutput Y = r(A) // 2",
        // A `bf16` rounds 511 up to 512.
        "output Y = f32(i16(bf16(clamp(A * 3.0, 0, 511))) * 64)",
    ] {
        assert_refused(&format!("{BYTES}{rest}"), Kind::Type, "can wrap around");
    }
    for value in ["C + C + C >= 2", "sum(C + C)", "(C + C) * 0.5", "i32(C + C)", "(C + C) * C == 2"] {
        assert_refused(&format!("{BYTES}output Y = {value}"), Kind::Type, "two bools");
    }
}

#[test]
fn what_cannot_wrap_or_stays_narrow_is_accepted() {
    for (rest, expected) in [
        ("output Y = A + B", [44.0, 30.0]),
        ("output Y = A + B == 44", [1.0, 0.0]),
        ("output Y = f32(255 - A)", [55.0, 245.0]),
        ("output Y = f32((A + B) % 16)", [12.0, 14.0]),
        ("output Y = f32((A * B) & 15)", [0.0, 8.0]),
        ("output Y = ((A >> 1) + (B >> 1)) // 2", [75.0, 7.0]),
        ("output Y = ((A & 15) ** 2) // 2", [32.0, 50.0]),
        ("output Y = (abs(i16(A) - B) * 100) // 3", [3333.0, 333.0]),
        ("output Y = (i16(A) // B * 100) // 3", [66.0, 0.0]),
        ("H = A // 2\nT = H[::-1]\noutput Y = (H + T) // 2", [52.0, 52.0]),
        ("def half(x) { t = x // 2; result t }\noutput Y = (half(A) + half(B)) // 2", [75.0, 7.0]),
        ("output Y = (u8([200, 3]) + 55) // 2", [127.0, 29.0]),
        ("output Y[k] = (u8(k) + A[k] // 2) // 2", [50.0, 3.0]),
        ("output Y = (u8(sum(C)) * u8([100, 3])) // 2", [100.0, 3.0]),
        ("output Y = f32(stack([u8(C), u8(C)]) @ (A & 15))", [18.0, 18.0]),
        ("Q = i8(clamp(round(A * 0.02), -7, 7))\noutput Y = f32(Q * Q)", [16.0, 0.0]),
        ("F = clamp(f32(A), 0, 15)\noutput Y = f32(u8(F) * 16)", [240.0, 160.0]),
        ("output Y = (C + C) and C", [1.0, 1.0]),
    ] {
        assert_eq!(values(&format!("{BYTES}{rest}")), expected, "{rest}");
    }
}

#[test]
fn index_arithmetic_must_stay_in_i32_at_the_real_extents() {
    let program = |extent: i64, value: &str| {
        format!("def twice(x) {{ t = x; result 2 * t }}\ninput X: f32[{extent}]\noutput Y[i] = {value} + X[i]")
    };
    for (value, max_extent) in [
        ("i * i", 46_341),
        ("i ** 2", 46_341),
        ("(1 << i)", 31),
        ("2 ** i", 31),
        ("(2_147_483_640 + i)", 8),
        ("twice(i * 1_000_000)", 1074),
        ("(i if X[i] > 0 else 0) * i", 46_341),
        ("abs(i - 1) * i", 46_342),
    ] {
        super::graph(&program(max_extent, value));
        assert_refused(&program(max_extent + 1, value), Kind::Type, "can leave i32");
    }
    for value in
        ["i % (i + 1) * 2", "i // (i - 7) * 2", "(i ^ -5) * 2", "(i >> i) * 2", "gcd(i, 6) * 2", "i32(X[i]) * i"]
    {
        super::graph(&program(100_000, value));
    }
}

#[test]
fn a_weak_negative_power_is_a_float() {
    assert_eq!(result("output Y = 10 ** -3"), (DType::F32, vec![0.001f32.into()]));
    assert_eq!(result("output Y = f64(1) * 10 ** -3"), (DType::F64, vec![0.001]));
    assert_eq!(result("size N = 2\noutput Y = [2, -4] ** [-N, N]"), (DType::F32, vec![0.25, 16.0]));
    assert_eq!(result("output Y[i < 2] = 2 ** (-1 if i > 0 else 1)"), (DType::F32, vec![2.0, 0.5]));
    assert_eq!(result("output Y = 10 ** 3"), (DType::I64, vec![1000.0]));
    for value in ["A ** -1", "pow(i64(A), -2)", "C ** -1", "i32(A) ** [1, -1]"] {
        assert_refused(&format!("{BYTES}output Y = {value}"), Kind::Type, "negative power");
    }
}
