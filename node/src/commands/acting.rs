//! Takes an action on any number of ids, and tells what has come of each. One bad id does not stop
//! the rest.

use std::process::ExitCode;

use anyhow::{Result, anyhow};
use fermata_client::v1::{ActRequest, ActResult, Action, Outcome};
use fermata_client::{Client, Listing};
use futures::TryStreamExt;
use indicatif::{ProgressBar, ProgressStyle};
use serde_json::{Value, json};

use super::exit_status;
use crate::connection::Connection;
use crate::output::{Output, non_empty, printable, report};

const IDS_PER_CALL: usize = 1_000;

pub(super) struct Acting<'a> {
    pub(super) client: Client,
    /// It has no ids. It is `listed` under `--all`.
    pub(super) request: ActRequest,
    output: &'a mut Output,
    json: bool,
    progress: ProgressBar,
    counts: Counts,
}

#[derive(Default)]
struct Counts {
    done: usize,
    pending: usize,
    suspended: usize,
    failed: usize,
}

/// The command, and what it makes of its target.
fn words(action: Action) -> (&'static str, &'static str) {
    match action {
        Action::Resume | Action::Unspecified => ("resume", "resumed"),
        Action::Suspend => ("suspend", "suspended"),
        Action::Terminate => ("terminate", "terminated"),
        Action::Upgrade => ("upgrade", "upgraded"),
        Action::Resend => ("resend", "resent"),
        Action::Republish => ("republish", "republished"),
    }
}

impl<'a> Acting<'a> {
    pub(super) fn new(
        connection: &Connection,
        request: ActRequest,
        output: &'a mut Output,
    ) -> Result<Self> {
        let progress =
            if request.listed { ProgressBar::new_spinner() } else { ProgressBar::hidden() };
        progress.set_style(ProgressStyle::with_template("{spinner} {pos} so far")?);
        let (client, json) = (connection.client()?, connection.json);
        Ok(Self { client, request, output, json, progress, counts: Counts::default() })
    }

    /// Each call waits for the one before, which keeps their order and paces the work.
    pub(super) async fn apply_to_listed(&mut self, mut ids: Listing<String>) -> Result<()> {
        let mut some = Vec::new();
        while let Some(id) = ids.try_next().await? {
            some.push(id);
            if some.len() == IDS_PER_CALL {
                self.apply(&std::mem::take(&mut some)).await?;
            }
        }
        self.apply(&some).await
    }

    pub(super) async fn apply(&mut self, ids: &[String]) -> Result<()> {
        for ids in ids.chunks(IDS_PER_CALL) {
            let request = ActRequest { ids: ids.into(), ..self.request.clone() };
            for result in self.client.act(request).await? {
                self.progress.inc(1);
                self.progress.clone().suspend(|| self.tell(&result))?;
                if result.outcome() == Outcome::Suspended && self.counts.suspended == 1 {
                    self.explain_version(&result.id).await;
                }
            }
        }
        Ok(())
    }

    pub(super) fn finish(self) -> ExitCode {
        let (Counts { done, pending, suspended, failed }, request) = (&self.counts, &self.request);
        self.progress.finish_and_clear();
        if request.listed {
            let tense = if request.dry_run { "would be " } else { "" };
            let mut parts =
                vec![format!("{} {tense}{}", done + pending, words(request.action()).1)];
            if *pending > 0 {
                parts[0] += &format!(" ({pending} not yet through)");
            }
            if *suspended > 0 {
                let again = if request.action() == Action::Resume { " again" } else { "" };
                parts.push(format!("{suspended} {tense}suspended{again}"));
            }
            parts.push(format!(
                "{failed} {}",
                if request.dry_run { "would fail" } else { "failed" }
            ));
            report::remark(&parts.join(", "));
        }
        // Of one that is named, `resume` has done what was asked, and says what has come of it.
        let counts_suspended = request.listed || request.action() != Action::Resume;
        exit_status(failed + if counts_suspended { *suspended } else { 0 })
    }

    fn tell(&mut self, result: &ActResult) -> Result<()> {
        let ActResult { id, reason, code, .. } = result;
        match result.outcome() {
            Outcome::Unchanged if self.request.listed => return Ok(()),
            Outcome::Done | Outcome::Unchanged => self.counts.done += 1,
            Outcome::Pending => self.counts.pending += 1,
            Outcome::Suspended => self.counts.suspended += 1,
            Outcome::Refused | Outcome::Unspecified => {
                self.counts.failed += 1;
                let action = words(self.request.action()).0;
                let why = match reason.starts_with(code) {
                    true => anyhow!("{reason}"),
                    false => anyhow!("{code}: {reason}"),
                };
                report::failure(&why.context(format!("cannot {action} {id}")));
                return Ok(());
            }
        }
        if self.json {
            return self.output.json(&self.to_json(result));
        }
        self.output.line(&self.to_line(result))?;
        let changes = result.changes.clone().unwrap_or_default();
        for it in &changes.variables {
            self.output.line(&format!("  set {} = {} ({})", it.name, it.value, it.r#type))?;
        }
        changes.remarks.iter().for_each(|remark| report::remark(&printable(remark)));
        Ok(())
    }

    fn to_line(&self, result: &ActResult) -> String {
        let (ActResult { id, reason, new_id, .. }, action) = (result, self.request.action());
        let (verb, past) = words(action);
        let mut line = if self.request.dry_run {
            format!("would {verb} {id}")
        } else {
            format!("{past} {id}")
        };
        if action == Action::Resend && !self.request.port.is_empty() {
            line += &format!(" at port {}", self.request.port);
        }
        if !new_id.is_empty() {
            line += &format!(" as {new_id}");
        }
        if let Some(it) = result.changes.as_ref().filter(|it| it.old_version != it.new_version) {
            line += &format!(" from version {} to {}", it.old_version, it.new_version);
        } else if self.request.upgrade {
            line += " in the version that it has, since none is newer";
        }
        let is = if self.request.dry_run { "would be" } else { "was" };
        match (result.outcome(), action) {
            (Outcome::Unchanged, _) => format!("{id} has the newest version already"),
            (Outcome::Suspended, Action::Terminate) => {
                format!(
                    "{id} has not ended: its compensation failed, and it is suspended: {reason}"
                )
            }
            (Outcome::Suspended, Action::Resume) => {
                format!("{line}, which {is} suspended again: {reason}")
            }
            (Outcome::Suspended, _) => format!("{line}, which was suspended: {reason}"),
            (Outcome::Pending, Action::Terminate) => {
                format!("{id} is compensating, and will then end")
            }
            (Outcome::Pending, _) if !reason.is_empty() => {
                format!("{line}, which is not yet through: {reason}")
            }
            _ => line,
        }
    }

    fn to_json(&self, result: &ActResult) -> Value {
        let outcome = result.outcome().as_str_name().trim_start_matches("OUTCOME_").to_lowercase();
        let reason = |outcome| non_empty(&result.reason).filter(|_| result.outcome() == outcome);
        let mut object = json!({
            "id": result.id,
            "result": words(self.request.action()).1,
            "outcome": outcome,
            "reason": reason(Outcome::Suspended),
        });
        let changes = result.changes.clone().unwrap_or_default();
        let set = changes
            .variables
            .iter()
            .map(|it| json!({ "name": it.name, "type": it.r#type, "value": it.value }));
        let (has_set, is_upgrade) = (set.len() > 0, changes.new_version > 0);
        let optional = [
            ("set", has_set.then(|| set.collect())),
            ("remarks", (has_set || is_upgrade).then(|| json!(changes.remarks))),
            ("old_version", is_upgrade.then(|| changes.old_version.into())),
            ("new_version", is_upgrade.then(|| changes.new_version.into())),
            ("new_id", non_empty(&result.new_id).map(Into::into)),
            ("waits_for", reason(Outcome::Pending).map(Into::into)),
            ("dry_run", self.request.dry_run.then(|| true.into())),
        ];
        for (name, value) in optional {
            value.into_iter().for_each(|value| object[name] = value);
        }
        object
    }

    /// Says so if the instance runs an older version, since a user who has just deployed a fix
    /// expects it to apply.
    async fn explain_version(&self, id: &str) -> Option<()> {
        if self.request.upgrade || self.request.action() != Action::Resume {
            return None;
        }
        let instance = self.client.get_instance(id).await.ok()?.instance?;
        let applications = self.client.list_applications().await.ok()?;
        let newest = applications.iter().find(|it| it.name == instance.application)?.version;
        (instance.version < newest).then(|| {
            report::remark(&format!(
                "it keeps the steps of version {}, not those of {newest}; --upgrade moves it there",
                instance.version
            ))
        })
    }
}
