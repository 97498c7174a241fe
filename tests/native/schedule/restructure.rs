//! The directives that make and remove stages: the values that they must keep, and when they are chosen.

use fastrand::Rng;
use nestling::internals::ir::Scalar;
use nestling::internals::{Machine, Options, compile, interpret};

use super::random::seeds;
use super::{OPTIONS, assert_agrees, directives, graph, reference, run, samples};
use crate::support::runner;

/// The restructuring directives of the automatic schedule, whose kernel must be right, pasted or not.
fn chosen(source: &str) -> String {
    assert_agrees(source, &OPTIONS);
    let kernel = compile(&graph(source), &OPTIONS).unwrap();
    let pasted = graph(&format!("{source}\n{}", kernel.schedule));
    assert!(compile(&pasted, &OPTIONS).unwrap().module.bytes == kernel.module.bytes, "{source}");
    compile(&pasted, &Options { machine: Machine::portable(false), ..OPTIONS }).unwrap();
    let steps = kernel.schedule.steps().filter(|(_, step)| step.directive.restructures());
    steps.map(|(_, step)| step.directive.to_string()).collect::<Vec<_>>().join("; ")
}

fn assert_choices(inputs: &str, cases: &[(&str, &str)]) {
    for (definitions, wanted) in cases {
        assert_eq!(chosen(&format!("{inputs}\n{definitions}")), *wanted, "{definitions}");
    }
}

const MATRICES: &str = "input A: f32[32, 32]; input B: f32[32, 32]; input v: f32[32]; fixed input W: f32[32, 32]";

#[test]
fn costly_operands_leave_the_loops_that_they_do_not_depend_on() {
    assert_choices(
        MATRICES,
        &[
            ("output Y[t, o] = sum[i](gelu(A[t, i]) * B[o, i])", "precompute(Y_pre, t, i)"),
            ("output Y[i, j] = sum[n]((A[n, i] / v[i]) * (A[n, j] / v[j]))", "precompute(Y_pre, n, j)"),
            ("output Y[t, k < 32] = sum[n](A[t, n] * cos(0.1 * k * n))", "precompute(Y_pre, k, n)"),
            ("output Y[y < 25, x < 25] = sum[r < 8, s < 8](exp(A[y + r, x + s]) * B[r, s])", "precompute(Y_pre, y, x)"),
            ("output Y[h < 20, y, x] = A[y, x] * sin(v[x]) + h", "precompute(Y_pre, x)"),
            ("output Y = A @ B", ""),
            ("output Y[t < 4, o < 4] = sum[i](gelu(A[t, i]) * B[o, i])", ""),
        ],
    );
}

#[test]
fn products_are_contracted_in_the_cheapest_order() {
    assert_choices(
        MATRICES,
        &[
            ("output Y[i] = sum[j, k](A[i, j] * B[j, k] * v[k])", "contract(Y_part, k)"),
            ("output Y[k] = sum[i, j](v[i] * A[i, j] * B[j, k])", "contract(Y_part, i)"),
            (r#"output Y = einsum("ij,jk,kl,l->i", A, B, A, v)"#, "contract(Y_part, r2); contract(Y_part2, r1)"),
            ("output Y[i, j] = sum[k](A[i, k] * B[k, j] * v[j])", "contract(Y_part, k); absorb(Y_part)"),
            ("output Y[y < 26, x < 26] = sum[r < 7, s < 7](v[r] * v[s] * A[y + r, x + s])", "contract(Y_part, r)"),
            ("output Y[y < 26, x < 26] = max[r < 7, s < 7](A[y + r, x + s])", "contract(Y_part, r)"),
            ("output Y[y < 26, x < 26] = sum[r < 7, s < 7](B[r, s] * A[y + r, x + s])", ""),
        ],
    );
}

#[test]
fn a_result_is_not_stored_just_to_be_copied() {
    assert_choices(
        MATRICES,
        &[
            ("output Y = A @ B @ A", "absorb(Y.2)"),
            ("H = A @ B; Z = H + v; output Y = relu(Z)", "absorb(Z); absorb(H)"),
            ("H = A @ B; output Y = H.T", "absorb(H)"),
            ("output Y = reshape(A @ B, [32, 2, 16])", "absorb(Y.1)"),
            ("H = A @ B; output Y = H; output Z = H * 2", ""),
            ("H = A @ B; output Y = H[:, :, None] * v", ""),
            ("H = W @ W; output Y = H + A", ""),
            ("H = A @ B; output Y = H; schedule H { vectorize(i1) }", ""),
            ("output Y = A @ B @ A; schedule Y.2 { vectorize(i1) }", ""),
        ],
    );
}

fn first_result(source: &str) -> Scalar {
    let (graph, inputs) = (graph(source), samples(source));
    let outputs = run(&graph, &compile(&graph, &OPTIONS).unwrap(), &inputs);
    assert_eq!(outputs, reference(&graph, &inputs), "{source}");
    Scalar::read(graph.tensors[outputs[0].0.0].dtype, &outputs[0].1, 0)
}

#[test]
fn contraction_keeps_wraps_roundings_and_empty_sums() {
    let contracted =
        |inputs: &str, sum: &str| first_result(&format!("{inputs}\noutput Y = {sum}\nschedule Y {{ contract(P, k) }}"));
    // Each product wraps to 0 in 32 bits, and is then summed in 64.
    let large = "input a: i32[2] ~ 65536; input b: i32[3] ~ 65536";
    assert_eq!(contracted(large, "sum[j, k](a[j] * b[k])").as_i64(), 0);
    assert_eq!(contracted(large, "sum[j, k](i64(a[j]) * b[k])").as_i64(), 6 << 32);
    // 63 * 65 = 4095, which is 4096 in `f16`.
    let halves = "input a: f16[1] ~ 63; input b: f16[3] ~ 65";
    assert_eq!(contracted(halves, "sum[j, k](a[j] * b[k])").as_f64(), 12288.0);
    let infinite = "input a: f32[2] ~ inf; input b: f32[0]";
    assert_eq!(contracted(infinite, "sum[j, k](a[j] * b[k])").as_f64(), 0.0);
    let zeros = "input a: f32 ~ -1; input b: f32[3] ~ 0";
    assert!(contracted(zeros, "sum[k](a * b[k])").as_f64().is_sign_positive());
    // The scale keeps the squares finite.
    let huge = "input a: f32 ~ 2.0 ** -100; input b: f32[3] ~ 2.0 ** 100";
    assert_eq!(contracted(huge, "sum[k]((b[k] * a) * (b[k] * a))").as_f64(), 3.0);
}

#[test]
fn precomputing_neither_adds_nor_loses_a_run_time_error() {
    for (mask, fails) in [("", true), (", where=k < 2", false)] {
        let source = format!(
            "input X: f32[4]; input ids: i32[3] ~ [0, 3, 4]; input W: f32[5, 3]
            output Y[o] = sum[k](exp(X[ids[k]]) * W[o, k] + sin(W[0, k]){mask})
            schedule Y {{ precompute(G, k) }}"
        );
        let (graph, inputs) = (graph(&source), samples(&source));
        let inputs: Vec<_> = inputs.iter().map(|(tensor, bytes)| (*tensor, &bytes[..])).collect();
        let kernel = compile(&graph, &OPTIONS).unwrap();
        assert_eq!(interpret::run(&graph, &inputs).is_err(), fails);
        assert_eq!(runner::run(&kernel.module, &graph.tensors, &inputs).is_err(), fails);
    }
}

/// A reduction over a product of a few small whole numbers, which are read through windows, clamps and conditions.
fn product_program(rng: &mut Rng) -> String {
    let dtype = ["f32", "f64", "i32", "i64"][rng.usize(..4)];
    let [i, j, k, l, m] =
        [(); 5].map(|()| if rng.u32(..60) == 0 { 0 } else { [1, 2, 3, 3, 4, 5, 5, 7, 9][rng.usize(..9)] });
    let mut conditions: Vec<String> = Vec::new();
    let mut factors = Vec::new();
    for _ in 0..rng.usize(1..5) {
        let mut guards = Vec::new();
        let [row, column] = [(); 2].map(|()| {
            let forms = ["i", "j", "k", "l", "m", "k", "l", "i + k", "j + l", "2 * i + k - 1", "j - 2 * l + 3", "0"];
            let subscript = forms[rng.usize(..forms.len())];
            match rng.u32(..4) {
                _ if subscript.len() == 1 => return subscript.to_string(),
                0 => return format!("clamp({subscript}, 0, 8)"),
                1 => return format!("ids[({subscript}) % 9]"),
                2 => guards.push(format!("0 <= {subscript} < 9")),
                _ => conditions.push(format!("0 <= {subscript} < 9")),
            }
            subscript.to_string()
        });
        let load = format!("{dtype}({}[{row}, {column}])", ["A", "B"][rng.usize(..2)]);
        let value = if rng.bool() { load } else { format!("abs({load} - 3)") };
        factors.push(if guards.is_empty() { value } else { format!("({value} if {} else 1)", guards.join(" and ")) });
    }
    conditions.extend(["k <= i", "l < j", "A[i, m] > 1", "i != 2"].get(rng.usize(..10)).map(|term| term.to_string()));
    let reducer = if conditions.is_empty() || rng.u32(..4) > 0 { "sum" } else { "max" };
    conditions.push("true".into());
    let (product, mask) = (factors.join(" * "), conditions.join(" and "));
    format!(
        "input A: u8[9, 9] ~ uniform(0, 5); fixed input B: i8[9, 9] ~ uniform(-2, 4); input ids: i32[9] ~ uniform(0, 9)
        S[i < {i}, j < {j}] = {reducer}[k < {k}, l < {l}, m < {m}]({product}, where={mask})
        output Y = i64(S.T) + 1\n"
    )
}

#[test]
fn restructured_products_agree_with_the_interpreter() {
    let mut all = String::new();
    for seed in seeds(0..120) {
        let mut rng = Rng::with_seed(seed);
        let plain = product_program(&mut rng);
        let source = format!("{plain}{}", directives::restructuring(&mut rng, &graph(&plain)));
        let (graph, inputs) = (graph(&source), samples(&source));
        let kernel = compile(&graph, &Options { machine: Machine::portable(seed % 2 == 0), ..OPTIONS });
        let kernel = kernel.unwrap_or_else(|error| panic!("seed {seed}: {}\n{source}", error.render(&source)));
        assert!(run(&graph, &kernel, &inputs) == reference(&graph, &inputs), "seed {seed}:\n{source}");
        all += &source;
    }
    for name in ["precompute(", "contract(", "absorb("] {
        assert!(all.matches(name).count() >= 10, "few schedules have {name}");
    }
}

#[test]
fn a_symmetric_reduction_is_mirrored_and_no_other() {
    for (value, is_symmetric) in [
        ("sum[k](X[i, k] * X[j, k]) + X[i, 0]", true),
        ("sqrt(sum[k]((X[i, k] - X[j, k]) ** 2))", true),
        ("max[k](abs(X[i, k] - X[j, k]), where=k % 3 > 0)", true),
        ("mean[k](X[i, k] + X[j, k], where=X[0, k] > 0)", true),
        ("sum[k](X[i, k] - X[j, k])", false),
        ("sum[k](X[i, k] * X[j, 4 - k])", false),
        ("sum[k](X[i, k] * X[j, k], where=k <= i)", false),
        ("sum[k]((2 * X[i, k] - X[j, k]) ** 2)", false),
    ] {
        let source = format!(
            "input X: f32[11, 5]\noutput Y[i, j] = {value}\nschedule Y {{ mirror(T, i, j); vectorize(j, 4) }}
schedule T {{ tile(i, j, io, jo, ii, ji, 3, 4); reorder(k, ii, ji); unroll(ii); vectorize(ji) }}"
        );
        match is_symmetric {
            true => super::assert_agrees(&source, &OPTIONS),
            false => assert!(compile(&graph(&source), &OPTIONS).unwrap_err().message.contains("symmetric"), "{value}"),
        }
    }
    let sort = "input X: f32[5]\noutput Y = argsort(expand(unsqueeze(X, 0), [5, 5]))\nschedule Y { mirror(T, i0, i1) }";
    assert!(compile(&graph(sort), &OPTIONS).unwrap_err().message.contains("symmetric"));
    let source = "input X: f32[48, 50]\noutput Y = X @ X.T";
    super::assert_agrees(source, &OPTIONS);
    assert!(super::masks::work(source, 0).all < 48 * 48 * 50 * 3 / 4);
}

#[test]
fn a_named_mask_bounds_loops_and_a_window_of_maxima_is_separated() {
    let masked = "input X: f32[128, 128]\nM[i < 128, j < 128] = j <= i\noutput Y = softmax(X, where=M)";
    assert!(!compile(&graph(masked), &OPTIONS).unwrap().nest.to_string().contains("buffer M"));
    let pool = "input X: f32[101, 101]\noutput Y[i < 50, j < 50] = max[r < 3, s < 3](X[2 * i + r, 2 * j + s])";
    assert!(compile(&graph(pool), &OPTIONS).unwrap().schedule.to_string().contains("contract("));
    super::assert_agrees(pool, &OPTIONS);
}
