//! Tells the nodes that share a `--files` folder from those that only have one at the same path.

use std::fs;
use std::io::{self, Write};
use std::path::Path;

use tokio::sync::OnceCell;

use super::{Cannot, WORK_PREFIX, blocking};
use crate::cluster::Cluster;

#[derive(Default)]
pub(crate) struct Volume(OnceCell<String>);

impl Cluster {
    /// A name for this node's `--files`. A node that is alone needs none, and gets the empty one.
    pub(super) async fn volume(&self) -> io::Result<String> {
        if !self.has_peers() {
            return Ok(String::new());
        }
        let root = self.files.clone();
        self.volume.0.get_or_try_init(|| blocking(move || name(&root))).await.cloned()
    }
}

fn name(root: &Path) -> io::Result<String> {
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
