//! The names that programs give a file while they are still writing it.

use std::ops::Range;

use globset::GlobMatcher;

/// Of browsers, transfer clients, sync tools and editors.
const SUFFIXES: &[&str] = &[
    ".tmp",
    ".temp",
    ".part",
    ".partial",
    ".filepart",
    ".crdownload",
    ".crswap",
    ".download",
    ".downloading",
    ".opdownload",
    ".upload",
    ".uploading",
    ".incomplete",
    ".inprogress",
    ".in-progress",
    ".writing",
    "._copying_",
    ".aria2",
    ".!qb",
    ".!ut",
    ".!sync",
    ".swp",
    "~",
];
/// Of the lock files of Microsoft Office.
const PREFIX: &str = "~$";

/// Whether a file's name says that it is not finished.
pub fn is_temporary(name: &str) -> bool {
    mark(name).is_some()
}

/// Whether a name that `pattern` matches is temporary, and only a wildcard lets it in. `*.tmp` and
/// `*.{csv,tmp}` ask for `a.tmp`, but `*`, `*.*` and `*.t*` do not.
pub(crate) fn is_unasked(name: &str, pattern: &GlobMatcher) -> bool {
    mark(name).is_some_and(|mut mark| {
        mark.any(|at| pattern.is_match(format!("{}\u{1}{}", &name[..at], &name[at + 1..])))
    })
}

/// Where the characters that make a name temporary are, without their dot. They are ASCII.
fn mark(name: &str) -> Option<Range<usize>> {
    let name = name.to_ascii_lowercase();
    let at_end = |name: &str, suffix: &str| {
        name.ends_with(suffix)
            .then(|| name.len() - suffix.trim_start_matches('.').len()..name.len())
    };
    // Scripts add their process id, as in `a.csv.tmp.4711`.
    let unnumbered = name.trim_end_matches(|it: char| it.is_ascii_digit() || ".-_".contains(it));
    (name.starts_with(PREFIX).then_some(0..PREFIX.len()))
        .or_else(|| SUFFIXES.iter().find_map(|suffix| at_end(&name, suffix)))
        .or_else(|| at_end(unnumbered, ".tmp"))
}
