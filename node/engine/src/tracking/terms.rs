//! What a block of the journal can be found by. How a term is made is part of the stored format.

use fermata_language::{Map, Name};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use crate::model::Id;

/// How many of an id's last characters its term holds, and so how many a search must give.
const ID_END_CHARS: usize = 6;
const VALUE_CHARS_MAX: usize = 256;
/// The engine's properties that say nothing of which order a message is, and that would make false
/// matches for an order's number.
const UNSEARCHED: [&str; 13] = [
    "Port",
    "ReceivedAt",
    "BatchId",
    "BatchIndex",
    "BatchSize",
    "ErrorType",
    "ErrorDescription",
    "EdiSenderQualifier",
    "EdiReceiverQualifier",
    "EdiSet",
    "EdiVersion",
    "EdiTest",
    "EdiAcknowledges",
];

/// For the events of a message or an instance.
pub(crate) fn subject(id: Id) -> u32 {
    (id.bits() as u32) << 2
}

/// For the events of others that name it.
pub(crate) fn mention(id: Id) -> u32 {
    subject(id) | 1
}

pub(crate) fn value(text: &str) -> u32 {
    let text = searched_part(text);
    let hash = |text: &str| xxh3_64_with_seed(text.as_bytes(), 0) as u32;
    match text.bytes().any(|it| !it.is_ascii() || it.is_ascii_uppercase()) {
        true => hash(&text.to_lowercase()),
        false => hash(text),
    }
}

pub(crate) fn port(name: &str) -> u32 {
    xxh3_64_with_seed(name.as_bytes(), 1) as u32
}

pub(crate) fn application(name: &str) -> u32 {
    xxh3_64_with_seed(name.as_bytes(), 2) as u32
}

fn searched_part(text: &str) -> &str {
    let text = text.trim();
    text.char_indices().nth(VALUE_CHARS_MAX).map_or(text, |(end, _)| &text[..end])
}

/// The values that a message can be found by.
pub(crate) fn values(properties: &Map) -> impl Iterator<Item = Name> {
    let searched = properties.iter().filter(|(name, _)| !UNSEARCHED.contains(&&***name));
    searched.filter_map(|(_, value)| value.to_text().ok())
}

/// What an operator looks for: a value, which may also be an id or the end of one.
pub(crate) struct Needle {
    pub(crate) text: String,
    /// The last bits of an id, and which bits those are.
    id_end: Option<(u128, u128)>,
    is_exact: bool,
}

impl Needle {
    /// It matches in any letter case.
    pub(crate) fn new(text: &str) -> Self {
        // The console shows an id as `msg_…` and its end.
        let end = text.trim().to_ascii_lowercase();
        let end = ["msg_", "inst_"].iter().find_map(|it| end.strip_prefix(it)).unwrap_or(&end);
        let end = end.trim_start_matches(['…', '.']);
        let id = (end.len() >= ID_END_CHARS).then(|| Id::parse(&format!("{end:0>26}"))).flatten();
        let mask = || u128::MAX >> 128_usize.saturating_sub(5 * end.len());
        Self { text: text.trim().into(), id_end: id.map(|id| (id.bits(), mask())), is_exact: false }
    }

    /// It matches a value as it is written, or a whole id.
    pub(crate) fn exact(text: &str) -> Self {
        let loose = Self::new(text);
        Self { id_end: loose.id_end.filter(|it| it.1 == u128::MAX), is_exact: true, ..loose }
    }

    /// Sorted.
    pub(crate) fn terms(&self) -> Vec<u32> {
        let id = self.id_end.map(|(bits, _)| Id::new(bits));
        let mut terms = Vec::from_iter(id.into_iter().flat_map(|id| [subject(id), mention(id)]));
        terms.push(value(&self.text));
        terms.sort_unstable();
        terms
    }

    pub(crate) fn whole_id(&self) -> Option<Id> {
        self.id_end.filter(|it| it.1 == u128::MAX).map(|it| Id::new(it.0))
    }

    pub(crate) fn may_be_id(&self) -> bool {
        self.id_end.is_some()
    }

    pub(crate) fn is_id(&self, id: Id) -> bool {
        self.id_end.is_some_and(|(bits, mask)| id.bits() & mask == bits)
    }

    pub(crate) fn is_value(&self, value: &str) -> bool {
        let (own, value) = (&*self.text, value.trim());
        let lower = |text| str::chars(text).flat_map(char::to_lowercase);
        own == value || (!self.is_exact && lower(own).eq(lower(value)))
    }
}
