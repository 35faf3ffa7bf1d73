//! `fermata resend`.

use std::collections::{BTreeMap, HashSet};
use std::process::ExitCode;

use anyhow::Result;
use fermata_client::v1::{ActRequest, Action, TrackRequest, TrackedAmong};
use futures::TryStreamExt;

use super::acting::Acting;
use super::track::{Filter, search};
use crate::connection::Connection;
use crate::output::Output;

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("narrowed").multiple(true).args(["key", "app", "port", "since", "until"]))]
pub(crate) struct Resend {
    /// Ids of messages (msg_…)
    #[arg(value_name = "ID", required_unless_present = "all", conflicts_with_all = ["all", "key", "app", "since", "until"])]
    ids: Vec<String>,

    /// Put a received message through its receive port again
    #[arg(long)]
    republish: bool,

    /// Every delivery, or arrival, that the flags below select, oldest first
    #[arg(long, requires = "narrowed")]
    all: bool,

    /// Only those that `fermata track VALUE` finds
    #[arg(long, value_name = "VALUE", allow_negative_numbers = true, value_parser = clap::builder::NonEmptyStringValueParser::new())]
    key: Option<String>,

    #[command(flatten)]
    filter: Filter,

    /// Tell what would be repeated, and change nothing
    #[arg(long)]
    dry_run: bool,

    #[command(flatten)]
    connection: Connection,
}

impl Resend {
    pub(super) async fn execute(self, output: &mut Output) -> Result<ExitCode> {
        let (action, among) = match self.republish {
            true => (Action::Republish, TrackedAmong::Received),
            false => (Action::Resend, TrackedAmong::Delivered),
        };
        let request = ActRequest {
            action: action.into(),
            listed: self.all,
            dry_run: self.dry_run,
            port: self.filter.port.clone().unwrap_or_default(),
            ..Default::default()
        };
        let mut acting = Acting::new(&self.connection, request, output)?;
        acting.apply(&self.ids).await?;
        if self.all {
            let request = TrackRequest {
                among: among.into(),
                page_size: 1_000,
                ..self.filter.request(self.key)
            };
            let (mut rows, mut by_port) =
                (search(&acting.client, request), BTreeMap::<_, Vec<_>>::new());
            while let Some(row) = rows.try_next().await? {
                // Deliveries keep their order within each port, and arrivals across all.
                let port = if self.republish {
                    String::new()
                } else {
                    format!("{}/{}", row.owner, row.port)
                };
                by_port.entry(port).or_default().push(row.id);
            }
            for (port, mut ids) in by_port {
                ids.reverse();
                // A set that was batched and then delivered has a row for each.
                let mut seen = HashSet::new();
                ids.retain(|id| seen.insert(id.clone()));
                acting.request.port = port;
                acting.apply(&ids).await?;
            }
        }
        Ok(acting.finish())
    }
}
