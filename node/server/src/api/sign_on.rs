//! The console's side of single sign-on: the authorization code flow, with PKCE.
//!
//! The browser keeps what one sign-on needs between its two steps, so any node can take either.

use axum::Router;
use axum::body::Bytes;
use axum::extract::{DefaultBodyLimit, State};
use axum::http::header;
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::json;

use super::Api;
use crate::refusal::{Kind, Refusal};
use crate::security::SignOn;

const BODY_BYTES_MAX: usize = 64 << 10;

pub(super) fn routes(api: Api) -> Router {
    let ways = async |State(api): State<Api>| {
        let security = &api.cluster.security;
        respond(
            &json!({ "provider": security.sign_on.is_some(), "tokens": security.tokens.is_some() }),
        )
    };
    let begin = async |State(api): State<Api>, body: Bytes| {
        Ok::<_, Refusal>(respond(&sign_on(&api)?.begin(read(&body)?).await?))
    };
    let finish = async |State(api): State<Api>, body: Bytes| {
        Ok::<_, Refusal>(respond(&sign_on(&api)?.finish(read(&body)?).await?))
    };
    let refresh = async |State(api): State<Api>, body: Bytes| {
        Ok::<_, Refusal>(respond(&sign_on(&api)?.refresh(read(&body)?).await?))
    };
    Router::new()
        .route("/sso", get(ways))
        .route("/sso/begin", post(begin))
        .route("/sso/finish", post(finish))
        .route("/sso/refresh", post(refresh))
        .layer(DefaultBodyLimit::max(BODY_BYTES_MAX))
        .method_not_allowed_fallback(super::http::wrong_method)
        .with_state(api)
}

fn sign_on(api: &Api) -> Result<&SignOn, Refusal> {
    let sign_on = api.cluster.security.sign_on.as_ref();
    sign_on.ok_or_else(|| Refusal::new(Kind::NotFound, "this node has no --oidc"))
}

fn read<T: DeserializeOwned>(body: &[u8]) -> Result<T, Refusal> {
    serde_json::from_slice(body).map_err(|error| Refusal::bad_request(error.to_string()))
}

fn respond(answer: &impl Serialize) -> Response {
    let headers = [(header::CONTENT_TYPE, "application/json"), (header::CACHE_CONTROL, "no-store")];
    (headers, json!(answer).to_string()).into_response()
}
