//! Call Orchestration, Start Orchestration and Call Rules.

use super::model::Shape;
use super::routes::Route;
use super::symbols::Symbol;
use super::translator::Translator;
use crate::code::Expr;
use crate::gap::{Cause, Gap, Outcome, gap};
use crate::names::{identifier, last_part};
use crate::yaml::{Mapping, Yaml};

fn is_output(parameter: &Shape) -> bool {
    ["Out", "Ref"].contains(&parameter.get("ParamDirection"))
}

/// What an orchestration returns: its one output, or a map of several. Each parameter comes with the
/// names of its variables.
pub(super) fn outputs(parameters: &[(Vec<String>, &Shape)]) -> Option<Yaml> {
    match &Vec::from_iter(parameters.iter().filter(|it| is_output(it.1)).flat_map(|it| &it.0))[..] {
        [] => None,
        [only] => Some(format!("${{{only}}}").into()),
        several => Some(
            Mapping(
                several.iter().map(|it| ((*it).clone(), format!("${{{it}}}").into())).collect(),
            )
            .into(),
        ),
    }
}

impl Translator<'_, '_, '_> {
    pub(super) fn invoke(&mut self, shape: &Shape) -> Outcome<()> {
        let missing = || {
            Gap::new(
                Cause::Missing,
                format!("the orchestration {} is not found", shape.get("Invokee")),
            )
        };
        let callee = self
            .services
            .catalog
            .find(shape.get("Invokee"), &self.service.path)
            .ok_or_else(missing)?;
        let (name, mut inputs, mut outputs) =
            (self.services.name_of(callee), Mapping::default(), Vec::new());
        for (parameter, argument) in callee.parameters().iter().zip(shape.all("Parameter")) {
            let own = identifier(parameter.name());
            // The callee's name of each variable, with the caller's expression for it.
            let pairs = match self.symbols.get(argument.name()).cloned() {
                Some(Symbol::Message(message)) => {
                    let name = |index, part: &str| {
                        if index == 0 { own.clone() } else { format!("{own}_{}", identifier(part)) }
                    };
                    message
                        .parts
                        .iter()
                        .enumerate()
                        .map(|(index, it)| (name(index, &it.name), it.variable.clone()))
                        .collect()
                }
                Some(Symbol::Port(port)) => vec![(own, self.port_argument(&port)?)],
                Some(Symbol::Correlation(_)) => {
                    return gap(Cause::Shape, "it passes a correlation set");
                }
                _ => match self.value(argument.name())? {
                    value if value.may_be_null => vec![(own, value.formatted(None)?.text)],
                    value => vec![(own, value.text)],
                },
            };
            if parameter.get("ParamDirection") != "Out" {
                pairs.iter().for_each(|(name, value)| inputs.set(name, format!("${{{value}}}")));
            }
            if is_output(parameter) {
                let variable = self.symbols.variable(&Expr::Name(argument.name().into()));
                outputs.extend(
                    pairs
                        .into_iter()
                        .map(|(own, value)| (own, variable.map_or(value, |it| it.name.clone()))),
                );
            }
        }
        let step = Mapping::of(if shape.kind() == "Exec" { "start" } else { "call" }, name)
            .with_any("with", inputs);
        let result = match &outputs[..] {
            [] => None,
            [(_, only)] => Some(only.clone()),
            _ => Some(self.symbols.shared("outputs")),
        };
        let step = step.with_any("as", result.as_ref());
        let may_wait = |it: &Shape| ["Receive", "Delay", "Suspend"].contains(&it.kind());
        if shape.kind() == "Call" && callee.shape.descendants().iter().any(may_wait) {
            self.wait(step)
        } else {
            self.push(step)
        }
        self.sends += usize::from(shape.kind() == "Exec");
        for (name, variable) in outputs.iter().filter(|_| outputs.len() > 1) {
            self.set(variable, format!("${{{}.{name}}}", result.as_deref().unwrap_or_default()));
        }
        Ok(())
    }

    /// An expression for what another orchestration needs to send on a port.
    fn port_argument(&mut self, port: &super::symbols::LogicalPort) -> Outcome<String> {
        match self.route(port)? {
            _ if port.is_parameter => Ok(port.variable.clone()),
            Route::Bound(bound) if bound.len() == 1 => {
                self.ports.all[bound[0]].usage.types.push(None);
                Ok(format!("'{}'", self.ports.all[bound[0]].names[0]))
            }
            Route::SelfCorrelating => {
                let (answers, key) =
                    (self.answers(port), format!("instance.id + ' {}'", port.variable));
                self.wait(
                    Mapping::of("initialize", answers)
                        .with("with", Mapping::of("ReplyFor", format!("${{{key}}}"))),
                );
                Ok(key)
            }
            Route::MessageBox => Ok("null".into()),
            _ => gap(
                Cause::Shape,
                format!(
                    "it passes the port {}, which is dynamic, a partner's or a group",
                    port.shape.name()
                ),
            ),
        }
    }

    pub(super) fn rules(&mut self, shape: &Shape) -> Outcome<()> {
        let name = shape.get("PolicyName");
        let Some(policy) = self.policies.iter().find(|it| it.original == name) else {
            return gap(
                Cause::Missing,
                format!(
                    "the policy {name} is not found; export it with the Rule Engine Deployment Wizard"
                ),
            );
        };
        let Some(facts) = &policy.facts else {
            return gap(Cause::Dependency, format!("the policy {name} is left to do"));
        };
        let (mut given, mut changed, result) =
            (Mapping::default(), Vec::new(), self.symbols.shared("facts"));
        let parts = Vec::from_iter(shape.all("RulesParameterRef").into_iter().filter_map(|it| {
            let message = Expr::Name(it.get("Reference").into());
            let part = Expr::Member(message.clone().into(), it.get("PartReference").into());
            Some((self.symbols.part(&part).or(self.symbols.part(&message))?, it))
        }));
        for fact in facts {
            let found = parts
                .iter()
                .find(|it| last_part(it.1.get("Alias")) == last_part(&fact.document_type));
            let Some((part, _)) =
                found.or(parts.first().filter(|_| parts.len() == 1 && facts.len() == 1))
            else {
                return gap(
                    Cause::Rule,
                    format!("it gives the policy {name} no {}", fact.document_type),
                );
            };
            let body = self.document(part)?.yaml();
            [&fact.name]
                .into_iter()
                .chain(&fact.at_start)
                .for_each(|name| given.set(name, body.clone()));
            if fact.is_changed {
                let step = Mapping::of("construct", self.type_of(part)?)
                    .with("as", &part.variable)
                    .with("from", &part.variable);
                changed.push(step.with("body", format!("${{{result}.{}}}", fact.name)));
            }
        }
        self.push(Mapping::of("rules", &policy.name).with("facts", given).with("as", result));
        changed.into_iter().for_each(|it| self.push(it));
        Ok(())
    }
}
