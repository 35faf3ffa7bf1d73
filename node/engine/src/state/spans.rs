//! Makes the spans of distributed traces. A message and an instance each store the span that caused
//! them, so a trace crosses partitions and restarts as they do.
//!
//! Invariant: a span holds names from the definition, and nothing from a body. If no spans are
//! made, a caller's context is passed on unchanged.

use fermata_language::{MessageId, StepId};

use super::State;
use crate::model::records::event::Kind;
use crate::model::{Id, records, time};
use crate::{Effect, InstanceId, PortId, Span, SpanKind, Trace};

/// A child span that starts now, if spans are made and `parent` is sampled.
fn child(state: &State, parent: Option<Trace>, kind: SpanKind) -> Option<Box<Span>> {
    let parent = parent.filter(|it| it.is_sampled && state.limits.traced_share.is_some())?;
    Some(Box::new(Span {
        context: Trace { span: state.ids.random() as u64 | 1, ..parent },
        parent: Some(parent.span),
        name: String::new(),
        kind,
        start: time::timestamp(state.now),
        end: None,
        attributes: Vec::new(),
        link: None,
        failure: None,
    }))
}

fn emit(state: &mut State, span: Box<Span>) -> Option<Trace> {
    let context = span.context;
    state.emit(Effect::Span(span));
    Some(context)
}

impl Span {
    fn at_port(&mut self, verb: &str, port: &PortId, message: MessageId) {
        self.name = format!("{verb} {port}");
        self.attributes = vec![
            ("fermata.application", port.application.to_string()),
            ("fermata.port", port.port.to_string()),
            ("messaging.message.id", message.to_string()),
        ];
    }
}

/// Emits the span of a message that has come in by a port. Returns the context that the message is
/// to carry.
pub(crate) fn arrival(
    state: &mut State,
    port: &PortId,
    message: MessageId,
    given: Option<Trace>,
) -> Option<Trace> {
    let parent = given.or_else(|| {
        let (share, id) = (state.limits.traced_share?, state.ids.random());
        let is_sampled = f64::from(id as u32) < share * 2_f64.powi(32);
        is_sampled.then_some(Trace { id: Id::new(id), span: 0, is_sampled })
    });
    let Some(mut span) = child(state, parent, SpanKind::Arrival) else { return given };
    span.parent = given.map(|it| it.span);
    span.at_port("receive", port, message);
    emit(state, span)
}

/// Emits the span of an event in an instance's history. It starts at the previous event, and so
/// covers any wait.
pub(crate) fn event(
    state: &mut State,
    instance: &mut records::Instance,
    kind: Kind,
    step: Option<StepId>,
    detail: &str,
) {
    let Some(mut span) = child(state, instance.trace, SpanKind::Step) else { return };
    let version = state.catalog.version(&instance.application, instance.version);
    let step = version.zip(step).map(|(version, step)| version.application.step(step));
    let event = kind.as_str_name().to_lowercase();
    span.name = match step {
        _ if kind == Kind::Started => {
            instance.trace = Some(span.context);
            format!("start {}/{}", instance.application, instance.orchestration)
        }
        Some(step) => step.label.to_string(),
        None => event.clone(),
    };
    let before = instance.recent.last().map_or(instance.updated_at, |event| event.at);
    (span.end, span.start) = (Some(span.start), time::timestamp(before.max(instance.started_at)));
    span.failure = (kind == Kind::Suspended).then(|| detail.into());
    span.attributes = vec![
        ("fermata.application", instance.application.clone()),
        ("fermata.orchestration", instance.orchestration.clone()),
        ("fermata.instance", InstanceId(instance.id).to_string()),
        ("fermata.event", event),
    ];
    span.attributes.extend(step.map(|step| ("fermata.location", step.location.to_string())));
    emit(state, span);
}

/// An instance stays in one trace for life. If it takes a message from another trace, this emits a
/// span there that links to the instance's.
pub(crate) fn consumption(state: &mut State, instance: &mut records::Instance, of: Option<Trace>) {
    instance.trace = instance.trace.or(of);
    let foreign = of.filter(|of| instance.trace.is_some_and(|own| own.id != of.id));
    if let Some(mut span) = child(state, foreign, SpanKind::Step) {
        span.name = format!("consume {}/{}", instance.application, instance.orchestration);
        span.attributes = vec![("fermata.instance", InstanceId(instance.id).to_string())];
        span.link = instance.trace;
        emit(state, span);
    }
}

/// Begins the span of an attempt to deliver. It is emitted when the attempt ends.
pub(crate) fn attempt(
    state: &State,
    port: &PortId,
    copy: &records::MessageCopy,
    number: u32,
) -> Option<Box<Span>> {
    let mut span = child(state, copy.trace, SpanKind::Attempt)?;
    span.at_port("send", port, copy.message.id.message());
    span.attributes.push(("fermata.attempt", number.to_string()));
    Some(span)
}
