//! The rows of applications and their versions, and compiling a stored version.

use std::sync::Arc;

use fermata_language::{Application, Source};

use super::{Row, State, Table};
use crate::Version;
use crate::model::content::names_arrival_time;
use crate::model::{records, time};

pub(crate) fn application_row(name: &str) -> Row {
    Row::new(Table::Application).name(name)
}

pub(crate) fn record(state: &State, name: &str) -> records::Application {
    let blank = || records::Application { name: name.into(), ..Default::default() };
    state.rows.get(&application_row(name)).unwrap_or_else(blank)
}

pub(crate) fn version_row(application: &str, number: u32) -> Row {
    Row::new(Table::Version).name(application).number(number.into())
}

/// Compiles a stored version.
pub(crate) fn load(state: &State, application: &str, number: u32) -> Result<Version, String> {
    let stored: records::Version =
        state.rows.get(&version_row(application, number)).ok_or("it is not stored")?;
    // The version passed the limits when it was deployed, and must not fail if they are lower now.
    let limits = fermata_language::Limits {
        application_bytes: usize::MAX,
        nesting: fermata_language::Limits::NESTING_MAX,
        ..state.limits.language.clone()
    };
    let source = Source { files: stored.files, settings: stored.settings };
    let application =
        Application::compile_deployed(&source, &limits).map_err(|errors| errors.to_string())?;
    Ok(Version {
        number,
        reads_arrival_time: names_arrival_time(&source.files),
        deployed_at: time::timestamp(stored.deployed_at),
        application,
        overridden: source.settings.into_keys().collect(),
    })
}

/// Any version that was ever deployed, in the catalog or not.
pub(crate) fn find(state: &State, application: &str, number: u32) -> Result<Arc<Version>, String> {
    if let Some(version) = state.catalog.version(application, number) {
        return Ok(version.clone());
    }
    let (mut retired, key) = (state.retired.borrow_mut(), (application.into(), number));
    let version = match retired.take(&key) {
        Some(version) => version,
        None => Arc::new(load(state, application, number)?),
    };
    retired.insert(key, version.clone(), 1);
    Ok(version)
}

/// Like [`find`], but only for an application that is still deployed.
pub(crate) fn find_deployed(state: &State, application: &str, number: u32) -> Option<Arc<Version>> {
    state.catalog.newest(application).ok()?;
    find(state, application, number).ok()
}
