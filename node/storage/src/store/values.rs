//! The store's larger values, in append-only files beside sled, which keeps only where they are.
//!
//! sled rewrites all 16 rows of a page together, and keeps thousands of pages in memory whatever
//! its cache size. With documents in them, those pages took more memory than the state had bytes.
//!
//! A value is written before the cell that points to it, and a file is removed only when no cell
//! points into it and no reader still holds such a cell.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use bytes::Bytes;
use parking_lot::{Mutex, RwLock, RwLockReadGuard};

use crate::error::{IoContext, Result, StorageError};
use crate::files;
use crate::records::{Cell, Place};

/// A value up to this size stays in its cell.
const INLINE_BYTES_MAX: usize = 128;
const FILE_PREFIX: &str = "values.";

pub(crate) struct Values {
    folder: PathBuf,
    files: RwLock<BTreeMap<u64, File>>,
    tail: Mutex<Tail>,
}

/// Where the next value goes.
#[derive(Default)]
struct Tail {
    file: u64,
    offset: u64,
}

/// Keeps the files from being removed. Take it before reading the cells that it will resolve.
pub(crate) struct Reader<'a> {
    folder: &'a Path,
    files: RwLockReadGuard<'a, BTreeMap<u64, File>>,
}

impl Values {
    pub(crate) fn open(folder: &Path) -> Result<Values> {
        let values =
            Values { folder: folder.to_owned(), files: RwLock::default(), tail: Mutex::default() };
        let mut numbers = Vec::new();
        for entry in fs::read_dir(folder).cannot("list", folder)? {
            let name = entry.cannot("list", folder)?.file_name();
            let number = name.to_str().and_then(|name| name.strip_prefix(FILE_PREFIX));
            numbers.extend(number.and_then(|number| number.parse::<u64>().ok()));
        }
        numbers.sort_unstable();
        if numbers.is_empty() {
            numbers.push(0);
        }
        numbers.into_iter().try_for_each(|number| values.continue_in(number))?;
        Ok(values)
    }

    fn path(&self, number: u64) -> PathBuf {
        self.folder.join(format!("{FILE_PREFIX}{number}"))
    }

    fn continue_in(&self, number: u64) -> Result<()> {
        let path = self.path(number);
        let file = File::options().read(true).write(true).create(true).truncate(false).open(&path);
        let file = file.cannot("open", &path)?;
        let offset = file.metadata().cannot("open", &path)?.len();
        self.files.write().insert(number, file);
        *self.tail.lock() = Tail { file: number, offset };
        Ok(())
    }

    pub(crate) fn reader(&self) -> Reader<'_> {
        Reader { folder: &self.folder, files: self.files.read() }
    }

    /// Stores `value`, and returns the cell that stands for it.
    pub(crate) fn write(&self, value: &[u8]) -> Result<Cell> {
        let checksum = crc32fast::hash(value);
        if value.len() <= INLINE_BYTES_MAX {
            return Ok(Cell { checksum, inline: Bytes::copy_from_slice(value), place: None });
        }
        let tail = &mut *self.tail.lock();
        let place = Place { file: tail.file, offset: tail.offset, length: value.len() as u64 };
        self.files.read()[&tail.file]
            .write_all_at(value, tail.offset)
            .cannot("write", &self.folder)?;
        tail.offset += place.length;
        Ok(Cell { checksum, inline: Bytes::new(), place: Some(place) })
    }

    /// The size of the newest file, dead values included.
    pub(crate) fn bytes(&self) -> u64 {
        self.tail.lock().offset
    }

    /// Starts a new file, has `rewrite` write every live value again, and removes the older files.
    pub(crate) fn compact(&self, rewrite: impl FnOnce() -> Result<()>) -> Result<()> {
        let newest = self.tail.lock().file + 1;
        self.continue_in(newest)?;
        rewrite()?;
        let older = Vec::from_iter(self.files.write().extract_if(..newest, |_, _| true));
        older.into_iter().try_for_each(|(number, _)| files::remove(&self.path(number)))
    }
}

impl Reader<'_> {
    pub(crate) fn read(&self, cell: Cell) -> Result<Bytes> {
        let damaged = |problem| StorageError::damaged(self.folder, problem);
        let Some(place) = cell.place else { return Ok(cell.inline) };
        let file = self.files.get(&place.file).ok_or_else(|| damaged("a file is missing"))?;
        let mut value = vec![0; place.length as usize];
        file.read_exact_at(&mut value, place.offset).reading(self.folder)?;
        if crc32fast::hash(&value) != cell.checksum {
            return Err(damaged("a value does not match its checksum"));
        }
        Ok(value.into())
    }
}

impl Cell {
    pub(crate) fn value_bytes(&self) -> u64 {
        self.place.map_or(self.inline.len() as u64, |place| place.length)
    }
}
