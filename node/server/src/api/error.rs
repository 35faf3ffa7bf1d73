//! Why a request failed, as a gRPC status or as an RFC 9457 problem document.

use axum::http::{HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};
use fermata_engine::Rejection;
use fermata_language::Refusal;
use fermata_proto::ERROR_CODE_KEY;
use serde_json::json;
use tonic::metadata::MetadataValue;
use tonic::{Code, Status};

use crate::partition::Unavailable;

#[derive(Clone, Debug, thiserror::Error)]
#[error("{message}")]
pub(super) struct ApiError {
    kind: Kind,
    /// For programs, such as `Malformed`.
    code: &'static str,
    message: String,
    /// A line and a column of the document.
    position: Option<(u32, u32)>,
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Kind {
    Invalid,
    NotFound,
    WrongMethod,
    Conflict,
    TooLarge,
    KeyReused,
    Overloaded,
    Unavailable,
    PortStopped,
    NoReply,
    ReplyTimeout,
    Internal,
}

impl Kind {
    fn statuses(self) -> (StatusCode, Code) {
        match self {
            Self::Invalid => (StatusCode::BAD_REQUEST, Code::InvalidArgument),
            Self::NotFound => (StatusCode::NOT_FOUND, Code::NotFound),
            Self::WrongMethod => (StatusCode::METHOD_NOT_ALLOWED, Code::Unimplemented),
            Self::Conflict => (StatusCode::CONFLICT, Code::FailedPrecondition),
            Self::TooLarge => (StatusCode::PAYLOAD_TOO_LARGE, Code::OutOfRange),
            Self::KeyReused => (StatusCode::UNPROCESSABLE_ENTITY, Code::AlreadyExists),
            Self::Overloaded => (StatusCode::TOO_MANY_REQUESTS, Code::ResourceExhausted),
            Self::Unavailable => (StatusCode::SERVICE_UNAVAILABLE, Code::Unavailable),
            Self::PortStopped => (StatusCode::SERVICE_UNAVAILABLE, Code::FailedPrecondition),
            Self::NoReply => (StatusCode::BAD_GATEWAY, Code::Aborted),
            Self::ReplyTimeout => (StatusCode::GATEWAY_TIMEOUT, Code::DeadlineExceeded),
            Self::Internal => (StatusCode::INTERNAL_SERVER_ERROR, Code::Internal),
        }
    }
}

impl ApiError {
    pub(super) fn new(kind: Kind, code: &'static str, message: impl Into<String>) -> Self {
        Self { kind, code, message: message.into(), position: None }
    }

    pub(super) fn bad_request(message: impl Into<String>) -> Self {
        Self::new(Kind::Invalid, "BadRequest", message)
    }

    pub(super) fn stopping() -> Self {
        Self::new(Kind::Unavailable, "Unavailable", "the node is stopping")
    }
}

impl From<Rejection> for ApiError {
    fn from(rejection: Rejection) -> Self {
        let (kind, code) = match rejection {
            Rejection::NotFound(_) => (Kind::NotFound, "NotFound"),
            Rejection::Conflict(_) => (Kind::Conflict, "Conflict"),
            Rejection::KeyReused => (Kind::KeyReused, "KeyReused"),
            Rejection::Invalid(_) => (Kind::Invalid, "BadRequest"),
            Rejection::PortStopped(_) => (Kind::PortStopped, "PortStopped"),
            Rejection::Internal(_) => (Kind::Internal, "InternalError"),
        };
        Self::new(kind, code, rejection.to_string())
    }
}

impl From<Refusal> for ApiError {
    fn from(Refusal { code, message, position }: Refusal) -> Self {
        let kind = if code == "TooLarge" { Kind::TooLarge } else { Kind::Invalid };
        Self { kind, code, message, position }
    }
}

impl From<Unavailable> for ApiError {
    fn from(cause: Unavailable) -> Self {
        Self::new(Kind::Unavailable, "Unavailable", cause.to_string())
    }
}

impl From<ApiError> for Status {
    fn from(error: ApiError) -> Self {
        let ApiError { kind, code, mut message, .. } = error.clone();
        // It travels percent-encoded in a header, and clients take only 8 KiB of those.
        const MESSAGE_BYTES_MAX: usize = 2_000;
        if message.len() > MESSAGE_BYTES_MAX {
            message.truncate(message.floor_char_boundary(MESSAGE_BYTES_MAX));
            message.push('…');
        }
        let mut status = Self::new(kind.statuses().1, message);
        status.metadata_mut().insert(ERROR_CODE_KEY, MetadataValue::from_static(code));
        status.set_source(std::sync::Arc::new(error));
        status
    }
}

impl IntoResponse for ApiError {
    fn into_response(self) -> Response {
        let status = self.kind.statuses().0;
        let mut problem = json!({
            "type": "about:blank",
            "title": status.canonical_reason(),
            "status": status.as_u16(),
            "code": self.code,
            "detail": self.message,
        });
        if let Some((line, column)) = self.position {
            (problem["line"], problem["column"]) = (line.into(), column.into());
        }
        let content_type = [(header::CONTENT_TYPE, "application/problem+json")];
        let mut response = (status, content_type, format!("{problem}\n")).into_response();
        if matches!(self.kind, Kind::Overloaded | Kind::Unavailable | Kind::PortStopped) {
            response.headers_mut().insert(header::RETRY_AFTER, HeaderValue::from_static("1"));
        }
        response
    }
}
