//! Nests and refusals as a user sees them. `UPDATE_EXPECT=1` writes the snapshots anew.

use expect_test::expect_file;
use nestling::internals::schedule::DIRECTIVES;
use nestling::internals::{Options, compile};

use super::{OPTIONS, assert_agrees, graph};

const SEPARATOR: &str = "\n========\n";

/// The nest, once its kernel has been seen to give the right result.
fn nest(source: &str) -> String {
    match compile(&graph(source), &OPTIONS) {
        Ok(kernel) => {
            assert_agrees(source, &OPTIONS);
            kernel.nest.to_string()
        }
        Err(error) => error.render(source) + "\n",
    }
}

/// Each case of a file is a program, `--------`, and what is shown for it.
fn cases(file: &str, show: fn(&str) -> String) -> String {
    let sources = file.split(SEPARATOR).map(|case| case.split("--------").next().unwrap());
    sources.map(|source| format!("{source}--------\n{}", show(source))).collect::<Vec<_>>().join(SEPARATOR)
}

#[test]
fn directives_are_obeyed() {
    expect_file!["nests.txt"].assert_eq(&cases(include_str!("nests.txt"), nest));
}

#[test]
fn a_refusal_says_why_and_what_is_allowed() {
    let refusal = |source: &str| {
        let error = compile(&graph(source), &OPTIONS).expect_err(source);
        assert!(error.hint.is_some(), "{source}");
        error.render(source) + "\n"
    };
    expect_file!["refusals.txt"].assert_eq(&cases(include_str!("refusals.txt"), refusal));
}

#[test]
fn automatic_schedules() {
    let schedule = |source: &str| {
        let threads = if source.starts_with("# threads") { 2 } else { 1 };
        compile(&graph(source), &Options { threads, ..OPTIONS }).unwrap().schedule.to_string()
    };
    expect_file!["automatic.txt"].assert_eq(&cases(include_str!("automatic.txt"), schedule));
}

#[test]
fn the_manual_shows_the_compilers_own_nests() {
    let mut parts = include_str!("../../../docs/schedules.md").split("```nest\n");
    let mut page = parts.next().unwrap().to_string();
    for part in parts {
        let (after, rest) = (part.split_once("```").unwrap().0, part.split_once("<!-- end -->").unwrap().1);
        let before: String = after.split_inclusive('\n').filter(|line| !line.contains("# <-")).collect();
        let [without, with] = [&before, after].map(nest);
        assert_ne!(without, with);
        page += &format!(
            "```nest\n{after}```\n\n<!-- nests -->\n```text\n# before\n{without}\n# after\n{with}```\n<!-- end -->{rest}"
        );
    }
    for (name, ..) in DIRECTIVES.iter().filter(|row| row.0 != "store_at") {
        assert!(page.lines().any(|line| line.starts_with(&format!("  {name}(")) && line.ends_with("# <-")), "{name}");
    }
    expect_file!["../../../docs/schedules.md"].assert_eq(&page);
}
