//! `fermata ports`.

use anyhow::{Result, ensure};
use fermata_client::v1::{self, PortDirection};
use futures::{StreamExt, stream};
use serde_json::{Value, json};

use super::list::{List, gist};
use crate::connection::Connection;
use crate::output::{Output, clock_time, non_empty, printable, report, rfc3339};

#[derive(clap::Args)]
pub(crate) struct Ports {
    /// Only those of this application
    #[arg(long, value_name = "NAME")]
    app: Option<String>,

    #[command(flatten)]
    connection: Connection,
}

impl Ports {
    pub(super) async fn execute(self, output: &mut Output) -> Result<()> {
        let client = self.connection.client()?;
        let mut applications = client.list_applications().await?;
        // An application whose newest version cannot be compiled has no ports, so it is reported
        // separately.
        for cause in client.list_causes("").await? {
            let is_wanted = self.app.as_ref().is_none_or(|name| *name == cause.application);
            if is_wanted && cause.code == "VersionUnreadable" {
                report::remark(&printable(&format!("{}: {}", cause.place, gist(&cause.reason))));
            }
        }
        if let Some(name) = &self.app {
            applications.retain(|application| application.name == *name);
            ensure!(!applications.is_empty(), "there is no application {name:?}");
        }
        let ports = applications
            .into_iter()
            .flat_map(|it| it.ports.into_iter().map(move |port| (it.name.clone(), port)));
        let list = List {
            headings: [
                "PORT",
                "DIRECTION",
                "TRANSPORT",
                "STATE",
                "QUEUED",
                "SUSPENDED",
                "WORKERS",
                "ADDRESS",
                "LAST FAILURE",
            ],
            to_row,
            to_json: |(application, port)| {
                let mut object = to_json(port);
                object["application"] = application.as_str().into();
                object
            },
            when_empty: "no ports",
        };
        list.print(stream::iter(ports).map(Ok).boxed(), self.connection.json, output).await
    }
}

fn state(is_stopped: bool) -> &'static str {
    if is_stopped { "stopped" } else { "started" }
}

fn condition(port: &v1::Port) -> String {
    let wait =
        format!("waits for its {} until {}", port.waiting_for, clock_time(port.waiting_until));
    match (port.stopped, port.failing, port.waiting_until) {
        (false, true, Some(_)) => format!("failing, and {wait}"),
        (false, true, None) => "failing".into(),
        (false, false, Some(_)) => wait,
        (is_stopped, ..) => state(is_stopped).into(),
    }
}

fn direction(port: &v1::Port) -> &'static str {
    if port.direction() == PortDirection::Send { "send" } else { "receive" }
}

/// A port of another transport has workers too if they are its backup.
fn workers(port: &v1::Port) -> Option<u32> {
    (port.transport == "worker" || port.workers > 0).then_some(port.workers)
}

fn to_row((application, port): &(String, v1::Port)) -> [String; 9] {
    let count = |count: u64| {
        if port.direction() == PortDirection::Send { count.to_string() } else { String::new() }
    };
    [
        format!("{application}/{}", port.name),
        direction(port).into(),
        port.transport.clone(),
        condition(port),
        count(port.queued),
        count(port.suspended),
        workers(port).map(|it| it.to_string()).unwrap_or_default(),
        port.address.clone(),
        gist(&port.last_failure),
    ]
}

pub(super) fn to_json(port: &v1::Port) -> Value {
    json!({
        "name": port.name,
        "direction": direction(port),
        "transport": port.transport,
        "address": non_empty(&port.address),
        "state": state(port.stopped),
        "queued": port.queued,
        "in_flight": port.in_flight,
        "suspended": port.suspended,
        "workers": workers(port),
        "failing": port.failing,
        "waiting_for": non_empty(&port.waiting_for),
        "waiting_until": rfc3339(port.waiting_until),
        "last_failure": non_empty(&port.last_failure),
    })
}
