//! Writes applications to disk.
//!
//! Invariant: nothing that anyone has changed or added is overwritten. Each folder has a list of what
//! the import wrote, with digests, and is replaced only if it still matches that.

use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};
use std::{fs, io};

use bytes::Bytes;

#[derive(Debug, thiserror::Error)]
pub enum WriteError {
    #[error("{} is not as an import left it, so nothing has been written; give another --out", .0.display())]
    Changed(PathBuf),
    #[error("cannot write to {}: {cause}", path.display())]
    Unwritable { path: PathBuf, cause: io::Error },
}

pub(crate) const MANIFEST: &str = ".fermata-import";

pub(crate) type Files = BTreeMap<String, Bytes>;

fn line(path: &str, bytes: &[u8]) -> String {
    format!("{}  {path}", &blake3::hash(bytes).to_hex()[..32])
}

fn manifest(folder: &Path) -> String {
    fs::read_to_string(folder.join(MANIFEST)).unwrap_or_default()
}

fn listed(manifest: &str) -> impl Iterator<Item = &str> {
    manifest.lines().filter_map(|it| Some(it.split_once("  ")?.1))
}

/// What a run of the application, a build of its worker or another tool leaves is no change.
fn is_left_behind(path: &str) -> bool {
    match path.split('/').next().unwrap_or(path) {
        "fermata-data" | "in" | "out" => true,
        "worker" => path.split('/').any(|it| it == "bin" || it == "obj"),
        first => first.starts_with('.'),
    }
}

/// Fails unless each of these files is as an import wrote it.
pub(crate) fn check_files<'a>(
    folder: &Path,
    mut paths: impl Iterator<Item = &'a str>,
) -> Result<(), WriteError> {
    let manifest = manifest(folder);
    let written = HashSet::<_>::from_iter(manifest.lines());
    let is_same = |path: &str| {
        fs::read(folder.join(path)).is_ok_and(|bytes| written.contains(&*line(path, &bytes)))
    };
    paths.find(|it| !is_same(it)).map_or(Ok(()), |it| Err(WriteError::Changed(folder.join(it))))
}

/// Fails if a file in an application's folder has been changed, added or removed.
pub(crate) fn check_folder(folder: &Path) -> Result<(), WriteError> {
    let entries = walkdir::WalkDir::new(folder).sort_by_file_name().into_iter().flatten();
    let present = Vec::from_iter(entries.filter(|it| !it.file_type().is_dir()).map(|it| {
        it.path().strip_prefix(folder).unwrap_or(it.path()).to_string_lossy().into_owned()
    }));
    let present = present.iter().map(|it| &**it).filter(|it| !is_left_behind(it));
    check_files(folder, present.chain(listed(&manifest(folder))))
}

/// Files of an earlier import that are no longer among `files` are removed.
pub(crate) fn write(folder: &Path, files: &Files) -> Result<(), WriteError> {
    let failed = |path: &Path, cause| WriteError::Unwritable { path: path.into(), cause };
    let earlier = manifest(folder);
    let stale = HashSet::<_>::from_iter(
        listed(&earlier).filter(|it| !files.contains_key(*it)).map(|it| folder.join(it)),
    );
    // The walk keeps a list that has been edited from reaching outside the folder.
    let present = walkdir::WalkDir::new(folder).into_iter().flatten();
    for entry in present.take_while(|_| !stale.is_empty()).filter(|it| stale.contains(it.path())) {
        fs::remove_file(entry.path()).map_err(|cause| failed(entry.path(), cause))?;
    }
    let manifest = String::from_iter(files.iter().map(|(path, bytes)| line(path, bytes) + "\n"));
    for (path, bytes) in
        files.iter().map(|it| (&**it.0, &it.1[..])).chain([(MANIFEST, manifest.as_bytes())])
    {
        let path = folder.join(path);
        fs::create_dir_all(path.parent().unwrap_or(folder))
            .and_then(|()| fs::write(&path, bytes))
            .map_err(|cause| failed(&path, cause))?;
    }
    Ok(())
}
