//! Writes a message to a file that appears whole, and once.
//!
//! The body is synced under a work name, "staged" is committed, and only then is it renamed. So
//! after a crash, a staged file that is missing has been delivered, even if its reader has already
//! taken it away.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use fermata_engine::{Delivery, Failure, Setback};
use fermata_language::{Exists, FileTarget, Message};
use tempfile::TempPath;

use super::{Cannot, blocking, create_folder, staging, sync_folder};
use crate::partition::Leader;

/// Returns where the file is, from the root of the file ports.
pub(crate) async fn send(
    leader: &Leader,
    delivery: &Delivery,
    message: &Message,
    target: &FileTarget,
) -> Result<String, Failure> {
    let name = (delivery.version.application)
        .file_name(target, message, &leader.cluster.limits)
        .map_err(|error| Failure::permanent(format!("cannot make the file's name: {error}")))?;
    let (root, volume) = (&leader.cluster.files, leader.cluster.volume().await.map_err(failure)?);
    // A deployment or a restart may have moved the port, but a staged file is where it was put.
    let earlier = delivery.staged.as_ref().and_then(|it| staging::locate(it, root, &volume));
    let staged = earlier
        .clone()
        .unwrap_or_else(|| staging::path(leader, delivery, &root.join(&target.folder)));
    let (path, key) = (parent(&staged).join(name), delivery.idempotency_key());
    let file = Outgoing { staged, path, exists: target.exists, key };
    // It only tidies, and a folder that cannot be read fails the delivery by itself.
    staging::sweep(leader, parent(&file.staged)).await.ok();
    if earlier.is_none() {
        stage(leader, delivery, message, &file, staging::describe(&file.staged, root, &volume))
            .await?;
    }
    let staged = file.staged.clone();
    let error = match blocking(move || file.reveal()).await {
        Ok(path) => {
            return Ok(path
                .strip_prefix(&leader.cluster.files)
                .unwrap_or(&path)
                .display()
                .to_string());
        }
        Err(error) => error,
    };
    // It may now wait for days, in which someone who tidies the folder must not lose it.
    if tokio::fs::metadata(&staged).await.is_ok_and(|it| it.nlink() == 1) {
        mark(leader, delivery, None).await?;
        tokio::fs::remove_file(&staged).await.ok();
    }
    Err(failure(error))
}

async fn stage(
    leader: &Leader,
    delivery: &Delivery,
    message: &Message,
    file: &Outgoing,
    place: String,
) -> Result<(), Failure> {
    let document = message.body().document().map_err(Failure::permanent)?;
    let outgoing = file.clone();
    blocking(move || outgoing.write(document.bytes())).await.map_err(failure)?;
    if !mark(leader, delivery, Some(place)).await? {
        tokio::fs::remove_file(&file.staged).await.ok();
        return Err(Failure::permanent("the delivery has been withdrawn"));
    }
    Ok(())
}

/// Commits where the file is staged. Returns whether the delivery is still wanted.
async fn mark(
    leader: &Leader,
    delivery: &Delivery,
    place: Option<String>,
) -> Result<bool, Failure> {
    let id = delivery.id.clone();
    let marked = leader.call(move |engine| engine.mark_staged(&id, place)).await;
    marked.map(|it| it.is_ok()).map_err(|error| Failure::new(Setback::Unknown, error))
}

fn failure(error: io::Error) -> Failure {
    Failure::new(
        if error.kind() == ErrorKind::AlreadyExists {
            Setback::Permanent
        } else {
            Setback::Passing
        },
        error,
    )
}

#[derive(Clone)]
struct Outgoing {
    staged: PathBuf,
    path: PathBuf,
    exists: Exists,
    key: String,
}

impl Outgoing {
    fn write(&self, bytes: &[u8]) -> io::Result<()> {
        // Looking first saves leaving a staged file beside a suspended message.
        if self.exists == Exists::Fail && self.path.exists() {
            return Err(self.clash());
        }
        let folder = parent(&self.staged);
        create_folder(folder).map_err(io::Error::other)?;
        // An attempt that has timed out may be writing the same bytes to it, so it is never
        // emptied.
        let file = File::options().write(true).create(true).truncate(false).open(&self.staged);
        let written = file.and_then(|mut file| {
            file.write_all(bytes)?;
            file.set_len(bytes.len() as u64)?;
            file.sync_data()
        });
        written.inspect_err(|_| drop(fs::remove_file(&self.staged))).cannot("write to", folder)?;
        sync_folder(folder)
    }

    fn reveal(&self) -> io::Result<PathBuf> {
        create_folder(parent(&self.path)).map_err(io::Error::other)?;
        let path = match fs::metadata(&self.staged) {
            Err(error) if error.kind() == ErrorKind::NotFound => self.path.clone(),
            Err(error) => return Err(error).cannot("read", &self.staged),
            // Where a rename cannot refuse a clash, as on NFS, it is a link and then a removal.
            Ok(staged) if staged.nlink() > 1 => {
                fs::remove_file(&self.staged).cannot("remove", &self.staged)?;
                self.path.clone()
            }
            Ok(_) => self.rename()?,
        };
        sync_folder(parent(&path))?;
        if parent(&path) != parent(&self.staged) {
            sync_folder(parent(&self.staged))?;
        }
        Ok(path)
    }

    fn rename(&self) -> io::Result<PathBuf> {
        let mut path = self.path.clone();
        let mut renamed = match self.exists {
            Exists::Overwrite => fs::rename(&self.staged, &path),
            Exists::Rename | Exists::Fail => rename_unless_taken(&self.staged, &path),
        };
        if renamed.as_ref().is_err_and(|error| error.kind() == ErrorKind::AlreadyExists) {
            if self.exists == Exists::Fail {
                return Err(self.clash());
            }
            let mut name = path.file_stem().unwrap_or_default().to_owned();
            name.push(format!("-{}", self.key));
            name.extend(path.extension().into_iter().flat_map(|it| [".".as_ref(), it]));
            path.set_file_name(name);
            renamed = fs::rename(&self.staged, &path);
        }
        renamed.cannot("write", &path).map(|()| path)
    }

    fn clash(&self) -> io::Error {
        let message = format!("{} exists, and the port has `exists: fail`", self.path.display());
        io::Error::new(ErrorKind::AlreadyExists, message)
    }
}

fn rename_unless_taken(from: &Path, to: &Path) -> io::Result<()> {
    let mut from = TempPath::try_from_path(from)?;
    from.disable_cleanup(true);
    from.persist_noclobber(to).map_err(|failed| failed.error)
}

fn parent(path: &Path) -> &Path {
    path.parent().expect("a port's file is inside the root of the file ports")
}
