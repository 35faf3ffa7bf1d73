//! `settings`, and the overrides that a deployment gives them.
//!
//! Invariant: an override has its default's type, and is data: a `${…}` in it stays text.

use std::collections::BTreeMap;

use super::expressions::Place;
use super::fields::Fields;
use super::span::File;
use super::yaml::{self, Entry, Kind, Loader, Node};
use super::{Compiler, Diagnostics};
use crate::{Decimal, Limits, Value, parse_duration};

impl Compiler<'_> {
    /// In order, so that a default can be made from the settings above it.
    pub(super) fn settings(&mut self, root: &Fields, overrides: &BTreeMap<String, String>) {
        for (index, entry) in root.entries("settings").enumerate() {
            let Some(default) = self.default(entry, index) else { continue };
            let value = match overrides.get(&*entry.name) {
                Some(text) => self.overridden(entry, &default, text),
                None => Some(default),
            };
            let Some(value) = value else { continue };
            let limit = self.limits.application_bytes;
            self.settings.insert(entry.name.clone(), value);
            if Value::Map(self.settings.clone()).weight() > limit {
                let message = format!("the settings grow past the limit of {limit} bytes");
                self.report.error(&entry.key, message);
                return;
            }
        }
        for (name, text) in overrides {
            let span = File::new(File::OVERRIDE, &format!("{name}={text}")).span(0..name.len());
            self.setting_names.expect(name, &span, &mut self.report);
        }
    }

    fn default(&mut self, entry: &Entry, index: usize) -> Option<Value> {
        let template = self.template_at(&entry.value, Place::Option)?;
        let reads = template.reads().into_iter().filter(|it| &*it.variable == "settings");
        for name in reads.filter_map(|it| it.path.into_iter().next()) {
            if self.setting_names.position(&name).is_some_and(|position| position >= index) {
                self.report
                    .error(&entry.value.span, format!("the setting \"{name}\" has no value yet"))
                    .help("a setting can read only those above it");
            }
        }
        self.fold(&template, &entry.value)
    }

    fn overridden(&mut self, entry: &Entry, default: &Value, text: &str) -> Option<Value> {
        let file = File::new(File::OVERRIDE, &format!("{}={text}", entry.name));
        let start = file.text.ceil_char_boundary(entry.name.len() + 1);
        let scalar = yaml::resolve(&text.into());
        let (expected, value) = match default {
            Value::Null => return Some(scalar),
            Value::Bool(_) => ("true or false", matches!(scalar, Value::Bool(_)).then_some(scalar)),
            Value::Int(_) => ("a whole number", text.parse().ok().map(Value::Int)),
            Value::Decimal(_) => ("a number", decimal(&scalar).map(Value::Decimal)),
            Value::Duration(_) => ("a duration", parse_duration(text).ok().map(Value::Duration)),
            Value::Timestamp(_) => ("a timestamp", text.parse().ok().map(Value::Timestamp)),
            // YAML has no durations, so `window: 10s` is text that must go on being a time.
            Value::String(default) if is_duration(default) => {
                let is_time = is_duration(text) || Value::from(text).to_timestamp().is_ok();
                ("a duration such as 30s", is_time.then(|| text.into()))
            }
            Value::List(_) | Value::Map(_) => {
                let documents = Loader::new(self.limits, &mut self.report).parse(&file, start)?;
                let value = documents.first().map_or(Some(Value::Null), literal)?;
                let is_list = matches!(default, Value::List(_));
                let expected =
                    if is_list { "a list such as [a, b]" } else { "a map such as {a: 1}" };
                (expected, (value.type_name() == default.type_name()).then_some(value))
            }
            _ => ("text", Some(text.into())),
        };
        if value.is_none() {
            let message = format!("the setting \"{}\" must be {expected}", entry.name);
            self.report
                .error(&file.span(start..file.text.len()), message)
                .also(&entry.value.span, "the default")
                .help("an override keeps the type of its default");
        }
        value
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
