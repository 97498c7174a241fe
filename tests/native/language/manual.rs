//! Holds the manual's language page to the compiler.

use expect_test::expect_file;
use nestling::internals::check::{Builtin, Category};

use super::results::assert_commented_results;

const PAGE: &str = include_str!("../../../docs/language.md");

#[test]
fn the_examples_give_what_they_say() {
    let examples = PAGE.split("```nest\n").skip(1).map(|rest| rest.split_once("```").unwrap().0);
    let results = examples.map(|example| (assert_commented_results(example), example.matches("output ").count()));
    let (checked, outputs) = results.fold((0, 0), |sum, (checked, outputs)| (sum.0 + checked, sum.1 + outputs));
    assert!(checked > outputs / 2, "{checked} results for {outputs} outputs");
}

/// `UPDATE_EXPECT=1` writes them anew.
#[test]
fn the_function_lists_are_those_of_the_table() {
    let mut page = PAGE.to_string();
    for category in [Category::Element, Category::Reduction, Category::Tensor] {
        let mut table = format!("<!-- {category:?} -->\n| function | |\n|---|---|\n");
        for builtin in Builtin::all().filter(|builtin| builtin.category == category) {
            let shared = "axis=None, keepdims=false, exclude=false, where=None";
            table += &format!("| `{}` | {} |\n", builtin.signature().replace(shared, "..."), builtin.help);
        }
        let start = page.find(table.lines().next().unwrap()).unwrap();
        page.replace_range(start..start + page[start..].find("<!-- end -->").unwrap(), &table);
    }
    expect_file!["../../../docs/language.md"].assert_eq(&page);
}
