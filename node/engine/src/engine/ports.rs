//! What transports tell the engine, and ask of it.

use bytes::Bytes;

use crate::ports::ingest;
use crate::{DeliveryId, Engine, Ingest, Ingested, PollerId, Rejection};

impl Engine {
    /// Pauses the attempts of file ports for this reason, or resumes them with `None`. Returns
    /// whether they were paused before.
    pub fn hold_files(&mut self, reason: Option<String>) -> bool {
        self.state.dispatcher.check_all(&self.state.catalog);
        std::mem::replace(&mut self.state.dispatcher.files_held, reason).is_some()
    }

    /// Records why an attempt is running past its timeout, for the port's health.
    pub fn report_overdue(&mut self, delivery: &DeliveryId, reason: String) {
        self.state.dispatcher.report_overdue(delivery, reason);
    }

    /// Makes this the only poller of its port whose batches are taken. Returns the stored cursor.
    pub fn appoint(&mut self, poller: &PollerId) -> Bytes {
        let cursor = ingest::appoint(&mut self.state, poller);
        self.state.commit();
        cursor
    }

    /// What the batches of a port have [noted](Ingest::marks) on this poller's volume.
    pub fn marks(&self, poller: &PollerId) -> Vec<(u128, Bytes)> {
        ingest::marks(&self.state, poller)
    }

    /// Publishes a batch that a port has fetched, unless that has been done.
    pub fn ingest(&mut self, batch: Ingest) -> Result<Ingested, Rejection> {
        self.transact(|state, _| ingest::ingest(state, batch))
    }
}
