//! Maps that keep their keys in the order they were first given.

use std::collections::HashMap;
use std::sync::Arc;
use std::{fmt, mem};

use either::Either;

use super::persistent::Persistent;
use super::{Size, Value};
use crate::Name;

/// Up to here, comparing with every key is faster than hashing one.
const UNINDEXED_MAX: usize = 16;
/// Up to here, a plain copy is no slower than a change to a [`Persistent`] map.
const COPIED_MAX: usize = 64;

#[derive(Clone, Default)]
pub struct Map(Arc<Contents>);

#[derive(Clone, Default)]
struct Contents {
    entries: Vec<(Name, Value)>,
    /// Each key's position, if there are more than [`UNINDEXED_MAX`] keys.
    index: Option<Arc<HashMap<Name, usize>>>,
    /// Takes the place of both, once a large map has been changed.
    persistent: Option<Box<Persistent>>,
    /// The depth of a persistent map may be that of an entry which it no longer has.
    size: Size,
    is_element: bool,
    is_caseless: bool,
}

/// What makes one map of another: first these keys are removed, and then these entries are set.
#[derive(Default)]
pub struct MapChanges {
    pub removed: Vec<Name>,
    pub set: Map,
}

impl Map {
    pub fn len(&self) -> usize {
        self.0.persistent.as_ref().map_or(self.0.entries.len(), |it| it.len())
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    pub fn get(&self, key: &str) -> Option<&Value> {
        if let Some(persistent) = &self.0.persistent {
            return persistent.get(key);
        }
        let folded = || self.0.is_caseless.then(|| self.0.position(&key.to_ascii_lowercase()))?;
        self.0.position(key).or_else(folded).map(|position| &self.0.entries[position].1)
    }

    pub fn iter(
        &self,
    ) -> impl DoubleEndedIterator<Item = (&Name, &Value)> + ExactSizeIterator + Clone {
        self.0.iter().map(|(key, value)| (key, value))
    }

    /// Returns the value that it replaces, whose place the new one takes. Copies a shared map.
    pub fn insert(&mut self, key: Name, value: Value) -> Option<Value> {
        Arc::make_mut(&mut self.0).insert(key, value)
    }

    /// Keeps the order of the other keys. Copies a shared map.
    pub fn remove(&mut self, key: &str) -> Option<Value> {
        self.get(key)?;
        Arc::make_mut(&mut self.0).remove(key)
    }

    /// Whether making it anew takes longer than changing this many entries of a
    /// [changeable](Self::changeable) copy.
    pub(crate) fn is_large_beside(&self, changes: usize) -> bool {
        self.len() > COPIED_MAX && (self.is_changeable() || self.len() > 4 * changes)
    }

    pub(crate) fn is_changeable(&self) -> bool {
        self.0.persistent.is_some()
    }

    /// The same entries, in a map whose copies are cheap to change.
    #[must_use]
    pub fn changeable(&self) -> Self {
        if self.is_changeable() || self.len() <= COPIED_MAX || self.is_caseless() {
            return self.clone();
        }
        let mut all = Box::<Persistent>::default();
        self.0.entries.iter().for_each(|(key, value)| _ = all.insert(key.clone(), value.clone()));
        let (size, is_element) = (self.size(), self.is_element());
        Self(Arc::new(Contents { persistent: Some(all), size, is_element, ..Contents::default() }))
    }

    /// `None` unless both are copies of one [changeable](Self::changeable) map. Its time depends only
    /// on how much has changed.
    pub fn changes_since(&self, earlier: &Map) -> Option<MapChanges> {
        let (own, other) = self.0.persistent.as_ref().zip(earlier.0.persistent.as_ref())?;
        let mut set = Map::default();
        let removed = own.changes_since(other, |key, value| {
            set.insert(key.clone(), value.clone());
        })?;
        (self.is_element() == earlier.is_element()).then_some(MapChanges { removed, set })
    }

    /// Has its keys found only as they are written, and an absent one be an error.
    pub(crate) fn into_plain(mut self) -> Self {
        let contents = Arc::make_mut(&mut self.0);
        (contents.is_element, contents.is_caseless) = (false, false);
        self
    }

    /// The same keys with other values, one for each. The two maps share their index.
    pub(crate) fn with_values(&self, values: impl Iterator<Item = Value>) -> Self {
        let entries = self.iter().map(|(key, _)| key.clone()).zip(values).collect();
        let mut contents = Contents { entries, index: self.0.index.clone(), ..Contents::default() };
        contents.measure();
        Self(Arc::new(contents))
    }

    /// Marks it as an XML element, so that reading an absent key gives an empty selection.
    pub fn into_element(mut self) -> Self {
        Arc::make_mut(&mut self.0).is_element = true;
        self
    }

    pub fn is_element(&self) -> bool {
        self.0.is_element
    }

    /// Has its keys, which are in lower case, found in any letter case, as HTTP's headers are.
    pub fn into_caseless(mut self) -> Self {
        Arc::make_mut(&mut self.0).is_caseless = true;
        self
    }

    pub fn is_caseless(&self) -> bool {
        self.0.is_caseless
    }

    /// Whether one is an unchanged clone of the other.
    pub fn ptr_eq(&self, other: &Map) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }

    pub(super) fn size(&self) -> Size {
        self.0.size
    }
}

impl Contents {
    fn iter(&self) -> impl DoubleEndedIterator<Item = &(Name, Value)> + ExactSizeIterator + Clone {
        match &self.persistent {
            None => Either::Left(self.entries.iter()),
            Some(persistent) => Either::Right(persistent.iter()),
        }
    }

    fn position(&self, key: &str) -> Option<usize> {
        match &self.index {
            Some(index) => index.get(key).copied(),
            None => self.entries.iter().position(|(candidate, _)| **candidate == *key),
        }
    }

    fn insert(&mut self, key: Name, value: Value) -> Option<Value> {
        if let Some(persistent) = &mut self.persistent {
            self.size = self.size.and(entry_size(&key, &value));
            let old = persistent.insert(key.clone(), value)?;
            self.subtract(&key, &old);
            return Some(old);
        }
        let Some(position) = self.position(&key) else {
            self.size = self.size.and(entry_size(&key, &value));
            self.push(key, value);
            return None;
        };
        let new = Size::of(&value);
        let old = mem::replace(&mut self.entries[position].1, value);
        let was_deepest = old.depth() == self.size.depth && new.depth < old.depth();
        if was_deepest || self.size.weight == usize::MAX {
            self.measure();
        } else {
            self.size = Size { weight: self.size.weight - old.weight(), ..self.size }.and(new);
        }
        Some(old)
    }

    fn remove(&mut self, key: &str) -> Option<Value> {
        if let Some(persistent) = &mut self.persistent {
            let old = persistent.remove(key)?;
            self.subtract(key, &old);
            return Some(old);
        }
        let (_, old) = self.entries.remove(self.position(key)?);
        self.reindex();
        self.measure();
        Some(old)
    }

    /// Takes the weight of an entry that is gone off the size.
    fn subtract(&mut self, key: &str, value: &Value) {
        match self.size.weight {
            usize::MAX => self.measure(),
            _ => self.size.weight -= entry_size(key, value).weight,
        }
    }

    fn push(&mut self, key: Name, value: Value) {
        if let Some(index) = &mut self.index {
            Arc::make_mut(index).insert(key.clone(), self.entries.len());
        }
        self.entries.push((key, value));
        if self.index.is_none() {
            self.reindex();
        }
    }

    fn reindex(&mut self) {
        let keys = self.entries.iter().map(|(key, _)| key.clone());
        self.index =
            (self.entries.len() > UNINDEXED_MAX).then(|| Arc::new(keys.zip(0..).collect()));
    }

    fn measure(&mut self) {
        let sizes = self.iter().map(|(key, value)| entry_size(key, value));
        self.size = sizes.fold(Size::default(), Size::and);
    }
}

fn entry_size(key: &str, value: &Value) -> Size {
    Size::of(value).and(Size { weight: key.len(), depth: 0 })
}

/// A repeated key keeps its first position and its last value.
impl FromIterator<(Name, Value)> for Map {
    fn from_iter<I: IntoIterator<Item = (Name, Value)>>(entries: I) -> Self {
        let entries = entries.into_iter();
        let mut contents = Contents::default();
        contents.entries.reserve_exact(entries.size_hint().0);
        // The size is computed once at the end. Otherwise each repeated key could compute it again.
        for (key, value) in entries {
            match contents.position(&key) {
                Some(position) => contents.entries[position].1 = value,
                None => contents.push(key, value),
            }
        }
        contents.entries.shrink_to_fit();
        contents.measure();
        Self(Arc::new(contents))
    }
}

impl PartialEq for Map {
    fn eq(&self, other: &Self) -> bool {
        self.len() == other.len() && self.iter().eq(other.iter())
    }
}

impl fmt::Debug for Map {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_map().entries(self.iter()).finish()
    }
}
