//! The `file` transport, in both directions.
//!
//! Invariant: a compiled folder is relative, is separated by `/` and has no `..` in it.

use globset::{Glob, GlobSet};
use jiff::SignedDuration;

use super::RECEIVING;
use crate::compile::Compiler;
use crate::compile::expressions::Place;
use crate::compile::fields::Fields;
use crate::compile::grammar::{Grammar, Key, Shape, optional, required};
use crate::compile::yaml::Node;
use crate::{Exists, FileSource, FileTarget};

/// Longer than the pauses of an ordinary upload, since a writer on another machine cannot be seen.
const DEFAULT_SETTLE: SignedDuration = SignedDuration::from_secs(5);
/// `globset` recurses over nested braces.
const PATTERN_BYTES_MAX: usize = 1_024;

const FOLDER: Key = required("folder", Shape::Text, "a path inside the node's --files folder");

pub(super) static FILE_SOURCE: Grammar = Grammar {
    noun: "a file receive port",
    keys: &[
        &[
            required(
                "receive",
                Shape::Choice(&["file"]),
                "takes each file that appears in a folder",
            ),
            FOLDER,
            optional(
                "pattern",
                Shape::Text,
                "the names to take, such as \"*.xml\"; by default, all",
            ),
            optional(
                "settle",
                Shape::Duration,
                "how long a file must be unchanged; by default, 5s",
            ),
        ],
        &RECEIVING,
    ],
};

pub(super) static FILE_TARGET: [Key; 4] = [
    required("send", Shape::Choice(&["file"]), "writes each message to a file"),
    FOLDER,
    optional("name", Shape::Text, "the file's name, which may read `message`"),
    optional(
        "exists",
        Shape::Choice(&["rename", "overwrite", "fail"]),
        "what to do when the name is taken; by default, rename",
    ),
];

impl Compiler<'_> {
    pub(super) fn file_source(&mut self, fields: &Fields) -> Option<FileSource> {
        let pattern = fields.get("pattern").and_then(|node| self.pattern(node));
        let settle = fields.get("settle").and_then(|node| self.duration(node));
        Some(FileSource {
            folder: self.folder(fields.get("folder")?)?,
            pattern: pattern.unwrap_or_else(|| "*".into()),
            settle: settle.unwrap_or(DEFAULT_SETTLE),
        })
    }

    pub(super) fn file_target(&mut self, fields: &Fields) -> Option<FileTarget> {
        let name = fields.get("name").and_then(|node| self.over_message(node, Place::FileName));
        let exists = match self.choice(fields, "exists") {
            Some("overwrite") => Exists::Overwrite,
            Some("fail") => Exists::Fail,
            _ => Exists::Rename,
        };
        Some(FileTarget { folder: self.folder(fields.get("folder")?)?, name, exists })
    }

    fn folder(&mut self, node: &Node) -> Option<String> {
        let written = self.text(node)?;
        let folder = normalize(&written);
        if let Err(problem) = folder {
            self.report
                .error(&node.span, format!("the folder \"{written}\" {problem}"))
                .help("write a path inside the node's --files folder, such as outbox/orders");
        }
        folder.ok()
    }

    fn pattern(&mut self, node: &Node) -> Option<String> {
        let pattern = self.text(node)?;
        let problem = if !(1..=PATTERN_BYTES_MAX).contains(&pattern.len()) {
            format!("it must have from 1 to {PATTERN_BYTES_MAX} bytes")
        } else if pattern.contains('/') {
            "it is matched against a file's name, which has no `/`".into()
        } else if let Err(error) = Glob::new(&pattern).and_then(|glob| GlobSet::new([glob])) {
            error.kind().to_string()
        } else {
            return Some(pattern.to_string());
        };
        self.report
            .error(&node.span, format!("invalid pattern: {problem}"))
            .help("a pattern looks like \"*.xml\", \"order-??.json\" or \"*.{xml,json}\"");
        None
    }
}

/// Both kinds of slash separate, so that a definition means the same on every system.
fn normalize(folder: &str) -> Result<String, &'static str> {
    let has_drive = matches!(folder.as_bytes(), [letter, b':', ..] if letter.is_ascii_alphabetic());
    if folder.is_empty() {
        return Err("is empty");
    } else if folder.starts_with(['/', '\\']) || has_drive {
        return Err("is absolute");
    } else if folder.contains(char::is_control) {
        return Err("has a control character");
    }
    let mut parts = Vec::new();
    for part in folder.split(['/', '\\']) {
        match part {
            "" | "." => {}
            ".." => _ = parts.pop().ok_or("climbs out with `..`")?,
            _ => parts.push(part),
        }
    }
    Ok(if parts.is_empty() { ".".into() } else { parts.join("/") })
}
