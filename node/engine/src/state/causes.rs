//! Suspended work, grouped by its code, its place and the way in which a delivery has failed.
//!
//! Invariant: each suspended instance and copy is counted and listed under the one cause that its
//! row gives, and a cause has a row only while it has any. So the way a cause is derived from a row
//! is part of the stored format.

use std::fmt;
use std::str::FromStr;

use super::{Row, State, Table};
use crate::model::Id;
use crate::model::records::message_copy::Place;
use crate::model::records::suspended::Resume;
use crate::model::records::{Cause, Instance, MessageCopy, Queued, Status, Suspended};

/// Written as `cause_` and 26 letters and digits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct CauseId(pub(crate) Id);

impl fmt::Display for CauseId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "cause_{}", self.0.text())
    }
}

impl FromStr for CauseId {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let id = text.strip_prefix("cause_").and_then(Id::parse);
        id.map(Self).ok_or_else(|| "a cause's id is cause_ and 26 letters and digits".into())
    }
}

impl CauseId {
    /// The prefix of the index of this cause's instances or copies.
    pub(crate) fn members(self) -> Row {
        Row::new(Table::ByCause).id(self.0)
    }
}

fn code(reason: &str) -> String {
    reason.split_once(':').map_or(reason, |(code, _)| code).into()
}

impl Instance {
    pub(crate) fn cause(&self) -> Option<Cause> {
        (self.status() == Status::Suspended).then(|| Cause {
            application: self.application.clone(),
            is_of_instances: true,
            code: code(&self.reason),
            place: format!("orchestration {}/{}", self.application, self.orchestration),
            subject: self.stopped_at().into(),
            kind: self.failure_kind.clone(),
            is_of_alert: self.descent.is_of_alert,
            ..Cause::default()
        })
    }
}

impl MessageCopy {
    pub(crate) fn cause(&self) -> Option<Cause> {
        let Some(Place::Suspended(suspended)) = &self.place else { return None };
        Some(Cause {
            application: self.owner.clone(),
            is_of_instances: false,
            code: code(&suspended.reason),
            place: suspended.place(&self.owner),
            subject: self.message.r#type.clone(),
            kind: suspended.kind.clone(),
            is_of_alert: self.provenance.is_of_alert,
            ..Cause::default()
        })
    }
}

impl Cause {
    pub(crate) fn id(&self) -> CauseId {
        let kind = if self.is_of_instances { "instances" } else { "messages" };
        let parts = [kind, &self.application, &self.code, &self.place, &self.subject].into_iter();
        CauseId(Id::hash(
            parts.chain(self.kind.as_deref()).chain(self.is_of_alert.map(|_| "alert")),
        ))
    }

    /// Adds to the cause, or removes from it, the instance or the copy that `ids` name.
    pub(crate) fn account(self, state: &mut State, ids: &[Id], change: i64) {
        let (id, rows) = (self.id(), &mut state.rows);
        rows.mark(ids.iter().fold(id.members(), |row, id| row.id(*id)), change > 0);
        let row = Row::new(Table::Cause).id(id.0);
        let stored = rows.get::<Self>(&row).unwrap_or(self);
        let latest = if change > 0 { state.now } else { stored.latest };
        match stored.count.saturating_add_signed(change) {
            0 => rows.delete(row),
            count => rows.put(row, &Self { count, latest, ..stored }),
        }
    }
}

impl Suspended {
    /// Where the copy is suspended, in words. A cause's id is hashed from this text, so it must not
    /// change.
    pub(crate) fn place(&self, owner: &str) -> String {
        match &self.resume {
            Some(Resume::RefusedBy(port) | Resume::SendPort(Queued { port, .. })) => {
                format!("port {owner}/{port}")
            }
            Some(Resume::Orchestration(name)) => format!("orchestration {owner}/{name}"),
            Some(Resume::Nowhere(_) | Resume::Item(_)) | None => "the message box".into(),
        }
    }
}
