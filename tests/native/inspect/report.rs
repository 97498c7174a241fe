use nestling::internals::inspect::{Budget, analyze, flops};

use super::{ENGINES, request};

#[test]
fn spans_count_utf_16_units() {
    let source = "# 🐣 é\ninput größe: f32[4]\noutput Y = größe + nope";
    let problems = analyze(&request(source), ENGINES[0]).problems;
    let [from, to] = problems[0].span.unwrap().0.map(|at| at as usize);
    assert_eq!(String::from_utf16(&source.encode_utf16().collect::<Vec<_>>()[from..to]).unwrap(), "nope");
}

#[test]
fn a_size_without_a_number_gets_one() {
    assert!(analyze(&request("input X: f32[N]\noutput Y = X"), ENGINES[0]).compiled.is_some());
}

#[test]
fn smaller_sizes_keep_a_margin_and_leave_something_to_see() {
    let small = |source: &str| {
        request(source)
            .sizes_within(Budget { work: 4400, elements: 780, size: 32 })
            .unwrap()
            .into_iter()
            .map(|(_, value)| value)
            .collect::<Vec<_>>()
    };
    assert_eq!(small("size H = 1082, W = 1920\ninput I: f32[H, W]\noutput Y[y < H - 2, x] = I[y + 2, x]"), [14, 16]);
    assert_eq!(small("size H = 400, W = 400\ninput I: f32[H, W]\noutput Y[y < H - 20, x] = I[y + 20, x]"), [24, 24]);
    assert_eq!(small("size N = 5\ninput X: f32[N]\noutput Y = X"), [5]);
}

#[test]
fn a_product_of_matrices_counts_two_operations_a_step() {
    let count = |source: &str| flops(&request(source).check().unwrap().1);
    assert_eq!(count("input A: f32[3, 5]\ninput B: f32[5, 7]\noutput C = A @ B"), Some(2.0 * 3.0 * 5.0 * 7.0));
    assert_eq!(count("input X: f32[9]\noutput s = sum[k](X[k], where=X[k] > 0)"), None);
}
