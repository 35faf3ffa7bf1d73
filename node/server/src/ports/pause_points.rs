//! Lets the conformance tests hold a node at a chosen point of a port's work, to kill or depose it
//! there. A release build has none of this.
//!
//! A test names a folder in `FERMATA_PAUSE_POINTS`, and creates a file there with a point's name.
//! The first node to reach that point renames it to `paused-NODE`, and waits until that is gone.

use std::path::PathBuf;
use std::sync::LazyLock;
use std::time::Duration;

use crate::cluster::Cluster;

static FOLDER: LazyLock<Option<PathBuf>> =
    LazyLock::new(|| std::env::var_os("FERMATA_PAUSE_POINTS").map(PathBuf::from));

pub(crate) fn reach(cluster: &Cluster, point: &str) {
    if cfg!(debug_assertions)
        && let Some(folder) = &*FOLDER
        && let paused = folder.join(format!("paused-{}", cluster.config.name))
        && std::fs::rename(folder.join(point), &paused).is_ok()
    {
        while paused.exists() {
            std::thread::sleep(Duration::from_millis(5));
        }
    }
}
