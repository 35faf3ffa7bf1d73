//! Applies the signals from other partitions. The cursor always advances: the message of a signal
//! that cannot be applied is suspended.

use bytes::Bytes;
use fermata_language::{Body, Document, Draft};
use prost::Message as _;

use crate::deployment::{hold, restore, rollout};
use crate::exchange::{channel, channel_row};
use crate::message_box::keys::Key;
use crate::message_box::outbound::{Entry, answers};
use crate::message_box::{claims, mailbox, outbound, remote_claims, suspension};
use crate::model::records::{Channel, Signal, signal::Kind};
use crate::model::{RoutedMessage, records};
use crate::ports::{inbound, pace};
use crate::state::State;
use crate::state::values::Reader;
use crate::{Engine, PortId, Rejection, callers, exchange};

impl Engine {
    /// Takes another partition's [`Shipment`](crate::Shipment), and returns the cursor that
    /// confirms it once this batch has committed.
    pub fn receive(&mut self, signals: Bytes) -> Result<u64, Rejection> {
        let records::Shipment { from, signals, formats } = records::Shipment::decode(signals)
            .map_err(|error| Rejection::Invalid(format!("cannot read a shipment: {error}")))?;
        // Committed first, so that a signal that is rolled back does not take them with it.
        for text in formats {
            self.state.bodies.formats.add(text);
            self.state.commit();
        }
        let before = channel(&self.state, from).received;
        let mut received = before;
        for signal in signals.iter().filter(|signal| signal.number > before) {
            let applied = self.transact(|state, _| apply(state, from, signal));
            if let Err(error) = applied {
                // Only a bug can make this fail too, and its panic has been logged.
                let _ = self.transact(|state, _| suspend_message(state, signal, &error));
            }
            received = signal.number;
        }
        if received > before {
            let channel = Channel { received, ..channel(&self.state, from) };
            self.state.rows.put(channel_row(from), &channel);
            self.state.commit();
        }
        Ok(received)
    }
}

fn read_message(state: &State, signal: &Signal) -> Result<RoutedMessage, Rejection> {
    let shipped = signal.routed.as_ref().ok_or(Rejection::Internal("no message came".into()))?;
    let message = Reader::new(state).message(&shipped.message);
    let body =
        Body::new(Document::stored(message.body().format().clone(), shipped.body.to_vec().into()));
    let message = message.recast(Draft { body, ..message.draft().clone() });
    Ok(RoutedMessage {
        message,
        chain: shipped.chain,
        owes_reply: shipped.owes_reply,
        trace: shipped.trace,
        provenance: shipped.provenance,
    })
}

fn apply(state: &mut State, from: u32, signal: &Signal) -> Result<(), Rejection> {
    let routed = read_message(state, signal);
    match signal.kind.clone().ok_or(Rejection::Internal("a signal is of no known kind".into()))? {
        Kind::Join(it) => {
            rollout::activate(state, &it.blank.application, it.version);
            mailbox::put(state, Key::open(state, it.key, || it.blank), &routed?);
        }
        Kind::Enqueue(it) => {
            rollout::activate(state, &it.application, it.version);
            let port = PortId::new(it.application, it.port);
            let entry = Entry {
                copy: it.copy,
                awaiter: it.awaiter,
                suspended: it.suspended,
                members: Vec::new(),
            };
            outbound::enqueue_here(state, &routed?, &port, entry);
        }
        Kind::Answered(it) => answers::arrive(state, it, routed.ok().map(|it| it.message)),
        Kind::Withdraw(request) => answers::withdraw(state, &request),
        Kind::Replied(it) => {
            callers::answer(state, &it.caller, it.status as u16, it.headers, &routed?.message)
        }
        Kind::Stalled(it) => callers::set_stall_reason(state, &it.caller, it.stall_reason),
        Kind::Claim(claim) => claims::on_claim(state, claim),
        Kind::Consumed(claim) => claims::on_consumed(state, &claim),
        Kind::Sync(claim) => exchange::send(state, from, Kind::Synced(claim), None),
        Kind::Release(claim) => claims::on_release(state, &claim),
        Kind::Granted(claim) => remote_claims::on_granted(state, claim),
        Kind::Offer(claim) => remote_claims::on_offer(state, &claim, &routed?),
        Kind::Synced(claim) => remote_claims::on_synced(state, &claim),
        Kind::Hold(it) => hold::begin(state, &it.application),
        Kind::EndHold(_) => hold::end(state),
        Kind::Prepare(it) => rollout::prepare(state, it, None),
        Kind::Activate(it) => rollout::activate(state, &it.application, it.version),
        Kind::Undeploy(it) => rollout::undeploy(state, &it.application),
        Kind::Switch(_) if restore::is_outdated(state, signal.number) => {}
        Kind::Switch(it) => rollout::switch_port(state, &it),
        Kind::AskTurn(it) => pace::enlist(state, &PortId::new(it.application, it.port), from),
        Kind::GiveTurn(it) => pace::receive_turn(state, PortId::new(it.application, it.port)),
        Kind::Acknowledged(port) => {
            let routed = routed?;
            inbound::route(
                state,
                &PortId::new(routed.message.application().clone(), port),
                routed,
                None,
            );
        }
        Kind::Drained(it) => rollout::drained(state, &it.application, it.version, from),
    }
    Ok(())
}

fn suspend_message(state: &mut State, signal: &Signal, error: &Rejection) -> Result<(), Rejection> {
    let routed = read_message(state, signal)?;
    let reason = format!("InternalError: {error}");
    suspension::suspend(state, &routed, routed.message.application(), reason, None);
    Ok(())
}
