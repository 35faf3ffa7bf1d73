//! Bytes whose encoding is told from outside, as by the `charset` of HTTP's `Content-Type`.
//!
//! The order is that of RFC 7303: a byte order mark, then the label, then an XML declaration.
//!
//! Invariant: a label is never stored. Bytes that would read differently without it are converted
//! on the way in, so a document needs nothing but its format, in the store or in a file.

use bytes::Bytes;
use encoding_rs::Encoding;

use super::codec::EncodingRule::{Binary, Configured, Declared, Utf8};
use super::encoding::{Charset, Decoded};
use super::{Document, DocumentError, Format, WriteError, excerpt};

/// A body on its way in.
#[derive(Clone, Debug, Default)]
pub struct Payload {
    pub bytes: Bytes,
    /// The name of its encoding, if the sender gave one.
    pub charset: Option<String>,
    /// Becomes the message's [context](crate::Draft::context).
    pub context: Option<crate::Map>,
}

impl From<Bytes> for Payload {
    fn from(bytes: Bytes) -> Self {
        Self { bytes, ..Self::default() }
    }
}

impl Payload {
    /// Text that has been decoded already, whatever it declares.
    pub fn text(text: &str) -> Self {
        Self { bytes: text.to_owned().into(), charset: Some("utf-8".into()), context: None }
    }

    /// Bytes that `format` decodes to the payload's text without its label. They are the payload's
    /// own unless the label contradicts the format's encoding or the XML declaration.
    pub(crate) fn bytes_for(&self, format: &Format) -> Result<Bytes, DocumentError> {
        let Some(label) = self.label().filter(|_| format.encoding() != Binary) else {
            return Ok(self.bytes.clone());
        };
        Ok(Decoded::labelled(label, &self.bytes)?.recode(&self.bytes, format))
    }

    /// The same for all of `formats`, for a payload whose type is not known. What cannot be decoded
    /// stays as it is.
    pub(crate) fn bytes_for_any<'a>(&self, mut formats: impl Iterator<Item = &'a Format>) -> Bytes {
        let decoded = self.label().and_then(|label| Decoded::labelled(label, &self.bytes).ok());
        let Some(decoded) = decoded else { return self.bytes.clone() };
        let plain = decoded.recode(&self.bytes, &Format::Xml);
        let is_by_type = |it: &Format| matches!(it.encoding(), Configured(_));
        let needs_mark = formats.any(|it| is_by_type(it) && decoded.recode(&plain, it) != plain);
        if needs_mark { Charset::marked_utf8(decoded.text()) } else { plain }
    }

    /// For a person to read. What cannot be decoded is replaced.
    pub fn to_text_lossy(&self) -> String {
        let labelled = self.label().and_then(|label| Charset::labelled(label, &self.bytes));
        let charset = labelled.or_else(|| Charset::of_xml(&self.bytes).ok());
        charset.unwrap_or(Charset::UTF_8).decode_lossy(&self.bytes)
    }

    fn label(&self) -> Option<&str> {
        self.charset.as_deref().filter(|_| Encoding::for_bom(&self.bytes).is_none())
    }
}

impl Decoded {
    /// Decodes bytes that have no byte order mark.
    pub(super) fn labelled(label: &str, bytes: &Bytes) -> Result<Self, DocumentError> {
        let charset = Charset::labelled(label, bytes).ok_or_else(|| {
            let message = format!("the charset {:?} is not supported; use UTF-8", excerpt(label));
            DocumentError::after(b"", message)
        })?;
        Self::with(charset, 0, bytes, "name the charset that they are really in")
    }
}

impl Format {
    /// The `charset` for a document's `bytes`. XML and JSON in UTF-8 need none, unless the
    /// declaration says something else.
    pub fn charset_of(&self, bytes: &[u8]) -> Option<String> {
        let (charset, mark_length) = Charset::of(self, bytes).ok()?;
        let declared = super::declaration::label(&bytes[mark_length..]);
        let is_true = declared.is_none_or(|label| charset.is_named(label));
        match self.encoding() {
            Binary => None,
            Declared | Utf8 if charset.is_utf8() && is_true => None,
            // The WHATWG's name for ISO-8859-1 is windows-1252, which would look like a mismatch.
            Declared if is_true && let Some(label) = declared.filter(|it| is_token(it)) => {
                Some(label.to_ascii_lowercase())
            }
            _ => Some(charset.label(mark_length > 0)),
        }
    }

    /// The `Content-Type` of a document of this format.
    pub fn content_type(&self, bytes: &[u8]) -> String {
        let media_type = self.info().media_type.to_owned() + &self.codec().media_parameters(bytes);
        let charset = self.charset_of(bytes);
        charset.map(|it| format!("{media_type}; charset={it}")).unwrap_or(media_type)
    }
}

fn is_token(label: &str) -> bool {
    label.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte))
}

impl Document {
    /// Its bytes, converted to the encoding that a header names. A binary body, or one with an
    /// unknown label, is returned as it is.
    pub fn bytes_in(&self, label: &str) -> Result<Bytes, String> {
        let wanted = Charset::named(label).filter(|_| self.format().encoding() != Binary);
        let Some(wanted) = wanted else { return Ok(self.bytes().clone()) };
        let decoded = Decoded::new(self.format(), self.bytes()).map_err(|it| it.to_string())?;
        let is_xml = self.format().encoding() == Declared;
        let converted = decoded.convert(self.bytes(), wanted, label, is_xml);
        converted.map_err(|_: WriteError| {
            let lacking = decoded.text().chars().find(|it| !wanted.holds(*it)).unwrap_or_default();
            format!("the charset {label} has no {lacking:?}; name utf-8 in `Content-Type`")
        })
    }
}
