//! The format `text`: one string, in which a line ends with `\n`.

use bytes::Bytes;

use crate::document::codec::{Codec, Edit, EncodingRule, FormatInfo, Structure, Target, as_text};
use crate::document::encoding::{Charset, ENCODING, encoding_option};
use crate::document::{DocumentError, Format, Parsed, WriteError};
use crate::{Name, Value};

pub(super) const INFO: FormatInfo = FormatInfo {
    name: "text",
    title: "text",
    extension: "txt",
    media_type: "text/plain",
    structure: Structure::Text,
    signatures: &[],
    options: &[ENCODING],
    compile: Some(|options| Format::Text(TextCodec { encoding: encoding_option(options) }.into())),
    load: |stored| Some(Format::Text(TextCodec { encoding: stored.into() }.into())),
};

#[derive(Debug, PartialEq, Eq, Hash)]
pub struct TextCodec {
    encoding: Name,
}

impl Codec for TextCodec {
    fn stored_options(&self) -> String {
        self.encoding.to_string()
    }

    fn encoding(&self) -> EncodingRule<'_> {
        EncodingRule::Configured(&self.encoding)
    }

    fn parse(&self, content: Bytes, _nesting: usize) -> Result<Parsed, DocumentError> {
        Ok(Parsed::Value(as_text(&content).replace("\r\n", "\n").into()))
    }

    fn parsed_size(&self, _bytes: &[u8]) -> usize {
        0
    }

    fn write(&self, value: &Value, target: &Target<'_>) -> Result<Bytes, WriteError> {
        let charset = Charset::configured(&self.encoding);
        match value {
            Value::Message(it) => charset.document(as_text(&it.body().document()?.plain_utf8()?)),
            _ => charset.document(&value.to_text_within(target.limits)?),
        }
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
