//! The subscriptions of the deployed versions, indexed so that routing costs what matches.
//!
//! The index goes by type, then by the values of a filter's equality clauses. It only narrows:
//! [`selects`] has the last word on each candidate.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use fermata_language::{
    Action, Bindings, Decimal, DecimalMark, Expression, Limits, Message, Orchestration, Receive,
    Selector, SendPort, StepId, TypePattern, Value,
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

impl Subscription {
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
    pub(crate) fn has_subscriber_of(&self, other: &Self) -> bool {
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

#[derive(Default)]
pub(crate) struct Subscriptions {
    all: Vec<Subscription>,
    /// For each type, a group for each set of things that filters compare with constants.
    by_type: HashMap<TypePattern, BTreeMap<Vec<String>, Group>>,
}

struct Group {
    /// What is read from a message, such as `message.properties.Region`.
    probes: Vec<Expression>,
    /// Places in `all`, by the constants that the probes must equal.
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
            .filter_map(|(probe, constant)| Some((probe, index_key(&constant)?)))
            .collect();
        equalities.sort_by(|a, b| a.0.source().cmp(b.0.source()));
        let (probes, values): (Vec<_>, Vec<_>) = equalities.into_iter().unzip();
        for pattern in &selector.types {
            let sources = probes.iter().map(|probe| probe.source().to_owned()).collect();
            let group = (self.by_type.entry(pattern.clone()).or_default().entry(sources))
                .or_insert_with(|| Group { probes: probes.clone(), by_values: HashMap::new() });
            group.by_values.entry(values.clone()).or_default().push(self.all.len());
        }
        self.all.push(subscription);
    }

    pub(crate) fn all(&self) -> &[Subscription] {
        &self.all
    }

    /// The subscriptions that want a message, in the order of their definitions.
    pub(crate) fn matching(&self, message: &Message, limits: &Limits) -> Vec<&Subscription> {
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
        let candidates = candidates.into_iter().map(|index| &self.all[index]);
        candidates.filter(|it| selects(it.selector(), &it.version, message, limits)).collect()
    }
}

impl Group {
    fn candidates(&self, scope: &Bindings<'_>, limits: &Limits, found: &mut Vec<usize>) {
        let read = |probe: &Expression| Ok(index_key(&probe.evaluate(scope, limits)?.single()?));
        let values: Result<Option<Vec<_>>, fermata_language::EvalError> =
            self.probes.iter().map(read).collect();
        match values {
            Ok(Some(values)) => found.extend(self.by_values.get(&values).into_iter().flatten()),
            Ok(None) => found.extend(self.by_values.values().flatten()),
            // A clause that cannot be evaluated does not hold.
            Err(_) => {}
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

/// The same for any two values that may be equal, given that XML text converts beside a number.
/// `None` for a value that has to be compared the slow way.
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

pub(super) fn came_by(port: &str, message: &Message) -> bool {
    let property = message.properties().get("Port");
    matches!(property, Some(Value::String(name) | Value::Text(name, _)) if **name == *port)
}

/// Whether a message passes every part of a selector. A filter that fails does not hold.
pub(crate) fn selects(
    selector: &Selector,
    version: &Version,
    message: &Message,
    limits: &Limits,
) -> bool {
    selector.takes_type(message.application(), message.type_name())
        && selector.port.as_ref().is_none_or(|port| came_by(port, message))
        && selector.filter.as_ref().is_none_or(|filter| {
            filter
                .test(&Bindings(&version.application.message_variables(message)), limits)
                .unwrap_or(false)
        })
}
