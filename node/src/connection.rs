//! The flags that every client command takes.

use std::fs;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result};
use fermata_client::Client;
use fermata_language::parse_duration;

pub(crate) const DEFAULT_SERVER: &str = "127.0.0.1:7700";

/// Long enough for an election or a restart.
const PATIENCE: Duration = Duration::from_secs(10);
/// A node that has never answered is most likely not there, and a person is waiting to be told.
const FIRST_CONTACT_PATIENCE: Duration = Duration::from_secs(1);

#[derive(clap::Args)]
#[command(next_help_heading = "Client options")]
pub(crate) struct Connection {
    /// The nodes to ask; any one will do
    #[arg(
        long,
        env = "FERMATA_SERVER",
        value_name = "ADDR[,ADDR…]",
        default_value = DEFAULT_SERVER,
        value_parser = |text: &str| Client::new(text.split(',')),
    )]
    server: Client,

    /// A bearer token
    #[arg(long, env = "FERMATA_TOKEN", hide_env_values = true)]
    token: Option<String>,

    /// Use TLS, and trust the authorities in this PEM file [default: with https://, the system's]
    #[arg(long, env = "FERMATA_TLS_CA", value_name = "FILE")]
    tls_ca: Option<PathBuf>,

    /// How long to keep trying a node that is away or busy [default: 10s; 1s until one answers]
    #[arg(long, env = "FERMATA_PATIENCE", value_name = "DURATION", value_parser = duration)]
    patience: Option<Duration>,

    /// Print one JSON object a line
    #[arg(long)]
    pub(crate) json: bool,
}

impl Connection {
    pub(crate) fn client(&self) -> Result<Client> {
        let mut client = self
            .server
            .clone()
            .with_patience(self.patience.unwrap_or(PATIENCE))
            .with_first_contact_patience(self.patience.unwrap_or(FIRST_CONTACT_PATIENCE));
        if let Some(path) = &self.tls_ca {
            let file = fs::read(path).with_context(|| format!("cannot read {}", path.display()))?;
            client = client
                .with_tls_ca(fermata_connectors::pem::tidy(&encoding_rs::UTF_8.decode(&file).0))?;
        }
        if let Some(token) = &self.token {
            client = client.with_token(token.trim())?;
        }
        Ok(client)
    }
}

pub(crate) fn duration(text: &str) -> Result<Duration, String> {
    parse_duration(text)?.try_into().map_err(|_| "it cannot be negative".to_owned())
}
