//! `ports`: their directions and transports, and receive ports' options.

mod edi;
mod keys;
mod options;
mod pace;
mod sending;
mod stages;
pub mod transport;

use std::sync::Arc;

use indexmap::IndexSet;

use self::transport::{Options, Transport, name_of};
use super::Compiler;
use super::expressions::Place;
use super::fields::Fields;
use super::span::Span;
use super::yaml::{Entry, Node};
use crate::{Format, MapRule, MessageType, Name, ReceiveEndpoint, ReceivePort, SendPort, Split};

/// A port without `type` lists them all, so a small definition could ask for a vast table.
const PORT_TYPES_MAX: usize = 1 << 20;

pub(super) enum Port {
    Receive(Box<ReceivePort>),
    Send(Box<SendPort>),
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
        let transport = self.transport(direction, transport)?;
        let fields = self.fields(&entry.value, transport.grammar());
        let options = Options::new(self, &entry.name, name_of(transport.grammar()), &fields);
        match transport {
            Transport::Receive { compile, .. } => {
                let endpoint = compile(options);
                self.receive_port(entry, &fields, endpoint)
            }
            Transport::Send { compile, .. } => {
                let endpoint = compile(options);
                self.send_port(entry, &fields, endpoint).map(|port| Port::Send(Box::new(port)))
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

    /// The one that `node` names.
    fn transport(&mut self, direction: &str, node: &Node) -> Option<&'static Transport> {
        let transports = self.transports.iter().copied();
        let transports = transports.filter(|it| it.grammar().first().name == direction);
        let written = node.text().map_or("", |text| text);
        transports.clone().find(|it| name_of(it.grammar()) == written).or_else(|| {
            let help = self.report.suggest(written, transports.map(|it| name_of(it.grammar())));
            let message = format!("a port cannot {direction} by \"{written}\"");
            self.report.error(&node.span, message).maybe_help(help);
            None
        })
    }

    fn receive_port(
        &mut self,
        entry: &Entry,
        fields: &Fields,
        mut endpoint: Option<ReceiveEndpoint>,
    ) -> Option<Port> {
        let mut types = self.own_types(fields, "type");
        if fields.lacks("type") {
            if self.receive_port_names.len() * self.type_names.len() > PORT_TYPES_MAX {
                self.report
                    .error(&entry.key, "there are too many ports and types for each to take all")
                    .help("list this port's types under `type`");
                return None;
            }
            // The items of a batch would often pass for one.
            let is_item = |name: &Name| fields.names("item_type").any(|(item, _)| item == name);
            let is_whole = |name: &&Name| !is_item(name) || self.type_names.len() == 1;
            types.extend(self.type_names.iter().filter(is_whole).cloned());
            if types.is_empty() && !self.type_names.incomplete {
                self.report
                    .warning(
                        &entry.key,
                        "this port will refuse everything: there are no message types",
                    )
                    .help("declare one under `messages`");
            }
        }
        self.check_distinct(&types, &entry.key);
        let (acknowledge, remembers_for) = self.acknowledge(&types, fields);
        let decode = endpoint.as_mut().map(|it| {
            self.stages("decode", (&entry.name, it.transport), fields, &mut it.resources)
        });
        let port = ReceivePort {
            name: entry.name.clone(),
            decode: decode.unwrap_or_default(),
            acknowledge,
            remembers_for,
            types,
            maps: self.inbound_maps(fields, "map"),
            id: fields.get("id").and_then(|node| self.request_key(node)),
            window: self.window(fields),
            split: self.split(fields).map(Arc::new),
            is_two_way: self.flag(fields, "two_way"),
            routes_failures: self.choice(fields, "on_failure") == Some("route"),
            track: self.track(fields),
            endpoint: endpoint?,
        };
        if port.endpoint.schedule().is_some() {
            self.check_scheduled(&port, fields);
        }
        if let Some(route) = port.endpoint.service().map(|it| it.route())
            && let Some(other) = self.routes.insert(route, entry.name.clone())
        {
            self.report
                .error(&entry.key, format!("the port {other} already takes these requests"))
                .help(
                    "give one of them another `path` or `method`, or list both types on one port",
                );
        }
        Some(Port::Receive(port.into()))
    }

    /// The engine makes the messages of a schedule, and cannot make every kind.
    fn check_scheduled(&mut self, port: &ReceivePort, fields: &Fields) {
        if port.types.len() > 1 {
            self.report
                .error(fields.key("type").unwrap_or(&fields.span), "a schedule publishes one type")
                .help("name it under `type`");
        }
        let message_type = port.types.first().and_then(|name| self.types.get(name));
        if message_type.is_some_and(|it| it.format == Format::Xml && it.root.is_none()) {
            self.report
                .error(
                    fields.key("type").unwrap_or(&fields.span),
                    "a schedule cannot build this type",
                )
                .help("give the type a `root`");
        }
        let mut maps = port.maps.iter().filter_map(|map| self.maps.get(map));
        let has_xslt = maps.any(|it| matches!(it.rule, MapRule::Xslt(_)));
        if let Some(span) = fields.key("map").filter(|_| has_xslt) {
            self.report
                .error(span, "a schedule's map cannot be XSLT")
                .help("give the map a `body`, or apply it in a `construct` step");
        }
    }

    fn split(&mut self, fields: &Fields) -> Option<Split> {
        let Some(span) = fields.key("split") else {
            let options = ["item_type", "item_map", "recoverable", "allow_empty"];
            for key in options.into_iter().filter(|_| fields.lacks("split")) {
                if let Some(span) = fields.key(key) {
                    self.report
                        .error(span, format!("`{key}` needs `split`"))
                        .help("add `split`: an expression over `body` that gives the items");
                }
            }
            return None;
        };
        if fields.lacks("item_type") {
            self.report
                .error(span, "`split` needs `item_type`")
                .help("name the message type of each item");
        }
        if self.flag(fields, "two_way") {
            self.report
                .error(span, "a two-way port cannot split: its caller waits for one reply")
                .help("go through the batch with `for_each` in an orchestration");
        }
        let start = self.paths.len();
        let items = self.over_body(fields.get("split")?, Place::Split);
        let batches =
            fields.names("type").filter(|_| fields.lacks("map")).map(|(name, _)| name.clone());
        self.attribute_paths(start, "body", &Vec::from_iter(batches));
        let is_recoverable = self.flag(fields, "recoverable");
        let allows_empty = self.flag(fields, "allow_empty");
        let item_types = Some(self.own_types(fields, "item_type")).filter(|it| !it.is_empty())?;
        item_types.iter().for_each(|name| self.properties.note_constructed(name));
        let item_maps = self.inbound_maps(fields, "item_map");
        Some(Split { items: items?, item_types, item_maps, is_recoverable, allows_empty })
    }

    fn own_types(&mut self, fields: &Fields, key: &str) -> Vec<Name> {
        let known = fields
            .names(key)
            .filter(|(name, span)| self.type_names.expect(name, span, &mut self.report));
        known.map(|(name, _)| name.clone()).collect::<IndexSet<_>>().into_iter().collect()
    }

    /// Warns of two types that recognise exactly the same documents, at the first port to take
    /// both.
    fn check_distinct(&mut self, names: &[Name], span: &Span) {
        let plain =
            names.iter().filter_map(|name| self.types.get(name)).filter(|it| it.when.is_none());
        let mut seen = std::collections::HashMap::<_, &MessageType>::new();
        for second in plain {
            if let Some(first) =
                seen.insert((&second.format, &second.root, &second.namespace), second)
            {
                let (first, second) = (&first.name, &second.name);
                if self.indistinct_types.insert((first.clone(), second.clone())) {
                    self.report
                        .warning(span, format!("this port cannot tell {first} from {second}"))
                        .help("give the types a `when`, or each port that takes both a `type`");
                }
                return;
            }
        }
    }

    pub(super) fn expect_receive_port(&mut self, name: &Name, span: &Span) {
        if self.send_port_names.contains(name) && !self.receive_port_names.contains(name) {
            if self.silent_ports.contains(name) {
                self.report
                    .error(
                        span,
                        format!("\"{name}\" is a send port, so nothing is received from it"),
                    )
                    .help("name a port that has `receive` or `reply`, or leave `port` out");
            }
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
