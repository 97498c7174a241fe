//! Long sums stay accurate, also as scatters and scans.

use super::{assert_close, values};

const COUNT: f64 = 100_000.0;

/// The reduction of `X` as it is, as a scatter into one of two groups, and as the end of a scan in each direction.
fn in_every_form(data: &str, reducer: &str) -> [Vec<f64>; 4] {
    let start = format!(
        "size N = {COUNT}\ninput X: f32[N] ~ {data}\ninput G: u8[N] ~ 1\nM[r, g < 2] = G[r] == g
         reducer total(x) {{ init s = 0.0; step s = s + x; merge s = s + other.s }}"
    );
    [
        format!("output Y = {reducer}(X)"),
        format!("S[g] = {reducer}[r](X[r], where=M[r, g])\noutput Y = S[1]"),
        format!("S[i < N] = {reducer}[j](X[j], where=j <= i)\noutput Y = S[-1]"),
        format!("S[i < N] = {reducer}[j](X[j], where=j >= i)\noutput Y = S[0]"),
    ]
    .map(|rest| values(&format!("{start}\n{rest}")))
}

#[test]
fn scatters_and_scans_do_not_drift() {
    let (x, step) = (f64::from(100.1f32), 2f64.powi(-20));
    let ramp = ((COUNT * step).exp_m1() / step.exp_m1()).ln();
    for (data, reducer, expected) in [
        ("100.1", "sum", COUNT * x),
        ("100.1", "total", COUNT * x),
        ("100.1", "mean", x),
        ("f32(arange(N)) / 2 ** 20", "logsumexp", ramp),
        ("cat([[1000.0], full([N - 1], 0.1)])", "var", 999.9f64.powi(2) * (COUNT - 1.0) / COUNT / COUNT),
    ] {
        for (form, found) in in_every_form(data, reducer).iter().enumerate() {
            assert_close(found, &[expected], 3e-6, &format!("form {form} of {reducer}"));
        }
    }
}

#[test]
fn a_running_sum_goes_past_two_to_the_24_and_never_decreases() {
    let start = "input X: f32[1000] ~ cat([[2.0 ** 24], ones([999])])\nC = cumsum(X, 0)";
    assert_eq!(values(&format!("{start}\noutput Y = C[-2]")), [2f64.powi(24) + 998.0]);
    assert_eq!(values(&format!("{start}\noutput Y = all(C[1:] >= C[:-1])")), [1.0]);
}

#[test]
fn a_running_sum_in_lanes_never_decreases() {
    // Terms near one ulp of the sum are lost or kept by their grouping, and a zero shows any step back.
    let data = "input X: f32[250] ~ 2.0 ** -(arange(250) * 7 % 27) * (arange(250) % 3 > 0)";
    for lanes in [3, 4, 16, 64] {
        let scan = format!("{data}\nC = cumsum(X, 0)\nschedule C {{ scan(i0); vectorize(i0, {lanes}) }}");
        assert_eq!(values(&format!("{scan}\noutput Y = all(C[1:] >= C[:-1])")), [1.0], "{lanes} lanes");
    }
}

#[test]
fn a_running_sum_in_lanes_starts_from_plus_zero() {
    let scan = "input X: f32[9] ~ -0.0\nC = cumsum(X, 0)\nschedule C { scan(i0); vectorize(i0, 4) }";
    assert_eq!(values(&format!("{scan}\noutput Y = all(1 / C > 0)")), [1.0]);
}
