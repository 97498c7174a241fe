//! Keeps the examples in the compiler's own comments true.
//!
//! In a file's opening comment, a block marked `nest` is a program. Each block after it shows that program's loops:
//! `plain` without its schedule, `scheduled` with it, and `before-PASS` or `after-PASS` around a pass. A block with
//! lines of `...` is an excerpt. `UPDATE_EXPECT=1` writes the other blocks anew.

use std::path::PathBuf;

use expect_test::expect_file;
use nestling::internals::{Options, compile};

use super::{OPTIONS, graph};

const FENCE: &str = "//! ```";

/// The nest of `source` at every point that a block can name.
fn nests(source: &str) -> Vec<(String, String)> {
    let nest = |scheduled| compile(&graph(source), &Options { scheduled, threads: 2, ..OPTIONS }).unwrap().nest;
    let scheduled = nest(true);
    let mut last = scheduled.to_string();
    let mut nests = vec![("plain".into(), nest(false).to_string()), ("scheduled".into(), last.clone())];
    let finalized = scheduled.finalized(true, &mut |pass, nest| {
        nests.push((format!("before-{pass}"), std::mem::replace(&mut last, nest.to_string())));
        nests.push((format!("after-{pass}"), last.clone()));
    });
    finalized.unwrap();
    nests
}

fn assert_is_excerpt(excerpt: &str, nest: &str) {
    let mut lines = nest.lines().map(str::trim);
    for wanted in excerpt.lines().map(str::trim).filter(|&line| line != "...") {
        assert!(lines.any(|line| line == wanted), "`{wanted}` is not in its place in\n{nest}");
    }
}

/// `text` with each block as the compiler prints it, and how many nests it shows.
fn refreshed(text: &str) -> (String, usize) {
    let (mut result, mut shown, mut known) = (String::new(), 0, Vec::new());
    let mut lines = text.lines();
    while let Some(line) = lines.next() {
        result += &format!("{line}\n");
        let Some(mark) = line.strip_prefix(FENCE) else { continue };
        let inside = lines.by_ref().take_while(|&line| line != FENCE);
        let mut block: String = inside.map(|line| format!("{}\n", line.strip_prefix("//! ").unwrap_or(""))).collect();
        match mark {
            "text" => {}
            "nest" => known = nests(&block),
            _ => {
                let (_, nest) = known.iter().find(|(name, _)| name == mark).unwrap_or_else(|| panic!("no nest {mark}"));
                shown += 1;
                if block.lines().any(|line| line.trim() == "...") {
                    assert_is_excerpt(&block, nest);
                } else {
                    block = nest.clone();
                }
            }
        }
        block.lines().for_each(|line| result += &(format!("//! {line}").trim_end().to_owned() + "\n"));
        result += &format!("{FENCE}\n");
    }
    (result, shown)
}

fn sources(folder: &str) -> impl Iterator<Item = PathBuf> {
    std::fs::read_dir(folder)
        .unwrap()
        .map(|entry| entry.unwrap().path().canonicalize().unwrap())
        .filter(|path| path.is_file())
}

#[test]
fn comments_show_the_nests_that_the_compiler_makes() {
    for path in ["src/nest", "src/nest/sort", "src/schedule", "src/schedule/restructure"].into_iter().flat_map(sources)
    {
        let (text, shown) = refreshed(&std::fs::read_to_string(&path).unwrap());
        assert!(shown > 0 || !text.contains("```nest"), "{} has a program, and shows no nest of it", path.display());
        expect_file![path].assert_eq(&text);
    }
}

#[test]
fn each_pass_shows_what_it_changes() {
    let comments: String = sources("src/nest").map(|path| std::fs::read_to_string(path).unwrap()).collect();
    for (name, _) in nests("output Y = 1") {
        assert!(comments.contains(&format!("{FENCE}{name}\n")), "no comment has a block marked {name}");
    }
}
