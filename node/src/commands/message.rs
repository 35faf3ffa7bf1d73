//! `fermata message`.

use anyhow::{Context, Result};
use bytesize::ByteSize;
use fermata_client::v1;

use super::messages;
use crate::connection::Connection;
use crate::output::{Output, Table, clock_time, non_empty, state_name};

#[derive(clap::Args)]
pub(crate) struct Message {
    /// A message's id, which starts with msg_
    id: String,

    /// Print its body, byte for byte, and nothing else
    #[arg(long)]
    body: bool,

    #[command(flatten)]
    connection: Connection,
}

impl Message {
    pub(super) async fn execute(self, output: &mut Output) -> Result<()> {
        let found = self.connection.client()?.get_message(&self.id, self.body).await?;
        if self.body {
            output.bytes(&found.body)
        } else if self.connection.json {
            found.copies.iter().try_for_each(|copy| {
                let mut object = messages::to_json(copy);
                object["instance"] = non_empty(&copy.instance).into();
                object["revision"] = non_empty(&found.revision).into();
                if !copy.context.is_empty() {
                    object["context"] = serde_json::json!(copy.context);
                }
                output.json(&object)
            })
        } else {
            print(&found, output)
        }
    }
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
