//! A schema or a stylesheet, with the files that it refers to.
//!
//! Files from Windows refer to each other with backslashes and in any letter case. Libraries take
//! neither, so each reference in XML is rewritten to the one spelling of the file that it means.
//!
//! Invariant: a path is relative to the application's folder, and never leads out of it.

use std::collections::{BTreeMap, HashMap};
use std::ops::Range;

use bytes::Bytes;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use url::Url;

use super::{Document, DocumentError, Format, Parsed, Xml, doctype, looks_like};
use crate::{Limits, Value};

/// Where libraries are told that the application's folder is.
pub(super) const FOLDER: &str = "application:///folder/";

/// What is escaped in a path.
const ESCAPED: &AsciiSet =
    &NON_ALPHANUMERIC.remove(b'/').remove(b'-').remove(b'.').remove(b'_').remove(b'~');

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Bundle {
    pub main: String,
    /// The files that the definition lists after that one.
    pub others: Vec<String>,
    /// By path, each in UTF-8 and without an XML declaration.
    pub files: BTreeMap<String, Bytes>,
}

impl Bundle {
    /// Follows the references from the `listed` files, of which there is at least one, to the files that `read` has, and shows each to `check`.
    pub(crate) fn gather(
        listed: &[&str],
        read: impl FnMut(&str) -> Option<Bytes>,
        check: impl Fn(&str, &Document) -> Result<(), DocumentError>,
        limits: &Limits,
    ) -> Result<Self, String> {
        let mut finder = Finder { read, found: HashMap::new(), unvisited: Vec::new() };
        let mut others = Vec::new();
        for path in listed {
            let path = Self::path_inside(path)?;
            others.push(
                finder.find(&path).ok_or_else(|| format!("the application has no file {path}"))?,
            );
        }
        let main = others.remove(0);
        let limits = Limits { message_bytes: usize::MAX, ..limits.clone() };
        let mut files = BTreeMap::new();
        while let Some((path, bytes)) = finder.unvisited.pop() {
            let format = looks_like(&bytes).unwrap_or(Format::Json);
            // The W3C's schemas declare entities that they do not use.
            let text =
                Document::read(format, doctype::blanked(bytes), &limits).and_then(|document| {
                    let text = with_plain_references(&document, &path, |it| finder.find(it))?;
                    check(&path, &document).map(|()| text)
                });
            files.insert(path.clone(), text.map_err(|error| format!("{path}, {error}"))?);
        }
        Ok(Self { main, others, files })
    }

    /// The main file, and the others that are listed.
    pub fn listed(&self) -> impl Iterator<Item = &String> {
        std::iter::once(&self.main).chain(&self.others)
    }

    /// The file at `path`, or else the only one whose path differs from it just in letter case.
    pub(crate) fn find<'a>(files: &'a BTreeMap<String, Bytes>, path: &str) -> Option<&'a Bytes> {
        files.get(path).or_else(|| {
            let folded = path.to_lowercase();
            let mut alike = files.iter().filter(|(name, _)| name.to_lowercase() == folded);
            alike.next().filter(|_| alike.next().is_none()).map(|(_, bytes)| bytes)
        })
    }

    /// The plain spelling of a path that a definition gives.
    pub(crate) fn path_inside(path: &str) -> Result<String, String> {
        url_of(path).and_then(path_at).ok_or_else(|| {
            format!("{path} is outside the application; copy it into the application's folder")
        })
    }

    /// The path of the file that `reference` names from the file at `from`.
    pub fn resolve(from: &str, reference: &str) -> Option<String> {
        path_at(url_of(from)?.join(&reference.replace('\\', "/")).ok()?)
    }

    /// The file at a URL that has been resolved against [`url_of`] another.
    pub(super) fn at(&self, url: &str) -> Result<&Bytes, String> {
        let path = Url::parse(url).ok().and_then(path_at);
        let path = path.ok_or("it is outside the application, and nothing is loaded from there")?;
        Self::find(&self.files, &path).ok_or_else(|| format!("the application has no file {path}"))
    }
}

struct Finder<R> {
    read: R,
    /// By their paths in lower case.
    found: HashMap<String, Vec<(String, Bytes)>>,
    unvisited: Vec<(String, Bytes)>,
}

impl<R: FnMut(&str) -> Option<Bytes>> Finder<R> {
    /// The path under which the file is kept: the first spelling that led to it. Under two, a
    /// schema would define everything twice.
    fn find(&mut self, path: &str) -> Option<String> {
        let bytes = (self.read)(path)?;
        let alike = self.found.entry(path.to_lowercase()).or_default();
        if let Some((known, _)) = alike.iter().find(|(name, it)| name == path || *it == bytes) {
            return Some(known.clone());
        }
        alike.push((path.into(), bytes.clone()));
        self.unvisited.push((path.into(), bytes));
        Some(path.into())
    }
}

pub(super) fn url_of(path: &str) -> Option<Url> {
    let path = path.replace('\\', "/");
    Url::parse(FOLDER).ok()?.join(&utf8_percent_encode(&path, ESCAPED).to_string()).ok()
}

fn path_at(url: Url) -> Option<String> {
    let inside = url.as_str().strip_prefix(FOLDER)?.split(['#', '?']).next()?;
    let path = percent_decode_str(inside).decode_utf8().ok()?.replace('\\', "/");
    path.split('/').all(|part| !matches!(part, "" | "." | "..")).then_some(path)
}

/// The text of the file at `path`. Each file that it refers to is given to `find`.
fn with_plain_references(
    document: &Document,
    path: &str,
    mut find: impl FnMut(&str) -> Option<String>,
) -> Result<Bytes, DocumentError> {
    let text = document.plain_utf8()?;
    let mut find = |reference: &str| find(&Bundle::resolve(path, reference)?);
    match document.parsed() {
        Ok(Parsed::Xml(xml)) => {
            let declaration = xml.node(0).document().input_text().len() - text.len();
            let (mut plain, mut copied) = (Vec::new(), 0);
            for (reference, range) in xml_references(xml) {
                let Some(target) = find(reference) else { continue };
                plain.extend(&text[copied..range.start - declaration]);
                plain.extend(relative_url(path, &target).bytes());
                copied = range.end - declaration;
            }
            Ok([&plain, &text[copied..]].concat().into())
        }
        Ok(Parsed::Value(value)) => {
            let mut references = Vec::new();
            json_references(value, &mut references);
            references.iter().for_each(|reference| drop(find(reference)));
            Ok(text)
        }
        Err(_) => Ok(text),
    }
}

/// Each with where it is written.
fn xml_references(xml: &Xml) -> impl Iterator<Item = (&str, Range<usize>)> {
    xml.node(0).children().filter_map(|child| {
        let is_reference = matches!(child.tag_name().name(), "import" | "include" | "redefine");
        let target = child.attribute_node("schemaLocation").or(child.attribute_node("href"));
        target.filter(|_| is_reference).map(|it| (it.value(), it.range_value()))
    })
}

fn relative_url(from: &str, to: &str) -> String {
    format!("{}{}", "../".repeat(from.matches('/').count()), utf8_percent_encode(to, ESCAPED))
}

fn json_references(value: &Value, found: &mut Vec<String>) {
    match value {
        Value::List(list) => list.iter().for_each(|item| json_references(item, found)),
        Value::Map(map) => map.iter().for_each(|(key, value)| match (&**key, value) {
            ("$ref" | "$dynamicRef", Value::String(target)) => found.push(target.to_string()),
            _ => json_references(value, found),
        }),
        _ => {}
    }
}
