//! Stops messages and instances that cause one another for ever.
//!
//! A chain without branches is stopped by its length. A chain that doubles at each step would fill
//! the disk long before it got that long, so it is stopped by how often it re-enters an
//! orchestration.

use fermata_language::{Application, Orchestration};

use crate::model::Id;
use crate::model::records::Chain;
use crate::state::State;

/// A chain, over all its branches, may re-enter an orchestration this many times the limit on its
/// length.
const REENTRIES_PER_LINK: u64 = 10;
const ADVICE: &str = "with no wait on a timer or port (--max-chain); \
                      does an orchestration start itself, or subscribe to what it sends?";

impl Chain {
    pub(crate) fn check_length(self, state: &State) -> Result<(), String> {
        let limit = state.limits.chain;
        if self.length > limit {
            return Err(format!(
                "LimitExceeded: {limit} messages have caused one another {ADVICE}"
            ));
        }
        Ok(())
    }

    /// Notes that the chain starts an instance. An error says why that instance must not run.
    pub(crate) fn enter(
        &mut self,
        state: &mut State,
        application: &Application,
        orchestration: &Orchestration,
    ) -> Result<(), String> {
        if self.length == 0 {
            return Ok(());
        }
        self.check_length(state)?;
        let here = Id::hash([&*application.name, &*orchestration.name]).bits() as u64;
        let is_reentry = self.cycle_marker == here;
        // Brent's cycle detection: a marker that moves at each power of two ends up inside any
        // cycle.
        if self.length.is_power_of_two() {
            self.cycle_marker = here;
        }
        if is_reentry {
            let reentries = state.reentries.take(&self.origin).unwrap_or(0) + 1;
            state.reentries.insert(self.origin, reentries, 1);
            let limit = REENTRIES_PER_LINK * u64::from(state.limits.chain);
            if reentries > limit {
                return Err(format!(
                    "LimitExceeded: one message has led {} to start itself {limit} times {ADVICE}",
                    orchestration.name
                ));
            }
        }
        Ok(())
    }
}
