use std::collections::HashSet;
use std::sync::Arc;

use fermata_engine::Engine;
use fermata_language::{Action, Application, Line, Orchestration, Subscriber};
use fermata_proto::v1::{self, subscription};

use super::Call;
use crate::cluster::Leader;
use crate::refusal::Refusal;

impl Call for v1::GetOutlineRequest {
    type Answer = v1::GetOutlineResponse;

    async fn run(self, leader: &Arc<Leader>) -> Result<Self::Answer, Refusal> {
        let find = move |engine: &mut Engine| match self.version {
            0 => engine.catalog().newest(&self.application).cloned(),
            number => engine.version(&self.application, number),
        };
        let application = &leader.command(find).await?.application;
        Ok(v1::GetOutlineResponse {
            orchestrations: application.orchestrations.values().map(orchestration).collect(),
            subscriptions: subscriptions(application),
        })
    }
}

fn orchestration(orchestration: &Orchestration) -> v1::Orchestration {
    let lines = orchestration.outline().into_iter();
    let points: HashSet<_> = lines.filter(Line::is_point).filter_map(|line| line.step).collect();
    let shapes = orchestration.steps.iter().map(|step| v1::Shape {
        id: step.id.0,
        label: step.label.to_string(),
        location: step.location.to_string(),
        verb: step.verb.into(),
        next: step.next.map(|id| id.0),
        branches: (step.branches().into_iter())
            .map(|(title, first)| v1::Branch { title, first: first.map(|id| id.0) })
            .collect(),
        persistence_point: points.contains(&step.id),
        port: step.fixed_port().unwrap_or_default().to_string(),
        orchestration: match &step.action {
            Action::Call(it) | Action::Start(it) => it.orchestration.to_string(),
            _ => String::new(),
        },
    });
    v1::Orchestration { name: orchestration.name.to_string(), shapes: shapes.collect() }
}

fn subscriptions(application: &Application) -> Vec<v1::Subscription> {
    let subscriptions = application.interests().map(|interest| v1::Subscription {
        subscriber: Some(match interest.subscriber {
            Subscriber::Step(it, _) => subscription::Subscriber::Orchestration(it.name.to_string()),
            Subscriber::Port(port) => subscription::Subscriber::Port(port.name.to_string()),
        }),
        wants: application.wanted(interest.selector),
        effect: interest.effect,
        receive_ports: (application.receive_ports.values())
            .filter(|port| application.feeds(port, interest.selector))
            .map(|port| port.name.to_string())
            .collect(),
    });
    subscriptions.collect()
}
