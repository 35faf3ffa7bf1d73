//! What `fermata run --until-idle` prints at its end.
//!
//! Totals are of this run alone, although the data folder may hold earlier ones. What is waiting or
//! suspended is shown however old it is.

use std::process::ExitCode;

use anyhow::Result;
use fermata_client::Client;
use fermata_client::v1::{
    Counts, InstanceState, ListInstancesRequest, ListMessagesRequest, MessageState,
};
use fermata_server::Config;
use futures::TryStreamExt;

use crate::commands::exit_status;
use crate::output::{Output, Table};

pub(super) struct Summary {
    application: String,
    before: Counts,
    /// Each a file and the reason.
    refusals: Vec<(String, String)>,
}

impl Summary {
    pub(super) async fn begin(client: &Client, application: &str) -> Result<Self> {
        let before = counts(client, application).await?;
        Ok(Self { application: application.to_owned(), before, refusals: Vec::new() })
    }

    pub(super) fn add_refusal(&mut self, file: String, reason: String) {
        self.refusals.push((file, reason));
    }

    pub(super) async fn print(
        self,
        client: &Client,
        config: &Config,
        output: &mut Output,
    ) -> Result<ExitCode> {
        let now = counts(client, &self.application).await?;
        let since = |total: fn(&Counts) -> u64| total(&now).saturating_sub(total(&self.before));
        let messages = tally(
            &[
                (since(|counts| counts.messages_received), "received"),
                (since(|counts| counts.messages_delivered), "delivered"),
            ],
            &[
                (self.refusals.len() as u64, "refused"),
                (now.messages_held, "held"),
                (now.messages_suspended, "suspended"),
            ],
        );
        let instances = tally(
            &[(since(|counts| counts.instances_completed), "completed")],
            &[
                (since(|counts| counts.instances_terminated), "terminated"),
                (now.instances_waiting, "waiting"),
                (now.instances_suspended, "suspended"),
            ],
        );
        output.fields(&[
            ("Application", &self.application),
            ("Messages", &messages),
            ("Instances", &instances),
        ])?;

        let mut refusals = Table::indented(2);
        for (file, reason) in &self.refusals {
            refusals.paragraph([file, reason]);
        }
        output.section("Refused", refusals)?;

        let suspended = self.print_suspended(client, output).await?;
        if suspended > 0 {
            let (data, files) = (config.data.to_string_lossy(), config.files.to_string_lossy());
            let start = shlex::try_join(["fermata", "node", "--data", &data, "--files", &files])?;
            output.line("")?;
            output.line(&format!("To inspect or resume them, first start the node: {start}"))?;
        }
        Ok(exit_status(self.refusals.len() + suspended))
    }

    /// Returns how many instances and messages are suspended.
    async fn print_suspended(&self, client: &Client, output: &mut Output) -> Result<usize> {
        let mut count = 0;
        let mut print = |command: &str, id: &str, subject: &str, reason: &str| {
            count += 1;
            output.line("")?;
            output.fields(&[
                ("Suspended", subject),
                ("Reason", reason),
                ("Inspect", &format!("fermata {command} {id}")),
            ])
        };

        let mut instances = client.list_instances(ListInstancesRequest {
            application: self.application.clone(),
            state: InstanceState::Suspended.into(),
            ..Default::default()
        });
        while let Some(instance) = instances.try_next().await? {
            let subject = format!("an instance of {}", instance.orchestration);
            print("instance", &instance.id, &subject, &instance.reason)?;
        }

        let mut messages = client.list_messages(ListMessagesRequest {
            application: self.application.clone(),
            state: MessageState::Suspended.into(),
            ..Default::default()
        });
        while let Some(message) = messages.try_next().await? {
            let name = message.properties.get("FileName").map_or("a message", String::as_str);
            let subject = format!("{name}, at {}", message.place);
            print("message", &message.id, &subject, &message.reason)?;
        }
        Ok(count)
    }
}

/// All zero for an application that is not deployed yet.
async fn counts(client: &Client, name: &str) -> Result<Counts> {
    let mut applications = client.list_applications().await?.into_iter();
    let application = applications.find(|application| application.name == name);
    Ok(application.and_then(|application| application.counts).unwrap_or_default())
}

/// `5 received, 1 refused`: all of `always`, and those of `if_any` that are not zero.
fn tally(always: &[(u64, &str)], if_any: &[(u64, &str)]) -> String {
    let parts = always.iter().chain(if_any.iter().filter(|(count, _)| *count > 0));
    parts.map(|(count, word)| format!("{count} {word}")).collect::<Vec<_>>().join(", ")
}
