//! The `compensate` step, and the compensation that faults and operators cause.
//!
//! Invariant: a completed scope is in one list at a time, and leaves it to be compensated, so none
//! is compensated twice.

use fermata_language::{Action, Compensate, List, Map, Name, ScopeStep, StepId, Value};

use super::run_inner;
use crate::instance::{Frame, Locals, Progress};
use crate::model::records::{event::Kind, locals::Owner};
use crate::turn::{Flow, Halt, Turn};

/// A scope that can be compensated.
pub(crate) struct Completed {
    pub(crate) step: StepId,
    pub(crate) variables: Map,
    pub(crate) inner: List,
}

impl Completed {
    pub(crate) fn read(value: &Value) -> Self {
        let parts = value.items().unwrap_or_default();
        let (Some(Value::Int(step)), Some(Value::Map(variables)), Some(Value::List(inner))) =
            (parts.get(0), parts.get(1), parts.get(2))
        else {
            unreachable!("it was written as a completed scope")
        };
        Self { step: StepId(*step as u32), variables: variables.clone(), inner: inner.clone() }
    }

    pub(crate) fn write(self) -> Value {
        List::from_iter([Value::Int(self.step.0.into()), self.variables.into(), self.inner.into()])
            .into()
    }
}

/// The record of a scope that has just completed, with the variables that it ended with.
pub(super) fn completed(
    turn: &Turn<'_>,
    step: StepId,
    scope: &ScopeStep,
    own: &Map,
    inner: List,
) -> Value {
    let names = scope.compensation.iter().flat_map(|it| &it.reads);
    let variables = names
        .filter_map(|name| Some((name.clone(), own.get(name).or(turn.stack.get(name))?.clone())))
        .collect();
    Completed { step, variables, inner }.write()
}

pub(super) fn run(turn: &mut Turn<'_>, which: &Compensate, frame: &mut Frame) -> Flow {
    if matches!(frame.progress, Progress::Ready) {
        frame.inner.push(Frame::undoing(frame.step, take(turn, which)));
        frame.progress = Progress::Inside;
        turn.mark_step_run();
    }
    run_inner(turn, frame)
}

fn take(turn: &mut Turn<'_>, which: &Compensate) -> List {
    let (orchestration, layers) = (turn.orchestration, &mut turn.stack.0);
    let handler = layers
        .iter()
        .rposition(|it| it.owner.is_handling())
        .expect("the checker allows it nowhere else");
    let (name, layers): (&Name, _) = match which {
        Compensate::All => return std::mem::take(&mut layers[handler].completed),
        Compensate::Inner(name) => (name, &mut layers[handler..=handler]),
        Compensate::Earlier(name) => {
            let outermost =
                layers[..handler].iter().rposition(|it| it.owner.has_keys()).unwrap_or(0);
            (name, &mut layers[outermost..handler])
        }
    };
    let named: Vec<_> =
        orchestration.steps.iter().filter(|step| step.label == *name).map(|step| step.id).collect();
    let is_named = |id: StepId| named.contains(&id);
    let mut taken = Vec::new();
    for layer in layers {
        layer.completed = without(&layer.completed, &is_named, &mut taken);
    }
    taken.into_iter().collect()
}

/// Moves the scopes that pass `test`, at any depth, to `taken`.
fn without(scopes: &List, test: &impl Fn(StepId) -> bool, taken: &mut Vec<Value>) -> List {
    let rest = scopes.iter().filter_map(|value| match Completed::read(value) {
        scope if test(scope.step) => {
            taken.push(value.clone());
            None
        }
        scope => Some(Completed { inner: without(&scope.inner, test, taken), ..scope }.write()),
    });
    rest.collect()
}

/// Runs a frame that is [`Progress::Undoing`].
pub(super) fn undo(turn: &mut Turn<'_>, frame: &mut Frame) -> Flow {
    loop {
        match run_inner(turn, frame) {
            Ok(()) | Err(Halt::Return(_)) => frame.inner.clear(),
            halted => return halted,
        }
        let Progress::Undoing { scopes, left: left @ 1.. } = &mut frame.progress else {
            return Ok(());
        };
        turn.spend_step()?;
        *left -= 1;
        let Completed { step, variables, inner } =
            Completed::read(scopes.get(*left).expect("it has that many"));
        turn.note(Kind::Compensating, step, "");
        frame.inner.push(match &turn.application().step(step).action {
            Action::Scope(ScopeStep { compensation: Some(own), .. }) => Frame::layer(
                step,
                Locals { completed: inner, ..Locals::new(Owner::Compensation, variables) },
                own.steps,
            ),
            _ => Frame::undoing(step, inner),
        });
    }
}
