//! One turn of an instance, and all that a step may do during it.
//!
//! A turn checks every wait of the instance and continues from those that are over. So a wake-up
//! needs no reason, and a spurious one does no harm.

mod compute;
mod halt;
pub(crate) mod lifecycle;
mod lineage;
mod outgoing;
mod watermark;

use std::cell::Cell;
use std::sync::Arc;

use fermata_language::{
    Application, Expression, Fault, Limits, Map, Message, Name, Orchestration, Scope, StepId,
    Template, Value,
};
use jiff::Timestamp;

pub(crate) use self::compute::Inputs;
pub(crate) use self::halt::{Flow, Halt, Raised};
use self::lineage::Draws;
pub(crate) use self::outgoing::Departure;
use self::watermark::Watermark;
use crate::instance::calls;
use crate::instance::{Activation, Actor, Frame, Outgoing, Record, Stack, history};
use crate::message_box::claims;
use crate::message_box::keys::{Address, Key};
use crate::model::records::{Chain, Descent, Status, event::Kind};
use crate::model::{Id, Millis, time};
use crate::state::{State, restore_pause};
use crate::{InstanceId, Version};

/// This much of an expression's cost, or of a new document, counts as one step.
const COST_PER_STEP: u64 = 64;
const BYTES_PER_STEP: usize = 1024;
/// Saving this much of a value takes as long as a step.
const REWRITTEN_BYTES_PER_STEP: usize = 32;
/// A snapshot is larger than this if an atomic scope holds very many sends, say.
const SMALL_SNAPSHOT_BYTES: usize = 64 << 10;
/// Routing a message takes as long as this many steps.
const STEPS_PER_DEPARTURE: u64 = 16;
/// Roughly how many bytes publishing a message writes, apart from its body.
const OUTGOING_BYTES: usize = 256;

/// Runs the steps inside a frame. The steps are built on [`Turn`], so the caller supplies them.
pub(crate) type RunSteps = fn(&mut Turn<'_>, &mut Frame) -> Flow;

pub(crate) struct Turn<'a> {
    pub(crate) state: &'a mut State,
    pub(crate) version: &'a Arc<Version>,
    /// The orchestration of the current step. It may be one that the instance has called.
    pub(crate) orchestration: &'a Orchestration,
    pub(crate) record: &'a mut Record,
    pub(crate) stack: Stack,
    pub(crate) activation: &'a mut Option<Activation>,
    pub(crate) watermark: Watermark,
    /// How many frames enclose the current step.
    pub(crate) depth: usize,
    /// The scopes around the current step that could still take a fault.
    pub(crate) scopes: Vec<StepId>,
    draws: Draws,
    departures: Vec<(Departure, Descent)>,
    /// The steps run since the instance last waited, in this turn and earlier ones.
    effort: Cell<u64>,
    yields_at: u64,
    /// Roughly how many bytes saving this turn will write.
    bytes: usize,
    /// There is something to save.
    has_changed: bool,
    /// A step has run since the last persistence point.
    has_run_since_point: bool,
}

impl<'a> Turn<'a> {
    /// Runs a turn, and returns how it ended, or `None` if the instance still waits and nothing has
    /// changed.
    pub(crate) fn take(state: &mut State, actor: &mut Actor, run: RunSteps) -> Option<Flow> {
        let Actor { record, version, snapshot, parts } = actor;
        // A lost message, published again through an application that is already live, may have
        // started this instance.
        if restore_pause::is_paused(state, &record.application) {
            (record.descent.epoch, record.descent.loop_epoch) = (None, None);
        }
        let mut turn = Turn {
            has_changed: record.status() == Status::Running,
            watermark: Watermark::new(state.now),
            draws: Draws::new(record, version),
            effort: record.effort.into(),
            // A loop whose saves write a large value again and again runs for longer between them.
            yields_at: record.effort
                + state.limits.steps_per_turn
                + ((parts.rewritten_bytes
                    + record.snapshot.len().saturating_sub(SMALL_SNAPSHOT_BYTES))
                    / REWRITTEN_BYTES_PER_STEP) as u64,
            orchestration: version.application.orchestration_of(snapshot.root.step),
            activation: &mut snapshot.activation,
            state,
            version,
            record,
            stack: Stack::default(),
            depth: 0,
            scopes: Vec::new(),
            departures: Vec::new(),
            bytes: 0,
            has_run_since_point: false,
        };
        let flow = turn.at_position_of(&mut snapshot.root, |turn, root| {
            turn.with_locals(root, |turn, root| {
                if calls::is_abandoned(turn.state, turn.record) {
                    return Err(Halt::Terminate(calls::ABANDONED.into()));
                }
                if !snapshot.has_begun {
                    turn.declare_variables()?;
                    snapshot.has_begun = true;
                }
                run(turn, root)
            })
        });
        // A restore may have postponed the deadline whose timer has woken the instance.
        let is_postponed = || {
            turn.state.rewind.may_repeat(turn.record.descent.epoch)
                && turn.record.wake_at.is_some_and(|wake_at| wake_at <= turn.now())
                && turn.record.next_wake(turn.state, &snapshot.root) != turn.record.wake_at
        };
        if !turn.has_changed && matches!(flow, Err(Halt::Wait)) && !is_postponed() {
            return None;
        }
        turn.record.descent.is_volatile = turn.draws.is_volatile.get().then_some(true);
        match flow {
            Err(Halt::Yield) => {}
            Err(Halt::Fault(_) | Halt::Suspend(_)) => turn.count_persistence_point(),
            _ if turn.has_run_since_point => turn.count_persistence_point(),
            _ => {}
        }
        turn.record.effort = if matches!(flow, Err(Halt::Wait)) { 0 } else { turn.effort.get() };
        for (departure, descent) in turn.departures {
            outgoing::carry_out(turn.state, turn.record, version, departure, descent);
        }
        Some(flow)
    }

    pub(crate) fn id(&self) -> InstanceId {
        self.record.instance()
    }

    pub(crate) fn now(&self) -> Millis {
        self.state.now
    }

    pub(crate) fn application(&self) -> &'a Application {
        &self.version.application
    }

    pub(crate) fn limits(&self) -> &Limits {
        &self.state.limits.language
    }

    /// For what must be evaluated at once. [`Self::compute`] is for what may read whole documents.
    fn inputs(&self) -> Inputs<'_> {
        Inputs { application: self.application(), scope: self, limits: self.limits() }
    }

    pub(crate) fn evaluate(&self, template: &Template) -> Result<Value, Fault> {
        self.inputs().evaluate(template)
    }

    pub(crate) fn evaluate_all(&self, entries: &[(Name, Template)]) -> Result<Map, Fault> {
        self.inputs().evaluate_all(entries)
    }

    pub(crate) fn text(&self, template: &Template) -> Result<String, Fault> {
        self.inputs().text(template)
    }

    pub(crate) fn message(&self, expression: &Expression) -> Result<Message, Fault> {
        let value = expression.evaluate(self, self.limits())?;
        value.as_message().cloned().ok_or_else(|| {
            let (source, found) = (expression.source(), value.preview(80));
            Fault::expression(format!(
                "{source} is not a message but {found}; make one with `construct`"
            ))
        })
    }

    /// Runs `inside` with a frame's locals on the stack.
    pub(crate) fn with_locals(
        &mut self,
        frame: &mut Frame,
        inside: impl FnOnce(&mut Self, &mut Frame) -> Flow,
    ) -> Flow {
        self.stack.0.push(frame.locals.take().expect("the frame has locals"));
        let flow = inside(self, frame);
        frame.locals = self.stack.0.pop();
        flow
    }

    /// Gives the orchestration's `variables` their first values, unless they have been given
    /// others.
    pub(crate) fn declare_variables(&mut self) -> Flow {
        for (name, initial) in &self.orchestration.variables {
            if self.stack.get(name).is_none() {
                self.assign(name, self.evaluate(initial)?)?;
            }
        }
        Ok(())
    }

    /// Assigns a variable. Returns what [`Stack::restore`] needs to undo that.
    pub(crate) fn assign(
        &mut self,
        name: &Name,
        value: Value,
    ) -> Result<(usize, Option<Value>), Fault> {
        let (limit, before) = (self.state.limits.state_bytes, self.stack.set(name, value));
        if self.stack.weight() > limit {
            self.stack.restore(name, before);
            return Err(limit_exceeded(format!(
                "with {name}, the instance's variables would take over {limit} bytes (--max-state)"
            )));
        }
        Ok(before)
    }

    /// Assigns several variables in order, or else none.
    pub(crate) fn assign_all<'n>(
        &mut self,
        assignments: impl Iterator<Item = (&'n Name, Value)>,
    ) -> Result<(), Fault> {
        let mut replaced = Vec::new();
        for (name, value) in assignments {
            match self.assign(name, value) {
                Ok(before) => replaced.push((name, before)),
                Err(fault) => {
                    replaced
                        .into_iter()
                        .rev()
                        .for_each(|(name, before)| self.stack.restore(name, before));
                    return Err(fault);
                }
            }
        }
        Ok(())
    }

    /// Counts one step. The turn ends here if it has run for long enough.
    pub(crate) fn spend_step(&mut self) -> Flow {
        let (limits, effort) = (&self.state.limits, self.effort.get());
        if effort >= limits.steps_without_waiting {
            // No `catch` may take this, or it could keep the loop going.
            return Err(Halt::suspend(limit_exceeded(format!(
                "the instance has run {} steps without waiting (--max-steps); is a loop endless?",
                limits.steps_without_waiting
            ))));
        }
        if effort >= self.yields_at || self.bytes >= limits.turn_bytes {
            return Err(Halt::Yield);
        }
        self.effort.set(effort + 1);
        self.has_changed = true;
        Ok(())
    }

    /// Counts the work of making a document, so that a turn of large ones is no longer than others.
    pub(crate) fn spend_bytes(&mut self, bytes: usize) {
        self.bytes += bytes;
        self.effort.update(|effort| effort + (bytes / BYTES_PER_STEP) as u64);
    }

    /// Notes that a step has run, without adding to the history.
    pub(crate) fn mark_step_run(&mut self) {
        (self.has_changed, self.has_run_since_point) = (true, true);
    }

    /// Notes in the history what a step has done.
    pub(crate) fn note(&mut self, kind: Kind, step: StepId, detail: impl Into<String>) {
        history::add(self.state, self.record, kind, Some(step), detail.into());
        self.mark_step_run();
    }

    /// Counts a persistence point, except inside an atomic scope, which has none.
    pub(crate) fn count_persistence_point(&mut self) {
        if self.stack.atomic().is_none() {
            self.record.persistence_points += 1;
            (self.has_changed, self.has_run_since_point) = (true, false);
        }
    }

    /// Queues a send, reply or start for the end of the turn, or for the commit of the enclosing
    /// atomic scope.
    pub(crate) fn emit(&mut self, outgoing: Outgoing) -> Result<(), Fault> {
        let limit = self.state.limits.turn_bytes;
        match self.stack.atomic() {
            Some(atomic) if atomic.held.len() * OUTGOING_BYTES >= limit => {
                return Err(limit_exceeded(format!(
                    "the atomic scope would write over {limit} bytes at once (--max-turn)"
                )));
            }
            Some(atomic) => atomic.held.push(outgoing),
            None => self.depart(Departure::Plain(outgoing)),
        }
        Ok(())
    }

    /// Queues a departure for the end of the turn, even inside an atomic scope.
    pub(crate) fn depart(&mut self, departure: Departure) {
        self.bytes += OUTGOING_BYTES;
        self.state.pacing.sends += 1;
        self.yields_at = self.yields_at.saturating_sub(STEPS_PER_DEPARTURE);
        let descent = self.draw_descent(&departure);
        self.departures.push((departure, descent));
    }

    /// Resets the step count and the chain. Call it when input has come from outside the engine,
    /// which shows that the instance is not in an endless loop.
    pub(crate) fn reset_loop_limits(&mut self, chain: Chain) {
        self.yields_at = self.yields_at.saturating_sub(self.effort.replace(0));
        self.record.chain = chain;
    }

    /// When a wait for a message or a response that is due at `due` times out, allowing for a
    /// restore.
    pub(crate) fn deadline(&self, due: Millis) -> Millis {
        self.state.rewind.deadline(&self.record.application, self.record.descent.epoch, due)
    }

    /// Notes that a wait until `due` is over. If it took a timer, a new chain of messages starts.
    pub(crate) fn time_passed(&mut self, due: Millis) {
        if self.record.wake_at.is_some_and(|wake_at| wake_at <= due) {
            self.record.chain = Chain::starting_at(self.state.new_id());
        }
    }

    pub(crate) fn address(
        &self,
        correlation: &str,
        properties: &Map,
    ) -> Result<Address<'a>, Fault> {
        Address::of(self.application(), self.orchestration, correlation, properties)
    }

    /// The key that a correlation has been initialized with.
    pub(crate) fn key(&self, correlation: &str) -> Option<Id> {
        self.stack.key(self.orchestration.first(), correlation)
    }

    /// Initializes a correlation. Its old key is released when the turn ends.
    pub(crate) fn claim(&mut self, address: &Address<'_>) {
        self.stack.set_key(self.orchestration.first(), &address.correlation.name, address.id);
        if !self.record.claims.iter().any(|claim| claim.key == address.id) {
            let claim = claims::claim(self.state, address, self.id());
            self.record.claims.push(claim);
        }
        for value in &address.values {
            self.record.add_key_value(self.state, value);
        }
    }

    /// The key, if the instance holds it and is not merely queued for it.
    pub(crate) fn held(&self, key: Id) -> Option<Key> {
        Key::get(self.state, key).filter(|key| key.holder() == Some(self.id()))
    }
}

pub(crate) fn limit_exceeded(message: String) -> Fault {
    Fault::new("LimitExceeded", message)
}

impl Scope for Turn<'_> {
    fn variable(&self, name: &str) -> Option<Value> {
        self.stack.resolve(name, &self.application().settings, self.id())
    }

    fn now(&self) -> Option<Timestamp> {
        self.mark_volatile();
        Some(time::timestamp(self.state.now))
    }

    fn random(&self) -> Option<u128> {
        Some(self.draws.uuid(self.state.salts.uuids))
    }

    fn charge(&self, units: u64) {
        self.effort.update(|effort| effort + units / COST_PER_STEP);
    }
}
