//! What a receive transport that polls implements, and what the server lends it.
//!
//! The server chooses the node that polls, and calls [`Source::poll`] there. The source fetches a
//! batch, has [`Poll::commit`] publish it, and only then acknowledges it to its partner. A node can
//! stop between any two of these, so a source must be ready to meet a published item again. The
//! server backs off after an error, and shows it at the port.

use std::any::Any;
use std::collections::HashMap;
use std::fmt::Debug;
use std::io;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use bytes::Bytes;
use fermata_engine::{Failure, IngestContent, IngestItem, PortId};
use fermata_language::{
    Application, Document, Format, Intake, Limits, Map, Name, ReceiveEndpoint, ReceivePort,
    Received, Secrets, Stage, Value,
};

use crate::own_files::NodeFiles;
use crate::probe::Probe;

/// A batch commits in one transaction, so these bound how long it holds up the partition.
const ITEMS_MAX: usize = 512;
const BYTES_MAX: usize = 4 << 20;
const MARKS_MAX: usize = 4_096;

/// The compiled options of a receive port. A deployment that leaves them equal keeps the source open.
#[async_trait]
pub trait SourceConfig: Debug + DynEq + Send + Sync {
    /// Does no I/O, since every node opens a source, and only one gets to poll it.
    fn open(&self, port: &PortId, files: Arc<NodeFiles>) -> Box<dyn Source>;

    /// The pause between polls.
    fn interval(&self) -> Duration;

    fn labels(&self) -> Labels;

    /// Reaches the partner without taking anything, and says what it has found to work.
    async fn probe(&self, probe: &mut Probe<'_>) -> Result<String, String>;

    /// Says what an item becomes. This runs on the leader of the port's partition, which need not be
    /// the node that has fetched it.
    fn decode(&self, item: Item, admit: Admit<'_>) -> IngestItem {
        item.decode(admit)
    }
}

/// Has the port decode, recognise, map and promote a document.
pub type Admit<'a> = &'a dyn Fn(Option<&Name>, Bytes) -> Received;

/// What errors and the log call a source and its items.
pub struct Labels {
    /// Such as `FolderFailed`.
    pub failure_code: &'static str,
    /// Such as "files".
    pub items: &'static str,
    /// What is read, such as the folder.
    pub place: String,
}

#[async_trait]
pub trait Source: Send {
    /// Takes what is waiting. Unless the port reads a node's own folders, the server may drop this
    /// future, and then calls [`Self::release`].
    async fn poll(&mut self, poll: &mut Poll<'_>) -> Result<Polled, Stop>;

    /// This node does not poll for now, or its poll has failed. The source lets go of its partner.
    async fn release(&mut self) {}

    /// Whether there is nothing to take, while another node is the one that polls. A source that
    /// cannot look without taking leaves the answer to that node.
    async fn is_empty(&mut self) -> Result<bool, String> {
        Ok(true)
    }

    /// Why some item will stay where it is until an operator acts.
    fn stuck(&self) -> Option<String> {
        None
    }

    /// Runs between polls on every node, and goes on when the port is stopped or gone.
    async fn tidy(&mut self, _is_stopped: bool) {}
}

/// A source's notes on items that it has published and that are still at its partner. They commit
/// with their batch, never expire, and pass to whichever node polls next.
pub type Marks = HashMap<u128, Bytes>;

/// The key of a mark.
pub(crate) fn mark_key(hasher: &blake3::Hasher) -> u128 {
    u128::from_be_bytes(*hasher.finalize().as_bytes().first_chunk().expect("a hash is longer"))
}

/// What one poll may use.
pub struct Poll<'a> {
    /// Another node may have polled since the last call, or the last batch may not have been
    /// acknowledged. So whatever the source remembers of its partner is out of date.
    pub is_fresh_start: bool,
    /// As they are committed.
    pub marks: &'a mut Marks,
    /// Those that are read from it are hidden in the poll's error.
    pub secrets: Secrets<'a>,
    pub limits: &'a Limits,
    /// The newest version of the port's application, and the port's name.
    pub port: (&'a Arc<Application>, &'a Name),
    pub lease: &'a mut dyn Lease,
}

/// This node's right to poll a port.
#[async_trait]
pub trait Lease: Send + Sync {
    /// Fails if the port has been stopped, or has passed to another node. It also shows that the
    /// poll is making progress.
    async fn renew(&mut self) -> Result<(), Stop>;

    async fn commit(&mut self, batch: Batch) -> Result<Vec<Receipt>, Stop>;

    /// Tells what the batch after the next will probably hold, so that the node can start to decode it.
    /// A wrong guess costs only time.
    fn expect(&mut self, items: Vec<Item>);
}

impl Poll<'_> {
    fn definition(&self) -> &ReceivePort {
        &self.port.0.receive_ports[self.port.1]
    }

    /// How many items a batch may have. Each that is packed may grow to the size of many batches.
    pub(crate) fn items_max(&self) -> usize {
        if self.definition().decode.iter().all(|it| matches!(it, Stage::Base64)) {
            ITEMS_MAX
        } else {
            1
        }
    }

    pub(crate) fn is_full(&self, batch: &Batch) -> bool {
        batch.items.len() >= self.items_max()
            || batch.bytes >= BYTES_MAX
            || batch.marks.len() >= MARKS_MAX
    }

    /// The size up to which a file is published whole.
    pub(crate) fn whole_file_max(&self) -> u64 {
        self.port.0.whole_file_max(self.definition(), self.limits) as u64
    }

    /// Whether a larger one may be published in parts.
    pub(crate) fn takes_large_files(&self) -> bool {
        self.port.0.takes_large_files(self.definition())
    }

    /// Returns once the batch has committed, now or earlier, with a receipt for each item.
    pub(crate) async fn commit(&mut self, batch: Batch) -> Result<Vec<Receipt>, Stop> {
        let marks = batch.marks.clone();
        let receipts = self.lease.commit(batch).await?;
        for (key, note) in marks {
            match note {
                Some(note) => self.marks.insert(key, note),
                None => self.marks.remove(&key),
            };
        }
        Ok(receipts)
    }

    /// Commits what a batch has gathered, if anything, and leaves a new one in its place.
    pub(crate) async fn flush(&mut self, batch: &mut Batch) -> Result<(), Stop> {
        if !batch.items.is_empty() || !batch.marks.is_empty() {
            self.commit(std::mem::replace(batch, Batch::new(&batch.origin.clone()))).await?;
        }
        Ok(())
    }

    /// Commits any number of changes to the marks.
    pub(crate) async fn change_marks(
        &mut self,
        changes: Vec<(u128, Option<Bytes>)>,
    ) -> Result<(), Stop> {
        for marks in changes.chunks(MARKS_MAX) {
            self.commit(Batch { marks: marks.into(), ..Batch::new("what it has taken") }).await?;
        }
        self.marks.shrink_to(2 * self.marks.len());
        Ok(())
    }
}

/// Why a poll has ended early.
pub enum Stop {
    Failed(String),
    /// This node no longer polls, or does not know whether its last batch has committed.
    Interrupted,
}

impl From<String> for Stop {
    fn from(reason: String) -> Self {
        Self::Failed(reason)
    }
}

impl From<Failure> for Stop {
    fn from(failure: Failure) -> Self {
        Self::Failed(failure.reason)
    }
}

impl From<io::Error> for Stop {
    fn from(error: io::Error) -> Self {
        Self::Failed(error.to_string())
    }
}

#[derive(Default)]
pub struct Polled {
    /// There is nothing more to take, or to wait for.
    pub is_empty: bool,
    /// What is wrong with single items while the others go on. It starts with its code.
    pub problem: Option<String>,
    /// The pause before the next poll, in place of the port's interval.
    pub pause: Option<Duration>,
}

/// Items that commit together.
pub struct Batch {
    /// Never used for another batch. One that is offered again under its id is not published again.
    pub id: String,
    /// Where it is, for an error.
    pub origin: String,
    /// Oldest first.
    pub items: Vec<Item>,
    /// The ids of the other batches that may yet be offered again. The engine forgets the rest.
    pub unacknowledged: Vec<String>,
    /// The engine takes the next batch only as the successor of this one.
    pub cursor: Option<Bytes>,
    /// New [`Marks`], and with `None` those that are no longer needed.
    pub marks: Vec<(u128, Option<Bytes>)>,
    pub(crate) bytes: usize,
}

impl Batch {
    /// One that is never offered again under its id.
    pub(crate) fn new(origin: &str) -> Self {
        let (id, (items, unacknowledged, marks)) =
            (ulid::Ulid::new().to_string(), Default::default());
        let cursor = Some(id.clone().into());
        Self { id, origin: origin.into(), items, unacknowledged, cursor, marks, bytes: 0 }
    }

    pub(crate) fn push(&mut self, item: Item) {
        self.bytes += item.bytes.len() + item.properties.len();
        self.items.push(item);
    }
}

#[derive(Clone, Default)]
pub struct Item {
    /// Its file name, or nothing.
    pub name: String,
    pub bytes: Bytes,
    /// Their encoding, if the partner has named it.
    pub charset: Option<String>,
    /// What the sender has put beside the bytes: a JSON object of single values, or nothing.
    pub properties: Bytes,
    /// Says what it is, if it is a [part](fermata_language::Part) of a large file.
    pub part: Option<Bytes>,
    /// The partner's id for it. An item whose key the port has lately seen is skipped.
    pub key: Option<String>,
    /// Why it has no bytes, and where an operator finds them.
    pub unreadable: Option<String>,
    /// Why it is suspended, for an operator to give the body that is to be published.
    pub needs_repair: Option<String>,
    /// The receipt and the bytes of an earlier item, for [`SourceConfig::decode`] to compare with.
    pub earlier_receipt: Option<Bytes>,
    pub earlier_bytes: Option<Bytes>,
}

/// What has become of an item.
pub struct Receipt {
    /// The id of its message.
    pub message: String,
    /// What [`SourceConfig::decode`] made when the item was first committed.
    pub data: Bytes,
}

impl Item {
    /// Text that has been decoded already, whatever its XML declaration says.
    pub(crate) fn text(text: String) -> Self {
        Self { bytes: text.into(), charset: Some("utf-8".into()), ..Self::default() }
    }

    /// It becomes a message, which is suspended if the port refuses it.
    pub fn decode(self, admit: Admit<'_>) -> IngestItem {
        let name = (!self.name.is_empty()).then(|| Name::from(self.name));
        let content = match (self.unreadable, self.needs_repair) {
            (Some(reason), _) => IngestContent::Unreadable { reason },
            (_, Some(reason)) => {
                IngestContent::Suspended { bytes: self.bytes, reason, is_resumable: false }
            }
            _ => IngestContent::Received(admit(name.as_ref(), self.bytes)),
        };
        let properties = Some(self.properties).filter(|it| !it.is_empty()).and_then(object);
        let properties = properties.unwrap_or_default();
        IngestItem { name, key: self.key, content, properties, receipt: Bytes::new() }
    }
}

fn object(json: Bytes) -> Option<Map> {
    let body = fermata_language::Body::new(Document::stored(Format::Json, json));
    if let Value::Map(map) = body.value().ok()? { Some(map) } else { None }
}

/// Makes the [`Intake`] of an endpoint whose messages come from a source.
pub fn from(config: impl SourceConfig) -> Intake {
    let config: Arc<dyn SourceConfig> = Arc::new(config);
    Intake::Polled(Box::new(config))
}

/// The configuration that was given to [`from`].
pub fn of(endpoint: &ReceiveEndpoint) -> Option<&Arc<dyn SourceConfig>> {
    if let Intake::Polled(config) = &endpoint.intake { config.downcast_ref() } else { None }
}

/// `PartialEq` for trait objects. Deriving `PartialEq` gives it.
pub trait DynEq: Any {
    fn equals(&self, other: &dyn Any) -> bool;
}

impl<T: Any + PartialEq> DynEq for T {
    fn equals(&self, other: &dyn Any) -> bool {
        other.downcast_ref() == Some(self)
    }
}

impl PartialEq for dyn SourceConfig {
    fn eq(&self, other: &Self) -> bool {
        DynEq::equals(self, other)
    }
}
