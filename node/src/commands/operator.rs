//! `fermata resume`, `suspend`, `terminate` and `upgrade`.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result};
use bytes::Bytes;
use fermata_client::v1::{
    ActRequest, Action, InstanceState, ListInstancesRequest, ListMessagesRequest, MessageState,
};
use fermata_client::{Client, Listing};
use futures::{StreamExt, TryStreamExt, future};

use super::acting::Acting;
use crate::application::setting;
use crate::connection::Connection;
use crate::input::{BODY_BYTES_MAX, Input};
use crate::output::Output;

const PAGE_SIZE: u32 = 1_000;

#[derive(clap::Args)]
pub(crate) struct Targets {
    /// Ids of instances (inst_…) or messages (msg_…)
    #[arg(value_name = "ID", required_unless_present = "all", conflicts_with = "all")]
    ids: Vec<String>,

    /// Every suspended instance and message or, for `suspend` and `upgrade`, every live instance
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

    /// Have an instance go on from the same step of the newest version
    #[arg(long)]
    upgrade: bool,

    /// With --upgrade, tell which instances fit, and change nothing
    #[arg(long, requires = "upgrade")]
    dry_run: bool,

    /// Give a message this body first; - is standard input
    #[arg(long, value_name = "FILE", conflicts_with_all = ["variables", "files", "skip", "upgrade", "all"])]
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

#[derive(clap::Args)]
pub(crate) struct Upgrade {
    /// Tell which instances fit, and change nothing
    #[arg(long)]
    dry_run: bool,

    #[command(flatten)]
    targets: Targets,
}

/// What `--all` takes. `MessageState::Unspecified` is every state.
type Selection = (&'static [InstanceState], Option<MessageState>);

const SUSPENDED: Selection = (&[InstanceState::Suspended], Some(MessageState::Suspended));
const LIVE: &[InstanceState] =
    &[InstanceState::Running, InstanceState::Waiting, InstanceState::Suspended];

fn request(action: Action) -> ActRequest {
    ActRequest { action: action.into(), ..Default::default() }
}

impl Resume {
    pub(super) async fn execute(self, output: &mut Output) -> Result<ExitCode> {
        let read = |path: PathBuf| {
            Input::at(&path)
                .read(BODY_BYTES_MAX)
                .with_context(|| format!("cannot read {}", path.display()))
        };
        let repairs =
            self.skip || self.upgrade || !self.variables.is_empty() || !self.files.is_empty();
        let body = self.body.map(read).transpose()?.map(Bytes::from);
        let files =
            self.files.into_iter().map(|(name, path)| Ok((name, read(path.into())?.into())));
        let request = ActRequest {
            variables: self.variables.into_iter().collect(),
            bodies: files.collect::<Result<_>>()?,
            body,
            skip: self.skip,
            upgrade: self.upgrade,
            dry_run: self.dry_run,
            revision: self.revision.unwrap_or_default(),
            ..request(Action::Resume)
        };
        self.targets.act(request, (SUSPENDED.0, SUSPENDED.1.filter(|_| !repairs)), output).await
    }
}

impl Terminate {
    pub(super) async fn execute(self, output: &mut Output) -> Result<ExitCode> {
        let request = ActRequest { compensate: self.compensate, ..request(Action::Terminate) };
        let selection = if self.live { (LIVE, Some(MessageState::Unspecified)) } else { SUSPENDED };
        self.targets.act(request, selection, output).await
    }
}

impl Upgrade {
    pub(super) async fn execute(self, output: &mut Output) -> Result<ExitCode> {
        let request = ActRequest { dry_run: self.dry_run, ..request(Action::Upgrade) };
        self.targets.act(request, (LIVE, None), output).await
    }
}

impl Targets {
    pub(super) async fn suspend(self, output: &mut Output) -> Result<ExitCode> {
        let selection = (&[InstanceState::Running, InstanceState::Waiting][..], None);
        self.act(request(Action::Suspend), selection, output).await
    }

    async fn act(
        self,
        request: ActRequest,
        selection: Selection,
        output: &mut Output,
    ) -> Result<ExitCode> {
        let mut acting =
            Acting::new(&self.connection, ActRequest { listed: self.all, ..request }, output)?;
        acting.apply(&self.ids).await?;
        if self.all {
            for ids in self.matching(&acting.client, selection) {
                acting.apply_to_listed(ids).await?;
            }
        }
        Ok(acting.finish())
    }

    /// The lists that `--all` selects, each oldest first. Pages only move forward, so no id comes
    /// twice in one.
    fn matching(&self, client: &Client, (states, messages): Selection) -> Vec<Listing<String>> {
        let application = self.app.clone().unwrap_or_default();
        let instances = states.iter().map(|state| {
            let request = ListInstancesRequest {
                application: application.clone(),
                state: (*state).into(),
                page_size: PAGE_SIZE,
                ..Default::default()
            };
            client.list_instances(request).map_ok(|it| (it.id, it.reason)).boxed()
        });
        let messages = messages.map(|state| {
            let request = ListMessagesRequest {
                application: application.clone(),
                state: state.into(),
                page_size: PAGE_SIZE,
                ..Default::default()
            };
            client.list_messages(request).map_ok(|it| (it.id, it.reason)).boxed()
        });
        let narrow = |list: Listing<(String, String)>| {
            let (wanted, mut last) = (self.reason.clone().unwrap_or_default(), String::new());
            // A message's copies are listed together.
            let fits = move |(id, reason): (String, String)| {
                let is_next =
                    reason.contains(&wanted) && std::mem::replace(&mut last, id.clone()) != id;
                future::ok(is_next.then_some(id))
            };
            list.try_filter_map(fits).boxed()
        };
        // Messages go first, so that terminating a key's holder does not start another from them.
        messages.into_iter().chain(instances).map(narrow).collect()
    }
}
