//! A claim: files that a receive port has moved into a work folder, to publish them together.
//!
//! The folder's name is never used again, and the engine remembers that it has been published. It
//! is synced before the commit and removed after it, so a file is published exactly once.
//!
//! It is filled under another name, and sealed by a rename. So a node that has lost its lease
//! cannot add a file to a claim that the next has already read.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, ErrorKind, Read};
use std::path::{Path, PathBuf};

use bytesize::ByteSize;
use fermata_engine::PortId;

use super::inbox::Found;
use super::{Cannot, WORK_PREFIX, sync_folder};
use crate::peer::take_files;

const UNSEALED: &str = ".open";

/// A claim is one command, so these bound how long it holds up the partition.
const FILES_MAX: usize = 256;
const BYTES_MAX: u64 = 4 << 20;

/// What the names of a port's claims start with. Several ports may share a folder.
pub(super) fn prefix(port: &PortId) -> String {
    format!("{WORK_PREFIX}{}-", &blake3::hash(port.to_string().as_bytes()).to_hex()[..16])
}

/// Splits off the first files, as many as go into one claim.
pub(super) fn next_group(files: &[Found]) -> (&[Found], &[Found]) {
    let mut bytes = 0;
    let fits = |file: &&Found| {
        bytes += file.size;
        bytes <= BYTES_MAX
    };
    files.split_at(files.iter().take(FILES_MAX).take_while(fits).count().max(1))
}

pub(super) struct Claim {
    pub(super) name: String,
    inbox: PathBuf,
    /// The files that have been read, and so go after the commit.
    read: Vec<OsString>,
}

impl Claim {
    pub(super) fn left_in(inbox: &Path, name: String) -> Self {
        Self { name, inbox: inbox.to_owned(), read: Vec::new() }
    }

    /// Moves in those of `files` that are still as they were found. Also returns any that it
    /// cannot.
    pub(super) fn make(
        inbox: &Path,
        prefix: &str,
        files: &[Found],
    ) -> io::Result<(Self, Vec<(Found, io::Error)>)> {
        let mut unmoved = Vec::new();
        let claim = Self::left_in(inbox, format!("{prefix}{}{UNSEALED}", ulid::Ulid::new()));
        let folder = claim.folder();
        fs::create_dir(&folder).cannot("make a work folder in", inbox)?;
        for file in files {
            let path = inbox.join(&file.name);
            let moved = fs::symlink_metadata(&path).and_then(|now| {
                let is_unchanged = Found::new(file.name.clone(), &now) == *file;
                if is_unchanged { fs::rename(&path, folder.join(&file.name)) } else { Ok(()) }
            });
            let error =
                moved.cannot("move", &path).err().filter(|it| it.kind() != ErrorKind::NotFound);
            unmoved.extend(error.map(|error| (file.clone(), error)));
        }
        Ok((claim, unmoved))
    }

    /// Seals and syncs the claim, and reads its files, oldest first, unless they are over `limit`.
    pub(super) fn read(&mut self, limit: u64) -> io::Result<Vec<take_files::File>> {
        if let Some(sealed) = self.name.strip_suffix(UNSEALED) {
            fs::rename(self.folder(), self.inbox.join(sealed)).cannot("move", &self.folder())?;
            self.name = sealed.into();
        }
        let folder = self.folder();
        sync_folder(&folder)?;
        sync_folder(&self.inbox)?;
        let found = |entry: fs::DirEntry| Ok(Found::new(entry.file_name(), &entry.metadata()?));
        let files = fs::read_dir(&folder).and_then(|it| it.map(|entry| found(entry?)).collect());
        let mut files: Vec<_> = files.cannot("read", &folder)?;
        files.sort();

        let mut taken = Vec::new();
        for Found { name, size, .. } in files {
            let read = match size <= limit {
                true => read_file(&folder.join(&name), limit)
                    .map_err(|error| format!("Unreadable: cannot read the file: {error}")),
                false => Err(format!(
                    "TooLarge: the file is over the limit of {} for a message (--max-message)",
                    ByteSize(limit)
                )),
            };
            let place = self.aside().join(&name);
            let set_aside =
                read.as_ref().err().map(|why| format!("{why}; it is now {}", place.display()));
            self.read.extend(read.is_ok().then(|| name.clone()));
            let (name, bytes) = (name.to_string_lossy().into(), read.unwrap_or_default());
            taken.push(take_files::File { name, bytes, set_aside });
        }
        Ok(taken)
    }

    /// Removes a claim that has been published. Files that could not be read are kept aside.
    pub(super) fn remove(self) -> io::Result<()> {
        let folder = self.folder();
        for path in self.read.iter().map(|name| folder.join(name)) {
            fs::remove_file(&path).cannot("remove", &path)?;
        }
        match fs::remove_dir(&folder) {
            Err(error) if error.kind() == ErrorKind::DirectoryNotEmpty => {
                fs::rename(&folder, self.aside()).cannot("move", &folder)
            }
            removed => removed.cannot("remove", &folder),
        }
    }

    fn folder(&self) -> PathBuf {
        self.inbox.join(&self.name)
    }

    fn aside(&self) -> PathBuf {
        let unique = self.name.rsplit('-').next().unwrap_or_default();
        self.inbox.join(format!("{WORK_PREFIX}refused-{unique}"))
    }
}

/// Reads one byte past `limit`, for which a file that has grown is refused.
fn read_file(path: &Path, limit: u64) -> io::Result<bytes::Bytes> {
    let file = File::open(path)?;
    let mut bytes = Vec::with_capacity(file.metadata()?.len().min(limit) as usize);
    file.take(limit + 1).read_to_end(&mut bytes)?;
    Ok(bytes.into())
}
