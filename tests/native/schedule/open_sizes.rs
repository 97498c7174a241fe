//! A kernel with open sizes gives, at each value of them, what the program gives with those values fixed.

use std::panic::{AssertUnwindSafe, catch_unwind};

use fastrand::Rng;
use nestling::internals::diagnostic::{Kind, Result};
use nestling::internals::ir::{Graph, Scalar, TensorId};
use nestling::internals::program::Program;
use nestling::internals::{Kernel, Machine, Options, compile};

use super::programs::{MAX_SIZE, open_program};
use super::random::{is_quick, seeds};
use super::{OPTIONS, directives, graph, reference};
use crate::support::runner;

/// Around the widths of vectors and of tiles.
const VALUES: [i64; 18] = [1, 2, 3, 4, 5, 6, 7, 8, 9, 12, 13, 15, 16, 17, 31, 32, 33, 65];

pub fn opened(source: &str) -> Result<Graph> {
    Program::parse(source).unwrap().opened(graph(source))
}

/// Runs the kernel with its loads and stores watched, and holds it to the interpreter or to the checker's error.
pub fn assert_agrees_at(source: &str, kernel: &Kernel, options: &Options, sizes: &[(String, i64)], max_work: i64) {
    let program = Program::parse(source).unwrap();
    let run = |inputs: &[(TensorId, &[u8])]| {
        let nest = &kernel.nest;
        let defaults: Vec<_> = nest.exprs.open_sizes.iter().map(|size| (size.name.clone(), size.value.get())).collect();
        let found = runner::run_watched_at(kernel, options, sizes, inputs);
        nest.exprs.set_sizes(&defaults);
        found
    };
    let fixed = match program.check(sizes, &[]) {
        Ok(fixed) => fixed,
        Err(error) => return assert_eq!(run(&[]).unwrap_err().kind, error.kind, "{sizes:?}"),
    };
    let work = fixed.stages.iter().map(|stage| stage.all_axes().map(|axis| axis.extent.value()).product::<i64>());
    if work.sum::<i64>() > max_work {
        return;
    }
    let passed = (0..fixed.tensors.len()).map(TensorId).filter(|id| fixed.tensors[id.0].is_input());
    let inputs: Vec<_> = passed.map(|id| (id, program.sample(&fixed, id, 1).unwrap())).collect();
    // A tensor's id may differ between the two graphs.
    let id_in_kernel = |id: TensorId| {
        TensorId(kernel.nest.buffers.iter().position(|buffer| buffer.name == fixed.tensors[id.0].name).unwrap())
    };
    let given: Vec<_> = inputs.iter().map(|(id, bytes)| (id_in_kernel(*id), &bytes[..])).collect();
    for ((_, found), (id, expected)) in run(&given).unwrap().iter().zip(reference(&fixed, &inputs)) {
        let tensor = &fixed.tensors[id.0];
        assert_eq!(found.len(), expected.len(), "the length of {} at {sizes:?}", tensor.name);
        for at in 0..tensor.elements() as usize {
            let [found, expected] = [found, &expected].map(|bytes| Scalar::read(tensor.dtype, bytes, at));
            let error = (found.as_f64() - expected.as_f64()).abs() / (1.0 + expected.as_f64().abs());
            let is_close = found == expected || tensor.dtype.is_float() && error < 1e-4;
            assert!(is_close, "element {at} of {} at {sizes:?}: {found:?}, not {expected:?}", tensor.name);
        }
    }
}

#[test]
fn random_programs_and_schedules_agree_with_fixed_sizes() {
    let check = |source: &str, seed: u64, rng: &mut Rng| {
        let options = Options { threads: 1 + seed as u32 % 3, machine: Machine::portable(seed % 4 < 2), ..OPTIONS };
        let graph = opened(source).unwrap();
        let kernel = match compile(&graph, &options) {
            Err(error) if error.message.contains("unroll") && error.kind != Kind::Schedule => return,
            kernel => kernel.unwrap(),
        };
        let count = graph.exprs.open_sizes.len();
        for round in (0..6).filter(|_| count > 0) {
            let longest = rng.usize(..count);
            let value = |id: usize| match round {
                0 => 1,
                1 if id == longest => MAX_SIZE,
                _ => VALUES[rng.usize(..if id == longest { VALUES.len() } else { 9 })],
            };
            let names = graph.exprs.open_sizes.iter().map(|size| size.name.clone());
            assert_agrees_at(source, &kernel, &options, &names.zip((0..count).map(value)).collect::<Vec<_>>(), 5000);
        }
    };
    let fails = |&seed: &u64| {
        let rng = &mut Rng::with_seed(seed);
        let plain = open_program(rng);
        let scheduled = opened(&plain).map(|graph| format!("{plain}{}", directives::schedule(rng, &graph)));
        let source = scheduled.ok().filter(|source| seed % 3 > 0 && is_quick(source)).unwrap_or(plain);
        catch_unwind(AssertUnwindSafe(|| check(&source, seed, rng)))
            .inspect_err(|_| println!("seed {seed}:\n{source}"))
            .is_err()
    };
    assert_eq!(seeds(0..24).filter(fails).collect::<Vec<_>>(), [0; 0], "these seeds fail");
}

/// `N` has a default at which the automatic schedule tiles, packs and fuses.
#[test]
fn kernels_that_are_scheduled_for_large_sizes_hold_at_small_ones() {
    for (range, definitions) in [
        ("512 from 0 to 4096", "input A: f32[N, N]\nfixed input B: f32[N, N]\noutput Y = relu(A @ B)"),
        ("1024 from 1 to 65536", "input X: f32[N, N]\noutput Y = softmax(X)"),
        (
            "256 from 1 to 512",
            "input Q: f32[N, 16]\nS[i, j] = sum[d](Q[i, d] * Q[j, d]) if j <= i else -inf\noutput Y = softmax(S) @ Q",
        ),
        (
            "1080 from 0 to 8192",
            "input X: u8[N, N + 1, 4]\nB[y, x < N - 1, c] = i32(X[y, x, c]) + X[y, x + 1, c] + X[y, x + 2, c]\n\
             output Y[y < N - 2, x, c] = u8((B[y, x, c] + B[y + 1, x, c] + B[y + 2, x, c]) // 9)",
        ),
        (
            "1000 from 1 to 8192",
            "input X: f32[N, N]\noutput Y[y < N, x < N] = X[max(y - 1, 0), x] + X[y, min(x + 1, N - 1)] + X[y, (x + 1) % N]",
        ),
        (
            "900 from 1 to 4096",
            "size H = (N + 1) // 2\ninput X: f32[N, N]\noutput Y[y < H, x < H] = X[y * N // H, x * N // H]",
        ),
        (
            "600 from 0 to 4096",
            "input X: i32[N, 3]\noutput Y = pad(cat([X, X[::-1]]), 2, mode=\"reflect\").T\noutput Z = cumsum(X, axis=0)",
        ),
        (
            "720 from 1 to 8192",
            "input X: u8[N, N, 4]\nB[y, x, c] = i32(X[y, max(x - 1, 0), c]) + X[y, x, c] + X[y, min(x + 1, N - 1), c]\n\
             output Y[y, x, c] = u8((B[max(y - 1, 0), x, c] + B[y, x, c] + B[min(y + 1, N - 1), x, c]) // 9)",
        ),
        ("4 from 0 to 8", "input X: f32[1100, N]\nS = sum(X, axis=1)\noutput Y = S * S"),
    ] {
        let source = format!("size N = {range}\n{definitions}");
        let graph = opened(&source).unwrap_or_else(|error| panic!("{}", error.render(&source)));
        let range = graph.exprs.open_sizes[0].range;
        for options in [OPTIONS, Options { threads: 2, ..OPTIONS }] {
            let kernel = compile(&graph, &options).unwrap();
            assert!(kernel.schedule.refusals.is_empty(), "{source}\n{:?}", kernel.schedule.refusals);
            assert!(kernel.module.bytes.len() < 600_000, "{} bytes for\n{source}", kernel.module.bytes.len());
            for value in [0, 1, 2, 7, 19].into_iter().filter(|value| (range.lo..=range.hi).contains(value)) {
                assert_agrees_at(&source, &kernel, &options, &[("N".into(), value)], i64::MAX);
            }
        }
    }
}

#[test]
fn sorts_gradients_and_loops_take_open_sizes() {
    for definitions in [
        "output S = sort(X)\noutput V, P = topk(X, min(N, 3))\noutput W, Q = topk(X, N // 9)",
        "L = sum(square(reshape(stack([X, X * X]), [-1])[1:])) + var(X)\noutput G = grad(L, X)",
        "T[i < N] = X[min(i + 1, N - 1)] * X[max(i - 1, 0)] + X[(i + 1) % N] * X[i // 2]\noutput G = grad(sum(T), X)",
        "T = reshape(cat([X, X, X]) * arange(3 * N), [3, N])\noutput G = grad(sum(square(T[:, ::2])), X)",
        "var U = X\nfor t < N { U[1:] := U[:-1] / 2 + X[t] }\noutput Y = U",
        "var U = X\nfor t < N - 2 { U := U[::-1] / 2; U[t] := U[2] }\noutput Y = U",
    ] {
        let source = format!("size N = 150 from 1 to 4000\ninput X: f32[N]\n{definitions}");
        let graph = opened(&source).unwrap_or_else(|error| panic!("{}", error.render(&source)));
        let kernel = compile(&graph, &OPTIONS).unwrap();
        for value in [1, 2, 3, 18, 67, 131] {
            assert_agrees_at(&source, &kernel, &OPTIONS, &[("N".into(), value)], i64::MAX);
        }
    }
}

#[test]
fn a_packed_copy_follows_the_sizes_and_not_their_range() {
    let source = "size N = 256 from 1 to 8192\ninput A: f32[N, N]\ninput B: f32[N, N]\noutput C = A @ B";
    let nest = compile(&opened(source).unwrap(), &OPTIONS).unwrap().nest;
    assert!(nest.buffers.iter().all(|buffer| buffer.elements() <= 256 * 256), "{nest}");
}

#[test]
fn a_sum_is_blocked_for_the_end_of_its_range() {
    let source = "size N = 8 from 0 to 100000000\ninput X: f32[N]\noutput Y = sum(X)";
    let schedule = compile(&opened(source).unwrap(), &OPTIONS).unwrap().schedule.to_string();
    assert!(schedule.matches("cache_write").count() >= 2, "{schedule}");
}

#[test]
fn a_nest_shows_open_sizes_by_name_and_has_no_needless_clamp() {
    let source = "size N = 64 from 3 to 999\ninput X: f32[N]\noutput Y[i < N - 2] = X[i] + X[i + 2]\nschedule Y {}";
    let nest = compile(&opened(source).unwrap(), &OPTIONS).unwrap().nest.to_string();
    assert!(nest.ends_with("for i in 0..N - 2:\n  Y[i] = X[i] + X[i + 2]\n"), "{nest}");
}

#[test]
fn the_last_block_of_an_open_loop_has_whole_tiles_too() {
    let source = "size M = 512 from 1 to 4096\ninput X: f32[M]\noutput Y[i] = X[i] + 1
schedule Y { split(i, io, ii, 6); split(io, ib, it, 8); unroll(ii) }";
    let kernel = compile(&opened(source).unwrap(), &OPTIONS).unwrap();
    assert_eq!(kernel.nest.to_string().matches("for ii in 0..6:").count(), 2, "{}", kernel.nest);
    for size in [1, 6, 7, 47, 48, 49, 60, 101] {
        assert_agrees_at(source, &kernel, &OPTIONS, &[("M".into(), size)], i64::MAX);
    }
}

#[test]
fn what_cannot_hold_for_all_values_is_refused_with_a_hint() {
    for definitions in [
        "output Y = X + 1\nschedule Y { unroll(i0) }",
        "output Y = squeeze(X)",
        "output Y = reshape(X, [-1, 2])",
        "output Y = u8(X) & N",
        "input Z: f32[8]\noutput Y = X + Z",
        "output Y = cat(chunk(X, N))",
    ] {
        let source = format!("size N = 8 from 1 to 300\ninput X: f32[N]\n{definitions}");
        let error = opened(&source).and_then(|graph| compile(&graph, &OPTIONS)).map(drop).expect_err(&source);
        assert!(error.kind == Kind::Shape && error.hint.is_some(), "{}", error.render(&source));
    }
}

#[test]
fn the_widths_of_a_border_may_follow_open_sizes() {
    for mode in ["constant", "edge", "reflect", "wrap"] {
        let source = format!(
            "size N = 9 from 1 to 64\ninput X: i32[2, N]
             output Y = pad(X, [[0, 1], [N // 2, -N % 8]], \"{mode}\")\noutput Z = pad(X[0], N + 1, \"{mode}\")"
        );
        let graph = opened(&source).unwrap_or_else(|error| panic!("{}", error.render(&source)));
        let kernel = compile(&graph, &OPTIONS).unwrap();
        for value in [1, 2, 3, 8, 21] {
            assert_agrees_at(&source, &kernel, &OPTIONS, &[("N".into(), value)], i64::MAX);
        }
    }
}

#[test]
fn a_tile_of_dot_products_is_padded_along_an_open_axis() {
    let source = "size N = 32 from 1 to 256\ninput A: i8[8, 64]\ninput B: i8[64, N]\noutput C = i32(A) @ B";
    for options in [OPTIONS, Options { threads: 2, ..OPTIONS }] {
        let kernel = compile(&opened(source).unwrap(), &options).unwrap();
        assert!(kernel.schedule.to_string().contains("tail=\"pad\""), "{}", kernel.schedule);
        for value in [1, 7, 8, 19] {
            assert_agrees_at(source, &kernel, &options, &[("N".into(), value)], i64::MAX);
        }
    }
}
