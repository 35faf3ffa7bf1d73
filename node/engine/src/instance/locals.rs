//! The variables and keys of an instance, a call, an iteration or a scope, and how a name is looked
//! up.
//!
//! While a step runs, the locals of the frames around it form a stack, outermost first.

use fermata_language::{List, Map, Message, Name, NodeItems, Nodes, StepId, Value};

use crate::InstanceId;
use crate::model::Id;
use crate::model::records::Caller;
use crate::model::records::Header;
use crate::model::records::locals::{Key, Owner};

pub(crate) struct Locals {
    pub(crate) owner: Owner,
    /// A scope has those that it declares. An atomic one also has what it assigns, which hides the
    /// outer variables until it commits.
    pub(crate) variables: Map,
    /// The key that each correlation has been initialized with.
    pub(crate) keys: Vec<Key>,
    /// The scopes that have completed here and can be compensated, oldest first. As values, they
    /// are stored like any list that grows.
    pub(crate) completed: List,
    /// The sends, replies and starts that an atomic scope holds back until it commits.
    pub(crate) held: Vec<Outgoing>,
}

impl Locals {
    pub(crate) fn new(owner: Owner, variables: Map) -> Self {
        Self { owner, variables, keys: Vec::new(), completed: List::default(), held: Vec::new() }
    }

    /// `orchestration` is the first step of the orchestration that has the correlation.
    pub(crate) fn set_key(&mut self, orchestration: StepId, correlation: &str, id: Id) {
        self.keys.retain(|it| it.orchestration != orchestration.0 || it.correlation != correlation);
        self.keys.push(Key { orchestration: orchestration.0, correlation: correlation.into(), id });
    }

    /// Roughly how many bytes these locals take to store.
    pub(crate) fn weight(&self) -> usize {
        Value::Map(self.variables.clone())
            .weight()
            .saturating_add(Value::List(self.completed.clone()).weight())
    }
}

impl Owner {
    /// Whether a variable that no layer has yet is made in this one.
    fn takes_new_variables(self) -> bool {
        self.has_keys() || self == Self::Atomic
    }

    pub(crate) fn has_keys(self) -> bool {
        self.is_closed() || self == Self::Iteration
    }

    /// Whether a `compensate` step inside this layer refers to the layer's completed scopes.
    pub(crate) fn is_handling(self) -> bool {
        matches!(self, Self::Handler | Self::LongRunningHandler | Self::Compensation)
    }

    /// Whether this layer hides all variables outside it.
    fn is_closed(self) -> bool {
        matches!(self, Self::Orchestration | Self::Compensation)
    }
}

#[derive(Default)]
#[expect(clippy::vec_box, reason = "the boxes move to and from their frames")]
pub(crate) struct Stack(pub(crate) Vec<Box<Locals>>);

impl Stack {
    pub(crate) fn top(&mut self) -> &mut Locals {
        self.0.last_mut().expect("an instance has locals")
    }

    /// The layers whose variables can be seen, innermost first.
    fn visible(&self) -> impl Iterator<Item = (usize, &Locals)> {
        let closed = self.0.iter().rposition(|layer| layer.owner.is_closed()).unwrap_or(0);
        self.0.iter().map(|layer| &**layer).enumerate().skip(closed).rev()
    }

    pub(crate) fn get(&self, name: &str) -> Option<&Value> {
        self.visible().find_map(|(_, layer)| layer.variables.get(name))
    }

    /// A copy from which the same variables can be read.
    pub(crate) fn variables_alone(&self) -> Self {
        Self(self.0.iter().map(|it| Locals::new(it.owner, it.variables.clone()).into()).collect())
    }

    /// The size of the largest variable that can be seen, or of its document.
    pub(crate) fn largest(&self) -> usize {
        let size = |value: &Value| match value {
            Value::Message(message) => message.body().size(),
            Value::Nodes(Nodes { items: NodeItems::Elements { body, .. }, .. }) => body.size(),
            other => other.weight(),
        };
        let values = self.visible().flat_map(|(_, layer)| layer.variables.iter());
        values.map(|(_, value)| size(value)).max().unwrap_or(0)
    }

    /// What a name stands for in an expression of this instance.
    pub(crate) fn resolve(&self, name: &str, settings: &Map, id: InstanceId) -> Option<Value> {
        match name {
            "settings" => Some(settings.clone().into()),
            "instance" => Some(Map::from_iter([("id".into(), id.to_string().into())]).into()),
            _ => self.get(name).cloned(),
        }
    }

    /// Assigns a variable in the layer that has it, or in the atomic scope inside that layer. A new
    /// variable goes in the innermost layer. Returns the layer's index and the old value, for
    /// [`Self::restore`].
    pub(crate) fn set(&mut self, name: &Name, value: Value) -> (usize, Option<Value>) {
        let innermost = self
            .visible()
            .find(|(_, layer)| layer.owner.takes_new_variables())
            .map_or(0, |(index, _)| index);
        let holder = self.visible().find(|(_, layer)| layer.variables.get(name).is_some());
        let atomic = self.visible().find(|(_, layer)| layer.owner == Owner::Atomic);
        let index = holder.map_or(innermost, |(index, _)| index.max(atomic.map_or(0, |it| it.0)));
        (index, self.0[index].variables.insert(name.clone(), value))
    }

    pub(crate) fn restore(&mut self, name: &Name, (index, before): (usize, Option<Value>)) {
        let variables = &mut self.0[index].variables;
        match before {
            Some(value) => variables.insert(name.clone(), value),
            None => variables.remove(name),
        };
    }

    pub(crate) fn weight(&self) -> usize {
        self.0.iter().map(|layer| layer.weight()).fold(0, usize::saturating_add)
    }

    pub(crate) fn key(&self, orchestration: StepId, correlation: &str) -> Option<Id> {
        let mut keys = self.0.iter().rev().flat_map(|layer| &layer.keys);
        keys.find(|key| key.orchestration == orchestration.0 && key.correlation == correlation)
            .map(|key| key.id)
    }

    pub(crate) fn set_key(&mut self, orchestration: StepId, correlation: &str, id: Id) {
        let layer = self.0.iter_mut().rfind(|layer| layer.owner.has_keys());
        layer.expect("an instance has locals").set_key(orchestration, correlation, id);
    }

    /// Adds completed scopes to the innermost layer.
    pub(crate) fn keep_completed(&mut self, completed: &List) {
        let top = self.top();
        top.completed = top.completed.concat(completed);
    }

    pub(crate) fn atomic(&mut self) -> Option<&mut Locals> {
        self.0.iter_mut().rfind(|layer| layer.owner == Owner::Atomic).map(|layer| &mut **layer)
    }
}

/// A send, reply or start, which an atomic scope can hold back until it commits.
pub(crate) enum Outgoing {
    Send {
        message: Message,
        port: Option<Name>,
    },
    Reply {
        message: Message,
        caller: Caller,
        status: u16,
        headers: Vec<Header>,
    },
    Start {
        instance: InstanceId,
        /// `None` for the instance's own.
        application: Option<Name>,
        orchestration: Name,
        arguments: Map,
    },
}

impl Outgoing {
    /// The message, or the map of arguments.
    pub(super) fn subject(&self) -> Value {
        match self {
            Self::Send { message, .. } | Self::Reply { message, .. } => message.clone().into(),
            Self::Start { arguments, .. } => arguments.clone().into(),
        }
    }
}
