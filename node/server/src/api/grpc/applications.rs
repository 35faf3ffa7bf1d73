use fermata_engine::{Count, Engine, Version};
use fermata_language::{Application, ReceiveTransport, SendTransport, Source};
use fermata_proto::v1::application_service_server::ApplicationService;
use fermata_proto::v1::{self, PortDirection};
use tonic::Request;
use tracing::info;

use super::{Answer, Grpc, answer, timestamp};
use crate::api::{ApiError, Kind, off_thread};

#[tonic::async_trait]
impl ApplicationService for Grpc {
    async fn deploy(&self, request: Request<v1::DeployRequest>) -> Answer<v1::DeployResponse> {
        let v1::DeployRequest { files, settings } = request.into_inner();
        let room = self.0.admit(files.values().map(|file| file.len()).sum())?;
        let (source, limits) = (Source { files, settings }, self.0.limits.clone());
        let (source, application) = off_thread(move || {
            let (application, _warnings) = Application::compile(&source, &limits)
                .map_err(|it| ApiError::new(Kind::Invalid, "InvalidApplication", it.to_string()))?;
            Ok((source, application))
        })
        .await?;
        let deploy = move |engine: &mut Engine| {
            let name = application.name.clone();
            let changed = engine.deploy(source, application)?;
            Ok((describe(engine, engine.catalog().newest(&name)?), changed))
        };
        let (application, changed) = self.0.call_admitted(room, deploy).await?;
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
        ports: ports(application),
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

fn ports(application: &Application) -> Vec<v1::Port> {
    let port = |name: &str, direction: PortDirection, (transport, address): (&str, _)| v1::Port {
        name: name.into(),
        direction: direction.into(),
        transport: transport.into(),
        address,
    };
    let receiving = application.receive_ports.values().map(|it| {
        let transport = match &it.transport {
            ReceiveTransport::Api => ("api", format!("/ports/{}/{}", application.name, it.name)),
            ReceiveTransport::File(file) => ("file", format!("{}/{}", file.folder, file.pattern)),
        };
        port(&it.name, PortDirection::Receive, transport)
    });
    let sending = application.send_ports.values().map(|it| {
        let transport = match &it.transport {
            SendTransport::File(file) => ("file", file.folder.clone()),
        };
        port(&it.name, PortDirection::Send, transport)
    });
    receiving.chain(sending).collect()
}
