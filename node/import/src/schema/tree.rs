//! The elements and attributes that a message may have, as the mapper shows them.
//!
//! A schema may be recursive, so a node gets its children only when they are asked for. Sequences
//! and choices are no nodes: their members are optional or repeat in their stead.

use std::collections::HashSet;
use std::rc::Rc;

use super::set::Declaration;
use super::{Schema, SchemaSet, XSD};
use crate::xml::{Element, is_yes};
use crate::xpath::Step;

/// Far more than the derivations and groups that any real type is made of.
const DERIVATIONS_MAX: usize = 64;

/// Where a search for defaults gives up.
const NODES_MAX: usize = 200_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct NodeId(usize);

pub(crate) struct Node {
    pub(crate) name: String,
    pub(crate) namespace: String,
    pub(crate) parent: Option<NodeId>,
    pub(crate) is_attribute: bool,
    pub(crate) is_optional: bool,
    pub(crate) is_repeating: bool,
    /// It is one of the alternatives of a choice.
    pub(crate) is_alternative: bool,
    /// The sequence or choice that it is in repeats, and which one that is.
    pub(crate) repeating_group: Option<usize>,
    pub(crate) is_nillable: bool,
    /// Its type is complex.
    pub(crate) is_record: bool,
    /// Its `default` or its `fixed`.
    pub(crate) default: Option<String>,
    /// The type of XSD's own that its text derives from, such as `int`.
    pub(crate) simple_type: String,
    declaration: Declaration,
    children: Option<Vec<NodeId>>,
}

pub(crate) struct Tree {
    pub(crate) set: SchemaSet,
    nodes: Vec<Node>,
}

#[derive(Clone, Copy, Default)]
struct Occurs {
    is_optional: bool,
    is_alternative: bool,
    repeating_group: Option<usize>,
}

fn repeats(particle: &Element) -> bool {
    !matches!(particle.get("maxOccurs").trim(), "" | "0" | "1")
}

impl std::ops::Index<NodeId> for Tree {
    type Output = Node;

    fn index(&self, id: NodeId) -> &Node {
        &self.nodes[id.0]
    }
}

impl Tree {
    pub(crate) const ROOT: NodeId = NodeId(0);

    pub(crate) fn new(set: SchemaSet, root: &str) -> Option<Self> {
        let mut members = set.members.iter();
        let root = members.find_map(|it| set.global("element", &it.1, root))?.clone();
        let mut tree = Self { set, nodes: Vec::new() };
        tree.add(None, &root, Occurs::default());
        Some(tree)
    }

    /// The schema that declares it.
    pub(crate) fn schema_of(&self, id: NodeId) -> &Schema {
        &self.set.members[self[id].declaration.member].0
    }

    /// Those that have been asked for.
    pub(crate) fn known_children(&self, id: NodeId) -> &[NodeId] {
        self[id].children.as_deref().unwrap_or_default()
    }

    pub(crate) fn children(&mut self, id: NodeId) -> Vec<NodeId> {
        if self[id].children.is_none() {
            let mut particles = Vec::new();
            if let Some(content) = self.type_of(&self[id].declaration) {
                self.gather(&content, Occurs::default(), 0, &mut particles);
            }
            let children = particles.iter().map(|(it, occurs)| self.add(Some(id), it, *occurs));
            self.nodes[id.0].children = Some(children.collect());
        }
        self.known_children(id).into()
    }

    /// From the root down to the node itself.
    pub(crate) fn lineage(&self, id: NodeId) -> Vec<NodeId> {
        let mut all = Vec::from_iter(std::iter::successors(Some(id), |it| self[*it].parent));
        all.reverse();
        all
    }

    pub(crate) fn is_within(&self, id: NodeId, outer: NodeId) -> bool {
        std::iter::successors(Some(id), |it| self[*it].parent).any(|it| it == outer)
    }

    /// The node that `steps` lead to from `start`.
    pub(crate) fn find(&mut self, start: NodeId, steps: &[Step]) -> Option<NodeId> {
        steps.iter().try_fold(start, |parent, step| {
            let mut children = self.children(parent);
            children.retain(|it| {
                self[*it].name == step.name && self[*it].is_attribute == step.is_attribute
            });
            children.get(step.position.unwrap_or(1).saturating_sub(1)).or(children.first()).copied()
        })
    }

    /// Every node that has a default. `None` if there are too many to look through.
    pub(crate) fn defaults(&mut self) -> Option<Vec<NodeId>> {
        let has_default =
            |it: &&Rc<Element>| it.attribute("default").or(it.attribute("fixed")).is_some();
        let mut found = Vec::new();
        if self.set.schemas().any(|it| it.root.descendants().iter().any(has_default)) {
            self.find_defaults(Self::ROOT, &mut HashSet::new(), &mut found)?;
        }
        Some(found)
    }

    /// `passed` has the types that the node is in, and those that have been found to have none.
    fn find_defaults(
        &mut self,
        id: NodeId,
        passed: &mut HashSet<*const Element>,
        found: &mut Vec<NodeId>,
    ) -> Option<()> {
        found.extend(self[id].default.as_ref().map(|_| id));
        let content = self.type_of(&self[id].declaration).map(|it| Rc::as_ptr(&it.element));
        let Some(content) = content.filter(|it| self[id].is_record && passed.insert(*it)) else {
            return Some(());
        };
        let before = found.len();
        for child in self.children(id) {
            (self.nodes.len() < NODES_MAX).then(|| self.find_defaults(child, passed, found))??;
        }
        if found.len() > before {
            passed.remove(&content);
        }
        Some(())
    }

    fn add(&mut self, parent: Option<NodeId>, particle: &Declaration, occurs: Occurs) -> NodeId {
        let is_attribute = particle.element.name == "attribute";
        let kind = if is_attribute { "attribute" } else { "element" };
        let declaration = self.set.follow(particle, "ref", kind).unwrap_or(particle).clone();
        let (own, declared) = (&particle.element, &declaration.element);
        let (schema, target) = &self.set.members[declaration.member];
        let form =
            declared.attribute("form").or(schema.root.attribute(&format!("{kind}FormDefault")));
        let (namespace, name) = match own.attribute("ref") {
            Some(name) if Rc::ptr_eq(own, declared) => own.resolve(name),
            None if parent.is_some() && form != Some("qualified") => ("", declared.get("name")),
            _ => (&**target, declared.get("name")),
        };
        let default =
            |it: &Element| it.attribute("fixed").or(it.attribute("default")).map(String::from);
        self.nodes.push(Node {
            name: name.into(),
            namespace: namespace.into(),
            parent,
            is_attribute,
            is_optional: match is_attribute {
                true => own.get("use") != "required",
                false => occurs.is_optional || own.get("minOccurs").trim() == "0",
            },
            is_repeating: !is_attribute && (repeats(own) || occurs.repeating_group.is_some()),
            is_alternative: occurs.is_alternative && !is_attribute,
            repeating_group: occurs.repeating_group.filter(|_| !is_attribute),
            is_nillable: is_yes(declared.get("nillable")),
            is_record: self
                .type_of(&declaration)
                .is_some_and(|it| it.element.name == "complexType"),
            default: default(own).or(default(declared)),
            simple_type: self.simple_type(&declaration),
            declaration: declaration.clone(),
            children: None,
        });
        NodeId(self.nodes.len() - 1)
    }

    fn type_of(&self, declaration: &Declaration) -> Option<Declaration> {
        let element = &declaration.element;
        let own = element.child("complexType").or(element.child("simpleType"));
        own.map(|it| declaration.inner(it))
            .or_else(|| self.set.follow(declaration, "type", "type").cloned())
    }

    fn simple_type(&self, declaration: &Declaration) -> String {
        let mut at = declaration.clone();
        for _ in 0..DERIVATIONS_MAX {
            let named = at.element.attribute("type").or(at.element.attribute("base"));
            if let Some((XSD, name)) = named.map(|it| at.element.resolve(it)) {
                return name.into();
            }
            let inner = ["simpleType", "complexType", "simpleContent", "restriction", "extension"];
            let inner = inner.into_iter().find_map(|it| at.element.child(it));
            let named =
                ["type", "base"].into_iter().find_map(|it| self.set.follow(&at, it, "type"));
            let Some(next) = named.cloned().or(inner.map(|it| at.inner(it))) else { break };
            at = next;
        }
        "string".into()
    }

    /// The elements and attributes in a type or in a part of one.
    fn gather(
        &self,
        part: &Declaration,
        occurs: Occurs,
        depth: usize,
        found: &mut Vec<(Declaration, Occurs)>,
    ) {
        for element in part.element.children.iter().filter(|_| depth < DERIVATIONS_MAX) {
            let child = part.inner(element);
            let grouped = Occurs {
                is_optional: occurs.is_optional || element.get("minOccurs").trim() == "0",
                is_alternative: occurs.is_alternative || element.name == "choice",
                repeating_group: occurs.repeating_group.or(repeats(element).then_some(found.len())),
            };
            let named = match &*element.name {
                "element" | "attribute" => {
                    found.push((child, occurs));
                    continue;
                }
                "group" => self.set.follow(&child, "ref", "group"),
                "attributeGroup" => self.set.follow(&child, "ref", "attributeGroup"),
                "extension" => self.set.follow(&child, "base", "type"),
                _ => None,
            };
            for inner in named.into_iter().chain([&child]).filter(|_| element.name != "annotation")
            {
                self.gather(inner, grouped, depth + 1, found);
            }
        }
    }
}
