//! The documents that receive ports have refused to callers. Nothing else keeps a trace of them.

use std::collections::HashMap;

use fermata_engine::PortId;
use parking_lot::Mutex;
use tracing::warn;

use super::discreet;
use super::events::RateLimit;

const REASON_CHARS_MAX: usize = 1_000;

#[derive(Default)]
pub(crate) struct Refusals(Mutex<(HashMap<PortId, String>, RateLimit)>);

impl Refusals {
    pub(crate) fn note(&self, port: &PortId, reason: &str) {
        let (latest, limit) = &mut *self.0.lock();
        let cut: String = reason.chars().take(REASON_CHARS_MAX).collect();
        latest.insert(port.clone(), format!("{cut} (at {:.0})", jiff::Timestamp::now()));
        if limit.take() {
            warn!(%port, reason = discreet(reason), "refused a document");
        }
    }

    pub(crate) fn latest(&self, port: &PortId) -> Option<String> {
        self.0.lock().0.get(port).cloned()
    }
}
