//! Errors and warnings with their places and hints. `UPDATE_EXPECT=1` writes the snapshots anew.

use expect_test::{expect, expect_file};
use nestling::internals::diagnostic::Kind;
use nestling::internals::program::Program;

const SEPARATOR: &str = "\n========\n";

/// All errors of syntax or names, or else the warnings and the first other error.
fn diagnostics(source: &str) -> String {
    let all = match Program::parse(source) {
        Ok(program) => program.warnings().iter().cloned().chain(super::run(source).err()).collect(),
        Err(errors) => errors,
    };
    all.iter().map(|error| error.render(source) + "\n").collect()
}

/// Each case of the file is a program, `--------`, and what is said about it.
#[test]
fn messages_point_at_their_columns() {
    let cases = include_str!("errors.txt").split(SEPARATOR).map(|case| case.split("--------").next().unwrap());
    let cases: Vec<String> = cases.map(|source| format!("{source}--------\n{}", diagnostics(source))).collect();
    expect_file!["errors.txt"].assert_eq(&cases.join(SEPARATOR));
}

#[test]
fn line_ends_and_a_byte_order_mark_do_not_shift_positions() {
    for source in ["\u{feff}α = 1\r\n\r\noutput 𠮷 = α + β", "α = 1\n\noutput 𠮷 = α + β", "α = 1\r\routput 𠮷 = α + β"]
    {
        assert_eq!(super::check(source).unwrap_err().span.line_and_column(source), Some((3, 16)));
    }
    assert_eq!(super::check("\u{feff}$").unwrap_err().span.line_and_column("\u{feff}$"), Some((1, 1)));
}

#[test]
fn sizes_and_shapes_from_the_caller() {
    let source = "size K = 2, H = K * 2\ninput A: f32[M, K]\ninput B: f32[K + 1, M]\noutput Y += A";
    let program = Program::parse(source).unwrap();
    let check = |sizes: &[(&str, i64)], shapes: &[(&str, &[i64])]| {
        let sizes: Vec<_> = sizes.iter().map(|&(name, value)| (name.to_string(), value)).collect();
        program
            .check(&sizes, &shapes.iter().map(|&(name, shape)| (name.to_string(), shape.to_vec())).collect::<Vec<_>>())
    };
    let sizes = check(&[], &[("B", &[6, 7]), ("A", &[7, 5])]).unwrap().sizes;
    assert_eq!(
        sizes.iter().map(|size| (&*size.name, size.value.value())).collect::<Vec<_>>(),
        [("K", 5), ("H", 10), ("M", 7)]
    );

    let errors = [
        check(&[], &[]),
        check(&[("m", 1)], &[]),
        check(&[("H", 1)], &[]),
        check(&[("M", -1)], &[]),
        check(&[("M", 1)], &[("Q", &[])]),
        check(&[("M", 1)], &[("A", &[3, 2])]),
        check(&[], &[("A", &[3])]),
        check(&[], &[("B", &[2, 3])]),
        check(&[("M", 1)], &[("Y", &[2])]),
    ];
    expect![[r#"
        input: the size `M` has no value
          at 2:14, `M`
          hint: pass `A` or the size, or give it a default: `size M = 64`
        input: the program has no size `m`
          hint: did you mean `M`?
        shape: the size `H` has a formula, so it cannot be set
          at 1:17, `K * 2`
        shape: the extent -1 is negative
          at 2:14, `M`
        input: the program has no input `Q`
          hint: its inputs are `A`, `B`, `Y`
        shape: `A` must have shape [1, 2], but is given with shape [3, 2]
          at 2:14, `M`
          hint: `M` is already 1
        shape: `A` is declared with rank 2, but is given with shape [3]
          at 2:7, `A`
        shape: `B` must have shape [3, 3], but is given with shape [2, 3]
          at 3:14, `K + 1`
        shape: `Y` must have shape [1, 2], but is given with shape [2]
          at 4:8, `Y`
    "#]]
    .assert_eq(&errors.map(|outcome| outcome.unwrap_err().render(source) + "\n").concat());
}

#[test]
fn no_cut_or_damaged_program_panics() {
    let sources = [
        include_str!("programs/text.nest"),
        include_str!("programs/reductions.nest"),
        include_str!("programs/tensors.nest"),
    ];
    let mut random = fastrand::Rng::with_seed(1);
    let mut kinds = Vec::new();
    for _ in 0..200 {
        let mut words: Vec<&str> =
            sources[random.usize(..sources.len())].split_inclusive([' ', '(', '[', ',']).collect();
        let (from, to) = (random.usize(..words.len()), random.usize(..words.len()));
        words[to] = words[from];
        let source = words[..words.len().min(to + 60)].concat();
        if let Err(error) = super::check(&source) {
            assert!(error.render(&source).contains(&error.message));
            kinds.push(error.kind);
        }
    }
    assert!([Kind::Syntax, Kind::Name].iter().all(|kind| kinds.contains(kind)));
}
