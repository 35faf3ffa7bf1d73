//! XSDs, and what BizTalk notes in them.

mod set;
mod tree;

use std::path::{Path, PathBuf};
use std::rc::Rc;

pub(crate) use self::set::SchemaSet;
pub(crate) use self::tree::{Node, NodeId, Tree};
use crate::gap::{Cause, Gap, Outcome};
use crate::solution::{Solution, unreadable};
use crate::xml::{Element, is_yes};

pub(crate) const XSD: &str = "http://www.w3.org/2001/XMLSchema";

#[derive(Clone)]
pub(crate) struct Schema {
    /// Of the map that holds it, if it is not a file itself.
    pub(crate) path: PathBuf,
    pub(crate) root: Rc<Element>,
}

/// A field that is promoted or distinguished.
pub(crate) struct Promotion {
    /// The namespace and the name of its property. A distinguished field has none.
    pub(crate) property: Option<(String, String)>,
    pub(crate) xpath: String,
}

/// BizTalk's note of that name on a schema or an element.
fn annotation<'a>(element: &'a Element, name: &str) -> Option<&'a Rc<Element>> {
    element.at("annotation/appinfo").into_iter().find_map(|it| it.child(name))
}

impl Schema {
    pub(crate) fn read(solution: &Solution, path: &Path) -> Outcome<Self> {
        let root = solution.xml(path)?;
        if (&*root.namespace, &*root.name) != (XSD, "schema") {
            return Err(unreadable(path, &format!("its root is {}, not a schema", root.name)));
        }
        Ok(Self { path: path.into(), root })
    }

    pub(crate) fn find(solution: &Solution, reference: &str, from: &Path) -> Outcome<Self> {
        let missing = || Gap::new(Cause::Missing, format!("the schema {reference} is not found"));
        Self::read(solution, &solution.find(reference, "xsd", from).ok_or_else(missing)?)
    }

    pub(crate) fn namespace(&self) -> &str {
        self.root.get("targetNamespace")
    }

    /// An attribute of its `schemaInfo`.
    pub(crate) fn info(&self, name: &str) -> &str {
        let all = self.root.at("annotation/appinfo/schemaInfo").into_iter();
        all.filter_map(|it| it.attribute(name)).next().unwrap_or_default()
    }

    pub(crate) fn is_of_properties(&self) -> bool {
        self.info("schema_type").eq_ignore_ascii_case("property")
    }

    pub(crate) fn is_flat(&self) -> bool {
        self.info("standard").eq_ignore_ascii_case("Flat File")
    }

    /// `x12` or `edifact`, if it is the schema of such a message.
    pub(crate) fn edi_format(&self) -> Option<&'static str> {
        match &*self.info("standard").to_lowercase() {
            _ if !self.namespace().contains("/EDI/") => None,
            "edi" | "x12" if self.namespace().contains("/X12/") => Some("x12"),
            "edi" | "edifact" if self.namespace().contains("/EDIFACT/") => Some("edifact"),
            _ => None,
        }
    }

    pub(crate) fn element(&self, name: &str) -> Option<&Rc<Element>> {
        self.root.children.iter().find(|it| it.name == "element" && it.get("name") == name)
    }

    /// The elements that a message may start with. One that others refer to is only a part.
    pub(crate) fn roots(&self) -> Vec<&str> {
        if self.element(self.info("root_reference")).is_some() {
            return vec![self.info("root_reference")];
        }
        let inner = self
            .root
            .descendants()
            .into_iter()
            .filter_map(|it| Some(it.resolve(it.attribute("ref")?)));
        let inner = std::collections::HashSet::<_>::from_iter(inner);
        let all = Vec::from_iter(self.root.all("element").map(|it| it.get("name")));
        let outer = all.iter().copied().filter(|it| !inner.contains(&(self.namespace(), *it)));
        Some(Vec::from_iter(outer)).filter(|it| !it.is_empty()).unwrap_or(all)
    }

    /// The element that has this .NET name inside the schema's class.
    pub(crate) fn element_of_class(&self, class: &str) -> Option<&Rc<Element>> {
        self.root.all("element").find(|element| {
            let notes = ["recordInfo", "fieldInfo"].map(|it| annotation(element, it));
            let own = notes.into_iter().flatten().find_map(|it| it.attribute("rootTypeName"));
            own.unwrap_or(element.get("name")).replace(['-', '.'], "_") == class
        })
    }

    /// For an envelope, the element whose children are its messages.
    pub(crate) fn body_xpath(&self, root: &str) -> Option<&str> {
        let info = annotation(self.element(root)?, "recordInfo")?;
        info.attribute("body_xpath").filter(|_| is_yes(self.info("is_envelope")))
    }

    pub(crate) fn promotions(&self, root: &str) -> Vec<Promotion> {
        let notes = self.element(root).map(|it| it.at("annotation/appinfo/properties/property"));
        let promotion = |note: &Rc<Element>| Promotion {
            property: note.attribute("name").map(|name| {
                let (namespace, name) = note.resolve(name);
                (namespace.into(), name.into())
            }),
            xpath: note.get("xpath").into(),
        };
        notes.into_iter().flatten().map(promotion).collect()
    }

    /// Its `import`s, `include`s and `redefine`s that name a file.
    pub(crate) fn references(&self) -> impl Iterator<Item = &Rc<Element>> {
        self.root.children.iter().filter(|it| !it.get("schemaLocation").is_empty())
    }
}
