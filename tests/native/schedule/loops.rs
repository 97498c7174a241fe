//! Variables and loops: what shares a buffer, what moves out of a loop, and random programs against the interpreter.

use std::panic::catch_unwind;

use fastrand::Rng;
use nestling::internals::diagnostic::Kind;
use nestling::internals::ir::TensorId;
use nestling::internals::{Machine, Options, compile};

use super::open_sizes::{assert_agrees_at, opened};
use super::random::{is_quick, seeds};
use super::{OPTIONS, assert_agrees, directives, graph, loop_programs, reference, samples};
use crate::support::runner::{self, Instance, Tasks};

fn nest(source: &str) -> String {
    compile(&graph(source), &OPTIONS).unwrap().nest.to_string()
}

/// Holds three runs in a row to the interpreter, which is given each run's state for the next.
fn assert_runs_agree(source: &str, options: &Options) {
    let (graph, inputs) = (graph(source), samples(source));
    let kernel = match compile(&graph, options) {
        Err(error) if error.kind == Kind::Limit && error.message.starts_with("unrolling") => return,
        kernel => kernel.unwrap(),
    };
    let mut expected = reference(&graph, &inputs);
    let given: Vec<_> = inputs.iter().map(|(id, bytes)| (*id, &bytes[..])).collect();
    assert!(runner::run_watched(&kernel, options, &given).unwrap() == expected, "{}", kernel.nest);
    let mut instance = Instance::new(&kernel.module, &graph.tensors, Tasks::ToWorker);
    inputs.iter().for_each(|(id, bytes)| instance.write(*id, bytes));
    instance.call("prepare").unwrap();
    for run in 1..=3 {
        instance.call("run").unwrap();
        assert!(expected.iter().all(|(id, bytes)| instance.read(*id) == *bytes), "run {run} of\n{}", kernel.nest);
        expected.retain(|(TensorId(id), _)| graph.tensors[*id].is_state());
        expected = reference(&graph, &[inputs.clone(), expected].concat());
    }
}

#[test]
fn random_loops_agree_with_the_interpreter() {
    let mut failed = Vec::new();
    for seed in seeds(0..100) {
        let rng = &mut Rng::with_seed(seed);
        let mut source = loop_programs::program(rng);
        let outcome = catch_unwind(std::panic::AssertUnwindSafe(|| {
            if seed % 2 == 0 {
                source += &directives::schedule(rng, &graph(&source)).to_string();
            }
            let (threads, machine) = (1 + seed as u32 % 3, Machine::portable(seed % 5 == 0));
            if is_quick(&source) {
                assert_runs_agree(&source, &Options { scheduled: seed % 8 != 1, threads, machine, ..OPTIONS });
            }
        }));
        if outcome.is_err() {
            println!("seed {seed}:\n{source}");
            failed.push(seed);
        }
    }
    assert_eq!(failed, [0; 0], "these seeds fail");
}

/// Many choices of the automatic schedule are made only for work that is too long to run here.
#[test]
fn long_random_loops_compile() {
    for seed in seeds(0..25) {
        let source = loop_programs::program(&mut Rng::with_seed(seed)).replace("size N = ", "size N = 30");
        let outcome = catch_unwind(|| compile(&graph(&source), &Options { threads: 2, ..OPTIONS }).map(|_| ()));
        assert!(matches!(outcome, Ok(Ok(()))), "{outcome:?}\n{source}");
    }
    nest("input x: f32[48000]\nvar z = x[0]\nfor n < 48000 { z := z * x[0] + x[n] }\noutput y = z");
}

#[test]
fn random_loops_hold_at_every_value_of_an_open_size() {
    let fails = |&seed: &u64| {
        let source = loop_programs::program(&mut Rng::with_seed(seed)).replacen('\n', " from 2 to 18\n", 1);
        let check = || {
            let options = Options { threads: 1 + seed as u32 % 2, ..OPTIONS };
            let kernel = compile(&opened(&source).unwrap(), &options).unwrap();
            [2, 7, 18].iter().for_each(|&n| assert_agrees_at(&source, &kernel, &options, &[("N".into(), n)], 3000));
        };
        catch_unwind(check).inspect_err(|_| println!("seed {seed}:\n{source}")).is_err()
    };
    assert_eq!(seeds(0..20).filter(fails).collect::<Vec<_>>(), [0; 0], "these seeds fail");
}

#[test]
fn random_sweeps_agree_with_the_interpreter() {
    seeds(0..40).for_each(|seed| assert_agrees(&loop_programs::sweep(&mut Rng::with_seed(seed)), &OPTIONS));
}

#[test]
fn no_element_is_read_after_it_has_changed() {
    let assignments = [
        "U := U[::-1]",
        "U := U.T",
        "U := U @ U",
        "U[1:] := U[:-1]",
        "U[:, :-1] := U[:, 1:]",
        "U[i, j] := U[i, j] - U[t, j]",
        "U[i, j] := U[i, j] - U[i, t] * U[t, j] if i >= t and j >= t",
        "U[i, j] := U[j, i] if i >= j",
        "U[t, j] := U[j, t] + U[t, 39 - j]",
        "U[i, j] := i32(sum[k](U[i, k], where=k <= j))",
        "U[U[0, 0] % 40, j] := U[0, j] + 1",
        "old = U[0]; U[0] := U[1]; U[1] := old",
    ];
    for assignment in assignments {
        let source = format!("input X: i32[40, 40]\nvar U = X\nfor t < 2 {{ {assignment} }}\noutput Y = U\n");
        assert_agrees(&source, &OPTIONS);
        let axes = &graph(&source);
        let stage = axes.stages.iter().find(|stage| stage.name == "U.set").unwrap();
        let [first, last] = [0, stage.axes.len() - 1].map(|axis| axes.exprs.var_name(stage.axes[axis].var));
        let block = format!(
            "schedule U.set {{ split({first}, o, n, 8); parallel(o); vectorize({}, 4) }}",
            if first == last { "n" } else { last }
        );
        assert_agrees(&(source + &block), &Options { threads: 2, ..OPTIONS });
    }
}

#[test]
fn an_assignment_costs_what_it_changes() {
    let looped = |body: &str| nest(&format!("input X: f32[64, 64]\nvar U = X\nfor t < 64 {{ {body} }}\noutput Y = U"));
    for body in ["U := U * 2", "U[t] := U[t] * 2", "U[i, j] := U[i, j] - U[i, t] * U[t, j] if i > t and j > t"] {
        assert!(!looped(body).contains("buffer"), "{}", looped(body));
    }
    assert!(looped("U := U.T + 1").contains("swap U, U.set"));
    let row = nest("input at: i32\ninput x: f32[8]\nstate K = zeros([999, 8])\nK[at] := x\noutput y = K[0]");
    assert!(!row.contains("buffer K:") && !row.contains("K.copy"), "{row}");
}

#[test]
fn a_first_value_is_stored_only_if_it_can_show() {
    let has_sevens =
        |body: &str| nest(&format!("input x: f32[200]\nvar y = 7 * ones([200])\n{body}\noutput Y = y")).contains("= 7");
    assert!(!has_sevens("for n < 200 { y[n] := x[n] }"));
    for body in [
        "for n < 199 { y[n] := x[n] }",
        "for n < 200 { y[n] := x[n] + y[0] }",
        "for n < 200 { y[n] := x[n] if x[n] > 0 }",
        "for n < 200 while x[n] > 0 { y[n] := x[n] }",
    ] {
        assert!(has_sevens(body), "{body}");
    }
}

#[test]
fn what_does_not_depend_on_a_loop_is_done_before_it() {
    let text = nest("input X: f32[64, 64]\nvar U = X\nfor t < 9 { G = X @ X; U := U * G + exp(X) }\noutput Y = U");
    let (before, inside) = text.split_once("for t in").unwrap();
    assert!(before.contains("reduce") && before.contains("exp(") && !inside.contains("X["), "{text}");
}

#[test]
fn stacked_weights_are_packed_once_by_code_of_one_size() {
    let kernel = |layers: i64| {
        let inputs = format!("input X: f32[24, 128]\nfixed input W: f32[{layers}, 128, 128]\n");
        compile(
            &graph(&format!("{inputs}var H = X\nfor l < {layers} {{ H := relu(H @ W[l].T) }}\noutput Y = H")),
            &OPTIONS,
        )
        .unwrap()
    };
    let [few, many] = [kernel(4), kernel(40)];
    assert!(!many.nest.to_string().rsplit_once("for l in").unwrap().1.contains(" W["), "{}", many.nest);
    assert!(many.module.bytes.len() < few.module.bytes.len() * 3 / 2);
}
