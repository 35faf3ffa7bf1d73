//! One file of the log, and the layout of its records.
//!
//! ```text
//! salt (8 bytes) │ length (4) │ checksum (4) │ a `LogRecord`, behind its length │ an entry's payload
//! ```
//!
//! A file is written over zeros, or over an earlier segment. Each segment therefore draws a salt,
//! which tells its records from whatever follows them. A record that is the first after a sync has
//! the salt itself, and the others its complement. The checksum covers the record's position too.

use std::fs::File;
use std::io::{self, BufWriter, Seek, SeekFrom, Write};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use bytes::Bytes;
use prost::Message;

use crate::records::{LogId, LogRecord};

const HEADER_BYTES: usize = 16;
const BUFFER_BYTES: usize = 256 << 10;

#[derive(Clone, Copy)]
pub(super) struct Position {
    pub segment: u64,
    pub offset: u64,
}

/// Where a whole record is.
#[derive(Clone, Copy)]
pub(super) struct Place {
    pub start: Position,
    pub length: usize,
}

pub(super) fn path(folder: &Path, segment: u64) -> PathBuf {
    folder.join(format!("{segment:020}.wal"))
}

pub(super) fn number(path: &Path) -> Option<u64> {
    path.file_name()?.to_str()?.strip_suffix(".wal")?.parse().ok()
}

/// The salt that `bytes` start with.
pub(super) fn salt(bytes: &[u8]) -> Option<u64> {
    bytes.first_chunk().map(|salt| u64::from_le_bytes(*salt))
}

fn checksum(at: Position, salt: u64, body: [&[u8]; 2]) -> [u8; 4] {
    let mut hasher = crc32fast::Hasher::new();
    hasher.update([at.segment, at.offset, salt].map(u64::to_le_bytes).as_flattened());
    body.iter().for_each(|part| hasher.update(part));
    hasher.finalize().to_le_bytes()
}

/// The record that `bytes` start with, if that is whole, with its payload and its place.
pub(super) fn parse(bytes: &Bytes, start: Position) -> Option<(LogRecord, Bytes, Place)> {
    let length = HEADER_BYTES + u32::from_le_bytes(*bytes.get(8..)?.first_chunk()?) as usize;
    let body = bytes.get(HEADER_BYTES..length)?;
    if checksum(start, salt(bytes)?, [body, &[]]) != bytes[12..HEADER_BYTES] {
        return None;
    }
    let mut payload = bytes.slice(HEADER_BYTES..length);
    let record = LogRecord::decode_length_delimited(&mut payload).ok()?;
    Some((record, payload, Place { start, length }))
}

/// The entry at a place.
pub(super) fn read(path: &Path, place: Place) -> io::Result<(LogId, Bytes)> {
    let mut bytes = vec![0; place.length];
    File::open(path)?.read_exact_at(&mut bytes, place.start.offset)?;
    let bad = || format!("the record at byte {} is bad", place.start.offset);
    parse(&bytes.into(), place.start)
        .and_then(|(record, payload, _)| Some((record.entry?, payload)))
        .ok_or_else(|| io::Error::new(io::ErrorKind::InvalidData, bad()))
}

/// The segment that is being written.
pub(super) struct Segment {
    file: BufWriter<File>,
    file_bytes: u64,
    salt: u64,
    end: Position,
    is_synced: bool,
}

impl Segment {
    /// Resumes writing at `end`. It must be synced before anything is written after earlier
    /// records.
    pub(super) fn at(mut file: File, salt: u64, end: Position) -> io::Result<Self> {
        let file_bytes = file.metadata()?.len();
        file.seek(SeekFrom::Start(end.offset))?;
        let file = BufWriter::with_capacity(BUFFER_BYTES, file);
        Ok(Self { file, file_bytes, salt, end, is_synced: true })
    }

    pub(super) fn end(&self) -> Position {
        self.end
    }

    pub(super) fn write(&mut self, record: &LogRecord, payload: &[u8]) -> io::Result<Place> {
        let salt = if std::mem::take(&mut self.is_synced) { self.salt } else { !self.salt };
        let (start, record) = (self.end, record.encode_length_delimited_to_vec());
        let length = u32::try_from(record.len() + payload.len())
            .map_err(|_| io::Error::other("a record is larger than 4 GiB"))?;
        let checksum = checksum(start, salt, [&record, payload]);
        for part in [&salt.to_le_bytes()[..], &length.to_le_bytes(), &checksum, &record, payload] {
            self.file.write_all(part)?;
        }
        let length = HEADER_BYTES + length as usize;
        self.end.offset += length as u64;
        Ok(Place { start, length })
    }

    /// If the file has had to grow, it grows by `ahead` more, so the next syncs change no metadata.
    pub(super) fn sync(&mut self, ahead: u64) -> io::Result<()> {
        self.file.flush()?;
        if self.end.offset > self.file_bytes {
            self.file.get_ref().write_all_at(&vec![0; ahead as usize], self.end.offset)?;
            self.file_bytes = self.end.offset + ahead;
        }
        self.file.get_ref().sync_data()?;
        self.is_synced = true;
        Ok(())
    }

    /// Removes all that lies beyond the records.
    pub(super) fn trim(&mut self) -> io::Result<()> {
        self.file_bytes = self.end.offset;
        self.file.get_ref().set_len(self.file_bytes)
    }
}
