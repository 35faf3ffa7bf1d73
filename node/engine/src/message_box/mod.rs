//! The message box: every message is published here, and each matching subscription gets a copy.
//!
//! Invariant: a published message is handed to an instance, or has a copy that is held in a
//! mailbox, queued at a port or suspended. Only an operator or `unclaimed: discard` drops one.

mod activation;
pub(crate) mod claims;
pub(crate) mod copies;
pub(crate) mod failures;
pub(crate) mod filter_faults;
pub(crate) mod held_copies;
pub(crate) mod keys;
mod lineage;
pub(crate) mod mailbox;
pub(crate) mod near_misses;
pub(crate) mod outbound;
pub(crate) mod remote_claims;
pub(crate) mod retests;
pub(crate) mod routing;
pub(crate) mod suspension;
pub(crate) mod trail;

pub use self::near_misses::without_unseen;
