//! Large values, kept in rows of their own so that a turn writes only what it changes.
//!
//! A large value that a turn has not touched is not written again. Of a list or a string that has
//! grown only the new end is, and of a map only what has changed. Values share structure, so
//! comparing pointers is enough to tell.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use bytes::Bytes;
use fermata_language::{List, Map, MapChanges, NodeItems, Nodes, Value};

use super::holders;
use crate::model::records::{Token, token::Kind};
use crate::model::{Id, records};
use crate::state::values::{Reader, Writer};
use crate::state::{Row, State, Table};

/// A smaller value is written inline with its instance, which costs less than a row would.
const INLINE_BYTES_MAX: usize = 2048;
/// A map of at most this many entries, at most this deep in a variable, is stored entry by entry,
/// so that a list can grow inside it. The two limits bound the number of parts of one variable.
const OPENED_ENTRIES_MAX: usize = 16;
const OPENED_DEPTH_MAX: usize = 2;

/// One instance's parts, each as it is stored.
#[derive(Default)]
pub(crate) struct Parts {
    pub(super) values: BTreeMap<Id, Value>,
    /// For each map that has changed: how many segments of changes it has, and their weight.
    changes: BTreeMap<Id, (u64, usize)>,
    /// How much more the last save has written than the parts have grown by.
    pub(crate) rewritten_bytes: usize,
}

fn segments(part: Id) -> Row {
    Row::new(Table::Part).id(part)
}

pub(crate) fn read_segments(state: &State, part: Id) -> Vec<(Bytes, records::Segment)> {
    state.rows.all(&segments(part))
}

impl Parts {
    pub(super) fn load(state: &State, ids: &[Id]) -> Self {
        let mut parts = Self::default();
        for id in ids {
            let rows = read_segments(state, *id);
            let mut values = rows.iter().map(|(_, it)| Reader::new(state).value(&it.tokens));
            let whole = match values.next().expect("a part has a segment") {
                Value::Map(first) => Value::Map(values.fold(first.changeable(), |map, changes| {
                    parts.count_changes(*id, &changes);
                    changed(map, &changes).expect("stored changes are whole")
                })),
                first => values.fold(first, |whole, more| match (whole, more) {
                    (Value::List(whole), Value::List(more)) => Value::List(whole.concat(&more)),
                    (Value::String(whole), Value::String(more)) => whole.concat(&more).into(),
                    _ => unreachable!("no other value has more than one segment"),
                }),
            };
            parts.values.insert(*id, whole);
        }
        parts
    }

    pub(super) fn ids(&self) -> Vec<Id> {
        self.values.keys().copied().collect()
    }

    fn weight(&self) -> usize {
        self.values.values().map(Value::weight).fold(0, usize::saturating_add)
    }

    /// Returns the number of their segment.
    fn count_changes(&mut self, part: Id, changes: &Value) -> u64 {
        let (count, weight) = self.changes.entry(part).or_default();
        (*count, *weight) = (*count + 1, *weight + changes.weight());
        *count
    }
}

/// A segment of changes: a list of the keys to remove, and a map of the entries to set.
fn stored_changes(MapChanges { removed, set }: MapChanges) -> Value {
    let removed = List::from_iter(removed.into_iter().map(Value::from));
    List::from_iter([removed.into(), set.into()]).into()
}

fn changed(mut map: Map, changes: &Value) -> Option<Map> {
    let (Value::List(removed), Value::Map(set)) = changes.item(0).zip(changes.item(1))? else {
        return None;
    };
    for key in removed.iter() {
        map.remove(&key.to_text().ok()?);
    }
    set.iter().for_each(|(key, value)| _ = map.insert(key.clone(), value.clone()));
    Some(map)
}

pub(crate) fn delete(state: &mut State, part: Id) {
    for (key, segment) in read_segments(state, part) {
        holders::forget_part(state, part, &segment.tokens);
        state.bodies.release(segment.bodies);
        state.rows.delete(Row::from(&key));
    }
}

/// Writes all the values of one snapshot.
pub(super) struct PartWriter<'a> {
    inline: Writer<'a>,
    instance: Id,
    parts: &'a mut Parts,
    used: BTreeSet<Id>,
    weight_before: usize,
    written_bytes: usize,
}

impl<'a> PartWriter<'a> {
    pub(super) fn new(state: &'a mut State, instance: Id, parts: &'a mut Parts) -> Self {
        let (used, weight_before) = (BTreeSet::new(), parts.weight());
        Self { inline: Writer::new(state), instance, parts, used, weight_before, written_bytes: 0 }
    }

    pub(super) fn value(&mut self, value: &Value) -> Vec<Token> {
        let mut tokens = Vec::new();
        self.write(None, value, 0, &mut tokens);
        tokens
    }

    pub(super) fn entries(&mut self, variables: &Map) -> Vec<Token> {
        let mut tokens = Vec::new();
        variables.iter().for_each(|(name, value)| self.write(Some(name), value, 0, &mut tokens));
        tokens
    }

    /// Deletes the parts that nothing has referred to. Returns the bodies that the inline values
    /// refer to.
    pub(super) fn finish(self) -> Vec<Id> {
        for (unused, _) in self.parts.values.extract_if(.., |id, _| !self.used.contains(id)) {
            self.parts.changes.remove(&unused);
            delete(self.inline.state, unused);
        }
        let growth = self.parts.weight().saturating_sub(self.weight_before);
        self.parts.rewritten_bytes = self.written_bytes.saturating_sub(growth);
        self.inline.bodies
    }

    fn write(&mut self, key: Option<&str>, value: &Value, depth: usize, out: &mut Vec<Token>) {
        let token = |kind| Token { kind: Some(kind), key: key.map(str::to_owned), origin: None };
        match value {
            _ if value.weight() <= INLINE_BYTES_MAX => self.inline.write(key, value, out),
            Value::Map(map) if map.len() <= OPENED_ENTRIES_MAX && depth < OPENED_DEPTH_MAX => {
                out.push(token(Kind::opening(map)));
                map.iter().for_each(|(key, value)| self.write(Some(key), value, depth + 1, out));
            }
            _ => {
                let id = self.store(value);
                self.used.insert(id);
                let length = if let Value::List(list) = value { list.len() as u64 } else { 0 };
                out.push(token(Kind::Part(records::PartRef { id, length })));
            }
        }
    }

    /// Writes whatever is new in `value`, and returns the id of the part that holds it.
    fn store(&mut self, value: &Value) -> Id {
        if let Some((id, _)) = self.parts.values.iter().find(|(_, stored)| covers(stored, value)) {
            return *id;
        }
        let mut stored = self.parts.values.iter();
        let (id, number, segment) =
            match stored.find_map(|(id, it)| Some((*id, self.addition(*id, it, value)?))) {
                Some((id, Addition::Items(first, items))) => (id, first as u64, items),
                Some((id, Addition::Changes(all))) => (id, self.parts.count_changes(id, &all), all),
                None => (self.inline.state.new_id(), 0, value.clone()),
            };
        let (mut writer, mut tokens) = (Writer::new(self.inline.state), Vec::new());
        writer.write(None, &segment, &mut tokens);
        let row = records::Segment { tokens, bodies: writer.bodies };
        holders::index_part(self.inline.state, self.instance, id, &row.tokens);
        self.inline.state.rows.create(segments(id).number(number), &row);
        self.written_bytes += segment.weight();
        self.parts.values.insert(id, value.clone());
        id
    }

    /// What would make `value` of a part, if anything.
    fn addition(&self, part: Id, stored: &Value, value: &Value) -> Option<Addition> {
        match (stored, value) {
            (Value::List(before), Value::List(list)) if list.extends(before) => {
                let items = Value::List(list.iter_from(before.len()).cloned().collect());
                Some(Addition::Items(before.len(), items))
            }
            // Another variable may need the part as it is.
            _ if self.used.contains(&part) || !self.inline.state.has_level_2() => None,
            (Value::String(before), Value::String(text)) => {
                let added = text.added_to(before).filter(|it| !it.is_empty())?;
                Some(Addition::Items(before.len(), added.into()))
            }
            (Value::Map(before), Value::Map(map)) => {
                let changes = stored_changes(map.changes_since(before)?);
                let earlier = self.parts.changes.get(&part).map_or(0, |(_, weight)| *weight);
                // Writing it anew keeps what a load reads in proportion to the map.
                (earlier + changes.weight() <= value.weight()).then_some(Addition::Changes(changes))
            }
            _ => None,
        }
    }
}

enum Addition {
    /// Of a list, or the bytes of a string. With the index of the first.
    Items(usize, Value),
    Changes(Value),
}

/// Whether `value` is certainly `stored`, or the start of it.
fn covers(stored: &Value, value: &Value) -> bool {
    use NodeItems::{Attributes, Elements};
    match (stored, value) {
        (Value::List(stored), Value::List(list)) => stored.extends(list),
        (Value::Map(a), Value::Map(b)) => a.ptr_eq(b),
        (Value::String(a), Value::String(b)) | (Value::Text(a, _), Value::Text(b, _)) => {
            a.ptr_eq(b)
        }
        (Value::Bytes(a), Value::Bytes(b)) => std::ptr::eq(&a[..], &b[..]),
        (Value::Nodes(Nodes { items: a, .. }), Value::Nodes(Nodes { items: b, .. })) => {
            match (a, b) {
                (Elements { ordinals: a, body: x }, Elements { ordinals: b, body: y }) => {
                    Arc::ptr_eq(a, b) && x.ptr_eq(y)
                }
                (Attributes(a), Attributes(b)) => Arc::ptr_eq(a, b),
                _ => false,
            }
        }
        _ => false,
    }
}
