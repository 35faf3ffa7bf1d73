//! From parts to `multipart/form-data`.
//!
//! Invariant: no name, type or content can end its header or its part.

use bytes::Bytes;

use crate::document::output::{Output, text_of};
use crate::document::{Format, WriteError, excerpt};
use crate::{Limits, Map, Name, Value, envelope};

struct Part {
    content: Bytes,
    content_type: Option<Name>,
    file_name: Option<Name>,
}

pub(super) fn write(parts: &Map, limits: &Limits) -> Result<Bytes, WriteError> {
    let (mut written, mut hasher) = (Vec::new(), blake3::Hasher::new());
    for (name, value) in parts.iter() {
        let values =
            if let Value::List(several) = value { several.iter().collect() } else { vec![value] };
        for value in values.into_iter().filter(|it| !matches!(it, Value::Null)) {
            let part = part(name, value, limits)?;
            let headers = headers(name, &part)?;
            hasher.update(headers.as_bytes()).update(&part.content);
            written.push((headers, part.content));
        }
    }
    // No content can hold its own hash, and the same parts give the same bytes.
    let (boundary, mut out) = (hasher.finalize().to_hex(), Output::new(limits.message_bytes));
    let boundary = &boundary[..32];
    for (headers, content) in written {
        out.push(format!("--{boundary}\r\n{headers}\r\n"))?;
        out.push(content)?;
        out.push("\r\n")?;
    }
    out.push(format!("--{boundary}--\r\n"))?;
    Ok(out.utf8.into())
}

/// A message, XML or bytes are a file, called by the part's name. A single value is a field.
fn part(name: &Name, value: &Value, limits: &Limits) -> Result<Part, WriteError> {
    let file = |format: &Format, content: Bytes| Part {
        content_type: Some(format.content_type(&content).into()),
        file_name: Some(name.clone()),
        content,
    };
    Ok(match value {
        Value::Message(message) => {
            file(message.body().format(), message.body().document()?.bytes().clone())
        }
        Value::Bytes(bytes) => file(&Format::Bytes, bytes.clone()),
        _ if let Some(xml) = envelope::markup(value, limits) => {
            file(&Format::Xml, xml.map_err(WriteError::Document)?.into())
        }
        Value::Map(given) => {
            let is_known = |key: &Name| ["content", "content_type", "file_name"].contains(&&**key);
            let content = given
                .get("content")
                .filter(|it| given.iter().all(|it| is_known(it.0)) && !matches!(it, Value::Map(_)));
            let content = content.ok_or_else(|| {
                WriteError::Document(format!(
                    "the part {} is a map, so it has `content`, and may have `content_type` and `file_name`; for JSON, use json.encode()",
                    excerpt(name)
                ))
            })?;
            let option = |key| {
                given.get(key).filter(|it| !matches!(it, Value::Null)).map(text_of).transpose()
            };
            let inner = part(name, content, limits)?;
            Part {
                content_type: option("content_type")?.or(inner.content_type),
                file_name: option("file_name")?,
                content: inner.content,
            }
        }
        single => Part {
            content: text_of(single)?.to_string().into(),
            content_type: None,
            file_name: None,
        },
    })
}

fn headers(name: &str, part: &Part) -> Result<String, WriteError> {
    let quoted = |text: &str| {
        let escaped =
            text.replace('"', "%22").replace('\r', "%0D").replace('\n', "%0A").replace('\\', "%5C");
        format!("\"{}\"", escaped.replace(char::is_control, " "))
    };
    let file_name = part.file_name.as_ref().map(|it| format!("; filename={}", quoted(it)));
    let mut headers = format!(
        "Content-Disposition: form-data; name={}{}\r\n",
        quoted(name),
        file_name.unwrap_or_default()
    );
    match &part.content_type {
        Some(it) if it.contains(char::is_control) => {
            return Err(WriteError::Document(format!(
                "the content type of the part {} is not one line",
                excerpt(name)
            )));
        }
        Some(it) => headers += &format!("Content-Type: {it}\r\n"),
        None => {}
    }
    Ok(headers)
}
