//! What a step raises when it cannot do its work.

use crate::{EvalError, Name};

/// A failure that belongs to one instance or message, never to the node.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{kind}{}{message}", if message.is_empty() { "" } else { ": " })]
pub struct Fault {
    /// The fault's `type`, such as `ExpressionError`.
    pub kind: Name,
    pub message: String,
}

impl Fault {
    pub fn new(kind: &str, message: impl Into<String>) -> Self {
        Self { kind: kind.into(), message: message.into() }
    }

    pub fn expression(message: impl Into<String>) -> Self {
        Self::new("ExpressionError", message)
    }

    pub fn invalid_message(message: impl Into<String>) -> Self {
        Self::new("InvalidMessage", message)
    }
}

impl From<EvalError> for Fault {
    fn from(error: EvalError) -> Self {
        Self::expression(error.to_string())
    }
}
