//! Reads the log's files at a start, and tells a torn tail from damage.
//!
//! What is written between two syncs can reach the disk in any order. So a bad record counts as a
//! torn tail, which was never acknowledged, unless a record written after a later sync follows it.
//! In that case it is damage, and the files are left as they are.

use std::fs;
use std::path::{Path, PathBuf};

use bytes::Bytes;
use memchr::memmem;

use super::contents::Contents;
use super::segment::{self, Position};
use crate::error::{IoContext, Result, StorageError};

#[derive(Default)]
pub(super) struct Replayed {
    pub contents: Contents,
    /// Ascending.
    pub segments: Vec<u64>,
    /// The newest segment's salt, and where its records end.
    pub tail: Option<(u64, Position)>,
    pub spares: Vec<PathBuf>,
}

pub(super) fn replay(folder: &Path) -> Result<Replayed> {
    let mut log = Replayed::default();
    for entry in fs::read_dir(folder).cannot("list", folder)? {
        let path = entry.cannot("list", folder)?.path();
        log.segments.extend(segment::number(&path));
        log.spares.extend(path.extension().is_some_and(|it| it == "spare").then_some(path));
    }
    log.segments.sort_unstable();
    for number in log.segments.clone() {
        log.read(folder, number)?;
    }
    if !log.contents.is_whole() {
        return Err(StorageError::damaged(folder, "one of its files is missing"));
    }
    Ok(log)
}

impl Replayed {
    fn read(&mut self, folder: &Path, segment: u64) -> Result<()> {
        let path = segment::path(folder, segment);
        let bytes = Bytes::from(fs::read(&path).cannot("read", &path)?);
        let salt = segment::salt(&bytes).unwrap_or_default();
        let record_at = |offset: usize| {
            let rest = bytes.slice(offset..);
            segment::salt(&rest).filter(|it| *it == salt || *it == !salt)?;
            segment::parse(&rest, Position { segment, offset: offset as u64 })
        };
        let damaged = |Position { segment, offset }| {
            let problem = format!("the record at byte {offset} is bad, and it had been synced");
            StorageError::damaged(&segment::path(folder, segment), problem)
        };
        // A file gets its name only once its first record is synced.
        let (first, ..) = record_at(0).ok_or_else(|| damaged(Position { segment, offset: 0 }))?;
        match self.tail {
            Some((_, end)) if end.segment + 1 < segment => self.contents.skip(),
            Some((_, end)) if end.offset != first.previous_bytes => return Err(damaged(end)),
            _ => {}
        }
        let mut offset = 0;
        while let Some((record, _, place)) = record_at(offset) {
            self.contents.add(&record, place);
            offset += place.length;
        }
        let (end, rest) = (Position { segment, offset: offset as u64 }, &bytes[offset..]);
        if memmem::find_iter(rest, &salt.to_le_bytes()).any(|at| record_at(offset + at).is_some()) {
            return Err(damaged(end));
        }
        let is_left = |salt: u64| memmem::find(rest, &salt.to_le_bytes()).is_some();
        if self.segments.last() == Some(&segment) && (is_left(salt) || is_left(!salt)) {
            tracing::warn!(file = %path.display(), at = offset, "cutting off the log's torn tail");
        }
        self.tail = Some((salt, end));
        Ok(())
    }
}
