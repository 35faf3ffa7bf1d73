//! What a stylesheet may not hold anywhere.

use std::sync::LazyLock;

use regex_automata::meta::Regex;
use roxmltree::NS_XML_URI;

use super::{Compiler, Element, xsl_name};
use crate::document::excerpt;
use crate::xslt::{MSXSL, XSLT};

/// These run text as XPath.
const DYNAMIC: [&str; 2] = ["http://exslt.org/dynamic", "http://icl.com/saxon"];

impl<'s> Compiler<'s> {
    /// Looks through a whole file before it is compiled. False if there is no use in compiling it.
    pub(super) fn screen(&mut self, root: Element<'s>) -> bool {
        static QUESTION: LazyLock<Regex> =
            LazyLock::new(|| Regex::new(r#"-available\s*\(\s*['"]([^'"]+)"#).expect("it is valid"));
        let objections = root.document().descendants().filter_map(|it| Some((it, objection(it)?)));
        let first = wrong_version(root).map(|it| (root, it)).into_iter().chain(objections).next();
        if let Some((node, message)) = first {
            self.error(node, &message);
            return false;
        }
        let values = root.descendants().flat_map(|it| it.attributes()).map(|it| it.value());
        for value in values.filter(|value| value.contains("-available")) {
            let names = QUESTION.captures_iter(value).filter_map(|it| it.get_group(1));
            self.declared.optional.extend(names.map(|name| &value[name.range()]));
        }
        true
    }
}

fn wrong_version(root: Element<'_>) -> Option<String> {
    let version = match xsl_name(root) {
        Some("stylesheet" | "transform") => root.attribute("version"),
        _ => root.attribute((XSLT, "version")),
    };
    match version.map(str::trim) {
        Some("1" | "1.0" | "1.1") => None,
        Some(other) => Some(format!("this is XSLT {}, not 1.0", excerpt(other))),
        None => Some("this is not an `xsl:stylesheet` with a `version`".into()),
    }
}

fn objection(node: Element<'_>) -> Option<String> {
    let (uri, name) = (node.tag_name().namespace().unwrap_or_default(), node.tag_name().name());
    let reaches_out = |what: &str| Some(format!("{what} could reach a file, which a map may not"));
    if node.pi().is_some_and(|it| it.target == "xml-stylesheet") {
        reaches_out("<?xml-stylesheet?>")
    } else if node.has_attribute((NS_XML_URI, "base")) {
        reaches_out("xml:base")
    } else if name == "document" && (uri == XSLT || uri.starts_with("http://exslt.org/")) {
        reaches_out("a further document")
    } else if let Some(dynamic) = node.namespaces().find(|it| DYNAMIC.contains(&it.uri())) {
        reaches_out(dynamic.uri())
    } else if uri == MSXSL {
        Some(format!("msxsl:{} needs .NET; write it in XSLT, or call a worker", excerpt(name)))
    } else {
        None
    }
}
