//! Keeps a large type out of the compiler's proofs of `Send`.

use std::ops::Deref;

/// A `T` that is known to be `Send` and `Sync`. Without it, the compiler proves that again through
/// all of `T`'s fields for each future that refers to one, which doubles this crate's build time.
pub(crate) struct Opaque<T>(Box<dyn Deref<Target = T> + Send + Sync>);

impl<T: Send + Sync + 'static> Opaque<T> {
    pub(crate) fn new(value: T) -> Self {
        Self(Box::new(Box::new(value)))
    }
}

impl<T> Deref for Opaque<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.0
    }
}
