//! What an application needs from outside itself, so that a deployment can be held to a token's
//! limits.

use std::collections::BTreeSet;

use super::{Action, Application, Resources, Subscriber};
use crate::Name;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Need {
    /// The messages of an application, or with `None` those of all.
    Messages(Option<Name>),
    /// A policy of this application.
    Policy(Name),
    /// An orchestration of this application, to call or to start.
    Orchestration(Name),
    /// `None` if its name is computed from a message.
    Secret(Option<Name>),
    /// Relative to the node's files root.
    Folder(String),
}

impl Application {
    /// Each need, with the port or the step that has it.
    pub fn needs(&self) -> Vec<(String, Need)> {
        let mut needs = Vec::new();
        let of_port = |name: &Name| format!("the port {name}");
        for interest in self.interests() {
            let place = match interest.subscriber {
                Subscriber::Port(port) => of_port(&port.name),
                Subscriber::Step(_, step) => format!("the step at {}", step.location),
            };
            let senders = interest.selector.types.iter().map(|it| it.application.clone());
            needs.extend(senders.map(|it| (place.clone(), Need::Messages(it))));
        }
        for step in self.orchestrations.values().flat_map(|it| &it.steps) {
            let need = match &step.action {
                Action::Rules(rules) => Some(Need::Policy(rules.application.clone())),
                Action::Call(it) | Action::Start(it) => {
                    it.application.clone().map(Need::Orchestration)
                }
                _ => None,
            };
            needs.extend(need.map(|it| (format!("the step at {}", step.location), it)));
        }
        for (port, Resources { folders, secrets }) in self.resources() {
            needs.extend(folders.iter().map(|it| (of_port(port), Need::Folder(it.path.clone()))));
            needs.extend(secrets.iter().map(|it| (of_port(port), Need::Secret(it.clone()))));
        }
        needs
    }

    /// The names of the secrets that its ports read, apart from names that are computed.
    pub fn secrets(&self) -> Vec<String> {
        let names = self.resources().flat_map(|(_, it)| it.secrets.iter().flatten());
        BTreeSet::from_iter(names.map(ToString::to_string)).into_iter().collect()
    }

    /// What each endpoint uses of its node, with the name of its port.
    pub fn resources(&self) -> impl Iterator<Item = (&Name, &Resources)> {
        let receiving = self.receive_ports.values().map(|it| (&it.name, &it.endpoint.resources));
        let sending = self.send_ports.values();
        receiving
            .chain(sending.flat_map(|port| port.endpoints().map(|it| (&port.name, &it.resources))))
    }
}
