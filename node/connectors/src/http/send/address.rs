//! The URL and headers with which an `http` port sends a message.
//!
//! Invariant: whatever a message holds stays text. It can choose a host only among the port's
//! `hosts`, cannot leave the path that the definition wrote, and cannot start another header. No
//! error quotes text that was made from a secret.

use fermata_language::{Name, Renderer, Template, excerpt};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use url::Url;

/// All but what RFC 3986 leaves unreserved.
const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');

/// The URL and the headers are over `message`, `settings` and secrets.
#[derive(Debug)]
pub(super) struct RequestTemplate {
    pub(super) url: Template,
    pub(super) headers: Vec<(Name, Template)>,
    /// The hosts that a message may choose among, in lower case, each with or without a port.
    pub(super) hosts: Vec<String>,
}

pub(super) struct HttpCall {
    pub(super) url: Url,
    pub(super) headers: Vec<(Name, String)>,
    /// Then not even a library's error about the connection may be quoted.
    pub(super) has_secret_host: bool,
}

impl RequestTemplate {
    pub(super) fn render(&self, renderer: &Renderer<'_, '_>) -> Result<HttpCall, String> {
        let header = |(name, template): &(Name, Template)| {
            let text = renderer.text(template);
            let text = text.map_err(|why| format!("cannot make the header {name}: {why}"))?;
            Ok((name.clone(), text.replace(char::is_control, " ")))
        };
        let (url, has_secret_host) = url(self, renderer)?;
        let headers = self.headers.iter().map(header).collect::<Result<_, String>>()?;
        Ok(HttpCall { url, headers, has_secret_host })
    }
}

fn encoded(text: &str) -> String {
    utf8_percent_encode(text, RESERVED).to_string()
}

pub(super) fn reads_message(template: &Template) -> bool {
    template.reads().iter().any(|read| &*read.variable == "message")
}

/// Whether what follows this start of a URL can still change its host.
pub(super) fn is_before_path(start: &str) -> bool {
    start.split_once("://").is_none_or(|(_, rest)| !rest.contains(['/', '?', '#']))
}

/// Also returns whether any of its host was made from a secret.
fn url(target: &RequestTemplate, renderer: &Renderer<'_, '_>) -> Result<(Url, bool), String> {
    let (mut text, mut chooses_host, mut in_path) = (String::new(), false, Vec::new());
    let (mut shown, mut has_secret_host) = (String::new(), false);
    let joined = renderer.pieces(&target.url, |part, piece, is_secret| {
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

pub(super) fn parse_url(text: &str) -> Result<Url, String> {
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
