//! Orchestrations become steps, under their shapes' names.
//!
//! Invariant: what has no translation leaves a `suspend` in its place, which no handler can catch.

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
use crate::names::{Names, plain};
use crate::policy::Policy;
use crate::port::Ports;
use crate::solution::stem;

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

pub(crate) fn import(
    draft: &mut Draft,
    files: &[&PathBuf],
    catalog: &Catalog,
    ports: &mut Ports,
    policies: &[Policy],
) {
    let mut services = Services { catalog, all: Vec::new(), names: Names::default() };
    for path in files {
        match catalog.in_file(path) {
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
