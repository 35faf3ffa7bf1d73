//! Scopes and compensation.

use super::control::or_nothing;
use super::model::Shape;
use super::translator::Translator;
use crate::artifact::Difference;
use crate::gap::{Cause, Gap, Outcome, gap};
use crate::names::{last_part, plain};
use crate::yaml::{Mapping, Yaml};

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
        self.guards.push(shape.all("Catch"));
        steps.extend(self.block(body));
        self.guards.pop();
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
        let handlers = self.handlers(&shape.all("Catch"));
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
