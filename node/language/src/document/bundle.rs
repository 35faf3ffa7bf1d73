//! A schema or a stylesheet, with the files that it refers to.
//!
//! Invariant: a path is relative to the application's folder, and never leads out of it.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use bytes::Bytes;
use percent_encoding::percent_decode_str;
use regex_automata::meta::Regex;
use regex_automata::util::syntax;
use url::Url;

use super::{Document, DocumentError, Format, Parsed, looks_like};
use crate::{Limits, Value};

/// Where libraries are told that the application's folder is.
pub(super) const FOLDER: &str = "application:///folder/";

#[derive(Debug, PartialEq, Eq)]
pub struct Bundle {
    pub main: String,
    /// By path, each in UTF-8 and without an XML declaration.
    pub files: BTreeMap<String, Bytes>,
}

impl Bundle {
    /// Follows the references from `main` to the files that `read` has, and shows each to `check`.
    pub(crate) fn gather(
        main: &str,
        mut read: impl FnMut(&str) -> Option<Bytes>,
        check: impl Fn(&str, &Document) -> Result<(), DocumentError>,
        limits: &Limits,
    ) -> Result<Self, String> {
        let main = url_of(main).and_then(path_at).ok_or_else(|| {
            format!("{main} is outside the application; copy it into the application's folder")
        })?;
        let (mut files, mut wanted) = (BTreeMap::new(), vec![main.clone()]);
        let limits = Limits { message_bytes: usize::MAX, ..limits.clone() };
        while let Some(path) = wanted.pop() {
            let Some(bytes) = (!files.contains_key(&path)).then(|| read(&path)).flatten() else {
                continue;
            };
            let format = looks_like(&bytes).unwrap_or(Format::Json);
            let text = Document::read(format, without_dtd(bytes), &limits).and_then(|document| {
                wanted.extend(references(&document).iter().filter_map(|it| resolve(&path, it)));
                check(&path, &document).and_then(|()| document.plain_utf8())
            });
            files.insert(path.clone(), text.map_err(|error| format!("{path}, {error}"))?);
        }
        if !files.contains_key(&main) {
            return Err(format!("the application has no file {main}"));
        }
        Ok(Self { main, files })
    }

    /// The file at a URL that has been resolved against [`url_of`] another.
    pub(super) fn at(&self, url: &str) -> Result<&Bytes, String> {
        let path = Url::parse(url).ok().and_then(path_at);
        let path = path.ok_or("it is outside the application, and nothing is loaded from there")?;
        self.files.get(&path).ok_or_else(|| format!("the application has no file {path}"))
    }
}

pub(super) fn url_of(path: &str) -> Option<Url> {
    let path = path.replace('%', "%25").replace('#', "%23").replace('?', "%3F").replace('\\', "/");
    Url::parse(FOLDER).ok()?.join(&path).ok()
}

/// The path of the file that `reference` names from the file at `from`.
pub(super) fn resolve(from: &str, reference: &str) -> Option<String> {
    path_at(url_of(from)?.join(&reference.replace('\\', "/")).ok()?)
}

fn path_at(url: Url) -> Option<String> {
    let inside = url.as_str().strip_prefix(FOLDER)?.split(['#', '?']).next()?;
    let path = percent_decode_str(inside).decode_utf8().ok()?.replace('\\', "/");
    path.split('/').all(|part| !matches!(part, "" | "." | "..")).then_some(path)
}

/// Blanks out a file's DTD, and keeps its lines. The W3C's schemas have one that they do not use,
/// and a file that does use an entity is then refused for that.
fn without_dtd(file: Bytes) -> Bytes {
    static PROLOG: LazyLock<Regex> = LazyLock::new(|| {
        let before = r"[^<]|<\?(?:[^?]|\?[^>])*\?>|<!--(?:[^-]|-[^-])*-->";
        let pattern = format!(r"(?s-u)\A(?:{before})*(<!DOCTYPE[^\[>]*(?:\[.*?\]\s*)?>)");
        Regex::builder().syntax(syntax::Config::new().utf8(false)).build(&pattern).expect("valid")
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

fn references(document: &Document) -> Vec<String> {
    let mut found = Vec::new();
    match document.parsed() {
        Ok(Parsed::Xml(xml)) => found.extend(xml.node(0).children().filter_map(|child| {
            let is_reference = matches!(child.tag_name().name(), "import" | "include" | "redefine");
            let target = child.attribute("schemaLocation").or(child.attribute("href"));
            target.filter(|_| is_reference).map(str::to_owned)
        })),
        Ok(Parsed::Value(value)) => json_references(value, &mut found),
        Err(_) => {}
    }
    found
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
