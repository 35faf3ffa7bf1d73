//! Says which element is missing or was expected, where the validator says only that the children
//! of an element are wrong.

use indexmap::IndexSet;
use roxmltree::Node;

use super::Shape;
use crate::document::Xml;

const NAMES_SHOWN_MAX: usize = 8;

/// How many children of one name are tried, since each try reads the document again.
const SUSPECTS_MAX: usize = 6;

/// The namespace and name of each element that may come next.
type Expected = Vec<(String, String)>;

/// `message` is the validator's, about the children of `parent`. Gives the element at fault, and a
/// better message. `expected_after` is given the start of the document.
pub(super) fn explain<'a>(
    message: &str,
    parent: Node<'a, 'a>,
    shape: Option<&Shape>,
    expected_after: impl Fn(&str) -> Expected,
) -> Option<(Node<'a, 'a>, String)> {
    let (text, end) = (parent.document().input_text(), parent.range().end);
    let (element, expected) = match text[..end].strip_suffix("/>") {
        _ if !message.contains("incomplete") => {
            misplaced(message.split('\'').nth(1)?, parent, expected_after)?
        }
        Some(start) => (parent, expected_after(&format!("{start}>"))),
        None => (parent, expected_after(&text[..text[..end].rfind('<')?])),
    };
    Some((element, wording(element, parent, &expected, shape)?))
}

/// The validator tells only its name. It is out of order or repeated, so it is one of the first two
/// in a row of that name.
fn misplaced<'a>(
    name: &str,
    parent: Node<'a, 'a>,
    expected_after: impl Fn(&str) -> Expected,
) -> Option<(Node<'a, 'a>, Expected)> {
    let has_name = |it: &Node<'_, '_>| it.tag_name().name() == name;
    let is_early = |it: &Node<'_, '_>| {
        it.prev_siblings().filter(Node::is_element).take_while(has_name).nth(2).is_none()
    };
    let mut suspects = parent.children().filter(has_name).filter(is_early).take(SUSPECTS_MAX);
    suspects.find_map(|child| {
        let expected = expected_after(&child.document().input_text()[..child.range().start]);
        let uri = child.tag_name().namespace().unwrap_or_default();
        (!expected.iter().any(|it| it.0 == uri && it.1 == name)).then_some((child, expected))
    })
}

/// Such as `/Line[2]`.
pub(super) fn step_to(element: Node<'_, '_>) -> String {
    let name = element.tag_name();
    match element.prev_siblings().filter(|it| it.tag_name() == name).count() {
        1 => format!("/{}", name.name()),
        position => format!("/{}[{position}]", name.name()),
    }
}

fn wording(
    element: Node<'_, '_>,
    parent: Node<'_, '_>,
    expected: &Expected,
    shape: Option<&Shape>,
) -> Option<String> {
    let ends_early = element == parent;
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
    let is_unknown = content.is_some_and(|it| it.rank(own).is_none());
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
