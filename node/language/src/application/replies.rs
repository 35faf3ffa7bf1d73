//! The types with which a two-way port answers, for its WSDL and its OpenAPI document.

use indexmap::IndexSet;

use super::{Action, Application, Awaits, MessageType, Orchestration, ReceivePort, Subscriber};
use crate::{Name, Template};

impl Application {
    /// The types that may answer a request of one type, as far as the definition tells, each with
    /// its status. A status that is computed counts as 200.
    pub fn replies_to(&self, port: &ReceivePort, request: &Name) -> Vec<(u16, &MessageType)> {
        let mut replies = IndexSet::new();
        for interest in self.interests().filter(|it| self.feeds_with(port, request, it.selector)) {
            match interest.subscriber {
                Subscriber::Port(port) => replies.extend(port.reply.iter().map(|it| (200, it))),
                Subscriber::Step(orchestration, _) => {
                    let orchestrations = self.with_callees(&orchestration.name).into_iter();
                    replies.extend(orchestrations.flat_map(|it| self.replies_of(it)));
                }
            }
        }
        replies.into_iter().filter_map(|(status, it)| Some((status, self.types.get(it)?))).collect()
    }

    fn replies_of<'a>(&'a self, orchestration: &'a Orchestration) -> Vec<(u16, &'a Name)> {
        let mut replies = Vec::new();
        for (index, step) in orchestration.steps.iter().enumerate() {
            let Action::Reply(reply) = &step.action else { continue };
            let status = match &reply.status {
                Some(Template::Constant(status)) => status.to_status().unwrap_or(200),
                _ => 200,
            };
            let variable = reply.message.source().trim();
            let mut earlier = orchestration.steps[..index].iter().rev();
            let types = earlier.find_map(|it| self.types_assigned(&it.action, variable));
            replies.extend(types.into_iter().flatten().map(|name| (status, name)));
        }
        replies
    }

    /// `None` unless the step puts a message in this variable.
    fn types_assigned<'a>(&'a self, action: &'a Action, variable: &str) -> Option<Vec<&'a Name>> {
        match action {
            Action::Construct(it) => Some(vec![it.type_of(variable)?]),
            Action::Receive(it) if it.variable.as_deref() == Some(variable) => {
                Some(it.selector.types.iter().filter_map(|it| it.name.as_ref()).collect())
            }
            Action::Send(it) => {
                let Awaits::Response(Some(assigned)) = &it.awaits else { return None };
                let is_named = |name: &Name| match &it.port {
                    Some(Template::Constant(port)) => port.to_text().is_ok_and(|it| it == *name),
                    _ => true,
                };
                let ports = self.send_ports.values().filter(|port| is_named(&port.name));
                (**assigned == *variable).then(|| ports.flat_map(|it| &it.reply).collect())
            }
            _ => None,
        }
    }
}
