//! The parameters of a header's value, such as the `charset` of a content type.

pub(crate) fn charset_in(content_type: &str) -> Option<&str> {
    parameter(content_type, "charset")
}

pub(crate) fn split_outside_quotes(text: &str, separator: char) -> impl Iterator<Item = &str> {
    let mut is_quoted = false;
    text.split(move |character| {
        is_quoted ^= character == '"';
        character == separator && !is_quoted
    })
}

/// A parameter of a header's value. A strict parser would lose it to a slip in another parameter.
pub(crate) fn parameter<'a>(value: &'a str, wanted: &str) -> Option<&'a str> {
    let mut parameters = split_outside_quotes(value, ';').filter_map(|it| it.split_once('='));
    let (_, value) = parameters.find(|(name, _)| name.trim().eq_ignore_ascii_case(wanted))?;
    Some(value.trim().trim_matches(['"', '\''])).filter(|value| !value.is_empty())
}
