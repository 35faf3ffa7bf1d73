//! `fermata audit`.

use anyhow::Result;
use fermata_client::v1::{AuditEntry, ListAuditRequest};
use serde_json::{Value, json};

use super::list::List;
use crate::connection::Connection;
use crate::output::{Output, clock_time, non_empty, rfc3339};

#[derive(clap::Args)]
pub(crate) struct Audit {
    /// Only what was done to this application
    #[arg(long, value_name = "NAME")]
    app: Option<String>,

    #[command(flatten)]
    connection: Connection,
}

impl Audit {
    pub(super) async fn execute(self, output: &mut Output) -> Result<()> {
        let request =
            ListAuditRequest { application: self.app.unwrap_or_default(), ..Default::default() };
        let list = List {
            headings: ["AT", "BY", "ACTION", "APPLICATION", "SUBJECT"],
            to_row,
            to_json,
            when_empty: "nothing has been done",
        };
        list.print(self.connection.client()?.list_audit(request), self.connection.json, output)
            .await
    }
}

fn to_row(AuditEntry { at, by, action, application, subject }: &AuditEntry) -> [String; 5] {
    [&clock_time(*at), by, action, application, subject]
        .map(|it| non_empty(it).unwrap_or("-").into())
}

fn to_json(entry: &AuditEntry) -> Value {
    json!({
        "at": rfc3339(entry.at),
        "by": non_empty(&entry.by),
        "action": entry.action,
        "application": non_empty(&entry.application),
        "subject": non_empty(&entry.subject),
    })
}
