//! Looks at a receive port's folder, and tells which files have stopped changing.
//!
//! It polls, because change notifications do not cross network file systems.

use std::collections::HashMap;
use std::ffi::OsString;
use std::fs::{self, Metadata};
use std::io;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant, SystemTime};

use globset::{GlobBuilder, GlobMatcher};

use super::{Cannot, create_folder};
use crate::peer::FilePort;

const SHUNNED_FOR: Duration = Duration::from_secs(60);

/// Files sort oldest first, and then by name.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct Found {
    modified: Option<SystemTime>,
    pub(super) name: OsString,
    pub(super) size: u64,
}

impl Found {
    pub(super) fn new(name: OsString, metadata: &Metadata) -> Self {
        Self { modified: metadata.modified().ok(), name, size: metadata.len() }
    }
}

pub(super) struct Inbox {
    pub(super) source: FilePort,
    pub(super) folder: PathBuf,
    pattern: GlobMatcher,
    /// Since when each file has looked as it does. This is our own clock, since the writer's may
    /// be wrong.
    seen: HashMap<Found, Instant>,
    /// Since when each file that could not be moved has been left alone.
    shunned: HashMap<Found, Instant>,
}

#[derive(Default)]
pub(super) struct Look {
    /// In order. None is newer than a file that is still settling.
    pub(super) settled: Vec<Found>,
    /// The names of the claims that a crash or an error has left, oldest first.
    pub(super) claims: Vec<String>,
    pub(super) is_empty: bool,
}

impl Inbox {
    pub(super) fn new(root: &Path, source: FilePort) -> Self {
        let pattern = GlobBuilder::new(&source.pattern).case_insensitive(true).build();
        Self {
            folder: root.join(&source.folder),
            source,
            pattern: pattern.expect("the compiler has checked it").compile_matcher(),
            seen: HashMap::new(),
            shunned: HashMap::new(),
        }
    }

    pub(super) fn settle(&self) -> Duration {
        Duration::from_millis(self.source.settle_ms)
    }

    pub(super) fn look(&mut self, claim_prefix: &str) -> io::Result<Look> {
        create_folder(&self.folder)?;
        let (mut files, mut claims) = (Vec::new(), Vec::new());
        let started = Instant::now();
        for entry in fs::read_dir(&self.folder).cannot("read", &self.folder)? {
            let entry = entry.cannot("read", &self.folder)?;
            let name = entry.file_name();
            if name.as_encoded_bytes().starts_with(b".") {
                claims.extend(name.into_string().ok().filter(|it| it.starts_with(claim_prefix)));
            } else if self.pattern.is_match(&name)
                // A link is left alone, since it may lead out of the root of the file ports.
                && let Some(metadata) = entry.metadata().ok().filter(Metadata::is_file)
            {
                files.push(Found::new(name, &metadata));
            }
        }
        self.shunned.retain(|_, since| since.elapsed() < SHUNNED_FOR);
        files.retain(|file| !self.shunned.contains_key(file));
        files.sort();
        claims.sort();
        // A file must be seen twice, whatever `settle` is: a listing can miss a file that is made
        // while it runs and show a newer one, which would then overtake it.
        let has_settled = |file: &&Found| {
            self.seen.get(file).is_some_and(|since| started.duration_since(*since) >= self.settle())
        };
        let settled = files.iter().take_while(has_settled).cloned().collect();
        let is_empty = files.is_empty() && claims.is_empty();
        let (before, now) = (std::mem::take(&mut self.seen), Instant::now());
        let since = |file| (before.get(&file).copied().unwrap_or(now), file);
        self.seen = files.into_iter().map(since).map(|(since, file)| (file, since)).collect();
        Ok(Look { settled, claims, is_empty })
    }

    /// Leaves a file alone for a while, so that it holds up no other.
    pub(super) fn shun(&mut self, file: Found) {
        self.shunned.insert(file, Instant::now());
    }

    /// A file that replaces one which was taken has to settle for itself, however alike they look.
    pub(super) fn forget(&mut self, taken: &[Found]) {
        for file in taken {
            self.seen.remove(file);
        }
    }
}
