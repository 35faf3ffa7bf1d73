//! The top-level definitions in the files of an XSD, and what a reference names.

use std::collections::{BTreeMap, HashMap};

use roxmltree::{Document as Tree, NS_XML_URI, Node};

use crate::document::codec::as_text;
use crate::document::{Bundle, Xml};

const XSD: &str = "http://www.w3.org/2001/XMLSchema";

/// By their paths.
pub(super) type Files<'a> = BTreeMap<&'a str, Tree<'a>>;

pub(super) fn parse(bundle: &Bundle) -> Result<Files<'_>, String> {
    let files = bundle.files.iter().map(|(path, utf8)| {
        Tree::parse(as_text(utf8))
            .map(|it| (&**path, it))
            .map_err(|_| format!("{path} is not an XSD"))
    });
    files.collect()
}

/// A namespace that is imported, and that no file has.
pub(super) fn unresolved_import(bundle: &Bundle) -> Option<String> {
    let files = parse(bundle).ok()?;
    let schemas = || files.values().map(Tree::root_element);
    let mut imported = schemas()
        .flat_map(|it| children(it, &["import"]))
        .filter_map(|it| it.attribute("namespace"));
    let is_known = |uri| {
        [XSD, NS_XML_URI].contains(&uri)
            || schemas().any(|it| it.attribute("targetNamespace") == Some(uri))
    };
    imported.find(|uri| !is_known(uri)).map(String::from)
}

pub(super) fn name<'a>(node: Node<'a, '_>) -> &'a str {
    node.tag_name().name()
}

pub(super) fn children<'a>(
    node: Node<'a, 'a>,
    wanted: &'a [&str],
) -> impl Iterator<Item = Node<'a, 'a>> {
    node.children().filter(move |it| it.is_element() && wanted.contains(&name(*it)))
}

/// Such as `line 12: what`.
pub(super) fn refusal(node: Node<'_, '_>, what: &str) -> String {
    format!("line {}: {what}", Xml::position(node).0)
}

/// By their kind and local name.
pub(super) struct Globals<'a>(HashMap<(&'a str, &'a str), Vec<Node<'a, 'a>>>);

impl<'a> Globals<'a> {
    pub(super) fn new(files: &'a Files<'a>) -> Self {
        let mut all = HashMap::<_, Vec<_>>::new();
        for global in files.values().flat_map(|it| it.root_element().children()) {
            let space = if name(global).ends_with("Type") { "type" } else { name(global) };
            all.entry((space, global.attribute("name").unwrap_or_default()))
                .or_default()
                .push(global);
        }
        Self(all)
    }

    /// What an attribute such as `ref` names. `None` if it is absent, or names a type of XSD's own.
    pub(super) fn follow(
        &self,
        node: Node<'a, 'a>,
        attribute: &str,
        space: &'a str,
    ) -> Result<Option<Node<'a, 'a>>, String> {
        let Some(written) = node.attribute(attribute) else { return Ok(None) };
        let (prefix, local) =
            written.split_once(':').map_or((None, written), |it| (Some(it.0), it.1));
        let uri = node.lookup_namespace_uri(prefix);
        let alike = self.0.get(&(space, local)).map_or(&[][..], |it| it);
        let exact = alike
            .iter()
            .find(|it| it.document().root_element().attribute("targetNamespace") == uri);
        match exact.or(alike.first()) {
            _ if uri == Some(XSD) && exact.is_none() => Ok(None),
            Some(found) => Ok(Some(*found)),
            None => Err(refusal(node, &format!("there is no {space} {written}"))),
        }
    }
}
