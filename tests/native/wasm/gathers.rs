//! Gathers, run-time checks and interleaved data: their values, their errors and their instructions.

use nestling::internals::wasm::Module;
use nestling::internals::{Options, compile, interpret};

use super::builder::{count, hot_loop};
use crate::schedule::{OPTIONS, assert_agrees, graph, samples};
use crate::support::runner;

/// Holds a kernel's results or its error to the interpreter's, with every access watched. Also says whether it fails.
fn checked(source: &str) -> (Module, bool) {
    let (graph, inputs) = (graph(source), samples(source));
    let inputs: Vec<_> = inputs.iter().map(|(tensor, bytes)| (*tensor, &bytes[..])).collect();
    let kernel = compile(&graph, &OPTIONS).unwrap();
    let expected = interpret::run(&graph, &inputs).map_err(|error| error.message.clone());
    assert_eq!(
        runner::run_watched(&kernel, &OPTIONS, &inputs).map_err(|error| error.message.clone()),
        expected,
        "{source}"
    );
    (kernel.module, expected.is_err())
}

#[test]
fn records_of_any_size_are_gathered_and_interleaved() {
    let values =
        ["X[J[i], c]", "maximum(X[J[i], c], X[J[i] + 1, C - 1 - c])", "X[20 - i, c]", "X[i // 2, (c + 1) % C]"];
    let blocks = ["vectorize(i, 4); vectorize(c)", "vectorize(i, 8); unroll(c)", "vectorize(c); unroll(i, 4)"];
    let mut turn = 0;
    for dtype in ["u8", "i16", "f32", "f64"] {
        for channels in [1, 2, 3, 4, 5] {
            for value in values {
                turn += 1;
                let (_, fails) = checked(&format!(
                    "size C = {channels}\ninput X: {dtype}[21, C]\ninput J: {}[19] ~ arange(19) * 7 % 20
                     output Y[i < 19, c < C] = {value}\nschedule Y {{ {} }}",
                    ["i32", "i64", "i32", "i32", "i64"][turn % 5],
                    blocks[turn % 3]
                ));
                assert!(!fails);
            }
        }
    }
}

#[test]
fn a_bad_subscript_is_reported_from_any_lane_before_it_is_used() {
    let cases = [
        ("i32", "-1", "X[J[i], c]"),
        ("i32", "9", "X[J[i], c]"),
        ("i32", "2000000000", "X[J[i], c]"),
        ("i8", "-128", "X[J[i], c]"),
        ("u8", "255", "X[J[i], c]"),
        ("i64", "4294967297", "X[J[i], c]"),
        ("i32", "8", "X[J[i], c] + X[J[i] + 1, c]"),
        ("i32", "0", "X[J[i], c] + X[J[i] - 1, c]"),
        ("i32", "-1", "X[J[i] + 1, c] + X[J[i], c]"),
        ("i32", "2147483647", "X[J[i] + 1, c]"),
        ("i32", "7", "X[J[i] + c, 0]"),
        ("i32", "-5", "X[J[i], c] if J[i] != 2 else 0"),
    ];
    for (turn, (dtype, bad, value)) in cases.into_iter().enumerate() {
        for block in ["", "vectorize(i, 4); vectorize(c)", "vectorize(i, 8); unroll(c)"] {
            let (_, fails) = checked(&format!(
                "input X: f32[9, 3]\ninput J: {dtype}[11] ~ {dtype}(where(arange(11) == {}, i64({bad}), 1 + arange(11) % 5))
                 output Y[i, c < 3] = {value}\nschedule Y {{ {block} }}",
                turn % 11
            ));
            assert!(fails, "{value} at {bad}");
        }
    }
}

#[test]
fn a_pixel_takes_one_load_and_a_checked_subscript_no_clamp() {
    let source = "input P: u8[50, 4]\ninput J: i32[64] ~ arange(64) % 50\noutput Y[i, c] = P[J[i], c]
        schedule Y { vectorize(i, 4); vectorize(c) }";
    let body = hot_loop(&checked(source).0);
    assert_eq!(["Load32Lane", "Load8", "Min", "MaxS"].map(|part| count(&body, part)), [3, 0, 0, 0], "{body:?}");
}

#[test]
fn a_slice_at_a_checked_start_is_loaded_whole() {
    let source =
        "input X: f32[99]\ninput start: i32 ~ 35\noutput Y[i < 64] = X[start + i]\nschedule Y { vectorize(i, 4) }";
    assert_eq!(count(&hot_loop(&checked(source).0), "Load32Lane"), 0);
    assert!(checked(&source.replace("~ 35", "~ 36")).1);
}

#[test]
fn a_byte_over_a_constant_has_the_bits_of_a_division() {
    for divisor in ["255", "127.5", "3", "-7", "0.229", "1e-38", "3e38", "256", "0"] {
        for dtype in ["u8", "i8"] {
            let (module, _) = checked(&format!(
                "input X: {dtype}[255] ~ {dtype}(arange(255) + 1)\noutput Y[i] = f32(X[i]) / {divisor}
                 schedule Y {{ vectorize(i, 16) }}"
            ));
            assert!(divisor != "255" || count(&hot_loop(&module), "Div") == 0);
        }
    }
}

#[test]
fn a_window_of_three_takes_two_maxima() {
    let source = "input X: f32[66]\noutput Y[i < 64] = max[r < 3](X[i + r])\nschedule Y { vectorize(i, 4); unroll(r) }";
    assert_eq!(count(&hot_loop(&checked(source).0), "PMax"), 2);
}

#[test]
fn a_float_becomes_a_byte_without_a_saturating_conversion() {
    for value in ["X[i]", "clamp(X[i], 0, 255)", "clamp(X[i], 1, 200)", "maximum(minimum(X[i], 255), 0)"] {
        let source = format!(
            "input X: f32[16] ~ [nan, inf, -inf, -0.0, -0.9, -1, 0.5, 0.99999, 1.5, 2.5, 254.99, 255, 255.5, 256, 3e9, -3e9]
             output Y[i] = u8({value})\nschedule Y {{ vectorize(i, 4) }}"
        );
        assert_eq!(count(&hot_loop(&checked(&source).0), "TruncSat"), 0);
        assert_agrees(&source, &Options { strict: true, ..OPTIONS });
    }
}

#[test]
fn a_sum_of_products_of_bytes_is_divided_exactly_in_narrow_lanes() {
    for divisor in [255, 7, 1000, 65025, 2_000_001] {
        // These lie on both sides of multiples of the divisor, up to the largest value that takes this way.
        let (module, _) = checked(&format!(
            "input X: i32[512] ~ (2097151 // {divisor} - arange(512) // 4 * (2097151 // {divisor} // 127)) * {divisor} + arange(512) % 4 - 2
             output Y[i] = clamp(X[i], 0, 2097151) // {divisor}\nschedule Y {{ vectorize(i, 8) }}"
        ));
        assert_eq!(count(&hot_loop(&module), "I64x2"), 0);
    }
}
