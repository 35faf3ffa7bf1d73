//! `send: http`: its options, and the checks of them.

mod address;
mod auth;
mod client;
mod credentials;
mod exchange;
mod failures;
mod form;
mod oauth;
mod request;
mod soap;

use fermata_language::transport::{
    ATTEMPTS, Grammar, Key, Options, PerMessage, REPLY, SENDING, Shape, Transport, optional,
    required,
};
use fermata_language::{EditKey, Guarantee, SendEndpoint, Template, Value};
use parking_lot::Mutex;
use tokio::time::Instant;

use self::address::{RequestTemplate, is_before_path, parse_url, reads_message};
use self::auth::{AUTH, Auth};
use self::client::{Connection, PROXY};
use self::request::Content;
use self::soap::{SOAP, Soap};
use crate::sink;
use crate::tls::TLS;

const METHODS: [&str; 6] = ["POST", "PUT", "PATCH", "DELETE", "GET", "HEAD"];
const URL_OR_HEADER: PerMessage = PerMessage { noun: "a URL or a header", may_read_secrets: true };
const BODY: PerMessage = PerMessage { noun: "a request's body", may_read_secrets: true };

static KEYS: [Key; 11] = [
    required("send", Shape::Choice(&["http"]), "sends each message in an HTTP request"),
    required("url", Shape::Text, "where to; it may read `message` and secret('NAME')"),
    optional("method", Shape::Choice(&METHODS), "by default, POST"),
    optional(
        "headers",
        Shape::Named(&Shape::Text),
        "by name; they may read `message` and secret('NAME')",
    ),
    optional(
        "hosts",
        Shape::OneOrMore(&Shape::Text),
        "each `host` or `host:port` that a message may choose, which is required if \
         it can choose one",
    ),
    optional("auth", Shape::Mapping(&AUTH), "how the port logs in: basic, bearer or oauth2"),
    optional(
        "tls",
        Shape::Mapping(&TLS),
        "the authority to trust, and a client certificate; by default, the system's \
         authorities",
    ),
    optional(
        "proxy",
        Shape::Abbreviable(&PROXY),
        "a URL, `none`, or `{ url, username, password }`; by default, the node's \
         `HTTPS_PROXY`, `HTTP_PROXY` and `NO_PROXY`",
    ),
    optional(
        "edit",
        Shape::Named(&Shape::Any),
        "new values in the body, by path, which may read secret('NAME') and are never stored",
    ),
    optional(
        "form",
        Shape::Any,
        "true sends the message as a form; or else the form's fields, which may read `message` and secret('NAME')",
    ),
    optional("soap", Shape::FlagOr(&SOAP), "sends the message in a SOAP envelope"),
];

pub(crate) static SEND: Transport = Transport::Send {
    grammar: Grammar { noun: "an http port", keys: &[&KEYS, &SENDING, &ATTEMPTS, &REPLY] },
    backup: Grammar { noun: "an http backup", keys: &[&KEYS, &ATTEMPTS] },
    compile,
};

#[derive(Debug)]
struct HttpSink {
    method: &'static str,
    request: RequestTemplate,
    /// The URL's scheme, host and port, if the settings alone decide them.
    origin: Option<String>,
    auth: Option<Auth>,
    connection: Connection,
    edits: Vec<(EditKey, Template)>,
    content: Content,
    /// When the last attempt that had to have a token was let out.
    let_out_at: Mutex<Option<Instant>>,
}

fn compile(mut options: Options<'_, '_>) -> Option<SendEndpoint> {
    let method = options.choice("method").unwrap_or("POST");
    let headers = options.headers(URL_OR_HEADER);
    let hosts = options.texts("hosts").iter().map(|host| host.to_lowercase()).collect();
    let (auth, connection) =
        (options.within("auth", Auth::compile), Connection::compile(&mut options));
    if options.has("auth")
        && headers.iter().any(|(name, _)| name.eq_ignore_ascii_case("authorization"))
    {
        options.error("auth", "both `auth` and `headers` set Authorization").help("remove one");
    }
    let (edits, content) = (options.edits(BODY), content(&mut options, method));
    let url = options.template("url", URL_OR_HEADER)?;
    let address = address(&mut options, &url);
    let origin =
        Some(&address).filter(|it| it.split_once('…').is_none_or(|it| !is_before_path(it.0)));
    let origin =
        origin.and_then(|it| parse_url(it).ok()).map(|it| it.origin().ascii_serialization());
    let request = RequestTemplate { url, headers, hosts };
    let sink = HttpSink {
        let_out_at: Default::default(),
        method,
        request,
        origin,
        auth,
        connection,
        edits,
        content,
    };
    Some(options.sender(address, Guarantee::AtLeastOnce, sink::to(sink)))
}

fn content(options: &mut Options<'_, '_>, method: &str) -> Content {
    let (soap, form) = (Soap::compile(options), options.template("form", BODY));
    let content = match (soap, form) {
        (Some(_), Some(_)) => {
            options.error("form", "write `form` or `soap`, not both");
            Content::Message
        }
        (Some(soap), None) => Content::Soap(soap),
        (None, None | Some(Template::Constant(Value::Bool(false)))) => Content::Message,
        (None, Some(Template::Constant(Value::Bool(true)))) => Content::Form(None),
        (None, Some(fields @ (Template::Map(_) | Template::Expression(_)))) => {
            Content::Form(Some(fields))
        }
        (None, Some(_)) => {
            options.error("form", "expected true, or a mapping of the form's fields");
            Content::Message
        }
    };
    if !matches!(method, "GET" | "HEAD") {
        return content;
    }
    if let Some(key) = ["form", "soap", "edit"].into_iter().find(|key| options.has(key)) {
        options
            .error(key, format!("a {method} has no body for `{key}`"))
            .help("use POST, or a query in `url`");
    }
    Content::Nothing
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
