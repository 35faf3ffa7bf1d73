//! One field of a message, as an expression reads it and as `edit` names it.

use crate::code::{Cel, Type};
use crate::names::identifier;
use crate::schema::{NodeId, Tree};
use crate::xpath::Step;

#[derive(Clone)]
pub(crate) struct Field {
    pub(super) xpath: String,
    /// From inside the root. `None` if its XPath is more than a row of names.
    pub(super) steps: Option<Vec<Step>>,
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

impl Field {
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
