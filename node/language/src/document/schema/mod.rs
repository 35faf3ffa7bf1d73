//! Validation by XSD or JSON Schema, and what else is read from a schema.
//!
//! Invariant: nothing is loaded from outside the application, whatever a schema or a message names.

mod base64;
pub(crate) mod declarations;
mod expectation;
mod globals;
mod json;
mod json_shape;
mod stream;
mod walk;
mod xsd;
mod xsd_shape;

use std::fmt;
use std::io::BufRead;

use bytes::Bytes;

use self::json::JsonSchema;
use self::xsd::Xsd;
pub(crate) use self::xsd_shape::ParsedXsd;
use super::bundle::FOLDER;
use super::{Bundle, Document, DocumentError, Format, Shape, Structure, Xml};
use crate::{Limits, allowance};

/// One mistake often causes the next, so more would not help.
const VIOLATIONS_SHOWN_MAX: usize = 3;
/// A library's message may quote a whole value.
const VIOLATION_CHARS_MAX: usize = 400;

pub struct Schema {
    files: Bundle,
    kind: Kind,
}

enum Kind {
    Xsd(Xsd),
    Json(Box<JsonSchema>),
    /// Its type has `validate: false`.
    Unchecked,
}

/// A place that breaks a rule.
struct Violation {
    position: Option<(u32, u32)>,
    /// The element or the value.
    subject: String,
    message: String,
    rule: String,
}

impl Schema {
    /// An XSD for a format that parses into an XML tree, and a JSON Schema for any other format.
    pub(crate) fn compile(
        paths: &[&str],
        format: &Format,
        read: impl FnMut(&str) -> Option<Bytes>,
        limits: &Limits,
    ) -> Result<Self, String> {
        let is_xsd = format.structure() == Structure::Tree;
        let bundle = Self::gather(paths, format, read, limits)?;
        let (files, path) = (bundle.clone(), bundle.main.clone());
        let kind = match is_xsd {
            true => Xsd::compile(bundle).map(Kind::Xsd),
            false => JsonSchema::compile(bundle).map(Box::new).map(Kind::Json),
        };
        let kind =
            kind.map_err(|cause| format!("cannot use {path}: {}", cause.replace(FOLDER, "")))?;
        Ok(Self { files, kind })
    }

    /// One that only describes its type, and so need not be valid itself.
    pub(crate) fn unchecked(files: Bundle) -> Self {
        Self { files, kind: Kind::Unchecked }
    }

    /// Its files, not yet compiled.
    pub(crate) fn gather(
        paths: &[&str],
        format: &Format,
        read: impl FnMut(&str) -> Option<Bytes>,
        limits: &Limits,
    ) -> Result<Bundle, String> {
        let check =
            |_: &str, file: &Document| match (file.xml(), format.structure() == Structure::Tree) {
                (Ok(_), true) | (Err(_), false) => Ok(()),
                (_, true) => Err(DocumentError::after(b"", "the schema of an XML type is an XSD")),
                (Ok(xml), false) => {
                    let message = format!("the schema of a {format} type is a JSON Schema");
                    Err(DocumentError::new(message).at(Xml::position(xml.node(0))))
                }
            };
        Bundle::gather(paths, read, check, limits)
    }

    pub fn files(&self) -> &Bundle {
        &self.files
    }

    pub(crate) fn validate(
        &self,
        document: &Document,
        shape: Option<&Shape>,
    ) -> Result<(), DocumentError> {
        if !matches!(self.kind, Kind::Unchecked) {
            allowance::spend_bytes(2 * document.bytes().len())?;
        }
        let violations = match &self.kind {
            Kind::Xsd(xsd) => xsd.violations(document, shape),
            Kind::Json(schema) => schema.violations(document),
            Kind::Unchecked => return Ok(()),
        };
        self.report(violations)
    }

    /// The same, for XML that is too large to hold. A violation then has no position.
    pub(super) fn validate_stream(&self, xml: impl BufRead + Send) -> Result<(), DocumentError> {
        let Kind::Xsd(xsd) = &self.kind else { return Ok(()) };
        self.report(xsd.violations_in_stream(xml))
    }

    fn report(&self, violations: Result<Vec<Violation>, String>) -> Result<(), DocumentError> {
        let violations = violations.map_err(|cause| {
            DocumentError::new(format!("cannot check it against {}: {cause}", self.files.main))
        })?;
        let Some((first, rest)) = violations.split_first() else { return Ok(()) };
        let line = |it: &Violation| {
            it.position.map(|(line, _)| format!("line {line}: ")).unwrap_or_default()
        };
        let more = String::from_iter(rest.iter().map(|it| format!("; {}{it}", line(it))));
        let error = DocumentError::new(format!("not valid by {}: {first}{more}", self.files.main));
        Err(first.position.into_iter().fold(error, DocumentError::at))
    }
}

impl fmt::Display for Violation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [subject, message] =
            [&self.subject, &self.message].map(|it| crate::value::shorten(it, VIOLATION_CHARS_MAX));
        write!(f, "{subject}: {message} ({})", self.rule)
    }
}

impl fmt::Debug for Schema {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Schema({})", self.files.main)
    }
}
