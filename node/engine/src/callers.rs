//! Replies to the callers who wait at two-way ports.
//!
//! Invariant: the first reply stands. A caller with an idempotency key can ask again, so the key's
//! record keeps the reply, or else the reason why none is to be expected for now.

use fermata_language::Message;

use crate::model::records::{Caller, signal::Kind, signal::Replied, signal::Stalled};
use crate::model::{Id, RoutedMessage, records};
use crate::state::{Row, State, Table};
use crate::{Effect, Rejection, Reply, exchange};

impl Caller {
    pub(crate) fn of(message: &Message) -> Option<Self> {
        Some(Self { message: message.id().into(), idempotency_id: Id::new(message.caller()?.0) })
    }

    fn record(&self, state: &State) -> Option<records::IdempotencyRecord> {
        // The key may have expired, and been used for another message since.
        state
            .rows
            .get(&idempotency_row(self.idempotency_id))
            .filter(|it: &records::IdempotencyRecord| it.message == self.message)
    }
}

impl RoutedMessage {
    /// The caller that the subscriber who takes this message must reply to.
    pub(crate) fn waiting_caller(&self) -> Option<Caller> {
        Caller::of(&self.message).filter(|_| self.owes_reply)
    }
}

pub(crate) fn answer(state: &mut State, caller: &Caller, status: u16, reply: &Message) {
    if let Some(home) = state.remote_home(caller.idempotency_id) {
        let replied = Kind::Replied(Replied { caller: *caller, status: status.into() });
        return exchange::send(state, home, replied, Some(&reply.clone().into()));
    }
    let Ok(document) = reply.body().document() else { return };
    if let Some(mut record) = caller.record(state) {
        if record.reply.is_some() {
            return;
        }
        let body = state.retain_body(reply.body());
        (record.reply, record.stall_reason) =
            (Some(records::Reply { status: status.into(), body }), None);
        state.rows.put(idempotency_row(caller.idempotency_id), &record);
    }
    let reply = Reply::Answered {
        status,
        format: document.format().clone(),
        body: document.bytes().clone(),
    };
    state.emit(Effect::Reply(caller.message.message(), reply));
}

/// Tells a caller why no reply is to be expected for now. `None` clears that reason.
pub(crate) fn set_stall_reason(state: &mut State, caller: &Caller, stall_reason: Option<String>) {
    if let Some(home) = state.remote_home(caller.idempotency_id) {
        return exchange::send(
            state,
            home,
            Kind::Stalled(Stalled { caller: *caller, stall_reason }),
            None,
        );
    }
    if let Some(record) = caller.record(state) {
        if record.reply.is_some() {
            return;
        }
        state.rows.put(
            idempotency_row(caller.idempotency_id),
            &records::IdempotencyRecord { stall_reason: stall_reason.clone(), ..record },
        );
    }
    if let Some(stall_reason) = stall_reason {
        state.emit(Effect::Reply(caller.message.message(), Reply::Stalled(stall_reason)));
    }
}

/// Tells the caller who waits for a reply to this message, if any, that none is coming, and why.
pub(crate) fn fail_caller(state: &mut State, routed: &RoutedMessage, fate: &str, reason: &str) {
    if let Some(caller) = routed.waiting_caller() {
        set_stall_reason(state, &caller, Some(format!("{} {fate}: {reason}", routed.message.id())));
    }
}

/// The stored reply or stall reason, for a caller who repeats a request.
pub(crate) fn stored_reply(
    state: &State,
    record: records::IdempotencyRecord,
) -> Result<Option<Reply>, Rejection> {
    let Some(reply) = record.reply else { return Ok(record.stall_reason.map(Reply::Stalled)) };
    let document = state.bodies.load(&reply.body).document()?;
    let (format, body) = (document.format().clone(), document.bytes().clone());
    Ok(Some(Reply::Answered { status: reply.status as u16, format, body }))
}

pub(crate) fn idempotency_row(id: Id) -> Row {
    Row::new(Table::IdempotencyRecord).id(id)
}
