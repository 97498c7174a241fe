//! Programs that hold their own results, as comments: `output Y = ...  # f32 [1, 0.333…]`.

use nestling::internals::ir::{DType, Scalar, values_of};

use super::{elements, last_output, run};

/// The brackets and commas of a shape, with `_` for each element.
fn outline(shape: &[i64]) -> String {
    let Some((&extent, rest)) = shape.split_first() else { return "_".into() };
    format!("[{}]", vec![outline(rest); extent as usize].join(", "))
}

/// A number that ends in `…` is cut short. Any other is exact in its dtype, the sign of a zero included.
fn matches(found: Scalar, written: &str) -> bool {
    if let Some(digits) = written.strip_suffix('…') {
        let decimals = digits.split_once('.').unwrap().1.len() as i32;
        return (found.as_f64() - digits.parse::<f64>().unwrap()).abs() < 10f64.powi(-decimals);
    }
    match found.dtype() {
        DType::Bool => written == (found.as_i64() == 1).to_string(),
        dtype if dtype.is_integer() => written == found.as_i64().to_string(),
        _ if written == "nan" => found.as_f64().is_nan(),
        dtype => found == Scalar::float(dtype, written.parse().unwrap()),
    }
}

/// Runs `source`, compares each output with the comment on its line, and returns how many had one.
pub fn assert_commented_results(source: &str) -> usize {
    let (graph, outputs) = run(source).unwrap_or_else(|error| panic!("{}", error.render(source)));
    let mut count = 0;
    for (number, line) in source.lines().enumerate().filter(|(_, line)| line.starts_with("output")) {
        let Some((_, comment)) = line.split_once("# ") else { continue };
        let on_line =
            outputs.iter().filter(|(id, _)| graph.tensors[id.0].span.line_and_column(source).unwrap().0 == number + 1);
        for ((id, bytes), expected) in on_line.zip(comment.split("; ")) {
            let (dtype, written) = expected.split_once(' ').unwrap();
            let Some(dtype) = DType::from_name(dtype) else { continue };
            let (tensor, found) = (&graph.tensors[id.0], elements(&graph, *id, bytes));
            let numbers: Vec<&str> = written.split(['[', ']', ',', ' ']).filter(|part| !part.is_empty()).collect();
            let skeleton = numbers.iter().fold(written.to_string(), |text, number| text.replacen(number, "_", 1));
            assert_eq!((tensor.dtype, outline(&values_of(&tensor.shape))), (dtype, skeleton), "{line}");
            let shown: Vec<f64> = found.iter().map(|element| element.as_f64()).collect();
            assert!(
                found.iter().zip(numbers).all(|(&element, number)| matches(element, number)),
                "{line}\ngave {shown:?}"
            );
            count += 1;
        }
    }
    count
}

fn assert_all_results(source: &str) {
    let outputs = source.lines().filter(|line| line.starts_with("output"));
    assert_eq!(assert_commented_results(source), outputs.map(|line| 1 + line.matches("; ").count()).sum());
}

#[test]
fn text_and_names() {
    let source = include_str!("programs/text.nest");
    assert_all_results(source);
    assert_all_results(&format!("\u{feff}{}", source.replace('\n', "\r\n")));
}

#[test]
fn decimals_are_rounded_correctly() {
    let mut random = fastrand::Rng::with_seed(1);
    let mut digits = |min_length| (0..random.usize(min_length..12)).map(|_| random.digit(10)).collect::<String>();
    let texts: Vec<String> = (0..2000).map(|_| format!("{}.{}", digits(0), digits(1))).collect();
    let expected: Vec<f64> = texts.iter().map(|text| text.parse().unwrap()).collect();
    assert_eq!(last_output(&format!("output Y = f64([{}])", texts.join(", "))), expected);
}

#[test]
fn unsigned_integers_bf16_and_bits() {
    assert_all_results(include_str!("programs/bits.nest"));
}

#[test]
fn borders_and_masks() {
    assert_all_results(include_str!("programs/borders.nest"));
}

#[test]
fn types_and_operators() {
    assert_all_results(include_str!("programs/types.nest"));
}

#[test]
fn whole_tensors() {
    assert_all_results(include_str!("programs/tensors.nest"));
}

#[test]
fn reductions() {
    assert_all_results(include_str!("programs/reductions.nest"));
}

#[test]
fn conditions_keep_faults_away() {
    assert_all_results(include_str!("programs/conditions.nest"));
}

#[test]
fn a_long_sum_stays_accurate() {
    // One running f32 sum would give 9998.557.
    let sum = last_output("output Y = sum(full([100_000], 0.1))")[0];
    assert!((sum - 10_000.0).abs() < 0.1, "{sum}");
}

#[test]
fn an_added_output_starts_from_the_callers_tensor() {
    let graph = super::check("output Y[i < 2] += i + 1\noutput Z = Y * 2").unwrap();
    let bytes = |values: [i32; 2]| values.map(i32::to_le_bytes).concat();
    let sums =
        nestling::internals::interpret::run(&graph, &[(graph.stages[0].results[0].0, &bytes([10, 20]))]).unwrap();
    assert_eq!([&sums[0].1, &sums[1].1], [&bytes([11, 22]), &bytes([22, 44])]);
}

/// A cast hides the form of a mask, so that the interpreter computes each result separately.
#[test]
fn scatters_and_scans_in_one_pass_give_the_plain_results() {
    let start = "reducer digest(x) { init h = 7; step h = h * 31 + i32(x) }
        X = reshape(arange(1800) * 7919 % 23, [600, 3])
        K = arange(600) * 31 % 11 - 2
        F = f32(K) / 2";
    for mask in [
        "j <= i",
        "j < i - 2 and X[j, l] > 4",
        "j <= i + 595",
        "j >= i",
        "j > i + 590",
        "l <= i - h",
        "l >= i",
        "K[j] == i",
        "h == l and i == F[j]",
        "j + 7 < 600 and K[j + 7] == i",
        "j // 50 == i + h",
        "u8(K[j]) == u8(i * 32)",
    ] {
        for reducer in ["sum", "digest", "argmax", "argmin"] {
            let result = |mask: &str| {
                last_output(&format!(
                    "{start}\noutput Y[i < 9, h < 2] = {reducer}[j < 600, l < 3](X[j, l], where={mask})"
                ))
            };
            assert_eq!(result(mask), result(&format!("i32({mask}) > 0")), "{reducer} where {mask}");
        }
    }
}
