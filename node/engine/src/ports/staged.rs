//! Staged deliveries: those that a transport has prepared, and is about to make final.
//!
//! Invariant: a delivery that is marked as staged may have arrived. So until an attempt clears the
//! mark, it goes to no backup, raises no fault, routes no failed message, and keeps its position in
//! its ordered queue.

use crate::message_box::copies;
use crate::message_box::outbound::get_queued;
use crate::model::records::{Queued, message_copy::Place};
use crate::state::State;
use crate::{DeliveryId, Rejection};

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
