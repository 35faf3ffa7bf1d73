//! Those who wait at a two-way port.
//!
//! Invariant: the first reply stands. A caller with an idempotency key can ask again, so its
//! receipt keeps the reply, or else why none is on its way just now.

use bytes::Bytes;
use fermata_language::{Format, Message};

use super::Parcel;
use super::intake::receipt_row;
use crate::ids::Id;
use crate::records::signal::{Kind, Replied, Trouble};
use crate::records::{self, Caller};
use crate::state::State;
use crate::{Effect, Rejection, exchange};

/// What a two-way caller is told.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Reply {
    Answered {
        status: u16,
        format: Format,
        body: Bytes,
    },
    /// What should answer has been suspended or has ended. This names it.
    Stalled(String),
}

impl Caller {
    pub(crate) fn of(message: &Message) -> Option<Self> {
        Some(Self { message: message.id().into(), receipt: Id::new(message.caller()?.0) })
    }

    fn receipt(&self, state: &State) -> Option<records::Receipt> {
        // The key may have expired, and been used for another message since.
        state
            .rows
            .get(&receipt_row(self.receipt))
            .filter(|it: &records::Receipt| it.message == self.message)
    }
}

impl Parcel {
    /// The caller whom the taker of this parcel is expected to answer.
    pub(crate) fn creditor(&self) -> Option<Caller> {
        Caller::of(&self.message).filter(|_| self.owes_reply)
    }
}

pub(crate) fn answer(state: &mut State, caller: &Caller, status: u16, reply: &Message) {
    if let Some(home) = state.elsewhere(caller.receipt) {
        let replied = Kind::Replied(Replied { caller: *caller, status: status.into() });
        return exchange::send(state, home, replied, Some(&reply.clone().into()));
    }
    let Ok(document) = reply.body().document() else { return };
    if let Some(mut receipt) = caller.receipt(state) {
        if receipt.reply.is_some() {
            return;
        }
        let body = state.retain_body(reply.body());
        (receipt.reply, receipt.trouble) =
            (Some(records::Reply { status: status.into(), body }), None);
        state.rows.put(receipt_row(caller.receipt), &receipt);
    }
    let reply = Reply::Answered {
        status,
        format: document.format().clone(),
        body: document.bytes().clone(),
    };
    state.emit(Effect::Reply(caller.message.message(), reply));
}

/// Says why no reply is on its way or, with `None`, that one is again.
pub(crate) fn set_trouble(state: &mut State, caller: &Caller, trouble: Option<String>) {
    if let Some(home) = state.elsewhere(caller.receipt) {
        return exchange::send(
            state,
            home,
            Kind::Trouble(Trouble { caller: *caller, trouble }),
            None,
        );
    }
    if let Some(receipt) = caller.receipt(state) {
        if receipt.reply.is_some() {
            return;
        }
        state.rows.put(
            receipt_row(caller.receipt),
            &records::Receipt { trouble: trouble.clone(), ..receipt },
        );
    }
    if let Some(trouble) = trouble {
        state.emit(Effect::Reply(caller.message.message(), Reply::Stalled(trouble)));
    }
}

/// A parcel has come to a halt, so its caller need wait no longer.
pub(super) fn disappoint(state: &mut State, parcel: &Parcel, fate: &str, reason: &str) {
    if let Some(caller) = parcel.creditor() {
        set_trouble(state, &caller, Some(format!("{} {fate}: {reason}", parcel.message.id())));
    }
}

/// What a caller who asks again is told at once, if anything.
pub(super) fn recall(state: &State, receipt: records::Receipt) -> Result<Option<Reply>, Rejection> {
    let Some(reply) = receipt.reply else { return Ok(receipt.trouble.map(Reply::Stalled)) };
    let document = state.bodies.load(&reply.body).document()?;
    let (format, body) = (document.format().clone(), document.bytes().clone());
    Ok(Some(Reply::Answered { status: reply.status as u16, format, body }))
}
