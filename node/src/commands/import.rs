//! `fermata import`.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use bytes::Bytes;
use fermata_connectors::TRANSPORTS;
use fermata_engine::test_runner::{self, Fixtures};
use fermata_import::{Imported, Platform};
use fermata_language::transport::Transports;
use fermata_language::{Clock, Limits, Source, Test};
use serde_json::json;

use super::exit_status;
use super::new::DOTNET_SDK;
use crate::output::{Output, Table, counted, printable, report};

/// The summary names this many causes.
const CAUSES_SHOWN: usize = 5;

#[derive(clap::Args)]
pub(crate) struct Import {
    /// A folder, a .sln or a .btproj; or one .btm, .odx or .xsd, with what it refers to
    source: PathBuf,

    /// Where each application gets a folder
    #[arg(long, value_name = "FOLDER", default_value = "imported")]
    out: PathBuf,

    /// The binding file to use [default: all that are in the solution]
    #[arg(long, value_name = "FILE")]
    bindings: Option<PathBuf>,

    /// Print a line of JSON for each artifact
    #[arg(long)]
    json: bool,
}

impl Import {
    pub(super) fn execute(self, output: &mut Output) -> Result<ExitCode> {
        let platform = Platform { transports: TRANSPORTS, dotnet_sdk: DOTNET_SDK, passes: &passes };
        let applications =
            fermata_import::import(&self.source, self.bindings.as_deref(), &self.out, &platform)?;
        for application in applications.iter().filter(|_| self.json) {
            for artifact in &application.artifacts {
                output.json(&json!({
                    "source": artifact.source,
                    "kind": artifact.kind.name(),
                    "application": application.name,
                    "name": artifact.name,
                    "result": artifact.standing.name(),
                    "notes": artifact.notes(),
                }))?;
            }
        }
        if !self.json {
            self.summarise(&applications, output)?;
        }
        let errors = applications
            .iter()
            .flat_map(|it| it.errors.iter().map(|error| format!("{}/{error}", it.name)));
        let errors = errors
            .inspect(|it| report::remark(&printable(&format!("this is a bug in Fermata: {it}"))));
        Ok(exit_status(errors.count()))
    }

    fn summarise(&self, applications: &[Imported], output: &mut Output) -> Result<()> {
        let artifacts = applications.iter().flat_map(|it| &it.artifacts);
        let mut table = Table::headed(["", "NATIVE", "WORKER", "MANUAL"]);
        for (kind, counts) in fermata_import::counts(artifacts.clone()) {
            let [native, worker, manual] = counts.map(|it| it.to_string());
            table.row([kind.heading(), &native, &worker, &manual]);
        }
        table.print(output)?;
        for (index, (cause, count)) in
            fermata_import::causes(artifacts).iter().take(CAUSES_SHOWN).enumerate()
        {
            if index == 0 {
                output.line("left to do, by cause:")?;
            }
            output.line(&format!("  {count:>4}  {}", cause.title()))?;
        }
        let out = self.out.to_string_lossy();
        output.line(&format!(
            "wrote {} to {out}; read {out}/REPORT.md, and try:",
            counted(applications.len(), "application")
        ))?;
        let first = self.out.join(&applications[0].name);
        output.line(&format!("  fermata run {}", shlex::try_quote(&first.to_string_lossy())?))
    }
}

/// An application that is not on disk yet, with its samples among its files.
struct InMemory<'a>(&'a Source);

impl Fixtures for InMemory<'_> {
    fn application(&self, _: &str) -> Result<Source, String> {
        Ok(self.0.clone())
    }

    fn transports(&self) -> Transports {
        TRANSPORTS
    }

    fn file(&self, path: &str) -> Result<Bytes, String> {
        self.0.files.get(path).cloned().ok_or_else(|| format!("there is no {path}"))
    }

    fn clock(&self) -> Clock {
        fermata_server::CLOCK
    }
}

fn passes(source: &Source, tests: &str) -> bool {
    let tests = Test::compile("samples.test.yaml", tests.as_bytes(), &Limits::default());
    tests.is_ok_and(|tests| {
        tests.iter().all(|it| test_runner::run(it, &InMemory(source), false).is_ok())
    })
}
