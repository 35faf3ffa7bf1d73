//! EXSLT's `strings`.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};

use super::{Function, function, text};
use crate::document::xpath::{Environment, Node as _, Outcome};
use crate::xslt::program::Site;
use crate::xslt::run::{Call, Value};
use crate::xslt::tree::{Builder, QName};

pub(super) const FUNCTIONS: &[Function] = &[
    function("tokenize", 1..=2, tokenize),
    function("split", 1..=2, split),
    function("concat", 1..=1, |it, _| {
        let texts = it.texts(0)?;
        it.join(&texts).map(Value::Text)
    }),
    function("replace", 3..=3, replace),
    function("padding", 1..=2, padding),
    function("align", 2..=3, align),
    function("encode-uri", 2..=3, encode_uri),
    function("decode-uri", 1..=2, decode_uri),
];

/// All but the characters that RFC 2396 calls unreserved.
const RESERVED_TOO: &AsciiSet = &NON_ALPHANUMERIC
    .remove(b'-')
    .remove(b'_')
    .remove(b'.')
    .remove(b'!')
    .remove(b'~')
    .remove(b'*')
    .remove(b'\'')
    .remove(b'(')
    .remove(b')');
const FORBIDDEN: &AsciiSet = &RESERVED_TOO
    .remove(b';')
    .remove(b'/')
    .remove(b'?')
    .remove(b':')
    .remove(b'@')
    .remove(b'&')
    .remove(b'=')
    .remove(b'+')
    .remove(b'$')
    .remove(b',')
    .remove(b'[')
    .remove(b']');

fn tokenize<'a>(call: &mut Call<'a, '_>, _: &'a Site) -> Outcome<Value<'a>> {
    let (whole, delimiters) = (call.text(0)?, call.text_or(1, " \t\r\n")?);
    if delimiters.is_empty() {
        return tokens(call, whole.split(""));
    }
    let delimiters = ahash::HashSet::from_iter(delimiters.chars());
    tokens(call, whole.split(|it| delimiters.contains(&it)))
}

fn split<'a>(call: &mut Call<'a, '_>, _: &'a Site) -> Outcome<Value<'a>> {
    let (whole, separator) = (call.text(0)?, call.text_or(1, " ")?);
    tokens(call, whole.split(&*separator))
}

/// A `<token>` for each piece that is not empty.
fn tokens<'a, 't>(
    call: &mut Call<'a, '_>,
    pieces: impl Iterator<Item = &'t str>,
) -> Outcome<Value<'a>> {
    let (run, mut tree) = (&mut *call.environment, Builder::new());
    for piece in pieces.filter(|piece| !piece.is_empty()) {
        tree.start_element(QName::new("token", ""), []);
        tree.text(piece, true);
        tree.end_element();
        run.spend(1).and_then(|()| run.reserve(tree.memory()))?;
    }
    Ok(Value::Nodes(run.keep_tree(tree.finish())?.children().collect()))
}

/// At each place, the longest search string wins. An empty one is found between any two characters.
fn replace<'a>(call: &mut Call<'a, '_>, _: &'a Site) -> Outcome<Value<'a>> {
    let (whole, searches, replacements) = (call.text(0)?, call.texts(1)?, call.texts(2)?);
    let replacement = |index: usize| replacements.get(index).map_or("", |it| it);
    let between = searches.iter().position(|it| it.is_empty()).map_or("", replacement);
    let (mut result, mut rest, mut follows_plain) = (String::new(), &*whole, false);
    while let Some(next) = rest.chars().next() {
        call.environment.spend(searches.len())?;
        call.environment.reserve(result.len())?;
        let found = searches
            .iter()
            .enumerate()
            .rev()
            .filter(|it| !it.1.is_empty() && rest.starts_with(&**it.1));
        let longest = found.max_by_key(|it| it.1.len());
        match longest {
            Some((index, _)) => result.push_str(replacement(index)),
            None => {
                result.push_str(if follows_plain { between } else { "" });
                result.push(next);
            }
        }
        rest = &rest[longest.map_or(next.len_utf8(), |it| it.1.len())..];
        follows_plain = longest.is_none();
    }
    // EXSLT has it give a text node, so a path may follow.
    if result.is_empty() { text(result) } else { Ok(Value::Fragment(result.into(), None)) }
}

fn padding<'a>(call: &mut Call<'a, '_>, _: &'a Site) -> Outcome<Value<'a>> {
    let (length, filler) = (call.number(0)? as usize, call.text_or(1, " ")?);
    let widest = filler.chars().map(char::len_utf8).max().unwrap_or(0);
    call.environment.reserve(length.saturating_mul(widest))?;
    call.environment.spend(length * widest)?;
    text(String::from_iter(filler.chars().cycle().take(length)))
}

fn align<'a>(call: &mut Call<'a, '_>, _: &'a Site) -> Outcome<Value<'a>> {
    let (inner, field, side) = (call.text(0)?, call.text(1)?, call.text_or(2, "left")?);
    let (length, width) = (inner.chars().count(), field.chars().count());
    let before = match &*side {
        "right" => width.saturating_sub(length),
        "center" => width.saturating_sub(length) / 2,
        _ => 0,
    };
    let aligned =
        field.chars().take(before).chain(inner.chars()).chain(field.chars().skip(before + length));
    text(String::from_iter(aligned.take(width)))
}

/// Only UTF-8 is supported, and EXSLT has an empty string for any other encoding.
fn is_utf8(call: &mut Call<'_, '_>, index: usize) -> Outcome<bool> {
    Ok(call.text_or(index, "utf-8")?.eq_ignore_ascii_case("utf-8"))
}

fn encode_uri<'a>(call: &mut Call<'a, '_>, _: &'a Site) -> Outcome<Value<'a>> {
    let (plain, escaped) =
        (call.text(0)?, if call.object(1)?.to_bool() { RESERVED_TOO } else { FORBIDDEN });
    call.environment.reserve(plain.len() * "%00".len())?;
    if is_utf8(call, 2)? {
        text(utf8_percent_encode(&plain, escaped).to_string())
    } else {
        text("")
    }
}

fn decode_uri<'a>(call: &mut Call<'a, '_>, _: &'a Site) -> Outcome<Value<'a>> {
    let encoded = call.text(0)?;
    let decoded = percent_decode_str(&encoded).decode_utf8().unwrap_or_default();
    if is_utf8(call, 1)? { text(decoded.into_owned()) } else { text("") }
}
