//! A backup as bytes: a line that names it, and then pieces.
//!
//! A piece is its length in 4 bytes, its protobuf, and the BLAKE3 hash of all bytes before the
//! hash. So no piece is used if it, or any before it, has been changed, moved or left out.

use std::io::{self, BufRead};

use bytes::{Buf, BufMut, Bytes, BytesMut};
use fermata_storage::FORMAT_LEVEL;
use prost::Message;

use crate::peer::piece::Kind;
use crate::peer::{BackupHeader, Piece};

const MAGIC: &[u8] = b"fermata backup\n";
const LENGTH_BYTES: usize = size_of::<u32>();
/// Above a page that ends with the largest message that any node can take.
const PIECE_BYTES_MAX: usize = (1 << 30) + (16 << 20);

#[derive(Default)]
pub(super) struct Encoder(blake3::Hasher);

impl Encoder {
    pub(super) fn encode(&mut self, kind: Kind) -> Bytes {
        let mut bytes = Vec::from(if self.0.count() == 0 { MAGIC } else { b"" });
        let piece = Piece { kind: Some(kind) };
        bytes.put_u32_le(piece.encoded_len() as u32);
        piece.encode(&mut bytes).expect("a vector has room");
        let hash = self.0.update(&bytes).finalize();
        self.0.update(hash.as_bytes());
        bytes.extend(hash.as_bytes());
        bytes.into()
    }
}

#[derive(Default)]
pub(super) struct Decoder {
    pending: BytesMut,
    hasher: blake3::Hasher,
    header: Option<BackupHeader>,
    has_ended: bool,
}

impl Decoder {
    pub(super) fn push(&mut self, bytes: &[u8]) {
        self.pending.extend_from_slice(bytes);
    }

    /// The next piece, with the header, if all of it has been pushed.
    pub(super) fn next(&mut self) -> Result<Option<(BackupHeader, Kind)>, String> {
        let magic = if self.header.is_none() { MAGIC } else { b"" };
        if !magic.starts_with(&self.pending[..magic.len().min(self.pending.len())]) {
            return Err(
                "it is not a backup of Fermata's; if it is compressed, unpack it first".into()
            );
        }
        let start = magic.len() + LENGTH_BYTES;
        let Some(mut length) = self.pending.get(magic.len()..start) else { return Ok(None) };
        let length = length.get_u32_le() as usize;
        let damaged = format!("it is damaged after byte {}; use another copy", self.hasher.count());
        if length > PIECE_BYTES_MAX || self.has_ended {
            return Err(damaged);
        }
        if self.pending.len() < start + length + blake3::OUT_LEN {
            return Ok(None);
        }
        let bytes = self.pending.split_to(start + length).freeze();
        let hash = self.pending.split_to(blake3::OUT_LEN);
        if self.hasher.update(&bytes).finalize() != hash[..] {
            return Err(damaged);
        }
        self.hasher.update(&hash);
        let kind = Piece::decode(bytes.slice(start..)).ok().and_then(|piece| piece.kind);
        match (&kind, &self.header) {
            (Some(Kind::Header(header)), None) if header.format_level > FORMAT_LEVEL => {
                return Err(format!(
                    "it has format level {}, but this release reads only up to level \
                     {FORMAT_LEVEL}; run a newer release",
                    header.format_level
                ));
            }
            (Some(Kind::Header(header)), None) => self.header = Some(*header),
            (Some(Kind::Rows(rows)), Some(header)) if rows.partition < header.partitions => {}
            (Some(Kind::End(_)), Some(_)) => self.has_ended = true,
            _ => return Err(damaged),
        }
        Ok(self.header.zip(kind))
    }

    /// Nothing more will be pushed.
    pub(super) fn finish(&self) -> Result<BackupHeader, String> {
        let whole = self.header.filter(|_| self.has_ended && self.pending.is_empty());
        let read = self.hasher.count();
        whole.ok_or_else(|| {
            format!("it is cut short or damaged after byte {read}; use another copy")
        })
    }
}

/// Reads a backup through, and says when it was taken and how many partitions it has.
pub fn check_backup(mut backup: impl BufRead) -> io::Result<(jiff::Timestamp, u32)> {
    let mut decoder = Decoder::default();
    while let bytes @ [_, ..] = backup.fill_buf()? {
        decoder.push(bytes);
        let length = bytes.len();
        backup.consume(length);
        while decoder.next().map_err(io::Error::other)?.is_some() {}
    }
    let header = decoder.finish().map_err(io::Error::other)?;
    Ok((jiff::Timestamp::from_second(header.taken_at).unwrap_or_default(), header.partitions))
}
