use std::sync::Arc;

use fermata_engine::{AuditEntry, Subject};
use fermata_proto::v1;

use super::pages::{pack, paging};
use super::{Action, Call, timestamp};
use crate::cluster::Leader;
use crate::peer;
use crate::refusal::Refusal;

impl Action for peer::Note {
    type Answer = ();

    const IS_REPEATABLE: bool = true;

    async fn run(self, by: String, leader: &Arc<Leader>) -> Result<(), Refusal> {
        let subject = Subject::Described { application: self.application, name: self.subject };
        leader.command(move |it| it.audited(by, &self.action, subject, |_| Ok(()))).await
    }
}

impl Call for v1::ListAuditRequest {
    type Answer = peer::Page;

    async fn run(self, leader: &Arc<Leader>) -> Result<peer::Page, Refusal> {
        let paging = paging(self.page_size, &self.page_token, false)?;
        let entry = |AuditEntry { at, by, action, application, subject }| v1::AuditEntry {
            at: timestamp(at),
            by,
            action,
            application,
            subject,
        };
        Ok(pack(leader.command(move |engine| engine.audit(&paging)).await?, entry))
    }
}
