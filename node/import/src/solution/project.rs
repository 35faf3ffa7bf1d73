//! Visual Studio's `.sln` and `.btproj`.

use std::path::{Path, PathBuf};

use super::{bytes, find_path, folder_of, has_extension, stem, text};
use crate::xml::Element;

pub(super) struct Project {
    pub(super) path: PathBuf,
    pub(super) assembly: String,
    /// The application that it is deployed to, if it says.
    pub(super) application: Option<String>,
    /// Its files, with their .NET names.
    pub(super) items: Vec<(PathBuf, String)>,
    /// All that it lists, with a name or not.
    pub(super) listed: Vec<PathBuf>,
    /// What it lists and is not there.
    pub(super) missing: Vec<PathBuf>,
    pub(super) references: Vec<PathBuf>,
    pub(super) flaw: Option<String>,
}

fn references_in(solution: &Path) -> Vec<String> {
    let text = text(solution).unwrap_or_default();
    let lines = text.split(['\r', '\n']).filter(|line| line.starts_with("Project("));
    lines.filter_map(|line| Some(line.split('"').nth(5)?.into())).collect()
}

/// The projects of a solution file, in any language.
pub(super) fn listed_in(solution: &Path) -> Vec<PathBuf> {
    references_in(solution).iter().filter_map(|it| find_path(folder_of(solution), it)).collect()
}

pub(super) fn missing_from(solution: &Path) -> Vec<PathBuf> {
    let mut missing = missing(solution, references_in(solution).iter().map(|it| &**it));
    missing.retain(|it| has_extension(it, "btproj"));
    missing
}

fn missing<'a>(from: &Path, references: impl Iterator<Item = &'a str>) -> Vec<PathBuf> {
    let lost = references.filter(|it| find_path(folder_of(from), it).is_none());
    lost.map(|it| folder_of(from).join(it.replace('\\', "/"))).collect()
}

impl Project {
    /// Before BizTalk 2009, a project had as attributes what it later has as elements.
    pub(super) fn read(path: &Path) -> Self {
        let parse = |path: &Path| Element::parse(bytes(path).map_err(|it| it.detail)?);
        let (root, user) = (parse(path), parse(&path.with_added_extension("user")));
        let flaw = root.as_ref().err().cloned();
        let (root, user) = (root.unwrap_or_default(), user.unwrap_or_default());
        let elements = [root.descendants(), user.descendants()].concat();
        let setting = |name: &str| {
            let values = elements.iter().flat_map(|it| [it.text_of(name), it.get(name)]);
            values.map(String::from).find(|it| !it.is_empty())
        };
        let default_namespace = setting("RootNamespace").or_else(|| setting("DefaultNamespace"));
        let file = |it: &Element| {
            find_path(folder_of(path), it.attribute("Include").or(it.attribute("RelPath"))?)
        };
        let item = |it: &Element| {
            let own = |element, attribute| {
                [it.text_of(element), it.get(attribute)].into_iter().find(|it| !it.is_empty())
            };
            let name = own("TypeName", "Type")?;
            let namespace = own("Namespace", "Namespace").or(default_namespace.as_deref())?;
            Some((file(it)?, format!("{namespace}.{name}")))
        };
        let references = elements.iter().filter(|it| it.name == "ProjectReference");
        Self {
            path: path.into(),
            assembly: setting("AssemblyName").unwrap_or_else(|| stem(path)),
            application: setting("ApplicationName"),
            items: elements.iter().filter_map(|it| item(it)).collect(),
            listed: elements.iter().filter_map(|it| file(it)).collect(),
            missing: missing(
                path,
                elements
                    .iter()
                    .filter_map(|it| it.attribute("Include").or(it.attribute("RelPath"))),
            ),
            references: references.filter_map(|it| file(it)).collect(),
            flaw,
        }
    }
}
