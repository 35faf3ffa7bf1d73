use std::sync::Arc;

use fermata_engine::{Engine, PortId, Subject, Version};
use fermata_language::{Application, Order};
use fermata_proto::v1::{self, PortDirection};

use super::counts::counts;
use super::{Action, Call, health, timestamp};
use crate::cluster::Leader;
use crate::peer;
use crate::ports::Pool;
use crate::refusal::Refusal;

const SETTING_CHARS_MAX: usize = 256;

impl Action for peer::SwitchPort {
    type Answer = ();

    const IS_REPEATABLE: bool = true;

    async fn run(self, by: String, leader: &Arc<Leader>) -> Result<Self::Answer, Refusal> {
        let port = PortId::new(self.application, self.port);
        let (action, subject) =
            (if self.is_stopped { "stop" } else { "start" }, Subject::Port(port.clone()));
        let switch = move |it: &mut Engine| it.set_port_stopped(&port, self.is_stopped);
        leader.spread(move |it| it.audited(by, action, subject, switch)).await
    }
}

impl Call for v1::ListApplicationsRequest {
    type Answer = v1::ListApplicationsResponse;

    async fn run(self, leader: &Arc<Leader>) -> Result<Self::Answer, Refusal> {
        let own = leader.clone();
        let list = move |engine: &mut Engine| {
            let applications = engine.catalog().applications().map(|it| describe(engine, it));
            Ok(applications.map(|it| health::with_failures(&own, engine, it)).collect())
        };
        let mut applications: Vec<v1::Application> = leader.command(list).await?;
        for v1::Application { name, ports, .. } in &mut applications {
            for port in ports {
                let id = PortId::new(&**name, &*port.name);
                port.workers = leader.state::<Pool>().workers(&id) as u32;
            }
        }
        Ok(v1::ListApplicationsResponse { applications })
    }
}

pub(super) fn describe(engine: &Engine, version: &Version) -> v1::Application {
    let application = &version.application;
    let numbers = engine.catalog().versions(&application.name).iter().map(|it| it.number);
    let [live_instances, held_messages] = engine.orchestration_counts(&application.name);
    v1::Application {
        name: application.name.to_string(),
        version: version.number,
        deployed_at: timestamp(version.deployed_at),
        draining_versions: numbers.filter(|number| *number != version.number).collect(),
        orchestrations: application.orchestrations.keys().map(ToString::to_string).collect(),
        ports: ports(engine, application),
        counts: Some(counts(&engine.counts(&application.name))),
        live_instances,
        held_messages,
        environment: version.environment.clone().unwrap_or_default(),
        overridden: version.overridden.clone(),
        settings: (application.settings.iter())
            .map(|(name, value)| (name.to_string(), value.preview(SETTING_CHARS_MAX)))
            .collect(),
    }
}

fn ports(engine: &Engine, application: &Application) -> Vec<v1::Port> {
    let port = |name: &str, direction: PortDirection, transport: &str, address: &str| {
        let id = PortId::new(application.name.clone(), name);
        let (activity, wait) = (engine.send_port_activity(&id), engine.port_wait(&id));
        v1::Port {
            name: name.into(),
            direction: direction.into(),
            transport: transport.into(),
            address: address.into(),
            stopped: engine.catalog().is_stopped(&id),
            queued: activity.queued,
            in_flight: activity.in_flight,
            suspended: activity.suspended,
            waiting_for: wait.map_or("", |(cause, _)| cause).into(),
            waiting_until: wait.and_then(|(_, until)| timestamp(until)),
            ..v1::Port::default()
        }
    };
    let receiving = application.receive_ports.values().map(|it| {
        port(&it.name, PortDirection::Receive, it.endpoint.transport, &it.endpoint.address)
    });
    let sending = application.send_ports.values().map(|it| {
        let endpoint = &it.primary.endpoint;
        let ordered = !matches!(it.order, Order::Unordered);
        let id = PortId::new(application.name.clone(), it.name.clone());
        let blockers = if ordered { engine.blockers(&id) } else { Vec::new() };
        v1::Port {
            ordered,
            blocked_by: blockers.iter().map(ToString::to_string).collect(),
            ..port(&it.name, PortDirection::Send, endpoint.transport, &endpoint.address)
        }
    });
    receiving.chain(sending).collect()
}
