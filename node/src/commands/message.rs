//! `fermata message`.

use anyhow::{Context, Result, bail, ensure};
use bytes::Bytes;
use bytesize::ByteSize;
use fermata_client::{Client, v1};
use serde_json::{Value, json};

use super::messages;
use super::track::split_port;
use crate::connection::Connection;
use crate::output::{Output, Table, clock_time, non_empty, rfc3339, state_name};

#[derive(clap::Args)]
pub(crate) struct Message {
    /// A message's id, which starts with msg_
    id: String,

    /// Print its body, byte for byte, and nothing else
    #[arg(long, group = "bytes")]
    body: bool,

    /// Print what its port received, before any stage or map
    #[arg(long, groups = ["bytes", "passed"])]
    received: bool,

    /// Print what a port last sent, after its maps and stages
    #[arg(long, groups = ["bytes", "passed"])]
    sent: bool,

    /// Print what the partner last answered
    #[arg(long, groups = ["bytes", "passed"])]
    answer: bool,

    /// With --sent or --answer, the port, if there are several
    #[arg(long, value_name = "[APP/]NAME", requires = "passed")]
    port: Option<String>,

    #[command(flatten)]
    connection: Connection,
}

impl Message {
    pub(super) async fn execute(self, output: &mut Output) -> Result<()> {
        let client = self.connection.client()?;
        let asked = [("received", self.received), ("sent", self.sent), ("answer", self.answer)];
        if let Some((name, _)) = asked.into_iter().find(|it| it.1) {
            return output.bytes(&self.attachment(&client, name).await?);
        }
        let found = client.get_message(&self.id, self.body).await?;
        if self.body {
            return output.bytes(&found.body);
        }
        let request = v1::GetTrailRequest { id: self.id, with_related: false };
        let trail = client.get_trail_with(request).await?;
        if !self.connection.json {
            print(&found, output)?;
            return print_trail(trail, output);
        }
        found.copies.iter().try_for_each(|copy| {
            let mut object = messages::to_json(copy);
            object["instance"] = non_empty(&copy.instance).into();
            object["revision"] = non_empty(&found.revision).into();
            if !copy.context.is_empty() {
                object["context"] = json!(copy.context);
            }
            object["trail"] = trail.hops.iter().map(hop_to_json).collect();
            output.json(&object)
        })
    }

    async fn attachment(&self, client: &Client, name: &str) -> Result<Bytes> {
        let (id, (application, port)) = (&self.id, split_port(None, self.port.clone()));
        let mut hops = client.get_trail(id).await?;
        hops.retain(|it| {
            ["", &it.application].contains(&&*application) && ["", &it.port].contains(&&*port)
        });
        let found = hops
            .iter()
            .filter_map(|hop| Some((hop, hop.attachments.iter().find(|it| it.name == name)?)));
        let found = Vec::from_iter(found);
        let Some((last, attachment)) = found.last() else {
            let container = hops.iter().find(|it| {
                !it.related.is_empty()
                    && it.kind == if self.received { "received" } else { "batched" }
            });
            let hint =
                container.map(|it| format!("; it has passed its port as part of {}", it.related));
            bail!("the trail of {id} has no bytes for --{name}{}", hint.unwrap_or_default());
        };
        let place = |hop: &v1::Hop| format!("{}/{}", hop.application, hop.port);
        if let Some((other, _)) = found.iter().find(|it| place(it.0) != place(last)) {
            bail!(
                "{id} has passed both {} and {}; name one with --port",
                place(other),
                place(last)
            );
        }
        ensure!(
            !attachment.reference.is_empty(),
            "those bytes of {id} are not kept: they have been erased, or its `track` has `bodies: false`"
        );
        Ok(client.get_attachment(id, &attachment.reference).await?)
    }
}

fn hop_to_json(hop: &v1::Hop) -> Value {
    let attachments = (hop.attachments.iter())
        .map(|it| json!({ "name": it.name, "size": it.size, "kept": !it.reference.is_empty() }));
    json!({
        "at": rfc3339(hop.at),
        "kind": hop.kind,
        "application": hop.application,
        "port": non_empty(&hop.port),
        "detail": non_empty(&hop.detail),
        "related": non_empty(&hop.related),
        "address": non_empty(&hop.address),
        "status": hop.status,
        "attachments": attachments.collect::<Value>(),
    })
}

fn print_trail(trail: v1::GetTrailResponse, output: &mut Output) -> Result<()> {
    let mut table = Table::indented(2);
    if trail.truncated {
        table.row(["…", "", "only the latest are shown"]);
    }
    for hop in trail.hops {
        let bytes = hop.attachments.iter().map(|it| match it.reference.is_empty() {
            true => format!("{} {}, not kept", it.name, ByteSize(it.size)),
            false => format!("--{} {}", it.name, ByteSize(it.size)),
        });
        let facts = non_empty(&hop.address).map(String::from).into_iter();
        let facts =
            Vec::from_iter(facts.chain(hop.status.map(|it| format!("status {it}"))).chain(bytes));
        let facts =
            if facts.is_empty() { String::new() } else { format!(" ({})", facts.join("; ")) };
        table.paragraph([&rfc3339(hop.at).unwrap_or_default(), &hop.kind, &(hop.detail + &facts)]);
    }
    output.section("Trail", table)
}

fn print(found: &v1::GetMessageResponse, output: &mut Output) -> Result<()> {
    let copies = &found.copies;
    let message = copies.first().context("the node's answer holds no message")?;
    output.fields(&[
        ("Message", &message.id),
        ("Application", &message.application),
        ("Type", &message.r#type),
        ("Size", &ByteSize(message.size).to_string()),
        ("Revision", &found.revision),
    ])?;
    for copy in copies {
        output.line("")?;
        output.fields(&[
            ("State", &state_name(copy.state().as_str_name())),
            ("Place", &copy.place),
            ("Since", &clock_time(copy.since)),
            ("Why it waits", &copy.waits_for),
            ("Reason", &copy.reason),
        ])?;
    }
    for (title, values) in [("Properties", &message.properties), ("Context", &message.context)] {
        let mut table = Table::indented(2);
        for (name, value) in values {
            table.row([name, value]);
        }
        output.section(title, table)?;
    }
    Ok(())
}
