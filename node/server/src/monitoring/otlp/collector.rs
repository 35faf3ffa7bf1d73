//! The two ways of speaking OTLP.

use std::error::Error;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use axum::http::{HeaderMap, HeaderName, HeaderValue, header};
use opentelemetry_proto::tonic::collector::metrics::v1::ExportMetricsServiceRequest;
use opentelemetry_proto::tonic::collector::metrics::v1::metrics_service_client::MetricsServiceClient;
use opentelemetry_proto::tonic::collector::trace::v1::ExportTraceServiceRequest;
use opentelemetry_proto::tonic::collector::trace::v1::trace_service_client::TraceServiceClient;
use reqwest::{Url, redirect};
use tonic::Request;
use tonic::metadata::MetadataMap;
use tonic::transport::{Channel, Endpoint};
use tracing::{info, warn};

use crate::config::Protocol;

const TIMEOUT: Duration = Duration::from_secs(10);

type Failure = Box<dyn Error + Send + Sync>;

pub(super) struct Collector {
    transport: Transport,
    headers: HeaderMap,
    is_failing: AtomicBool,
}

enum Transport {
    Http(reqwest::Client, String),
    Grpc(Channel),
}

impl Collector {
    pub(super) fn new(endpoint: &str, protocol: Protocol, headers: &str) -> Result<Self, String> {
        let is_http = |url: &Url| matches!(url.scheme(), "http" | "https") && url.has_host();
        let url = Url::parse(endpoint).ok().filter(is_http);
        let url = url.ok_or("--otlp-endpoint must be a URL, such as http://localhost:4318")?;
        let unusable = |cause: &dyn Error| format!("cannot use --otlp-endpoint: {cause}");
        let transport = match protocol {
            Protocol::Http => {
                let client = reqwest::Client::builder().redirect(redirect::Policy::none());
                let client = client.build().map_err(|it| unusable(&it))?;
                Transport::Http(client, url.as_str().trim_end_matches('/').into())
            }
            Protocol::Grpc => Transport::Grpc(
                Endpoint::new(String::from(url)).map_err(|it| unusable(&it))?.connect_lazy(),
            ),
        };
        let header = |pair: &str| {
            let (name, value) = pair.split_once('=')?;
            let value = Vec::from_iter(percent_encoding::percent_decode_str(value.trim()));
            Some((HeaderName::try_from(name.trim()).ok()?, HeaderValue::try_from(value).ok()?))
        };
        let headers: Option<_> =
            headers.split(',').filter(|it| !it.is_empty()).map(header).collect();
        let headers = headers.ok_or("write --otlp-headers as NAME=VALUE,NAME=VALUE")?;
        Ok(Self { transport, headers, is_failing: false.into() })
    }

    /// Returns whether they were taken.
    pub(super) async fn send_spans(&self, spans: ExportTraceServiceRequest) -> bool {
        let export =
            |channel, it| async { TraceServiceClient::new(channel).export(it).await.map(drop) };
        self.send("traces", spans, export).await
    }

    pub(super) async fn send_metrics(&self, metrics: ExportMetricsServiceRequest) {
        let export =
            |channel, it| async { MetricsServiceClient::new(channel).export(it).await.map(drop) };
        self.send("metrics", metrics, export).await;
    }

    async fn send<M: prost::Message, F: Future<Output = tonic::Result<()>>>(
        &self,
        signal: &str,
        message: M,
        export: impl FnOnce(Channel, Request<M>) -> F,
    ) -> bool {
        let headers = self.headers.clone();
        let send = async {
            match &self.transport {
                Transport::Http(client, base) => {
                    let request = client.post(format!("{base}/v1/{signal}")).headers(headers);
                    let request = request.header(header::CONTENT_TYPE, "application/x-protobuf");
                    let response = request.body(message.encode_to_vec()).send().await;
                    response.and_then(|it| it.error_for_status()).map_err(|it| it.without_url())?;
                }
                Transport::Grpc(channel) => {
                    let metadata = MetadataMap::from_headers(headers);
                    export(
                        channel.clone(),
                        Request::from_parts(metadata, Default::default(), message),
                    )
                    .await?;
                }
            }
            Ok::<_, Failure>(())
        };
        let outcome =
            tokio::time::timeout(TIMEOUT, send).await.unwrap_or_else(|late| Err(late.into()));
        match (&outcome, self.is_failing.swap(outcome.is_err(), Relaxed)) {
            (Err(error), false) => {
                let causes = std::iter::successors(Some(&**error as &dyn Error), |&it| it.source());
                let cause = causes.last().map(ToString::to_string);
                warn!(
                    event = "otlp_failed",
                    signal, cause, "the collector does not take telemetry"
                );
            }
            (Ok(()), true) => info!(signal, "the collector takes telemetry"),
            _ => {}
        }
        outcome.is_ok()
    }
}
