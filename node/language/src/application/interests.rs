//! An application's subscriptions in words, for `fermata explain` and the console.

use super::{Application, Orchestration, ReceivePort, Selector, SendPort, Step};
use crate::{Bindings, Expression, Limits, Name};

/// A subscription.
pub struct Interest<'a> {
    pub subscriber: Subscriber<'a>,
    pub selector: &'a Selector,
    /// What becomes of a message, such as `starts an instance`.
    pub effect: String,
}

pub enum Subscriber<'a> {
    Step(&'a Orchestration, &'a Step),
    Port(&'a SendPort),
}

impl Application {
    pub fn interests(&self) -> impl Iterator<Item = Interest<'_>> {
        let steps = self.orchestrations.values().flat_map(|orchestration| {
            orchestration.receives().map(move |(step, receive)| {
                let by = |name: &Name| orchestration.correlations[name].by.join(", ");
                let effect = match receive.mailbox().map(|name| format!("{name} ({})", by(name))) {
                    Some(key) if receive.activates => {
                        format!("starts an instance, or joins the mailbox of {key}")
                    }
                    Some(key) => format!("joins the mailbox of {key}"),
                    None => "starts an instance".into(),
                };
                let subscriber = Subscriber::Step(orchestration, &orchestration[step]);
                Interest { subscriber, selector: &receive.selector, effect }
            })
        });
        let ports = self.send_ports.values().filter_map(|port| {
            let effect = format!("is sent by {}", port.primary.endpoint.transport);
            let selector = port.subscription.as_ref()?;
            Some(Interest { subscriber: Subscriber::Port(port), selector, effect })
        });
        steps.chain(ports)
    }

    /// `Order by port orders where message.body.total > 100`
    pub fn wanted(&self, selector: &Selector) -> String {
        let types = selector.types.iter().map(|pattern| {
            match (pattern.application.as_ref() == Some(&self.name), &pattern.name) {
                (true, Some(name)) => name.to_string(),
                (true, None) => "any message".into(),
                (false, _) => pattern.to_string(),
            }
        });
        let port = selector.port.as_ref().map(|port| format!(" by port {port}"));
        let filter = selector.filter.as_ref().map(|filter| format!(" where {}", filter.source()));
        types.collect::<Vec<_>>().join(" or ")
            + &port.unwrap_or_default()
            + &filter.unwrap_or_default()
    }

    /// Whether a port publishes a type that a selector may take, as far as the type alone tells.
    pub fn feeds(&self, port: &ReceivePort, selector: &Selector) -> bool {
        port.types.iter().any(|name| self.feeds_with(port, name, selector))
    }

    /// The same, for what arrives there as one type.
    pub(super) fn feeds_with(
        &self,
        port: &ReceivePort,
        arrived: &Name,
        selector: &Selector,
    ) -> bool {
        let mut names = match &port.split {
            Some(split) => {
                split.item_types.iter().map(|it| self.type_after(&split.item_maps, it)).collect()
            }
            None => vec![self.type_after(&port.maps, arrived)],
        };
        let clauses = selector.filter.iter().flat_map(Expression::conjuncts);
        let named = clauses.filter_map(|it| it.comparison()).find_map(|(left, operator, right)| {
            let constant = || right.evaluate(&Bindings(&[]), &Limits::default()).ok();
            ((left.source(), operator) == ("message.type", "==")).then(constant)??.to_text().ok()
        });
        names.retain(|name| named.as_ref().is_none_or(|it| it == *name));
        selector.port.as_ref().is_none_or(|it| *it == port.name)
            && names.iter().any(|name| selector.takes_type(&self.name, name))
    }
}
