//! `grad`: its values at kinks and under conditions, the stages that it makes, and what it refuses.

mod random;
mod running;

use expect_test::expect_file;
use nestling::internals::inspect::with_gradients_written_out;
use nestling::internals::ir::{Graph, Op, Scalar, TensorId, TypeRule};
use nestling::internals::program::Program;
use nestling::internals::{Options, compile};

use crate::schedule::open_sizes::opened;
use crate::schedule::{OPTIONS, graph, reference, run, samples};
use crate::support::runner::statements_run;

fn written_out(source: &str) -> String {
    with_gradients_written_out(source, &Program::parse(source).unwrap(), &graph(source))
}

fn numbers(graph: &Graph, (tensor, bytes): &(TensorId, Vec<u8>)) -> Vec<f64> {
    let dtype = graph.tensors[tensor.0].dtype;
    (0..bytes.len() / dtype.bytes()).map(|at| Scalar::read(dtype, bytes, at).as_f64()).collect()
}

/// The last output, on which the kernel and the interpreter must agree.
fn last_output(source: &str) -> Vec<f64> {
    let (graph, inputs) = (graph(source), samples(source));
    let outputs = run(&graph, &compile(&graph, &OPTIONS).unwrap(), &inputs);
    let [got, expected] = [outputs, reference(&graph, &inputs)].map(|all| numbers(&graph, all.last().unwrap()));
    assert_eq!(got, expected, "{source}");
    got
}

fn assert_gradients(input: &str, cases: &[(&str, &[f64])]) {
    for (loss, expected) in cases {
        let source = format!("{input}\nloss = {loss}\noutput dX = grad(loss, X)");
        assert_eq!(last_output(&source), *expected, "{source}");
    }
}

#[test]
fn every_function_of_floats_has_a_derivative_but_the_gammas() {
    let takes_floats = |op: &&Op| matches!(op.rule(), TypeRule::Promote | TypeRule::Numeric | TypeRule::Float);
    let lacking = Op::ALL.iter().filter(takes_floats).filter(|op| op.derivative(op.arity() - 1).is_none());
    assert_eq!(lacking.collect::<Vec<_>>(), [&Op::ExpOfNonPositive, &Op::Gamma, &Op::Lgamma]);
}

#[test]
fn kinks_follow_pytorch() {
    assert_gradients(
        "input X: f32[4] ~ [-1, 0, 2, 2]",
        &[
            ("sum(relu(X))", &[0.0, 0.0, 1.0, 1.0]),
            ("sum(abs(X) + sign(X))", &[-1.0, 0.0, 1.0, 1.0]),
            ("sum(maximum(X, 0))", &[0.0, 0.5, 1.0, 1.0]),
            ("sum(clamp(X, 0, 2))", &[0.0, 1.0, 1.0, 1.0]),
            ("max(X)", &[0.0, 0.0, 0.5, 0.5]),
            ("prod(X)", &[0.0, -4.0, 0.0, 0.0]),
            ("std(X[2:])", &[0.0; 4]),
            ("sum(sqrt(relu(X[:2])))", &[0.0; 4]),
            ("sum(X * detach(X) + floor(X) + f32(i32(X)))", &[-1.0, 0.0, 2.0, 2.0]),
            ("sum(grad(prod(X), X))", &[4.0, 0.0, -2.0, -2.0]),
        ],
    );
}

#[test]
fn what_was_not_picked_gets_exactly_0() {
    assert_gradients(
        "input X: f32[4] ~ [nan, 0, 1, 4]; input M: bool[2, 4] ~ [[0, 0, 1, 1], [0, 0, 0, 1]]",
        &[
            ("sum(sqrt(X) if X > 0 else 0)", &[0.0, 0.0, 0.5, 0.25]),
            ("sum[i, j](log(X[j]), where=M[i, j])", &[0.0, 0.0, 1.0, 0.5]),
            ("sum[i < 2, k < 2](X[i + k] * X[i + k], where=i + k > 1)", &[0.0, 0.0, 2.0, 0.0]),
            ("sum(where(X > 0, sum(log(X)[:, None] * [1, 2], axis=1), 0))", &[0.0, 0.0, 3.0, 0.75]),
            ("mean(X, where=X > 9) if X[1] > 0 else X[3]", &[0.0, 0.0, 0.0, 1.0]),
        ],
    );
}

#[test]
fn a_def_can_differentiate_with_respect_to_its_locals() {
    let source = "input X: f32[2] ~ [1, 2]
        def slope(x) { a = x * 2; b = x * 2; result grad(sum(a * b * b) + max(x) - min(x), a) }
        output Y = slope(X)";
    assert_eq!(last_output(source), [4.0, 16.0]);
}

#[test]
fn a_model_is_trained_in_a_loop() {
    let source = "input X: f32[2] ~ [1, 2]
        var A = relu(sum(X[:, None] * X, axis=1) ** 2 / 9)
        output first = grad(sum(A), X)
        var W = zeros([2])
        for t < 3 {
          loss = sum((W - X) ** 2)
          W := W - 0.25 * grad(loss, W)
          A := A + W
        }
        output Y = W + 0 * A";
    assert_eq!(last_output(source), [0.875, 1.75]);
    assert!(!written_out(source).contains("grad("));
    random::assert_same_outputs(source, &written_out(source));
}

#[test]
fn later_calls_share_the_stages_of_earlier_ones() {
    let model = "input X: f32[4, 3]; input W: f32[3, 3]; input b: f32[3]; loss = sum(gelu(tanh(X @ W + b) @ W))";
    let count = |calls: &str| graph(&format!("{model}\n{calls}")).stages.len();
    assert_eq!(
        count("output dW = grad(loss, W); output db = grad(loss, b)"),
        count("output dW, db = grad(loss, W, b)")
    );
}

/// Searching all pairs would take a thousand times as long as the loss.
#[test]
fn a_gradient_takes_a_few_times_the_steps_of_its_loss() {
    for value in [
        "X[ids[i]]",
        "X[ids[i] // 2 + 7]",
        "sum[k < 3](X[clamp(i + k - 1, 0, 999)])",
        "sum[k < 3](X[2 * i + k], where=i < 498)",
        "X[(3 * i + 5) % 1000] * X[i // 4]",
        "X[i * i % 1000]",
        "X[i * M // 1000]",
        "X[(i + 3) % M] * X[i % 4 * (M // 4) + 1]",
        "sum[j](exp(X[j]), where=j <= i)",
        "sum[j](X[j] * X[7], where=j <= i)",
        "sum[j](X[ids[j]], where=j > i)",
        "max[j](X[j], where=j <= i)",
        "min[j](X[j], where=j >= i and ids[j] > 5)",
        "max[j](X[j], where=j <= i) if i > 2 else 0",
        "var[j](X[j], where=j <= i) if ids[i] > 2 else 0",
        "prod[j](X[j], where=j < i)",
        "var[j](X[j], where=j <= i + 1)",
        "std[j](X[j], where=j <= i)",
        "logsumexp[j](X[j], where=j <= i)",
        "mean[j](X[j] * X[j], where=ids[j] == i)",
        "max[j](X[j], where=ids[j] == i)",
        "var[j](X[j], where=ids[j] == i)",
    ] {
        let model = format!(
            "size M = 999 from 500 to 1000; input X: f32[1000]; input ids: i32[1000] ~ uniform(0, 1000)
            Y[i < 1000] = {value}; output loss = sum(Y * Y)"
        );
        let [alone, both] = [model.clone(), model + "\noutput dX = grad(loss, X)"].map(|source| {
            statements_run(&compile(&opened(&source).unwrap(), &Options { strict: true, ..OPTIONS }).unwrap().nest.run)
        });
        assert!(both < 20.0 * alone.max(1000.0), "{value}: {both} statements, and {alone} for the loss");
    }
}

/// Each case of the file is a program, `--------`, and that program with its gradients written out.
#[test]
fn stages_read_as_a_person_would_write_them() {
    const SEPARATOR: &str = "\n========\n";
    let cases = include_str!("stages.txt").split(SEPARATOR).map(|case| case.split("--------").next().unwrap());
    let shown = |source: &str| {
        let pasted = written_out(source);
        random::assert_same_outputs(source, &pasted);
        let new: Vec<&str> = pasted.lines().filter(|line| source.lines().all(|old| old != *line)).collect();
        format!("{source}--------\n{}\n", new.join("\n"))
    };
    expect_file!["stages.txt"].assert_eq(&cases.map(shown).collect::<Vec<_>>().join(SEPARATOR));
}
