//! The URL and headers with which an `http` port sends a message.
//!
//! Invariant: whatever a message holds stays text. It can choose a host only among the port's
//! `hosts`, cannot leave the path that the definition wrote, and cannot start another header. No
//! error quotes text that was made from a secret.

mod secrets;

use std::cell::{Cell, RefCell};

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use url::Url;

pub use self::secrets::Secrets;
use crate::document::excerpt;
use crate::expression::Repeatable;
use crate::{Application, HttpTarget, Limits, Message, Name, Scope, Template, Value};

/// All but what RFC 3986 leaves unreserved.
const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');

pub struct HttpCall {
    pub url: Url,
    pub headers: Vec<(Name, String)>,
    /// Then not even a library's error about the connection may be quoted.
    pub has_secret_host: bool,
}

struct Sending<'a, 's> {
    variables: Repeatable<'a>,
    secrets: RefCell<&'a mut Secrets<'s>>,
    /// Whether the expression that is being evaluated has read a secret.
    has_read: Cell<bool>,
    /// The name of a secret that it has asked for, and the node does not have.
    lacks: Cell<Option<String>>,
}

impl Sending<'_, '_> {
    /// Hands `take` each part of a template, its text, and whether that was made from a secret.
    fn pieces(
        &self,
        template: &Template,
        limits: &Limits,
        mut take: impl FnMut(&Template, &str, bool),
    ) -> Result<(), String> {
        let mut done = 0;
        let evaluated = template.pieces(self, limits, |part, piece| {
            let is_secret = self.has_read.take();
            if is_secret {
                self.secrets.borrow_mut().remember(piece);
            }
            self.lacks.take();
            done += 1;
            take(part, piece, is_secret);
        });
        evaluated.map_err(|error| {
            let source = match template.parts().get(done) {
                _ if !self.has_read.get() => return error.to_string(),
                Some(Template::Expression(expression)) => expression.source(),
                _ => "",
            };
            let why = match self.lacks.take().filter(|name| source.contains(name)) {
                Some(name) => {
                    format!("the node has no variable FERMATA_SECRET_{name}; set it and resume")
                }
                None => {
                    "it fails, and the cause could show a secret; try it in `fermata test`".into()
                }
            };
            format!("in `{}`: {why}", excerpt(source))
        })
    }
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
        let secret = self.secrets.borrow_mut().read(name);
        match &secret {
            Some(_) => self.has_read.set(true),
            None => self.lacks.set(Some(name.into())),
        }
        secret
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
        let scope = Sending {
            variables: Repeatable::new(&variables, message.id()),
            secrets: RefCell::new(secrets),
            has_read: Cell::default(),
            lacks: Cell::default(),
        };
        let header = |(name, template): &(Name, Template)| {
            let mut text = String::new();
            let joined = scope.pieces(template, limits, |_, piece, _| text += piece);
            joined.map_err(|why| format!("cannot make the header {name}: {why}"))?;
            Ok((name.clone(), text.replace(char::is_control, " ")))
        };
        let (url, has_secret_host) = url(target, &scope, limits)?;
        let headers = target.headers.iter().map(header).collect::<Result<_, String>>()?;
        Ok(HttpCall { url, headers, has_secret_host })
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

/// With whether a secret has a part in its host.
fn url(
    target: &HttpTarget,
    scope: &Sending<'_, '_>,
    limits: &Limits,
) -> Result<(Url, bool), String> {
    let (mut text, mut chooses_host, mut in_path) = (String::new(), false, Vec::new());
    let (mut shown, mut has_secret_host) = (String::new(), false);
    let joined = scope.pieces(&target.url, limits, |part, piece, is_secret| {
        let start = text.len();
        has_secret_host |= is_secret && is_before_path(&text);
        let is_from_message = reads_message(part);
        chooses_host |= is_from_message && is_before_path(&text);
        if text.is_empty() || !is_from_message && part.is_pure() {
            text += piece;
        } else {
            in_path.extend((!text.contains(['?', '#'])).then_some(text.len()));
            text += &encoded(piece);
        }
        shown += if is_secret { "***" } else { &text[start..] };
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
    let url = parse_shown_as(&text, &shown)?;
    let host = url.host_str().unwrap_or_default();
    let with_port = format!("{host}:{}", url.port_or_known_default().unwrap_or_default());
    if chooses_host && !target.hosts.iter().any(|it| it == host || *it == with_port) {
        let host = if has_secret_host { "***" } else { &with_port };
        return Err(format!(
            "the message names the host {host}, which is not in the port's `hosts`"
        ));
    }
    Ok((url, has_secret_host))
}

pub(crate) fn parse_url(text: &str) -> Result<Url, String> {
    parse_shown_as(text, text)
}

/// An error quotes `shown`. The library's own errors quote nothing.
fn parse_shown_as(text: &str, shown: &str) -> Result<Url, String> {
    let why = match Url::parse(text) {
        Ok(url) if matches!(url.scheme(), "http" | "https") => return Ok(url),
        Ok(_) | Err(url::ParseError::RelativeUrlWithoutBase) => {
            "it must start with http:// or https://".to_owned()
        }
        Err(error) => error.to_string(),
    };
    Err(format!("{:?} is not a URL: {why}", excerpt(shown)))
}
