//! How much of a failure's reason the log may hold.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

/// The log is on the screen of a developer who runs an application, and is kept nowhere.
pub(super) static IS_PRIVATE: AtomicBool = AtomicBool::new(false);

/// The start of a reason: its code, or the kind of failure. The rest may quote a body.
pub(crate) fn cause(reason: &str) -> &str {
    reason.split(": ").next().unwrap_or_default()
}

/// As much of a reason as the log may hold.
pub fn discreet(reason: &str) -> &str {
    if IS_PRIVATE.load(Relaxed) { reason } else { cause(reason) }
}
