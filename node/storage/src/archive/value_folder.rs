//! Makes the names of new value files durable before a version of the tree refers to them.
//!
//! lsm-tree syncs such a file, but not the folder that names it. It creates the files as rows are
//! written, and publishes the version afterwards, so the folder is synced between the two.

use std::panic;
use std::path::{Path, PathBuf};

use lsm_tree::compaction::filter::Context;
use lsm_tree::compaction::{CompactionFilter, Factory, ItemAccessor, Verdict};

use crate::error::Result;
use crate::files;

/// It is also a compaction filter that keeps every row, since the end of a filter is the only place
/// where lsm-tree runs our code between a merge and the publication of its version.
#[derive(Clone)]
pub(super) struct ValueFolder(PathBuf);

impl ValueFolder {
    pub(super) fn of(tree: &Path) -> Self {
        Self(tree.join("blobs"))
    }

    pub(super) fn sync(&self) -> Result<()> {
        files::sync(&self.0)
    }
}

impl Factory for ValueFolder {
    fn name(&self) -> &str {
        "sync of the value folder"
    }

    fn make_filter(&self, _: &Context) -> Box<dyn CompactionFilter> {
        Box::new(self.clone())
    }
}

impl CompactionFilter for ValueFolder {
    fn filter_item(&mut self, _: ItemAccessor<'_>, _: &Context) -> lsm_tree::Result<Verdict> {
        Ok(Verdict::Keep)
    }

    /// This cannot return an error, so it unwinds with one to keep the version from being published.
    fn finish(self: Box<Self>) {
        if let Err(error) = self.sync() {
            panic::resume_unwind(Box::new(error));
        }
    }
}
