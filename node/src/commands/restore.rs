//! `fermata restore`.
//!
//! Invariant: a damaged file is refused before the cluster hears of it.

use std::fs::File;
use std::io::{self, BufReader, Read};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use bytes::Bytes;
use fermata_server::{check_backup, decrypted, newest_backup};
use futures::stream;
use serde_json::json;
use tokio::sync::mpsc;

use super::backup::{Progress, describe, is_standard};
use crate::connection::Connection;
use crate::input;
use crate::output::{Output, rfc3339};

const CHUNK_BYTES: usize = 1 << 20;
const IDENTITY_BYTES_MAX: usize = 1 << 20;
const NEXT_STEPS: &str = "
Every port is stopped. Make sure that the old cluster is too.
What arrived after that time is lost. Have it sent again before you start the send ports.
What an at-most-once port may have sent since the backup is DeliveryInDoubt: see `fermata causes`.
To go live, run `fermata port start --all`.";

#[derive(clap::Args)]
pub(crate) struct Restore {
    /// The backup, or a --backup-folder for its newest; - is standard input
    file: PathBuf,

    /// Only check that it is whole, without a node
    #[arg(long)]
    check: bool,

    /// The file with the age secret key that decrypts it; - is standard input
    #[arg(long, value_name = "FILE")]
    identity: Option<PathBuf>,

    #[command(flatten)]
    connection: Connection,
}

impl Restore {
    pub(super) async fn execute(self, output: &mut Output) -> Result<()> {
        let cannot = |path: &Path| format!("cannot use {}", path.display());
        let path = match self.file.is_dir() {
            true => newest_backup(&self.file).with_context(|| cannot(&self.file))?,
            false => self.file.clone(),
        };
        let identity = self.identity.as_deref().map(|it| read_identity(it, &path)).transpose()?;
        let backup = || -> Result<Box<dyn Read + Send>> {
            let Some(identity) = &identity else { return open(&path) };
            let plain = decrypted(BufReader::new(open(&path)?), identity);
            Ok(Box::new(plain.with_context(|| cannot(&path))?))
        };
        // A pipe can be read only once. The cluster checks it too, and runs none of a damaged one.
        if self.check || path.is_file() {
            let summary = check_backup(BufReader::with_capacity(CHUNK_BYTES, backup()?));
            let summary = summary.with_context(|| cannot(&path))?;
            if self.check {
                return describe(summary, &path, self.connection.json, output);
            }
        }
        let mut chunks = read_ahead(backup()?);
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

fn open(path: &Path) -> Result<Box<dyn Read + Send>> {
    if is_standard(path) {
        return Ok(Box::new(io::stdin()));
    }
    Ok(Box::new(File::open(path).with_context(|| format!("cannot read {}", path.display()))?))
}

fn read_identity(path: &Path, backup: &Path) -> Result<String> {
    let is_key = path.to_string_lossy().to_uppercase().contains("AGE-SECRET-KEY-");
    ensure!(
        !is_key,
        "--identity takes the file that holds a key, or - to read one from standard input"
    );
    let is_shared = is_standard(path) && is_standard(backup);
    ensure!(!is_shared, "standard input can give the backup or --identity, but not both");
    let bytes = input::read_at_most(open(path)?, IDENTITY_BYTES_MAX)?;
    let bytes = bytes.context("--identity is too large to be a file of age keys")?;
    Ok(encoding_rs::UTF_8.decode(&bytes).0.into())
}

fn read_ahead(mut backup: Box<dyn Read + Send>) -> mpsc::Receiver<Bytes> {
    let (sender, chunks) = mpsc::channel(1);
    std::thread::spawn(move || {
        let progress = Progress::new();
        loop {
            let mut chunk = Vec::new();
            // The cluster refuses a backup that a failed read has cut short.
            let length =
                (&mut backup).take(CHUNK_BYTES as u64).read_to_end(&mut chunk).unwrap_or(0);
            if length == 0 || sender.blocking_send(Bytes::from(chunk)).is_err() {
                return;
            }
            progress.advance(length);
        }
    });
    chunks
}
