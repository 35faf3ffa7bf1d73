//! An OpenTelemetry receiver on loopback, for both of OTLP's protocols.

use std::collections::VecDeque;
use std::sync::Arc;

use axum::Router;
use axum::body::Body;
use axum::extract::State;
use axum::http::{HeaderMap, StatusCode, Uri};
use axum::response::{IntoResponse, Response};
use bytes::Bytes;
use http_body_util::{BodyExt, Full};
use opentelemetry_proto::tonic::collector::metrics::v1::ExportMetricsServiceRequest;
use opentelemetry_proto::tonic::collector::trace::v1::{
    ExportTracePartialSuccess, ExportTraceServiceRequest, ExportTraceServiceResponse,
};
use opentelemetry_proto::tonic::metrics::v1::Metric;
use opentelemetry_proto::tonic::trace::v1::Span;
use parking_lot::Mutex;
use prost::Message;
use tokio::net::TcpListener;
use tokio::task::JoinHandle;

pub struct Collector {
    pub url: String,
    pub received: Arc<Mutex<Received>>,
    server: JoinHandle<()>,
}

#[derive(Default)]
pub struct Received {
    pub spans: Vec<Span>,
    pub metrics: Vec<Metric>,
    /// Of the latest request.
    pub headers: HeaderMap,
    /// How it answers the next requests with spans. After those it takes them all.
    pub script: VecDeque<Refusal>,
}

pub enum Refusal {
    /// An HTTP status, with a `Location` that leads back to this collector.
    Status(u16),
    /// A partial success, which rejects one span.
    OneSpan,
}

impl Collector {
    pub async fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let (url, received) =
            (format!("http://{}", listener.local_addr().unwrap()), Arc::default());
        let routes = Router::new().fallback(receive).with_state(Arc::clone(&received));
        let server = tokio::spawn(async { axum::serve(listener, routes).await.unwrap() });
        Self { url, received, server }
    }
}

impl Drop for Collector {
    fn drop(&mut self) {
        self.server.abort();
    }
}

async fn receive(
    State(received): State<Arc<Mutex<Received>>>,
    uri: Uri,
    headers: HeaderMap,
    body: Bytes,
) -> Response {
    // gRPC puts five bytes before a message.
    let is_grpc = uri.path().ends_with("/Export");
    let (body, mut received) = (&body[if is_grpc { 5 } else { 0 }..], received.lock());
    received.headers = headers;
    let mut answer = Vec::new();
    if uri.path().contains("trace") {
        let all = ExportTraceServiceRequest::decode(body).unwrap().resource_spans.into_iter();
        let mut spans: Vec<_> = all.flat_map(|it| it.scope_spans).flat_map(|it| it.spans).collect();
        match received.script.pop_front() {
            Some(Refusal::Status(status)) => {
                let status = StatusCode::from_u16(status).unwrap();
                return (status, [("location", uri.path())]).into_response();
            }
            Some(Refusal::OneSpan) => {
                spans.pop();
                let partial_success = Some(ExportTracePartialSuccess {
                    rejected_spans: 1,
                    error_message: "too old".into(),
                });
                answer = ExportTraceServiceResponse { partial_success }.encode_to_vec();
            }
            None => {}
        }
        received.spans.extend(spans);
    } else {
        let all = ExportMetricsServiceRequest::decode(body).unwrap().resource_metrics.into_iter();
        received.metrics.extend(all.flat_map(|it| it.scope_metrics).flat_map(|it| it.metrics));
    }
    if !is_grpc {
        return answer.into_response();
    }
    let framed = [&[0][..], &(answer.len() as u32).to_be_bytes(), &answer].concat();
    // With `grpc-status` among the headers, a client would not read the message.
    let trailers = HeaderMap::from_iter([("grpc-status".parse().unwrap(), 0.into())]);
    let body = Full::new(Bytes::from(framed)).with_trailers(async { Some(Ok(trailers)) });
    Response::new(Body::new(body))
}
