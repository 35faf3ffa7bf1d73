//! `fermata messages`.

use anyhow::Result;
use fermata_client::v1::{self, ListMessagesRequest, MessageState};
use serde_json::{Value, json};

use super::list::{List, gist, joined};
use super::track::split_port;
use crate::connection::Connection;
use crate::output::{Output, clock_time, non_empty, rfc3339, state_name};

#[derive(clap::Args)]
pub(crate) struct Messages {
    /// Only those of this application
    #[arg(long, value_name = "NAME")]
    app: Option<String>,

    /// Only those in this state: held in a mailbox, queued at a port, or suspended
    #[arg(long, ignore_case = true)]
    state: Option<State>,

    /// Only those that are held under this correlation value, or suspended with it as a property
    #[arg(long, value_name = "VALUE")]
    key: Option<String>,

    /// Only those that are queued or suspended at this port
    #[arg(long, value_name = "[APP/]NAME")]
    port: Option<String>,

    #[command(flatten)]
    connection: Connection,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum State {
    Held,
    Queued,
    Suspended,
}

impl Messages {
    pub(super) async fn execute(self, output: &mut Output) -> Result<()> {
        let state = match self.state {
            None => MessageState::Unspecified,
            Some(State::Held) => MessageState::Held,
            Some(State::Queued) => MessageState::Queued,
            Some(State::Suspended) => MessageState::Suspended,
        };
        let (application, port) = split_port(self.app, self.port);
        let messages = self.connection.client()?.list_messages(ListMessagesRequest {
            application,
            port,
            state: state.into(),
            key: self.key.unwrap_or_default(),
            ..Default::default()
        });
        let list = List {
            headings: ["ID", "APPLICATION", "TYPE", "STATE", "SINCE", "PLACE", "REASON"],
            to_row,
            to_json,
            when_empty: "no messages",
        };
        list.print(messages, self.connection.json, output).await
    }
}

fn to_row(message: &v1::Message) -> [String; 7] {
    [
        message.id.clone(),
        message.application.clone(),
        non_empty(&message.r#type).unwrap_or("-").to_owned(),
        state_name(message.state().as_str_name()),
        clock_time(message.since),
        message.place.clone(),
        gist(&joined([&*message.waits_for, &message.reason])),
    ]
}

pub(super) fn to_json(message: &v1::Message) -> Value {
    json!({
        "id": message.id,
        "application": message.application,
        "type": non_empty(&message.r#type),
        "state": state_name(message.state().as_str_name()),
        "reason": non_empty(&message.reason),
        "waits_for": non_empty(&message.waits_for),
        "place": non_empty(&message.place),
        "since": rfc3339(message.since),
        "size": message.size,
        "properties": message.properties,
    })
}
