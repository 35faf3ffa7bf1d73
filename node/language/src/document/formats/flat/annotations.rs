//! A layout from the annotations of BizTalk's flat-file schemas.

use std::collections::BTreeSet;

use super::conversion::{Conversion, from_dot_net};
use super::layout::{Case, Content, Field, LINE_BREAK, Layout, Order, Part, Record};
use crate::document::schema::declarations::{Declaration, Declarations, Kind, Notes};

/// The schemas of one file.
pub(crate) struct Schemas<'a> {
    pub(crate) header: Option<&'a Declarations>,
    pub(crate) body: &'a Declarations,
    pub(crate) trailer: Option<&'a Declarations>,
    /// The body may occur any number of times, or has a header or a trailer. They are then in an
    /// element of this name.
    pub(crate) wrapper: Option<&'a str>,
    /// A record's delimiter is data in its last field.
    pub(crate) keeps_extra_delimiters: bool,
}

impl Layout {
    pub(crate) fn annotated(schemas: &Schemas<'_>, encoding: Option<&str>) -> Result<Self, String> {
        let part = |schema: &Declarations| {
            if !schema.notes.is("standard", "Flat File")
                && schema.root.notes.get("structure").is_none()
            {
                return Err(format!(
                    "{} has none of BizTalk's flat-file annotations",
                    schema.root.name
                ));
            }
            Reader { schema, keeps_extra_delimiters: schemas.keeps_extra_delimiters }
                .part(&schema.root, None)
        };
        let (header, trailer) =
            (schemas.header.map(part).transpose()?, schemas.trailer.map(part).transpose()?);
        let body = part(schemas.body)?;
        let line_breaks = [&header, &Some(body.clone()), &trailer]
            .into_iter()
            .flatten()
            .flat_map(line_breaks)
            .collect::<BTreeSet<_>>();
        let line_break =
            (line_breaks.len() < 2).then(|| line_breaks.first().copied().unwrap_or("\r\n"));
        let settle = |mut part: Part| {
            line_break.inspect(|it| unify_line_breaks(&mut part, it, false));
            part
        };
        let root = match schemas.wrapper {
            None => settle(body),
            Some(name) => {
                let framed = |part: Part| with_line_end(settle(part));
                let bodies = Part { min: 0, max: u32::MAX, ..framed(body) };
                let parts =
                    header.map(framed).into_iter().chain([bodies]).chain(trailer.map(framed));
                let record = Record { skips_blank_lines: true, ..Record::default() };
                Part::new(name, Content::Record(record, parts.collect()))
            }
        };
        let named = schemas.header.filter(|_| schemas.body.notes.get("codepage").is_none());
        let notes = &named.unwrap_or(schemas.body).notes;
        let encoding = encoding.map_or_else(|| code_page(notes), |it| Ok(it.into()))?;
        Ok(Self { encoding, line_break: line_break.map(String::from), root })
    }
}

fn code_page(notes: &Notes) -> Result<String, String> {
    let Some(number) = notes.number("codepage")? else { return Ok("utf-8".into()) };
    match (number, u16::try_from(number).ok().and_then(codepage::to_encoding_no_replacement)) {
        (20127, _) => Ok("us-ascii".into()),
        (28591, _) => Ok("iso-8859-1".into()),
        (_, Some(encoding)) => Ok(encoding.name().to_ascii_lowercase()),
        (_, None) => Err(format!(
            "the code page {number} is not supported; convert the files, and give the type their `encoding`"
        )),
    }
}

/// The kinds of line break in its delimiters.
fn line_breaks(part: &Part) -> BTreeSet<&'static str> {
    let has = |kind: &&str| {
        part.any(&|it| {
            it.record().into_iter().flat_map(Record::delimiters).any(|delimiter| match *kind {
                "\r\n" => delimiter.contains(kind),
                _ => delimiter.replace("\r\n", "").contains(kind),
            })
        })
    };
    ["\r\n", "\n", "\r"].into_iter().filter(has).collect()
}

/// Has any line break do for the one that is `written`, and has blank lines skipped where they can
/// mean nothing.
fn unify_line_breaks(part: &mut Part, written: &str, is_within_lines: bool) {
    let has_lines = |it: &Part| {
        it.record().is_some_and(|it| it.delimiters().any(|it| it.contains(['\r', '\n'])))
    };
    let is_only_level = !is_within_lines && !part.parts().iter().any(|it| it.any(&has_lines));
    let (is_lines, is_solid) = (has_lines(part), !part.parts().iter().any(may_be_blank));
    if let Content::Record(record, _) = &mut part.content {
        record.delimiter = record.delimiter.replace(written, LINE_BREAK);
        record.repeater = record.repeater.replace(written, LINE_BREAK);
        record.skips_blank_lines = record.delimiter == LINE_BREAK && is_only_level && is_solid;
    }
    part.parts_mut()
        .iter_mut()
        .for_each(|it| unify_line_breaks(it, written, is_within_lines || is_lines));
}

fn may_be_blank(part: &Part) -> bool {
    match &part.content {
        Content::Field(field) => field.width.is_none(),
        Content::Record(record, parts) => {
            record.tag.is_empty() && parts.len() < 2 && parts.iter().all(may_be_blank)
        }
        Content::Sequence(parts) | Content::Choice(parts) => parts.iter().any(may_be_blank),
    }
}

/// A document that has no delimiter at its end needs a line break before the next.
fn with_line_end(part: Part) -> Part {
    match part.record() {
        Some(record) if record.order != Order::Postfix && record.tag_offset.is_none() => {
            Part::lines("", Order::Postfix, vec![part])
        }
        _ => part,
    }
}

struct Reader<'a> {
    schema: &'a Declarations,
    keeps_extra_delimiters: bool,
}

impl Reader<'_> {
    fn part(&self, declared: &Declaration, parent: Option<&Record>) -> Result<Part, String> {
        let own = |why: String| format!("{}: {why}", declared.name);
        let parts = |record| {
            declared.children.iter().map(|it| self.part(it, record)).collect::<Result<Vec<_>, _>>()
        };
        let content = match (declared.kind, parent) {
            (Kind::Sequence, _) => Content::Sequence(parts(parent)?),
            (Kind::Choice, _) => Content::Choice(parts(parent)?),
            (Kind::Record, _) => {
                let record = self.record(&declared.notes, parent).map_err(own)?;
                let mut parts = in_file_order(&declared.children, parts(Some(&record))?);
                let takes_rest = record.order != Order::Postfix
                    && (self.keeps_extra_delimiters || parts.len() == 1)
                    && !record.delimiter.contains(['\r', '\n']);
                if let Some(Part { max: 1, content: Content::Field(last), .. }) = parts.last_mut() {
                    last.takes_rest = takes_rest;
                }
                Content::Record(record, parts)
            }
            (_, Some(record)) => Content::Field(self.field(declared, record).map_err(own)?),
            (_, None) => return Err(own("the root is a field, and not a record".into())),
        };
        let Declaration { name, namespace, min, max, .. } = declared;
        Ok(Part { name: name.clone(), namespace: namespace.clone(), min: *min, max: *max, content })
    }

    fn record(&self, notes: &Notes, parent: Option<&Record>) -> Result<Record, String> {
        let (schema, tag) =
            (&self.schema.notes, notes.get("tag_name").unwrap_or_default().to_owned());
        if notes.is("structure", "positional") || parent.is_some_and(|it| it.tag_offset.is_some()) {
            let tag_offset = Some(notes.number("tag_offset")?.unwrap_or(0));
            let counts_bytes = schema.is("count_positions_by_byte", "true")
                || schema.is("count_positions_by_bytes", "true");
            return Ok(Record { tag, tag_offset, counts_bytes, ..Record::default() });
        }
        let order = notes.get("child_order");
        let order = match if order == Some("default") {
            schema.get("default_child_order")
        } else {
            order
        } {
            Some("prefix") => Order::Prefix,
            Some("postfix") => Order::Postfix,
            Some("infix") => Order::Infix,
            _ if tag.is_empty() => Order::Infix,
            _ => Order::Prefix,
        };
        let drops_inner = notes.is("preserve_delimiter_for_empty_data", "false");
        Ok(Record {
            tag,
            delimiter: self.characters(notes, "child_delimiter")?,
            repeater: self.characters(notes, "repeating_delimiter")?,
            order,
            escape: self.characters(notes, "escape_char")?.chars().next(),
            drops_inner,
            drops_trailing: notes.is("suppress_trailing_delimiters", "true"),
            has_gaps: drops_inner || schema.is("parser_optimization", "complexity"),
            ..Record::default()
        })
    }

    fn field(&self, declared: &Declaration, record: &Record) -> Result<Field, String> {
        let (Declaration { notes, value, .. }, schema) = (declared, &self.schema.notes);
        let is_positional = record.tag_offset.is_some();
        let width = notes.number("pos_length")?.filter(|_| is_positional);
        if is_positional && width.is_none() {
            return Err("a field of a positional record needs a pos_length".into());
        }
        let min_width =
            notes.number("min_length_with_pad")?.or(notes.number("min_length_with_pad_char")?);
        let is_padded = (is_positional || min_width.is_some_and(|it| it > 0))
            && !notes.is("pad_char_type", "none");
        let usual_pad =
            spelt(schema, "default_pad_char", "pad_char_type")?.chars().next().unwrap_or(' ');
        let in_xml = match value.built_in() {
            "date" => Some("%F"),
            "time" => Some("%T%.f"),
            "dateTime" => Some("%FT%T%.f"),
            "gYearMonth" => Some("%Y-%m"),
            "gYear" => Some("%Y"),
            "gMonthDay" => Some("--%m-%d"),
            "gMonth" => Some("--%m"),
            "gDay" => Some("---%d"),
            _ => None,
        };
        let format = notes.get("datetime_format").filter(|it| !it.is_empty() && in_xml.is_some());
        let conversion = format.map(|it| Conversion::time(&from_dot_net(it)?, in_xml));
        let end = |text: &String| {
            hexadecimal(text).ok().filter(|_| text.len() > 1).unwrap_or(text.clone()).chars().next()
        };
        Ok(Field {
            is_attribute: declared.kind == Kind::Attribute,
            offset: notes.number("pos_offset")?.filter(|_| is_positional).unwrap_or(0),
            width,
            min_width: min_width.unwrap_or(0),
            is_right_justified: notes.is("justification", "right"),
            pad: self
                .characters(notes, "pad_char")?
                .chars()
                .next()
                .or(is_padded.then_some(usual_pad)),
            wrap: self.characters(notes, "wrap_char")?.chars().next().filter(|_| !is_positional),
            may_be_short: match is_positional {
                true => schema.is("allow_early_termination", "true"),
                false => record.drops_trailing,
            },
            hides_empty: schema.is("suppress_empty_nodes", "true")
                || (declared.min == 0 && !value.takes_anything()),
            preset: declared.preset.clone().unwrap_or_default(),
            conversion: conversion
                .transpose()
                .map_err(|why| format!("its datetime_format: {why}"))?,
            restricted: self
                .schema
                .restricted
                .iter()
                .filter_map(|(from, to)| end(from).zip(end(to)))
                .collect(),
            case: ["upper", "lower"]
                .into_iter()
                .position(|it| schema.is("case", it))
                .map(|it| [Case::Upper, Case::Lower][it]),
            ..Field::default()
        })
    }

    /// Such as a delimiter, which a note beside it says how to read, or to take from the schema.
    fn characters(&self, notes: &Notes, name: &str) -> Result<String, String> {
        let how = format!("{name}_type");
        match notes.is(&how, "default") {
            true => spelt(&self.schema.notes, &format!("default_{name}"), &how),
            false => spelt(notes, name, &how),
        }
    }
}

fn spelt(notes: &Notes, name: &str, how: &str) -> Result<String, String> {
    let text = notes.get(name).filter(|_| !notes.is(how, "none")).unwrap_or_default();
    if notes.is(how, "hex") {
        hexadecimal(text).map_err(|()| format!("its {name} is \"{text}\", and not like 0x0D 0x0A"))
    } else {
        Ok(text.into())
    }
}

fn hexadecimal(text: &str) -> Result<String, ()> {
    let text = text.to_ascii_lowercase().replace("0x", " ");
    let character =
        |digits| u32::from_str_radix(digits, 16).ok().and_then(char::from_u32).ok_or(());
    text.split([' ', ',']).filter(|it| !it.is_empty()).map(character).collect()
}

/// XSD lists attributes last, and their sequence numbers say where they are among the elements.
fn in_file_order(declared: &[Declaration], parts: Vec<Part>) -> Vec<Part> {
    let mut last = 0_u32;
    let place = |(declared, part): (&Declaration, Part)| {
        let number = declared.notes.number("sequence_number").ok().flatten();
        if declared.kind == Kind::Attribute {
            return ((number.unwrap_or(u32::MAX), false), part);
        }
        last = number.unwrap_or(0).max(last.saturating_add(1));
        ((last, true), part)
    };
    let mut placed = Vec::from_iter(declared.iter().zip(parts).map(place));
    placed.sort_by_key(|it| it.0);
    placed.into_iter().map(|it| it.1).collect()
}
