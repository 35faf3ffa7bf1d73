//! `fermata deploy`.

use anyhow::Result;
use fermata_client::v1;
use fermata_language::Limits;

use super::apps;
use crate::application::ApplicationPath;
use crate::connection::Connection;
use crate::output::Output;

#[derive(clap::Args)]
pub(crate) struct Deploy {
    #[command(flatten)]
    application: ApplicationPath,

    #[command(flatten)]
    connection: Connection,
}

impl Deploy {
    pub(super) async fn execute(self, output: &mut Output) -> Result<()> {
        // The node checks it too, but cannot say where the files are or use colour.
        let (_, source) = self.application.compile(&Limits::default())?;
        let deployment = self.connection.client()?.deploy(source.files, source.settings).await?;
        let application = deployment.application.unwrap_or_default();
        if self.connection.json {
            let mut object = apps::to_json(&application);
            object["changed"] = deployment.changed.into();
            output.json(&object)
        } else {
            output.line(&describe(&application, deployment.changed))
        }
    }
}

fn describe(application: &v1::Application, changed: bool) -> String {
    let v1::Application { name, version, .. } = application;
    if changed {
        format!("deployed {name} as version {version}")
    } else {
        format!("{name} is unchanged at version {version}")
    }
}
