use fermata_engine::{
    InstanceDetail, InstanceQuery, InstanceState, InstanceView, Repair, StepView,
};
use fermata_proto::v1;
use fermata_proto::v1::instance_service_server::InstanceService;
use tonic::Request;

use super::{Answer, Grpc, answer, given, paging, parse_id, timestamp, unpack};

const STATES: [(InstanceState, v1::InstanceState); 5] = [
    (InstanceState::Running, v1::InstanceState::Running),
    (InstanceState::Waiting, v1::InstanceState::Waiting),
    (InstanceState::Suspended, v1::InstanceState::Suspended),
    (InstanceState::Completed, v1::InstanceState::Completed),
    (InstanceState::Terminated, v1::InstanceState::Terminated),
];

#[tonic::async_trait]
impl InstanceService for Grpc {
    async fn list_instances(
        &self,
        request: Request<v1::ListInstancesRequest>,
    ) -> Answer<v1::ListInstancesResponse> {
        let request = request.into_inner();
        let paging = paging(request.page_size, &request.page_token)?;
        let query = InstanceQuery {
            state: STATES.iter().find(|it| it.1 == request.state()).map(|it| it.0),
            application: given(request.application),
            key: given(request.key),
        };
        let page = self.0.call(move |engine| engine.instances(&query, &paging)).await?;
        let (instances, next_page_token) = unpack(page, instance);
        answer(v1::ListInstancesResponse { instances, next_page_token })
    }

    async fn get_instance(
        &self,
        request: Request<v1::GetInstanceRequest>,
    ) -> Answer<v1::GetInstanceResponse> {
        let id = parse_id(&request.get_ref().id)?;
        answer(detail(self.0.call(move |engine| engine.instance(id)).await?))
    }

    async fn resume_instance(
        &self,
        request: Request<v1::ResumeInstanceRequest>,
    ) -> Answer<v1::ResumeInstanceResponse> {
        let v1::ResumeInstanceRequest { id, variables, skip } = request.into_inner();
        let (id, repair) =
            (parse_id(&id)?, Repair { variables: variables.into_iter().collect(), skip });
        let reason = self.0.call(move |engine| engine.resume_instance(id, &repair)).await?;
        answer(v1::ResumeInstanceResponse { reason: reason.unwrap_or_default() })
    }

    async fn suspend_instance(
        &self,
        request: Request<v1::SuspendInstanceRequest>,
    ) -> Answer<v1::SuspendInstanceResponse> {
        let id = parse_id(&request.get_ref().id)?;
        self.0.call(move |engine| engine.suspend_instance(id)).await?;
        answer(v1::SuspendInstanceResponse {})
    }

    async fn terminate_instance(
        &self,
        request: Request<v1::TerminateInstanceRequest>,
    ) -> Answer<v1::TerminateInstanceResponse> {
        let id = parse_id(&request.get_ref().id)?;
        self.0
            .call(move |engine| engine.terminate_instance(id, request.get_ref().compensate))
            .await?;
        answer(v1::TerminateInstanceResponse {})
    }
}

fn instance(view: InstanceView) -> v1::Instance {
    v1::Instance {
        id: view.id.to_string(),
        application: view.application,
        orchestration: view.orchestration,
        version: view.version,
        state: STATES.iter().find(|it| it.0 == view.state).map_or(0, |it| it.1.into()),
        reason: view.reason,
        persistence_points: view.persistence_points,
        commits: view.commits,
        started_at: timestamp(view.started_at),
        updated_at: timestamp(view.updated_at),
        keys: view.keys,
    }
}

fn detail(detail: InstanceDetail) -> v1::GetInstanceResponse {
    let step = |StepView { id, label, location }| v1::Step { id, label, location };
    let variables = detail.variables.into_iter().map(|(name, value)| v1::Variable { name, value });
    let waits = detail.waits.into_iter().map(|wait| v1::Wait {
        step: Some(step(wait.step)),
        description: wait.description,
        until: wait.until.and_then(timestamp),
    });
    let history = detail.history.into_iter().map(|event| v1::Event {
        number: event.number,
        at: timestamp(event.at),
        kind: event.kind,
        step: event.step.map(step),
        detail: event.detail,
    });
    v1::GetInstanceResponse {
        instance: Some(instance(detail.instance)),
        variables: variables.collect(),
        waits: waits.collect(),
        history: history.collect(),
    }
}
