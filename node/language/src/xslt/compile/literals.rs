//! Literal result elements, and which of the stylesheet's namespaces they take along.

use super::{Compiled, Compiler, Element, xsl_name};
use crate::Name;
use crate::document::Xml;
use crate::xslt::XSLT;
use crate::xslt::program::{Action, FixedName, Literal};

const EXTENSIONS: &str = "extension-element-prefixes";

impl<'s> Compiler<'s> {
    pub(super) fn literal(&mut self, element: Element<'s>) -> Compiled<Action> {
        let mut attributes = Vec::new();
        for attribute in element.attributes().filter(|it| it.namespace() != Some(XSLT)) {
            let written = &element.document().input_text()[attribute.range_qname()];
            let name = match attribute.namespace() {
                Some(uri) => self.fixed_name(written, uri),
                None => FixedName { written: self.intern(written), uri: self.intern("") },
            };
            attributes.push((name, self.pieces(element, attribute.value())?));
        }
        let uri = element.tag_name().namespace().unwrap_or_default();
        Ok(Action::Literal(Box::new(Literal {
            name: self.fixed_name(Xml::written_name(element), uri),
            namespaces: self.result_namespaces(element),
            attribute_sets: self
                .attribute_sets(element, element.attribute((XSLT, "use-attribute-sets")))?,
            attributes,
            content: self.content(element),
        })))
    }

    fn fixed_name(&mut self, written: &str, uri: &'s str) -> FixedName {
        let uri = self.aliased(uri);
        // No prefix can stand for no namespace.
        let written = written.split_once(':').filter(|_| uri.is_empty()).map_or(written, |it| it.1);
        FixedName { written: self.intern(written), uri: self.intern(uri) }
    }

    fn aliased(&self, uri: &'s str) -> &'s str {
        self.declared.aliases.get(uri).copied().unwrap_or(uri)
    }

    fn result_namespaces(&mut self, element: Element<'s>) -> Vec<(Name, Name)> {
        let excluded =
            listed(element, "exclude-result-prefixes").chain(listed(element, EXTENSIONS));
        let excluded = Vec::from_iter(excluded.chain([XSLT, ""]));
        let mut kept = Vec::new();
        for namespace in element.namespaces().filter(|it| !excluded.contains(&it.uri())) {
            let uri = self.aliased(namespace.uri());
            if !uri.is_empty() {
                kept.push((self.intern(namespace.name().unwrap_or_default()), self.intern(uri)));
            }
        }
        kept
    }
}

pub(super) fn is_extension(element: Element<'_>) -> bool {
    listed(element, EXTENSIONS).any(|uri| element.tag_name().namespace() == Some(uri))
}

/// The URIs of the prefixes that `attribute` lists, on `element` and around it.
fn listed<'s>(element: Element<'s>, attribute: &'static str) -> impl Iterator<Item = &'s str> {
    element.ancestors().flat_map(move |holder| {
        let list = match xsl_name(holder) {
            Some(_) => holder.attribute(attribute),
            None => holder.attribute((XSLT, attribute)),
        };
        let prefixes = list.unwrap_or_default().split_ascii_whitespace();
        prefixes.filter_map(move |it| {
            holder.lookup_namespace_uri(Some(it).filter(|it| *it != "#default"))
        })
    })
}
