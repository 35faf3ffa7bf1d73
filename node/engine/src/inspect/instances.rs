//! Lists instances, and shows one with its variables, waits and history.

use fermata_language::{Action, Application, Map, MessageId, StepId, Value};
use jiff::Timestamp;

use super::{Period, expect_known, page, waits};
use crate::instance::record::by_key;
use crate::instance::{Actor, Frame, Phase, Progress, Record, history};
use crate::message_box::keys::Key;
use crate::message_box::{copies, keys};
use crate::model::records::event::Kind;
use crate::model::rejection::contain;
use crate::model::{Id, records, time, variables};
use crate::operator::repair;
use crate::state::{Row, Rows, State, Table, versions};
use crate::{
    CauseId, Engine, InstanceId, InstanceState, KeyId, Page, Paging, Rejection, VariableView,
};

const MESSAGES_SHOWN_MAX: usize = 1_000;
const WAITS_SHOWN_MAX: usize = 1_000;
const WAITS_SUMMED_MAX: usize = 3;
const SENT_MAX: usize = 10;

#[derive(Clone, Debug, Default)]
pub struct InstanceQuery {
    pub application: Option<String>,
    pub state: Option<InstanceState>,
    /// A correlation value.
    pub key: Option<String>,
    pub cause: Option<CauseId>,
    pub started: Period,
    /// Fill in `waits_for` and `sent`.
    pub with_waits: bool,
}

#[derive(Clone, Debug)]
pub struct InstanceView {
    pub id: InstanceId,
    pub application: String,
    pub orchestration: String,
    pub version: u32,
    pub state: InstanceState,
    pub reason: String,
    pub persistence_points: u64,
    pub commits: u64,
    pub started_at: Timestamp,
    pub updated_at: Timestamp,
    pub keys: Vec<String>,
    pub cause: Option<CauseId>,
    /// What it waits for, in short.
    pub waits_for: String,
    /// The messages that it has last sent, which may not have been delivered.
    pub sent: Vec<MessageId>,
}

#[derive(Clone, Debug)]
pub struct InstanceDetail {
    pub instance: InstanceView,
    pub variables: Vec<VariableView>,
    pub unset_variables: Vec<String>,
    /// The first of the messages that the instance holds. `message_count` counts them all.
    pub messages: Vec<HeldView>,
    pub message_count: usize,
    pub waits: Vec<WaitView>,
    pub history: Vec<EventView>,
    pub revision: String,
}

#[derive(Clone, Debug)]
pub struct HeldView {
    pub id: MessageId,
    pub type_name: String,
    pub size: u64,
    pub place: String,
}

#[derive(Clone, Debug)]
pub struct StepView {
    pub id: u32,
    pub label: String,
    pub location: String,
}

#[derive(Clone, Debug)]
pub struct WaitView {
    pub step: StepView,
    pub description: String,
    pub until: Option<Timestamp>,
    /// The instance waits for this key of another partition. [`Engine::claim_on`] there describes
    /// it.
    pub foreign_key: Option<KeyId>,
}

#[derive(Clone, Debug)]
pub struct EventView {
    pub number: u64,
    pub at: Timestamp,
    pub kind: String,
    pub step: Option<StepView>,
    pub detail: String,
}

impl Engine {
    /// A page of instances.
    pub fn instances(
        &self,
        query: &InstanceQuery,
        paging: &Paging,
    ) -> Result<Page<InstanceView>, Rejection> {
        let state = &self.state;
        expect_known(state, query.application.as_deref())?;
        let index = match (&query.key, query.cause, query.state) {
            (Some(key), ..) => Some(by_key(&keys::normalized_value(key))),
            (_, Some(cause), _) => Some(cause.members()),
            (.., Some(InstanceState::Suspended)) => Some(Row::new(Table::SuspendedInstance)),
            _ => None,
        };
        let all = Row::new(Table::Instance);
        page(state, index.as_ref().unwrap_or(&all), query.started, paging, |key, value| {
            let record = match index {
                Some(_) => state.rows.get(&all.clone().id(Id::from_tail(key)))?,
                None => Rows::decode::<records::Instance>(value),
            };
            let instance = view(&record);
            let fits = query.state.is_none_or(|state| state == instance.state)
                && query.cause.is_none_or(|id| instance.cause == Some(id))
                && query.application.as_ref().is_none_or(|name| *name == instance.application);
            fits.then(|| if query.with_waits { view_with_waits(state, record) } else { instance })
        })
    }

    pub fn instance(&self, id: InstanceId) -> Result<InstanceDetail, Rejection> {
        contain(|| detail(&self.state, id, &|name, value| Ok(variables::shown(name, value))))
    }

    /// Like [`Self::instance`], but loads no message's body, so it is cheap enough to poll.
    pub fn instance_without_bodies(&self, id: InstanceId) -> Result<InstanceDetail, Rejection> {
        contain(|| detail(&self.state, id, &|name, value| Ok(variables::without_body(name, value))))
    }

    /// Like [`Self::instance`], but shows one variable in full.
    pub fn instance_with(
        &self,
        id: InstanceId,
        variable: &str,
    ) -> Result<InstanceDetail, Rejection> {
        let show = |name: &str, value: &Value| match name == variable {
            true => variables::whole(name, value),
            false => Ok(variables::shown(name, value)),
        };
        let found = contain(|| detail(&self.state, id, &show))?;
        let names = || found.variables.iter().map(|it| it.name.as_str());
        if !names().any(|name| name == variable) {
            return Err(Rejection::unknown("variable with a value named", variable, names()));
        }
        Ok(found)
    }

    /// Describes a key and its holder, for an instance that waits for that key.
    pub fn claim_on(&self, key: KeyId) -> String {
        claim_on(&self.state, Id::new(key.0))
    }
}

fn view(record: &records::Instance) -> InstanceView {
    InstanceView {
        id: InstanceId(record.id),
        application: record.application.clone(),
        orchestration: record.orchestration.clone(),
        version: record.version,
        state: record.status(),
        reason: record.reason.clone(),
        persistence_points: record.persistence_points,
        commits: record.commits,
        started_at: time::timestamp(record.started_at),
        updated_at: time::timestamp(record.updated_at),
        keys: record.key_values.clone(),
        cause: record.cause().map(|it| it.id()),
        waits_for: String::new(),
        sent: Vec::new(),
    }
}

pub(super) fn view_with_waits(state: &State, row: records::Instance) -> InstanceView {
    let view = InstanceView { sent: last_sent(state, &row), ..view(&row) };
    if view.state != InstanceState::Waiting {
        return view;
    }
    let Ok(actor) = contain(|| Actor::load(state, Record::new(row))) else { return view };
    let waits = actor.snapshot.root.walk().filter_map(|frame| wait(state, &actor, frame));
    let waits = Vec::from_iter(waits.take(WAITS_SUMMED_MAX).map(|it| it.description));
    InstanceView { waits_for: waits.join("; "), ..view }
}

/// Those that it waits for, and those that the end of its history names.
fn last_sent(state: &State, row: &records::Instance) -> Vec<MessageId> {
    let events = history::latest(state, row).into_iter().rev().filter(|it| it.kind() == Kind::Sent);
    let named = events.filter_map(|it| it.detail.split(' ').next()?.parse().ok());
    let mut sent = Vec::from_iter(
        row.requests.iter().map(|it| it.message.message()).chain(named).take(SENT_MAX),
    );
    sent.sort_unstable();
    sent.dedup();
    sent
}

/// Makes the view of one variable.
type Show<'a> = &'a dyn Fn(&str, &Value) -> Result<VariableView, Rejection>;

fn detail(state: &State, id: InstanceId, show: Show<'_>) -> Result<InstanceDetail, Rejection> {
    let record = Record::get(state, id)?;
    let version = versions::find(state, &record.application, record.version).ok();
    let older = record
        .upgrades
        .iter()
        .map(|it| (it.events, versions::find(state, &record.application, it.version).ok()));
    let older = Vec::from_iter(older);
    let matchings = Vec::from_iter(older.iter().map(|(_, old)| {
        Some(
            old.as_ref()?
                .application
                .match_steps(&record.orchestration, &version.as_ref()?.application),
        )
    }));
    // An event from before an upgrade is shown as it was, with the id of the step that stands for its own.
    let step =
        |number: u64, id: StepId| match older.iter().position(|(events, _)| number <= *events) {
            None => Some(step_view(&version.as_ref()?.application, id)),
            Some(index) => {
                let current = matchings[index].as_ref().and_then(|it| it.get(id));
                let old = step_view(&older[index].1.as_ref()?.application, id);
                Some(StepView { id: current.map_or(u32::MAX, |it| it.id.0), ..old })
            }
        };
    let history = history::read(state, &record).into_iter().map(|(number, event)| EventView {
        number,
        at: time::timestamp(event.at),
        kind: event.kind().as_str_name().to_lowercase(),
        step: event.step.and_then(|id| step(number, StepId(id))),
        detail: event.detail,
    });
    let mut detail = InstanceDetail {
        instance: InstanceView { sent: last_sent(state, &record), ..view(&record) },
        variables: record.final_variables.iter().map(variables::ended).collect(),
        unset_variables: Vec::new(),
        messages: Vec::new(),
        message_count: 0,
        revision: record.revision(),
        waits: Vec::new(),
        history: history.collect(),
    };
    if !record.status().has_ended()
        && let Ok(mut actor) = contain(|| Actor::load(state, record))
    {
        // The variables of iterations and calls are shown too, and hide outer ones of the same
        // name. Those around a failed step come last, so they win.
        let has_failed = |frame: &&Frame| frame.walk().any(|it| it.is_failed);
        let root = &actor.snapshot.root;
        let failed = std::iter::successors(Some(root), |frame| frame.inner.iter().find(has_failed));
        let locals = root.walk().chain(failed.skip(1)).filter_map(|frame| frame.locals.as_ref());
        let values: Map = locals
            .flat_map(|it| it.variables.iter())
            .map(|(name, it)| (name.clone(), it.clone()))
            .collect();
        let shown = values.iter().map(|(name, value)| show(name, value));
        detail.variables = shown.collect::<Result<_, _>>()?;
        let messages = actor.snapshot.messages();
        detail.message_count = messages.len();
        let held = messages.into_iter().take(MESSAGES_SHOWN_MAX).map(|(it, holding)| HeldView {
            id: it.id(),
            type_name: it.type_name().to_string(),
            size: it.body().size() as u64,
            place: holding.to_string(),
        });
        detail.messages = held.collect();
        let waits = actor.snapshot.root.walk().filter_map(|frame| wait(state, &actor, frame));
        detail.waits = waits.take(WAITS_SHOWN_MAX).collect();
        detail.unset_variables = repair::unset_variables(&mut actor);
    }
    Ok(detail)
}

fn step_view(application: &Application, id: StepId) -> StepView {
    let step = application.step(id);
    StepView { id: id.0, label: step.label.to_string(), location: step.location.to_string() }
}

fn claim_on(state: &State, key: Id) -> String {
    let held = Key::get(state, key).and_then(|key| Some((key.holder()?, key)));
    held.map_or("a key".into(), |(holder, key)| format!("the key {key}, which {holder} holds"))
}

fn wait(state: &State, actor: &Actor, frame: &Frame) -> Option<WaitView> {
    let mut foreign_key = None;
    let description = match (&frame.progress, &actor.version.application.step(frame.step).action) {
        (Progress::Receiving { key: Some(key), .. }, _) => {
            format!("a message under {}", Key::get(state, *key)?)
        }
        (Progress::Receiving { key: None, .. }, Action::Receive(receive)) => {
            format!("a message under {}, which has not been initialized", receive.mailbox()?)
        }
        (Progress::Claiming(keys), _) => {
            let holder = |key| Key::get(state, key)?.holder();
            let key = *keys.iter().find(|key| holder(**key) != Some(actor.record.instance()))?;
            foreign_key = state.remote_home(key).map(|_| KeyId(key.bits()));
            claim_on(state, key)
        }
        (Progress::Calling(callee), _) => {
            let callee = Record::get(state, InstanceId(*callee)).ok()?;
            let status = callee.status().as_str_name().to_lowercase();
            format!(
                "{} of {}/{}, which is {status}",
                callee.instance(),
                callee.application,
                callee.orchestration
            )
        }
        (Progress::Delayed(_), _) => "a delay to end".into(),
        (Progress::Awaiting { .. }, _) => {
            let request = frame.requests().next()?;
            let (message, port) = (request.copy.message.message(), &request.port);
            let copy = copies::get(state, &request.copy);
            let failed = copy.as_ref().and_then(|it| it.delivery()).filter(|it| it.failures > 0);
            let failure =
                failed.map(|it| format!("; attempt {} ended in {}", it.failures, it.last_failure));
            let obstacle =
                copy.and_then(|it| waits::obstacle(state, &it)).map(|it| format!("; {it}"));
            format!(
                "the delivery of {message} by port {port}{}{}",
                obstacle.unwrap_or_default(),
                failure.unwrap_or_default()
            )
        }
        (Progress::Scoped { phase: Phase::Running { deadline: Some(_) }, .. }, _) => {
            "its steps to end".into()
        }
        (Progress::Scoped { retries: retries @ 1.., phase: Phase::Pausing { .. } }, _) => {
            format!("retry {retries}")
        }
        _ => return None,
    };
    let step = step_view(&actor.version.application, frame.step);
    Some(WaitView { step, description, foreign_key, until: frame.due().map(time::timestamp) })
}
