use fermata_proto::v1;
use fermata_proto::v1::application_service_server::ApplicationService;
use tonic::Request;

use super::{Answer, answer, open};
use crate::api::Api;
use crate::calls::{add_up, compile};
use crate::peer::{self, check_change::Change};
use crate::refusal::Refusal;
use crate::security::Caller;

impl Api {
    async fn applications(&self) -> Result<Vec<v1::Application>, Refusal> {
        Ok(add_up(self.call_all(v1::ListApplicationsRequest {}).await?))
    }

    /// The first partition checks for itself, in the commit that makes the change.
    async fn check(&self, change: Change) -> Result<(), Refusal> {
        self.call_all(peer::CheckChange { change: Some(change) }).await.map(drop)
    }

    async fn switch(&self, caller: &Caller, switch: peer::SwitchPort) -> Result<(), Refusal> {
        caller.expect(&switch.application)?;
        self.call(|_| 0, caller.sign(switch)).await
    }
}

#[tonic::async_trait]
impl ApplicationService for Api {
    async fn deploy(&self, request: Request<v1::DeployRequest>) -> Answer<v1::DeployResponse> {
        let (caller, request) = open(request);
        if caller.applications.is_some() {
            caller.expect(&compile(&self.cluster, request.clone())?.1.name)?;
        }
        self.check(Change::Deploy(request.clone())).await?;
        let mut deployed = self.call(|_| 0, caller.sign(request)).await?;
        let is_it =
            |it: &v1::Application| deployed.application.iter().any(|own| own.name == it.name);
        let counted = self.applications().await?.into_iter().find(is_it);
        deployed.application = counted.or(deployed.application);
        answer(deployed)
    }

    async fn list_applications(
        &self,
        request: Request<v1::ListApplicationsRequest>,
    ) -> Answer<v1::ListApplicationsResponse> {
        let ((caller, _), mut applications) = (open(request), self.applications().await?);
        applications.retain(|it| caller.sees(&it.name));
        answer(v1::ListApplicationsResponse { applications })
    }

    async fn undeploy(
        &self,
        request: Request<v1::UndeployRequest>,
    ) -> Answer<v1::UndeployResponse> {
        let (caller, request) = open(request);
        caller.expect(&request.name)?;
        self.check(Change::Undeploy(request.name.clone())).await?;
        answer(self.call(|_| 0, caller.sign(request)).await?)
    }

    async fn stop_port(
        &self,
        request: Request<v1::StopPortRequest>,
    ) -> Answer<v1::StopPortResponse> {
        let (caller, v1::StopPortRequest { application, port }) = open(request);
        self.switch(&caller, peer::SwitchPort { application, port, is_stopped: true }).await?;
        answer(v1::StopPortResponse {})
    }

    async fn start_port(
        &self,
        request: Request<v1::StartPortRequest>,
    ) -> Answer<v1::StartPortResponse> {
        let (caller, v1::StartPortRequest { application, port }) = open(request);
        self.switch(&caller, peer::SwitchPort { application, port, is_stopped: false }).await?;
        answer(v1::StartPortResponse {})
    }
}
