//! Resumes, suspends and terminates messages for an operator.

use bytes::Bytes;
use fermata_language::{Body, Document, Draft, Message, MessageId, Payload};

use crate::message_box::keys::Key;
use crate::message_box::routing::Audience;
use crate::message_box::suspension::{reason, suspend, suspend_copy};
use crate::message_box::{copies, mailbox, outbound, retests, routing, trail};
use crate::model::message::arrival_port;
use crate::model::records::message_copy::Place;
use crate::model::records::provenance::Enveloped;
use crate::model::records::suspended::Resume;
use crate::model::records::{Chain, MessageCopy, Queued};
use crate::model::{RoutedMessage, records};
use crate::state::State;
use crate::tracking::Kind;
use crate::{CauseId, Notice, Rejection, Unread, callers};

pub(crate) fn find(state: &State, id: MessageId) -> Result<Vec<MessageCopy>, Rejection> {
    let copies = copies::of_message(state, id);
    if copies.is_empty() {
        let why = "it never existed, or it has been consumed or delivered";
        return Err(Rejection::NotFound(format!("there is no message {id}: {why}")));
    }
    Ok(copies)
}

/// The copies that this partition may move: all but those offered to a remote holder.
fn find_movable(state: &State, id: MessageId) -> Result<Vec<MessageCopy>, Rejection> {
    let mut copies = find(state, id)?;
    copies.retain(|copy| match &copy.place {
        Some(Place::Held(held)) => {
            Key::get(state, held.key).is_none_or(|key| !key.has_remote_holder(state))
        }
        _ => true,
    });
    if copies.is_empty() {
        return Err(Rejection::Conflict(format!("{id} is on its way to an instance; try again")));
    }
    Ok(copies)
}

/// Keeps the copies that are suspended for `cause`, if one is given.
pub(crate) fn narrow(
    copies: &mut Vec<MessageCopy>,
    cause: Option<CauseId>,
) -> Result<(), Rejection> {
    let id = copies[0].message.id.message();
    copies.retain(|copy| cause.is_none() || copy.cause().map(|it| it.id()) == cause);
    let refusal = || Rejection::Conflict(format!("{id} is not suspended for that cause"));
    copies.first().map(drop).ok_or_else(refusal)
}

pub enum Resumed {
    /// Carries the reason if the message is suspended again at once.
    Done(Option<String>),
    /// A port had refused the message, and the host must read it again. Nothing has changed yet.
    Unread(Unread),
}

/// Routes or delivers each suspended copy again, with another `body` if one is given.
pub(crate) fn resume(
    state: &mut State,
    id: MessageId,
    body: Option<&Bytes>,
    cause: Option<CauseId>,
) -> Result<Resumed, Rejection> {
    let mut copies = find(state, id)?;
    let mut others = Vec::from_iter(copies.iter().map(|it| it.id));
    narrow(&mut copies, cause)?;
    others.retain(|id| copies.iter().all(|it| it.id != *id));
    if !copies.iter().any(MessageCopy::is_suspended) {
        return Err(Rejection::Conflict(format!("{id} is not suspended")));
    }
    // Resuming one copy may change another, so each is read afresh.
    for copy in copies.iter().map(MessageCopy::reference) {
        let Some(copy) = copies::get(state, &copy) else { continue };
        let Some(Place::Suspended(suspended)) = copy.place.clone() else { continue };
        let how = if body.is_some() { " with a new body" } else { "" };
        let detail = format!("{}{how}, at {}", state.by_operator(), copy.place_name(state));
        let routed = copy.to_routed(state);
        trail::note_copy(state, Kind::Resumed, &copy, &detail, None);
        // What a port has refused never reached a subscription, so this is its only copy.
        let refused_by = match &suspended.resume {
            Some(Resume::RefusedBy(port)) => Some(port.as_str().into()),
            Some(Resume::Nowhere(_)) if body.is_some() => arrival_port(&routed.message),
            _ => None,
        };
        match refused_by {
            Some(port) => {
                return Unread::new(state, (&copy, &suspended), &port, body).map(Resumed::Unread);
            }
            None => resume_copy(state, copy, suspended, body)?,
        }
    }
    Ok(Resumed::Done(reason(state, id, &others)))
}

fn resume_copy(
    state: &mut State,
    mut copy: MessageCopy,
    suspended: records::Suspended,
    body: Option<&Bytes>,
) -> Result<(), Rejection> {
    // Waiting for an operator breaks the chain, so a new one starts.
    let mut routed =
        RoutedMessage { chain: Chain::starting_at(state.new_id()), ..copy.to_routed(state) };
    if let Some(caller) = routed.waiting_caller() {
        callers::set_stall_reason(state, &caller, None);
    }
    let is_item = matches!(suspended.resume, Some(Resume::Item(_)));
    let own = is_item.then(|| routed.message.body().document()).transpose()?;
    if let Some(bytes) = body.or(own.as_ref().map(|document| document.bytes())) {
        let repair = if copy.provenance.is(Enveloped::Sealed) { resealed } else { repaired };
        let draft = match repair(state, &routed.message, bytes.clone()) {
            Err(Rejection::Invalid(reason)) if body.is_none() => {
                suspend_copy(state, copy, reason, Resume::Item(true));
                return Ok(());
            }
            draft => draft?,
        };
        routed.message = routed.message.recast(draft);
        copies::replace_message(state, &mut copy, &routed.message);
        if copy.provenance.is(Enveloped::Addressed) {
            copy.provenance.enveloped = Some(Enveloped::Replaced.into());
        }
    }
    let only = matches!(suspended.resume, Some(Resume::Orchestration(_))).then_some(copy.id);
    let routed = routed.resumed(state, only);
    let Some(copy) = retests::retest(state, copy, &routed) else { return Ok(()) };
    match suspended.resume {
        Some(Resume::SendPort(queued)) if body.is_some() => {
            let key = Some(state.new_id());
            outbound::requeue(state, copy, Queued { key, staged: None, ..queued });
        }
        Some(Resume::SendPort(queued)) => outbound::requeue(state, copy, queued),
        Some(Resume::Nowhere(_)) => {
            let (id, reason) = (routed.message.id(), suspended.reason);
            return Err(Rejection::Conflict(format!(
                "{id} cannot be resumed as it is ({reason}); give it a body with --body"
            )));
        }
        resume => {
            copies::remove(state, &copy);
            let audience = match &resume {
                Some(Resume::Orchestration(orchestration)) => {
                    Audience::Only { application: &copy.owner, orchestration }
                }
                _ => Audience::All,
            };
            routing::route(state, &routed, audience);
        }
    }
    Ok(())
}

/// A message with another body of its type. Properties that the type does not promote are kept.
pub(crate) fn repaired(state: &State, message: &Message, body: Bytes) -> Result<Draft, Rejection> {
    if message.is_failed() || &**message.type_name() == fermata_language::ALERT {
        let body = match message.is_failed() {
            true => Draft::untyped(body).body,
            false => Body::new(read_like(state, message, body)?),
        };
        return Ok(Draft { body, ..message.draft().clone() });
    }
    let application = &state.catalog.newest(message.application())?.application;
    let own_type = std::slice::from_ref(message.type_name());
    let payload = Payload { context: message.context().cloned(), ..body.into() };
    let admitted = application.admit_payload_as(own_type, &payload, &state.limits.language);
    let mut draft = admitted.map_err(|refusal| Rejection::Invalid(refusal.to_string()))?;
    let promoted = &application.types[&draft.type_name].promote;
    for (name, value) in
        message.properties().iter().filter(|(name, _)| promoted.iter().all(|it| it.0 != **name))
    {
        draft.properties.insert(name.clone(), value.clone());
    }
    Ok(draft)
}

fn read_like(state: &State, message: &Message, body: Bytes) -> Result<Document, Rejection> {
    Document::read(message.body().format().clone(), body, &state.limits.language)
        .map_err(|error| Rejection::Invalid(format!("Malformed: {error}")))
}

/// An interchange with another body, which must use the control number that it has spent.
fn resealed(state: &State, message: &Message, body: Bytes) -> Result<Draft, Rejection> {
    let document = read_like(state, message, body)?;
    let (envelope, own) = (document.envelope_properties(), message.properties());
    let mut names = ["EdiSender", "EdiReceiver", "EdiControlNumber"].into_iter();
    if let Some(name) = names.find(|it| envelope.get(it) != own.get(it)) {
        return Err(Rejection::Invalid(format!(
            "the body has another {name} than the interchange; edit what `fermata message {} --body` prints",
            message.id()
        )));
    }
    Ok(Draft { body: Body::new(document), ..message.draft().clone() })
}

/// A set that is in an interchange goes wherever that does.
fn expect_no_member(copies: &[MessageCopy]) -> Result<(), Rejection> {
    match copies.iter().find_map(|it| Some((it.message.id, it.delivery()?.member_of?))) {
        Some((own, interchange)) => Err(Rejection::Conflict(format!(
            "{} is in the interchange {}; act on that",
            own.message(),
            interchange.message()
        ))),
        None => Ok(()),
    }
}

/// Suspends each copy that is in a mailbox or a queue.
pub(crate) fn suspend_by_operator(state: &mut State, id: MessageId) -> Result<(), Rejection> {
    let copies = find_movable(state, id)?;
    if copies.iter().all(MessageCopy::is_suspended) {
        return Err(Rejection::Conflict(format!("{id} is already suspended")));
    }
    expect_no_member(&copies)?;
    for copy in copies {
        let reason = format!("Suspended: {}", state.by_operator());
        match copy.place.clone() {
            Some(Place::Queued(queued)) => outbound::suspend(state, copy, queued, reason)?,
            Some(Place::Held(held)) => {
                let resume = Key::get(state, held.key)
                    .map(|key| Resume::Orchestration(key.record.orchestration));
                suspend(state, &copy.to_routed(state), &copy.owner, reason, resume);
                mailbox::take(state, held.key, &copy);
            }
            Some(Place::Suspended(_)) | None => {}
        }
    }
    Ok(())
}

/// Drops the suspended copies. Healthy ones go only if there are no others, so that giving up on
/// one failed delivery does not take the message from its other subscribers.
pub(crate) fn terminate(
    state: &mut State,
    id: MessageId,
    cause: Option<CauseId>,
) -> Result<(), Rejection> {
    let mut copies = find_movable(state, id)?;
    narrow(&mut copies, cause)?;
    if copies.iter().any(MessageCopy::is_suspended) {
        copies.retain(MessageCopy::is_suspended);
    }
    expect_no_member(&copies)?;
    // Removing one copy may move another up its ordered queue, so each is read afresh.
    for copy in copies.iter().map(MessageCopy::reference) {
        let Some(copy) = copies::get(state, &copy) else { continue };
        let by = format!("{}, at {}", state.by_operator(), copy.place_name(state));
        let routed = copy.to_routed(state);
        callers::fail_caller(state, &routed, "was terminated", "by an operator");
        trail::note_copy(state, Kind::Terminated, &copy, &by, None);
        retests::release_siblings(state, &copy);
        match (&copy.place, copy.delivery()) {
            (_, Some(queued)) => outbound::terminate(state, &copy, queued.clone()),
            (Some(Place::Held(held)), _) => mailbox::take(state, held.key, &copy),
            _ => copies::remove(state, &copy),
        }
    }
    state.notice(Notice::Discarded { message: id, reason: "an operator terminated it".into() });
    Ok(())
}
