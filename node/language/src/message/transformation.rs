//! XSLT maps. They take long and need another program, so they are work that can be handed on.

use std::sync::Arc;

use bytes::Bytes;

use crate::document::{Payload, WriteError, output_encoding};
use crate::{Body, Bundle, Document, Fault, Format, Limits, Name, Value};

/// What BizTalk puts around the sources of a map that has several.
const WRAPPER: &str = "http://schemas.microsoft.com/BizTalk/2003/aggschema";

/// Applies a stylesheet to XML in UTF-8, and blocks until that is done.
pub type Xslt = fn(&Bundle, Bytes, &Limits) -> Result<Bytes, String>;

/// One use of an XSLT map. Two are equal if they are sure to give the same.
#[derive(Clone, Debug, PartialEq)]
pub struct Transformation {
    pub(super) map: Name,
    pub(super) stylesheet: Arc<Bundle>,
    pub(super) format: Format,
    /// A message, or a list of them.
    pub(super) source: Value,
}

impl Transformation {
    pub fn run(&self, xslt: Xslt, limits: &Limits) -> Result<Body, Fault> {
        let run = || {
            let output = xslt(&self.stylesheet, self.input(limits)?, limits);
            let bytes = output.map_err(WriteError::Document)?;
            let output = Payload { bytes, charset: Some(output_encoding(&self.stylesheet)) };
            let document = Document::from_output(self.format.clone(), &output, limits)?;
            document.without_formulas(limits).map(Body::new)
        };
        run().map_err(|error| error.into_fault(format_args!("apply the map {}", self.map)))
    }

    fn input(&self, limits: &Limits) -> Result<Bytes, WriteError> {
        let Value::List(parts) = &self.source else { return text(&self.source) };
        let mut whole = format!("<ns0:Root xmlns:ns0=\"{WRAPPER}\">").into_bytes();
        for (index, part) in parts.iter().enumerate() {
            whole.extend(format!("<InputMessagePart_{index}>").bytes());
            whole.extend(text(part)?.trim_ascii());
            whole.extend(format!("</InputMessagePart_{index}>").bytes());
            Document::check_size(&whole, limits)?;
        }
        whole.extend(b"</ns0:Root>");
        Ok(whole.into())
    }
}

fn text(source: &Value) -> Result<Bytes, WriteError> {
    let message = source.as_message().ok_or_else(|| source.mismatch("a message"))?;
    match message.body().format() {
        Format::Xml => Ok(message.body().document()?.plain_utf8()?),
        other => Err(WriteError::Document(format!(
            "XSLT reads XML, and {} is {other}; first `construct` an XML type from it",
            message.type_name()
        ))),
    }
}
