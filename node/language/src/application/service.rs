//! Receive ports that partners call at paths of their own.

use std::any::Any;
use std::fmt::Debug;

use jiff::Timestamp;

use crate::{Application, Limits, Name, Payload, ReceivePort, Secrets};

/// The part of such a transport that the compiler and `fermata test` use.
pub trait Service: Any + Debug + Send + Sync {
    /// The requests that it takes. No two ports of an application may have the same.
    fn route(&self) -> String;

    /// Reads a request that a test scripts, in which an empty method or target is the port's own.
    /// Its credentials are checked only if there is something to `verify` them with.
    fn script(
        &self,
        port: (&Application, &ReceivePort),
        request: Request,
        verify: Option<(&mut Secrets<'_>, Timestamp)>,
        limits: &Limits,
    ) -> Result<Arrival, String>;
}

#[derive(Clone, Debug, Default)]
pub struct Request {
    pub method: Name,
    /// The path below the application's, and the query, as they are on the wire.
    pub target: Name,
    pub headers: Vec<(Name, Name)>,
    pub body: Payload,
}

/// A request, as it is published.
#[derive(Debug, Default)]
pub struct Arrival {
    pub payload: Payload,
    pub key: Option<Name>,
    /// What a repeat under the same key must share with it, beside its body.
    pub subject: String,
    /// The key names an event, which its sender may word differently each time.
    pub is_key_an_id: bool,
}
