//! Why a call failed.

use std::error::Error as StdError;
use std::iter;

use fermata_proto::ERROR_CODE_KEY;
use tonic::{Code, ConnectError, Status};

/// Why a [`Client`](crate::Client) could not be made, or why its call failed.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// An address is not `HOST:PORT`, or the list was empty.
    #[error("{0:?} is not a node's address; write HOST:PORT, such as 127.0.0.1:7700")]
    InvalidAddress(String),

    /// The token cannot be sent in a header.
    #[error("a token cannot hold control characters")]
    InvalidToken,

    /// The authorities cannot be read, or a node's certificate is not to be trusted.
    #[error("cannot set up TLS: {0}")]
    InvalidTls(String),

    /// No node took a connection, so the call had no effect.
    #[error("cannot reach a node at {addresses}; is `fermata node` running? ({cause})")]
    Unreachable {
        /// All that were tried, with commas between.
        addresses: String,
        /// What the last attempt ran into.
        cause: String,
    },

    /// The connection ended before the answer came. The call may have had its effect.
    #[error("lost the connection to {address} before a node answered ({cause})")]
    ConnectionLost {
        /// Where the call was sent.
        address: String,
        /// What ended the connection.
        cause: String,
    },

    /// A node answered that it would not, or could not, do it.
    #[error("{}", explain(code.as_deref(), message))]
    Refused {
        /// The gRPC status.
        status: Code,
        /// Fermata's own code, such as `Malformed`.
        code: Option<String>,
        /// What is wrong, for a person to read.
        message: String,
    },
}

impl Error {
    /// Fermata's own code for a refusal, such as `Malformed` or `Unrecognised`.
    pub fn code(&self) -> Option<&str> {
        match self {
            Self::Refused { code, .. } => code.as_deref(),
            _ => None,
        }
    }

    /// The gRPC status, if a node answered.
    pub fn status(&self) -> Option<Code> {
        match self {
            Self::Refused { status, .. } => Some(*status),
            _ => None,
        }
    }

    /// Whether the trouble is with the cluster or the network, so that the same request may
    /// succeed later.
    pub fn is_transient(&self) -> bool {
        matches!(
            self,
            Self::Unreachable { .. }
                | Self::ConnectionLost { .. }
                | Self::Refused { status: Code::Unavailable | Code::ResourceExhausted, .. }
        )
    }

    /// Classifies the failure of one attempt at `address`, which is one of `addresses`.
    pub(crate) fn from_status(status: &Status, address: &str, addresses: &str) -> Self {
        // Only a status that the transport generated has a source; one that a node sent has none.
        let causes = || iter::successors(status.source(), |&cause| cause.source());
        let Some(cause) = causes().last().map(ToString::to_string) else {
            let code = status.metadata().get(ERROR_CODE_KEY).and_then(|code| code.to_str().ok());
            return Self::Refused {
                status: status.code(),
                code: code.map(str::to_owned),
                message: match status.message() {
                    "" => status.code().description().to_owned(),
                    message => message.to_owned(),
                },
            };
        };
        // A certificate that is not trusted is no transient failure.
        if cause.starts_with("invalid peer certificate") {
            Self::InvalidTls(format!(
                "{address} has an {cause}; is its authority trusted (--tls-ca)?"
            ))
        } else if causes().any(<dyn StdError>::is::<ConnectError>) {
            Self::Unreachable { addresses: addresses.to_owned(), cause }
        } else {
            // This is how a TLS alert looks to a client that expects plain HTTP/2.
            let is_tls = cause.contains("frame with invalid size");
            let hint =
                if is_tls { "; if the node uses TLS, give --tls-ca or https://" } else { "" };
            Self::ConnectionLost { address: address.to_owned(), cause: cause + hint }
        }
    }
}

fn explain(code: Option<&str>, message: &str) -> String {
    match code {
        Some(code) if !message.starts_with(code) => format!("{code}: {message}"),
        _ => message.to_owned(),
    }
}
