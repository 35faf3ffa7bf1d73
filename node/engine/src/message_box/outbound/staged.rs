//! What the `file` transport tells the engine, beside the outcomes of its attempts.
//!
//! Invariant: a delivery that is marked as staged may have arrived. So until an attempt clears the
//! mark, it goes to no backup, raises no fault, routes no failed message, and keeps its lane.

use super::{DeliveryId, get_queued};
use crate::message_box::copies;
use crate::records::{Queued, message_copy::Place};
use crate::state::State;
use crate::{Effect, Engine, Rejection};

impl Engine {
    /// Starts no attempt by file, for this reason, until it is called with `None`. Returns
    /// whether they were held before.
    pub fn hold_files(&mut self, reason: Option<String>) -> bool {
        self.state.dispatcher.check_all(&self.state.catalog);
        std::mem::replace(&mut self.state.dispatcher.files_held, reason).is_some()
    }

    /// Has a port show why an attempt goes on past its timeout.
    pub fn report_overdue(&mut self, delivery: &DeliveryId, reason: String) {
        self.state.dispatcher.report_overdue(delivery, reason);
    }
}

pub(crate) fn mark_staged(
    state: &mut State,
    id: &DeliveryId,
    staged: Option<String>,
) -> Result<(), Rejection> {
    let (copy, queued) = (get_queued(state, &id.reference()).filter(|(_, it)| !it.is_withdrawn))
        .ok_or_else(|| Rejection::NotFound("the delivery has been withdrawn".into()))?;
    copies::relocate(state, copy, Place::Queued(Queued { staged, was_in_doubt: None, ..queued }));
    Ok(())
}

/// Has the work file of a delivery that is no longer wanted removed.
pub(super) fn abandon(state: &mut State, queued: &mut Queued) {
    if let Some(place) = queued.staged.take() {
        state.emit(Effect::Unstage(place));
    }
}
