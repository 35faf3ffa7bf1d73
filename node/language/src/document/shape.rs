//! Which names a schema allows where, in which namespace and in which order. `check` holds paths
//! against it, and new XML follows it.
//!
//! Invariant: what a schema leaves open, or says in a way that is not understood here, allows
//! anything.

use indexmap::IndexMap;
use roxmltree::Node;

use crate::value::local_name;
use crate::{Name, did_you_mean};

/// Indexes into [`Shape::contents`].
pub(super) const ANYTHING: usize = 0;
pub(super) const TEXT: usize = 1;
/// Its children are the roots that a document may have.
pub(super) const DOCUMENT: usize = 2;

/// Types refer to each other by index, since one may hold itself.
#[derive(Debug)]
pub(crate) struct Shape {
    pub(super) contents: Vec<Content>,
}

/// What an element or an object may hold.
#[derive(Debug, Default)]
pub(super) struct Content {
    /// By local name, in the schema's order.
    pub(super) children: IndexMap<Name, Child>,
    /// With their namespaces.
    pub(super) attributes: IndexMap<Name, Name>,
    pub(super) takes_any_child: bool,
    pub(super) takes_any_attribute: bool,
    /// Its children may also come in another order than the schema's.
    pub(super) is_unordered: bool,
}

#[derive(Debug)]
pub(super) struct Child {
    /// `None` if the name is used in several. Empty for no namespace.
    pub(super) namespace: Option<Name>,
    pub(super) content: usize,
    pub(super) is_required: bool,
    /// Children come by ascending rank. Those that may come in any order share one.
    pub(super) rank: usize,
}

/// One [`Content`] of a shape.
#[derive(Clone, Copy)]
pub(crate) struct Part<'a> {
    shape: &'a Shape,
    content: &'a Content,
}

/// What a message type says of the XML that is written for it.
#[derive(Clone, Copy, Default)]
pub(crate) struct Form<'a> {
    pub(crate) shape: Option<&'a Shape>,
    /// The elements inside the root are in no namespace, where no schema says otherwise.
    pub(crate) is_unqualified: bool,
}

/// Where a path leaves a shape.
pub(crate) struct Misstep {
    /// Of the name that cannot be there.
    pub(crate) index: usize,
    pub(crate) advice: Option<String>,
}

impl Shape {
    pub(super) fn new() -> Self {
        let anything =
            Content { takes_any_child: true, takes_any_attribute: true, ..Content::default() };
        Self { contents: vec![anything, Content::default(), Content::default()] }
    }

    fn part(&self, index: usize) -> Part<'_> {
        Part { shape: self, content: &self.contents[index] }
    }

    pub(crate) fn document(&self) -> Part<'_> {
        self.part(DOCUMENT)
    }

    /// The namespace and the name of its root, if it has just one.
    pub(crate) fn only_root(&self) -> Option<(&Name, &Name)> {
        let (name, root) = self.contents[DOCUMENT]
            .children
            .first()
            .filter(|_| self.contents[DOCUMENT].children.len() == 1)?;
        Some((root.namespace.as_ref()?, name))
    }

    pub(crate) fn has_unqualified(&self) -> bool {
        let mut children = self.contents.iter().flat_map(|it| it.children.values());
        children.any(|it| it.namespace.as_deref() == Some(""))
    }

    /// What an element of a document may hold.
    pub(crate) fn of_element(&self, element: Node<'_, '_>) -> Option<Part<'_>> {
        let names = Vec::from_iter(
            element.ancestors().filter(Node::is_element).map(|it| it.tag_name().name()),
        );
        names.into_iter().rev().try_fold(self.document(), Part::child)
    }

    /// `None` if some document may have these fields inside its root. Otherwise, the furthest that
    /// they get in any.
    pub(crate) fn misstep(&self, fields: &[Name]) -> Option<Misstep> {
        let roots = self.contents[DOCUMENT].children.iter();
        let each = roots.map(|(name, root)| self.part(root.content).misstep(name, fields));
        each.collect::<Option<Vec<_>>>()?
            .into_iter()
            .max_by_key(|it| (it.index, it.advice.is_some()))
    }
}

impl<'a> Part<'a> {
    pub(crate) fn child(self, name: &str) -> Option<Self> {
        self.content.children.get(name).map(|it| self.shape.part(it.content))
    }

    pub(crate) fn namespace(self, child: &str) -> Option<&'a Name> {
        self.content.children.get(child)?.namespace.as_ref()
    }

    /// `None` if it has no children.
    pub(crate) fn has_unqualified(self) -> Option<bool> {
        let namespaces = self.content.children.values().map(|it| it.namespace.as_deref());
        namespaces.map(|it| it == Some("")).max()
    }

    pub(crate) fn attribute_namespace(self, name: &str) -> Option<&'a Name> {
        self.content.attributes.get(name)
    }

    pub(crate) fn requires(self, child: &str) -> bool {
        self.content.children.get(child).is_some_and(|it| it.is_required)
    }

    pub(crate) fn rank(self, child: &str) -> Option<usize> {
        self.content.children.get(child).map(|it| it.rank)
    }

    /// Whether its children must come by their [ranks](Self::rank).
    pub(crate) fn is_ordered(self) -> bool {
        !self.content.is_unordered
    }

    fn misstep(mut self, root: &str, fields: &[Name]) -> Option<Misstep> {
        for (index, field) in fields.iter().enumerate() {
            let Content { children, attributes, takes_any_child, takes_any_attribute, .. } =
                self.content;
            // In XML a prefix is ignored. In JSON it is part of the key.
            if let Some(child) = self.child(field).or_else(|| self.child(local_name(field))) {
                self = child;
                continue;
            }
            let is_allowed = match field.strip_prefix('@').map(local_name) {
                Some(name) => {
                    *takes_any_attribute
                        || attributes.contains_key(name)
                        || XSI_ATTRIBUTES.contains(&name)
                }
                None => *takes_any_child || &**field == "#text",
            };
            if is_allowed {
                return None;
            }
            let known = children
                .keys()
                .map(|it| it.to_string())
                .chain(attributes.keys().map(|it| format!("@{it}")));
            let known = Vec::from_iter(known);
            let near = did_you_mean(field, known.iter().map(String::as_str));
            let advice = match near {
                _ if index == 0 && **field == *root => {
                    Some(format!("`body` is already the root element, so drop `.{root}`"))
                }
                near => near.map(|it| format!("did you mean \"{it}\"?")),
            };
            return Some(Misstep { index, advice });
        }
        None
    }
}

/// Any element may have these.
const XSI_ATTRIBUTES: [&str; 4] = ["type", "nil", "schemaLocation", "noNamespaceSchemaLocation"];
