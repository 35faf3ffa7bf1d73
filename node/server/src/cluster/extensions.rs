//! Lets the layers above keep state with a node or a leader, which need not know its types.

use std::any::Any;
use std::sync::OnceLock;

/// One value of each type, made on first use. It is a list that only grows, so reading takes no lock.
#[derive(Default)]
pub(super) struct Extensions(OnceLock<Box<(Box<dyn Any + Send + Sync>, Extensions)>>);

impl Extensions {
    pub(super) fn get<T: Default + Send + Sync + 'static>(&self) -> &T {
        let (value, rest) =
            &**self.0.get_or_init(|| Box::new((Box::new(T::default()), Self::default())));
        value.downcast_ref().unwrap_or_else(|| rest.get())
    }
}
