use std::sync::Arc;
use std::time::Duration;

use fermata_engine::InstanceId;
use fermata_proto::v1;
use fermata_proto::v1::instance_service_server::InstanceService;
use futures::StreamExt;
use futures::stream::{self, BoxStream};
use tonic::{Request, Status};

use super::{Answer, answer, open};
use crate::api::{Api, guard};
use crate::calls::{Action, merge_pages, parse_id};
use crate::cluster::Call;
use crate::security::{Caller, Role};

/// A watched instance is read this often, and less often the longer it stays the same.
const WATCH_PAUSE_MIN: Duration = Duration::from_millis(20);
const WATCH_PAUSE_MAX: Duration = Duration::from_millis(500);

impl Api {
    async fn call_instance<C: Call>(&self, id: &str, call: C) -> Answer<C::Answer> {
        let id: InstanceId = parse_id(id)?;
        answer(self.call(|partitions| id.partition(partitions), call).await?)
    }

    async fn look(&self, caller: &Caller, id: &str) -> Answer<v1::GetInstanceResponse> {
        let request = v1::GetInstanceRequest { id: id.into(), ..Default::default() };
        let found = self.call_instance(id, request).await?;
        found.get_ref().instance.iter().try_for_each(|it| caller.expect(&it.application))?;
        Ok(found)
    }

    async fn steer<A: Action>(&self, id: &str, request: Request<A>) -> Answer<A::Answer> {
        let (caller, action) = open(request);
        if caller.applications.is_some() {
            self.look(&caller, id).await?;
        }
        self.call_instance(id, caller.sign(action)).await
    }
}

struct Watch {
    api: Api,
    caller: Arc<Caller>,
    id: String,
    told: Option<v1::GetInstanceResponse>,
}

impl Watch {
    async fn next(self) -> Result<Option<(v1::WatchInstanceResponse, Self)>, Status> {
        use v1::InstanceState::{Completed, Terminated};
        let state = self.told.as_ref().and_then(|it| it.instance.as_ref()).map(|it| it.state());
        if matches!(state, Some(Completed | Terminated)) {
            return Ok(None);
        }
        let mut pause = if self.told.is_some() { WATCH_PAUSE_MIN } else { Duration::ZERO };
        loop {
            tokio::time::sleep(pause).await;
            let current = Some(self.api.look(&self.caller, &self.id).await?.into_inner());
            if current != self.told {
                let change = v1::WatchInstanceResponse { current: current.clone() };
                return Ok(Some((change, Self { told: current, ..self })));
            }
            pause = (2 * pause).clamp(WATCH_PAUSE_MIN, WATCH_PAUSE_MAX);
        }
    }
}

#[tonic::async_trait]
impl InstanceService for Api {
    type WatchInstanceStream = BoxStream<'static, Result<v1::WatchInstanceResponse, Status>>;

    async fn watch_instance(
        &self,
        request: Request<v1::WatchInstanceRequest>,
    ) -> Answer<Self::WatchInstanceStream> {
        let token = guard::token(request.metadata().as_ref());
        let (caller, v1::WatchInstanceRequest { id }) = open(request);
        let applications = caller.applications.clone();
        let may_watch = move |it: &Caller| it.has(Role::Viewer) && it.applications == applications;
        let revoked = self.clone().revocation(token, may_watch);
        let watch = Watch { api: self.clone(), caller, id, told: None };
        let changes = stream::try_unfold(watch, Watch::next);
        answer(changes.take_until(revoked).boxed())
    }

    async fn list_instances(
        &self,
        request: Request<v1::ListInstancesRequest>,
    ) -> Answer<v1::ListInstancesResponse> {
        let (caller, request) = open(request);
        caller.expect_filter(&request.application)?;
        let (mut instances, next_page_token) =
            merge_pages(self.call_all(request.clone()).await?, request.page_size)?;
        instances.retain(|it: &v1::Instance| caller.sees(&it.application));
        answer(v1::ListInstancesResponse { instances, next_page_token })
    }

    async fn get_instance(
        &self,
        request: Request<v1::GetInstanceRequest>,
    ) -> Answer<v1::GetInstanceResponse> {
        let (caller, request) = open(request);
        if request.variable.is_empty() {
            return self.look(&caller, &request.id).await;
        }
        // The refusal of a misspelt variable names another.
        if caller.applications.is_some() {
            self.look(&caller, &request.id).await?;
        }
        self.call_instance(&request.id.clone(), request).await
    }

    async fn resume_instance(
        &self,
        request: Request<v1::ResumeInstanceRequest>,
    ) -> Answer<v1::ResumeInstanceResponse> {
        self.steer(&request.get_ref().id.clone(), request).await
    }

    async fn suspend_instance(
        &self,
        request: Request<v1::SuspendInstanceRequest>,
    ) -> Answer<v1::SuspendInstanceResponse> {
        self.steer(&request.get_ref().id.clone(), request).await
    }

    async fn terminate_instance(
        &self,
        request: Request<v1::TerminateInstanceRequest>,
    ) -> Answer<v1::TerminateInstanceResponse> {
        self.steer(&request.get_ref().id.clone(), request).await
    }
}
