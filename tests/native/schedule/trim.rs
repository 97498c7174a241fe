//! The directive `trim`: that it saves the work, and that every infinity and NaN still shows where it did.

use nestling::internals::ir::{DType, Scalar};
use nestling::internals::{Options, compile};

use super::masks::work;
use super::{OPTIONS, assert_agrees, graph, reference, run, samples};

/// Puts each special value in some places of each float input, and holds the kernel to the interpreter.
fn assert_keeps_special_values(source: &str, options: &Options) {
    let (graph, clean) = (graph(source), samples(source));
    let kernel = compile(&graph, options).unwrap_or_else(|error| panic!("{}", error.render(source)));
    let mut cases = vec![clean.clone()];
    for (input, (tensor, bytes)) in clean.iter().enumerate() {
        let count = bytes.len() / 4;
        let specials =
            [(f64::NAN, count - 1), (f64::INFINITY, count / 2), (f64::NEG_INFINITY, 0), (f64::NAN, count / 3)];
        for (value, at) in specials.into_iter().filter(|_| graph.tensors[tensor.0].dtype == DType::F32) {
            cases.push(clean.clone());
            Scalar::float(DType::F32, value).write(&mut cases.last_mut().unwrap()[input].1, at);
        }
    }
    for inputs in cases {
        let (got, expected) = (run(&graph, &kernel, &inputs), reference(&graph, &inputs));
        for at in 0..got[0].1.len() / 4 {
            let [a, b] = [&got, &expected].map(|outputs| Scalar::read(DType::F32, &outputs[0].1, at).as_f64());
            let is_close = b.is_finite() && (a - b).abs() < 1e-4;
            assert!(is_close || a == b || a.is_nan() && b.is_nan(), "element {at}: {a}, not {b}\n{source}");
        }
    }
}

fn attention(length: i64, condition: &str, n: i64) -> String {
    format!(
        "input X: f32[{length}, {length}]\ninput V: f32[{length}, 4]\ninput n: i32 ~ {n}
keep[i < {length}, j < {length}] = {condition}
S[i, j] = X[i, j] if keep[i, j] else -inf
M[i] = max[j](S[i, j])
E[i, j] = exp(S[i, j] - M[i])
Z[i] = sum[j](E[i, j])
P[i, j] = E[i, j] / Z[i]
output Y[i, d] = sum[j](P[i, j] * V[j, d])
schedule Y {{ trim(j, F); split(i, io, ii, 3); reorder(j, ii, d); unroll(ii); vectorize(d) }}
schedule P {{ inline() }}\nschedule S {{ inline() }}\nschedule keep {{ inline() }}\nschedule F {{}}
schedule Z {{ trim(j); vectorize(j, 4) }}\nschedule E {{ trim(j); vectorize(j, 4) }}\nschedule M {{ trim(j) }}"
    )
}

#[test]
fn trimmed_attention_keeps_empty_rows_infinities_and_nans() {
    let conditions = [
        ("j <= i", 0),
        ("j < i - 2", 0),
        ("j > i + 3", 0),
        ("i - 4 < j <= i", 0),
        ("j < n", 5),
        ("j < n", -3),
        ("j >= n", 40),
    ];
    for (turn, (condition, n)) in conditions.into_iter().enumerate() {
        assert_keeps_special_values(&attention(14, condition, n), &Options { strict: turn % 2 == 1, ..OPTIONS });
    }
}

#[test]
fn trimmed_attention_takes_half_the_steps() {
    // The counter takes `data` for the value of `F`. The map `E` has its 64 * 64 elements either way.
    let [trimmed, whole] = [0, 1].map(|data| work(&attention(64, "j <= i", 0), data).all as f64 / (64.0 * 64.0));
    assert!(trimmed < 1.0 + 6.0 * 0.58 && whole > trimmed + 4.0 * 0.42, "{trimmed} {whole}");
}

#[test]
fn every_spelling_of_a_triangle_is_trimmed() {
    for (dtype, term, tests) in [
        ("f32", "A[i, k] * B[k, j] if k <= i else 0", ""),
        ("f32", "where(k < i, 0, A[i, k] * B[k, j])", ""),
        ("f32", "(A[i, k] if k >= i else 0) * B[k, j]", ", F"),
        ("f32", "A[i, k] * B[k, j] * (k <= i)", ", F, G"),
        ("f32", "(2 * k > 2 * i) * A[i, k] * B[k, j]", ", F, G"),
        ("i32", "A[i, k] * B[k, j] * (k <= i)", ""),
    ] {
        let source = format!(
            "input A: {dtype}[24, 24]\ninput B: {dtype}[24, 4]\noutput Y[i, j] = f32(sum[k]({term}))
schedule Y {{ trim(k{tests}); split(i, io, ii, 2); reorder(k, ii, j); unroll(ii); vectorize(j) }}"
        );
        assert_keeps_special_values(&source, &OPTIONS);
        assert!(work(&source, 0).all < 24 * 24 * 4 * 6 / 10 + 24 * 28 * i64::from(!tests.is_empty()), "{source}");
    }
}

#[test]
fn a_conditional_in_a_sum_can_become_a_scan() {
    let source = "input X: f32[40]\noutput Y[i < 40] = sum[j](X[j] if j <= i else 0)\nschedule Y { trim(j); scan(i) }";
    assert_agrees(source, &OPTIONS);
    assert_eq!(work(source, 0).all, 40);
}

#[test]
fn what_may_change_a_result_is_not_trimmed() {
    for (value, refusal) in [
        ("sum[k](A[i, k] if k <= i else 1)", "no condition on k"),
        ("sum[k](exp(A[i, k] + (0 if k <= i else -inf)))", "no condition on k"),
        ("sum[k](exp(A[i, k]) * (k <= i))", "no condition on k"),
        ("sum[k](J[J[k]] * (k <= i) + 0 * i32(A[i, k]))", "no condition on k"),
        ("max[k](A[i, k] if k <= i else 5, where=k % 2 == 0)", "no condition on k"),
        ("sum[k](A[i, k] * (k <= i))", "must test 1 of the reads"),
    ] {
        let source = format!("input A: f32[8, 8]\ninput J: i32[8]\noutput Y[i] = {value}\nschedule Y {{ trim(k) }}");
        assert!(compile(&graph(&source), &OPTIONS).unwrap_err().message.contains(refusal), "{value}");
    }
}

#[test]
fn the_automatic_schedule_trims_triangles_and_leaves_borders_alone() {
    let inputs = "input A: f32[64, 64]\ninput B: f32[64, 16]\n";
    for (definitions, is_trimmed) in [
        ("S[i, j] = A[i, j] if j <= i else -inf\noutput Y = softmax(S) @ B", true),
        ("L[i, k] = A[i, k] if k <= i else 0\noutput Y = L @ B", true),
        ("output Y[i, j] = sum[k](A[i, k] * B[k, j] if k > i else 0)", true),
        ("output Y[i, j] = sum[k](A[i, k] * (B[k - 1, j] if k > 0 else 0))", false),
    ] {
        let source = format!("{inputs}{definitions}");
        let schedule = compile(&graph(&source), &OPTIONS).unwrap().schedule.to_string();
        assert_eq!(schedule.contains("trim("), is_trimmed, "{source}\n{schedule}");
        assert_agrees(&source, &OPTIONS);
    }
}

#[test]
fn the_automatic_schedule_keeps_tiles_short_along_a_bound_that_moves() {
    let schedule = |source: &str| compile(&graph(source), &OPTIONS).unwrap().schedule.to_string();
    let lengths = "input X: f32[32, 200, 96]\ninput n: i32[32]\noutput Y[b, d] = sum[t](X[b, t, d], where=t < n[b])";
    assert!(!schedule(lengths).contains("unroll(b"), "{}", schedule(lengths));
    let diagonal = "input X: f32[128, 128]\noutput Y[i, j] = exp(X[i, j]) if j <= i else 0";
    assert!(work(diagonal, 0).tested <= 128 * 32, "{}", schedule(diagonal));
}
