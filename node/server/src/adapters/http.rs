//! The `http` transport.

use std::error::Error;
use std::sync::LazyLock;

use bytes::BytesMut;
use fermata_engine::{Delivery, Failure, Outcome, Setback};
use fermata_language::{HttpCall, HttpTarget, Limits, Message, Secrets};
use jiff::{SignedDuration, Timestamp};
use reqwest::header::{CONTENT_TYPE, HeaderMap, HeaderName, HeaderValue, RETRY_AFTER};
use reqwest::{Client, ClientBuilder, Method, RequestBuilder, Response, redirect};

/// How much is read of a response that nobody will parse.
const IGNORED_BYTES_MAX: usize = 64 << 10;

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

pub(super) async fn send(
    delivery: &Delivery,
    message: &Message,
    target: &HttpTarget,
    limits: &Limits,
) -> Result<Outcome, Failure> {
    let mut secrets = Secrets::new(&secret);
    let call = delivery.version.application.http_call(target, message, &mut secrets, limits);
    let request = request(delivery, message, target, call.map_err(Failure::permanent)?)?;
    let lost = |error: reqwest::Error| {
        let setback = if error.is_connect() { Setback::Passing } else { Setback::Unknown };
        Failure::new(
            setback,
            format!("no answer from {}: {}", target.address, secrets.hide(&cause(error))),
        )
    };
    let mut response = request.send().await.map_err(lost)?;

    let status = response.status();
    let is_read = status.is_success() && !delivery.port().reply.is_empty();
    let mut body = BytesMut::new();
    // One byte over the limit is enough for the response to be refused.
    while body.len() <= if is_read { limits.message_bytes } else { IGNORED_BYTES_MAX } {
        match response.chunk().await {
            Ok(Some(chunk)) => body.extend_from_slice(&chunk),
            Err(error) if is_read => return Err(lost(error)),
            Ok(None) | Err(_) => break,
        }
    }
    if !status.is_success() {
        let mut failure =
            delivery.refused(status.as_u16(), &secrets.hide(&String::from_utf8_lossy(&body)));
        failure.retry_after = retry_after(&response);
        return Err(failure);
    }
    let detail = format!("{} ({})", target.address, status.as_u16());
    Ok(crate::admission::sized(body.len(), || delivery.delivered(detail, body.freeze(), limits)))
}

/// One that came from a file often ends in a line break. A header would drop that, and a partner's
/// echo of the rest would then not be recognised and hidden.
fn secret(name: &str) -> Option<String> {
    std::env::var(format!("FERMATA_SECRET_{name}")).ok().map(|value| value.trim().to_owned())
}

fn request(
    delivery: &Delivery,
    message: &Message,
    target: &HttpTarget,
    call: HttpCall,
) -> Result<RequestBuilder, Failure> {
    let client = if delivery.port().is_at_most_once { &UNPOOLED } else { &CLIENT };
    let client = client
        .as_ref()
        .map_err(|error| Failure::permanent(format!("cannot make an HTTP client: {error}")))?;
    let method = Method::from_bytes(target.method.as_bytes()).map_err(Failure::permanent)?;
    let has_body = !matches!(method, Method::GET | Method::HEAD);
    let document = message.body().document().map_err(Failure::permanent)?;

    let own = [
        Some(("idempotency-key", delivery.idempotency_key())),
        delivery.sequence.map(|sequence| ("fermata-sequence", sequence.to_string())),
        delivery.trace.map(|trace| ("traceparent", trace.to_string())),
        has_body.then(|| (CONTENT_TYPE.as_str(), document.format().content_type().into())),
    ];
    let mut headers = HeaderMap::new();
    let written = call.headers.iter().map(|(name, value)| (&**name, value.clone()));
    for (name, value) in own.into_iter().flatten().chain(written) {
        let invalid = || Failure::permanent(format!("the header {name} cannot be sent"));
        let value = HeaderValue::from_bytes(value.trim().as_bytes()).map_err(|_| invalid())?;
        headers.insert(HeaderName::try_from(name).map_err(|_| invalid())?, value);
    }
    let request = client.request(method, call.url).headers(headers);
    Ok(if has_body { request.body(document.bytes().clone()) } else { request })
}

/// The innermost cause, which says most, and has no URL in it.
fn cause(error: reqwest::Error) -> String {
    let error = error.without_url();
    let causes = std::iter::successors(Some(&error as &dyn Error), |&error| error.source());
    causes.last().map(ToString::to_string).unwrap_or_default()
}

/// It holds seconds, or a date.
fn retry_after(response: &Response) -> Option<SignedDuration> {
    let text = response.headers().get(RETRY_AFTER)?.to_str().ok()?.trim();
    let date = || Timestamp::try_from(httpdate::parse_http_date(text).ok()?).ok();
    text.parse()
        .ok()
        .map(SignedDuration::from_secs)
        .or_else(|| Some(Timestamp::now().duration_until(date()?)))
}
