//! An application's files, as they are read from disk and deployed.
//!
//! Invariant: nothing is opened but definitions, and the files inside the application's folder that
//! they refer to. That folder may also hold its inbox, its outbox and a node's data.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use bytes::Bytes;

use super::merge;
use super::report::Report;
use super::yaml::{Loader, Node};
use crate::xslt::{Reference, references};
use crate::{Bundle, Limits};

const ENVIRONMENTS: &str = "environments/";

/// All that [`Application::compile`](crate::Application::compile) depends on.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Source {
    /// By path, relative to the application's folder.
    pub files: BTreeMap<String, Bytes>,
    /// Overrides of `settings`, as given to `--set`.
    pub settings: BTreeMap<String, String>,
    /// The name of the file in `environments` whose settings apply.
    pub environment: Option<String>,
}

#[derive(Debug, thiserror::Error)]
pub enum SourceError {
    #[error("cannot read {}: {cause}", path.display())]
    Unreadable { path: PathBuf, cause: io::Error },
    #[error("{} is not an application: it has no *.yaml or *.yml file, tests aside", .0.display())]
    NoDefinition(PathBuf),
    #[error("{} holds tests; name the application's folder instead", .0.display())]
    Tests(PathBuf),
    #[error("{} is a link that leads out of the application; put a copy there", .0.display())]
    Outside(PathBuf),
    #[error("{} holds a private key, which is never deployed; give the key as a secret, and the certificates in a file of their own, which `openssl pkcs12 -nokeys` makes of a .pfx", .0.display())]
    PrivateKey(PathBuf),
    #[error("{} takes the application past its limit of {limit} bytes", path.display())]
    TooLarge { path: PathBuf, limit: usize },
}

impl Source {
    /// Reads the definitions at the top level of a folder, or a single file that is not of tests,
    /// with its environments, and the schemas, stylesheets, tables, documents and certificates that they name.
    pub fn read(path: &Path, limits: &Limits) -> Result<Self, SourceError> {
        let paths = if path.is_dir() {
            definitions_in(path)?
        } else if Self::is_test_file(path) {
            return Err(SourceError::Tests(path.to_owned()));
        } else {
            vec![path.to_owned()]
        };
        let mut source = Self::default();
        for path in &paths {
            source.add(file_name(path), path, limits)?;
        }
        let folder = Path::new(".").join(paths[0].parent().unwrap_or(path));
        let definition = source.definition(limits, &mut Report::default());
        let keys = ["schema", "header_schema", "trailer_schema"];
        for name in keys.into_iter().flat_map(|key| named_files(&definition, "messages", key)) {
            source.gather(&folder, &name, limits)?;
        }
        let tables = named_files(&definition, "tables", "file");
        let mut documents = Vec::from_iter(
            tables.iter().flat_map(|it| Bundle::path_inside(it)).map(Reference::File),
        );
        for name in named_files(&definition, "maps", "xslt") {
            documents.extend(source.gather(&folder, &name, limits)?.iter().flat_map(references));
        }
        let listed = named_files(&definition, "maps", "documents");
        for path in
            listed.iter().flat_map(|it| Bundle::path_inside(it.trim_end_matches(['/', '\\'])))
        {
            documents.extend([Reference::StartOfPath(format!("{path}/")), Reference::File(path)]);
        }
        for name in documents.into_iter().flat_map(|reference| paths_of(reference, &folder)) {
            source.attach(&folder, &name, limits)?;
        }
        let mut certificates = BTreeSet::new();
        named_certificates(&definition, false, &mut certificates);
        for name in environments_in(&folder) {
            let Some(bytes) = source.attach(&folder, &name, limits)? else { continue };
            let documents = Loader::new(limits, &mut Report::default()).load(&name, &bytes);
            documents
                .iter()
                .flatten()
                .for_each(|it| named_certificates(it, false, &mut certificates));
        }
        for (name, is_certain) in certificates {
            source.attach_certificate(&folder, &name, is_certain, limits)?;
        }
        Ok(source)
    }

    /// Each environment's name, and the path of its file.
    pub fn environments(&self) -> impl Iterator<Item = (&str, &str)> {
        self.files.keys().filter_map(|path| {
            let file = path.strip_prefix(ENVIRONMENTS)?;
            Some((&file[..yaml_stem(file)?.len()], &**path))
        })
    }

    /// Drops the files of the environments that do not apply, so that a cluster stores only its own.
    /// They all stay if none has the name, for the error to list.
    pub fn drop_other_environments(&mut self) {
        let is_own = |name: &str| self.environment.iter().any(|it| it.eq_ignore_ascii_case(name));
        let others = self.environments().filter(|it| !is_own(it.0)).map(|it| it.1.to_owned());
        let others = Vec::from_iter(others);
        if self.environment.is_none() || others.len() < self.environments().count() {
            self.files.retain(|path, _| !others.contains(path));
        }
    }

    /// A file that holds a private key is left behind. That is an error if a port `is_certain` to
    /// need the file.
    fn attach_certificate(
        &mut self,
        folder: &Path,
        name: &str,
        is_certain: bool,
        limits: &Limits,
    ) -> Result<(), SourceError> {
        let Some(bytes) = self.attach(folder, name, limits)? else { return Ok(()) };
        // A key in DER, and a .pfx file, are a sequence that starts with a version.
        let is_binary_key = matches!(
            bytes[..],
            [0x30, _, 2, 1, ..] | [0x30, 0x81, _, 2, 1, ..] | [0x30, 0x82, _, _, 2, 1, ..]
        );
        if !is_binary_key && !encoding_rs::UTF_8.decode(&bytes).0.contains("PRIVATE KEY-----") {
            return Ok(());
        }
        self.files.remove(name);
        if is_certain { Err(SourceError::PrivateKey(folder.join(name))) } else { Ok(()) }
    }

    /// Attaches a file with those that it includes. What is missing or wrong in them is for the
    /// compiler to report, with its place.
    fn gather(
        &mut self,
        folder: &Path,
        name: &str,
        limits: &Limits,
    ) -> Result<Option<Bundle>, SourceError> {
        let mut failure = None;
        let read = |name: &str| {
            self.attach(folder, name, limits).map_err(|error| failure = Some(error)).ok()?
        };
        let bundle = Bundle::gather(&[name], read, |_, _| Ok(()), limits).ok();
        failure.map_or(Ok(bundle), Err)
    }

    fn add(&mut self, name: String, path: &Path, limits: &Limits) -> Result<Bytes, SourceError> {
        let limit = limits.application_bytes;
        let room = limit - self.files.values().map(Bytes::len).sum::<usize>();
        let bytes = read_within(path, room as u64).map_err(unreadable(path))?;
        let bytes = bytes.ok_or_else(|| SourceError::TooLarge { path: path.to_owned(), limit })?;
        Ok(self.files.entry(name).or_insert(bytes.into()).clone())
    }

    /// `None` if there is no such file.
    fn attach(
        &mut self,
        folder: &Path,
        name: &str,
        limits: &Limits,
    ) -> Result<Option<Bytes>, SourceError> {
        if let Some(bytes) = self.files.get(name) {
            return Ok(Some(bytes.clone()));
        }
        let path = name.split('/').try_fold(folder.to_owned(), |path, part| entry(&path, part));
        let Some(path) = path.filter(|path| path.is_file()) else { return Ok(None) };
        let real = |path: &Path| path.canonicalize().map_err(unreadable(path));
        if !real(&path)?.starts_with(real(folder)?) {
            return Err(SourceError::Outside(path));
        }
        self.add(name.into(), &path, limits).map(Some)
    }

    /// Whether it is named like `*.test.yaml`.
    pub fn is_test_file(path: &Path) -> bool {
        yaml_stem(&file_name(path)).is_some_and(|stem| stem.ends_with(".test"))
    }

    pub(super) fn definition(&self, limits: &Limits, report: &mut Report) -> Node {
        let size = self.files.values().map(Bytes::len).sum();
        merge::definition(self.definitions(), size, limits, report)
    }

    /// The files that are merged into the definition.
    pub(super) fn definitions(&self) -> impl Iterator<Item = (&String, &Bytes)> {
        // An application of one file may have any name.
        let has_named = self.files.keys().any(|name| is_definition(name));
        let is_lone = move |name: &str| !has_named && !name.contains('/');
        self.files
            .iter()
            .filter(move |(name, _)| self.files.len() == 1 || is_definition(name) || is_lone(name))
    }
}

/// The paths that the entries of a section give under `key`.
fn named_files(definition: &Node, section: &str, key: &str) -> BTreeSet<String> {
    fn under<'a>(node: &'a Node, key: &'a str) -> impl Iterator<Item = &'a Node> {
        node.entries().filter(move |entry| *entry.name == *key).map(|entry| &entry.value)
    }
    let entries = under(definition, section).flat_map(Node::entries);
    let values = entries.flat_map(|entry| under(&entry.value, key));
    let paths = values.flat_map(|value| [value].into_iter().chain(value.items()));
    paths.filter_map(Node::text).map(ToString::to_string).collect()
}

/// The paths under a `ca` or a `cert` of a `tls`, and any text that ends as a certificate's name
/// does, since a setting may supply one. The former are marked as certain.
fn named_certificates(node: &Node, is_in_tls: bool, found: &mut BTreeSet<(String, bool)>) {
    for entry in node.entries() {
        let Some(text) = entry.value.text() else {
            named_certificates(&entry.value, &*entry.name == "tls", found);
            continue;
        };
        let is_certain = is_in_tls && matches!(&*entry.name, "ca" | "cert");
        let name = text.to_ascii_lowercase();
        if is_certain || [".pem", ".crt", ".cer"].iter().any(|it| name.ends_with(it)) {
            found.extend(Bundle::path_inside(text).map(|path| (path, is_certain)));
        }
    }
}

fn environments_in(folder: &Path) -> Vec<String> {
    let inner = entry(folder, ENVIRONMENTS.trim_end_matches('/'));
    let entries = inner.and_then(|it| fs::read_dir(it).ok()).into_iter().flatten().flatten();
    let names = entries.map(|it| file_name(&it.path())).filter(|it| is_definition(it));
    names.map(|name| format!("{ENVIRONMENTS}{name}")).collect()
}

/// The files of the application in `folder` that a reference may mean.
fn paths_of(reference: Reference, folder: &Path) -> Vec<String> {
    let start = match reference {
        Reference::File(path) => return vec![path],
        Reference::StartOfPath(start) => start,
    };
    let (parent, stem) = start.split_at(start.rfind('/').map_or(0, |at| at + 1));
    let inner =
        parent.split_terminator('/').try_fold(folder.to_owned(), |path, part| entry(&path, part));
    let entries = inner.and_then(|it| fs::read_dir(it).ok()).into_iter().flatten().flatten();
    let fits = |name: &String| {
        let name = name.to_lowercase();
        name.starts_with(&stem.to_lowercase()) && name.ends_with(".xml") && !name.starts_with('.')
    };
    entries
        .map(|it| file_name(&it.path()))
        .filter(fits)
        .map(|name| format!("{parent}{name}"))
        .collect()
}

/// What `name` means in a folder: itself, or else the only entry that differs from it just in letter
/// case, as it would on Windows.
fn entry(folder: &Path, name: &str) -> Option<PathBuf> {
    Some(folder.join(name)).filter(|path| path.exists()).or_else(|| {
        let paths = fs::read_dir(folder).ok()?.flatten().map(|entry| entry.path());
        let mut alike = paths.filter(|path| file_name(path).to_lowercase() == name.to_lowercase());
        alike.next().filter(|_| alike.next().is_none())
    })
}

fn definitions_in(folder: &Path) -> Result<Vec<PathBuf>, SourceError> {
    let mut paths = Vec::new();
    for entry in fs::read_dir(folder).map_err(unreadable(folder))? {
        let path = entry.map_err(unreadable(folder))?.path();
        if is_definition(&file_name(&path)) && path.metadata().map_err(unreadable(&path))?.is_file()
        {
            paths.push(path);
        }
    }
    if paths.is_empty() {
        return Err(SourceError::NoDefinition(folder.to_owned()));
    }
    paths.sort();
    Ok(paths)
}

fn is_definition(name: &str) -> bool {
    yaml_stem(name).is_some_and(|stem| !stem.ends_with(".test"))
}

/// In lower case. `None` unless it is a visible YAML file at the top level.
fn yaml_stem(name: &str) -> Option<String> {
    let name = name.to_ascii_lowercase();
    let stem = name.strip_suffix(".yaml").or_else(|| name.strip_suffix(".yml"));
    // Editors mark their locks and backups with these, or change the extension.
    let hidden = name.starts_with(['.', '#', '~']);
    stem.filter(|_| !hidden && !name.contains('/')).map(str::to_owned)
}

/// `None` if the file holds more than `room` bytes.
fn read_within(path: &Path, room: u64) -> io::Result<Option<Vec<u8>>> {
    let file = fs::File::open(path)?;
    if file.metadata()?.len() > room {
        return Ok(None);
    }
    // A pipe reports no length, and a file can grow.
    let mut bytes = Vec::new();
    file.take(room.saturating_add(1)).read_to_end(&mut bytes)?;
    Ok((bytes.len() as u64 <= room).then_some(bytes))
}

fn file_name(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into_owned()
}

fn unreadable(path: &Path) -> impl FnOnce(io::Error) -> SourceError {
    move |cause| SourceError::Unreadable { path: path.to_owned(), cause }
}
