//! A document's `<!DOCTYPE>`.
//!
//! Invariant: no parser sees one, so nothing that it names is ever fetched or expanded.

use std::ops::Range;
use std::sync::LazyLock;

use bytes::Bytes;
use regex_automata::meta::Regex;
use regex_automata::util::syntax;

use crate::Name;
use crate::document::DocumentError;

/// What a message type writes.
#[derive(Debug)]
pub struct Doctype {
    pub(crate) system: Name,
    pub(crate) public: Option<Name>,
}

impl Doctype {
    pub(in crate::document) fn line(&self, root: &str) -> String {
        let keyword = self.public.as_ref().map_or("SYSTEM".into(), |it| format!("PUBLIC \"{it}\""));
        format!("<!DOCTYPE {root} {keyword} \"{}\">\n", self.system)
    }
}

pub(in crate::document) fn find(text: &[u8]) -> Option<Range<usize>> {
    static PROLOG: LazyLock<Regex> = LazyLock::new(|| {
        let (aside, quoted) =
            (r"<\?(?:[^?]|\?[^>])*\?>|<!--(?:[^-]|-[^-])*-->", r#""[^"]*"|'[^']*'"#);
        let subset = format!(r#"\[(?:{aside}|{quoted}|[^\]"'])*\]\s*"#);
        let pattern = format!(
            r#"(?s-u)\A(?:[^<]|{aside})*(<!DOCTYPE\s(?:{quoted}|[^\[>"'])*(?:{subset})?>)"#
        );
        Regex::builder().syntax(syntax::Config::new().utf8(false)).build(&pattern).expect("valid")
    });
    let mut found = PROLOG.is_match(text).then(|| PROLOG.create_captures())?;
    PROLOG.captures(text, &mut found);
    found.get_group(1).map(|it| it.range())
}

/// Blanks it out, and keeps its lines. A file that uses one of its entities is then refused for that.
pub(crate) fn blanked(file: Bytes) -> Bytes {
    let Some(range) = find(&file) else { return file };
    let mut file = Vec::from(file);
    file[range].iter_mut().filter(|byte| !byte.is_ascii_whitespace()).for_each(|byte| *byte = b' ');
    file.into()
}

pub(super) const ENTITY_REFUSAL: &str =
    "a DOCTYPE may not declare an entity; write its text in its place";

pub(super) fn declares_entity(doctype: &[u8]) -> bool {
    let doctype = String::from_utf8_lossy(doctype);
    // Each piece but the first starts after a comment.
    doctype
        .split("-->")
        .any(|piece| piece.split("<!--").next().is_some_and(|it| it.contains("<!ENTITY")))
}

/// The same as [`blanked`], for a message, whose meaning would depend on its entities.
pub(super) fn ignored(utf8: Bytes) -> Result<Bytes, DocumentError> {
    match find(&utf8) {
        None => Ok(utf8),
        Some(range) if declares_entity(&utf8[range.clone()]) => {
            Err(DocumentError::after(&utf8[..range.start], ENTITY_REFUSAL))
        }
        Some(_) => Ok(blanked(utf8)),
    }
}
