//! The modules of one folder may not import each other in a circle, however long. A name that a
//! `mod.rs` or `lib.rs` passes on counts as an import of the module that it comes from.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use crate::imports::{Import, imports};
use crate::{crates, origins, sources};

/// The line in a `mod.rs` that lets the modules of its folder form circles.
const RECURSIVE: &str =
    "//! These modules follow a recursive grammar, so they may import each other.";

/// Single imports that close a circle which the subject itself has: in which files, and of what.
const ALLOWED: [(&str, &str); 4] = [
    // A message that cannot be placed is published again, as a failed message.
    ("engine/src/message_box/failures.rs", "routing"),
    // Steps hold steps, so the errors that describe a shape list the verbs.
    ("language/src/compile/fields.rs", "steps"),
    ("language/src/compile/grammar.rs", "steps"),
    // A format holds its codec, and a codec reads and makes documents, which have formats.
    ("language/src/document/", "Format"),
];

/// For each module of a folder, the siblings that it imports.
type Graph = BTreeMap<String, BTreeSet<String>>;

/// The path from the crate's root that an import in `module` stands for.
fn absolute(import: &[String], module: &[String]) -> Option<Import> {
    let ups = import.iter().take_while(|it| *it == "super").count();
    match &*import[0] {
        "crate" => Some(import[1..].to_vec()),
        "super" => Some([&module[..module.len().checked_sub(ups)?], &import[ups..]].concat()),
        _ => None,
    }
}

/// The source of the module that a folder is.
fn head(folder: &Path) -> String {
    let files = [folder.join("mod.rs"), folder.join("lib.rs"), folder.with_extension("rs")];
    files.iter().find_map(|it| fs::read_to_string(it).ok()).unwrap_or_default()
}

/// The modules of a folder that one of its names may come from.
fn modules_of(name: &str, folder: &Path) -> Vec<String> {
    let mut exports = imports(&head(folder));
    exports.retain(|it| it[0] != "crate");
    origins(name, &exports, folder).into_iter().map(String::from).collect()
}

fn graphs(source: &Path) -> BTreeMap<PathBuf, Graph> {
    let (mut graphs, mut known) = (BTreeMap::<_, Graph>::new(), BTreeMap::new());
    for file in sources(source).iter().filter(|it| it.extension().is_some_and(|it| it == "rs")) {
        let inside = file.strip_prefix(source).unwrap().with_extension("");
        let parts = inside.iter().map(|it| it.to_str().unwrap().to_owned());
        let module: Vec<_> = parts.filter(|it| it != "mod").collect();
        let is_allowed = |name: &str| {
            ALLOWED.iter().any(|it| name == it.1 && file.to_str().unwrap().contains(it.0))
        };
        let text = fs::read_to_string(file).unwrap();
        let found = imports(text.split("#[cfg(test)]\nmod tests {").next().unwrap());
        for path in found.iter().filter_map(|it| absolute(it, &module)) {
            // Goes down to the folder in which the import parts ways with the file.
            let (mut folder, mut rest) = (source.to_owned(), &path[..]);
            for own in &module {
                let Some(name) = rest.first().filter(|it| !is_allowed(it)) else { break };
                let modules =
                    known.entry(folder.join(name)).or_insert_with(|| modules_of(name, &folder));
                if !modules.contains(own) {
                    let graph = graphs.entry(folder).or_default();
                    graph.entry(own.clone()).or_default().extend(modules.clone());
                    break;
                }
                folder.push(own);
                rest = &rest[usize::from(name == own)..];
            }
        }
    }
    graphs
}

/// The shortest circle from `start` through modules whose names sort after it.
fn circle<'a>(graph: &'a Graph, start: &'a str) -> Option<String> {
    let (mut ways, mut seen) = (vec![vec![start]], BTreeSet::new());
    for index in 0.. {
        let way = ways.get(index)?.clone();
        for next in graph.get(way[way.len() - 1]).into_iter().flatten() {
            if next == start {
                return Some(format!("{} -> {start}", way.join(" -> ")));
            } else if **next > *start && seen.insert(next) {
                ways.push([&way[..], &[next.as_str()]].concat());
            }
        }
    }
    None
}

/// Leaves out the modules at the crate's root, for which `lib.rs` has its layers.
fn circles(source: &Path) -> Vec<String> {
    let mut found = Vec::new();
    for (folder, graph) in graphs(source) {
        if folder != source && !head(&folder).lines().any(|it| it == RECURSIVE) {
            let circles = graph.keys().filter_map(|it| circle(&graph, it));
            found.extend(circles.map(|it| format!("{}: {it}", folder.display())));
        }
    }
    found
}

#[test]
fn siblings_form_no_circle() {
    let found: Vec<_> = crates().iter().flat_map(|it| circles(it)).collect();
    assert!(found.is_empty(), "\n{}", found.join("\n"));
}

#[test]
fn the_check_finds_long_and_hidden_circles() {
    let folder = tempfile::tempdir().unwrap();
    for (name, text) in [
        ("lib.rs", "pub use hidden::A;"),
        ("long/a.rs", "use super::b;"),
        ("long/b/inner.rs", "use crate::long::c::C;"),
        ("long/c.rs", "fn f() { super::a::f() }"),
        ("hidden/mod.rs", "pub use self::a::A;\npub use b::*;"),
        ("hidden/a.rs", "use super::B;"),
        ("hidden/b.rs", "use crate::A;\npub struct B;"),
        ("straight/a.rs", "use super::{b, c};"),
        ("straight/b.rs", "use super::c;\n#[cfg(test)]\nmod tests { use crate::straight::a; }"),
        ("straight/c.rs", "// super::a"),
        ("grammar/mod.rs", RECURSIVE),
        ("grammar/a.rs", "use super::b;"),
        ("grammar/b.rs", "use super::a;"),
    ] {
        let path = folder.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }
    let found = circles(folder.path());
    let found: Vec<_> = found.iter().map(|it| it.rsplit_once('/').unwrap().1).collect();
    assert_eq!(found, ["hidden: a -> b -> a", "long: a -> b -> c -> a"]);
}
