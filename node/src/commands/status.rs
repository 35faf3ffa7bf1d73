//! `fermata status`.

use anyhow::Result;
use serde_json::{Value, json};

use crate::connection::Connection;
use crate::output::{Output, Table, clock_time, rfc3339, state_name};

#[derive(clap::Args)]
pub(crate) struct Status {
    #[command(flatten)]
    connection: Connection,
}

impl Status {
    pub(super) async fn execute(self, output: &mut Output) -> Result<()> {
        let status = self.connection.client()?.get_status().await?;
        let state = state_name(status.state().as_str_name());
        if self.connection.json {
            let partitions = status.partitions.iter();
            let partitions = partitions.map(|each| json!({ "id": each.id, "leader": each.leader }));
            return output.json(&json!({
                "node": status.node,
                "state": state,
                "attempt": status.attempt,
                "next_attempt_at": rfc3339(status.next_attempt_at),
                "partitions": partitions.collect::<Value>(),
                "release": status.release,
            }));
        }

        let attempts = (status.attempt > 0).then(|| status.attempt.to_string());
        output.fields(&[
            ("Node", &status.node),
            ("State", &state),
            ("Failed attempts", &attempts.unwrap_or_default()),
            ("Next attempt", &clock_time(status.next_attempt_at)),
            ("Release", &status.release),
        ])?;
        let mut partitions = Table::headed(["PARTITION", "LEADER"]);
        for partition in status.partitions {
            partitions.row([partition.id.to_string(), partition.leader.unwrap_or("-".to_owned())]);
        }
        output.line("")?;
        partitions.print(output)
    }
}
