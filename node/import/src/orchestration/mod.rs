//! Orchestrations become steps, under their shapes' names.
//!
//! Invariant: what has no translation leaves a `suspend` in its place, which no handler can catch.
//!
//! These modules follow a recursive grammar, so they may import each other.

mod calls;
mod constructs;
mod control;
mod exceptions;
mod expressions;
mod handlers;
mod logging;
mod model;
mod pipelines;
mod receive;
mod remote;
mod requests;
mod routes;
mod scopes;
mod send;
mod settings;
mod statements;
mod symbols;
mod translator;
mod variables;

use std::path::PathBuf;

pub(crate) use self::model::Catalog;
use self::model::Declared;
use crate::artifact::Kind;
use crate::draft::Draft;
use crate::gap::{Cause, Outcome, gap};
use crate::names::{Names, plain};
use crate::policy::Policy;
use crate::port::Ports;
use crate::solution::{file_name, stem};

/// An application's orchestrations, to which each that they call is added.
struct Services<'a> {
    catalog: &'a Catalog,
    /// Each with its name in the application.
    all: Vec<(Declared, String)>,
    names: Names,
}

impl Services<'_> {
    fn name_of(&mut self, service: &Declared) -> String {
        let known = self
            .all
            .iter()
            .find(|it| it.0.path == service.path && it.0.full_name == service.full_name);
        known.map(|it| it.1.clone()).unwrap_or_else(|| {
            let name = self.names.take(&[&plain(service.shape.name()), &plain(&service.full_name)]);
            self.all.push((service.clone(), name.clone()));
            name
        })
    }
}

/// A copy that lies in a project's folder would do everything a second time.
fn unless_stale(
    declared: Vec<Declared>,
    files: &[&PathBuf],
    catalog: &Catalog,
    draft: &Draft,
) -> Outcome<Vec<Declared>> {
    let is_service = |it: &&Declared| it.shape.kind() == "ServiceDeclaration";
    for own in declared.iter().filter(is_service).filter(|it| draft.solution.is_unlisted(&it.path))
    {
        let listed = files.iter().filter(|it| !draft.solution.is_unlisted(it));
        if let Some(other) = listed
            .flat_map(|it| catalog.in_file(it))
            .flatten()
            .find(|it| it.full_name == own.full_name)
        {
            let detail = format!(
                "no project lists it, and {} has the same orchestration; remove one",
                file_name(&other.path)
            );
            return gap(Cause::Unreadable, detail);
        }
    }
    Ok(declared)
}

pub(crate) fn import(
    draft: &mut Draft,
    files: &[&PathBuf],
    catalog: &Catalog,
    ports: &mut Ports,
    policies: &[Policy],
) {
    let mut services = Services { catalog, all: Vec::new(), names: Names::default() };
    for path in files {
        match catalog.in_file(path).and_then(|it| unless_stale(it, files, catalog, draft)) {
            Ok(declared) => {
                // One that only declares types has no shapes.
                let has_shapes = |it: &&Declared| {
                    it.shape.child("ServiceBody").is_some_and(|it| !it.statements().is_empty())
                };
                declared.iter().filter(has_shapes).for_each(|it| drop(services.name_of(it)));
            }
            Err(gap) => {
                let artifact = draft.record(Kind::Orchestration, path, &plain(&stem(path)));
                draft.artifacts[artifact].leave(&gap, 1);
            }
        }
    }
    let mut done = 0;
    while let Some((service, name)) = services.all.get(done).cloned() {
        translator::translate(&service, &name, &mut services, ports, policies, draft);
        done += 1;
    }
}
