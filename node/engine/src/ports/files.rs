//! Takes in the files that a port has claimed, each claim exactly once.

use bytes::Bytes;
use fermata_language::{Admitted, Draft, Name};

use super::intake::{accept, refuse, stamp};
use crate::message_box::suspension;
use crate::model::records::{Provenance, suspended::Resume};
use crate::model::{Id, RoutedMessage, records};
use crate::state::{Row, State, Table};
use crate::{Count, PortId, Rejection, exchange};

/// The watcher of a file port's folder on one volume. A new one is appointed whenever the folder
/// may have changed hands, so that a stale watcher cannot publish what it read earlier.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FileWatcher {
    pub port: PortId,
    pub volume: String,
    pub id: u64,
}

/// Files that a port has moved aside under a name that is never used again.
pub struct FileClaim {
    pub watcher: FileWatcher,
    pub name: String,
    /// Oldest first.
    pub files: Vec<TakenFile>,
    /// The port's other claims that are still in its folder. The rest are gone for good, so the
    /// engine need not remember them. Unlike an idempotency key, this holds after any downtime.
    pub others: Vec<String>,
}

pub struct TakenFile {
    pub name: Name,
    pub content: FileContent,
    /// Data that the port gets back for this file, even if it asks only after a crash.
    pub receipt: Bytes,
}

pub enum FileContent {
    Admitted(Admitted),
    Refused {
        bytes: Bytes,
        reason: String,
    },
    /// Too large or unreadable. The reason says where the file has been put.
    SetAside {
        reason: String,
    },
    /// The whole of a file that has changed since it was taken. An operator must decide.
    Grown {
        bytes: Bytes,
        reason: String,
        /// Resuming the message as it is would publish the file's first part twice.
        is_partly_published: bool,
    },
}

pub(crate) fn claims_rows(port: &PortId) -> Row {
    Row::new(Table::FileClaims).port(port)
}

pub(crate) fn appoint(state: &mut State, watcher: &FileWatcher) {
    let row = claims_rows(&watcher.port).name(&watcher.volume);
    let stored: records::FileClaims = state.rows.get(&row).unwrap_or_default();
    state.rows.put(row, &records::FileClaims { watcher: watcher.id, ..stored });
}

pub(crate) fn take_files(state: &mut State, claim: FileClaim) -> Result<(), Rejection> {
    let FileClaim { watcher: FileWatcher { port, volume, id }, name, files, others } = claim;
    state.catalog.receive_port(&port)?;
    let row = claims_rows(&port).name(&volume);
    let published = state.rows.get::<records::FileClaims>(&row).filter(|it| it.watcher == id);
    let mut published =
        published.ok_or(Rejection::Conflict("another node has taken over the folder".into()))?;
    // The folder may have been known under another volume when the claim was made.
    let volumes = state.rows.all::<records::FileClaims>(&claims_rows(&port));
    if volumes.iter().any(|(_, it)| it.names.contains(&name)) {
        return Ok(());
    }
    published.names.retain(|name| others.contains(name));
    published.receipts.retain(|it| others.contains(&it.claim));

    state.counters.add(&port.application, Count::MessagesReceived, files.len() as i64);
    let mut receipts = records::ClaimReceipts { claim: name.clone(), files: Vec::new() };
    for TakenFile { name, content, receipt } in files {
        let message = take_file(state, &port, &name, content)?;
        receipts.files.push(records::FileReceipt { message, receipt });
    }
    published.names.push(name);
    published.receipts.push(receipts);
    state.rows.put(row, &published);
    exchange::admit(state)
}

/// Returns the id of the message that the file becomes.
fn take_file(
    state: &mut State,
    port: &PortId,
    name: &Name,
    content: FileContent,
) -> Result<Id, Rejection> {
    let provenance = Provenance::arrived(state, port, None);
    let (bytes, reason, suspend_as) = match content {
        FileContent::Admitted(admitted) => {
            let id = state.new_id();
            accept(state, port.clone(), id, admitted, None, None, provenance)?;
            return Ok(id);
        }
        FileContent::Refused { bytes, reason } => (bytes, reason, None),
        FileContent::SetAside { reason } => (Bytes::new(), reason, Some(Resume::Nowhere(true))),
        FileContent::Grown { bytes, reason, is_partly_published: true } => {
            (bytes, reason, Some(Resume::Nowhere(true)))
        }
        FileContent::Grown { bytes, reason, is_partly_published: false } => {
            (bytes, reason, Some(Resume::RefusedBy(port.port.to_string())))
        }
    };
    let draft = Draft::untyped(bytes).arrived(&port.port, Some(name));
    let routed = RoutedMessage { provenance, ..stamp(state, port, draft).into() };
    match suspend_as {
        None => refuse(state, port, &routed, reason, None),
        resume => suspension::suspend(state, &routed, &port.application, reason, resume),
    }
    Ok(routed.message.id().into())
}
