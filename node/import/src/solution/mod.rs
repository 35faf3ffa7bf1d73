//! The files of a solution, and how they find each other: by a Windows path, or by a .NET name.

mod groups;
mod project;

use std::cell::RefCell;
use std::collections::{BTreeSet, HashMap};
use std::fs;
use std::io::Read;
use std::path::{Component, Path, PathBuf};
use std::rc::Rc;

pub(crate) use self::groups::Group;
use self::project::Project;
use crate::gap::{Cause, Gap, Outcome};
use crate::names::{last_part, without_assembly};
use crate::xml::Element;

/// No file that an import needs comes near this. A larger one is data.
const FILE_BYTES_MAX: u64 = 64 << 20;

/// How far above the source its `.sln` may be.
const LEVELS_UP_MAX: usize = 6;

/// What builds and tools leave behind.
const SKIPPED_FOLDERS: [&str; 4] = ["bin", "obj", "packages", "node_modules"];

pub(crate) struct Solution {
    /// What is to be imported.
    pub(crate) source: PathBuf,
    /// The folder in which references are looked for.
    root: PathBuf,
    files: BTreeSet<PathBuf>,
    projects: Vec<Project>,
    by_type_name: HashMap<String, Vec<PathBuf>>,
    type_names: HashMap<PathBuf, String>,
    parsed: RefCell<HashMap<PathBuf, Outcome<Rc<Element>>>>,
    /// What the report must say of each file's references, by the file's shown path.
    pub(crate) remarks: RefCell<HashMap<String, BTreeSet<String>>>,
}

pub(crate) fn has_extension(path: &Path, extension: &str) -> bool {
    path.extension().is_some_and(|it| it.eq_ignore_ascii_case(extension))
}

pub(crate) fn stem(path: &Path) -> String {
    path.file_stem().unwrap_or_default().to_string_lossy().into()
}

pub(crate) fn file_name(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into()
}

pub(crate) fn folder_of(path: &Path) -> &Path {
    path.parent().unwrap_or(path)
}

/// How many folders two paths have in common.
pub(crate) fn nearness(one: &Path, other: &Path) -> usize {
    one.components().zip(other.components()).take_while(|(a, b)| a == b).count()
}

/// The first of those that are nearest to `from`.
pub(crate) fn nearest<T>(
    all: impl IntoIterator<Item = T>,
    from: &Path,
    path: fn(&T) -> &Path,
) -> Option<T> {
    let distance = |it: &T| (usize::MAX - nearness(path(it), from), path(it).components().count());
    all.into_iter().min_by_key(distance)
}

fn entries(folder: &Path) -> BTreeSet<PathBuf> {
    fs::read_dir(folder).into_iter().flatten().flatten().map(|it| it.path()).collect()
}

fn files_under(folder: &Path) -> impl Iterator<Item = PathBuf> {
    let is_wanted = |entry: &walkdir::DirEntry| {
        let name = entry.file_name().to_string_lossy().to_lowercase();
        let is_imported =
            || entry.file_type().is_dir() && entry.path().join(crate::output::MANIFEST).exists();
        entry.depth() == 0
            || !(name.starts_with('.') || SKIPPED_FOLDERS.contains(&&*name) || is_imported())
    };
    let all = walkdir::WalkDir::new(folder).into_iter().filter_entry(is_wanted).flatten();
    all.filter(|it| it.file_type().is_file()).map(walkdir::DirEntry::into_path)
}

/// The file at a relative path of Windows, whose letter case may be wrong.
pub(crate) fn find_path(folder: &Path, relative: &str) -> Option<PathBuf> {
    let relative = percent_encoding::percent_decode_str(relative).decode_utf8_lossy();
    let mut path = folder.to_owned();
    for part in Path::new(&relative.replace('\\', "/")).components() {
        match part {
            Component::ParentDir => _ = path.pop(),
            Component::Normal(name) if path.join(name).exists() => path.push(name),
            Component::Normal(name) => {
                let name = name.to_string_lossy().to_lowercase();
                path =
                    entries(&path).into_iter().find(|it| file_name(it).to_lowercase() == name)?;
            }
            Component::CurDir => {}
            Component::RootDir | Component::Prefix(_) => return None,
        }
    }
    path.is_file().then_some(path)
}

pub(crate) fn bytes(path: &Path) -> Outcome<Vec<u8>> {
    let bytes = match fs::metadata(path) {
        Ok(it) if it.len() > FILE_BYTES_MAX => Err("it is larger than 64 MiB".into()),
        _ => fs::read(path).map_err(|error| error.to_string()),
    };
    bytes.map_err(|why| unreadable(path, &why))
}

/// A file that is not XML, in UTF-8 or with a byte order mark.
pub(crate) fn text(path: &Path) -> Outcome<String> {
    Ok(encoding_rs::UTF_8.decode(&bytes(path)?).0.into())
}

pub(crate) fn unreadable(path: &Path, why: &str) -> Gap {
    Gap::new(Cause::Unreadable, format!("{} cannot be read: {why}", file_name(path)))
}

impl Solution {
    /// `source` is an absolute path.
    pub(crate) fn open(source: &Path) -> Self {
        let folder = if source.is_dir() { source } else { folder_of(source) };
        let mut files = BTreeSet::from_iter(files_under(folder));
        let holding = |extension: &str| {
            let has_one = |it: &&Path| entries(it).iter().any(|it| has_extension(it, extension));
            folder.ancestors().take(LEVELS_UP_MAX).find(has_one)
        };
        let is_whole = source.is_dir() && files.iter().any(|it| has_extension(it, "sln"));
        let root = if is_whole { None } else { holding("sln").or(holding("btproj")) };
        let root = root.unwrap_or(folder);
        if root != folder {
            files.extend(files_under(root));
        }
        let mut solution = Self {
            source: source.into(),
            root: root.into(),
            files,
            projects: Vec::new(),
            by_type_name: HashMap::new(),
            type_names: HashMap::new(),
            parsed: RefCell::default(),
            remarks: RefCell::default(),
        };
        solution.load_projects();
        solution
    }

    /// With those that they refer to, wherever those are.
    fn load_projects(&mut self) {
        let listed = self.files_of("sln").flat_map(|it| project::listed_in(it));
        let own = self.files_of("btproj").cloned();
        let (mut waiting, mut seen) = (Vec::from_iter(own.chain(listed)), BTreeSet::new());
        while let Some(path) = waiting.pop() {
            if !seen.insert(path.clone()) {
                continue;
            } else if !self.files.contains(&path) {
                self.files.extend(files_under(folder_of(&path)));
            }
            if has_extension(&path, "btproj") {
                let project = Project::read(&path);
                waiting.extend(project.references.iter().cloned());
                self.projects.push(project);
            }
        }
        self.projects.sort_by(|a, b| a.path.cmp(&b.path));
        for (path, name) in self.projects.iter().flat_map(|it| &it.items) {
            self.by_type_name.entry(name.clone()).or_default().push(path.clone());
            self.type_names.insert(path.clone(), name.clone());
        }
    }

    pub(crate) fn files_of(&self, extension: &'static str) -> impl Iterator<Item = &PathBuf> {
        self.files.iter().filter(move |it| has_extension(it, extension))
    }

    /// A file's path as the report gives it.
    pub(crate) fn shown(&self, path: &Path) -> String {
        let base = if self.source.is_dir() { &self.source } else { &self.root };
        let shared = nearness(base, path);
        let up = "../".repeat(base.components().count() - shared);
        format!("{up}{}", PathBuf::from_iter(path.components().skip(shared)).display())
    }

    pub(crate) fn xml(&self, path: &Path) -> Outcome<Rc<Element>> {
        let parse = || Element::parse(bytes(path)?).map_err(|why| unreadable(path, &why));
        self.parsed.borrow_mut().entry(path.into()).or_insert_with(parse).clone()
    }

    /// The .NET name of a schema, a map or a pipeline.
    pub(crate) fn type_name(&self, path: &Path) -> String {
        self.type_names.get(path).cloned().unwrap_or_else(|| stem(path))
    }

    /// What `reference` names from the file `from`. It is a relative path, or a .NET name.
    pub(crate) fn find(
        &self,
        reference: &str,
        extension: &'static str,
        from: &Path,
    ) -> Option<PathBuf> {
        let exact = find_path(folder_of(from), reference)
            .or_else(|| self.find_type(reference, extension, from));
        let found = exact.clone().or_else(|| self.guess(reference, extension, from))?;
        let real = found.canonicalize().ok()?;
        if exact.is_none() && reference.contains(['.', '\\']) || !self.files.contains(&real) {
            let remark =
                format!("For {}, it uses {}.", without_assembly(reference), self.shown(&real));
            self.remarks.borrow_mut().entry(self.shown(from)).or_default().insert(remark);
        }
        Some(found)
    }

    /// A file that has been moved, or that no project lists. Bindings also outlive a pipeline's namespace.
    fn guess(&self, reference: &str, extension: &str, from: &Path) -> Option<PathBuf> {
        let name = reference.rsplit(['\\', '/']).next()?.to_lowercase();
        let is_file = name.ends_with(&format!(".{extension}"));
        let files = self.files.iter().filter(|it| match is_file {
            true => file_name(it).to_lowercase() == name,
            false => {
                has_extension(it, extension)
                    && (!self.type_names.contains_key(*it) || extension == "btp")
                    && stem(it).replace(['.', ' ', '-'], "_").to_lowercase()
                        == last_part(without_assembly(&name))
            }
        });
        nearest(files, from, |it| it).cloned()
    }

    pub(crate) fn find_type(&self, name: &str, extension: &str, from: &Path) -> Option<PathBuf> {
        let files = self.by_type_name.get(without_assembly(name))?.iter();
        nearest(files.filter(|it| has_extension(it, extension)), from, |it| it).cloned()
    }
}

/// The text that a file starts with, whatever it is.
pub(crate) fn head(path: &Path, length: u64) -> String {
    let mut bytes = Vec::new();
    let _ = fs::File::open(path).and_then(|file| file.take(length).read_to_end(&mut bytes));
    encoding_rs::UTF_8.decode(&bytes).0.into()
}
