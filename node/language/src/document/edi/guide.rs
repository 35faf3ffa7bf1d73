//! What one of BizTalk's EDI schemas says of a set: its loops, segments and elements, and what
//! BizTalk calls them.
//!
//! It is [stored](crate::document::stored) with each message.

use indexmap::IndexSet;
use serde::{Deserialize, Serialize};

use super::syntax::is_tag;
use crate::document::schema::declarations::{Declaration, Kind};
use crate::document::stored::is_default;

#[derive(Serialize, Deserialize)]
pub(crate) struct Guide {
    pub(super) namespace: String,
    pub(super) root: Entry,
    /// Each is sorted.
    pub(super) code_lists: Vec<Vec<String>>,
}

/// A segment or a loop, where it may stand.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Entry {
    /// With its prefix, if it is in the namespace. Empty for a group that has no element.
    pub(super) name: String,
    #[serde(skip_serializing_if = "is_default")]
    pub(super) min: u32,
    pub(super) max: u32,
    /// Empty for a loop.
    #[serde(skip_serializing_if = "is_default")]
    pub(super) tag: String,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(super) fields: Vec<Field>,
    /// What tells a segment from others with its tag.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(super) triggers: Vec<Trigger>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(super) entries: Vec<Entry>,
    #[serde(skip_serializing_if = "is_default")]
    pub(super) is_unordered: bool,
    /// Only its first segment begins it, even if that is optional.
    #[serde(skip_serializing_if = "is_default")]
    pub(super) has_leader: bool,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Trigger {
    /// Both from 0.
    pub(super) element: usize,
    pub(super) component: usize,
    pub(super) values: Vec<String>,
}

/// An element or a component.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Field {
    pub(super) name: String,
    #[serde(skip_serializing_if = "is_default")]
    pub(super) is_required: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub(super) repeats: bool,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(super) components: Vec<Field>,
    #[serde(skip_serializing_if = "is_default")]
    pub(super) data: Data,
    #[serde(skip_serializing_if = "is_default")]
    pub(super) shortest: u32,
    #[serde(skip_serializing_if = "is_default")]
    pub(super) longest: Option<u32>,
    #[serde(skip_serializing_if = "is_default")]
    pub(super) code_list: Option<usize>,
}

#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Data {
    #[default]
    Text,
    /// Any decimals are implied.
    Integer,
    Decimal,
    Date,
    Time,
}

pub(super) const PREFIX: &str = "ns0";

pub(super) fn local(name: &str) -> &str {
    name.rsplit(':').next().unwrap_or_default()
}

impl Guide {
    pub(crate) fn new(root: &Declaration) -> Result<Self, String> {
        let mut code_lists = IndexSet::new();
        let entry = Entry::new(root, &mut code_lists)?;
        if root.kind != Kind::Record || entry.entries.is_empty() {
            return Err(format!(
                "{} does not describe the segments of a set, as BizTalk's EDI schemas do",
                root.name
            ));
        }
        Ok(Self {
            namespace: root.namespace.clone(),
            root: entry,
            code_lists: code_lists.into_iter().collect(),
        })
    }
}

fn qualified(declared: &Declaration) -> String {
    if declared.namespace.is_empty() {
        declared.name.clone()
    } else {
        format!("{PREFIX}:{}", declared.name)
    }
}

impl Entry {
    fn new(declared: &Declaration, code_lists: &mut IndexSet<Vec<String>>) -> Result<Self, String> {
        let Declaration { name, notes, children, min, max, .. } = declared;
        let mut entry = Self { name: qualified(declared), min: *min, max: *max, ..Self::default() };
        let has_fields = children.iter().any(|it| it.kind == Kind::Field);
        let parts = children.iter().filter(|it| it.kind != Kind::Attribute);
        if let Some(tag) = notes.get("tag_name").or(has_fields.then_some(name)) {
            // A tag that is used twice has a suffix, such as `_2`.
            entry.tag = tag
                .split('_')
                .next()
                .filter(|it| is_tag(it))
                .ok_or_else(|| format!("{name} is neither a segment nor a loop"))?
                .into();
            entry.fields = parts.map(|it| Field::new(it, code_lists)).collect();
        } else {
            entry.entries = parts.map(|it| Self::new(it, code_lists)).collect::<Result<_, _>>()?;
            entry.is_unordered = declared.kind == Kind::Choice;
            entry.has_leader = declared.kind == Kind::Record
                && !notes.is_empty()
                && entry.entries.first().is_some_and(|it| !it.tag.is_empty());
        }
        if let Some((path, values)) = notes.get("trigger_field").zip(notes.get("trigger_value")) {
            entry.add_trigger(&Vec::from_iter(path.split('/')), values);
        }
        Ok(entry)
    }

    fn add_trigger(&mut self, path: &[&str], values: &str) {
        let place = |fields: &[Field], name: Option<&&str>| {
            fields.iter().position(|it| Some(&local(&it.name)) == name)
        };
        if let Some(element) = place(&self.fields, path.first()) {
            let component = place(&self.fields[element].components, path.get(1)).unwrap_or(0);
            self.triggers.push(Trigger {
                element,
                component,
                values: values.split_whitespace().map(String::from).collect(),
            });
        } else if let Some(inner) =
            self.entries.iter_mut().find(|it| Some(&local(&it.name)) == path.first())
        {
            inner.add_trigger(&path[1..], values);
        }
    }

    /// The tag of the segment that must be there if it is required, unless it can be empty.
    pub(super) fn needed_tag(&self) -> Option<&str> {
        match &self.entries[..] {
            _ if self.min == 0 || self.is_unordered => None,
            [] => Some(&*self.tag).filter(|it| !it.is_empty()),
            [first, ..] if self.has_leader => Some(&first.tag),
            all => all.iter().find_map(Self::needed_tag),
        }
    }
}

impl Field {
    fn new(declared: &Declaration, code_lists: &mut IndexSet<Vec<String>>) -> Self {
        let value = &declared.value;
        let data = |base: &String| match base.as_bytes() {
            [b'X', b'1', b'2', b'_', b'N'] | [b'X', b'1', b'2', b'_', b'N', b'0'..=b'9'] => {
                Some(Data::Integer)
            }
            b"X12_R" | [b'X', b'1', b'2', b'_', b'R', b'0'..=b'9'] | b"EDIFACT_N" => {
                Some(Data::Decimal)
            }
            b"X12_DT" => Some(Data::Date),
            b"X12_TM" => Some(Data::Time),
            _ => None,
        };
        let mut codes = value.codes.clone();
        codes.sort();
        Self {
            name: qualified(declared),
            is_required: declared.min > 0,
            repeats: declared.max > 1,
            code_list: (!codes.is_empty()).then(|| code_lists.insert_full(codes).0),
            components: declared.children.iter().map(|it| Self::new(it, code_lists)).collect(),
            data: value.bases.iter().find_map(data).unwrap_or_default(),
            shortest: value.min_length.unwrap_or(0),
            longest: value.max_length,
        }
    }
}
