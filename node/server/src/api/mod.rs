//! The API. gRPC and HTTP share one port and the handlers here.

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
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio_util::sync::CancellationToken;

use self::error::{ApiError, Kind};
use crate::adapters::Adapters;
use crate::partition::Partition;
use crate::telemetry::Metrics;

/// The requests in flight may hold this much between them. More are refused as an overload.
const ADMITTED_KIB_MAX: u32 = 256 << 10;
/// What any request counts as, which bounds their number.
const REQUEST_KIB_MIN: u32 = 64;
const IDLE_POLL: Duration = Duration::from_millis(20);

pub(crate) struct Api {
    node: String,
    partition: Partition,
    adapters: Arc<Adapters>,
    limits: Limits,
    metrics: Arc<Metrics>,
    stopping: CancellationToken,
    admission: Arc<Semaphore>,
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
    ) -> Arc<Self> {
        let admission = Arc::new(Semaphore::new(ADMITTED_KIB_MAX as usize));
        Arc::new(Self { node, partition, adapters, limits, metrics, stopping, admission })
    }

    /// Makes room for a request with a body of this size, or refuses it.
    fn admit(&self, bytes: usize) -> Result<OwnedSemaphorePermit, ApiError> {
        if self.stopping.is_cancelled() {
            return Err(ApiError::stopping());
        }
        let kib = (bytes >> 10).clamp(REQUEST_KIB_MIN as usize, ADMITTED_KIB_MAX as usize);
        self.admission.clone().try_acquire_many_owned(kib as u32).map_err(|_| {
            ApiError::new(Kind::Overloaded, "Overloaded", "the node has too much to do; try again")
        })
    }

    /// Runs a small command on the engine.
    async fn call<T: Send + 'static>(
        &self,
        command: impl FnOnce(&mut Engine) -> Result<T, Rejection> + Send + 'static,
    ) -> Result<T, ApiError> {
        self.call_admitted(self.admit(0)?, command).await
    }

    /// The room stays taken until the commit, even if the caller has gone away.
    async fn call_admitted<T: Send + 'static>(
        &self,
        room: OwnedSemaphorePermit,
        command: impl FnOnce(&mut Engine) -> Result<T, Rejection> + Send + 'static,
    ) -> Result<T, ApiError> {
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

/// Runs work that grows with its input where it holds up no other request.
async fn off_thread<T: Send + 'static>(
    work: impl FnOnce() -> Result<T, ApiError> + Send + 'static,
) -> Result<T, ApiError> {
    let finished = tokio::task::spawn_blocking(work).await;
    finished.map_err(|panic| Rejection::Internal(panic.to_string()))?
}
