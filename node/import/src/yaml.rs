//! Writes YAML as a person would: in order, with comments, and with quotes only where they are needed.

use std::ops::Range;

/// A short list or mapping goes on one line, if that is no longer than this.
const FLOW_WIDTH: usize = 72;

#[derive(Clone, Debug)]
pub(crate) enum Yaml {
    /// A string. Fermata evaluates any `${…}` in it.
    Text(String),
    /// A number, a flag or null.
    Scalar(String),
    List(Vec<Yaml>),
    Map(Mapping),
    Commented(String, Box<Yaml>),
    /// What is written from it can be traced back to the tag.
    Tagged(String, Box<Yaml>),
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Mapping(pub(crate) Vec<(String, Yaml)>);

impl Mapping {
    pub(crate) fn of(key: &str, value: impl Into<Yaml>) -> Self {
        Self::default().with(key, value)
    }

    pub(crate) fn with(mut self, key: &str, value: impl Into<Yaml>) -> Self {
        self.set(key, value);
        self
    }

    pub(crate) fn set(&mut self, key: &str, value: impl Into<Yaml>) {
        match self.0.iter_mut().find(|it| it.0 == key) {
            Some(entry) => entry.1 = value.into(),
            None => self.0.push((key.into(), value.into())),
        }
    }

    /// Leaves out what is empty or missing.
    pub(crate) fn with_any(self, key: &str, value: impl Into<Yaml>) -> Self {
        match value.into() {
            Yaml::List(items) if items.is_empty() => self,
            Yaml::Map(entries) if entries.is_empty() => self,
            value => self.with(key, value),
        }
    }

    pub(crate) fn and(mut self, more: Self) -> Self {
        self.0.extend(more.0);
        self
    }

    pub(crate) fn get(&self, key: &str) -> Option<&Yaml> {
        self.0.iter().find(|it| it.0 == key).map(|it| &it.1)
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

macro_rules! convert {
    ($($source:ty => |$value:ident| $result:expr),+ $(,)?) => {
        $(impl From<$source> for Yaml {
            fn from($value: $source) -> Self {
                $result
            }
        })+
    };
}

convert! {
    &str => |text| Self::Text(text.into()),
    &String => |text| Self::Text(text.clone()),
    String => |text| Self::Text(text),
    bool => |flag| Self::Scalar(flag.to_string()),
    i64 => |number| Self::Scalar(number.to_string()),
    Mapping => |entries| Self::Map(entries),
    Vec<Yaml> => |items| Self::List(items),
}

impl<T: Into<Yaml>> From<Option<T>> for Yaml {
    fn from(value: Option<T>) -> Self {
        value.map_or(Self::List(Vec::new()), Into::into)
    }
}

impl Yaml {
    pub(crate) fn null() -> Self {
        Self::Scalar("null".into())
    }

    /// Text of the solution's, which is never evaluated.
    pub(crate) fn literal(text: &str) -> Self {
        Self::Text(text.replace("${", "$${"))
    }

    pub(crate) fn list<T: Into<Self>>(items: impl IntoIterator<Item = T>) -> Self {
        Self::List(items.into_iter().map(Into::into).collect())
    }

    /// One name by itself, or else a list.
    pub(crate) fn names<T: Into<Self>>(names: impl IntoIterator<Item = T>) -> Self {
        let mut names = Vec::from_iter(names.into_iter().map(Into::into));
        if names.len() == 1 { names.remove(0) } else { Self::List(names) }
    }

    pub(crate) fn commented(self, comment: impl Into<String>) -> Self {
        let comment = comment.into();
        if comment.is_empty() { self } else { Self::Commented(comment, self.into()) }
    }

    pub(crate) fn tagged(self, tag: impl Into<String>) -> Self {
        Self::Tagged(tag.into(), self.into())
    }

    fn flow(&self, is_nested: bool) -> Option<String> {
        let line = match self {
            Self::Scalar(text) => return Some(text.clone()),
            Self::Text(text) if is_block(text) => return None,
            Self::Text(text) => return Some(quoted(text, is_nested)),
            Self::List(items) if items.iter().all(|it| matches!(it, Self::Text(_))) => {
                let items: Option<Vec<_>> = items.iter().map(|it| it.flow(true)).collect();
                format!("[{}]", items?.join(", "))
            }
            Self::Map(entries) if entries.is_empty() => "{}".into(),
            _ => return None,
        };
        (line.len() <= FLOW_WIDTH).then_some(line)
    }
}

fn is_printable(character: char) -> bool {
    !character.is_control()
        && !matches!(character, '\u{2028}' | '\u{2029}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}')
}

fn is_block(text: &str) -> bool {
    text.contains('\n')
        && text.trim() == text
        && text.chars().all(|it| it == '\n' || is_printable(it))
}

fn quoted(text: &str, is_nested: bool) -> String {
    let words = ["null", "true", "false", "yes", "no", "on", "off", "y", "n"];
    let ends_flow = is_nested && text.contains([',', '[', ']', '{', '}', ':', '?']);
    let is_plain = text.starts_with(|it: char| it.is_alphabetic() || "_$/(".contains(it))
        && !words.iter().any(|it| it.eq_ignore_ascii_case(text))
        && !text.ends_with([' ', ':'])
        && !text.contains(": ")
        && !text.contains(" #")
        && !ends_flow;
    let unit = text.trim_start_matches(|it: char| it.is_ascii_digit());
    let is_duration = unit.len() < text.len() && ["ms", "s", "m", "h", "d"].contains(&unit);
    if is_duration || is_plain && text.chars().all(is_printable) {
        return text.into();
    }
    let escape = |character: char| match character {
        '"' | '\\' => format!("\\{character}"),
        '\n' => "\\n".into(),
        '\r' => "\\r".into(),
        '\t' => "\\t".into(),
        _ if is_printable(character) => character.into(),
        _ => format!("\\u{:04x}", u32::from(character)),
    };
    format!("\"{}\"", String::from_iter(text.chars().map(escape)))
}

/// A file's text, and the lines that each tag has in it, from 1. Inner tags come first.
#[derive(Default)]
pub(crate) struct Written {
    lines: Vec<String>,
    pub(crate) tags: Vec<(Range<usize>, String)>,
}

impl Written {
    pub(crate) fn of(heading: &str, document: &Mapping) -> Self {
        let mut written = Self::default();
        written.comment(heading, 0);
        for (key, value) in &document.0 {
            if !written.lines.is_empty() {
                written.lines.push(String::new());
            }
            written.value(&format!("{}:", quoted(key, false)), value, 0);
        }
        written
    }

    pub(crate) fn text(&self) -> String {
        self.lines.iter().flat_map(|line| [line, "\n"]).collect()
    }

    fn comment(&mut self, comment: &str, indent: usize) {
        for line in comment.lines() {
            let line = line.replace(|it| !is_printable(it), " ");
            self.lines.push(format!("{:indent$}# {line}", "").trim_end().into());
        }
    }

    /// `lead` is a key with its colon, a dash, or a dash and a key.
    fn value(&mut self, lead: &str, value: &Yaml, indent: usize) {
        let inner = indent + if lead.starts_with("- ") { 4 } else { 2 };
        match (value, value.flow(false)) {
            (_, Some(line)) => self.lines.push(format!("{:indent$}{lead} {line}", "")),
            (Yaml::Commented(comment, value), _) => {
                self.comment(comment, indent);
                self.value(lead, value, indent);
            }
            (Yaml::Tagged(tag, value), _) => {
                let start = self.lines.len() + 1;
                self.value(lead, value, indent);
                self.tags.push((start..self.lines.len() + 1, tag.clone()));
            }
            (Yaml::Text(text) | Yaml::Scalar(text), _) => {
                self.lines.push(format!("{:indent$}{lead} |-", ""));
                self.lines.extend(text.lines().map(|line| format!("{:inner$}{line}", "")));
            }
            (Yaml::List(items), _) => {
                self.lines.push(format!("{:indent$}{lead}", ""));
                items.iter().for_each(|item| self.value("-", item, inner));
            }
            (Yaml::Map(entries), _) => {
                if lead != "-" {
                    self.lines.push(format!("{:indent$}{lead}", ""));
                }
                for (index, (key, value)) in entries.0.iter().enumerate() {
                    let key = quoted(key, false);
                    match index {
                        0 if lead == "-" => self.value(&format!("- {key}:"), value, indent),
                        _ => self.value(&format!("{key}:"), value, inner),
                    }
                }
            }
        }
    }
}
