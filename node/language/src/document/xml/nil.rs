//! `xsi:nil`, which is XML's null.

use roxmltree::{Attribute, Node};

use super::{is_leaf, trimmed_text};

pub(super) const XSI: &str = "http://www.w3.org/2001/XMLSchema-instance";

pub(super) fn is_xsi(attribute: &Attribute<'_, '_>, name: &str) -> bool {
    attribute.name() == name && attribute.namespace() == Some(XSI)
}

/// Its `xsi:nil`, whatever the value.
pub(super) fn attribute<'a>(element: Node<'a, 'a>) -> Option<Attribute<'a, 'a>> {
    element.attributes().find(|attribute| is_xsi(attribute, "nil"))
}

pub(super) fn is_set(attribute: &Attribute<'_, '_>) -> bool {
    matches!(attribute.value().trim_ascii(), "true" | "1")
}

/// An element that says it is nil and has content anyway keeps its content.
pub(super) fn is_nil(element: Node<'_, '_>) -> bool {
    attribute(element).is_some_and(|attribute| is_set(&attribute))
        && is_leaf(element)
        && trimmed_text(element.children()).is_empty()
}
