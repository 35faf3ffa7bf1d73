//! A checked application: what the engine runs.
//!
//! Invariant: every name that a definition uses resolves, apart from other applications' types
//! and a port that an expression chooses.

mod changes;
mod endpoint;
mod interests;
mod needs;
mod orchestration;
mod outline;
mod port;
mod secrets;
mod step;

use std::sync::Arc;

use indexmap::IndexMap;

pub use endpoint::*;
pub use interests::{Interest, Subscriber};
pub use needs::Need;
pub use orchestration::*;
pub use outline::{COMPENSATION, Line};
pub use port::*;
pub use secrets::Secrets;
pub use step::*;

use crate::{Expression, Format, Map, Name, Namespaces, Policy, Schema, Stylesheet, Template};

/// Made only by [`Application::compile`].
#[derive(Debug)]
#[non_exhaustive]
pub struct Application {
    pub name: Name,
    /// The defaults, with the deployment's overrides applied.
    pub settings: Map,
    pub namespaces: Arc<Namespaces>,
    pub types: IndexMap<Name, MessageType>,
    pub receive_ports: IndexMap<Name, ReceivePort>,
    pub send_ports: IndexMap<Name, SendPort>,
    pub orchestrations: IndexMap<Name, Orchestration>,
    pub maps: IndexMap<Name, MessageMap>,
    pub policies: IndexMap<Name, Policy>,
}

impl Application {
    /// The orchestration that a step is in.
    pub fn orchestration_of(&self, step: StepId) -> &Orchestration {
        &self.orchestrations[self.orchestrations.partition_point(|_, it| it.first() <= step) - 1]
    }

    pub fn step(&self, id: StepId) -> &Step {
        &self.orchestration_of(id)[id]
    }

    /// The stylesheet of a step's or a port's `map`, if that is XSLT.
    pub fn stylesheet(&self, map: Option<&Name>) -> Option<&Stylesheet> {
        if let MapRule::Xslt(xslt) = &self.maps[map?].rule { Some(&xslt.stylesheet) } else { None }
    }
}

#[derive(Debug)]
pub struct MessageMap {
    pub type_name: Name,
    pub rule: MapRule,
}

#[derive(Debug)]
pub enum MapRule {
    /// A template that reads `source` and `settings`.
    Body(Template),
    Xslt(XsltMap),
}

#[derive(Debug)]
pub struct XsltMap {
    pub stylesheet: Arc<Stylesheet>,
    /// Values for its parameters, over `source` and `settings`.
    pub with: Vec<(Name, Template)>,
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
    pub schema: Option<Arc<Schema>>,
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
    /// A condition that reads `message` and `settings`.
    pub filter: Option<Expression>,
    /// It names `FailedMessage` or `ErrorType`, without which no failed message matches.
    pub takes_failures: bool,
}

impl Selector {
    pub fn takes_type(&self, application: &str, name: &str) -> bool {
        let fits =
            |pattern: &Option<Name>, actual| pattern.as_deref().is_none_or(|it| it == actual);
        (self.takes_failures || name != crate::FAILED_MESSAGE)
            && self
                .types
                .iter()
                .any(|it| fits(&it.application, application) && fits(&it.name, name))
    }
}

/// An application and a type, with `from` and `other-app.Type` resolved. `None` is `'*'`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct TypePattern {
    pub application: Option<Name>,
    pub name: Option<Name>,
}

impl std::fmt::Display for TypePattern {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let [application, name] =
            [&self.application, &self.name].map(|it| it.as_deref().unwrap_or("*"));
        write!(f, "{application}.{name}")
    }
}

/// Where a definition was written.
#[derive(Clone, Debug, PartialEq, Eq, derive_more::Display)]
#[display("{file}:{line}")]
pub struct Location {
    /// Relative to the application's folder.
    pub file: Name,
    pub line: u32,
}
