//! `fermata causes`.

use anyhow::Result;
use fermata_client::v1;
use futures::{StreamExt, stream};
use serde_json::{Value, json};

use super::list::{List, gist};
use crate::connection::Connection;
use crate::output::{Output, counted, non_empty, rfc3339};

#[derive(clap::Args)]
pub(crate) struct Causes {
    /// Only those of this application
    #[arg(long, value_name = "NAME")]
    app: Option<String>,

    #[command(flatten)]
    connection: Connection,
}

impl Causes {
    pub(super) async fn execute(self, output: &mut Output) -> Result<()> {
        let causes = self.connection.client()?.list_causes(&self.app.unwrap_or_default()).await?;
        let list = List {
            headings: ["SUSPENDED", "PLACE", "OLDEST", "ITS REASON"],
            to_row,
            to_json,
            when_empty: "nothing is suspended",
        };
        list.print(stream::iter(causes).map(Ok).boxed(), self.connection.json, output).await
    }
}

fn to_row(cause: &v1::Cause) -> [String; 4] {
    let noun = if cause.instances > 0 { "instance" } else { "message" };
    let count = match cause.instances + cause.messages {
        0 => "none: failing".into(),
        count => counted(count as usize, noun),
    };
    [count, cause.place.clone(), cause.oldest.clone(), gist(&cause.reason)]
}

fn to_json(cause: &v1::Cause) -> Value {
    json!({
        "id": cause.id,
        "application": cause.application,
        "code": cause.code,
        "place": cause.place,
        "subject": non_empty(&cause.subject),
        "kind": non_empty(&cause.kind),
        "instances": cause.instances,
        "messages": cause.messages,
        "oldest": non_empty(&cause.oldest),
        "reason": cause.reason,
        "since": rfc3339(cause.since),
    })
}
