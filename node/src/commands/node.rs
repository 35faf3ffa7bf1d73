//! `fermata node`, and the life of a node that `fermata run` shares with it.

use std::future;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result};
use fermata_server::{Config, Entrance, Node};

use crate::output::report;
use crate::signals::Stop;

#[derive(clap::Args)]
#[command(next_help_heading = "Node options")]
pub(crate) struct NodeFlags {
    /// A YAML or TOML file whose keys are these flags; flags and variables override it
    #[arg(long = "config", env = "FERMATA_CONFIG", value_name = "FILE")]
    pub(super) config_file: Option<PathBuf>,

    #[command(flatten)]
    pub(super) config: Config,
}

impl NodeFlags {
    pub(super) async fn execute(self) -> Result<ExitCode> {
        report::start_log(self.config.log, false);
        serve(self.node_config(), async |_| future::pending().await).await
    }

    /// The node's configuration, in which ports are forbidden to touch the configuration file.
    pub(super) fn node_config(&self) -> Config {
        let file = self.config_file.clone().map(|path| ("the node's --config file", path));
        let mut config = self.config.clone();
        config.own_files.extend(file);
        config
    }
}

/// Runs a node until `work`, which gets a client for it, ends or a signal comes. Either way the
/// node shuts down cleanly.
pub(super) async fn serve(
    config: Config,
    work: impl AsyncFnOnce(Entrance) -> Result<ExitCode>,
) -> Result<ExitCode> {
    let mut stop = Stop::on_signal().context("cannot listen for signals")?;
    let mut status = Ok(ExitCode::SUCCESS);
    let node = tokio::select! {
        node = Node::start(config) => node?,
        () = stop.requested() => return status,
    };
    let entrance = node.entrance();
    let done = async {
        tokio::select! {
            result = work(entrance) => status = result,
            () = stop.requested() => {}
        }
    };
    node.run_until(done).await?;
    status
}
