//! Fetches a large file to this node's disk, since it is read several times.

use std::io;
use std::path::Path;
use std::time::Duration;

use bytesize::ByteSize;
use tokio::fs::File;
use tokio::io::AsyncWriteExt;
use tokio::time::timeout;

use super::files::{Connection, FileError, WAIT_MAX, in_time, join, unkept};
use crate::blocking::on_disk;
use crate::file::marks::Stamp;

/// A transfer that is slower than this is taken to hang.
const BYTES_PER_SECOND_MIN: u64 = 50_000;

/// `None` if the file has changed or gone. The copy has no name, so a crash leaves nothing behind.
pub(super) async fn download(
    Connection { files, folder }: &mut Connection,
    (name, stamp): (&str, Stamp),
    spool: &Path,
) -> Result<Option<std::fs::File>, FileError> {
    let (path, spool) = (join(folder, name), spool.to_owned());
    let create = move || {
        let disk = rustix::fs::statvfs(&spool)?;
        // Its messages need room too.
        match disk.f_bavail.saturating_mul(disk.f_frsize) / 2 < stamp.size {
            true => Err(io::Error::other(format!(
                "{} needs {} of free space",
                spool.display(),
                ByteSize(stamp.size.saturating_mul(2))
            ))),
            false => tempfile::tempfile_in(&spool),
        }
    };
    let mut copy = File::from_std(on_disk(create).await.map_err(|error| unkept(&path, &error))?);
    let allowed = WAIT_MAX + Duration::from_secs(stamp.size / BYTES_PER_SECOND_MIN);
    let size = timeout(allowed, files.download(&path, &mut copy)).await;
    let size =
        size.map_err(|_| FileError::new(true, ("read", &path), "the transfer does not end"))??;
    copy.flush().await.map_err(|error| unkept(&path, &error))?;
    match in_time(files.stamp(&path)).await? {
        now if now != Some(stamp) => Ok(None),
        _ if size != stamp.size => Err(FileError::wrong_size(&path, stamp)),
        _ => Ok(Some(copy.into_std().await)),
    }
}
