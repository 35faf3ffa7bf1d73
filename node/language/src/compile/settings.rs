//! `settings`: each default, then the environment's value, and then a deployment's overrides.
//!
//! Invariant: a setting keeps its default's type. An override is data: a `${…}` in it stays text.

use std::collections::BTreeMap;
use std::rc::Rc;

use super::expressions::Place;
use super::fields::Fields;
use super::span::{File, Span};
use super::yaml::{self, Entry, Kind, Loader, Node};
use super::{Compiler, Diagnostics};
use crate::{Decimal, Limits, Map, Name, Value, parse_duration};

impl Compiler<'_> {
    /// In order, so that a value can be made from the settings above it.
    pub(super) fn settings(
        &mut self,
        root: &Fields,
        environment: &[Entry],
        overrides: &BTreeMap<String, String>,
    ) {
        let declared = Vec::from_iter(self.setting_names.iter().cloned());
        for (index, entry) in root.entries("settings").enumerate() {
            let mut value = self.written(&entry.value, index);
            let keys_in = |name| setting_path(name, &declared).filter(|it| *it.0 == *entry.name);
            for given in environment {
                let Some((_, keys)) = keys_in(&given.name) else { continue };
                value = self.replace(value, &keys, &given.key, &mut |it, default| {
                    it.merged(default, &given.value, (&given.name, &entry.value.span), index)
                });
            }
            // A name sorts before those that reach into it.
            for (name, text) in overrides {
                let Some((_, keys)) = keys_in(name) else { continue };
                let file = File::new(File::OVERRIDE, &format!("{name}={text}"));
                value =
                    self.replace(value, &keys, &file.span(0..name.len()), &mut |it, default| {
                        it.overridden(default, text, &file, (name, &entry.value.span))
                    });
            }
            let Some(value) = value else { continue };
            let limit = self.limits.application_bytes;
            self.settings.insert(entry.name.clone(), value);
            if Value::Map(self.settings.clone()).weight() > limit {
                let message = format!("the settings grow past the limit of {limit} bytes");
                self.report.error(&entry.key, message);
                return;
            }
        }
        let given = environment.iter().map(|it| (&*it.name, it.key.clone()));
        let set = overrides.iter().map(|(name, text)| {
            (&**name, File::new(File::OVERRIDE, &format!("{name}={text}")).span(0..name.len()))
        });
        for (name, span) in given.chain(set).filter(|it| setting_path(it.0, &declared).is_none()) {
            self.setting_names.expect(
                name.split('.').next().unwrap_or(name),
                &span,
                &mut self.report,
            );
        }
    }

    /// `value`, with what `keys` lead to replaced by what `make` makes of it. Only a map that is
    /// empty by default takes new keys, so a misspelt one is an error.
    fn replace(
        &mut self,
        value: Option<Value>,
        keys: &[&str],
        span: &Span,
        make: &mut dyn FnMut(&mut Self, &Value) -> Option<Value>,
    ) -> Option<Value> {
        let Some((key, rest)) = keys.split_first() else { return make(self, &value?) };
        let mut map = match value? {
            Value::Map(map) => map,
            Value::Null => Map::default(),
            other => {
                let message =
                    format!("{} is no map, so it has no key \"{key}\"", other.preview(60));
                self.report.error(span, message);
                return None;
            }
        };
        let is_open = map.is_empty() || self.open_maps.iter().any(|it| it.ptr_eq(&map));
        let inner = match map.get(key) {
            Some(inner) => inner.clone(),
            None if is_open => Value::Null,
            None => {
                let help = self.report.suggest(key, map.iter().map(|(name, _)| &**name));
                self.report
                    .error(span, format!("the setting has no key \"{key}\""))
                    .maybe_help(help);
                return None;
            }
        };
        self.open_maps.retain(|it| !it.ptr_eq(&map));
        map.insert((*key).into(), self.replace(Some(inner), rest, span, make)?);
        self.open_maps.extend(is_open.then(|| map.clone()));
        Some(map.into())
    }

    /// `default` with an environment's value in its place. A map changes only the keys that it has.
    fn merged(
        &mut self,
        default: &Value,
        node: &Node,
        of: Setting<'_>,
        index: usize,
    ) -> Option<Value> {
        if matches!(default, Value::Map(_)) && node.mapping().is_some() {
            return node.entries().try_fold(default.clone(), |value, entry| {
                let name = format!("{}.{}", of.0, entry.name);
                self.replace(Some(value), &[&entry.name], &entry.key, &mut |it, inner| {
                    it.merged(inner, &entry.value, (&name, of.1), index)
                })
            });
        }
        let value = self.written(node, index)?;
        let is_whole = |it: &Value| matches!(it, Value::Null | Value::List(_) | Value::Map(_));
        if is_whole(default) || is_whole(&value) {
            let fits = *default == Value::Null || value.type_name() == default.type_name();
            return self.expect_type(fits.then_some(value), default, &node.span, of);
        }
        // As it is written, so that `version: 1.10` does not become 1.1.
        let written = node.text().filter(|it| !it.contains("${")).cloned();
        let text = written.or_else(|| value.to_text().ok())?;
        self.expect_type(scalar_like(default, &text), default, &node.span, of)
    }

    /// The value of the setting at `index`, as the definition or an environment writes it.
    fn written(&mut self, node: &Node, index: usize) -> Option<Value> {
        let template = self.template_at(node, Place::Option)?;
        let reads = template.reads().into_iter().filter(|it| &*it.variable == "settings");
        for name in reads.filter_map(|it| it.path.into_iter().next()) {
            if self.setting_names.position(&name).is_some_and(|position| position >= index) {
                self.report
                    .error(&node.span, format!("the setting \"{name}\" has no value yet"))
                    .help("a setting can read only those above it");
            }
        }
        self.fold(&template, node)
    }

    /// `file` holds `NAME=text`.
    fn overridden(
        &mut self,
        default: &Value,
        text: &str,
        file: &Rc<File>,
        of: Setting<'_>,
    ) -> Option<Value> {
        let start = file.text.ceil_char_boundary(of.0.len() + 1);
        let value = match default {
            Value::List(_) | Value::Map(_) => {
                let documents = Loader::new(self.limits, &mut self.report).parse(file, start)?;
                let value = documents.first().map_or(Some(Value::Null), literal)?;
                Some(value).filter(|it| it.type_name() == default.type_name())
            }
            _ => scalar_like(default, text),
        };
        self.expect_type(value, default, &file.span(start..file.text.len()), of)
    }

    /// Reports at `span` that there is no `value` of the default's type.
    fn expect_type(
        &mut self,
        value: Option<Value>,
        default: &Value,
        span: &Span,
        (name, default_span): Setting<'_>,
    ) -> Option<Value> {
        let expected = match default {
            _ if value.is_some() => return value,
            Value::Bool(_) => "true or false",
            Value::Int(_) => "a whole number",
            Value::Decimal(_) => "a number",
            Value::Duration(_) => "a duration",
            Value::Timestamp(_) => "a timestamp",
            Value::String(default) if is_duration(default) => "a duration such as 30s",
            Value::List(_) => "a list such as [a, b]",
            Value::Map(_) => "a map such as {a: 1}",
            _ => "text",
        };
        self.report
            .error(span, format!("the setting \"{name}\" must be {expected}"))
            .also(default_span, "the default")
            .help("an override keeps the type of its default");
        None
    }
}

/// The name of a setting or of a key in one, and where its default is written.
type Setting<'a> = (&'a str, &'a Span);

/// The one of the `declared` settings that `name` is or reaches into, and the keys that lead there.
pub fn setting_path<'a>(name: &'a str, declared: &[Name]) -> Option<(&'a str, Vec<&'a str>)> {
    let is_declared = |name: &str| declared.iter().any(|it| **it == *name);
    if is_declared(name) {
        return Some((name, Vec::new()));
    }
    let (setting, keys) = name.split_once('.')?;
    is_declared(setting).then(|| (setting, keys.split('.').collect()))
}

/// `text` as a value of the type that `default` has.
fn scalar_like(default: &Value, text: &str) -> Option<Value> {
    let scalar = yaml::resolve(&text.into());
    match default {
        Value::Null => Some(scalar),
        Value::Bool(_) => matches!(scalar, Value::Bool(_)).then_some(scalar),
        Value::Int(_) => text.parse().ok().map(Value::Int),
        Value::Decimal(_) => decimal(&scalar).map(Value::Decimal),
        Value::Duration(_) => parse_duration(text).ok().map(Value::Duration),
        Value::Timestamp(_) => text.parse().ok().map(Value::Timestamp),
        // YAML has no durations, so `window: 10s` is text that must go on being a time.
        Value::String(default) if is_duration(default) => {
            (is_duration(text) || Value::from(text).to_timestamp().is_ok()).then(|| text.into())
        }
        _ => Some(text.into()),
    }
}

/// A value as an operator types it: YAML on one line, which includes JSON. A `${…}` stays text.
pub fn read_value(text: &str, limits: &Limits) -> Result<Value, Diagnostics> {
    if !text.starts_with(['[', '{', '"', '\'']) {
        return Ok(yaml::resolve(&text.into()));
    }
    let mut compiler = Compiler::new(limits);
    let documents =
        Loader::new(limits, &mut compiler.report).parse(&File::new(File::OVERRIDE, text), 0);
    let value = documents.iter().flatten().next().and_then(literal);
    compiler.finish(value.unwrap_or(Value::Null)).map(|(value, _warnings)| value)
}

fn is_duration(text: &str) -> bool {
    text.ends_with(char::is_alphabetic) && parse_duration(text).is_ok()
}

fn decimal(number: &Value) -> Option<Decimal> {
    matches!(number, Value::Int(_) | Value::Decimal(_)).then(|| number.to_decimal().ok())?
}

fn literal(node: &Node) -> Option<Value> {
    match &node.kind {
        Kind::Scalar { value, .. } => Some(value.clone()),
        Kind::List(items) => items.iter().map(literal).collect::<Option<_>>().map(Value::List),
        Kind::Mapping(_) => {
            let entries = node.entries().map(|it| Some((it.name.clone(), literal(&it.value)?)));
            entries.collect::<Option<_>>().map(Value::Map)
        }
        Kind::Broken => None,
    }
}
