//! The API. gRPC and HTTP share one port and the handlers here. Any node takes any request, and
//! passes it to the partitions that it concerns.

mod acting;
mod console;
mod grpc;
mod guard;
mod http;
mod json;
mod meter;
mod partners;
mod sign_on;
mod workers;

use std::sync::Arc;
use std::time::Duration;

use axum::{Router, middleware};
use bytes::Bytes;
use fermata_engine::{Idempotency, PortId};
use fermata_proto::v1;
use futures::future::{join_all, try_join_all};

use crate::cluster::{Call, Cluster};
use crate::listener::Listener;
use crate::peer;
use crate::ports::Pollers;
use crate::refusal::{Kind, Refusal};

const IDLE_POLL: Duration = Duration::from_millis(20);
/// How long a stopping node waits for the replies that its callers wait for.
const STOP_GRACE: Duration = Duration::from_secs(1);

#[derive(Clone)]
pub(crate) struct Api {
    pub(crate) cluster: Arc<Cluster>,
    pub(crate) pollers: Arc<Pollers>,
    /// The hash of an admin's token that only this process has.
    pub(crate) own_token: Option<blake3::Hash>,
}

impl Api {
    /// Serves until the node is stopping and the requests in flight have been answered.
    pub(crate) async fn serve(self, listener: Listener) {
        let routes = http::routes(self.clone())
            .merge(workers::routes(self.clone()))
            .merge(console::routes())
            .merge(sign_on::routes(self.clone()))
            .fallback_service(
                grpc::routes(&self)
                    .layer(middleware::from_fn_with_state(self.clone(), json::transcode)),
            )
            .layer(middleware::from_fn_with_state(self.clone(), guard::guard));
        listener.serve(routes, self.cluster.stopping.clone()).await;
    }

    /// The same, for the `receive: http` ports and nothing else.
    pub(crate) async fn serve_partners(self, listener: Listener) {
        let stopping = self.cluster.stopping.clone();
        let routes =
            Router::new().fallback(move |request| partners::serve(self.clone(), request, true));
        listener.serve(routes, stopping).await;
    }

    /// Runs a request's `work`, which is given the number of partitions. It fails if the node is
    /// paused or stops.
    async fn handle<T, F>(&self, work: impl FnOnce(u32) -> F) -> Result<T, Refusal>
    where
        F: Future<Output = Result<T, Refusal>>,
    {
        let stopped = async {
            self.cluster.stopping.cancelled().await;
            tokio::time::sleep(STOP_GRACE).await;
        };
        tokio::select! {
            biased;
            result = async { work(self.cluster.partitions().await?).await } => result,
            () = stopped => Err(Refusal::stopping()),
        }
    }

    async fn call<C: Call>(
        &self,
        home: impl FnOnce(u32) -> u32,
        call: C,
    ) -> Result<C::Answer, Refusal> {
        self.handle(|partitions| self.cluster.call(home(partitions), call)).await
    }

    /// The answers are in the order of the partitions.
    async fn call_all<C: Call>(&self, call: C) -> Result<Vec<C::Answer>, Refusal> {
        self.handle(|count| try_join_all((0..count).map(|it| self.cluster.call(it, call.clone()))))
            .await
    }

    /// Asks every partition about something that only some have, and returns their answers. It fails
    /// if none has it, or if one could not be asked.
    async fn call_any<C: Call>(&self, call: C) -> Result<Vec<(u32, C::Answer)>, Refusal> {
        let ask = async |count| {
            Ok(join_all((0..count).map(|it| self.cluster.call(it, call.clone()))).await)
        };
        let (mut answers, mut refusals) = (Vec::new(), Vec::new());
        for (result, partition) in self.handle(ask).await?.into_iter().zip(0..) {
            match result {
                Ok(answer) => answers.push((partition, answer)),
                Err(refusal) if matches!(refusal.kind(), Kind::NotFound | Kind::Conflict) => {
                    refusals.push(refusal)
                }
                Err(refusal) => return Err(refusal),
            }
        }
        let most_specific = refusals.into_iter().min_by_key(|it| it.kind() == Kind::NotFound);
        most_specific.filter(|_| answers.is_empty()).map_or(Ok(answers), Err)
    }

    async fn publish(&self, mut publish: peer::Publish) -> Result<v1::PublishResponse, Refusal> {
        let port = PortId::new(publish.application.as_str(), publish.port.as_str());
        self.handle(async |partitions| {
            let home = |key: &Bytes| Idempotency::partition(&port, key, partitions);
            let partition = match &publish.idempotency_key {
                Some(key) => home(key),
                None => self.cluster.nearest_partition(),
            };
            // A key of our own lets the message be passed on again when the leader changes.
            if publish.idempotency_key.is_none() && self.cluster.has_peers() {
                let mut keys =
                    std::iter::repeat_with(|| rand::random::<[u8; 16]>().to_vec().into());
                publish.idempotency_key = keys.find(|key| home(key) == partition);
            }
            let published = self.cluster.call(partition, publish).await;
            if published.as_ref().is_err_and(|refusal| refusal.kind() == Kind::Overloaded) {
                self.cluster.admission.pace_refusal().await;
            }
            published
        })
        .await
        .inspect_err(|refusal| self.cluster.metrics.refused(refusal))
    }

    async fn await_idle(&self) -> Result<(), Refusal> {
        while !self.is_idle().await? {
            tokio::time::sleep(IDLE_POLL).await;
        }
        Ok(())
    }

    /// One port may take what another writes, so the partitions must be idle both before and after
    /// the ports are found empty, with no work in between.
    async fn is_idle(&self) -> Result<bool, Refusal> {
        let before = self.call_all(peer::Rest {}).await?;
        if before.iter().any(|rested| rested.mark.is_none()) {
            return Ok(false);
        }
        let are_empty = self.handle(|_| self.pollers.are_empty()).await?;
        Ok(are_empty && self.call_all(peer::Rest {}).await? == before)
    }
}
