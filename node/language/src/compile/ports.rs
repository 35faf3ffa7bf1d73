//! `ports`: their directions, transports and common options.

use std::num::NonZeroU32;

use indexmap::IndexSet;
use jiff::SignedDuration;

use super::Compiler;
use super::fields::Fields;
use super::file_ports::{FILE_SOURCE, FILE_TARGET};
use super::grammar::{Grammar, Key, NAMES, Shape, optional, required};
use super::span::Span;
use super::subscriptions::FROM;
use super::yaml::{Entry, Node};
use crate::{
    Decimal, Name, ReceivePort, ReceiveTransport, Retry, Selector, SendPort, SendTransport,
    TypePattern,
};

/// A port without `type` lists them all, so a small definition could ask for a vast table.
const PORT_TYPES_MAX: usize = 1 << 20;
const DEFAULT_TIMEOUT: SignedDuration = SignedDuration::from_secs(30);
const DEFAULT_CONCURRENCY: u32 = 64;
const DEFAULT_RETRIES: u32 = 10;
const DEFAULT_INTERVAL: SignedDuration = SignedDuration::from_secs(1);

/// The first key of each is its direction, whose one choice is its transport.
pub(super) static PORTS: [&Grammar; 3] = [&API, &FILE_SOURCE, &FILE_TARGET];

static API: Grammar = Grammar {
    noun: "an api port",
    keys: &[
        &[required("receive", Shape::Choice(&["api"]), "takes messages by gRPC and HTTP")],
        &RECEIVING,
    ],
};

pub(super) static RECEIVING: [Key; 1] =
    [optional("type", NAMES, "the types that may arrive here; by default, all")];

pub(super) static SENDING: [Key; 5] = [
    optional("filter", Shape::Expression, "subscribes the port to each `message` that passes"),
    FROM,
    optional("retry", Shape::Mapping(&RETRY), "how a failed attempt is repeated"),
    optional("timeout", Shape::Duration, "the time for one attempt; by default, 30s"),
    optional("concurrency", Shape::Count, "attempts in flight on each node; by default, 64"),
];

static RETRY: Grammar = Grammar {
    noun: "`retry`",
    keys: &[&[
        optional("count", Shape::Count, "retries after the first attempt; by default, 10"),
        optional("interval", Shape::Duration, "the wait before the first retry; by default, 1s"),
        optional("backoff", Shape::Number, "what each retry multiplies the wait by; by default, 1"),
    ]],
};

pub(super) enum Port {
    Receive(ReceivePort),
    Send(SendPort),
}

impl Compiler<'_> {
    pub(super) fn port(&mut self, entry: &Entry) -> Option<Port> {
        self.check_name("a port", &entry.name, &entry.key);
        let direction = self.direction(entry);
        // A port of no known direction is not reported again wherever it is used.
        if direction.is_none_or(|(direction, _)| direction == "receive") {
            self.receive_port_names.insert(&entry.name);
        }
        if direction.is_none_or(|(direction, _)| direction == "send") {
            self.send_port_names.insert(&entry.name);
        }
        let (direction, transport) = direction?;
        let (transport, grammar) = self.transport(direction, transport)?;
        let fields = self.fields(&entry.value, grammar);
        match (direction, transport) {
            ("receive", "api") => self.receive_port(entry, &fields, Some(ReceiveTransport::Api)),
            ("receive", _) => {
                let transport = self.file_source(&fields).map(ReceiveTransport::File);
                self.receive_port(entry, &fields, transport)
            }
            _ => {
                let transport = self.file_target(&fields).map(SendTransport::File);
                self.send_port(entry, &fields, transport)
            }
        }
    }

    /// `receive` or `send`, however it is spelt, and its value.
    fn direction<'e>(&mut self, port: &'e Entry) -> Option<(&'static str, &'e Node)> {
        let mapping = port.value.mapping()?;
        let directions = ["receive", "send"];
        let exact = |entry: &'e Entry| {
            directions.into_iter().find(|it| *it == &*entry.name).zip(Some(&entry.value))
        };
        let found = port.value.entries().find_map(exact).or_else(|| {
            port.value
                .entries()
                .find_map(|it| self.report.closest(&it.name, directions).zip(Some(&it.value)))
        });
        if found.is_none() && !mapping.incomplete {
            self.report
                .error(&port.key, "a port needs `receive` or `send`")
                .help("add its direction and transport, such as `receive: api` or `send: file`");
        }
        found
    }

    fn transport(
        &mut self,
        direction: &str,
        node: &Node,
    ) -> Option<(&'static str, &'static Grammar)> {
        let transports =
            PORTS.into_iter().filter(|grammar| grammar.first().name == direction).flat_map(
                |grammar| grammar.first().shape.choices().iter().map(move |it| (*it, grammar)),
            );
        let written = node.text().map_or("", |text| text);
        transports.clone().find(|(name, _)| *name == written).or_else(|| {
            let help = self.report.suggest(written, transports.map(|(name, _)| name));
            let message = format!("a port cannot {direction} by \"{written}\"");
            self.report.error(&node.span, message).maybe_help(help);
            None
        })
    }

    fn receive_port(
        &mut self,
        entry: &Entry,
        fields: &Fields,
        transport: Option<ReceiveTransport>,
    ) -> Option<Port> {
        let mut types = IndexSet::new();
        for (name, span) in fields.names("type") {
            if self.type_names.expect(name, span, &mut self.report) {
                types.insert(name.clone());
            }
        }
        if fields.lacks("type") {
            if self.receive_port_names.len() * self.type_names.len() > PORT_TYPES_MAX {
                self.report
                    .error(&entry.key, "there are too many ports and types for each to take all")
                    .help("list this port's types under `type`");
                return None;
            }
            types.extend(self.type_names.iter().cloned());
            if types.is_empty() && !self.type_names.incomplete {
                self.report
                    .warning(
                        &entry.key,
                        "this port will refuse everything: there are no message types",
                    )
                    .help("declare one under `messages`");
            }
        }
        let types = types.into_iter().collect();
        Some(Port::Receive(ReceivePort { name: entry.name.clone(), transport: transport?, types }))
    }

    fn send_port(
        &mut self,
        entry: &Entry,
        fields: &Fields,
        transport: Option<SendTransport>,
    ) -> Option<Port> {
        let senders = self.senders(fields).into_iter();
        let types: Vec<_> =
            senders.map(|application| TypePattern { application, name: None }).collect();
        let foreign = self.note_foreign(&types);
        let filter = fields.get("filter").and_then(|node| self.filter(node, foreign));
        if let Some(from) = fields.key("from").filter(|_| fields.lacks("filter")) {
            self.report
                .error(from, "`from` widens a `filter`, and this port has none")
                .help("`filter: true` subscribes to every message");
        }
        let timeout = fields.get("timeout").and_then(|node| match self.duration(node)? {
            SignedDuration::ZERO => {
                self.mismatch(node, "more than 0s", &SignedDuration::ZERO.into())
            }
            timeout => Some(timeout),
        });
        let concurrency = fields.get("concurrency").and_then(|node| self.count(node, 1));
        let retry = self.retry(fields.get("retry"));
        Some(Port::Send(SendPort {
            name: entry.name.clone(),
            transport: transport?,
            subscription: filter.map(|filter| Selector { types, port: None, filter: Some(filter) }),
            retry,
            timeout: timeout.unwrap_or(DEFAULT_TIMEOUT),
            concurrency: NonZeroU32::new(concurrency.unwrap_or(DEFAULT_CONCURRENCY))?,
        }))
    }

    fn retry(&mut self, node: Option<&Node>) -> Retry {
        let Some(node) = node else {
            return Retry { count: DEFAULT_RETRIES, interval: DEFAULT_INTERVAL, backoff: 2.into() };
        };
        let fields = self.fields(node, &RETRY);
        let count = fields.get("count").and_then(|node| self.count(node, 0));
        let interval = fields.get("interval").and_then(|node| self.duration(node));
        let backoff = fields.get("backoff").and_then(|node| {
            let value = self.constant(node)?;
            let backoff = value.to_decimal().ok().filter(|backoff| *backoff >= Decimal::from(1));
            backoff.or_else(|| self.mismatch(node, "a number of 1 or more", &value))
        });
        Retry {
            count: count.unwrap_or(DEFAULT_RETRIES),
            interval: interval.unwrap_or(DEFAULT_INTERVAL),
            backoff: backoff.unwrap_or_else(|| 1.into()),
        }
    }

    pub(super) fn expect_receive_port(&mut self, name: &Name, span: &Span) {
        if self.send_port_names.contains(name) && !self.receive_port_names.contains(name) {
            self.report
                .error(span, format!("\"{name}\" is a send port, so nothing is received from it"))
                .help("name a port that has `receive`, or leave `port` out");
        } else {
            self.receive_port_names.expect(name, span, &mut self.report);
        }
    }

    pub(super) fn expect_send_port(&mut self, name: &Name, span: &Span) {
        if self.receive_port_names.contains(name) && !self.send_port_names.contains(name) {
            self.report
                .error(span, format!("\"{name}\" is a receive port, so nothing can be sent to it"))
                .help("name a port that has `send`, or leave `port` out to publish the message");
        } else {
            self.send_port_names.expect(name, span, &mut self.report);
        }
    }
}
