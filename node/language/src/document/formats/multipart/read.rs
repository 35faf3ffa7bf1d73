//! From `multipart/form-data`, or any other multipart whose lines end in CRLF, to its parts.

use std::convert::Infallible;

use base64::prelude::{BASE64_STANDARD, Engine as _};
use bytes::Bytes;
use futures::{FutureExt, stream};
use indexmap::IndexMap;
use multer::{Field, Multipart};

use crate::document::{DocumentError, excerpt};
use crate::{Map, Name, Payload, Value};

const PARTS_MAX: usize = 10_000;

/// What the first line that starts with `--` gives, if RFC 2046 allows that as a boundary.
pub(super) fn boundary(bytes: &[u8]) -> Option<&str> {
    let line = bytes.split(|it| *it == b'\n').find_map(|line| line.strip_prefix(b"--"))?;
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
    let boundary = boundary(&bytes)
        .ok_or_else(|| refuse("no line starts with -- and a boundary".into()))?
        .to_owned();
    let parser = Multipart::new(stream::iter([Ok::<_, Infallible>(bytes)]), boundary);
    // All of the input is there, so the parser never waits.
    parts(parser).now_or_never().unwrap_or_else(|| Err("it is cut short".into())).map_err(refuse)
}

async fn parts(mut parser: Multipart<'_>) -> Result<Map, String> {
    let mut all = IndexMap::<Name, Vec<Value>>::new();
    let explain =
        |error| format!("{error}; its lines must end in CRLF, and its last boundary in --");
    while let Some(field) = parser.next_field().await.map_err(explain)? {
        if field.index() == PARTS_MAX {
            return Err(format!("it has more parts than the limit of {PARTS_MAX}"));
        }
        let id = header(&field, "content-id").map(|it| it.trim_matches(['<', '>']).to_owned());
        let name = field
            .name()
            .or(field.file_name())
            .or(id.as_deref())
            .map_or_else(|| field.index().to_string(), unescaped);
        let part =
            part(field).await.map_err(|why| format!("the part {}: {why}", excerpt(&name)))?;
        all.entry(name.into()).or_default().push(part.into());
    }
    let entry = |(name, parts): (Name, Vec<Value>)| match <[Value; 1]>::try_from(parts) {
        Ok([only]) => (name, only),
        Err(several) => (name, Value::List(several.into_iter().collect())),
    };
    Ok(all.into_iter().map(entry).collect())
}

async fn part(field: Field<'_>) -> Result<Map, String> {
    let (file_name, content_type) =
        (field.file_name().map(unescaped), header(&field, "content-type"));
    let charset =
        field.content_type().and_then(|it| it.get_param("charset")).map(|it| it.to_string());
    let encoding = header(&field, "content-transfer-encoding").map(|it| it.to_ascii_lowercase());
    let mut bytes = field.bytes().await.map_err(|error| error.to_string())?;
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
    let is_field =
        file_name.is_none() && content_type.as_ref().is_none_or(|it| it.starts_with("text/plain"));
    let (content, content_type) = match is_field.then(|| text(&bytes, charset)).flatten() {
        Some(text) => (Value::text(text), None),
        None => (bytes.into(), content_type),
    };
    let entries = [
        ("content", Some(content)),
        ("content_type", content_type.map(Value::from)),
        ("file_name", file_name.map(Value::from)),
    ];
    Ok(entries.into_iter().filter_map(|(key, value)| Some((key.into(), value?))).collect())
}

/// `None` unless the bytes are valid in their encoding.
fn text(bytes: &Bytes, charset: Option<String>) -> Option<String> {
    let payload = Payload { bytes: bytes.clone(), charset, context: None };
    String::from_utf8(payload.bytes_for(&crate::Format::Json).ok()?.into()).ok()
}

fn header(field: &Field<'_>, name: &str) -> Option<String> {
    field.headers().get(name).map(|it| String::from_utf8_lossy(it.as_bytes()).trim().into())
}

/// Undoes what HTML's forms, and our own writer, do to a name.
fn unescaped(name: &str) -> String {
    name.replace("%22", "\"").replace("%0D", "\r").replace("%0A", "\n").replace("%5C", "\\")
}
