//! A schema or a stylesheet, with the files that it refers to.
//!
//! Files from Windows refer to each other with backslashes and in any letter case. Libraries take
//! neither, so each reference in XML is rewritten to the one spelling of the file that it means.
//!
//! Invariant: a path is relative to the application's folder, and never leads out of it.

use std::collections::{BTreeMap, HashMap};
use std::ops::Range;
use std::sync::LazyLock;

use bytes::Bytes;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use regex_automata::meta::Regex;
use regex_automata::util::syntax;
use url::Url;

use super::{Document, DocumentError, Format, Parsed, Xml, looks_like};
use crate::{Limits, Value};

/// Where libraries are told that the application's folder is.
pub(super) const FOLDER: &str = "application:///folder/";

/// What is escaped in a path.
const ESCAPED: &AsciiSet =
    &NON_ALPHANUMERIC.remove(b'/').remove(b'-').remove(b'.').remove(b'_').remove(b'~');

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Bundle {
    pub main: String,
    /// By path, each in UTF-8 and without an XML declaration.
    pub files: BTreeMap<String, Bytes>,
}

impl Bundle {
    /// Follows the references from `main` to the files that `read` has, and shows each to `check`.
    pub(crate) fn gather(
        main: &str,
        read: impl FnMut(&str) -> Option<Bytes>,
        check: impl Fn(&str, &Document) -> Result<(), DocumentError>,
        limits: &Limits,
    ) -> Result<Self, String> {
        let main = Self::path_inside(main)?;
        let mut finder = Finder { read, found: HashMap::new(), unvisited: Vec::new() };
        finder.find(&main).ok_or_else(|| format!("the application has no file {main}"))?;
        let limits = Limits { message_bytes: usize::MAX, ..limits.clone() };
        let mut files = BTreeMap::new();
        while let Some((path, bytes)) = finder.unvisited.pop() {
            let format = looks_like(&bytes).unwrap_or(Format::Json);
            let text =
                Document::read(format, Self::without_dtd(bytes), &limits).and_then(|document| {
                    let text = with_plain_references(&document, &path, |it| finder.find(it))?;
                    check(&path, &document).map(|()| text)
                });
            files.insert(path.clone(), text.map_err(|error| format!("{path}, {error}"))?);
        }
        Ok(Self { main, files })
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

    /// Blanks out a file's DTD, and keeps its lines. The W3C's schemas have one that they do not use,
    /// and a file that does use an entity is then refused for that.
    pub(crate) fn without_dtd(file: Bytes) -> Bytes {
        static PROLOG: LazyLock<Regex> = LazyLock::new(|| {
            let before = r"[^<]|<\?(?:[^?]|\?[^>])*\?>|<!--(?:[^-]|-[^-])*-->";
            let pattern = format!(r"(?s-u)\A(?:{before})*(<!DOCTYPE[^\[>]*(?:\[.*?\]\s*)?>)");
            Regex::builder()
                .syntax(syntax::Config::new().utf8(false))
                .build(&pattern)
                .expect("valid")
        });
        let mut found = PROLOG.create_captures();
        PROLOG.captures(&file[..], &mut found);
        let Some(dtd) = found.get_group(1) else { return file };
        let mut file = Vec::from(file);
        file[dtd.range()]
            .iter_mut()
            .filter(|byte| !byte.is_ascii_whitespace())
            .for_each(|byte| *byte = b' ');
        file.into()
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
