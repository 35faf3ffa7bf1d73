//! Who may reach a node, and as whom.
//!
//! Invariant: a node listens beyond loopback only with encryption and credentials, unless it is
//! told to be insecure.

mod confinement;
mod own_files;
mod reloading;
mod tls;
mod tokens;

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use clap::ArgAction;
use tokio_rustls::rustls::{ClientConfig, ServerConfig};

pub(crate) use self::own_files::OwnFiles;
pub(crate) use self::reloading::Reloading;
pub(crate) use self::tokens::{Caller, Role, Tokens};
use crate::NodeError;
use crate::config::wait;

#[derive(clap::Args, Clone, Debug)]
#[command(next_help_heading = "Security")]
pub(crate) struct SecurityFlags {
    /// The certificate chain for --listen, in PEM; these files are read again when they change
    #[arg(long, env = "FERMATA_TLS_CERT", value_name = "FILE")]
    tls_cert: Option<PathBuf>,

    /// Its private key
    #[arg(long, env = "FERMATA_TLS_KEY", value_name = "FILE")]
    tls_key: Option<PathBuf>,

    /// The certificate chain that this node shows its peers, as a server and as a client
    #[arg(long, env = "FERMATA_PEER_CERT", value_name = "FILE")]
    peer_cert: Option<PathBuf>,

    /// Its private key
    #[arg(long, env = "FERMATA_PEER_KEY", value_name = "FILE")]
    peer_key: Option<PathBuf>,

    /// The authorities whose certificates make a peer
    #[arg(long, env = "FERMATA_PEER_CA", value_name = "FILE")]
    peer_ca: Option<PathBuf>,

    /// A YAML file of bearer tokens and their roles [default: anyone may do anything]
    #[arg(long, env = "FERMATA_TOKENS", value_name = "FILE")]
    tokens: Option<PathBuf>,

    /// Without tokens, the names by which requests may address this node, beside localhost and IP
    /// addresses; * is any
    #[arg(long, env = "FERMATA_HOSTS", value_name = "NAME,…", value_delimiter = ',')]
    pub(crate) hosts: Vec<String>,

    /// Listen beyond loopback even without TLS and tokens
    #[arg(long, env = "FERMATA_INSECURE", value_name = "BOOL", default_value = "false")]
    #[arg(action = ArgAction::Set, num_args = 0..=1, require_equals = true)]
    #[arg(default_missing_value = "true")]
    insecure: bool,

    /// How long a connection may be silent, or take over a request's head
    #[arg(long, env = "FERMATA_IDLE_TIMEOUT", value_name = "DURATION", default_value = "30s")]
    #[arg(value_parser = wait)]
    pub(crate) idle_timeout: Duration,

    /// Connections to each of --listen and --peer-listen; further ones are closed at once
    #[arg(long, env = "FERMATA_MAX_CONNECTIONS", value_name = "N", default_value = "20000")]
    #[arg(value_parser = clap::value_parser!(u32).range(1..=1_000_000))]
    pub(crate) max_connections: u32,
}

impl SecurityFlags {
    /// The files that are given, each after its flag.
    fn files(&self) -> impl Iterator<Item = (&'static str, &PathBuf)> {
        let files = [
            ("--tls-cert", &self.tls_cert),
            ("--tls-key", &self.tls_key),
            ("--peer-cert", &self.peer_cert),
            ("--peer-key", &self.peer_key),
            ("--peer-ca", &self.peer_ca),
            ("--tokens", &self.tokens),
        ];
        files.into_iter().filter_map(|(flag, path)| Some((flag, path.as_ref()?)))
    }
}

pub(crate) type Serving = Option<Arc<Reloading<ServerConfig>>>;
pub(crate) type Calling = Option<Arc<Reloading<ClientConfig>>>;

pub(crate) struct Security {
    pub(crate) api_tls: Serving,
    pub(crate) peer_tls: Serving,
    pub(crate) calling_peers: Calling,
    pub(crate) tokens: Option<Arc<Reloading<Tokens>>>,
    is_insecure: bool,
}

impl Security {
    pub(crate) fn read(flags: &SecurityFlags) -> Result<Self, NodeError> {
        let api = [("--tls-cert", &flags.tls_cert), ("--tls-key", &flags.tls_key)];
        let peer = [
            ("--peer-cert", &flags.peer_cert),
            ("--peer-key", &flags.peer_key),
            ("--peer-ca", &flags.peer_ca),
        ];
        Ok(Self {
            api_tls: Reloading::open(&api, tls::server)?,
            peer_tls: Reloading::open(&peer, tls::server)?,
            calling_peers: Reloading::open(&peer, tls::client)?,
            tokens: Reloading::open(&[("--tokens", &flags.tokens)], Tokens::read)?,
            is_insecure: flags.insecure,
        })
    }

    /// What the API lacks to be served beyond loopback.
    pub(crate) fn api_lacks(&self) -> Option<&'static str> {
        match (&self.api_tls, &self.tokens) {
            _ if self.is_insecure => None,
            (None, None) => Some("--tls-cert, --tls-key and --tokens"),
            (None, Some(_)) => Some("--tls-cert and --tls-key"),
            (Some(_), None) => Some("--tokens"),
            (Some(_), Some(_)) => None,
        }
    }

    pub(crate) fn peers_lack(&self) -> Option<&'static str> {
        let is_open = self.peer_tls.is_none() && !self.is_insecure;
        is_open.then_some("--peer-cert, --peer-key and --peer-ca")
    }
}
