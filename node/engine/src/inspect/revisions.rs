//! Refuses an operator's edit if the instance or message has changed since they read it.

use fermata_language::{Document, MessageId};

use crate::instance::Record;
use crate::model::Id;
use crate::model::rejection::contain;
use crate::operator::messages;
use crate::{CauseId, Engine, InstanceId, Rejection};

/// A body's revision. It is a hash of the bytes, so a message's copies in all partitions agree on
/// it.
pub fn body_revision(body: &Document) -> String {
    Id::hash([body.bytes()]).text()
}

impl Record {
    /// The number of history events, since each change to a suspended instance adds one.
    pub(super) fn revision(&self) -> String {
        self.events.to_string()
    }
}

impl Engine {
    pub fn expect_instance_revision(
        &self,
        id: InstanceId,
        revision: Option<&str>,
    ) -> Result<(), Rejection> {
        let Some(revision) = revision else { return Ok(()) };
        if contain(|| Ok(Record::get(&self.state, id)?.revision()))? == revision {
            return Ok(());
        }
        Err(changed(id))
    }

    /// Whether the copies that `resume` would reach have the body that the operator saw, and may be
    /// given another.
    pub fn expect_editable(
        &self,
        id: MessageId,
        cause: Option<CauseId>,
        revision: Option<&str>,
        has_new_body: bool,
    ) -> Result<(), Rejection> {
        contain(|| {
            let mut copies = messages::find(&self.state, id)?;
            let narrowed = messages::narrow(&mut copies, cause);
            narrowed.map_err(|refusal| if revision.is_some() { changed(id) } else { refusal })?;
            for copy in copies.iter().filter(|it| it.is_suspended()) {
                if let Some(revision) = revision
                    && body_revision(&self.state.bodies.load(&copy.message.body).document()?)
                        != revision
                {
                    return Err(changed(id));
                }
                if has_new_body && copy.delivery().is_some_and(|it| it.staged.is_some()) {
                    return Err(Rejection::Conflict(format!(
                        "the file of {id} may have appeared with its old body; resume it as it is, \
                         so that its port finds out"
                    )));
                }
            }
            Ok(())
        })
    }
}

fn changed(id: impl std::fmt::Display) -> Rejection {
    Rejection::Conflict(format!(
        "{id} has changed since you read it, as when another operator has edited or resumed it; \
         nothing was done, so look at it again"
    ))
}
