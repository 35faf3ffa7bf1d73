//! Cuts a batch that is too large to hold into parts. Each is a small document, with some of the
//! batch's items in the place where they were.

use std::io::{BufReader, Read};

use bytes::Bytes;
use serde::{Deserialize, Serialize};

use super::stream::{Pieces, TextStream};
use super::xml::cut::{Paths, cut};
use super::{DocumentError, Format, Schema, declaration};
use crate::{Limits, Name};

/// Reads a document from its start, as often as is needed.
pub type Open<'a> = &'a (dyn Fn() -> Box<dyn Read + Send> + Sync);

/// What each part of an XML tree has besides its items: the text before them, and after them.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Skeleton {
    before: String,
    after: String,
}

pub(crate) struct Parts<'a> {
    pub(crate) format: &'a Format,
    pub(crate) open: Open<'a>,
    /// Where the items are in a tree, and what else is read of it.
    pub(crate) items: &'a [Name],
    pub(crate) kept: &'a [Vec<Name>],
    pub(crate) limits: &'a Limits,
}

impl Parts<'_> {
    /// A part commits in one transaction. Its size must not change while a file is being published.
    pub(crate) const BYTES: usize = 256 << 10;

    /// The format of the parts of a document, unless it cannot be cut.
    pub(crate) fn format_of(whole: &Format) -> Option<&Format> {
        match whole {
            Format::Xml | Format::Flat(_) => Some(&Format::Xml),
            Format::Csv(_) => Some(whole),
            _ => None,
        }
    }

    /// It reads the whole document.
    pub(crate) fn skeleton(&self) -> Result<Skeleton, DocumentError> {
        if matches!(self.format, Format::Csv(_)) {
            return Ok(Skeleton::default());
        }
        let paths = Paths { items: self.items, kept: self.kept };
        let (mut before, mut after) =
            self.as_xml(|xml| cut(xml, paths, self.limits.message_bytes, &mut |_| Ok(())))?;
        for name in self.items[..self.items.len() - 1].iter().map(|it| crate::value::local_name(it))
        {
            before += &format!("<{name}>");
            after.insert_str(0, &format!("</{name}>"));
        }
        Ok(Skeleton { before, after })
    }

    /// Checks a tree against an XSD.
    pub(crate) fn validate(&self, schema: &Schema) -> Result<(), DocumentError> {
        self.as_xml(|xml| schema.validate_stream(BufReader::new(xml)))
    }

    /// Hands each part to `take`. There is at least one.
    pub(crate) fn each(
        &self,
        skeleton: &Skeleton,
        take: &mut dyn FnMut(Bytes) -> Result<(), DocumentError>,
    ) -> Result<(), DocumentError> {
        if let Format::Csv(dialect) = self.format {
            let mut input = (self.open)();
            let stream = TextStream::new(self.format, &mut input, self.limits.message_bytes)?;
            return dialect.cut(stream, Self::BYTES, &mut |part| take(part.into()));
        }
        let mut items = Vec::new();
        let mut flush = |items: &mut Vec<u8>| {
            take(
                [skeleton.before.as_bytes(), &std::mem::take(items), skeleton.after.as_bytes()]
                    .concat()
                    .into(),
            )
        };
        let mut add = |item: &[u8]| {
            if items.len() + item.len() > Self::BYTES && !items.is_empty() {
                flush(&mut items)?;
            }
            items.extend_from_slice(item);
            Ok(())
        };
        self.as_xml(|xml| {
            cut(xml, Paths { items: self.items, kept: &[] }, self.limits.message_bytes, &mut add)
        })?;
        flush(&mut items)
    }

    /// Has `read` go through the document as XML in UTF-8, with no declaration.
    fn as_xml<T>(
        &self,
        read: impl FnOnce(&mut (dyn Read + Send)) -> Result<T, DocumentError>,
    ) -> Result<T, DocumentError> {
        let mut input = (self.open)();
        let mut stream = TextStream::new(self.format, &mut input, self.limits.message_bytes)?;
        let next: Box<dyn FnMut() -> _ + Send> = match self.format {
            Format::Flat(codec) => Box::new(codec.pieces(stream)),
            _ => {
                stream.consume(declaration::length(stream.window.as_bytes()));
                Box::new(move || {
                    if stream.window.is_empty() {
                        stream.fill()?;
                    }
                    let piece = stream.window.clone();
                    stream.consume(piece.len());
                    Ok(Some(piece).filter(|it| !it.is_empty()))
                })
            }
        };
        let mut pieces = Pieces::new(next);
        read(&mut pieces).map_err(|error| pieces.error.unwrap_or(error))
    }
}
