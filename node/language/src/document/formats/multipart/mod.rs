//! The format `multipart`: named parts, written as `multipart/form-data`.
//!
//! A body is a map from each name to its part, or to a list of those that share the name. A part is
//! a map of `content`, `content_type` and, if it is a file, `file_name`.

mod read;
mod split;
mod write;

use bytes::Bytes;

use crate::Value;
use crate::document::codec::{Codec, Edit, EncodingRule, FormatInfo, Structure, Target};
use crate::document::{DocumentError, Format, Parsed, Step, WriteError};

pub(super) const INFO: FormatInfo = FormatInfo {
    name: "multipart",
    title: "multipart",
    extension: "multipart",
    media_type: "multipart/form-data",
    structure: Structure::Values,
    signatures: &["--"],
    options: &[],
    compile: Some(|_| Format::Multipart),
    load: |_| Some(Format::Multipart),
};

pub(super) struct MultipartCodec;

impl Codec for MultipartCodec {
    fn stored_options(&self) -> String {
        String::new()
    }

    fn encoding(&self) -> EncodingRule<'_> {
        EncodingRule::Binary
    }

    fn parse(&self, content: Bytes, _nesting: usize) -> Result<Parsed, DocumentError> {
        read::read(content).map(|parts| Parsed::Value(parts.into()))
    }

    fn parsed_size(&self, _bytes: &[u8]) -> usize {
        0
    }

    fn write(&self, value: &Value, target: &Target<'_>) -> Result<Bytes, WriteError> {
        match value {
            Value::Map(parts) => write::write(parts, target.limits),
            other => Err(other.mismatch("a map of parts, by their names").into()),
        }
    }

    /// The other parts keep their content, but are written anew.
    fn edit(&self, edit: &Edit<'_>) -> Result<Bytes, WriteError> {
        let (Parsed::Value(Value::Map(parts)), [Step::Key(name)]) =
            (edit.document.parsed()?, &edit.path()?.steps()[..])
        else {
            return Err(WriteError::Document(
                "a path in a multipart is the name of a part, such as `scan` or `['scan.pdf']`"
                    .into(),
            ));
        };
        let mut parts = parts.clone();
        parts.insert(name.clone(), edit.value.clone());
        write::write(&parts, edit.limits)
    }

    fn accepts_anything(&self) -> bool {
        false
    }

    fn claims(&self, bytes: &[u8]) -> bool {
        read::boundary(bytes).is_some_and(|it| {
            memchr::memmem::find(bytes, format!("--{it}\r\nContent-").as_bytes()).is_some()
        })
    }

    fn media_parameters(&self, bytes: &[u8]) -> String {
        let is_token = |it: &str| {
            it.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"'+_-.".contains(&byte))
        };
        match read::boundary(bytes).unwrap_or_default() {
            plain if is_token(plain) => format!("; boundary={plain}"),
            other => format!("; boundary=\"{other}\""),
        }
    }
}
