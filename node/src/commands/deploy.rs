//! `fermata deploy` and `fermata undeploy`.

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

#[derive(clap::Args)]
pub(crate) struct Undeploy {
    /// The application's name
    name: String,

    #[command(flatten)]
    connection: Connection,
}

impl Undeploy {
    pub(super) async fn execute(self, output: &mut Output) -> Result<()> {
        self.connection.client()?.undeploy(&self.name).await?;
        if self.connection.json {
            output.json(&serde_json::json!({ "name": self.name, "result": "undeployed" }))
        } else {
            output.line(&format!("undeployed {}", self.name))
        }
    }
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
            output.line(&describe(&application, deployment.changed))?;
            (application.settings.iter())
                .filter(|(name, _)| deployment.changed_settings.contains(name))
                .try_for_each(|(name, value)| output.line(&format!("  {name} is now {value}")))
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
