//! A message's copies may be in any partition, so all are asked.

use std::time::Duration;

use fermata_proto::v1;
use fermata_proto::v1::message_service_server::MessageService;
use tonic::Request;

use super::{Answer, answer, open};
use crate::api::{Api, http};
use crate::calls::{Action, count_of, given, merge_pages};
use crate::peer;
use crate::refusal::{Kind, Refusal};
use crate::security::Caller;

/// Keeps the copies at the caller's own subscriptions.
fn keep_own(caller: &Caller, copies: &mut Vec<v1::Message>) {
    copies.retain(|copy| caller.sees(&copy.owner));
    copies.iter_mut().for_each(|copy| caller.redact(&mut copy.reason));
}

fn ask(caller: &Caller, request: v1::GetMessageRequest) -> peer::GetMessage {
    let applications = caller.applications();
    peer::GetMessage { request: Some(request), applications, ..Default::default() }
}

impl Api {
    /// The copies of a message, by partition. An action reaches all of them, so this fails unless
    /// all are the caller's.
    async fn own_copies(
        &self,
        caller: &Caller,
        id: &str,
    ) -> Result<Vec<(u32, v1::GetMessageResponse)>, Refusal> {
        let request = v1::GetMessageRequest { id: id.into(), ..Default::default() };
        let found = self.call_any(ask(caller, request)).await?;
        found.iter().flat_map(|(_, it)| &it.copies).try_for_each(|it| caller.expect(&it.owner))?;
        Ok(found)
    }

    /// What all partitions have of a message that the caller may see.
    async fn find(
        &self,
        caller: &Caller,
        ask: peer::GetMessage,
    ) -> Result<v1::GetMessageResponse, Refusal> {
        let (mut parts, mut whole) = (self.call_any(ask).await?, v1::GetMessageResponse::default());
        if caller.is_limited() {
            parts.iter_mut().for_each(|(_, part)| keep_own(caller, &mut part.copies));
            parts.retain(|(_, part)| !part.copies.is_empty());
        }
        // The answer has the body of the last part, so those with a suspended copy go last.
        parts.sort_by_key(|(_, part)| {
            (!part.body_is_gone, part.copies.iter().any(|copy| !copy.cause.is_empty()))
        });
        for (_, part) in parts {
            whole.copies.extend(part.copies);
            whole = v1::GetMessageResponse { copies: whole.copies, ..part };
        }
        if whole.copies.is_empty() {
            caller.expect_unlimited()?;
        }
        Ok(whole)
    }

    async fn act_on_copies<A: Action>(
        &self,
        caller: &Caller,
        id: &str,
        action: A,
    ) -> Result<Vec<(u32, A::Answer)>, Refusal> {
        if caller.is_limited() {
            self.own_copies(caller, id).await?;
        }
        self.call_any(caller.sign(action)).await
    }
}

#[tonic::async_trait]
impl MessageService for Api {
    async fn publish(&self, request: Request<v1::PublishRequest>) -> Answer<v1::PublishResponse> {
        let traceparent = http::traceparent(request.metadata().as_ref());
        let (caller, request) = open(request);
        caller.expect(&request.application)?;
        let timeout = request.reply_timeout.map(Duration::try_from).transpose();
        let timeout = timeout.map_err(|it| Refusal::bad_request(format!("reply_timeout: {it}")))?;
        let publish = peer::Publish {
            application: request.application,
            port: request.port,
            body: request.body,
            idempotency_key: given(request.idempotency_key).map(Into::into),
            file_name: given(request.file_name),
            reply_timeout_ms: timeout.map(|it| it.as_millis() as u64),
            traceparent: given(request.traceparent).unwrap_or(traceparent),
            ..peer::Publish::default()
        };
        answer(Api::publish(self, publish).await?)
    }

    async fn list_messages(
        &self,
        request: Request<v1::ListMessagesRequest>,
    ) -> Answer<v1::ListMessagesResponse> {
        let (caller, mut request) = open(request);
        caller.expect_filter(&request.application)?;
        request.with_count &= caller.may_count(&request.application);
        let pages = self.call_all(request.clone()).await?;
        let (count, count_is_partial) = count_of(&pages);
        let (mut messages, mut next_page_token) = merge_pages(pages, request.page_size)?;
        keep_own(&caller, &mut messages);
        if !request.key.is_empty() {
            next_page_token.clear();
        }
        answer(v1::ListMessagesResponse { messages, next_page_token, count, count_is_partial })
    }

    async fn get_message(
        &self,
        request: Request<v1::GetMessageRequest>,
    ) -> Answer<v1::GetMessageResponse> {
        let (caller, request) = open(request);
        let ask = ask(&caller, request.clone());
        if !request.attachment.is_empty() {
            return answer(self.call_any(ask).await?.remove(0).1);
        }
        let mut found = self.find(&caller, ask.clone()).await;
        let tracked = peer::GetMessage { in_tracking: true, ..ask.clone() };
        let elsewhere = [peer::GetMessage { in_instances: true, ..ask }, tracked.clone()];
        for ask in elsewhere.into_iter().filter(|_| request.cause.is_empty()) {
            let Err(before) = found.as_ref().map_err(Clone::clone) else { break };
            if matches!(before.kind(), Kind::NotFound | Kind::Forbidden) {
                let is_final =
                    |it: &Refusal| it.kind() != Kind::NotFound || before.kind() == Kind::NotFound;
                found = self
                    .find(&caller, ask)
                    .await
                    .map_err(|it| if is_final(&it) { it } else { before.clone() });
            }
        }
        // What an instance still holds may have been delivered long ago.
        if let Ok(found) = &mut found
            && found.copies.iter().all(|it| it.state() == v1::MessageState::InInstance)
            && let Ok(outcomes) = self.find(&caller, tracked).await
        {
            let is_taken = |it: &v1::Message| it.state() == v1::MessageState::Consumed;
            found.copies.extend(outcomes.copies.into_iter().filter(|it| !is_taken(it)));
        }
        match found? {
            found if found.body_is_gone && request.with_body => {
                let why = "it has been erased, or its `track` has `bodies: false`";
                Err(Refusal::new(
                    Kind::NotFound,
                    format!("the body of {} is not kept: {why}", request.id),
                )
                .into())
            }
            found => answer(found),
        }
    }

    async fn get_trail(
        &self,
        request: Request<v1::GetTrailRequest>,
    ) -> Answer<v1::GetTrailResponse> {
        let (caller, request) = open(request);
        let parts = self.call_all(request).await?;
        let truncated = parts.iter().any(|part| part.truncated);
        let hops = parts.into_iter().flat_map(|part| part.hops);
        let mut hops: Vec<_> = hops.filter(|hop| caller.sees(&hop.application)).collect();
        hops.iter_mut().for_each(|hop| caller.redact(&mut hop.detail));
        hops.sort_by_key(|hop| hop.at.map(|at| (at.seconds, at.nanos)));
        answer(v1::GetTrailResponse { hops, truncated })
    }

    async fn resume_message(
        &self,
        request: Request<v1::ResumeMessageRequest>,
    ) -> Answer<v1::ResumeMessageResponse> {
        let (caller, request) = open(request);
        let answers = self.act_on_copies(&caller, &request.id.clone(), request).await?;
        let mut reason = answers.into_iter().map(|(_, it)| it.reason).max().unwrap_or_default();
        caller.redact(&mut reason);
        answer(v1::ResumeMessageResponse { reason })
    }

    async fn suspend_message(
        &self,
        request: Request<v1::SuspendMessageRequest>,
    ) -> Answer<v1::SuspendMessageResponse> {
        let (caller, request) = open(request);
        self.act_on_copies(&caller, &request.id.clone(), request).await?;
        answer(v1::SuspendMessageResponse {})
    }

    /// If any copy is suspended, the partitions that have only healthy ones are left alone.
    async fn terminate_message(
        &self,
        request: Request<v1::TerminateMessageRequest>,
    ) -> Answer<v1::TerminateMessageResponse> {
        let (caller, request) = open(request);
        let mut found = self.own_copies(&caller, &request.id).await?;
        found.retain(|(_, it)| {
            request.cause.is_empty()
                && it.copies.iter().any(|it| it.state() == v1::MessageState::Suspended)
        });
        let request = caller.sign(request);
        if found.is_empty() {
            self.call_any(request.clone()).await?;
        }
        for (partition, _) in found {
            self.call(|_| partition, request.clone()).await?;
        }
        answer(v1::TerminateMessageResponse {})
    }
}
