//! Dot products, partial sums and the widening of narrow weights: exact at the extremes, on every kind of machine.

use fastrand::Rng;
use nestling::internals::ir::{DType, Scalar, TensorId};
use nestling::internals::machine::ByteDot::{self, *};
use nestling::internals::program::Program;
use nestling::internals::{Machine, Options, compile, interpret};

use super::builder::{count, hot_loop};
use crate::schedule::random::seeds;
use crate::support::{byte_dot, runner};

const MACHINES: [ByteDot; 4] = [Unusable, SevenBits, Unsigned, Signed];

/// How an input is filled.
#[derive(Clone, Copy, Debug)]
enum Fill {
    Lowest,
    Highest,
    /// Random values, half of which are the lowest or the highest.
    Mixed,
    /// Every bit pattern in turn.
    Counting,
}
use Fill::*;

fn filled(dtype: DType, elements: usize, fill: Fill, rng: &mut Rng) -> Vec<u8> {
    let (range, mut bytes) = (dtype.range(), vec![0; elements * dtype.bytes()]);
    for position in 0..elements {
        let value = match fill {
            Lowest => range.lo,
            Highest => range.hi,
            Mixed => [range.lo, range.hi, rng.i64(..), rng.i64(..)][rng.usize(..4)],
            Counting => position as i64,
        };
        let stored = if dtype.is_float() { value as u64 } else { Scalar::int(dtype, value).stored_bits() };
        bytes[position * dtype.bytes()..][..dtype.bytes()].copy_from_slice(&stored.to_le_bytes()[..dtype.bytes()]);
    }
    bytes
}

/// Compares a kernel with the interpreter for each way of filling its first and its other inputs, and returns its hot
/// loop.
fn checked(source: &str, kind: ByteDot, fills: &[[Fill; 2]]) -> Vec<String> {
    let graph = Program::parse(source).unwrap().check(&[], &[]).unwrap_or_else(|e| panic!("{}", e.render(source)));
    let machine = Machine { byte_dot: kind, reorders_loads: false, ..Machine::portable(true) };
    let kernel = compile(&graph, &Options { scheduled: true, threads: 1, strict: false, machine });
    let original = kernel.unwrap_or_else(|error| panic!("{}", error.render(source))).module;
    let (mut module, mut rng) = (original.clone(), Rng::with_seed(1));
    byte_dot::emulate(&mut module, kind);
    for fill in fills {
        let inputs = graph.tensors.iter().enumerate().filter(|(_, tensor)| tensor.is_input());
        let data: Vec<_> = inputs
            .map(|(id, input)| {
                (TensorId(id), filled(input.dtype, input.elements() as usize, fill[id.min(1)], &mut rng))
            })
            .collect();
        let inputs: Vec<_> = data.iter().map(|(id, bytes)| (*id, &bytes[..])).collect();
        let is_same = runner::run(&module, &graph.tensors, &inputs) == interpret::run(&graph, &inputs);
        assert!(is_same, "{kind:?}, {fill:?}:\n{source}");
    }
    if source.contains("sum[") && runner::instructions(&original).concat().contains(&"Loop".into()) {
        hot_loop(&original)
    } else {
        Vec::new()
    }
}

const EXTREMES: [[Fill; 2]; 5] =
    [[Lowest, Lowest], [Lowest, Highest], [Highest, Lowest], [Highest, Highest], [Mixed, Mixed]];

fn tile(a: &str, b: &str, depth: usize, terms: usize) -> String {
    format!(
        "input A: {a}[3, {depth}]; fixed input B: {b}[{depth}, 8]
         output C[i, j] = sum[k](i32(A[i, k]) * B[k, j])
         schedule C {{
           split(k, ko, ki, {terms}); reorder(ko, i, j, ki); unroll(i); vectorize(j); vectorize(ki); cache_read(B, Bp)
         }}
         schedule Bp {{}}"
    )
}

#[test]
fn a_tile_takes_the_dot_product_of_bytes_only_where_that_is_exact() {
    // The tile has 6 vectors of sums. Where a factor needs an offset, its three rows share 2 more for the correction.
    for (a, b, dots) in [("i8", "i8", [0, 0, 8, 6]), ("u8", "i8", [0, 0, 6, 8]), ("u8", "u8", [0, 0, 8, 0])] {
        for (kind, dots) in MACHINES.into_iter().zip(dots) {
            let body = checked(&tile(a, b, 37, 4), kind, &EXTREMES);
            let expected = [dots, if dots == 0 { 12 } else { 0 }, 0];
            assert_eq!(["RelaxedDot", "DotI16", "Mul"].map(|part| count(&body, part)), expected, "{a} {b} {kind:?}");
        }
    }
    assert_eq!(count(&checked(&tile("i16", "i8", 37, 2), Unsigned, &EXTREMES), "DotI16"), 6);
}

#[test]
fn long_sums_leave_32_bits_without_a_loss() {
    // 33,100 products of 255 with itself pass 2^31, and two of -32768 with itself reach it.
    for (a, b, depth) in [("u8", "u8", 33_101), ("i8", "u8", 66_001), ("i16", "u8", 1001), ("i16", "i16", 67)] {
        let source = format!(
            "input A: {a}[{depth}]; input B: {b}[{depth}]
             output y = sum[k](i32(A[k]) * B[k])
             schedule y {{ vectorize(k, 16) }}"
        );
        let body = checked(&source, Unsigned, &[[Lowest, Lowest], [Lowest, Highest], [Highest, Highest]]);
        assert!(count(&body, "Dot") > 0 && (b == "i16" || count(&body, "I64") == 0), "{source}: {body:?}");
    }
    checked(&tile("i16", "u8", 1001, 2), Unusable, &EXTREMES);
}

#[test]
fn four_bit_weights_take_the_dot_product_of_bytes_in_any_engine_that_has_it() {
    let source = "
        input x: i8[96]; input w: u8[2, 48]
        output y[n] = sum[k](x[k] * ((i32(w[n, k // 2]) >> 4 * (k % 2) & 15) - 8))
        schedule y { split(k, ko, ki, 32); reorder(ko, n, ki); unroll(n); vectorize(ki) }";
    for kind in MACHINES {
        assert_eq!(count(&checked(source, kind, &EXTREMES), "RelaxedDot") > 0, kind != Unusable);
    }
}

#[test]
fn a_difference_of_small_temporaries_keeps_its_sign() {
    let source = "
        input a: u8[64]; input b: u8[64]
        p[k] = i32(a[k]) & 15; q[k] = i32(b[k]) >> 4
        output y = sum[k](p[k] - q[k])
        schedule p {}; schedule q {}; schedule y { vectorize(k, 16) }";
    assert_eq!(count(&checked(source, Unusable, &EXTREMES), "ExtAdd"), 2);
}

#[test]
fn every_narrow_weight_is_widened_exactly() {
    for lanes in [1, 3, 8, 32] {
        let source = format!(
            "input w: u8[256]
             output low[k] = f32((i32(w[k]) & 15) - 8)
             output centred[k] = f32(i32(w[k]) - 128)
             output fields[k < 1024] = f32((i32(w[k // 4]) >> 2 * (k % 4) & 3) - 1)
             schedule low {{ vectorize(k, {lanes}) }}
             schedule centred {{ vectorize(k, {lanes}) }}
             schedule fields {{ split(k, ko, ki, {lanes}); vectorize(ki) }}"
        );
        checked(&source, Unusable, &[[Counting; 2]]);
    }
    let halves = "input h: f16[65536]; output y[i] = f32(h[i]) if h[i] == h[i] else 7; schedule y { vectorize(i, 8) }";
    checked(halves, Unusable, &[[Counting; 2]]);
}

/// A sum of products of small integers, with odd sizes and any arrangement of its lanes.
fn random_sum(rng: &mut Rng) -> String {
    let (rows, columns, depth) = (rng.usize(1..5), rng.usize(1..12), rng.usize(1..80));
    let mut pick = |options: &[&'static str]| options[rng.usize(..options.len())];
    let dtypes = ["i8", "u8", "i8", "u8", "i16"];
    let factors = ["$", "$", "$", "($ & 15)", "(($ >> 4 & 15) - 8)", "($ & 127)", "($ - 128)", "($ >> 1)", "(3 - $)"];
    let (a, b) = (pick(&factors).replace('$', "i32(A[i, k])"), pick(&factors).replace('$', "i32(B[k, j])"));
    let term = pick(&["a * b", "b * a", "a * b", "i64(a) * b", "abs(a - b)", "square(a - b)", "a + b", "a * b + 1"]);
    let term = term.replace("abs", "@").replace("square", "#").replace('a', "%").replace('b', &b).replace('%', &a);
    let term = term.replace('@', "abs").replace('#', "square");
    let mask = pick(&["", "", "", ", where=k <= 7 * i + j", ", where=A[i, k] != 0"]);
    let order = pick(&["jo, ko, i, ji, ki", "jo, ko, i, ki, ji", "i, jo, ko, ji, ki", "ko, jo, i, ji, ki"]);
    let marks = pick(&["vectorize(ji); vectorize(ki)", "unroll(ji); vectorize(ki)", "vectorize(ji); unroll(ki)"]);
    format!(
        "input A: {}[{rows}, {depth}]; input B: {}[{depth}, {columns}]
         output C[i, j] = sum[k]({term}{mask})
         schedule C {{ split(j, jo, ji, {}); split(k, ko, ki, {}{}); reorder({order}); unroll(i); {marks}{} }}",
        pick(&dtypes),
        pick(&dtypes),
        pick(&["1", "3", "4", "8"]),
        pick(&["2", "3", "4", "4", "8", "16"]),
        pick(&["", "", ", tail=\"mask\""]),
        pick(&["", "; unroll(ko, 2)", "; cache_read(B, Bp)", "; cache_write(Cl, at=jo)"]),
    )
}

#[test]
fn random_sums_of_small_integers_are_exact() {
    for seed in seeds(0..60) {
        let source = random_sum(&mut Rng::with_seed(seed));
        checked(&source, MACHINES[seed as usize % 4], &[[Lowest, Highest], [Mixed, Mixed]]);
    }
}
