//! The changes in a new version that would break an older version's unfinished work.

use indexmap::IndexSet;

use super::{Action, Application, Awaits, Orchestration, Order, Receive, SendPort};
use crate::{Name, Template};

impl Application {
    /// Whether `next` would leave some work of this version unable to finish, if there were such
    /// work.
    pub fn is_broken_by(&self, next: &Application) -> bool {
        let breaks = |it: &Orchestration| {
            let mut correlations = it.correlations.keys();
            !self.breaks_instances(&it.name, next).is_empty()
                || correlations.any(|name| self.breaks_mailboxes(&it.name, name, next).is_some())
        };
        self.orchestrations.values().any(breaks)
            || self.send_ports.keys().any(|port| self.breaks_queue(port, next).is_some())
    }

    /// Why instances of one of its orchestrations could not finish once `next` is the newest.
    pub fn breaks_instances(&self, orchestration: &str, next: &Application) -> IndexSet<String> {
        let mut objections = IndexSet::new();
        for orchestration in self.with_callees(orchestration) {
            for step in &orchestration.steps {
                match &step.action {
                    action if let Some(send) = action.sending() => {
                        let Some(Template::Constant(port)) = &send.port else { continue };
                        let port = &self.send_ports[&port.to_text().unwrap_or_default()];
                        let reads_reply = matches!(send.awaits, Awaits::Response(Some(_)));
                        objections.extend(port_change(port, next, reads_reply));
                    }
                    Action::Receive(receive) if receive.can_wait() => {
                        objections.extend(self.breaks_receive(orchestration, receive, next));
                    }
                    _ => {}
                }
            }
            let correlations = orchestration.correlations.keys();
            objections.extend(correlations.filter_map(|name| {
                // If `next` lacks the orchestration, it starts no instance that could compete for
                // the key.
                next.orchestrations.get(&orchestration.name)?;
                self.breaks_mailboxes(&orchestration.name, name, next)
            }));
        }
        objections
    }

    /// Why the messages that are held under a correlation would be stranded.
    pub fn breaks_mailboxes(
        &self,
        orchestration: &str,
        correlation: &str,
        next: &Application,
    ) -> Option<String> {
        let by = |it: &Application| {
            Some(it.orchestrations.get(orchestration)?.correlations.get(correlation)?.by.clone())
        };
        let verb = match by(next) {
            None => "removes",
            by_next if by_next != by(self) => "changes",
            Some(_) => return None,
        };
        Some(format!("{verb} the correlation {correlation} of {orchestration}"))
    }

    /// Why the messages that wait at one of its send ports could not go on.
    pub fn breaks_queue(&self, port: &str, next: &Application) -> Option<String> {
        let port = self.send_ports.get(port)?;
        let order = |it: &SendPort| match &it.order {
            Order::Unordered => None,
            Order::Total => Some(String::new()),
            Order::By(by) => Some(by.source().to_owned()),
        };
        port_change(port, next, false).or_else(|| {
            let is_reordered = order(port) != order(&next.send_ports[&port.name]);
            let is_enveloped = |it: &SendPort| it.envelope.is_some();
            let is_moved = order(port).is_some()
                && is_enveloped(port) != is_enveloped(&next.send_ports[&port.name]);
            let key = if is_reordered { "ordered" } else { "envelope" };
            (is_reordered || is_moved).then(|| format!("changes `{key}` of the port {}", port.name))
        })
    }

    /// An orchestration, and all that it calls at any depth.
    pub(super) fn with_callees(&self, name: &str) -> Vec<&Orchestration> {
        let mut found: IndexSet<&str> = IndexSet::from([name]);
        let mut all = Vec::new();
        while let Some(next) =
            found.get_index(all.len()).and_then(|it| self.orchestrations.get(*it))
        {
            all.push(next);
            found.extend(next.steps.iter().filter_map(|step| step.action.callee().map(|it| &**it)));
        }
        all
    }

    fn breaks_receive(
        &self,
        orchestration: &Orchestration,
        receive: &Receive,
        next: &Application,
    ) -> Vec<String> {
        let selector = &receive.selector;
        let correlations = receive.follow.iter().chain(&receive.initialize);
        let mut needed: IndexSet<Name> =
            correlations.flat_map(|name| orchestration.correlations[name].by.clone()).collect();
        for read in selector.filter.iter().flat_map(|filter| filter.reads()) {
            if let [field, property, ..] = &read.path[..]
                && &**field == "properties"
            {
                needed.insert(property.clone());
            }
        }

        let is_gone = |port: &&Name| {
            self.receive_ports.contains_key(*port) && !next.receive_ports.contains_key(*port)
        };
        let port = selector.port.as_ref().filter(is_gone);
        let mut objections = Vec::from_iter(port.map(|port| format!("removes the port {port}")));
        for old in self.types.values().filter(|it| selector.takes_type(&self.name, &it.name)) {
            let Some(new) = next.types.get(&old.name) else {
                objections.push(format!("removes the message type {}", old.name));
                continue;
            };
            for (property, before) in old.promote.iter().filter(|it| needed.contains(&it.0)) {
                let verb = match new.promote.iter().find(|it| it.0 == *property) {
                    None => "removes",
                    Some((_, after)) if after.source() != before.source() => "changes",
                    Some(_) => continue,
                };
                objections.push(format!("{verb} the promotion {property} of {}", old.name));
            }
        }
        objections
    }
}

/// A port's address and retries may always change, since that is how a failing one is mended.
fn port_change(port: &SendPort, next: &Application, reads_reply: bool) -> Option<String> {
    match next.send_ports.get(&port.name) {
        None => Some(format!("removes the port {}", port.name)),
        Some(new) if reads_reply && new.reply != port.reply => {
            Some(format!("changes `reply` of the port {}", port.name))
        }
        Some(new) if new.primary.endpoint.transport != port.primary.endpoint.transport => {
            Some(format!("changes the transport of the port {}", port.name))
        }
        Some(_) => None,
    }
}
