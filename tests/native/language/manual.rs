//! Checks docs/language.md against the compiler: its examples with those of docs/gradients.md, and its lists of built-in functions.

use expect_test::expect_file;
use nestling::internals::check::{Builtin, Category};

use super::results::assert_commented_results;
use super::run;

const PAGE: &str = include_str!("../../../docs/language.md");

fn examples() -> impl Iterator<Item = &'static str> {
    let pages = [PAGE, include_str!("../../../docs/gradients.md")].into_iter();
    pages
        .flat_map(|page| page.split("```nest\n").skip(1))
        .map(|rest| rest.split_once("```").expect("every code block is closed").0)
}

/// The error that an example announces with a comment such as `# type error: why`, as its line number and its kind.
fn announced_error(example: &str) -> Option<(usize, &str)> {
    example.lines().zip(1..).find_map(|(line, line_number)| {
        let (_, comment) = line.split_once("# ")?;
        let (kind, _) = comment.split_once(" error")?;
        Some((line_number, kind))
    })
}

#[test]
fn examples_give_the_results_in_their_comments() {
    let (mut checked, mut outputs) = (0, 0);
    for example in examples().filter(|example| announced_error(example).is_none()) {
        checked += assert_commented_results(example);
        outputs += example.matches("output ").count();
    }
    assert!(checked > outputs / 2, "{checked} results for {outputs} outputs");
}

#[test]
fn refused_examples_fail_on_the_marked_line() {
    let mut checked = 0;
    for example in examples() {
        let Some(announced) = announced_error(example) else { continue };
        let Err(error) = run(example) else { panic!("this example is not refused:\n{example}") };
        let (line_number, _) = error.span.line_and_column(example).expect("the error points into the example");
        assert_eq!((line_number, error.kind.name()), announced, "{}", error.render(example));
        checked += 1;
    }
    assert!(checked > 0, "no example announces an error");
}

/// `UPDATE_EXPECT=1` regenerates the lists.
#[test]
fn function_lists_match_the_builtins() {
    // The page describes these once, below the list of reductions.
    const SHARED_OPTIONS: &str = "axis=None, keepdims=false, exclude=false, where=None";

    let mut page = PAGE.to_string();
    for category in [Category::Element, Category::Reduction, Category::Tensor] {
        let marker = format!("<!-- {category:?} -->");
        let mut table = format!("{marker}\n| function | |\n|---|---|\n");
        for builtin in Builtin::all().filter(|builtin| builtin.category == category) {
            table += &format!("| `{}` | {} |\n", builtin.signature().replace(SHARED_OPTIONS, "..."), builtin.help);
        }
        let start = page.find(&marker).expect("the page has a list for every category");
        let length = page[start..].find("<!-- end -->").expect("every list has an end marker");
        page.replace_range(start..start + length, &table);
    }
    expect_file!["../../../docs/language.md"].assert_eq(&page);
}
