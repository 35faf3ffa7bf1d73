//! Says which element is missing or was expected, where the validator says only that the children
//! of an element are wrong.

use indexmap::IndexSet;
use roxmltree::Node;

use super::Shape;
use crate::document::Xml;

const NAMES_SHOWN_MAX: usize = 8;

/// `message` is the validator's, about `element`. `expected_after` gives the namespaces and names of
/// the elements that may follow the start of a document.
pub(super) fn explain(
    message: &str,
    element: Node<'_, '_>,
    shape: Option<&Shape>,
    expected_after: impl FnOnce(&str) -> Vec<(String, String)>,
) -> Option<String> {
    let (text, range) = (element.document().input_text(), element.range());
    let ends_early = message.contains("incomplete");
    let (parent, expected) = match text[..range.end].strip_suffix("/>") {
        _ if !ends_early => (element.parent_element()?, expected_after(&text[..range.start])),
        Some(start) => (element, expected_after(&format!("{start}>"))),
        None => (element, expected_after(&text[..text[..range.end].rfind('<')?])),
    };
    let own = element.tag_name().name();
    if let Some((uri, _)) = expected.iter().find(|it| !ends_early && it.1 == own) {
        let place = |uri: &str| {
            if uri.is_empty() { "no namespace".into() } else { format!("the namespace {uri:?}") }
        };
        let found = element.tag_name().namespace().unwrap_or_default();
        return Some(format!("{own} is in {}, and must be in {}", place(found), place(uri)));
    }
    let names = IndexSet::<_>::from_iter(expected.iter().map(|it| &*it.1));
    let content = shape.and_then(|it| it.of_element(parent));
    let is_absent = |name: &str| parent.children().all(|it| it.tag_name().name() != name);
    let missing =
        names.iter().find(|name| content.is_some_and(|it| it.requires(name)) && is_absent(name));
    let is_unknown = content.is_some_and(|it| it.position(own).is_none());
    let advice = match missing {
        Some(name) if ends_early => return Some(format!("{name} is missing")),
        Some(name) if !is_unknown => return Some(format!("{name} is missing before it")),
        _ if names.is_empty() && ends_early => return None,
        _ if names.is_empty() => format!("expected the end of {}", Xml::written_name(parent)),
        _ => format!("expected {}", listed(&names)),
    };
    Some(if ends_early {
        format!("it ends too soon; {advice}")
    } else {
        format!("{own} is not allowed here; {advice}")
    })
}

fn listed(names: &IndexSet<&str>) -> String {
    let mut shown = Vec::from_iter(names.iter().take(NAMES_SHOWN_MAX).map(|it| it.to_string()));
    shown.extend(
        (names.len() > NAMES_SHOWN_MAX)
            .then(|| format!("one of {} more", names.len() - NAMES_SHOWN_MAX)),
    );
    let last = shown.pop().unwrap_or_default();
    if shown.is_empty() { last } else { format!("{} or {last}", shown.join(", ")) }
}
