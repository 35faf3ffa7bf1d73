//! From `multipart/form-data`, or any other multipart whose lines end in CRLF, to its parts.

use base64::prelude::{BASE64_STANDARD, Engine as _};
use bytes::Bytes;
use indexmap::IndexMap;

use super::split::{Part, lines, split};
use crate::document::{DocumentError, excerpt};
use crate::{Map, Name, Payload, Value};

fn without_mark(bytes: &[u8]) -> &[u8] {
    bytes.strip_prefix("\u{FEFF}".as_bytes()).unwrap_or(bytes)
}

/// What the first line that starts with `--` gives, if RFC 2046 allows that as a boundary. A rule
/// of dashes or a remark before it is passed over.
pub(super) fn boundary(bytes: &[u8]) -> Option<&str> {
    let bytes = without_mark(bytes);
    let is_prose = |it: &[u8]| it.starts_with(b" ") || it.trim_ascii().iter().all(|it| *it == b'-');
    let candidates = || lines(bytes).filter_map(|line| line.strip_prefix(b"--"));
    let line = candidates().find(|it| !is_prose(it)).or_else(|| candidates().next())?;
    let found = str::from_utf8(line.trim_ascii_end()).ok()?;
    // With no parts, the first line is also the last.
    let found = found
        .strip_suffix("--")
        .filter(|_| bytes.trim_ascii().len() == found.len() + 2)
        .unwrap_or(found);
    let is_allowed = |byte: u8| byte.is_ascii_alphanumeric() || b"'()+_,-./:=? ".contains(&byte);
    ((1..=70).contains(&found.len()) && found.bytes().all(is_allowed)).then_some(found)
}

pub(super) fn read(bytes: Bytes) -> Result<Map, DocumentError> {
    let refuse = |why: String| DocumentError::after(b"", format!("not a multipart: {why}"));
    let boundary =
        boundary(&bytes).ok_or_else(|| refuse("no line starts with -- and a boundary".into()))?;
    let mut all = IndexMap::<Name, Vec<Value>>::new();
    for (index, part) in split(without_mark(&bytes), boundary).map_err(refuse)?.iter().enumerate() {
        let name = (part.parameter("content-disposition", "name"))
            .or_else(|| part.parameter("content-disposition", "filename"))
            .or_else(|| Some(part.header("content-id")?.trim_matches(['<', '>']).into()))
            .unwrap_or_else(|| index.to_string());
        let part = describe(part, bytes.slice_ref(part.content))
            .map_err(|why| refuse(format!("the part {}: {why}", excerpt(&name))))?;
        all.entry(name.into()).or_default().push(part.into());
    }
    let entry = |(name, parts): (Name, Vec<Value>)| match <[Value; 1]>::try_from(parts) {
        Ok([only]) => (name, only),
        Err(several) => (name, Value::List(several.into_iter().collect())),
    };
    Ok(all.into_iter().map(entry).collect())
}

fn describe(part: &Part<'_>, mut bytes: Bytes) -> Result<Map, String> {
    let file_name = part.parameter("content-disposition", "filename");
    let (content_type, charset) =
        (part.header("content-type"), part.parameter("content-type", "charset"));
    let encoding = part.header("content-transfer-encoding").map(str::to_ascii_lowercase);
    match encoding.as_deref() {
        None | Some("7bit" | "8bit" | "binary") => {}
        Some("base64") => {
            let packed =
                Vec::from_iter(bytes.iter().copied().filter(|it| !it.is_ascii_whitespace()));
            bytes = BASE64_STANDARD
                .decode(packed)
                .map_err(|_| "it is not the base64 that it says")?
                .into();
        }
        Some(other) => {
            return Err(format!(
                "its Content-Transfer-Encoding is {}; use binary or base64",
                excerpt(other)
            ));
        }
    }
    let is_field = file_name.is_none()
        && content_type.is_none_or(|it| it.to_ascii_lowercase().starts_with("text/plain"));
    let (content, content_type) = match is_field.then(|| text(&bytes, charset)).flatten() {
        Some(text) => (Value::text(text), None),
        None => (bytes.into(), content_type),
    };
    let entries = [
        ("content", Some(content)),
        ("content_type", content_type.map(Value::text)),
        ("file_name", file_name.map(Value::from)),
    ];
    Ok(entries.into_iter().filter_map(|(key, value)| Some((key.into(), value?))).collect())
}

/// `None` unless the bytes are valid in their encoding.
fn text(bytes: &Bytes, charset: Option<String>) -> Option<String> {
    let payload = Payload { bytes: bytes.clone(), charset, context: None };
    String::from_utf8(payload.bytes_for(&crate::Format::Json).ok()?.into()).ok()
}
