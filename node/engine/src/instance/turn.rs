//! One turn of an instance, and all that a step may do during it.
//!
//! A turn looks at every wait of the instance and goes on from those that are over, so a wake-up
//! needs to carry no reason, and one too many does no harm.

use fermata_language::{
    Application, Expression, Fault, Limits, Map, Message, Name, Orchestration, Scope, StepId,
    Template, Value,
};
use jiff::Timestamp;

use super::{Actor, history};
use crate::ids::Id;
use crate::message_box::keys::{self, Address, Key};
use crate::message_box::{Parcel, mailbox, outbound, routing};
use crate::records::{MessageCopy, Status, event::Kind};
use crate::state::State;
use crate::steps::{self, Flow, Halt};
use crate::time::{self, Millis};
use crate::{InstanceId, PortId, Version};

pub(crate) struct Turn<'a> {
    pub(crate) state: &'a mut State,
    pub(crate) version: &'a Version,
    pub(crate) orchestration: &'a Orchestration,
    actor: &'a mut Actor,
    outgoing: Vec<Outgoing>,
    /// In steps.
    effort: u64,
    /// About what saving this turn will write.
    bytes: usize,
    /// There is something to save.
    has_changed: bool,
    /// A step has run since the last persistence point.
    is_past_point: bool,
}

/// A message that is published when the turn ends.
pub(crate) struct Outgoing {
    pub(crate) message: Message,
    pub(crate) port: Option<PortId>,
}

impl Turn<'_> {
    /// Says how the turn ended, or `None` if the instance still waits for what it waited for.
    pub(super) fn take(state: &mut State, actor: &mut Actor) -> Option<Flow> {
        let version = actor.version.clone();
        let orchestration =
            &version.application.orchestrations[actor.record.orchestration.as_str()];
        let mut frame = actor.snapshot.frame.take();
        let mut turn = Turn {
            has_changed: actor.record.status() == Status::Running,
            state,
            version: &version,
            orchestration,
            actor,
            outgoing: Vec::new(),
            effort: 0,
            bytes: 0,
            is_past_point: false,
        };
        let flow = turn.begin().and_then(|()| steps::run(&mut turn, &mut frame));
        turn.actor.snapshot.frame = frame;
        (turn.has_changed || !matches!(flow, Err(Halt::Wait))).then(|| {
            turn.end(&flow);
            flow
        })
    }

    fn begin(&mut self) -> Flow {
        if !self.actor.snapshot.has_begun {
            for (name, initial) in &self.orchestration.variables {
                self.assign(name, self.evaluate(initial)?)?;
            }
            self.actor.snapshot.has_begun = true;
        }
        Ok(())
    }

    fn end(&mut self, flow: &Flow) {
        match flow {
            Err(Halt::Yield) => {}
            Err(Halt::Fault(_)) => self.pass_point(),
            Ok(()) | Err(Halt::Wait) if self.is_past_point => self.pass_point(),
            Ok(()) | Err(Halt::Wait) => {}
        }
        if matches!(flow, Err(Halt::Wait)) {
            self.actor.record.effort = 0;
        }
        let chain = self.actor.record.chain.saturating_add(1);
        for Outgoing { message, port } in std::mem::take(&mut self.outgoing) {
            match port {
                Some(port) => outbound::enqueue(self.state, &Parcel { message, chain }, &port),
                None => routing::route(self.state, &Parcel { message, chain }, None),
            }
        }
        self.release_unused_keys();
    }

    fn release_unused_keys(&mut self) {
        let (instance, actor) = (self.id(), &mut *self.actor);
        let in_use = |key: Id| actor.snapshot.locals.keys.values().any(|used| *used == key);
        for claim in actor.record.claims.extract_if(.., |claim| !in_use(claim.key)) {
            keys::release(self.state, &claim, instance);
            actor.cursors.retain(|(key, _), _| *key != claim.key);
        }
    }
}

impl<'a> Turn<'a> {
    pub(crate) fn id(&self) -> InstanceId {
        self.actor.record.instance()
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

    pub(crate) fn evaluate(&self, template: &Template) -> Result<Value, Fault> {
        Ok(template.evaluate(self, self.limits())?)
    }

    pub(crate) fn test(&self, condition: &Expression) -> Result<bool, Fault> {
        Ok(condition.test(self, self.limits())?)
    }

    pub(crate) fn variables(&mut self) -> &mut Map {
        &mut self.actor.snapshot.locals.variables
    }

    pub(crate) fn assign(&mut self, name: &Name, value: Value) -> Result<(), Fault> {
        let limit = self.state.limits.state_bytes;
        let variables = self.variables();
        let others = variables.iter().filter(|(other, _)| *other != name);
        if others.map(|(_, value)| value.weight()).sum::<usize>() + value.weight() > limit {
            return Err(limit_exceeded(format!(
                "with {name}, the instance's variables would take over {limit} bytes (--max-state)"
            )));
        }
        variables.insert(name.clone(), value);
        Ok(())
    }

    /// Counts one step. The turn ends here if it has run for long enough.
    pub(crate) fn spend_step(&mut self) -> Flow {
        let limits = &self.state.limits;
        if self.actor.record.effort >= limits.steps_without_waiting {
            return Err(Halt::from(limit_exceeded(format!(
                "the instance has run {} steps without waiting (--max-steps); is a loop endless?",
                limits.steps_without_waiting
            ))));
        }
        if self.effort >= limits.steps_per_turn || self.bytes >= limits.turn_bytes {
            return Err(Halt::Yield);
        }
        self.effort += 1;
        self.actor.record.effort += 1;
        self.has_changed = true;
        Ok(())
    }

    /// Counts the work of making a document, so that a turn of large ones is no longer than others.
    pub(crate) fn spend_bytes(&mut self, bytes: usize) {
        const BYTES_PER_STEP: usize = 1024;
        self.bytes += bytes;
        self.effort += (bytes / BYTES_PER_STEP) as u64;
        self.actor.record.effort += (bytes / BYTES_PER_STEP) as u64;
    }

    /// Notes that a step has run, with nothing to tell of it.
    pub(crate) fn progress(&mut self) {
        (self.has_changed, self.is_past_point) = (true, true);
    }

    /// Notes in the history what a step has done.
    pub(crate) fn record(&mut self, kind: Kind, step: StepId, detail: impl Into<String>) {
        history::add(self.state, &mut self.actor.record, kind, Some(step), detail.into());
        self.progress();
    }

    pub(crate) fn pass_point(&mut self) {
        self.actor.record.persistence_points += 1;
        self.is_past_point = false;
    }

    pub(crate) fn send(&mut self, outgoing: Outgoing) {
        self.outgoing.push(outgoing);
        self.pass_point();
    }

    /// A timer that the instance has waited for has fired, which ends any chain of messages.
    pub(crate) fn timer_fired(&mut self, due: Millis) {
        if self.actor.record.wake_at.is_some_and(|wake_at| wake_at <= due) {
            self.actor.record.chain = 0;
        }
    }

    /// The message that started the instance, if it is for this step and has not been taken.
    pub(crate) fn activation(&self, step: StepId) -> Option<&Parcel> {
        self.actor.snapshot.activation.as_ref().filter(|it| it.step == step).map(|it| &it.parcel)
    }

    /// Takes a message out of a mailbox or, with none given, the one that started the instance.
    pub(crate) fn consume(&mut self, parcel: &Parcel, from: Option<(Id, &MessageCopy)>) {
        match from {
            Some((key, copy)) => mailbox::take(self.state, key, copy),
            None => self.actor.snapshot.activation = None,
        }
        self.actor.record.effort = 0;
        self.actor.record.chain = parcel.chain;
    }

    pub(crate) fn cursor(&mut self, key: Id, step: StepId) -> &mut Id {
        self.actor.cursors.entry((key, step)).or_default()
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
        self.actor.snapshot.locals.keys.get(correlation).copied()
    }

    /// Initializes a correlation. Its old key is released when the turn ends.
    pub(crate) fn claim(&mut self, address: &Address<'_>) {
        let (instance, actor) = (self.id(), &mut *self.actor);
        actor.snapshot.locals.keys.insert(address.correlation.name.clone(), address.id);
        if !actor.record.claims.iter().any(|claim| claim.key == address.id) {
            actor.record.claims.push(keys::claim(self.state, address, instance));
        }
        for value in &address.values {
            actor.record.add_key_value(self.state, value);
        }
    }

    /// The key, if the instance holds it and is not just in line for it.
    pub(crate) fn held(&self, key: Id) -> Option<Key> {
        Key::get(self.state, key).filter(|key| key.holder() == Some(self.id()))
    }
}

fn limit_exceeded(message: String) -> Fault {
    Fault::new("LimitExceeded", message)
}

impl Scope for Turn<'_> {
    fn variable(&self, name: &str) -> Option<Value> {
        match name {
            "settings" => Some(Value::Map(self.application().settings.clone())),
            "instance" => {
                let id = (Name::from("id"), Value::from(self.id().to_string()));
                Some(Value::Map([id].into_iter().collect()))
            }
            _ => self.actor.snapshot.locals.variables.get(name).cloned(),
        }
    }

    fn now(&self) -> Option<Timestamp> {
        Some(time::timestamp(self.state.now))
    }

    fn random(&self) -> Option<u128> {
        Some(self.state.ids.random())
    }
}
