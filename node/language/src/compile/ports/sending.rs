//! Send ports' options.

use std::num::NonZeroU32;

use jiff::SignedDuration;

use super::file::FILE_TARGET;
use super::http::HTTP_TARGET;
use super::{MAP, ON_FAILURE};
use crate::compile::Compiler;
use crate::compile::expressions::Place;
use crate::compile::fields::Fields;
use crate::compile::grammar::{Grammar, Key, NAMES, Shape, optional, required};
use crate::compile::subscriptions::FROM;
use crate::compile::yaml::{Entry, Node};
use crate::{Carrier, Decimal, Order, Retry, SendPort, SendTransport, TypePattern};

const DEFAULT_TIMEOUT: SignedDuration = SignedDuration::from_secs(30);
const DEFAULT_CONCURRENCY: u32 = 64;
const DEFAULT_RETRIES: u32 = 10;
const DEFAULT_INTERVAL: SignedDuration = SignedDuration::from_secs(1);

static WORKER_TARGET: [Key; 1] =
    [required("send", Shape::Choice(&["worker"]), "hands each message to your own code")];
static DISCARD_TARGET: [Key; 1] =
    [required("send", Shape::Choice(&["discard"]), "drops each message")];

pub(super) static FILE: Grammar =
    Grammar { noun: "a file send port", keys: &[&FILE_TARGET, &SENDING, &CARRYING] };
pub(super) static HTTP: Grammar =
    Grammar { noun: "an http port", keys: &[&HTTP_TARGET, &SENDING, &CARRYING, &REPLY] };
pub(super) static WORKER: Grammar =
    Grammar { noun: "a worker port", keys: &[&WORKER_TARGET, &SENDING, &CARRYING, &REPLY] };
pub(super) static DISCARD: Grammar =
    Grammar { noun: "a discard port", keys: &[&DISCARD_TARGET, &SENDING, &CARRYING] };

static BACKUPS: [&Grammar; 4] = [
    &Grammar { noun: "a file backup", keys: &[&FILE_TARGET, &CARRYING] },
    &Grammar { noun: "an http backup", keys: &[&HTTP_TARGET, &CARRYING] },
    &Grammar { noun: "a worker backup", keys: &[&WORKER_TARGET, &CARRYING] },
    &Grammar { noun: "a discard backup", keys: &[&DISCARD_TARGET] },
];

static SENDING: [Key; 8] = [
    optional("filter", Shape::Expression, "subscribes the port to each `message` that passes"),
    FROM,
    optional("concurrency", Shape::Count, "attempts in flight on each node; by default, 64"),
    optional(
        "backup",
        Shape::OneOf(&BACKUPS),
        "a second transport, tried when the first has failed",
    ),
    optional("ordered", Shape::FlagOr(&ORDERED), "send one message at a time, or one for each key"),
    optional(
        "delivery",
        Shape::Choice(&["at_least_once", "at_most_once"]),
        "whether an attempt whose outcome is unknown is repeated; by default, at_least_once",
    ),
    ON_FAILURE,
    MAP,
];

static CARRYING: [Key; 2] = [
    optional("retry", Shape::Mapping(&RETRY), "how a failed attempt is repeated"),
    optional("timeout", Shape::Duration, "the time for one attempt; by default, 30s"),
];

static REPLY: [Key; 2] = [
    optional("reply", NAMES, "the type of the response"),
    optional(
        "unclaimed",
        Shape::Choice(&["suspend", "route", "discard"]),
        "what becomes of the response to a cancelled request; by default, suspend",
    ),
];

static ORDERED: Grammar = Grammar {
    noun: "`ordered`",
    keys: &[&[required("by", Shape::Expression, "the key, read from `message`")]],
};

static RETRY: Grammar = Grammar {
    noun: "`retry`",
    keys: &[&[
        optional("count", Shape::Count, "retries after the first attempt; by default, 10"),
        optional("interval", Shape::Duration, "the wait before the first retry; by default, 1s"),
        optional("backoff", Shape::Number, "what each retry multiplies the wait by; by default, 1"),
        optional(
            "statuses",
            Shape::List(&Shape::Count),
            "the HTTP statuses to retry; by default 408, 425, 429 and 5xx",
        ),
    ]],
};

impl Compiler<'_> {
    pub(super) fn send_port(
        &mut self,
        entry: &Entry,
        fields: &Fields,
        transport: &str,
    ) -> Option<SendPort> {
        let senders = self.senders(fields).into_iter();
        let types = senders.map(|application| TypePattern { application, name: None }).collect();
        let (subscription, foreign) = self.selector(types, fields);
        if let Some(from) = fields.key("from").filter(|_| fields.lacks("filter")) {
            self.report
                .error(from, "`from` widens a `filter`, and this port has none")
                .help("`filter: true` subscribes to every message");
        }
        let retry = Retry { backoff: 2.into(), ..default_retry() };
        let primary = self.carrier(fields, transport, (&retry, DEFAULT_TIMEOUT));
        let backup = fields.get("backup").and_then(|node| {
            let inherited =
                primary.as_ref().map_or((&retry, DEFAULT_TIMEOUT), |it| (&it.retry, it.timeout));
            self.backup(node, inherited)
        });
        let concurrency = fields.get("concurrency").and_then(|node| self.count(node, 1));
        let order = match fields.get("ordered").filter(|node| node.mapping().is_some()) {
            Some(node) => {
                let ordered = self.fields(node, &ORDERED);
                let by = ordered
                    .get("by")
                    .and_then(|node| self.on_message(node, Place::OrderKey, foreign));
                by.map_or(Order::Total, Order::By)
            }
            None if self.flag(fields, "ordered") => Order::Total,
            None => Order::Unordered,
        };
        if fields.lacks("reply") && fields.strays.is_empty() {
            self.silent_ports.insert(entry.name.clone());
        }
        Some(SendPort {
            name: entry.name.clone(),
            backup,
            subscription: Some(subscription).filter(|it| it.filter.is_some()),
            order,
            is_at_most_once: self.choice(fields, "delivery") == Some("at_most_once"),
            routes_failures: self.choice(fields, "on_failure") == Some("route"),
            map: self.map_name(fields),
            reply: self.own_types(fields, "reply"),
            unclaimed: self.unclaimed(fields),
            concurrency: NonZeroU32::new(concurrency.unwrap_or(DEFAULT_CONCURRENCY))?,
            primary: primary?,
        })
    }

    fn backup(&mut self, node: &Node, inherited: (&Retry, SignedDuration)) -> Option<Carrier> {
        let Some(transport) = node.mapping()?.entries.get("send") else {
            self.report
                .error(&node.span, "a backup needs `send`")
                .help("write its transport, such as `{ send: file, folder: undelivered }`");
            return None;
        };
        let (transport, grammar) = self.transport(&BACKUPS, "send", &transport.value)?;
        let fields = self.fields(node, grammar);
        self.carrier(&fields, transport, inherited)
    }

    fn carrier(
        &mut self,
        fields: &Fields,
        transport: &str,
        (retry, timeout): (&Retry, SignedDuration),
    ) -> Option<Carrier> {
        let written = fields.get("timeout").and_then(|node| match self.duration(node)? {
            SignedDuration::ZERO => {
                self.mismatch(node, "more than 0s", &SignedDuration::ZERO.into())
            }
            timeout => Some(timeout),
        });
        let retry = fields.get("retry").map_or_else(|| retry.clone(), |node| self.retry(node));
        let transport = match transport {
            "file" => SendTransport::File(self.file_target(fields)?),
            "http" => SendTransport::Http(self.http_target(fields)?),
            "worker" => SendTransport::Worker,
            _ => SendTransport::Discard,
        };
        Some(Carrier { transport, retry, timeout: written.unwrap_or(timeout) })
    }

    fn retry(&mut self, node: &Node) -> Retry {
        let (fields, default) = (self.fields(node, &RETRY), default_retry());
        let count = fields.get("count").and_then(|node| self.count(node, 0));
        let interval = fields.get("interval").and_then(|node| self.duration(node));
        let backoff = fields.get("backoff").and_then(|node| {
            let value = self.constant(node)?;
            let backoff = value.to_decimal().ok().filter(|backoff| *backoff >= Decimal::from(1));
            backoff.or_else(|| self.mismatch(node, "a number of 1 or more", &value))
        });
        let statuses = |list: &Node| list.items().iter().filter_map(|it| self.status(it)).collect();
        Retry {
            count: count.unwrap_or(default.count),
            interval: interval.unwrap_or(default.interval),
            backoff: backoff.unwrap_or(default.backoff),
            statuses: fields.get("statuses").map(statuses),
        }
    }
}

fn default_retry() -> Retry {
    Retry { count: DEFAULT_RETRIES, interval: DEFAULT_INTERVAL, backoff: 1.into(), statuses: None }
}
