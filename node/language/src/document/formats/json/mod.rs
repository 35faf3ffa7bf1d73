//! The format `json`. Invariant: numbers keep their digits and objects keep their order, in and out.

mod edit;
mod write;

use bytes::Bytes;

pub(crate) use self::write::to_json;
use self::write::write;
use crate::Value;
use crate::document::codec::{Codec, Edit, EncodingRule, FormatInfo, Structure, Target, count};
use crate::document::json::read;
use crate::document::{DocumentError, Format, Parsed, WriteError};

pub(super) const INFO: FormatInfo = FormatInfo {
    name: "json",
    title: "JSON",
    extension: "json",
    media_type: "application/json",
    structure: Structure::Values,
    signatures: &["{", "["],
    options: &[super::VALIDATE],
    compile: Some(|_| Format::Json),
    load: |_| Some(Format::Json),
};

pub(super) struct JsonCodec;

impl Codec for JsonCodec {
    fn stored_options(&self) -> String {
        String::new()
    }

    fn encoding(&self) -> EncodingRule<'_> {
        EncodingRule::Utf8
    }

    fn parse(&self, content: Bytes, nesting: usize) -> Result<Parsed, DocumentError> {
        read(&content, nesting).map(Parsed::Value)
    }

    fn parsed_size(&self, bytes: &[u8]) -> usize {
        count(bytes, b",[{") * 96
    }

    fn write(&self, value: &Value, target: &Target<'_>) -> Result<Bytes, WriteError> {
        write(value, target.limits).map(Bytes::from)
    }

    fn edit(&self, edit: &Edit<'_>) -> Result<Bytes, WriteError> {
        edit.document.splice(|it| edit::edit(&it.utf8, edit.path()?, edit.value, edit.limits))
    }

    fn accepts_anything(&self) -> bool {
        false
    }

    fn claims(&self, _bytes: &[u8]) -> bool {
        true
    }

    fn locate(&self, text: &str, tokens: &[String]) -> Option<usize> {
        edit::locate(text.as_bytes(), tokens)
    }
}
