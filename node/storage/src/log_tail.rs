//! Cuts off the end of the log that a crash left unfinished.
//!
//! Records are synced in order, so bytes that no whole record follows were never acknowledged.
//! Bad bytes that one does follow are damage, and the files are then left as they are. raft-log's
//! own repair refuses a tail of garbage, and takes a damaged length for the end of the log.

use std::fs::{self, File};
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use raft_log::RaftLogRecord;
use raft_log::chunked_wal::Config;
use raft_log::codeq::Decode;

use crate::error::{IoContext, Result, StorageError};
use crate::files;
use crate::log::Format;

/// `established` says that this log was once opened, so that it cannot rightly be empty.
pub(crate) fn repair(folder: &Path, established: bool) -> Result<()> {
    // The next chunk is created before the last is synced, so unfinished ones can follow the tear.
    let mut unfinished = Vec::new();
    let mut newest = None;
    for path in chunks_newest_first(folder)? {
        let bytes = fs::read(&path).cannot("read", &path)?;
        match whole_records(&bytes, &path)? {
            0 => unfinished.push(path),
            whole => {
                newest = Some((path, whole, bytes.len() - whole));
                break;
            }
        }
    }
    if established && newest.is_none() {
        return Err(StorageError::damaged(folder, "the log is missing, or none of it can be read"));
    }
    for path in unfinished {
        tracing::warn!(chunk = %path.display(), "removing a log chunk that a crash left unfinished");
        files::remove(&path)?;
    }
    if let Some((path, whole, torn @ 1..)) = newest {
        tracing::warn!(chunk = %path.display(), bytes = torn, "cutting off the log's torn tail");
        let file = File::options().write(true).open(&path).cannot("open", &path)?;
        file.set_len(whole as u64).and_then(|()| file.sync_all()).cannot("shorten", &path)?;
    }
    Ok(())
}

fn chunks_newest_first(folder: &Path) -> Result<Vec<PathBuf>> {
    let mut chunks = Vec::new();
    for entry in fs::read_dir(folder).cannot("list", folder)? {
        let entry = entry.cannot("list", folder)?;
        if let Ok(offset) = Config::parse_chunk_file_name(&entry.file_name().to_string_lossy()) {
            chunks.push((offset, entry.path()));
        }
    }
    chunks.sort();
    Ok(chunks.into_iter().rev().map(|(_, path)| path).collect())
}

/// The length of the whole records that a chunk begins with, if all that follows is a torn tail.
fn whole_records(chunk: &[u8], path: &Path) -> Result<usize> {
    let mut rest = chunk;
    loop {
        let start = chunk.len() - rest.len();
        match RaftLogRecord::<Format>::decode(&mut rest) {
            Ok(_) => {}
            // Lengths are checksummed, so the file really ends within this record. What looks like
            // a record inside it is only a user's data.
            Err(error) if error.kind() == ErrorKind::UnexpectedEof => return Ok(start),
            Err(_) if (start + 1..chunk.len()).any(|at| starts_with_record(&chunk[at..])) => {
                let problem = format!("the record at byte {start} is bad, and good ones follow it");
                return Err(StorageError::damaged(path, problem));
            }
            Err(_) => return Ok(start),
        }
    }
}

fn starts_with_record(bytes: &[u8]) -> bool {
    // A record opens with its kind, a small big-endian number, and is never all zeros.
    bytes.starts_with(&[0; 3])
        && !bytes.starts_with(&[0; 12])
        && RaftLogRecord::<Format>::decode(bytes).is_ok()
}
