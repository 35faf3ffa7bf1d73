//! The commands that use or bound what is tracked.

use fermata_language::{Document, MessageId};

use crate::model::rejection::contain;
use crate::operator::{erase, resend};
use crate::{DeliveryId, Engine, Erased, Erasure, PortId, Rejection, Republication};

impl Engine {
    /// Sets how much disk the journal may take. Over that, its oldest part is dropped.
    pub fn set_tracking_budget(&mut self, bytes: u64) {
        self.state.journal.set_budget(bytes);
    }

    /// Tells what an attempt has sent, before it is [settled](Self::settle).
    pub fn record_sent(&mut self, delivery: &DeliveryId, sent: Document) {
        self.state
            .dispatcher
            .attempt(delivery)
            .into_iter()
            .for_each(|it| it.sent = Some(sent.clone()));
    }

    /// Queues a message that a port has delivered at that port again. Returns the repeat's id.
    pub fn resend(&mut self, id: MessageId, port: &PortId) -> Result<MessageId, Rejection> {
        self.transact(|state, _| resend::resend(state, id, port))
    }

    pub fn prepare_republication(&self, id: MessageId) -> Result<Republication, Rejection> {
        contain(|| Republication::new(&self.state, id))
    }

    /// Publishes a received message again, once it has been read. Returns the repeat's id.
    pub fn republish(&mut self, republication: Republication) -> Result<MessageId, Rejection> {
        self.transact(|state, _| resend::republish(state, republication))
    }

    pub fn erase(&mut self, erasure: &Erasure) -> Result<Erased, Rejection> {
        self.transact(|state, _| Ok(erase::erase(state, erasure)))
    }
}
