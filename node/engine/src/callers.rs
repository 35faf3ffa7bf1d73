//! Replies to the callers who wait at two-way ports.
//!
//! Invariant: the first reply stands. A caller with an idempotency key can ask again, so the key's
//! record keeps the reply, or else the reason why none is to be expected for now.

use fermata_language::{Document, Message};

use crate::model::records::{Caller, Header, signal::Kind, signal::Replied, signal::Stalled};
use crate::model::{Id, RoutedMessage, records};
use crate::state::{Row, State, Table};
use crate::{Effect, Rejection, Reply, exchange};

impl Caller {
    pub(crate) fn of(message: &Message) -> Option<Self> {
        Some(Self { message: message.id().into(), idempotency_id: Id::new(message.caller()?.0) })
    }

    fn row(&self) -> Row {
        idempotency_row(self.idempotency_id)
    }

    fn record(&self, state: &State) -> Option<records::IdempotencyRecord> {
        // The key may have expired, and been used for another message since.
        let record: records::IdempotencyRecord = state.rows.get(&self.row())?;
        (record.message == self.message).then_some(record)
    }
}

impl RoutedMessage {
    /// The caller that the subscriber who takes this message must reply to.
    pub(crate) fn waiting_caller(&self) -> Option<Caller> {
        Caller::of(&self.message).filter(|_| self.owes_reply)
    }
}

pub(crate) fn answer(
    state: &mut State,
    caller: &Caller,
    status: u16,
    headers: Vec<Header>,
    reply: &Message,
) {
    if let Some(home) = state.remote_home(caller.idempotency_id) {
        let replied = Kind::Replied(Replied { caller: *caller, status: status.into(), headers });
        return exchange::send(state, home, replied, Some(&reply.clone().into()));
    }
    let Ok(document) = reply.body().document() else { return };
    if let Some(mut record) = caller.record(state) {
        if record.reply.is_some() {
            return;
        }
        let body = state.retain_body(reply.body());
        (record.reply, record.stall_reason) =
            (Some(records::Reply { status: status.into(), body, headers: headers.clone() }), None);
        state.rows.put(caller.row(), &record);
    }
    state.emit(Effect::Reply(caller.message.message(), answered(status, headers, &document)));
}

/// Tells a caller why no reply is to be expected for now. `None` clears that reason.
pub(crate) fn set_stall_reason(state: &mut State, caller: &Caller, stall_reason: Option<String>) {
    if let Some(home) = state.remote_home(caller.idempotency_id) {
        let stalled = Kind::Stalled(Stalled { caller: *caller, stall_reason });
        return exchange::send(state, home, stalled, None);
    }
    if let Some(mut record) = caller.record(state) {
        if record.reply.is_some() {
            return;
        }
        record.stall_reason.clone_from(&stall_reason);
        state.rows.put(caller.row(), &record);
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
    Ok(Some(answered(reply.status as u16, reply.headers, &document)))
}

fn answered(status: u16, headers: Vec<Header>, body: &Document) -> Reply {
    let headers = headers.into_iter().map(|it| (it.name, it.value)).collect();
    Reply::Answered { status, headers, format: body.format().clone(), body: body.bytes().clone() }
}

pub(crate) fn idempotency_row(id: Id) -> Row {
    Row::new(Table::IdempotencyRecord).id(id)
}
