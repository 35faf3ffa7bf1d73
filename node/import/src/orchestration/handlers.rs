//! The Catch and Throw shapes.

use super::control::or_nothing;
use super::exceptions::{built_in_faults, fault_name, takes_any};
use super::model::Shape;
use super::symbols::{Symbol, Variable};
use super::translator::Translator;
use crate::artifact::Difference;
use crate::code::{self, Cel, Expr, Type};
use crate::gap::{Cause, Gap, Outcome, gap};
use crate::names::identifier;
use crate::yaml::{Mapping, Yaml};

impl Translator<'_, '_, '_> {
    pub(super) fn handlers(&mut self, catches: &[Shape]) -> Vec<Yaml> {
        let (mut handlers, mut taken) = (Vec::new(), Vec::<String>::new());
        let (typed, others): (Vec<_>, Vec<_>) =
            catches.iter().partition(|it| it.is("IsFaultMessage"));
        if !typed.is_empty() {
            let takes_it = |it: &&&Shape| {
                let class = it.get("ExceptionType");
                takes_any(class) || built_in_faults(class).contains(&"SoapFault")
            };
            handlers.push(self.fault_messages(&typed, others.iter().find(takes_it).copied()));
            taken.push("SoapFault".into());
        }
        for catch in others {
            let class = catch.get("ExceptionType");
            let takes_any = takes_any(class);
            let mut faults = if takes_any { Vec::new() } else { self.faults_of(class) };
            if faults.iter().any(|it| it == "ExpressionError") {
                self.findings().differs(Difference::FaultClasses);
            }
            faults.retain(|it| !taken.contains(it));
            if !takes_any && faults.is_empty() {
                continue;
            }
            taken.extend(faults.clone());
            let name = self.symbols.names.take(&[&identifier(
                Some(catch.get("ExceptionName")).filter(|it| !it.is_empty()).unwrap_or("error"),
            )]);
            let steps = self.handler(catch, &name);
            handlers.push(
                Mapping::default()
                    .with_any("fault", Yaml::names(faults))
                    .with("as", name)
                    .with("steps", or_nothing(steps))
                    .into(),
            );
            if takes_any {
                break;
            }
        }
        handlers
    }

    /// The steps of a handler whose fault is in the variable `name`.
    fn handler(&mut self, catch: &Shape, name: &str) -> Vec<Yaml> {
        let depth = self.symbols.depth();
        let variable = Variable {
            original: catch.get("ExceptionName").into(),
            name: name.into(),
            class: "System.Exception".into(),
            first: Cel::null(),
            items: None,
        };
        self.symbols.add(catch.get("ExceptionName"), Symbol::Variable(variable));
        self.caught.push(name.into());
        let steps = self.block(&catch.statements());
        self.caught.pop();
        self.symbols.return_to(depth);
        steps
    }

    /// One handler for the typed faults of ports. What is none of them goes to `general`.
    fn fault_messages(&mut self, catches: &[&Shape], general: Option<&Shape>) -> Yaml {
        let fault = self.symbols.names.take(&["fault"]);
        let mut steps = match general {
            Some(catch) => self.handler(catch, &fault),
            None => vec![Mapping::of("throw", format!("${{{fault}}}")).into()],
        };
        for catch in catches.iter().rev() {
            let otherwise = steps;
            steps = self.steps_of(catch, |it| it.fault_message(catch, &fault, otherwise));
        }
        Mapping::of("fault", "SoapFault").with("as", fault).with("steps", or_nothing(steps)).into()
    }

    fn fault_message(&mut self, catch: &Shape, fault: &str, otherwise: Vec<Yaml>) -> Outcome<()> {
        let unknown = || {
            Gap::new(
                Cause::Missing,
                format!("the fault {} is not declared", catch.get("ExceptionType")),
            )
        };
        let [name, operation, port, ..] =
            Vec::from_iter(catch.get("ExceptionType").rsplit('.'))[..]
        else {
            return Err(unknown());
        };
        let messages = self.operation(&self.symbols.port(port)?, operation)?.all("MessageRef");
        let class = messages.iter().find(|it| it.name() == name).ok_or_else(unknown)?.get("Ref");
        let (variable, depth) = (
            self.symbols.names.take(&[&identifier(catch.get("ExceptionName"))]),
            self.symbols.depth(),
        );
        let message = self.message_of(class, &variable);
        let type_name = self.type_of(&message.parts[0])?;
        let root = message.parts[0]
            .xml()
            .map(|it| crate::draft::child(&format!("{fault}.detail"), &it.root));
        let detail = Cel::atom(root.ok_or_else(unknown)?, Type::Node);
        self.symbols.add(catch.get("ExceptionName"), Symbol::Message(message));
        let mut steps = vec![
            Mapping::of("construct", type_name)
                .with("as", variable)
                .with("body", detail.yaml())
                .into(),
        ];
        self.caught.push(fault.into());
        steps.extend(self.block(&catch.statements()));
        self.caught.pop();
        self.symbols.return_to(depth);
        self.branch(&Cel::call("has", &[&detail], Type::Bool), steps, otherwise);
        Ok(())
    }

    pub(super) fn throw_shape(&mut self, shape: &Shape) -> Outcome<()> {
        let thrown =
            Some(shape.get("ThrownReference")).filter(|it| !["", "General Exception"].contains(it));
        self.throw(thrown.map(code::expression).transpose()?.as_ref())
    }

    /// With no exception, the one that has been caught.
    pub(super) fn throw(&mut self, exception: Option<&Expr>) -> Outcome<()> {
        let variable = exception.and_then(|it| self.symbols.variable(it)).cloned();
        let again = |name: &str| Mapping::of("throw", format!("${{{name}}}"));
        let step = match (exception, variable) {
            (None, _) if let Some(name) = self.caught.last() => again(name),
            (_, Some(variable)) if self.caught.contains(&variable.name) => again(&variable.name),
            (_, Some(Variable { name, class, first, .. })) if first.kind == Type::Exception => {
                let delay = (fault_name(&class) == "RetryTransaction")
                    .then(|| format!("${{{name}.?delay_for.orValue(duration('2s'))}}"));
                Mapping::of("throw", fault_name(&class))
                    .with("message", format!("${{{name}.message}}"))
                    .with_any("delay_for", delay)
            }
            (Some(Expr::New(class, arguments)), _) => {
                let message = arguments
                    .first()
                    .map(|it| code::translate(&it.value, self)?.formatted(None))
                    .transpose()?;
                Mapping::of("throw", fault_name(class))
                    .with_any("message", message.map(|it| it.yaml()))
            }
            _ => {
                return gap(
                    Cause::Shape,
                    "it throws something whose class is not named as an exception is",
                );
            }
        };
        self.push(step);
        Ok(())
    }
}
