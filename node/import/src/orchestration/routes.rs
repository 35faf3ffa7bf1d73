//! Where a logical port leads.

use super::model::{Declared, Shape};
use super::symbols::LogicalPort;
use super::translator::Translator;
use crate::artifact::Difference;
use crate::gap::{Cause, Gap, Outcome, gap};
use crate::names::identifier;
use crate::port::{DYNAMIC, Unbound};
use crate::yaml::Yaml;

pub(super) enum Route {
    /// One port, or the members of a group, by their indexes.
    Bound(Vec<usize>),
    Dynamic(usize),
    MessageBox,
    /// Both ends have this name as the property `PartnerPort`.
    Partner(String),
    /// Its messages have the property `ReplyFor`, by which one instance follows them.
    SelfCorrelating,
    /// A caller has given the name of a port.
    Given,
}

const XML_RECEIVE: &str = "Microsoft.BizTalk.DefaultPipelines.XMLReceive";

impl LogicalPort {
    /// Whether the orchestration is the one that starts an exchange on it.
    pub(super) fn is_used(&self) -> bool {
        self.shape.get("PortModifier") == "Uses"
    }
}

impl Translator<'_, '_, '_> {
    fn operations(&self, port: &Shape, from: &Declared) -> Vec<Shape> {
        let declared = self.services.catalog.find(port.get("Type"), &from.path);
        declared.map(|it| it.shape.all("OperationDeclaration")).unwrap_or_default()
    }

    pub(super) fn operation(&self, port: &LogicalPort, name: &str) -> Outcome<Shape> {
        let found =
            self.operations(&port.shape, self.service).into_iter().find(|it| it.name() == name);
        found.ok_or_else(|| {
            Gap::new(
                Cause::Missing,
                format!("the port type {} is not found", port.shape.get("Type")),
            )
        })
    }

    /// Whether another operation of the port takes the same message, so that only `BTS.Operation` tells them apart.
    pub(super) fn shares_type(&self, port: &LogicalPort, operation: &str) -> bool {
        let operations = self.operations(&port.shape, self.service);
        let taken = |it: &Shape| it.child("MessageRef").map(|it| it.get("Ref").to_owned());
        let own = operations.iter().find(|it| it.name() == operation).and_then(taken);
        own.is_some() && operations.iter().filter(|it| taken(it) == own).count() > 1
    }

    pub(super) fn is_two_way(&self, port: &LogicalPort) -> bool {
        let is_response = |it: &Shape| {
            it.get("PortName") == port.shape.name() && it.get("OperationMessageName") == "Response"
        };
        let operations = self.operations(&port.shape, self.service);
        operations.iter().any(|it| it.get("OperationType") == "RequestResponse")
            || operations.is_empty() && self.service.shape.descendants().iter().any(is_response)
    }

    /// Whether an orchestration, and no send port, answers what is published on a port.
    pub(super) fn is_answered_by_orchestration(&self, port: &LogicalPort) -> bool {
        let request = |port: &Shape, from| {
            let two_way = self
                .operations(port, from)
                .into_iter()
                .filter(|it| it.get("OperationType") == "RequestResponse");
            Vec::from_iter(
                two_way.filter_map(|it| Some(it.child("MessageRef")?.get("Ref").to_owned())),
            )
        };
        let asked = request(&port.shape, self.service);
        self.services.all.iter().any(|(service, _)| {
            let direct = service
                .shape
                .all("PortDeclaration")
                .into_iter()
                .filter(|it| it.direct_binding().is_some());
            direct
                .filter(|it| it.get("PortModifier") == "Implements")
                .any(|it| request(&it, service).iter().any(|it| asked.contains(it)))
        })
    }

    pub(super) fn route(&mut self, port: &LogicalPort) -> Outcome<Route> {
        let (shape, service) = (&port.shape, self.service);
        if shape.is("IsWebPort") {
            return gap(
                Cause::Adapter,
                "a web reference wraps its messages in a way that only its proxy class knows",
            );
        } else if port.is_parameter {
            return self.route_of_parameter(port);
        } else if let Some(bound) = self.ports.bound(&service.full_name, shape.name())
            && !bound.iter().any(|it| self.ports.all[*it].is_dynamic())
        {
            return Ok(Route::Bound(bound));
        } else if let Some(direct) = shape.child("DirectBindingAttribute") {
            return Ok(match direct.get("DirectBindingType") {
                "PartnerPort" => Route::Partner(format!(
                    "{}.{}",
                    crate::names::last_part(direct.get("PartnerService")),
                    direct.get("PartnerPort")
                )),
                "SelfCorrelating" => Route::SelfCorrelating,
                _ => Route::MessageBox,
            });
        }
        let physical = shape.child("PhysicalBindingAttribute");
        let given = |name| physical.as_ref().map_or("", |it| it.get(name));
        let is_dynamic = physical.as_ref().is_some_and(|it| it.is("IsDynamic"));
        let (is_sending, is_two_way) = (port.is_used(), self.is_two_way(port));
        let (adapter, address) = match (given("TransportType"), given("URI")) {
            _ if is_dynamic => self.dynamic_transport(port)?,
            (adapter, address) if !address.is_empty() => (adapter.to_owned(), address.to_owned()),
            _ if !is_two_way => ("FILE".into(), String::new()),
            _ => (if is_sending { "HTTP" } else { "API" }.into(), String::new()),
        };
        let pipeline = match given(if is_sending { "OutPipeline" } else { "InPipeline" }) {
            "" if !is_sending => XML_RECEIVE,
            pipeline => pipeline,
        };
        let key = format!("{} {adapter} {address}", shape.name());
        let index =
            self.ports.bound(&service.full_name, &key).map(|it| it[0]).unwrap_or_else(|| {
                let unbound = Unbound {
                    is_sending,
                    is_two_way,
                    adapter: &adapter,
                    address: &address,
                    pipeline,
                    feeder: None,
                };
                let index = self.ports.add_unbound(
                    &[shape.name(), &format!("{}.{}", self.name, shape.name())],
                    &unbound,
                    &service.path,
                );
                self.ports.bind(&service.full_name, &key, index);
                index
            });
        let is_computed = address == DYNAMIC || address.ends_with("%Address%");
        Ok(if is_computed { Route::Dynamic(index) } else { Route::Bound(vec![index]) })
    }

    /// The adapter and the address of a dynamic port. They follow from how its addresses start.
    fn dynamic_transport(&self, port: &LogicalPort) -> Outcome<(String, String)> {
        let given =
            self.symbols.addresses.iter().filter(|it| it.0 == port.variable).map(|it| &*it.1);
        let kind =
            |address: &str| match &*address.split(':').next().unwrap_or_default().to_lowercase() {
                "file" => address.into(),
                scheme => scheme.replace("https", "http"),
            };
        let mut kinds = Vec::from_iter(given.map(kind));
        kinds.dedup();
        let is_soap =
            self.symbols.transports.contains(&(port.variable.clone(), "WCF-BasicHttp".into()));
        let (adapter, address) = match &Vec::from_iter(kinds.iter().map(|it| &**it))[..] {
            ["http"] => (if is_soap { "WCF-BasicHttp" } else { "HTTP" }, DYNAMIC),
            ["mailto"] => ("SMTP", DYNAMIC),
            [file] if file.starts_with("file:") => ("FILE", *file),
            _ => {
                let detail = format!(
                    "the dynamic port {} is not known to lead to HTTP, to mail or to one folder",
                    port.shape.name()
                );
                return gap(Cause::Adapter, detail);
            }
        };
        Ok((adapter.into(), address.into()))
    }

    /// It depends on what callers pass for it.
    fn route_of_parameter(&mut self, port: &LogicalPort) -> Outcome<Route> {
        let position = self.service.parameters().iter().position(|it| it.id() == port.shape.id());
        let mut kinds = Vec::new();
        for (caller, _) in &self.services.all {
            let shapes = caller.shape.descendants();
            for call in shapes.iter().filter(|it| it.get("Invokee") == self.service.full_name) {
                let argument = position.and_then(|it| call.all("Parameter").get(it).cloned());
                let declared = argument.and_then(|argument| {
                    shapes
                        .iter()
                        .find(|it| it.kind() == "PortDeclaration" && it.name() == argument.name())
                });
                kinds.push(declared.and_then(Shape::direct_binding));
            }
        }
        kinds.dedup();
        match &kinds[..] {
            [Some(kind)] if kind == "SelfCorrelating" && port.is_used() => {
                Ok(Route::SelfCorrelating)
            }
            [Some(kind)] if kind == "MessageBox" => Ok(Route::MessageBox),
            [None] | [] if port.is_used() => Ok(Route::Given),
            _ => gap(
                Cause::Shape,
                format!(
                    "the port {} is a parameter that it receives on, or that leads several ways",
                    port.shape.name()
                ),
            ),
        }
    }

    /// The correlation by which answers on a direct port find this instance.
    pub(super) fn answers(&mut self, port: &LogicalPort) -> String {
        self.correlations.set(&port.variable, Yaml::list(["ReplyFor"]));
        port.variable.clone()
    }

    /// The .NET names of the properties that a send's correlation sets promote.
    pub(super) fn promoted_by(&self, send: &Shape) -> Vec<String> {
        let is_used =
            |set: &&Shape| set.all("StatementRef").iter().any(|it| it.get("Ref") == send.id());
        let sets = self.symbols.correlations().filter(is_used);
        let types =
            sets.filter_map(|it| self.services.catalog.find(it.get("Type"), &self.service.path));
        types.flat_map(|it| it.shape.all("PropertyRef")).map(|it| it.get("Ref").into()).collect()
    }

    /// Those that a shape initializes, and those that it follows. One that nothing follows only has
    /// BizTalk promote its properties, which is not needed here.
    pub(super) fn correlations_of(&mut self, shape: &Shape) -> Outcome<[Vec<String>; 2]> {
        let mut found = [Vec::new(), Vec::new()];
        let receives = Vec::from_iter(
            self.service.shape.descendants().into_iter().filter(|it| it.kind() == "Receive"),
        );
        for set in Vec::from_iter(self.symbols.correlations().cloned()) {
            let uses = set.all("StatementRef");
            let Some(own) = uses.iter().find(|it| it.get("Ref") == shape.id()) else { continue };
            let by_receives = Vec::from_iter(
                uses.iter()
                    .filter(|it| receives.iter().any(|receive| receive.id() == it.get("Ref"))),
            );
            if set.role().starts_with("ServiceBody") {
                return gap(
                    Cause::Shape,
                    format!("the correlation set {} is a parameter", set.name()),
                );
            } else if by_receives.len() < 2 && by_receives.iter().all(|it| it.is("Initializes")) {
                continue;
            }
            let declared = self.services.catalog.find(set.get("Type"), &self.service.path);
            let declared = declared.ok_or_else(|| {
                Gap::new(
                    Cause::Missing,
                    format!("the correlation type {} is not found", set.get("Type")),
                )
            })?;
            let properties = declared.shape.all("PropertyRef");
            let properties = properties
                .iter()
                .map(|it| self.draft.property(it.get("Ref"), &declared.path).map(|it| it.name));
            let name = identifier(set.name());
            self.correlations.set(&name, Yaml::list(properties.collect::<Outcome<Vec<_>>>()?));
            [Difference::Zombies, Difference::OneHolder, Difference::LetterCase]
                .into_iter()
                .for_each(|it| self.findings().differs(it));
            found[usize::from(!own.is("Initializes"))].push(name);
        }
        Ok(found)
    }
}
