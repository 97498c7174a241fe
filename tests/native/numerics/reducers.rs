//! Mistakes in a program's reducers are refused, and correct reducers are accepted.

use nestling::internals::diagnostic::Kind;

use super::{assert_close, assert_refused, values};

const INPUTS: &str = "input X: f32[4] ~ [3, 5, 5, 2]\ninput rate: f32 ~ 2\nP = arange(4)\ntwo = f32(2)\n";

fn program(lines: &str, call: &str) -> String {
    let parameters = if call.replace(", where", "").contains(',') { "x, p" } else { "x" };
    format!("{INPUTS}reducer r({parameters}) {{ {lines} }}\noutput Y = {call}")
}

#[test]
fn a_temporary_that_nothing_reads_is_taken_for_a_misspelt_field() {
    for lines in
        ["init total = 0.0; step totl = total + x", "init total = 0.0; step total = x; merge totl = other.total"]
    {
        let error = assert_refused(&program(lines, "r(X)"), Kind::Name, "`totl`");
        assert_eq!(error.hint.as_deref(), Some("did you mean `total`?"));
    }
}

#[test]
fn merge_must_set_every_field_that_step_changes() {
    let mean =
        |merge: &str| format!("init s = 0.0, n = 0, k = 1; step s = s + x, n = n + k; merge {merge}; result s / n");
    assert_refused(&program(&mean("s = s + other.s"), "r(X)"), Kind::Type, "`n`");
    assert_eq!(values(&program(&mean("s = s + other.s, n = n + other.n"), "r(X)")), [3.75]);
}

#[test]
fn a_false_merge_gets_a_counterexample() {
    for (lines, shown) in [
        (
            "init t = 100.0; step t = t + x; merge t = t + other.t",
            "[1, 2] gives 103, but [1] merged with [2] gives 203",
        ),
        ("init s = 0.0; step s = x; merge s = other.s", "[1, 2] gives 2, but [2] merged with [1] gives 1"),
        ("init s = 0.0; step s = s * 0.5 + x; merge s = s * 0.5 + other.s", "gives"),
        ("init s = 0.0; step s = s * rate + x; merge s = s * rate + other.s", "with rate = 2, [1, 2]"),
        ("init s = 0.0; step s = s + x * x; merge s = s + other.s * other.s", "gives"),
        ("init s = 0.0; step s = s + x * 1e-9; merge s = max(s, other.s)", "gives"),
        ("init s = 0.0; step s = s + x * two; merge s = max(s, other.s)", "[1, 2] gives 6"),
        ("init s = 0.0; step s = relu(s + x); merge s = s + other.s", "-3"),
        (
            "init m = 0.0, n = 0; step n = n + 1; step m = m + (x - m) / n; merge m = (m + other.m) / 2, n = n + other.n",
            "gives",
        ),
    ] {
        assert_refused(&program(lines, "r(X)"), Kind::Type, shown);
    }
    let forgets_ties = "init best = -inf, at = -1; step best = max(best, x), at = p if x > best else at
        merge best = max(best, other.best), at = other.at if other.best > best else at; result at";
    assert_refused(&program(forgets_ties, "r[k](X[k], k)"), Kind::Type, "[(2, 0), (2, 1)] gives 0");
    assert_refused(&program(forgets_ties, "r[k](i32(X[k]), k)"), Kind::Type, "[(2, 0), (2, 1)] gives 0");
}

#[test]
fn rounding_nan_and_rising_positions_are_no_counterexamples() {
    let first_largest = "init best = -inf, at = -1; step best = max(best, x), at = p if x > best else at
        merge take = other.best > best or other.best == best and other.at < at
        merge best = max(best, other.best), at = other.at if take else at; result at";
    let saturating = "init s = 0.0; step s = min(s + x, 2); merge s = min(s + other.s, 2)";
    let running_mean = "init m = 0.0, n = 0; step n = n + 1; step m = m + (x - m) / n
        merge m = m + (other.m - m) * other.n / (n + other.n), n = n + other.n; result floor(m * 3)";
    for (lines, call, expected) in [
        (first_largest, "r[k](X[k], k)", 1.0),
        (first_largest, "r(X, P)", 1.0),
        (running_mean, "r(X)", 11.0),
        (saturating, "r(X * X)", 2.0),
        (saturating, "r(X, where=X > 0)", 2.0),
        ("init s = 0.0; step s = s + log(x); merge s = s + other.s; result exp(s)", "r(X)", 150.0),
        ("init s = 0.0; step s = s + 30 // i32(x); merge s = s + other.s", "r(X)", 37.0),
        (
            "init s = 0.0, q = 1.0; step s = s + x ** p, q = p; merge s = s + other.s, q = other.q; result s / q",
            "r(X, rate)",
            31.5,
        ),
        ("init s = rate - 2; step s = s + x; merge s = s + other.s", "r(X)", 15.0),
    ] {
        assert_close(&values(&program(lines, call)), &[expected], 1e-6, lines);
    }
}

#[test]
fn init_and_merge_obey_the_condition_around_the_call() {
    for (lines, inside) in [
        ("init s = T[n]; step s = s + x", 10.0),
        ("init s = 0.0; step s = s + x; merge s = s + other.s + 0 * T[n]", 3.0),
    ] {
        for block in ["", "schedule Y {}", "schedule Y { split(i, io, ii, 4, tail=\"pad\"); cache_write(Yl, at=io) }"] {
            for (n, expected) in [(1, inside), (2, -1.0), (-100_000_000, -1.0)] {
                let source = format!(
                    "input T: f32[2] ~ [5, 7]\ninput X: f32[2, 3] ~ 1\ninput n: i32 ~ {n}\nreducer r(x) {{ {lines} }}
                     output Y[i] = r[j](X[i, j]) if 0 <= n < 2 else -1\n{block}"
                );
                assert_eq!(values(&source), [expected; 2], "{source}");
            }
        }
    }
}
