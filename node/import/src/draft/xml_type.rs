//! A message type that an XSD describes, and the fields that it has.

use std::cell::RefCell;

use super::Field;
use crate::schema::{Schema, SchemaSet, Tree};
use crate::solution::Solution;
use crate::xpath::{self, Step};

pub(crate) struct XmlType {
    pub(crate) name: String,
    pub(crate) schema: Schema,
    pub(crate) root: String,
    /// By their properties.
    pub(crate) promoted: Vec<(String, Field)>,
    pub(super) tree: RefCell<Option<Tree>>,
}

impl XmlType {
    /// As `BTS.MessageType` has it.
    pub(crate) fn message_type(&self) -> String {
        match self.schema.namespace() {
            "" => self.root.clone(),
            namespace => format!("{namespace}#{}", self.root),
        }
    }

    pub(crate) fn with_tree<T>(
        &self,
        solution: &Solution,
        act: impl FnOnce(&mut Tree) -> Option<T>,
    ) -> Option<T> {
        let mut tree = self.tree.borrow_mut();
        if tree.is_none() {
            *tree = Tree::new(SchemaSet::of(solution, &self.schema), &self.root);
        }
        act(tree.as_mut()?)
    }

    /// A distinguished field, by the names that lead to it.
    pub(crate) fn distinguished(&self, solution: &Solution, names: &[&str]) -> Option<Field> {
        let is_it = |steps: &Vec<Step>| {
            steps
                .iter()
                .skip(1)
                .map(|it| it.name.replace(['-', '.'], "_"))
                .eq(names.iter().copied())
        };
        let mut noted = self.schema.promotions(&self.root).into_iter();
        let noted = noted.find(|it| xpath::steps(&it.xpath).is_some_and(|it| is_it(&it)));
        let xpath = noted.map(|it| it.xpath).or_else(|| {
            // It may be noted in a schema that this one imports.
            self.with_tree(solution, |tree| {
                let mut path = (Tree::ROOT, format!("/{}", self.root));
                for name in names {
                    let node =
                        tree.children(path.0).into_iter().find(|it| tree[*it].name == *name)?;
                    path = (
                        node,
                        format!(
                            "{}/{}{name}",
                            path.1,
                            if tree[node].is_attribute { "@" } else { "" }
                        ),
                    );
                }
                Some(path.1)
                    .filter(|_| tree.children(path.0).iter().all(|it| tree[*it].is_attribute))
            })
        });
        Some(self.field(solution, &xpath?))
    }

    /// `xpath` is absolute.
    pub(super) fn field(&self, solution: &Solution, xpath: &str) -> Field {
        let steps = xpath::steps(xpath).filter(|it| it.len() > 1).map(|it| it[1..].to_vec());
        let find = |tree: &mut Tree| {
            tree.find(Tree::ROOT, steps.as_ref()?).map(|it| tree[it].simple_type.clone())
        };
        let simple_type = self.with_tree(solution, find).unwrap_or("string".into());
        Field { xpath: xpath.into(), steps, simple_type }
    }
}
