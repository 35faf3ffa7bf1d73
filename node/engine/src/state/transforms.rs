//! XSLT maps that the host runs for instances.
//!
//! This does not count as a wait: the instance yields, stays running, and gets its next turn with
//! the result. A result is kept in memory alone, so after a restart the step just asks again.

use std::collections::HashMap;

use fermata_language::{Body, Fault, Transformation};

use crate::{Effect, InstanceId};

#[derive(Default)]
pub(crate) struct Transforms {
    /// Each instance's map, with its result once that has come.
    all: HashMap<InstanceId, (Transformation, Option<Result<Body, Fault>>)>,
    /// The effects that the host has yet to be given.
    requests: Vec<Effect>,
}

impl Transforms {
    /// Takes the result if it has come. Otherwise asks the host to run the map, unless it is
    /// running.
    pub(crate) fn take(
        &mut self,
        instance: InstanceId,
        wanted: Transformation,
    ) -> Option<Result<Body, Fault>> {
        if self.is_running(instance) {
            return None;
        }
        let done = self.all.remove(&instance).filter(|(done, _)| *done == wanted);
        done.and_then(|(_, result)| result).or_else(|| {
            self.requests.push(Effect::Transform(instance, wanted.clone()));
            self.all.insert(instance, (wanted, None));
            None
        })
    }

    pub(crate) fn is_running(&self, instance: InstanceId) -> bool {
        self.all.get(&instance).is_some_and(|(_, result)| result.is_none())
    }

    pub(crate) fn finish(&mut self, instance: InstanceId, result: Result<Body, Fault>) {
        self.all.entry(instance).and_modify(|(_, awaited)| *awaited = Some(result));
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
