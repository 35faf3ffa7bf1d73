//! An application while it is being put together.

mod fields;
mod properties;
mod schemas;
mod settings;
mod types;
mod worker;
mod xml_type;

use std::cell::OnceCell;
use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};
use std::rc::Rc;

use bytes::Bytes;

pub(crate) use self::fields::{Field, child};
pub(crate) use self::types::Layout;
pub(crate) use self::worker::{Extension, WORKER_PORT};
pub(crate) use self::xml_type::XmlType;
use crate::artifact::{Artifact, Kind};
use crate::code::{Classes, Functions};
use crate::gap::{Cause, Gap, Outcome};
use crate::names::{Names, plain};
use crate::solution::Solution;
use crate::yaml::{Mapping, Written, Yaml};

/// What `fermata check` has said of an earlier draft, by the tag of the YAML that it said it of.
pub(crate) type Refusals = BTreeMap<String, String>;

pub(crate) struct ImportedMap {
    pub(crate) name: String,
    pub(crate) sources: Vec<Rc<XmlType>>,
    pub(crate) targets: Vec<Rc<XmlType>>,
    pub(crate) artifact: usize,
    pub(crate) is_of_worker: bool,
}

pub(crate) struct Draft<'a> {
    pub(crate) name: String,
    pub(crate) solution: &'a Solution,
    classes: &'a OnceCell<Classes>,
    refusals: &'a Refusals,
    pub(crate) artifacts: Vec<Artifact>,
    /// All but the YAML of the definition.
    pub(crate) files: BTreeMap<String, Bytes>,
    /// The tags of files that `fermata check` reads.
    pub(crate) file_tags: HashMap<String, String>,
    types: types::Types,
    schemas: schemas::Schemas,
    properties: properties::Properties,
    pub(crate) settings: settings::Settings,
    pub(crate) worker: worker::Worker,
    pub(crate) functions: Functions,
    pub(crate) maps: Mapping,
    pub(crate) map_names: Names,
    pub(crate) imported_maps: HashMap<PathBuf, Outcome<Rc<ImportedMap>>>,
    pub(crate) ports: Mapping,
    pub(crate) policies: Mapping,
    /// Each with the comment that heads its file.
    pub(crate) orchestrations: Vec<(String, String, Yaml)>,
}

impl<'a> Draft<'a> {
    pub(crate) fn new(
        name: &str,
        solution: &'a Solution,
        classes: &'a OnceCell<Classes>,
        refusals: &'a Refusals,
    ) -> Self {
        Self {
            name: name.into(),
            solution,
            classes,
            refusals,
            artifacts: Vec::new(),
            files: BTreeMap::new(),
            file_tags: HashMap::new(),
            types: types::Types::default(),
            schemas: schemas::Schemas::default(),
            properties: properties::Properties::default(),
            settings: settings::Settings::default(),
            worker: worker::Worker::default(),
            functions: Functions::default(),
            maps: Mapping::default(),
            map_names: Names::default(),
            imported_maps: HashMap::new(),
            ports: Mapping::default(),
            policies: Mapping::default(),
            orchestrations: Vec::new(),
        }
    }

    pub(crate) fn classes(&self) -> &'a Classes {
        self.classes.get_or_init(|| Classes::of(self.solution))
    }

    /// Gives its index in `artifacts`.
    pub(crate) fn record(&mut self, kind: Kind, path: &Path, name: &str) -> usize {
        self.artifacts.push(Artifact::new(kind, self.solution.shown(path), name));
        self.artifacts.len() - 1
    }

    /// Fails if what had this tag has been refused.
    pub(crate) fn accepted(&self, tag: &str) -> Outcome<()> {
        self.refusals.get(tag).map_or(Ok(()), |why| Err(Gap::new(Cause::Refused, why)))
    }

    /// A map that a pipeline stands for. Ports that need the same one share it.
    pub(crate) fn helper_map(&mut self, wish: &str, definition: Mapping) -> Outcome<String> {
        let text = |it: &Yaml| Written::of("", &Mapping::of("", it.clone())).text();
        let (definition, wish) = (Yaml::from(definition), plain(wish));
        let mut alike = self.maps.0.iter().filter(|it| it.0.starts_with(&wish));
        if let Some((name, _)) = alike.find(|it| text(&it.1) == text(&definition)) {
            return Ok(name.clone());
        }
        let tag = format!("map {}", text(&definition));
        self.accepted(&tag)?;
        let name = self.map_names.take(&[&wish]);
        self.maps.set(&name, definition.tagged(tag));
        Ok(name)
    }

    /// The files of the definition, by name.
    pub(crate) fn definition(&self, origin: &str) -> Vec<(String, Written)> {
        let head =
            Mapping::of("application", &self.name).with_any("settings", self.settings.defaults());
        let origin = format!(
            "Imported from the BizTalk solution {origin}. REPORT.md says what is left to do."
        );
        let mut files = vec![("app.yaml".to_owned(), Written::of(&origin, &head))];
        let sections = [
            ("messages", self.types_yaml()),
            ("maps", self.maps.clone()),
            ("functions", self.functions.yaml()),
            ("ports", self.ports.clone().and(self.worker.port())),
            ("policies", self.policies.clone()),
        ];
        let mut names = Names::default();
        names.take(&["app"]);
        for (section, entries) in sections {
            let name = names.take(&[section]);
            if !entries.is_empty() {
                files.push((
                    format!("{name}.yaml"),
                    Written::of("", &Mapping::of(section, entries)),
                ));
            }
        }
        for (name, heading, definition) in &self.orchestrations {
            let document = Mapping::of("orchestrations", Mapping::of(name, definition.clone()));
            files.push((format!("{}.yaml", names.take(&[name])), Written::of(heading, &document)));
        }
        files
    }
}
