//! A schema with all that it imports and includes.

use std::collections::HashMap;
use std::rc::Rc;

use super::Schema;
use crate::gap::Gap;
use crate::solution::Solution;
use crate::xml::Element;

pub(crate) struct SchemaSet {
    /// Each with its namespace. One that has none takes that of the schema which includes it.
    pub(super) members: Vec<(Schema, String)>,
    /// What is declared at the top of each, by its kind, namespace and name.
    declared: HashMap<(&'static str, String, String), Declaration>,
    /// References that lead nowhere.
    pub(crate) gaps: Vec<Gap>,
}

#[derive(Clone)]
pub(super) struct Declaration {
    pub(super) element: Rc<Element>,
    /// The index of its schema in the set.
    pub(super) member: usize,
}

impl Declaration {
    pub(super) fn inner(&self, element: &Rc<Element>) -> Self {
        Self { element: element.clone(), member: self.member }
    }
}

impl SchemaSet {
    pub(crate) fn of(solution: &Solution, schema: &Schema) -> Self {
        let members = vec![(schema.clone(), schema.namespace().to_owned())];
        let mut set = Self { members, declared: HashMap::new(), gaps: Vec::new() };
        let mut member = 0;
        while let Some((schema, namespace)) = set.members.get(member).cloned() {
            for element in &schema.root.children {
                let kind = match &*element.name {
                    "complexType" | "simpleType" => "type",
                    "element" => "element",
                    "attribute" => "attribute",
                    "group" => "group",
                    "attributeGroup" => "attributeGroup",
                    _ => continue,
                };
                let key = (kind, namespace.clone(), element.get("name").into());
                set.declared.entry(key).or_insert(Declaration { element: element.clone(), member });
            }
            for reference in schema.references() {
                match Schema::find(solution, reference.get("schemaLocation"), &schema.path) {
                    Ok(found) if set.schemas().any(|it| Rc::ptr_eq(&it.root, &found.root)) => {}
                    Ok(found) if reference.name == "import" => {
                        set.members.push((found.clone(), found.namespace().into()))
                    }
                    Ok(found) => set.members.push((found, namespace.clone())),
                    Err(gap) => set.gaps.push(gap),
                }
            }
            member += 1;
        }
        set
    }

    pub(crate) fn schemas(&self) -> impl Iterator<Item = &Schema> {
        self.members.iter().map(|it| &it.0)
    }

    pub(super) fn global(
        &self,
        kind: &'static str,
        namespace: &str,
        name: &str,
    ) -> Option<&Declaration> {
        self.declared.get(&(kind, namespace.into(), name.into()))
    }

    /// What an attribute such as `type` or `ref` names.
    pub(super) fn follow(
        &self,
        from: &Declaration,
        attribute: &str,
        kind: &'static str,
    ) -> Option<&Declaration> {
        let (namespace, name) = from.element.resolve(from.element.attribute(attribute)?);
        let adopted = || self.global(kind, &self.members[from.member].1, name);
        self.global(kind, namespace, name).or_else(|| adopted().filter(|_| namespace.is_empty()))
    }
}
