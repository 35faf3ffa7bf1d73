//! Receive ports, and the ways in which their transports take messages in.

use std::any::Any;
use std::fmt::{Debug, Display};
use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};

use crate::document::edi::acknowledge::Style;
use crate::{
    Application, Expression, Limits, Name, Payload, Resources, Secrets, Stage, Template, Track,
    Window,
};

#[derive(Debug)]
pub struct ReceivePort {
    pub name: Name,
    pub endpoint: ReceiveEndpoint,
    /// The types that may arrive here, of which exactly one must recognise a message.
    pub types: Vec<Name>,
    /// Applied in order, before a document is recognised.
    pub decode: Vec<Stage>,
    pub maps: Vec<Name>,
    /// Applied after the maps.
    pub split: Option<Arc<Split>>,
    /// A request's idempotency key, over `message`, `body` and `settings`.
    pub id: Option<Template>,
    /// The send port for acknowledgements of EDI, and which are sent.
    pub acknowledge: Option<(Name, Style)>,
    /// For how long an interchange's control number is remembered. Zero allows duplicates.
    pub remembers_for: SignedDuration,
    /// When it polls.
    pub window: Option<Window>,
    /// The caller waits for a reply.
    pub is_two_way: bool,
    /// What it would suspend is published as a failed message.
    pub routes_failures: bool,
    pub track: Track,
}

/// How a batch is taken apart.
#[derive(Clone, Debug)]
pub struct Split {
    /// Over `body` and `settings`.
    pub items: Expression,
    /// At least one. Of several, an item has the one whose root it is.
    pub item_types: Vec<Name>,
    /// Applied to each item.
    pub item_maps: Vec<Name>,
    /// A bad item fails alone.
    pub is_recoverable: bool,
    /// Any batch may have no items, and not only one that is plainly empty.
    pub allows_empty: bool,
}

/// Made by [`Options::receiver`](crate::transport::Options::receiver).
#[derive(Debug)]
#[non_exhaustive]
pub struct ReceiveEndpoint {
    /// As `receive` spells it.
    pub transport: &'static str,
    /// For people to read. It holds no secret.
    pub address: String,
    pub intake: Intake,
    pub resources: Resources,
}

impl ReceiveEndpoint {
    pub fn service(&self) -> Option<&dyn Service> {
        if let Intake::Served(service) = &self.intake { Some(&**service) } else { None }
    }

    pub fn schedule(&self) -> Option<&dyn Schedule> {
        if let Intake::Scheduled(schedule) = &self.intake { Some(&**schedule) } else { None }
    }
}

/// How messages reach a receive port, and so what keeps one from being published twice.
#[derive(Debug)]
pub enum Intake {
    /// Callers publish through the node's API. A message counts once for each idempotency key.
    Pushed,
    /// Every node takes requests at a path of the port's own. A message counts once for each
    /// idempotency key.
    Served(Box<dyn Service>),
    /// One node at a time fetches batches, and acknowledges each after its commit. A batch counts
    /// once for its id, and an item for its key. This holds the transport's own configuration.
    Polled(Box<dyn Any + Send + Sync>),
    /// The engine publishes once for each due time. The port has one type, and no XSLT map.
    Scheduled(Box<dyn Schedule>),
}

/// Its text is stored, to tell whether a deployment has changed it.
pub trait Schedule: Debug + Display + Send + Sync {
    fn next_after(&self, time: Timestamp) -> Option<Timestamp>;
}

/// What the compiler and `fermata test` use of a transport that partners call at a path of its own.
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
