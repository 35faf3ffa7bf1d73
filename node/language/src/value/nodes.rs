//! Selections of XML elements or attributes.
//!
//! A path that matches nothing gives an empty selection. The error comes only when that is used as
//! a single value.

use std::slice;
use std::sync::Arc;

use super::shorten;
use crate::document::Parsed;
use crate::{Body, EvalError, Value, allowance, did_you_mean};

/// A path stops growing here, so that a long chain of selections stays linear.
const PATH_BYTES_MAX: usize = 512;

/// Zero or more nodes of one document, in document order.
#[derive(Clone, Debug)]
pub struct Nodes {
    /// How they were reached, for errors: `Invoice.InvoiceLine`.
    pub path: Arc<str>,
    pub items: NodeItems,
}

#[derive(Clone, Debug)]
pub enum NodeItems {
    /// Elements, by their position in document order; the root is 0.
    Elements { body: Body, ordinals: Arc<[u32]> },
    /// Attributes, by their values.
    Attributes(Arc<[Arc<str>]>),
}

impl Nodes {
    pub fn len(&self) -> usize {
        match &self.items {
            NodeItems::Elements { ordinals, .. } => ordinals.len(),
            NodeItems::Attributes(values) => values.len(),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The selection of just that node.
    pub fn get(&self, index: usize) -> Option<Nodes> {
        if (index, self.len()) == (0, 1) {
            return Some(self.clone());
        }
        let items = match &self.items {
            NodeItems::Elements { body, ordinals } => {
                NodeItems::Elements { body: body.clone(), ordinals: [*ordinals.get(index)?].into() }
            }
            NodeItems::Attributes(values) => {
                NodeItems::Attributes(slice::from_ref(values.get(index)?).into())
            }
        };
        Some(Nodes { path: self.path_with(&["[", &index.to_string(), "]"]), items })
    }

    /// Every element's children called `name`, or attribute if it starts with `@`; and how many
    /// nodes that looked at. That is none if the selection is shared with the document's index.
    pub(crate) fn select(&self, name: &str) -> Result<(Nodes, usize), EvalError> {
        let path = self.path_with(&[".", &shorten(name, PATH_BYTES_MAX)]);
        if self.is_empty() {
            return Ok((Nodes { path, items: self.items.clone() }, 0));
        }
        let NodeItems::Elements { body, ordinals } = &self.items else {
            return Err(EvalError::new(format!(
                "cannot select {path}: an attribute holds only text"
            )));
        };
        let document = body.document()?;
        let xml = document.xml()?;
        let elements = ordinals.iter().copied();
        let (items, visited) = match name.strip_prefix('@') {
            Some(name) => {
                let values = elements.filter_map(|element| {
                    xml.attribute(element, name)
                        .or_else(|| xml.attribute(element, local_name(name)))
                });
                let values = values.map(|value| value.trim_ascii().into()).collect();
                (NodeItems::Attributes(values), ordinals.len())
            }
            None if let [only] = **ordinals
                && xml.is_wide(xml.node(only))
                && let found = xml.namesakes(xml.node(only), local_name(name))? =>
            {
                (NodeItems::Elements { body: body.clone(), ordinals: found.ordinals }, 0)
            }
            None => {
                allowance::spend(ordinals.len())?;
                let name = local_name(name);
                let visited = elements.clone().map(|element| 1 + xml.child_count(element)).sum();
                let ordinals = elements.flat_map(|element| xml.children(element, name)).collect();
                (NodeItems::Elements { body: body.clone(), ordinals }, visited)
            }
        };
        Ok((Nodes { path, items }, visited))
    }

    /// The body and the ordinal of its one node, if that is an element.
    pub(crate) fn only_element(&self) -> Option<(&Body, u32)> {
        let NodeItems::Elements { body, ordinals } = &self.items else { return None };
        if let [only] = **ordinals { Some((body, only)) } else { None }
    }

    /// Whether it is one element with `xsi:nil`.
    pub(crate) fn is_nil(&self) -> bool {
        let Some((body, only)) = self.only_element() else { return false };
        body.document().is_ok_and(|document| document.xml().is_ok_and(|xml| xml.is_nil(only)))
    }

    /// The trimmed text of its one node, or null if that is nil; and how many nodes that looked at.
    pub(crate) fn value(&self) -> Result<(Value, usize), EvalError> {
        match (&self.items, self.len()) {
            (_, 0) => Err(EvalError::no_node(self)),
            (NodeItems::Attributes(values), 1) => Ok((Value::text(values[0].clone()), 1)),
            (NodeItems::Elements { body, ordinals }, 1) => {
                let document = body.document()?;
                let xml = document.xml()?;
                let only = ordinals[0];
                // Joined, the parts would lack their separators.
                if document.format().edi().is_some()
                    && let Some(part) = xml.child_names(only).next()
                {
                    let path = &self.path;
                    return Err(EvalError::new(format!(
                        "{path} has parts; read one, such as {path}.{part}"
                    )));
                }
                let value =
                    if xml.is_nil(only) { Value::Null } else { Value::text(xml.text(only)) };
                Ok((value, xml.child_count(only)))
            }
            (_, count) => Err(EvalError::new(format!(
                "{} selects {count} nodes where one value is needed; pick one with [0], or use \
                 them all with sum(), join() or map()",
                self.path
            ))),
        }
    }

    /// For an empty selection, what is probably wrong with its path.
    pub(crate) fn advice(&self) -> Option<String> {
        let NodeItems::Elements { body, .. } = &self.items else { return None };
        let document = body.document().ok()?;
        let xml = document.xml().ok()?;
        let mut steps = self.path.split('.').filter_map(|step| step.split('[').next());
        let root = steps.next()?;
        let mut parents = vec![0];
        for (depth, step) in steps.map(local_name).enumerate() {
            let found: Vec<u32> = parents.iter().flat_map(|&at| xml.children(at, step)).collect();
            if found.is_empty() {
                if depth == 0 && step == root {
                    return Some(format!("`body` is already the root element, so drop `.{root}`"));
                }
                let names = parents.iter().flat_map(|&at| xml.child_names(at)).take(1000);
                return did_you_mean(step, names).map(|name| format!("did you mean `{name}`?"));
            }
            parents = found;
        }
        None
    }

    pub(super) fn weight(&self) -> usize {
        self.path.len()
            + match &self.items {
                NodeItems::Elements { ordinals, .. } => 16 + 4 * ordinals.len(),
                NodeItems::Attributes(values) => values.iter().map(|value| 8 + value.len()).sum(),
            }
    }

    fn path_with(&self, suffix: &[&str]) -> Arc<str> {
        if self.path.len() > PATH_BYTES_MAX {
            return self.path.clone();
        }
        let mut path = String::with_capacity(self.path.len() + 64);
        path.push_str(&self.path);
        path.extend(suffix.iter().copied());
        path.into()
    }
}

/// Names match in any namespace, so a prefix copied from the document is ignored.
pub(crate) fn local_name(name: &str) -> &str {
    name.split_once(':').map_or(name, |(_, local)| local)
}

impl PartialEq for Nodes {
    fn eq(&self, other: &Self) -> bool {
        match (&self.items, &other.items) {
            (NodeItems::Attributes(ours), NodeItems::Attributes(theirs)) => ours == theirs,
            (
                NodeItems::Elements { body, ordinals },
                NodeItems::Elements { body: their_body, ordinals: theirs },
            ) => {
                let bytes = |body: &Body| body.document().ok().map(|held| held.bytes().clone());
                ordinals == theirs && (body.ptr_eq(their_body) || bytes(body) == bytes(their_body))
            }
            _ => false,
        }
    }
}

impl Body {
    /// What `m.body` is: JSON as values, and XML as a selection of its root.
    pub fn value(&self) -> Result<Value, EvalError> {
        Ok(match self.document()?.parsed()? {
            Parsed::Value(value) => value.clone(),
            Parsed::Xml(xml) => Value::Nodes(Nodes {
                path: crate::document::excerpt(xml.local_name(0)).into(),
                items: NodeItems::Elements { body: self.clone(), ordinals: Arc::new([0]) },
            }),
        })
    }
}
