//! `fermata instance`.

use anyhow::{Context, Result, ensure};
use bytesize::ByteSize;
use fermata_client::v1::{self, GetInstanceResponse};
use serde_json::{Value, json};

use super::instances;
use crate::connection::Connection;
use crate::output::{Output, Table, clock_time, non_empty, rfc3339, state_name};

#[derive(clap::Args)]
pub(crate) struct Instance {
    /// An instance's id, which starts with inst_
    id: String,

    /// Print all of this variable's value as JSON, or a message's body, and nothing else
    #[arg(long, value_name = "NAME")]
    variable: Option<String>,

    #[command(flatten)]
    connection: Connection,
}

impl Instance {
    pub(super) async fn execute(self, output: &mut Output) -> Result<()> {
        let client = self.connection.client()?;
        let Some(name) = &self.variable else {
            let found = client.get_instance(&self.id).await?;
            return if self.connection.json {
                output.json(&to_json(found))
            } else {
                print(found, output)
            };
        };
        let variable = client.get_variable(&self.id, name).await?;
        if variable.message_id.is_empty() {
            ensure!(
                !variable.truncated,
                "{} has ended, and keeps only the start of {name}",
                self.id
            );
            return output.bytes(format!("{}\n", variable.value).as_bytes());
        }
        let message = client.get_message(&variable.message_id, true).await;
        output.bytes(&message.with_context(|| format!("cannot read the body of {name}"))?.body)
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
        ("Revision", &found.revision),
    ])?;

    let mut waits = Table::indented(2);
    for wait in found.waits {
        let step = wait.step.unwrap_or_default();
        let until = wait.until.map(|_| format!(", until {}", clock_time(wait.until)));
        waits.row([step.location, step.label, wait.description + &until.unwrap_or_default()]);
    }
    output.section("Waiting for", waits)?;

    let mut undelivered = Table::indented(2);
    for it in &instance.undelivered {
        undelivered.paragraph([&it.id, &it.state, &it.place, &it.detail]);
    }
    output.section("Sent, and not yet delivered", undelivered)?;

    let mut variables = Table::indented(2);
    for variable in found.variables {
        variables.row([&variable.name, &variable.value]);
        if let Some(omission) = omission(&instance.id, &variable) {
            variables.row(["", &omission]);
        }
    }
    output.section("Variables", variables)?;

    let mut messages = Table::indented(2);
    let unlisted = found.message_count.saturating_sub(found.messages.len() as u64);
    for it in found.messages {
        messages.row([it.id, it.r#type, ByteSize(it.size).to_string(), it.place]);
    }
    if unlisted > 0 {
        messages.row([&format!("and {unlisted} more"), "", "", ""]);
    }
    output.section("Messages, whose bodies `fermata message ID --body` prints", messages)?;
    output.section("History", history(found.history))
}

/// What is not shown of a variable, and how to get it.
fn omission(instance: &str, variable: &v1::Variable) -> Option<String> {
    let (has_ended, size) = (variable.r#type.is_empty(), ByteSize(variable.size));
    match (variable.truncated, has_ended) {
        (true, true) => Some("(cut; the rest went when the instance ended)".into()),
        (true, false) => Some(format!(
            "(cut from about {size}; `fermata instance {instance} --variable {}` prints it all)",
            variable.name
        )),
        (false, true) if variable.text_omitted => {
            Some("(an instance that has ended keeps no body)".into())
        }
        (false, _) => None,
    }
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
    // No body is printed, whatever its size.
    let partial = found.variables.iter().filter(|it| it.truncated || !it.message_id.is_empty());
    let omitted: Value = partial
        .map(|it| {
            json!({
                "variable": it.name,
                "part": if it.truncated { "value" } else { "body" },
                "size": (!it.r#type.is_empty()).then_some(it.size),
                "message": non_empty(&it.message_id),
            })
        })
        .collect();
    let messages = (found.messages.iter())
        .map(|it| json!({ "id": it.id, "type": it.r#type, "size": it.size, "place": it.place }));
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
    object["omitted"] = omitted;
    object["messages"] = messages.collect();
    object["message_count"] = found.message_count.into();
    object["revision"] = found.revision.into();
    object["waits"] = waits.collect();
    object["history"] = history.collect();
    object
}

fn step_to_json(step: v1::Step) -> Value {
    json!({ "id": step.id, "label": step.label, "location": step.location })
}
