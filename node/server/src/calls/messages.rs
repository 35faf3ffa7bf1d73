use std::sync::Arc;

use bytes::Bytes;
use fermata_engine::{Engine, MessageQuery, MessageState, MessageView, Resumed, Subject};
use fermata_proto::v1;

use super::pages::{pack, paging};
use super::{Action, Call, given, parse_id, timestamp};
use crate::adapters::xslt;
use crate::partition::Leader;
use crate::peer;
use crate::refusal::Refusal;

const STATES: [(MessageState, v1::MessageState); 3] = [
    (MessageState::Held, v1::MessageState::Held),
    (MessageState::Queued, v1::MessageState::Queued),
    (MessageState::Suspended, v1::MessageState::Suspended),
];

impl Call for v1::ListMessagesRequest {
    type Answer = peer::Page;

    async fn run(self, leader: &Arc<Leader>) -> Result<Self::Answer, Refusal> {
        let paging = paging(self.page_size, &self.page_token)?;
        let query = MessageQuery {
            state: STATES.iter().find(|it| it.1 == self.state()).map(|it| it.0),
            application: given(self.application),
        };
        Ok(pack(leader.command(move |engine| engine.messages(&query, &paging)).await?, message))
    }
}

impl Call for v1::GetMessageRequest {
    type Answer = v1::GetMessageResponse;

    async fn run(self, leader: &Arc<Leader>) -> Result<Self::Answer, Refusal> {
        let id = parse_id(&self.id)?;
        let get = move |engine: &mut Engine| {
            let copies = engine.message(id)?.into_iter().map(message).collect();
            let body = if self.with_body { engine.message_body(id)? } else { Bytes::new() };
            Ok(v1::GetMessageResponse { copies, body })
        };
        leader.command(get).await
    }
}

impl Action for v1::ResumeMessageRequest {
    type Answer = v1::ResumeMessageResponse;

    async fn run(self, by: String, leader: &Arc<Leader>) -> Result<Self::Answer, Refusal> {
        let id = parse_id(&self.id)?;
        let action = if self.body.is_some() { "repair" } else { "resume" };
        let resume = move |it: &mut Engine| it.resume_message(id, self.body.as_ref());
        let reason = match leader.act(by, action, Subject::Message(id), resume).await? {
            Resumed::Done(reason) => reason,
            Resumed::Unread(unread) => {
                let read = || unread.read(xslt::transform, &leader.cluster.limits);
                let reread = leader.cluster.admission.with_xslt(read).await;
                leader.command(|engine| engine.readmit(reread)).await?
            }
        };
        Ok(v1::ResumeMessageResponse { reason: reason.unwrap_or_default() })
    }
}

impl Action for v1::SuspendMessageRequest {
    type Answer = v1::SuspendMessageResponse;

    async fn run(self, by: String, leader: &Arc<Leader>) -> Result<Self::Answer, Refusal> {
        let id = parse_id(&self.id)?;
        leader.act(by, "suspend", Subject::Message(id), move |it| it.suspend_message(id)).await?;
        Ok(v1::SuspendMessageResponse {})
    }
}

impl Action for v1::TerminateMessageRequest {
    type Answer = v1::TerminateMessageResponse;

    async fn run(self, by: String, leader: &Arc<Leader>) -> Result<Self::Answer, Refusal> {
        let id = parse_id(&self.id)?;
        leader
            .act(by, "terminate", Subject::Message(id), move |it| it.terminate_message(id))
            .await?;
        Ok(v1::TerminateMessageResponse {})
    }
}

fn message(view: MessageView) -> v1::Message {
    v1::Message {
        id: view.id.to_string(),
        application: view.application,
        owner: view.owner,
        r#type: view.type_name,
        state: STATES.iter().find(|it| it.0 == view.state).map_or(0, |it| it.1.into()),
        reason: view.reason,
        place: view.place,
        properties: view.properties.into_iter().collect(),
        size: view.size,
        since: timestamp(view.since),
    }
}
