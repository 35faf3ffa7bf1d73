//! The flags for an OpenTelemetry collector.

use std::time::Duration;

use clap::builder::{OsStr, Resettable};

use super::wait;

#[derive(clap::ValueEnum, Clone, Copy, Debug)]
pub(crate) enum Protocol {
    #[value(name = "http/protobuf")]
    Http,
    Grpc,
}

#[derive(clap::Args, Clone, Debug)]
#[command(next_help_heading = "Telemetry")]
pub(crate) struct OtlpFlags {
    /// The collector for traces and metrics, such as http://localhost:4318 [default: none is sent]
    #[arg(long, env = "FERMATA_OTLP_ENDPOINT", value_name = "URL", hide_default_value = true)]
    #[arg(default_value = standard("OTEL_EXPORTER_OTLP_ENDPOINT", None))]
    pub(crate) otlp_endpoint: Option<String>,

    /// How to speak to it
    #[arg(long, env = "FERMATA_OTLP_PROTOCOL", value_name = "PROTOCOL")]
    #[arg(default_value = standard("OTEL_EXPORTER_OTLP_PROTOCOL", Some("http/protobuf")))]
    pub(crate) otlp_protocol: Protocol,

    /// Headers for it, with percent-encoded values
    #[arg(long, env = "FERMATA_OTLP_HEADERS", value_name = "NAME=VALUE,…")]
    #[arg(default_value = standard("OTEL_EXPORTER_OTLP_HEADERS", None))]
    #[arg(hide_env_values = true, hide_default_value = true)]
    pub(crate) otlp_headers: Option<String>,

    /// How often it gets the metrics
    #[arg(long, env = "FERMATA_OTLP_INTERVAL", value_name = "DURATION", default_value = "15s")]
    #[arg(value_parser = wait)]
    pub(crate) otlp_interval: Duration,

    /// The share of messages that start a trace, of those that come without one
    #[arg(long, env = "FERMATA_TRACE_RATIO", value_name = "0..1", default_value = "1")]
    #[arg(value_parser = ratio)]
    pub(crate) trace_ratio: f64,
}

/// OpenTelemetry's own variable serves as a flag's default.
fn standard(variable: &str, usual: Option<&str>) -> Resettable<OsStr> {
    let value = std::env::var(variable).ok().filter(|it| !it.is_empty());
    value.or(usual.map(Into::into)).map(OsStr::from).into()
}

fn ratio(text: &str) -> Result<f64, &'static str> {
    text.parse().ok().filter(|it| (0.0..=1.0).contains(it)).ok_or("write a number from 0 to 1")
}

impl OtlpFlags {
    pub(crate) fn endpoint(&self) -> Option<&str> {
        self.otlp_endpoint.as_deref().filter(|it| !it.is_empty())
    }

    pub(crate) fn traced_share(&self) -> Option<f64> {
        self.endpoint().map(|_| self.trace_ratio)
    }
}
