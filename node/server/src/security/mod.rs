//! Who may reach a node, and as whom.
//!
//! Invariant: a node listens beyond loopback only with encryption and credentials, unless it is
//! told to be insecure.

mod confinement;
mod reloading;
mod secrets;
mod sign_on;
mod tls;
mod tokens;

use std::sync::Arc;

use tokio_rustls::rustls::{ClientConfig, ServerConfig};

pub(crate) use self::reloading::Reloading;
pub(crate) use self::secrets::SecretStore;
pub(crate) use self::sign_on::SignOn;
pub(crate) use self::tokens::{Caller, Role, Tokens};
use crate::NodeError;
use crate::config::SecurityFlags;

pub(crate) type Serving = Option<Arc<Reloading<ServerConfig>>>;
pub(crate) type Calling = Option<Arc<Reloading<ClientConfig>>>;

pub(crate) struct Security {
    pub(crate) api_tls: Serving,
    pub(crate) partner_tls: Serving,
    pub(crate) peer_tls: Serving,
    pub(crate) calling_peers: Calling,
    pub(crate) tokens: Option<Arc<Reloading<Tokens>>>,
    pub(crate) sign_on: Option<SignOn>,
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
        if let Some(folder) = flags.secrets.as_ref().filter(|it| !it.is_dir()) {
            return Err(NodeError::Setup(format!(
                "--secrets {} is not a folder",
                folder.display()
            )));
        }
        let partner =
            [("--partner-cert", &flags.partner_cert), ("--partner-key", &flags.partner_key)];
        let api_tls = Reloading::open(&api, tls::server)?;
        Ok(Self {
            partner_tls: Reloading::open(&partner, tls::server)?.or(api_tls.clone()),
            api_tls,
            peer_tls: Reloading::open(&peer, tls::server)?,
            calling_peers: Reloading::open(&peer, tls::client)?,
            tokens: Reloading::open(&[("--tokens", &flags.tokens)], Tokens::read)?,
            sign_on: SignOn::open(&flags.oidc)?,
            is_insecure: flags.insecure,
        })
    }

    /// Whether anyone may do anything.
    pub(crate) fn is_open(&self) -> bool {
        self.tokens.is_none() && self.sign_on.is_none()
    }

    /// What the API, or the partners' ports, lack to be served beyond loopback with this `tls`.
    pub(crate) fn lacks(&self, tls: &Serving) -> Option<&'static str> {
        match (tls, self.is_open()) {
            _ if self.is_insecure => None,
            (None, true) => Some("--tls-cert, --tls-key and --tokens"),
            (None, false) => Some("--tls-cert and --tls-key"),
            (Some(_), true) => Some("--tokens"),
            (Some(_), false) => None,
        }
    }

    pub(crate) fn peers_lack(&self) -> Option<&'static str> {
        let is_open = self.peer_tls.is_none() && !self.is_insecure;
        is_open.then_some("--peer-cert, --peer-key and --peer-ca")
    }
}
