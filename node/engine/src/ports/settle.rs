//! What becomes of a delivery when an attempt ends.

use fermata_language::{Document, Draft, Message, Retry};
use jiff::SignedDuration;

use super::{envelopes, health, inbound};
use crate::message_box::outbound::give_up::{give_up, in_doubt};
use crate::message_box::outbound::{answers, dequeue, get_queued, members, queue_again, remove};
use crate::message_box::routing::Audience;
use crate::message_box::{copies, routing};
use crate::model::delivery::must_not_repeat;
use crate::model::records::{MessageCopy, Queued, awaiter::Wants, message_copy::Place};
use crate::model::{QueueId, Response, RoutedMessage, packing, time};
use crate::state::{State, Timer};
use crate::tracking::{self, Kind, Note, Of};
use crate::{
    Answer, Count, DeliveryId, Effect, Failure, FailureKind, Notice, Outcome, Rejection, callers,
};

/// Back-off stops growing here, unless the interval itself is longer.
const BACKOFF_MAX: SignedDuration = SignedDuration::from_hours(30 * 24);
const RETRY_AFTER_MAX: SignedDuration = SignedDuration::from_hours(24);

pub(crate) fn settle(
    state: &mut State,
    id: &DeliveryId,
    outcome: Outcome,
) -> Result<(), Rejection> {
    let failure = if let Outcome::Failed(failure) = &outcome { Some(failure) } else { None };
    let attempt = state.dispatcher.end_attempt(id);
    let attempt = attempt.ok_or_else(|| Rejection::NotFound("no such attempt".into()))?;
    state.pacing.count_delivery(state.now);
    let was_made = !matches!(outcome, Outcome::Declined | Outcome::Addressed(_));
    if let Some(mut span) = attempt.span.filter(|_| was_made) {
        span.end = Some(time::timestamp(state.now));
        span.failure = failure.map(|it| it.reason.clone());
        state.emit(Effect::Span(span));
    }
    let Some((copy, mut queued)) = get_queued(state, &id.reference()) else { return Ok(()) };
    if was_made {
        note_health(state, &id.queue, (&copy, &queued), failure);
    }
    match outcome {
        Outcome::Delivered { detail, response, answer } => {
            let receipt = Receipt { address: detail, sent: attempt.sent, answer };
            delivered(state, copy, Queued { staged: None, ..queued }, &receipt, response)
        }
        Outcome::Declined | Outcome::Addressed(_) if queued.is_withdrawn => {
            remove(state, &copy, &mut queued)
        }
        Outcome::Addressed(message) => envelopes::gather(state, copy, queued, &message),
        Outcome::Declined => {
            dequeue(state, &copy, &mut queued);
            queue_again(state, copy, Queued { is_attempted: false, ..queued });
        }
        Outcome::Failed(failure) => {
            let answer = failure.answer();
            let note = Note {
                detail: &failure.reason,
                failures: queued.failures,
                has_passed: answer.status.is_some() || failure.kind == FailureKind::Unknown,
                bytes: attempt.sent.as_ref().map(Document::bytes),
                packed: attempt.sent.as_ref().and_then(packing::packed),
                answer: Some(&answer),
                ..copy.note()
            };
            tracking::note(state, Kind::Attempted, Of::Copy(&copy), note);
            failed(state, copy, Queued { is_attempted: false, ..queued }, failure)
        }
    }
    Ok(())
}

fn note_health(
    state: &mut State,
    queue: &QueueId,
    (copy, queued): (&MessageCopy, &Queued),
    failure: Option<&Failure>,
) {
    // A delivery by the backup does not show that the port's own transport works again.
    if (queue.is_backup && failure.is_none())
        || !state.dispatcher.note_outcome(&queue.port, failure.is_none())
    {
        return;
    }
    let Some(failure) = failure else { return health::note(state, &queue.port, None, false, None) };
    let Ok((_, port)) = state.catalog.send_port(&queue.port) else { return };
    // A refusal that an instance or a subscriber deals with, such as a declined card, is no outage.
    let is_outage = failure.kind != FailureKind::Permanent;
    let is_passed_on =
        port.backup.is_some() || (is_outage && (queued.awaiter.is_some() || port.routes_failures));
    health::note(
        state,
        &queue.port,
        Some(&failure.reason),
        is_passed_on,
        copy.provenance.is_of_alert,
    );
}

/// What is known of a delivery that has been made.
struct Receipt {
    address: String,
    /// What was sent, if that is not the body.
    sent: Option<Document>,
    answer: Answer,
}

impl Receipt {
    fn note(
        &self,
        state: &mut State,
        copy: &MessageCopy,
        queued: &Queued,
        response: Option<&Message>,
    ) {
        let note = Note {
            address: &self.address,
            detail: if queued.is_on_backup { ", by its backup" } else { "" },
            failures: queued.failures,
            // What was sent for a set is its interchange.
            has_passed: queued.member_of.is_none(),
            bytes: self.sent.as_ref().map(Document::bytes),
            packed: self.sent.as_ref().and_then(packing::packed),
            answer: Some(&self.answer),
            response,
            ..copy.note()
        };
        tracking::note(state, Kind::Delivered, Of::Copy(copy), note);
    }
}

fn delivered(
    state: &mut State,
    copy: MessageCopy,
    mut queued: Queued,
    receipt: &Receipt,
    mut response: Option<Response>,
) {
    let waiting = members(state, &mut queued);
    if !waiting.is_empty() {
        receipt.note(state, &copy, &queued, None);
        remove(state, &copy, &mut queued);
        return waiting
            .into_iter()
            .for_each(|(copy, queued)| delivered(state, copy, queued, receipt, response.take()));
    }
    let port = QueueId::of(&copy, &queued).port;
    let wants = queued.awaiter.map(|it| it.wants());
    if wants == Some(Wants::Response) && !queued.is_withdrawn {
        match Response::kept(response) {
            Ok(draft) => response = Some(Response::Read(draft)),
            Err(failure) => {
                receipt.note(state, &copy, &queued, None);
                return give_up(state, copy, queued, &failure);
            }
        }
    }
    remove(state, &copy, &mut queued);
    state.counters.add(&copy.owner, Count::MessagesDelivered, 1);
    let message = copy.message.id.message();
    state.notice(Notice::Delivered {
        message,
        port: port.clone(),
        detail: receipt.address.clone(),
    });

    let mut arrive = |draft| inbound::new_message(state, &port, draft);
    let (response, empty_status) = match response {
        Some(Response::Read(draft)) => (Some(Ok(arrive(draft))), None),
        Some(Response::Unreadable(it)) => {
            let message = arrive(Draft::untyped(it.bytes).arrived(&port.port, None));
            (Some(Err((message, it.reason))), None)
        }
        Some(Response::Empty { status, .. }) => (None, Some(status)),
        None => (None, None),
    };
    let arrived = response.as_ref().map(|(Ok(it) | Err((it, _)))| it);
    receipt.note(state, &copy, &queued, arrived);
    if let Some(response) = arrived {
        let note = Note { related: Some(copy.message.id), ..copy.note() };
        tracking::note(state, Kind::Responded, Of::Message(response), note);
    }
    let is_request = wants.is_some_and(|wants| wants != Wants::Delivery);
    if let Some(awaiter) = queued.awaiter.filter(|_| !queued.is_withdrawn) {
        let kept = response.as_ref().filter(|_| wants == Some(Wants::Response));
        answers::succeed(state, &copy, &awaiter, kept.and_then(|it| it.as_ref().ok()));
        if is_request {
            return;
        }
    }
    // Whatever waited for the first answer has had it, and nothing expects another.
    if let Some(response) = arrived.filter(|_| copy.provenance.is_resent()) {
        let note = Note { detail: "it answers a repeat", ..copy.note() };
        return tracking::note(state, Kind::Discarded, Of::Message(response), note);
    }
    let sent = copy.to_routed(state);
    let routed = |response: Message| {
        let provenance = copy.provenance_of(&response, copy.key(&queued, &port));
        RoutedMessage::new(response, sent.trace, provenance)
    };
    match response {
        Some(Ok(response) | Err((response, _))) if is_request => {
            answers::unclaimed(state, response)
        }
        Some(Ok(response)) => pass_on(state, &sent, &routed(response)),
        Some(Err((response, reason))) => {
            callers::fail_caller(state, &sent, "got a response that cannot be read", &reason);
            inbound::refuse(state, &port, &routed(response), reason, None);
        }
        None if let Some((status, caller)) = empty_status.zip(sent.waiting_caller()) => {
            let nothing = sent.message.recast(Draft::untyped(Default::default()));
            callers::answer(state, &caller, status, Vec::new(), &nothing);
        }
        None => callers::fail_caller(state, &sent, "was delivered", "there was no response"),
    }
}

/// Gives a response that no instance waits for to the caller, or else publishes it.
fn pass_on(state: &mut State, sent: &RoutedMessage, response: &RoutedMessage) {
    match sent.waiting_caller() {
        Some(caller) => {
            let (application, related) = (&**response.message.application(), Some(caller.message));
            let note = Note { application, related, ..Note::default() };
            tracking::note(state, Kind::Replied, Of::Message(&response.message), note);
            callers::answer(state, &caller, 200, Vec::new(), &response.message)
        }
        None => routing::route(state, response, Audience::All),
    }
}

fn failed(state: &mut State, copy: MessageCopy, mut queued: Queued, mut failure: Failure) {
    let (catalog, queue) = (state.catalog.clone(), QueueId::of(&copy, &queued));
    let Some((_, port)) = catalog.send_port(&queue.port).ok().filter(|_| !queued.is_withdrawn)
    else {
        return give_up(state, copy, queued, &failure);
    };
    if failure.kind == FailureKind::Unknown && must_not_repeat(port, queue.is_backup) {
        return give_up(state, copy, queued, &in_doubt(failure));
    }
    dequeue(state, &copy, &mut queued);
    queued.failures += 1;
    queued.last_failure = format!("DeliveryFailed: {}", failure.reason);
    let (message, failures) = (copy.message.id.message(), queued.failures);
    let retry = &port.transport(queue.is_backup).retry;
    if failure.kind != FailureKind::Permanent && failures <= retry.count {
        let asked = failure.retry_after.unwrap_or_default().min(RETRY_AFTER_MAX);
        let due = Some(time::after(state.now, pause_after(retry, failures).max(asked)));
        state.move_timer(&Timer::Retry(copy.reference()), &mut queued.retry_at, due);
        copies::relocate(state, copy, Place::Queued(queued));
    } else if port.backup.is_some() && !queue.is_backup && queued.staged.is_none() {
        queue_again(state, copy, Queued { failures: 0, is_on_backup: true, ..queued });
    } else {
        if failures > 1 {
            failure.reason += &format!(" ({failures} attempts)");
        }
        if queue.is_backup {
            failure.reason.insert_str(0, "its backup failed too: ");
        }
        return give_up(state, copy, queued, &failure);
    }
    state.notice(Notice::DeliveryRetried {
        message,
        port: queue.port,
        failures,
        reason: failure.reason,
    });
}

/// How long to wait after this many failures.
fn pause_after(retry: &Retry, failures: u32) -> SignedDuration {
    let growth = retry.backoff.to_f64().powf(f64::from(failures - 1));
    let longest = retry.interval.max(BACKOFF_MAX).as_secs_f64();
    let seconds = (retry.interval.as_secs_f64() * growth.min(1e18)).min(longest);
    SignedDuration::from_millis((seconds * 1e3).round() as i64)
}
