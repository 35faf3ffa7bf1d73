//! `fermata apps`.

use anyhow::Result;
use fermata_client::v1;
use futures::{StreamExt, stream};
use serde_json::{Value, json};

use super::list::List;
use crate::connection::Connection;
use crate::output::{Output, clock_time, non_empty, rfc3339};

#[derive(clap::Args)]
pub(crate) struct Apps {
    #[command(flatten)]
    connection: Connection,
}

impl Apps {
    pub(super) async fn execute(self, output: &mut Output) -> Result<()> {
        let applications = self.connection.client()?.list_applications().await?;
        let list = List {
            headings: [
                "NAME",
                "VERSION",
                "DEPLOYED",
                "RUNNING",
                "WAITING",
                "COMPLETED",
                "HELD",
                "QUEUED",
                "SUSPENDED",
            ],
            to_row,
            to_json,
            when_empty: "no applications; deploy one with `fermata deploy APP`",
        };
        list.print(stream::iter(applications).map(Ok).boxed(), self.connection.json, output).await
    }
}

fn to_row(application: &v1::Application) -> [String; 9] {
    let counts = application.counts.unwrap_or_default();
    let mut version = application.version.to_string();
    if !application.draining_versions.is_empty() {
        let older: Vec<_> = application.draining_versions.iter().map(u32::to_string).collect();
        version += &format!(" (draining {})", older.join(", "));
    }
    [
        application.name.clone(),
        version,
        clock_time(application.deployed_at),
        counts.instances_running.to_string(),
        counts.instances_waiting.to_string(),
        counts.instances_completed.to_string(),
        counts.messages_held.to_string(),
        counts.messages_queued.to_string(),
        (counts.instances_suspended + counts.messages_suspended).to_string(),
    ]
}

pub(super) fn to_json(application: &v1::Application) -> Value {
    let counts = application.counts.unwrap_or_default();
    let ports = application.ports.iter().map(super::ports::to_json);
    json!({
        "name": application.name,
        "version": application.version,
        "deployed_at": rfc3339(application.deployed_at),
        "draining_versions": application.draining_versions,
        "settings": application.settings,
        "environment": non_empty(&application.environment),
        "overridden": application.overridden,
        "orchestrations": application.orchestrations,
        "ports": ports.collect::<Value>(),
        "instances": {
            "running": counts.instances_running,
            "waiting": counts.instances_waiting,
            "suspended": counts.instances_suspended,
            "completed": counts.instances_completed,
            "terminated": counts.instances_terminated,
        },
        "messages": {
            "held": counts.messages_held,
            "queued": counts.messages_queued,
            "suspended": counts.messages_suspended,
            "received": counts.messages_received,
            "delivered": counts.messages_delivered,
        },
    })
}
