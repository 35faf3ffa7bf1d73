//! What the designer has saved in an `.odx`, and the types that all such files declare.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use crate::gap::Outcome;
use crate::solution::{self, Solution, nearest, unreadable};
use crate::xml::{Element, is_yes};

/// A shape, a declaration or a type.
#[derive(Clone)]
pub(super) struct Shape(Rc<Element>);

impl Shape {
    pub(super) fn kind(&self) -> &str {
        self.0.get("Type")
    }

    pub(super) fn id(&self) -> &str {
        self.0.get("OID")
    }

    /// Its part in its parent, such as `Transform_InputMessagePartRef`.
    pub(super) fn role(&self) -> &str {
        self.0.get("ParentLink")
    }

    pub(super) fn line(&self) -> usize {
        self.0.line
    }

    pub(super) fn get(&self, property: &str) -> &str {
        self.0
            .all("Property")
            .find(|it| it.get("Name") == property)
            .map_or("", |it| it.get("Value"))
    }

    pub(super) fn is(&self, property: &str) -> bool {
        is_yes(self.get(property))
    }

    pub(super) fn name(&self) -> &str {
        self.get("Name")
    }

    pub(super) fn children(&self) -> impl Iterator<Item = Self> {
        self.0.all("Element").cloned().map(Self)
    }

    pub(super) fn all(&self, kind: &str) -> Vec<Self> {
        self.children().filter(|it| it.kind() == kind).collect()
    }

    pub(super) fn child(&self, kind: &str) -> Option<Self> {
        self.children().find(|it| it.kind() == kind)
    }

    pub(super) fn descendants(&self) -> Vec<Self> {
        self.0
            .descendants()
            .into_iter()
            .filter(|it| it.name == "Element")
            .cloned()
            .map(Self)
            .collect()
    }

    /// The shapes that it runs, in order. Those of a Group are among them.
    pub(super) fn statements(&self) -> Vec<Self> {
        let is_statement = |it: &Self| {
            !it.kind().ends_with("Declaration")
                && !it.kind().ends_with("Attribute")
                && !it.kind().ends_with("Transaction")
                && !["Catch", "Compensation", "MessageRef"].contains(&it.kind())
        };
        let mut shapes = Vec::from_iter(self.children().filter(is_statement));
        // What a Listen's branch waits for may be saved after what follows it.
        shapes.sort_by_key(|it| it.role() != "ListenBranch_Statement");
        shapes
            .into_iter()
            .flat_map(|it| if it.kind() == "Task" { it.statements() } else { vec![it] })
            .collect()
    }

    /// Whether it is a Receive or a Listen that starts an instance.
    pub(super) fn activates(&self) -> bool {
        self.is("Activate")
            || self.kind() == "Listen" && self.descendants().iter().any(|it| it.is("Activate"))
    }

    /// For a port, `MessageBox`, `PartnerPort` or `SelfCorrelating`, if it is direct.
    pub(super) fn direct_binding(&self) -> Option<String> {
        self.child("DirectBindingAttribute").map(|it| it.get("DirectBindingType").into())
    }
}

/// Something that a module declares.
#[derive(Clone)]
pub(super) struct Declared {
    pub(super) shape: Shape,
    pub(super) path: PathBuf,
    /// With its module's.
    pub(super) full_name: String,
}

impl Declared {
    /// For an orchestration.
    pub(super) fn parameters(&self) -> Vec<Shape> {
        let body = self.shape.child("ServiceBody");
        body.iter()
            .flat_map(Shape::children)
            .filter(|it| it.kind().ends_with("Declaration"))
            .collect()
    }
}

pub(super) fn read(path: &Path) -> Outcome<Vec<Declared>> {
    let text = solution::text(path)?;
    let (start, end) = (text.find("<om:MetaModel"), text.rfind("</om:MetaModel>"));
    let Some((start, end)) = start.zip(end).filter(|it| it.0 < it.1) else {
        return Err(unreadable(path, "it has no whole drawing of the designer's"));
    };
    if text[start..end].contains(char::REPLACEMENT_CHARACTER) {
        return Err(unreadable(path, "it is neither UTF-8 nor UTF-16"));
    }
    // The lines above it stay, so that each shape has its own line.
    let model = format!(
        "{}{}</om:MetaModel>",
        "\n".repeat(text[..start].matches('\n').count()),
        &text[start..end]
    );
    let root = Shape(Element::parse(model).map_err(|why| unreadable(path, &why))?);
    let declared = |module: &Shape, shape: Shape| Declared {
        full_name: format!("{}.{}", module.name(), shape.name()),
        shape,
        path: path.into(),
    };
    Ok(root
        .all("Module")
        .iter()
        .flat_map(|module| module.children().map(|it| declared(module, it)))
        .collect())
}

/// All that the solution's `.odx` files declare.
pub(crate) struct Catalog {
    files: HashMap<PathBuf, Outcome<Vec<Declared>>>,
    all: Vec<Declared>,
}

impl Catalog {
    pub(crate) fn of(solution: &Solution) -> Self {
        let mut files =
            Vec::from_iter(solution.files_of("odx").map(|path| (path.clone(), read(path))));
        files.sort_by_cached_key(|it| solution.is_unlisted(&it.0));
        let all = files.iter().flat_map(|it| it.1.iter().flatten()).cloned().collect();
        Self { files: files.into_iter().collect(), all }
    }

    pub(super) fn in_file(&self, path: &Path) -> Outcome<Vec<Declared>> {
        self.files.get(path).cloned().unwrap_or_else(|| read(path))
    }

    /// A name may lack its module.
    pub(super) fn find(&self, name: &str, from: &Path) -> Option<&Declared> {
        let is_it = |it: &&Declared| it.full_name == name || it.shape.name() == name;
        nearest(self.all.iter().filter(is_it), from, |it| &it.path)
    }
}
