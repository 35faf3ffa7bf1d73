//! Sends a message in an HTTP request, and reads the answer.

use std::error::Error;
use std::io;
use std::sync::LazyLock;

use async_trait::async_trait;
use bytes::{Bytes, BytesMut};
use fermata_engine::{Delivery, Failure, FailureKind, Outcome};
use fermata_language::{
    Application, Document, Format, Limits, Message, Payload, Refusal, Secrets, Target,
};
use jiff::{SignedDuration, Timestamp};
use reqwest::header::{CONTENT_TYPE, HeaderMap, HeaderName, HeaderValue, RETRY_AFTER};
use reqwest::{Client, ClientBuilder, Method, RequestBuilder, Response, redirect};
use tokio::sync::Semaphore;

use super::address::{HttpCall, RequestTemplate};
use super::content::{self, Packing};
use crate::blocking::sized;
use crate::sink::{Deadline, Host, Outgoing, Sink};

/// How much is read of a response that nobody will parse.
const IGNORED_BYTES_MAX: usize = 256 << 10;

/// Bounds the memory of compressed responses, which cannot be refused as a request can.
static UNPACKING: Semaphore = Semaphore::const_new(4);

static CLIENT: LazyLock<reqwest::Result<Client>> = LazyLock::new(|| client().build());
/// A kept connection may have been closed just as it is used, which would put a delivery in doubt.
static UNPOOLED: LazyLock<reqwest::Result<Client>> =
    LazyLock::new(|| client().pool_max_idle_per_host(0).build());

fn client() -> ClientBuilder {
    // A redirect could lead a secret, or a message, to a host that the port does not name.
    Client::builder()
        .redirect(redirect::Policy::none())
        .user_agent(concat!("fermata/", env!("CARGO_PKG_VERSION")))
}

#[derive(Debug)]
pub(super) struct HttpSink {
    pub(super) method: &'static str,
    pub(super) request: RequestTemplate,
}

#[async_trait]
impl Sink for HttpSink {
    async fn send(&self, batch: &[Outgoing], host: &dyn Host) -> Vec<Outcome> {
        let [outgoing] = batch else { unreachable!("its `batch_max` is 1") };
        vec![send(self, outgoing, host).await.unwrap_or_else(Outcome::Failed)]
    }
}

impl Target for HttpSink {
    fn destination(
        &self,
        application: &Application,
        message: &Message,
        secrets: &mut Secrets<'_>,
        limits: &Limits,
    ) -> Result<String, String> {
        Ok(application.render(message, secrets, limits, |it| self.request.render(it))?.url.into())
    }

    fn success_status(&self) -> Option<u16> {
        Some(200)
    }
}

async fn send(sink: &HttpSink, outgoing: &Outgoing, host: &dyn Host) -> Result<Outcome, Failure> {
    let Outgoing { delivery, message } = outgoing;
    let deadline = Deadline::start(delivery);
    let (application, address) =
        (&delivery.version.application, &delivery.transport().endpoint.address);
    let (mut secrets, limits) = (host.secrets(), host.limits());
    let call = application.render(message, &mut secrets, limits, |it| sink.request.render(it));
    let call = call.map_err(Failure::permanent)?;
    let has_secret_host = call.has_secret_host;
    let request = sized(delivery.size(), || request(delivery, message, sink.method, call))
        .map_err(|why| Failure::permanent(secrets.hide(&why)))?;
    let lost = |error: reqwest::Error| {
        let kind = if error.is_connect() { FailureKind::Transient } else { FailureKind::Unknown };
        let cause = secrets.hide(&cause(error, has_secret_host));
        Failure::new(kind, format!("no answer from {address}: {cause}"))
    };
    let mut response = request.send().await.map_err(lost)?;
    // The status may decide the outcome, even if the body never ends.
    host.take_over_timeout();

    let (status, is_success) = (response.status().as_u16(), response.status().is_success());
    let is_read = is_success && !delivery.port().reply.is_empty();
    let limit = if is_read { limits.message_bytes } else { IGNORED_BYTES_MAX };
    let mut body = BytesMut::new();
    // One byte over the limit is enough for the response to be refused.
    while body.len() <= limit {
        let chunk = deadline.limit(response.chunk()).await;
        match chunk.and_then(|chunk| chunk.map_err(lost)) {
            Ok(Some(chunk)) => body.extend_from_slice(&chunk),
            Err(failure) if is_read => return Err(failure.with_status(Some(status))),
            Ok(None) | Err(_) => break,
        }
    }
    let headers = response.headers();
    let mut body = Payload { bytes: body.freeze(), charset: content::charset(headers) };
    let is_used = !body.bytes.is_empty() && (is_read || !is_success);
    let (_turn, damage) = match Packing::of(headers) {
        Ok(Some(packing)) if is_used => {
            (UNPACKING.acquire().await.ok(), unpack(&packing, &mut body, limits).err())
        }
        Err(unsupported) if is_used => (None, Some(unsupported)),
        _ => (None, None),
    };
    let detail = format!("{address} ({status})");
    let answer = || delivery.answered(detail, status, &body, damage, &secrets, limits);
    let mut outcome = sized(body.bytes.len(), answer);
    if let Outcome::Failed(failure) = &mut outcome {
        failure.retry_after = retry_after(&response);
    }
    Ok(outcome)
}

/// A body that cannot be unpacked stays as it came.
fn unpack(packing: &Packing, body: &mut Payload, limits: &Limits) -> Result<(), Refusal> {
    let limit = limits.message_bytes;
    if body.bytes.len() > limit {
        return Err(content::too_large(limit));
    }
    let unpack = || packing.unpack(body.bytes.clone(), limit, |_| Ok::<_, Refusal>(()));
    body.bytes = tokio::task::block_in_place(unpack)?;
    Ok(())
}

fn request(
    delivery: &Delivery,
    message: &Message,
    method: &str,
    call: HttpCall,
) -> Result<RequestBuilder, String> {
    let client = if delivery.port().is_at_most_once { &UNPOOLED } else { &CLIENT };
    let client = client.as_ref().map_err(|error| format!("cannot make an HTTP client: {error}"))?;
    let method = Method::from_bytes(method.as_bytes()).map_err(|it| it.to_string())?;
    let has_body = !matches!(method, Method::GET | Method::HEAD);
    let document = message.body().document().map_err(|error| error.to_string())?;
    let content_type =
        call.headers.iter().rfind(|(name, _)| name.eq_ignore_ascii_case(CONTENT_TYPE.as_str()));
    let content = has_body.then(|| typed_body(&document, content_type.map(|(_, it)| it.trim())));
    let (content_type, body) = content.transpose()?.unzip();

    let own = [
        Some(("idempotency-key", delivery.idempotency_key())),
        delivery.sequence.map(|sequence| ("fermata-sequence", sequence.to_string())),
        delivery.trace.map(|trace| ("traceparent", trace.to_string())),
    ];
    let mut headers = HeaderMap::new();
    let written = call.headers.iter().map(|(name, value)| (&**name, value.clone()));
    let content_type = content_type.map(|it| ("content-type", it));
    for (name, value) in own.into_iter().flatten().chain(written).chain(content_type) {
        let invalid = || format!("the header {name} cannot be sent");
        let value = HeaderValue::from_bytes(value.trim().as_bytes()).map_err(|_| invalid())?;
        headers.insert(HeaderName::try_from(name).map_err(|_| invalid())?, value);
    }
    let request = client.request(method, call.url).headers(headers);
    Ok(match body {
        Some(body) => request.body(body),
        None => request,
    })
}

/// A `Content-Type` and a body that agree. If the one that the port has `written` names a charset,
/// the body is converted to it. If not, it gets the body's, unless that is UTF-8.
fn typed_body(document: &Document, written: Option<&str>) -> Result<(String, Bytes), String> {
    let (format, bytes) = (document.format(), document.bytes().clone());
    let Some(written) = written else { return Ok((format.content_type(&bytes), bytes)) };
    if let Some(charset) = content::charset_in(written) {
        return Ok((written.into(), document.bytes_in(charset)?));
    }
    Ok(match format.charset_of(&bytes).filter(|it| it != "utf-8" || *format == Format::Xml) {
        Some(charset) => (format!("{}; charset={charset}", written.trim_end_matches(';')), bytes),
        None => (written.into(), bytes),
    })
}

/// The innermost cause, which says most. It has no URL in it, but one from TLS names the host.
fn cause(error: reqwest::Error, has_secret_host: bool) -> String {
    let error = error.without_url();
    let causes = std::iter::successors(Some(&error as &dyn Error), |&error| error.source());
    let is_from_system = |it: &&(dyn Error + 'static)| {
        it.downcast_ref::<io::Error>().is_some_and(|it| it.raw_os_error().is_some())
    };
    let cause = causes.last().filter(|it| !has_secret_host || is_from_system(it));
    cause
        .map_or_else(|| "the name lookup, TLS or the connection failed".into(), ToString::to_string)
}

/// The header holds seconds, or a date.
fn retry_after(response: &Response) -> Option<SignedDuration> {
    let text = response.headers().get(RETRY_AFTER)?.to_str().ok()?.trim();
    let date = || Timestamp::try_from(httpdate::parse_http_date(text).ok()?).ok();
    text.parse()
        .ok()
        .map(SignedDuration::from_secs)
        .or_else(|| Some(Timestamp::now().duration_until(date()?)))
}
