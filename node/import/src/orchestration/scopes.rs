//! Scopes, exceptions and compensation.

use super::control::or_nothing;
use super::model::Shape;
use super::symbols::{Symbol, Variable};
use super::translator::Translator;
use crate::artifact::Difference;
use crate::code::{self, Cel, Expr, Type};
use crate::gap::{Cause, Gap, Outcome, gap};
use crate::names::{identifier, last_part, plain};
use crate::yaml::{Mapping, Yaml};

/// The faults that a handler of a class takes. None is any.
fn faults_of(class: &str) -> Vec<String> {
    let faults: &[&str] = match last_part(class) {
        "General Exception" | "Exception" => &[],
        "DeliveryFailureException" => &["DeliveryFailed", "DeliveryInDoubt"],
        "SoapException" => &["SoapFault", "DeliveryFailed"],
        "TimeoutException" => &["Timeout"],
        "XLANGPipelineManagerException" | "TransformationFailureException" => &["InvalidMessage"],
        "XLANGsException" => &["DeliveryFailed", "DeliveryInDoubt", "InvalidMessage", "Timeout"],
        "SystemException" => &["ExpressionError", "SoapFault"],
        "PolicyExecutionException" | "RuleEngineRuntimeException" => &["RuleError"],
        _ if is_of_computation(class) => &["ExpressionError"],
        _ => return vec![fault_name(class)],
    };
    faults.iter().map(|it| (*it).into()).collect()
}

fn is_of_computation(class: &str) -> bool {
    let kinds = [
        "Argument",
        "Arithmetic",
        "DivideByZero",
        "Format",
        "InvalidCast",
        "NullReference",
        "Overflow",
        "Xml",
        "XPath",
        "MissingProperty",
        "System",
    ];
    (class.starts_with("System.") || class.starts_with("Microsoft.XLANGs."))
        && kinds.iter().any(|it| last_part(class).starts_with(it))
}

fn fault_name(class: &str) -> String {
    match last_part(class) {
        "RetryTransactionException" => "RetryTransaction".into(),
        _ if is_of_computation(class) => "ExpressionError".into(),
        name => identifier(name),
    }
}

fn transaction(scope: &Shape) -> Option<Shape> {
    scope.children().find(|it| it.kind().ends_with("Transaction"))
}

impl Translator<'_, '_, '_> {
    /// An orchestration's body, which may be a transaction itself. With `starts_inside`, its first
    /// step must stay the first.
    pub(super) fn whole(&mut self, body: &[Shape], starts_inside: bool) -> Vec<Yaml> {
        let service = &self.service.shape;
        let is_atomic = service.child("AtomicTransaction").is_some();
        if starts_inside || !is_atomic && service.child("Compensation").is_none() {
            return self.block(body);
        }
        self.steps_of(service, |it| it.transaction(service, body, &[]))
    }

    pub(super) fn scope(&mut self, shape: &Shape) -> Outcome<()> {
        let depth = self.symbols.depth();
        let declared = self.declare_all(shape);
        let done = self.transaction(shape, &shape.statements(), &declared);
        self.symbols.return_to(depth);
        done
    }

    fn transaction(&mut self, shape: &Shape, body: &[Shape], declared: &[Shape]) -> Outcome<()> {
        let (transaction, options) = (transaction(shape), shape.child("TransactionAttribute"));
        let name = self.scope_names.take(&[&plain(shape.name())]);
        let own = transaction.as_ref().map_or("", Shape::name).to_owned();
        self.transactions.insert(own.clone(), name.clone());
        self.enclosing.push(own);
        let (waits, sends) = (self.waits, self.sends);
        let mut steps = self.initial_steps(declared);
        steps.extend(self.block(body));
        let is_atomic = shape.child("AtomicTransaction").is_some();
        let kind = match transaction {
            None => "none",
            Some(_) if is_atomic && self.waits == waits => "atomic",
            Some(_) => "long_running",
        };
        if is_atomic && self.waits > waits {
            self.findings().differs(Difference::NotAtomic);
            if self.sends_at_wait > sends {
                let gap = Gap::new(
                    Cause::Shape,
                    "an atomic scope sends a message and then waits, so it could not take that back",
                );
                steps.insert(0, self.stop(&gap, ""));
            }
        }
        let handlers = self.handlers(&shape.all("Catch"), self.waits > waits);
        let compensation =
            shape.child("Compensation").map(|it| self.block(&it.statements())).unwrap_or_default();
        self.enclosing.pop();
        let timeout = options.as_ref().map_or("", |it| it.get("Timeout")).trim();
        let timeout = match timeout.parse::<u64>() {
            _ if is_atomic => None,
            Ok(seconds) => Some(format!("{seconds}s").into()).filter(|_| seconds > 0),
            Err(_) => {
                [timeout, shape.get("TimeoutExpression"), transaction_timeout(shape).as_str()]
                    .into_iter()
                    .find(|it| !it.trim().is_empty())
                    .map(|it| self.value(it))
                    .transpose()?
                    .map(|it| it.duration_yaml())
            }
        };
        let may_retry = self
            .service
            .shape
            .descendants()
            .iter()
            .any(|it| it.get("Type").ends_with("RetryTransactionException"));
        let retries = is_atomic && may_retry && options.is_some_and(|it| it.is("Retry"));
        if steps.is_empty() && compensation.is_empty() {
            return Ok(());
        }
        let variables =
            self.first_values(declared, &[&steps[..], &handlers, &compensation].concat());
        let scope = Mapping::of("name", name)
            .with("scope", kind)
            .with_any("timeout", timeout)
            .with_any("retry", retries.then_some(true));
        self.push(
            scope
                .with_any("variables", variables)
                .with("steps", or_nothing(steps))
                .with_any("catch", handlers)
                .with_any("compensation", compensation),
        );
        Ok(())
    }

    /// With `asks_worker`, an exception of the solution's own code may come as a failed request.
    fn handlers(&mut self, catches: &[Shape], asks_worker: bool) -> Vec<Yaml> {
        let (mut handlers, mut taken) = (Vec::new(), Vec::<String>::new());
        let (typed, others): (Vec<_>, Vec<_>) =
            catches.iter().partition(|it| it.is("IsFaultMessage"));
        if !typed.is_empty() {
            let takes_it = |it: &&&Shape| {
                faults_of(it.get("ExceptionType")).first().is_none_or(|it| it == "SoapFault")
            };
            handlers.push(self.fault_messages(&typed, others.iter().find(takes_it).copied()));
            taken.push("SoapFault".into());
        }
        for catch in others {
            let class = catch.get("ExceptionType");
            let mut faults = faults_of(class);
            let takes_any = faults.is_empty();
            let is_dotnets =
                !takes_any && (is_of_computation(class) || faults == [fault_name(class)]);
            if is_dotnets {
                self.findings().differs(Difference::FaultClasses);
                faults.extend(
                    (asks_worker && self.draft.worker.reply.is_some())
                        .then(|| "DeliveryFailed".into()),
                );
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
            (_, Some(Variable { name, class, .. })) => {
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
            _ => return gap(Cause::Shape, "it throws something that is no exception"),
        };
        self.push(step);
        Ok(())
    }

    pub(super) fn compensate(&mut self, shape: &Shape) -> Outcome<()> {
        let name = last_part(shape.get("Invokee"));
        let target = match self.transactions.get(name) {
            _ if self.enclosing.last().is_some_and(|it| it == name) => "all".into(),
            Some(scope) => scope.clone(),
            None => {
                return gap(
                    Cause::Shape,
                    format!("it compensates {name}, which is no scope of this orchestration"),
                );
            }
        };
        self.wait(Mapping::of("compensate", target));
        Ok(())
    }
}

fn transaction_timeout(scope: &Shape) -> String {
    transaction(scope).map(|it| it.get("TimeoutExpression").to_owned()).unwrap_or_default()
}
