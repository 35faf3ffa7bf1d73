//! Changes to files and folders that survive a power cut once they return.

use std::fs::{self, File};
use std::io::{self, BufWriter};
use std::path::Path;

use crate::error::{IoContext, Result};

/// Syncs a file, or the names in a folder.
pub(crate) fn sync(path: &Path) -> Result<()> {
    File::open(path).and_then(|file| file.sync_all()).cannot("sync", path)
}

pub(crate) fn sync_tree(path: &Path) -> Result<()> {
    if path.is_dir() {
        for entry in fs::read_dir(path).cannot("list", path)? {
            sync_tree(&entry.cannot("list", path)?.path())?;
        }
    }
    sync(path)
}

pub(crate) fn sync_parent(path: &Path) -> Result<()> {
    path.parent().map_or(Ok(()), sync)
}

/// Creates the folder at an absolute `path`, and those above it.
pub(crate) fn create_folder(path: &Path) -> Result<()> {
    if path.is_dir() {
        return Ok(());
    }
    path.parent().map_or(Ok(()), create_folder)?;
    fs::create_dir_all(path).cannot("create the folder", path)?;
    sync_parent(path)
}

/// Replaces `path` with what `write` produces: a crash leaves the old file or the whole new one.
pub(crate) fn replace(
    path: &Path,
    write: impl FnOnce(&mut BufWriter<File>) -> Result<()>,
) -> Result<()> {
    let partial = path.with_extension("partial");
    let mut out = BufWriter::new(File::create(&partial).cannot("create", &partial)?);
    write(&mut out)?;
    out.into_inner().cannot("write", &partial)?.sync_all().cannot("sync", &partial)?;
    rename(&partial, path)
}

pub(crate) fn rename(from: &Path, to: &Path) -> Result<()> {
    fs::rename(from, to).cannot("replace", to)?;
    sync_parent(to)
}

/// Removes what an interrupted [`replace`] of `path` left behind.
pub(crate) fn remove_partial(path: &Path) -> Result<()> {
    remove(&path.with_extension("partial"))
}

/// Removes a file or a whole folder, if it is there.
pub(crate) fn remove(path: &Path) -> Result<()> {
    let removal = if path.is_dir() { fs::remove_dir_all(path) } else { fs::remove_file(path) };
    match if_present(removal).cannot("remove", path)? {
        Some(()) => sync_parent(path),
        None => Ok(()),
    }
}

pub(crate) fn if_present<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        result => result.map(Some),
    }
}
