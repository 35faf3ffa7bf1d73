//! Which files make an application together. BizTalk routes among all that is deployed, so the
//! projects of one solution stay together.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use super::project::{Project, listed_in, missing_from};
use super::{Solution, file_name, folder_of, has_extension, nearest, stem};
use crate::artifact::Kind;
use crate::gap::{Cause, Gap};

const ARTIFACTS: [(&str, Kind); 4] = [
    ("xsd", Kind::Schema),
    ("btm", Kind::Map),
    ("btp", Kind::Pipeline),
    ("odx", Kind::Orchestration),
];

/// A project counts as a schema, since a report has no kind for it.
fn kind_of(path: &Path) -> Option<Kind> {
    let known = ARTIFACTS.iter().find(|it| has_extension(path, it.0));
    known.map(|it| it.1).or(has_extension(path, "btproj").then_some(Kind::Schema))
}

fn lost(paths: &[PathBuf], list: &Path) -> Vec<(Kind, PathBuf, Gap)> {
    let gap = |path: &Path| {
        Gap::new(
            Cause::Missing,
            format!("{} lists {}, which is not there", file_name(list), file_name(path)),
        )
    };
    paths.iter().filter_map(|it| Some((kind_of(it)?, it.clone(), gap(it)))).collect()
}

#[derive(Default)]
pub(crate) struct Group {
    pub(crate) name: String,
    /// The folder that holds it.
    pub(crate) home: PathBuf,
    pub(crate) assemblies: Vec<String>,
    /// Its schemas, maps, pipelines and orchestrations.
    pub(crate) files: BTreeSet<PathBuf>,
    /// Its files that are missing or cannot be read.
    pub(crate) flaws: Vec<(Kind, PathBuf, Gap)>,
}

impl Solution {
    /// Whether the source is one schema, map or orchestration.
    pub(crate) fn is_one_artifact(&self) -> bool {
        self.source.is_file() && ARTIFACTS.iter().any(|it| has_extension(&self.source, it.0))
    }

    /// The folder in which bindings, policies and samples are looked for.
    pub(crate) fn scope(&self) -> &Path {
        if self.source.is_dir() { &self.source } else { &self.root }
    }

    /// Those nearer the top come first.
    pub(crate) fn groups(&self) -> Vec<Group> {
        let solutions = Vec::from_iter(self.files_of("sln").map(|it| (it, listed_in(it))));
        let own = solutions.iter().find(|it| *it.0 == self.source);
        let mut groups = BTreeMap::<PathBuf, Group>::new();
        let artifacts = ARTIFACTS.iter().flat_map(|it| self.files_of(it.0));
        let unreadable = self.projects.iter().filter(|it| it.flaw.is_some()).map(|it| &it.path);
        for file in artifacts.chain(unreadable) {
            let project = self.project_of(file);
            let is_listed = project.is_some_and(|it| it.listed.contains(file));
            let is_wanted = match project {
                _ if *file == self.source => true,
                _ if self.source.is_dir() => file.starts_with(&self.source),
                Some(project) if is_listed || project.flaw.is_some() => {
                    project.path == self.source
                        || own.is_some_and(|it| it.1.contains(&project.path))
                }
                _ => false,
            };
            if !is_wanted || *file != self.source && self.is_of_other_project(file) {
                continue;
            }
            let holders = solutions.iter().filter(|(path, projects)| match project {
                Some(project) => projects.contains(&project.path),
                None => file.starts_with(folder_of(path)) && projects.is_empty(),
            });
            let holder =
                own.or_else(|| nearest(holders, project.map_or(file, |it| &it.path), |it| it.0));
            let (key, name, home) = match (holder, project) {
                (Some((path, _)), _) => (path.as_path(), stem(path), folder_of(path)),
                (None, Some(project)) => self.family_of(project),
                (None, None) => (self.scope(), file_name(self.scope()), self.scope()),
            };
            let is_whole = !self.is_one_artifact() && !has_extension(&self.source, "btproj");
            let flaws = || {
                if holder.is_some() && is_whole {
                    lost(&missing_from(key), key)
                } else {
                    Vec::new()
                }
            };
            let new = || Group { name, home: home.into(), flaws: flaws(), ..Group::default() };
            let group = groups.entry(key.into()).or_insert_with(new);
            match project.and_then(|it| it.flaw.as_ref().filter(|_| it.path == *file)) {
                Some(flaw) => {
                    let detail = format!(
                        "{} cannot be read, so its files have no .NET names: {flaw}",
                        file_name(file)
                    );
                    group.flaws.push((
                        Kind::Schema,
                        file.clone(),
                        Gap::new(Cause::Unreadable, detail),
                    ));
                }
                None => _ = group.files.insert(file.clone()),
            }
            if let Some(project) = project.filter(|it| !group.assemblies.contains(&it.assembly)) {
                group.assemblies.push(project.assembly.clone());
                if !self.is_one_artifact() {
                    group.flaws.extend(lost(&project.missing, &project.path));
                }
                group.name = project.application.clone().unwrap_or(group.name.clone());
            }
        }
        let mut groups = Vec::from_iter(groups.into_values());
        groups.sort_by_key(|it| it.home.components().count());
        groups
    }

    /// Whether a file is in a project's folder, and no part of the project.
    pub(crate) fn is_unlisted(&self, file: &Path) -> bool {
        self.project_of(file)
            .is_some_and(|it| it.flaw.is_none() && !it.listed.iter().any(|it| it == file))
    }

    /// The one that lists it, or else the one in whose folder it is.
    fn project_of(&self, file: &Path) -> Option<&Project> {
        let lists = |it: &&Project| it.path == file || it.listed.iter().any(|it| it == file);
        let holds = |it: &&Project| file.starts_with(folder_of(&it.path));
        let listing = nearest(self.projects.iter().filter(lists), file, |it| &it.path);
        listing.or_else(|| nearest(self.projects.iter().filter(holds), file, |it| &it.path))
    }

    /// A C# project has schemas too, for its data sets and service references.
    fn is_of_other_project(&self, file: &Path) -> bool {
        let holds = |project: &PathBuf| file.starts_with(folder_of(project));
        has_extension(file, "xsd")
            && self.project_of(file).is_none()
            && self.files_of("csproj").chain(self.files_of("vbproj")).any(holds)
    }

    /// With no solution file, projects whose folders are side by side go together.
    fn family_of<'a>(&self, project: &'a Project) -> (&'a Path, String, &'a Path) {
        let parent = |it: &'a Path| folder_of(folder_of(it));
        let is_sibling = |it: &&Project| folder_of(folder_of(&it.path)) == parent(&project.path);
        match self.projects.iter().filter(is_sibling).count() {
            1 => (&project.path, stem(&project.path), folder_of(&project.path)),
            _ => (parent(&project.path), file_name(parent(&project.path)), parent(&project.path)),
        }
    }
}
