//! Takes connections, and bounds how many there are and how long they may do nothing.

mod activity;

use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::http::Request;
use http_body_util::BodyExt;
use hyper_util::rt::{TokioExecutor, TokioIo, TokioTimer};
use hyper_util::server::conn::auto::Builder;
use hyper_util::service::TowerToHyperService;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpListener, TcpSocket, TcpStream, lookup_host};
use tokio::time::{sleep, timeout};
use tokio_rustls::TlsAcceptor;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;
use tower::ServiceExt;

use self::activity::{Activity, Busy, Draining};
use crate::NodeError;
use crate::config::SecurityFlags;
use crate::security::Serving;

/// With the usual 128, a crowd of callers that connect at once would wait a second for a retry.
const BACKLOG: u32 = 4_096;
/// After a failure to accept, as when the process is out of files.
const RETRY: Duration = Duration::from_millis(100);
/// How long a connection that has been asked to close may still start a request.
const LINGER: Duration = Duration::from_secs(1);
/// Of one connection. It is above any `--max-callers`, or those that wait for a reply could keep
/// out the message that they wait for.
const STREAMS_MAX: u32 = 65_536;

pub(crate) struct Listener {
    pub(crate) address: SocketAddr,
    pub(crate) http: Builder<TokioExecutor>,
    socket: TcpListener,
    tls: Serving,
    idle_timeout: Duration,
    connections_max: usize,
}

impl Listener {
    /// `lacks` names the flags that it would need for an address beyond loopback.
    pub(crate) async fn bind(
        (flag, address): (&'static str, &str),
        (tls, lacks): (Serving, Option<&str>),
        flags: &SecurityFlags,
    ) -> Result<Self, NodeError> {
        let failed = |cause| NodeError::Listen { address: address.into(), flag, cause };
        let resolved = lookup_host(address).await.map_err(failed)?.next();
        let resolved = resolved.ok_or_else(|| failed(io::ErrorKind::AddrNotAvailable.into()))?;
        if let Some(lacks) = lacks.filter(|_| !resolved.ip().to_canonical().is_loopback()) {
            return Err(NodeError::Setup(format!(
                "{flag} {address} can be reached from other machines, which needs {lacks}; on a \
                 network that you trust, give --insecure instead"
            )));
        }
        let bind = || {
            let socket =
                if resolved.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
            socket.set_reuseaddr(true)?;
            socket.bind(resolved)?;
            Ok((socket.local_addr()?, socket.listen(BACKLOG)?))
        };
        let (address, socket) = bind().map_err(failed)?;
        let (idle_timeout, connections_max) = (flags.idle_timeout, flags.max_connections as usize);
        let mut http = Builder::new(TokioExecutor::new());
        http.http2().timer(TokioTimer::new()).keep_alive_interval(idle_timeout);
        http.http2().max_concurrent_streams(STREAMS_MAX);
        Ok(Self { address, http, socket, tls, idle_timeout, connections_max })
    }

    /// Returns once `stopping` is cancelled, and the requests in flight have been answered.
    pub(crate) async fn serve(self, routes: Router, stopping: CancellationToken) {
        let Self { http, socket, tls, idle_timeout, connections_max, .. } = self;
        let server =
            Arc::new(Server { http, routes: routes.with_state(()), tls, idle_timeout, stopping });
        let connections = TaskTracker::new();
        while let Some(accepted) = server.stopping.run_until_cancelled(socket.accept()).await {
            match accepted {
                Ok((stream, _)) if connections.len() < connections_max => {
                    connections.spawn(server.clone().serve_connection(stream));
                }
                Ok(_over_the_limit) => {}
                Err(_) => sleep(RETRY).await,
            }
        }
        drop(socket);
        connections.close();
        connections.wait().await;
    }
}

/// What a listener's connections share.
struct Server {
    http: Builder<TokioExecutor>,
    routes: Router,
    tls: Serving,
    idle_timeout: Duration,
    stopping: CancellationToken,
}

impl Server {
    async fn serve_connection(self: Arc<Self>, stream: TcpStream) {
        stream.set_nodelay(true).ok();
        // This ends a connection whose other side has stopped reading.
        #[cfg(target_os = "linux")]
        rustix::net::sockopt::set_tcp_user_timeout(
            &stream,
            self.idle_timeout.as_millis().min(i32::MAX as u128) as u32,
        )
        .ok();
        let Some(tls) = &self.tls else { return self.serve_http(stream).await };
        let handshake = timeout(self.idle_timeout, TlsAcceptor::from(tls.current()).accept(stream));
        // Boxed, or every connection would take the memory of one with TLS.
        let secured = async {
            if let Some(Ok(Ok(stream))) = self.stopping.run_until_cancelled(handshake).await {
                self.serve_http(stream).await;
            }
        };
        Box::pin(secured).await;
    }

    async fn serve_http(&self, stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static) {
        let activity = Arc::new(Activity::new());
        let (routes, own) = (self.routes.clone(), activity.clone());
        let service = tower::service_fn(move |request: Request<_>| {
            let (busy, response) = (Busy::begin(own.clone()), routes.clone().oneshot(request));
            // The body keeps it, since a stream goes on after its head has been sent.
            let keep = move |error: axum::Error| (&busy, error).1;
            async { response.await.map(|it| it.map(|body| body.map_err(keep))) }
        });
        let stream = Draining::new(stream, activity.clone());
        let connection =
            self.http.serve_connection(TokioIo::new(stream), TowerToHyperService::new(service));
        let mut connection = std::pin::pin!(connection);
        tokio::select! {
            biased;
            _ = &mut connection => return,
            () = activity.idle_for(self.idle_timeout) => {}
            () = self.stopping.cancelled() => {}
        }
        connection.as_mut().graceful_shutdown();
        activity.touch();
        tokio::select! {
            _ = connection => {}
            () = activity.idle_for(LINGER) => {}
        }
    }
}
