//! The mark that hides a partition's rows from its engine while a backup is loaded into it.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use fermata_storage::Leadership;
use prost::Message;

use crate::peer::Restoration;
use crate::refusal::Refusal;

pub(crate) const MARK_KEY: &[u8] = b"\0restoration";

pub(crate) const RESTORING: &str =
    "the cluster is being restored; if that was cut short, run `fermata restore` again";

/// Whether a partition is marked.
#[derive(Clone)]
pub(crate) struct Restoring {
    is_marked: Arc<AtomicBool>,
    /// The recovery epoch that a finished restore has begun, or 0.
    pub(crate) epoch: u32,
}

impl Restoring {
    /// A partition whose rows cannot be read runs no engine for long, so that counts as marked.
    pub(crate) fn of(leadership: &Leadership) -> Self {
        let (is_marked, epoch) = match mark(leadership) {
            Ok(None) => (false, 0),
            Ok(Some(Restoration { is_done: true, epoch, .. })) => (false, epoch),
            Ok(Some(_)) | Err(_) => (true, 0),
        };
        Self { is_marked: Arc::new(is_marked.into()), epoch }
    }

    pub(crate) fn set_marked(&self) {
        self.is_marked.store(true, Relaxed);
    }

    pub(crate) fn is_marked(&self) -> bool {
        self.is_marked.load(Relaxed)
    }

    pub(crate) fn expect_not(&self) -> Result<(), Refusal> {
        if self.is_marked() { Err(Refusal::conflict(RESTORING)) } else { Ok(()) }
    }
}

pub(crate) fn mark(rows: &Leadership) -> Result<Option<Restoration>, Refusal> {
    let stored = rows.get(MARK_KEY).map_err(|_| Refusal::interrupted())?;
    stored.map(Restoration::decode).transpose().map_err(Refusal::internal)
}
