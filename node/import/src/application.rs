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

use crate::names::{dotted, last_part};
use crate::orchestration::{self, Catalog};
use crate::plan::Plan;
use crate::port::{Ports, Unbound};
use crate::solution::{Solution, has_extension, stem};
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
        let (mut refusals, mut drafts) = (Refusals::new(), 0);
        loop {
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
            let mut refused = Refusals::from_iter(errors.iter().filter_map(|it| {
                Some((tag_of(it, &draft, &definition, &refusals)?, it.message.clone()))
            }));
            refused.extend(excess(&source));
            drafts += 1;
            if refused.is_empty() || drafts == DRAFTS_MAX {
                if let Ok((application, _)) = &compiled {
                    samples::add_tests(
                        application,
                        &mut source,
                        self.solution,
                        &plan.group.home,
                        self.platform.passes,
                    );
                }
                let errors =
                    errors.iter().map(|it| format!("{}:{}: {}", it.file, it.line, it.message));
                return self.finish(draft, source, errors.collect());
            }
            drop(draft);
            refusals.extend(refused);
        }
    }

    /// Adds what `fermata check` does not read.
    fn finish(&self, mut draft: Draft, source: Source, errors: Vec<String>) -> Imported {
        draft.write_worker(self.platform.dotnet_sdk);
        let (mut files, name, mut artifacts) = (source.files, draft.name, draft.artifacts);
        files.extend(draft.files);
        let environments = draft.settings.environments();
        files.extend(
            environments.map(|(name, text)| (format!("environments/{name}.yaml"), text.into())),
        );
        let remarks = self.solution.remarks.borrow();
        // A binding file's would be repeated for each of its ports.
        for artifact in artifacts.iter_mut().filter(|it| it.kind != Kind::Port) {
            remarks.get(&artifact.source).into_iter().flatten().for_each(|it| artifact.remark(it));
        }
        artifacts.sort_by(|a, b| (a.kind, &a.source, &a.name).cmp(&(b.kind, &b.source, &b.name)));
        files.insert("REPORT.md".into(), report::of_application(&name, &artifacts, &files).into());
        Imported { name, artifacts, files, errors }
    }

    fn fill(&self, draft: &mut Draft, plan: &Plan) {
        let of_kind = |extension: &'static str| {
            plan.group.files.iter().filter(move |it| has_extension(it, extension))
        };
        for (kind, path, gap) in &plan.group.flaws {
            let artifact = draft.record(*kind, path, &dotted(&stem(path)));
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

/// The largest schemas, without which an application is small enough for a node.
fn excess(source: &Source) -> Refusals {
    let limit = Limits::default().application_bytes;
    let mut total = source.files.values().map(Bytes::len).sum::<usize>();
    let mut schemas = Vec::from_iter(source.files.iter().filter(|it| it.0.starts_with("schemas/")));
    schemas.sort_by_key(|it| it.1.len());
    let mut refused = Refusals::new();
    // The rest is for the comments on what is then left to do.
    let goal = if total > limit { limit - limit / 16 } else { limit };
    while let Some((path, bytes)) = schemas.pop().filter(|_| total > goal) {
        total -= bytes.len();
        let why = format!(
            "with it, the application would be over {} MiB; import fewer projects at a time",
            limit >> 20
        );
        refused.insert(format!("file {path}"), why);
    }
    refused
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
