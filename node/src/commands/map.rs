//! `fermata map`.

use std::path::PathBuf;

use anyhow::{Context, Error, Result};
use fermata_language::Limits;

use crate::application::{ApplicationPath, setting};
use crate::input::Input;
use crate::output::{Output, printable, report};

#[derive(clap::Args)]
pub(crate) struct TryMap {
    #[command(flatten)]
    application: ApplicationPath,

    /// One of its maps
    map: String,

    /// The map's sources, in order; - is standard input. One file for an XSLT map of several
    /// sources is taken as already wrapped
    #[arg(value_name = "FILE", required = true)]
    files: Vec<PathBuf>,

    /// Give text to a parameter of the stylesheet; may be repeated
    #[arg(long, value_name = "NAME=VALUE", value_parser = setting)]
    with: Vec<(String, String)>,

    /// The message type of the files, where it cannot be recognised
    #[arg(long = "type", value_name = "TYPE")]
    type_name: Option<String>,
}

impl TryMap {
    pub(super) fn execute(self, output: &mut Output) -> Result<()> {
        let limits = Limits { clock: Some(fermata_server::CLOCK), ..Limits::default() };
        let (application, _) = self.application.compile(&limits)?;
        let read = |input: &Input| {
            let bytes = input.read(limits.message_bytes)?.into();
            application.trial_source(bytes, self.type_name.as_deref(), &limits).map_err(Error::msg)
        };
        let inputs = self.files.iter().map(|path| Input::at(path));
        let sources =
            inputs.map(|it| read(&it).with_context(|| format!("cannot read {}", it.label())));
        let trials =
            application.try_map(&self.map, sources.collect::<Result<_>>()?, &self.with, &limits);
        for (index, trial) in trials.map_err(Error::msg)?.into_iter().enumerate() {
            if index > 0 {
                output.bytes(b"\n")?;
            }
            output.bytes(trial.document.bytes())?;
            if let Some(objection) = trial.objection {
                report::remark(&printable(&format!("a node would refuse this: {objection}")));
            }
        }
        Ok(())
    }
}
