//! Large values, kept in rows of their own so that a turn writes only what it changes.
//!
//! A large value that a turn has not touched is not written again, and of a list that has grown
//! only the new items are. Values share structure, so comparing pointers is enough to tell.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use bytes::Bytes;
use fermata_language::{Map, NodeItems, Nodes, Value};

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
pub(crate) struct Parts(pub(super) BTreeMap<Id, Value>);

fn segments(part: Id) -> Row {
    Row::new(Table::Part).id(part)
}

pub(crate) fn read_segments(state: &State, part: Id) -> Vec<(Bytes, records::Segment)> {
    state.rows.all(&segments(part))
}

impl Parts {
    pub(super) fn load(state: &State, ids: &[Id]) -> Self {
        let load = |id: &Id| {
            let rows = read_segments(state, *id);
            let values = rows.iter().map(|(_, it)| Reader::new(state).value(&it.tokens));
            let whole = values.reduce(|whole, more| match (whole, more) {
                (Value::List(whole), Value::List(more)) => Value::List(whole.concat(&more)),
                _ => unreachable!("only a list has more than one segment"),
            });
            (*id, whole.expect("a part has a segment"))
        };
        Self(ids.iter().map(load).collect())
    }

    pub(super) fn ids(&self) -> Vec<Id> {
        self.0.keys().copied().collect()
    }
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
}

impl<'a> PartWriter<'a> {
    pub(super) fn new(state: &'a mut State, instance: Id, parts: &'a mut Parts) -> Self {
        Self { inline: Writer::new(state), instance, parts, used: BTreeSet::new() }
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
        for (unused, _) in self.parts.0.extract_if(.., |id, _| !self.used.contains(id)) {
            delete(self.inline.state, unused);
        }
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
        let state = &mut *self.inline.state;
        for (id, stored) in &mut self.parts.0 {
            if covers(stored, value) {
                return *id;
            }
            if let (Value::List(before), Value::List(list)) = (&*stored, value)
                && list.extends(before)
            {
                let added = Value::List(list.iter_from(before.len()).cloned().collect());
                write_segment(state, self.instance, *id, before.len(), &added);
                *stored = value.clone();
                return *id;
            }
        }
        let id = state.new_id();
        write_segment(state, self.instance, id, 0, value);
        self.parts.0.insert(id, value.clone());
        id
    }
}

fn write_segment(state: &mut State, instance: Id, part: Id, first_item: usize, value: &Value) {
    let (mut writer, mut tokens) = (Writer::new(state), Vec::new());
    writer.write(None, value, &mut tokens);
    let segment = records::Segment { tokens, bodies: writer.bodies };
    holders::index_part(state, instance, part, &segment.tokens);
    state.rows.create(segments(part).number(first_item as u64), &segment);
}

/// Whether `value` is certainly `stored`, or the start of it.
fn covers(stored: &Value, value: &Value) -> bool {
    use NodeItems::{Attributes, Elements};
    match (stored, value) {
        (Value::List(stored), Value::List(list)) => stored.extends(list),
        (Value::Map(a), Value::Map(b)) => a.ptr_eq(b),
        (Value::String(a), Value::String(b)) | (Value::Text(a, _), Value::Text(b, _)) => {
            Arc::ptr_eq(a, b)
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
