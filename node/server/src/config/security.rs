//! The flags for TLS, tokens and connections.

use std::path::PathBuf;
use std::time::Duration;

use clap::ArgAction;

use super::wait;

#[derive(clap::Args, Clone, Debug)]
#[command(next_help_heading = "Security")]
pub(crate) struct SecurityFlags {
    /// The certificate chain for --listen, in PEM; these files are read again when they change
    #[arg(long, env = "FERMATA_TLS_CERT", value_name = "FILE")]
    pub(crate) tls_cert: Option<PathBuf>,

    /// Its private key
    #[arg(long, env = "FERMATA_TLS_KEY", value_name = "FILE")]
    pub(crate) tls_key: Option<PathBuf>,

    /// The certificate chain for --partner-listen [default: that of --tls-cert]
    #[arg(long, env = "FERMATA_PARTNER_CERT", value_name = "FILE")]
    pub(crate) partner_cert: Option<PathBuf>,

    /// Its private key
    #[arg(long, env = "FERMATA_PARTNER_KEY", value_name = "FILE")]
    pub(crate) partner_key: Option<PathBuf>,

    /// The certificate chain that this node shows its peers, as a server and as a client
    #[arg(long, env = "FERMATA_PEER_CERT", value_name = "FILE")]
    pub(crate) peer_cert: Option<PathBuf>,

    /// Its private key
    #[arg(long, env = "FERMATA_PEER_KEY", value_name = "FILE")]
    pub(crate) peer_key: Option<PathBuf>,

    /// The authorities whose certificates make a peer
    #[arg(long, env = "FERMATA_PEER_CA", value_name = "FILE")]
    pub(crate) peer_ca: Option<PathBuf>,

    /// A YAML file of bearer tokens and their roles [default: anyone may do anything]
    #[arg(long, env = "FERMATA_TOKENS", value_name = "FILE")]
    pub(crate) tokens: Option<PathBuf>,

    /// A YAML file that names an OpenID Connect provider, and gives its groups roles
    #[arg(long, env = "FERMATA_OIDC", value_name = "FILE")]
    pub(crate) oidc: Option<PathBuf>,

    /// A folder with a file for each secret, read at each use; one that is not there is the variable
    /// FERMATA_SECRET_NAME
    #[arg(long, env = "FERMATA_SECRETS", value_name = "DIR")]
    pub(crate) secrets: Option<PathBuf>,

    /// Without tokens, the names by which requests may address this node, beside localhost and IP
    /// addresses; * is any
    #[arg(long, env = "FERMATA_HOSTS", value_name = "NAME,…", value_delimiter = ',')]
    pub(crate) hosts: Vec<String>,

    /// Listen beyond loopback even without TLS and tokens
    #[arg(long, env = "FERMATA_INSECURE", value_name = "BOOL", default_value = "false")]
    #[arg(action = ArgAction::Set, num_args = 0..=1, require_equals = true)]
    #[arg(default_missing_value = "true")]
    pub(crate) insecure: bool,

    /// How long a connection may be silent, or take over a request's head
    #[arg(long, env = "FERMATA_IDLE_TIMEOUT", value_name = "DURATION", default_value = "30s")]
    #[arg(value_parser = wait)]
    pub(crate) idle_timeout: Duration,

    /// Connections to each address that the node listens on; further ones are closed at once
    #[arg(long, env = "FERMATA_MAX_CONNECTIONS", value_name = "N", default_value = "20000")]
    #[arg(value_parser = clap::value_parser!(u32).range(1..=1_000_000))]
    pub(crate) max_connections: u32,
}

impl SecurityFlags {
    /// The files that are given, each after its flag.
    pub(crate) fn files(&self) -> impl Iterator<Item = (&'static str, &PathBuf)> {
        let files = [
            ("--tls-cert", &self.tls_cert),
            ("--tls-key", &self.tls_key),
            ("--partner-cert", &self.partner_cert),
            ("--partner-key", &self.partner_key),
            ("--peer-cert", &self.peer_cert),
            ("--peer-key", &self.peer_key),
            ("--peer-ca", &self.peer_ca),
            ("--tokens", &self.tokens),
            ("--oidc", &self.oidc),
            ("--secrets", &self.secrets),
        ];
        files.into_iter().filter_map(|(flag, path)| Some((flag, path.as_ref()?)))
    }
}
