//! The HTTP routes.

use std::sync::Arc;

use axum::Router;
use axum::body::{Body, HttpBody};
use axum::extract::rejection::PathRejection;
use axum::extract::{Path, State};
use axum::http::{HeaderMap, Method, StatusCode, Uri, header};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use bytes::Bytes;
use fermata_engine::PortId;
use http_body_util::{BodyExt, LengthLimitError, Limited};

use super::publish::Incoming;
use super::{Api, ApiError, Kind};

pub(super) fn routes(api: Arc<Api>) -> Router {
    Router::new()
        .route("/ports/{application}/{port}", post(publish))
        .route("/healthz", get(async || "ok\n"))
        .route("/readyz", get(ready))
        .route("/metrics", get(metrics))
        .method_not_allowed_fallback(wrong_method)
        .with_state(api)
}

async fn publish(
    State(api): State<Arc<Api>>,
    path: Result<Path<(String, String)>, PathRejection>,
    headers: HeaderMap,
    body: Body,
) -> Result<Response, ApiError> {
    let Path((application, port)) = path.map_err(|it| ApiError::bad_request(it.body_text()))?;
    let limit = api.limits.message_bytes;
    let declared = body.size_hint().exact().map(|size| size as usize);
    if declared.is_some_and(|size| size > limit) {
        return Err(api.too_large());
    }
    let room = declared.map(|size| api.admit(size)).transpose()?;
    let body = match Limited::new(body, limit).collect().await {
        Ok(body) => body.to_bytes(),
        Err(error) if error.is::<LengthLimitError>() => return Err(api.too_large()),
        Err(error) => return Err(ApiError::bad_request(format!("cannot read the body: {error}"))),
    };
    let room = room.map_or_else(|| api.admit(body.len()), Ok)?;
    let key = headers.get("idempotency-key").filter(|key| !key.is_empty());
    let incoming = Incoming {
        port: PortId::new(application, port),
        body,
        idempotency_key: key.map(|key| Bytes::copy_from_slice(key.as_bytes())),
        file_name: None,
    };
    let id = api.publish(room, incoming).await?.id;
    let content_type = [(header::CONTENT_TYPE, "application/json")];
    Ok((StatusCode::ACCEPTED, content_type, format!("{{\"id\":\"{id}\"}}\n")).into_response())
}

async fn ready(State(api): State<Arc<Api>>) -> Result<&'static str, ApiError> {
    if api.stopping.is_cancelled() { Err(ApiError::stopping()) } else { Ok("ok\n") }
}

async fn metrics(State(api): State<Arc<Api>>) -> impl IntoResponse {
    let text = api.metrics.render(&api.counts().await.unwrap_or_default());
    ([(header::CONTENT_TYPE, "application/openmetrics-text; version=1.0.0; charset=utf-8")], text)
}

async fn wrong_method(method: Method, uri: Uri) -> ApiError {
    ApiError::new(
        Kind::WrongMethod,
        "WrongMethod",
        format!("{} does not take {method}", uri.path()),
    )
}

/// Answers what no route takes, in the protocol that it came in.
pub(super) async fn not_found(uri: Uri, headers: HeaderMap) -> Response {
    let content_type = headers.get(header::CONTENT_TYPE);
    if content_type.is_some_and(|it| it.as_bytes().starts_with(b"application/grpc")) {
        return tonic::Status::unimplemented("this node has no such service").into_http();
    }
    let message = format!("there is no route {}; to publish, POST /ports/APP/PORT", uri.path());
    ApiError::new(Kind::NotFound, "NotFound", message).into_response()
}
