//! The engine's spans and the node's metrics, in the types of OpenTelemetry's SDK.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::sync::{Arc, Weak};
use std::time::{Duration, UNIX_EPOCH};

use fermata_engine::{Span, SpanKind, Trace};
use jiff::Timestamp;
use opentelemetry::metrics::{AsyncInstrument, Histogram, Meter, MeterProvider};
use opentelemetry::trace::{self, Link, SpanContext, SpanId, Status, TraceFlags, TraceState};
use opentelemetry::{InstrumentationScope, KeyValue};
use opentelemetry_sdk::Resource;
use opentelemetry_sdk::error::OTelSdkResult;
use opentelemetry_sdk::metrics::data::ResourceMetrics;
use opentelemetry_sdk::metrics::reader::MetricReader;
use opentelemetry_sdk::metrics::{
    InstrumentKind, ManualReader, Pipeline, SdkMeterProvider, Stream, Temporality,
};
use opentelemetry_sdk::trace::{SpanData, SpanLinks};
use parking_lot::Mutex;

use crate::monitoring::metrics::{Labels, Metric};
use crate::telemetry::{Latencies, cause};

const VERSION: &str = env!("CARGO_PKG_VERSION");
/// For one metric. The SDK merges any more into one series, by default from 2,000 on.
const SERIES_MAX: usize = 25_000;

type Points = Mutex<Vec<(Labels, u64)>>;

pub(super) fn resource(node_name: &str) -> Resource {
    let attributes = attributes(vec![
        ("service.name", std::env::var("OTEL_SERVICE_NAME").unwrap_or("fermata".into())),
        ("service.version", VERSION.into()),
        ("service.instance.id", node_name.into()),
    ]);
    Resource::builder_empty().with_attributes(attributes).build()
}

fn scope() -> InstrumentationScope {
    InstrumentationScope::builder("fermata").with_version(VERSION).build()
}

fn attributes(labels: Labels) -> Vec<KeyValue> {
    labels.into_iter().map(|(key, value)| KeyValue::new(key, value)).collect()
}

/// Built directly, not by a tracer: its ids are stored with the message or instance, and it has
/// already ended.
pub(super) fn span((partition, mut span): (u32, Span)) -> SpanData {
    let context = |it: Trace| {
        let (trace, span) = (it.id().into(), it.span.into());
        SpanContext::new(trace, span, TraceFlags::SAMPLED, false, TraceState::NONE)
    };
    let time = |it: Timestamp| it.try_into().unwrap_or(UNIX_EPOCH);
    span.attributes.push(("fermata.partition", partition.to_string()));
    let mut links = SpanLinks::default();
    links.links.extend(span.link.map(|link| Link::with_context(context(link))));
    SpanData {
        span_context: context(span.context),
        parent_span_id: span.parent.map_or(SpanId::INVALID, SpanId::from),
        parent_span_is_remote: false,
        span_kind: match span.kind {
            SpanKind::Arrival => trace::SpanKind::Server,
            SpanKind::Step => trace::SpanKind::Internal,
            SpanKind::Attempt => trace::SpanKind::Client,
        },
        name: span.name.into(),
        start_time: time(span.start),
        end_time: time(span.end.unwrap_or_default().max(span.start)),
        attributes: attributes(span.attributes),
        dropped_attributes_count: 0,
        events: Default::default(),
        links,
        status: span.failure.map_or(Status::Unset, |it| Status::error(cause(&it).to_owned())),
        instrumentation_scope: scope(),
    }
}

/// An observable instrument for each metric. A collector that hands them to Prometheus gives them
/// the names that `/metrics` has.
pub(super) struct Instruments {
    meter: Meter,
    reader: SharedReader,
    /// By metric, the points that its instrument is to report next.
    pending: BTreeMap<&'static str, Arc<Points>>,
    _provider: SdkMeterProvider,
}

impl Instruments {
    pub(super) fn new(resource: Resource) -> Self {
        let reader = SharedReader(ManualReader::builder().build().into());
        let provider = SdkMeterProvider::builder().with_resource(resource);
        let provider = provider.with_reader(reader.clone()).with_view(|instrument| {
            let has_labels = instrument.kind() != InstrumentKind::Histogram;
            Stream::builder().with_cardinality_limit(SERIES_MAX).build().ok().filter(|_| has_labels)
        });
        let provider = provider.build();
        let meter = provider.meter_with_scope(scope());
        Self { meter, reader, pending: BTreeMap::new(), _provider: provider }
    }

    pub(super) fn commit_seconds(&self) -> Histogram<f64> {
        let histogram = self.meter.f64_histogram(format!("fermata_{}", Latencies::NAME));
        histogram
            .with_description(Latencies::HELP)
            .with_boundaries(Latencies::bounds().collect())
            .build()
    }

    /// `metrics`, and the histogram as it is now.
    pub(super) fn collect(&mut self, metrics: Vec<Metric>) -> ResourceMetrics {
        for Metric { name, help, is_total, points } in metrics {
            if let Entry::Vacant(entry) = self.pending.entry(name) {
                let (pending, name) =
                    (entry.insert(Arc::default()).clone(), format!("fermata_{name}"));
                if is_total {
                    let counter = self.meter.u64_observable_counter(name).with_description(help);
                    counter.with_callback(move |it| report(&pending, it)).build();
                } else {
                    let gauge = self.meter.u64_observable_gauge(name).with_description(help);
                    gauge.with_callback(move |it| report(&pending, it)).build();
                }
            }
            *self.pending[name].lock() = points;
        }
        let mut collected = ResourceMetrics::default();
        // It fails only after the provider has shut down.
        self.reader.collect(&mut collected).ok();
        collected
    }
}

fn report(pending: &Points, instrument: &dyn AsyncInstrument<u64>) {
    for (labels, value) in pending.lock().drain(..) {
        instrument.observe(value, &attributes(labels));
    }
}

/// The provider takes its reader by value, so collecting on demand needs a second handle.
#[derive(Clone, Debug)]
struct SharedReader(Arc<ManualReader>);

impl MetricReader for SharedReader {
    fn register_pipeline(&self, pipeline: Weak<Pipeline>) {
        self.0.register_pipeline(pipeline);
    }

    fn collect(&self, metrics: &mut ResourceMetrics) -> OTelSdkResult {
        self.0.collect(metrics)
    }

    fn force_flush(&self) -> OTelSdkResult {
        self.0.force_flush()
    }

    fn shutdown_with_timeout(&self, timeout: Duration) -> OTelSdkResult {
        self.0.shutdown_with_timeout(timeout)
    }

    fn temporality(&self, kind: InstrumentKind) -> Temporality {
        self.0.temporality(kind)
    }
}
