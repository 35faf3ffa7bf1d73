//! The shape of an XSD.

use std::collections::HashMap;

use roxmltree::Node;

use super::globals::{self, Files, Globals, children, name};
use crate::document::shape::{ANYTHING, Child, Content, DOCUMENT, Shape, TEXT};
use crate::{Bundle, Name};

/// Groups that hold themselves reach the first, and groups that multiply each other the second.
const DEPTH_MAX: usize = 64;
const PARTICLES_MAX: usize = 1_000_000;

type Element<'a> = Node<'a, 'a>;

self_cell::self_cell! {
    /// The files of an XSD, parsed once for all the types that it has roots for.
    pub(crate) struct ParsedXsd {
        owner: Bundle,
        #[covariant]
        dependent: Files,
    }
}

impl ParsedXsd {
    pub(crate) fn of(bundle: Bundle) -> Option<Self> {
        Self::try_new(bundle, globals::parse).ok()
    }
}

impl Shape {
    /// Of the documents whose root has this name and namespace, as far as those are given.
    pub(crate) fn of_xsd(
        xsd: &ParsedXsd,
        root: Option<&str>,
        namespace: Option<&str>,
    ) -> Option<Self> {
        let (bundle, files) = (xsd.borrow_owner(), xsd.borrow_dependent());
        let mut reader = Reader::new(files)?;
        let is_root = |it: &Element<'_>| {
            root.is_none_or(|root| it.attribute("name") == Some(root))
                && namespace.is_none_or(|uri| reader.namespace(*it) == uri)
        };
        let elements = |schemas: Vec<&'_ str>| {
            Vec::from_iter(
                schemas
                    .into_iter()
                    .flat_map(|path| children(files[path].root_element(), &["element"]))
                    .filter(is_root),
            )
        };
        let mut roots = elements(vec![&bundle.main]);
        if roots.is_empty() {
            roots = elements(files.keys().copied().collect());
        }
        for root in &roots {
            reader.add_child(DOCUMENT, *root, false, 0);
        }
        while let Some((index, its_type)) = reader.unread.pop() {
            reader.add_type(index, its_type);
        }
        (!roots.is_empty() && reader.particles <= PARTICLES_MAX).then_some(reader.shape)
    }
}

struct Reader<'a> {
    globals: Globals<'a>,
    /// The target namespace of each file, which may be that of a file that includes it.
    namespaces: HashMap<Element<'a>, &'a str>,
    /// The types that derive from a type, and the elements that may stand for an element.
    heirs: HashMap<Element<'a>, Vec<Element<'a>>>,
    indexes: HashMap<Element<'a>, usize>,
    unread: Vec<(usize, Element<'a>)>,
    particles: usize,
    shape: Shape,
}

/// Where a particle stands in its type.
#[derive(Clone, Copy)]
struct Within {
    content: usize,
    depth: usize,
    is_required: bool,
    /// What a type has from its base is left out, since that has been added.
    is_heir: bool,
    /// That of a group around it whose members may come in any order.
    rank: Option<usize>,
}

impl<'a> Reader<'a> {
    fn new(files: &'a Files<'a>) -> Option<Self> {
        let (globals, mut heirs) = (Globals::new(files), HashMap::<_, Vec<_>>::new());
        for global in files.values().flat_map(|it| it.root_element().children()) {
            let derivations = children(global, &["complexContent", "simpleContent"])
                .flat_map(|it| children(it, &["extension", "restriction"]));
            let bases = derivations.map(|it| globals.follow(it, "base", "type"));
            for base in bases
                .chain([globals.follow(global, "substitutionGroup", "element")])
                .flatten()
                .flatten()
            {
                heirs.entry(base).or_default().push(global);
            }
            if name(global) == "redefine" {
                return None;
            }
        }
        let (namespaces, shape) = (namespaces(files), Shape::new());
        Some(Self {
            globals,
            namespaces,
            heirs,
            indexes: HashMap::new(),
            unread: Vec::new(),
            particles: 0,
            shape,
        })
    }

    /// Of an element or an attribute, where it is declared.
    fn namespace(&self, declared: Element<'a>) -> &'a str {
        let schema = declared.document().root_element();
        let default = if name(declared) == "attribute" {
            "attributeFormDefault"
        } else {
            "elementFormDefault"
        };
        let is_qualified = declared.parent() == Some(schema)
            || declared.attribute("form").or(schema.attribute(default)) == Some("qualified");
        self.namespaces.get(&schema).filter(|_| is_qualified).map_or("", |it| it)
    }

    /// `first`, and all that derives from it or may stand for it.
    fn with_heirs(&self, first: Element<'a>) -> Vec<Element<'a>> {
        let mut all = indexmap::IndexSet::from([first]);
        for index in 0.. {
            let Some(next) = all.get_index(index) else { break };
            all.extend(self.heirs.get(next).into_iter().flatten());
        }
        all.into_iter().collect()
    }

    fn add_type(&mut self, content: usize, its_type: Element<'a>) {
        for (index, one) in self.with_heirs(its_type).into_iter().enumerate() {
            self.shape.contents[content].is_unordered |= index > 0;
            self.add_particles(
                one,
                Within {
                    content,
                    depth: 0,
                    is_required: index == 0,
                    is_heir: index > 0,
                    rank: None,
                },
            );
        }
    }

    fn add_particles(&mut self, holder: Element<'a>, outer: Within) {
        self.particles += 1;
        if outer.depth > DEPTH_MAX || self.particles > PARTICLES_MAX {
            return self.open(outer.content);
        }
        for node in holder.children().filter(|it| it.attribute("maxOccurs") != Some("0")) {
            let is_required = outer.is_required
                && name(holder) != "choice"
                && node.attribute("minOccurs") != Some("0");
            let within = Within { depth: outer.depth + 1, is_required, ..outer };
            let content = &mut self.shape.contents[outer.content];
            match name(node) {
                "element" => self.add_element(node, within),
                "attribute" => self.add_attribute(node, outer.content),
                "any" => content.takes_any_child = true,
                "anyAttribute" => content.takes_any_attribute = true,
                kind @ ("sequence" | "choice" | "all" | "group" | "attributeGroup") => {
                    let is_free =
                        kind == "all" || node.attribute("maxOccurs").is_some_and(|it| it != "1");
                    let within = Within {
                        rank: within.rank.or(is_free.then_some(content.children.len())),
                        ..within
                    };
                    match self.globals.follow(node, "ref", kind) {
                        Ok(group) => self.add_particles(group.unwrap_or(node), within),
                        Err(_) => self.open(outer.content),
                    }
                }
                "complexContent" | "simpleContent" => self.add_particles(node, within),
                "extension" | "restriction" => self.add_derivation(node, within),
                _ => {}
            }
        }
    }

    fn add_derivation(&mut self, node: Element<'a>, within: Within) {
        let is_extension = name(node) == "extension";
        match self.globals.follow(node, "base", "type") {
            _ if within.is_heir => {}
            Ok(Some(base)) if is_extension => self.add_particles(base, within),
            // A restriction lists its elements anew, and inherits its attributes.
            Ok(Some(_)) => self.shape.contents[within.content].takes_any_attribute = true,
            Ok(None) if !(is_extension && is_any_type(node, "base")) => {}
            _ => self.open(within.content),
        }
        self.add_particles(node, within);
    }

    fn open(&mut self, content: usize) {
        let content = &mut self.shape.contents[content];
        (content.takes_any_child, content.takes_any_attribute) = (true, true);
    }

    fn add_attribute(&mut self, used: Element<'a>, content: usize) {
        let Ok(global) = self.globals.follow(used, "ref", "attribute") else {
            return self.shape.contents[content].takes_any_attribute = true;
        };
        let declared = global.unwrap_or(used);
        let (name, uri) =
            (declared.attribute("name").unwrap_or_default(), self.namespace(declared));
        self.shape.contents[content].attributes.insert(name.into(), uri.into());
    }

    fn add_element(&mut self, used: Element<'a>, within: Within) {
        let Ok(global) = self.globals.follow(used, "ref", "element") else {
            return self.open(within.content);
        };
        let all = self.with_heirs(global.unwrap_or(used));
        let rank = within.rank.unwrap_or(self.shape.contents[within.content].children.len());
        for declared in &all {
            self.add_child(within.content, *declared, within.is_required && all.len() == 1, rank);
        }
    }

    fn add_child(&mut self, parent: usize, declared: Element<'a>, is_required: bool, rank: usize) {
        let child = Child {
            rank,
            namespace: Some(self.namespace(declared).into()),
            content: self.content_of(declared),
            is_required,
        };
        let (parent, name) = (
            &mut self.shape.contents[parent],
            Name::from(declared.attribute("name").unwrap_or_default()),
        );
        let Some(earlier) = parent.children.get_mut(&name) else {
            parent.children.insert(name, child);
            return;
        };
        parent.is_unordered |= earlier.rank != child.rank;
        earlier.namespace.take_if(|it| Some(&*it) != child.namespace.as_ref());
        if earlier.content != child.content {
            earlier.content = ANYTHING;
        }
    }

    fn content_of(&mut self, declared: Element<'a>) -> usize {
        let inline = children(declared, &["complexType", "simpleType"]).next();
        match self.globals.follow(declared, "type", "type").map(|named| named.or(inline)) {
            Ok(Some(its_type))
                if name(its_type) == "complexType" || self.heirs.contains_key(&its_type) =>
            {
                *self.indexes.entry(its_type).or_insert_with(|| {
                    self.unread.push((self.shape.contents.len(), its_type));
                    self.shape.contents.push(Content::default());
                    self.shape.contents.len() - 1
                })
            }
            Ok(Some(_)) => TEXT,
            Ok(None) if declared.has_attribute("type") && !is_any_type(declared, "type") => TEXT,
            _ => ANYTHING,
        }
    }
}

fn is_any_type(node: Element<'_>, attribute: &str) -> bool {
    node.attribute(attribute).is_some_and(|it| it.rsplit(':').next() == Some("anyType"))
}

fn namespaces<'a>(files: &'a Files<'a>) -> HashMap<Element<'a>, &'a str> {
    let own = files
        .iter()
        .filter_map(|(path, it)| Some((*path, it.root_element().attribute("targetNamespace")?)));
    let (mut unvisited, mut found) = (Vec::from_iter(own), HashMap::new());
    while let Some((path, uri)) = unvisited.pop() {
        let schema = files[path].root_element();
        if found.insert(schema, uri).is_some() {
            continue;
        }
        let included = children(schema, &["include"])
            .filter_map(|it| Bundle::resolve(path, it.attribute("schemaLocation")?));
        let included = included.filter_map(|it| files.get_key_value(&*it));
        unvisited.extend(
            included
                .filter(|it| !it.1.root_element().has_attribute("targetNamespace"))
                .map(|it| (*it.0, uri)),
        );
    }
    found
}
