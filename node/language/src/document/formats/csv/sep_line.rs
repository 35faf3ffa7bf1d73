//! Excel's `sep=;` line, which names a file's delimiter.

use std::borrow::Cow;

use super::Dialect;
use crate::document::DocumentError;

/// What follows `sep=`, if that is all the line holds. A spreadsheet that saves the file again may
/// put it in quotes, and pad it with empty fields.
pub(super) fn named_by(line: &str) -> Option<&str> {
    let (key, rest) = line.trim_start_matches([' ', '"']).split_at_checked("sep=".len())?;
    if !key.eq_ignore_ascii_case("sep=") {
        return None;
    }
    let rest = rest.trim_end_matches(['\r', '\n']);
    let rest =
        Some(rest.trim_start_matches([' ', '"'])).filter(|it| !it.is_empty()).unwrap_or(rest);
    let (name, padding) = match rest.strip_prefix("\\t") {
        Some(padding) => ("\t", padding),
        None => rest.split_at(rest.chars().next().map_or(0, char::len_utf8)),
    };
    let is_padding = |c: char| " \t,;\"".contains(c) || name.contains(c);
    let is_delimiter = !name.contains(char::is_alphanumeric) && padding.chars().all(is_padding);
    is_delimiter.then(|| name.trim_matches('"'))
}

/// `dialect`, with the delimiter that the first line of `text` names, if it names one.
pub(super) fn apply<'d>(
    text: &str,
    dialect: &'d Dialect,
) -> Result<Cow<'d, Dialect>, DocumentError> {
    let line = text.trim_ascii_start().split(['\r', '\n']).next().unwrap_or_default();
    let name = named_by(line).unwrap_or_default();
    let message = match (name.as_bytes(), dialect.delimiter) {
        ([], _) => return Ok(Cow::Borrowed(dialect)),
        (&[named], Some(stated)) if named != stated => format!(
            "the `sep=` line names {:?}, and the type's `delimiter` is {:?}; change either, or \
             leave `delimiter` out",
            char::from(named),
            char::from(stated)
        ),
        (&[named], _) => {
            return Ok(Cow::Owned(Dialect { delimiter: Some(named), ..dialect.clone() }));
        }
        _ => format!("the `sep=` line names {name:?}, and a delimiter must be an ASCII character"),
    };
    Err(DocumentError::after(b"", message))
}
