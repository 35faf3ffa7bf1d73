//! `fermata deploy` and `fermata undeploy`.

use anyhow::Result;
use fermata_client::v1;
use fermata_language::Limits;

use super::apps;
use crate::application::{ApplicationPath, Unset};
use crate::connection::Connection;
use crate::output::Output;

#[derive(clap::Args)]
pub(crate) struct Deploy {
    #[command(flatten)]
    application: ApplicationPath,

    #[command(flatten)]
    unset: Unset,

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
        let request = self.unset.request(self.application.read(&Limits::default())?);
        // The local check gives better diagnostics, with paths and colour. But the node decides,
        // since an override from an earlier deployment may replace an invalid default.
        let checked = self.application.compile(&Limits::default());
        let deployment = match (self.connection.client()?.deploy_with(request).await, checked) {
            (Ok(deployment), _) => deployment,
            (Err(refusal), Err(_)) if refusal.code() == Some("Conflict") => {
                return Err(refusal.into());
            }
            (Err(_), Err(mistakes)) => return Err(mistakes),
            (Err(refusal), Ok(_)) => return Err(refusal.into()),
        };
        let application = deployment.application.clone().unwrap_or_default();
        if self.connection.json {
            let mut object = apps::to_json(&application);
            object["changed"] = deployment.changed.into();
            object["changed_settings"] = deployment.changed_settings.into();
            object["unused_overrides"] = deployment.unused_overrides.into();
            return output.json(&object);
        }
        output.line(&describe(&application, deployment.changed))?;
        notes_on_settings(&deployment).try_for_each(|note| output.line(&format!("  {note}")))
    }
}

/// The settings that have changed, and the overrides that go on.
pub(super) fn notes_on_settings(deployment: &v1::DeployResponse) -> impl Iterator<Item = String> {
    let settings = deployment.application.iter().flat_map(|application| {
        application.settings.iter().filter_map(|(name, value)| {
            if deployment.changed_settings.contains(name) {
                return Some(format!("{name} is now {value}"));
            }
            application
                .overridden
                .contains(name)
                .then(|| format!("{name} is overridden as {value}"))
        })
    });
    let unused = deployment.unused_overrides.iter().map(|name| {
        format!("{name} is no setting of this version; its override is kept until --unset {name}")
    });
    settings.chain(unused)
}

fn describe(application: &v1::Application, changed: bool) -> String {
    let v1::Application { name, version, .. } = application;
    if changed {
        format!("deployed {name} as version {version}")
    } else {
        format!("{name} is unchanged at version {version}")
    }
}
