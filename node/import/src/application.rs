//! Makes one application, and has it checked.
//!
//! Invariant: it passes `fermata check`. Whatever the checker refuses is left to do in the next draft.

use std::cell::OnceCell;
use std::collections::BTreeMap;
use std::path::Path;

use bytes::Bytes;
use fermata_language::transport::Transports;
use fermata_language::{Application, Diagnostic, Limits, Severity, Source};

use crate::artifact::{Artifact, Kind};
use crate::code::Classes;
use crate::draft::{Draft, Refusals};
use crate::gap::{Cause, Gap};
use crate::names::{dotted, last_part};
use crate::orchestration::{self, Catalog};
use crate::plan::Plan;
use crate::port::{Ports, Unbound};
use crate::solution::{Solution, file_name, has_extension, stem};
use crate::yaml::Written;
use crate::{map, pipeline, policy, report, samples};

/// Each refusal takes a piece out, and may so bring on another. Real chains have two or three.
const DRAFTS_MAX: usize = 12;

/// What an import takes from the program that it is part of.
pub struct Platform<'a> {
    pub transports: Transports,
    /// The files of the SDK for .NET, by name.
    pub dotnet_sdk: &'a [(&'a str, &'a str)],
    /// Whether a file of tests passes, given the application and the files that it publishes.
    pub passes: &'a dyn Fn(&Source, &str) -> bool,
}

pub struct Imported {
    pub name: String,
    pub artifacts: Vec<Artifact>,
    /// By their paths in its folder.
    pub(crate) files: BTreeMap<String, Bytes>,
    /// What `fermata check` still refuses. That is a fault of the importer's.
    pub errors: Vec<String>,
}

pub(crate) struct Importer<'a> {
    pub(crate) solution: &'a Solution,
    pub(crate) platform: &'a Platform<'a>,
    pub(crate) catalog: Catalog,
    pub(crate) classes: OnceCell<Classes>,
}

impl Importer<'_> {
    pub(crate) fn import(&self, plan: &Plan) -> Imported {
        let mut refusals = Refusals::new();
        for drafts in 1.. {
            let mut draft = Draft::new(&plan.name, self.solution, &self.classes, &refusals);
            self.fill(&mut draft, plan);
            let definition = draft.definition(&plan.group.name);
            let mut source = Source { files: draft.files.clone(), ..Source::default() };
            source.files.extend(
                definition.iter().map(|(name, written)| (name.clone(), written.text().into())),
            );
            let compiled =
                Application::compile(&source, self.platform.transports, &Limits::default());
            let diagnostics = compiled.as_ref().err().into_iter().flat_map(|it| it.iter());
            let errors = Vec::from_iter(diagnostics.filter(|it| it.severity == Severity::Error));
            let refused = Refusals::from_iter(errors.iter().filter_map(|it| {
                Some((tag_of(it, &draft, &definition, &refusals)?, it.message.clone()))
            }));
            if !refused.is_empty() && drafts < DRAFTS_MAX {
                drop(draft);
                refusals.extend(refused);
                continue;
            }
            let errors = errors
                .iter()
                .map(|it| format!("{}:{}: {}", it.file, it.line, it.message))
                .collect();
            if let Ok((application, _)) = &compiled {
                samples::add_tests(
                    application,
                    &mut source,
                    self.solution,
                    &plan.group.home,
                    self.platform.passes,
                );
            }
            draft.write_worker(self.platform.dotnet_sdk);
            let mut files = source.files;
            files.extend(std::mem::take(&mut draft.files));
            files.extend(
                draft
                    .settings
                    .environments()
                    .map(|(name, text)| (format!("environments/{name}.yaml"), text.into())),
            );
            draft
                .artifacts
                .sort_by(|a, b| (a.kind, &a.source, &a.name).cmp(&(b.kind, &b.source, &b.name)));
            let mut imported =
                Imported { name: plan.name.clone(), artifacts: draft.artifacts, files, errors };
            imported.files.insert(
                "REPORT.md".into(),
                report::of_application(&imported.name, &imported.artifacts, &imported.files).into(),
            );
            return imported;
        }
        unreachable!("the last draft is returned")
    }

    fn fill(&self, draft: &mut Draft, plan: &Plan) {
        let of_kind = |extension: &'static str| {
            plan.group.files.iter().filter(move |it| has_extension(it, extension))
        };
        for (path, flaw) in &plan.group.flaws {
            let artifact = draft.record(Kind::Schema, path, &dotted(&stem(path)));
            let detail = format!(
                "{} cannot be read, so its files have no .NET names: {flaw}",
                file_name(path)
            );
            draft.artifacts[artifact].leave(&Gap::new(Cause::Unreadable, detail), 1);
        }
        for (path, gap) in &plan.unreadable_bindings {
            let artifact = draft.record(Kind::Port, path, &dotted(&stem(path)));
            draft.artifacts[artifact].leave(gap, 1);
        }
        of_kind("xsd").for_each(|path| draft.import_schema(path));
        of_kind("btm").for_each(|path| drop(map::import(draft, path)));
        let receiving =
            Vec::from_iter(of_kind("btp").filter(|path| pipeline::import(draft, path).is_some()));
        let policies = Vec::from_iter(plan.policies.iter().map(|it| (&*it.0, it.1.clone())));
        let (policies, mut ports) = (policy::import(draft, &policies), Ports::of(&plan.bindings));
        orchestration::import(
            draft,
            &Vec::from_iter(of_kind("odx")),
            &self.catalog,
            &mut ports,
            &policies,
        );
        if plan.bindings.is_empty() {
            receiving.into_iter().for_each(|path| self.try_out(path, &mut ports));
        }
        ports.write(draft);
        draft.note_refused_promotions();
    }

    /// A receive pipeline that no binding uses gets a port, and another for what it makes.
    fn try_out(&self, pipeline: &Path, ports: &mut Ports) {
        let full_name = self.solution.type_name(pipeline);
        let (name, out) = (last_part(&full_name), format!("{}-out", last_part(&full_name)));
        let port = Unbound {
            is_sending: false,
            is_two_way: false,
            adapter: "FILE",
            address: "",
            pipeline: &full_name,
            feeder: None,
        };
        ports.add_unbound(&[name], &port, pipeline);
        ports.add_unbound(
            &[&out],
            &Unbound { is_sending: true, pipeline: "", feeder: Some(name), ..port },
            pipeline,
        );
    }
}

/// The innermost tag at an error's place that has not been refused yet.
fn tag_of(
    error: &Diagnostic,
    draft: &Draft,
    definition: &[(String, Written)],
    refusals: &Refusals,
) -> Option<String> {
    let tags = definition.iter().filter(|it| it.0 == error.file).flat_map(|it| &it.1.tags);
    let tags = tags
        .filter(|it| it.0.contains(&error.line))
        .map(|it| &it.1)
        .chain(draft.file_tags.get(&error.file));
    tags.into_iter().find(|it| !refusals.contains_key(*it)).cloned()
}
