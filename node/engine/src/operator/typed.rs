//! The value that an operator means by what they type for a variable.
//!
//! It is read as it is written: `4` is a number, and `"4"` a string. The variable's old value only
//! settles what the writing leaves open, such as whether `12345` is an amount or an account.

use std::collections::HashMap;

use fermata_language::{
    Bindings, DecimalMark, Document, Expression, Format, Limits, Map, Message, Value, read_value,
};

/// `int(4)` and the like give a type, whatever the variable held.
const CONVERSIONS: [&str; 5] = ["int", "decimal", "string", "timestamp", "duration"];
const QUOTES: [char; 2] = ['"', '\''];
/// The length to which a fault cuts a value that it quotes.
const QUOTED_CHARS_MAX: usize = 60;

pub(super) struct Reader<'a> {
    pub(super) limits: &'a Limits,
    /// Why the instance is suspended.
    pub(super) reason: &'a str,
    /// The messages that the instance holds, by the text that they are shown as: `Order msg_…`.
    pub(super) messages: &'a HashMap<String, Message>,
}

impl Reader<'_> {
    pub(super) fn read(&self, text: &str, old: Option<&Value>) -> Result<Value, String> {
        let trimmed = text.trim();
        if let Some((function, rest)) = trimmed.split_once('(')
            && let Some(argument) = rest.strip_suffix(')')
            && CONVERSIONS.contains(&function)
        {
            return self.convert(function, argument.trim().trim_matches(QUOTES));
        }
        let is_bare = !text.starts_with(QUOTES);
        match old {
            Some(old @ (Value::String(was) | Value::Text(was, _))) if is_bare => {
                let value = self.instead_of_string(trimmed, old, was);
                Ok(self.like(value.unwrap_or_else(|| text.into()), Some(old)))
            }
            Some(old) if is_bare && is_time(old) && trimmed != "null" => {
                let advice =
                    |why| format!("{why}; for another type, write such as int(4) or \"text\"");
                self.convert(old.type_name(), trimmed).map_err(advice)
            }
            Some(Value::Bytes(_)) if is_bare && trimmed != "null" => {
                Ok(Value::Bytes(text.to_owned().into()))
            }
            _ => match read_value(trimmed, self.limits) {
                Ok(value) => Ok(self.like(value, old)),
                Err(errors) => Err(errors.to_string()),
            },
        }
    }

    /// Reads unquoted text for a variable that holds a string. `None` if the text is meant as a
    /// string too.
    fn instead_of_string(&self, text: &str, old: &Value, was: &str) -> Option<Value> {
        let has_failed_on_it =
            self.reason.contains(&format!("the string {}", old.preview(QUOTED_CHARS_MAX)));
        let Some(value) = self.literal(text) else {
            // Digits alone can spell a date too, and are more likely a code.
            let may_be_time = has_failed_on_it && !text.bytes().all(|it| it.is_ascii_digit());
            let mut times = ["timestamp", "duration"].into_iter().filter(|_| may_be_time);
            return times.find_map(|function| self.convert(function, text).ok());
        };
        // If the old string already looks like this type of value, the new one is meant as a string
        // too.
        let is_alike = match value.is_number() {
            true => is_code(was) && (was.contains('.') || !text.contains('.')),
            false => self.literal(was.trim()).is_some_and(|it| it.type_name() == value.type_name()),
        };
        (has_failed_on_it || !is_alike).then_some(value)
    }

    /// The value that `text` spells, unless that is a string or would lose any of its spelling, as
    /// `+47`, `1e5` and a reference of 25 digits would.
    fn literal(&self, text: &str) -> Option<Value> {
        let value = read_value(text, self.limits).ok()?;
        let is_meant = match &value {
            Value::String(_) => false,
            // `[urgent]` and `{name}` are YAML too.
            Value::List(_) | Value::Map(_) => {
                text.contains([',', ':'])
                    || Document::read(Format::Json, text.to_owned().into(), self.limits).is_ok()
            }
            Value::Decimal(_) if !text.contains('.') || text.contains(['e', 'E']) => false,
            scalar => *scalar.to_text().ok()? == *text,
        };
        is_meant.then_some(value)
    }

    /// Copies from `old` to `new`, at any depth, what typed text cannot express: that a string is a
    /// message, a time or a document's text, and whether a whole number keeps its remainder.
    pub(super) fn like(&self, new: Value, old: Option<&Value>) -> Value {
        match (new, old) {
            (Value::String(text), _) if self.messages.contains_key(&*text) => {
                self.messages[&*text].clone().into()
            }
            (Value::String(text), Some(Value::Text(was, mark))) => {
                let has_point = text != *was && self.literal(&text).is_some() && text.contains('.');
                Value::Text(text, if has_point { DecimalMark::Point } else { *mark })
            }
            (Value::String(text), Some(old @ (Value::Nodes(_) | Value::Bytes(_))))
                if old.preview(text.len()) == *text =>
            {
                old.clone()
            }
            (Value::String(text), Some(Value::Nodes(_))) => Value::text(text),
            (Value::String(text), Some(old)) if is_time(old) => {
                self.convert(old.type_name(), &text).unwrap_or(Value::String(text))
            }
            (Value::Int(int), old) if !matches!(old, Some(Value::Int(_))) => {
                Value::DocumentInt(int)
            }
            (Value::List(list), old) => {
                let old = if let Some(Value::List(old)) = old { Some(old) } else { None };
                let before = |index| old.and_then(|old| old.get(index).or(old.get(0)));
                let items = list.iter().enumerate();
                Value::List(items.map(|(index, it)| self.like(it.clone(), before(index))).collect())
            }
            (Value::Map(map), old) => {
                let old = if let Some(Value::Map(old)) = old { Some(old) } else { None };
                let entries = map.iter().map(|(key, it)| {
                    (key.clone(), self.like(it.clone(), old.and_then(|old| old.get(key))))
                });
                let map: Map = entries.collect();
                Value::Map(if old.is_some_and(Map::is_element) { map.into_element() } else { map })
            }
            (new, _) => new,
        }
    }

    fn convert(&self, function: &str, text: &str) -> Result<Value, String> {
        let call = Expression::parse(&format!("{function}(text)"), self.limits)
            .map_err(|_| format!("cannot call {function}"))?;
        let value = call.evaluate(&Bindings(&[("text", text.into())]), self.limits);
        // The operator has not written this call, so the error does not quote it.
        value.map_err(|it| it.to_string().replacen(&format!("in `{}`: ", call.source()), "", 1))
    }
}

fn is_time(value: &Value) -> bool {
    matches!(value.type_name(), "timestamp" | "duration")
}

/// Whether the text may be an account, a phone number or a reference: `00123`, `22 33 44`,
/// `INV-2041`.
fn is_code(text: &str) -> bool {
    let longest_run = text.split(|it: char| !it.is_ascii_digit()).map(str::len).max().unwrap_or(0);
    let is_only_digits = text.chars().all(|it| it.is_ascii_digit() || " +-.".contains(it));
    !text.contains(',') && longest_run >= if is_only_digits { 1 } else { 4 }
}

/// A warning about a value that an operator has typed, if one is due.
pub(super) fn remark(name: &str, text: &str, old: Option<&Value>, new: &Value) -> Option<String> {
    let (old, text) = (old.filter(|it| **it != Value::Null)?, text.trim());
    if old.type_name() != new.type_name() && !(old.is_number() && new.is_number()) {
        let (from, to) = (old.type_name(), new.type_name());
        return Some(format!("{name} has changed type, from {from} to {to}"));
    }
    let is_number = text.parse::<i64>().is_ok_and(|it| it.to_string() == text);
    let function = if is_number { "int" } else { "decimal" };
    let could_be_number = is_number || (text.contains('.') && text.parse::<f64>().is_ok());
    (matches!(new, Value::String(_)) && could_be_number)
        .then(|| format!("{name} stays a string; for a number, write {function}({text})"))
}
