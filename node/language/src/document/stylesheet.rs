//! What an XSLT stylesheet may not hold, and which encoding it writes.
//!
//! Its processor can be kept from the network and from writing, but not from reading. So all that
//! could read a file is refused here, by its spelling, even where that may be just text.

use std::collections::HashSet;
use std::sync::LazyLock;

use regex_automata::meta::Regex;
use roxmltree::{NS_XML_URI, Node};

use super::{Bundle, Document, DocumentError, Format, Xml, bundle, excerpt};

const XSLT: &str = "http://www.w3.org/1999/XSL/Transform";
const EXSLT: &str = "http://exslt.org/";
const MSXSL: &str = "urn:schemas-microsoft-com:xslt";
/// These run text as XPath.
const DYNAMIC: [&str; 2] = ["http://exslt.org/dynamic", "http://icl.com/saxon"];

/// `has_file` tells whether the application has a file.
pub(crate) fn check(
    path: &str,
    document: &Document,
    has_file: impl Fn(&str) -> bool,
) -> Result<(), DocumentError> {
    let xml = document.xml().map_err(|_| DocumentError::after(b"", "a stylesheet is XML"))?;
    let root = xml.node(0);
    let refuse = |node, message| Err(DocumentError::new(message).at(Xml::position(node)));
    let version = match root.tag_name().namespace() {
        Some(XSLT) => root.attribute("version"),
        _ => root.attribute((XSLT, "version")),
    };
    match version.map(str::trim) {
        Some("1" | "1.0" | "1.1") => {}
        Some(other) => return refuse(root, format!("this is XSLT {}, not 1.0", excerpt(other))),
        None => return refuse(root, "this is not an `xsl:stylesheet` with a `version`".into()),
    }
    for node in root.document().descendants() {
        let missing = || {
            let is_reference =
                ["import", "include"].iter().any(|it| node.has_tag_name((XSLT, *it)));
            let target = node.attribute("href").filter(|_| is_reference)?;
            let is_plain = !target.starts_with('/') && !target.contains(':');
            let is_found =
                is_plain && bundle::resolve(path, target).is_some_and(|it| has_file(&it));
            let message =
                format!("{} is not a relative path to a file of the application", excerpt(target));
            (!is_found).then_some(message)
        };
        if let Some(message) = objection(node).or_else(missing) {
            return refuse(node, message);
        }
    }
    Ok(())
}

/// What `xsl:output` names, or else UTF-8.
pub(crate) fn output_encoding(stylesheet: &Bundle) -> String {
    encoding_in(stylesheet, &stylesheet.main, &mut HashSet::new()).unwrap_or_else(|| "utf-8".into())
}

/// The last one wins. Imports come first in a file, so its own declarations win over theirs.
fn encoding_in(stylesheet: &Bundle, path: &str, seen: &mut HashSet<String>) -> Option<String> {
    let file = stylesheet.files.get(path).filter(|_| seen.insert(path.into()))?;
    let document = Document::stored(Format::Xml, file.clone());
    let declarations = document.xml().ok()?.node(0).children().rev();
    declarations.filter(|it| it.tag_name().namespace() == Some(XSLT)).find_map(|node| {
        match node.tag_name().name() {
            "output" => node.attribute("encoding").map(str::to_owned),
            "import" | "include" => {
                encoding_in(stylesheet, &bundle::resolve(path, node.attribute("href")?)?, seen)
            }
            _ => None,
        }
    })
}

fn objection(node: Node<'_, '_>) -> Option<String> {
    let (uri, name) = (node.tag_name().namespace().unwrap_or_default(), node.tag_name().name());
    let reaches_out = |what: &str| Some(format!("{what} could reach a file, which a map may not"));
    if node.pi().is_some_and(|it| it.target == "xml-stylesheet") {
        return reaches_out("<?xml-stylesheet?>");
    } else if node.has_attribute((NS_XML_URI, "base")) {
        return reaches_out("xml:base");
    } else if name == "document" && (uri == XSLT || uri.starts_with(EXSLT)) {
        return reaches_out("a further document");
    } else if let Some(dynamic) = node.namespaces().find(|it| DYNAMIC.contains(&it.uri())) {
        return reaches_out(dynamic.uri());
    } else if uri == MSXSL {
        return Some(format!("msxsl:{name} needs .NET; write it in XSLT, or call a worker"));
    }

    static CALL: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r#"[\w.:-]+\s*\((\s*(''|"")\s*\))?"#).expect("it is valid"));
    let defines_functions = node.lookup_prefix("http://exslt.org/functions").is_some();
    let values = node.attributes().map(|it| it.value());
    let mut calls = values
        .filter(|value| uri == XSLT || uri.starts_with(EXSLT) || value.contains('{'))
        .flat_map(|value| CALL.find_iter(value).map(|found| &value[found.range()]));
    calls.find_map(|call| {
        let (function, arguments) = call.split_once('(')?;
        let function = function.trim_end();
        if function.ends_with("document") && arguments.is_empty() {
            return reaches_out("document(), other than document(''),");
        }
        let (prefix, _) = function.rsplit("::").next()?.split_once(':')?;
        let is_known = node.lookup_namespace_uri(Some(prefix))?.starts_with(EXSLT);
        if function.ends_with(":node-set") && !is_known {
            return Some(
                "write exsl:node-set(), with xmlns:exsl=\"http://exslt.org/common\"".into(),
            );
        }
        (!is_known && !defines_functions).then(|| {
            format!(
                "{}() is not in XSLT 1.0 or EXSLT; use those, or call a worker",
                excerpt(function)
            )
        })
    })
}
