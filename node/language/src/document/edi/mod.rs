//! X12 and EDIFACT, which share their syntax but for its names and separators.
//!
//! Invariant: a message's body is a whole interchange that holds one set, or a set with no envelope.
//! So it names its own separators, and needs nothing from the file that it came in.

pub(crate) mod acknowledge;
mod builder;
pub(crate) mod cut;
pub(crate) mod envelope;
mod guide;
mod guided;
pub(crate) mod header;
pub(crate) mod nesting;
mod numbered;
mod problem;
mod read;
mod scan;
pub(crate) mod syntax;
pub(crate) mod verdict;
mod write;

use std::sync::OnceLock;

use bytes::Bytes;
use roxmltree::Node;
use serde::{Deserialize, Serialize};

pub(crate) use self::guide::Guide;
use self::header::Header;
use self::nesting::{Nesting, Role};
use self::problem::Problem;
use self::syntax::{Level, Segment, Separators, Standard, encoding_of};
use self::verdict::Verdict;
use super::codec::{Codec, Edit, EncodingRule, Target, Translation, as_text};
use super::encoding::{Charset, Decoded};
use super::output::Splice;
use super::stored::{Derived, Stored};
use super::translation;
use super::{Document, DocumentError, Format, Parsed, WriteError, Xml, excerpt};
use crate::{Map, Value};

/// A type's options. They are [stored](super::stored) with each message.
#[derive(Serialize, Deserialize)]
pub(crate) struct Options {
    pub(crate) standard: Standard,
    /// Such as `810` or `INVOIC`. Empty for any.
    pub(crate) kind: String,
    /// What is written, if the tree does not say.
    pub(crate) version: String,
    /// A document's version must also start with it.
    pub(crate) expects_version: bool,
    /// Absent: the one that EDIFACT names, or else UTF-8.
    pub(crate) encoding: Option<String>,
    /// Of a set with no envelope.
    pub(crate) separators: Separators,
    /// Each with its members, of which the first is the tag that begins it.
    pub(crate) loops: Vec<(String, Vec<String>)>,
    /// The elements that are read as composites even if they have just one component.
    pub(crate) composites: Vec<String>,
    pub(crate) guide: Option<Guide>,
    pub(crate) validates: bool,
}

impl Options {
    pub(crate) fn new(standard: Standard) -> Self {
        let (kind, version, loops, composites) = Default::default();
        let separators = standard.separators();
        Self {
            standard,
            kind,
            version,
            expects_version: false,
            encoding: None,
            separators,
            loops,
            composites,
            guide: None,
            validates: true,
        }
    }

    /// Whether the set that starts with this segment is of the type.
    pub(crate) fn expect(&self, header: &Header, first: &Segment) -> Result<(), String> {
        let (noun, kind) = (self.standard.noun(Level::Set), header.kind(first));
        if !self.kind.is_empty() && !self.kind.eq_ignore_ascii_case(kind) {
            return Err(format!("the {noun} is {}, not {}", excerpt(kind), self.kind));
        }
        match self.expects_version.then(|| header.version(first)) {
            Some(version)
                if !version.is_empty()
                    && !version.to_ascii_uppercase().starts_with(&self.version) =>
            {
                Err(format!("the {noun} is of version {}, not {}", excerpt(&version), self.version))
            }
            _ => Ok(()),
        }
    }
}

impl Standard {
    /// Of a set that has no schema.
    fn root_name(self, kind: &str) -> String {
        let start = if self == Self::X12 { "X12_" } else { "EDIFACT_" };
        start.chars().chain(kind.chars().filter(char::is_ascii_alphanumeric).take(16)).collect()
    }
}

#[derive(Debug, PartialEq, Eq, Hash)]
pub struct EdiCodec {
    pub(crate) options: Stored<Options>,
    root: String,
    /// The format of the acknowledgements that answer it.
    plain: Derived<OnceLock<Format>>,
    bytewise: Derived<OnceLock<Format>>,
}

impl EdiCodec {
    pub(crate) fn format(options: &Options) -> Result<Format, String> {
        Stored::new(options).map(Self::of)
    }

    pub(super) fn of(options: Stored<Options>) -> Format {
        let root = match &options.guide {
            Some(guide) => guide::local(&guide.root.name).into(),
            None => options.standard.root_name(&options.kind),
        };
        let format = if options.standard == Standard::X12 { Format::X12 } else { Format::Edifact };
        format(
            Self { options, root, plain: Derived::default(), bytewise: Derived::default() }.into(),
        )
    }

    /// Takes any set, in the same encoding.
    pub(crate) fn plain(&self) -> &Format {
        self.plain.get_or_init(|| self.plain_in(self.options.encoding.clone()))
    }

    /// The same, in an encoding that has a character for every byte.
    pub(crate) fn bytewise(&self) -> &Format {
        self.bytewise.get_or_init(|| self.plain_in(Some("windows-1252".into())))
    }

    fn plain_in(&self, encoding: Option<String>) -> Format {
        let options = Options { encoding, ..Options::new(self.options.standard) };
        Self::format(&options).expect("it has no guide to nest")
    }

    fn nesting(&self) -> Nesting {
        Nesting::new(self.options.standard, self.options.separators)
    }

    /// The envelope that a text starts with, and the first segment of its first set.
    fn opening(&self, text: &str) -> Option<(Header, Option<Segment>)> {
        let (mut nesting, mut at) = (self.nesting(), 0);
        loop {
            let step = nesting.next(text, &mut at, true).ok()??;
            let first = match (step.role, step.segment) {
                (Role::Header(Level::Set) | Role::Receipt, Some(it)) => {
                    Some(Segment::parse(&it.text, nesting.separators()))
                }
                (Role::Advice | Role::Header(_), _) => continue,
                _ => None,
            };
            return Some((std::sync::Arc::unwrap_or_clone(nesting.header), first));
        }
    }

    /// The segments of the sets of a text that has been checked.
    fn set_segments(&self, text: &str) -> impl Iterator<Item = (Role, Segment)> {
        let (mut nesting, mut at) = (self.nesting(), 0);
        std::iter::from_fn(move || {
            loop {
                let step = nesting.next(text, &mut at, true).ok()??;
                if let (
                    Role::Header(Level::Set)
                    | Role::Data
                    | Role::Trailer(Level::Set)
                    | Role::Receipt,
                    Some(it),
                ) = (step.role, step.segment)
                {
                    return Some((step.role, Segment::parse(&it.text, nesting.separators())));
                }
            }
        })
    }

    /// What is wrong with a segment of a text, if that is why it cannot be read.
    pub(crate) fn problem(&self, text: &str) -> Option<Box<Problem>> {
        read::read(self, text, None).err()?.problem
    }

    fn charset_for(&self, text: &str) -> Charset {
        Charset::configured(
            self.declared_encoding(text.as_bytes())
                .or(self.options.encoding.as_deref())
                .unwrap_or("utf-8"),
        )
    }

    pub(crate) fn encode(&self, text: &str) -> Result<Bytes, WriteError> {
        self.charset_for(text).document(text)
    }

    /// `text` with the line ends of `model`.
    fn with_line_ends(&self, text: &str, model: &str) -> String {
        let Some((header, _)) = self.opening(model) else { return text.into() };
        let (mut nesting, mut at, mut ended) = (self.nesting(), 0, String::new());
        while let Ok(Some(step)) = nesting.next(text, &mut at, true) {
            ended.extend(step.segment.map(|it| &text[it.start..it.end]));
            header.end_line(&mut ended);
        }
        ended
    }
}

impl Format {
    pub(crate) fn edi(&self) -> Option<&EdiCodec> {
        if let Self::X12(codec) | Self::Edifact(codec) = self { Some(codec) } else { None }
    }

    /// Such as `810`, if it is the format of one kind of X12 or EDIFACT.
    pub fn edi_kind(&self) -> Option<&str> {
        self.edi().map(|it| &*it.options.kind)
    }
}

impl Document {
    /// What the envelope of its first set says. Empty unless it is EDI.
    pub fn envelope_properties(&self) -> Map {
        let opening = self.format().edi().and_then(|it| it.opening(self.decoded().ok()?.text()));
        opening.map(|(header, first)| header.properties(first.as_ref())).unwrap_or_default()
    }

    /// What it says of sets that were sent, if it is an acknowledgement.
    pub fn verdict(&self) -> Option<Verdict> {
        let (codec, decoded) = (self.format().edi()?, self.decoded().ok()?);
        Verdict::read(
            &codec.opening(decoded.text())?.0,
            codec.set_segments(decoded.text()).map(|it| it.1),
        )
    }

    pub(crate) fn has_several_sets(&self) -> bool {
        self.format().edi().is_some()
            && self
                .xml_form()
                .is_some_and(|it| it.starts_with(format!("<{}>", read::SETS).as_bytes()))
    }
}

impl Codec for EdiCodec {
    fn stored_options(&self) -> String {
        self.options.json().into()
    }

    fn encoding(&self) -> EncodingRule<'_> {
        EncodingRule::Configured(self.options.encoding.as_deref().unwrap_or("utf-8"))
    }

    fn declared_encoding(&self, bytes: &[u8]) -> Option<&'static str> {
        if self.options.standard == Standard::X12 || self.options.encoding.is_some() {
            return None;
        }
        let start =
            Vec::from_iter(bytes.iter().copied().filter(|it| !b"\r\n".contains(it)).take(64));
        encoding_of(start.get(memchr::memmem::find(&start, b"UNB")? + 4..)?)
    }

    fn parse(&self, content: Bytes, _nesting: usize) -> Result<Parsed, DocumentError> {
        match read::read(self, as_text(&content), None) {
            Ok(out) => Ok(Parsed::Xml(Xml::translated(out.xml.text))),
            Err(failure) => Err(DocumentError::after(&content[..failure.offset], failure.message)),
        }
    }

    fn parsed_size(&self, bytes: &[u8]) -> usize {
        // An element of some six bytes has two nodes and two tags.
        bytes.len() * 32
    }

    fn write(&self, value: &Value, target: &Target<'_>) -> Result<Bytes, WriteError> {
        translation::write(self, value, target)
    }

    fn edit(&self, edit: &Edit<'_>) -> Result<Bytes, WriteError> {
        let new = Decoded::new(edit.document.format(), &translation::edit(self, edit)?)?;
        edit.document.splice(|old| {
            let text = self.with_line_ends(new.text(), old.text());
            old.charset.check(&text)?;
            Ok(Splice { range: 0..old.text().trim_end().len(), utf8: text.trim_end().into() })
        })
    }

    fn accepts_anything(&self) -> bool {
        false
    }

    fn claims(&self, bytes: &[u8]) -> bool {
        self.opening(&String::from_utf8_lossy(&bytes[..bytes.len().min(1 << 10)])).is_some()
    }

    fn translation(&self) -> Option<&dyn Translation> {
        Some(self)
    }
}

impl Translation for EdiCodec {
    fn root(&self) -> &str {
        &self.root
    }

    fn element_offsets(&self, text: &str) -> Vec<usize> {
        read::read(self, text, Some(Vec::new())).ok().and_then(|it| it.offsets).unwrap_or_default()
    }

    fn write_tree(&self, root: Node<'_, '_>) -> Result<Bytes, WriteError> {
        self.encode(&write::write(self, root)?)
    }
}
