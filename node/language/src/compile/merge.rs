//! Joins an application's files into one definition.

use std::rc::Rc;

use bytes::Bytes;

use super::report::Report;
use super::span::File;
use super::yaml::{Entry, Kind, Loader, Mapping, Node};
use crate::Limits;

/// The top-level mapping of all the files together. `size` is that of the whole application.
pub(super) fn definition<'a>(
    definitions: impl Iterator<Item = (&'a String, &'a Bytes)>,
    size: usize,
    limits: &Limits,
    report: &mut Report,
) -> Node {
    let mut definitions = definitions.peekable();
    let first_name = definitions.peek().map_or("app.yaml", |(name, _)| name.as_str());
    let nowhere = File::new(first_name, "").span(0..0);
    let limit = limits.application_bytes;
    if size > limit {
        report.error(&nowhere, format!("the application is past its limit of {limit} bytes"));
        return Node { span: nowhere, kind: Kind::Broken };
    }

    let mut loader = Loader::new(limits, report);
    let files: Vec<_> = definitions.map(|(name, bytes)| loader.load(name, bytes)).collect();
    let mut complete = files.iter().all(Option::is_some);
    let mut span = None;
    let mut merged = Mapping::default();
    for document in files.iter().flatten().flatten().filter(|document| !document.is_null()) {
        if matches!(document.kind, Kind::Scalar { .. } | Kind::List(_)) {
            report
                .error(&document.span, "a definition is a mapping of keys")
                .help("it starts like `application: orders`; keep other YAML in a subfolder");
        }
        complete &= document.mapping().is_some_and(|mapping| !mapping.incomplete);
        span.get_or_insert_with(|| document.span.clone());
        for entry in document.entries() {
            join(&mut merged, entry, report);
        }
    }
    merged.incomplete |= !complete;
    Node { span: span.unwrap_or(nowhere), kind: Kind::Mapping(Rc::new(merged)) }
}

fn join(merged: &mut Mapping, entry: &Entry, report: &mut Report) {
    let Some(earlier) = merged.entries.get_mut(&entry.name) else {
        return merged.insert(entry.clone(), report);
    };
    match (&mut earlier.value.kind, &entry.value.kind) {
        (Kind::Mapping(section), Kind::Mapping(more)) => {
            let section = Rc::make_mut(section);
            section.incomplete |= more.incomplete;
            more.entries.values().for_each(|entry| section.insert(entry.clone(), report));
        }
        // Each file may say which application it belongs to.
        (Kind::Scalar { text: first, .. }, Kind::Scalar { text, .. }) if first == text => {}
        _ if entry.value.is_null() => {}
        _ => {
            if earlier.value.is_null() {
                *earlier = entry.clone();
            } else {
                merged.insert(entry.clone(), report);
            }
        }
    }
}
