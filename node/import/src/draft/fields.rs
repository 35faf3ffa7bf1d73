//! One field of a message, as an expression reads it and as `edit` names it.

use super::XmlType;
use crate::code::{Cel, Type};
use crate::names::identifier;
use crate::schema::{NodeId, SchemaSet, Tree};
use crate::solution::Solution;
use crate::xpath::{self, Step};

#[derive(Clone)]
pub(crate) struct Field {
    xpath: String,
    /// From inside the root. `None` if its XPath is more than a row of names.
    steps: Option<Vec<Step>>,
    /// The type of XSD's own that it derives from.
    pub(crate) simple_type: String,
}

/// `owner.name`, however the name is spelt.
pub(crate) fn child(owner: &str, name: &str) -> String {
    if identifier(name) == name {
        format!("{owner}.{name}")
    } else {
        format!("{owner}[{}]", Cel::string(name))
    }
}

impl XmlType {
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
        Some(Field::at(solution, self, &xpath?))
    }
}

impl Field {
    /// `xpath` is absolute.
    pub(crate) fn at(solution: &Solution, owner: &XmlType, xpath: &str) -> Self {
        let steps = xpath::steps(xpath).filter(|it| it.len() > 1).map(|it| it[1..].to_vec());
        let find = |tree: &mut Tree| {
            tree.find(Tree::ROOT, steps.as_ref()?).map(|it| tree[it].simple_type.clone())
        };
        let simple_type = owner.with_tree(solution, find).unwrap_or("string".into());
        Self { xpath: xpath.into(), steps, simple_type }
    }

    pub(crate) fn node(&self, tree: &mut Tree) -> Option<NodeId> {
        tree.find(Tree::ROOT, self.steps.as_ref()?)
    }

    pub(crate) fn kind(&self) -> Type {
        Type::of_xsd(&self.simple_type)
    }

    /// From `root`, which is an expression for the root element.
    pub(crate) fn path(&self, root: &str) -> Option<String> {
        Some(self.steps.as_ref()?.iter().fold(root.to_owned(), |path, step| {
            let name = format!("{}{}", if step.is_attribute { "@" } else { "" }, step.name);
            let position = step.position.map(|it| format!("[{}]", it.saturating_sub(1)));
            child(&path, &name) + &position.unwrap_or_default()
        }))
    }

    pub(crate) fn select(&self, root: &str) -> Cel {
        let by_xpath = || format!("xpath({root}, {})", Cel::string(&self.xpath));
        Cel::atom(self.path(root).unwrap_or_else(by_xpath), Type::Node)
    }

    /// As a key of `edit`.
    pub(crate) fn key(&self) -> String {
        self.path("").map_or_else(|| self.xpath.clone(), |it| it.trim_start_matches('.').into())
    }
}
