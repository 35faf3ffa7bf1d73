//! `environments/NAME.yaml`: an application's settings for one of the places that it runs in.

use super::report::either;
use super::span::File;
use super::yaml::{Entry, Kind, Loader};
use super::{Compiler, Source};

impl Compiler<'_> {
    /// The settings of the source's environment, in order. A file lists them at its top level, or
    /// under `settings` as a definition does.
    pub(super) fn environment(&mut self, source: &Source) -> Vec<Entry> {
        let Some(name) = &source.environment else { return Vec::new() };
        let files =
            Vec::from_iter(source.environments().filter(|it| it.0.eq_ignore_ascii_case(name)));
        let span = File::new("--env", name).span(0..name.len());
        let [(_, path)] = files[..] else {
            let known = Vec::from_iter(source.environments().map(|(name, _)| name));
            let (message, help) = match (&files[..], &known[..]) {
                ([], []) => (
                    format!("there is no environments/{name}.yaml"),
                    "write its settings there".into(),
                ),
                ([], _) => (
                    format!("there is no environments/{name}.yaml"),
                    format!("expected {}", either(&known)),
                ),
                _ => (format!("several files in environments are named {name}"), "keep one".into()),
            };
            self.report.error(&span, message).help(help);
            return Vec::new();
        };
        let documents = Loader::new(self.limits, &mut self.report).load(path, &source.files[path]);
        let mut entries = Vec::new();
        for document in documents.iter().flatten().filter(|it| !it.is_null()) {
            if matches!(document.kind, Kind::Scalar { .. } | Kind::List(_)) {
                self.report
                    .error(&document.span, "an environment is a mapping of settings")
                    .help("write a line such as `erp: https://erp.example` for each");
            }
            for entry in document.entries() {
                let is_section = entry.value.mapping().is_some() || entry.value.is_null();
                match &*entry.name == "settings"
                    && is_section
                    && !self.setting_names.contains("settings")
                {
                    true => entries.extend(entry.value.entries().cloned()),
                    false => entries.push(entry.clone()),
                }
            }
        }
        entries
    }
}
