//! The XML declaration, and the encoding that it names.

use std::borrow::Cow;
use std::ops::Range;

use bytes::Bytes;
use memchr::memmem;

/// In bytes, or 0 if `bytes` do not start with a declaration.
pub(super) fn length(bytes: &[u8]) -> usize {
    let is_declared =
        bytes.starts_with(b"<?xml") && bytes.get(5).is_some_and(u8::is_ascii_whitespace);
    is_declared.then(|| memmem::find(bytes, b"?>")).flatten().map_or(0, |end| end + "?>".len())
}

/// The name of the encoding that is declared.
pub(super) fn label(bytes: &[u8]) -> Option<&str> {
    str::from_utf8(&bytes[label_range(bytes)?]).ok()
}

/// `text` with another encoding in its declaration, if that names one.
pub(super) fn with_label<'a>(text: &'a str, label: &str) -> Cow<'a, str> {
    match label_range(text.as_bytes()) {
        Some(old) => [&text[..old.start], label, &text[old.end..]].concat().into(),
        None => text.into(),
    }
}

/// `roxmltree` takes only a space after `<?xml`. Any other declaration is replaced by a plain one
/// with as many bytes and, if they fit, line breaks, so that positions stay the same.
pub(super) fn for_parser(utf8: Bytes) -> Bytes {
    const START: &[u8] = b"<?xml version='1.0'";
    let (declaration, rest) = utf8.split_at(length(&utf8));
    let room = declaration.len().checked_sub(START.len() + "?>".len());
    let Some(room) = room.filter(|_| declaration[5] != b' ') else { return utf8 };
    let breaks = memchr::memchr_iter(b'\n', declaration).count().min(room);
    [START, &b"\n".repeat(breaks), &b" ".repeat(room - breaks), b"?>", rest].concat().into()
}

fn label_range(bytes: &[u8]) -> Option<Range<usize>> {
    let declaration = &bytes[..length(bytes)];
    let after_key = &declaration[memmem::find(declaration, b"encoding")? + "encoding".len()..];
    let quoted = after_key.trim_ascii_start().strip_prefix(b"=")?.trim_ascii_start();
    let (quote, rest) = quoted.split_first().filter(|(quote, _)| b"\"'".contains(quote))?;
    let start = declaration.len() - rest.len();
    Some(start..start + memchr::memchr(*quote, rest)?)
}
