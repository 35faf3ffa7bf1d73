//! The text of a document that is too large to hold, a window at a time.

use std::io::{self, Read};

use bytes::Bytes;
use encoding_rs::{Decoder, DecoderResult};

use super::encoding::{Charset, Decoded, advice, without_end_mark};
use super::error::position_after;
use super::{DocumentError, Format};

const CHUNK_BYTES: usize = 256 << 10;

pub(crate) struct TextStream<'a> {
    /// What has been decoded, and not yet consumed.
    pub(super) window: String,
    /// The window reaches the end of the document.
    pub(super) is_last: bool,
    /// With a byte order mark if the document has one.
    pub(crate) charset: Charset,
    input: &'a mut (dyn Read + Send),
    format: Format,
    decoder: Decoder,
    /// Of the window's start.
    position: (u32, u32),
    /// All that has been read is ASCII, which shows nothing of its encoding.
    may_be_utf8: bool,
    /// The most that the window may hold of one item, and of what comes before that.
    limit: usize,
    pub(super) behind: usize,
}

impl<'a> TextStream<'a> {
    pub(crate) fn new(
        format: &Format,
        input: &'a mut (dyn Read + Send),
        limit: usize,
    ) -> Result<Self, DocumentError> {
        let start = chunk(input)?;
        let (charset, mark_length) = Charset::of(format, &start)?;
        let mut stream = Self {
            window: String::new(),
            is_last: false,
            charset: charset.marked(mark_length > 0),
            input,
            format: format.clone(),
            decoder: charset.decoder(),
            position: (1, 1),
            may_be_utf8: mark_length == 0,
            limit,
            behind: 0,
        };
        stream.add(&start[mark_length..], start.len() < CHUNK_BYTES)?;
        Ok(stream)
    }

    /// Reads on. The window grows by at least its own size, so that a parser which has to begin it
    /// again stays linear.
    pub(super) fn fill(&mut self) -> Result<(), DocumentError> {
        let most = self.behind + self.limit + CHUNK_BYTES;
        if self.window.len() > most {
            let limit = self.limit;
            return Err(self.error(
                0,
                format!("what starts here is over the limit of {limit} bytes on a message"),
            ));
        }
        let wanted = (2 * self.window.len()).min(most);
        while !self.is_last && self.window.len() <= wanted {
            let bytes = chunk(self.input)?;
            self.add(&bytes, bytes.len() < CHUNK_BYTES)?;
        }
        Ok(())
    }

    fn add(&mut self, bytes: &[u8], is_last: bool) -> Result<(), DocumentError> {
        if self.may_be_utf8 && !bytes.is_ascii() {
            self.may_be_utf8 = false;
            let lines = &bytes[..bytes.iter().rposition(u8::is_ascii).unwrap_or(0)];
            let lines = Bytes::copy_from_slice(lines);
            if let Ok(decoded) = Decoded::with(self.charset, 0, &lines, "") {
                decoded.check_is_not_utf8(&self.format, &lines)?;
            }
        }
        let room = self.decoder.max_utf8_buffer_length_without_replacement(bytes.len());
        self.window.reserve(room.unwrap_or_default());
        let (result, _) =
            self.decoder.decode_to_string_without_replacement(bytes, &mut self.window, is_last);
        if result != DecoderResult::InputEmpty {
            let (name, advice) = (self.decoder.encoding().name(), advice(&self.format));
            return Err(self.error(
                self.window.len(),
                format!("the bytes here are not valid {name}; {advice}"),
            ));
        }
        if is_last {
            self.window.truncate(without_end_mark(self.window.as_bytes()));
        }
        self.is_last = is_last;
        Ok(())
    }

    pub(super) fn consume(&mut self, length: usize) {
        self.position = self.position_at(length);
        self.window.drain(..length);
    }

    /// Of an offset in the window.
    pub(super) fn position_at(&self, offset: usize) -> (u32, u32) {
        self.shift(position_after(&self.window.as_bytes()[..offset]))
    }

    /// From a position in the window to one in the document.
    pub(super) fn shift(&self, position: (u32, u32)) -> (u32, u32) {
        shift(self.position, position)
    }

    pub(super) fn error(&self, offset: usize, message: impl Into<String>) -> DocumentError {
        DocumentError::new(message).at(self.position_at(offset))
    }
}

/// From a position in a text that is at `start`, to one in the document.
pub(super) fn shift(start: (u32, u32), position: (u32, u32)) -> (u32, u32) {
    match position {
        (1, column) => (start.0, start.1.saturating_add(column - 1)),
        (line, column) => (start.0.saturating_add(line - 1), column),
    }
}

fn chunk(input: &mut dyn Read) -> Result<Vec<u8>, DocumentError> {
    let mut bytes = Vec::with_capacity(CHUNK_BYTES);
    let read = input.take(CHUNK_BYTES as u64).read_to_end(&mut bytes);
    read.map(|_| bytes).map_err(|error| DocumentError::new(format!("cannot read it: {error}")))
}

/// XML that is made piece by piece, for a parser that pulls.
pub(super) struct Pieces<F> {
    /// Gives `None` at the end.
    next: F,
    piece: io::Cursor<Vec<u8>>,
    /// Why it has ended early. A parser would only pass on an `io::Error`.
    pub(super) error: Option<DocumentError>,
}

impl<F: FnMut() -> Result<Option<String>, DocumentError>> Pieces<F> {
    pub(super) fn new(next: F) -> Self {
        Self { next, piece: io::Cursor::default(), error: None }
    }
}

impl<F: FnMut() -> Result<Option<String>, DocumentError>> Read for Pieces<F> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            match self.piece.read(buffer)? {
                0 => match (self.next)() {
                    Ok(Some(piece)) => self.piece = io::Cursor::new(piece.into()),
                    Ok(None) => return Ok(0),
                    Err(error) => return Err(io::Error::other(self.error.insert(error).clone())),
                },
                length => return Ok(length),
            }
        }
    }
}
