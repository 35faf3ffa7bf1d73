//! `send: http`: its options, and the checks of them.

mod address;
pub mod content;
mod send;

use fermata_language::transport::{
    ATTEMPTS, Grammar, Key, Options, PerMessage, REPLY, SENDING, Shape, Transport, optional,
    required,
};
use fermata_language::{Guarantee, SendEndpoint, Template};

use self::address::{RequestTemplate, is_before_path, parse_url, reads_message};
use self::send::HttpSink;
use crate::sink;

const METHODS: [&str; 6] = ["POST", "PUT", "PATCH", "DELETE", "GET", "HEAD"];
const FRAMING: [&str; 4] = ["Content-Length", "Transfer-Encoding", "Connection", "Upgrade"];
const URL_OR_HEADER: PerMessage = PerMessage { noun: "a URL or a header", may_read_secrets: true };

static KEYS: [Key; 5] = [
    required("send", Shape::Choice(&["http"]), "sends each message in an HTTP request"),
    required("url", Shape::Text, "where to; it may read `message` and secret('NAME')"),
    optional("method", Shape::Choice(&METHODS), "by default, POST"),
    optional(
        "headers",
        Shape::Named(&Shape::Text),
        "by name; they may read `message` and secret('NAME')",
    ),
    optional("hosts", Shape::OneOrMore(&Shape::Text), "the hosts that a message may choose among"),
];

pub(crate) static SEND: Transport = Transport::Send {
    grammar: Grammar { noun: "an http port", keys: &[&KEYS, &SENDING, &ATTEMPTS, &REPLY] },
    backup: Grammar { noun: "an http backup", keys: &[&KEYS, &ATTEMPTS] },
    compile,
};

fn compile(mut options: Options<'_, '_>) -> Option<SendEndpoint> {
    let method = options.choice("method").unwrap_or("POST");
    options.check_names("headers", check_header);
    let headers = options.templates("headers", URL_OR_HEADER);
    let hosts = options.texts("hosts").iter().map(|host| host.to_lowercase()).collect();
    let url = options.template("url", URL_OR_HEADER)?;
    let address = address(&mut options, &url);
    let sink = HttpSink { method, request: RequestTemplate { url, headers, hosts } };
    Some(options.sender(address, Guarantee::AtLeastOnce, sink::to(sink)))
}

fn check_header(name: &str) -> Option<(String, &'static str)> {
    let is_token = |it: char| it.is_ascii_alphanumeric() || "!#$%&'*+-.^_`|~".contains(it);
    if name.is_empty() || !name.chars().all(is_token) {
        let help = "use letters, digits and `-`, such as X-Order-Id";
        return Some((format!("\"{name}\" cannot be the name of a header"), help));
    }
    let help = "take it out; a wrong one could cut the message short";
    let is_framing = FRAMING.iter().any(|it| it.eq_ignore_ascii_case(name));
    is_framing.then(|| (format!("the port sets {name} by itself"), help))
}

/// The URL with the settings filled in. Checks as much of it as they decide.
fn address(options: &mut Options<'_, '_>, url: &Template) -> String {
    let (mut address, mut is_known) = (String::new(), true);
    for part in url.parts() {
        if let Some(text) = options.constant("url", part) {
            address += &text;
            continue;
        }
        if is_known && is_before_path(&address) {
            is_known = false;
            if reads_message(part) && options.lacks("hosts") {
                let why = "the message could choose this URL's host, so the port needs `hosts`";
                options.error("url", why).help(
                    "list the hosts that it may choose, or write the host first: \
                         ${settings.base}/${…}",
                );
            }
        }
        address.push('…');
    }
    if is_known && let Err(problem) = parse_url(&address) {
        options.error("url", problem);
    }
    match address.split_once("://") {
        Some((scheme, rest))
            if let Some((login, rest)) = rest.split_once('@')
                && !login.contains('/') =>
        {
            format!("{scheme}://{rest}")
        }
        _ => address,
    }
}
