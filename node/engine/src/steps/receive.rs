//! The `receive` step: takes the oldest matching message from its key's mailbox.

use fermata_language::{Fault, Name, Receive, StepId, Value};

use super::{claim, delay};
use crate::Notice;
use crate::instance::{Frame, Progress};
use crate::message_box::keys::Address;
use crate::message_box::{filter_faults, held_copies, mailbox, trail};
use crate::model::records::{MessageCopy, event::Kind, suspended::FilterFault};
use crate::model::subscriptions::{SubscriberId, selects};
use crate::model::{Id, Millis, RoutedMessage, time};
use crate::state::{CursorKey, spans};
use crate::turn::{Flow, Halt, Turn};

/// A message that a step could take.
pub(super) struct Offer {
    routed: RoutedMessage,
    /// The key and the copy, unless this is the message that started the instance.
    held: Option<(Id, MessageCopy)>,
}

impl Offer {
    /// When the message reached the mailbox, and its position there.
    pub(super) fn arrival(&self) -> (Millis, Id) {
        self.held.as_ref().map_or((Millis::MIN, Id::default()), |(_, it)| (it.since, it.id))
    }
}

pub(super) fn run(turn: &mut Turn<'_>, receive: &Receive, frame: &mut Frame) -> Flow {
    let (step, progress) = (frame.step, &mut frame.progress);
    if matches!(progress, Progress::Ready) {
        let deadline = receive.timeout.as_ref().map(|it| delay::due(turn, it)).transpose()?;
        *progress = Progress::Receiving { key: None, deadline };
    }
    if let Progress::Receiving { deadline, .. } = *progress {
        let deadline = deadline.map(|due| turn.deadline(due));
        let offer = offer(turn, step, receive, progress);
        match (offer.filter(|it| deadline.is_none_or(|due| it.arrival().0 <= due)), deadline) {
            (Some(offer), _) => *progress = take(turn, step, receive, &offer)?,
            (None, Some(due)) if turn.has_timed_out(due, [&*progress]) => {
                turn.time_passed(due);
                let message = format!("no message arrived by {}", time::timestamp(due));
                return Err(Fault::new("Timeout", message).into());
            }
            (None, _) => return Err(Halt::Wait),
        }
    }
    claim::wait(turn, progress)
}

/// The oldest message that the step wants. It also notes in `progress` which key it looked under.
pub(super) fn offer(
    turn: &mut Turn<'_>,
    step: StepId,
    receive: &Receive,
    progress: &mut Progress,
) -> Option<Offer> {
    if let Some(activation) = turn.activation.as_ref().filter(|it| it.step == step) {
        // The instance has had this message's chain, caller and trace from its start.
        let routed =
            RoutedMessage { chain: turn.record.chain, ..activation.message.clone().into() };
        return Some(Offer { routed, held: None });
    }
    let id = turn.key(receive.mailbox()?)?;
    if let Progress::Receiving { key, .. } = progress {
        *key = Some(id);
    }
    // The first correlation is the mailbox's own.
    let others = receive.follow.iter().skip(1).map(|name| Some((name, turn.key(name)?)));
    let others = others.collect::<Option<Vec<_>>>()?;
    let reader = CursorKey {
        key: id,
        version: turn.version.number,
        step: Some(step),
        others: Id::new(others.iter().fold(0, |all, (_, key)| all ^ key.bits())),
    };
    let (version, orchestration) = (turn.version, turn.orchestration);
    let application = &version.application;
    loop {
        let key = turn.held(id)?;
        let (copy, routed, fault) =
            held_copies::find(turn.state, &key, reader, |state, message| {
                let has_key = |(name, key): &(&Name, Id)| {
                    Address::of(application, orchestration, name, message.properties())
                        .is_ok_and(|it| it.id == *key)
                };
                let selected = selects(&receive.selector, version, message, &state.limits.language);
                (!matches!(selected, Ok(false)) && others.iter().all(has_key))
                    .then(|| selected.err())
            })?;
        let Some(error) = fault else {
            return turn.has_come(copy.since).then_some(Offer { routed, held: Some((id, copy)) });
        };
        // The message leaves the mailbox, so that no other step takes what may be for this one.
        let (application, name) = (application.name.clone(), orchestration.name.clone());
        let subscriber = SubscriberId::Orchestration { application, name };
        let place = format!("{subscriber} ({})", orchestration[step].location);
        let reason = filter_faults::reason(place, &error);
        filter_faults::suspend(turn.state, &routed, subscriber, reason, FilterFault::Unknown);
        mailbox::take(turn.state, id, &copy);
    }
}

fn take(
    turn: &mut Turn<'_>,
    step: StepId,
    receive: &Receive,
    offer: &Offer,
) -> Result<Progress, Fault> {
    let message = &offer.routed.message;
    // Whatever can fail comes first, so that a fault leaves the message where it was.
    let addresses = claim::addresses(turn, &receive.initialize, message.properties())?;
    if let Some(variable) = &receive.variable {
        turn.assign(variable, Value::Message(message.clone()))?;
    }
    match &offer.held {
        Some((key, copy)) => {
            mailbox::take(turn.state, *key, copy);
            turn.absorb_message(message, offer.routed.provenance);
        }
        None => *turn.activation = None,
    }
    turn.record.callers.extend(offer.routed.waiting_caller());
    match offer.routed.chain {
        chain if chain.length == 0 => turn.reset_loop_limits(chain),
        chain => turn.record.chain = chain,
    }
    spans::consumption(turn.state, turn.record, offer.routed.trace);
    // The message that started the instance was noted then.
    if offer.held.is_some() {
        let (by, instance) = ((&*turn.application().name, &*turn.orchestration.name), turn.id());
        trail::taken(turn.state, &offer.routed, by, instance);
    }
    turn.note(Kind::Received, step, message.id().to_string());
    turn.state.notice(Notice::Consumed { instance: turn.id(), message: message.id() });
    Ok(claim::start(turn, step, &addresses))
}
