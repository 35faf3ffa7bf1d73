//! `fermata resume`, `suspend` and `terminate`. One bad item does not stop the rest.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result, bail};
use bytes::Bytes;
use fermata_client::v1::{
    InstanceState, ListInstancesRequest, ListMessagesRequest, MessageState, ResumeInstanceRequest,
    ResumeInstanceResponse, ResumeMessageRequest,
};
use fermata_client::{Client, Code, Error, Listing};
use futures::{StreamExt, TryStreamExt, future, stream};
use indicatif::{ProgressBar, ProgressStyle};
use serde_json::json;

use super::exit_status;
use crate::application::setting;
use crate::connection::Connection;
use crate::input::{BODY_BYTES_MAX, Input};
use crate::output::{Output, report};

#[derive(clap::Args)]
pub(crate) struct Targets {
    /// Ids of instances (inst_…) or messages (msg_…)
    #[arg(value_name = "ID", required_unless_present = "all", conflicts_with = "all")]
    ids: Vec<String>,

    /// Every suspended instance and message or, for `suspend`, every live instance
    #[arg(long)]
    all: bool,

    /// With --all, only those of this application
    #[arg(long, value_name = "NAME", conflicts_with = "ids")]
    app: Option<String>,

    /// With --all, only those whose reason holds this text
    #[arg(long, value_name = "TEXT", conflicts_with = "ids")]
    reason: Option<String>,

    #[command(flatten)]
    connection: Connection,
}

#[derive(clap::Args)]
pub(crate) struct Resume {
    /// Give an instance's variable a new value first; may be repeated
    #[arg(long = "set", value_name = "NAME=VALUE", value_parser = setting)]
    variables: Vec<(String, String)>,

    /// The same, from a file: a message's body byte for byte, or a long value
    #[arg(long = "set-file", value_name = "NAME=FILE", value_parser = setting)]
    files: Vec<(String, String)>,

    /// Have an instance go on after the step at which it stopped
    #[arg(long)]
    skip: bool,

    /// Give a message this body first; - is standard input
    #[arg(long, value_name = "FILE", conflicts_with_all = ["variables", "files", "skip", "all"])]
    body: Option<PathBuf>,

    /// Refuse if it has changed since `instance` or `message` showed this revision
    #[arg(long, conflicts_with = "all")]
    revision: Option<String>,

    #[command(flatten)]
    targets: Targets,
}

#[derive(clap::Args)]
pub(crate) struct Terminate {
    /// Have an instance undo its completed scopes first
    #[arg(long)]
    compensate: bool,

    /// With --all, also what is not suspended: live instances, and held and queued messages
    #[arg(long, conflicts_with = "ids")]
    live: bool,

    #[command(flatten)]
    targets: Targets,
}

enum Verb {
    /// The request has no id.
    Resume {
        request: ResumeInstanceRequest,
        body: Option<Bytes>,
    },
    Suspend,
    Terminate {
        compensate: bool,
        live: bool,
    },
}

impl Resume {
    pub(super) async fn execute(self, output: &mut Output) -> Result<ExitCode> {
        let read = |path: PathBuf| {
            Input::at(&path)
                .read(BODY_BYTES_MAX)
                .with_context(|| format!("cannot read {}", path.display()))
        };
        let body = self.body.map(read).transpose()?.map(Bytes::from);
        let files =
            self.files.into_iter().map(|(name, path)| Ok((name, read(path.into())?.into())));
        let request = ResumeInstanceRequest {
            variables: self.variables.into_iter().collect(),
            bodies: files.collect::<Result<_>>()?,
            skip: self.skip,
            revision: self.revision.unwrap_or_default(),
            ..Default::default()
        };
        let verb = Verb::Resume { request, body };
        self.targets.apply_to_each(&verb, ("resume", "resumed"), output).await
    }
}

impl Terminate {
    pub(super) async fn execute(self, output: &mut Output) -> Result<ExitCode> {
        let verb = Verb::Terminate { compensate: self.compensate, live: self.live };
        self.targets.apply_to_each(&verb, ("terminate", "terminated"), output).await
    }
}

impl Targets {
    pub(super) async fn suspend(self, output: &mut Output) -> Result<ExitCode> {
        self.apply_to_each(&Verb::Suspend, ("suspend", "suspended"), output).await
    }

    /// Each waits for the commit of the one before, which keeps their order and paces the work.
    async fn apply_to_each(
        self,
        verb: &Verb,
        (action, result): (&str, &str),
        output: &mut Output,
    ) -> Result<ExitCode> {
        let client = self.connection.client()?;
        let mut ids = if self.all {
            self.matching(&client, verb)
        } else {
            stream::iter(self.ids.clone()).map(Ok).boxed()
        };
        let progress = if self.all { ProgressBar::new_spinner() } else { ProgressBar::hidden() };
        progress.set_style(ProgressStyle::with_template(&format!("{{spinner}} {{pos}} {result}"))?);
        let (mut done, mut failures) = (0, 0);
        while let Some(id) = ids.try_next().await? {
            match verb.apply(&client, &id).await {
                Ok(outcome) => {
                    done += 1;
                    progress.inc(1);
                    progress.suspend(|| self.tell(&id, result, &outcome, output))?;
                    if !self.all && !outcome.reason.is_empty() {
                        explain_version(&client, &id).await;
                    }
                }
                Err(error) => match error.downcast_ref::<Error>() {
                    // The remaining items would only time out in the same way.
                    Some(Error::Unreachable { .. }) => return Err(error),
                    Some(refusal) if self.all && verb.came_too_late(&id, refusal) => {}
                    _ => {
                        failures += 1;
                        progress.suspend(|| {
                            report::failure(&error.context(format!("cannot {action} {id}")))
                        });
                    }
                },
            }
        }
        progress.finish_and_clear();
        if self.all {
            report::remark(&format!("{done} {result}, {failures} failed"));
        }
        Ok(exit_status(failures))
    }

    fn tell(
        &self,
        id: &str,
        result: &str,
        outcome: &ResumeInstanceResponse,
        output: &mut Output,
    ) -> Result<()> {
        if self.connection.json {
            let reason = crate::output::non_empty(&outcome.reason);
            let mut object = json!({ "id": id, "result": result, "reason": reason });
            if !outcome.variables.is_empty() {
                let set = outcome.variables.iter();
                object["set"] = set
                    .map(|it| json!({ "name": it.name, "type": it.r#type, "value": it.value }))
                    .collect();
                object["remarks"] = outcome.remarks.clone().into();
            }
            return output.json(&object);
        }
        output.line(&match outcome.reason.as_str() {
            "" => format!("{result} {id}"),
            reason => format!("{result} {id}, which was suspended again: {reason}"),
        })?;
        for it in &outcome.variables {
            output.line(&format!("  set {} = {} ({})", it.name, it.value, it.r#type))?;
        }
        outcome.remarks.iter().for_each(|remark| report::remark(remark));
        Ok(())
    }

    /// The ids that `--all` selects, oldest first. Pages only move forward, so none comes twice.
    fn matching(&self, client: &Client, verb: &Verb) -> Listing<String> {
        use InstanceState::{Running, Suspended, Waiting};
        let (states, messages): (&[_], _) = match verb {
            Verb::Resume { .. } => {
                (&[Suspended], (!verb.repairs()).then_some(MessageState::Suspended))
            }
            Verb::Suspend => (&[Running, Waiting], None),
            Verb::Terminate { live: false, .. } => (&[Suspended], Some(MessageState::Suspended)),
            Verb::Terminate { live: true, .. } => {
                (&[Running, Waiting, Suspended], Some(MessageState::Unspecified))
            }
        };
        let application = self.app.clone().unwrap_or_default();
        let instances = states.iter().map(|state| {
            let request = ListInstancesRequest {
                application: application.clone(),
                state: (*state).into(),
                ..Default::default()
            };
            client.list_instances(request).map_ok(|it| (it.id, it.reason)).boxed()
        });
        let messages = messages.map(|state| {
            let request = ListMessagesRequest {
                application: application.clone(),
                state: state.into(),
                ..Default::default()
            };
            client.list_messages(request).map_ok(|it| (it.id, it.reason)).boxed()
        });
        // Messages go first, so that terminating a key's holder does not start another from them.
        let lists: Vec<_> = messages.into_iter().chain(instances).collect();
        let (wanted, mut last) = (self.reason.clone().unwrap_or_default(), String::new());
        // A message's copies are listed together.
        let fits = move |(id, reason): (String, String)| {
            future::ok(
                (reason.contains(&wanted) && std::mem::replace(&mut last, id.clone()) != id)
                    .then_some(id),
            )
        };
        stream::iter(lists).flatten().try_filter_map(fits).boxed()
    }
}

/// Says so if the instance runs an older version, since a user who has just deployed a fix expects
/// it to apply.
async fn explain_version(client: &Client, id: &str) -> Option<()> {
    let instance = client.get_instance(id).await.ok()?.instance?;
    let applications = client.list_applications().await.ok()?;
    let newest = applications.iter().find(|it| it.name == instance.application)?.version;
    (instance.version < newest).then(|| {
        report::remark(&format!(
            "it keeps the steps of version {}, not those of {newest}; --set and --skip repair it",
            instance.version
        ))
    })
}

fn kind_of(id: &str) -> Option<String> {
    id.split_once('_').map(|(kind, _)| kind.to_ascii_lowercase())
}

impl Verb {
    fn repairs(&self) -> bool {
        matches!(self, Self::Resume { request: it, .. } if it.skip || !it.variables.is_empty() || !it.bodies.is_empty())
    }

    /// Whether a refusal can only mean that the state of `id` has changed since it was listed.
    fn came_too_late(&self, id: &str, refusal: &Error) -> bool {
        match refusal.status() {
            Some(Code::NotFound) => !self.repairs(),
            Some(Code::FailedPrecondition) => {
                let compensates = matches!(self, Self::Terminate { compensate: true, .. });
                kind_of(id).as_deref() == Some("inst") && !self.repairs() && !compensates
            }
            _ => false,
        }
    }

    /// The answer to any other verb, or about a message, has at most a `reason`.
    async fn apply(&self, client: &Client, id: &str) -> Result<ResumeInstanceResponse> {
        match (self, kind_of(id).as_deref()) {
            (Self::Resume { body: Some(_), .. }, Some("inst")) => {
                bail!("--body is for a message; use --set or --set-file")
            }
            (Self::Resume { request, .. }, Some("inst")) => {
                let request = ResumeInstanceRequest { id: id.into(), ..request.clone() };
                return Ok(client.resume_instance(request).await?);
            }
            (_, Some("msg")) if self.repairs() => {
                bail!("--set and --skip are for an instance; use --body")
            }
            (Self::Resume { request, body }, Some("msg")) => {
                let (id, body, revision) = (id.into(), body.clone(), request.revision.clone());
                let request = ResumeMessageRequest { id, body, revision, ..Default::default() };
                let reason = client.resume_message_with(request).await?.reason;
                return Ok(ResumeInstanceResponse { reason, ..Default::default() });
            }
            (Self::Suspend, Some("inst")) => client.suspend_instance(id).await?,
            (Self::Suspend, Some("msg")) => client.suspend_message(id).await?,
            (Self::Terminate { compensate, .. }, Some("inst")) => {
                client.terminate_instance(id, *compensate).await?
            }
            (Self::Terminate { .. }, Some("msg")) => client.terminate_message(id).await?,
            _ => bail!("an id starts with inst_ or msg_"),
        }
        Ok(ResumeInstanceResponse::default())
    }
}
