//! `fermata backup` and `fermata restore`.
//!
//! Invariant: a backup's file appears whole and checked, or not at all. A damaged file is refused
//! before the cluster hears of it.

use std::fs::{File, Permissions};
use std::io::{self, BufReader, IsTerminal, Read, Write};
use std::os::fd::AsFd;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use bytes::Bytes;
use fermata_server::check_backup;
use futures::{TryStreamExt, stream};
use indicatif::{HumanBytes, ProgressBar, ProgressFinish};
use jiff::Timestamp;
use serde_json::json;
use tokio::sync::mpsc;

use crate::connection::Connection;
use crate::output::{Output, counted, rfc3339};

const CHUNK_BYTES: u64 = 1 << 20;
const NEXT_STEPS: &str = "
Every port is stopped. Make sure that the old cluster is too.
What an at-most-once port may have sent since the backup is DeliveryInDoubt: see `fermata causes`.
To go live, run `fermata port start --all`.";

#[derive(clap::Args)]
pub(crate) struct Backup {
    /// Where to save it; - is standard output
    file: PathBuf,

    #[command(flatten)]
    connection: Connection,
}

#[derive(clap::Args)]
pub(crate) struct Restore {
    /// The backup; - is standard input
    file: PathBuf,

    /// Only check that it is whole, without a node
    #[arg(long)]
    check: bool,

    #[command(flatten)]
    connection: Connection,
}

fn is_standard(path: &Path) -> bool {
    path == Path::new("-")
}

/// Makes the output readable only by its owner, since a shell's `>` lets others read it. A file
/// that another user owns stays as it is.
fn make_private(output: &impl AsFd) {
    if let Ok(file) = output.as_fd().try_clone_to_owned().map(File::from)
        && file.metadata().is_ok_and(|it| it.is_file())
    {
        file.set_permissions(Permissions::from_mode(0o600)).ok();
    }
}

fn progress() -> ProgressBar {
    ProgressBar::new_spinner().with_finish(ProgressFinish::AndClear)
}

fn advance(progress: &ProgressBar, bytes: usize) {
    progress.inc(bytes as u64);
    progress.set_message(HumanBytes(progress.position()).to_string());
}

/// Reads a backup through. Returns when it was taken, and of how many partitions.
fn check(backup: impl Read, path: &Path) -> Result<(Timestamp, u32)> {
    check_backup(BufReader::with_capacity(CHUNK_BYTES as usize, backup))
        .with_context(|| format!("cannot use {}", path.display()))
}

fn describe(
    (taken_at, partitions): (Timestamp, u32),
    path: &Path,
    json: bool,
    output: &mut Output,
) -> Result<()> {
    if json {
        return output.json(&json!({ "taken_at": taken_at.to_string(), "partitions": partitions }));
    }
    let partitions = counted(partitions as usize, "partition");
    output.line(&format!("{} is a whole backup of {partitions}, as of {taken_at}", path.display()))
}

impl Backup {
    pub(super) async fn execute(self, output: &mut Output) -> Result<()> {
        if is_standard(&self.file) {
            ensure!(
                !io::stdout().is_terminal(),
                "a backup is not text; send it to a file or a pipe"
            );
            make_private(&io::stdout());
            return self.save(io::stdout()).await;
        }
        let path = std::path::absolute(&self.file)?;
        let cannot = || format!("cannot write {}", self.file.display());
        ensure!(!path.is_dir(), "{} is a folder; name a file in it", self.file.display());
        let folder = path.parent().with_context(cannot)?;
        let mut draft = tempfile::NamedTempFile::new_in(folder).with_context(cannot)?;
        self.save(&mut draft).await?;
        draft.as_file().sync_all().with_context(cannot)?;
        let checked = check(draft.reopen().with_context(cannot)?, &self.file)?;
        draft.persist(&path).with_context(cannot)?;
        File::open(folder).and_then(|it| it.sync_all()).with_context(cannot)?;
        describe(checked, &self.file, self.connection.json, output)
    }

    async fn save(&self, mut to: impl Write) -> Result<()> {
        let (mut chunks, progress) = (self.connection.client()?.backup().await?, progress());
        while let Some(chunk) = chunks.try_next().await? {
            to.write_all(&chunk).context("cannot write the backup")?;
            advance(&progress, chunk.len());
        }
        to.flush().context("cannot write the backup")
    }
}

impl Restore {
    pub(super) async fn execute(self, output: &mut Output) -> Result<()> {
        let open = || -> Result<Box<dyn Read + Send>> {
            if is_standard(&self.file) {
                return Ok(Box::new(io::stdin()));
            }
            let file = File::open(&self.file);
            Ok(Box::new(file.with_context(|| format!("cannot read {}", self.file.display()))?))
        };
        if self.check {
            return describe(check(open()?, &self.file)?, &self.file, self.connection.json, output);
        }
        // A pipe can be read only once. The cluster checks it too, and runs none of a damaged one.
        if self.file.is_file() {
            check(open()?, &self.file)?;
        }
        let ((sender, mut chunks), mut backup) = (mpsc::channel(1), open()?);
        std::thread::spawn(move || {
            let progress = progress();
            loop {
                let mut chunk = Vec::new();
                // The cluster refuses a backup that a failed read has cut short.
                let length = (&mut backup).take(CHUNK_BYTES).read_to_end(&mut chunk).unwrap_or(0);
                if length == 0 || sender.blocking_send(Bytes::from(chunk)).is_err() {
                    return;
                }
                advance(&progress, length);
            }
        });
        let chunks = stream::poll_fn(move |context| chunks.poll_recv(context));
        let restored = self.connection.client()?.restore(chunks).await?;
        let (taken_at, stopped_before) = (rfc3339(restored.taken_at), restored.stopped_before);
        if self.connection.json {
            return output.json(&json!({ "taken_at": taken_at, "stopped_before": stopped_before }));
        }
        output.line(&format!("restored the cluster as of {}", taken_at.unwrap_or_default()))?;
        NEXT_STEPS.lines().try_for_each(|line| output.line(line))?;
        if !stopped_before.is_empty() {
            let ports = stopped_before.join(", ");
            output
                .line(&format!("That also starts what was stopped before the backup: {ports}"))?;
        }
        Ok(())
    }
}
