//! The Receive shape.

use super::model::Shape;
use super::routes::Route;
use super::symbols::{Content, LogicalPort, Part};
use super::translator::Translator;
use crate::artifact::Difference;
use crate::code::{self, Cel, Expr, Type};
use crate::gap::{Cause, Outcome, gap};
use crate::port::{Clause, Filter, one_of};
use crate::yaml::{Mapping, Yaml};

fn filter_of(receive: &Shape) -> Filter {
    let mut groups = vec![Vec::new()];
    for predicate in receive.all("DNFPredicate") {
        let operator = code::comparison(predicate.get("Operator")).unwrap_or("exists");
        let value = predicate.get("RHS").trim();
        let text = if let Ok(Expr::Literal(literal)) = code::expression(value) {
            literal.constant
        } else {
            None
        };
        let clause = Clause {
            property: predicate.get("LHS").into(),
            operator,
            value: text.unwrap_or(value.into()),
        };
        groups.last_mut().expect("it has one").push(clause);
        if predicate.get("Grouping") == "OR" {
            groups.push(Vec::new());
        }
    }
    Filter(groups.into_iter().filter(|it| !it.is_empty()).collect())
}

impl Translator<'_, '_, '_> {
    /// The body of a shape's message.
    pub(super) fn carried(&self, shape: &Shape) -> Outcome<Part> {
        Ok(self.symbols.message(shape.get("MessageName"))?.parts.remove(0))
    }

    /// Makes the other parts of a message that has been received, from its properties.
    pub(super) fn unpack(&mut self, shape: &Shape) -> Outcome<()> {
        let parts = self.symbols.message(shape.get("MessageName"))?.parts;
        for part in &parts[1..] {
            let text = Cel::atom(
                format!("{}.properties.{}", parts[0].variable, part.property()),
                Type::String,
            );
            let value = match &part.content {
                Content::Simple(kind, _) => text.read_as(kind),
                Content::Raw => text,
                _ => Cel::call("xml", &[&text], Type::Document),
            };
            self.construct(part, &Expr::Literal(value))?;
        }
        Ok(())
    }

    /// Whether it takes the response to a `request`, which has waited for that itself.
    pub(super) fn takes_response(&mut self, port: &LogicalPort) -> Outcome<bool> {
        Ok(port.is_used()
            && match self.route(port)? {
                Route::Bound(_) | Route::Dynamic(_) | Route::Given => true,
                Route::MessageBox => !self.is_answered_by_orchestration(port),
                Route::Partner(_) | Route::SelfCorrelating => false,
            })
    }

    pub(super) fn receive(&mut self, shape: &Shape) -> Outcome<()> {
        if let Some(request) = self.deferred.get(shape.id()).cloned() {
            self.exchange(request, shape)?;
        }
        if !self.takes_response(&self.symbols.port(shape.get("PortName"))?)? {
            let step = self.subscription(shape)?;
            self.wait(step);
            self.unpack(shape)?;
        } else if self.correlations_of(shape)?.iter().any(|it| !it.is_empty()) {
            let part = self.carried(shape)?;
            for name in &self.correlations_of(shape)?[0] {
                let Some(Yaml::List(properties)) = self.correlations.get(name).cloned() else {
                    continue;
                };
                let names = properties
                    .into_iter()
                    .filter_map(|it| if let Yaml::Text(name) = it { Some(name) } else { None });
                let values = names.map(|name| {
                    (name.clone(), format!("${{{}.properties.{name}}}", part.variable).into())
                });
                self.wait(Mapping::of("initialize", name).with("with", Mapping(values.collect())));
            }
        }
        Ok(())
    }

    /// An orchestration must start with a receive, so one that is left to do takes nothing.
    pub(super) fn activating(&mut self, shape: &Shape) -> Vec<Yaml> {
        let mut has_failed = true;
        let mut steps = self.steps_of(shape, |it| it.shape(shape).inspect(|()| has_failed = false));
        if has_failed {
            let variable = self
                .symbols
                .message(shape.get("MessageName"))
                .map(|it| it.parts[0].variable.clone());
            let step =
                Mapping::of("receive", "*").with_any("as", variable.ok()).with("filter", "false");
            steps.insert(
                0,
                Yaml::from(step)
                    .commented("Takes nothing, until the receive below has been written."),
            );
        }
        steps
    }

    pub(super) fn subscription(&mut self, shape: &Shape) -> Outcome<Mapping> {
        let (port, part, filter) =
            (self.symbols.port(shape.get("PortName"))?, self.carried(shape)?, filter_of(shape));
        if self.takes_response(&port)? {
            return gap(
                Cause::Shape,
                "it listens for a response beside another message, or not right after its request",
            );
        }
        let [initializes, mut follows] = self.correlations_of(shape)?;
        let path = &self.service.path;
        let mut test = if filter.0.is_empty() {
            Cel::bool(true)
        } else {
            filter.condition("message", self.ports, self.draft, path)?
        };
        let property = |name: &str| Cel::atom(format!("message.properties.{name}"), Type::String);
        let mut type_name =
            if matches!(part.content, Content::Any) { "*".into() } else { self.type_of(&part)? };
        if filter.0.iter().flatten().any(|it| it.property.starts_with("ErrorReport.")) {
            let original = std::mem::replace(&mut type_name, "FailedMessage".into());
            test = if original == "*" {
                test
            } else {
                test.and(&one_of(&property("FailedType"), "==", &[original]))
            };
        }
        let (route, operation, mut port_name) =
            (self.route(&port)?, shape.get("OperationName"), None);
        if !port.is_used() && self.shares_type(&port, operation) {
            if matches!(route, Route::Bound(_)) {
                return gap(
                    Cause::Shape,
                    format!(
                        "another operation takes the same message as {operation}; filter on what tells them apart"
                    ),
                );
            }
            test = one_of(&property("Operation"), "==", &[operation.into()]).and(&test);
        }
        match route {
            _ if port.is_used() => follows.push(self.answers(&port)),
            Route::SelfCorrelating => follows.push(self.answers(&port)),
            Route::Partner(partner) => {
                test = one_of(&property("PartnerPort"), "==", &[partner]).and(&test)
            }
            Route::Bound(bound) => {
                for other in &self.symbols.message(shape.get("MessageName"))?.parts[1..] {
                    let remark = format!(
                        "Its port must give the part {} as the property {}.",
                        other.name,
                        other.property()
                    );
                    self.findings().remark(&remark);
                }
                let physical = &mut self.ports.all[bound[0]];
                physical.usage.types.push(part.xml().cloned());
                self.symbols
                    .unparsed
                    .extend(physical.passes_through().then(|| part.variable.clone()));
                match &physical.names[..] {
                    [only] => port_name = Some(only.clone()),
                    names => test = one_of(&property("Port"), "==", names).and(&test),
                }
            }
            Route::MessageBox | Route::Dynamic(_) | Route::Given => {
                self.ports.direct.push((part.xml().cloned(), filter.clone()))
            }
        }
        if !filter.0.is_empty() {
            self.findings().differs(Difference::LetterCase);
        }

        self.symbols
            .requests
            .push(((port.variable, shape.get("OperationName").into()), part.variable.clone()));
        Ok(Mapping::of("receive", type_name)
            .with("as", part.variable)
            .with_any("port", port_name)
            .with_any("filter", Some(test.text).filter(|it| it != "true"))
            .with_any("initialize", Yaml::names(initializes))
            .with_any("follow", Yaml::names(follows)))
    }
}
