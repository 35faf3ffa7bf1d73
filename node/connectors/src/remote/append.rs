//! `exists: append` on a server.
//!
//! As for a local file, the staged file is renamed to a journal beside a note of where it goes, and
//! whoever comes next finishes that journal first. The caller keeps deliveries from overlapping.

use std::path::Path;

use super::files::{FileError, Files, join, parent};
use crate::file::append::missing;
use crate::file::staging::recalled;
use crate::own_files::WORK_PREFIX;

/// An offset, and the path of a work file.
const NOTE_BYTES_MAX: u64 = 8 << 10;

/// The paths of a file's journal and note.
fn work_files(path: &str) -> [String; 2] {
    let hash = blake3::hash(path.as_bytes()).to_hex();
    ["next", "note"]
        .map(|kind| join(parent(path), &format!("{WORK_PREFIX}append-{}.{kind}", &hash[..16])))
}

/// Where a journal is put when nobody can tell whether it has been appended.
pub(super) fn doubtful(work: &str) -> String {
    recalled(Path::new(work)).display().to_string()
}

/// Makes a staged file the journal of the file at `path`, which has `size` bytes.
pub(super) async fn begin(
    files: &mut dyn Files,
    work: &str,
    path: &str,
    size: u64,
) -> Result<(), FileError> {
    let [journal, note] = work_files(path);
    files.write(&note, format!("{size} {work}").as_bytes()).await?;
    files.rename(work, &journal).await
}

/// Writes what the file lacks of its journal, if it has one.
pub(super) async fn finish(files: &mut dyn Files, path: &str) -> Result<(), FileError> {
    let [journal, note] = work_files(path);
    let Some(stamp) = files.stamp(&journal).await? else { return Ok(()) };
    let noted = String::from_utf8_lossy(&files.read(&note, 0, NOTE_BYTES_MAX).await?).into_owned();
    let parsed =
        noted.split_once(' ').and_then(|(offset, work)| Some((offset.parse::<u64>().ok()?, work)));
    let damaged = || {
        FileError::new(
            false,
            ("read", &note),
            "it is damaged; append the .next file by hand, and remove both",
        )
    };
    let (offset, work) = parsed.ok_or_else(damaged)?;
    match files.stamp(path).await?.map(|it| it.size).filter(|size| *size >= offset) {
        // A reader has taken the file, with or without these bytes.
        None => files.replace(&journal, &doubtful(work)).await?,
        Some(size) => {
            let bytes = files.read(&journal, 0, stamp.size).await?;
            let tail = if size > offset {
                files.read(path, offset, size - offset).await?
            } else {
                Vec::new()
            };
            if let Some(missing) = missing(&bytes, &tail) {
                files.append(path, size, missing).await?;
            }
            files.remove(&journal).await?;
        }
    }
    files.remove(&note).await
}

/// Finishes what an earlier attempt has begun, and returns whether nobody can tell if it has arrived.
pub(super) async fn is_in_doubt(
    files: &mut dyn Files,
    work: &str,
    path: &str,
) -> Result<bool, FileError> {
    finish(files, path).await?;
    Ok(files.stamp(&doubtful(work)).await?.is_some())
}
