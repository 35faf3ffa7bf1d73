//! `fermata port start` and `fermata port stop`.

use anyhow::{Context, Result, ensure};
use fermata_client::Client;
use fermata_client::v1::PortDirection;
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
        let stops = matches!(self, Self::Stop(_));
        let (Self::Stop(selection) | Self::Start(selection)) = self;
        let Selection { port, all, app, connection } = selection;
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
