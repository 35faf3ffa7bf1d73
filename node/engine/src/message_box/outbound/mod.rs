//! The queues of send ports. `ports` makes the attempts.
//!
//! Invariant: a queued copy has a position in its port's queue, or a retry timer, or waits behind
//! another in its ordered queue, or for an interchange. An attempt is known only in memory, unless its port is
//! at-most-once, so it costs no commit and a new leader makes it again.

pub(crate) mod answers;
pub(crate) mod doubt;
pub(crate) mod give_up;
pub(crate) mod ordered_queues;

use self::give_up::{give_up, in_doubt};
use super::{copies, suspension, trail};
use crate::model::records::message_copy::Place;
use crate::model::records::provenance::Enveloped;
use crate::model::records::signal::{Enqueue, Kind};
use crate::model::records::suspended::Resume;
use crate::model::records::{Awaiter, CopyRef, MessageCopy, Queued, Suspended};
use crate::model::{Id, QueueId, RoutedMessage};
use crate::state::{Row, State, Table, Timer};
use crate::tracking;
use crate::{Effect, Failure, PortId, Rejection, exchange};

impl QueueId {
    pub(crate) fn row(&self) -> Row {
        Row::new(Table::Queue).port(&self.port).bytes(&[self.is_backup.into()])
    }
}

/// How a message enters a port's queue.
pub(crate) struct Entry {
    pub(crate) copy: CopyRef,
    pub(crate) awaiter: Option<Awaiter>,
    /// The copy is suspended as soon as it has its position in the port's order.
    pub(crate) suspended: Option<Suspended>,
    /// Of an interchange: the copies that wait for its delivery, in this partition.
    pub(crate) members: Vec<CopyRef>,
}

impl Entry {
    pub(crate) fn new(state: &mut State, routed: &RoutedMessage) -> Self {
        let copy = CopyRef { message: routed.message.id().into(), copy: state.new_id() };
        Self { copy, awaiter: None, suspended: None, members: Vec::new() }
    }
}

pub(crate) fn enqueue(state: &mut State, routed: &RoutedMessage, port: &PortId) {
    let entry = Entry::new(state, routed);
    enqueue_as(state, routed, port, entry);
}

/// Queues a copy here, or in the partition that has its ordered queue or all of its port's work.
pub(crate) fn enqueue_as(state: &mut State, routed: &RoutedMessage, port: &PortId, entry: Entry) {
    let home = || {
        let (version, definition) = state.catalog.send_port(port).ok()?;
        // The first partition has all control numbers, since ports may share a partner.
        if definition.envelope.is_some() || routed.provenance.is(Enveloped::Addressed) {
            return Some((state.remote_home(Id::default())?, version.number));
        }
        let queue = ordered_queues::of(state, &version.application, definition, routed);
        let needs_one_home = definition.endpoints().any(|it| it.has_one_sender);
        let one_home = || needs_one_home.then(|| Id::hash([&*port.application, &port.port, ""]));
        Some((state.remote_home(queue.ok()?.or_else(one_home)?)?, version.number))
    };
    let Some((home, version)) = (state.share.partitions > 1).then(home).flatten() else {
        return enqueue_here(state, routed, port, entry);
    };
    let Entry { copy, awaiter, suspended, .. } = entry;
    if awaiter.is_some() {
        answers::expect_from(state, &copy, home);
    }
    let (application, port) = (port.application.to_string(), port.port.to_string());
    let enqueue = Enqueue { application, port, version, copy, awaiter, suspended };
    exchange::send(state, home, Kind::Enqueue(enqueue), Some(routed));
}

/// Queues a copy in this partition: the port is not ordered, or this is the ordered queue's home.
pub(crate) fn enqueue_here(state: &mut State, routed: &RoutedMessage, port: &PortId, entry: Entry) {
    let Entry { copy: id, awaiter, suspended, members } = entry;
    // A resumed step sends under the same id, which a terminated copy keeps until its attempt ends.
    if let Some(awaiter) = awaiter
        && !state.has_just_made(id.copy)
        && copies::get(state, &id).is_some()
    {
        let why = "the attempt that an operator terminated has yet to end; resume once it has";
        let failure = Failure::permanent(why).record(port);
        return answers::fail(state, id, &awaiter, &routed.message, failure);
    }
    let mut queued = Queued { port: port.port.to_string(), awaiter, members, ..Queued::default() };
    let refusal = assign_position(state, routed, port, &id, &mut queued).err();
    let place = Place::Queued(queued.clone());
    let copy = copies::create(state, id.copy, routed, &port.application, place, state.now);
    match (suspended, refusal) {
        (Some(how), _) => {
            dequeue(state, &copy, &mut queued);
            let how = Suspended { resume: Some(Resume::SendPort(queued)), ..how };
            suspension::suspend_copy_as(state, copy, how);
        }
        (None, Some(why)) => give_up(state, copy, queued, &Failure::permanent(why)),
        (None, None) if doubt::is_due(state, &copy, &queued) => doubt::raise(state, copy, queued),
        (None, None) => copies::cache(state, copy),
    }
}

/// Queues a suspended delivery again, with a fresh count of retries. It keeps its position in its
/// ordered queue.
pub(crate) fn requeue(state: &mut State, copy: MessageCopy, queued: Queued) {
    // Only the transport that staged a file can find it again.
    let is_on_backup = queued.is_on_backup && queued.staged.is_some();
    queue_again(state, copy, Queued { failures: 0, is_on_backup, is_attempted: false, ..queued });
}

/// Handles a retry timer: queues the delivery again.
pub(crate) fn retry(state: &mut State, copy: &CopyRef) {
    if let Some((copy, queued)) = get_queued(state, copy) {
        queue_again(state, copy, Queued { retry_at: None, ..queued });
    }
}

pub(crate) fn queue_again(state: &mut State, copy: MessageCopy, mut queued: Queued) {
    let (routed, port) = (copy.to_routed(state), QueueId::of(&copy, &queued).port);
    match assign_position(state, &routed, &port, &copy.reference(), &mut queued) {
        Ok(()) => copies::relocate(state, copy, Place::Queued(queued)),
        Err(why) => give_up(state, copy, queued, &Failure::permanent(why)),
    }
}

/// Adds a copy to its ordered queue if the port is ordered, and to the port's queue unless another
/// copy is ahead of it.
fn assign_position(
    state: &mut State,
    routed: &RoutedMessage,
    port: &PortId,
    copy: &CopyRef,
    queued: &mut Queued,
) -> Result<(), String> {
    if queued.member_of.is_some() {
        return Ok(());
    }
    queued.gathered_at = None;
    let catalog = state.catalog.clone();
    let (version, definition) = catalog.send_port(port).map_err(|gone| gone.to_string())?;
    if queued.ordered_queue.is_none() {
        let queue = ordered_queues::of(state, &version.application, definition, routed)?;
        queued.ordered_queue = queue.map(|queue| ordered_queues::join(state, queue, copy));
    }
    queued.is_on_backup &= definition.backup.is_some();
    if queued.ordered_queue.is_none_or(|entry| ordered_queues::is_first(state, &entry)) {
        let queue = QueueId { port: port.clone(), is_backup: queued.is_on_backup };
        let position = state.new_id();
        state.rows.create(queue.row().id(position), copy);
        queued.position = Some(position);
        state.dispatcher.check(queue);
    }
    Ok(())
}

/// Takes a copy out of the port's queue, or cancels its retry. It keeps its position in its ordered
/// queue.
pub(crate) fn dequeue(state: &mut State, copy: &MessageCopy, queued: &mut Queued) {
    if let Some(position) = queued.position.take() {
        state.rows.delete(QueueId::of(copy, queued).row().id(position));
    }
    state.move_timer(&Timer::Retry(copy.reference()), &mut queued.retry_at, None);
}

/// Removes a delivery for good, and lets the next in its ordered queue go.
pub(crate) fn remove(state: &mut State, copy: &MessageCopy, queued: &mut Queued) {
    dequeue(state, copy, queued);
    unstage(state, queued);
    copies::remove(state, copy);
    leave_order(state, queued);
}

/// Takes a copy out of its ordered queue, if it has one, and lets the next go.
pub(crate) fn leave_order(state: &mut State, queued: &mut Queued) {
    let next = queued.ordered_queue.take().and_then(|entry| ordered_queues::leave(state, &entry));
    if let Some((copy, queued)) = next.and_then(|next| get_queued(state, &next)) {
        queue_again(state, copy, queued);
    }
}

/// Takes from an interchange the copies that still wait for its delivery.
pub(crate) fn members(state: &State, queued: &mut Queued) -> Vec<(MessageCopy, Queued)> {
    let copies = queued.members.drain(..).filter_map(|it| copies::get(state, &it));
    copies.filter_map(|it| Some((it.clone(), it.delivery()?.clone()))).collect()
}

/// Stops further attempts. A delivery that is in flight keeps its position in its ordered queue
/// until the attempt ends.
fn cancel(state: &mut State, copy: &MessageCopy, mut queued: Queued) {
    if state.dispatcher.is_in_flight(&QueueId::of(copy, &queued), copy.id) {
        unstage(state, &mut queued);
        queued.is_withdrawn = true;
        copies::relocate(state, copy.clone(), Place::Queued(queued));
    } else {
        remove(state, copy, &mut queued);
    }
}

/// Drops a queued or suspended delivery for an operator.
pub(crate) fn terminate(state: &mut State, copy: &MessageCopy, mut queued: Queued) {
    for (member, its_own) in members(state, &mut queued) {
        let with = format!("with the interchange {}", copy.message.id.message());
        trail::note_copy(state, tracking::Kind::Terminated, &member, &with, None);
        terminate(state, &member, its_own);
    }
    cancel(state, copy, queued.clone());
    if let Some(awaiter) = queued.awaiter.filter(|_| !queued.is_withdrawn) {
        let mut failure = Failure::permanent("an operator terminated the message");
        if queued.staged.is_some() || queued.is_attempted {
            failure = in_doubt(failure);
        }
        let failure = failure.record(&QueueId::of(copy, &queued).port);
        answers::fail(state, copy.reference(), &awaiter, &copy.to_routed(state).message, failure);
    }
}

/// Suspends a queued delivery for an operator.
pub(crate) fn suspend(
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
    // The last attempt was lost with its leader. The next dispatch removes the copy.
    if queued.is_withdrawn {
        return Ok(());
    }
    dequeue(state, &copy, &mut queued);
    suspension::suspend_copy(state, copy, reason, Resume::SendPort(queued));
    Ok(())
}

pub(crate) fn get_queued(state: &mut State, copy: &CopyRef) -> Option<(MessageCopy, Queued)> {
    let copy = copies::take(state, copy)?;
    let Some(Place::Queued(queued)) = copy.place.clone() else { return None };
    Some((copy, queued))
}

/// Asks the host to remove the staged file of a delivery that is no longer wanted.
fn unstage(state: &mut State, queued: &mut Queued) {
    if let Some(place) = queued.staged.take() {
        state.emit(Effect::Unstage(place));
    }
}
