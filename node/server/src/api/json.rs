//! Any call that is not a stream can be made in protobuf's JSON, as a browser must. It is turned
//! into gRPC here, so that both take the same way through the guard and the handlers.

use std::sync::LazyLock;

use axum::body::Body;
use axum::extract::{Request, State};
use axum::http::{HeaderValue, Method, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use http_body_util::BodyExt;
use prost::Message;
use prost_reflect::{DescriptorPool, DynamicMessage, MethodDescriptor, SerializeOptions};

use super::{Api, http, meter};
use crate::refusal::Refusal;

static DESCRIPTORS: LazyLock<DescriptorPool> = LazyLock::new(|| {
    DescriptorPool::decode(fermata_proto::DESCRIPTORS).expect("the descriptors are valid")
});

/// A gRPC message comes after a flag for compression and its length.
const PREFIX_BYTES: usize = 5;

pub(super) async fn transcode(State(api): State<Api>, request: Request, next: Next) -> Response {
    let method = (!http::is_grpc(request.headers())).then(|| method(request.uri().path()));
    match method.flatten() {
        Some(_) if request.method() != Method::POST => {
            let refusal = http::wrong_method(request.method().clone(), request.uri().clone()).await;
            ([(header::ALLOW, "POST")], refusal).into_response()
        }
        Some(method) => call(api, &method, request, next).await.into_response(),
        None => next.run(request).await,
    }
}

fn method(path: &str) -> Option<MethodDescriptor> {
    let (service, name) = path.strip_prefix('/')?.split_once('/')?;
    DESCRIPTORS.get_service_by_name(service)?.methods().find(|method| method.name() == name)
}

async fn call(
    api: Api,
    method: &MethodDescriptor,
    request: Request,
    next: Next,
) -> Result<Response, Refusal> {
    if method.is_client_streaming() || method.is_server_streaming() {
        return Err(Refusal::bad_request(format!(
            "{} is a stream; call it by gRPC",
            method.name()
        )));
    }
    let (mut parts, body) = request.into_parts();
    let message = {
        let (body, _room) = meter::metered(api.clone(), body);
        let limits = &api.cluster.limits;
        // Base64 adds a third.
        let limit = 2 * limits.message_bytes.max(limits.application_bytes);
        let json = http::read_body(&api, &parts.headers, body, limit).await?;
        let json =
            &mut serde_json::Deserializer::from_slice(if json.is_empty() { b"{}" } else { &json });
        let message = DynamicMessage::deserialize(method.input(), &mut *json);
        let name = method.input().name().to_owned();
        (message.and_then(|message| json.end().map(|()| message.encode_to_vec())))
            .map_err(|error| Refusal::bad_request(format!("this is no {name} in JSON: {error}")))?
    };
    parts.headers.insert(header::CONTENT_TYPE, HeaderValue::from_static("application/grpc"));
    parts.headers.remove(header::CONTENT_LENGTH);
    let framed = [&[0][..], &(message.len() as u32).to_be_bytes(), &message].concat();

    let response = next.run(Request::from_parts(parts, Body::from(framed))).await;
    if let Some(status) = response.extensions().get::<tonic::Status>() {
        return Err(
            Refusal::behind(status).unwrap_or_else(|| Refusal::bad_request(status.message()))
        );
    }
    let framed = response.into_body().collect().await.map_err(Refusal::internal)?.to_bytes();
    let encoded = framed.get(PREFIX_BYTES..).ok_or_else(|| Refusal::internal("no answer came"))?;
    let answer = DynamicMessage::decode(method.output(), encoded).map_err(Refusal::internal)?;
    let mut json = serde_json::Serializer::new(Vec::new());
    let options = SerializeOptions::new().skip_default_fields(false);
    answer.serialize_with_options(&mut json, &options).map_err(Refusal::internal)?;
    let headers = [(header::CONTENT_TYPE, "application/json"), (header::CACHE_CONTROL, "no-store")];
    Ok((headers, json.into_inner()).into_response())
}
