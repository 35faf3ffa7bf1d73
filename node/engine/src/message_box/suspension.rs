//! Suspended messages, and what an operator can do with a message.

use fermata_language::MessageId;

use super::{Parcel, copies, intake, mailbox, outbound, routing};
use crate::records::{self, MessageCopy, message_copy::Place, suspended::Resume};
use crate::state::State;
use crate::{Notice, PortId, Rejection};

/// Makes a suspended copy. `reason` starts with its code.
pub(crate) fn suspend(
    state: &mut State,
    parcel: &Parcel,
    owner: &str,
    reason: String,
    resume: Option<Resume>,
) {
    let (id, place) = (state.new_id(), suspended(state, parcel, reason, resume));
    copies::create(state, id, parcel, owner, place);
}

/// Suspends a copy that exists. It keeps its id, which is its idempotency key at a port.
pub(super) fn suspend_copy(state: &mut State, copy: MessageCopy, reason: String, resume: Resume) {
    let place = suspended(state, &copy.parcel(state), reason, Some(resume));
    copies::relocate(state, copy, place);
}

fn suspended(state: &mut State, parcel: &Parcel, reason: String, resume: Option<Resume>) -> Place {
    let (message, file) = (parcel.message.id(), intake::file_name(&parcel.message));
    state.notice(Notice::MessageSuspended { message, file, reason: reason.clone() });
    Place::Suspended(records::Suspended { reason, resume })
}

pub(crate) fn find(state: &State, id: MessageId) -> Result<Vec<MessageCopy>, Rejection> {
    let copies = copies::of_message(state, id);
    if copies.is_empty() {
        let why = "it never existed, or it has been consumed or delivered";
        return Err(Rejection::NotFound(format!("there is no message {id}: {why}")));
    }
    Ok(copies)
}

pub(crate) fn resume(state: &mut State, id: MessageId) -> Result<Option<String>, Rejection> {
    let copies = find(state, id)?;
    if !copies.iter().any(MessageCopy::is_suspended) {
        return Err(Rejection::Conflict(format!("{id} is not suspended")));
    }
    for copy in copies {
        let Some(Place::Suspended(suspended)) = copy.place.clone() else { continue };
        // An operator's decision is a wait, so it starts a new chain.
        let parcel = Parcel::from(copy.parcel(state).message);
        match suspended.resume {
            Some(Resume::SendPort(queued)) => outbound::requeue(state, copy, queued),
            Some(Resume::ReceivePort(port)) => {
                let port_id = PortId::new(copy.owner.as_str(), port.as_str());
                match intake::admit_again(state, port_id, &parcel.message) {
                    Ok(()) => copies::remove(state, &copy),
                    Err(reason) => suspend_copy(state, copy, reason, Resume::ReceivePort(port)),
                }
            }
            Some(Resume::Orchestration(name)) => {
                copies::remove(state, &copy);
                routing::route(state, &parcel, Some((&copy.owner, &name)));
            }
            None => {
                copies::remove(state, &copy);
                routing::route(state, &parcel, None);
            }
            Some(Resume::Nowhere(_)) => {
                let reason = suspended.reason;
                return Err(Rejection::Conflict(format!("{id} has no stored body ({reason})")));
            }
        }
    }
    Ok(copies::of_message(state, id).into_iter().find_map(|copy| match copy.place {
        Some(Place::Suspended(suspended)) => Some(suspended.reason),
        _ => None,
    }))
}

/// Drops the suspended copies. Healthy ones go only if there are no others, so that giving up on
/// one failed delivery does not take the message from its other subscribers.
pub(crate) fn terminate(state: &mut State, id: MessageId) -> Result<(), Rejection> {
    let mut copies = find(state, id)?;
    if copies.iter().any(MessageCopy::is_suspended) {
        copies.retain(MessageCopy::is_suspended);
    }
    for copy in copies {
        match &copy.place {
            Some(Place::Held(held)) => mailbox::take(state, held.key, &copy),
            Some(Place::Queued(queued)) => outbound::withdraw(state, &copy, queued.clone()),
            Some(Place::Suspended(_)) | None => copies::remove(state, &copy),
        }
    }
    state.notice(Notice::Discarded { message: id, reason: "an operator terminated it".into() });
    Ok(())
}
