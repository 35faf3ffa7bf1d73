use fermata_proto::v1::cluster_service_server::ClusterService;
use fermata_proto::v1::{self, NodeState};
use tonic::Request;

use super::{Answer, Grpc, answer};

#[tonic::async_trait]
impl ClusterService for Grpc {
    async fn get_status(&self, _: Request<v1::GetStatusRequest>) -> Answer<v1::GetStatusResponse> {
        let api = &self.0;
        let state =
            if api.stopping.is_cancelled() { NodeState::Stopping } else { NodeState::Running };
        answer(v1::GetStatusResponse {
            node: api.node.clone(),
            state: state.into(),
            attempt: 0,
            next_attempt_at: None,
            // A lone voter leads for as long as it serves.
            partitions: vec![v1::Partition { id: 0, leader: Some(api.node.clone()) }],
            release: env!("CARGO_PKG_VERSION").into(),
        })
    }

    async fn await_idle(&self, _: Request<v1::AwaitIdleRequest>) -> Answer<v1::AwaitIdleResponse> {
        self.0.await_idle().await?;
        answer(v1::AwaitIdleResponse {})
    }
}
