//! An application named on the command line, read and checked on this machine.

use std::path::{Path, PathBuf};

use anyhow::Result;
use clap::builder::NonEmptyStringValueParser;
use fermata_client::v1::DeployRequest;
use fermata_connectors::TRANSPORTS;
use fermata_language::{Application, Limits, Source};

use crate::output::report;

#[derive(clap::Args)]
pub(crate) struct ApplicationPath {
    /// The application's folder, or its one file
    #[arg(value_name = "APP")]
    path: PathBuf,

    /// Take its settings from environments/NAME.yaml
    #[arg(long = "env", value_name = "NAME", value_parser = NonEmptyStringValueParser::new())]
    environment: Option<String>,

    /// Override one of its settings, or with a.b a key in one; may be repeated
    #[arg(long = "set", value_name = "NAME=VALUE", value_parser = setting)]
    settings: Vec<(String, String)>,
}

#[derive(clap::Args)]
pub(crate) struct Unset {
    /// End an override of an earlier deployment, which otherwise lasts; may be repeated
    #[arg(long = "unset", value_name = "NAME")]
    names: Vec<String>,

    /// End the --env of an earlier deployment, which otherwise lasts
    #[arg(long, conflicts_with = "environment")]
    no_env: bool,
}

impl Unset {
    pub(crate) fn request(&self, source: Source) -> DeployRequest {
        let Source { files, settings, environment } = source;
        let environment = environment.or(self.no_env.then(String::new));
        DeployRequest { files, settings, environment, unset: self.names.clone() }
    }
}

impl ApplicationPath {
    pub(crate) fn read(&self, limits: &Limits) -> Result<Source> {
        let mut source = Source::read(&self.path, limits)?;
        source.settings.extend(self.settings.iter().cloned());
        source.environment.clone_from(&self.environment);
        Ok(source)
    }

    /// Reports any warnings. If there are errors, it fails with all of them as `Diagnostics`.
    pub(crate) fn compile(&self, limits: &Limits) -> Result<(Application, Source)> {
        let source = self.read(limits)?;
        let (application, warnings) = Application::compile(&source, TRANSPORTS, limits)
            .map_err(|diagnostics| diagnostics.under(self.folder()))?;
        if !warnings.is_empty() {
            report::diagnostics(&warnings.under(self.folder()));
        }
        Ok((application, source))
    }

    pub(crate) fn folder(&self) -> &Path {
        self.path.parent().filter(|_| !self.path.is_dir()).unwrap_or(&self.path)
    }
}

pub(crate) fn setting(text: &str) -> Result<(String, String), &'static str> {
    match text.split_once('=') {
        Some((name, value)) if !name.is_empty() => Ok((name.to_owned(), value.to_owned())),
        _ => Err("write NAME=VALUE, such as window=30s"),
    }
}
