//! Send ports' queues, and the attempts to deliver from them.
//!
//! Invariant: a queued copy has a position in its port's queue or a retry timer, never both. An
//! attempt is known only in memory, so it costs no commit and a new leader makes it again.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use fermata_language::{Body, Draft, Message, Retry, SendPort};
use jiff::SignedDuration;

use super::{Parcel, copies, suspension};
use crate::ids::Id;
use crate::records::{CopyRef, MessageCopy, Queued, message_copy::Place, suspended::Resume};
use crate::state::{Row, State, Table, Timer};
use crate::{Catalog, Count, Effect, Notice, PortId, Rejection, Version, time};

/// Back-off stops growing here, unless the interval itself is longer.
const BACKOFF_MAX: SignedDuration = SignedDuration::from_hours(1);

/// One attempt to hand a message to a send port's transport.
pub struct Delivery {
    pub id: DeliveryId,
    /// It holds its body, so it can be read on any thread.
    pub message: Message,
    /// The version that defines the port.
    pub version: Arc<Version>,
    /// What an earlier attempt gave to [`Engine::mark_staged`](crate::Engine::mark_staged).
    pub staged: Option<String>,
}

impl Delivery {
    pub fn port(&self) -> &SendPort {
        &self.version.application.send_ports[&self.id.port.port]
    }
}

#[derive(Clone, Debug)]
pub struct DeliveryId {
    pub port: PortId,
    copy: CopyRef,
}

impl DeliveryId {
    /// The same across retries, crashes and `resume`, and never used for another delivery.
    pub fn idempotency_key(&self) -> String {
        self.copy.copy.text()
    }
}

#[derive(Clone, Debug)]
pub enum Outcome {
    /// `detail` says where it went, for the log.
    Delivered {
        detail: String,
    },
    Failed {
        reason: String,
        is_retryable: bool,
    },
}

/// Which deliveries are in flight, and which ports may have more.
#[derive(Default)]
pub(crate) struct Dispatcher {
    ports: BTreeMap<PortId, InFlight>,
    to_check: BTreeSet<PortId>,
    bytes: usize,
}

#[derive(Default)]
struct InFlight {
    /// Every position before this one has been handed out.
    cursor: Id,
    /// The size of each copy's body.
    attempts: BTreeMap<Id, usize>,
}

impl Dispatcher {
    pub(crate) fn check_all(&mut self, catalog: &Catalog) {
        for application in catalog.applications().map(|version| &version.application) {
            let ports = application.send_ports.keys().cloned();
            self.to_check.extend(ports.map(|port| PortId::new(application.name.clone(), port)));
        }
    }
}

fn queue(port: &PortId) -> Row {
    Row::new(Table::Queue).port(port)
}

pub(crate) fn enqueue(state: &mut State, parcel: &Parcel, port: &PortId) {
    let copy = CopyRef { message: parcel.message.id().into(), copy: state.new_id() };
    let mut queued = Queued { port: port.port.to_string(), ..Queued::default() };
    let gone = line_up(state, port, &copy, &mut queued).err();
    copies::create(state, copy.copy, parcel, &port.application, Place::Queued(queued.clone()));
    if let Some(gone) = gone {
        let copy = copies::get(state, &copy).expect("it has just been made");
        give_up(state, copy, queued, &gone.to_string());
    }
}

/// Queues a suspended delivery again, with a fresh count of retries.
pub(super) fn requeue(state: &mut State, copy: MessageCopy, queued: Queued) {
    queue_again(state, copy, Queued { failures: 0, ..queued });
}

/// A retry timer has fired.
pub(crate) fn retry(state: &mut State, copy: &CopyRef) {
    if let Some((copy, queued)) = get_queued(state, copy) {
        queue_again(state, copy, Queued { retry_at: None, ..queued });
    }
}

fn queue_again(state: &mut State, copy: MessageCopy, mut queued: Queued) {
    match line_up(state, &port_of(&copy, &queued), &copy.reference(), &mut queued) {
        Ok(()) => copies::relocate(state, copy, Place::Queued(queued)),
        Err(gone) => give_up(state, copy, queued, &gone.to_string()),
    }
}

fn line_up(
    state: &mut State,
    port: &PortId,
    copy: &CopyRef,
    queued: &mut Queued,
) -> Result<(), Rejection> {
    state.catalog.send_port(port)?;
    let position = state.new_id();
    state.rows.create(queue(port).id(position), copy);
    queued.position = Some(position);
    state.dispatcher.to_check.insert(port.clone());
    Ok(())
}

/// Takes a copy out of its queue, or cancels its retry.
fn step_out(state: &mut State, copy: &MessageCopy, queued: &mut Queued) {
    if let Some(position) = queued.position.take() {
        state.rows.delete(queue(&port_of(copy, queued)).id(position));
    }
    state.move_timer(&Timer::Retry(copy.reference()), &mut queued.retry_at, None);
}

pub(super) fn withdraw(state: &mut State, copy: &MessageCopy, mut queued: Queued) {
    step_out(state, copy, &mut queued);
    copies::remove(state, copy);
}

fn give_up(state: &mut State, copy: MessageCopy, queued: Queued, why: &str) {
    let reason = format!("DeliveryFailed: port {}: {why}", port_of(&copy, &queued));
    suspension::suspend_copy(state, copy, reason, Resume::SendPort(queued));
}

/// Starts as many attempts as the ports' `concurrency` and the bound on memory allow.
pub(crate) fn dispatch(state: &mut State) {
    let catalog = state.catalog.clone();
    for id in std::mem::take(&mut state.dispatcher.to_check) {
        let Ok((version, port)) = catalog.send_port(&id) else { continue };
        let mut in_flight = state.dispatcher.ports.remove(&id).unwrap_or_default();
        // A port that stops short has an attempt in flight, whose end has it checked again.
        while in_flight.attempts.len() < port.concurrency.get() as usize
            && (in_flight.attempts.is_empty()
                || state.dispatcher.bytes < state.limits.delivery_bytes)
            && let Some((position, entry)) = state.rows.first(&queue(&id), in_flight.cursor)
        {
            in_flight.cursor = position.successor();
            let Some((copy, queued)) = get_queued(state, &entry) else { continue };
            let Some(message) = with_body(&copy.parcel(state).message) else { continue };
            in_flight.attempts.insert(copy.id, message.body().size());
            state.dispatcher.bytes += message.body().size();
            state.emit(Effect::Deliver(Delivery {
                id: DeliveryId { port: id.clone(), copy: entry },
                message,
                version: version.clone(),
                staged: queued.staged,
            }));
        }
        state.dispatcher.ports.insert(id, in_flight);
    }
}

fn with_body(message: &Message) -> Option<Message> {
    let draft = Draft {
        type_name: message.type_name().clone(),
        properties: message.properties().clone(),
        body: Body::new(message.body().document().ok()?),
    };
    Some(Message::new(message.id(), message.application().clone(), draft))
}

pub(crate) fn mark_staged(
    state: &mut State,
    delivery: &DeliveryId,
    place: String,
) -> Result<(), Rejection> {
    let (copy, queued) = get_queued(state, &delivery.copy)
        .ok_or_else(|| Rejection::NotFound("the delivery has been withdrawn".into()))?;
    copies::relocate(state, copy, Place::Queued(Queued { staged: Some(place), ..queued }));
    Ok(())
}

pub(crate) fn settle(
    state: &mut State,
    id: &DeliveryId,
    outcome: Outcome,
) -> Result<(), Rejection> {
    let dispatcher = &mut state.dispatcher;
    let bytes = dispatcher.ports.get_mut(&id.port).and_then(|it| it.attempts.remove(&id.copy.copy));
    dispatcher.bytes -= bytes.ok_or_else(|| Rejection::NotFound("no such attempt".into()))?;
    dispatcher.to_check.insert(id.port.clone());
    // An operator may have terminated it meanwhile.
    let Some((copy, mut queued)) = get_queued(state, &id.copy) else { return Ok(()) };
    let (message, port) = (copy.message.id.message(), id.port.clone());
    step_out(state, &copy, &mut queued);
    match outcome {
        Outcome::Delivered { detail } => {
            copies::remove(state, &copy);
            state.tallies.add(&copy.owner, Count::MessagesDelivered, 1);
            state.notice(Notice::Delivered { message, port, detail });
        }
        Outcome::Failed { reason, is_retryable } => {
            queued.failures += 1;
            let failures = queued.failures;
            let retry = state.catalog.send_port(&port).ok().filter(|_| is_retryable);
            let Some(pause) = retry.and_then(|(_, it)| pause_after(&it.retry, failures)) else {
                let attempts =
                    if failures > 1 { format!(" ({failures} attempts)") } else { "".into() };
                give_up(state, copy, queued, &format!("{reason}{attempts}"));
                return Ok(());
            };
            let due = Some(time::after(state.now, pause));
            state.move_timer(&Timer::Retry(copy.reference()), &mut queued.retry_at, due);
            queued.last_failure = format!("DeliveryFailed: {reason}");
            copies::relocate(state, copy, Place::Queued(queued));
            state.notice(Notice::DeliveryRetried { message, port, failures, reason });
        }
    }
    Ok(())
}

/// How long to wait after this many failures, or `None` if the retries have run out.
fn pause_after(retry: &Retry, failures: u32) -> Option<SignedDuration> {
    let growth = retry.backoff.to_f64().powf(f64::from(failures - 1));
    let longest = retry.interval.max(BACKOFF_MAX).as_secs_f64();
    let seconds = (retry.interval.as_secs_f64() * growth.min(1e18)).min(longest);
    (failures <= retry.count).then(|| SignedDuration::from_millis((seconds * 1e3).round() as i64))
}

fn get_queued(state: &State, copy: &CopyRef) -> Option<(MessageCopy, Queued)> {
    let copy = copies::get(state, copy)?;
    let Some(Place::Queued(queued)) = copy.place.clone() else { return None };
    Some((copy, queued))
}

fn port_of(copy: &MessageCopy, queued: &Queued) -> PortId {
    PortId::new(copy.owner.as_str(), queued.port.as_str())
}
