//! Every record that is stored. A tag is never reused or given a new meaning.

use bytes::Bytes;
use prost::Message;

/// The newest format that this release reads. It writes that once every member of its cluster does.
pub const FORMAT_LEVEL: u32 = 2;

/// The file `DATA/node`.
#[derive(Message)]
pub(crate) struct Identity {
    #[prost(uint32, tag = 1)]
    pub format_level: u32,
    #[prost(fixed64, tag = 2)]
    pub node_id: u64,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Message)]
pub(crate) struct LogId {
    #[prost(uint64, tag = 1)]
    pub term: u64,
    #[prost(uint64, tag = 2)]
    pub index: u64,
}

#[derive(Clone, Copy, PartialEq, Eq, Message)]
pub(crate) struct Vote {
    #[prost(uint64, tag = 1)]
    pub term: u64,
    #[prost(fixed64, tag = 2)]
    pub node_id: u64,
    #[prost(bool, tag = 3)]
    pub committed: bool,
}

/// Raft's persistent state besides the entries: the vote, and positions in the log.
#[derive(Clone, Copy, Message)]
pub(crate) struct Marks {
    #[prost(message, optional, tag = 1)]
    pub vote: Option<Vote>,
    #[prost(message, optional, tag = 2)]
    pub purged: Option<LogId>,
    #[prost(message, optional, tag = 3)]
    pub committed: Option<LogId>,
    /// The log's last entry. Any entry after it in the files has been truncated.
    #[prost(message, optional, tag = 4)]
    pub last: Option<LogId>,
}

/// In a file of the log, either an entry or the marks. A segment begins with the marks.
#[derive(Message)]
pub(crate) struct LogRecord {
    /// Its [`Payload`] follows the record.
    #[prost(message, optional, tag = 1)]
    pub entry: Option<LogId>,
    #[prost(message, optional, tag = 2)]
    pub marks: Option<Marks>,
    /// In a segment's first record, the offset at which the previous segment's records end.
    #[prost(uint64, tag = 3)]
    pub previous_bytes: u64,
}

impl From<Marks> for LogRecord {
    fn from(marks: Marks) -> Self {
        Self { marks: Some(marks), ..Self::default() }
    }
}

/// What a log entry carries. A new leader's first entry has neither field.
#[derive(Message)]
pub(crate) struct Payload {
    #[prost(message, optional, tag = 1)]
    pub batch: Option<Batch>,
    #[prost(message, optional, tag = 2)]
    pub membership: Option<Membership>,
}

impl Payload {
    /// Encodes the payload of a batch that readers still share, without cloning its writes.
    pub(crate) fn encode_batch(batch: &Batch) -> Vec<u8> {
        let mut encoded = Vec::with_capacity(prost::encoding::message::encoded_len(1, batch));
        prost::encoding::message::encode(1, batch, &mut encoded);
        encoded
    }
}

/// Identifies a batch. The zero value stands for none, and is the first batch's predecessor.
#[derive(Clone, Copy, PartialEq, Eq, Message)]
pub(crate) struct BatchName {
    #[prost(uint64, tag = 1)]
    pub term: u64,
    #[prost(uint64, tag = 2)]
    pub sequence: u64,
}

#[derive(Message)]
pub(crate) struct Batch {
    #[prost(message, required, tag = 1)]
    pub name: BatchName,
    /// The batch is void unless this is the last one applied.
    #[prost(message, required, tag = 2)]
    pub predecessor: BatchName,
    /// Ascending by key, with each key once.
    #[prost(message, repeated, tag = 3)]
    pub writes: Vec<Write>,
}

#[derive(Message)]
pub(crate) struct Write {
    #[prost(bytes = "bytes", tag = 1)]
    pub key: Bytes,
    /// Absent for a delete.
    #[prost(bytes = "bytes", optional, tag = 2)]
    pub value: Option<Bytes>,
    /// The key did not exist before.
    #[prost(bool, tag = 3)]
    pub created: bool,
}

#[derive(Clone, Message)]
pub(crate) struct Membership {
    /// Two sets while the membership changes, otherwise one.
    #[prost(message, repeated, tag = 1)]
    pub voter_sets: Vec<Voters>,
    #[prost(fixed64, repeated, tag = 3)]
    pub learners: Vec<u64>,
}

#[derive(Clone, Message)]
pub(crate) struct Voters {
    #[prost(fixed64, repeated, tag = 1)]
    pub node_ids: Vec<u64>,
}

/// How far the log has been applied to a copy of the state.
#[derive(Clone, Message)]
pub(crate) struct Progress {
    #[prost(message, optional, tag = 1)]
    pub applied: Option<LogId>,
    #[prost(message, required, tag = 2)]
    pub last_batch: BatchName,
    #[prost(message, required, tag = 3)]
    pub membership: Membership,
    #[prost(message, optional, tag = 4)]
    pub membership_at: Option<LogId>,
    /// The size of all the entries ever applied.
    #[prost(uint64, tag = 5)]
    pub log_bytes: u64,
    /// The archive had all entries before this index when the copy was made.
    #[prost(uint64, tag = 6)]
    pub archive_end: u64,
}

/// What sled holds for a key: a small value, or the place of a larger one.
#[derive(Message)]
pub(crate) struct Cell {
    #[prost(fixed32, tag = 1)]
    pub checksum: u32,
    #[prost(bytes = "bytes", tag = 2)]
    pub inline: Bytes,
    #[prost(message, optional, tag = 3)]
    pub place: Option<Place>,
}

#[derive(Clone, Copy, Message)]
pub(crate) struct Place {
    #[prost(uint64, tag = 1)]
    pub file: u64,
    #[prost(uint64, tag = 2)]
    pub offset: u64,
    #[prost(uint64, tag = 3)]
    pub length: u64,
}

/// Sums over all of sled's rows, which a write updates without reading the others.
#[derive(Clone, Copy, PartialEq, Message)]
pub(crate) struct Totals {
    #[prost(uint64, tag = 1)]
    pub bytes: u64,
    #[prost(fixed64, tag = 2)]
    pub checksum: u64,
}

/// Written last in each flush to sled, to show that the flush finished.
#[derive(Message)]
pub(crate) struct Seal {
    #[prost(message, required, tag = 1)]
    pub progress: Progress,
    #[prost(message, required, tag = 2)]
    pub totals: Totals,
}

/// Says whether sled's files can be used after a restart.
#[derive(Message)]
pub(crate) struct Trust {
    /// They were closed and synced.
    #[prost(bool, tag = 1)]
    pub synced: bool,
    /// If they were not, they are valid only until the machine reboots.
    #[prost(string, optional, tag = 2)]
    pub boot_id: Option<String>,
}

/// A page is closed once its rows reach this size.
pub(crate) const PAGE_BYTES: usize = 256 << 10;

/// A snapshot is a [`Progress`] followed by pages. The final page has `last` set.
#[derive(Message)]
pub(crate) struct Page {
    #[prost(message, repeated, tag = 1)]
    pub rows: Vec<Row>,
    #[prost(bool, tag = 2)]
    pub last: bool,
}

#[derive(Message)]
pub(crate) struct Row {
    #[prost(bytes = "bytes", tag = 1)]
    pub key: Bytes,
    #[prost(bytes = "bytes", tag = 2)]
    pub value: Bytes,
}
