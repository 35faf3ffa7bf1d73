//! The `receive` step: takes the oldest matching message from its key's mailbox.

use fermata_language::{Fault, Message, Receive, StepId, Value};

use super::{Flow, Halt, claim, delay};
use crate::Notice;
use crate::ids::Id;
use crate::instance::{Progress, Turn};
use crate::message_box::{Parcel, mailbox, selects};
use crate::records::{MessageCopy, event::Kind};
use crate::time::{self, Millis};

/// A message that a step could take.
pub(super) struct Offer {
    parcel: Parcel,
    /// Its key and its copy, unless it is the message that started the instance.
    held: Option<(Id, MessageCopy)>,
}

impl Offer {
    /// When it reached the mailbox, and its position there.
    pub(super) fn arrival(&self) -> (Millis, Id) {
        self.held.as_ref().map_or((Millis::MIN, Id::default()), |(_, it)| (it.since, it.id))
    }
}

pub(super) fn run(
    turn: &mut Turn<'_>,
    step: StepId,
    receive: &Receive,
    progress: &mut Progress,
) -> Flow {
    if matches!(progress, Progress::Ready) {
        let deadline = receive.timeout.as_ref().map(|it| delay::due(turn, it)).transpose()?;
        *progress = Progress::Receiving { key: None, deadline };
    }
    if let Progress::Receiving { deadline, .. } = *progress {
        let offer = offer(turn, step, receive, progress);
        match (offer.filter(|it| deadline.is_none_or(|due| it.arrival().0 <= due)), deadline) {
            (Some(offer), _) => *progress = take(turn, step, receive, &offer)?,
            (None, Some(due)) if due <= turn.now() => {
                turn.timer_fired(due);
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
    if let Some(parcel) = turn.activation(step) {
        return Some(Offer { parcel: parcel.clone(), held: None });
    }
    let id = turn.key(receive.mailbox()?)?;
    if let Progress::Receiving { key, .. } = progress {
        *key = Some(id);
    }
    let key = turn.held(id)?;
    loop {
        let from = *turn.cursor(id, step);
        let copy = mailbox::next(turn.state, &key, from)?;
        let parcel = copy.parcel(turn.state);
        if wants(turn, receive, &parcel.message) {
            *turn.cursor(id, step) = copy.id;
            return Some(Offer { parcel, held: Some((id, copy)) });
        }
        *turn.cursor(id, step) = copy.id.successor();
    }
}

fn wants(turn: &Turn<'_>, receive: &Receive, message: &Message) -> bool {
    let has_key = |correlation: &fermata_language::Name| {
        let address = turn.address(correlation, message.properties());
        address.is_ok_and(|address| Some(address.id) == turn.key(correlation))
    };
    // The first correlation is the mailbox's own.
    selects(&receive.selector, turn.version, message, turn.limits())
        && receive.follow.iter().skip(1).all(has_key)
}

fn take(
    turn: &mut Turn<'_>,
    step: StepId,
    receive: &Receive,
    offer: &Offer,
) -> Result<Progress, Fault> {
    let message = &offer.parcel.message;
    // Whatever can fail comes first, so that a fault leaves the message where it was.
    let addresses = claim::addresses(turn, &receive.initialize, message.properties())?;
    if let Some(variable) = &receive.variable {
        turn.assign(variable, Value::Message(message.clone()))?;
    }
    turn.consume(&offer.parcel, offer.held.as_ref().map(|(key, copy)| (*key, copy)));
    turn.record(Kind::Received, step, message.id().to_string());
    turn.state.notice(Notice::Consumed { instance: turn.id(), message: message.id() });
    Ok(claim::start(turn, step, &addresses))
}
