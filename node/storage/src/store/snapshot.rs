//! The snapshot file: all but the archive at one log index, written and read a page at a time.
//!
//! There is at most one. It is replaced only by a file that is complete and synced, and the log is
//! purged only after that.

use std::fs::File;
use std::io::{self, BufReader, Read, Seek, Write};
use std::path::{Path, PathBuf};

use bytes::Bytes;

use super::Store;
use crate::error::{IoContext, Result};
use crate::records::{PAGE_BYTES, Page, Progress, Row};
use crate::{files, frame};

#[derive(Clone)]
pub(crate) struct SnapshotFile(PathBuf);

impl SnapshotFile {
    pub(crate) fn in_folder(folder: &Path) -> Result<SnapshotFile> {
        files::create_folder(folder)?;
        let path = folder.join("state.snapshot");
        files::remove_partial(&path)?;
        Ok(SnapshotFile(path))
    }

    pub(crate) fn path(&self) -> &Path {
        &self.0
    }

    /// Opens the snapshot at its start. The handle stays valid if a newer one replaces it.
    pub(crate) fn open(&self) -> Result<Option<(Progress, File)>> {
        let Some(mut file) = files::if_present(File::open(&self.0)).cannot("open", &self.0)? else {
            return Ok(None);
        };
        let progress = frame::read_checked(&file).reading(&self.0)?;
        file.rewind().cannot("read", &self.0)?;
        Ok(Some((progress, file)))
    }

    /// Visits every row, having checked its page. With no snapshot, the state is the empty one.
    pub(crate) fn read(&self, mut visit: impl FnMut(&Row) -> Result<()>) -> Result<Progress> {
        let Some((_, file)) = self.open()? else { return Ok(Progress::default()) };
        let mut input = BufReader::new(file);
        let progress = frame::read_checked(&mut input).reading(&self.0)?;
        loop {
            let page: Page = frame::read_checked(&mut input).reading(&self.0)?;
            page.rows.iter().try_for_each(&mut visit)?;
            if page.last {
                return Ok(progress);
            }
        }
    }

    /// Saves `store`, which must stay at `progress` meanwhile.
    pub(crate) fn write(&self, store: &Store, progress: &Progress) -> Result<()> {
        files::replace(&self.0, |out| {
            frame::write_checked(&mut *out, progress).cannot("write", &self.0)?;
            write_rows(store, out, &self.0)
        })
    }

    /// Saves another replica's snapshot, unless it is damaged.
    pub(crate) fn receive(&self, input: impl Read) -> Result<()> {
        files::replace(&self.0, |out| copy_checked(input, out).cannot("receive", &self.0))
    }
}

/// Writes all of `store` in pages.
pub(crate) fn write_rows(store: &Store, mut out: impl Write, path: &Path) -> Result<()> {
    let (mut page, mut page_bytes) = (Page::default(), 0);
    store.for_each(|key, value| {
        page_bytes += key.len() + value.len();
        page.rows.push(Row { key: Bytes::copy_from_slice(key), value });
        if page_bytes >= PAGE_BYTES {
            frame::write_checked(&mut out, &page).cannot("write", path)?;
            page.rows.clear();
            page_bytes = 0;
        }
        Ok(())
    })?;
    frame::write_checked(out, &Page { last: true, ..page }).cannot("write", path)
}

fn copy_checked(input: impl Read, mut out: impl Write) -> io::Result<()> {
    let mut input = BufReader::new(input);
    frame::write_checked(&mut out, &frame::read_checked::<Progress>(&mut input)?)?;
    loop {
        let page: Page = frame::read_checked(&mut input)?;
        frame::write_checked(&mut out, &page)?;
        if page.last {
            return Ok(());
        }
    }
}
