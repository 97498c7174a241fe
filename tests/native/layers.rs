//! Which part of the compiler may use which.

use std::path::Path;

/// All may use these.
const COMMON: [&str; 4] = ["support", "diagnostic", "help", "IS_INSPECTED"];

/// Each part may use only some of those above it, so no import runs in a circle. Those with `*` may use them all.
const LAYERS: [(&str, &str); 19] = [
    ("support", ""),
    ("diagnostic", ""),
    ("syntax", ""),
    ("ir", ""),
    ("machine", "ir"),
    ("math", "ir"),
    ("interpret", "ir"),
    ("grad", "syntax ir machine interpret"),
    ("check", "syntax ir interpret grad"),
    ("program", "syntax ir check interpret"),
    ("schedule", "ir"),
    ("nest", "ir schedule"),
    ("auto", "ir machine schedule nest"),
    ("wasm", "ir machine math nest"),
    ("compile", "ir machine schedule nest auto wasm"),
    ("host", "machine wasm"),
    ("inspect", "*"),
    ("bindings", "*"),
    ("internals", "*"),
];

fn text_under(path: &Path) -> String {
    match std::fs::read_dir(path) {
        Ok(entries) => entries.map(|entry| text_under(&entry.unwrap().path())).collect(),
        Err(_) => std::fs::read_to_string(path).unwrap(),
    }
}

/// The first word of each path from the crate's root.
fn used(text: &str) -> Vec<&str> {
    let paths = text.split("crate::").skip(1).flat_map(|rest| match rest.strip_prefix('{') {
        Some(list) => list.split('}').next().unwrap().split(',').map(str::trim).collect(),
        None => vec![rest],
    });
    paths.filter_map(|path| path.split(|letter: char| !letter.is_alphanumeric() && letter != '_').next()).collect()
}

#[test]
fn imports_run_one_way() {
    let layer = |name: &str| LAYERS.iter().position(|layer| layer.0 == name);
    for path in std::fs::read_dir("src").unwrap().map(|entry| entry.unwrap().path()) {
        let (name, text) = (path.file_stem().unwrap().to_str().unwrap(), text_under(&path));
        if name == "lib" {
            continue;
        }
        let row = layer(name).unwrap_or_else(|| panic!("{name} needs a row in the table"));
        for other in used(&text).into_iter().filter(|other| *other != name && !COMMON.contains(other)) {
            let theirs = layer(other).unwrap_or_else(|| panic!("{name} uses {other}, which is in no layer"));
            let is_listed = LAYERS[row].1.split(' ').any(|allowed| allowed == "*" || allowed == LAYERS[theirs].0);
            assert!(is_listed && theirs < row, "{name} may not use {other}");
        }
    }
}
