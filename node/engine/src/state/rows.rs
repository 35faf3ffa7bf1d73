//! The tables, and the writes of the open transaction over them.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::sync::Arc;

use bytes::Bytes;
use prost::Message;
use smallvec::SmallVec;

use crate::model::Id;
use crate::{Change, PortId, Store};

/// The first byte of a key. Each comment gives the rest of the key → the record. The numbers are
/// part of the stored format. Keys that start with 0 are left to the host.
#[derive(Clone, Copy)]
pub(crate) enum Table {
    /// → `Clock`
    Clock = 1,
    /// application → `Application`
    Application = 2,
    /// application, version → `Version`
    Version = 3,
    /// application → `Counters`
    Counters = 4,
    /// instance → nothing. The instances that need a turn.
    Ready = 5,
    /// due time, kind, id → what the kind needs
    Timer = 6,
    /// body → its bytes, which may be compressed; the hash of a format's long options → those options
    Body = 7,
    /// body → `References`
    References = 8,
    /// message, copy → `MessageCopy`
    Copy = 9,
    /// message, copy → nothing
    SuspendedCopy = 10,
    /// key → `Key`
    Key = 11,
    /// key, copy → `CopyRef`
    Mailbox = 12,
    /// key, position → the instance's `Id`
    Claimant = 13,
    /// port, whether for its backup, position → `CopyRef`
    Queue = 14,
    /// hash of a port and an idempotency key → `IdempotencyRecord`
    IdempotencyRecord = 15,
    /// port, volume → `Checkpoint`
    Checkpoint = 16,
    /// instance → `Instance`
    Instance = 17,
    /// instance → nothing
    SuspendedInstance = 18,
    /// hash of a correlation value, instance → nothing. Also, for the messages that instances hold:
    /// message, instance → nothing; and message, part → the instance's `Id`.
    InstanceByKey = 19,
    /// part, index of its first item or number of its changes → `Segment`
    Part = 20,
    /// instance, page → `HistoryPage`
    History = 21,
    /// ordered queue, position → `CopyRef`
    OrderedQueue = 22,
    /// copy → `Answer`
    Answer = 23,
    /// port → nothing
    StoppedPort = 24,
    /// partition → `Channel`
    Channel = 25,
    /// partition, number → `Signal`
    Outbox = 26,
    /// claim id → nothing. The claims of this partition's instances on other partitions' keys.
    RemoteClaim = 27,
    /// key, instance → `RemoteClaimant`
    RemoteClaimant = 28,
    /// copy → a partition. The deliveries that instances wait for in other partitions' ordered queues.
    RemoteDelivery = 29,
    /// port, message → `Batch`
    Batch = 30,
    /// hash of a port → `NextRun`
    NextRun = 31,
    /// id → `AuditEntry`
    Audit = 32,
    /// hash of what its members have in common → `Cause`
    Cause = 33,
    /// cause, and an instance or a message and a copy → nothing
    ByCause = 34,
    /// hash of a property's value, message, copy → nothing. Only suspended copies.
    CopyByValue = 35,
    /// port, message, copy → nothing. The copies in ordered queues that are suspended or have failed.
    Blocker = 36,
    /// See `journal/segment.rs`. Also, from release 0.1.0: message, id → `Hop`.
    Journal = 37,
    /// port → `Turns`
    Turns = 38,
    /// port, volume, a source's key for an item → the source's note on it
    Mark = 39,
    /// hash of a port and an envelope → `Gathering`
    Gathering = 40,
    /// that hash, message, copy → nothing
    Gathered = 41,
    /// hash of a sender and a receiver → `ControlNumbers`
    ControlNumbers = 42,
    /// hash of an application and what an acknowledgement names → `SentSets`
    SentSets = 43,
    /// trouble → `AlertState`
    Alert = 44,
    /// → `JournalState`
    JournalState = 45,
    /// callee → `Call`
    Call = 46,
    /// hash → `Blob`; hash, number → a chunk of its bytes
    Blob = 47,
    /// → `Salts`
    Salts = 50,
    /// → `Rewind`
    Rewind = 51,
}

/// The first bytes of the keys that pile up and are mostly read one at a time. The other tables are
/// small, or are queues that are read from the front. This list is part of the stored format.
pub const ACCUMULATING_TABLES: &[u8] = &[
    Table::Timer as u8,
    Table::Body as u8,
    Table::Copy as u8,
    Table::Key as u8,
    Table::IdempotencyRecord as u8,
    Table::Instance as u8,
    Table::InstanceByKey as u8,
    Table::Part as u8,
    Table::History as u8,
    Table::Audit as u8,
    Table::CopyByValue as u8,
    Table::Journal as u8,
    Table::SentSets as u8,
    Table::Blob as u8,
];

/// Those of them whose rows are few and large.
pub const BULKY_TABLES: &[u8] = &[Table::Journal as u8, Table::Blob as u8];

/// A key, or the start of one. Keys sort as their fields do.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Row(SmallVec<[u8; 40]>);

impl Row {
    pub(crate) fn new(table: Table) -> Self {
        Self(SmallVec::from_slice(&[table as u8]))
    }

    pub(crate) fn id(self, id: Id) -> Self {
        self.bytes(&id.to_bytes())
    }

    pub(crate) fn number(self, number: u64) -> Self {
        self.bytes(&number.to_be_bytes())
    }

    /// Appends a name and a NUL, which no name contains.
    pub(crate) fn name(self, name: &str) -> Self {
        self.bytes(name.as_bytes()).bytes(&[0])
    }

    pub(crate) fn port(self, port: &PortId) -> Self {
        self.name(&port.application).name(&port.port)
    }

    pub(crate) fn bytes(mut self, bytes: &[u8]) -> Self {
        self.0.extend_from_slice(bytes);
        self
    }

    pub(crate) fn as_bytes(&self) -> &[u8] {
        &self.0
    }

    /// The first key that does not start with this one.
    pub(crate) fn end(&self) -> Self {
        let last = self.0.iter().rposition(|byte| *byte < u8::MAX).expect("no table is 255");
        Self(self.0[..last].into()).bytes(&[self.0[last] + 1])
    }
}

impl From<&Bytes> for Row {
    fn from(key: &Bytes) -> Self {
        Self(SmallVec::from_slice(key))
    }
}

pub(crate) struct Rows {
    store: Arc<dyn Store>,
    writes: BTreeMap<Row, Change>,
    /// The open batch is not empty.
    written: bool,
}

impl Rows {
    pub(crate) fn new(store: Arc<dyn Store>) -> Self {
        Self { store, writes: BTreeMap::new(), written: false }
    }

    pub(crate) fn get<R: Message + Default>(&self, row: &Row) -> Option<R> {
        self.get_bytes(row).map(Self::decode)
    }

    pub(super) fn get_bytes(&self, row: &Row) -> Option<Bytes> {
        match self.writes.get(row) {
            Some(change) => value(change).cloned(),
            None => self.store.get(row.as_bytes()),
        }
    }

    pub(crate) fn decode<R: Message + Default>(bytes: Bytes) -> R {
        R::decode(bytes).expect("a stored record is valid protobuf")
    }

    /// The first `limit` rows that start with `prefix`, from `from` on.
    pub(crate) fn scan(&self, prefix: &Row, from: &Row, limit: usize) -> Vec<(Bytes, Bytes)> {
        self.range(from.clone(), &prefix.end(), limit)
    }

    /// The last `limit` rows of a range, last first. It does not see the open transaction.
    pub(crate) fn range_back(&self, from: &Row, end: &Row, limit: usize) -> Vec<(Bytes, Bytes)> {
        if from < end { self.store.scan_back(&from.0, &end.0, limit) } else { Vec::new() }
    }

    /// The first `limit` rows from `from` up to, but not including, `end`.
    pub(crate) fn range(&self, mut from: Row, end: &Row, limit: usize) -> Vec<(Bytes, Bytes)> {
        let mut found = Vec::new();
        while found.len() < limit && from < *end {
            let wanted = limit - found.len();
            let stored = self.store.scan(&from.0, &end.0, wanted);
            // The page covers the keys up to its last one, or up to the end if it is short.
            let until = match stored.last() {
                Some((last, _)) if stored.len() == wanted => Row::from(last).bytes(&[0]),
                _ => end.clone(),
            };
            let written = (self.writes.range(&from..&until))
                .filter_map(|(key, it)| Some((key.0.to_vec().into(), value(it)?.clone())));
            let start = found.len();
            found.extend(
                stored.into_iter().filter(|(key, _)| !self.writes.contains_key(&key.into())),
            );
            found.extend(written.take(wanted));
            found[start..].sort_by(|a, b| a.0.cmp(&b.0));
            from = until;
        }
        found.truncate(limit);
        found
    }

    /// The first row under `prefix` whose key ends with an id of at least `from`.
    pub(crate) fn first<R: Message + Default>(&self, prefix: &Row, from: Id) -> Option<(Id, R)> {
        let (key, value) = self.scan(prefix, &prefix.clone().id(from), 1).pop()?;
        Some((Id::from_tail(&key), Self::decode(value)))
    }

    /// Every row under `prefix`. Use it only where some limit keeps the rows few.
    pub(crate) fn all<R: Message + Default>(&self, prefix: &Row) -> Vec<(Bytes, R)> {
        let rows = self.scan(prefix, prefix, usize::MAX);
        rows.into_iter().map(|(key, value)| (key, Self::decode(value))).collect()
    }

    /// Writes a row that does not exist.
    pub(crate) fn create(&mut self, row: Row, record: &impl Message) {
        self.change(row, Change::Create(record.encode_to_vec().into()));
    }

    pub(crate) fn put(&mut self, row: Row, record: &impl Message) {
        self.change(row, Change::Put(record.encode_to_vec().into()));
    }

    pub(crate) fn delete(&mut self, row: Row) {
        self.change(row, Change::Delete);
    }

    /// Adds an entry to an index, or removes it. The entry must not be in that state already.
    pub(crate) fn mark(&mut self, row: Row, is_present: bool) {
        self.change(row, if is_present { Change::Create(Bytes::new()) } else { Change::Delete });
    }

    pub(super) fn change(&mut self, row: Row, change: Change) {
        let mut entry = match self.writes.entry(row) {
            Entry::Vacant(entry) => {
                entry.insert(change);
                return;
            }
            Entry::Occupied(entry) => entry,
        };
        let is_new = matches!(entry.get(), Change::Create(_));
        match change {
            Change::Delete if is_new => entry.remove(),
            Change::Delete => entry.insert(Change::Delete),
            Change::Create(value) | Change::Put(value) => {
                entry.insert(if is_new { Change::Create(value) } else { Change::Put(value) })
            }
        };
    }

    pub(super) fn has_written(&self) -> bool {
        self.written || !self.writes.is_empty()
    }

    pub(super) fn commit(&mut self) {
        if !self.writes.is_empty() {
            self.written = true;
            self.store.write(
                &mut self.writes.iter_mut().map(|(row, change)| {
                    (row.as_bytes(), std::mem::replace(change, Change::Delete))
                }),
            );
            self.writes.clear();
        }
    }

    pub(super) fn rollback(&mut self) {
        self.writes.clear();
    }

    pub(super) fn seal(&mut self) {
        self.commit();
        self.written = false;
    }
}

fn value(change: &Change) -> Option<&Bytes> {
    match change {
        Change::Create(value) | Change::Put(value) => Some(value),
        Change::Delete => None,
    }
}
