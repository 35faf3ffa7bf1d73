//! A checked application: what the engine runs.
//!
//! Invariant: every name that a definition uses resolves, apart from other applications' types
//! and a port that an expression chooses.

mod changes;
mod endpoint;
mod interests;
mod matching;
mod needs;
mod orchestration;
mod outline;
mod pace;
mod receive_port;
mod replies;
mod secrets;
mod send_port;
mod stage;
mod step;
mod track;

use std::sync::Arc;

use indexmap::IndexMap;

pub use endpoint::*;
pub use interests::{Interest, Subscriber};
pub use matching::StepMatching;
pub use needs::Need;
pub use orchestration::*;
pub use outline::{COMPENSATION, Line};
pub use pace::{Rate, Window};
pub use receive_port::*;
pub use secrets::{SecretText, Secrets};
pub use send_port::*;
pub use stage::{Pgp, Stage};
pub use step::*;
pub use track::Track;

use crate::document::{Form, Shape};
use crate::{
    Doctype, Expression, Format, Map, Name, Namespaces, Policy, Schema, Stylesheet, Template,
};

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
    pub track: Track,
}

impl Application {
    /// The orchestration that a step is in.
    pub fn orchestration_of(&self, step: StepId) -> &Orchestration {
        &self.orchestrations[self.orchestrations.partition_point(|_, it| it.first() <= step) - 1]
    }

    pub fn step(&self, id: StepId) -> &Step {
        &self.orchestration_of(id)[id]
    }

    /// The stylesheet of a map, if that is XSLT.
    pub fn stylesheet(&self, map: &str) -> Option<&Stylesheet> {
        if let MapRule::Xslt(xslt) = &self.maps[map].rule { Some(&xslt.stylesheet) } else { None }
    }

    pub fn has_xslt(&self, maps: &[Name]) -> bool {
        maps.iter().any(|map| self.stylesheet(map).is_some())
    }

    /// The type that a port's `maps` make of one of the application's own.
    pub fn type_after<'a>(&'a self, maps: &[Name], type_name: &'a Name) -> &'a Name {
        let maps = maps.iter().map(|name| &self.maps[name]);
        maps.fold(type_name, |it, map| if map.takes(&self.name, it) { &map.type_name } else { it })
    }
}

#[derive(Debug)]
pub struct MessageMap {
    pub type_name: Name,
    /// Those of its further outputs. A port takes no map that has any.
    pub other_types: Vec<Name>,
    /// The types that a port applies it to. Empty for all.
    pub from: Vec<TypePattern>,
    pub rule: MapRule,
}

impl MessageMap {
    pub fn types(&self) -> impl Iterator<Item = &Name> + Clone {
        std::iter::once(&self.type_name).chain(&self.other_types)
    }

    pub fn takes(&self, application: &str, type_name: &str) -> bool {
        self.from.is_empty() || self.from.iter().any(|it| it.fits(application, type_name))
    }
}

#[derive(Debug)]
pub enum MapRule {
    /// A template that reads `source` and `settings`.
    Body(Template),
    Xslt(XsltMap),
    /// A request to this port, whose response is the result.
    Worker {
        port: Name,
        /// Properties for its task, over `source` and `settings`.
        with: Vec<(Name, Template)>,
    },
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
    /// What its schema allows where, also if messages are not checked against that.
    pub(crate) shape: Option<Shape>,
    /// XML: new elements inside the root are in no namespace.
    pub is_unqualified: bool,
    pub doctype: Option<Doctype>,
    /// Properties, each an expression over `body` and `settings`.
    pub promote: Vec<(Name, Expression)>,
    pub track: Track,
}

#[derive(Clone, Debug, PartialEq)]
pub struct XmlRoot {
    pub name: Option<Name>,
    pub namespace: Option<Name>,
    pub has_unqualified_children: bool,
}

impl MessageType {
    /// The root of new XML, by the type's own options, or else by its schema.
    pub fn xml_root(&self) -> XmlRoot {
        let shape = self.shape.as_ref();
        let (namespace, name) = shape.and_then(Shape::only_root).unzip();
        let name = self.root.as_ref().or(name);
        let content = shape.zip(name).and_then(|(shape, name)| shape.document().child(name));
        XmlRoot {
            name: name.cloned(),
            namespace: self.namespace.as_ref().or(namespace).filter(|it| !it.is_empty()).cloned(),
            has_unqualified_children: (content.and_then(|it| it.has_unqualified()))
                .unwrap_or(self.is_unqualified),
        }
    }

    /// A flat file or EDI is written by its layout.
    pub(crate) fn form(&self) -> Form<'_> {
        let shape = self.shape.as_ref().filter(|_| self.format == Format::Xml);
        Form { shape, is_unqualified: self.is_unqualified }
    }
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
    /// It names `FermataAlert`, without which no alert matches.
    pub takes_alerts: bool,
}

impl Selector {
    pub fn takes_type(&self, application: &str, name: &str) -> bool {
        (self.takes_failures || name != crate::FAILED_MESSAGE)
            && (self.takes_alerts || name != crate::ALERT)
            && self.types.iter().any(|it| it.fits(application, name))
    }
}

/// An application and a type, with `from` and `other-app.Type` resolved. `None` is `'*'`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct TypePattern {
    pub application: Option<Name>,
    pub name: Option<Name>,
}

impl TypePattern {
    fn fits(&self, application: &str, name: &str) -> bool {
        let fits = |own: &Option<Name>, actual| own.as_deref().is_none_or(|it| it == actual);
        fits(&self.application, application) && fits(&self.name, name)
    }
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
