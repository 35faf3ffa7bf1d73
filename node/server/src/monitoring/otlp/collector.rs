//! `opentelemetry-otlp`'s exporters, set up from the node's flags, and what becomes of each export.
//!
//! The library encodes, sends and retries. It returns success when the collector has rejected part
//! of a request, and tells of that only in a `tracing` event, which [`Rejections`] listens for.

use std::error::Error;
use std::fmt::Debug;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use axum::http::{self, HeaderMap, HeaderName, HeaderValue, header};
use bytes::Bytes;
use http_body_util::{BodyExt, Limited};
use opentelemetry_http::{HttpClient, HttpError};
use opentelemetry_otlp::{
    MetricExporter, RetryPolicy, SpanExporter, WithExportConfig, WithHttpConfig, WithTonicConfig,
};
use opentelemetry_sdk::Resource;
use opentelemetry_sdk::error::OTelSdkResult;
use opentelemetry_sdk::metrics::data::ResourceMetrics;
use opentelemetry_sdk::metrics::exporter::PushMetricExporter;
use opentelemetry_sdk::trace::{SpanData, SpanExporter as _};
use parking_lot::Mutex;
use reqwest::{Url, redirect};
use tonic::metadata::MetadataMap;
use tonic::transport::{Channel, Endpoint};
use tracing::field::{Field, Visit};
use tracing::instrument::WithSubscriber;
use tracing::level_filters::LevelFilter;
use tracing::{Dispatch, Event, Subscriber, info, warn};
use tracing_subscriber::layer::{Context, Layer, SubscriberExt};

use crate::config::Protocol;

/// For one export, with its retries.
const TIMEOUT: Duration = Duration::from_secs(10);
/// With the library's back-off, this many fill most of [`TIMEOUT`].
const RETRIES: usize = 7;
const RESPONSE_BYTES_MAX: usize = 4 << 20;

/// Sends one batch of spans and one set of metrics at a time.
pub(super) struct Collector {
    spans: (SpanExporter, Rejections),
    metrics: (MetricExporter, Rejections),
    is_failing: AtomicBool,
}

impl Collector {
    pub(super) fn new(
        endpoint: &str,
        protocol: Protocol,
        headers: &str,
        resource: &Resource,
    ) -> Result<Self, String> {
        let is_http = |url: &Url| matches!(url.scheme(), "http" | "https") && url.has_host();
        let url = Url::parse(endpoint).ok().filter(is_http);
        let url = url.ok_or("--otlp-endpoint must be a URL, such as http://localhost:4318")?;
        let headers =
            parse_headers(headers).ok_or("write --otlp-headers as NAME=VALUE,NAME=VALUE")?;
        let (mut spans, metrics) = exporters(url, protocol, headers)
            .map_err(|cause| format!("cannot use --otlp-endpoint: {cause}"))?;
        spans.set_resource(resource);
        let (spans, metrics) = ((spans, Rejections::new()), (metrics, Rejections::new()));
        Ok(Self { spans, metrics, is_failing: false.into() })
    }

    /// Returns how many of them the collector has taken.
    pub(super) async fn send_spans(&self, spans: Vec<SpanData>) -> u64 {
        let ((exporter, rejections), count) = (&self.spans, spans.len() as u64);
        let rejected = self.export("traces", exporter.export(spans), rejections).await;
        rejected.map_or(0, |rejected| count.saturating_sub(rejected))
    }

    pub(super) async fn send_metrics(&self, metrics: &ResourceMetrics) {
        let (exporter, rejections) = &self.metrics;
        self.export("metrics", exporter.export(metrics), rejections).await;
    }

    /// Returns how many items the collector has rejected, or `None` if the whole request failed.
    async fn export(
        &self,
        signal: &str,
        export: impl Future<Output = OTelSdkResult>,
        rejections: &Rejections,
    ) -> Option<u64> {
        let export = export.with_subscriber(rejections.subscriber.clone());
        let outcome = tokio::time::timeout(TIMEOUT, export).await;
        let Rejection { count, message } = std::mem::take(&mut *rejections.latest.lock());
        let (rejected, failure) = match outcome {
            Ok(Ok(())) if count == 0 => (Some(0), None),
            Ok(Ok(())) => (Some(count), Some(format!("it has rejected {count}: {message}"))),
            Ok(Err(error)) => (None, Some(format!("{error} {message}").trim_end().into())),
            Err(late) => (None, Some(late.to_string())),
        };
        let was_failing = self.is_failing.swap(failure.is_some(), Relaxed);
        match failure {
            Some(cause) if !was_failing => {
                warn!(event = "otlp_failed", signal, cause, "the collector does not take telemetry")
            }
            None if was_failing => info!(signal, "the collector takes telemetry"),
            _ => {}
        }
        rejected
    }
}

fn parse_headers(text: &str) -> Option<HeaderMap> {
    let header = |pair: &str| {
        let (name, value) = pair.split_once('=')?;
        let value = Vec::from_iter(percent_encoding::percent_decode_str(value.trim()));
        Some((HeaderName::try_from(name.trim()).ok()?, HeaderValue::try_from(value).ok()?))
    };
    text.split(',').filter(|it| !it.is_empty()).map(header).collect()
}

/// The library would add the headers of `$OTEL_EXPORTER_OTLP_HEADERS` over those of the flag, so
/// both protocols replace a request's headers just before it is sent.
fn exporters(
    url: Url,
    protocol: Protocol,
    headers: HeaderMap,
) -> Result<(SpanExporter, MetricExporter), Box<dyn Error>> {
    let (spans, metrics) = (SpanExporter::builder(), MetricExporter::builder());
    match protocol {
        Protocol::Http => {
            let client = reqwest::Client::builder().redirect(redirect::Policy::none()).build()?;
            let (client, base) = (Http { client, headers }, url.as_str().trim_end_matches('/'));
            let spans = over_http(spans.with_http(), client.clone(), format!("{base}/v1/traces"));
            let metrics = over_http(metrics.with_http(), client, format!("{base}/v1/metrics"));
            Ok((spans.build()?, metrics.build()?))
        }
        Protocol::Grpc => {
            let channel = Endpoint::new(String::from(url))?.connect_lazy();
            let spans = over_grpc(spans.with_tonic(), channel.clone(), headers.clone());
            Ok((spans.build()?, over_grpc(metrics.with_tonic(), channel, headers).build()?))
        }
    }
}

fn over_http<B: WithExportConfig + WithHttpConfig>(builder: B, client: Http, url: String) -> B {
    let builder = builder.with_http_client(client).with_endpoint(url).with_timeout(TIMEOUT);
    let builder = builder.with_protocol(opentelemetry_otlp::Protocol::HttpBinary);
    builder.with_retry_policy(RetryPolicy::recommended().with_max_retries(RETRIES))
}

fn over_grpc<B: WithExportConfig + WithTonicConfig>(
    builder: B,
    channel: Channel,
    headers: HeaderMap,
) -> B {
    let replace_headers = move |mut request: tonic::Request<()>| {
        *request.metadata_mut() = MetadataMap::from_headers(headers.clone());
        Ok(request)
    };
    let builder =
        builder.with_channel(channel).with_interceptor(replace_headers).with_timeout(TIMEOUT);
    builder.with_retry_policy(RetryPolicy::recommended().with_max_retries(RETRIES))
}

/// The library's own client is another version of reqwest, and follows redirects.
#[derive(Clone, Debug)]
struct Http {
    client: reqwest::Client,
    headers: HeaderMap,
}

#[tonic::async_trait]
impl HttpClient for Http {
    async fn send_bytes(
        &self,
        request: http::Request<Bytes>,
    ) -> Result<http::Response<Bytes>, HttpError> {
        let post = self.client.post(request.uri().to_string()).headers(self.headers.clone());
        let post = post.header(header::CONTENT_TYPE, "application/x-protobuf");
        let response = post.body(request.into_body()).send().await.inspect_err(|error| {
            // For `Rejections`, since the library's error says only "network error".
            let causes = std::iter::successors(error.source(), |&it| it.source());
            warn!(error_message = causes.last().map(|cause| format!("({cause})")));
        })?;
        let (head, body) = http::Response::from(response).into_parts();
        let body = Limited::new(body, RESPONSE_BYTES_MAX).collect().await?;
        Ok(http::Response::from_parts(head, body.to_bytes()))
    }
}

/// A subscriber for the warnings of an export, and what they have said.
struct Rejections {
    subscriber: Dispatch,
    latest: Arc<Mutex<Rejection>>,
}

#[derive(Default)]
struct Rejection {
    count: u64,
    message: String,
}

impl Rejections {
    fn new() -> Self {
        let latest = Arc::<Mutex<Rejection>>::default();
        let subscriber = tracing_subscriber::registry().with(Recorder(latest.clone()));
        Self { subscriber: subscriber.with(LevelFilter::WARN).into(), latest }
    }
}

struct Recorder(Arc<Mutex<Rejection>>);

impl<S: Subscriber> Layer<S> for Recorder {
    fn on_event(&self, event: &Event<'_>, _: Context<'_, S>) {
        event.record(&mut *self.0.lock());
    }
}

impl Visit for Rejection {
    fn record_i64(&mut self, field: &Field, value: i64) {
        if matches!(field.name(), "rejected_spans" | "rejected_data_points") {
            self.count = value.try_into().unwrap_or(0);
        }
    }

    fn record_str(&mut self, field: &Field, value: &str) {
        if field.name() == "error_message" {
            self.message = value.chars().take(200).collect();
        }
    }

    fn record_debug(&mut self, _: &Field, _: &dyn Debug) {}
}
