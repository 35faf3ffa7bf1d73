//! Gives a `--files` folder a name that is the same on every node that shares it.

use std::fs;
use std::io::{self, Write};
use std::path::Path;

use crate::disk::Cannot;
use crate::own_files::WORK_PREFIX;

/// The first node to ask makes it. It blocks.
pub fn volume_name(root: &Path) -> io::Result<String> {
    let path = root.join(format!("{WORK_PREFIX}volume"));
    if !path.exists() {
        let mut draft = tempfile::NamedTempFile::new_in(root).cannot("write to", root)?;
        draft.write_all(ulid::Ulid::new().to_string().as_bytes()).cannot("write to", root)?;
        draft.as_file().sync_all().cannot("write to", root)?;
        // Another node may have been quicker.
        draft.persist_noclobber(&path).ok();
    }
    Ok(blake3::hash(&fs::read(&path).cannot("read", &path)?).to_hex()[..16].into())
}
