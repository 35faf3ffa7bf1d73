//! Why bytes from outside have not become a message.

use crate::{Body, DocumentError};

/// Why some bytes did not become a message.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{code}: {message}")]
pub struct Refusal {
    /// `Malformed`, `Unrecognised`, `Ambiguous`, `InvalidMessage`, `TooLarge`, `Undecodable` or
    /// `Duplicate`.
    pub code: &'static str,
    /// Includes the position.
    pub message: String,
    /// The line and the column, both from 1.
    pub position: Option<(u32, u32)>,
}

impl Refusal {
    pub fn new(code: &'static str, message: impl Into<String>) -> Self {
        Self { code, message: message.into(), position: None }
    }

    pub fn at(code: &'static str, error: &DocumentError) -> Self {
        Self { code, message: error.to_string(), position: error.position() }
    }

    /// A refusal of a document as a whole, which points at its root.
    pub(super) fn of(body: &Body, code: &'static str, message: &str) -> Self {
        let root =
            body.held().and_then(|document| document.position_of(document.xml().ok()?.node(0)));
        Self::at(code, &DocumentError::new(message).at(root.unwrap_or((1, 1))))
    }
}
