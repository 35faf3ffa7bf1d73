//! The gRPC services. They say which applications and partitions a request concerns.

mod applications;
mod cluster;
mod instances;
mod messages;
mod operator;
mod tracking;
mod workers;

use std::sync::Arc;

use fermata_proto::v1;
use fermata_proto::v1::application_service_server::ApplicationServiceServer;
use fermata_proto::v1::cluster_service_server::ClusterServiceServer;
use fermata_proto::v1::instance_service_server::InstanceServiceServer;
use fermata_proto::v1::message_service_server::MessageServiceServer;
use fermata_proto::v1::operator_service_server::OperatorServiceServer;
use fermata_proto::v1::tracking_service_server::TrackingServiceServer;
use fermata_proto::v1::worker_service_server::WorkerServiceServer;
use tonic::service::Routes;
use tonic::{Request, Response, Status};
use tonic_health::ServingStatus;

use super::{Api, http, meter};
use crate::security::Caller;

/// What a request may hold beside its body or its files.
const ENVELOPE_BYTES_MAX: usize = 1 << 20;

/// The empty name stands for the whole node.
const SERVICES: [&str; 8] = [
    "",
    v1::application_service_server::SERVICE_NAME,
    v1::cluster_service_server::SERVICE_NAME,
    v1::instance_service_server::SERVICE_NAME,
    v1::message_service_server::SERVICE_NAME,
    v1::operator_service_server::SERVICE_NAME,
    v1::tracking_service_server::SERVICE_NAME,
    v1::worker_service_server::SERVICE_NAME,
];

type Answer<T> = Result<Response<T>, Status>;

pub(super) fn routes(api: &Api) -> axum::Router {
    let applications = ApplicationServiceServer::new(api.clone())
        .max_decoding_message_size(api.cluster.limits.application_bytes + ENVELOPE_BYTES_MAX);
    let messages = MessageServiceServer::new(api.clone())
        .max_decoding_message_size(api.cluster.limits.message_bytes + ENVELOPE_BYTES_MAX);
    // A repair may give a variable a message.
    let instances = InstanceServiceServer::new(api.clone())
        .max_decoding_message_size(api.cluster.limits.message_bytes + 4 * ENVELOPE_BYTES_MAX);
    let actions = OperatorServiceServer::new(api.clone())
        .max_decoding_message_size(api.cluster.limits.message_bytes + 4 * ENVELOPE_BYTES_MAX);
    // A batch of results may end with one that is as large as a message can be.
    let workers = WorkerServiceServer::new(api.clone())
        .max_decoding_message_size(api.cluster.limits.message_bytes + 4 * ENVELOPE_BYTES_MAX);

    let (reporter, health) = tonic_health::server::health_reporter();
    let cluster = api.cluster.clone();
    tokio::spawn(async move {
        let mut told = None;
        loop {
            let is_ready = cluster.expect_ready(true).is_ok();
            let status = if is_ready { ServingStatus::Serving } else { ServingStatus::NotServing };
            if told.replace(status) != Some(status) {
                for service in SERVICES {
                    reporter.set_service_status(service, status).await;
                }
                continue;
            }
            cluster.next_view().await;
        }
    });
    let reflection = || {
        tonic_reflection::server::Builder::configure()
            .register_encoded_file_descriptor_set(fermata_proto::DESCRIPTORS)
            .register_encoded_file_descriptor_set(tonic_health::pb::FILE_DESCRIPTOR_SET)
    };

    let metered = Routes::new(applications)
        .add_service(messages)
        .add_service(instances)
        .add_service(actions)
        .into_axum_router()
        .route_layer(axum::middleware::from_fn_with_state(api.clone(), meter::meter));
    Routes::from(metered)
        .add_service(ClusterServiceServer::new(api.clone()))
        .add_service(TrackingServiceServer::new(api.clone()))
        .add_service(workers)
        .add_service(health)
        .add_service(reflection().build_v1().expect("the descriptors are valid"))
        .add_service(reflection().build_v1alpha().expect("the descriptors are valid"))
        .into_axum_router()
        .fallback(http::not_found)
}

fn answer<T>(message: T) -> Answer<T> {
    Ok(Response::new(message))
}

/// A request's message, and whom the guard has found it to be from.
fn open<T>(request: Request<T>) -> (Arc<Caller>, T) {
    let (_, mut extensions, message) = request.into_parts();
    (extensions.remove().expect("the guard has seen it"), message)
}
