//! What is within the limits works, and what is past them is a `limit` error.

use nestling::internals::Machine;
use nestling::internals::diagnostic::Kind;

use super::{check, last_output};

const X: &str = "X = i32([1, 2])\n";

fn repeated(count: usize, part: impl Fn(usize) -> String) -> String {
    (0..count).map(part).collect()
}

fn nested(depth: usize, before: &str, core: &str, after: &str) -> String {
    format!("{X}output Y = {}{core}{}", before.repeat(depth), after.repeat(depth))
}

/// In `body`, `F` stands for the function before.
fn chained_defs(count: usize, body: &str) -> String {
    let defs = repeated(count, |n| format!("def f{}(x) = {}\n", n + 1, body.replace('F', &format!("f{n}"))));
    format!("{X}def f0(x) = x\n{defs}output Y = f{count}(X)")
}

/// Unoptimized frames are several times the size of the product's, whose own stack is tested in wasm.
fn with_deep_stack(test: fn()) {
    std::thread::Builder::new().stack_size(32 << 20).spawn(test).unwrap().join().unwrap();
}

#[track_caller]
fn assert_limit(source: &str, words: &str) {
    let error = check(source).unwrap_err();
    assert!(error.kind == Kind::Limit && error.message.contains(words), "{error:?}");
}

#[test]
fn nesting() {
    with_deep_stack(|| {
        assert_eq!(last_output(&nested(256, "1 + -abs(", "X", ")")), [1.0, 0.0]);
        assert_eq!(last_output(&nested(256, "X[", "0", "] - 1")), [0.0]);
        assert_eq!(last_output(&chained_defs(256, "F(x) + 1")), [257.0, 258.0]);
        assert_eq!(last_output(&chained_defs(256, "0 if x < 0 else 1 + 1 * -abs(F(x))")), [1.0, 0.0]);
        assert_limit(&nested(100_000, "(", "X", ")"), "brackets");
        assert_limit(&nested(100_000, "[", "1", "]"), "brackets");
        assert_limit(&chained_defs(5_000, "F(x)"), "nest");
        assert_eq!(last_output(&nested(290, "1 if 1 < 1 | 1 ^ 1 & 1 << 1 + 1 * -(", "1", ") else 1")), [1.0]);
    });
}

#[test]
fn loops() {
    let nested = |depth| {
        format!(
            "{X}var U = X\n{}U := U + 1{}\noutput Y = U",
            repeated(depth, |n| format!("for t{n} < 1 {{ ")),
            " }".repeat(depth)
        )
    };
    assert_eq!(last_output(&nested(32)), [2.0, 3.0]);
    assert_limit(&nested(33), "nest");
    assert_limit(&nested(100_000), "nest");
    let assignments = "U[0] := U[1] + U[0]\nfor t < 1 { U[1] := 1 }\n".repeat(3_000);
    assert_eq!(last_output(&format!("{X}var U = X\n{assignments}output Y = U")), [3_002.0, 1.0]);
}

#[test]
fn chains_are_flat() {
    assert_eq!(last_output(&nested(100_000, "", "X", " + 1")), [100_001.0, 100_002.0]);
    assert_eq!(last_output(&nested(20_001, "-", "X", "")), [-1.0, -2.0]);
    assert_eq!(last_output(&nested(20_000, "", "X", " ** 1")), [1.0, 2.0]);
    assert_eq!(last_output(&nested(5_001, "", "X", "[::-1]")), [2.0, 1.0]);
    let branches = repeated(20_000, |n| format!("{n} if X[X[i] - 1] == {} else ", 20_000 - n));
    assert_eq!(last_output(&format!("{X}output Y[i] = {branches}0")), [19_999.0, 19_998.0]);
}

#[test]
fn many_stages_and_long_lists() {
    let stages = repeated(10_000, |n| format!("S{} = S{n} + 1\n", n + 1));
    assert_eq!(last_output(&format!("{X}S0 = X\n{stages}output Y = S10000")), [10_001.0, 10_002.0]);
    assert_eq!(last_output(&format!("{X}output Y = sum(cat([{}]))", "X, ".repeat(5_000))), [15_000.0]);
    assert_eq!(last_output(&format!("output Y = [{}7][-1]", "-1,".repeat(100_000))), [7.0]);
}

#[test]
fn what_doubles_is_refused_before_it_is_expanded() {
    assert_eq!(last_output(&chained_defs(10, "F(x) + F(x)")), [1024.0, 2048.0]);
    assert_limit(&chained_defs(200, "F(x) + F(x)"), "expands");
}

#[test]
fn a_directive_with_endless_arguments_is_refused() {
    let graph = check(&format!("{X}output Y[i] = X[i]\nschedule Y {{ reorder({}) }}", "i, ".repeat(100_000))).unwrap();
    let options =
        nestling::internals::Options { scheduled: true, threads: 1, strict: false, machine: Machine::portable(false) };
    assert_eq!(nestling::internals::compile(&graph, &options).unwrap_err().message, "reorder lists the loop i twice");
}

#[test]
fn reducers_do_not_nest() {
    let source = "reducer a(x) { init s = 0; step s = x }\nreducer b(x) { init s = 0; step s = a(x) }\noutput Y = b(1)";
    assert_eq!(check(source).unwrap_err().kind, Kind::Type);
}

#[test]
fn views_of_views_do_not_double() {
    with_deep_stack(|| {
        // Each transpose moves element p of 6 to 2 * p % 5, so four of them change nothing.
        let transposed = nested(40, "flatten(reshape(", "arange(6)", ", [2, 3]).T)");
        assert_eq!(last_output(&transposed), [0.0, 1.0, 2.0, 3.0, 4.0, 5.0]);
    });
}

#[test]
fn tensors() {
    let unstored = check("output Y = sum(ones([2 ** 30, 2 ** 30]))").unwrap();
    assert_eq!(unstored.tensors.len(), 1);
    assert_limit("output Y[i < 2 ** 31] = i", "2^31");
    assert_limit("output Y = flatten(ones([2 ** 16, 2 ** 16]))[0]", "2^31");
    assert_limit("output Y = argmax(ones([2 ** 16, 2 ** 16]))", "positions");
    assert_limit("P = ones([2 ** 30, 2 ** 30, 2 ** 30])\noutput Y = P[0, 0, 0]", "TiB");
    assert_limit("output Y = chunk(ones([2 ** 30]), 2 ** 30)[0]", "expands");
    assert_limit(&format!("output Y = sum[{}](1)", repeated(65, |n| format!("k{n} < 1, "))), "64 loops");
    assert_limit(&nested(65, "", "X", "[None]"), "64 axes");
}
