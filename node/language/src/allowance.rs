//! How much work the current thread may do before it gives up.
//!
//! A partition's thread must not be held up by one large document, and only the work itself finds
//! out how long it is. So that thread tries it [`within`] a small allowance, and hands it to another
//! thread if the allowance runs out. Work is counted in the units of
//! [`Limits::expression_cost`](crate::Limits::expression_cost).
//!
//! Invariant: nothing remembers the error of an allowance that has run out.

use std::cell::Cell;

/// Whoever gets it has its result thrown away, so nobody reads this.
#[derive(Debug, thiserror::Error)]
#[error("it takes too long for this thread")]
pub struct OutOfAllowance;

/// Parsing, checking or writing this many bytes of a document is one unit.
const BYTES_PER_UNIT: usize = 8;

thread_local! {
    /// `None` is no limit.
    static LEFT: Cell<Option<usize>> = const { Cell::new(None) };
}

/// Lifts the limit, even after a panic.
struct Limited;

impl Drop for Limited {
    fn drop(&mut self) {
        LEFT.set(None);
    }
}

/// `None` if the work needs more than this many units. It must change nothing but caches.
pub fn within<T>(units: usize, work: impl FnOnce() -> T) -> Option<T> {
    let _limited = Limited;
    LEFT.set(Some(units));
    Some(work()).filter(|_| LEFT.get() != Some(0))
}

/// Pays for work in advance.
pub(crate) fn spend(units: usize) -> Result<(), OutOfAllowance> {
    let Some(left) = LEFT.get() else { return Ok(()) };
    LEFT.set(Some(left.saturating_sub(units)));
    if left > units { Ok(()) } else { Err(OutOfAllowance) }
}

/// Whether this much could be spent.
pub(crate) fn covers(units: usize) -> bool {
    LEFT.get().is_none_or(|left| left > units)
}

/// Fails under any allowance, however large.
pub(crate) fn give_up() -> Result<(), OutOfAllowance> {
    spend(usize::MAX)
}

/// Pays in advance for a pass over this many bytes of a document.
pub fn spend_bytes(bytes: usize) -> Result<(), OutOfAllowance> {
    spend(bytes / BYTES_PER_UNIT)
}
