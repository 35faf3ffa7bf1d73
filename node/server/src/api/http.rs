//! The HTTP routes.

use std::sync::Arc;
use std::time::Duration;

use axum::body::Body;
use axum::extract::rejection::PathRejection;
use axum::extract::{Path, State};
use axum::http::{HeaderMap, Method, StatusCode, Uri, header};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Extension, Router, middleware};
use bytes::Bytes;
use fermata_engine::PortId;
use fermata_language::parse_duration;
use http_body_util::{BodyExt, Limited};

use super::admission::{self, Room};
use super::publish::Incoming;
use super::{Api, ApiError, Kind};

pub(super) fn routes(api: Arc<Api>) -> Router {
    Router::new()
        .route(
            "/ports/{application}/{port}",
            post(publish).layer(middleware::from_fn_with_state(api.clone(), admission::meter)),
        )
        .route("/healthz", get(async || "ok\n"))
        .route("/readyz", get(ready))
        .route("/metrics", get(metrics))
        .method_not_allowed_fallback(wrong_method)
        .with_state(api)
}

async fn publish(
    State(api): State<Arc<Api>>,
    path: Result<Path<(String, String)>, PathRejection>,
    Extension(room): Extension<Room>,
    uri: Uri,
    headers: HeaderMap,
    body: Body,
) -> Result<Response, ApiError> {
    let Path((application, port)) = path.map_err(|it| ApiError::bad_request(it.body_text()))?;
    let key = headers.get("idempotency-key").filter(|key| !key.is_empty());
    let incoming = Incoming {
        port: PortId::new(application, port),
        reply_timeout: reply_timeout(&uri)?,
        body: read_body(&api, &headers, body).await?,
        idempotency_key: key.map(|key| Bytes::copy_from_slice(key.as_bytes())),
        file_name: None,
    };
    let published = api.publish(room, incoming).await?;
    let (status, content_type, body) = match published.reply {
        Some(reply) => (reply.status as u16, reply.content_type, reply.body),
        None => {
            (202, "application/json".into(), format!("{{\"id\":\"{}\"}}\n", published.id).into())
        }
    };
    Ok((
        StatusCode::from_u16(status).unwrap_or(StatusCode::OK),
        [(header::CONTENT_TYPE, content_type)],
        body,
    )
        .into_response())
}

async fn read_body(api: &Api, headers: &HeaderMap, body: Body) -> Result<Bytes, ApiError> {
    let limit = api.limits.message_bytes;
    let declared =
        headers.get(header::CONTENT_LENGTH).and_then(|it| it.to_str().ok()?.parse::<u64>().ok());
    if declared.is_some_and(|size| size > limit as u64) {
        return Err(api.too_large());
    }
    Limited::new(body, limit).collect().await.map(|body| body.to_bytes()).map_err(|error| {
        let mut causes =
            std::iter::successors(Some(&*error as &dyn std::error::Error), |&it| it.source());
        causes.find_map(|it| it.downcast_ref().cloned()).unwrap_or_else(|| api.too_large())
    })
}

/// `?timeout=` is a duration, or a number of seconds.
fn reply_timeout(uri: &Uri) -> Result<Option<Duration>, ApiError> {
    let mut query = form_urlencoded::parse(uri.query().unwrap_or_default().as_bytes());
    let Some((_, text)) = query.find(|(name, _)| name == "timeout") else { return Ok(None) };
    let timeout =
        parse_duration(&text).or_else(|error| parse_duration(&format!("{text}s")).or(Err(error)));
    let timeout = timeout.and_then(|it| it.try_into().map_err(|_| "it cannot be negative".into()));
    timeout.map(Some).map_err(|why| ApiError::bad_request(format!("?timeout: {why}")))
}

async fn ready(State(api): State<Arc<Api>>) -> Result<&'static str, ApiError> {
    api.expect_running().map(|()| "ok\n")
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
