//! Send ports' options.

use std::num::NonZeroU32;

use jiff::SignedDuration;

use super::keys::{ORDERED, RETRY};
use super::transport::{Options, Transport, name_of};
use crate::compile::Compiler;
use crate::compile::expressions::Place;
use crate::compile::fields::Fields;
use crate::compile::yaml::{Entry, Node};
use crate::{
    Decimal, Guarantee, Name, Order, Retry, SendEndpoint, SendPort, TransportConfig, TypePattern,
};

const DEFAULT_TIMEOUT: SignedDuration = SignedDuration::from_secs(30);
const DEFAULT_CONCURRENCY: u32 = 64;
const DEFAULT_RETRIES: u32 = 10;
const DEFAULT_INTERVAL: SignedDuration = SignedDuration::from_secs(1);

impl Compiler<'_> {
    pub(super) fn send_port(
        &mut self,
        entry: &Entry,
        fields: &Fields,
        mut endpoint: Option<SendEndpoint>,
    ) -> Option<SendPort> {
        let encode = endpoint.as_mut().map(|it| {
            self.stages("encode", (&entry.name, it.transport), fields, &mut it.resources)
        });
        let senders = self.senders(fields).into_iter();
        let types = senders.map(|application| TypePattern { application, name: None }).collect();
        let (subscription, foreign) = self.selector(types, fields);
        if let Some(from) = fields.key("from").filter(|_| fields.lacks("filter")) {
            self.report
                .error(from, "`from` widens a `filter`, and this port has none")
                .help("`filter: true` subscribes to every message");
        }
        let retry = Retry { backoff: 2.into(), ..default_retry() };
        let primary = self.transport_config(fields, endpoint, (&retry, DEFAULT_TIMEOUT));
        let backup = fields.get("backup").and_then(|node| {
            let inherited =
                primary.as_ref().map_or((&retry, DEFAULT_TIMEOUT), |it| (&it.retry, it.timeout));
            self.backup(&entry.name, node, inherited)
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
        let delivery = self.choice(fields, "delivery");
        if let Some((span, endpoint)) =
            fields.key("delivery").zip(primary.as_ref().map(|it| &it.endpoint))
            && delivery == Some("exactly_once")
            && endpoint.guarantee == Guarantee::AtLeastOnce
        {
            self.report
                .error(
                    span,
                    format!("{} cannot find out whether a message has arrived", endpoint.transport),
                )
                .help("choose at_least_once or at_most_once");
        }
        if fields.lacks("reply") && fields.strays.is_empty() {
            self.silent_ports.insert(entry.name.clone());
        }
        Some(SendPort {
            name: entry.name.clone(),
            backup,
            subscription: Some(subscription).filter(|it| it.filter.is_some()),
            order,
            is_at_most_once: delivery == Some("at_most_once"),
            routes_failures: self.choice(fields, "on_failure") == Some("route"),
            maps: self.port_maps(fields, "map"),
            envelope: self.envelope(fields),
            encode: encode.unwrap_or_default(),
            rate: self.rate(fields),
            window: self.window(fields),
            reply: self.own_types(fields, "reply"),
            unclaimed: self.unclaimed(fields),
            track: self.track(fields),
            concurrency: NonZeroU32::new(concurrency.unwrap_or(DEFAULT_CONCURRENCY))?,
            primary: primary?,
        })
    }

    fn backup(
        &mut self,
        port: &Name,
        node: &Node,
        inherited: (&Retry, SignedDuration),
    ) -> Option<TransportConfig> {
        let Some(transport) = node.mapping()?.entries.get("send") else {
            self.report
                .error(&node.span, "a backup needs `send`")
                .help("write its transport, such as `{ send: file, folder: undelivered }`");
            return None;
        };
        let Transport::Send { backup, compile, .. } = self.transport("send", &transport.value)?
        else {
            unreachable!("a receive transport's grammar starts with `receive`");
        };
        let fields = self.fields(node, backup);
        let endpoint = compile(Options::new(self, port, name_of(backup), &fields));
        self.transport_config(&fields, endpoint, inherited)
    }

    fn transport_config(
        &mut self,
        fields: &Fields,
        endpoint: Option<SendEndpoint>,
        (retry, timeout): (&Retry, SignedDuration),
    ) -> Option<TransportConfig> {
        let written = fields.get("timeout").and_then(|node| match self.duration(node)? {
            SignedDuration::ZERO => {
                self.mismatch(node, "more than 0s", &SignedDuration::ZERO.into())
            }
            timeout => Some(timeout),
        });
        let retry = fields.get("retry").map_or_else(|| retry.clone(), |node| self.retry(node));
        Some(TransportConfig { endpoint: endpoint?, retry, timeout: written.unwrap_or(timeout) })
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
