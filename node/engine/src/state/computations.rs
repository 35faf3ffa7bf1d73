//! The steps' work that the host runs for instances, on other threads.
//!
//! This does not count as a wait: the instance yields, stays running, and gets its next turn with
//! the result. A result is kept in memory alone, so after a restart the step just asks again.

use std::collections::HashMap;

use fermata_language::StepId;

use crate::{Computation, Computed, Effect, InstanceId};

/// The step that has asked, and how many events its instance had by then. Whatever changes a
/// variable adds an event, so a result is good for as long as this is the same.
pub(crate) type Asker = (StepId, u64);

#[derive(Default)]
pub(crate) struct Computations {
    /// With the result, once that has come.
    all: HashMap<InstanceId, (Asker, Option<Computed>)>,
    /// The effects that the host has yet to be given.
    requests: Vec<Effect>,
}

impl Computations {
    pub(crate) fn start(&mut self, instance: InstanceId, asker: Asker, work: Computation) {
        self.requests.push(Effect::Compute(instance, work));
        self.all.insert(instance, (asker, None));
    }

    pub(crate) fn is_running(&self, instance: InstanceId) -> bool {
        self.all.get(&instance).is_some_and(|(_, result)| result.is_none())
    }

    pub(crate) fn finish(&mut self, instance: InstanceId, result: Computed) {
        self.all.entry(instance).and_modify(|(_, awaited)| *awaited = Some(result));
    }

    pub(crate) fn take(&mut self, instance: InstanceId, asker: Asker) -> Option<Computed> {
        self.all.get(&instance).filter(|(own, result)| *own == asker && result.is_some())?;
        self.all.remove(&instance)?.1
    }

    /// Drops a result that the turn did not take, as when the instance has been terminated
    /// meanwhile.
    pub(crate) fn discard(&mut self, instance: InstanceId) {
        if !self.is_running(instance) {
            self.all.remove(&instance);
        }
    }

    pub(crate) fn seal(&mut self) -> Vec<Effect> {
        std::mem::take(&mut self.requests)
    }
}
