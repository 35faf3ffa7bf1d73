//! A checked application: what the engine runs.
//!
//! Invariant: every name that a definition uses resolves, apart from other applications' types
//! and a port that an expression chooses.

mod orchestration;
mod port;

use indexmap::IndexMap;

pub use orchestration::*;
pub use port::*;

use crate::{Expression, Format, Map, Name, Namespaces};

/// Made only by [`Application::compile`].
#[derive(Debug)]
#[non_exhaustive]
pub struct Application {
    pub name: Name,
    /// The defaults, with the deployment's overrides applied.
    pub settings: Map,
    pub namespaces: Namespaces,
    pub types: IndexMap<Name, MessageType>,
    pub receive_ports: IndexMap<Name, ReceivePort>,
    pub send_ports: IndexMap<Name, SendPort>,
    pub orchestrations: IndexMap<Name, Orchestration>,
}

#[derive(Debug)]
pub struct MessageType {
    pub name: Name,
    pub format: Format,
    /// XML: the local name of the root element.
    pub root: Option<Name>,
    /// XML: the namespace URI of the root element.
    pub namespace: Option<Name>,
    /// A further test, over `body` and `settings`.
    pub when: Option<Expression>,
    /// Properties, each an expression over `body` and `settings`.
    pub promote: Vec<(Name, Expression)>,
}

/// Which messages a subscription wants. A message must pass every part.
#[derive(Debug)]
pub struct Selector {
    /// The message must be of one of these.
    pub types: Vec<TypePattern>,
    /// The receive port that it came in by.
    pub port: Option<Name>,
    /// Over `message` and `settings`.
    pub filter: Option<Expression>,
}

/// An application and a type, with `from` and `other-app.Type` resolved. `None` is `'*'`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct TypePattern {
    pub application: Option<Name>,
    pub name: Option<Name>,
}

/// Where a definition was written.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Location {
    /// Relative to the application's folder.
    pub file: Name,
    pub line: u32,
}

impl std::fmt::Display for Location {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}:{}", self.file, self.line)
    }
}
