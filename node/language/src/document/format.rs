//! How a body is written.
//!
//! Invariant: a format holds all that it takes to read a body, and is stored with it. So a message
//! means the same in every version of its application, and in any other.

use std::fmt;
use std::sync::Arc;

use super::encoding::Charset;
use crate::{DecimalMark, Name};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Format {
    Xml,
    Json,
    Csv(Arc<Dialect>),
    Text {
        encoding: Name,
    },
    /// Anything at all, such as what a port has refused.
    Bytes,
}

/// A CSV type's options.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Dialect {
    /// Distinct, whatever their letter case.
    pub(crate) columns: Vec<Name>,
    /// Without one there is at least one column.
    pub(crate) has_header: bool,
    /// ASCII.
    pub(crate) delimiter: Option<u8>,
    /// Never `Point`, since an amount in CSV may have thousands separators.
    pub(crate) mark: DecimalMark,
    pub(crate) encoding: Name,
    pub(crate) escapes_formulas: bool,
}

impl Dialect {
    /// What is written, and what is tried first.
    pub(super) fn usual_delimiter(&self) -> u8 {
        self.delimiter.unwrap_or(if self.mark == DecimalMark::Comma { b';' } else { b',' })
    }
}

impl Format {
    /// As a message type's `format` spells it.
    pub fn name(&self) -> &'static str {
        match self {
            Self::Xml => "xml",
            Self::Json => "json",
            Self::Csv(_) => "csv",
            Self::Text { .. } => "text",
            Self::Bytes => "bytes",
        }
    }

    /// Its name and then its options, as it is stored.
    pub fn to_stored(&self) -> String {
        match self {
            Self::Csv(it) => {
                let columns = Vec::from_iter(it.columns.iter().map(|name| &**name));
                let mut flags =
                    vec![it.has_header, it.mark == DecimalMark::Comma, it.escapes_formulas];
                // The fourth is optional: the type states a decimal point.
                flags.extend((it.mark == DecimalMark::GroupedPoint).then_some(true));
                format!("csv {}", serde_json::json!([columns, it.delimiter, &*it.encoding, flags]))
            }
            Self::Text { encoding } => format!("text {encoding}"),
            _ => self.name().into(),
        }
    }

    pub fn from_stored(stored: &str) -> Option<Self> {
        Some(match stored.split_once(' ').unwrap_or((stored, "")) {
            ("xml", _) => Self::Xml,
            ("json", _) => Self::Json,
            ("csv", options) => {
                let (columns, delimiter, encoding, flags): (Vec<String>, _, &str, Vec<bool>) =
                    serde_json::from_str(options).ok()?;
                let (&[has_header, has_comma, escapes_formulas], rest) =
                    flags.split_first_chunk()?;
                let mark = match (has_comma, rest) {
                    (true, _) => DecimalMark::Comma,
                    (false, [true, ..]) => DecimalMark::GroupedPoint,
                    (false, _) => DecimalMark::Unstated,
                };
                Self::Csv(Arc::new(Dialect {
                    columns: columns.into_iter().map(Name::from).collect(),
                    has_header,
                    delimiter,
                    mark,
                    encoding: encoding.into(),
                    escapes_formulas,
                }))
            }
            ("text", encoding) => Self::Text { encoding: encoding.into() },
            ("bytes", _) => Self::Bytes,
            _ => return None,
        })
    }

    /// Those that a CSV type lists.
    pub fn columns(&self) -> &[Name] {
        if let Self::Csv(dialect) = self { &dialect.columns } else { &[] }
    }

    /// Without the dot.
    pub fn extension(&self) -> &'static str {
        match self {
            Self::Text { .. } => "txt",
            Self::Bytes => "bin",
            _ => self.name(),
        }
    }

    /// That of new documents, and of those that name none themselves.
    pub(super) fn charset(&self) -> Charset {
        let label = match self {
            Self::Csv(dialect) => &dialect.encoding,
            Self::Text { encoding } => encoding,
            _ => return Charset::UTF_8,
        };
        Charset::named(label).expect("the compiler has checked it")
    }
}

impl fmt::Display for Format {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Xml => "XML",
            Self::Json => "JSON",
            Self::Csv(_) => "CSV",
            _ => self.name(),
        })
    }
}
