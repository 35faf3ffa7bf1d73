//! Takes in the files that a port has claimed, each claim exactly once.

use bytes::Bytes;
use fermata_language::{Admitted, Draft, Name};

use super::intake::{accept, refuse, stamp};
use super::{Parcel, suspension};
use crate::records::{self, Provenance, suspended::Resume};
use crate::state::{Row, State, Table};
use crate::{Count, PortId, Rejection, exchange};

/// What looks after a file port's folder on one volume. A new one is appointed whenever that may
/// have changed hands, so that one which has been away cannot publish what it read back then.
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
}

fn claims_rows(port: &PortId) -> Row {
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
    published.names.push(name);
    state.rows.put(row, &published);

    state.tallies.add(&port.application, Count::MessagesReceived, files.len() as i64);
    for TakenFile { name, content } in files {
        let mut untyped = |bytes| {
            Parcel::from(stamp(
                state,
                &port,
                Draft::untyped(bytes).arrived(&port.port, Some(&name)),
            ))
        };
        match content {
            FileContent::Admitted(admitted) => {
                let id = state.new_id();
                accept(state, port.clone(), id, admitted, None, None, Provenance::default())?;
            }
            FileContent::Refused { bytes, reason } => {
                let parcel = untyped(bytes);
                refuse(state, &port, &parcel, reason, None);
            }
            FileContent::SetAside { reason } => {
                let parcel = untyped(Bytes::new());
                suspension::suspend(
                    state,
                    &parcel,
                    &port.application,
                    reason,
                    Some(Resume::Nowhere(true)),
                );
            }
        }
    }
    exchange::admit(state)
}
