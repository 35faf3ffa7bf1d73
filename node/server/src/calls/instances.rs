use std::sync::Arc;

use fermata_engine::{
    Engine, Input, InstanceDetail, InstanceQuery, InstanceState, InstanceView, KeyId, Repair,
    StepView, Subject, Upgraded, VariableView,
};
use fermata_proto::v1;

use super::pages::{pack, paging, with_count};
use super::{Action, Call, given, parse_cause, parse_id, period, timestamp, undelivered};
use crate::cluster::Leader;
use crate::peer;
use crate::refusal::Refusal;

const STATES: [(InstanceState, v1::InstanceState); 5] = [
    (InstanceState::Running, v1::InstanceState::Running),
    (InstanceState::Waiting, v1::InstanceState::Waiting),
    (InstanceState::Suspended, v1::InstanceState::Suspended),
    (InstanceState::Completed, v1::InstanceState::Completed),
    (InstanceState::Terminated, v1::InstanceState::Terminated),
];

impl Call for v1::ListInstancesRequest {
    type Answer = peer::Page;

    async fn run(self, leader: &Arc<Leader>) -> Result<Self::Answer, Refusal> {
        let paging = paging(self.page_size, &self.page_token, self.newest_first)?;
        let query = InstanceQuery {
            state: STATES.iter().find(|it| it.1 == self.state()).map(|it| it.0),
            application: given(self.application),
            key: given(self.key),
            cause: parse_cause(&self.cause)?,
            started: period(self.started_after, self.started_before)?,
            with_waits: self.with_waits,
        };
        let all = InstanceQuery { with_waits: false, ..query.clone() };
        let page =
            pack(leader.command(move |engine| engine.instances(&query, &paging)).await?, instance);
        match self.with_count {
            true => {
                with_count(page, leader, move |engine, paging| engine.instances(&all, paging)).await
            }
            false => Ok(page),
        }
    }
}

impl Call for peer::GetInstance {
    type Answer = v1::GetInstanceResponse;

    async fn run(self, leader: &Arc<Leader>) -> Result<Self::Answer, Refusal> {
        let (id, cluster) = (parse_id(&self.id)?, &leader.cluster);
        let get = move |engine: &mut Engine| match given(self.variable) {
            Some(variable) => engine.instance_with(id, &variable),
            None if self.without_bodies => engine.instance_without_bodies(id),
            None => engine.instance(id),
        };
        let mut found = leader.command(get).await?;
        for wait in &mut found.waits {
            let Some(key) = wait.foreign_key else { continue };
            let ask = peer::DescribeClaim { key_high: (key.0 >> 64) as u64, key_low: key.0 as u64 };
            if let Ok(told) = cluster.call(key.partition(cluster.partitions().await?), ask).await {
                wait.description = told;
            }
        }
        Ok(detail(found))
    }
}

impl Call for peer::DescribeClaim {
    type Answer = String;

    async fn run(self, leader: &Arc<Leader>) -> Result<Self::Answer, Refusal> {
        let key = KeyId(u128::from(self.key_high) << 64 | u128::from(self.key_low));
        leader.command(move |engine| Ok(engine.claim_on(key))).await
    }
}

impl Action for v1::ResumeInstanceRequest {
    type Answer = v1::ResumeInstanceResponse;

    async fn run(self, by: String, leader: &Arc<Leader>) -> Result<Self::Answer, Refusal> {
        resume(self, by, leader, false).await
    }
}

pub(super) async fn resume(
    request: v1::ResumeInstanceRequest,
    by: String,
    leader: &Leader,
    is_dry_run: bool,
) -> Result<v1::ResumeInstanceResponse, Refusal> {
    let v1::ResumeInstanceRequest { id, variables, skip, cause, revision, bodies, upgrade } =
        request;
    let (id, cause) = (parse_id(&id)?, parse_cause(&cause)?);
    if let Some(name) = bodies.keys().find(|name| variables.contains_key(*name)) {
        return Err(Refusal::bad_request(format!("give {name:?} a value or a body, not both")));
    }
    let texts = variables.into_iter().map(|(name, text)| (name, Input::Text(text)));
    let bodies = bodies.into_iter().map(|(name, bytes)| (name, Input::Bytes(bytes)));
    let repair = Repair { variables: texts.chain(bodies).collect(), skip, upgrade };
    let action = match (skip || !repair.variables.is_empty(), upgrade) {
        (true, _) => "repair",
        (false, true) => "upgrade",
        (false, false) => "resume",
    };
    let resume = move |it: &mut Engine| {
        it.expect_instance_revision(id, given(revision).as_deref())?;
        it.expect_cause(id, cause)?;
        it.resume_instance(id, &repair)
    };
    let repaired = leader.act_or_try(is_dry_run, by, action, Subject::Instance(id), resume).await?;
    let moved = changes_of(repaired.upgraded.unwrap_or_default());
    Ok(v1::ResumeInstanceResponse {
        reason: repaired.reason.unwrap_or_default(),
        variables: repaired.variables.into_iter().map(variable).collect(),
        remarks: [moved.remarks, repaired.remarks].concat(),
        ..moved
    })
}

pub(super) fn changes_of(
    Upgraded { from, to, remarks, .. }: Upgraded,
) -> v1::ResumeInstanceResponse {
    v1::ResumeInstanceResponse { old_version: from, new_version: to, remarks, ..Default::default() }
}

impl Action for v1::SuspendInstanceRequest {
    type Answer = v1::SuspendInstanceResponse;

    async fn run(self, by: String, leader: &Arc<Leader>) -> Result<Self::Answer, Refusal> {
        let id = parse_id(&self.id)?;
        leader.act(by, "suspend", Subject::Instance(id), move |it| it.suspend_instance(id)).await?;
        Ok(v1::SuspendInstanceResponse {})
    }
}

impl Action for v1::TerminateInstanceRequest {
    type Answer = v1::TerminateInstanceResponse;

    async fn run(self, by: String, leader: &Arc<Leader>) -> Result<Self::Answer, Refusal> {
        let (id, cause) = (parse_id(&self.id)?, parse_cause(&self.cause)?);
        let terminate = move |it: &mut Engine| {
            it.expect_cause(id, cause)?;
            it.terminate_instance(id, self.compensate)
        };
        leader.act(by, "terminate", Subject::Instance(id), terminate).await?;
        Ok(v1::TerminateInstanceResponse {})
    }
}

fn instance(view: InstanceView) -> v1::Instance {
    v1::Instance {
        id: view.id.to_string(),
        application: view.application,
        orchestration: view.orchestration,
        version: view.version,
        state: STATES.iter().find(|it| it.0 == view.state).map_or(0, |it| it.1.into()),
        reason: view.reason,
        persistence_points: view.persistence_points,
        commits: view.commits,
        started_at: timestamp(view.started_at),
        updated_at: timestamp(view.updated_at),
        keys: view.keys,
        waits_for: view.waits_for,
        undelivered: undelivered(view.sent),
        cause: view.cause.map(|id| id.to_string()).unwrap_or_default(),
    }
}

fn variable(view: VariableView) -> v1::Variable {
    let text = view.body.and_then(|it| it.text());
    v1::Variable {
        name: view.name,
        value: view.value,
        r#type: view.type_name.into(),
        truncated: view.is_cut,
        size: view.size,
        message_id: view.message.map(|id| id.to_string()).unwrap_or_default(),
        format: view.format.into(),
        text_omitted: view.message.is_some() && text.is_none(),
        text,
    }
}

fn detail(detail: InstanceDetail) -> v1::GetInstanceResponse {
    let step = |StepView { id, label, location }| v1::Step { id, label, location };
    let messages = detail.messages.into_iter().map(|it| v1::HeldMessage {
        id: it.id.to_string(),
        r#type: it.type_name,
        size: it.size,
        place: it.place,
    });
    let waits = detail.waits.into_iter().map(|wait| v1::Wait {
        step: Some(step(wait.step)),
        description: wait.description,
        until: wait.until.and_then(timestamp),
    });
    let history = detail.history.into_iter().map(|event| v1::Event {
        number: event.number,
        at: timestamp(event.at),
        kind: event.kind,
        step: event.step.map(step),
        detail: event.detail,
    });
    v1::GetInstanceResponse {
        instance: Some(instance(detail.instance)),
        variables: detail.variables.into_iter().map(variable).collect(),
        unset_variables: detail.unset_variables,
        messages: messages.collect(),
        message_count: detail.message_count as u64,
        revision: detail.revision,
        waits: waits.collect(),
        history: history.collect(),
    }
}
