//! Which files a stylesheet may ask `document()` for, so that they are deployed with it.
//!
//! This goes by spelling, since it comes before compiling. To name a file too many does no harm.

use std::sync::LazyLock;

use regex_automata::meta::Regex;

use crate::Bundle;

/// A path is relative to the application's folder.
pub(crate) enum Reference {
    File(String),
    /// The `*.xml` files whose paths are this and then a name, as in `concat('codes/', …)`.
    StartOfPath(String),
}

pub(crate) fn references(stylesheet: &Bundle) -> Vec<Reference> {
    static CALL: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#"document\s*\(\s*(concat\s*\(\s*)?(?:['"]([^'"]*))?"#).expect("it is valid")
    });
    static XML_FILE: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r#"[^'"<>\n]+\.[xX][mM][lL]"#).expect("it is valid"));

    let (mut found, mut mentioned, mut is_computed) = (Vec::new(), Vec::new(), false);
    for (path, bytes) in &stylesheet.files {
        let text = String::from_utf8_lossy(bytes);
        let text = text.replace("&apos;", "'").replace("&quot;", "\"").replace("&amp;", "&");
        let file = |name: &str| Bundle::resolve(path, name);
        for call in CALL.captures_iter(&text) {
            let literal = call.get_group(2).map(|it| &text[it.range()]);
            let is_start = call.get_group(1).is_some();
            is_computed |= is_start || literal.is_none();
            found.extend(literal.filter(|it| !it.is_empty()).and_then(|literal| match is_start {
                false => file(literal).map(Reference::File),
                true => {
                    // Only the path of a file can be resolved, so it is given a last letter.
                    let mut start = file(&format!("{literal}x"))?;
                    start.pop().map(|_| Reference::StartOfPath(start))
                }
            }));
        }
        mentioned.extend(XML_FILE.find_iter(&text).filter_map(|it| file(text[it.range()].trim())));
    }
    found.extend(mentioned.into_iter().filter(|_| is_computed).map(Reference::File));
    found
}
