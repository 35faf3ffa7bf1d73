//! Suspended messages, and what an operator can do with a message.

use bytes::Bytes;
use fermata_language::{Draft, Message, MessageId};

use super::keys::Key;
use super::routing::{self, Audience};
use super::{
    Parcel, Unread, callers, copies, filter_faults, intake, mailbox, outbound, trail,
    without_unseen,
};
use crate::records::{
    self, Chain, MessageCopy, Queued, hop::Kind, message_copy::Place, suspended::Resume,
};
use crate::state::State;
use crate::{CauseId, Notice, Rejection};

/// Makes a suspended copy. `reason` starts with its code.
pub(crate) fn suspend(
    state: &mut State,
    parcel: &Parcel,
    owner: &str,
    reason: String,
    resume: Option<Resume>,
) {
    suspend_as(state, parcel, owner, records::Suspended { reason, resume, filter_fault: None });
}

pub(super) fn suspend_as(state: &mut State, parcel: &Parcel, owner: &str, how: records::Suspended) {
    let parcel = &parcel.followed();
    let (id, place) = (state.new_id(), announce(state, parcel, owner, how));
    copies::create(state, id, parcel, owner, place, state.now);
}

/// Suspends a copy that exists. At a port, it keeps its idempotency key.
pub(super) fn suspend_copy(state: &mut State, copy: MessageCopy, reason: String, resume: Resume) {
    let resume = Some(resume);
    suspend_copy_as(state, copy, records::Suspended { reason, resume, filter_fault: None });
}

pub(super) fn suspend_copy_as(state: &mut State, mut copy: MessageCopy, how: records::Suspended) {
    copy.provenance = copy.provenance.followed();
    let place = announce(state, &copy.parcel(state), &copy.owner, how);
    copies::relocate(state, copy, place);
}

/// Tells the trail, the log and any caller.
fn announce(state: &mut State, parcel: &Parcel, owner: &str, how: records::Suspended) -> Place {
    let reason = without_unseen(&how.reason, |it| it == owner);
    trail::note(state, parcel, Kind::Suspended, owner, || reason.into());
    let (message, file) = (parcel.message.id(), intake::file_name(&parcel.message));
    state.notice(Notice::MessageSuspended { message, file, reason: how.reason.clone() });
    let is_foreign = how.filter_fault.is_some() && owner != &**parcel.message.application();
    let told = if is_foreign { "the filter of another application failed" } else { reason };
    callers::disappoint(state, parcel, "was suspended", told);
    Place::Suspended(how)
}

pub(crate) fn find(state: &State, id: MessageId) -> Result<Vec<MessageCopy>, Rejection> {
    let copies = copies::of_message(state, id);
    if copies.is_empty() {
        let why = "it never existed, or it has been consumed or delivered";
        return Err(Rejection::NotFound(format!("there is no message {id}: {why}")));
    }
    Ok(copies)
}

/// The copies that this partition may take from where they are.
fn find_movable(state: &State, id: MessageId) -> Result<Vec<MessageCopy>, Rejection> {
    let mut copies = find(state, id)?;
    copies.retain(|copy| match &copy.place {
        Some(Place::Held(held)) => Key::get(state, held.key).is_none_or(|key| !key.is_lent(state)),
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
    /// With why, if it is suspended again at once.
    Done(Option<String>),
    /// A port had refused it, and nothing has changed yet.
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
    narrow(&mut copies, cause)?;
    if !copies.iter().any(MessageCopy::is_suspended) {
        return Err(Rejection::Conflict(format!("{id} is not suspended")));
    }
    // Resuming one may change another.
    for copy in copies.iter().map(MessageCopy::reference) {
        let Some(copy) = copies::get(state, &copy) else { continue };
        let Some(Place::Suspended(suspended)) = copy.place.clone() else { continue };
        let how = if body.is_some() { " with a new body" } else { "" };
        let detail = format!("{}{how}, at {}", state.by_operator(), copy.place_name(state));
        let parcel = copy.parcel(state);
        trail::note(state, &parcel, Kind::Resumed, &copy.owner, || detail);
        // What a port has refused never reached a subscription, so this is its only copy.
        let refused_by = match &suspended.resume {
            Some(Resume::RefusedBy(port)) => Some(port.as_str().into()),
            Some(Resume::Nowhere(_)) if body.is_some() => intake::came_by(&parcel.message),
            _ => None,
        };
        match refused_by {
            Some(port) => return Unread::new(state, &copy, &port, body).map(Resumed::Unread),
            None => resume_copy(state, copy, suspended, body)?,
        }
    }
    Ok(Resumed::Done(reason(state, id)))
}

/// Why some copy of a message is suspended.
pub(super) fn reason(state: &State, id: MessageId) -> Option<String> {
    copies::of_message(state, id).into_iter().find_map(|copy| match copy.place {
        Some(Place::Suspended(suspended)) => Some(suspended.reason),
        _ => None,
    })
}

fn resume_copy(
    state: &mut State,
    mut copy: MessageCopy,
    suspended: records::Suspended,
    body: Option<&Bytes>,
) -> Result<(), Rejection> {
    // An operator's decision is a wait, so it starts a new chain.
    let mut parcel = Parcel { chain: Chain::starting_at(state.new_id()), ..copy.parcel(state) };
    if let Some(caller) = parcel.creditor() {
        callers::set_trouble(state, &caller, None);
    }
    let is_item = matches!(suspended.resume, Some(Resume::Item(_)));
    let own = is_item.then(|| parcel.message.body().document()).transpose()?;
    if let Some(bytes) = body.or(own.as_ref().map(|document| document.bytes())) {
        let draft = match repaired(state, &parcel.message, bytes.clone()) {
            Err(Rejection::Invalid(reason)) if body.is_none() => {
                suspend_copy(state, copy, reason, Resume::Item(true));
                return Ok(());
            }
            draft => draft?,
        };
        parcel.message = parcel.message.recast(draft);
        copies::replace_message(state, &mut copy, &parcel.message);
    }
    let only = matches!(suspended.resume, Some(Resume::Orchestration(_))).then_some(copy.id);
    let parcel = parcel.resumed(state, only);
    let Some(copy) = filter_faults::retest(state, copy, &parcel) else { return Ok(()) };
    match suspended.resume {
        Some(Resume::SendPort(queued)) if body.is_some() => {
            let key = Some(state.new_id());
            outbound::requeue(state, copy, Queued { key, staged: None, ..queued });
        }
        Some(Resume::SendPort(queued)) => outbound::requeue(state, copy, queued),
        Some(Resume::Nowhere(_)) => {
            let (id, reason) = (parcel.message.id(), suspended.reason);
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
            routing::route(state, &parcel, audience);
        }
    }
    Ok(())
}

/// A message with another body of its type. What that type does not promote stays as it was.
pub(crate) fn repaired(state: &State, message: &Message, body: Bytes) -> Result<Draft, Rejection> {
    if message.is_failed() {
        return Ok(Draft { body: Draft::untyped(body).body, ..message.draft().clone() });
    }
    let application = &state.catalog.newest(message.application())?.application;
    let admitted = application.admit_as(
        std::slice::from_ref(message.type_name()),
        body,
        &state.limits.language,
    );
    let mut draft = admitted.map_err(|refusal| Rejection::Invalid(refusal.to_string()))?;
    let promoted = &application.types[&draft.type_name].promote;
    for (name, value) in
        message.properties().iter().filter(|(name, _)| promoted.iter().all(|it| it.0 != **name))
    {
        draft.properties.insert(name.clone(), value.clone());
    }
    Ok(draft)
}

/// Holds back each copy that is in a mailbox or a queue.
pub(crate) fn suspend_by_operator(state: &mut State, id: MessageId) -> Result<(), Rejection> {
    let copies = find_movable(state, id)?;
    if copies.iter().all(MessageCopy::is_suspended) {
        return Err(Rejection::Conflict(format!("{id} is already suspended")));
    }
    for copy in copies {
        let reason = format!("Suspended: {}", state.by_operator());
        match copy.place.clone() {
            Some(Place::Queued(queued)) => outbound::suspend(state, copy, queued, reason)?,
            Some(Place::Held(held)) => {
                let resume = Key::get(state, held.key)
                    .map(|key| Resume::Orchestration(key.record.orchestration));
                suspend(state, &copy.parcel(state), &copy.owner, reason, resume);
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
    // Removing one may move another up its lane.
    for copy in copies.iter().map(MessageCopy::reference) {
        let Some(copy) = copies::get(state, &copy) else { continue };
        let by = format!("{}, at {}", state.by_operator(), copy.place_name(state));
        let parcel = copy.parcel(state).followed();
        callers::disappoint(state, &parcel, "was terminated", "by an operator");
        trail::note(state, &parcel, Kind::Discarded, &copy.owner, || by);
        filter_faults::release_siblings(state, &copy);
        match (&copy.place, copy.delivery()) {
            (_, Some(queued)) => outbound::terminate(state, &copy, queued.clone()),
            (Some(Place::Held(held)), _) => mailbox::take(state, held.key, &copy),
            _ => copies::remove(state, &copy),
        }
    }
    state.notice(Notice::Discarded { message: id, reason: "an operator terminated it".into() });
    Ok(())
}
