//! The format `bytes`: anything at all, such as what a port has refused.

use bytes::Bytes;

use crate::Value;
use crate::document::codec::{Codec, Edit, EncodingRule, FormatInfo, Structure, Target};
use crate::document::encoding::utf8_xml;
use crate::document::{DocumentError, Format, Parsed, WriteError};

pub(super) const INFO: FormatInfo = FormatInfo {
    name: "bytes",
    title: "bytes",
    extension: "bin",
    media_type: "application/octet-stream",
    structure: Structure::Bytes,
    signatures: &[],
    options: &[],
    compile: Some(|_| Format::Bytes),
    load: |_| Some(Format::Bytes),
};

pub(super) struct BytesCodec;

impl Codec for BytesCodec {
    fn stored_options(&self) -> String {
        String::new()
    }

    fn encoding(&self) -> EncodingRule<'_> {
        EncodingRule::Binary
    }

    fn parse(&self, content: Bytes, _nesting: usize) -> Result<Parsed, DocumentError> {
        Ok(Parsed::Value(content.into()))
    }

    fn parsed_size(&self, _bytes: &[u8]) -> usize {
        0
    }

    fn write(&self, value: &Value, target: &Target<'_>) -> Result<Bytes, WriteError> {
        Ok(match value {
            Value::Bytes(bytes) => bytes.clone(),
            Value::Message(message) => message.body().document()?.bytes().clone(),
            // It may be read as XML later, and then its declaration must not name another encoding.
            _ => utf8_xml(&value.to_text_within(target.limits)?),
        })
    }

    fn edit(&self, edit: &Edit<'_>) -> Result<Bytes, WriteError> {
        Err(edit.no_parts())
    }

    fn accepts_anything(&self) -> bool {
        true
    }

    fn claims(&self, _bytes: &[u8]) -> bool {
        false
    }
}
