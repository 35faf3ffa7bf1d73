//! Changes a suspended instance as an operator asks: sets its variables, and skips its step.

use std::collections::HashMap;

use fermata_language::{Action, Application, Message, Name, Scope, Step, Value};
use jiff::Timestamp;

use super::frames::{path_to_stop, with_frame_at};
use super::input::Input;
use super::supply::{Producer, Supplier};
use super::{messages, supply, typed};
use crate::instance::{Activation, Actor, Frame, Progress, Record, Stack, Unwound, history};
use crate::message_box::keys::Address;
use crate::model::records::event::Kind;
use crate::model::{time, variables};
use crate::state::State;
use crate::steps::send;
use crate::{Rejection, Upgraded, VariableView};

const SHOWN_CHARS_MAX: usize = 200;

/// What to change before a suspended instance goes on.
#[derive(Clone, Debug, Default)]
pub struct Repair {
    pub variables: Vec<(String, Input)>,
    /// Go on after the step at which it stopped.
    pub skip: bool,
    /// Move to the newest version first.
    pub upgrade: bool,
}

/// What has come of resuming an instance.
#[derive(Clone, Debug, Default)]
pub struct Repaired {
    /// The reason, if its first turn has suspended the instance again.
    pub reason: Option<String>,
    /// The variables that were set.
    pub variables: Vec<VariableView>,
    /// Warnings about results that the operator may not expect.
    pub remarks: Vec<String>,
    pub upgraded: Option<Upgraded>,
}

pub(super) fn apply(
    state: &mut State,
    actor: &mut Actor,
    repair: &Repair,
) -> Result<Repaired, Rejection> {
    let Actor { record, version, snapshot, .. } = actor;
    let path = path_to_stop(&snapshot.root);
    if repair.skip && path.is_none() {
        let why = "it has not stopped at any one step, so there is none to skip";
        return Err(record.in_wrong_state(why));
    }
    let messages = snapshot.messages().into_iter();
    let messages =
        messages.map(|(it, _)| (format!("{} {}", it.type_name(), it.id()), it)).collect();
    let (application, activation) = (&version.application, &mut snapshot.activation);
    let (root, path) = (&mut snapshot.root, path.unwrap_or_default());
    let id = path.iter().fold(&*root, |frame, index| &frame.inner[*index]).step;
    let is_only_frame = root.walk().filter(|it| it.step == id && it.inner.is_empty()).count() == 1;
    with_frame_at(root, &path, &mut Stack::default(), |frame, stack| {
        let (step, skip, done) = (application.step(id), repair.skip, Repaired::default());
        let mut repairer =
            Repairer { state, record, application, step, skip, stack, messages, done };
        // A message that is supplied gets its properties from the other variables' new values.
        let mut inputs = Vec::from_iter(&repair.variables);
        inputs.sort_by_cached_key(|(name, _)| !repairer.producers(name).is_empty());
        for (name, input) in inputs {
            repairer.set(name, input)?;
            if let Some(send) = step.action.sending() {
                send::repair(send, name, &mut frame.progress);
            }
        }
        if repair.skip {
            let received = repairer.received(repair)?;
            history::add(repairer.state, repairer.record, Kind::Skipped, Some(id), String::new());
            repairer.stack.keep_completed(&Unwound::of(std::slice::from_ref(frame)).all());
            let mut progress = Progress::Done;
            // The step takes the message as if it had started the instance, and so claims its keys.
            if let Some(message) = received {
                if !is_only_frame || activation.as_ref().is_some_and(|it| it.step != id) {
                    let why = "another branch could take the message; publish it instead";
                    return Err(repairer.record.in_wrong_state(why));
                }
                *activation = Some(Activation { step: id, message });
                progress = Progress::Receiving { key: None, deadline: None };
            }
            *frame =
                Frame { is_failed: true, position: frame.position, ..Frame::with(id, progress) };
        }
        Ok(repairer.done)
    })
}

struct Repairer<'a> {
    state: &'a mut State,
    record: &'a mut Record,
    application: &'a Application,
    /// The step at which the instance has stopped.
    step: &'a Step,
    skip: bool,
    stack: &'a mut Stack,
    /// The messages that the instance holds, by the text that they are shown as.
    messages: HashMap<String, Message>,
    done: Repaired,
}

impl<'a> Repairer<'a> {
    fn set(&mut self, name: &str, input: &Input) -> Result<(), Rejection> {
        let known = &self.application.orchestration_of(self.step.id).variable_names;
        let unknown = || Rejection::unknown("variable", name, known.iter().map(|it| &**it));
        let name = known.get(name).ok_or_else(unknown)?;
        let value = (self.value(name, input))
            .map_err(|why| Rejection::Invalid(format!("cannot set {name}: {why}")))?;
        let detail = format!("{name} = {}", value.preview(SHOWN_CHARS_MAX));
        history::add(self.state, self.record, Kind::Repaired, None, detail);
        self.done.variables.push(variables::brief(name, &value, SHOWN_CHARS_MAX));
        self.stack.set(name, value);
        Ok(())
    }

    fn value(&mut self, name: &str, input: &Input) -> Result<Value, String> {
        let (old, producers) = (self.stack.get(name).cloned(), self.producers(name));
        let limits = self.state.limits.clone();
        if let Input::Text(text) = input
            && let Some(message) = self.messages.get(text.trim())
        {
            return Ok(message.clone().into());
        }
        if !producers.is_empty() {
            let supplier =
                Supplier { state: self.state, application: self.application, scope: self, input };
            let supplied = supplier.supply(&producers)?;
            self.done.remarks.extend(supplied.lacks.iter().map(|it| format!("{name} lacks {it}")));
            let id = self.state.new_id().message();
            return Ok(Message::new(id, supplied.application, supplied.draft).into());
        }
        let reader = typed::Reader {
            limits: &limits.language,
            reason: &self.record.reason,
            messages: &self.messages,
        };
        match (&old, input) {
            (Some(Value::Message(message)), _) => self.with_body(message, input).map(Value::from),
            (Some(Value::Bytes(_)), Input::Bytes(bytes)) => Ok(bytes.clone().into()),
            (_, Input::Value(value @ (Value::List(_) | Value::Map(_)))) => {
                Ok(reader.like(value.clone(), old.as_ref()))
            }
            _ => {
                let text = input.text(&limits.language)?;
                if old.as_ref().is_some_and(|old| variables::is_from_cut(&text, old)) {
                    let why = "this is the value as it was cut for showing; start from the whole \
                               of it, which `fermata instance --variable` prints";
                    return Err(why.into());
                }
                // A selection of one node stands for its text.
                let old = old.map(|old| old.single().unwrap_or(old));
                let value = reader.read(&text, old.as_ref())?;
                self.done.remarks.extend(typed::remark(name, &text, old.as_ref(), &value));
                Ok(value)
            }
        }
    }

    fn with_body(&mut self, message: &Message, input: &Input) -> Result<Message, String> {
        let (state, owner) = (&mut *self.state, message.application());
        let old = message.body().document().map_err(|it| it.to_string())?;
        let application =
            state.catalog.newest(owner).map_or(self.application, |it| &it.application);
        let bytes = input.body(&old, application, message.type_name(), &state.limits.language)?;
        let draft = messages::repaired(state, message, bytes).map_err(|it| it.to_string())?;
        // A message with a caller keeps the id that the caller knows. Any other gets a new id, so
        // that a failed request is sent afresh.
        let id = if message.caller().is_some() { message.id() } else { state.new_id().message() };
        Ok(Message::with_caller(id, owner.clone(), draft, message.caller()))
    }

    /// The steps that would have given `name` the message that the operator supplies: the skipped
    /// ones or, if `name` has no value, all of them. The latest comes first.
    fn producers(&self, name: &str) -> Vec<Producer<'a>> {
        let (application, own) = (self.application, self.step);
        let steps = &application.orchestration_of(own.id).steps;
        let among = |is_wanted: &dyn Fn(&Step) -> bool| -> Vec<Producer<'a>> {
            let wanted = steps.iter().rev().filter(|step| is_wanted(step));
            wanted.flat_map(|step| supply::producers(application, step, name)).collect()
        };
        // The ids of a scope's steps lie between its own and that of its next step.
        let is_inside = |step: &Step| {
            matches!(own.action, Action::Scope(_))
                && step.id > own.id
                && own.next.is_none_or(|next| step.id < next)
        };
        let skipped = among(&|step| self.skip && (step.id == own.id || is_inside(step)));
        if !skipped.is_empty() || self.stack.get(name).is_some_and(|it| *it != Value::Null) {
            return skipped;
        }
        let mut all = among(&|step| step.id <= own.id);
        all.extend(among(&|step| step.id > own.id));
        all
    }

    /// The message that is supplied for a skipped `receive`, if that has correlations to initialize.
    fn received(&self, repair: &Repair) -> Result<Option<Message>, Rejection> {
        let Action::Receive(receive) = &self.step.action else { return Ok(None) };
        let is_set = |name: &&Name| repair.variables.iter().any(|it| *it.0 == ***name);
        let name =
            receive.variable.as_ref().filter(is_set).filter(|_| !receive.initialize.is_empty());
        let Some(message) = name.and_then(|name| self.stack.get(name)?.as_message()) else {
            return Ok(None);
        };
        let orchestration = self.application.orchestration_of(self.step.id);
        for correlation in &receive.initialize {
            Address::of(self.application, orchestration, correlation, message.properties())
                .map_err(|fault| Rejection::Invalid(fault.message))?;
        }
        Ok(Some(message.clone()))
    }
}

/// Expressions see the variables that the step's own would have seen.
impl Scope for Repairer<'_> {
    fn variable(&self, name: &str) -> Option<Value> {
        self.stack.resolve(name, &self.application.settings, self.record.instance())
    }

    fn now(&self) -> Option<Timestamp> {
        Some(time::timestamp(self.state.now))
    }

    fn random(&self) -> Option<u128> {
        Some(self.state.ids.random())
    }
}

/// The names that a repair could give a first value to.
pub(crate) fn unset_variables(actor: &mut Actor) -> Vec<String> {
    let (application, root) = (&actor.version.application, &mut actor.snapshot.root);
    let path = path_to_stop(root).unwrap_or_default();
    with_frame_at(root, &path, &mut Stack::default(), |frame, stack| {
        let names = application.orchestration_of(frame.step).variable_names.iter();
        names.filter(|name| stack.get(name).is_none()).map(ToString::to_string).collect()
    })
}
