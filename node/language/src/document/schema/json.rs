//! JSON Schema, over JSON and over the rows of CSV.

use std::error::Error;

use jsonschema::{Retrieve, Uri, ValidationError, Validator};
use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};
use serde_json::Value as Json;
use url::Url;

use super::{VIOLATIONS_SHOWN_MAX, Violation};
use crate::document::bundle::url_of;
use crate::document::{Bundle, Document, Parsed, json, locate};
use crate::{Limits, Value};

/// For a larger document only the first violation is reported, since the library finds either one
/// or all of them.
const LISTED_BYTES_MAX: usize = 64 << 10;

/// The characters that are escaped in a URL, besides those that are not ASCII.
const ESCAPED: &AsciiSet = &CONTROLS.add(b' ');

pub(super) struct JsonSchema(Validator);

/// Serves the bundle's files, also under their `$id`s and under URLs that are relative to its own.
struct Files {
    bundle: Bundle,
    id: Option<Url>,
}

impl Retrieve for Files {
    fn retrieve(&self, uri: &Uri<String>) -> Result<Json, Box<dyn Error + Send + Sync>> {
        let beside_id = || {
            let relative = self.id.as_ref()?.make_relative(&uri.as_str().parse().ok()?)?;
            self.bundle.at(url_of(&self.bundle.main)?.join(&relative).ok()?.as_str()).ok()
        };
        let by_id = || {
            let mut listed = self.bundle.others.iter().map(|path| &self.bundle.files[path]);
            listed.find(|file| {
                parse(file)
                    .ok()
                    .as_ref()
                    .and_then(id_of)
                    .is_some_and(|it| it.as_str().trim_end_matches('#') == uri.as_str())
            })
        };
        let file = self
            .bundle
            .at(uri.as_str())
            .or_else(|cause| by_id().or_else(beside_id).ok_or(cause))?;
        Ok(parse(file)?)
    }
}

impl JsonSchema {
    pub(super) fn compile(bundle: Bundle) -> Result<Self, String> {
        let main = parse(&bundle.files[&bundle.main])?;
        let id = id_of(&main);
        let options = jsonschema::options()
            .should_validate_formats(true)
            .with_base_uri(url_of(&bundle.main).map(String::from).unwrap_or_default())
            .with_retriever(Files { bundle, id });
        options.build(&main).map(Self).map_err(|error| match error.instance_path().as_str() {
            "" => error.to_string(),
            place => format!("{place}: {error}"),
        })
    }

    pub(super) fn violations(&self, document: &Document) -> Result<Vec<Violation>, String> {
        let Ok(Parsed::Value(value)) = document.parsed() else {
            return Err("it is not JSON".into());
        };
        let instance = convert(value);
        let Err(first) = self.0.validate(&instance) else { return Ok(Vec::new()) };
        let errors = match document.bytes().len() <= LISTED_BYTES_MAX {
            true => self.0.iter_errors(&instance).take(VIOLATIONS_SHOWN_MAX).collect(),
            false => vec![first],
        };
        Ok(errors.iter().map(|error| violation(error, document)).collect())
    }
}

fn id_of(schema: &Json) -> Option<Url> {
    ["$id", "id"].iter().find_map(|key| schema.get(key)?.as_str()?.parse().ok())
}

fn violation(error: &ValidationError<'_>, document: &Document) -> Violation {
    let pointer = error.instance_path().as_str();
    let tokens = pointer.split('/').skip(1).map(|it| it.replace("~1", "/").replace("~0", "~"));
    let is_single = !(error.instance().is_object() || error.instance().is_array());
    Violation {
        position: locate(document, &Vec::from_iter(tokens)).or(Some((1, 1))),
        subject: if pointer.is_empty() { "the body".into() } else { pointer.into() },
        message: if is_single { error.to_string() } else { error.masked_with("it").to_string() },
        rule: format!("#{}", error.schema_path()),
    }
}

pub(super) fn parse(utf8: &[u8]) -> Result<Json, String> {
    let mut schema = convert(&json::read(utf8, Limits::NESTING_MAX).map_err(|it| it.to_string())?);
    paths_to_urls(&mut schema);
    Ok(schema)
}

/// A reference may be written as a file's path, with backslashes, spaces and any letters.
fn paths_to_urls(schema: &mut Json) {
    match schema {
        Json::Array(items) => items.iter_mut().for_each(paths_to_urls),
        Json::Object(members) => {
            members.iter_mut().for_each(|(key, value)| match (&**key, value) {
                ("$ref" | "$dynamicRef", Json::String(target)) => {
                    let (path, fragment) =
                        target.split_at(target.find('#').unwrap_or(target.len()));
                    let path = path.replace('\\', "/");
                    *target = format!("{}{fragment}", utf8_percent_encode(&path, ESCAPED));
                }
                (_, value) => paths_to_urls(value),
            })
        }
        _ => {}
    }
}

/// Converts a value that was parsed from a document.
fn convert(value: &Value) -> Json {
    match value {
        Value::Bool(bool) => Json::Bool(*bool),
        Value::Int(int) | Value::DocumentInt(int) => Json::from(*int),
        Value::Decimal(decimal) => decimal.as_str().parse().map_or(Json::Null, Json::Number),
        Value::String(text) | Value::Text(text, _) => Json::from(&**text),
        Value::List(list) => list.iter().map(convert).collect(),
        Value::Map(map) => map.iter().map(|(key, value)| (&**key, convert(value))).collect(),
        _ => Json::Null,
    }
}
