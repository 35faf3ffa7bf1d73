use fermata_proto::v1;
use fermata_proto::v1::cluster_service_server::ClusterService;
use tonic::Request;

use super::{Answer, answer};
use crate::api::Api;
use crate::peer::ChangeRoster;

#[tonic::async_trait]
impl ClusterService for Api {
    async fn get_status(&self, _: Request<v1::GetStatusRequest>) -> Answer<v1::GetStatusResponse> {
        answer(self.cluster.status())
    }

    async fn await_idle(&self, _: Request<v1::AwaitIdleRequest>) -> Answer<v1::AwaitIdleResponse> {
        Api::await_idle(self).await?;
        answer(v1::AwaitIdleResponse {})
    }

    async fn add_member(
        &self,
        request: Request<v1::AddMemberRequest>,
    ) -> Answer<v1::AddMemberResponse> {
        let v1::AddMemberRequest { name, address } = request.into_inner();
        let revision = self.call(|_| 0, ChangeRoster { name, address: Some(address) }).await?;
        answer(v1::AddMemberResponse { revision })
    }

    async fn remove_member(
        &self,
        request: Request<v1::RemoveMemberRequest>,
    ) -> Answer<v1::RemoveMemberResponse> {
        let change = ChangeRoster { name: request.into_inner().name, address: None };
        answer(v1::RemoveMemberResponse { revision: self.call(|_| 0, change).await? })
    }
}
