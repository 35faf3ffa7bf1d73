//! How far each reader has scanned a mailbox, so that it tests a message only once, however long
//! the unwanted ones stay there. Losing a cursor only costs time.

use fermata_language::StepId;

use crate::model::Id;

pub(super) const CURSORS_KEPT: usize = 32_768;

/// Identifies a reader. These fields alone decide whether it wants a message, so a key's successive
/// holders can share a cursor.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct CursorKey {
    pub(crate) key: Id,
    pub(crate) version: u32,
    /// `None` for the reader that looks for a message to start an instance from.
    pub(crate) step: Option<StepId>,
    /// A hash of the other keys that the step follows.
    pub(crate) others: Id,
}
