//! The API. gRPC and HTTP share one port and the handlers here.

mod admission;
mod callers;
mod error;
mod grpc;
mod http;
mod publish;

use std::sync::Arc;
use std::time::Duration;

use axum::serve::ListenerExt;
use fermata_engine::{Count, Counts, Engine, Rejection};
use fermata_language::{Limits, Name};
use tokio::net::TcpListener;
use tokio_util::sync::CancellationToken;

use self::admission::Admission;
pub(crate) use self::callers::Callers;
use self::error::{ApiError, Kind};
use crate::adapters::Adapters;
use crate::partition::Partition;
use crate::telemetry::Metrics;

const IDLE_POLL: Duration = Duration::from_millis(20);

pub(crate) struct Api {
    node: String,
    partition: Partition,
    adapters: Arc<Adapters>,
    limits: Limits,
    metrics: Arc<Metrics>,
    stopping: CancellationToken,
    admission: Admission,
    callers: Arc<Callers>,
}

/// Serves until the node is stopping and the requests in flight have been answered.
pub(crate) async fn serve(api: Arc<Api>, listener: TcpListener) {
    let stopping = api.stopping.clone().cancelled_owned();
    let routes = http::routes(api.clone()).fallback_service(grpc::routes(&api));
    let listener = listener.tap_io(|connection| drop(connection.set_nodelay(true)));
    // It retries a failed accept for ever, and so has no error to return.
    axum::serve(listener, routes).with_graceful_shutdown(stopping).await.ok();
}

impl Api {
    pub(crate) fn new(
        node: String,
        partition: Partition,
        adapters: Arc<Adapters>,
        limits: Limits,
        metrics: Arc<Metrics>,
        stopping: CancellationToken,
        callers: Arc<Callers>,
    ) -> Arc<Self> {
        let admission = Admission::new();
        Arc::new(Self { node, partition, adapters, limits, metrics, stopping, admission, callers })
    }

    fn expect_running(&self) -> Result<(), ApiError> {
        if self.stopping.is_cancelled() { Err(ApiError::stopping()) } else { Ok(()) }
    }

    /// Runs an operator's command on the engine.
    async fn call<T: Send + 'static>(
        &self,
        command: impl FnOnce(&mut Engine) -> Result<T, Rejection> + Send + 'static,
    ) -> Result<T, ApiError> {
        self.expect_running()?;
        // It stays taken until the commit, even if the caller has gone away.
        let room = self.admission.command()?;
        let (result, _room) = self.partition.call(move |engine| (command(engine), room)).await?;
        Ok(result?)
    }

    async fn counts(&self) -> Result<Vec<(Name, Counts)>, ApiError> {
        Ok(self.partition.call(|engine| all_counts(engine)).await?)
    }

    async fn await_idle(&self) -> Result<(), ApiError> {
        let idle = async {
            while !self.is_idle().await? {
                tokio::time::sleep(IDLE_POLL).await;
            }
            Ok(())
        };
        self.stopping.run_until_cancelled(idle).await.unwrap_or_else(|| Err(ApiError::stopping()))
    }

    /// One port may take what another writes, so the engine has to stay idle while the ports look.
    async fn is_idle(&self) -> Result<bool, ApiError> {
        let traffic = |engine: &mut Engine| {
            let total = |it: &Counts| it[Count::MessagesReceived] + it[Count::MessagesDelivered];
            engine.is_idle().then(|| all_counts(engine).iter().map(|it| total(&it.1)).sum::<u64>())
        };
        let Some(before) = self.partition.call(traffic).await? else { return Ok(false) };
        let are_empty = (self.adapters.folders_are_empty().await)
            .map_err(|cause| ApiError::new(Kind::Conflict, "PortFailed", cause))?;
        Ok(are_empty && self.partition.call(traffic).await? == Some(before))
    }
}

fn all_counts(engine: &Engine) -> Vec<(Name, Counts)> {
    let names = engine.catalog().applications().map(|version| &version.application.name);
    names.map(|name| (name.clone(), engine.counts(name))).collect()
}
