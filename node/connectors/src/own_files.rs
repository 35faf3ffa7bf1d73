//! Keeps file ports away from what nodes need for themselves: data folders, keys, certificates,
//! tokens, secrets and configuration.
//!
//! Paths are resolved at each use, since a link can be made or moved at any time. A data folder is
//! known by what it holds, so those of other nodes are safe too.

use std::ffi::OsStr;
use std::fs;
use std::io::{self, ErrorKind};
use std::os::unix::fs::MetadataExt;
use std::path::{Component, Path, PathBuf};

use fermata_language::{Application, Folder, FolderAccess, Template};
use globset::{GlobBuilder, GlobMatcher};

/// In the root of the file ports. Each node of a cluster lists there its own files under that root,
/// since another node may serve a port beside them.
const LISTS: &str = ".fermata-nodes";
/// What the names of work files and folders start with.
pub(crate) const WORK_PREFIX: &str = ".fermata-";
const DATA_ENTRIES: [&str; 4] = ["lock", "node", "cluster", "partitions"];
const DATA: &str = "the node's data folder (--data)";
/// The most links that are followed in one path. Linux gives up at this many too.
const LINKS_MAX: usize = 40;

/// The paths that a node has been configured with.
pub struct NodeFiles {
    /// Its `--files`: the root of the file ports.
    pub root: PathBuf,
    /// Its `--data`, unless it is a gateway.
    pub data: Option<PathBuf>,
    /// Its keys, tokens and the like, each with what an error calls it.
    pub others: Vec<(String, PathBuf)>,
}

/// Where the files of this node, and of those that share its root, are just now.
pub struct OwnFiles {
    root: PathBuf,
    files: Vec<OwnFile>,
}

/// One of a node's files, or a link on the way to one.
pub(crate) struct OwnFile {
    /// Its folder has no link on the way.
    path: PathBuf,
    what: String,
}

impl OwnFile {
    /// Some file systems ignore letter case.
    pub(crate) fn is_named(&self, name: &OsStr) -> bool {
        self.path.file_name().is_some_and(|own| own.eq_ignore_ascii_case(name))
    }

    fn refusal(&self) -> io::Error {
        forbidden(&self.path, &self.what)
    }
}

impl OwnFiles {
    pub fn find(node: &NodeFiles) -> Self {
        let (root, mut files) = (node.root.clone(), of_node(node));
        for list in fs::read_dir(root.join(LISTS)).into_iter().flatten().flatten() {
            let what = format!("a file of another node, as {} says", list.path().display());
            for line in fs::read_to_string(list.path()).unwrap_or_default().lines() {
                files.push(OwnFile { path: root.join(line), what: what.clone() });
            }
        }
        Self { root, files }
    }

    /// Lists this node's files for the others that share its `--files`.
    pub fn announce(node: &NodeFiles, identity: &str, has_peers: bool) -> io::Result<()> {
        let (name, files) = (blake3::hash(identity.as_bytes()).to_hex(), of_node(node));
        let list = node.root.join(LISTS).join(&name[..16]);
        let files = files.iter().filter(|it| it.what != DATA || it.path.is_symlink());
        let shared = files.filter_map(|it| it.path.strip_prefix(&node.root).ok()?.to_str());
        let lines: String = shared.flat_map(|path| [path, "\n"]).collect();
        if lines.is_empty() || !has_peers {
            return if list.exists() { fs::remove_file(list) } else { Ok(()) };
        }
        fs::create_dir_all(node.root.join(LISTS))?;
        if fs::read_to_string(&list).is_ok_and(|it| it == lines) {
            Ok(())
        } else {
            fs::write(list, lines)
        }
    }

    /// Where a port's `folder` really is, unless no port may use that.
    pub(crate) fn resolve_folder(&self, folder: &Path) -> io::Result<PathBuf> {
        let folder = follow_links(&self.root, folder)?;
        for above in folder.ancestors() {
            let is_work =
                |name: &OsStr| name.as_encoded_bytes().starts_with(WORK_PREFIX.as_bytes());
            if !self.root.starts_with(above) && above.file_name().is_some_and(is_work) {
                return Err(forbidden(above, "a work folder of the file ports"));
            }
            // Such as that of --secrets.
            if let Some(own) = self.files.iter().find(|it| it.path == above && it.what != DATA) {
                return Err(own.refusal());
            }
            if is_data_folder(above) && !self.is_beside_data(&folder, above) {
                return Err(forbidden(above, "a node's data folder"));
            }
        }
        Ok(folder)
    }

    /// `--files` may itself be in the data folder, and its ports then keep clear of the data.
    fn is_beside_data(&self, folder: &Path, data: &Path) -> bool {
        let first =
            folder.strip_prefix(data).ok().and_then(|it| Path::new(it.iter().next()?).file_stem());
        self.root.starts_with(data)
            && folder.starts_with(&self.root)
            && first.is_some_and(|it| !DATA_ENTRIES.iter().any(|own| it.eq_ignore_ascii_case(own)))
    }

    /// Those that are directly in a resolved `folder`.
    pub(crate) fn in_folder(&self, folder: &Path) -> Vec<&OwnFile> {
        // One folder has several paths where it is mounted twice, or letter case is ignored.
        let id = |path: &Path| fs::metadata(path).ok().map(|it| (it.dev(), it.ino()));
        let own = id(folder);
        let is_it = |other: &Path| other == folder || (own.is_some() && id(other) == own);
        self.files.iter().filter(|file| file.path.parent().is_some_and(is_it)).collect()
    }

    /// Fails unless a port may write the file at `path`.
    pub(crate) fn expect_writable(&self, path: &Path) -> io::Result<()> {
        let folder = self.resolve_folder(path.parent().unwrap_or(path))?;
        let name = path.file_name().unwrap_or_default();
        let own = self.in_folder(&folder).into_iter().find(|it| it.is_named(name));
        own.map_or(Ok(()), |it| Err(it.refusal()))
    }

    /// Fails if a port of an application that is to be deployed can reach any of them.
    pub fn check(&self, application: &Application) -> Result<(), String> {
        for (port, resources) in application.resources() {
            for Folder { path, access } in &resources.folders {
                let checked = match access {
                    FolderAccess::Take { pattern } => self.check_taking(path, pattern),
                    FolderAccess::Write { name, overwrites } => self
                        .check_writing(path, name.as_ref(), *overwrites)
                        .map_err(|error| format!("{error}; give it a `folder` of its own")),
                };
                checked.map_err(|why| {
                    format!("the port {port} can reach what is not for ports: {why}")
                })?;
            }
        }
        Ok(())
    }

    fn check_taking(&self, folder: &str, pattern: &str) -> Result<(), String> {
        let folder = self.resolve_folder(Path::new(folder));
        let folder = folder.map_err(|error| format!("{error}; give it another `folder`"))?;
        let pattern = matcher(pattern);
        let is_taken =
            |name: &OsStr| !name.as_encoded_bytes().starts_with(b".") && pattern.is_match(name);
        let mut own = self.in_folder(&folder).into_iter();
        let advice = "give it a `folder` of its own, or a narrower `pattern`";
        let taken = own.find(|it| it.path.file_name().is_some_and(is_taken));
        taken.map_or(Ok(()), |file| Err(format!("{}; {advice}", file.refusal())))
    }

    fn check_writing(
        &self,
        folder: &str,
        name: Option<&Template>,
        overwrites: bool,
    ) -> io::Result<()> {
        let mut folder = self.resolve_folder(Path::new(folder))?;
        let Some(name) = name.map(shape) else { return Ok(()) };
        let mut parts = &Vec::from_iter(name.split('/'))[..];
        while let [first, rest @ ..] = parts
            && is_fixed(first)
        {
            if rest.is_empty() {
                return self.expect_writable(&folder.join(first));
            }
            (folder, parts) = (self.resolve_folder(&folder.join(first))?, rest);
        }
        for file in &self.files {
            let Ok(way) = file.path.strip_prefix(&folder) else { continue };
            let is_reached = match file.what == DATA {
                true => parts.len() > way.iter().count(),
                false => parts.len() == way.iter().count() && overwrites,
            };
            if is_reached
                && way.iter().zip(parts).all(|(name, part)| may_be(part, name))
                && way.file_name().is_some()
            {
                return Err(file.refusal());
            }
        }
        Ok(())
    }
}

/// As a port's `pattern` is matched.
pub(crate) fn matcher(pattern: &str) -> GlobMatcher {
    let glob = GlobBuilder::new(pattern).case_insensitive(true).build();
    glob.expect("the compiler has checked it").compile_matcher()
}

fn of_node(node: &NodeFiles) -> Vec<OwnFile> {
    let data = node.data.iter().map(|path| (DATA, path));
    let (current, mut files) = (std::env::current_dir().unwrap_or_default(), Vec::new());
    for (what, path) in data.chain(node.others.iter().map(|(what, path)| (&**what, path))) {
        let mut links = Vec::new();
        let end = resolve(current.clone(), path, &mut links);
        files
            .extend(links.into_iter().chain([end]).map(|path| OwnFile { path, what: what.into() }));
    }
    files
}

/// Where `path` leads from the resolved folder `root`, even if it does not exist yet.
pub fn follow_links(root: &Path, path: &Path) -> io::Result<PathBuf> {
    let mut links = Vec::new();
    let end = resolve(root.to_owned(), path, &mut links);
    // `end` could still have a link in it, which the system would follow unchecked.
    if links.len() == LINKS_MAX {
        return Err(forbidden(&root.join(path), "behind too many links"));
    }
    Ok(end)
}

/// Where `path` leads from the resolved folder `at`, even if it does not exist. The links on the
/// way are added to `links`.
fn resolve(mut at: PathBuf, path: &Path, links: &mut Vec<PathBuf>) -> PathBuf {
    for part in path.components() {
        match part {
            Component::CurDir => {}
            Component::ParentDir => _ = at.pop(),
            _ => {
                at.push(part);
                if let Some(target) = fs::read_link(&at).ok().filter(|_| links.len() < LINKS_MAX) {
                    links.push(at.clone());
                    at.pop();
                    at = resolve(at, &target, links);
                }
            }
        }
    }
    at
}

fn is_data_folder(folder: &Path) -> bool {
    let [lock, node, cluster, partitions] = DATA_ENTRIES.map(|name| folder.join(name));
    lock.is_file() && node.is_file() && (cluster.is_file() || partitions.is_dir())
}

fn forbidden(path: &Path, what: &str) -> io::Error {
    io::Error::new(ErrorKind::PermissionDenied, format!("{} is {what}", path.display()))
}

/// The folder that a port writes to, if its `name` starts with subfolders that no message can change.
pub fn fixed_subfolder(Folder { path, access }: &Folder) -> Option<String> {
    let FolderAccess::Write { name: Some(name), .. } = access else { return None };
    let name = shape(name);
    let fixed = name.rsplit_once('/')?.0.split('/').take_while(|part| is_fixed(part));
    Some(fixed.fold(path.clone(), |path, part| format!("{path}/{part}")))
}

/// In the shape of a name, what a message fills in.
const ANY: char = '\0';

/// A file's `name` as text, with [`ANY`] in place of each expression.
fn shape(name: &Template) -> String {
    match name {
        Template::Constant(text) => text.to_text().map_or(String::new(), |it| it.to_string()),
        Template::Text(parts) => parts.iter().map(shape).collect(),
        _ => ANY.into(),
    }
}

/// Whether a part of a name's shape is used as it is. One that starts with a dot, or is empty, gets
/// a `_` before it.
fn is_fixed(part: &str) -> bool {
    !part.contains(ANY) && !part.is_empty() && !part.starts_with('.')
}

/// Whether a part of a name's shape can become `name`.
fn may_be(part: &str, name: &OsStr) -> bool {
    let pattern = Vec::from_iter(part.split(ANY).map(globset::escape)).join("*");
    let glob = GlobBuilder::new(&pattern).case_insensitive(true).build();
    !name.as_encoded_bytes().starts_with(b".")
        && glob.is_ok_and(|it| it.compile_matcher().is_match(name))
}
