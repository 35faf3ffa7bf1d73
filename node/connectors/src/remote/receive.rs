//! Takes the files of a folder on a server.
//!
//! A file is read, published with a mark, and only then deleted or archived. A file that is still
//! there after a crash is known by its mark. So the port needs no right to rename, or to make folders.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use async_trait::async_trait;
use bytes::Bytes;
use fermata_engine::PortId;
use globset::GlobMatcher;

use super::download::download;
use super::files::{Connection, FileError, find_folder, in_time, join};
use super::site::Site;
use crate::file::large::{LargeFile, take_large, with_lease};
use crate::file::marks::{self, FileMark, Stamp};
use crate::file::name::with_suffix;
use crate::file::options::{EMPTY_SETTLES, Taking};
use crate::file::temporary;
use crate::net::Reusable;
use crate::own_files::{NodeFiles, matcher};
use crate::probe::Probe;
use crate::source::{Batch, Labels, Poll, Polled, Source, SourceConfig, Stop};

/// Files are published at least this often, however slowly they come.
const BATCH_TIME: Duration = Duration::from_secs(1);
/// A connection is closed before a longer pause, since servers allow few.
const IDLE_MAX: Duration = Duration::from_secs(60);
/// No file has it, so one that is listed with it is never read.
const UNKNOWN: Stamp = Stamp { modified: i64::MAX, size: 0 };
const PAUSE_MIN: Duration = Duration::from_millis(20);

#[derive(Clone, Debug, PartialEq)]
pub(super) struct RemoteInbox {
    pub(super) site: Site,
    pub(super) taking: Taking,
    /// From the port's folder, unless it starts with `/`.
    pub(super) archive: Option<String>,
    pub(super) every: Duration,
}

#[async_trait]
impl SourceConfig for RemoteInbox {
    fn open(&self, _: &PortId, files: Arc<NodeFiles>) -> Box<dyn Source> {
        let pattern = matcher(&self.taking.pattern);
        Box::new(RemoteSource {
            config: self.clone(),
            pattern,
            spool: files.data.clone().unwrap_or_else(std::env::temp_dir),
            connection: None,
            seen: HashMap::new(),
        })
    }

    fn interval(&self) -> Duration {
        self.every
    }

    fn labels(&self) -> Labels {
        Labels {
            failure_code: "ServerFailed",
            items: "files",
            place: self.site.server.address.clone(),
        }
    }

    async fn probe(&self, probe: &mut Probe<'_>) -> Result<String, String> {
        let visit = self.site.visit(&mut probe.secrets, probe.limits).map_err(|it| it.reason)?;
        let Connection { mut files, folder } = visit.connect().await.map_err(|it| it.reason)?;
        let (names, pattern) = (
            files.list(&folder, false).await.map_err(|it| it.text)?,
            matcher(&self.taking.pattern),
        );
        let count = names.iter().filter(|it| is_wanted(&it.0, &pattern)).count();
        Ok(format!("{}, and may list {folder}, where {count} names match", visit.login.describe()))
    }
}

fn is_wanted(name: &str, pattern: &GlobMatcher) -> bool {
    !name.starts_with('.')
        && !name.contains('/')
        && pattern.is_match(name)
        && !temporary::is_unasked(name, pattern)
}

struct RemoteSource {
    config: RemoteInbox,
    pattern: GlobMatcher,
    /// Where a large file is kept while it is being published.
    spool: PathBuf,
    connection: Option<Connection>,
    seen: HashMap<String, Seen>,
}

#[derive(Clone, Copy)]
struct Seen {
    stamp: Stamp,
    /// By our own clock, since the server's may be wrong.
    since: Instant,
    /// Its bytes are known to be those that its mark is of.
    is_published: bool,
}

#[async_trait]
impl Source for RemoteSource {
    async fn poll(&mut self, poll: &mut Poll<'_>) -> Result<Polled, Stop> {
        let config = self.config.clone();
        let visit = config.site.visit(&mut poll.secrets, poll.limits)?;
        let mut kept = self.connection.take();
        if let Some(connection) = &mut kept
            && !connection.is_alive_in_time().await
        {
            kept = None;
        }
        let connection = match kept {
            Some(connection) => connection,
            None => visit.connect().await?,
        };
        let place = format!("{}{}", config.site.server.host, connection.folder);
        let mut round = Round {
            config: &config,
            spool: &self.spool,
            connection,
            place,
            seen: &mut self.seen,
            archive: None,
            problem: None,
        };
        let settling = round.take_all(&self.pattern, poll).await?;
        let pause = settling.map(|it| it.clamp(PAUSE_MIN.min(config.every), config.every));
        let polled = Polled { is_empty: settling.is_none(), problem: round.problem, pause };
        self.connection =
            Some(round.connection).filter(|_| pause.unwrap_or(config.every) <= IDLE_MAX);
        Ok(polled)
    }

    async fn release(&mut self) {
        self.connection = None;
    }

    async fn tidy(&mut self, is_stopped: bool) {
        if is_stopped {
            self.seen.clear();
        }
    }
}

struct Round<'a> {
    config: &'a RemoteInbox,
    spool: &'a Path,
    connection: Connection,
    /// The server and the folder, for the keys of marks and for messages.
    place: String,
    seen: &'a mut HashMap<String, Seen>,
    archive: Option<String>,
    problem: Option<String>,
}

impl Round<'_> {
    /// Returns how long it is until the next file has settled, if one is settling.
    async fn take_all(
        &mut self,
        pattern: &GlobMatcher,
        poll: &mut Poll<'_>,
    ) -> Result<Option<Duration>, Stop> {
        let (Taking { settle, keeps, .. }, began) = (self.config.taking.clone(), Instant::now());
        let files = self.look(pattern, poll).await?;
        let listed = HashSet::from_iter(files.iter().map(|(_, name)| self.key(name)));
        let (mut batch, mut taken, mut batch_began) =
            (Batch::new(&self.place), Vec::new(), Instant::now());
        let mut settling: Option<Duration> = None;
        for (stamp, name) in files {
            let (key, seen) = (self.key(&name), self.seen[&name]);
            let mark = FileMark::get(poll.marks, key);
            let same = mark.as_ref().filter(|it| it.stamp() == stamp);
            if same.is_some_and(|it| keeps || !it.was_read()) {
                continue;
            }
            let wait = if stamp.size == 0 { settle.saturating_mul(EMPTY_SETTLES) } else { settle };
            // A file must be seen twice, so that one which a listing has missed is not overtaken.
            if same.is_none() && (seen.since >= began || began - seen.since < wait) {
                let left = wait.saturating_sub(seen.since.elapsed());
                settling = Some(settling.map_or(left, |it| it.min(left)));
                if stamp.size == 0 { continue } else { break }
            }
            let (is_unread, limit) = (same.is_none() || !seen.is_published, poll.whole_file_max());
            if is_unread && stamp.size > limit && poll.takes_large_files() {
                self.publish(&mut batch, &mut taken, poll).await?;
                match with_lease(poll, download(&mut self.connection, (&name, stamp), self.spool))
                    .await?
                {
                    Ok(Some(copy)) => {
                        let file = LargeFile::new(name.clone(), copy, stamp.size, poll).await?;
                        take_large(&self.place, key, stamp, &file, poll).await?;
                    }
                    Ok(None) => return Ok(Some(settle)),
                    Err(error) => {
                        self.note(error)?;
                        continue;
                    }
                }
                // The next round removes it, since the server may have closed this connection by now.
                self.seen.entry(name.clone()).and_modify(|it| it.is_published = true);
                return Ok(Some(Duration::ZERO));
            } else if is_unread {
                let bytes = match in_time(self.read(&name, stamp, limit)).await {
                    Ok(Some(bytes)) => bytes,
                    Ok(None) => {
                        settling = Some(settling.unwrap_or(settle));
                        continue;
                    }
                    Err(error) => {
                        self.note(error)?;
                        continue;
                    }
                };
                if !same.zip(bytes.as_ref()).is_some_and(|(mark, bytes)| mark.is_of(bytes)) {
                    let (item, note) = marks::take((&self.place, &name), stamp, bytes, mark, limit);
                    batch.push(item);
                    batch.marks.push((key, note));
                }
            }
            taken.push(name);
            if poll.is_full(&batch) || batch_began.elapsed() > BATCH_TIME {
                self.publish(&mut batch, &mut taken, poll).await?;
                batch_began = Instant::now();
            }
        }
        self.publish(&mut batch, &mut taken, poll).await?;
        poll.change_marks(marks::review(poll.marks, &listed, keeps)).await?;
        Ok(settling)
    }

    fn key(&self, name: &str) -> u128 {
        marks::key(&self.place, name.as_bytes())
    }

    /// One file that the server refuses holds up no other.
    fn note(&mut self, error: FileError) -> Result<(), Stop> {
        if error.is_lost {
            return Err(error.into());
        }
        self.problem.get_or_insert(format!("FileStuck: {}", error.text));
        Ok(())
    }

    /// The files that are for this port, oldest first.
    async fn look(
        &mut self,
        pattern: &GlobMatcher,
        poll: &mut Poll<'_>,
    ) -> Result<Vec<(Stamp, String)>, Stop> {
        let (folder, mut files, mut renewed) =
            (self.connection.folder.clone(), Vec::new(), Instant::now());
        for (name, listed) in in_time(self.connection.files.list(&folder, false)).await? {
            if !is_wanted(&name, pattern) {
                continue;
            }
            if name.contains(char::REPLACEMENT_CHARACTER) {
                self.note(FileError::new(
                    false,
                    ("take", &join(&folder, &name)),
                    "its name is not UTF-8; rename it",
                ))?;
                continue;
            }
            let stamp = match listed {
                None => match in_time(self.connection.files.stamp(&join(&folder, &name))).await {
                    Ok(stamp) => stamp,
                    // As it was, so that a file which has been published keeps its mark.
                    Err(error) => self
                        .note(error)
                        .map(|()| Some(self.seen.get(&name).map_or(UNKNOWN, |it| it.stamp)))?,
                },
                listed => listed,
            };
            files.extend(stamp.map(|it| (it, name)));
            if renewed.elapsed() > BATCH_TIME {
                poll.lease.renew().await?;
                renewed = Instant::now();
            }
        }
        files.sort();
        files.dedup_by(|one, other| one.1 == other.1);
        let (before, since) = (std::mem::take(self.seen), Instant::now());
        for (stamp, name) in &files {
            let known = before.get(name).filter(|it| it.stamp == *stamp).copied();
            self.seen.insert(
                name.clone(),
                known.unwrap_or(Seen { stamp: *stamp, since, is_published: false }),
            );
        }
        Ok(files)
    }

    /// `None` if the file has changed or gone, and `Some(None)` if it is over the `limit`.
    async fn read(
        &mut self,
        name: &str,
        stamp: Stamp,
        limit: u64,
    ) -> Result<Option<Option<Bytes>>, FileError> {
        if stamp.size > limit {
            return Ok(Some(None));
        }
        let (files, path) = (&mut self.connection.files, join(&self.connection.folder, name));
        let read = files.read(&path, 0, stamp.size + 1).await;
        if !read.as_ref().is_err_and(|it| it.is_lost) && files.stamp(&path).await? != Some(stamp) {
            return Ok(None);
        }
        let bytes = read?;
        if bytes.len() as u64 != stamp.size {
            return Err(FileError::wrong_size(&path, stamp));
        }
        Ok(Some(Some(bytes.into())))
    }

    /// Commits the batch, and then takes the files out of the folder.
    async fn publish(
        &mut self,
        batch: &mut Batch,
        taken: &mut Vec<String>,
        poll: &mut Poll<'_>,
    ) -> Result<(), Stop> {
        poll.flush(batch).await?;
        let mut spent = Vec::new();
        for name in std::mem::take(taken).into_iter().filter(|_| !self.config.taking.keeps) {
            let key = self.key(&name);
            let Some(mark) = FileMark::get(poll.marks, key).filter(FileMark::was_read) else {
                continue;
            };
            self.seen.entry(name.clone()).and_modify(|it| it.is_published = true);
            match in_time(self.remove(&name, mark.stamp())).await {
                Ok(true) => {
                    self.seen.remove(&name);
                    spent.push((key, None));
                }
                Ok(false) => {}
                Err(mut error) => {
                    error.text += if error.is_lost {
                        ""
                    } else {
                        "; it has been published, and `keep: true` would leave it there"
                    };
                    self.note(error)?;
                }
            }
        }
        poll.change_marks(spent).await
    }

    /// Finds or makes the port's `archive`, once in a round.
    async fn archive(&mut self) -> Result<Option<String>, FileError> {
        let Connection { files, folder } = &mut self.connection;
        if let (None, Some(given)) = (&self.archive, &self.config.archive) {
            let path = match given.starts_with('/') || given.starts_with("~/") {
                true => {
                    find_folder(&mut **files, &join("/", given.trim_matches('/')), false).await?
                }
                false => join(folder, given.trim_end_matches('/')),
            };
            files.expect_folder(&path).await?;
            if files.real_path(&path).await? == files.real_path(folder).await? {
                return Err(FileError::new(
                    false,
                    ("archive to", &path),
                    "it is the port's own folder",
                ));
            }
            self.archive = Some(path);
        }
        Ok(self.archive.clone())
    }

    /// Returns false, and leaves the file, if it has changed since it was read.
    async fn remove(&mut self, name: &str, stamp: Stamp) -> Result<bool, FileError> {
        let archive = self.archive().await?;
        let Connection { files, folder } = &mut self.connection;
        let (path, mut archived) = (join(folder, name), None);
        if let Some(archive) = archive {
            let first = join(&archive, name);
            let second = || {
                with_suffix(Path::new(&first), &ulid::Ulid::new().to_string()).display().to_string()
            };
            archived = Some(if files.stamp(&first).await?.is_some() { second() } else { first });
        }
        match (files.stamp(&path).await?, archived) {
            (None, _) => Ok(true),
            (Some(now), _) if now != stamp => Ok(false),
            (_, Some(archived)) => files.rename(&path, &archived).await.map(|()| true),
            (_, None) => files.remove(&path).await.map(|()| true),
        }
    }
}
