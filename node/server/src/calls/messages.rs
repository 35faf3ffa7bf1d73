use std::sync::Arc;

use fermata_connectors::blocking::sized;
use fermata_engine::{
    Engine, MessageQuery, MessageState, MessageView, Resumed, Subject, body_revision,
};
use fermata_language::Body;
use fermata_proto::v1;

use super::pages::{pack, paging, with_count};
use super::{Action, Call, given, parse_cause, parse_id, period, timestamp};
use crate::cluster::Leader;
use crate::peer;
use crate::ports::stages;
use crate::refusal::Refusal;

const STATES: [(MessageState, v1::MessageState); 12] = [
    (MessageState::Held, v1::MessageState::Held),
    (MessageState::Queued, v1::MessageState::Queued),
    (MessageState::Suspended, v1::MessageState::Suspended),
    (MessageState::InInstance, v1::MessageState::InInstance),
    (MessageState::Delivered, v1::MessageState::Delivered),
    (MessageState::Consumed, v1::MessageState::Consumed),
    (MessageState::Replied, v1::MessageState::Replied),
    (MessageState::Split, v1::MessageState::Split),
    (MessageState::Batched, v1::MessageState::Batched),
    (MessageState::Failed, v1::MessageState::Failed),
    (MessageState::Discarded, v1::MessageState::Discarded),
    (MessageState::Terminated, v1::MessageState::Terminated),
];

/// The XML form of a body is for a person to look at.
const XML_BYTES_MAX: usize = 4 << 20;

impl Call for v1::ListMessagesRequest {
    type Answer = peer::Page;

    async fn run(self, leader: &Arc<Leader>) -> Result<Self::Answer, Refusal> {
        let paging = paging(self.page_size, &self.page_token, self.newest_first)?;
        let query = MessageQuery {
            state: STATES.iter().find(|it| it.1 == self.state()).map(|it| it.0),
            application: given(self.application),
            cause: parse_cause(&self.cause)?,
            key: given(self.key),
            port: given(self.port),
            made: period(self.since, self.until)?,
        };
        let list = move |engine: &Engine, paging: &_| engine.messages(&query, paging);
        let first = list.clone();
        let page = pack(leader.command(move |engine| first(engine, &paging)).await?, message);
        if self.with_count { with_count(page, leader, list).await } else { Ok(page) }
    }
}

impl Call for peer::GetMessage {
    type Answer = v1::GetMessageResponse;

    async fn run(self, leader: &Arc<Leader>) -> Result<Self::Answer, Refusal> {
        let request = self.request.unwrap_or_default();
        let (id, cause) = (parse_id(&request.id)?, parse_cause(&request.cause)?);
        while self.in_instances && leader.command(Engine::index_holders).await? {}
        let is_attachment = !request.attachment.is_empty();
        let get = move |engine: &mut Engine| {
            let (applications, kept) = (&self.applications, |(copies, body)| (copies, Some(body)));
            let (copies, body) = if is_attachment {
                kept((
                    Vec::new(),
                    Body::new(engine.attachment(id, &request.attachment, applications)?),
                ))
            } else if self.in_tracking {
                engine.tracked_message(id, applications)?
            } else if self.in_instances {
                kept(engine.held_message(id, applications)?)
            } else {
                kept(engine.message(id, cause, applications)?)
            };
            let is_editable = copies.first().is_some_and(|it| it.cause.is_some());
            let is_read = request.with_body || request.with_text || is_editable;
            let document = body.as_ref().filter(|_| is_read).map(Body::document).transpose()?;
            Ok((copies, is_editable, document, body.is_none()))
        };
        let (copies, is_editable, body, body_is_gone) = leader.command(get).await?;
        let asked = |is_asked: bool| body.as_ref().filter(|_| is_asked);
        let small = asked(request.with_text).filter(|it| it.bytes().len() <= XML_BYTES_MAX);
        let xml = small
            .and_then(|it| sized(it.bytes().len(), || it.xml_form()))
            .filter(|it| it.len() <= XML_BYTES_MAX);
        Ok(v1::GetMessageResponse {
            body_is_gone,
            xml: xml.map(|it| String::from_utf8_lossy(&it).into()),
            revision: asked(is_editable).map(body_revision).unwrap_or_default(),
            copies: copies.into_iter().map(message).collect(),
            body: asked(request.with_body).map(|it| it.bytes().clone()).unwrap_or_default(),
            // What has passed a port has no type to name its encoding.
            text: asked(request.with_text).and_then(|it| {
                it.text().or_else(|| {
                    str::from_utf8(it.bytes()).ok().filter(|_| is_attachment).map(Into::into)
                })
            }),
            format: asked(request.with_body || request.with_text)
                .map_or("", |it| it.format().name())
                .into(),
        })
    }
}

impl Action for v1::ResumeMessageRequest {
    type Answer = v1::ResumeMessageResponse;

    async fn run(self, by: String, leader: &Arc<Leader>) -> Result<Self::Answer, Refusal> {
        let (id, cause) = (parse_id(&self.id)?, parse_cause(&self.cause)?);
        let body = match (self.body, self.text) {
            (Some(_), Some(_)) => {
                return Err(Refusal::bad_request("give a body or a text, not both"));
            }
            (None, Some(text)) => {
                let old =
                    leader.command(move |it| Ok(it.message(id, cause, &[])?.1.document()?)).await?;
                Some(old.encode(&text).map_err(Refusal::bad_request)?)
            }
            (body, None) => body,
        };
        let action = if body.is_some() { "repair" } else { "resume" };
        let resume = move |it: &mut Engine| {
            it.expect_editable(id, cause, given(self.revision).as_deref(), body.is_some())?;
            it.resume_message(id, body.as_ref(), cause)
        };
        let reason = match leader.act(by, action, Subject::Message(id), resume).await? {
            Resumed::Done(reason) => reason,
            Resumed::Unread(unread) => {
                let cluster = leader.cluster.clone();
                let read = move || unread.read(&stages::unpack(&cluster), &cluster.limits);
                let reread = leader.cluster.admission.work(true, 0, read).await;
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
        let (id, cause) = (parse_id(&self.id)?, parse_cause(&self.cause)?);
        leader
            .act(by, "terminate", Subject::Message(id), move |it| it.terminate_message(id, cause))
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
        context: view.context.into_iter().collect(),
        size: view.size,
        since: timestamp(view.since),
        sender: view.sender.map(|id| id.to_string()).unwrap_or_default(),
        cause: view.cause.map(|id| id.to_string()).unwrap_or_default(),
        instance: view.instance.map(|id| id.to_string()).unwrap_or_default(),
        waits_for: view.waits_for,
        failed_attempts: view.failed_attempts,
        next_attempt_at: view.next_attempt_at.and_then(timestamp),
    }
}
