//! The "did you mean" hints for an unknown name.

use super::Builtin;
use crate::support::spelling::nearest;

/// Functions of NumPy and PyTorch, each with its equivalent here. One without an equivalent is listed so that it gets
/// no hint: `cbrt` is not a misspelling of `sqrt`.
const FOREIGN_NAMES: [(&str, Option<&str>); 16] = [
    ("absolute", Some("abs")),
    ("arccos", Some("acos")),
    ("arcsin", Some("asin")),
    ("arctan", Some("atan")),
    ("arctan2", Some("atan2")),
    ("average", Some("mean")),
    ("clip", Some("clamp")),
    ("concat", Some("cat")),
    ("concatenate", Some("cat")),
    ("dot", Some("matmul")),
    ("ln", Some("log")),
    ("power", Some("pow")),
    ("cbrt", None),
    ("sinc", None),
    ("softmin", None),
    ("sorted", Some("sort")),
];

/// A hint that names the candidate which `name` most likely misspells.
pub fn suggest(name: &str, candidates: &mut dyn Iterator<Item = &str>) -> Option<String> {
    nearest(name, candidates).map(did_you_mean)
}

/// A hint for an unknown function, from the built-ins and the functions that the program has `defined`.
pub fn suggest_function(name: &str, defined: &mut dyn Iterator<Item = &str>) -> Option<String> {
    match FOREIGN_NAMES.iter().find(|(foreign, _)| *foreign == name) {
        Some((_, equivalent)) => equivalent.map(did_you_mean),
        None => suggest(name, &mut defined.chain(Builtin::all().map(|builtin| builtin.name as &str))),
    }
}

fn did_you_mean(name: &str) -> String {
    format!("did you mean `{name}`?")
}
