//! All of a partition's rows at one point in time, for a backup to read while writes go on.

use std::fs::File;
use std::io::{BufReader, Read};
use std::path::PathBuf;

use bytes::Bytes;

use crate::error::{IoContext, StorageError};
use crate::frame;
use crate::records::Page;

/// It keeps the archive's files of that moment, and a copy of the other rows, until it is dropped.
pub struct ConsistentSnapshot {
    /// What is left to read, last first. Each is in pages.
    parts: Vec<Box<dyn Read + Send>>,
    path: PathBuf,
}

impl ConsistentSnapshot {
    pub(super) fn new(archive: impl Read + Send + 'static, store: File, path: PathBuf) -> Self {
        Self { parts: vec![Box::new(BufReader::new(store)), Box::new(archive)], path }
    }

    /// The next rows, in no particular order, or `None` after the last. It blocks.
    pub fn next_page(&mut self) -> Result<Option<Vec<(Bytes, Bytes)>>, StorageError> {
        let Some(part) = self.parts.last_mut() else { return Ok(None) };
        let Page { rows, last } = frame::read_checked(part).reading(&self.path)?;
        self.parts.pop_if(|_| last);
        Ok(Some(rows.into_iter().map(|row| (row.key, row.value)).collect()))
    }
}
