//! What an application needs from outside itself, so that a deployment can be held to a token's
//! limits.

use super::{Action, Application, ReceiveTransport, SendTransport, Subscriber};
use crate::{Limits, Name};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Need {
    /// The messages of an application, or with `None` those of all.
    Messages(Option<Name>),
    /// A policy of this application.
    Policy(Name),
    /// `None` if its name is computed from a message.
    Secret(Option<Name>),
    /// Relative to the node's files root.
    Folder(String),
}

impl Application {
    /// Each need, with the port or the step that has it.
    pub fn needs(&self, limits: &Limits) -> Vec<(String, Need)> {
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
            if let Action::Rules(rules) = &step.action {
                let place = format!("the step at {}", step.location);
                needs.push((place, Need::Policy(rules.application.clone())));
            }
        }
        for port in self.receive_ports.values() {
            match &port.transport {
                ReceiveTransport::File(source) => {
                    needs.push((of_port(&port.name), Need::Folder(source.folder.clone())));
                }
                ReceiveTransport::Api | ReceiveTransport::Schedule(_) => {}
            }
        }
        for port in self.send_ports.values() {
            for carrier in [&port.primary].into_iter().chain(&port.backup) {
                let own = self.transport_needs(&carrier.transport, limits);
                needs.extend(own.into_iter().map(|need| (of_port(&port.name), need)));
            }
        }
        needs
    }

    fn transport_needs(&self, transport: &SendTransport, limits: &Limits) -> Vec<Need> {
        match transport {
            SendTransport::File(target) => vec![Need::Folder(target.folder.clone())],
            SendTransport::Http(target) => {
                let mut secrets = Vec::new();
                for template in target.headers.iter().map(|it| &it.1).chain([&target.url]) {
                    template.visit(&mut |it| secrets.extend(it.secrets(&self.settings, limits)));
                }
                secrets.into_iter().map(Need::Secret).collect()
            }
            SendTransport::Worker | SendTransport::Discard => Vec::new(),
        }
    }
}
