//! Fields that a spreadsheet would run. A leading `'` makes it show them as text.

use bytes::Bytes;

use super::Dialect;
use super::layout::Layout;
use super::scan::{Field, Rows};
use crate::DecimalMark;
use crate::document::{Document, WriteError};

/// The shortest international numbers have this many, with their country code.
const PHONE_DIGITS_MIN: usize = 7;

pub(super) fn is_formula(text: &str) -> bool {
    let is_invisible =
        |c: char| c.is_whitespace() || c.is_control() || "\u{FEFF}\u{200B}".contains(c);
    let start = text.trim_start_matches(is_invisible);
    // East Asian spreadsheets also take the full-width signs.
    text.starts_with(['\t', '\r'])
        || start.starts_with(['=', '@', '＝', '＠'])
        || start.strip_prefix(['+', '-', '＋', '－']).is_some_and(|rest| {
            let is_dashes = rest.bytes().all(|byte| byte == b'-');
            !(is_dashes || is_amount(rest) || is_phone_number(start))
        })
}

/// A number with any marks, and perhaps a percent sign or a currency.
fn is_amount(text: &str) -> bool {
    let is_code = |it: &str| it.len() == 3 && it.bytes().all(|byte| byte.is_ascii_uppercase());
    let text = text.rsplit_once(' ').filter(|it| is_code(it.1)).map_or(text, |it| it.0);
    let number = text.trim_matches(['%', '$', '€', '£', '¥', ' ', '\u{A0}']);
    let is_number = |text: &str| DecimalMark::Unstated.with_point(text).is_some();
    is_number(number) || is_number(&number.replace([',', '.'], ""))
}

/// Without a letter, it can name no function, cell or program.
fn is_phone_number(text: &str) -> bool {
    text.strip_prefix('+').is_some_and(|rest| {
        rest.chars().all(|c| c.is_ascii_digit() || " \u{A0}-./()".contains(c))
            && rest.bytes().filter(u8::is_ascii_digit).count() >= PHONE_DIGITS_MIN
    })
}

/// The bytes of `document` with its formulas escaped, if it has any.
pub(super) fn escape(document: &Document, dialect: &Dialect) -> Result<Option<Bytes>, WriteError> {
    let decoded = document.decoded()?;
    let text = decoded.text();
    let (mut escaped, mut position) = (String::new(), 0);
    for field in all_fields(text, &Layout::find(text, dialect)?) {
        let written = &text[field.range.clone()];
        let content = written.trim_ascii_start().strip_prefix('"').unwrap_or(written);
        if is_formula(&field.text) || content.starts_with(['\t', '\r']) {
            let at = field.range.end - content.len();
            escaped.extend([&text[position..at], "'"]);
            position = at;
        }
    }
    (!escaped.is_empty())
        .then(|| decoded.replace(&(escaped + &text[position..]), false))
        .transpose()
}

/// The fields of any title and the header, and then those of the rows.
fn all_fields<'a>(text: &'a str, layout: &Layout) -> impl Iterator<Item = Field<'a>> + use<'a> {
    let (delimiter, start) = (layout.delimiter, layout.start);
    let mut above = Rows { text: &text[..start], delimiter, offset: 0 };
    let mut fields = Vec::new();
    while above.offset < start {
        // The quotes of a title need not pair up, so a field that cannot be read runs to the next
        // delimiter or line break.
        let at = above.offset;
        let field = above.field().unwrap_or_else(|_| {
            let plain =
                text[at..start].split([delimiter.into(), '\r', '\n']).next().unwrap_or_default();
            Field { range: at..at + plain.len(), text: plain.trim_start_matches([' ', '"']).into() }
        });
        above.offset = field.range.end + 1;
        fields.push(field);
    }
    fields.into_iter().chain(Rows { text, delimiter, offset: start }.flatten().flatten())
}
