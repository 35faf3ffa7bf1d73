//! Copies an element under another name. It keeps its attributes, such as an amount's currency,
//! and the namespaces that its values use, such as `xsd` in `xsi:type="xsd:int"`.

use roxmltree::Node;

use super::name::{Qualified, is_name};
use super::write::{Writer, Written};
use super::{attribute_name, nil, trimmed_text};

impl Writer<'_> {
    pub(super) fn renamed(&mut self, name: &Qualified<'_>, source: Node<'_, '_>) -> Written {
        let text = trimmed_text(source.children());
        let kind = source.attributes().find(|it| nil::is_xsi(it, "type"));
        let bare_type = kind.map(|it| it.value().trim_ascii()).filter(|it| !it.contains(':'));

        let names = source.attributes().map(|it| attribute_name(source, &it));
        let values = source.attributes().map(|it| it.value()).chain([&*text]);
        let mut needed: Vec<(&str, &str)> =
            names.chain(values).filter_map(|it| binding(source, it)).collect();
        let mut spare = String::from("ns0");
        while needed.iter().any(|(prefix, _)| *prefix == spare) {
            spare.push('_');
        }

        // A type with no prefix is in the default namespace. If the new name is in no namespace,
        // it needs the default for itself, and the type gets a prefix.
        let default = source.default_namespace().unwrap_or_default();
        let prefixed_type = bare_type
            .filter(|_| name.uri.is_empty() && !default.is_empty())
            .map(|local| format!("{spare}:{local}"));
        let type_prefix = if prefixed_type.is_some() { &*spare } else { "" };
        needed.extend(bare_type.map(|_| (type_prefix, default)));

        let clashes =
            needed.iter().any(|(prefix, uri)| **prefix == *name.prefix && **uri != *name.uri);
        let prefix = if clashes { spare.as_str().into() } else { name.prefix.clone() };
        let name = &Qualified::new(prefix, name.local, name.uri.clone())?;
        let outer = self.open(name)?;
        needed.iter().try_for_each(|(prefix, uri)| self.declare(prefix, uri))?;
        for attribute in source.attributes() {
            let retyped = prefixed_type.as_deref().filter(|_| nil::is_xsi(&attribute, "type"));
            let value = retyped.unwrap_or(attribute.value());
            self.written_attribute(attribute_name(source, &attribute), value)?;
        }
        self.close(name, outer, |writer| match super::is_leaf(source) {
            true => writer.text(&text, None),
            false => writer.adopt_content(name, source),
        })
    }
}

/// The prefix and its URI, if `text` is a name whose prefix means something at `element`.
fn binding<'a>(element: Node<'a, 'a>, text: &'a str) -> Option<(&'a str, &'a str)> {
    let (prefix, _) = text.trim_ascii().split_once(':').filter(|(_, local)| is_name(local))?;
    Some((prefix, element.lookup_namespace_uri(Some(prefix))?))
}
