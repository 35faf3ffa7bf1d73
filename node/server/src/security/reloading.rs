//! Something that is made from files, and follows them.
//!
//! Invariant: files that will not do, as in the middle of a rotation, leave the last good value in
//! use.

use std::fs;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tracing::{info, warn};

use crate::NodeError;

/// They are read on use, and no more often than this. Their contents are compared, since a mounted
/// secret changes by a link.
const INTERVAL: Duration = Duration::from_secs(1);

type Contents = Result<Vec<Vec<u8>>, String>;
type Parse<T> = fn(&[Vec<u8>]) -> Result<T, String>;

pub(crate) struct Reloading<T> {
    paths: Vec<PathBuf>,
    /// Each flag with its path.
    label: String,
    parse: Parse<T>,
    latest: Mutex<Latest<T>>,
}

struct Latest<T> {
    value: Arc<T>,
    contents: Contents,
    read_at: Instant,
}

fn read(paths: &[PathBuf]) -> Contents {
    let read = |path: &PathBuf| fs::read(path).map_err(|it| format!("{}: {it}", path.display()));
    paths.iter().map(read).collect()
}

impl<T> Reloading<T> {
    /// `None` if none of the flags is given.
    pub(super) fn open(
        flags: &[(&str, &Option<PathBuf>)],
        parse: Parse<T>,
    ) -> Result<Option<Arc<Self>>, NodeError> {
        let given = || flags.iter().filter_map(|(flag, path)| Some((flag, path.as_ref()?)));
        let Some((first, _)) = given().next() else { return Ok(None) };
        if let Some((missing, _)) = flags.iter().find(|(_, path)| path.is_none()) {
            return Err(NodeError::Setup(format!("{first} needs {missing}")));
        }
        let label =
            Vec::from_iter(given().map(|(flag, path)| format!("{flag} {}", path.display())));
        let (label, paths) = (label.join(" "), Vec::from_iter(given().map(|it| it.1.clone())));
        let contents = read(&paths);
        let value = (contents.clone().and_then(|it| parse(&it)))
            .map_err(|cause| NodeError::Setup(format!("cannot use {label}: {cause}")))?;
        let latest = Latest { value: Arc::new(value), contents, read_at: Instant::now() };
        Ok(Some(Arc::new(Self { paths, label, parse, latest: latest.into() })))
    }

    pub(crate) fn current(&self) -> Arc<T> {
        let mut latest = self.latest.lock();
        if latest.read_at.elapsed() >= INTERVAL {
            latest.read_at = Instant::now();
            let (contents, files) = (read(&self.paths), &self.label);
            if contents != latest.contents {
                latest.contents = contents.clone();
                match contents.and_then(|it| (self.parse)(&it)) {
                    Ok(value) => {
                        info!(event = "reloaded", files, "reloaded");
                        latest.value = Arc::new(value);
                    }
                    Err(cause) => {
                        warn!(event = "reload_failed", files, cause, "kept what was in use");
                    }
                }
            }
        }
        latest.value.clone()
    }
}
