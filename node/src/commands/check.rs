//! `fermata check`.

use anyhow::Result;
use fermata_language::Limits;

use crate::application::ApplicationPath;
use crate::output::{Output, counted};

#[derive(clap::Args)]
pub(crate) struct Check {
    #[command(flatten)]
    application: ApplicationPath,
}

impl Check {
    pub(super) fn execute(self, output: &mut Output) -> Result<()> {
        let (application, _) = self.application.compile(&Limits::default())?;
        output.line(&format!(
            "{} is valid: {}, {}, {}",
            application.name,
            counted(application.types.len(), "message type"),
            counted(application.receive_ports.len() + application.send_ports.len(), "port"),
            counted(application.orchestrations.len(), "orchestration"),
        ))
    }
}
