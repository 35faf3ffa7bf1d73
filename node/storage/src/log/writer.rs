//! The one thread that changes the log's files. One sync runs at a time, and covers all that
//! was appended during the last.
//!
//! Invariants: a segment is synced before the next begins, and its file has a segment's name only
//! between the sync of its first record and the sync of its purge.

use std::collections::VecDeque;
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::mpsc::Receiver;
use std::thread::{self, JoinHandle};
use std::time::Duration;

use bytes::Bytes;

use super::Shared;
use super::segment::{self, Position, Segment};
use crate::error::{IoContext, Result};
use crate::records::{LogRecord, Marks};
use crate::{Options, files};

/// After this long without a record, the log is sealed and its recent entries leave memory.
const QUIET: Duration = Duration::from_millis(20);
/// This many synced entries stay in memory, to be applied and sent to followers from there.
const RECENT_ENTRIES_MAX: usize = 8;
/// Bounded, because commits wait while purged segments are retired.
const RETIRED_AT_ONCE_MAX: usize = 8;

const BLANK_PIECES: usize = 16;

pub(super) struct Job {
    pub records: Vec<(LogRecord, Bytes)>,
    pub synced: Box<dyn FnOnce(Result<()>) + Send>,
}

pub(super) struct Writer {
    shared: Arc<Shared>,
    options: Options,
    newest: Segment,
    /// The other segments, ascending.
    older: VecDeque<u64>,
    /// Purged segments, with their sizes. Writing over one changes nothing else on the disk.
    spares: Vec<(PathBuf, u64)>,
    /// Makes a spare of zeros while there is none, so that no commit waits for a file to grow.
    blank: Option<JoinHandle<Option<(PathBuf, u64)>>>,
}

impl Writer {
    /// Resumes at the `tail` of the last of `segments`, or starts a new log.
    pub(super) fn open(
        shared: Arc<Shared>,
        options: Options,
        mut segments: Vec<u64>,
        tail: Option<(u64, Position)>,
    ) -> Result<Self> {
        let newest = match tail {
            Some((salt, end)) => {
                let path = segment::path(&shared.folder, end.segment);
                let resume = || {
                    let file = File::options().write(true).open(&path)?;
                    let mut newest = Segment::at(file, salt, end)?;
                    // Whole records may lie behind a torn one, and a killed process may have left
                    // some that were never synced.
                    newest.trim().and_then(|()| newest.sync(0)).map(|()| newest)
                };
                files::sync(&shared.folder)?;
                resume().cannot("write", &path)?
            }
            None => {
                begin(&shared.folder, None, Position { segment: 0, offset: 0 }, Marks::default())?
            }
        };
        segments.pop();
        Ok(Self {
            shared,
            options,
            newest,
            older: segments.into(),
            spares: Vec::new(),
            blank: None,
        })
    }

    /// Returns when the log is dropped, or has failed.
    pub(super) fn run(&mut self, jobs: &Receiver<Job>) -> Result<()> {
        loop {
            let first = match jobs.recv_timeout(QUIET) {
                Ok(first) => first,
                Err(_) => {
                    self.rest()?;
                    let Ok(first) = jobs.recv() else { break };
                    first
                }
            };
            self.carry_out(Vec::from_iter([first].into_iter().chain(jobs.try_iter())))?;
        }
        self.take_blank();
        self.spares.iter().try_for_each(|(path, _)| files::remove(path))?;
        self.newest.trim().cannot("shorten the log in", &self.shared.folder)
    }

    fn carry_out(&mut self, jobs: Vec<Job>) -> Result<()> {
        let mut records = jobs.iter().flat_map(|job| &job.records);
        let outcome = (records.try_for_each(|(record, payload)| self.write(record, payload)))
            .and_then(|()| self.write_marks())
            .and_then(|()| self.sync());
        let outcome = self.shared.failure.watch(outcome);
        jobs.into_iter().for_each(|job| (job.synced)(outcome.clone()));
        outcome?;
        self.shared.forget_recent(RECENT_ENTRIES_MAX);
        self.start_blank();
        self.retire_purged(RETIRED_AT_ONCE_MAX)
    }

    fn start_blank(&mut self) {
        let bytes = self.options.segment_bytes();
        if self.spares.is_empty() && self.blank.is_none() && self.newest.end().offset > bytes / 2 {
            let path = self.shared.folder.join("blank.spare");
            let thread = thread::Builder::new().name("log-blank".into());
            self.blank = thread.spawn(move || write_blank(path, bytes)).ok();
        }
    }

    fn take_blank(&mut self) {
        self.spares.extend(self.blank.take().and_then(|it| it.join().ok()?));
    }

    fn rest(&mut self) -> Result<()> {
        // Written after a sync, this record proves that a bad record before it is damage.
        self.write_marks().and_then(|()| self.sync())?;
        self.shared.forget_recent(0);
        self.retire_purged(usize::MAX)
    }

    fn write(&mut self, record: &LogRecord, payload: &[u8]) -> Result<()> {
        let end = self.newest.end();
        if end.offset >= self.options.segment_bytes() {
            self.newest.sync(0).cannot("sync the log in", &self.shared.folder)?;
            self.take_blank();
            let (spare, marks) = (self.spares.pop(), self.shared.memory.lock().written.marks);
            self.newest = begin(&self.shared.folder, spare.map(|it| it.0), end, marks)?;
            self.older.push_back(end.segment);
        }
        let place = self.newest.write(record, payload);
        let place = place.cannot("write the log in", &self.shared.folder)?;
        self.shared.memory.lock().written.add(record, place);
        Ok(())
    }

    /// The committed index is written along with other records, and nothing waits for it.
    fn write_marks(&mut self) -> Result<()> {
        let (mut marks, committed) = {
            let memory = self.shared.memory.lock();
            (memory.written.marks, memory.marks.committed)
        };
        if super::index_after(committed) <= super::index_after(marks.last) {
            marks.committed = committed;
        }
        self.write(&marks.into(), &[])
    }

    fn sync(&mut self) -> Result<()> {
        let ahead = self.options.segment_bytes() / 16;
        self.newest.sync(ahead).cannot("sync the log in", &self.shared.folder)
    }

    fn retire_purged(&mut self, most: usize) -> Result<()> {
        let (folder, kept) = (&self.shared.folder, self.older.len());
        let first = self.shared.memory.lock().written.first_segment().unwrap_or(u64::MAX);
        while kept - self.older.len() < most
            && let Some(number) = self.older.pop_front_if(|number| *number < first)
        {
            let path = segment::path(folder, number);
            let bytes = fs::metadata(&path).cannot("read", &path)?.len();
            if self.spares.iter().map(|it| it.1).sum::<u64>() + bytes > self.options.spare_bytes() {
                fs::remove_file(&path).cannot("remove", &path)?;
            } else {
                let spare = path.with_extension("spare");
                fs::rename(&path, &spare).cannot("rename", &path)?;
                self.spares.push((spare, bytes));
            }
        }
        if self.older.len() < kept { files::sync(folder) } else { Ok(()) }
    }
}

/// If it fails, as on a full disk, the next segment grows as it is written. It syncs in small
/// pieces, so that the log's syncs never queue for long.
fn write_blank(path: PathBuf, bytes: u64) -> Option<(PathBuf, u64)> {
    let zeros = vec![0; bytes as usize / BLANK_PIECES];
    let write = |mut file: File| {
        (0..BLANK_PIECES).try_for_each(|_| file.write_all(&zeros).and(file.sync_data()))
    };
    File::create(&path).and_then(write).inspect_err(|_| drop(fs::remove_file(&path))).ok()?;
    Some((path, bytes))
}

/// Begins the segment that follows the one which ends at `previous`.
fn begin(
    folder: &Path,
    spare: Option<PathBuf>,
    previous: Position,
    marks: Marks,
) -> Result<Segment> {
    let start = Position { segment: previous.segment + 1, offset: 0 };
    let path = segment::path(folder, start.segment);
    let spare = spare.unwrap_or_else(|| path.with_extension("spare"));
    let fill = || {
        let file = File::options().write(true).create(true).truncate(false).open(&spare)?;
        let mut segment = Segment::at(file, rand::random(), start)?;
        segment.write(&LogRecord { previous_bytes: previous.offset, ..marks.into() }, &[])?;
        segment.sync(0)?;
        io::Result::Ok(segment)
    };
    let segment = fill().cannot("write", &spare)?;
    files::rename(&spare, &path).map(|()| segment)
}
