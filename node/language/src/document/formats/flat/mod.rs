//! The format `flat`: delimited and positional records, read as an XML tree.
//!
//! A [`Layout`] is compiled to a program, which a matcher runs over the text. Writing walks the
//! layout itself.

mod annotations;
mod conversion;
mod delimiters;
mod expectation;
mod field;
pub(crate) mod layout;
mod matcher;
mod program;
mod read;
mod write;

use bytes::Bytes;
use roxmltree::Node;

pub(crate) use self::annotations::Schemas;
pub(crate) use self::conversion::{Conversion, Sign};
use self::layout::Layout;
use self::program::Program;
use self::read::{Place, Reader, read_with_places};
use crate::Value;
use crate::document::codec::{
    Codec, Edit, EncodingRule, FormatInfo, FormatOption, OptionShape, Structure, Target,
    Translation, as_text,
};
use crate::document::encoding::{Decoded, ENCODING};
use crate::document::output::Splice;
use crate::document::stored::{Derived, Stored};
use crate::document::stream::TextStream;
use crate::document::translation;
use crate::document::{DocumentError, Format, Parsed, WriteError, Xml};

pub(super) const INFO: FormatInfo = FormatInfo {
    name: "flat",
    title: "a flat file",
    extension: "txt",
    media_type: "text/plain",
    structure: Structure::Tree,
    signatures: &[],
    options: &[
        FormatOption::new(
            "records",
            OptionShape::Records,
            "the kinds of line of a flat file with no `schema`, in order",
        ),
        FormatOption::new(
            "any_order",
            OptionShape::Flag,
            "its `records` may come in any order, any number of times",
        ),
        FormatOption::new(
            "trimmed",
            OptionShape::Flag,
            "a line of its `records` may lack the spaces at its end, and is otherwise refused",
        ),
        FormatOption::new(
            "line_end",
            OptionShape::Choice(&["crlf", "lf", "none"]),
            "what is written after each of its `records`; by default, crlf",
        ),
        FormatOption::new(
            "header_schema",
            OptionShape::Text,
            "the flat-file schema of what comes before the body",
        ),
        FormatOption::new(
            "trailer_schema",
            OptionShape::Text,
            "the flat-file schema of what comes after the body",
        ),
        FormatOption::new(
            "repeat",
            OptionShape::Flag,
            "a file holds any number of what its `schema` describes",
        ),
        FormatOption::new(
            "extra_delimiters",
            OptionShape::Choice(&["refuse", "keep"]),
            "whether a record's last field may hold its delimiter, as in BizTalk; by default, refuse",
        ),
        super::VALIDATE,
        super::xml::ROOT,
        ENCODING,
    ],
    compile: None,
    load: |stored| Some(FlatCodec::of(Stored::load(stored)?)),
};

#[derive(Debug, PartialEq, Eq, Hash)]
pub struct FlatCodec {
    layout: Stored<Layout>,
    program: Derived<Program>,
}

impl FlatCodec {
    pub(crate) fn format(layout: &Layout) -> Result<Format, String> {
        Stored::new(layout).map(Self::of)
    }

    fn of(layout: Stored<Layout>) -> Format {
        Format::Flat(Self { program: Derived(Program::new(&layout)), layout }.into())
    }

    /// Gives the XML of a large file, piece by piece.
    pub(in crate::document) fn pieces(
        &self,
        mut stream: TextStream<'_>,
    ) -> impl FnMut() -> Result<Option<String>, DocumentError> {
        // The window also holds the records that may yet be read in another way.
        stream.behind = matcher::CHOICE_BYTES_MAX;
        let mut reader = Reader::new(&self.program, 0);
        move || reader.next_piece(&mut stream)
    }

    /// The part of `new` in which it differs from `old`, for the place that it takes there. So an
    /// edit keeps what the layout skips, and what could be spelt in another way.
    fn difference(&self, old: &str, new: &str) -> Option<Splice> {
        let (old_xml, old_places) = read_with_places(&self.program, old).ok()?;
        let (new_xml, new_places) = read_with_places(&self.program, new).ok()?;
        let (plain, _) = write::write(&self.layout, Xml::translated(old_xml).node(0)).ok()?;
        let (_, plain_places) = read_with_places(&self.program, &plain).ok()?;
        let is_same = |(before, after): &(&Place, &Place)| {
            (before.record, before.field, &plain[before.range.clone()])
                == (after.record, after.field, &new[after.range.clone()])
        };
        let head = plain_places.iter().zip(&new_places).take_while(is_same).count();
        let tail = plain_places[head..]
            .iter()
            .rev()
            .zip(new_places[head..].iter().rev())
            .take_while(is_same)
            .count();
        let changed = |places: &[Place], length: usize| {
            let last = places.len().checked_sub(tail)?;
            if plain_places.len() == new_places.len() {
                return Some(if head < last {
                    places.get(head)?.range.start..places[last - 1].range.end
                } else {
                    0..0
                });
            }
            Some(
                places.get(head.checked_sub(1)?)?.range.end
                    ..places.get(last).map_or(length, |it| it.range.start),
            )
        };
        let (range, replacement) =
            (changed(&old_places, old.len())?, new.get(changed(&new_places, new.len())?)?);
        let spliced = [old.get(..range.start)?, replacement, old.get(range.end..)?].concat();
        (read::read(&self.program, &spliced).ok()? == new_xml)
            .then(|| Splice { range, utf8: replacement.into() })
    }
}

impl Codec for FlatCodec {
    fn stored_options(&self) -> String {
        self.layout.json().into()
    }

    fn encoding(&self) -> EncodingRule<'_> {
        EncodingRule::Configured(&self.layout.encoding)
    }

    fn parse(&self, content: Bytes, _nesting: usize) -> Result<Parsed, DocumentError> {
        read::read(&self.program, as_text(&content)).map(|xml| Parsed::Xml(Xml::translated(xml)))
    }

    fn parsed_size(&self, bytes: &[u8]) -> usize {
        // A field of some ten bytes has two nodes and two tags.
        bytes.len() * 24
    }

    fn write(&self, value: &Value, target: &Target<'_>) -> Result<Bytes, WriteError> {
        translation::write(self, value, target)
    }

    fn edit(&self, edit: &Edit<'_>) -> Result<Bytes, WriteError> {
        let new = Decoded::new(edit.document.format(), &translation::edit(self, edit)?)?;
        edit.document.splice(|old| {
            let whole = || Splice { range: 0..old.utf8.len(), utf8: new.utf8.to_vec() };
            Ok(self.difference(old.text(), new.text()).unwrap_or_else(whole))
        })
    }

    fn accepts_anything(&self) -> bool {
        false
    }

    fn claims(&self, _bytes: &[u8]) -> bool {
        true
    }

    fn translation(&self) -> Option<&dyn Translation> {
        Some(self)
    }
}

impl Translation for FlatCodec {
    fn root(&self) -> &str {
        &self.layout.root.name
    }

    fn element_offsets(&self, text: &str) -> Vec<usize> {
        let places = read_with_places(&self.program, text).map(|it| it.1).unwrap_or_default();
        places.iter().filter(|it| it.is_element).map(|it| it.range.start).collect()
    }

    fn write_tree(&self, root: Node<'_, '_>) -> Result<Bytes, WriteError> {
        let (text, written) = write::write(&self.layout, root)?;
        // A value may look like the tag of another record.
        let unreadable = |error| WriteError::Document(format!("it would not read back: {error}"));
        let (_, places) = read_with_places(&self.program, &text).map_err(unreadable)?;
        let read = places.iter().filter_map(|it| Some(&self.program.records[it.record?]));
        let mistaken = written.into_iter().zip(read).find(|(name, it)| it.element.name != *name);
        // Records with no tags may well be told apart only by their reader.
        if let Some((name, found)) = mistaken.filter(|it| !it.1.layout.tag.is_empty()) {
            return Err(WriteError::Document(format!(
                "the record {name} would read back as {}, whose tag it starts with; change its values",
                found.element.name
            )));
        }
        self.program.charset.document(&text)
    }
}
