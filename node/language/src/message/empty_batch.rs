//! Checks whether a batch is really empty when its `split` selects nothing.
//!
//! A split that selects nothing publishes nothing, and its document is gone. So that is allowed
//! only when the document itself shows that there was nothing to select.

use roxmltree::Node;

use crate::document::excerpt;
use crate::value::local_name;
use crate::{Body, EvalError, Expression, Name, Value};

/// The reason to think that `split` has missed items, or `None` if the batch is really empty.
pub(super) fn objection(split: &Expression, body: &Body) -> Result<Option<String>, EvalError> {
    let reads = split.reads().into_iter().filter(|read| &*read.variable == "body");
    let paths: Vec<_> = reads.map(|read| read.path).collect();
    let document = body.document()?;
    let is_empty = match document.xml() {
        Ok(xml) => {
            let root = xml.node(0);
            if let Some(item) = paths.iter().find_map(|path| misplaced(root, path)) {
                return Ok(Some(format!("there is an element {}", excerpt(&path_of(item)))));
            }
            root.children().all(has_no_data)
                || paths.iter().any(|it| ends_in_empty_element(root, it))
        }
        Err(_) => {
            let value = body.value()?;
            is_blank(&value) || paths.iter().any(|path| ends_in_empty_list(&value, path))
        }
    };
    Ok((!is_empty).then(|| "the document is not empty".into()))
}

fn is_blank(value: &Value) -> bool {
    match value {
        Value::List(items) => items.is_empty(),
        Value::Map(entries) => entries.is_empty(),
        Value::String(text) => text.trim().is_empty(),
        _ => false,
    }
}

fn ends_in_empty_list(body: &Value, path: &[Name]) -> bool {
    let found = path.iter().try_fold(body.clone(), |value, name| value.field(name));
    found.is_ok_and(|value| is_blank(&value) && !matches!(value, Value::String(_)))
}

/// Whether a node has no text and no attribute, at any depth.
fn has_no_data(node: Node<'_, '_>) -> bool {
    node.descendants().all(|it| match it.text().filter(|_| it.is_text()) {
        Some(text) => text.trim().is_empty(),
        None => it.attributes().len() == 0,
    })
}

fn is_named(node: Node<'_, '_>, name: &str) -> bool {
    node.is_element() && node.tag_name().name() == local_name(name)
}

/// The last elements that a path reaches, and whether those are at its end.
fn follow<'a>(root: Node<'a, 'a>, path: &[Name]) -> (Vec<Node<'a, 'a>>, bool) {
    let mut reached = vec![root];
    for name in path {
        let children = reached.iter().flat_map(Node::children);
        let next: Vec<_> = children.filter(|it| is_named(*it, name)).collect();
        if next.is_empty() {
            return (reached, false);
        }
        reached = next;
    }
    (reached, true)
}

/// As `Orders.Order` does in `<Batch><Id>7</Id><Orders/></Batch>`.
fn ends_in_empty_element(root: Node<'_, '_>, path: &[Name]) -> bool {
    let (reached, is_whole) = follow(root, path);
    let is_filler = |it: Node<'_, '_>| !it.is_element() && has_no_data(it);
    !is_whole && reached.iter().flat_map(Node::children).all(is_filler)
}

/// An element that has the name which a path ends with, where the path does not lead.
fn misplaced<'a>(root: Node<'a, 'a>, path: &[Name]) -> Option<Node<'a, 'a>> {
    let name = path.last().filter(|_| !follow(root, path).1)?;
    root.descendants().skip(1).find(|it| is_named(*it, name))
}

/// As an expression reaches it: `body.Orders.Order`.
fn path_of(element: Node<'_, '_>) -> String {
    let inner = element.ancestors().filter(|it| it.parent_element().is_some());
    let mut names: Vec<_> = inner.map(|it| it.tag_name().name()).chain(["body"]).collect();
    names.reverse();
    names.join(".")
}
