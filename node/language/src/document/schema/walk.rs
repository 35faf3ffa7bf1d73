//! Hands a parsed document to the XSD validator, which would otherwise parse it again.

use std::ptr;

use roxmltree::{Node, NodeType};
use xsd_schema::SchemaSet;
use xsd_schema::ids::NameId;
use xsd_schema::namespace::context::NamespaceContextSnapshot;
use xsd_schema::namespace::table::{NameTable, XSI_NAMESPACE};
use xsd_schema::validation::{ValidationRuntime, ValidationSink};

use super::base64;

/// How many namespaces are found without hashing their URIs.
const URIS_KEPT: usize = 16;

pub(super) fn validate<S: ValidationSink>(
    root: Node<'_, '_>,
    run: &mut ValidationRuntime<'_, S>,
    set: &SchemaSet,
) -> Result<(), String> {
    let mut walk = Walk { run, set, names: &set.name_table, uris: Vec::new() };
    let prefixes = walk.prefixes(root);
    walk.element(root, &prefixes);
    run.end_validation().map_err(|error| error.to_string())
}

struct Walk<'w, 'v, S: ValidationSink> {
    run: &'w mut ValidationRuntime<'v, S>,
    set: &'w SchemaSet,
    names: &'w NameTable,
    /// The tree keeps each URI once, so its address tells it.
    uris: Vec<(*const str, NameId)>,
}

impl<S: ValidationSink> Walk<'_, '_, S> {
    fn element(&mut self, element: Node<'_, '_>, prefixes: &NamespaceContextSnapshot) {
        let (name, xsi) = (element.tag_name(), |name| element.attribute((XSI_NAMESPACE, name)));
        let (local, uri) = (self.names.add(name.name()), self.uri(name.namespace()));
        let info = self.run.validate_element_by_id(local, uri, xsi("type"), xsi("nil"), prefixes);
        for attribute in element.attributes() {
            let (local, uri) = (self.names.add(attribute.name()), self.uri(attribute.namespace()));
            self.run.validate_attribute_by_id(local, uri, attribute.value());
        }
        self.run.validate_end_of_attributes_novalue();
        for child in element.children() {
            match (child.node_type(), child.is_text().then(|| child.text()).flatten()) {
                (NodeType::Element, _) if has_same_prefixes(child, element) => {
                    self.element(child, prefixes);
                }
                (NodeType::Element, _) => {
                    let own = self.prefixes(child);
                    self.element(child, &own);
                }
                (_, Some(text)) if text.trim_start().is_empty() => {
                    self.run.validate_whitespace(text);
                }
                // A comment would cut the text into pieces.
                (_, Some(text)) if element.first_child() == element.last_child() => {
                    self.run.validate_text(&base64::equivalent(text, &info, self.set));
                }
                (_, Some(text)) => self.run.validate_text(text),
                _ => {}
            }
        }
        self.run.validate_end_element_novalue();
    }

    fn uri(&mut self, uri: Option<&str>) -> Option<NameId> {
        let uri = uri.filter(|it| !it.is_empty())?;
        let known = self.uris.iter().find(|(known, _)| ptr::eq(*known, uri)).map(|it| it.1);
        known.or_else(|| {
            let id = self.names.add(uri);
            self.uris.truncate(URIS_KEPT - 1);
            self.uris.push((uri, id));
            Some(id)
        })
    }

    /// Those that are in scope at an element.
    fn prefixes(&mut self, element: Node<'_, '_>) -> NamespaceContextSnapshot {
        let mut all = NamespaceContextSnapshot::default();
        for namespace in element.namespaces() {
            match (namespace.name(), self.uri(Some(namespace.uri()))) {
                (None, uri) => all.default_ns = uri,
                (Some("xml"), _) | (_, None) => {}
                (Some(prefix), Some(uri)) => all.bindings.push((self.names.add(prefix), uri)),
            }
        }
        all
    }
}

fn has_same_prefixes(one: Node<'_, '_>, other: Node<'_, '_>) -> bool {
    one.namespaces().map(ptr::from_ref).eq(other.namespaces().map(ptr::from_ref))
}
