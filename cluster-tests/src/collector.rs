//! An OpenTelemetry receiver on loopback, for both of OTLP's protocols.

use std::sync::Arc;

use axum::Router;
use axum::extract::State;
use axum::http::{HeaderMap, Uri};
use axum::response::IntoResponse;
use bytes::Bytes;
use opentelemetry_proto::tonic::collector::metrics::v1::ExportMetricsServiceRequest;
use opentelemetry_proto::tonic::collector::trace::v1::ExportTraceServiceRequest;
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
) -> impl IntoResponse {
    // gRPC puts five bytes before a message.
    let is_grpc = uri.path().ends_with("/Export");
    let (body, mut received) = (&body[if is_grpc { 5 } else { 0 }..], received.lock());
    received.headers = headers;
    if uri.path().contains("trace") {
        let all = ExportTraceServiceRequest::decode(body).unwrap().resource_spans.into_iter();
        received.spans.extend(all.flat_map(|it| it.scope_spans).flat_map(|it| it.spans));
    } else {
        let all = ExportMetricsServiceRequest::decode(body).unwrap().resource_metrics.into_iter();
        received.metrics.extend(all.flat_map(|it| it.scope_metrics).flat_map(|it| it.metrics));
    }
    ([("grpc-status", "0")], vec![0; if is_grpc { 5 } else { 0 }])
}
