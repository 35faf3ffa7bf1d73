use std::time::Duration;

use bytes::Bytes;
use fermata_engine::{Engine, MessageQuery, MessageState, MessageView, PortId};
use fermata_proto::v1;
use fermata_proto::v1::message_service_server::MessageService;
use tonic::Request;

use super::{Answer, Grpc, answer, given, paging, parse_id, timestamp, unpack};
use crate::api::ApiError;
use crate::api::publish::Incoming;

const STATES: [(MessageState, v1::MessageState); 3] = [
    (MessageState::Held, v1::MessageState::Held),
    (MessageState::Queued, v1::MessageState::Queued),
    (MessageState::Suspended, v1::MessageState::Suspended),
];

#[tonic::async_trait]
impl MessageService for Grpc {
    async fn publish(&self, request: Request<v1::PublishRequest>) -> Answer<v1::PublishResponse> {
        let (_, mut extensions, request) = request.into_parts();
        let timeout = request.reply_timeout.map(Duration::try_from).transpose();
        let incoming = Incoming {
            port: PortId::new(request.application, request.port),
            body: request.body,
            idempotency_key: given(request.idempotency_key).map(Bytes::from),
            file_name: given(request.file_name).map(Into::into),
            reply_timeout: timeout
                .map_err(|it| ApiError::bad_request(format!("reply_timeout: {it}")))?,
        };
        answer(
            self.0.publish(extensions.remove().expect("the service is metered"), incoming).await?,
        )
    }

    async fn list_messages(
        &self,
        request: Request<v1::ListMessagesRequest>,
    ) -> Answer<v1::ListMessagesResponse> {
        let request = request.into_inner();
        let paging = paging(request.page_size, &request.page_token)?;
        let query = MessageQuery {
            state: STATES.iter().find(|it| it.1 == request.state()).map(|it| it.0),
            application: given(request.application),
        };
        let page = self.0.call(move |engine| engine.messages(&query, &paging)).await?;
        let (messages, next_page_token) = unpack(page, message);
        answer(v1::ListMessagesResponse { messages, next_page_token })
    }

    async fn get_message(
        &self,
        request: Request<v1::GetMessageRequest>,
    ) -> Answer<v1::GetMessageResponse> {
        let (id, with_body) = (parse_id(&request.get_ref().id)?, request.get_ref().with_body);
        let get = move |engine: &mut Engine| {
            let copies = engine.message(id)?.into_iter().map(message).collect();
            let body = if with_body { engine.message_body(id)? } else { Bytes::new() };
            Ok(v1::GetMessageResponse { copies, body })
        };
        answer(self.0.call(get).await?)
    }

    async fn resume_message(
        &self,
        request: Request<v1::ResumeMessageRequest>,
    ) -> Answer<v1::ResumeMessageResponse> {
        let id = parse_id(&request.get_ref().id)?;
        let body = request.into_inner().body;
        let reason = self.0.call(move |engine| engine.resume_message(id, body.as_ref())).await?;
        answer(v1::ResumeMessageResponse { reason: reason.unwrap_or_default() })
    }

    async fn suspend_message(
        &self,
        request: Request<v1::SuspendMessageRequest>,
    ) -> Answer<v1::SuspendMessageResponse> {
        let id = parse_id(&request.get_ref().id)?;
        self.0.call(move |engine| engine.suspend_message(id)).await?;
        answer(v1::SuspendMessageResponse {})
    }

    async fn terminate_message(
        &self,
        request: Request<v1::TerminateMessageRequest>,
    ) -> Answer<v1::TerminateMessageResponse> {
        let id = parse_id(&request.get_ref().id)?;
        self.0.call(move |engine| engine.terminate_message(id)).await?;
        answer(v1::TerminateMessageResponse {})
    }
}

fn message(view: MessageView) -> v1::Message {
    v1::Message {
        id: view.id.to_string(),
        application: view.application,
        r#type: view.type_name,
        state: STATES.iter().find(|it| it.0 == view.state).map_or(0, |it| it.1.into()),
        reason: view.reason,
        place: view.place,
        properties: view.properties.into_iter().collect(),
        size: view.size,
        since: timestamp(view.since),
    }
}
