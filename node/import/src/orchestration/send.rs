//! The Send shape.

use super::model::Shape;
use super::requests::Request;
use super::routes::Route;
use super::symbols::{LogicalPort, Part};
use super::translator::Translator;
use crate::artifact::Difference;
use crate::code::{Cel, Type};
use crate::gap::{Cause, Outcome, gap};

use crate::yaml::{Mapping, Yaml};

impl Translator<'_, '_, '_> {
    pub(super) fn send(&mut self, shape: &Shape) -> Outcome<()> {
        let (port, part) = (self.symbols.port(shape.get("PortName"))?, self.carried(shape)?);
        self.type_of(&part)?;
        let route = self.route(&port)?;
        if !port.is_used() {
            return self.reply(shape, &port, &part, &route);
        }
        let [initializes, _] = self.correlations_of(shape)?;
        let (operation, mut stamps) =
            (shape.get("OperationName"), self.other_parts(shape, &route)?);
        let mut destinations = Vec::new();
        match &route {
            Route::Bound(bound) => destinations.extend(bound.iter().map(|it| Some(*it))),
            Route::Dynamic(index) => {
                stamps.set("Address", format!("${{{}}}", port.variable));
                destinations.push(Some(*index));
                self.note_addresses(&port, *index);
            }
            Route::Partner(partner) => stamps.set("PartnerPort", Yaml::literal(partner)),
            Route::SelfCorrelating => stamps.set("ReplyFor", format!("${{{}}}", port.variable)),
            Route::MessageBox | Route::Given => {}
        }
        let is_published = destinations.is_empty() && !matches!(route, Route::Given);
        let is_two_way = self.is_two_way(&port);
        let is_request = is_two_way && self.takes_response(&port)?;
        let is_answered_directly = is_two_way && !is_request;
        let has_several = self.operation(&port, operation).is_ok()
            && self.sends_on(&port).iter().any(|it| it.get("OperationName") != operation);
        if has_several
            || is_published && (self.is_routed_by_operation() || self.shares_type(&port, operation))
        {
            stamps.set("Operation", Yaml::literal(operation));
        }
        if is_answered_directly {
            stamps.set("ReplyTo", "${uuid()}");
        }
        let message = self.stamped(&part, stamps, is_published);
        if is_answered_directly {
            let (answers, key) =
                (self.answers(&port), format!("${{{message}.properties.ReplyTo}}"));
            self.wait(
                Mapping::of("initialize", answers).with("with", Mapping::of("ReplyFor", key)),
            );
        }
        if destinations.is_empty() {
            destinations.push(None);
        }
        let mut initializes = Some(initializes).filter(|it| !it.is_empty());
        for destination in &destinations {
            let name = match destination {
                Some(index) => Some(self.note_use(*index, &part, operation)?),
                None => (!is_published).then(|| format!("${{{}}}", port.variable)),
            };
            let step = Mapping::of(if is_request { "request" } else { "send" }, &message)
                .with_any("port", name);
            let is_plain =
                initializes.is_none() && port.shape.get("DeliveryNotification") != "Transmitted";
            let step = step.with_any("initialize", initializes.take().map(Yaml::names));
            match is_request {
                true => {
                    self.request(Request { step, destination: *destination }, &message, shape)?
                }
                false if is_plain => self.push(step),
                false => self.wait(step.with_any(
                    "await",
                    (port.shape.get("DeliveryNotification") == "Transmitted").then_some("delivery"),
                )),
            }
            self.sends += 1;
        }
        if !is_published && !is_request {
            self.copies_for_subscribers(shape, &part, &destinations)?;
        }
        Ok(())
    }

    /// An adapter sends only a message's body. To an orchestration, the other parts go as properties.
    fn other_parts(&mut self, shape: &Shape, route: &Route) -> Outcome<Mapping> {
        let (parts, mut properties) = (
            self.symbols.message(shape.get("MessageName"))?.parts.split_off(1),
            Mapping::default(),
        );
        match route {
            Route::Bound(bound) if bound.iter().all(|it| !self.ports.all[*it].is_of_mail()) => {
                return Ok(properties);
            }
            Route::MessageBox | Route::Partner(_) | Route::SelfCorrelating => {}
            _ if parts.is_empty() => {}
            _ => {
                return gap(
                    Cause::Shape,
                    format!("the message {} has several parts", shape.get("MessageName")),
                );
            }
        }
        for part in &parts {
            let value = self.document(part)?;
            let text = if value.kind == Type::Document {
                Cel::call("xml.encode", &[&value], Type::String)
            } else {
                value
            };
            properties.set(&part.property(), text.yaml());
        }
        Ok(properties)
    }

    fn sends_on(&self, port: &LogicalPort) -> Vec<Shape> {
        let all = self.service.shape.descendants().into_iter();
        all.filter(|it| it.kind() == "Send" && it.get("PortName") == port.shape.name()).collect()
    }

    fn is_routed_by_operation(&self) -> bool {
        let tests_it = |service: &Shape| {
            service.descendants().iter().any(|it| it.get("LHS") == "BTS.Operation")
        };
        self.ports.routes_by("BTS.Operation")
            || self.services.all.iter().any(|it| tests_it(&it.0.shape))
    }

    /// A message with these properties. One that is to be published loses those that brought it here.
    pub(super) fn stamped(
        &mut self,
        part: &Part,
        mut stamps: Mapping,
        is_published: bool,
    ) -> String {
        if is_published {
            let own = self
                .service
                .shape
                .all("PortDeclaration")
                .into_iter()
                .filter(|it| it.get("PortModifier") == "Implements");
            let kinds = Vec::from_iter(own.filter_map(|it| it.direct_binding()));
            let stale = [
                ("Port", true),
                ("PartnerPort", kinds.iter().any(|it| it == "PartnerPort")),
                ("ReplyFor", kinds.iter().any(|it| it == "SelfCorrelating")),
                ("Operation", !kinds.is_empty() && self.is_routed_by_operation()),
            ];
            for (name, _) in stale.into_iter().filter(|it| it.1) {
                if stamps.get(name).is_none() {
                    stamps.set(name, Yaml::null());
                }
            }
            self.findings().differs(Difference::Properties);
        }
        if stamps.is_empty() {
            return part.variable.clone();
        }
        let outgoing = self.symbols.shared("outgoing");
        self.set(&outgoing, format!("${{{}}}", part.variable));
        stamps
            .0
            .into_iter()
            .for_each(|(name, value)| self.set(&format!("{outgoing}.properties.{name}"), value));
        outgoing
    }

    /// Gives the port's name.
    fn note_use(&mut self, index: usize, part: &Part, operation: &str) -> Outcome<String> {
        if self.symbols.untyped.contains(&part.variable)
            && self.ports.all[index].depends_on_type(self.draft)
        {
            return gap(
                Cause::Shape,
                format!("{} has no type by which its port could map or assemble it", part.variable),
            );
        }
        let port = &mut self.ports.all[index];
        port.usage.types.push(part.xml().cloned());
        port.usage.operations.insert(operation.into());
        port.usage.properties.extend(self.symbols.for_transports.iter().cloned());
        Ok(port.names[0].clone())
    }

    fn note_addresses(&mut self, port: &LogicalPort, index: usize) {
        let usage = &mut self.ports.all[index].usage;
        for (owner, address) in &self.symbols.addresses {
            let url = url::Url::parse(address).ok().filter(|_| *owner == port.variable);
            let host = url.as_ref().and_then(|it| Some((it.host_str()?, it.port())));
            usage.hosts.extend(
                host.map(|(host, number)| number.map_or(host.into(), |it| format!("{host}:{it}"))),
            );
        }
    }

    /// In BizTalk, what goes to a bound port is also published to the filters of the others.
    fn copies_for_subscribers(
        &mut self,
        shape: &Shape,
        part: &Part,
        destinations: &[Option<usize>],
    ) -> Outcome<()> {
        let Some(xml) = part.xml() else { return Ok(()) };
        let promoted = self.promoted_by(shape);
        for index in (0..self.ports.all.len()).filter(|it| !destinations.contains(&Some(*it))) {
            let filter = self.ports.filter_of(index).for_sent(
                xml,
                &promoted,
                self.draft,
                &self.service.path,
            );
            if filter.0.is_empty() {
                continue;
            }
            let test =
                filter.condition(&part.variable, self.ports, self.draft, &self.service.path)?;
            let step =
                Mapping::of("send", &part.variable).with("port", &self.ports.all[index].names[0]);
            match &*test.text {
                "true" => self.push(step),
                _ => self.branch(&test, vec![step.into()], Vec::new()),
            }
            self.steps.last_mut().expect("it has one").1 =
                "This port's filter matches it too.".into();
        }
        if self.services.all.iter().any(|it| {
            it.0.shape.descendants().iter().any(|it| it.get("DirectBindingType") == "MessageBox")
        }) {
            self.findings().differs(Difference::NamedPort);
        }
        Ok(())
    }
}
