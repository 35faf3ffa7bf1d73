//! `fermata resume` and `fermata terminate`. One bad id does not stop the rest.

use std::process::ExitCode;

use anyhow::{Result, bail};
use fermata_client::{Client, Error};
use serde_json::json;

use super::exit_status;
use crate::connection::Connection;
use crate::output::{Output, report};

#[derive(clap::Args)]
pub(crate) struct Targets {
    /// Ids of instances (inst_…) or messages (msg_…)
    #[arg(required = true, value_name = "ID")]
    ids: Vec<String>,

    #[command(flatten)]
    connection: Connection,
}

#[derive(Clone, Copy)]
pub(super) enum Verb {
    Resume,
    Terminate,
}

impl Targets {
    pub(super) async fn steer(self, verb: Verb, output: &mut Output) -> Result<ExitCode> {
        let client = self.connection.client()?;
        let (action, result) = match verb {
            Verb::Resume => ("resume", "resumed"),
            Verb::Terminate => ("terminate", "terminated"),
        };
        let mut failures = 0;
        for id in &self.ids {
            match apply(&client, verb, id).await {
                Ok(()) if self.connection.json => {
                    output.json(&json!({ "id": id, "result": result }))?;
                }
                Ok(()) => output.line(&format!("{result} {id}"))?,
                // Each of the other ids would only wait to fail in the same way.
                Err(error) if matches!(error.downcast_ref(), Some(Error::Unreachable { .. })) => {
                    return Err(error);
                }
                Err(error) => {
                    failures += 1;
                    report::failure(&error.context(format!("cannot {action} {id}")));
                }
            }
        }
        Ok(exit_status(failures))
    }
}

async fn apply(client: &Client, verb: Verb, id: &str) -> Result<()> {
    let kind = id.split_once('_').map(|(kind, _)| kind.to_ascii_lowercase());
    match (verb, kind.as_deref()) {
        (Verb::Resume, Some("inst")) => client.resume_instance(id).await?,
        (Verb::Resume, Some("msg")) => {
            let reason = client.resume_message(id).await?.reason;
            if !reason.is_empty() {
                bail!("it was suspended again: {reason}");
            }
        }
        (Verb::Terminate, Some("inst")) => client.terminate_instance(id).await?,
        (Verb::Terminate, Some("msg")) => client.terminate_message(id).await?,
        _ => bail!("an id starts with inst_ or msg_"),
    }
    Ok(())
}
