//! `fermata instance`.

use anyhow::Result;
use fermata_client::v1::{self, GetInstanceResponse};
use serde_json::{Value, json};

use super::instances;
use crate::connection::Connection;
use crate::output::{Output, Table, clock_time, non_empty, rfc3339, state_name};

#[derive(clap::Args)]
pub(crate) struct Instance {
    /// An instance's id, which starts with inst_
    id: String,

    #[command(flatten)]
    connection: Connection,
}

impl Instance {
    pub(super) async fn execute(self, output: &mut Output) -> Result<()> {
        let found = self.connection.client()?.get_instance(&self.id).await?;
        if self.connection.json { output.json(&to_json(found)) } else { print(found, output) }
    }
}

fn print(found: GetInstanceResponse, output: &mut Output) -> Result<()> {
    let instance = found.instance.unwrap_or_default();
    output.fields(&[
        ("Instance", &instance.id),
        ("Orchestration", &format!("{}/{}", instance.application, instance.orchestration)),
        ("Version", &instance.version.to_string()),
        ("State", &state_name(instance.state().as_str_name())),
        ("Reason", &instance.reason),
        ("Keys", &instance.keys.join(", ")),
        ("Started", &clock_time(instance.started_at)),
        ("Updated", &clock_time(instance.updated_at)),
        ("Persistence points", &instance.persistence_points.to_string()),
        ("Commits", &instance.commits.to_string()),
    ])?;

    let mut waits = Table::indented(2);
    for wait in found.waits {
        let step = wait.step.unwrap_or_default();
        let until = wait.until.map(|_| format!(", until {}", clock_time(wait.until)));
        waits.row([step.location, step.label, wait.description + &until.unwrap_or_default()]);
    }
    output.section("Waiting for", waits)?;

    let mut variables = Table::indented(2);
    for variable in found.variables {
        variables.row([variable.name, variable.value]);
    }
    output.section("Variables", variables)?;
    output.section("History", history(found.history))
}

fn history(events: Vec<v1::Event>) -> Table<5> {
    let mut table = Table::indented(2);
    let mut next = 1;
    for event in events {
        if event.number > next {
            table.row(["…", "", "", "", &format!("{} not kept", event.number - next)]);
        }
        next = event.number + 1;
        let step = event.step.unwrap_or_default();
        table.paragraph([
            &event.number.to_string(),
            &rfc3339(event.at).unwrap_or_default(),
            &step.location,
            &event.kind,
            non_empty(&event.detail).unwrap_or(&step.label),
        ]);
    }
    table
}

fn to_json(found: GetInstanceResponse) -> Value {
    let variables = found.variables.into_iter().map(|v1::Variable { name, value, .. }| {
        // A value that the node has cut short is no longer JSON, so it stays text.
        (name, serde_json::from_str(&value).unwrap_or(Value::String(value)))
    });
    let waits = found.waits.into_iter().map(|wait| {
        json!({
            "step": wait.step.map(step_to_json),
            "description": wait.description,
            "until": rfc3339(wait.until),
        })
    });
    let history = found.history.into_iter().map(|event| {
        json!({
            "number": event.number,
            "at": rfc3339(event.at),
            "kind": event.kind,
            "step": event.step.map(step_to_json),
            "detail": non_empty(&event.detail),
        })
    });
    let mut object = instances::to_json(&found.instance.unwrap_or_default());
    object["variables"] = variables.collect();
    object["waits"] = waits.collect();
    object["history"] = history.collect();
    object
}

fn step_to_json(step: v1::Step) -> Value {
    json!({ "id": step.id, "label": step.label, "location": step.location })
}
