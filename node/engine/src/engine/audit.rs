//! The audit log of operators' actions.
//!
//! Invariant: an action and its entry share a batch, so neither commits without the other.

use fermata_language::{MessageId, Name};

use crate::instance::Record;
use crate::message_box::copies;
use crate::model::records;
use crate::state::{Row, State, Table};
use crate::{Engine, InstanceId, Notice, PortId, Rejection};

/// What an action is done to.
pub enum Subject {
    Instance(InstanceId),
    Message(MessageId),
    Port(PortId),
    /// Something else, in words. For the cluster itself, the application is empty.
    Described {
        application: String,
        name: String,
    },
    Application(Name),
}

impl Subject {
    /// The subject's application and name.
    fn describe(self, state: &State) -> (Option<String>, String) {
        match self {
            Self::Instance(id) => {
                (Record::get(state, id).ok().map(|it| it.application.clone()), id.to_string())
            }
            Self::Message(id) => {
                (copies::of_message(state, id).pop().map(|copy| copy.owner), id.to_string())
            }
            Self::Port(port) => (Some(port.application.to_string()), port.to_string()),
            Self::Application(name) => (Some(name.to_string()), name.to_string()),
            Self::Described { application, name } => (Some(application), name),
        }
    }
}

impl Engine {
    /// Runs a command in the name of `by`, and records it unless it is refused.
    pub fn audited<T, E: From<Rejection>>(
        &mut self,
        by: String,
        action: &str,
        subject: Subject,
        command: impl FnOnce(&mut Self) -> Result<T, E>,
    ) -> Result<T, E> {
        let (application, subject) = self.transact(|state, _| Ok(subject.describe(state)))?;
        self.state.operator = by;
        let result = command(self);
        let (state, application) = (&mut self.state, application.unwrap_or_default());
        let by = std::mem::take(&mut state.operator);
        if result.is_ok() {
            let (id, at, action) = (state.new_id(), state.now, action.into());
            let entry = records::AuditEntry { at, by, action, application, subject };
            state.rows.create(Row::new(Table::Audit).id(id), &entry);
            state.notice(Notice::Audited(entry.into()));
            state.expiry().audit.push(id);
            state.commit();
        }
        result
    }
}
