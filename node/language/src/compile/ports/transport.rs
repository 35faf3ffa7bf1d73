//! What a transport gives the compiler, and what it gets to read its options with.
//!
//! The compiler knows no transport by name: it is handed a list of [`Transport`]s. The options that
//! all ports share are its own, and a transport's grammar includes them as [`RECEIVING`], or as
//! [`SENDING`], [`ATTEMPTS`] and perhaps [`REPLY`].

pub use super::keys::{ATTEMPTS, POLLING, RECEIVING, REPLY, SENDING, SERVING};
pub use super::options::{Options, PerMessage};
pub use crate::compile::grammar::{Grammar, Key, Shape, optional, required};
pub use crate::compile::headers::is_header_name;
pub use crate::compile::report::Reported;
use crate::{ReceiveEndpoint, SendEndpoint};

pub type Transports = &'static [&'static Transport];

/// The first key of each grammar is `receive` or `send`, whose one choice is the transport's name.
/// `compile` gives `None` only after an error has been reported.
pub enum Transport {
    Receive {
        grammar: Grammar,
        compile: fn(Options<'_, '_>) -> Option<ReceiveEndpoint>,
    },
    Send {
        grammar: Grammar,
        /// For when it is another port's `backup`.
        backup: Grammar,
        compile: fn(Options<'_, '_>) -> Option<SendEndpoint>,
    },
}

impl Transport {
    pub(crate) fn grammar(&self) -> &Grammar {
        let (Self::Receive { grammar, .. } | Self::Send { grammar, .. }) = self;
        grammar
    }

    pub(crate) fn backup(&self) -> Option<&Grammar> {
        if let Self::Send { backup, .. } = self { Some(backup) } else { None }
    }
}

pub(super) fn name_of(grammar: &Grammar) -> &'static str {
    grammar.first().shape.choices()[0]
}
