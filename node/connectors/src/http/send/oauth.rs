//! OAuth 2.0's grant of client credentials. See RFC 6749, section 4.4.
//!
//! Invariant: a token lives only in this process's memory, and no error quotes one.

use std::collections::HashMap;
use std::sync::{Arc, LazyLock};
use std::time::{Duration, Instant};

use fermata_engine::{Failure, FailureKind};
use fermata_language::transport::{Grammar, Options, Shape, optional, required};
use fermata_language::{Limits, Name, Retry, SecretText, Secrets, shorten};
use parking_lot::Mutex;
use reqwest::RequestBuilder;
use reqwest::header::{ACCEPT, AUTHORIZATION, CONTENT_TYPE};
use serde_json::Value;
use url::{Url, form_urlencoded};

use super::address::parse_url;
use super::client::{Connection, Purpose};
use super::credentials::{basic, unmade};
use super::failures::{cause, retry_after};
use super::form::MEDIA_TYPE;

pub(super) static OAUTH2: Grammar = Grammar {
    noun: "`oauth2`",
    keys: &[&[
        required("token_url", Shape::Text, "where tokens are given"),
        required("client_id", Shape::Text, "the client's id"),
        required("client_secret", Shape::Text, "its secret, such as ${secret('NAME')}"),
        optional("scope", Shape::OneOrMore(&Shape::Text), "the scopes to ask for"),
        optional("audience", Shape::Text, "the API that the token is for, as Auth0 wants it"),
        optional("resource", Shape::Text, "the API that the token is for, as RFC 8707 has it"),
        optional(
            "client_auth",
            Shape::Choice(&["basic", "body"]),
            "where the id and the secret are sent; by default, basic",
        ),
    ]],
};

/// A token is renewed when this is left of its life, or a fifth if that is less.
const MARGIN_MAX: Duration = Duration::from_secs(60);
const ANSWER_BYTES_MAX: usize = 1 << 20;
/// Far more than a node's ports have at one time. Rotated secrets leave old ones behind.
const CACHED_MAX: usize = 4_096;

/// By a hash of the request that gets the token, so ports with the same credentials share one.
static TOKENS: LazyLock<Mutex<HashMap<blake3::Hash, Shared>>> = LazyLock::new(Mutex::default);

/// Locked while a token is being fetched.
type Shared = Arc<tokio::sync::Mutex<Option<Latest>>>;

enum Latest {
    /// With when to renew it, if the server has said how long it lasts.
    Token(String, Option<Instant>),
    /// With when that came. Those who were waiting by then share it, and do not ask one by one.
    Failure(Failure, Instant),
}

#[derive(Debug)]
pub(super) struct OAuth {
    url: Url,
    id: SecretText,
    secret: SecretText,
    parameters: Vec<(&'static str, Name)>,
    is_in_body: bool,
}

impl OAuth {
    pub(super) fn compile(options: &mut Options<'_, '_>) -> Option<Self> {
        let url = options.text("token_url");
        let url = url
            .and_then(|it| parse_url(&it).map_err(|why| _ = options.error("token_url", why)).ok());
        let (id, secret) = (options.secret_text("client_id"), options.secret_text("client_secret"));
        let scope = Some(options.texts("scope").join(" ")).filter(|it| !it.is_empty());
        let mut parameters = vec![("grant_type", "client_credentials".into())];
        parameters.extend(scope.map(|it| ("scope", it.into())));
        parameters.extend(
            ["audience", "resource"].into_iter().filter_map(|key| Some((key, options.text(key)?))),
        );
        let is_in_body = options.choice("client_auth") == Some("body");
        Some(Self { url: url?, id: id?, secret: secret?, parameters, is_in_body })
    }

    /// A token that has not ended, and is not the one that the partner has `refused`.
    pub(super) async fn token(
        &self,
        connection: &Connection,
        refused: Option<&str>,
        secrets: &mut Secrets<'_>,
        limits: &Limits,
    ) -> Result<String, Failure> {
        let id = self.id.reveal(secrets, limits).map_err(unmade)?;
        let secret = self.secret.reveal(secrets, limits).map_err(unmade)?;
        let (client, client_key) = connection.client(Purpose::Tokens, secrets, limits)?;
        let key = format!("{:?}", (self.url.as_str(), &id, &secret, &self.parameters, client_key));
        let shared = {
            let mut tokens = TOKENS.lock();
            if tokens.len() >= CACHED_MAX {
                tokens.clear();
            }
            tokens.entry(blake3::hash(key.as_bytes())).or_default().clone()
        };
        let (asked_at, mut latest) = (Instant::now(), shared.lock().await);
        let token = match &*latest {
            Some(Latest::Token(token, renew_at))
                if renew_at.is_none_or(|at| Instant::now() < at) && refused != Some(token) =>
            {
                token.clone()
            }
            Some(Latest::Failure(failure, at)) if asked_at < *at => return Err(failure.clone()),
            _ => {
                let request = self.request(client.post(self.url.clone()), (&id, &secret), secrets);
                let fetched = self.fetch(request, secrets).await;
                *latest = Some(match &fetched {
                    Ok((token, renew_at)) => Latest::Token(token.clone(), *renew_at),
                    Err(failure) => Latest::Failure(failure.clone(), Instant::now()),
                });
                fetched?.0
            }
        };
        secrets.remember(&token);
        Ok(token)
    }

    fn request(
        &self,
        mut request: RequestBuilder,
        (id, secret): (&str, &str),
        secrets: &mut Secrets<'_>,
    ) -> RequestBuilder {
        let mut form = form_urlencoded::Serializer::new(String::new());
        form.extend_pairs(self.parameters.iter().map(|(name, value)| (name, &**value)));
        if self.is_in_body {
            form.extend_pairs([("client_id", id), ("client_secret", secret)]);
        } else {
            // Section 2.3.1 has both encoded as in a form first.
            let encoded =
                |text: &str| String::from_iter(form_urlencoded::byte_serialize(text.as_bytes()));
            request = request.header(AUTHORIZATION, basic(&encoded(id), &encoded(secret), secrets));
        }
        request
            .header(CONTENT_TYPE, MEDIA_TYPE)
            .header(ACCEPT, "application/json")
            .body(form.finish())
    }

    /// The message has not been sent, so no failure here is of unknown outcome.
    async fn fetch(
        &self,
        request: RequestBuilder,
        secrets: &Secrets<'_>,
    ) -> Result<(String, Option<Instant>), Failure> {
        let server = format!("{}{}", self.url.origin().ascii_serialization(), self.url.path());
        let failure = |kind, why: &str| {
            Failure::new(kind, format!("no token from {server}: {}", secrets.hide(why)))
        };
        let lost = |error| failure(FailureKind::Transient, &cause(error, false));
        let (started, mut body) = (Instant::now(), Vec::new());
        let mut response = request.send().await.map_err(lost)?;
        while body.len() < ANSWER_BYTES_MAX
            && let Some(chunk) = response.chunk().await.map_err(lost)?
        {
            body.extend_from_slice(&chunk);
        }
        let answer: Value =
            serde_json::from_str(&encoding_rs::UTF_8.decode(&body).0).unwrap_or_default();
        let status = response.status().as_u16();
        if !response.status().is_success() {
            let told = ["error", "error_description"].map(|key| answer[key].as_str());
            let told = secrets
                .hide(&String::from_iter(told.into_iter().flatten().flat_map(|it| [": ", it])));
            // OAuth gives its errors the status 400, and these two are no refusal of the client.
            let is_transient = Retry::is_transient(status)
                || matches!(
                    answer["error"].as_str(),
                    Some("temporarily_unavailable" | "server_error")
                );
            let kind = if is_transient { FailureKind::Transient } else { FailureKind::Permanent };
            let mut failure =
                failure(kind, &format!("the answer was {status}{}", shorten(&told, 300)));
            failure.retry_after = retry_after(&response);
            return Err(failure);
        }
        let is_token = |it: &&str| !it.is_empty() && it.bytes().all(|it| it.is_ascii_graphic());
        let token = answer["access_token"].as_str().filter(is_token);
        let token = token.ok_or_else(|| {
            failure(FailureKind::Transient, "the answer is not JSON with an access_token")
        })?;
        // Some servers write the number as a string.
        let seconds =
            answer["expires_in"].as_f64().or_else(|| answer["expires_in"].as_str()?.parse().ok());
        let life = seconds.and_then(|it| Duration::try_from_secs_f64(it).ok());
        Ok((
            token.into(),
            life.and_then(|life| started.checked_add(life - (life / 5).min(MARGIN_MAX))),
        ))
    }
}
