//! The application language: values, documents, expressions, and YAML compiled to an
//! [`Application`].
//!
//! Only [`Source::read`] touches the disk. Nothing here reads a clock or draws a random number;
//! both arrive through a [`Scope`]. The caller also brings the program that runs [`Xslt`].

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
pub use document::{
    Bundle, Dialect, Document, DocumentError, EditKey, EditPath, Format, Namespaces, Payload,
    Schema, XPath,
};
pub use expression::{Bindings, EvalError, Expression, Scope, SyntaxError, Template};
pub use fault::Fault;
pub use limits::Limits;
pub use message::{
    Admitted, BadItem, Batch, Body, BodyDigest, BodyId, CallerId, Draft, FAILED_MESSAGE, HttpCall,
    Message, MessageId, Refusal, Secrets, Shelf, Transformation, Xslt,
};
pub use policy::{Policy, Verdict};
pub use rehearsal::*;
pub use suggest::did_you_mean;
pub use value::{
    Decimal, DecimalMark, List, Map, NodeItems, Nodes, OffsetDateTime, Value, format_duration,
    parse_duration,
};

/// The name of something that an application defines, or of a variable, property or map key.
pub type Name = std::sync::Arc<str>;
