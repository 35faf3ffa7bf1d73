//! Send ports: their queues, and the attempts to deliver from them.
//!
//! Invariant: a queued copy has a position in its port's queue, or a retry timer, or waits behind
//! another in its lane. An attempt is known only in memory, unless its port is at-most-once, so it
//! costs no commit and a new leader makes it again.

pub(crate) mod answers;
mod delivery;
mod dispatch;
pub(crate) mod doubt;
pub(crate) mod lanes;
mod response;
mod settle;
mod staged;

pub use self::delivery::{Delivery, DeliveryId, Failure, Outcome, Setback};
pub(crate) use self::dispatch::{Dispatcher, dispatch};
pub(crate) use self::settle::settle;
pub(crate) use self::staged::mark_staged;
use super::{Parcel, copies};
use crate::records::signal::{Enqueue, Kind};
use crate::records::{
    Awaiter, CopyRef, MessageCopy, Queued, Suspended, message_copy::Place, suspended::Resume,
};
use crate::state::{Row, State, Table, Timer};
use crate::{PortId, Rejection, exchange};

/// A port has one for its transport, and one for its backup.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct QueueId {
    port: PortId,
    is_backup: bool,
}

impl QueueId {
    fn of(copy: &MessageCopy, queued: &Queued) -> Self {
        Self {
            port: PortId::new(copy.owner.as_str(), queued.port.as_str()),
            is_backup: queued.is_on_backup,
        }
    }

    fn row(&self) -> Row {
        Row::new(Table::Queue).port(&self.port).bytes(&[self.is_backup.into()])
    }
}

pub(crate) fn enqueue(state: &mut State, parcel: &Parcel, port: &PortId) {
    let copy = CopyRef { message: parcel.message.id().into(), copy: state.new_id() };
    enqueue_as(state, parcel, port, copy, None);
}

/// The same, of a copy that is suspended as soon as it has its place in the port's order.
pub(super) fn enqueue_suspended(state: &mut State, parcel: &Parcel, port: &PortId, how: Suspended) {
    let copy = CopyRef { message: parcel.message.id().into(), copy: state.new_id() };
    enqueue_at_home(state, parcel, port, copy, None, Some(how));
}

/// Like [`enqueue`], under an id that the caller has chosen, and perhaps for an instance to wait for.
pub(crate) fn enqueue_as(
    state: &mut State,
    parcel: &Parcel,
    port: &PortId,
    id: CopyRef,
    awaiter: Option<Awaiter>,
) {
    enqueue_at_home(state, parcel, port, id, awaiter, None);
}

fn enqueue_at_home(
    state: &mut State,
    parcel: &Parcel,
    port: &PortId,
    id: CopyRef,
    awaiter: Option<Awaiter>,
    suspended: Option<Suspended>,
) {
    let home = || {
        let (version, definition) = state.catalog.send_port(port).ok()?;
        let lane = lanes::of(state, &version.application, definition, &parcel.message).ok()??;
        Some((state.elsewhere(lane)?, version.number))
    };
    let Some((home, version)) = (state.share.partitions > 1).then(home).flatten() else {
        return enqueue_here(state, parcel, port, id, awaiter, suspended);
    };
    if awaiter.is_some() {
        answers::expect_from(state, &id, home);
    }
    let (application, port) = (port.application.to_string(), port.port.to_string());
    let enqueue = Enqueue { application, port, version, copy: id, awaiter, suspended };
    exchange::send(state, home, Kind::Enqueue(enqueue), Some(parcel));
}

/// The port is not ordered, or this is the lane's home.
pub(crate) fn enqueue_here(
    state: &mut State,
    parcel: &Parcel,
    port: &PortId,
    id: CopyRef,
    awaiter: Option<Awaiter>,
    suspended: Option<Suspended>,
) {
    // A resumed step sends under the same id, which a terminated copy keeps until its attempt ends.
    if let Some(awaiter) = awaiter
        && !state.has_just_made(id.copy)
        && copies::get(state, &id).is_some()
    {
        let why = "the attempt that an operator terminated has yet to end; resume once it has";
        let failure = Failure::permanent(why).record(port);
        return answers::leave(state, id, &awaiter, Some(&parcel.message), Some(failure));
    }
    let mut queued = Queued { port: port.port.to_string(), awaiter, ..Queued::default() };
    let refusal = take_place(state, parcel, port, &id, &mut queued).err();
    let copy = copies::create(
        state,
        id.copy,
        parcel,
        &port.application,
        Place::Queued(queued.clone()),
        state.now,
    );
    match (suspended, refusal) {
        (Some(how), _) => {
            step_out(state, &copy, &mut queued);
            let how = Suspended { resume: Some(Resume::SendPort(queued)), ..how };
            super::suspension::suspend_copy_as(state, copy, how);
        }
        (None, Some(why)) => settle::give_up(state, copy, queued, &Failure::permanent(why)),
        (None, None) if doubt::is_due(state, &copy, &queued) => doubt::raise(state, copy, queued),
        (None, None) => copies::keep_at_hand(state, copy),
    }
}

/// Queues a suspended delivery again, with a fresh count of retries. It has kept its lane.
pub(super) fn requeue(state: &mut State, copy: MessageCopy, queued: Queued) {
    // A staged file is where the transport that staged it will look.
    let is_on_backup = queued.is_on_backup && queued.staged.is_some();
    queue_again(state, copy, Queued { failures: 0, is_on_backup, is_attempted: false, ..queued });
}

/// A retry timer has fired.
pub(crate) fn retry(state: &mut State, copy: &CopyRef) {
    if let Some((copy, queued)) = get_queued(state, copy) {
        queue_again(state, copy, Queued { retry_at: None, ..queued });
    }
}

fn queue_again(state: &mut State, copy: MessageCopy, mut queued: Queued) {
    let (parcel, port) = (copy.parcel(state), QueueId::of(&copy, &queued).port);
    match take_place(state, &parcel, &port, &copy.reference(), &mut queued) {
        Ok(()) => copies::relocate(state, copy, Place::Queued(queued)),
        Err(why) => settle::give_up(state, copy, queued, &Failure::permanent(why)),
    }
}

/// Puts a copy in its lane if it needs one, and in its queue unless another is ahead of it there.
fn take_place(
    state: &mut State,
    parcel: &Parcel,
    port: &PortId,
    copy: &CopyRef,
    queued: &mut Queued,
) -> Result<(), String> {
    let catalog = state.catalog.clone();
    let (version, definition) = catalog.send_port(port).map_err(|gone| gone.to_string())?;
    if queued.lane.is_none() {
        let lane = lanes::of(state, &version.application, definition, &parcel.message)?;
        queued.lane = lane.map(|lane| lanes::join(state, lane, copy));
    }
    queued.is_on_backup &= definition.backup.is_some();
    if queued.lane.is_none_or(|lane| lanes::is_first(state, &lane)) {
        let (queue, position) =
            (QueueId { port: port.clone(), is_backup: queued.is_on_backup }, state.new_id());
        state.rows.create(queue.row().id(position), copy);
        queued.position = Some(position);
        state.dispatcher.check(queue);
    }
    Ok(())
}

/// Takes a copy out of its queue, or cancels its retry. It keeps its place in its lane.
fn step_out(state: &mut State, copy: &MessageCopy, queued: &mut Queued) {
    if let Some(position) = queued.position.take() {
        state.rows.delete(QueueId::of(copy, queued).row().id(position));
    }
    state.move_timer(&Timer::Retry(copy.reference()), &mut queued.retry_at, None);
}

/// Removes a delivery for good, and lets the next in its lane go.
fn remove(state: &mut State, copy: &MessageCopy, queued: &mut Queued) {
    step_out(state, copy, queued);
    staged::abandon(state, queued);
    copies::remove(state, copy);
    let next = queued.lane.and_then(|lane| lanes::leave(state, &lane));
    if let Some((copy, queued)) = next.and_then(|next| get_queued(state, &next)) {
        queue_again(state, copy, queued);
    }
}

/// Makes no further attempt. One that is in flight keeps its lane until it ends.
fn cancel(state: &mut State, copy: &MessageCopy, mut queued: Queued) {
    if state.dispatcher.is_in_flight(&QueueId::of(copy, &queued), copy.id) {
        staged::abandon(state, &mut queued);
        copies::relocate(
            state,
            copy.clone(),
            Place::Queued(Queued { is_withdrawn: true, ..queued }),
        );
    } else {
        remove(state, copy, &mut queued);
    }
}

/// An operator gives up on a delivery, queued or suspended.
pub(super) fn terminate(state: &mut State, copy: &MessageCopy, queued: Queued) {
    cancel(state, copy, queued.clone());
    if let Some(awaiter) = queued.awaiter.filter(|_| !queued.is_withdrawn) {
        let mut failure = Failure::permanent("an operator terminated the message");
        if queued.staged.is_some() || queued.is_attempted {
            failure = settle::in_doubt(failure);
        }
        answers::fail(state, copy, &awaiter, failure.record(&QueueId::of(copy, &queued).port));
    }
}

/// An operator holds a delivery back.
pub(super) fn suspend(
    state: &mut State,
    copy: MessageCopy,
    mut queued: Queued,
    reason: String,
) -> Result<(), Rejection> {
    if state.dispatcher.is_in_flight(&QueueId::of(&copy, &queued), copy.id) {
        let id = copy.message.id.message();
        return Err(Rejection::Conflict(format!(
            "{id} is being delivered just now; stop its port first"
        )));
    }
    // Its last attempt ended with its leader. It goes when its port next looks at it.
    if queued.is_withdrawn {
        return Ok(());
    }
    step_out(state, &copy, &mut queued);
    super::suspension::suspend_copy(state, copy, reason, Resume::SendPort(queued));
    Ok(())
}

fn get_queued(state: &mut State, copy: &CopyRef) -> Option<(MessageCopy, Queued)> {
    let copy = copies::take(state, copy)?;
    let Some(Place::Queued(queued)) = copy.place.clone() else { return None };
    Some((copy, queued))
}
