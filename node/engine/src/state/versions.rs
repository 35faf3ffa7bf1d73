//! The rows of applications and their versions, and compiling a stored version.

use std::sync::Arc;

use fermata_language::{Application, Source};

use super::{Row, State, Table};
use crate::Version;
use crate::model::records;

/// A version, or why it does not compile.
pub(crate) type Compiled = Result<Arc<Version>, String>;

impl From<records::Version> for Source {
    fn from(records::Version { files, settings, environment, .. }: records::Version) -> Self {
        Self { files, settings, environment }
    }
}

fn application_row(name: &str) -> Row {
    Row::new(Table::Application).name(name)
}

pub(crate) fn applications(state: &State) -> impl Iterator<Item = records::Application> + use<> {
    state.rows.all(&Row::new(Table::Application)).into_iter().map(|(_, it)| it)
}

pub(crate) fn get(state: &State, name: &str) -> Option<records::Application> {
    state.rows.get(&application_row(name))
}

/// An application's record, which is blank if it has never been deployed.
pub(crate) fn record(state: &State, name: &str) -> records::Application {
    let blank = || records::Application { name: name.into(), ..Default::default() };
    get(state, name).unwrap_or_else(blank)
}

pub(crate) fn put(state: &mut State, application: &records::Application) {
    state.rows.put(application_row(&application.name), application);
}

pub(crate) fn version_row(application: &str, number: u32) -> Row {
    Row::new(Table::Version).name(application).number(number.into())
}

/// The files and the settings of a stored version.
pub(crate) fn source(state: &State, application: &str, number: u32) -> Option<Source> {
    let stored: records::Version = state.rows.get(&version_row(application, number))?;
    Some(stored.into())
}

/// Compiles a stored version.
pub(crate) fn load(state: &State, application: &str, number: u32) -> Compiled {
    compile(state, number, stored(state, application, number)?)
}

fn stored(state: &State, application: &str, number: u32) -> Result<records::Version, String> {
    state.rows.get(&version_row(application, number)).ok_or_else(|| "it is not stored".into())
}

fn compile(state: &State, number: u32, stored: records::Version) -> Compiled {
    let (deployed_at, source) = (stored.deployed_at, stored.into());
    let compiled = Application::compile_deployed(&source, state.transports, &state.limits.language);
    let application = compiled.map_err(|errors| errors.to_string())?;
    Ok(Arc::new(Version::new(number, deployed_at, &source, application)))
}

/// Any stored version, in the catalog or not. One that is not is compiled once, and the result is
/// cached even if it is an error, since health checks ask for such a version at each poll.
pub(crate) fn find(state: &State, application: &str, number: u32) -> Compiled {
    let upcoming = state.catalog.upcoming(application).filter(|it| it.number == number);
    if let Some(version) = state.catalog.version(application, number).or(upcoming) {
        return Ok(version.clone());
    }
    let (mut retired, key) = (state.retired.borrow_mut(), (application.into(), number));
    if let Some(compiled) = retired.get(&key) {
        return compiled.clone();
    }
    let compiled = compile(state, number, stored(state, application, number)?);
    // The number of a version that has never been active can be withdrawn, and used again.
    if number <= record(state, application).newest {
        retired.insert(key, compiled.clone(), 1);
    }
    compiled
}

/// Like [`find`], but only for an application that is still deployed.
pub(crate) fn find_deployed(state: &State, application: &str, number: u32) -> Option<Arc<Version>> {
    state.catalog.newest(application).ok()?;
    find(state, application, number).ok()
}
