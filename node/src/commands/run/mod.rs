//! `fermata run`.
//!
//! Invariant: a mistake in the application, a file's path or the port is found before the data
//! folder is touched.

mod summary;
mod watch;
mod welcome;

use std::future;
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use fermata_client::Client;
use fermata_language::{Application, did_you_mean};
use fermata_server::discreet;
use tracing::{info, warn};

use self::summary::Summary;
use super::deploy::notes_on_settings;
use super::list::gist;
use super::node::{NodeFlags, serve};
use crate::application::{ApplicationPath, Unset};
use crate::input::{Destination, Input, Outcome};
use crate::output::{Output, printable, report};

/// The reply may depend on a file that is still to be published.
const REPLY_TIMEOUT: Duration = Duration::from_secs(10);

#[derive(clap::Args)]
pub(crate) struct Run {
    #[command(flatten)]
    application: ApplicationPath,

    #[command(flatten)]
    unset: Unset,

    /// Messages to publish, in order; - is standard input, and a folder is the files in it
    #[arg(value_name = "FILE")]
    paths: Vec<PathBuf>,

    /// The receive port to publish them to [default: the first]
    #[arg(long, value_name = "NAME")]
    port: Option<String>,

    /// Exit with a summary when nothing is left to do; status 1 if anything was refused or is
    /// suspended
    #[arg(long)]
    until_idle: bool,

    /// Deploy it again whenever one of its files is saved
    #[arg(long, conflicts_with = "until_idle")]
    watch: bool,

    #[command(flatten)]
    pub(super) node: NodeFlags,
}

impl Run {
    pub(super) async fn execute(self, output: &mut Output) -> Result<ExitCode> {
        let config = &self.node.config;
        report::start_log(config.log, true);
        let limits = config.language_limits();
        let (application, source) = self.application.compile(&limits)?;
        let inputs = Input::expand(&self.paths)?;
        let destination = self.destination(&application)?;

        let mut node = self.node.node_config();
        let paths = source.files.keys().map(|name| self.application.folder().join(name));
        node.own_files.extend(paths.map(|path| ("one of the application's own files", path)));

        serve(node, async |entrance| {
            let (address, token) = entrance.open().await?;
            let client = Client::new([address.to_string()])?.with_token(&token)?;
            let mut summary = Summary::begin(&client, &application.name).await?;

            let deployment = client.deploy_with(self.unset.request(source.clone())).await?;
            for note in notes_on_settings(&deployment) {
                info!("{}", printable(&note));
            }
            let deployed = deployment.application.unwrap_or_default();
            welcome::explain_ports(&deployed, &config.files);
            if !self.until_idle {
                welcome::invite(destination.as_ref(), &entrance.public_url());
            }

            if let Some(to) = &destination {
                publish(&client, &inputs, to, limits.message_bytes, &mut summary, output).await?;
            }
            if self.watch {
                watch::redeploy_on_save(&self.application, source, &client, &limits).await;
            }
            if !self.until_idle {
                return future::pending().await;
            }
            info!("waiting until nothing is left to do");
            client.await_idle().await?;
            summary.print(&client, config, output).await
        })
        .await
    }

    /// `None` if the application has no receive port, and none is needed.
    fn destination(&self, application: &Application) -> Result<Option<Destination>> {
        let name = &application.name;
        let ports: Vec<&str> = application.receive_ports.keys().map(|port| &**port).collect();
        let port = match (self.port.as_deref(), ports.first()) {
            (None, None) if self.paths.is_empty() => return Ok(None),
            (_, None) => bail!("{name} has no receive port to publish to"),
            (None, Some(&first)) => first,
            (Some(port), _) if ports.contains(&port) => port,
            (Some(port), _) => {
                let hint = match did_you_mean(port, ports.iter().copied()) {
                    Some(meant) => format!("did you mean {meant:?}?"),
                    None => format!("it has {}", ports.join(", ")),
                };
                bail!("{name} has no receive port named {port:?}; {hint}")
            }
        };
        Ok(Some(Destination { application: name.to_string(), port: port.to_owned() }))
    }
}

async fn publish(
    client: &Client,
    inputs: &[Input],
    to: &Destination,
    bytes_max: usize,
    summary: &mut Summary,
    output: &mut Output,
) -> Result<()> {
    for input in inputs {
        let file = printable(&input.label());
        let outcome =
            input.publish(client, to, String::new(), bytes_max, Some(REPLY_TIMEOUT)).await;
        match outcome.with_context(|| format!("stopped at {file}"))? {
            Outcome::Published(receipt) => {
                info!("published {file} as {}", receipt.id);
                if let Some(reply) = receipt.reply {
                    info!(status = reply.status, "replied");
                    output.line(&gist(&String::from_utf8_lossy(&reply.body)))?;
                }
            }
            Outcome::Unanswered(error) => {
                warn!("{file} got no reply: {}", printable(discreet(&error.to_string())))
            }
            Outcome::Refused(error) => {
                let reason = format!("{error:#}");
                warn!("{file} was refused: {}", printable(discreet(&reason)));
                summary.add_refusal(file, reason);
            }
        }
    }
    Ok(())
}
