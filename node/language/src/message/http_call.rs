//! The URL and headers with which an `http` port sends a message.
//!
//! Invariant: whatever a message holds stays text. It can choose a host only among the port's
//! `hosts`, cannot leave the path that the definition wrote, and cannot start another header.

use std::cell::RefCell;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use url::Url;

use crate::document::excerpt;
use crate::expression::Repeatable;
use crate::{Application, HttpTarget, Limits, Message, Name, Scope, Template, Value};

/// All but what RFC 3986 leaves unreserved.
const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');

pub struct HttpCall {
    pub url: Url,
    pub headers: Vec<(Name, String)>,
}

/// Reads secrets for one attempt, and remembers them so that they can be kept out of what it tells.
pub struct Secrets<'a> {
    look_up: &'a (dyn Fn(&str) -> Option<String> + Sync),
    read: Vec<String>,
}

impl<'a> Secrets<'a> {
    pub fn new(look_up: &'a (dyn Fn(&str) -> Option<String> + Sync)) -> Self {
        Self { look_up, read: Vec::new() }
    }

    pub fn hide(&self, text: &str) -> String {
        self.read.iter().filter(|it| !it.is_empty()).fold(text.to_owned(), |text, secret| {
            text.replace(secret, "***").replace(&encoded(secret), "***")
        })
    }
}

struct Sending<'a, 's> {
    variables: Repeatable<'a>,
    secrets: RefCell<&'a mut Secrets<'s>>,
}

impl Scope for Sending<'_, '_> {
    fn variable(&self, name: &str) -> Option<Value> {
        self.variables.variable(name)
    }

    fn now(&self) -> Option<jiff::Timestamp> {
        self.variables.now()
    }

    fn random(&self) -> Option<u128> {
        self.variables.random()
    }

    fn secret(&self, name: &str) -> Option<String> {
        let mut secrets = self.secrets.borrow_mut();
        (secrets.look_up)(name).inspect(|secret| secrets.read.push(secret.clone()))
    }
}

impl Application {
    /// An error holds no secret.
    pub fn http_call(
        &self,
        target: &HttpTarget,
        message: &Message,
        secrets: &mut Secrets<'_>,
        limits: &Limits,
    ) -> Result<HttpCall, String> {
        let variables = self.message_variables(message);
        let variables = Repeatable::new(&variables, message.id());
        let scope = Sending { variables, secrets: RefCell::new(secrets) };
        let header = |(name, template): &(Name, Template)| {
            let text = template.evaluate(&scope, limits).and_then(|value| value.to_text());
            let text = text.map_err(|error| format!("cannot make the header {name}: {error}"))?;
            Ok((name.clone(), text.replace(char::is_control, " ")))
        };
        let call = url(target, &scope, limits).and_then(|url| {
            Ok(HttpCall {
                url,
                headers: target.headers.iter().map(header).collect::<Result<_, String>>()?,
            })
        });
        call.map_err(|why| scope.secrets.borrow().hide(&why))
    }
}

fn encoded(text: &str) -> String {
    utf8_percent_encode(text, RESERVED).to_string()
}

pub(crate) fn reads_message(template: &Template) -> bool {
    template.reads().iter().any(|read| &*read.variable == "message")
}

/// Whether what follows this start of a URL can still change its host.
pub(crate) fn is_before_path(start: &str) -> bool {
    start.split_once("://").is_none_or(|(_, rest)| !rest.contains(['/', '?', '#']))
}

fn url(target: &HttpTarget, scope: &dyn Scope, limits: &Limits) -> Result<Url, String> {
    let (mut text, mut chooses_host, mut in_path) = (String::new(), false, Vec::new());
    let joined = target.url.pieces(scope, limits, |part, piece| {
        let is_from_message = reads_message(part);
        chooses_host |= is_from_message && is_before_path(&text);
        if text.is_empty() || !is_from_message && part.is_pure() {
            text += piece;
        } else {
            in_path.extend((!text.contains(['?', '#'])).then_some(text.len()));
            text += &encoded(piece);
        }
    });
    joined.map_err(|error| format!("cannot make the URL: {error}"))?;
    // No encoding keeps these from moving up the path.
    let segment = |at: usize| {
        let start = text[..at].rfind('/').map_or(0, |slash| slash + 1);
        text[start..].split(['/', '?', '#']).next().unwrap_or_default()
    };
    if let Some(dots) = in_path.into_iter().map(segment).find(|it| matches!(*it, "." | "..")) {
        return Err(format!("cannot make the URL: a part of its path would be \"{dots}\""));
    }
    let url = parse_url(&text)?;
    let host = url.host_str().unwrap_or_default();
    let with_port = format!("{host}:{}", url.port_or_known_default().unwrap_or_default());
    if chooses_host && !target.hosts.iter().any(|it| it == host || *it == with_port) {
        return Err(format!(
            "the message names the host {with_port}, which is not in the port's `hosts`"
        ));
    }
    Ok(url)
}

pub(crate) fn parse_url(text: &str) -> Result<Url, String> {
    let why = match Url::parse(text) {
        Ok(url) if matches!(url.scheme(), "http" | "https") => return Ok(url),
        Ok(_) | Err(url::ParseError::RelativeUrlWithoutBase) => {
            "it must start with http:// or https://".to_owned()
        }
        Err(error) => error.to_string(),
    };
    Err(format!("{:?} is not a URL: {why}", excerpt(text)))
}
