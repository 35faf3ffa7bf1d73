//! Where an outgoing file waits until it is renamed.
//!
//! Each attempt has a name of its own, so one that has timed out or been deposed touches no file of
//! its successor's. The name has the term in it, by which a later leader sweeps away what is left.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};
use std::{fs, io};

use fermata_engine::{Delivery, Failure};
use parking_lot::Mutex;

use crate::blocking::on_disk;
use crate::own_files::WORK_PREFIX;
use crate::sink::{Host, Term};

/// Marks a delivery whose work file was lost. No node finds a file there, so it stays in doubt.
pub(crate) const NOWHERE: &str = "nowhere";
const SWEEP_INTERVAL: Duration = Duration::from_secs(60);
const SUFFIX: &str = ".part";
const RECALLED: &str = ".recalled";

/// When a port's folder was last swept in each term.
#[derive(Debug, Default)]
pub(crate) struct Sweeps(Mutex<HashMap<Term, Instant>>);

/// What the names of a partition's staged files start with.
fn prefix(term: Term) -> String {
    format!("{WORK_PREFIX}{:016x}-{}-", term.cluster, term.partition)
}

pub(crate) fn path(term: Term, delivery: &Delivery, folder: &Path) -> PathBuf {
    folder.join(format!(
        "{}{}-{}.{:08x}{SUFFIX}",
        prefix(term),
        term.number,
        delivery.id.token(),
        rand::random::<u32>()
    ))
}

/// Where a staged file is moved to, to show that it has not been delivered and never will be.
pub(crate) fn recalled(staged: &Path) -> PathBuf {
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

impl Sweeps {
    /// True now and then, for one caller.
    pub(crate) fn is_due(&self, term: Term) -> bool {
        let mut sweeps = self.0.lock();
        let is_due = sweeps.get(&term).is_none_or(|at| at.elapsed() >= SWEEP_INTERVAL);
        if is_due {
            sweeps.insert(term, Instant::now());
        }
        is_due
    }
}

/// The term and the token in the name of one of this partition's work files.
fn parse(name: &str, term: Term) -> Option<(u64, &str)> {
    let (number, token) = name.strip_prefix(&prefix(term))?.split_once('.')?.0.split_once('-')?;
    Some((number.parse().ok()?, token))
}

/// Those of `names` that are work files which no delivery will come back to.
pub(crate) async fn stale(names: Vec<String>, host: &dyn Host) -> Result<Vec<String>, Failure> {
    let term = host.term();
    let found = Vec::from_iter(names.iter().filter_map(|name| Some((name, parse(name, term)?))));
    let tokens = Vec::from_iter(found.iter().map(|(_, (_, token))| token.to_string()));
    if tokens.is_empty() {
        return Ok(Vec::new());
    }
    let (places, pending) = (host.staged(tokens.clone()).await?, host.are_pending(tokens).await?);
    let stale = found.into_iter().zip(places).zip(pending).filter(
        |(((name, (number, _)), place), is_pending)| {
            let is_staged =
                place.as_ref().is_some_and(|it| it.ends_with(name.trim_end_matches(RECALLED)));
            (*number < term.number && !is_staged) || (*number == term.number && !is_pending)
        },
    );
    Ok(stale.map(|(((name, _), _), _)| name.clone()).collect())
}

/// Now and then, removes the [`stale`] files of a folder.
pub(super) async fn sweep(sweeps: &Sweeps, host: &dyn Host, folder: &Path) -> io::Result<()> {
    let (term, listed) = (host.term(), folder.to_owned());
    if !sweeps.is_due(term) {
        return Ok(());
    }
    let list = move || {
        let names = fs::read_dir(listed)?.filter_map(|it| it.ok()?.file_name().into_string().ok());
        Ok(names.filter(|it| parse(it, term).is_some()).collect())
    };
    for name in stale(on_disk(list).await?, host).await.map_err(|it| io::Error::other(it.reason))? {
        tokio::fs::remove_file(folder.join(name)).await.ok();
    }
    Ok(())
}
