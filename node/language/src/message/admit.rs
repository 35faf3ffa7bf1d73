//! Admission: bytes from outside become a message of exactly one type, or are refused.

use std::fmt;

use bytes::Bytes;

use crate::document::excerpt;
use crate::{
    Application, Bindings, Body, Document, DocumentError, Draft, EvalError, Expression, Format,
    Limits, Map, Message, MessageId, MessageType, Name, ReceivePort,
};

/// What a receive port makes of a document.
#[derive(Clone, Debug)]
pub struct Admitted {
    pub draft: Draft,
    /// As it was before the port's map, if there is one.
    pub original: Option<Draft>,
}

impl Draft {
    /// With the properties that say where it came in.
    #[must_use]
    pub fn arrived(mut self, port: &Name, file: Option<&Name>) -> Self {
        self.properties.insert("Port".into(), port.clone().into());
        if let Some(file) = file {
            self.properties.insert("FileName".into(), file.clone().into());
        }
        self
    }
}

/// Why some bytes did not become a message.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{code}: {message}")]
pub struct Refusal {
    /// `Malformed`, `Unrecognised`, `Ambiguous`, `InvalidMessage` or `TooLarge`.
    pub code: &'static str,
    /// Includes the position.
    pub message: String,
    /// The line and the column, both from 1.
    pub position: Option<(u32, u32)>,
}

impl Refusal {
    fn unreadable(code: &'static str, error: &DocumentError) -> Self {
        Self { code, message: error.to_string(), position: error.position() }
    }

    /// A refusal of a document as a whole, which points at its root.
    fn of(body: &Body, code: &'static str, message: &str) -> Self {
        let root = body.held().and_then(|document| Some(document.xml().ok()?.position(0)));
        let (line, column) = root.unwrap_or((1, 1));
        let message = format!("line {line}, column {column}: {message}");
        Self { code, message, position: Some((line, column)) }
    }
}

/// Why a type does not recognise a document. It is put into words only if no other type does.
pub(super) enum Mismatch<'a> {
    Format(Format),
    Root { found: String, wanted: &'a str },
    Namespace { found: Option<String>, wanted: &'a str },
    When(&'a Expression),
    Error(EvalError),
}

impl From<EvalError> for Mismatch<'_> {
    fn from(error: EvalError) -> Self {
        Self::Error(error)
    }
}

impl fmt::Display for Mismatch<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Format(wanted) => write!(f, "the document is not {wanted}"),
            Self::Root { found, wanted } => write!(f, "the root is {found}, not {wanted}"),
            Self::Namespace { found: Some(found), wanted } => {
                write!(f, "the root's namespace is {found:?}, not {wanted:?}")
            }
            Self::Namespace { found: None, wanted } => {
                write!(f, "the root is in no namespace, not in {wanted:?}")
            }
            Self::When(when) => write!(f, "`{}` is false", when.source()),
            Self::Error(error) => error.fmt(f),
        }
    }
}

impl MessageType {
    /// Checks `format`, `root` and `namespace`.
    pub(super) fn check_root(&self, body: &Body) -> Result<(), Mismatch<'_>> {
        if body.format() != self.format {
            return Err(Mismatch::Format(self.format));
        }
        if self.root.is_none() && self.namespace.is_none() {
            return Ok(());
        }
        let document = body.document()?;
        let xml = document.xml()?;
        let (name, namespace) = (xml.local_name(0), xml.namespace(0));
        match (self.root.as_deref(), self.namespace.as_deref()) {
            (Some(wanted), _) if wanted != name => {
                Err(Mismatch::Root { found: excerpt(name).into(), wanted })
            }
            (_, Some(wanted)) if wanted != namespace.unwrap_or_default() => {
                Err(Mismatch::Namespace { found: namespace.map(|n| excerpt(n).into()), wanted })
            }
            _ => Ok(()),
        }
    }
}

impl Application {
    /// Decodes, recognises, promotes and maps what arrived at `port`, from a `file` if from any.
    pub fn admit(
        &self,
        port: &ReceivePort,
        bytes: Bytes,
        file: Option<&Name>,
        limits: &Limits,
    ) -> Result<Admitted, Refusal> {
        let draft = self.admit_as(&port.types, bytes, limits)?.arrived(&port.name, file);
        let Some(map) = &port.map else { return Ok(Admitted { draft, original: None }) };
        let source = Message::new(MessageId(0), self.name.clone(), draft.clone());
        let mapped = self.map_at_port(map, &source, limits);
        let mapped =
            mapped.map_err(|it| Refusal::of(&draft.body, "InvalidMessage", &it.message))?;
        Ok(Admitted { draft: mapped, original: Some(draft) })
    }

    /// Admits `bytes` as the one of `types` that recognises them.
    pub fn admit_as(
        &self,
        types: &[Name],
        bytes: Bytes,
        limits: &Limits,
    ) -> Result<Draft, Refusal> {
        Document::check_size(&bytes, limits).map_err(|e| Refusal::unreadable("TooLarge", &e))?;
        let types = self.types_named(types)?;
        let document = Document::read(choose_format(&types, &bytes), bytes, limits);
        let body = Body::new(document.map_err(|error| Refusal::unreadable("Malformed", &error))?);

        let mut recognised = Vec::new();
        let mut mismatches = Vec::new();
        for message_type in types {
            match self.recognise(message_type, &body, limits) {
                Ok(()) => recognised.push(message_type),
                Err(mismatch) => mismatches.push((&message_type.name, mismatch)),
            }
        }

        match recognised[..] {
            [message_type] => {
                let mut properties = Map::default();
                self.promote(message_type, &body, &mut properties, limits)
                    .map_err(|message| Refusal::of(&body, "InvalidMessage", &message))?;
                Ok(Draft { type_name: message_type.name.clone(), properties, body })
            }
            [] => {
                let reasons = mismatches.iter().map(|(name, why)| format!("{name}: {why}"));
                let reasons = reasons.collect::<Vec<_>>().join("; ");
                let message = format!("no message type recognises the document ({reasons})");
                Err(Refusal::of(&body, "Unrecognised", &message))
            }
            _ => {
                let names: Vec<_> = recognised.iter().map(|found| &*found.name).collect();
                let message = format!(
                    "more than one message type recognises the document ({}); tell them apart with \
                     `root`, `namespace` or `when`, or give the port a `type`",
                    names.join(", ")
                );
                Err(Refusal::of(&body, "Ambiguous", &message))
            }
        }
    }

    /// At least one type.
    fn types_named(&self, names: &[Name]) -> Result<Vec<&MessageType>, Refusal> {
        let refuse = |message| Refusal { code: "Unrecognised", message, position: None };
        if names.is_empty() {
            return Err(refuse(format!("{} has no message type to recognise", self.name)));
        }
        let unknown = |name| refuse(format!("{} has no message type {}", self.name, excerpt(name)));
        names.iter().map(|name| self.types.get(name).ok_or_else(|| unknown(name))).collect()
    }

    fn recognise<'a>(
        &self,
        message_type: &'a MessageType,
        body: &Body,
        limits: &Limits,
    ) -> Result<(), Mismatch<'a>> {
        message_type.check_root(body)?;
        match &message_type.when {
            Some(when) if !when.test(&Bindings(&self.body_variables(body)?), limits)? => {
                Err(Mismatch::When(when))
            }
            _ => Ok(()),
        }
    }
}

/// The format to read `bytes` in. XML starts with `<` and JSON never does, so where `types` allow
/// both, only one can succeed, and it is that one's error that helps.
fn choose_format(types: &[&MessageType], bytes: &[u8]) -> Format {
    let is_xml = bytes.iter().find(|byte| byte.is_ascii_graphic()) == Some(&b'<');
    let likely = if is_xml { Format::Xml } else { Format::Json };
    let allowed = |format: &Format| types.iter().any(|candidate| candidate.format == *format);
    [likely, Format::Bytes].into_iter().find(allowed).unwrap_or(types[0].format)
}
