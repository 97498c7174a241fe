//! Sample data.

use nestling::internals::diagnostic::Kind;
use nestling::internals::ir::TensorId;
use nestling::internals::program::Program;

use super::{check, last_output, run};

fn sample(declaration: &str) -> Vec<f64> {
    last_output(&format!("size N = 4000\ninput X: {declaration}\noutput Y = X"))
}

fn bounds(values: &[f64]) -> (f64, f64) {
    values.iter().fold((f64::INFINITY, f64::NEG_INFINITY), |(lo, hi), &value| (lo.min(value), hi.max(value)))
}

#[test]
fn uniform_data_fills_its_range_and_excludes_the_top() {
    assert_eq!(bounds(&sample("i32[N]")), (0.0, 9.0));
    assert_eq!(bounds(&sample("bool[N]")), (0.0, 1.0));
    assert_eq!(bounds(&sample("u8[N] ~ uniform(0, 256)")), (0.0, 255.0));
    assert_eq!(bounds(&sample("i8[N] ~ uniform(hi=N // 1000, lo=-2.5)")), (-2.0, 3.0));
    assert_eq!(bounds(&sample("f16[N] ~ uniform(1024, 1026)")), (1024.0, 1025.0));
    let (lo, hi) = bounds(&sample("f32[N]"));
    assert!((-1.0..-0.99).contains(&lo) && (0.99..1.0).contains(&hi), "{lo} {hi}");
}

#[test]
fn normal_data_has_its_mean_and_deviation() {
    let values = sample("f64[N] ~ normal(10, 2)");
    let mean = values.iter().sum::<f64>() / 4000.0;
    let variance = values.iter().map(|value| (value - mean).powi(2)).sum::<f64>() / 4000.0;
    assert!((mean - 10.0).abs() < 0.15 && (variance - 4.0).abs() < 0.4, "{mean} {variance}");
}

#[test]
fn an_expression_is_cast_and_broadcast() {
    assert_eq!(sample("u8[2, 2] ~ [1.9, 300.0]"), [1.0, 255.0, 1.0, 255.0]);
    let source = "def ramp(n) { r[i < n] = i * i; result r }
        input A: i32[3] ~ ramp(3)
        output twice = A * 2
        input B: f32[3] ~ twice + A
        output Y = B";
    assert_eq!(last_output(source), [0.0, 3.0, 12.0]);
}

#[test]
fn the_data_depends_on_the_seed_and_the_name_alone() {
    let draw = |source: &str, id, seed| {
        Program::parse(source).unwrap().sample(&check(source).unwrap(), TensorId(id), seed).unwrap()
    };
    let both = "input A: f32[4]\ninput B: f32[4]\noutput Y = B";
    assert_eq!(draw(both, 1, 7), draw("input B: f32[4]\noutput Y = B", 0, 7));
    assert_ne!(draw(both, 1, 7), draw(both, 1, 8));
    assert_ne!(draw(both, 1, 7), draw(both, 0, 7));
}

#[test]
fn a_bad_sample_fails_only_where_it_is_used() {
    for (sample, kind) in [("[1, 2, 3]", Kind::Shape), ("uniform(3, 3)", Kind::Input), ("normal(1)", Kind::Type)] {
        let source = format!("input X: i32[2] ~ {sample}\noutput Y = X");
        assert!(check(&source).is_ok());
        assert_eq!(run(&source).unwrap_err().kind, kind);
    }
}
