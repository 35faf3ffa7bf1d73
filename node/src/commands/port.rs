//! `fermata port start`, `stop` and `test`.

use anyhow::{Context, Result, ensure};
use fermata_client::Client;
use fermata_client::v1::{PortDirection, PortTest};
use serde_json::json;

use crate::connection::Connection;
use crate::input::Destination;
use crate::output::Output;

#[derive(clap::Subcommand)]
pub(crate) enum Port {
    /// Stop a port: a receive port takes nothing, and a send port keeps queueing
    Stop(Selection),
    /// Start a stopped port
    Start(Selection),
    /// Connect to a port's partner from a node, and say what is wrong. No message is taken or sent
    Test(Test),
}

#[derive(clap::Args)]
pub(crate) struct Test {
    #[arg(value_name = "APP/PORT")]
    port: Destination,

    #[command(flatten)]
    connection: Connection,
}

#[derive(clap::Args)]
pub(crate) struct Selection {
    #[arg(value_name = "APP/PORT", required_unless_present = "all")]
    port: Option<Destination>,

    /// Every port, of every application that the token reaches
    #[arg(long, conflicts_with = "port")]
    all: bool,

    /// With --all, only those of this application
    #[arg(long, value_name = "NAME", conflicts_with = "port")]
    app: Option<String>,

    #[command(flatten)]
    connection: Connection,
}

impl Port {
    pub(super) async fn execute(self, output: &mut Output) -> Result<()> {
        match self {
            Self::Stop(selection) => selection.switch(true, output).await,
            Self::Start(selection) => selection.switch(false, output).await,
            Self::Test(test) => test.execute(output).await,
        }
    }
}

impl Test {
    async fn execute(self, output: &mut Output) -> Result<()> {
        let Destination { application, port } = self.port;
        let tested = self.connection.client()?.test_port(&application, &port).await?;
        for PortTest { transport, address, backup, works, finding } in &tested.tests {
            if self.connection.json {
                output.json(&json!({
                    "application": application, "name": port, "node": tested.node,
                    "transport": transport, "address": address, "backup": backup,
                    "works": works, "finding": finding,
                }))?;
            } else {
                let what = if *backup { "its backup" } else { &format!("{application}/{port}") };
                let state = if *works { "works" } else { "fails" };
                output.line(&format!("{what} {state}: {finding}"))?;
            }
        }
        let works = tested.tests.iter().all(|it| it.works);
        ensure!(works, "{application}/{port} does not work, as tried on {:?}", tested.node);
        Ok(())
    }
}

impl Selection {
    async fn switch(self, stops: bool, output: &mut Output) -> Result<()> {
        let Self { port, all, app, connection } = self;
        let (client, state) = (connection.client()?, if stops { "stopped" } else { "started" });
        let ports = match port {
            Some(port) => vec![port],
            None => to_switch(&client, app.as_deref(), stops).await?,
        };
        if ports.is_empty() && !connection.json {
            return output.line(&format!("every port is already {state}"));
        }
        for Destination { application, port } in ports {
            let switched = if stops {
                client.stop_port(&application, &port).await
            } else {
                client.start_port(&application, &port).await
            };
            if all {
                switched.with_context(|| {
                    format!("{application}/{port} and the rest are not {state}; run this again")
                })?;
            } else {
                switched?;
            }
            if connection.json {
                output
                    .json(&json!({ "application": application, "name": port, "state": state }))?;
            } else {
                output.line(&format!("{state} {application}/{port}"))?;
            }
        }
        Ok(())
    }
}

/// The ports that are not yet as wanted. Send ports start first and stop last, so that nothing is
/// taken in only to wait.
async fn to_switch(client: &Client, only: Option<&str>, stops: bool) -> Result<Vec<Destination>> {
    let mut applications = client.list_applications().await?;
    if let Some(name) = only {
        applications.retain(|application| application.name == name);
        ensure!(!applications.is_empty(), "there is no application {name:?}");
    }
    let mut ports: Vec<_> = (applications.iter())
        .flat_map(|application| application.ports.iter().map(|port| (&application.name, port)))
        .filter(|(_, port)| port.stopped != stops)
        .collect();
    ports.sort_by_key(|(_, port)| (port.direction() == PortDirection::Send) == stops);
    let ports = ports.into_iter().map(|(application, port)| Destination {
        application: application.clone(),
        port: port.name.clone(),
    });
    Ok(ports.collect())
}
