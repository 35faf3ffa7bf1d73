use std::time::Duration;

use fermata_engine::InstanceId;
use fermata_proto::v1;
use fermata_proto::v1::instance_service_server::InstanceService;
use futures::StreamExt;
use futures::stream::{self, BoxStream};
use tonic::{Request, Status};

use super::{Answer, answer};
use crate::api::Api;
use crate::calls::{Call, merge_pages, parse_id};

/// A watched instance is read this often, and less often the longer it stays the same.
const WATCH_PAUSE_MIN: Duration = Duration::from_millis(20);
const WATCH_PAUSE_MAX: Duration = Duration::from_millis(500);

impl Api {
    async fn call_instance<C: Call>(&self, id: &str, call: C) -> Answer<C::Answer> {
        let id: InstanceId = parse_id(id)?;
        answer(self.call(|partitions| id.partition(partitions), call).await?)
    }
}

#[tonic::async_trait]
impl InstanceService for Api {
    type WatchInstanceStream = BoxStream<'static, Result<v1::WatchInstanceResponse, Status>>;

    async fn watch_instance(
        &self,
        request: Request<v1::WatchInstanceRequest>,
    ) -> Answer<Self::WatchInstanceStream> {
        let start = (self.clone(), v1::GetInstanceRequest { id: request.into_inner().id }, None);
        let changes = stream::try_unfold(
            start,
            |(api, ask, told): (_, _, Option<v1::GetInstanceResponse>)| async move {
                let state =
                    told.as_ref().and_then(|it| it.instance.as_ref()).map(v1::Instance::state);
                if matches!(
                    state,
                    Some(v1::InstanceState::Completed | v1::InstanceState::Terminated)
                ) {
                    return Ok(None);
                }
                let mut pause = if told.is_some() { WATCH_PAUSE_MIN } else { Duration::ZERO };
                loop {
                    tokio::time::sleep(pause).await;
                    let current = Some(api.call_instance(&ask.id, ask.clone()).await?.into_inner());
                    if current != told {
                        return Ok(Some((
                            v1::WatchInstanceResponse { current: current.clone() },
                            (api, ask, current),
                        )));
                    }
                    pause = (2 * pause).min(WATCH_PAUSE_MAX);
                }
            },
        );
        answer(changes.boxed())
    }

    async fn list_instances(
        &self,
        request: Request<v1::ListInstancesRequest>,
    ) -> Answer<v1::ListInstancesResponse> {
        let size = request.get_ref().page_size;
        let (instances, next_page_token) =
            merge_pages(self.call_all(request.into_inner()).await?, size)?;
        answer(v1::ListInstancesResponse { instances, next_page_token })
    }

    async fn get_instance(
        &self,
        request: Request<v1::GetInstanceRequest>,
    ) -> Answer<v1::GetInstanceResponse> {
        self.call_instance(&request.get_ref().id.clone(), request.into_inner()).await
    }

    async fn resume_instance(
        &self,
        request: Request<v1::ResumeInstanceRequest>,
    ) -> Answer<v1::ResumeInstanceResponse> {
        self.call_instance(&request.get_ref().id.clone(), request.into_inner()).await
    }

    async fn suspend_instance(
        &self,
        request: Request<v1::SuspendInstanceRequest>,
    ) -> Answer<v1::SuspendInstanceResponse> {
        self.call_instance(&request.get_ref().id.clone(), request.into_inner()).await
    }

    async fn terminate_instance(
        &self,
        request: Request<v1::TerminateInstanceRequest>,
    ) -> Answer<v1::TerminateInstanceResponse> {
        self.call_instance(&request.get_ref().id.clone(), request.into_inner()).await
    }
}
