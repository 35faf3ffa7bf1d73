use std::sync::Arc;
use std::time::Duration;

use fermata_engine::InstanceId;
use fermata_proto::v1;
use fermata_proto::v1::instance_service_server::InstanceService;
use futures::StreamExt;
use futures::stream::{self, BoxStream};
use tokio::time::timeout;
use tonic::{Request, Status};

use super::{Answer, answer, open};
use crate::api::{Api, guard};
use crate::calls::{Action, count_of, merge_pages, parse_id};
use crate::cluster::Call;
use crate::peer;
use crate::security::{Caller, Role};

/// A watched instance is read this often, and less often the longer it stays the same.
const WATCH_PAUSE_MIN: Duration = Duration::from_millis(20);
const WATCH_PAUSE_MAX: Duration = Duration::from_millis(500);
const UNDELIVERED_PATIENCE: Duration = Duration::from_secs(1);

impl Api {
    async fn call_instance<C: Call>(&self, id: &str, call: C) -> Answer<C::Answer> {
        let id: InstanceId = parse_id(id)?;
        answer(self.call(|partitions| id.partition(partitions), call).await?)
    }

    async fn read(
        &self,
        caller: &Caller,
        call: peer::GetInstance,
    ) -> Answer<v1::GetInstanceResponse> {
        let mut found = self.call_instance(&call.id.clone(), call).await?;
        found.get_ref().instance.iter().try_for_each(|it| caller.expect(&it.application))?;
        if let Some(it) = &mut found.get_mut().instance {
            // An instance can be read while another partition cannot.
            let sent = vec![(&*it.id, &mut it.undelivered)];
            if !matches!(
                timeout(UNDELIVERED_PATIENCE, self.find_undelivered(caller, sent)).await,
                Ok(Ok(()))
            ) {
                it.undelivered.clear();
            }
        }
        Ok(found)
    }

    /// Reads an instance without loading its messages' bodies.
    async fn read_summary(
        &self,
        caller: &Caller,
        id: &str,
    ) -> Result<v1::GetInstanceResponse, Status> {
        let call = peer::GetInstance { id: id.into(), without_bodies: true, ..Default::default() };
        Ok(without_bodies(self.read(caller, call).await?.into_inner()))
    }

    /// A limited token must be able to see the instance.
    async fn act_on<A: Action>(&self, id: &str, request: Request<A>) -> Answer<A::Answer> {
        let (caller, action) = open(request);
        if caller.is_limited() {
            self.read_summary(&caller, id).await?;
        }
        self.call_instance(id, caller.sign(action)).await
    }
}

fn without_bodies(mut found: v1::GetInstanceResponse) -> v1::GetInstanceResponse {
    found.variables.iter_mut().for_each(|it| (it.text, it.text_omitted) = (None, false));
    found
}

struct Watch {
    api: Api,
    caller: Arc<Caller>,
    id: String,
    /// What was last sent, without bodies. A body changes only together with its message's id or
    /// the history, so the polls in between need not load any.
    sent: Option<v1::GetInstanceResponse>,
}

impl Watch {
    async fn next(self) -> Result<Option<(v1::WatchInstanceResponse, Self)>, Status> {
        use v1::InstanceState::{Completed, Terminated};
        let state = self.sent.as_ref().and_then(|it| it.instance.as_ref()).map(|it| it.state());
        if matches!(state, Some(Completed | Terminated)) {
            return Ok(None);
        }
        let mut pause = WATCH_PAUSE_MIN;
        while let Some(sent) = &self.sent {
            tokio::time::sleep(pause).await;
            if self.api.read_summary(&self.caller, &self.id).await? != *sent {
                break;
            }
            pause = (2 * pause).min(WATCH_PAUSE_MAX);
        }
        let call = peer::GetInstance { id: self.id.clone(), ..Default::default() };
        let current = self.api.read(&self.caller, call).await?.into_inner();
        let sent = Some(without_bodies(current.clone()));
        Ok(Some((v1::WatchInstanceResponse { current: Some(current) }, Self { sent, ..self })))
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
        let applications = caller.applications();
        let may_watch = move |it: &Caller| it.applications() == applications;
        let revoked = self.clone().revocation(token, Role::Viewer, may_watch);
        let watch = Watch { api: self.clone(), caller, id, sent: None };
        let changes = stream::try_unfold(watch, Watch::next);
        answer(changes.take_until(revoked).boxed())
    }

    async fn list_instances(
        &self,
        request: Request<v1::ListInstancesRequest>,
    ) -> Answer<v1::ListInstancesResponse> {
        let (caller, mut request) = open(request);
        caller.expect_filter(&request.application)?;
        request.with_count &= caller.may_count(&request.application);
        let pages = self.call_all(request.clone()).await?;
        let (count, count_is_partial) = count_of(&pages);
        let (mut instances, next_page_token) = merge_pages(pages, request.page_size)?;
        instances.retain(|it: &v1::Instance| caller.sees(&it.application));
        let sent = instances.iter_mut().map(|it| (&*it.id, &mut it.undelivered));
        self.find_undelivered(&caller, sent.collect()).await?;
        answer(v1::ListInstancesResponse { instances, next_page_token, count, count_is_partial })
    }

    async fn get_instance(
        &self,
        request: Request<v1::GetInstanceRequest>,
    ) -> Answer<v1::GetInstanceResponse> {
        let (caller, v1::GetInstanceRequest { id, variable }) = open(request);
        // The refusal of a misspelt variable names another.
        if !variable.is_empty() && caller.is_limited() {
            self.read_summary(&caller, &id).await?;
        }
        self.read(&caller, peer::GetInstance { id, variable, without_bodies: false }).await
    }

    async fn resume_instance(
        &self,
        request: Request<v1::ResumeInstanceRequest>,
    ) -> Answer<v1::ResumeInstanceResponse> {
        self.act_on(&request.get_ref().id.clone(), request).await
    }

    async fn suspend_instance(
        &self,
        request: Request<v1::SuspendInstanceRequest>,
    ) -> Answer<v1::SuspendInstanceResponse> {
        self.act_on(&request.get_ref().id.clone(), request).await
    }

    async fn terminate_instance(
        &self,
        request: Request<v1::TerminateInstanceRequest>,
    ) -> Answer<v1::TerminateInstanceResponse> {
        self.act_on(&request.get_ref().id.clone(), request).await
    }
}
