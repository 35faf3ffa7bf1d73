//! How far each reader has got in a mailbox, so that it looks at a message once however long those
//! that it does not want stay there. Forgetting a cursor costs time and nothing else.

use fermata_language::StepId;

use super::Cache;
use crate::model::Id;

const CURSORS_KEPT: usize = 32_768;

/// Whether it wants a message depends on nothing else, so a key's holders can share a cursor.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct CursorKey {
    pub(crate) key: Id,
    pub(crate) version: u32,
    /// `None` for whatever can start an instance.
    pub(crate) step: Option<StepId>,
    /// A hash of the other keys that the step follows.
    pub(crate) others: Id,
}

/// For each reader, the first position that it has not turned down.
pub(crate) struct Cursors(pub(crate) Cache<CursorKey, Id>);

impl Default for Cursors {
    fn default() -> Self {
        Self(Cache::new(CURSORS_KEPT))
    }
}
