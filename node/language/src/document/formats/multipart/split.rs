//! Cuts a multipart into its parts, and reads their headers.
//!
//! The libraries for this read on past a part with no headers, or past a line that ends in LF
//! alone, and so give one part's content to another. Here the first is read, and the second refused.

use percent_encoding::percent_decode_str;

const PARTS_MAX: usize = 10_000;
const HEADERS_MAX: usize = 32;
const BARE_LF: &str = "its boundaries and headers must end in CRLF, and one has only LF";
const NO_EMPTY_LINE: &str = "a part lacks the empty line after its headers";

pub(super) struct Part<'a> {
    /// Unfolded, with their names in lower case.
    headers: Vec<(String, String)>,
    pub(super) content: &'a [u8],
}

pub(super) fn lines(bytes: &[u8]) -> impl Iterator<Item = &[u8]> {
    bytes.split_inclusive(|it| *it == b'\n')
}

pub(super) fn split<'a>(bytes: &'a [u8], boundary: &str) -> Result<Vec<Part<'a>>, String> {
    let (mut parts, mut start) = (Vec::new(), None);
    let delimiter = format!("--{boundary}");
    let starts_line = |at: &usize| *at == 0 || bytes[at - 1] == b'\n';
    for at in memchr::memmem::find_iter(bytes, &delimiter).filter(starts_line) {
        let rest = lines(&bytes[at + delimiter.len()..]).next().unwrap_or_default();
        let is_last = match rest.trim_ascii_end() {
            b"" => false,
            [b'-', b'-', padding @ ..] if padding.iter().all(u8::is_ascii_control) => true,
            _ => continue,
        };
        if let Some(start) = start {
            if parts.len() == PARTS_MAX {
                return Err(format!("it has more parts than the limit of {PARTS_MAX}"));
            }
            let before = bytes[..at].strip_suffix(b"\r\n").ok_or(BARE_LF)?;
            parts.push(Part::read(before.get(start..).unwrap_or_default())?);
        }
        if is_last {
            return Ok(parts);
        }
        start = Some(at + delimiter.len() + rest.len());
    }
    Err(format!("it is cut short: no line is {delimiter}--"))
}

impl<'a> Part<'a> {
    fn read(mut content: &'a [u8]) -> Result<Self, String> {
        let mut headers = Vec::<(String, String)>::new();
        for line in lines(content) {
            content = &content[line.len()..];
            if line == b"\r\n" {
                break;
            }
            if !line.ends_with(b"\r\n") {
                return Err(if line.ends_with(b"\n") { BARE_LF } else { NO_EMPTY_LINE }.into());
            }
            let line = String::from_utf8_lossy(line.trim_ascii_end());
            match (headers.last_mut(), line.split_once(':')) {
                (Some((_, value)), _) if line.starts_with([' ', '\t']) => value.push_str(&line),
                (_, Some((name, value))) if is_name(name.trim_end()) => {
                    headers.push((name.trim_end().to_ascii_lowercase(), value.into()));
                }
                _ => return Err(NO_EMPTY_LINE.into()),
            }
            if headers.len() > HEADERS_MAX {
                return Err(format!("a part has more headers than the limit of {HEADERS_MAX}"));
            }
        }
        Ok(Self { headers, content })
    }

    pub(super) fn header(&self, name: &str) -> Option<&str> {
        self.headers.iter().find(|it| it.0 == name).map(|it| it.1.trim())
    }

    /// The form of RFC 8187, `name*=utf-8''…`, comes before the plain one.
    pub(super) fn parameter(&self, header: &str, name: &str) -> Option<String> {
        let header = self.header(header)?;
        let encoded = parameter(header, &format!("{name}*")).and_then(|it| {
            let mut pieces = it.splitn(3, '\'');
            let encoding = encoding_rs::Encoding::for_label(pieces.next()?.as_bytes())?;
            let bytes = Vec::from_iter(percent_decode_str(pieces.nth(1)?));
            Some(encoding.decode(&bytes).0.into_owned())
        });
        encoded.or_else(|| parameter(header, name).as_deref().map(unescaped))
    }
}

fn is_name(text: &str) -> bool {
    text.bytes().all(|it| it.is_ascii_alphanumeric() || b"-_.".contains(&it))
}

fn parameter(header: &str, name: &str) -> Option<String> {
    // Browsers escape nothing with a backslash, so a value of theirs may end in one.
    let has_escapes = header.replace("\\\"", "").matches('"').count().is_multiple_of(2);
    let (mut is_quoted, mut is_escaped) = (false, false);
    let pieces = header.split(move |it| {
        is_quoted ^= it == '"' && !is_escaped;
        is_escaped = has_escapes && it == '\\' && !is_escaped;
        it == ';' && !is_quoted
    });
    let mut pairs = pieces.filter_map(|it| it.split_once('='));
    let value = pairs.find(|it| it.0.trim().eq_ignore_ascii_case(name))?.1.trim();
    let bare = value.strip_prefix('"').and_then(|it| it.strip_suffix('"'));
    Some(bare.unwrap_or(value).replace("\\\"", "\""))
}

/// Undoes what HTML's forms, and our own writer, do to a name.
fn unescaped(name: &str) -> String {
    name.replace("%22", "\"").replace("%0D", "\r").replace("%0A", "\n").replace("%5C", "\\")
}
