//! Counts the memory that the values of a running evaluation hold.
//!
//! A value can be anywhere on the stack of a deep recursion, so it is the value that counts itself.
//! An evaluation never leaves its thread, so the count is the thread's.

use std::cell::Cell;
use std::marker::PhantomData;

thread_local! {
    static HELD: Cell<usize> = const { Cell::new(0) };
}

/// Some bytes, which are counted until it is dropped. The pointer keeps it on its thread.
pub(crate) struct Held(usize, PhantomData<*const ()>);

impl Held {
    pub(crate) fn new(bytes: usize) -> Self {
        HELD.set(HELD.get() + bytes);
        Self(bytes, PhantomData)
    }

    pub(crate) fn add(&mut self, bytes: usize) {
        HELD.set(HELD.get() + bytes);
        self.0 += bytes;
    }

    /// All that is held on this thread.
    pub(crate) fn total() -> usize {
        HELD.get()
    }
}

impl Drop for Held {
    fn drop(&mut self) {
        HELD.set(HELD.get() - self.0);
    }
}
