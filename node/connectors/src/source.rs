//! What a receive transport that polls implements, and what the server lends it.
//!
//! The server chooses the node that polls, calls [`Source::fetch`], commits the batch, and only then
//! calls [`Source::ack`]. It also backs off after an error, and shows the error at the port. A node
//! can stop between any two of these, so a source must be ready to offer a batch again.

use std::any::Any;
use std::fmt::Debug;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use bytes::Bytes;
use fermata_engine::{IngestContent, IngestItem, PortId};
use fermata_language::{Admitted, Intake, Limits, Name, ReceiveEndpoint, Refusal, Secrets};

use crate::own_files::NodeFiles;

/// The compiled options of a receive port. A deployment that leaves them equal keeps the source open.
pub trait SourceConfig: Debug + DynEq + Send + Sync {
    /// Does no I/O, since every node opens a source, and only one gets to fetch from it.
    fn open(&self, port: &PortId, files: Arc<NodeFiles>) -> Box<dyn Source>;

    /// The pause after a fetch that has found nothing more.
    fn interval(&self) -> Duration;

    fn labels(&self) -> Labels;

    /// Says what an item becomes. This runs on the leader of the port's partition, which need not be
    /// the node that has fetched it.
    fn decode(&self, item: Item, admit: Admit<'_>) -> IngestItem {
        item.decode(admit)
    }
}

/// Has the port recognise, map and promote a document.
pub type Admit<'a> = &'a dyn Fn(Option<&Name>, Bytes) -> Result<Admitted, Refusal>;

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
    async fn fetch(&mut self, poll: &mut Poll<'_>) -> Result<Fetched, String>;

    /// The latest batch has committed, now or earlier. There is a receipt for each of its items.
    async fn ack(&mut self, receipts: Vec<Receipt>) -> Result<(), String>;

    /// Whether there is nothing to take. It takes nothing, as another node is the one that polls.
    async fn is_empty(&mut self, poll: &mut Poll<'_>) -> Result<bool, String>;

    /// Why some item will stay where it is until an operator acts.
    fn stuck(&self) -> Option<String> {
        None
    }

    /// Runs between polls on every node, and goes on when the port is stopped or gone.
    async fn tidy(&mut self, _is_stopped: bool) {}
}

/// What one call of a source may use.
pub struct Poll<'a> {
    /// Another node may have polled since the last call, or the last batch may not have been
    /// acknowledged. So whatever the source remembers of its partner is out of date.
    pub is_fresh_start: bool,
    /// The last [`Batch::cursor`] that has committed, or nothing.
    pub cursor: Bytes,
    /// Those that are read from it are hidden in the call's error.
    pub secrets: Secrets<'a>,
    pub limits: &'a Limits,
}

pub enum Fetched {
    Batch(Batch),
    /// There may be more. The server renews this node's lease and asks again at once.
    Again,
    /// There is no more for now.
    Done {
        /// Nor is there anything to wait for.
        is_empty: bool,
        /// What is wrong with single items while the others go on. It starts with its code.
        problem: Option<String>,
    },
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
    /// Where the next fetch goes on, for a source that reads from a position.
    pub cursor: Option<Bytes>,
}

#[derive(Default)]
pub struct Item {
    /// Its file name, or nothing.
    pub name: String,
    pub bytes: Bytes,
    /// The partner's id for it. An item whose key the port has lately seen is skipped.
    pub key: Option<String>,
    /// Why it has no bytes, and where an operator finds them.
    pub unreadable: Option<String>,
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
    /// It becomes a message, which is suspended if the port refuses it.
    pub fn decode(self, admit: Admit<'_>) -> IngestItem {
        let name = (!self.name.is_empty()).then(|| Name::from(self.name));
        let content = match self.unreadable {
            Some(reason) => IngestContent::Unreadable { reason },
            None => match admit(name.as_ref(), self.bytes.clone()) {
                Ok(admitted) => IngestContent::Admitted(admitted),
                Err(why) => IngestContent::Refused { bytes: self.bytes, reason: why.to_string() },
            },
        };
        IngestItem { name, key: self.key, content, receipt: Bytes::new() }
    }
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
