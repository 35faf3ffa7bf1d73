//! `fermata test`.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use fermata_connectors::TRANSPORTS;
use fermata_engine::test_runner::{self, Fixtures, TestFailure};
use fermata_language::transport::Transports;
use fermata_language::{Clock, Limits, Source, Test};

use super::exit_status;
use crate::application::ApplicationPath;
use crate::output::{Output, report};

#[derive(clap::Args)]
pub(crate) struct RunTests {
    #[command(flatten)]
    application: ApplicationPath,

    /// Only the tests whose name holds this text
    #[arg(long, value_name = "TEXT", default_value = "", hide_default_value = true)]
    only: String,
}

struct Files<'a> {
    folder: &'a Path,
    under_test: Source,
}

impl Fixtures for Files<'_> {
    fn application(&self, path: &str) -> Result<Source, String> {
        match path {
            "." => Ok(self.under_test.clone()),
            _ => Source::read(&self.folder.join(path), &Limits::default())
                .map_err(|it| it.to_string()),
        }
    }

    fn transports(&self) -> Transports {
        TRANSPORTS
    }

    fn file(&self, path: &str) -> Result<bytes::Bytes, String> {
        fs::read(self.folder.join(path))
            .map(Into::into)
            .map_err(|error| format!("cannot read {path}: {error}"))
    }

    fn clock(&self) -> Clock {
        fermata_server::CLOCK
    }
}

impl RunTests {
    pub(super) fn execute(self, output: &mut Output) -> Result<ExitCode> {
        let (limits, folder) = (Limits::default(), self.application.folder());
        let files = Files { folder, under_test: self.application.compile(&limits)?.1 };
        let paths = test_files(folder)?;
        ensure!(!paths.is_empty(), "{} has no *.test.yaml", folder.display());
        let (mut passed, mut failed) = (0, 0);
        for path in paths {
            let bytes =
                fs::read(&path).with_context(|| format!("cannot read {}", path.display()))?;
            let name = path.file_name().unwrap_or_default().to_string_lossy();
            let tests = Test::compile(&name, &bytes, &limits).unwrap_or_else(|errors| {
                report::diagnostics(&errors.under(folder));
                failed += 1;
                Vec::new()
            });
            for test in tests.iter().filter(|test| test.name.contains(&self.only)) {
                match run_test(test, &files) {
                    Ok(()) => {
                        passed += 1;
                        output.line(&format!("ok      {}", test.name))?;
                    }
                    Err(reason) => {
                        failed += 1;
                        output.line(&format!("FAILED  {}", test.name))?;
                        reason
                            .lines()
                            .try_for_each(|line| output.line(&format!("        {line}")))?;
                    }
                }
            }
        }
        ensure!(
            passed + failed > 0 || self.only.is_empty(),
            "no test's name holds {:?}",
            self.only
        );
        ensure!(passed + failed > 0, "there is no test to run");
        output.line(&format!("{passed} passed, {failed} failed"))?;
        Ok(exit_status(failed))
    }
}

/// Runs the test twice, to show that the outcome does not depend on what is in memory.
fn run_test(test: &Test, files: &Files<'_>) -> Result<(), String> {
    let describe = |failure: TestFailure| match failure.location {
        Some(at) => {
            format!("{}:{}: {}", files.folder.join(&*at.file).display(), at.line, failure.message)
        }
        None => failure.message,
    };
    test_runner::run(test, files, false).map_err(describe)?;
    test_runner::run(test, files, true).map_err(|failure| {
        format!(
            "{}\nthis is a bug in Fermata: it happens only once instances are reloaded",
            describe(failure)
        )
    })
}

fn test_files(folder: &Path) -> Result<Vec<PathBuf>> {
    let files = crate::input::files_in(&Path::new(".").join(folder))
        .with_context(|| format!("cannot read {}", folder.display()))?;
    Ok(files.into_iter().filter(|path| Source::is_test_file(path)).collect())
}
