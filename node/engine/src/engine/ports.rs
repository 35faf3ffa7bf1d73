//! What transports tell the engine, and ask of it.

use bytes::Bytes;
use fermata_language::MessageId;

use crate::model::records;
use crate::ports::files::claims_rows;
use crate::{DeliveryId, Engine, PortId};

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
}

impl Engine {
    /// For each file of a claim that has been taken, the message that it became, and its receipt.
    pub fn file_receipts(&self, port: &PortId, claim: &str) -> Vec<(MessageId, Bytes)> {
        let volumes = self.state.rows.all::<records::FileClaims>(&claims_rows(port));
        let claims = volumes.into_iter().flat_map(|(_, it)| it.receipts);
        let files = claims.filter(|it| it.claim == claim).flat_map(|it| it.files);
        files.map(|it| (it.message.message(), it.receipt)).collect()
    }
}
