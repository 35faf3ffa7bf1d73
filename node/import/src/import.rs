//! An import, from a path to folders.

use std::cell::OnceCell;
use std::io;
use std::path::{Path, PathBuf};

use crate::application::{Imported, Importer, Platform};
use crate::bindings::BindingFile;
use crate::orchestration::Catalog;
use crate::output::{self, Files, WriteError};
use crate::solution::{Solution, has_extension};
use crate::{plan, report};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot read {}: {cause}", path.display())]
    Unreadable { path: PathBuf, cause: io::Error },
    #[error("{} is not a folder, a .sln, a .btproj, a .btm, an .odx or an .xsd", .0.display())]
    UnknownKind(PathBuf),
    #[error("{0}")]
    Bindings(String),
    #[error("{} has no schemas, maps, orchestrations, pipelines or bindings of BizTalk's", .0.display())]
    Empty(PathBuf),
    #[error(transparent)]
    Write(#[from] WriteError),
}

/// Writes each application to a folder under `out`, or nothing if one of those has changes.
pub fn import(
    source: &Path,
    bindings: Option<&Path>,
    out: &Path,
    platform: &Platform,
) -> Result<Vec<Imported>, Error> {
    let real = |path: &Path| {
        path.canonicalize().map_err(|cause| Error::Unreadable { path: path.into(), cause })
    };
    let path = real(source)?;
    if path.is_file()
        && !["sln", "btproj", "btm", "odx", "xsd"].iter().any(|it| has_extension(&path, it))
    {
        return Err(Error::UnknownKind(source.into()));
    }
    let solution = Solution::open(&path);
    let chosen = bindings.map(|it| {
        BindingFile::read(&solution, &real(it)?).map_err(|gap| Error::Bindings(gap.detail))
    });
    let plans = plan::plans(&solution, chosen.transpose()?);
    let importer = Importer {
        solution: &solution,
        platform,
        catalog: Catalog::of(&solution),
        classes: OnceCell::new(),
    };
    let mut applications = Vec::from_iter(plans.iter().map(|it| importer.import(it)));
    applications.retain(|it| !it.artifacts.is_empty());
    if applications.is_empty() {
        return Err(Error::Empty(source.into()));
    }
    let summary = report::of_solution(&Vec::from_iter(
        applications.iter().map(|it| (&*it.name, &it.artifacts[..])),
    ));
    let summary = Files::from([("REPORT.md".into(), summary.into())]);
    output::check_files(out, summary.keys().map(|it| &**it).filter(|it| out.join(it).exists()))?;
    applications.iter().try_for_each(|it| output::check_folder(&out.join(&it.name)))?;
    applications.iter().try_for_each(|it| output::write(&out.join(&it.name), &it.files))?;
    output::write(out, &summary)?;
    Ok(applications)
}
