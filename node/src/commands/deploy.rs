//! `fermata deploy` and `fermata undeploy`.

use anyhow::Result;
use fermata_client::v1;
use fermata_language::Limits;
use serde_json::{Value, json};

use super::apps;
use crate::application::{ApplicationPath, Unset};
use crate::connection::Connection;
use crate::output::{Output, printable};

#[derive(clap::Args)]
pub(crate) struct Deploy {
    #[command(flatten)]
    application: ApplicationPath,

    #[command(flatten)]
    unset: Unset,

    /// Show what would change, and change nothing
    #[arg(long)]
    dry_run: bool,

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
            output.json(&json!({ "name": self.name, "result": "undeployed" }))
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
        let client = self.connection.client()?;
        if self.dry_run {
            return self.show(verdict(client.preview_deployment(request).await, checked)?, output);
        }
        let deploy = async {
            // A node that knows no environments would deploy the defaults. It knows no previews either.
            if request.environment.as_ref().is_some_and(|it| !it.is_empty()) {
                client.preview_deployment(request.clone()).await?;
            }
            client.deploy_with(request).await
        };
        let deployment = verdict(deploy.await, checked)?;
        let application = deployment.application.clone().unwrap_or_default();
        if self.connection.json {
            let mut object = apps::to_json(&application);
            object["changed"] = deployment.changed.into();
            object["changed_settings"] = deployment.changed_settings.into();
            object["unused_overrides"] = deployment.unused_overrides.into();
            object["missing_secrets"] = secrets_to_json(&deployment.missing_secrets);
            return output.json(&object);
        }
        output.line(&describe(&application, deployment.changed))?;
        notes_on_settings(&deployment).try_for_each(|note| output.line(&format!("  {note}")))
    }

    fn show(&self, preview: v1::PreviewDeploymentResponse, output: &mut Output) -> Result<()> {
        let v1::PreviewDeploymentResponse {
            name,
            version,
            changed,
            changes,
            unused_overrides,
            missing_secrets,
        } = preview;
        if self.connection.json {
            return output.json(&json!({
                "name": name,
                "version": version,
                "changed": changed,
                "changes": changes,
                "unused_overrides": unused_overrides,
                "missing_secrets": secrets_to_json(&missing_secrets),
            }));
        }
        output.line(&match changed {
            true => format!("would deploy {name} as version {version}"),
            false => format!("{name} would stay at version {version}"),
        })?;
        let mut notes = changes.into_iter().chain(warnings(&unused_overrides, &missing_secrets));
        notes.try_for_each(|note| output.line(&format!("  {}", printable(&note))))
    }
}

/// The node's `answer`, with the local check's errors in the place of its own.
fn verdict<T, U>(answer: Result<T, fermata_client::Error>, checked: Result<U>) -> Result<T> {
    match (answer, checked) {
        (Ok(answer), _) => Ok(answer),
        (Err(refusal), Err(mistakes)) if refusal.code() != Some("Conflict") => Err(mistakes),
        (Err(refusal), _) => Err(refusal.into()),
    }
}

fn secrets_to_json(missing: &[v1::MissingSecret]) -> Value {
    missing.iter().map(|it| json!({ "name": it.name, "nodes": it.nodes })).collect()
}

fn warnings(unused: &[String], missing: &[v1::MissingSecret]) -> impl Iterator<Item = String> {
    let unused = unused.iter().map(|name| {
        format!("{name} is no setting of this version; its override is kept until --unset {name}")
    });
    unused.chain(missing.iter().map(|v1::MissingSecret { name, nodes }| {
        format!(
            "the secret {name} is missing on {}; set FERMATA_SECRET_{name}, or put a file {name} in --secrets",
            nodes.join(", ")
        )
    }))
}

/// The environment, the settings that have changed, the overrides that go on, and missing secrets.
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
    let environment = deployment.application.iter().filter(|it| !it.environment.is_empty());
    let environment = environment.map(|it| format!("the environment is {}", it.environment));
    environment
        .chain(settings)
        .chain(warnings(&deployment.unused_overrides, &deployment.missing_secrets))
}

fn describe(application: &v1::Application, changed: bool) -> String {
    let v1::Application { name, version, .. } = application;
    if changed {
        format!("deployed {name} as version {version}")
    } else {
        format!("{name} is unchanged at version {version}")
    }
}
