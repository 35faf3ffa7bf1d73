//! The `http` transport.

use crate::compile::Compiler;
use crate::compile::expressions::Place;
use crate::compile::fields::Fields;
use crate::compile::grammar::{Key, Shape, optional, required};
use crate::compile::yaml::{Entry, Node};
use crate::message::http_call::{is_before_path, parse_url, reads_message};
use crate::{HttpTarget, Name, Template};

const METHODS: [&str; 6] = ["POST", "PUT", "PATCH", "DELETE", "GET", "HEAD"];
const FRAMING: [&str; 4] = ["Content-Length", "Transfer-Encoding", "Connection", "Upgrade"];

pub(super) static HTTP_TARGET: [Key; 5] = [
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

impl Compiler<'_> {
    pub(super) fn http_target(&mut self, fields: &Fields) -> Option<HttpTarget> {
        let method = self.choice(fields, "method").unwrap_or("POST");
        let headers = fields.entries("headers").filter_map(|entry| self.header(entry)).collect();
        let hosts = fields.items("hosts").iter().filter_map(|node| self.text(node));
        let hosts = hosts.map(|host| host.to_lowercase()).collect();
        let node = fields.get("url")?;
        let url = self.over_message(node, Place::Request)?;
        let address = self.address(&url, node, fields.lacks("hosts"));
        Some(HttpTarget { method, url, address, headers, hosts })
    }

    fn header(&mut self, entry: &Entry) -> Option<(Name, Template)> {
        let is_token = |it: char| it.is_ascii_alphanumeric() || "!#$%&'*+-.^_`|~".contains(it);
        if entry.name.is_empty() || !entry.name.chars().all(is_token) {
            self.report
                .error(&entry.key, format!("\"{}\" cannot be the name of a header", entry.name))
                .help("use letters, digits and `-`, such as X-Order-Id");
        }
        if FRAMING.iter().any(|it| it.eq_ignore_ascii_case(&entry.name)) {
            self.report
                .error(&entry.key, format!("the port sets {} by itself", entry.name))
                .help("take it out; a wrong one could cut the message short");
        }
        Some((entry.name.clone(), self.over_message(&entry.value, Place::Request)?))
    }

    /// The URL with the settings filled in. Checks as much of it as they settle.
    fn address(&mut self, url: &Template, node: &Node, lacks_hosts: bool) -> String {
        let (mut address, mut is_known) = (String::new(), true);
        for part in url.parts() {
            if let Some(text) = self.fold(part, node).and_then(|value| value.to_text().ok()) {
                address += &text;
                continue;
            }
            if is_known && is_before_path(&address) {
                is_known = false;
                if reads_message(part) && lacks_hosts {
                    let why = "the message could choose this URL's host, so the port needs `hosts`";
                    self.report.error(&node.span, why).help(
                        "list the hosts that it may choose, or write the host first: \
                         ${settings.base}/${…}",
                    );
                }
            }
            address.push('…');
        }
        if is_known && let Err(problem) = parse_url(&address) {
            self.report.error(&node.span, problem);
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
}
