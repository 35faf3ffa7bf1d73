//! Finds a document's delimiter, its header and its columns.

use std::borrow::Cow;
use std::collections::{HashMap, HashSet};

use super::Dialect;
use super::scan::{COLUMNS_MAX, Field, Rows};
use super::sep_line;
use crate::document::{DocumentError, excerpt};
use crate::{DecimalMark, Name, did_you_mean};

pub(super) const DELIMITERS: [u8; 3] = *b",;\t";
/// What may be left where two files were concatenated: Ctrl-Z, and a byte order mark.
const FILE_MARKS: [char; 2] = ['\u{1A}', '\u{FEFF}'];
/// How many lines that are not blank may stand above the header.
const TITLE_LINES_MAX: usize = 100;

pub(super) struct Layout {
    pub(super) delimiter: u8,
    /// Each with its place in a row: the type's `columns` first, and then the others.
    pub(super) columns: Vec<(Name, usize)>,
    /// How many fields a row has, without empty ones at its end.
    width: usize,
    /// The type has `columns`.
    is_listed: bool,
    /// Where the rows start.
    pub(super) start: usize,
}

/// A line, split by one delimiter, that may be the header.
struct Candidate<'a> {
    delimiter: u8,
    fields: Vec<Field<'a>>,
    end: usize,
}

impl Layout {
    pub(super) fn find(text: &str, dialect: &Dialect) -> Result<Self, DocumentError> {
        let dialect = &*sep_line::apply(text, dialect)?;
        let Some(first) = line_starts(text, dialect).next() else {
            let (delimiter, start) = (dialect.usual_delimiter(), text.len());
            return Ok(Self { delimiter, columns: Vec::new(), width: 0, is_listed: false, start });
        };
        let at = |offset: usize| {
            move |message: String| DocumentError::after(&text.as_bytes()[..offset], message)
        };
        let line = text[first..].split(['\r', '\n']).next().unwrap_or_default();
        if DELIMITERS.iter().any(|it| line.matches(char::from(*it)).count() >= COLUMNS_MAX) {
            let message = format!("the row has more fields than the limit of {COLUMNS_MAX}");
            return Err(at(first)(message));
        }
        if !dialect.has_header {
            return Self::without_header(text, first, dialect).map_err(at(first));
        }
        let header = match dialect.columns.is_empty() {
            true => first_row(text, first, dialect).map_err(at(first))?,
            false => row_with_columns(text, dialect).map_err(|(offset, why)| at(offset)(why))?,
        };
        Self::under(&header, dialect).map_err(at(header.fields[0].range.start))
    }

    fn without_header(text: &str, first: usize, dialect: &Dialect) -> Result<Self, String> {
        let width = dialect.columns.len();
        let mut rows = candidates(text, first, dialect)
            .filter(|it| it.is_allowed(dialect) && it.fields.len() >= width);
        let row = rows.next();
        let rival =
            rows.find(|it| width > 1 && (it.delimiter, dialect.mark) != (b',', DecimalMark::Comma));
        if let Some((row, rival)) = row.as_ref().zip(rival) {
            let [one, other] = [row.delimiter, rival.delimiter].map(char::from);
            return Err(format!(
                "both {one:?} and {other:?} split the row; give the type a `delimiter`"
            ));
        }
        // If the file has a header after all, it is skipped and not read as data.
        let names = || dialect.columns.iter().map(|name| fold(name));
        let header = row.as_ref().filter(|it| it.names().take(width).eq(names()));
        Ok(Self {
            delimiter: row.as_ref().map_or(dialect.usual_delimiter(), |it| it.delimiter),
            columns: dialect.columns.iter().cloned().zip(0..).collect(),
            width,
            is_listed: true,
            start: header.map_or(first, |it| it.end),
        })
    }

    fn under(header: &Candidate<'_>, dialect: &Dialect) -> Result<Self, String> {
        let listed: HashMap<_, _> = dialect.columns.iter().map(|it| fold(it)).zip(0..).collect();
        let (mut seen, mut columns) = (HashSet::new(), Vec::new());
        for (place, field) in header.fields.iter().enumerate() {
            let name = field.text.trim();
            let rank: Option<usize> = listed.get(&fold(name)).copied();
            let name = rank.map_or(name.into(), |rank| dialect.columns[rank].clone());
            if !name.is_empty() && !seen.insert(name.clone()) {
                return Err(format!("the header has the column {:?} twice", excerpt(&name)));
            }
            columns.push((rank.unwrap_or(usize::MAX), name, place));
        }
        let width = columns.iter().rposition(|it| !it.1.is_empty()).map_or(0, |last| last + 1);
        if listed.is_empty() && columns[..width].iter().any(|it| it.1.is_empty()) {
            return Err(format!("the header has a column with no name; {TITLE_ADVICE}"));
        }
        columns.retain(|it| !it.1.is_empty());
        columns.sort_by_key(|it| it.0);
        let columns = columns.into_iter().map(|(_, name, place)| (name, place)).collect();
        Ok(Self {
            delimiter: header.delimiter,
            columns,
            width,
            is_listed: !listed.is_empty(),
            start: header.end,
        })
    }

    /// The data rows. Each has a field for every column.
    pub(super) fn rows<'a>(
        &self,
        text: &'a str,
    ) -> impl Iterator<Item = Result<Vec<Field<'a>>, DocumentError>> {
        // Where exports have been joined, the header comes again, with all that goes before it.
        let is_header = move |row: &[Field<'_>]| {
            let is_named = |(name, place): &(Name, usize)| {
                let field = row.get(*place).map(|field| field.text.trim_start_matches(FILE_MARKS));
                field.is_some_and(|field| field.trim_matches('"').eq_ignore_ascii_case(name))
            };
            let line = text[row[0].range.start..row[row.len() - 1].range.end]
                .trim_start_matches(FILE_MARKS);
            (self.columns.len() > 1 && self.columns.iter().all(is_named))
                || line.is_empty()
                || sep_line::named_by(line).is_some()
        };
        let rows = Rows { text, delimiter: self.delimiter, offset: self.start };
        rows.filter(move |row| !row.as_deref().is_ok_and(is_header)).map(move |row| {
            let (row, width, delimiter) = (row?, self.width, char::from(self.delimiter));
            let advice = match row.get(width..) {
                None => "is the file cut short, or is a line break not in quotes?".into(),
                Some(rest) if rest.iter().all(|field| field.text.is_empty()) => return Ok(row),
                Some(_) if width == 1 && !self.is_listed => TITLE_ADVICE.into(),
                Some(_) => format!("a value with {delimiter:?} in it must be in quotes"),
            };
            let message = format!(
                "split at {delimiter:?}, this row has {} fields for {width} columns; {advice}",
                row.len()
            );
            Err(DocumentError::after(&text.as_bytes()[..row[0].range.start], message))
        })
    }
}

impl Dialect {
    /// Whether some row near the start names all of its `columns`, whatever else is wrong.
    pub(super) fn finds_columns(&self, bytes: &[u8]) -> bool {
        let start = String::from_utf8_lossy(&bytes[..bytes.len().min(64 << 10)]);
        let start = start.trim_start_matches('\u{FEFF}');
        let dialect = sep_line::apply(start, self).unwrap_or(Cow::Borrowed(self));
        !self.columns.is_empty() && row_with_columns(start, &dialect).is_ok()
    }
}

const TITLE_ADVICE: &str = "if a title is above the header, give the type `columns`";

impl Candidate<'_> {
    fn is_allowed(&self, dialect: &Dialect) -> bool {
        dialect.delimiter.is_none_or(|delimiter| delimiter == self.delimiter)
    }

    fn names(&self) -> impl Iterator<Item = String> {
        self.fields.iter().map(|field| fold(&field.text))
    }

    fn wrong_delimiter(&self, dialect: &Dialect) -> String {
        let [found, wanted] = [self.delimiter, dialect.usual_delimiter()].map(char::from);
        format!(
            "the header is separated by {found:?}, and its type's `delimiter` or its `sep=` line \
             says {wanted:?}"
        )
    }
}

pub(super) fn fold(name: &str) -> String {
    name.trim().to_lowercase()
}

/// The offsets of the lines, except Excel's `sep=;` and those with only blanks and delimiters.
fn line_starts<'a>(text: &'a str, dialect: &Dialect) -> impl Iterator<Item = usize> + use<'a> {
    let lines = text
        .split_inclusive(['\r', '\n'])
        .scan(0, |offset, line| Some((std::mem::replace(offset, *offset + line.len()), line)));
    let fillers = [b',', b';', b'"', dialect.usual_delimiter()];
    let is_filler = move |byte: u8| byte.is_ascii_whitespace() || fillers.contains(&byte);
    lines
        .filter(move |(_, line)| !line.bytes().all(is_filler) && sep_line::named_by(line).is_none())
        .map(|(start, _)| start)
}

/// The row at `offset` under each delimiter that it can be read with, the usual one first.
fn candidates<'a>(
    text: &'a str,
    offset: usize,
    dialect: &Dialect,
) -> impl Iterator<Item = Candidate<'a>> + use<'a> {
    let usual = dialect.usual_delimiter();
    let others = DELIMITERS.into_iter().filter(move |other| *other != usual);
    [usual].into_iter().chain(others).filter_map(move |delimiter| {
        let mut rows = Rows { text, delimiter, offset };
        Some(Candidate { delimiter, fields: rows.row().ok()?, end: rows.offset })
    })
}

/// The header of a type that names no columns.
fn first_row<'a>(text: &'a str, offset: usize, dialect: &Dialect) -> Result<Candidate<'a>, String> {
    let (mut splits, wholes): (Vec<_>, Vec<_>) =
        candidates(text, offset, dialect).partition(|it| it.fields.len() > 1);
    // An unpaired quote in a field shows that this delimiter has split a quoted field, and so is
    // the wrong one.
    let cuts_quotes = |it: &Candidate<'_>| {
        it.fields.iter().any(|field| text[field.range.clone()].matches('"').count() % 2 == 1)
    };
    splits.retain(|it| !cuts_quotes(it));
    match (&splits[..], dialect.delimiter) {
        ([], _) => wholes
            .into_iter()
            .find(|it| it.is_allowed(dialect))
            .ok_or_else(|| "the quotes in the header do not pair up".into()),
        ([first, ..], Some(_)) if !first.is_allowed(dialect) => Err(first.wrong_delimiter(dialect)),
        ([first, second, ..], None) => Err(format!(
            "both {:?} and {:?} split the header; give the type `columns` or a `delimiter`",
            char::from(first.delimiter),
            char::from(second.delimiter)
        )),
        _ => Ok(splits.swap_remove(0)),
    }
}

/// The first row that holds all of the type's columns, or else where the nearest miss is.
fn row_with_columns<'a>(
    text: &'a str,
    dialect: &Dialect,
) -> Result<Candidate<'a>, (usize, String)> {
    let wanted: Vec<_> = dialect.columns.iter().map(|name| (name, fold(name))).collect();
    let mut nearest: Option<(Vec<&Name>, Candidate<'_>)> = None;
    let starts = line_starts(text, dialect).take(TITLE_LINES_MAX + 1);
    for row in starts.flat_map(|start| candidates(text, start, dialect)) {
        let names: HashSet<_> = row.names().collect();
        let missing = wanted.iter().filter(|(_, folded)| !names.contains(folded));
        let missing: Vec<_> = missing.map(|(name, _)| *name).collect();
        if missing.is_empty() && row.is_allowed(dialect) {
            return Ok(row);
        }
        if nearest.as_ref().is_none_or(|(fewest, _)| missing.len() < fewest.len()) {
            nearest = Some((missing, row));
        }
    }
    // If no row has any of the columns, a syntax error in the first line is the more useful error.
    if nearest.as_ref().is_none_or(|(missing, _)| missing.len() == wanted.len()) {
        let offset = line_starts(text, dialect).next().unwrap_or(0);
        Rows { text, delimiter: dialect.usual_delimiter(), offset }.row()?;
    }
    let (missing, row) = nearest.ok_or((0, "there is no header row".into()))?;
    let message = match missing[..] {
        [] => row.wrong_delimiter(dialect),
        [column, ..] => {
            let near = did_you_mean(column, row.fields.iter().map(|field| &*field.text));
            let hint = near.map(|name| format!("; it has {:?}", excerpt(name))).unwrap_or_default();
            format!("no header row has the column {column:?}{hint}")
        }
    };
    Err((row.fields[0].range.start, message))
}
