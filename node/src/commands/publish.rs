//! `fermata publish`.
//!
//! Invariant: a file is sent only when the one before it is durable or refused, so they keep their
//! order.

use std::collections::HashMap;
use std::io::{self, IsTerminal};
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use clap::builder::NonEmptyStringValueParser;
use fermata_client::v1::PublishResponse;
use serde_json::json;

use super::exit_status;
use crate::connection::{Connection, duration};
use crate::input::{BODY_BYTES_MAX, Destination, Input, Outcome};
use crate::output::{Output, report};

#[derive(clap::Args)]
pub(crate) struct Publish {
    /// The receive port
    #[arg(value_name = "APP/PORT")]
    to: Destination,

    /// One message each, in order; - is standard input, and a folder is the files in it
    #[arg(required = true, value_name = "FILE")]
    paths: Vec<PathBuf>,

    /// An idempotency key: repeating the command with it publishes nothing twice
    #[arg(long, value_name = "KEY", value_parser = NonEmptyStringValueParser::new())]
    id: Option<String>,

    /// How long to wait for a two-way port's reply [default: 60s]
    #[arg(long, value_name = "DURATION", value_parser = duration)]
    timeout: Option<Duration>,

    #[command(flatten)]
    connection: Connection,
}

impl Publish {
    pub(super) async fn execute(self, output: &mut Output) -> Result<ExitCode> {
        let client = self.connection.client()?;
        let inputs = Input::expand(&self.paths)?;
        ensure!(!inputs.is_empty(), "there are no files to publish");
        let mut refused = 0;
        for (input, key) in inputs.iter().zip(self.keys(&inputs)) {
            let file = input.label();
            let outcome = input.publish(&client, &self.to, key, BODY_BYTES_MAX, self.timeout).await;
            match outcome.with_context(|| format!("stopped at {file}"))? {
                Outcome::Published(receipt) => {
                    self.print(&file, &receipt, inputs.len() > 1, output)?;
                    if let Some(reply) = receipt.reply.filter(|reply| reply.status >= 400) {
                        refused += 1;
                        report::remark(&format!(
                            "the reply to {file} has the status {}",
                            reply.status
                        ));
                    }
                }
                Outcome::Unanswered(error) => {
                    refused += 1;
                    report::failure(&error.context(format!("{file} got no reply")));
                }
                Outcome::Refused(error) => {
                    refused += 1;
                    report::failure(&error.context(format!("{file} was refused")));
                }
            }
        }
        Ok(exit_status(refused))
    }

    fn print(
        &self,
        file: &str,
        receipt: &PublishResponse,
        is_one_of_many: bool,
        output: &mut Output,
    ) -> Result<()> {
        if self.connection.json {
            let mut object =
                json!({ "id": receipt.id, "file": file, "duplicate": receipt.duplicate });
            if let Some(reply) = &receipt.reply {
                let text = || String::from_utf8_lossy(&reply.body).into();
                object["status"] = reply.status.into();
                object["reply"] = serde_json::from_slice(&reply.body).unwrap_or_else(|_| text());
            }
            return output.json(&object);
        }
        let Some(reply) = &receipt.reply else {
            let remark = if receipt.duplicate { "  (published before)" } else { "" };
            return output.line(&format!("{}  {file}{remark}", receipt.id));
        };
        output.bytes(&reply.body)?;
        let ends_line =
            !reply.body.ends_with(b"\n") && (is_one_of_many || io::stdout().is_terminal());
        output.bytes(if ends_line { b"\n" } else { b"" })
    }

    /// The idempotency key of each input. An empty one leaves it to the SDK.
    fn keys(&self, inputs: &[Input]) -> Vec<String> {
        let Some(id) = &self.id else { return vec![String::new(); inputs.len()] };
        if matches!(&*self.paths, [only] if !only.is_dir()) {
            return vec![id.clone()];
        }
        // By name, not by place or path, so that a repeat with more files, or from another folder,
        // finds the same keys.
        let mut uses = HashMap::<_, usize>::new();
        let key = |input: &Input| {
            let name = input.file_name();
            match *uses.entry(name.clone()).and_modify(|count| *count += 1).or_insert(1) {
                1 => format!("{id}/{name}"),
                count => format!("{id}/{name}/{count}"),
            }
        };
        inputs.iter().map(key).collect()
    }
}
