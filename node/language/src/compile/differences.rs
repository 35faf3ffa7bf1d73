//! How one version of an application differs from another, for `deploy --dry-run`.

use indexmap::IndexMap;

use super::Source;
use super::report::Report;
use super::yaml::{Kind, Node};
use crate::{Application, Limits, Value};

const SECTIONS: [(&str, &str); 8] = [
    ("namespaces", "namespace"),
    ("tables", "table"),
    ("functions", "function"),
    ("messages", "message type"),
    ("maps", "map"),
    ("policies", "policy"),
    ("ports", "port"),
    ("orchestrations", "orchestration"),
];
const VALUE_CHARS_MAX: usize = 256;

/// A line for each difference. With no version `before`, everything is new.
pub fn differences(
    before: Option<(&Source, &Application)>,
    after: (&Source, &Application),
    limits: &Limits,
) -> Vec<String> {
    let nothing = Source::default();
    let (old, new) = (before.map_or(&nothing, |it| it.0), after.0);
    let mut lines = Vec::new();
    if old.environment != new.environment {
        let [old, new] = [old, new].map(|it| it.environment.as_deref().unwrap_or("none"));
        lines.push(format!("changes the environment from {old} to {new}"));
    }

    let [old_root, new_root] = [old, new].map(|it| it.definition(limits, &mut Report::default()));
    for (section, noun) in SECTIONS {
        let changed = |name: &str, old: &&Node, new: &&Node| {
            let addresses = before
                .filter(|_| noun == "port")
                .map(|it| [it.1, after.1].map(|it| address(it, name)));
            match addresses {
                Some([old, new]) if old != new => Some(format!(" from {old} to {new}")),
                _ => (!is_same(old, new)).then(String::new),
            }
        };
        compare(
            noun,
            [entries(&old_root, section), entries(&new_root, section)],
            changed,
            &mut lines,
        );
    }

    let settings = [before.map(|it| it.1), Some(after.1)].map(|it| {
        Vec::from_iter(
            it.into_iter().flat_map(|it| it.settings.iter()).map(|(name, value)| (&**name, value)),
        )
    });
    let shown = |value: &Value| value.preview(VALUE_CHARS_MAX);
    compare(
        "setting",
        settings,
        |_, old, new| (old != new).then(|| format!(" from {} to {}", shown(old), shown(new))),
        &mut lines,
    );

    let files =
        [old, new].map(|it| Vec::from_iter(it.files.iter().map(|(path, bytes)| (&**path, bytes))));
    compare("file", files, |_, old, new| (old != new).then(String::new), &mut lines);
    lines
}

/// `changed` says how a part that both have has changed, if it has.
fn compare<T>(
    noun: &str,
    [old, new]: [Vec<(&str, T)>; 2],
    changed: impl Fn(&str, &T, &T) -> Option<String>,
    lines: &mut Vec<String>,
) {
    let mut old = IndexMap::<_, _>::from_iter(old);
    for (name, new) in new {
        lines.extend(match old.swap_remove(name) {
            None => Some(format!("adds the {noun} {name}")),
            Some(old) => {
                changed(name, &old, &new).map(|how| format!("changes the {noun} {name}{how}"))
            }
        });
    }
    lines.extend(old.keys().map(|name| format!("removes the {noun} {name}")));
}

fn entries<'a>(root: &'a Node, section: &str) -> Vec<(&'a str, &'a Node)> {
    let sections = root.entries().filter(|it| *it.name == *section);
    sections.flat_map(|it| it.value.entries()).map(|it| (&*it.name, &it.value)).collect()
}

fn address<'a>(application: &'a Application, port: &str) -> &'a str {
    let receiving = application.receive_ports.get(port).map(|it| &*it.endpoint.address);
    receiving
        .or_else(|| Some(&application.send_ports.get(port)?.primary.endpoint.address))
        .unwrap_or_default()
}

/// Whatever the comments and the layout.
fn is_same(old: &Node, new: &Node) -> bool {
    match (&old.kind, &new.kind) {
        (Kind::Scalar { value: old, .. }, Kind::Scalar { value: new, .. }) => old == new,
        (Kind::List(old), Kind::List(new)) => {
            old.len() == new.len() && old.iter().zip(new.iter()).all(|(old, new)| is_same(old, new))
        }
        (Kind::Mapping(_), Kind::Mapping(_)) => {
            old.entries().count() == new.entries().count()
                && old
                    .entries()
                    .zip(new.entries())
                    .all(|(old, new)| old.name == new.name && is_same(&old.value, &new.value))
        }
        _ => false,
    }
}
