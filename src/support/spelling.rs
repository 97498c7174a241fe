//! The nearest name, for a typo.

/// Longer names are not compared, which bounds the work.
const LONGEST: usize = 64;

/// The candidate that `name` most likely misspells, if any is close. A tie goes to the first in the alphabet.
pub fn nearest<'a>(name: &str, candidates: &mut dyn Iterator<Item = &'a str>) -> Option<&'a str> {
    let folded = name.to_ascii_lowercase();
    let length = name.chars().count();
    // Any letter is one edit from any other, and with three edits most short words become other words.
    let allowed = if length == 1 { 0 } else { (length + 2) / 4 };
    let comparable = candidates.filter(|other| other.len().max(name.len()) <= LONGEST && *other != name);
    let scored = comparable.map(|other| (strsim::osa_distance(&folded, &other.to_ascii_lowercase()), other));
    scored.filter(|&(distance, _)| distance <= allowed).min().map(|(_, other)| other)
}
