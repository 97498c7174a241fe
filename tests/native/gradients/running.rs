//! The gradients of running reductions, which are scans, against the same reductions written so that they are none.

use fastrand::Rng;
use nestling::internals::{Options, compile};

use super::random::{assert_close, assert_matches_finite_differences, assert_same_outputs};
use super::{assert_gradients, numbers, written_out};
use crate::schedule::open_sizes::{assert_agrees_at, opened};
use crate::schedule::random::seeds;
use crate::schedule::{OPTIONS, graph, reference, run, samples};
use crate::support::runner::statements_run;

const REDUCERS: [&str; 8] = ["sum", "mean", "max", "min", "prod", "var", "std", "logsumexp"];

/// `I` stands for the index of the scan. Few different values make ties and zeros.
fn program(seed: u64) -> String {
    let mut rng = Rng::with_seed(seed);
    let reducer = REDUCERS[seed as usize % REDUCERS.len()];
    let mut pick = |options: &[&'static str]| options[rng.usize(..options.len())];
    let value = pick(&["X[r, j]", "X[r, j] * W[0]", "X[r, ids[j]]", "(X[r, j - 1] if j > 0 else W[1])", "X[k, j]"]);
    let bound = pick(&["j <= I", "j < I", "j >= I", "j > I - 2", "j <= I + 3", "j <= I - 4"]);
    let mask = pick(&["", "", " and ids[j] != 1", " and k <= r"]);
    let rows = if value.contains('k') || mask.contains('k') { ", k < 3" } else { "" };
    let reduced = format!("{reducer}[j < N{rows}]({value}, where={bound}{mask})");
    let used = pick(&["Y[r, i]", "Y[r, i] * W[1]", "Y[r, i] if i > 2 else 0", "Y[r, i] if isfinite(Y[r, i]) else 0"]);
    let element = pick(&["@", "@", "(@ if r != 1 else 0)", "(@ if i % 3 != 1 else 0)"]).replace('@', &reduced);
    let (length, steps) = (pick(&["N", "N", "N - 1", "N + 2"]), pick(&["round(R * 2)", "R"]));
    format!(
        "size N = 9 from 1 to 40; input R: f64[3, N]; input W: f64[2]; input ids: i32[N] ~ uniform(0, 9)
        input place: i32[42] ~ {:?}
        X = {steps}
        Y[r < 3, i < {length}] = {element}
        Z[r < 3, i < {length}] = ({used}) * cos(f64(i + 5 * r))
        output dX, dW = grad(sum(Z), X, W)
        output second = grad(sum(sin(dX)) + sum(dW), X)",
        (0..42).collect::<Vec<_>>()
    )
    .replace("ids[j]]", "ids[j] % N]")
}

fn assert_alike(got: &[f64], expected: &[f64], context: &str) {
    let marked = |all: &[f64]| all.iter().map(|&x| if x.is_finite() { x } else { 1e300 }).collect::<Vec<_>>();
    assert_close(&marked(got), &marked(expected), 1e-9, context);
}

#[test]
fn scans_give_what_a_search_of_all_pairs_gives() {
    for seed in seeds(0..48) {
        let [source, search] =
            ["i", "place[i]"].map(|index| format!("# seed {seed}\n{}", program(seed).replace('I', index)));
        let ([scans, pairs], inputs) = ([&source, &search].map(|source| graph(source)), samples(&source));
        let outputs = run(&scans, &compile(&scans, &OPTIONS).unwrap(), &inputs);
        for (order, (got, expected)) in outputs.iter().zip(reference(&pairs, &inputs)).enumerate() {
            let (got, expected) = (numbers(&scans, got), numbers(&pairs, &expected));
            // Where a first derivative is not finite, a second one means nothing.
            if order < 2 || outputs[..2].iter().flat_map(|first| numbers(&scans, first)).all(f64::is_finite) {
                assert_alike(&got, &expected, &source);
            }
        }
    }
}

#[test]
fn they_match_finite_differences_and_can_be_pasted() {
    for reducer in REDUCERS {
        let source = format!(
            "input X: f64[7]; input W: f64[7]; top = 1; total = 2; sum_of_exps = 3
            Y[i < 7] = {reducer}[j](X[j] * W[j], where=j <= i + 1)
            output loss = sum(sin(grad(sum(Y * W), X)))
            output dX, dW = grad(loss, X, W)"
        );
        assert_matches_finite_differences(&source, &mut Rng::with_seed(0));
        assert!(!written_out(&source).contains("grad("));
        assert_same_outputs(&source, &written_out(&source));
    }
    let training = "input X: f32[5]\nvar W = X\nfor t < 3 {
          Y[i < 5] = max[j](W[j], where=j <= i) + X[i]
          W := W - 0.1 * grad(sum(Y * Y), W)
        }\noutput last = W";
    assert!(!written_out(training).contains("grad("));
    assert_same_outputs(training, &written_out(training));
}

#[test]
fn ties_share_and_a_nan_hides_no_earlier_result() {
    let input = "input X: f32[6] ~ [1, 1, 0, 2, nan, 3]; Y[i < 6] = max[j](X[j], where=j <= i)";
    assert_gradients(input, &[("sum(Y)", &[2.0, 1.0, 0.0, 1.0, 0.0, 0.0])]);
}

#[test]
fn far_apart_values_neither_overflow_nor_cancel() {
    let input = "input X: f32[4] ~ [-1000, 0, 1000, 0]; Y[i < 4] = logsumexp[j](X[j], where=j <= i)";
    assert_gradients(input, &[("sum(Y * [1, 2, 1e30, 0])", &[1.0, 2.0, f64::from(1e30_f32), 0.0])]);
    let input = "input X: f32[2] ~ [1000001, 1000002]; Y[i < 2] = var[j](X[j], where=j <= i, correction=0)";
    assert_gradients(input, &[("Y[1] * 0.3", &[-0.15_f32, 0.15].map(f64::from))]);
}

#[test]
fn second_derivatives_are_scans_too_at_any_size() {
    for reducer in REDUCERS {
        let source = format!(
            "size N = 4000 from 1 to 4000; input X: f32[N] ~ uniform(0.5, 1.5)
            Y[i < N] = {reducer}[j](X[j], where=j <= i + 1)
            output second = grad(sum(square(grad(sum(square(Y)), X))), X)"
        );
        let options = Options { strict: true, ..OPTIONS };
        let kernel = compile(&opened(&source).unwrap(), &options).unwrap();
        assert!(statements_run(&kernel.nest.run) < 200.0 * 4000.0, "{source}");
        for size in [2, 5, 17] {
            assert_agrees_at(&source, &kernel, &options, &[("N".into(), size)], i64::MAX);
        }
    }
}
