//! Mutations that tend to leave a program well formed, so that the later passes get their share of the runs.

use std::ops::Range;

use fastrand::Rng;
use nestling::internals::ir::{DType, Op};
use nestling::internals::program::Program;

use crate::tests;

const NUMBERS: &str = "0 1 2 3 4 5 7 8 15 16 17 31 63 64 65 127 128 255 256 1000 32768 65535 65536 1000003 \
    1073741824 2147483647 2147483648 4294967296 4611686018427387904 9223372036854775807 -1 -2 -2147483648 0.5 1e30";
const REDUCTIONS: &str = "sum prod mean max min any all argmax argmin var std logsumexp";
const OPERATORS: &str = "+ - * / // % ** @ & | ^ << >> < <= == != >= > and or";

pub fn mutate(data: &mut [u8], size: usize, max_size: usize, seed: u32) -> usize {
    let random = &mut Rng::with_seed(seed.into());
    let text = std::str::from_utf8(&data[..size]).ok().filter(|_| random.u8(..4) > 0);
    match text.and_then(|text| changed(text, random)).filter(|text| text.len() <= max_size) {
        Some(text) => {
            data[..text.len()].copy_from_slice(text.as_bytes());
            text.len()
        }
        None => libfuzzer_sys::fuzzer_mutate(data, size, max_size),
    }
}

fn changed(text: &str, random: &mut Rng) -> Option<String> {
    match random.u8(..100) {
        0 => Some(tests::random::generator::program(random.u64(..)).0),
        1..8 => rescheduled(&without_floats(&tests::schedule::programs::program(random)), random),
        8 => Some(without_floats(text)),
        9..16 => rescheduled(text, random),
        16..30 => with_lines_changed(text, random),
        _ => with_word_changed(text, random),
    }
}

/// Replaces floats with integers, so that results can be compared exactly.
fn without_floats(text: &str) -> String {
    text.replace("bf16", "u16").replace("f16", "i16").replace("f32", "i32").replace("f64", "i64")
}

fn rescheduled(text: &str, random: &mut Rng) -> Option<String> {
    let plain = text.split("schedule ").next()?;
    let graph = Program::parse(plain).ok()?.check(&[], &[]).ok()?;
    let is_modest =
        graph.stages.iter().flat_map(|stage| stage.all_axes()).all(|axis| (1..1 << 16).contains(&axis.extent.value()));
    (is_modest && !graph.stages.is_empty())
        .then(|| format!("{plain}\n{}", tests::schedule::directives::schedule(random, &graph)))
}

fn with_lines_changed(text: &str, random: &mut Rng) -> Option<String> {
    let mut lines: Vec<&str> = text.lines().collect();
    let (from, to) = (random.choice(0..lines.len())?, random.choice(0..lines.len())?);
    match random.u8(..3) {
        0 => _ = lines.remove(from),
        1 => lines.insert(to, lines[from]),
        _ => lines.swap(from, to),
    }
    Some(lines.join("\n"))
}

/// Replaces a word with another of its kind, either once or everywhere.
fn with_word_changed(text: &str, random: &mut Rng) -> Option<String> {
    let spans = words(text);
    let span = random.choice(&spans)?.clone();
    let word = &text[span.clone()];
    let functions = Op::ALL.iter().filter(|op| op.is_function());
    let kinds: [Vec<&str>; 5] = [
        DType::ALL.map(DType::name).to_vec(),
        REDUCTIONS.split(' ').collect(),
        OPERATORS.split(' ').collect(),
        functions.clone().filter(|op| op.arity() == 1).map(|op| op.name()).collect(),
        functions.filter(|op| op.arity() == 2).map(|op| op.name()).collect(),
    ];
    let (choices, may_spread) = match kinds.into_iter().find(|kind| kind.contains(&word)) {
        Some(kind) => (kind, true),
        None if word.starts_with(|character: char| character.is_ascii_digit()) => (NUMBERS.split(' ').collect(), true),
        None => {
            let alike = |other: &&str| {
                other.len().abs_diff(word.len()) < 2 && other.as_bytes()[0] >> 5 == word.as_bytes()[0] >> 5
            };
            (spans.iter().map(|other| &text[other.clone()]).filter(alike).collect(), false)
        }
    };
    let mut new = random.choice(choices)?.to_string();
    if !may_spread && random.u8(..4) == 0 {
        new = format!(
            "({word} {} {})",
            random.choice(OPERATORS.split(' ').collect::<Vec<_>>())?,
            random.choice([&new[..], "3", "2147483647"])?
        );
    }
    let everywhere = may_spread && random.bool();
    let mut result = text.to_string();
    for other in spans.into_iter().rev().filter(|other| *other == span || everywhere && &text[other.clone()] == word) {
        result.replace_range(other, &new);
    }
    Some(result)
}

/// Where the names, numbers and operators are.
fn words(text: &str) -> Vec<Range<usize>> {
    let class = |byte: &u8| (byte.is_ascii_alphanumeric() || *byte == b'_', b"+-*/%@&|^<>=!".contains(byte));
    let (mut start, mut words) = (0, Vec::new());
    for run in text.as_bytes().chunk_by(|a, b| class(a) == class(b)) {
        if class(&run[0]) != (false, false) && run != b"=" {
            words.push(start..start + run.len());
        }
        start += run.len();
    }
    words
}
