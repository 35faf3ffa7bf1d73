//! The subscriptions of the deployed versions, indexed so that routing costs what matches.
//!
//! The index goes by type, then by the values of a filter's equality clauses. It only finds
//! candidates, and [`selects`] tests each of them.

use std::collections::{BTreeMap, HashMap};
use std::fmt;
use std::sync::Arc;

use fermata_language::{
    Action, Bindings, Decimal, DecimalMark, EvalError, Expression, Limits, Message, Name,
    Orchestration, Order, Receive, Selector, SendPort, StepId, TypePattern, Value,
};

use crate::{PortId, Version};

pub(crate) struct Subscription {
    pub(crate) version: Arc<Version>,
    /// Only the newest version starts instances.
    pub(crate) is_newest: bool,
    target: Target,
}

#[derive(Clone, Copy)]
enum Target {
    Receive { orchestration: usize, step: StepId },
    Port(usize),
}

pub(crate) enum Subscriber<'a> {
    Receive(&'a Orchestration, StepId, &'a Receive),
    Port(&'a SendPort),
}

/// A port or an orchestration. It gets one copy of a message, however many of its subscriptions
/// match.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum SubscriberId {
    Port(PortId),
    Orchestration { application: Name, name: Name },
}

impl fmt::Display for SubscriberId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Port(port) => write!(f, "port {port}"),
            Self::Orchestration { application, name } => write!(f, "{application}/{name}"),
        }
    }
}

impl fmt::Display for Subscription {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.subscriber_id().fmt(f)?;
        match self.subscriber() {
            Subscriber::Receive(it, step, _) => write!(f, " ({})", it[step].location),
            Subscriber::Port(_) => Ok(()),
        }
    }
}

impl Subscription {
    pub(crate) fn subscriber_id(&self) -> SubscriberId {
        let application = self.version.application.name.clone();
        match self.subscriber() {
            Subscriber::Port(it) => SubscriberId::Port(PortId::new(application, it.name.clone())),
            Subscriber::Receive(it, ..) => {
                SubscriberId::Orchestration { application, name: it.name.clone() }
            }
        }
    }

    pub(crate) fn is_ordered(&self) -> bool {
        matches!(self.subscriber(), Subscriber::Port(it) if !matches!(it.order, Order::Unordered))
    }

    fn activates(&self) -> bool {
        self.is_newest && matches!(self.subscriber(), Subscriber::Receive(.., it) if it.activates)
    }

    pub(crate) fn subscriber(&self) -> Subscriber<'_> {
        let application = &self.version.application;
        match self.target {
            Target::Port(port) => Subscriber::Port(&application.send_ports[port]),
            Target::Receive { orchestration, step } => {
                let orchestration = &application.orchestrations[orchestration];
                let Action::Receive(receive) = &orchestration[step].action else {
                    unreachable!("only a receive subscribes")
                };
                Subscriber::Receive(orchestration, step, receive)
            }
        }
    }

    pub(crate) fn port(&self) -> Option<PortId> {
        let Subscriber::Port(port) = self.subscriber() else { return None };
        Some(PortId::new(self.version.application.name.clone(), port.name.clone()))
    }

    /// Whether both are steps of one orchestration, in whatever version.
    pub(crate) fn is_same_orchestration(&self, other: &Self) -> bool {
        self.version.application.name == other.version.application.name
            && matches!(
                (self.subscriber(), other.subscriber()),
                (Subscriber::Receive(own, ..), Subscriber::Receive(its, ..)) if own.name == its.name
            )
    }

    pub(crate) fn can_reply(&self) -> bool {
        match self.subscriber() {
            Subscriber::Receive(orchestration, ..) => orchestration.replies,
            Subscriber::Port(port) => !port.reply.is_empty(),
        }
    }

    pub(crate) fn selector(&self) -> &Selector {
        match self.subscriber() {
            Subscriber::Receive(_, _, receive) => &receive.selector,
            Subscriber::Port(port) => port.subscription.as_ref().expect("the port has a filter"),
        }
    }
}

/// No subscriber is in both lists. Each is in the order of the definitions.
pub(crate) struct Matches<'a> {
    pub(crate) matching: Vec<&'a Subscription>,
    /// For each subscriber whose filter could not be evaluated, the first such subscription.
    pub(crate) failed: Vec<(&'a Subscription, EvalError)>,
}

#[derive(Default)]
pub(crate) struct Subscriptions {
    all: Vec<Subscription>,
    /// For each type, the subscriptions, grouped by the expressions that their filters compare with
    /// constants.
    by_type: HashMap<TypePattern, BTreeMap<Vec<(String, bool)>, Group>>,
}

struct Group {
    /// What is read from a message, such as `message.properties.Region`, and whether it is
    /// compared with numbers.
    probes: Vec<(Expression, bool)>,
    /// Indexes into `all`, by the constants that the probes must equal.
    by_values: HashMap<Vec<String>, Vec<usize>>,
}

impl Subscriptions {
    /// Takes each version in use, with whether it is the newest of its application.
    pub(crate) fn new<'a>(
        versions: impl Iterator<Item = (&'a Arc<Version>, bool)>,
        limits: &Limits,
    ) -> Self {
        let mut index = Self::default();
        let port = Expression::parse("message.properties.Port", limits).expect("it is valid");
        for (version, is_newest) in versions {
            for target in targets(version, is_newest) {
                let subscription = Subscription { version: version.clone(), is_newest, target };
                index.add(subscription, &port, limits);
            }
        }
        index
    }

    fn add(&mut self, subscription: Subscription, port: &Expression, limits: &Limits) {
        let selector = subscription.selector();
        let clauses = selector.filter.iter().flat_map(Expression::conjuncts);
        let mut equalities: Vec<_> = clauses
            .filter_map(|clause| equality(&clause, &subscription.version, limits))
            .chain(selector.port.iter().map(|name| (port.clone(), Value::from(&**name))))
            .filter_map(|(probe, constant)| {
                Some(((probe, constant.is_number()), index_key(&constant)?))
            })
            .collect();
        equalities.sort_by(|((a, _), _), ((b, _), _)| a.source().cmp(b.source()));
        let (probes, values): (Vec<_>, Vec<_>) = equalities.into_iter().unzip();
        for pattern in &selector.types {
            let sources = probes
                .iter()
                .map(|(probe, is_number)| (probe.source().to_owned(), *is_number))
                .collect();
            let group = (self.by_type.entry(pattern.clone()).or_default().entry(sources))
                .or_insert_with(|| Group { probes: probes.clone(), by_values: HashMap::new() });
            group.by_values.entry(values.clone()).or_default().push(self.all.len());
        }
        self.all.push(subscription);
    }

    pub(crate) fn all(&self) -> &[Subscription] {
        &self.all
    }

    /// The subscriptions that match a message, and those whose filter fails on it.
    pub(crate) fn matching(&self, message: &Message, limits: &Limits) -> Matches<'_> {
        let bindings = [("message", Value::Message(message.clone()))];
        let mut candidates = Vec::new();
        for application in [Some(message.application()), None] {
            for name in [Some(message.type_name()), None] {
                let pattern =
                    TypePattern { application: application.cloned(), name: name.cloned() };
                for group in self.by_type.get(&pattern).into_iter().flat_map(BTreeMap::values) {
                    group.candidates(&Bindings(&bindings), limits, &mut candidates);
                }
            }
        }
        candidates.sort_unstable();
        candidates.dedup();
        let mut matches = Matches { matching: Vec::new(), failed: Vec::new() };
        for it in candidates.into_iter().map(|index| &self.all[index]) {
            match selects(it.selector(), &it.version, message, limits) {
                Ok(true) => matches.matching.push(it),
                Ok(false) => {}
                Err(error) => matches.failed.push((it, error)),
            }
        }
        matches.resolve_conflicts();
        matches
    }
}

impl Matches<'_> {
    /// Resolves an orchestration in which one step matches and another step's filter fails. If the
    /// failed step could start an instance, the message must start none. Otherwise the message goes
    /// to the mailbox, where the filter is tested again if an instance reaches that step.
    fn resolve_conflicts(&mut self) {
        for (failed, error) in std::mem::take(&mut self.failed) {
            let is_same = |other: &Subscription| other.is_same_orchestration(failed);
            if failed.activates() {
                self.matching.retain(|it| !is_same(it));
            }
            if !self.matching.iter().chain(self.failed.iter().map(|it| &it.0)).any(|it| is_same(it))
            {
                self.failed.push((failed, error));
            }
        }
    }
}

impl Group {
    /// Adds the subscriptions that may match, or whose filter may fail.
    fn candidates(&self, scope: &Bindings<'_>, limits: &Limits, found: &mut Vec<usize>) {
        let mut keys = Vec::with_capacity(self.probes.len());
        for (probe, is_number) in &self.probes {
            match probe.evaluate(scope, limits).and_then(|value| value.single()) {
                Err(error) if error.is_no_match() => return,
                Err(_) => {}
                // A document's text that is compared with a number has to be read as one.
                Ok(Value::Text(text, _)) if *is_number && text.parse::<Decimal>().is_err() => {}
                Ok(value) => keys.extend(index_key(&value)),
            }
        }
        if keys.len() == self.probes.len() {
            found.extend(self.by_values.get(&keys).into_iter().flatten());
        } else {
            found.extend(self.by_values.values().flatten());
        }
    }
}

/// Only the newest version starts instances and has ports. Older ones serve their instances.
fn targets(version: &Version, is_newest: bool) -> impl Iterator<Item = Target> {
    let application = &version.application;
    let receives = application.orchestrations.values().enumerate().flat_map(move |(index, it)| {
        let live = it.receives().filter(move |(_, receive)| is_newest || receive.can_wait());
        live.map(move |(step, _)| Target::Receive { orchestration: index, step })
    });
    let ports = application.send_ports.values().enumerate();
    let ports = ports.filter(move |(_, port)| is_newest && port.subscription.is_some());
    receives.chain(ports.map(|(index, _)| Target::Port(index)))
}

/// Splits `something of the message == a constant` into its two sides.
fn equality(
    clause: &Expression,
    version: &Version,
    limits: &Limits,
) -> Option<(Expression, Value)> {
    let (left, "==", right) = clause.comparison()? else { return None };
    let reads_only = |it: &Expression, name| it.reads().iter().all(|read| &*read.variable == name);
    let (probe, constant) =
        if reads_only(&right, "settings") { (left, right) } else { (right, left) };
    let settings = [("settings", Value::Map(version.application.settings.clone()))];
    let constant = constant.evaluate(&Bindings(&settings), limits).ok()?;
    reads_only(&probe, "message").then_some((probe, constant))
}

/// A key that is the same for any two values that may be equal, given that XML text is converted
/// when it is compared with a number. `None` for a value that cannot be indexed.
fn index_key(value: &Value) -> Option<String> {
    const INDEXED_BYTES_MAX: usize = 256;
    match value {
        _ if value.is_number() => Some(value.to_decimal().ok()?.normalized()),
        Value::String(text) | Value::Text(text, DecimalMark::Point)
            if text.len() <= INDEXED_BYTES_MAX =>
        {
            let text = text.trim();
            Some(text.parse::<Decimal>().map_or_else(|_| text.into(), |it| it.normalized()))
        }
        _ => None,
    }
}

pub(crate) fn came_by(port: &str, message: &Message) -> bool {
    let property = message.properties().get("Port");
    matches!(property, Some(Value::String(name) | Value::Text(name, _)) if **name == *port)
}

/// Whether a message passes every part of a selector. A filter that reads something absent does
/// not hold, and any other fault is an error.
pub(crate) fn selects(
    selector: &Selector,
    version: &Version,
    message: &Message,
    limits: &Limits,
) -> Result<bool, EvalError> {
    let is_wanted = selector.takes_type(message.application(), message.type_name())
        && selector.port.as_ref().is_none_or(|port| came_by(port, message));
    let Some(filter) = selector.filter.as_ref().filter(|_| is_wanted) else { return Ok(is_wanted) };
    match filter.test(&Bindings(&version.application.message_variables(message)), limits) {
        Err(error) if error.is_no_match() => Ok(false),
        outcome => outcome,
    }
}
