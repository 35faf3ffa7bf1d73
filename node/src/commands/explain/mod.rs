//! `fermata explain`.

mod mermaid;

use anyhow::Result;
use fermata_connectors::http::receive::openapi;
use fermata_language::{Application, Limits, Line, Subscriber};

use crate::application::ApplicationPath;
use crate::output::{Output, Table};

#[derive(clap::Args)]
pub(crate) struct Explain {
    #[command(flatten)]
    application: ApplicationPath,

    /// Draw the flow as a Mermaid chart
    #[arg(long)]
    mermaid: bool,

    /// Describe its `receive: http` ports in OpenAPI 3.1, as JSON
    #[arg(long, conflicts_with = "mermaid")]
    openapi: bool,
}

impl Explain {
    pub(super) fn execute(self, output: &mut Output) -> Result<()> {
        let (application, _) = self.application.compile(&Limits::default())?;
        if self.openapi {
            return output.json(&openapi(&application));
        }
        if self.mermaid {
            return mermaid::chart(&application).iter().try_for_each(|line| output.line(line));
        }
        output.line(&format!("Application {}", application.name))?;
        output.section("Subscriptions", subscriptions(&application))?;
        for orchestration in application.orchestrations.values() {
            let mut table = Table::indented(2);
            for Line { step, is_end, depth, text, note } in orchestration.outline() {
                let step = step.filter(|_| !is_end);
                let location = step.map(|id| orchestration[id].location.to_string());
                table.row([location.unwrap_or_default(), "  ".repeat(depth) + &text, note.into()]);
            }
            output.section(&format!("Orchestration {}", orchestration.name), table)?;
        }
        output.line("")?;
        output.line("All the persistence points between two waits share one commit.")
    }
}

fn subscriptions(application: &Application) -> Table<3> {
    let mut table = Table::indented(2);
    for interest in application.interests() {
        let subscriber = match interest.subscriber {
            Subscriber::Step(it, step) => format!("{} ({})", it.name, step.location),
            Subscriber::Port(port) => format!("port {}", port.name),
        };
        table.row([subscriber, application.wanted(interest.selector), interest.effect]);
    }
    table
}
