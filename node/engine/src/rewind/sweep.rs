//! Goes once through the copies that were stored at a rewind, and puts in doubt those that an
//! at-most-once port may have sent. It takes turns with other work, and a new leader starts again.

use crate::Engine;
use crate::message_box::outbound::doubt;
use crate::records::CopyRef;
use crate::state::{Row, Table};

const COPIES_PER_TURN: usize = 64;

impl Engine {
    /// Returns false if there was nothing to sweep.
    pub(crate) fn sweep(&mut self) -> bool {
        let state = &mut self.state;
        if !state.rewind.needs_sweep() {
            return false;
        }
        let catalog = state.catalog.clone();
        let mut ports = catalog.applications().flat_map(|it| it.application.send_ports.values());
        let limit = if ports.any(doubt::applies_to) { COPIES_PER_TURN } else { 0 };
        let page = state.rows.scan(&Row::new(Table::Copy), &state.rewind.cursor, limit);
        let Some((last, _)) = page.last() else {
            state.rewind.stored.needs_sweep = false;
            super::save(state);
            state.commit();
            state.dispatcher.check_all(&catalog);
            return true;
        };
        state.rewind.cursor = Row::from(last).bytes(&[0]);
        for (key, _) in page {
            // Only a bug can fail this, and the port looks again before it sends.
            let _ = self.transact(|state, _| {
                doubt::review(state, &CopyRef::from_tail(&key));
                Ok(())
            });
        }
        true
    }
}
