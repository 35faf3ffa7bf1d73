//! The files that a stylesheet can reach: those that were deployed with its application.

use std::collections::BTreeMap;
use std::sync::OnceLock;

use bytes::Bytes;
use roxmltree::NodeId;

use crate::document::{Xml, doctype, excerpt};
use crate::{Bundle, Document, Format, Limits};

pub(super) struct Library {
    files: Vec<File>,
    limits: Limits,
}

struct File {
    path: String,
    bytes: Bytes,
    parsed: OnceLock<Result<Document, String>>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct FileId(usize);

/// A node of a stylesheet. Its line is worked out only for an error.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Place(pub(super) FileId, pub(super) NodeId);

impl Library {
    pub(super) fn new(files: &BTreeMap<String, Bytes>, limits: &Limits) -> Self {
        let file = |(path, bytes): (&String, &Bytes)| File {
            path: path.clone(),
            bytes: bytes.clone(),
            parsed: OnceLock::new(),
        };
        let limits = Limits { message_bytes: usize::MAX, ..limits.clone() };
        Self { files: files.iter().map(file).collect(), limits }
    }

    /// The file that a definition names.
    pub(super) fn main(&self, path: &str) -> Result<FileId, String> {
        let path = Bundle::path_inside(path)?;
        self.find(&path).ok_or_else(|| format!("the application has no file {path}"))
    }

    /// The file that `reference` names from another.
    pub(super) fn resolve(&self, from: FileId, reference: &str) -> Result<FileId, String> {
        let is_relative = !reference.starts_with('/') && !reference.contains(':');
        let path = Bundle::resolve(&self.files[from.0].path, reference).filter(|_| is_relative);
        path.and_then(|path| self.find(&path)).ok_or_else(|| {
            format!("{} is not a relative path to a file of the application", excerpt(reference))
        })
    }

    /// The file at `path`, or else the only one whose path differs from it just in letter case.
    fn find(&self, path: &str) -> Option<FileId> {
        let exact = self.files.binary_search_by(|file| file.path.as_str().cmp(path)).ok();
        let index = exact.or_else(|| {
            let folded = path.to_lowercase();
            let mut alike =
                (0..self.files.len()).filter(|it| self.files[*it].path.to_lowercase() == folded);
            alike.next().filter(|_| alike.next().is_none())
        });
        index.map(FileId)
    }

    /// It is parsed on first use. An error may be kept, since no map runs under an allowance.
    pub(super) fn xml(&self, file: FileId) -> Result<&Xml, String> {
        let File { path, bytes, parsed } = &self.files[file.0];
        let read = || {
            Document::read(Format::Xml, doctype::blanked(bytes.clone()), &self.limits)
                .map_err(|error| format!("{path}, {error}"))
        };
        let document = parsed.get_or_init(read).as_ref().map_err(String::clone)?;
        Ok(document.xml().expect("it has been read as XML"))
    }

    pub(super) fn limits(&self) -> &Limits {
        &self.limits
    }

    pub(super) fn size(&self, file: FileId) -> usize {
        self.files[file.0].bytes.len()
    }

    /// `message`, after the file, line and column of `place`.
    pub(super) fn describe(&self, Place(file, node): Place, message: &str) -> String {
        let document = self.xml(file).expect("a place is in a parsed file").node(0).document();
        let (line, column) = Xml::position(document.get_node(node).expect("it is of this file"));
        format!("{}, line {line}, column {column}: {message}", self.files[file.0].path)
    }
}
