//! Where an outgoing file waits until it is renamed.
//!
//! Each attempt has a name of its own, so one that has timed out or been deposed touches no file of
//! its successor's. The name has the term in it, by which a later leader sweeps away what is left.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};
use std::{fs, io};

use fermata_engine::Delivery;
use parking_lot::Mutex;

use crate::blocking::on_disk;
use crate::own_files::WORK_PREFIX;
use crate::sink::{Host, Term};

const SWEEP_INTERVAL: Duration = Duration::from_secs(60);
const SUFFIX: &str = ".part";
const RECALLED: &str = ".recalled";

/// When a port's folder was last swept in each term.
#[derive(Debug, Default)]
pub(super) struct Sweeps(Mutex<HashMap<Term, Instant>>);

/// What the names of a partition's staged files start with.
fn prefix(term: Term) -> String {
    format!("{WORK_PREFIX}{:016x}-{}-", term.cluster, term.partition)
}

pub(super) fn path(term: Term, delivery: &Delivery, folder: &Path) -> PathBuf {
    folder.join(format!(
        "{}{}-{}.{:08x}{SUFFIX}",
        prefix(term),
        term.number,
        delivery.id.token(),
        rand::random::<u32>()
    ))
}

/// Where a staged file is moved to, to show that it has not been delivered and never will be.
pub(super) fn recalled(staged: &Path) -> PathBuf {
    staged.with_added_extension(&RECALLED[1..])
}

/// Removes the work file of a delivery that is no longer wanted, which also fails a rename that has
/// yet to happen. It does not wait for the disk.
pub fn unstage(described: String, host: &dyn Host) {
    let (root, volume) = (host.files().root.clone(), host.volume().to_owned());
    tokio::task::spawn_blocking(move || {
        let staged = locate(&described, &root, &volume)?;
        fs::remove_file(&staged).or_else(|_| fs::remove_file(recalled(&staged))).ok()
    });
}

/// The text that is committed for a staged file. Its path is relative, since nodes may mount one
/// volume at different places.
pub(super) fn describe(staged: &Path, root: &Path, volume: &str) -> String {
    let relative = staged.strip_prefix(root).ok().filter(|_| !volume.is_empty());
    format!("{volume}:{}", relative.unwrap_or(staged).display())
}

/// The path that [`describe`] has described, or `None` if this node cannot see that folder. A
/// missing work file proves a delivery only on the volume where it was staged.
pub(super) fn locate(described: &str, root: &Path, volume: &str) -> Option<PathBuf> {
    let (put_on, path) = described.split_once(':')?;
    let path = root.join(path);
    let is_seen =
        (put_on == volume || put_on.is_empty()) && path.parent().is_some_and(Path::is_dir);
    is_seen.then_some(path)
}

/// Now and then, removes the files of earlier terms that no delivery refers to.
pub(super) async fn sweep(sweeps: &Sweeps, host: &dyn Host, folder: &Path) -> io::Result<()> {
    let term = host.term();
    {
        let mut sweeps = sweeps.0.lock();
        if sweeps.get(&term).is_some_and(|at| at.elapsed() < SWEEP_INTERVAL) {
            return Ok(());
        }
        sweeps.insert(term, Instant::now());
    }
    let (prefix, own, listed) = (prefix(term), term.number, folder.to_owned());
    let stale = move |name: String| {
        let (term, token) = name.strip_prefix(&prefix)?.split_once('.')?.0.split_once('-')?;
        (term.parse::<u64>().ok()? < own).then(|| (token.to_owned(), name.clone()))
    };
    let list = move || {
        Ok(fs::read_dir(listed)?
            .filter_map(|it| stale(it.ok()?.file_name().into_string().ok()?))
            .collect())
    };
    let found: Vec<(String, String)> = on_disk(list).await?;
    if found.is_empty() {
        return Ok(());
    }
    let tokens = found.iter().map(|(token, _)| token.clone()).collect();
    let places = host.staged(tokens).await.map_err(|it| io::Error::other(it.reason))?;
    for ((_, name), place) in found.into_iter().zip(places) {
        if !place.is_some_and(|it| it.ends_with(name.trim_end_matches(RECALLED))) {
            tokio::fs::remove_file(folder.join(name)).await.ok();
        }
    }
    Ok(())
}
