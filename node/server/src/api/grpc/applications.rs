use fermata_engine::{PortId, SAMPLE_MILLIS};
use fermata_proto::v1;
use fermata_proto::v1::application_service_server::ApplicationService;
use tonic::Request;

use super::{Answer, answer, open};
use crate::api::Api;
use crate::calls::{add_up, add_up_samples, given, merge_causes};
use crate::peer;
use crate::refusal::Refusal;
use crate::security::Caller;

impl Api {
    async fn applications(&self) -> Result<Vec<v1::Application>, Refusal> {
        Ok(add_up(self.call_all(v1::ListApplicationsRequest {}).await?))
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
        let deploy =
            peer::Deploy { request: Some(request), confinement: caller.confinement.clone() };
        let mut deployed = self.call(|_| 0, caller.sign(deploy)).await?;
        let is_it =
            |it: &v1::Application| deployed.application.iter().any(|own| own.name == it.name);
        let counted = self.applications().await?.into_iter().find(is_it);
        deployed.application = counted.or(deployed.application);
        answer(deployed)
    }

    async fn preview_deployment(
        &self,
        request: Request<v1::PreviewDeploymentRequest>,
    ) -> Answer<v1::PreviewDeploymentResponse> {
        let (caller, request) = open(request);
        let deploy =
            peer::Deploy { request: request.deployment, confinement: caller.confinement.clone() };
        answer(self.call(|_| 0, peer::Preview { deploy: Some(deploy) }).await?)
    }

    async fn list_applications(
        &self,
        request: Request<v1::ListApplicationsRequest>,
    ) -> Answer<v1::ListApplicationsResponse> {
        let ((caller, _), mut applications) = (open(request), self.applications().await?);
        applications.retain(|it| caller.sees(&it.name));
        answer(v1::ListApplicationsResponse { applications })
    }

    async fn get_outline(
        &self,
        request: Request<v1::GetOutlineRequest>,
    ) -> Answer<v1::GetOutlineResponse> {
        let (caller, request) = open(request);
        caller.expect(&request.application)?;
        answer(self.call(|_| 0, request).await?)
    }

    async fn get_activity(
        &self,
        request: Request<v1::GetActivityRequest>,
    ) -> Answer<v1::GetActivityResponse> {
        let (caller, v1::GetActivityRequest { application }) = open(request);
        caller.expect_filter(&application)?;
        let applications = given(application).map_or_else(|| caller.applications(), |it| vec![it]);
        let until = jiff::Timestamp::now().as_millisecond() / SAMPLE_MILLIS;
        let ask = peer::Activity { applications, until };
        answer(add_up_samples(self.call_all(ask).await?))
    }

    async fn list_causes(
        &self,
        request: Request<v1::ListCausesRequest>,
    ) -> Answer<v1::ListCausesResponse> {
        let (caller, request) = open(request);
        caller.expect_filter(&request.application)?;
        let mut causes = merge_causes(self.call_all(request).await?);
        causes.retain(|it| caller.sees(&it.application));
        causes.iter_mut().for_each(|it| caller.redact(&mut it.reason));
        answer(v1::ListCausesResponse { causes })
    }

    async fn undeploy(
        &self,
        request: Request<v1::UndeployRequest>,
    ) -> Answer<v1::UndeployResponse> {
        let (caller, request) = open(request);
        caller.expect(&request.name)?;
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

    async fn test_port(
        &self,
        request: Request<v1::TestPortRequest>,
    ) -> Answer<v1::TestPortResponse> {
        let (caller, v1::TestPortRequest { application, port }) = open(request);
        caller.expect(&application)?;
        answer(self.cluster.test_port(&PortId::new(application, port)).await?)
    }
}
