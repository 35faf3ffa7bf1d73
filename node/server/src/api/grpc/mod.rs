//! The gRPC services. They convert between protobuf and the engine's types, and decide nothing.

mod applications;
mod cluster;
mod instances;
mod messages;

use std::sync::Arc;

use fermata_engine::{Page, Paging};
use fermata_proto::v1;
use fermata_proto::v1::application_service_server::ApplicationServiceServer;
use fermata_proto::v1::cluster_service_server::ClusterServiceServer;
use fermata_proto::v1::instance_service_server::InstanceServiceServer;
use fermata_proto::v1::message_service_server::MessageServiceServer;
use tonic::service::Routes;
use tonic::{Response, Status};
use tonic_health::ServingStatus;

use super::{Api, ApiError, admission, http};

/// What a request may hold beside its body or its files.
const ENVELOPE_BYTES_MAX: usize = 1 << 20;
const PAGE_SIZE_DEFAULT: u32 = 200;
const PAGE_SIZE_MAX: u32 = 1_000;

/// The empty name stands for the whole node.
const SERVICES: [&str; 5] = [
    "",
    v1::application_service_server::SERVICE_NAME,
    v1::cluster_service_server::SERVICE_NAME,
    v1::instance_service_server::SERVICE_NAME,
    v1::message_service_server::SERVICE_NAME,
];

type Answer<T> = Result<Response<T>, Status>;

#[derive(Clone)]
struct Grpc(Arc<Api>);

pub(super) fn routes(api: &Arc<Api>) -> axum::Router {
    let grpc = Grpc(api.clone());
    let applications = ApplicationServiceServer::new(grpc.clone())
        .max_decoding_message_size(api.limits.application_bytes + ENVELOPE_BYTES_MAX);
    let messages = MessageServiceServer::new(grpc.clone())
        .max_decoding_message_size(api.limits.message_bytes + ENVELOPE_BYTES_MAX);

    let (reporter, health) = tonic_health::server::health_reporter();
    let stopping = api.stopping.clone();
    tokio::spawn(async move {
        for status in [ServingStatus::Serving, ServingStatus::NotServing] {
            for service in SERVICES {
                reporter.set_service_status(service, status).await;
            }
            stopping.cancelled().await;
        }
    });
    let reflection = || {
        tonic_reflection::server::Builder::configure()
            .register_encoded_file_descriptor_set(fermata_proto::DESCRIPTORS)
            .register_encoded_file_descriptor_set(tonic_health::pb::FILE_DESCRIPTOR_SET)
    };

    let metered = Routes::new(applications)
        .add_service(messages)
        .into_axum_router()
        .route_layer(axum::middleware::from_fn_with_state(api.clone(), admission::meter));
    Routes::from(metered)
        .add_service(InstanceServiceServer::new(grpc.clone()))
        .add_service(ClusterServiceServer::new(grpc))
        .add_service(health)
        .add_service(reflection().build_v1().expect("the descriptors are valid"))
        .add_service(reflection().build_v1alpha().expect("the descriptors are valid"))
        .into_axum_router()
        .fallback(http::not_found)
}

fn answer<T>(message: T) -> Answer<T> {
    Ok(Response::new(message))
}

fn timestamp(time: jiff::Timestamp) -> Option<prost_types::Timestamp> {
    Some(prost_types::Timestamp { seconds: time.as_second(), nanos: time.subsec_nanosecond() })
}

/// Protobuf's empty string is an absent one.
fn given(text: String) -> Option<String> {
    (!text.is_empty()).then_some(text)
}

fn parse_id<T: std::str::FromStr<Err = String>>(text: &str) -> Result<T, ApiError> {
    text.parse().map_err(ApiError::bad_request)
}

fn paging(size: u32, token: &str) -> Result<Paging, ApiError> {
    let from = hex::decode(token).map_err(|_| ApiError::bad_request("that is no page's token"))?;
    let size = if size == 0 { PAGE_SIZE_DEFAULT } else { size.min(PAGE_SIZE_MAX) };
    Ok(Paging { from, size: size as usize })
}

/// A page's items, and the next page's token.
fn unpack<T, U>(page: Page<T>, convert: impl Fn(T) -> U) -> (Vec<U>, String) {
    (page.items.into_iter().map(convert).collect(), page.next.map(hex::encode).unwrap_or_default())
}
