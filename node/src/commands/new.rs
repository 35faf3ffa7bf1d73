//! `fermata new`.

use std::fs;
use std::path::PathBuf;

use anyhow::{Context, Result, bail, ensure};
use fermata_connectors::TRANSPORTS;
use fermata_language::{Application, Limits, Source};

use crate::output::Output;

const DEFINITION: &str = include_str!("../../starter/app.yaml");
const OTHERS: [(&str, &str); 3] = [
    ("app.test.yaml", include_str!("../../starter/app.test.yaml")),
    ("samples/order.json", include_str!("../../starter/samples/order.json")),
    ("samples/payment.json", include_str!("../../starter/samples/payment.json")),
];

#[derive(clap::Args)]
pub(crate) struct New {
    /// A new or empty folder
    folder: PathBuf,

    /// The application's name [default: the folder's]
    #[arg(long)]
    name: Option<String>,
}

impl New {
    pub(super) fn execute(self, output: &mut Output) -> Result<()> {
        let (folder, shown) = (std::path::absolute(&self.folder)?, self.folder.to_string_lossy());
        let own = || folder.file_name().unwrap_or_default().to_string_lossy().into_owned();
        let name = self.name.unwrap_or_else(own);
        let definition = definition(&name)?;
        let is_visible = |it: fs::DirEntry| !it.file_name().as_encoded_bytes().starts_with(b".");
        let is_used = fs::read_dir(&folder).is_ok_and(|entries| entries.flatten().any(is_visible));
        ensure!(!is_used, "{shown} is not empty; name a new folder");

        let cannot = || format!("cannot write to {shown}");
        fs::create_dir_all(folder.join("samples")).with_context(cannot)?;
        for (path, text) in [("app.yaml", &*definition)].into_iter().chain(OTHERS) {
            fs::write(folder.join(path), text).with_context(cannot)?;
        }
        let path = shlex::try_quote(&shown)?;
        output.line(&format!("created {name} in {shown}; try:"))?;
        output.line(&format!("  fermata test {path}"))?;
        output.line(&format!("  fermata run {path} {path}/samples --watch"))
    }
}

fn definition(name: &str) -> Result<String> {
    let limits = Limits::default();
    // Some names, such as `null`, need quotes.
    for spelling in [name.to_owned(), serde_json::to_string(name)?] {
        let text = DEFINITION.replace("application: starter", &format!("application: {spelling}"));
        let files = [("app.yaml".into(), text.clone().into())].into();
        let compiled =
            Application::compile(&Source { files, ..Source::default() }, TRANSPORTS, &limits);
        if compiled.is_ok_and(|(application, _)| *application.name == *name) {
            return Ok(text);
        }
    }
    bail!("{name:?} cannot name an application; give --name one of letters, digits, - and _")
}
