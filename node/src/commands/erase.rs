//! `fermata erase`.

use std::process::ExitCode;

use anyhow::Result;
use fermata_client::v1::EraseRequest;
use serde_json::json;

use super::exit_status;
use crate::connection::Connection;
use crate::output::{Output, counted, printable, report};

#[derive(clap::Args)]
pub(crate) struct Erase {
    /// A value as `fermata track` finds it, in its exact letter case, or a whole id
    #[arg(allow_negative_numbers = true)]
    value: String,

    /// Only in this application
    #[arg(long, value_name = "NAME")]
    app: Option<String>,

    /// Count what would go, and change nothing
    #[arg(long)]
    dry_run: bool,

    #[command(flatten)]
    connection: Connection,
}

impl Erase {
    pub(super) async fn execute(self, output: &mut Output) -> Result<ExitCode> {
        let Self { value, app, dry_run, connection } = self;
        let request = EraseRequest { value, application: app.unwrap_or_default(), dry_run };
        let erased = connection.client()?.erase(request).await?;
        if connection.json {
            output.json(&json!({
                "messages": erased.messages,
                "instances": erased.instances,
                "containers": erased.containers,
                "left": erased.left,
            }))?;
        } else if erased.messages + erased.instances == 0 {
            output.line(match erased.left.is_empty() {
                true => "nothing is tracked under that value, in that letter case",
                false => "nothing is erased while some of the work is in hand; let it finish, or terminate it",
            })?;
        } else {
            let mut line = format!(
                "{} the trails of {} and {}",
                if dry_run { "would erase" } else { "erased" },
                counted(erased.messages as usize, "message"),
                counted(erased.instances as usize, "instance"),
            );
            if erased.containers > 0 {
                line += &format!(
                    ", and the bytes of {} that held them",
                    counted(erased.containers as usize, "file")
                );
            }
            output.line(&line)?;
        }
        erased.left.iter().for_each(|it| report::remark(&printable(&format!("not erased: {it}"))));
        Ok(exit_status(erased.left.len()))
    }
}
