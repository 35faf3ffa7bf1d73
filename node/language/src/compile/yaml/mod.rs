//! YAML as a tree that knows where each node was written.
//!
//! Invariants: a mapping's keys are distinct; with aliases expanded, a tree is no deeper than
//! `Limits::nesting`, and all aliases together add no more than `Limits::application_bytes`.

mod load;
mod scalar;
mod traps;

use std::ops::Range;
use std::rc::Rc;

use indexmap::IndexMap;

pub(super) use load::Loader;
pub(super) use scalar::resolve;

use super::report::Report;
use super::span::Span;
use crate::{Name, Value};

/// Cheap to clone: an alias shares its anchor's content.
#[derive(Clone)]
pub(super) struct Node {
    pub span: Span,
    pub kind: Kind,
}

#[derive(Clone)]
pub(super) enum Kind {
    /// `text` is as written, less quotes and escapes; `value` has the type that YAML gives it.
    Scalar {
        text: Name,
        value: Value,
    },
    List(Rc<[Node]>),
    Mapping(Rc<Mapping>),
    /// A node with an error that has been reported. No further error is reported about it.
    Broken,
}

#[derive(Clone, Default)]
pub(super) struct Mapping {
    pub entries: IndexMap<Name, Entry>,
    /// An entry was lost to an error, so what seems to be missing may not be.
    pub incomplete: bool,
}

#[derive(Clone)]
pub(super) struct Entry {
    pub name: Name,
    pub key: Span,
    pub value: Node,
}

impl Node {
    pub(super) fn text(&self) -> Option<&Name> {
        match &self.kind {
            Kind::Scalar { text, .. } => Some(text),
            _ => None,
        }
    }

    pub(super) fn is_null(&self) -> bool {
        matches!(self.kind, Kind::Scalar { value: Value::Null, .. })
    }

    pub(super) fn mapping(&self) -> Option<&Mapping> {
        match &self.kind {
            Kind::Mapping(mapping) => Some(mapping),
            _ => None,
        }
    }

    /// A mapping's entries; anything else has none.
    pub(super) fn entries(&self) -> impl Iterator<Item = &Entry> + Clone {
        self.mapping().into_iter().flat_map(|mapping| mapping.entries.values())
    }

    /// A list's items. Null is an empty list, and anything else a list of itself.
    pub(super) fn items(&self) -> &[Node] {
        match &self.kind {
            Kind::List(items) => items,
            _ if self.is_null() => &[],
            _ => std::slice::from_ref(self),
        }
    }

    /// Where `range` of a scalar's text was written; failing that, the whole node.
    pub(super) fn locate(&self, range: &Range<usize>) -> Span {
        let found = self.text().and_then(|text| scalar::align(text, self.span.text(), range));
        let base = self.span.range.start;
        found.map_or(self.span.clone(), |at| self.span.file.span(base + at.start..base + at.end))
    }
}

impl Mapping {
    /// Adds an entry, or reports that its key is taken.
    pub(super) fn insert(&mut self, entry: Entry, report: &mut Report) {
        if let Some(first) = self.entries.get(&entry.name) {
            report
                .error(&entry.key, format!("\"{}\" is defined twice", entry.name))
                .also(&first.key, "first defined here")
                .help("remove or rename one of them");
            self.incomplete = true;
        } else {
            self.entries.insert(entry.name.clone(), entry);
        }
    }
}
