//! Each crate's `lib.rs` lists its modules in layers. No module may import from a higher layer, or
//! from another entry of its own layer. Modules that are joined by `+` are one entry.
//! `circles` checks the folders below those.

mod circles;
mod imports;

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use self::imports::{Import, imports};

/// For each module, its layer and its entry in that.
type Layers = BTreeMap<String, (usize, usize)>;

fn layers(lib: &str) -> Layers {
    let lines = lib.lines().skip_while(|it| *it != "//! Layers, lowest first:").skip(1);
    let list = lines.map_while(|it| it.strip_prefix("//! ")).collect::<Vec<_>>().join("\n");
    let mut layers = Layers::new();
    // A layer starts with its number, and may go on over several lines.
    for (layer, text) in list.split_inclusive(". `").enumerate() {
        let text = format!("`{text}");
        let pieces: Vec<_> = text.split('`').collect();
        let mut entry = 0;
        for pair in pieces.windows(2).skip(1).step_by(2).filter(|_| layer > 0) {
            layers.insert(pair[0].into(), (layer, entry));
            entry += usize::from(pair[1].trim() != "+");
        }
    }
    layers.remove("");
    layers
}

fn sources(path: &Path) -> Vec<PathBuf> {
    match fs::read_dir(path) {
        Ok(entries) => entries.flat_map(|it| sources(&it.unwrap().path())).collect(),
        Err(_) => vec![path.to_owned()],
    }
}

/// The modules that a name at the crate's root may come from.
fn origins<'a>(name: &'a str, exports: &'a [Import], source: &Path) -> Vec<&'a str> {
    let from = |last: &str| {
        let paths = exports.iter().filter(|it| it.len() > 1 && it[it.len() - 1] == last);
        paths.map(|it| &*it[usize::from(it[0] == "self" || it[0] == "crate")]).collect::<Vec<_>>()
    };
    let defines = |module: &&str| {
        let texts =
            sources(&source.join(module)).into_iter().chain([source.join(format!("{module}.rs"))]);
        texts.filter_map(|it| fs::read_to_string(it).ok()).any(|text| {
            let words: Vec<_> = text.split(|it: char| !it.is_alphanumeric() && it != '_').collect();
            let kinds = ["struct", "enum", "trait", "type", "fn", "const", "static"];
            words.windows(2).any(|it| kinds.contains(&it[0]) && it[1] == name)
        })
    };
    if source.join(name).is_dir() || source.join(format!("{name}.rs")).exists() {
        return vec![name];
    }
    [from(name), from("*").into_iter().filter(defines).collect()].concat()
}

fn violations(source: &Path) -> Vec<String> {
    let lib = fs::read_to_string(source.join("lib.rs")).unwrap();
    let (layers, exports) = (layers(&lib), imports(&lib));
    let (mut found, mut known) = (Vec::new(), BTreeMap::new());
    for path in sources(source).into_iter().filter(|it| it.extension().is_some_and(|it| it == "rs"))
    {
        let inside = path.strip_prefix(source).unwrap().with_extension("");
        let parts: Vec<_> = inside.iter().map(|it| it.to_str().unwrap()).collect();
        let depth = parts.iter().filter(|it| **it != "mod").count();
        let Some(&own) = layers.get(parts[0]) else {
            if !["lib", "main"].contains(&parts[0]) {
                found.push(format!("{}: its module is in no layer of lib.rs", path.display()));
            }
            continue;
        };
        let text = fs::read_to_string(&path).unwrap();
        for import in imports(text.split("#[cfg(test)]\nmod tests {").next().unwrap()) {
            let ups = import.iter().take_while(|it| *it == "super").count();
            let name = match &*import[0] {
                "crate" => import.get(1),
                _ if ups == depth => import.get(ups),
                _ => None,
            };
            let Some(name) = name else { continue };
            let modules = known.entry(name.clone()).or_insert_with(|| {
                origins(name, &exports, source).into_iter().map(String::from).collect::<Vec<_>>()
            });
            let is_barred =
                |it: &&String| layers.get(*it).is_some_and(|it| it.0 >= own.0 && *it != own);
            if let Some(module) = modules.iter().find(is_barred) {
                found.push(format!("{}: {} is from `{module}`", path.display(), import.join("::")));
            }
        }
    }
    found
}

/// The `src` folder of each crate in `node`.
fn crates() -> Vec<PathBuf> {
    let node = Path::new(env!("CARGO_MANIFEST_DIR"));
    let crates = fs::read_dir(node).unwrap().map(|it| it.unwrap().path()).chain([node.to_owned()]);
    let crates: Vec<_> =
        crates.map(|it| it.join("src")).filter(|it| it.join("lib.rs").exists()).collect();
    assert!(crates.len() >= 5, "{crates:?}");
    crates
}

#[test]
fn no_import_points_upward() {
    let found: Vec<_> = crates().iter().flat_map(|it| violations(it)).collect();
    assert!(found.is_empty(), "\n{}", found.join("\n"));
}

#[test]
fn the_check_follows_groups_exports_and_super() {
    let folder = tempfile::tempdir().unwrap();
    let lib = "//! Layers, lowest first:\n//! 1. `low`, `beside`\n//! 2. `high` + `twin`\n\n\
               pub use high::{Named, Other};\npub use twin::*;";
    for (name, text) in [
        ("lib.rs", lib),
        (
            "low.rs",
            "use crate::{Named, beside::B};\n// crate::high\nfn f() { super::Globbed::new() }",
        ),
        ("beside.rs", ""),
        ("high.rs", "use crate::{low, twin::Globbed};"),
        ("twin.rs", "use crate::Named;\npub struct Globbed;"),
        ("stray.rs", ""),
    ] {
        fs::write(folder.path().join(name), text).unwrap();
    }
    let found = violations(folder.path());
    let mut found: Vec<_> = found.iter().map(|it| it.rsplit_once('/').unwrap().1).collect();
    found.sort_unstable();
    assert_eq!(
        found,
        [
            "low.rs: crate::Named is from `high`",
            "low.rs: crate::beside::B is from `beside`",
            "low.rs: super::Globbed::new is from `twin`",
            "stray.rs: its module is in no layer of lib.rs",
        ]
    );
}
