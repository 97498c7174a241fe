//! An expression that is written twice has the same value both times, even with fused multiply-adds.

use nestling::internals::compile;

use super::{OPTIONS, graph, values};
use crate::support::runner::instructions;

const INPUTS: &str = "input A: f32[37]\ninput B: f32[37]\ninput P: f32[37] ~ A * B\ninput X: f32[9, 37]\n";

fn fuses(rest: &str) -> bool {
    let module = compile(&graph(&format!("{INPUTS}{rest}")), &OPTIONS).unwrap().module;
    instructions(&module).concat().iter().any(|name| name.contains("Relaxed") && name.to_lowercase().contains("madd"))
}

#[test]
fn a_product_has_one_value() {
    assert_eq!(values("def lift(z) = sqrt(z - min(z))\noutput Y = lift(f32([3, 7]) * 0.1)")[0], 0.0);
    for rest in [
        "output Y = max(X * 0.1 - max(X * 0.1, axis=1, keepdims=true), axis=1)",
        "output Y = max(A * B + B - max(A * B + B))",
        "output Y = max(A * B - max(B * A))",
        "output Y = max(A * A - max(A ** 2))",
        "M = max(X * 0.1, axis=1)\nT = X.T\noutput Y = max(T * 0.1 - M, axis=0)",
        "H = exp(A)\nM = max(exp(A) * B)\noutput Y = max(H * B - M)",
        "output Y = A * B - A * B",
        "m = max(A)\noutput Y = max(A * 0.1 - m * 0.1)",
        "output Y = -A * B + A * B",
        "output Y = X[0, :2] * [0.1, 0.3] - X[0, :2] * [0.1, 0.3]",
        "M = max(cumsum(A, 0) * 0.1)\noutput Y = max(cumsum(A, 0) * 0.1 - M)",
        "M = max(softmax(A) * 0.1)\noutput Y = max(softmax(A) * 0.1 - M)",
        "D = A * 0.1 + B\nJ = cat([B - 9, A])\noutput Y = max(A * 0.1 - max(J * 0.1))",
        "D[i, j] = A[i] * 0.1 - A[j] * 0.1\noutput Y[i] = D[i, i]",
        "output Y[i] = A[i] * B[i] - sum[j](A[j] * B[j], where=j == i)",
        "output Y[i] = A[i] * B[i] - P[i] if A[i] * B[i] >= P[i] else 1",
        "Q = A * B\noutput Y = Q - P",
        "def residue(a, b, p) { q = a * b; result q - p }\noutput Y = max[i](abs(residue(A[i], B[i], P[i])))",
        "def residue(a, b, p) { q = a * b if a < 2 else 0; result q - p }\noutput Y = max[i](abs(residue(A[i], B[i], P[i])))",
        "reducer r(a, b, p) { init q = 0.0; step q = a * b; step q = q - p }\noutput Y = r(A, B, P)",
    ] {
        assert!(values(&format!("{INPUTS}{rest}")).iter().all(|&value| value == 0.0), "{rest}");
    }
}

#[test]
fn a_product_that_is_only_added_still_fuses() {
    for rest in [
        "output Y = A * B + P",
        "output Y = X @ X.T",
        "N = sum(X * X, axis=1)\noutput Y = N[:, None] + X @ X.T",
        "output Y[i < 35] = 0.25 * A[i] + B[i] + 0.25 * A[i + 2]",
        "output Y[i] = sum[k < 3]((A[i + k] * B[k] if i + k < 37 else 0)) + P[i]",
    ] {
        assert!(fuses(rest), "{rest}");
    }
    assert!(!fuses("output Y = A * B + P\noutput Z = A * B"));
}

#[test]
fn a_reduction_that_is_written_twice_is_one_stage() {
    let stages = |rest: &str| -> Vec<String> {
        graph(&format!("{INPUTS}input ids: i32[5]\n{rest}")).stages.into_iter().map(|stage| stage.name).collect()
    };
    assert_eq!(stages("output Y = relu(X) @ X.T - max(relu(X) @ X.T)"), ["Y.lhs", "Y.1", "Y.2", "Y"]);
    assert_eq!(stages("output Y[j] = sum[k](X[ids[k], j]) - max[l](sum[k](X[ids[k], l]))").len(), 3);
    assert_eq!(stages("output Y = sum(A) - sum(B)"), ["Y.1", "Y.2", "Y"]);
    assert_eq!(stages("output Y = sum(A) - sum(A)\nschedule Y.2 {}"), ["Y.1", "Y.2", "Y"]);
}
