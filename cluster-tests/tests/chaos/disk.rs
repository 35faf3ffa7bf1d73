//! Disks that fill up, or forget what was never synced. The other half is `disk.c`.

use std::collections::HashMap;
use std::fs::{self, File};
use std::path::PathBuf;
use std::process::Command;

use cluster_tests::{Site, files_in};

pub(crate) const FULL: &str = "disk-full";
pub(crate) const STALLED: &str = "disk-stalled";
pub(crate) const JOURNAL: &str = "disk-synced";

/// Returns the library for `LD_PRELOAD`.
pub(crate) fn compile_shim(site: &Site) -> PathBuf {
    site.write("disk.c", include_str!("disk.c"));
    let (source, library) = (site.path("disk.c"), site.path("disk.so"));
    let mut cc = Command::new("cc");
    cc.args(["-shared", "-fPIC", "-O1", "-o"]).args([&library, &source]);
    assert!(cc.status().expect("`cc` is installed").success());
    library
}

/// Leaves of a killed node's logs only what was synced, and nothing of sled, which syncs nothing.
/// Returns how many bytes the logs have lost.
pub(crate) fn forget_unsynced(site: &Site) -> u64 {
    let journal = fs::read_to_string(site.path(JOURNAL)).expect("the shim has seen a sync");
    let lines = journal.lines().filter_map(|line| line.split_once(' '));
    let synced: HashMap<PathBuf, u64> =
        lines.map(|(length, path)| (path.into(), length.parse().unwrap())).collect();
    let mut lost = 0;
    for replica in files_in(&site.path("fermata-data/partitions").canonicalize().unwrap()) {
        if replica.join("sled").exists() {
            fs::remove_dir_all(replica.join("sled")).unwrap();
        }
        let files = files_in(&replica.join("log")).into_iter();
        for path in files.filter(|path| path.extension().is_some_and(|it| it == "wal")) {
            let chunk = File::options().write(true).open(&path).unwrap();
            let length = chunk.metadata().unwrap().len();
            let kept = synced.get(&path).map_or(0, |synced| length.min(*synced));
            chunk.set_len(kept).unwrap();
            lost += length - kept;
        }
    }
    lost
}
