//! Lists that are cheap to append to, however long they are.
//!
//! A list made by appending to another shares its [`Lineage`]. Of two lists that share one, the shorter
//! is a prefix of the longer, which lets the engine store only the new items.

use std::fmt;
use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, OnceLock, Weak};

use super::{Size, Value};

/// Up to here a plain copy is no slower than a persistent vector, whose first chunk takes KiBs.
const FEW_MAX: usize = 64;

#[derive(Clone, Default)]
pub struct List(Arc<Contents>);

#[derive(Default)]
struct Contents {
    items: Items,
    size: Size,
    /// Unset until something is appended, which for most lists never happens.
    lineage: OnceLock<Arc<Lineage>>,
}

enum Items {
    Few(Vec<Value>),
    Many(Box<imbl::Vector<Value>>),
}

impl Default for Items {
    fn default() -> Self {
        Self::Few(Vec::new())
    }
}

/// A series of lists, each made by appending to the one before.
struct Lineage {
    longest: AtomicUsize,
    /// The lineage that this one branched from, and how many items they have in common.
    branch: Option<(Weak<Lineage>, usize)>,
}

impl List {
    pub fn len(&self) -> usize {
        match &self.0.items {
            Items::Few(items) => items.len(),
            Items::Many(items) => items.len(),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    pub fn get(&self, index: usize) -> Option<&Value> {
        match &self.0.items {
            Items::Few(items) => items.get(index),
            Items::Many(items) => items.get(index),
        }
    }

    pub fn iter(&self) -> impl DoubleEndedIterator<Item = &Value> + ExactSizeIterator {
        self.iter_from(0)
    }

    /// The items from `start` on, without visiting those before.
    pub fn iter_from(
        &self,
        start: usize,
    ) -> impl DoubleEndedIterator<Item = &Value> + ExactSizeIterator {
        (start..self.len()).map(|index| match &self.0.items {
            Items::Few(items) => &items[index],
            Items::Many(items) => &items[index],
        })
    }

    /// This list followed by `other`, in time that depends only on the length of the shorter.
    pub fn concat(&self, other: &List) -> List {
        if other.is_empty() {
            return self.clone();
        }
        if self.is_empty() {
            return other.clone();
        }
        let length = self.len() + other.len();
        let both = self.iter().chain(other.iter()).cloned();
        let items = match (&self.0.items, &other.0.items) {
            (_, Items::Many(items)) if self.len() < other.len() => {
                let mut items = items.clone();
                self.iter().rev().for_each(|it| items.push_front(it.clone()));
                Items::Many(items)
            }
            (Items::Few(_), _) if length <= FEW_MAX => Items::Few(both.collect()),
            (Items::Few(_), _) => Items::Many(Box::new(both.collect())),
            (Items::Many(items), _) => {
                let mut items = items.clone();
                items.extend(other.iter().cloned());
                Items::Many(items)
            }
        };
        let size = self.size().and(other.size());
        Self(Arc::new(Contents { items, size, lineage: self.lineage_for(length).into() }))
    }

    /// These of its items, in time that depends on how many are kept or else dropped, whichever is less.
    pub(crate) fn slice(&self, kept: Range<usize>) -> List {
        let mut items = match &self.0.items {
            Items::Many(items) if 2 * kept.len() > self.len() => items.clone(),
            _ => return self.iter_from(kept.start).take(kept.len()).cloned().collect(),
        };
        let mut size = self.size();
        for index in (0..kept.start).chain(kept.end..self.len()) {
            let dropped = if index < kept.start { items.pop_front() } else { items.pop_back() };
            size.weight = size.weight.saturating_sub(dropped.map_or(0, |it| it.weight()));
        }
        Self(Arc::new(Contents { items: Items::Many(items), size, lineage: OnceLock::new() }))
    }

    /// A copy with another value at `index`, which must exist.
    pub(crate) fn with(&self, index: usize, value: Value) -> List {
        let Items::Many(items) = &self.0.items else {
            let pick = |(at, old)| Value::clone(if at == index { &value } else { old });
            return self.iter().enumerate().map(pick).collect();
        };
        let weight = self.size().weight.saturating_sub(items[index].weight());
        let size = Size { weight, ..self.size() }.and(Size::of(&value));
        let items = Items::Many(Box::new(items.update(index, value)));
        Self(Arc::new(Contents { items, size, lineage: OnceLock::new() }))
    }

    /// True only if `earlier` is certainly a prefix of this list, or the same. O(1).
    pub fn extends(&self, earlier: &List) -> bool {
        if earlier.is_empty() || Arc::ptr_eq(&self.0, &earlier.0) {
            return true;
        }
        let (Some(ours), Some(theirs)) = (self.0.lineage.get(), earlier.0.lineage.get()) else {
            return false;
        };
        match &ours.branch {
            _ if Arc::ptr_eq(ours, theirs) => earlier.len() <= self.len(),
            Some((trunk, common)) => {
                trunk.as_ptr() == Arc::as_ptr(theirs) && earlier.len() <= *common
            }
            None => false,
        }
    }

    pub(super) fn size(&self) -> Size {
        self.0.size
    }

    /// The lineage of this list once it has grown to `length`.
    fn lineage_for(&self, length: usize) -> Arc<Lineage> {
        let start = |longest: usize, branch| Arc::new(Lineage { longest: longest.into(), branch });
        let ours = self.0.lineage.get_or_init(|| start(self.len(), None));
        match ours.longest.compare_exchange(self.len(), length, Ordering::AcqRel, Ordering::Acquire)
        {
            Ok(_) => ours.clone(),
            Err(_) => start(length, Some((Arc::downgrade(ours), self.len()))),
        }
    }
}

impl FromIterator<Value> for List {
    fn from_iter<I: IntoIterator<Item = Value>>(values: I) -> Self {
        let mut values = values.into_iter().fuse();
        let mut few: Vec<Value> = values.by_ref().take(FEW_MAX).collect();
        let mut size = few.iter().map(Size::of).fold(Size::default(), Size::and);
        let items = match values.next() {
            None => {
                few.shrink_to_fit();
                Items::Few(few)
            }
            Some(next) => {
                let rest = [next].into_iter().chain(values);
                let rest = rest.inspect(|value| size = size.and(Size::of(value)));
                Items::Many(Box::new(few.into_iter().chain(rest).collect()))
            }
        };
        Self(Arc::new(Contents { items, size, lineage: OnceLock::new() }))
    }
}

impl PartialEq for List {
    fn eq(&self, other: &Self) -> bool {
        self.len() == other.len() && self.iter().eq(other.iter())
    }
}

impl fmt::Debug for List {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_list().entries(self.iter()).finish()
    }
}
