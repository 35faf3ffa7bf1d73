//! Writes applications to disk.
//!
//! Invariant: nothing that anyone has changed or added is overwritten. Each folder has a list of what
//! the import wrote, with digests, and is replaced only if it still matches that.

use std::collections::BTreeMap;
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

const MANIFEST: &str = ".fermata-import";

pub(crate) type Files = BTreeMap<String, Bytes>;

fn line(path: &str, bytes: &[u8]) -> String {
    format!("{}  {path}", &blake3::hash(bytes).to_hex()[..32])
}

/// With `is_whole`, all that is in the folder counts, and otherwise only the files that would be written.
pub(crate) fn check_unchanged(
    folder: &Path,
    files: &Files,
    is_whole: bool,
) -> Result<(), WriteError> {
    let manifest = fs::read_to_string(folder.join(MANIFEST)).unwrap_or_default();
    let written = std::collections::HashSet::<_>::from_iter(manifest.lines());
    // What a build of the worker leaves is no change.
    let is_built = |path: &str| {
        path.starts_with("worker/") && path.split('/').any(|it| it == "bin" || it == "obj")
    };
    let entries = walkdir::WalkDir::new(folder).sort_by_file_name().max_depth(if is_whole {
        usize::MAX
    } else {
        1
    });
    let entries = entries.into_iter().flatten().filter(|it| !it.file_type().is_dir());
    let present = entries.map(|it| {
        it.path().strip_prefix(folder).unwrap_or(it.path()).to_string_lossy().into_owned()
    });
    let listed = manifest.lines().filter_map(|it| it.split_once("  ")).map(|it| it.1.to_owned());
    for path in
        present.filter(|it| is_whole || files.contains_key(it)).chain(listed.filter(|_| is_whole))
    {
        let is_same = || {
            fs::read(folder.join(&path)).is_ok_and(|bytes| written.contains(&*line(&path, &bytes)))
        };
        if path != MANIFEST && !is_built(&path) && !is_same() {
            return Err(WriteError::Changed(folder.join(path)));
        }
    }
    Ok(())
}

/// Files of an earlier import that are no longer among `files` are removed.
pub(crate) fn write(folder: &Path, files: &Files) -> Result<(), WriteError> {
    let failed = |cause| WriteError::Unwritable { path: folder.into(), cause };
    let earlier =
        walkdir::WalkDir::new(folder).into_iter().flatten().filter(|it| it.file_type().is_file());
    let manifest = fs::read_to_string(folder.join(MANIFEST)).unwrap_or_default();
    let listed = Vec::from_iter(
        manifest
            .lines()
            .filter_map(|it| it.split_once("  "))
            .filter(|it| !files.contains_key(it.1))
            .map(|it| folder.join(it.1)),
    );
    if !listed.is_empty() {
        earlier
            .filter(|it| listed.iter().any(|path| path == it.path()))
            .try_for_each(|it| fs::remove_file(it.path()))
            .map_err(failed)?;
    }
    let manifest = String::from_iter(files.iter().map(|(path, bytes)| line(path, bytes) + "\n"));
    for (path, bytes) in
        files.iter().map(|it| (&**it.0, &it.1[..])).chain([(MANIFEST, manifest.as_bytes())])
    {
        let path = folder.join(path);
        fs::create_dir_all(path.parent().unwrap_or(folder))
            .and_then(|()| fs::write(path, bytes))
            .map_err(failed)?;
    }
    Ok(())
}
