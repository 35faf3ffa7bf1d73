//! The format `xml`. The tree that it parses into is `document::xml`, which any format may use.

use bytes::Bytes;

use crate::Value;
use crate::document::codec::{
    Codec, Edit, EncodingRule, FormatInfo, FormatOption, OptionShape, Structure, Target, count,
};
use crate::document::{DocumentError, Format, Parsed, WriteError, Xml, xml};

pub(super) const INFO: FormatInfo = FormatInfo {
    name: "xml",
    title: "XML",
    extension: "xml",
    media_type: "application/xml",
    structure: Structure::Tree,
    signatures: &["<"],
    // These tell types apart and do not change how a body is read, so the message type keeps them.
    options: &[
        ROOT,
        root_option("namespace", "the namespace URI of an XML body's root element"),
        FormatOption::new(
            "qualified",
            OptionShape::Flag,
            "false to write the elements inside the root in no namespace",
        ),
        FormatOption::new(
            "doctype",
            OptionShape::Texts,
            "the DTD's URL for a DOCTYPE to write, or its public id and its URL",
        ),
        super::VALIDATE,
    ],
    compile: Some(|_| Format::Xml),
    load: |_| Some(Format::Xml),
};

pub(super) const ROOT: FormatOption = root_option("root", "the local name of the root element");

const fn root_option(name: &'static str, help: &'static str) -> FormatOption {
    let elsewhere = "tell other types apart with `when`";
    FormatOption { name, shape: OptionShape::Text, help, elsewhere }
}

pub(super) struct XmlCodec;

impl Codec for XmlCodec {
    fn stored_options(&self) -> String {
        String::new()
    }

    fn encoding(&self) -> EncodingRule<'_> {
        EncodingRule::Declared
    }

    fn parse(&self, content: Bytes, nesting: usize) -> Result<Parsed, DocumentError> {
        Xml::parse(content, nesting).map(Parsed::Xml)
    }

    fn parsed_size(&self, bytes: &[u8]) -> usize {
        // A tag stands for at most two nodes: its element, and the text after it.
        count(bytes, b"<=") * 112
    }

    fn write(&self, value: &Value, target: &Target<'_>) -> Result<Bytes, WriteError> {
        xml::build(value, target).map(Bytes::from)
    }

    fn edit(&self, edit: &Edit<'_>) -> Result<Bytes, WriteError> {
        edit.document.splice(|decoded| xml::edit(edit, decoded.charset))
    }

    fn accepts_anything(&self) -> bool {
        false
    }

    fn claims(&self, _bytes: &[u8]) -> bool {
        true
    }
}
