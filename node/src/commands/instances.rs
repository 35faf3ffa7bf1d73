//! `fermata instances`.

use anyhow::Result;
use fermata_client::v1::{self, InstanceState, ListInstancesRequest};
use serde_json::{Value, json};

use super::list::{List, gist, joined};
use crate::connection::Connection;
use crate::output::{Output, clock_time, non_empty, rfc3339, state_name};

#[derive(clap::Args)]
pub(crate) struct Instances {
    /// Only those of this application
    #[arg(long, value_name = "NAME")]
    app: Option<String>,

    /// Only those in this state
    #[arg(long, ignore_case = true)]
    state: Option<State>,

    /// Only those that hold, or have held, this correlation value
    #[arg(long, value_name = "VALUE", allow_negative_numbers = true)]
    key: Option<String>,

    #[command(flatten)]
    connection: Connection,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum State {
    Running,
    Waiting,
    Suspended,
    Completed,
    Terminated,
}

impl Instances {
    pub(super) async fn execute(self, output: &mut Output) -> Result<()> {
        let state = match self.state {
            None => InstanceState::Unspecified,
            Some(State::Running) => InstanceState::Running,
            Some(State::Waiting) => InstanceState::Waiting,
            Some(State::Suspended) => InstanceState::Suspended,
            Some(State::Completed) => InstanceState::Completed,
            Some(State::Terminated) => InstanceState::Terminated,
        };
        let instances = self.connection.client()?.list_instances(ListInstancesRequest {
            application: self.app.unwrap_or_default(),
            state: state.into(),
            key: self.key.unwrap_or_default(),
            with_waits: true,
            ..Default::default()
        });
        let list = List {
            headings: ["ID", "ORCHESTRATION", "VERSION", "STATE", "UPDATED", "KEYS", "REASON"],
            to_row,
            to_json,
            when_empty: "no instances",
        };
        list.print(instances, self.connection.json, output).await
    }
}

fn to_row(instance: &v1::Instance) -> [String; 7] {
    let waits = non_empty(&instance.waits_for).map(|it| format!("waits for {it}"));
    [
        instance.id.clone(),
        format!("{}/{}", instance.application, instance.orchestration),
        instance.version.to_string(),
        state_name(instance.state().as_str_name()),
        clock_time(instance.updated_at),
        gist(&instance.keys.join(", ")),
        gist(&with_undelivered(waits.as_ref().unwrap_or(&instance.reason), &instance.undelivered)),
    ]
}

pub(super) fn to_json(instance: &v1::Instance) -> Value {
    json!({
        "id": instance.id,
        "application": instance.application,
        "orchestration": instance.orchestration,
        "version": instance.version,
        "state": state_name(instance.state().as_str_name()),
        "reason": non_empty(&instance.reason),
        "persistence_points": instance.persistence_points,
        "commits": instance.commits,
        "started_at": rfc3339(instance.started_at),
        "updated_at": rfc3339(instance.updated_at),
        "keys": instance.keys,
        "waits_for": non_empty(&instance.waits_for),
        "undelivered": undelivered_to_json(&instance.undelivered),
    })
}

/// What holds up an instance's messages comes first, since a row may be cut.
pub(super) fn with_undelivered(detail: &str, undelivered: &[v1::Undelivered]) -> String {
    let first = undelivered.first().map(|it| match it.state.as_str() {
        "suspended" => format!("{} is suspended at {}", it.id, it.place),
        _ => format!("{} is {}: {}", it.id, it.state, it.detail),
    });
    joined(first.as_deref().into_iter().chain([detail]))
}

pub(super) fn undelivered_to_json(undelivered: &[v1::Undelivered]) -> Value {
    let one = |it: &v1::Undelivered| json!({ "id": it.id, "state": it.state, "place": it.place, "detail": it.detail });
    undelivered.iter().map(one).collect()
}
