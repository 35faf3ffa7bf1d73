//! The Send shape: a send, a request or a reply.

use super::control::or_nothing;
use super::model::Shape;
use super::routes::Route;
use super::symbols::{Content, LogicalPort, Part};
use super::translator::Translator;
use crate::artifact::Difference;
use crate::code::{Cel, Type};
use crate::gap::{Cause, Outcome, gap};
use crate::port::Conversion;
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
        let is_request = self.is_two_way(&port) && self.takes_response(&port)?;
        let has_several = self.operation(&port, operation).is_ok()
            && self.sends_on(&port).iter().any(|it| it.get("OperationName") != operation);
        if has_several || is_published && self.is_routed_by_operation() {
            stamps.set("Operation", Yaml::literal(operation));
        }
        if self.is_two_way(&port) && !is_request {
            stamps.set("ReplyTo", "${uuid()}");
        }
        let message = self.stamped(&part, stamps, is_published);
        if self.is_two_way(&port) && !is_request {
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
                true => self.request(step, shape, *destination)?,
                false if is_plain => self.push(step),
                false => self.wait(step.with_any(
                    "await",
                    (port.shape.get("DeliveryNotification") == "Transmitted").then_some("delivery"),
                )),
            }
            self.sends += 1;
        }
        if !is_published && !is_request {
            self.copies_for_subscribers(&part, &destinations)?;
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
    fn stamped(&mut self, part: &Part, mut stamps: Mapping, is_published: bool) -> String {
        if is_published {
            let own = self
                .service
                .shape
                .all("PortDeclaration")
                .into_iter()
                .filter(|it| it.get("PortModifier") == "Implements");
            let kinds = Vec::from_iter(own.filter_map(|it| it.direct_binding()));
            let stale = [
                ("Port", self.symbols.received.contains(&part.variable)),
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
        part: &Part,
        destinations: &[Option<usize>],
    ) -> Outcome<()> {
        let Some(xml) = part.xml() else { return Ok(()) };
        for index in (0..self.ports.all.len()).filter(|it| !destinations.contains(&Some(*it))) {
            let filter = self.ports.filter_of(index).for_sent(xml, self.draft, &self.service.path);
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

    /// The receive that takes the response to a send.
    fn response_to(&self, send: &Shape) -> Option<Shape> {
        let later =
            self.service.shape.descendants().into_iter().skip_while(|it| it.id() != send.id());
        let is_same = |it: &Shape, name| it.get(name) == send.get(name);
        later.into_iter().find(|it| {
            it.kind() == "Receive" && is_same(it, "PortName") && is_same(it, "OperationName")
        })
    }

    fn request(&mut self, step: Mapping, send: &Shape, destination: Option<usize>) -> Outcome<()> {
        let Some(receive) = self.response_to(send) else {
            self.wait(step);
            return Ok(());
        };
        let response = self.carried(&receive)?;
        if self.symbols.message(receive.get("MessageName"))?.parts.len() > 1 {
            return gap(Cause::Shape, "its response has several parts");
        }
        let (mut arrives_as, mut conversions) = (self.type_of(&response)?, Vec::new());
        if let Some(index) = destination {
            if let Content::Xml(xml) = &response.content {
                conversions = self.ports.all[index].response_conversions(xml, self.draft)?;
                arrives_as = conversions.first().map_or(arrives_as, |it| it.from.clone());
            }
            self.ports.all[index].usage.replies.insert(arrives_as);
        }
        self.wait(step.with("as", &response.variable));
        if destination.is_none() && response.xml().is_some() {
            let type_name = self.type_of(&response)?;
            self.push(
                Mapping::of("construct", type_name)
                    .with("as", &response.variable)
                    .with("from", &response.variable),
            );
        }
        conversions.iter().for_each(|it| self.convert(it, &response.variable, &response.variable));
        Ok(())
    }

    fn convert(&mut self, conversion: &Conversion, from: &str, to: &str) {
        self.push(
            Mapping::of("construct", &conversion.to)
                .with("as", to)
                .with("from", from)
                .with("map", &conversion.map),
        );
    }

    fn reply(
        &mut self,
        shape: &Shape,
        port: &LogicalPort,
        part: &Part,
        route: &Route,
    ) -> Outcome<()> {
        let key = (port.variable.clone(), shape.get("OperationName").to_owned());
        let Some((_, request)) = self.symbols.requests.iter().rfind(|it| it.0 == key).cloned()
        else {
            return gap(Cause::Shape, "it replies to a request that it has not received itself");
        };
        let mut message = part.variable.clone();
        if let (Route::Bound(bound), Some(xml)) = (route, part.xml())
            && let Some(conversion) = self.ports.all[bound[0]].reply_conversion(xml, self.draft)?
        {
            message = self.symbols.shared("outgoing");
            self.convert(&conversion, &part.variable, &message);
        }
        let is_fault = shape.get("OperationMessageName") != "Response";
        let reply = Mapping::of("reply", message)
            .with("to", &request)
            .with_any("status", is_fault.then_some(500));
        self.sends += 1;
        let asked_by = Cel::atom(format!("{request}.properties.ReplyTo"), Type::String);
        let is_asked_directly = self.services.all.iter().any(|it| {
            it.0.shape.all("PortDeclaration").iter().any(|it| {
                it.get("PortModifier") == "Uses"
                    && it.direct_binding().is_some()
                    && it.get("Type") == port.shape.get("Type")
            })
        });
        if matches!(route, Route::Bound(_))
            || matches!(route, Route::MessageBox) && !is_asked_directly
        {
            self.push(reply);
            return Ok(());
        } else if is_fault {
            return gap(Cause::Shape, "it answers another orchestration with a fault");
        }
        let publish = |it: &mut Self| {
            let message = it.stamped(
                part,
                Mapping::of("ReplyFor", asked_by.yaml()).with("ReplyTo", Yaml::null()),
                true,
            );
            it.push(Mapping::of("send", message));
        };
        match route {
            Route::MessageBox => {
                let steps = self.nested(publish);
                self.branch(&Cel::call("has", &[&asked_by], Type::Bool), steps, vec![reply.into()]);
            }
            _ => publish(self),
        }
        Ok(())
    }

    /// The branches of a Listen for a response and for a delay, if it has just those.
    fn timed_branches(&self, send: &Shape, listen: &Shape) -> Option<[Vec<Shape>; 2]> {
        let mut branches = Vec::from_iter(listen.all("ListenBranch").iter().map(Shape::statements));
        branches.sort_by_key(|it| it.first().is_some_and(|it| it.kind() == "Delay"));
        let [answered, late]: [Vec<Shape>; 2] = branches.try_into().ok()?;
        (late.first()?.kind() == "Delay" && self.response_to(send)?.id() == answered.first()?.id())
            .then_some([answered, late])
    }

    pub(super) fn is_timed_request(&mut self, send: &Shape, next: &Shape) -> bool {
        send.kind() == "Send"
            && self.timed_branches(send, next).is_some()
            && self
                .symbols
                .port(send.get("PortName"))
                .and_then(|it| self.takes_response(&it))
                .unwrap_or(false)
    }

    /// A request, and a Listen that gives its response a time limit.
    pub(super) fn timed_request(&mut self, send: &Shape, listen: &Shape) -> Outcome<()> {
        let Some([answered, late]) = self.timed_branches(send, listen) else { return Ok(()) };
        let (is_late, timeout) = (self.symbols.shared("timed_out"), self.delay(&late[0])?);
        let request = self.steps_of(send, |it| it.send(send));
        let handler = Mapping::of("fault", "Timeout")
            .with("steps", vec![Mapping::of("set", Mapping::of(&is_late, true)).into()]);
        self.set(&is_late, false);
        self.push(
            Mapping::of("scope", "none")
                .with("timeout", timeout)
                .with("steps", or_nothing(request))
                .with("catch", vec![handler.into()]),
        );
        let (late, answered) = (self.block(&late[1..]), self.block(&answered));
        self.branch(&Cel::atom(is_late, Type::Bool), late, answered);
        Ok(())
    }
}
