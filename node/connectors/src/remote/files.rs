//! What SFTP and FTP have in common.

use std::time::Duration;

use async_trait::async_trait;
use fermata_engine::{Failure, FailureKind};
use tokio::fs::File;
use tokio::io::AsyncWriteExt;

use crate::file::marks::Stamp;
use crate::net::Reusable;
use crate::source::Stop;

/// For one listing, or one file.
pub(super) const WAIT_MAX: Duration = Duration::from_secs(10 * 60);

/// A URL's path starts from the root, or with `/~` from the user's home. FTP's standard starts every
/// path there, so with `may_be_in_home` that is taken if only it exists.
pub(super) async fn find_folder(
    files: &mut dyn Files,
    path: &str,
    may_be_in_home: bool,
) -> Result<String, FileError> {
    let from_home = path.strip_prefix("/~").filter(|it| it.is_empty() || it.starts_with('/'));
    if path.is_empty() || from_home.is_some() {
        return Ok(join(&files.home().await?, from_home.unwrap_or_default().trim_matches('/')));
    }
    let (folder, relative) = (join("/", path.trim_matches('/')), path.trim_matches('/'));
    if may_be_in_home && !files.is_folder(&folder).await? {
        let in_home = join(&files.home().await?, relative);
        if files.is_folder(&in_home).await? {
            return Ok(in_home);
        }
    }
    Ok(folder)
}

pub(super) struct Connection {
    pub(super) files: Box<dyn Files>,
    /// The port's folder, as an absolute path.
    pub(super) folder: String,
}

#[async_trait]
impl Reusable for Connection {
    async fn is_alive(&mut self) -> bool {
        self.files.is_folder(&self.folder).await.is_ok()
    }
}

/// Paths are absolute.
#[async_trait]
pub(super) trait Files: Send {
    async fn home(&mut self) -> Result<String, FileError>;

    /// Of a folder, without links or `..`.
    async fn real_path(&mut self, folder: &str) -> Result<String, FileError>;

    async fn is_folder(&mut self, path: &str) -> Result<bool, FileError>;

    async fn make_folder(&mut self, path: &str) -> Result<(), FileError>;

    /// The names in a folder, with the stamps of its files if a listing has those. It may leave out
    /// what is no file.
    async fn list(
        &mut self,
        folder: &str,
        shows_hidden: bool,
    ) -> Result<Vec<(String, Option<Stamp>)>, FileError>;

    /// `None` unless there is a file.
    async fn stamp(&mut self, path: &str) -> Result<Option<Stamp>, FileError>;

    /// At most `length` bytes.
    async fn read(&mut self, path: &str, offset: u64, length: u64) -> Result<Vec<u8>, FileError>;

    /// Copies a file of any size. Returns how many bytes it had.
    async fn download(&mut self, path: &str, copy: &mut File) -> Result<u64, FileError> {
        const CHUNK_BYTES: u64 = 8 << 20;
        let mut size = 0;
        loop {
            let chunk = self.read(path, size, CHUNK_BYTES).await?;
            if chunk.is_empty() {
                return Ok(size);
            }
            copy.write_all(&chunk).await.map_err(|error| unkept(path, &error))?;
            size += chunk.len() as u64;
        }
    }

    /// Makes or replaces a file, and syncs it if the server can.
    async fn write(&mut self, path: &str, bytes: &[u8]) -> Result<(), FileError>;

    /// Adds to a file that has `size` bytes.
    async fn append(&mut self, path: &str, size: u64, bytes: &[u8]) -> Result<(), FileError>;

    /// If `to` exists, it fails or replaces that, as the server likes.
    async fn rename(&mut self, from: &str, to: &str) -> Result<(), FileError>;

    async fn remove(&mut self, path: &str) -> Result<(), FileError>;

    /// The same, with the wish to replace it.
    async fn rename_over(&mut self, from: &str, to: &str) -> Result<(), FileError> {
        self.rename(from, to).await
    }

    /// Renames over a file, in one step if the server can.
    async fn replace(&mut self, from: &str, to: &str) -> Result<(), FileError> {
        match self.rename_over(from, to).await {
            Err(error)
                if !error.is_lost
                    && self.stamp(from).await?.is_some()
                    && self.stamp(to).await?.is_some() =>
            {
                self.remove(to).await?;
                self.rename(from, to).await
            }
            renamed => renamed,
        }
    }

    /// Makes a folder and those above it, unless they exist.
    async fn expect_folder(&mut self, path: &str) -> Result<(), FileError> {
        if path == "/" || self.is_folder(path).await? {
            return Ok(());
        }
        // A user may be kept from looking at the folders above their own.
        self.expect_folder(parent(path)).await.ok();
        match self.make_folder(path).await {
            Err(_) if self.is_folder(path).await? => Ok(()),
            made => made,
        }
    }
}

pub(super) struct FileError {
    /// The connection has broken, so the server may or may not have done it.
    pub(super) is_lost: bool,
    pub(super) text: String,
}

impl FileError {
    pub(super) fn wrong_size(path: &str, stamp: Stamp) -> Self {
        Self::new(
            false,
            ("read", path),
            &format!("it is not of the {} bytes that the server says", stamp.size),
        )
    }

    pub(super) fn new(is_lost: bool, (action, path): (&str, &str), cause: &str) -> Self {
        Self { is_lost, text: format!("cannot {action} {path} on the server: {}", cause.trim()) }
    }
}

impl From<FileError> for Failure {
    fn from(error: FileError) -> Self {
        Self::new(FailureKind::Transient, error.text)
    }
}

impl From<FileError> for Stop {
    fn from(error: FileError) -> Self {
        Self::Failed(error.text)
    }
}

pub(super) fn join(folder: &str, relative: &str) -> String {
    if relative.is_empty() {
        folder.into()
    } else {
        format!("{}/{relative}", folder.trim_end_matches('/'))
    }
}

pub(super) fn parent(path: &str) -> &str {
    path.rsplit_once('/').map(|it| it.0).filter(|it| !it.is_empty()).unwrap_or("/")
}

pub(super) async fn in_time<T>(
    work: impl Future<Output = Result<T, FileError>>,
) -> Result<T, FileError> {
    let text = format!("the server has not answered in {} minutes", WAIT_MAX.as_secs() / 60);
    tokio::time::timeout(WAIT_MAX, work).await.unwrap_or(Err(FileError { is_lost: true, text }))
}

pub(super) fn unkept(path: &str, error: &std::io::Error) -> FileError {
    FileError {
        is_lost: false,
        text: format!("cannot keep a copy of {path} on this node: {error}"),
    }
}
