//! `fermata publish`.
//!
//! Invariant: a file is sent only when the one before it is durable or refused, so they keep their
//! order.

use std::collections::HashMap;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use clap::builder::NonEmptyStringValueParser;
use serde_json::json;

use super::exit_status;
use crate::connection::Connection;
use crate::input::{Destination, Input, Outcome};
use crate::output::{Output, report};

/// The most that protobuf can carry. A node's own limit is for the node to apply.
const BODY_BYTES_MAX: usize = i32::MAX as usize;

#[derive(clap::Args)]
pub(crate) struct Publish {
    /// The receive port
    #[arg(value_name = "APP/PORT", value_parser = destination)]
    to: Destination,

    /// One message each, in order; - is standard input, and a folder is the files in it
    #[arg(required = true, value_name = "FILE")]
    paths: Vec<PathBuf>,

    /// An idempotency key: repeating the command with it publishes nothing twice
    #[arg(long, value_name = "KEY", value_parser = NonEmptyStringValueParser::new())]
    id: Option<String>,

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
            let outcome = input.publish(&client, &self.to, key, BODY_BYTES_MAX).await;
            match outcome.with_context(|| format!("stopped at {file}"))? {
                Outcome::Published(receipt) if self.connection.json => output.json(
                    &json!({ "id": receipt.id, "file": file, "duplicate": receipt.duplicate }),
                )?,
                Outcome::Published(receipt) => {
                    let remark = if receipt.duplicate { "  (published before)" } else { "" };
                    output.line(&format!("{}  {file}{remark}", receipt.id))?;
                }
                Outcome::Refused(error) => {
                    refused += 1;
                    report::failure(&error.context(format!("{file} was refused")));
                }
            }
        }
        Ok(exit_status(refused))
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

fn destination(text: &str) -> Result<Destination, &'static str> {
    match text.split_once('/') {
        Some((application, port)) if !application.is_empty() && !port.is_empty() => {
            Ok(Destination { application: application.to_owned(), port: port.to_owned() })
        }
        _ => Err("name the application and its port, such as invoices/inbox"),
    }
}
