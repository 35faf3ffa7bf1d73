//! What each kind of step holds.

use std::num::NonZeroU32;
use std::sync::Arc;

use jiff::SignedDuration;

use crate::{EditKey, Expression, Location, Name, Selector, Split, Template};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct StepId(pub u32);

/// The first of a list of steps, which [`Step::next`] chains; `None` if the list is empty.
pub type Block = Option<StepId>;

#[derive(Debug)]
pub struct Step {
    pub id: StepId,
    /// As the source spells it, except that `if` is `decide`.
    pub verb: &'static str,
    /// The step's `name`, or else its verb and subject, such as `receive Invoice`.
    pub label: Name,
    pub is_named: bool,
    /// A hash of what the source says of it, without its name and the steps inside it. It is the
    /// same only within one process.
    pub fingerprint: u64,
    /// The variables that it, or a step inside it, reads.
    pub reads: Vec<Name>,
    pub location: Location,
    pub action: Action,
    /// What follows in the same list.
    pub next: Block,
}

#[derive(Debug)]
pub enum Action {
    Receive(Receive),
    Initialize(Initialize),
    /// Both `send` and `request`.
    Send(SendStep),
    Reply(Reply),
    Construct(Construct),
    /// Assigned in order, so a value sees those before it.
    Set(Vec<Assignment>),
    /// Both `decide` and `if`.
    Decide(Decide),
    While(While),
    ForEach(ForEach),
    /// The first step of each branch: a `receive` with no `timeout`, or a `delay`.
    Listen(Vec<StepId>),
    /// The first step of each branch that has any.
    Parallel(Vec<StepId>),
    /// A duration, or a timestamp to wait for.
    Delay(Template),
    Scope(ScopeStep),
    Throw(Throw),
    Compensate(Compensate),
    Rules(Rules),
    Call(Invocation),
    Start(Invocation),
    Return(Template),
    Suspend(Template),
    Terminate(Template),
    Log(Template),
}

#[derive(Debug)]
pub struct Receive {
    pub selector: Selector,
    pub variable: Option<Name>,
    /// It starts an instance: it is the first step, or begins a branch of that.
    pub activates: bool,
    /// It begins a branch of an activating `parallel`, so it may also wait in a running instance.
    pub is_in_convoy: bool,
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

    /// Whether a running instance can wait at it.
    pub fn can_wait(&self) -> bool {
        !self.activates || self.is_in_convoy
    }
}

#[derive(Debug)]
pub struct Initialize {
    pub correlation: Name,
    pub properties: Vec<(Name, Template)>,
}

#[derive(Clone, Debug)]
pub struct SendStep {
    pub message: Expression,
    /// The name of a send port.
    pub port: Option<Template>,
    pub initialize: Vec<Name>,
    pub awaits: Awaits,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Awaits {
    Nothing,
    Delivery,
    /// With the variable that gets it.
    Response(Option<Name>),
}

#[derive(Debug)]
pub struct Reply {
    pub message: Expression,
    pub to: Expression,
    pub status: Option<Template>,
    pub headers: Vec<(Name, Template)>,
}

#[derive(Clone, Debug, Default)]
pub struct Construct {
    /// Each type that it makes, with the variable that gets it. Only a `map` makes several.
    pub outputs: Vec<(Name, Name)>,
    /// The first one's properties are copied, and its body too unless there is a `body` or a `map`.
    /// Several are otherwise assembled into a batch.
    pub from: Vec<Expression>,
    pub body: Option<Template>,
    pub map: Option<Name>,
    /// Values for the parameters of a stylesheet or a worker, which override the map's own.
    pub with: Vec<(Name, Template)>,
    /// The request that it makes, if a worker does its map.
    pub worker: Option<SendStep>,
    /// It makes a list of messages, one of each item of its source.
    pub split: Option<Arc<Split>>,
    pub edit: Vec<(EditKey, Template)>,
    pub properties: Vec<(Name, Template)>,
}

impl Construct {
    /// `None` unless it puts one message in that variable.
    pub fn type_of(&self, variable: &str) -> Option<&Name> {
        let output = self.outputs.iter().find(|it| *it.1 == *variable);
        output.filter(|_| self.split.is_none()).map(|it| &it.0)
    }
}

#[derive(Clone, Debug)]
pub struct Assignment {
    pub variable: Name,
    pub part: Assigned,
    pub value: Template,
}

/// What an assignment replaces.
#[derive(Clone, Debug)]
pub enum Assigned {
    Variable,
    /// Of the message in the variable.
    Property(Name),
    /// Those of that message that the value, a map, has.
    Properties,
}

#[derive(Clone, Debug)]
pub struct Decide {
    pub branches: Vec<(Expression, Block)>,
    pub otherwise: Block,
}

#[derive(Debug)]
pub struct While {
    pub condition: Expression,
    pub steps: Block,
}

#[derive(Debug)]
pub struct ForEach {
    pub items: Template,
    pub variable: Option<Name>,
    pub concurrency: NonZeroU32,
    pub steps: Block,
}

#[derive(Debug)]
pub struct ScopeStep {
    pub kind: ScopeKind,
    /// Its own, which each run of its steps starts afresh.
    pub variables: Vec<(Name, Template)>,
    pub steps: Block,
    pub handlers: Vec<Handler>,
    pub compensation: Option<Compensation>,
    /// A duration or a timestamp, for each run of its steps.
    pub timeout: Option<Template>,
    pub retry: Option<ScopeRetry>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::EnumString)]
#[strum(serialize_all = "snake_case")]
pub enum ScopeKind {
    None,
    Atomic,
    LongRunning,
}

#[derive(Debug)]
pub struct Handler {
    /// The types of fault that it catches, or all if this is empty.
    pub faults: Vec<Name>,
    pub variable: Option<Name>,
    pub steps: Block,
}

#[derive(Debug)]
pub struct Compensation {
    pub steps: Block,
    /// The variables that its steps read, which are all that a completed scope has to keep.
    pub reads: Vec<Name>,
}

#[derive(Debug)]
pub struct ScopeRetry {
    pub count: u32,
    pub interval: SignedDuration,
    pub on: Vec<Name>,
}

#[derive(Debug)]
pub struct Throw {
    /// A fault's type, or a fault that was caught.
    pub fault: Template,
    pub message: Option<Template>,
    pub data: Option<Template>,
    pub delay_for: Option<Template>,
}

#[derive(Debug)]
pub enum Compensate {
    /// Every scope that has completed inside the one whose `catch` or `compensation` this is in.
    All,
    /// Those of them that have this name.
    Inner(Name),
    /// Those of this name that completed before that scope began.
    Earlier(Name),
}

#[derive(Clone, Debug)]
pub struct Rules {
    pub application: Name,
    pub policy: Name,
    pub facts: Vec<(Name, Template)>,
    pub variable: Option<Name>,
    pub version: Option<Template>,
}

#[derive(Debug)]
pub struct Invocation {
    /// `None` for the step's own.
    pub application: Option<Name>,
    pub orchestration: Name,
    pub arguments: Vec<(Name, Template)>,
    /// Gets what a called orchestration returns, or a started instance's id.
    pub variable: Option<Name>,
}

impl Action {
    /// The variables that it gives a value, apart from those of a `for_each` and a `catch`.
    pub fn assigned(&self) -> Vec<&Name> {
        match self {
            Self::Receive(Receive { variable, .. })
            | Self::Send(SendStep { awaits: Awaits::Response(variable), .. })
            | Self::Rules(Rules { variable, .. })
            | Self::Call(Invocation { variable, .. })
            | Self::Start(Invocation { variable, .. }) => variable.iter().collect(),
            Self::Construct(it) => it.outputs.iter().map(|(_, variable)| variable).collect(),
            Self::Set(all) => all.iter().map(|it| &it.variable).collect(),
            _ => Vec::new(),
        }
    }

    /// What it sends, if anything.
    pub fn sending(&self) -> Option<&SendStep> {
        match self {
            Self::Send(it) => Some(it),
            Self::Construct(it) => it.worker.as_ref(),
            _ => None,
        }
    }

    /// The orchestration that it runs inside its own instance.
    pub fn callee(&self) -> Option<&Name> {
        match self {
            Self::Call(Invocation { application: None, orchestration, .. }) => Some(orchestration),
            _ => None,
        }
    }

    /// The correlations that it initializes.
    pub fn initialized(&self) -> &[Name] {
        match self {
            Self::Receive(Receive { initialize, .. }) | Self::Send(SendStep { initialize, .. }) => {
                initialize
            }
            Self::Initialize(it) => std::slice::from_ref(&it.correlation),
            _ => &[],
        }
    }

    /// Whether it can wait by itself, whatever the steps inside it or a callee do.
    pub fn can_wait(&self) -> bool {
        match self {
            Self::Receive(_) | Self::Initialize(_) | Self::Delay(_) | Self::Suspend(_) => true,
            // A compensation may wait, so `compensate` may too, as may a long-running scope that a
            // fault unwinds.
            Self::Compensate(_) => true,
            Self::Call(it) => it.application.is_some(),
            Self::Construct(it) => it.worker.is_some(),
            Self::Scope(it) => it.retry.is_some() || it.kind == ScopeKind::LongRunning,
            Self::Send(it) => it.awaits != Awaits::Nothing || !it.initialize.is_empty(),
            _ => false,
        }
    }
}
