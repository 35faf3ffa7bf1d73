//! The files that `publish` and `run` send.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use bytesize::ByteSize;
use fermata_client::v1::{PublishRequest, PublishResponse};
use fermata_client::{Client, Code};

use crate::output::{printable, report};

/// The most that protobuf can carry. A node's own limit is for the node to apply.
pub(crate) const BODY_BYTES_MAX: usize = i32::MAX as usize;

/// The document of one message.
#[derive(Clone)]
pub(crate) enum Input {
    Stdin,
    File(PathBuf),
}

/// A port, written `APP/PORT`.
#[derive(Clone)]
pub(crate) struct Destination {
    pub(crate) application: String,
    pub(crate) port: String,
}

impl std::str::FromStr for Destination {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let names = text
            .split_once('/')
            .filter(|(application, port)| !application.is_empty() && !port.is_empty());
        let (application, port) =
            names.ok_or("name the application and its port, such as invoices/inbox")?;
        Ok(Self { application: application.to_owned(), port: port.to_owned() })
    }
}

pub(crate) enum Outcome {
    Published(PublishResponse),
    /// Only this input is at fault, so the next may still be sent.
    Refused(anyhow::Error),
    /// It is durable at a two-way port, which has given no reply.
    Unanswered(anyhow::Error),
}

impl Input {
    pub(crate) fn at(path: &Path) -> Self {
        if path.as_os_str() == "-" { Self::Stdin } else { Self::File(path.to_owned()) }
    }

    /// `-` is standard input, and a folder stands for the visible files in it that have no temporary
    /// name, in order of name. Fails if a path does not exist.
    pub(crate) fn expand(paths: &[PathBuf]) -> Result<Vec<Self>> {
        let mut inputs = Vec::new();
        for path in paths {
            let unreadable = || format!("cannot read {}", path.display());
            match Self::at(path) {
                Self::File(_) if fs::metadata(path).with_context(unreadable)?.is_dir() => {
                    for file in files_in(path).with_context(unreadable)?.into_iter().map(Self::File)
                    {
                        if fermata_connectors::file::is_temporary(&file.file_name()) {
                            let label = printable(&file.label());
                            report::remark(&format!("skipped {label}, which has a temporary name"));
                        } else {
                            inputs.push(file);
                        }
                    }
                }
                input => inputs.push(input),
            }
        }
        Ok(inputs)
    }

    /// How the user wrote it.
    pub(crate) fn label(&self) -> String {
        match self {
            Self::Stdin => "-".to_owned(),
            Self::File(path) => path.display().to_string(),
        }
    }

    /// Empty for standard input.
    pub(crate) fn file_name(&self) -> String {
        match self {
            Self::Stdin => String::new(),
            Self::File(path) => path.file_name().unwrap_or_default().display().to_string(),
        }
    }

    /// Fails only if later inputs would fail too, or if it is unknown whether this one was
    /// published, so that going on could break their order.
    pub(crate) async fn publish(
        &self,
        client: &Client,
        to: &Destination,
        idempotency_key: String,
        bytes_max: usize,
        reply_timeout: Option<Duration>,
    ) -> Result<Outcome> {
        let input = self.clone();
        let body = match tokio::task::spawn_blocking(move || input.read(bytes_max)).await? {
            Ok(body) => body.into(),
            Err(error) => return Ok(Outcome::Refused(error)),
        };
        let Destination { application, port } = to.clone();
        let file_name = self.file_name();
        let reply_timeout = reply_timeout.map(TryInto::try_into).transpose()?;
        let request = PublishRequest {
            application,
            port,
            body,
            idempotency_key,
            file_name,
            reply_timeout,
            traceparent: std::env::var("TRACEPARENT").unwrap_or_default(),
        };
        match client.publish(request).await {
            Ok(receipt) => Ok(Outcome::Published(receipt)),
            Err(error) => match error.status() {
                Some(Code::InvalidArgument | Code::OutOfRange | Code::AlreadyExists) => {
                    Ok(Outcome::Refused(error.into()))
                }
                Some(Code::Aborted | Code::DeadlineExceeded) => {
                    Ok(Outcome::Unanswered(error.into()))
                }
                _ => Err(error.into()),
            },
        }
    }

    pub(crate) fn read(&self, bytes_max: usize) -> Result<Vec<u8>> {
        let bytes = match self {
            Self::Stdin => read_at_most(io::stdin(), bytes_max)?,
            Self::File(path) if fs::metadata(path)?.len() > bytes_max as u64 => None,
            Self::File(path) => read_at_most(File::open(path)?, bytes_max)?,
        };
        let limit = ByteSize(bytes_max as u64);
        bytes.ok_or_else(|| anyhow!("TooLarge: it is over the limit of {limit} for a message"))
    }
}

/// `None` if there is more than `bytes_max` to read.
pub(crate) fn read_at_most(reader: impl Read, bytes_max: usize) -> io::Result<Option<Vec<u8>>> {
    let mut bytes = Vec::new();
    reader.take((bytes_max as u64).saturating_add(1)).read_to_end(&mut bytes)?;
    Ok((bytes.len() <= bytes_max).then_some(bytes))
}

/// The visible files in a folder, in order of name.
pub(crate) fn files_in(folder: &Path) -> io::Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        if !entry.file_name().as_encoded_bytes().starts_with(b".") && entry.path().is_file() {
            files.push(entry.path());
        }
    }
    files.sort();
    Ok(files)
}
