//! The rows that pile up, in a log-structured tree. The only module that names `lsm-tree`.
//!
//! Unlike sled's, its files are synced and never change, so it is durable state: no snapshot
//! copies it, and no start reads it through. Each flush adds one sorted file, whole or not at all,
//! with the index of the last entry in it.
//!
//! Invariant: it may be ahead of the rest of the state, but never behind. An entry that it already
//! has is applied without the keys that belong here.

mod compactor;
mod value_folder;

use std::fs;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use bytes::{Buf, Bytes};
use lsm_tree::config::PartitioningPolicy;
use lsm_tree::{
    AbstractTree, AnyTree, Cache, Config, DescriptorTable, Guard, KvSeparationOptions, SeqNo,
    SequenceNumberCounter,
};
use prost::Message;

use self::compactor::Compactor;
use self::value_folder::ValueFolder;
use crate::error::{Failure, IoContext, Result, StorageError};
use crate::records::{PAGE_BYTES, Page, Row};
use crate::{Options, files, frame};

/// Holds [`Archive::end`]. It sorts before every key that can be archived.
const END_KEY: &[u8] = &[0];
/// A larger value goes to a file that is not rewritten until most of it is waste.
const INLINE_BYTES_MAX: u32 = 256;
const OPEN_FILES_MAX: usize = 64;

pub(crate) struct Archive {
    path: PathBuf,
    tree: AnyTree,
    /// The log index after the last entry that the archive contains.
    end: AtomicU64,
    /// What that was at the opening. Later flushes hold only entries that were applied here.
    opened_end: u64,
    bulky: &'static [u8],
    failure: Failure,
    compactor: Compactor,
}

fn failed(path: &Path) -> impl Fn(lsm_tree::Error) -> StorageError {
    move |error| match error {
        lsm_tree::Error::Io(cause) if cause.raw_os_error().is_some() => {
            StorageError::Io { action: "use", path: path.into(), cause: cause.into() }
        }
        damage => StorageError::damaged(path, damage),
    }
}

impl Archive {
    pub(crate) fn open(path: &Path, options: &Options, failure: &Failure) -> Result<Self> {
        files::remove_partial(path)?;
        let received = path.with_extension("received");
        if received.exists() {
            files::remove(path)?;
            files::rename(&received, path)?;
        }
        // Without `current` the tree would silently start empty. Without `blobs` it would fail only
        // at a later read.
        if fs::read_dir(path.join("tables")).is_ok_and(|mut tables| tables.next().is_some())
            && let Some(lost) =
                ["current", "blobs"].map(|it| path.join(it)).iter().find(|it| !it.exists())
        {
            return Err(StorageError::damaged(lost, "it is missing"));
        }
        let (numbers, visible) =
            (SequenceNumberCounter::default(), SequenceNumberCounter::default());
        let tree = Config::new(path, numbers.clone(), visible.clone())
            .use_cache(Arc::new(Cache::with_capacity_bytes(options.archive_cache_bytes)))
            .use_descriptor_table(Some(Arc::new(DescriptorTable::new(OPEN_FILES_MAX))))
            // A whole table's filter or index is too much to read again when the cache has lost it.
            .filter_block_partitioning_policy(PartitioningPolicy::all(true))
            .index_block_partitioning_policy(PartitioningPolicy::all(true))
            .with_kv_separation(Some(
                KvSeparationOptions::default()
                    .separation_threshold(INLINE_BYTES_MAX)
                    .staleness_threshold(compactor::WASTE_MAX)
                    .age_cutoff(1.0),
            ))
            .with_compaction_filter_factory(Some(Arc::new(ValueFolder::of(path))))
            .open()
            .map_err(failed(path))?;
        // lsm-tree makes `blobs` last, and does not sync its name.
        files::sync(path)?;
        files::sync_parent(path)?;
        let next = tree.get_highest_seqno().unwrap_or(0) + 1;
        [&numbers, &visible].iter().for_each(|counter| counter.set(next));
        let end = tree.get(END_KEY, SeqNo::MAX).map_err(failed(path))?;
        let end = end.map(|it| u64::decode(&it[..])).transpose().reading(path)?.unwrap_or(0);
        let compactor = Compactor::start(&tree, path, options, failure)?;
        Ok(Self {
            path: path.into(),
            tree,
            end: end.into(),
            opened_end: end,
            bulky: options.bulky,
            failure: failure.clone(),
            compactor,
        })
    }

    pub(crate) fn end(&self) -> u64 {
        self.end.load(Ordering::Relaxed)
    }

    /// Fails if the archive was opened with `index` in it, since a new entry there would be skipped.
    pub(crate) fn expect_before(&self, index: u64) -> Result<()> {
        if self.opened_end <= index {
            return Ok(());
        }
        let problem = "it is ahead of the log, as when a replica is still catching up";
        Err(StorageError::damaged(&self.path, problem))
    }

    pub(crate) fn get(&self, key: &[u8]) -> Result<Option<Bytes>> {
        Ok(self.tree.get(key, SeqNo::MAX).map_err(failed(&self.path))?.map(Bytes::from_owner))
    }

    pub(crate) fn range<'a>(
        &'a self,
        from: &[u8],
        to: &[u8],
    ) -> impl DoubleEndedIterator<Item = Result<(Bytes, Bytes)>> + use<'a> {
        self.tree.range(from..to, SeqNo::MAX, None).map(|row| {
            let (key, value) = row.into_inner().map_err(failed(&self.path))?;
            Ok((Bytes::from_owner(key), Bytes::from_owner(value)))
        })
    }

    /// Writes and syncs `changes`: all that remain before the log index `end`, in key order.
    pub(crate) fn write<'a>(
        &self,
        changes: impl Iterator<Item = (&'a [u8], Option<&'a Bytes>)>,
        end: u64,
    ) -> Result<()> {
        let mut changes = changes.peekable();
        if changes.peek().is_none() {
            return Ok(());
        }
        self.compactor.hold_back(&self.tree, &self.failure)?;
        let mut file = self.tree.ingestion().map_err(failed(&self.path))?;
        file.write(END_KEY, end.encode_to_vec()).map_err(failed(&self.path))?;
        let mut deleted_bytes = 0;
        let written = changes.try_for_each(|(key, value)| match value {
            Some(value) => file.write(key, &value[..]),
            None => {
                if self.bulky.contains(&key[0]) {
                    deleted_bytes += u64::from(self.tree.size_of(key, SeqNo::MAX)?.unwrap_or(0));
                }
                file.write_tombstone(key)
            }
        });
        written.map_err(failed(&self.path))?;
        ValueFolder::of(&self.path).sync()?;
        file.finish().map_err(failed(&self.path))?;
        self.end.store(end, Ordering::Relaxed);
        self.compactor.note_deleted(deleted_bytes);
        self.compactor.wake();
        Ok(())
    }

    /// The size of its files, less the values that are deleted.
    pub(crate) fn live_bytes(&self) -> u64 {
        self.tree.disk_space().saturating_sub(self.tree.stale_blob_bytes())
    }

    /// All of it as it is now, in pages, for another replica to [receive](Self::receive).
    pub(crate) fn export(&self) -> impl Read + Send + use<> {
        let (path, failure) = (self.path.clone(), self.failure.clone());
        let rows = self.tree.iter(SeqNo::MAX, None);
        let rows = rows.map(move |row| failure.watch(row.into_inner().map_err(failed(&path))));
        Export { rows: Some(Box::new(rows)), page: Bytes::new() }
    }

    /// Saves another replica's archive, which takes the place of the one at `path` when that is
    /// next opened. It contains the entries before `applied_end`, even if its own end is lower
    /// because the last of them changed nothing in it.
    pub(crate) fn receive(
        path: &Path,
        mut input: impl Read,
        applied_end: u64,
        options: &Options,
    ) -> Result<()> {
        let partial = path.with_extension("partial");
        files::remove(&partial)?;
        files::create_folder(&partial)?;
        let inner = partial.join("tree");
        {
            let archive = Self::open(&inner, options, &Failure::default())?;
            let mut file = archive.tree.ingestion().map_err(failed(path))?;
            let mut page: Page = frame::read_checked(&mut input).cannot("receive", path)?;
            let end = page.rows.first().filter(|row| row.key == END_KEY);
            let end = end.map(|row| u64::decode(&row.value[..])).transpose().reading(path)?;
            let end = end.unwrap_or(0).max(applied_end);
            file.write(END_KEY, end.encode_to_vec()).map_err(failed(path))?;
            loop {
                page.rows
                    .iter()
                    .filter(|row| row.key != END_KEY)
                    .try_for_each(|row| file.write(&row.key[..], &row.value[..]))
                    .map_err(failed(path))?;
                if page.last {
                    ValueFolder::of(&inner).sync()?;
                    break file.finish().map_err(failed(path))?;
                }
                page = frame::read_checked(&mut input).cannot("receive", path)?;
            }
        }
        files::rename(&inner, &path.with_extension("received"))?;
        fs::remove_dir(&partial).cannot("remove", &partial)
    }
}

struct Export {
    /// `None` after the last page.
    rows: Option<Box<dyn Iterator<Item = Result<lsm_tree::KvPair>> + Send>>,
    page: Bytes,
}

impl Read for Export {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if let Some(rows) = self.rows.as_mut().filter(|_| self.page.is_empty()) {
            let (mut page, mut bytes, mut framed) = (Page::default(), 0, Vec::new());
            while bytes < PAGE_BYTES
                && let Some(row) = rows.next()
            {
                let (key, value) = row.map_err(io::Error::other)?;
                bytes += key.len() + value.len();
                page.rows
                    .push(Row { key: Bytes::from_owner(key), value: Bytes::from_owner(value) });
            }
            page.last = bytes < PAGE_BYTES;
            self.rows.take_if(|_| page.last);
            frame::write_checked(&mut framed, &page)?;
            self.page = framed.into();
        }
        (&mut self.page).reader().read(buffer)
    }
}
