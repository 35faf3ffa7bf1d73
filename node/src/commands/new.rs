//! `fermata new`.

use std::fs;
use std::path::PathBuf;

use anyhow::{Context, Result, bail, ensure};
use fermata_connectors::TRANSPORTS;
use fermata_language::{Application, Limits, Source};

use crate::output::Output;

/// Files by their paths, from a folder that is given relative to the crate.
macro_rules! files {
    ($folder:literal: $($path:literal),+) => {
        &[$(($path, include_str!(concat!("../../", $folder, "/", $path)))),+]
    };
}

type Files = &'static [(&'static str, &'static str)];

const PLAIN: Files = files!("starter/plain": "app.yaml", "app.test.yaml", "samples/order.json", "samples/payment.json");
const WITH_WORKER: Files =
    files!("starter/worker": "app.yaml", "app.test.yaml", "samples/order.json");
const PYTHON: Files = files!("starter/worker": "worker.py");
const DOTNET: Files = files!("starter/worker": "Worker.csproj", "Program.cs");
pub(super) const DOTNET_SDK: Files = files!("../client/dotnet/Fermata.Client":
    "Backoff.cs", "Body.cs", "ClientOptions.cs", "Connection.cs", "FermataClient.cs",
    "FermataException.cs", "Publication.cs", "TaskFailedException.cs", "Worker.cs", "WorkerTask.cs"
);

#[derive(clap::Args)]
pub(crate) struct New {
    /// A new or empty folder
    folder: PathBuf,

    /// The application's name [default: the folder's]
    #[arg(long)]
    name: Option<String>,

    /// Write a worker's project in this language, with an application that asks it
    #[arg(long, value_name = "LANGUAGE")]
    worker: Option<Language>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Language {
    Dotnet,
    Python,
}

impl New {
    pub(super) fn execute(self, output: &mut Output) -> Result<()> {
        let (folder, shown) = (std::path::absolute(&self.folder)?, self.folder.to_string_lossy());
        let own = || folder.file_name().unwrap_or_default().to_string_lossy().into_owned();
        let name = self.name.unwrap_or_else(own);
        let spelling = spelling(&name)?;
        let is_visible = |it: fs::DirEntry| !it.file_name().as_encoded_bytes().starts_with(b".");
        let is_used = fs::read_dir(&folder).is_ok_and(|entries| entries.flatten().any(is_visible));
        ensure!(!is_used, "{shown} is not empty; name a new folder");

        let parts = match self.worker {
            None => vec![("", PLAIN)],
            Some(Language::Dotnet) => {
                vec![("", WITH_WORKER), ("", DOTNET), ("Fermata", DOTNET_SDK)]
            }
            Some(Language::Python) => vec![("", WITH_WORKER), ("", PYTHON)],
        };
        for (subfolder, files) in parts {
            for (path, text) in files {
                let path = folder.join(subfolder).join(path);
                let text = text.replace("\"starter\"", &format!("\"{name}\""));
                fs::create_dir_all(path.parent().unwrap_or(&folder))
                    .and_then(|()| fs::write(&path, named(&text, &spelling)))
                    .with_context(|| format!("cannot write to {shown}"))?;
            }
        }
        let path = shlex::try_quote(&shown)?;
        output.line(&format!("created {name} in {shown}; try:"))?;
        output.line(&format!("  fermata test {path}"))?;
        let worker = match self.worker {
            None => return output.line(&format!("  fermata run {path} {path}/samples --watch")),
            Some(Language::Dotnet) => format!("dotnet run --project {path}"),
            Some(Language::Python) => format!("python3 {path}/worker.py"),
        };
        output.line(&format!("  fermata run {path} --watch &"))?;
        output.line(&format!("  {worker} &"))?;
        output.line(&format!("  fermata publish {name}/orders {path}/samples/order.json"))
    }
}

fn named(text: &str, spelling: &str) -> String {
    text.replace("application: starter", &format!("application: {spelling}"))
}

/// The name as YAML must have it.
fn spelling(name: &str) -> Result<String> {
    let limits = Limits::default();
    // Some names, such as `null`, need quotes.
    for spelling in [name.to_owned(), serde_json::to_string(name)?] {
        let files = [("app.yaml".into(), named(PLAIN[0].1, &spelling).into())].into();
        let compiled =
            Application::compile(&Source { files, ..Source::default() }, TRANSPORTS, &limits);
        if compiled.is_ok_and(|(application, _)| *application.name == *name) {
            return Ok(spelling);
        }
    }
    bail!("{name:?} cannot name an application; give --name one of letters, digits, - and _")
}
