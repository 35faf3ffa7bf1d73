//! An element as maps, lists and text, in the shape that `construct` takes.

use std::borrow::Cow;
use std::collections::HashMap;

use indexmap::IndexMap;
use roxmltree::Node;

use super::scan::StartTag;
use super::{attribute_name, child_elements, is_leaf, nil, trimmed_text};
use crate::{List, Map, Value};

/// The key that says how text and child elements alternate: a list of strings, and of `[key]` for
/// the next child under that key.
pub(super) const ORDER: &str = "#order";

/// Only the outermost element of mixed content gets all the text within it as `#text`. Repeating
/// it at each level would multiply the size by the depth.
pub(super) fn structure(element: Node<'_, '_>, is_within_text: bool) -> Value {
    if nil::is_nil(element) {
        return Value::Null;
    }
    let own_text = trimmed_text(element.children());
    let is_mixed = !own_text.is_empty() && !is_leaf(element);
    let mut members = IndexMap::<Cow<'_, str>, Vec<Value>>::new();
    for attribute in element.attributes().filter(|attribute| !nil::is_xsi(attribute, "nil")) {
        let key = format!("@{}", attribute_name(element, &attribute));
        members.insert(key.into(), vec![Value::text(attribute.value())]);
    }
    let keys = Keys::of(element);
    for child in child_elements(element) {
        let value = structure(child, is_within_text || is_mixed);
        members.entry(keys.key(child)).or_default().push(value);
    }
    if members.is_empty() {
        return Value::text(own_text);
    }
    if !(own_text.is_empty() || is_mixed && is_within_text) {
        members.insert("#text".into(), vec![Value::text(trimmed_text(element.descendants()))]);
    }
    if is_mixed {
        members.insert(ORDER.into(), vec![order(element, &keys)]);
    }
    let members = members.into_iter().map(|(key, values)| match <[Value; 1]>::try_from(values) {
        Ok([only]) => (key.into(), only),
        Err(several) => (key.into(), Value::List(several.into_iter().collect())),
    });
    members.collect::<Map>().into()
}

fn order(element: Node<'_, '_>, keys: &Keys<'_>) -> Value {
    let part = |node: Node<'_, '_>| match node.is_element() {
        true => Some(List::from_iter([Value::from(&*keys.key(node))]).into()),
        false => node.text().filter(|_| node.is_text()).map(Value::from),
    };
    Value::List(element.children().filter_map(part).collect())
}

/// The keys of an element's children: their local names, except where one is used in several
/// namespaces. Those are keyed as they are first written, or failing that as `{uri}name`.
#[derive(Default)]
struct Keys<'a>(HashMap<(&'a str, &'a str), Cow<'a, str>>);

impl<'a> Keys<'a> {
    fn of(parent: Node<'a, 'a>) -> Self {
        let mut uris = child_elements(parent).map(|child| expanded_name(child).0);
        let first = uris.next();
        if uris.all(|uri| Some(uri) == first) {
            return Self::default();
        }
        let mut written = IndexMap::new();
        for child in child_elements(parent) {
            written.entry(expanded_name(child)).or_insert_with(|| StartTag::of(child).name);
        }
        let (mut locals, mut spellings) = (HashMap::<_, usize>::new(), HashMap::<_, usize>::new());
        for ((_, local), spelling) in &written {
            *locals.entry(*local).or_default() += 1;
            *spellings.entry(*spelling).or_default() += 1;
        }
        let shared = written.into_iter().filter(|((_, local), _)| locals[local] > 1);
        let keys = shared.map(|(name @ (uri, local), spelling)| match spellings[spelling] {
            2.. if !uri.is_empty() => (name, format!("{{{uri}}}{local}").into()),
            _ => (name, spelling.into()),
        });
        Self(keys.collect())
    }

    fn key(&self, child: Node<'a, 'a>) -> Cow<'a, str> {
        let name = expanded_name(child);
        self.0.get(&name).cloned().unwrap_or(name.1.into())
    }
}

fn expanded_name<'a>(element: Node<'a, 'a>) -> (&'a str, &'a str) {
    (element.tag_name().namespace().unwrap_or_default(), element.tag_name().name())
}
