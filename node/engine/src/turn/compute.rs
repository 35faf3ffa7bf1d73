//! Evaluates what a step needs: at once if that is quick, and otherwise on another thread.

use std::cell::Cell;

use fermata_language::{
    Application, Construct, Draft, Expression, Fault, Limits, Map, Name, Scope, StepId, Template,
    Value, allowance,
};
use jiff::Timestamp;

use super::lineage::Draws;
use super::{COST_PER_STEP, Halt, Turn};
use crate::instance::{Stack, history};
use crate::model::{Id, packing, time};
use crate::{Chunk, Computation, Computed, InstanceId};

/// About a millisecond's work, such as parsing 200 KB.
const ALLOWANCE: usize = 25_000;

/// What a step's work may read.
#[derive(Clone, Copy)]
pub(crate) struct Inputs<'a> {
    pub(crate) application: &'a Application,
    pub(crate) scope: &'a dyn Scope,
    pub(crate) limits: &'a Limits,
}

impl Inputs<'_> {
    pub(crate) fn evaluate(self, template: &Template) -> Result<Value, Fault> {
        Ok(template.evaluate(self.scope, self.limits)?)
    }

    pub(crate) fn evaluate_all(self, entries: &[(Name, Template)]) -> Result<Map, Fault> {
        entries.iter().map(|(name, it)| Ok((name.clone(), self.evaluate(it)?))).collect()
    }

    pub(crate) fn test(self, condition: &Expression) -> Result<bool, Fault> {
        Ok(condition.test(self.scope, self.limits)?)
    }

    /// A reason or a remark, at a length that is fit for history and logs.
    pub(crate) fn text(self, template: &Template) -> Result<String, Fault> {
        Ok(match self.evaluate(template)? {
            Value::Null => String::new(),
            value => history::cut(value.to_text()?.to_string()),
        })
    }
}

/// All that a turn gives its expressions, for another thread.
struct Detached<'a> {
    application: &'a Application,
    instance: InstanceId,
    stack: Stack,
    now: Timestamp,
    uuid_salt: Id,
    left: Left,
}

/// What an evaluation leaves behind, besides its result.
struct Left {
    draws: Draws,
    effort: Cell<u64>,
}

impl Turn<'_> {
    /// Does `work` on the part of a step's definition that it needs. If that would hold up the
    /// partition, the turn ends, and this gives the result when the step runs again. So a step calls it
    /// once, before it has changed anything.
    pub(crate) fn compute<D, T>(
        &mut self,
        step: StepId,
        definition: &D,
        work: impl Fn(&D, Inputs<'_>) -> Result<T, Fault> + Send + 'static,
    ) -> Result<T, Halt>
    where
        D: ToOwned<Owned: Send + 'static> + ?Sized,
        T: Send + 'static,
    {
        self.compute_with(step, definition, work, false, |_| Vec::new())
    }

    /// The same, of a `construct` step's messages.
    pub(crate) fn compute_drafts(
        &mut self,
        step: StepId,
        construct: &Construct,
    ) -> Result<Vec<Draft>, Halt> {
        let has_xslt = self.application().has_xslt(construct.map.as_slice());
        let work = |step: &Construct, it: Inputs<'_>| {
            it.application.construct(step, None, it.scope, it.limits)
        };
        self.compute_with(step, construct, work, has_xslt, |drafts| {
            drafts.iter().for_each(|it| packing::prepare(&it.body));
            Chunk::ahead(drafts.iter().filter_map(|it| packing::packed_body(&it.body)), None)
        })
    }

    /// On another thread, `prepare` does beforehand what storing the result takes.
    fn compute_with<D, T>(
        &mut self,
        step: StepId,
        definition: &D,
        work: impl Fn(&D, Inputs<'_>) -> Result<T, Fault> + Send + 'static,
        may_take_long: bool,
        prepare: fn(&T) -> Vec<Chunk>,
    ) -> Result<T, Halt>
    where
        D: ToOwned<Owned: Send + 'static> + ?Sized,
        T: Send + 'static,
    {
        let (instance, asker) = (self.id(), (step, self.record.events));
        if let Some(computed) = self.state.computations.take(instance, asker) {
            return self.finish(computed);
        } else if self.state.computations.is_running(instance) {
            return Err(Halt::Yield);
        }
        let (draws, effort) = (self.draws.clone(), self.effort.get());
        // A scope whose message has come in time must not time out because its turn is late.
        let units = if self.is_late() { usize::MAX } else { ALLOWANCE };
        if let Some(result) = allowance::within(units, || work(definition, self.inputs())) {
            return Ok(result?);
        }
        (self.draws, self.effort) = (draws.clone(), effort.into());

        let (version, limits) = (self.version.clone(), self.state.limits.clone());
        let (definition, stack) = (definition.to_owned(), self.stack.variables_alone());
        let (now, uuid_salt) = (time::timestamp(self.now()), self.state.salts.uuids);
        let (bytes, left) = (stack.largest(), Left { draws, effort: 0.into() });
        let work = Box::new(move || {
            let (application, limits) = (&version.application, &limits.language);
            let scope = Detached { application, instance, stack, now, uuid_salt, left };
            let definition = std::borrow::Borrow::borrow(&definition);
            let result = work(definition, Inputs { application, scope: &scope, limits });
            let chunks = result.as_ref().map(prepare).unwrap_or_default();
            (Box::new((result, scope.left)) as _, chunks)
        });
        self.state.computations.start(instance, asker, Computation { work, bytes, may_take_long });
        Err(Halt::Yield)
    }

    fn finish<T: 'static>(&mut self, Computed { product, .. }: Computed) -> Result<T, Halt> {
        let product =
            product.map_err(|it| Halt::suspend(Fault::new("Internal", it.to_string())))?;
        let (result, left): (Result<T, Fault>, Left) =
            *product.downcast().expect("a step always computes the same type");
        self.draws.go_on_from(&left.draws);
        self.effort.update(|effort| effort + left.effort.get());
        Ok(result?)
    }
}

impl Scope for Detached<'_> {
    fn variable(&self, name: &str) -> Option<Value> {
        self.stack.resolve(name, &self.application.settings, self.instance)
    }

    fn now(&self) -> Option<Timestamp> {
        self.left.draws.is_volatile.set(true);
        Some(self.now)
    }

    fn random(&self) -> Option<u128> {
        Some(self.left.draws.uuid(self.uuid_salt))
    }

    fn charge(&self, units: u64) {
        self.left.effort.update(|effort| effort + units / COST_PER_STEP);
    }
}
