//! A message's copies may be in any partition, so all are asked.

use std::time::Duration;

use fermata_proto::v1;
use fermata_proto::v1::message_service_server::MessageService;
use tonic::Request;

use super::{Answer, answer};
use crate::api::Api;
use crate::calls::{given, merge_pages};
use crate::peer;
use crate::refusal::Refusal;

#[tonic::async_trait]
impl MessageService for Api {
    async fn publish(&self, request: Request<v1::PublishRequest>) -> Answer<v1::PublishResponse> {
        let request = request.into_inner();
        let timeout = request.reply_timeout.map(Duration::try_from).transpose();
        let timeout = timeout.map_err(|it| Refusal::bad_request(format!("reply_timeout: {it}")))?;
        let publish = peer::Publish {
            application: request.application,
            port: request.port,
            body: request.body,
            idempotency_key: given(request.idempotency_key).map(Into::into),
            file_name: given(request.file_name),
            reply_timeout_ms: timeout.map(|it| it.as_millis() as u64),
        };
        answer(Api::publish(self, publish).await?)
    }

    async fn list_messages(
        &self,
        request: Request<v1::ListMessagesRequest>,
    ) -> Answer<v1::ListMessagesResponse> {
        let size = request.get_ref().page_size;
        let (messages, next_page_token) =
            merge_pages(self.call_all(request.into_inner()).await?, size)?;
        answer(v1::ListMessagesResponse { messages, next_page_token })
    }

    async fn get_message(
        &self,
        request: Request<v1::GetMessageRequest>,
    ) -> Answer<v1::GetMessageResponse> {
        let mut whole = v1::GetMessageResponse::default();
        for (_, part) in self.call_any(request.into_inner()).await? {
            whole.copies.extend(part.copies);
            whole.body = part.body;
        }
        answer(whole)
    }

    async fn resume_message(
        &self,
        request: Request<v1::ResumeMessageRequest>,
    ) -> Answer<v1::ResumeMessageResponse> {
        let reasons = self.call_any(request.into_inner()).await?.into_iter().map(|it| it.1.reason);
        answer(v1::ResumeMessageResponse { reason: reasons.max().unwrap_or_default() })
    }

    async fn suspend_message(
        &self,
        request: Request<v1::SuspendMessageRequest>,
    ) -> Answer<v1::SuspendMessageResponse> {
        self.call_any(request.into_inner()).await?;
        answer(v1::SuspendMessageResponse {})
    }

    /// If any copy is suspended, the partitions that have only healthy ones are left alone.
    async fn terminate_message(
        &self,
        request: Request<v1::TerminateMessageRequest>,
    ) -> Answer<v1::TerminateMessageResponse> {
        let request = request.into_inner();
        let look = v1::GetMessageRequest { id: request.id.clone(), with_body: false };
        let mut found = self.call_any(look).await?;
        found
            .retain(|(_, it)| it.copies.iter().any(|it| it.state() == v1::MessageState::Suspended));
        if found.is_empty() {
            self.call_any(request.clone()).await?;
        }
        for (partition, _) in found {
            self.call(|_| partition, request.clone()).await?;
        }
        answer(v1::TerminateMessageResponse {})
    }
}
