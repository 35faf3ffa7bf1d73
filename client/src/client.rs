//! Connections to the nodes, and the rules for trying again.
//!
//! Invariants: a call that is not safe to repeat reaches at most one node, once. A call fails as
//! unreachable only if it reached none, and only after every address has been tried.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use tokio::time::{Instant, sleep};
use tonic::metadata::AsciiMetadataValue;
use tonic::transport::{Certificate, Channel, ClientTlsConfig, Endpoint, Uri};
use tonic::{Request, Response, Status};

use crate::Error;

const PATIENCE: Duration = Duration::from_secs(30);
const BACKOFF_FIRST: Duration = Duration::from_millis(20);
const BACKOFF_MAX: Duration = Duration::from_secs(1);
const CONNECT_TIMEOUT: Duration = Duration::from_secs(2);
/// Calls have no deadline, since some wait as long as the work takes. Pings find a dead node.
const PING_INTERVAL: Duration = Duration::from_secs(5);
const PING_TIMEOUT: Duration = Duration::from_secs(10);

/// A connection to a cluster. Clones are cheap and share it.
///
/// Calls go to one node until it fails, and then to the next. They need a Tokio runtime.
#[derive(Clone, Debug)]
pub struct Client {
    cluster: Arc<Cluster>,
    authorization: Option<AsciiMetadataValue>,
    pub(crate) patience: Duration,
    first_contact: Option<Duration>,
}

#[derive(Debug)]
struct Cluster {
    /// Never empty.
    nodes: Vec<Node>,
    /// The nodes' addresses, for errors.
    addresses: String,
    /// The node that a call tries first.
    preferred: AtomicUsize,
    /// Whether any node has ever answered.
    answered: AtomicBool,
}

#[derive(Debug)]
struct Node {
    address: String,
    uri: Uri,
    tls: Option<ClientTlsConfig>,
    channel: OnceLock<Result<Channel, Error>>,
}

/// Whether a call may be sent again when a node may already have acted on it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Repeat {
    Safe,
    Unsafe,
}

impl Client {
    /// A client of the nodes at `addresses`, each `HOST:PORT` or, for TLS under the system's
    /// authorities, `https://HOST:PORT`. Any node takes any request, so one is enough. Nothing
    /// connects until the first call.
    pub fn new(addresses: impl IntoIterator<Item = impl AsRef<str>>) -> Result<Self, Error> {
        let nodes = addresses.into_iter().map(|address| Node::new(address.as_ref().trim(), None));
        let nodes = nodes.collect::<Result<Vec<_>, _>>()?;
        if nodes.is_empty() {
            return Err(Error::InvalidAddress(String::new()));
        }
        Ok(Self {
            cluster: Cluster::new(nodes),
            authorization: None,
            patience: PATIENCE,
            first_contact: None,
        })
    }

    /// Uses TLS with every node, and trusts only the authorities in `pem`.
    pub fn with_tls_ca(self, pem: impl AsRef<[u8]>) -> Result<Self, Error> {
        let tls = ClientTlsConfig::new().ca_certificate(Certificate::from_pem(pem));
        let nodes = self.cluster.nodes.iter().map(|it| Node::new(&it.address, Some(tls.clone())));
        Ok(Self { cluster: Cluster::new(nodes.collect::<Result<_, _>>()?), ..self })
    }

    /// Sends `token` as a bearer token with every call.
    pub fn with_token(self, token: &str) -> Result<Self, Error> {
        let mut value = AsciiMetadataValue::try_from(format!("Bearer {token}"))
            .map_err(|_| Error::InvalidToken)?;
        value.set_sensitive(true);
        Ok(Self { authorization: Some(value), ..self })
    }

    /// How long a call goes on trying after its first [transient](Error::is_transient) failure.
    /// The default is 30 seconds. With zero, it tries each address once.
    pub fn with_patience(self, patience: Duration) -> Self {
        Self { patience, ..self }
    }

    /// A different patience for as long as no node has ever answered this client. A short one lets
    /// a tool report a wrong address at once and still wait out an election.
    pub fn with_first_contact_patience(self, patience: Duration) -> Self {
        Self { first_contact: Some(patience), ..self }
    }

    /// Sends `message` with `send` until it succeeds, fails for good, or patience runs out.
    pub(crate) async fn call<M: Clone, T, F>(
        &self,
        repeat: Repeat,
        message: M,
        send: impl Fn(Channel, Request<M>) -> F,
    ) -> Result<T, Error>
    where
        F: Future<Output = Result<Response<T>, Status>>,
    {
        let Cluster { nodes, addresses, preferred, answered } = &*self.cluster;
        let started = Instant::now();
        let mut first_failure = None;
        let mut backoff = BACKOFF_FIRST;
        // The last error from an attempt that reached a node, reported rather than "unreachable".
        let mut last_reached = None;
        let mut index = preferred.load(Relaxed);
        let mut attempts = 0;
        loop {
            let node = &nodes[index];
            let error = match send(node.channel()?, self.request(message.clone())).await {
                Ok(response) => {
                    answered.store(true, Relaxed);
                    return Ok(response.into_inner());
                }
                Err(status) => Error::from_status(&status, &node.address, addresses),
            };
            answered.fetch_or(error.status().is_some(), Relaxed);
            if !error.is_transient() {
                return Err(error);
            }
            index = (index + 1) % nodes.len();
            preferred.store(index, Relaxed);
            if !matches!(error, Error::Unreachable { .. }) {
                if repeat == Repeat::Unsafe {
                    return Err(error);
                }
                last_reached = Some(error.clone());
            }

            let failing_since = *first_failure.get_or_insert_with(Instant::now);
            attempts += 1;
            if attempts % nodes.len() == 0 {
                let left = match self.first_contact.filter(|_| !answered.load(Relaxed)) {
                    Some(patience) => patience.saturating_sub(started.elapsed()),
                    None => self.patience.saturating_sub(failing_since.elapsed()),
                };
                if left.is_zero() {
                    return Err(last_reached.unwrap_or(error));
                }
                // Jitter keeps the clients of a restarted node from all returning together.
                sleep(backoff.mul_f64(rand::random_range(0.5..1.0)).min(left)).await;
                backoff = (backoff * 2).min(BACKOFF_MAX);
            }
        }
    }

    fn request<M>(&self, message: M) -> Request<M> {
        let mut request = Request::new(message);
        if let Some(authorization) = &self.authorization {
            request.metadata_mut().insert("authorization", authorization.clone());
        }
        request
    }
}

impl Cluster {
    fn new(nodes: Vec<Node>) -> Arc<Self> {
        let addresses = nodes.iter().map(|node| &*node.address).collect::<Vec<_>>().join(", ");
        Arc::new(Self { nodes, addresses, preferred: 0.into(), answered: false.into() })
    }
}

impl Node {
    fn new(address: &str, tls: Option<ClientTlsConfig>) -> Result<Self, Error> {
        let invalid = || Error::InvalidAddress(address.to_owned());
        let (scheme, authority) = address.split_once("://").unwrap_or(("http", address));
        let authority = authority.trim_end_matches('/');
        let (scheme, tls) = match (scheme, tls) {
            ("http", None) => ("http", None),
            ("http" | "https", tls) => {
                ("https", tls.or_else(|| Some(ClientTlsConfig::new().with_native_roots())))
            }
            _ => return Err(invalid()),
        };
        let uri = Uri::builder().scheme(scheme).authority(authority).path_and_query("/").build();
        let uri = uri
            .ok()
            .filter(|uri| uri.host().is_some_and(|host| !host.is_empty()) && uri.port().is_some())
            .ok_or_else(invalid)?;
        Ok(Self { address: authority.to_owned(), uri, tls, channel: OnceLock::new() })
    }

    /// Making a channel spawns a task, so it is put off until the first call, which has a runtime.
    fn channel(&self) -> Result<Channel, Error> {
        let connect = || {
            let endpoint = Endpoint::from(self.uri.clone())
                .connect_timeout(CONNECT_TIMEOUT)
                .http2_keep_alive_interval(PING_INTERVAL)
                .keep_alive_timeout(PING_TIMEOUT);
            let Some(tls) = self.tls.clone() else { return Ok(endpoint.connect_lazy()) };
            let host = self.uri.host().unwrap_or_default().trim_matches(['[', ']']);
            let endpoint = endpoint.tls_config(tls.domain_name(host));
            endpoint.map(|it| it.connect_lazy()).map_err(|error| {
                Error::InvalidTls(std::error::Error::source(&error).unwrap_or(&error).to_string())
            })
        };
        self.channel.get_or_init(connect).clone()
    }
}
