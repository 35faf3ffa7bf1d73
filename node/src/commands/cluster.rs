//! `fermata cluster add`, `remove` and `recover`.

use std::io::{self, IsTerminal};
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Result, ensure};
use fermata_client::Client;
use fermata_client::v1::MemberState;
use fermata_server::{Recovery, peer_address};
use indicatif::{ProgressBar, ProgressFinish};
use serde_json::json;

use crate::connection::Connection;
use crate::output::{Output, report};

const POLL: Duration = Duration::from_millis(100);

#[derive(clap::Subcommand)]
pub(crate) enum Cluster {
    /// Make a running node a member, and move replicas to it
    Add {
        /// Its --name, and the address at which the others reach its --peer-listen
        #[arg(value_name = "NAME=HOST:PORT", value_parser = peer_address)]
        node: (String, String),
        #[command(flatten)]
        change: Change,
    },
    /// Move a member's replicas to the others; it can then be stopped
    Remove {
        #[arg(required_unless_present = "except")]
        name: Option<String>,
        /// Remove every member but these
        #[arg(long, value_name = "NAME,…", value_delimiter = ',', conflicts_with = "name")]
        except: Vec<String>,
        #[command(flatten)]
        change: Change,
    },
    /// Make a stopped survivor's data the start of a new cluster, when the majority is gone for
    /// good
    Recover {
        /// The survivor's data folder
        #[arg(long, env = "FERMATA_DATA", value_name = "DIR", default_value = "fermata-data")]
        data: PathBuf,
        /// Do not ask first
        #[arg(long)]
        yes: bool,
    },
}

#[derive(clap::Args)]
pub(crate) struct Change {
    /// Return at once; `fermata status` shows when the replicas have moved
    #[arg(long)]
    no_wait: bool,
    #[command(flatten)]
    connection: Connection,
}

impl Cluster {
    pub(super) async fn execute(self, output: &mut Output) -> Result<()> {
        match self {
            Self::Add { node: (name, address), change } => {
                let client = change.connection.client()?;
                change
                    .follow(
                        &client,
                        client.add_member(&name, &address).await?,
                        ("added", &name),
                        output,
                    )
                    .await
            }
            Self::Remove { name, except, change } => {
                let client = change.connection.client()?;
                let names = match name {
                    Some(name) => vec![name],
                    None => others(&client, &except).await?,
                };
                for name in names {
                    let revision = client.remove_member(&name).await?;
                    change.follow(&client, revision, ("removed", &name), output).await?;
                }
                Ok(())
            }
            Self::Recover { data, yes } => {
                recover(fermata_server::recover(&data)?, yes, output).await
            }
        }
    }
}

impl Change {
    async fn follow(
        &self,
        client: &Client,
        revision: u64,
        (result, name): (&str, &str),
        output: &mut Output,
    ) -> Result<()> {
        if !self.no_wait {
            await_move(client, revision).await?;
        }
        if self.connection.json {
            return output.json(&json!({ "node": name, "result": result }));
        }
        output.line(&format!("{result} {name}"))
    }
}

async fn others(client: &Client, kept: &[String]) -> Result<Vec<String>> {
    let members = client.get_status().await?.members.into_iter().map(|member| member.name);
    let (staying, others): (Vec<_>, Vec<_>) = members.partition(|name| kept.contains(name));
    ensure!(
        !staying.is_empty(),
        "--except names none of the members, which are: {}",
        others.join(", ")
    );
    Ok(others)
}

async fn await_move(client: &Client, revision: u64) -> Result<()> {
    let progress = ProgressBar::new_spinner().with_finish(ProgressFinish::AndClear);
    loop {
        let status = client.get_status().await?;
        let moving = status.partitions.iter().filter(|partition| !partition.settled).count();
        let is_leaving = status.members.iter().any(|it| it.state() == MemberState::Leaving);
        if status.revision >= revision && moving == 0 && !is_leaving {
            return Ok(());
        }
        progress
            .set_message(format!("{moving} of {} partitions are moving", status.partitions.len()));
        tokio::time::sleep(POLL).await;
    }
}

async fn recover(recovery: Recovery, yes: bool, output: &mut Output) -> Result<()> {
    let (name, dropped) = (recovery.name.clone(), recovery.dropped.join(", "));
    if !dropped.is_empty() {
        report::remark(&format!(
            "warning: {name} becomes a new cluster, to which the data of {dropped} cannot return"
        ));
    }
    report::remark(
        "warning: messages that were acknowledged and had not reached this node are lost",
    );
    report::remark(
        "warning: work that it had not heard of is done again, and may be delivered twice",
    );
    for partition in recovery.missing() {
        report::remark(&format!(
            "warning: partition {partition} is not here, and starts empty; to keep it, first copy \
             its folder under partitions/ from another survivor"
        ));
    }
    if !yes && io::stdin().is_terminal() {
        report::remark("Go on? Type yes:");
        ensure!(
            io::stdin().lines().next().transpose()?.is_some_and(|it| it.trim() == "yes"),
            "nothing was changed"
        );
    }
    recovery.run().await?;
    output.line(&format!(
        "recovered: start {name} again, and add empty nodes with `fermata cluster add`"
    ))
}
