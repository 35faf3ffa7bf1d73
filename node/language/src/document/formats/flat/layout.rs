//! Where the records and fields of a flat file are. BizTalk's annotations and `records` both
//! compile to this.
//!
//! It is [stored](crate::document::stored) with each message.

use serde::{Deserialize, Serialize};

use super::conversion::Conversion;
use crate::document::stored::is_default;

/// In a delimiter, this stands for any line break, unless the layout has no one `line_break`.
pub(crate) const LINE_BREAK: &str = "\n";

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Layout {
    pub(crate) encoding: String,
    /// What is written for [`LINE_BREAK`]. Absent if the layout tells kinds of line break apart, so
    /// that its delimiters mean just what they say.
    pub(crate) line_break: Option<String>,
    pub(crate) root: Part,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Part {
    /// Empty for a group, and for a record whose parts belong to the element around it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) name: String,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) namespace: String,
    pub(crate) min: u32,
    pub(crate) max: u32,
    pub(crate) content: Content,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Content {
    Field(Field),
    Record(Record, Vec<Part>),
    Sequence(Vec<Part>),
    Choice(Vec<Part>),
}

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Record {
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) tag: String,
    /// Where the tag is, in a record whose fields have widths. They may overlap it. Absent in a
    /// delimited record, which starts with its tag.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) tag_offset: Option<u32>,
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) delimiter: String,
    /// Between the occurrences of one part, if not the delimiter.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) repeater: String,
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) order: Order,
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) escape: Option<char>,
    /// An empty part is written without its delimiter: before the last that has data, and after it.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) drops_inner: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) drops_trailing: bool,
    /// An optional field may be missing, delimiter and all, from before other fields.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) has_gaps: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) skips_blank_lines: bool,
    /// Offsets and widths are in bytes of the layout's encoding, and not in characters.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) counts_bytes: bool,
}

/// Where a record's delimiter stands: between its parts, before each, or after each.
#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Order {
    #[default]
    Infix,
    Prefix,
    Postfix,
}

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Field {
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) is_attribute: bool,
    /// What is skipped before it.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) offset: u32,
    /// Absent in a delimited record.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) width: Option<u32>,
    /// What a delimited field is padded to.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) min_width: u32,
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) is_right_justified: bool,
    /// Without one, nothing is trimmed, and spaces are written.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) pad: Option<char>,
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) wrap: Option<char>,
    /// It is written in its `wrap` only if it holds a delimiter.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) wraps_if_needed: bool,
    /// Its record may end before it or in it.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) may_be_short: bool,
    /// It is the last of its record, whose delimiter is data in it.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) takes_rest: bool,
    /// It has no element or attribute if it is empty.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) hides_empty: bool,
    /// What is written if the tree lacks it.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) preset: String,
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) conversion: Option<Conversion>,
    /// The ranges of characters that may not be written.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) restricted: Vec<(char, char)>,
    /// What it is written in.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) case: Option<Case>,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Case {
    Upper,
    Lower,
}

impl Part {
    pub(crate) fn new(name: &str, content: Content) -> Self {
        Self { name: name.into(), namespace: String::new(), min: 1, max: 1, content }
    }

    /// A record of whole lines.
    pub(crate) fn lines(name: &str, order: Order, parts: Vec<Self>) -> Self {
        let record = Record {
            delimiter: LINE_BREAK.into(),
            order,
            skips_blank_lines: true,
            ..Record::default()
        };
        Self::new(name, Content::Record(record, parts))
    }

    pub(crate) fn parts(&self) -> &[Self] {
        match &self.content {
            Content::Field(_) => &[],
            Content::Record(_, parts) | Content::Sequence(parts) | Content::Choice(parts) => parts,
        }
    }

    pub(crate) fn parts_mut(&mut self) -> &mut [Self] {
        match &mut self.content {
            Content::Field(_) => &mut [],
            Content::Record(_, parts) | Content::Sequence(parts) | Content::Choice(parts) => parts,
        }
    }

    pub(super) fn record(&self) -> Option<&Record> {
        if let Content::Record(record, _) = &self.content { Some(record) } else { None }
    }

    pub(super) fn field(&self) -> Option<&Field> {
        if let Content::Field(field) = &self.content { Some(field) } else { None }
    }

    /// Whether it, or anything in it, passes the `test`.
    pub(super) fn any(&self, test: &impl Fn(&Self) -> bool) -> bool {
        test(self) || self.parts().iter().any(|it| it.any(test))
    }
}

impl Record {
    pub(super) fn delimiters(&self) -> impl Iterator<Item = &str> {
        [&*self.delimiter, &self.repeater].into_iter().filter(|it| !it.is_empty())
    }
}
