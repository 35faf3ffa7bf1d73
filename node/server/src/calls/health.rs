//! Which ports are failing. `ports`, `causes`, the metrics and the console all report from this.

use std::sync::Arc;

use bytes::Bytes;
use fermata_engine::{CauseId, Engine, PortFailure, PortId};
use fermata_language::Intake;
use fermata_proto::v1;

use super::polling::Leases;
use super::{Call, timestamp};
use crate::cluster::Leader;
use crate::peer::ListTroubles;
use crate::ports::Pool;
use crate::refusal::Refusal;
use crate::telemetry::Refusals;

/// The code of a send port whose attempts fail. Its reason is the transport's own, and has none.
const DELIVERY_FAILING: &str = "DeliveryFailing";
const NO_WORKER: &str = "NoWorker: it has messages to send, and no worker is connected";

/// What has last gone wrong at a port.
struct LastFailure {
    failure: PortFailure,
    /// The port has not recovered since.
    is_failing: bool,
    is_of_attempt: bool,
}

fn last_failure(leader: &Leader, engine: &Engine, id: &PortId) -> Option<LastFailure> {
    let catalog = engine.catalog();
    let lasting = |failure| LastFailure { failure, is_failing: true, is_of_attempt: false };
    if let Ok((_, port)) = catalog.receive_port(id) {
        return match port.endpoint.intake {
            _ if catalog.is_stopped(id) => None,
            Intake::Polled(_) => leader.state::<Leases>().failure(id).map(lasting),
            Intake::Scheduled(_) => engine.schedule_failure(id).map(lasting),
            Intake::Pushed | Intake::Served(_) => None,
        };
    }
    let (_, port) = catalog.send_port(id).ok()?;
    if port.primary.endpoint.is_pulled()
        && !catalog.is_stopped(id)
        && engine.send_port_activity(id).queued > 0
        && leader.state::<Pool>().workers(id) == 0
    {
        return Some(lasting(PortFailure { reason: NO_WORKER.into(), since: None }));
    }
    let (failure, is_failing) = engine.send_failure(id)?;
    Some(LastFailure { failure, is_failing, is_of_attempt: true })
}

/// Fills in what the ports of `application` say of failures.
pub(super) fn with_failures(
    leader: &Leader,
    engine: &Engine,
    mut application: v1::Application,
) -> v1::Application {
    for port in &mut application.ports {
        let id = PortId::new(&*application.name, &*port.name);
        (port.last_failure, port.failing) = match last_failure(leader, engine, &id) {
            Some(it) => (it.failure.reason, it.is_failing),
            None => (leader.cluster.state::<Refusals>().latest(&id).unwrap_or_default(), false),
        };
    }
    application
}

/// A cause for each port that is failing, and each version that cannot be read.
pub(super) fn causes(leader: &Leader, engine: &Engine) -> Vec<v1::Cause> {
    let cause = |application: &str, place: String, failure: PortFailure| {
        let code = failure.reason.split(':').next().unwrap_or_default();
        v1::Cause {
            id: CauseId::of_failure(code, &place).to_string(),
            application: application.into(),
            code: code.into(),
            place,
            since: failure.since.and_then(timestamp),
            reason: failure.reason,
            ..v1::Cause::default()
        }
    };
    let mut causes = Vec::new();
    for application in engine.catalog().applications().map(|version| &version.application) {
        for port in application.receive_ports.keys().chain(application.send_ports.keys()) {
            let id = PortId::new(application.name.clone(), port.clone());
            let Some(mut it) = last_failure(leader, engine, &id).filter(|it| it.is_failing) else {
                continue;
            };
            if it.is_of_attempt {
                it.failure.reason.insert_str(0, &format!("{DELIVERY_FAILING}: "));
            }
            causes.push(cause(&application.name, format!("port {id}"), it.failure));
        }
    }
    for (name, number, error) in engine.unreadable_versions() {
        let reason = format!("VersionUnreadable: version {number} no longer compiles: {error}");
        causes.push(cause(
            &name,
            format!("application {name}"),
            PortFailure { reason, since: None },
        ));
    }
    causes
}

/// A send port needs no cause of its own beside that of the messages which it has suspended.
pub(super) fn drop_repeated(causes: &mut Vec<v1::Cause>) {
    let is_of_delivery = |code: &str| code.starts_with("Delivery") || code == "SoapFault";
    let failed = causes.iter().filter(|it| it.messages > 0 && is_of_delivery(&it.code));
    let places = Vec::from_iter(failed.map(|it| it.place.clone()));
    causes.retain(|it| it.code != DELIVERY_FAILING || !places.contains(&it.place));
}

impl Call for ListTroubles {
    type Answer = Bytes;

    async fn run(self, leader: &Arc<Leader>) -> Result<Bytes, Refusal> {
        let own = leader.clone();
        let list = move |engine: &mut Engine| {
            let of_host =
                |id: &PortId| last_failure(&own, engine, id).filter(|it| !it.is_of_attempt);
            engine.troubles(|id| of_host(id).map(|it| it.failure))
        };
        leader.command(list).await
    }
}
