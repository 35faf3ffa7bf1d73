use fermata_engine::InstanceId;
use fermata_proto::v1;
use fermata_proto::v1::instance_service_server::InstanceService;
use tonic::Request;

use super::{Answer, answer};
use crate::api::Api;
use crate::calls::{Call, merge_pages, parse_id};

impl Api {
    async fn call_instance<C: Call>(&self, id: &str, call: C) -> Answer<C::Answer> {
        let id: InstanceId = parse_id(id)?;
        answer(self.call(|partitions| id.partition(partitions), call).await?)
    }
}

#[tonic::async_trait]
impl InstanceService for Api {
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
