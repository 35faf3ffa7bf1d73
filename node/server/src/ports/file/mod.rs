//! The `file` transport. Its work files and folders start with a dot, and no port takes those.

mod claim;
mod inbox;
mod inboxes;
mod outgoing;
mod own_files;
mod send;
mod staging;
mod taken;
mod temporary;
mod volume;
mod watch;
mod writers;

use std::fs::{self, File};
use std::io;
use std::path::Path;

pub(crate) use self::inbox::matcher;
pub(crate) use self::inboxes::Inboxes;
pub(crate) use self::own_files::OwnFiles;
pub(super) use self::send::{recall, send};
pub(crate) use self::staging::unstage;
pub use self::temporary::is_temporary;
pub(crate) use self::volume::Volume;

const WORK_PREFIX: &str = ".fermata-";

async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> io::Result<T> + Send + 'static,
) -> io::Result<T> {
    tokio::task::spawn_blocking(work).await?
}

/// Makes the names in a folder durable.
fn sync_folder(folder: &Path) -> io::Result<()> {
    File::open(folder).and_then(|folder| folder.sync_all()).cannot("sync", folder)
}

/// Creates a folder and those above it, durably.
fn create_folder(folder: &Path) -> io::Result<()> {
    let Some(parent) = folder.parent().filter(|_| !folder.is_dir()) else { return Ok(()) };
    if fs::metadata(folder).is_ok_and(|it| !it.is_dir()) {
        let message = format!("{} is not a folder", folder.display());
        return Err(io::Error::new(io::ErrorKind::NotADirectory, message));
    }
    create_folder(parent)?;
    fs::create_dir_all(folder).cannot("create the folder", folder)?;
    sync_folder(parent)
}

trait Cannot<T> {
    /// Names the action and the path in an error.
    fn cannot(self, action: &str, path: &Path) -> io::Result<T>;
}

impl<T> Cannot<T> for io::Result<T> {
    fn cannot(self, action: &str, path: &Path) -> io::Result<T> {
        self.map_err(|cause| {
            io::Error::new(cause.kind(), format!("cannot {action} {}: {cause}", path.display()))
        })
    }
}
