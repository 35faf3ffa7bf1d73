//! Sends a message in an HTTP request, and reads the answer.

use std::time::Duration;

use async_trait::async_trait;
use bytes::{Bytes, BytesMut};
use fermata_engine::{Delivery, Failure, FailureKind, Outcome};
use fermata_language::{
    Application, Limits, Map, Message, Name, Payload, Refusal, Secrets, Target,
};
use reqwest::header::{AUTHORIZATION, HeaderValue};
use reqwest::{Method, Response, StatusCode};
use tokio::sync::Semaphore;
use tokio::time::Instant;

use super::address::HttpCall;
use super::auth::Auth;
use super::client::Purpose;
use super::failures::{cause, retry_after};
use super::request::{self, Content};
use super::{HttpSink, soap};
use crate::blocking::sized;
use crate::http::content::{self, Packing};
use crate::http::context;
use crate::http::soap::Envelope;
use crate::probe::Probe;
use crate::sink::{Deadline, Host, Outgoing, Sink};

/// How much is read of a response that nobody will parse.
const IGNORED_BYTES_MAX: usize = 256 << 10;
/// At a slower rate, a token takes too little time to matter.
const GAP_MAX: Duration = Duration::from_secs(1);

/// Bounds the memory of compressed responses, which cannot be refused as a request can.
static UNPACKING: Semaphore = Semaphore::const_new(4);

#[async_trait]
impl Sink for HttpSink {
    async fn send(&self, batch: &[Outgoing], host: &dyn Host) -> Vec<Outcome> {
        let [outgoing] = batch else { unreachable!("its `batch_max` is 1") };
        // Only the sink knows whether the message has left when the time is up, and the status may
        // decide the outcome even if the body never ends.
        host.take_over_timeout();
        let Outgoing { delivery, message } = outgoing;
        let (deadline, secrets, limits) =
            (Deadline::start(delivery), host.secrets(), host.limits());
        let attempt = Attempt { sink: self, delivery, deadline, secrets, limits };
        vec![attempt.make(message).await.unwrap_or_else(Outcome::Failed)]
    }

    /// Asks for the server's root with no credentials, since the port's own URL may have an effect.
    async fn probe(&self, Probe { secrets, limits, .. }: &mut Probe<'_>) -> Result<String, String> {
        let (client, _) =
            self.connection.client(Purpose::Messages, secrets, limits).map_err(|it| it.reason)?;
        if let Some(auth) = &self.auth {
            auth.header(&self.connection, None, secrets, limits).await.map_err(|it| it.reason)?;
        }
        let Some(origin) = &self.origin else {
            return Ok("its host depends on the message or a secret, and has not been tried".into());
        };
        let answered = client.head(origin).send().await;
        answered.map_err(|error| format!("no answer from {origin}: {}", cause(error, false)))?;
        Ok(format!("{origin} answers"))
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
        let prepared = application
            .render(message, secrets, limits, |it| self.prepare(application, message, it, limits));
        Ok(prepared.map_err(|why| secrets.hide(&why))?.0.url.into())
    }

    fn success_status(&self) -> Option<u16> {
        Some(200)
    }

    fn script_response(
        &self,
        to: &str,
        (status, headers): (u16, &[(Name, Name)]),
        body: &mut Payload,
        limits: &Limits,
    ) {
        let Ok(url) = to.parse() else { return };
        let mut context = context::of_response(&url, status, headers, &Secrets::new(&|_| None));
        if matches!(self.content, Content::Soap(_)) {
            // A test may give an envelope, or just what goes in one.
            if let Ok(opened) =
                Envelope::read(body, limits).and_then(|it| it.open(context.clone(), limits))
            {
                return *body = opened;
            }
            context.insert(
                "soap".into(),
                Map::from_iter([("headers".into(), Map::default().into())]).into(),
            );
        }
        body.context = Some(context);
    }
}

struct Attempt<'a> {
    sink: &'a HttpSink,
    delivery: &'a Delivery,
    deadline: Deadline,
    secrets: Secrets<'a>,
    limits: &'a Limits,
}

impl Attempt<'_> {
    async fn make(mut self, message: &Message) -> Result<Outcome, Failure> {
        let Self { sink, delivery, limits, .. } = self;
        let application = &delivery.version.application;
        let prepare = || {
            application.render(message, &mut self.secrets, limits, |it| {
                sink.prepare(application, message, it, limits)
            })
        };
        let prepared = sized(delivery.size(), prepare);
        let (call, body) = prepared.map_err(|why| Failure::permanent(self.secrets.hide(&why)))?;

        let authorization = self.authorization(None).await?;
        let mut response = self.request(&call, &body, authorization.as_deref()).await?;
        // A token can be revoked before its time. The partner has done nothing, so one more try is safe.
        if response.status() == StatusCode::UNAUTHORIZED
            && matches!(sink.auth, Some(Auth::Tokens(_)))
        {
            let renewed = self.authorization(authorization.as_deref()).await?;
            response = self.request(&call, &body, renewed.as_deref()).await?;
        }
        let asked_pause = retry_after(&response);
        let mut outcome = self.read(response, &call).await?;
        if let Outcome::Failed(failure) = &mut outcome {
            failure.retry_after = asked_pause;
        }
        Ok(outcome)
    }

    async fn authorization(&mut self, refused: Option<&str>) -> Result<Option<String>, Failure> {
        let Some(auth) = &self.sink.auth else { return Ok(None) };
        let header = auth.header(&self.sink.connection, refused, &mut self.secrets, self.limits);
        let late = |it: Failure| {
            Failure::new(FailureKind::Transient, format!("no token came: {}", it.reason))
        };
        let header = self.deadline.limit(header).await.map_err(late)??;
        if matches!(auth, Auth::Tokens(_)) {
            self.keep_distance().await;
        }
        Ok(Some(header))
    }

    /// Attempts that have waited for one token would leave together, above the port's `rate`.
    async fn keep_distance(&mut self) {
        let Some(rate) = self.delivery.port().rate.filter(|_| !self.delivery.id.is_on_backup())
        else {
            return;
        };
        let gap = rate.period.unsigned_abs().div_f64(rate.count.into()).min(GAP_MAX);
        let at = {
            let (mut last, now) = (self.sink.let_out_at.lock(), Instant::now());
            let at = last.map_or(now, |it| now.max(it + gap));
            *last.insert(at)
        };
        tokio::time::sleep_until(at).await;
        self.deadline = Deadline::start(self.delivery);
    }

    async fn request(
        &mut self,
        call: &HttpCall,
        body: &Option<Bytes>,
        authorization: Option<&str>,
    ) -> Result<Response, Failure> {
        let is_at_most_once = self.delivery.port().is_at_most_once;
        let purpose = if is_at_most_once { Purpose::MessagesAtMostOnce } else { Purpose::Messages };
        let (client, _) = self.sink.connection.client(purpose, &mut self.secrets, self.limits)?;
        let mut headers =
            request::headers(self.delivery, &call.headers).map_err(Failure::permanent)?;
        if let Some(authorization) = authorization {
            let unfit =
                |_| Failure::permanent("the port's `auth` has a character that no header can hold");
            headers.insert(
                AUTHORIZATION,
                HeaderValue::from_bytes(authorization.as_bytes()).map_err(unfit)?,
            );
        }
        let method =
            Method::from_bytes(self.sink.method.as_bytes()).expect("it is one of the choices");
        let mut request = client.request(method, call.url.clone()).headers(headers);
        if let Some(body) = body {
            request = request.body(body.clone());
        }
        self.deadline.limit(request.send()).await?.map_err(|error| self.lost(error, call))
    }

    fn lost(&self, error: reqwest::Error, call: &HttpCall) -> Failure {
        let kind = if error.is_connect() { FailureKind::Transient } else { FailureKind::Unknown };
        let cause = self.secrets.hide(&cause(error, call.has_secret_host));
        Failure::new(
            kind,
            format!("no answer from {}: {cause}", self.delivery.transport().endpoint.address),
        )
    }

    async fn read(&self, mut response: Response, call: &HttpCall) -> Result<Outcome, Failure> {
        let Self { delivery, limits, secrets, .. } = self;
        let (status, is_success) = (response.status().as_u16(), response.status().is_success());
        let is_read = is_success && !delivery.port().reply.is_empty();
        // A SOAP fault can come with any status.
        let is_soap = matches!(self.sink.content, Content::Soap(_));
        let needs_whole_body = is_read || (is_soap && is_success);
        let limit = if is_read || is_soap { limits.message_bytes } else { IGNORED_BYTES_MAX };
        // Such a server may say so in a fault, and is still to be tried again.
        let is_busy = matches!(status, 429 | 503) && retry_after(&response).is_some();
        let mut body = BytesMut::new();
        // One byte over the limit is enough for the response to be refused.
        while body.len() <= limit {
            let chunk = self.deadline.limit(response.chunk()).await;
            match chunk.and_then(|chunk| chunk.map_err(|error| self.lost(error, call))) {
                Ok(Some(chunk)) => body.extend_from_slice(&chunk),
                Err(failure) if needs_whole_body => return Err(failure.with_status(Some(status))),
                Ok(None) | Err(_) => break,
            }
        }
        let headers = response.headers();
        let context = is_read.then(|| {
            context::of_response(&call.url, status, &context::header_list(headers), secrets)
        });
        let mut body =
            Payload { bytes: body.freeze(), charset: content::charset(headers), context };
        let is_used = !body.bytes.is_empty() && (is_read || is_soap || !is_success);
        let (_turn, damage) = match Packing::of(headers) {
            Ok(Some(packing)) if is_used => {
                (UNPACKING.acquire().await.ok(), unpack(&packing, &mut body, limits).err())
            }
            Err(unsupported) if is_used => (None, Some(unsupported)),
            _ => (None, None),
        };
        sized(body.bytes.len(), || {
            let damage = match damage {
                None if is_soap && is_used && !is_busy => self.open_envelope(status, &mut body)?,
                damage => damage,
            };
            let detail = format!("{} ({status})", delivery.transport().endpoint.address);
            Ok(delivery.answered(detail, status, &body, damage, secrets, limits))
        })
    }

    /// Puts what the envelope of a success holds in the place of `body`, or else returns why it cannot.
    fn open_envelope(&self, status: u16, body: &mut Payload) -> Result<Option<Refusal>, Failure> {
        let envelope = Envelope::read(body, self.limits);
        let fault = envelope
            .as_ref()
            .ok()
            .and_then(|it| soap::failure(it, body, &self.secrets, self.limits));
        match (fault, body.context.clone()) {
            (Some(fault), _) => Err(fault.with_status(Some(status))),
            (None, Some(context)) => {
                Ok(envelope.and_then(|it| it.open(context, self.limits)).map(|it| *body = it).err())
            }
            (None, None) => Ok(None),
        }
    }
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
