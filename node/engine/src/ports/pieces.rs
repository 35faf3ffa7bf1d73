//! Takes in all that one arrival has become: its messages, what was refused, and acknowledgements.

use fermata_language::{Admitted, CallerId, Interchange, Map, Message, Piece, Received, Refused};

use super::arrivals::{self, Source};
use super::batches;
use super::inbound::{self, log_received, with_received_at};
use crate::callers::idempotency_row;
use crate::message_box::{failures, outbound, suspension};
use crate::model::records::provenance::Enveloped;
use crate::model::records::{Expiry, IdempotencyRecord, Provenance, Suspended, suspended::Resume};
use crate::model::{Id, RoutedMessage, time};
use crate::state::{State, Timer, spans};
use crate::{PortId, Rejection, Trace};

/// What the pieces of an arrival share.
pub(crate) struct Arrival<'a> {
    pub(crate) port: &'a PortId,
    /// For its first piece.
    pub(crate) id: Id,
    pub(crate) caller: Option<Id>,
    pub(crate) trace: Option<Trace>,
    pub(crate) provenance: Provenance,
    /// What came with it, beside its bytes.
    pub(crate) carried: &'a Map,
    /// The message that an operator repeats with it.
    pub(crate) repeats: Option<Id>,
    /// The port had refused it, and has read it again.
    pub(crate) is_reread: bool,
}

/// Remembers each interchange, and puts in its place what it becomes. With `is_known_new`, none is
/// taken for a duplicate.
pub(crate) fn check_duplicates(
    state: &mut State,
    port: &PortId,
    received: Received,
    is_known_new: bool,
) -> Received {
    let memory = state.catalog.receive_port(port).map(|it| it.1.remembers_for).unwrap_or_default();
    let resolve = |piece| {
        let Piece::Interchange(Interchange { key, token, pieces, as_duplicate }) = piece else {
            return vec![piece];
        };
        let (id, digest) = (
            Id::hash([&*port.application, &port.port, "interchange", &key]),
            token.map(|it| Id::hash([it])),
        );
        match state.rows.get::<IdempotencyRecord>(&idempotency_row(id)) {
            _ if memory.is_zero() => pieces,
            Some(first) if is_known_new || Some(first.digest) == digest => pieces,
            Some(_) => as_duplicate,
            None => {
                state.rows.create(
                    idempotency_row(id),
                    &IdempotencyRecord { digest: digest.unwrap_or_default(), ..Default::default() },
                );
                let expiry = Expiry { idempotency_records: vec![id], ..Expiry::default() };
                state.set_timer(time::after(state.now, memory), &Timer::Expiry(id, expiry));
                pieces
            }
        }
    };
    Received { pieces: received.pieces.into_iter().flat_map(resolve).collect(), ..received }
}

/// Its interchanges have been [checked](check_duplicates).
pub(crate) fn take(
    state: &mut State,
    arrival: Arrival<'_>,
    received: Received,
) -> Result<(), Rejection> {
    let Arrival { port, caller, trace, carried, repeats, is_reread, .. } = arrival;
    let Received { pieces, payload, packed } = received;
    let shared_as = (pieces.len() > 1).then(|| arrival.id.derive(&[b"payload"]));
    let (payload, packed) = (payload.as_ref(), packed.as_ref());
    let source = Source { payload, packed, shared_as, is_reread, batch: None, repeats };
    for (index, piece) in pieces.into_iter().enumerate() {
        let (mut id, mut provenance) = (arrival.id, arrival.provenance);
        if index > 0 {
            id = state.new_id();
            provenance.lineage =
                provenance.lineage.map(|it| it.derive(&[b"piece", &(index as u64).to_be_bytes()]));
        }
        let routed = |state: &State, draft, provenance| {
            let draft = with_received_at(state, draft).with_carried(carried);
            RoutedMessage::new(
                Message::new(id.message(), port.application.clone(), draft),
                trace,
                provenance,
            )
        };
        match piece {
            Piece::Message(mut admitted) => {
                admitted.draft = admitted.draft.with_carried(carried);
                accept(state, port.clone(), id, (admitted, source), caller, trace, provenance)?;
            }
            Piece::Refused(refused) => {
                let (how, routed) =
                    (suspension_of(port, &refused), routed(state, refused.draft, provenance));
                arrivals::note(state, port, &routed.message, source);
                match state.catalog.routes_failures(port) {
                    true => failures::route(
                        state,
                        &routed,
                        &port.application,
                        Some(port.port.clone()),
                        &how.reason,
                        "refused",
                    ),
                    false => suspension::suspend_as(state, &routed, &port.application, how),
                }
            }
            Piece::Acknowledgement(draft) => {
                let (name, _) = state
                    .catalog
                    .receive_port(port)?
                    .1
                    .acknowledge
                    .clone()
                    .ok_or(Rejection::Redeployed)?;
                let routed = routed(
                    state,
                    draft,
                    Provenance { enveloped: Some(Enveloped::Addressed.into()), ..provenance },
                );
                outbound::enqueue(state, &routed, &PortId::new(port.application.clone(), name));
            }
            Piece::Interchange(_) => {
                return Err(Rejection::Internal("an interchange has not been checked".into()));
            }
        }
    }
    Ok(())
}

/// Resuming it has the port read it again, from where it had come to.
pub(crate) fn suspension_of(
    port: &PortId,
    Refused { refusal, unwrapped, .. }: &Refused,
) -> Suspended {
    Suspended {
        reason: refusal.to_string(),
        resume: Some(Resume::RefusedBy(port.port.to_string())),
        stages: Some(unwrapped.stages).filter(|it| *it > 0),
        sets: Some(unwrapped.sets).filter(|it| *it > 0),
        ..Suspended::default()
    }
}

/// Makes a message of what a port has read, and routes it or, if it is a batch, begins to split it.
pub(super) fn accept(
    state: &mut State,
    port: PortId,
    id: Id,
    (admitted, source): (Admitted, Source<'_>),
    caller: Option<Id>,
    trace: Option<Trace>,
    provenance: Provenance,
) -> Result<(), Rejection> {
    let Admitted { draft, original, batch } = admitted;
    let caller = caller.map(|caller| CallerId(caller.bits()));
    let draft = with_received_at(state, draft);
    let message = Message::with_caller(id.message(), port.application.clone(), draft, caller);
    let trace = spans::arrival(state, &port, message.id(), trace);
    arrivals::note(state, &port, &message, source);
    if let Some(batch) = batch {
        log_received(state, &port, &message);
        return batches::begin(state, port, message, batch, trace, provenance);
    }
    inbound::route(state, &port, RoutedMessage::new(message, trace, provenance), original);
    Ok(())
}
