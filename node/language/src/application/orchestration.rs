//! Orchestrations as flat tables of steps.
//!
//! Invariant: a [`StepId`] is a step's place in the order of the source, so compiling the same
//! source always gives the same ids. Stored instances point at them.

use std::ops::Index;

use indexmap::IndexMap;
use jiff::SignedDuration;

use crate::{EditPath, Expression, Location, Name, Selector, Template};

#[derive(Debug)]
pub struct Orchestration {
    pub name: Name,
    /// Initial values, evaluated in order when an instance starts.
    pub variables: Vec<(Name, Template)>,
    pub correlations: IndexMap<Name, Correlation>,
    /// Every step at any depth, a `listen`'s branches included. The first step is `steps[0]`.
    pub steps: Vec<Step>,
}

impl Index<StepId> for Orchestration {
    type Output = Step;

    fn index(&self, id: StepId) -> &Step {
        &self.steps[id.0 as usize]
    }
}

impl Orchestration {
    /// Every `receive`, in the order of the source.
    pub fn receives(&self) -> impl Iterator<Item = (StepId, &Receive)> {
        self.steps.iter().filter_map(|step| match &step.action {
            Action::Receive(receive) => Some((step.id, receive)),
            _ => None,
        })
    }
}

#[derive(Debug)]
pub struct Correlation {
    pub name: Name,
    /// The properties whose values make a key.
    pub by: Vec<Name>,
    /// How long a message waits under a key that has no holder.
    pub hold: SignedDuration,
    pub unclaimed: Unclaimed,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unclaimed {
    Suspend,
    Discard,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct StepId(pub u32);

/// The first of a list of steps, which [`Step::next`] chains; `None` if the list is empty.
pub type Block = Option<StepId>;

#[derive(Debug)]
pub struct Step {
    pub id: StepId,
    /// The step's `name`, or else its verb and subject, such as `receive Invoice`.
    pub label: Name,
    pub location: Location,
    pub action: Action,
    /// What follows in the same list.
    pub next: Block,
}

#[derive(Debug)]
pub enum Action {
    Receive(Receive),
    Send(SendStep),
    Construct(Construct),
    /// Assigned in order, so a value sees those before it.
    Set(Vec<(Name, Template)>),
    /// Both `decide` and `if`.
    Decide(Decide),
    While(While),
    /// The first step of each branch: a `receive` with no `timeout`, or a `delay`.
    Listen(Vec<StepId>),
    /// A duration, or a timestamp to wait for.
    Delay(Template),
    Log(Template),
}

#[derive(Debug)]
pub struct Receive {
    pub selector: Selector,
    pub variable: Option<Name>,
    /// It starts an instance: it is the first step, or a branch of a `listen` that is.
    pub activates: bool,
    pub initialize: Vec<Name>,
    /// Empty if and only if the step activates.
    pub follow: Vec<Name>,
    pub timeout: Option<Template>,
}

impl Receive {
    /// The correlation whose mailbox this step takes from.
    pub fn mailbox(&self) -> Option<&Name> {
        self.follow.first().or(self.initialize.first())
    }
}

#[derive(Debug)]
pub struct SendStep {
    pub message: Expression,
    /// The name of a send port.
    pub port: Option<Template>,
    pub initialize: Vec<Name>,
}

#[derive(Debug)]
pub struct Construct {
    pub type_name: Name,
    pub variable: Name,
    /// A message whose properties are copied, and its body too unless `body` is given.
    pub from: Option<Expression>,
    pub body: Option<Template>,
    pub edit: Vec<(EditPath, Template)>,
    pub properties: Vec<(Name, Template)>,
}

#[derive(Debug)]
pub struct Decide {
    pub branches: Vec<(Expression, Block)>,
    pub otherwise: Block,
}

#[derive(Debug)]
pub struct While {
    pub condition: Expression,
    pub steps: Block,
}
