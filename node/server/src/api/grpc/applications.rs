use fermata_engine::{Count, Engine, PortId, Version};
use fermata_language::{Application, ReceiveTransport, Source};
use fermata_proto::v1::application_service_server::ApplicationService;
use fermata_proto::v1::{self, PortDirection};
use tokio::task::block_in_place;
use tonic::Request;
use tracing::info;

use super::{Answer, Grpc, answer, timestamp};
use crate::api::{ApiError, Kind};

#[tonic::async_trait]
impl ApplicationService for Grpc {
    async fn deploy(&self, request: Request<v1::DeployRequest>) -> Answer<v1::DeployResponse> {
        let v1::DeployRequest { files, settings } = request.into_inner();
        let source = Source { files, settings };
        let (application, _warnings) =
            block_in_place(|| Application::compile(&source, &self.0.limits))
                .map_err(|it| ApiError::new(Kind::Invalid, "InvalidApplication", it.to_string()))?;
        let deploy = move |engine: &mut Engine| {
            let name = application.name.clone();
            let changed = engine.deploy(source, application)?;
            Ok((describe(engine, engine.catalog().newest(&name)?), changed))
        };
        let (application, changed) = self.0.call(deploy).await?;
        if changed {
            info!(application = %application.name, version = application.version, "deployed");
        }
        answer(v1::DeployResponse { application: Some(application), changed })
    }

    async fn list_applications(
        &self,
        _: Request<v1::ListApplicationsRequest>,
    ) -> Answer<v1::ListApplicationsResponse> {
        let list = |engine: &mut Engine| {
            Ok(engine.catalog().applications().map(|it| describe(engine, it)).collect())
        };
        answer(v1::ListApplicationsResponse { applications: self.0.call(list).await? })
    }

    async fn undeploy(
        &self,
        request: Request<v1::UndeployRequest>,
    ) -> Answer<v1::UndeployResponse> {
        let name = request.into_inner().name;
        let name = self.0.call(move |engine| engine.undeploy(&name).map(|()| name)).await?;
        info!(application = name, "undeployed");
        answer(v1::UndeployResponse {})
    }

    async fn stop_port(
        &self,
        request: Request<v1::StopPortRequest>,
    ) -> Answer<v1::StopPortResponse> {
        let v1::StopPortRequest { application, port } = request.into_inner();
        self.0
            .call(|engine| engine.set_port_stopped(&PortId::new(application, port), true))
            .await?;
        answer(v1::StopPortResponse {})
    }

    async fn start_port(
        &self,
        request: Request<v1::StartPortRequest>,
    ) -> Answer<v1::StartPortResponse> {
        let v1::StartPortRequest { application, port } = request.into_inner();
        self.0
            .call(|engine| engine.set_port_stopped(&PortId::new(application, port), false))
            .await?;
        answer(v1::StartPortResponse {})
    }
}

fn describe(engine: &Engine, version: &Version) -> v1::Application {
    let application = &version.application;
    let numbers = engine.catalog().versions(&application.name).iter().map(|it| it.number);
    let counts = engine.counts(&application.name);
    v1::Application {
        name: application.name.to_string(),
        version: version.number,
        deployed_at: timestamp(version.deployed_at),
        draining_versions: numbers.filter(|number| *number != version.number).collect(),
        orchestrations: application.orchestrations.keys().map(ToString::to_string).collect(),
        ports: ports(engine, application),
        counts: Some(v1::Counts {
            instances_running: counts[Count::InstancesRunning],
            instances_waiting: counts[Count::InstancesWaiting],
            instances_suspended: counts[Count::InstancesSuspended],
            messages_held: counts[Count::MessagesHeld],
            messages_queued: counts[Count::MessagesQueued],
            messages_suspended: counts[Count::MessagesSuspended],
            instances_completed: counts[Count::InstancesCompleted],
            instances_terminated: counts[Count::InstancesTerminated],
            messages_received: counts[Count::MessagesReceived],
            messages_delivered: counts[Count::MessagesDelivered],
        }),
    }
}

fn ports(engine: &Engine, application: &Application) -> Vec<v1::Port> {
    let port = |name: &str, direction: PortDirection, (transport, address): (&str, _)| {
        let id = PortId::new(application.name.clone(), name);
        let activity = engine.send_port_activity(&id);
        v1::Port {
            name: name.into(),
            direction: direction.into(),
            transport: transport.into(),
            address,
            stopped: engine.catalog().is_stopped(&id),
            queued: activity.queued,
            in_flight: activity.in_flight,
            suspended: activity.suspended,
            last_failure: activity.last_failure.unwrap_or_default(),
        }
    };
    let receiving = application.receive_ports.values().map(|it| {
        let transport = match &it.transport {
            ReceiveTransport::Api => ("api", format!("/ports/{}/{}", application.name, it.name)),
            ReceiveTransport::File(file) => ("file", format!("{}/{}", file.folder, file.pattern)),
        };
        port(&it.name, PortDirection::Receive, transport)
    });
    let sending = application.send_ports.values().map(|it| {
        let transport = &it.primary.transport;
        port(&it.name, PortDirection::Send, (transport.name(), transport.address().into()))
    });
    receiving.chain(sending).collect()
}
