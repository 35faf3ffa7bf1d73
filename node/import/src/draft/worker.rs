//! The .NET worker, which runs the code that has no translation.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use super::Draft;
use crate::code::Class;
use crate::gap::Outcome;
use crate::names::{Names, dotted};
use crate::solution::{self, stem};
use crate::yaml::{Mapping, Yaml};

pub(crate) const WORKER_PORT: &str = "dotnet";

/// An object whose methods a stylesheet calls.
pub(crate) struct Extension {
    pub(crate) namespace: String,
    pub(crate) class: String,
}

#[derive(Clone, Default)]
pub(crate) struct Worker {
    /// By their paths in its folder.
    files: BTreeMap<String, String>,
    maps: Vec<String>,
    sources: BTreeSet<PathBuf>,
    /// The type of its answers, if an orchestration calls it.
    pub(crate) reply: Option<String>,
}

impl Worker {
    fn is_needed(&self) -> bool {
        !self.maps.is_empty() || self.reply.is_some()
    }

    pub(crate) fn add_file(&mut self, path: String, text: String) {
        self.files.insert(path, text);
    }

    pub(crate) fn add_map(&mut self, name: &str, stylesheet: String, extensions: &[Extension]) {
        self.files.insert(format!("Maps/{name}.xsl"), stylesheet);
        let quoted = |text: &str| serde_json::Value::from(text).to_string();
        let each =
            |it: &Extension| format!("({}, new global::{}())", quoted(&it.namespace), it.class);
        let extensions = Vec::from_iter(extensions.iter().map(each)).join(", ");
        self.maps.push(format!("        {} => [{extensions}],\n", quoted(name)));
    }

    pub(super) fn port(&self) -> Mapping {
        let port = Mapping::of("send", "worker")
            .with_any("reply", self.reply.as_ref())
            .with("timeout", "5m");
        let port = Yaml::from(port).commented("Start its worker with: dotnet run --project worker");
        Mapping::default().with_any(WORKER_PORT, self.is_needed().then_some(port))
    }
}

macro_rules! template {
    ($path:literal) => {
        ($path, include_str!(concat!("../../worker/", $path)))
    };
}

impl Draft<'_> {
    /// Has the worker compile a class of the solution's.
    pub(crate) fn compile_in_worker(&mut self, class: &Class) -> Outcome<()> {
        self.classes().sources(class).map(|sources| self.worker.sources.extend(sources))
    }

    /// `sdk` is the source of the SDK for .NET.
    pub(crate) fn write_worker(&mut self, sdk: &[(&str, &str)]) {
        if !self.worker.is_needed() {
            return;
        }
        let (mut files, mut names) = (self.worker.files.clone(), Names::default());
        for path in &self.worker.sources {
            let text =
                format!("#nullable disable warnings\n{}", solution::text(path).unwrap_or_default());
            files.insert(format!("Code/{}.cs", names.take(&[&dotted(&stem(path))])), text);
        }
        let has_basic = files.keys().any(|it| it.ends_with(".vb"));
        let is_old = |text: &String| {
            ["EventLog", "ConfigurationManager", "log4net"].iter().any(|it| text.contains(it))
        };
        let needs_framework = files.values().any(is_old);
        let templates = [
            (true, template!("Worker.csproj")),
            (true, template!("Program.cs")),
            (true, template!("Runtime/Maps.cs")),
            (true, template!("Runtime/Functoids.cs")),
            (true, template!("Runtime/Calls.cs")),
            (true, template!("Runtime/Messages.cs")),
            (needs_framework, template!("Runtime/Framework.cs")),
            (true, template!("Extensions.cs")),
            (has_basic, template!("Basic/Basic.vbproj")),
        ];
        for (_, (path, text)) in templates.into_iter().filter(|it| it.0) {
            let text = text.replace("\"imported\"", &format!("\"{}\"", self.name));
            files.insert(
                path.into(),
                text.replace("        // The maps.\n", &self.worker.maps.concat()),
            );
        }
        files
            .extend(sdk.iter().map(|(path, text)| (format!("Fermata/{path}"), (*text).to_owned())));
        self.files
            .extend(files.into_iter().map(|(path, text)| (format!("worker/{path}"), text.into())));
    }
}
