//! The application language: values, documents, expressions, and YAML compiled to an
//! [`Application`].
//!
//! Only [`Source::read`] touches the disk. Nothing here reads a clock or draws a random number;
//! both arrive through a [`Scope`].

mod application;
mod compile;
mod document;
mod expression;
mod fault;
mod limits;
mod message;
mod policy;
mod rehearsal;
mod suggest;
mod value;

pub use application::*;
pub use compile::{
    Diagnostic, Diagnostics, Severity, Source, SourceError, json_schema, read_value,
};
pub use document::{Document, DocumentError, EditPath, Format, Namespaces};
pub use expression::{Bindings, EvalError, Expression, Scope, SyntaxError, Template};
pub use fault::Fault;
pub use limits::Limits;
pub use message::{
    Admitted, Body, BodyId, CallerId, Draft, FAILED_MESSAGE, HttpCall, Message, MessageId, Refusal,
    Secrets, Shelf,
};
pub use policy::{Policy, Verdict};
pub use rehearsal::*;
pub use suggest::did_you_mean;
pub use value::{Decimal, List, Map, NodeItems, Nodes, Value, format_duration, parse_duration};

/// The name of something that an application defines, or of a variable, property or map key.
pub type Name = std::sync::Arc<str>;
