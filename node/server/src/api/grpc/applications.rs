use fermata_proto::v1;
use fermata_proto::v1::application_service_server::ApplicationService;
use tonic::Request;

use super::{Answer, answer};
use crate::api::Api;
use crate::calls::add_up;
use crate::peer::{self, check_change::Change};
use crate::refusal::Refusal;

impl Api {
    async fn applications(&self) -> Result<Vec<v1::Application>, Refusal> {
        Ok(add_up(self.call_all(v1::ListApplicationsRequest {}).await?))
    }

    /// The first partition checks for itself, in the commit that makes the change.
    async fn check(&self, change: Change) -> Result<(), Refusal> {
        self.call_all(peer::CheckChange { change: Some(change) }).await.map(drop)
    }

    async fn switch(
        &self,
        application: String,
        port: String,
        is_stopped: bool,
    ) -> Result<(), Refusal> {
        self.call(|_| 0, peer::SwitchPort { application, port, is_stopped }).await
    }
}

#[tonic::async_trait]
impl ApplicationService for Api {
    async fn deploy(&self, request: Request<v1::DeployRequest>) -> Answer<v1::DeployResponse> {
        self.check(Change::Deploy(request.get_ref().clone())).await?;
        let mut deployed = self.call(|_| 0, request.into_inner()).await?;
        let is_it =
            |it: &v1::Application| deployed.application.iter().any(|own| own.name == it.name);
        let counted = self.applications().await?.into_iter().find(is_it);
        deployed.application = counted.or(deployed.application);
        answer(deployed)
    }

    async fn list_applications(
        &self,
        _: Request<v1::ListApplicationsRequest>,
    ) -> Answer<v1::ListApplicationsResponse> {
        answer(v1::ListApplicationsResponse { applications: self.applications().await? })
    }

    async fn undeploy(
        &self,
        request: Request<v1::UndeployRequest>,
    ) -> Answer<v1::UndeployResponse> {
        self.check(Change::Undeploy(request.get_ref().name.clone())).await?;
        answer(self.call(|_| 0, request.into_inner()).await?)
    }

    async fn stop_port(
        &self,
        request: Request<v1::StopPortRequest>,
    ) -> Answer<v1::StopPortResponse> {
        let v1::StopPortRequest { application, port } = request.into_inner();
        self.switch(application, port, true).await?;
        answer(v1::StopPortResponse {})
    }

    async fn start_port(
        &self,
        request: Request<v1::StartPortRequest>,
    ) -> Answer<v1::StartPortResponse> {
        let v1::StartPortRequest { application, port } = request.into_inner();
        self.switch(application, port, false).await?;
        answer(v1::StartPortResponse {})
    }
}
