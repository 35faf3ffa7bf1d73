//! What an XSD declares, as a tree, with BizTalk's annotations. Flat files and EDI take their
//! layouts from it.

use std::cell::Cell;
use std::collections::BTreeMap;

use roxmltree::Node;

use super::globals::{self, Globals, children, name, refusal};
use crate::document::Bundle;
use crate::document::xml::is_name;

/// A type that holds itself reaches the first, and types that multiply each other the second.
const DEPTH_MAX: usize = 100;
const DECLARATIONS_MAX: usize = 200_000;

/// The attributes of `schemaInfo`, `recordInfo`, `fieldInfo` or `groupInfo`.
#[derive(Default)]
pub(crate) struct Notes(BTreeMap<String, String>);

pub(crate) struct Declarations {
    pub(crate) notes: Notes,
    /// The ranges of characters that may not be written, as the schema spells their ends.
    pub(crate) restricted: Vec<(String, String)>,
    pub(crate) root: Declaration,
}

#[derive(Default)]
pub(crate) struct Declaration {
    pub(crate) kind: Kind,
    pub(crate) name: String,
    pub(crate) namespace: String,
    pub(crate) min: u32,
    /// `u32::MAX` for unbounded.
    pub(crate) max: u32,
    pub(crate) notes: Notes,
    /// A record's are what its sequence holds, and then its attributes.
    pub(crate) children: Vec<Declaration>,
    pub(crate) value: SimpleType,
    /// Its `fixed` or `default` value.
    pub(crate) preset: Option<String>,
    /// It has identity constraints, or is `xs:all`.
    has_rules: bool,
}

#[derive(Clone, Copy, Default, PartialEq)]
pub(crate) enum Kind {
    #[default]
    Field,
    Attribute,
    Record,
    Sequence,
    /// `xs:all` is a choice that repeats.
    Choice,
}

#[derive(Default)]
pub(crate) struct SimpleType {
    /// The types that it derives from, down to one of XSD's own.
    pub(crate) bases: Vec<String>,
    pub(crate) min_length: Option<u32>,
    pub(crate) max_length: Option<u32>,
    pub(crate) codes: Vec<String>,
    pub(crate) has_facets: bool,
}

impl Declaration {
    /// Whether a tree of the right structure could still be invalid.
    pub(crate) fn constrains_values(&self) -> bool {
        self.has_rules
            || self.preset.is_some()
            || !self.value.takes_anything()
            || self.children.iter().any(Self::constrains_values)
    }
}

impl SimpleType {
    pub(crate) fn built_in(&self) -> &str {
        self.bases.last().map_or("string", |it| it)
    }

    pub(crate) fn takes_anything(&self) -> bool {
        matches!(self.built_in(), "string" | "anyType" | "anySimpleType") && !self.has_facets
    }
}

impl Notes {
    pub(crate) fn get(&self, name: &str) -> Option<&str> {
        self.0.get(name).map(String::as_str)
    }

    pub(crate) fn is(&self, name: &str, value: &str) -> bool {
        self.get(name).is_some_and(|it| it.trim().eq_ignore_ascii_case(value))
    }

    pub(crate) fn number(&self, name: &str) -> Result<Option<u32>, String> {
        let number = |text: &str| {
            text.trim().parse().map_err(|_| format!("its {name} is \"{text}\", and not a number"))
        };
        self.get(name).filter(|it| !it.is_empty()).map(number).transpose()
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    fn add(&mut self, node: Node<'_, '_>) {
        let attributes = infos(node).flat_map(|it| it.attributes());
        self.0.extend(attributes.map(|it| (it.name().into(), it.value().into())));
    }
}

fn infos<'a>(node: Node<'a, 'a>) -> impl Iterator<Item = Node<'a, 'a>> {
    let holders = children(node, &["annotation"]).flat_map(|it| children(it, &["appinfo"]));
    holders.flat_map(|it| children(it, &["schemaInfo", "recordInfo", "fieldInfo", "groupInfo"]))
}

impl Declarations {
    /// From the element that is `wanted`, or else the schema's root reference, or else its first.
    pub(crate) fn read(bundle: &Bundle, wanted: Option<&str>) -> Result<Self, String> {
        let files = globals::parse(bundle)?;
        let main = files[&*bundle.main].root_element();
        let reader = Reader { globals: Globals::new(&files), main, count: Cell::new(0) };
        let mut notes = Notes::default();
        notes.add(main);
        let wanted = wanted.or(notes.get("root_reference")).filter(|it| !it.is_empty());
        let mut roots = children(main, &["element"]);
        let root = roots.find(|it| wanted.is_none() || it.attribute("name") == wanted);
        let root =
            root.ok_or_else(|| format!("it has no root element {}", wanted.unwrap_or_default()))?;
        let intervals =
            infos(main).flat_map(|it| it.descendants()).filter(|it| name(*it) == "interval");
        let ends =
            |it: Node<'_, '_>| Some((it.attribute("start")?.into(), it.attribute("end")?.into()));
        let restricted = intervals.filter_map(ends).collect();
        Ok(Self { root: reader.element(root, 0)?, notes, restricted })
    }
}

struct Reader<'a> {
    globals: Globals<'a>,
    main: Node<'a, 'a>,
    count: Cell<usize>,
}

impl<'a> Reader<'a> {
    fn enter(&self, node: Node<'_, '_>, depth: usize) -> Result<usize, String> {
        self.count.set(self.count.get() + 1);
        if depth > DEPTH_MAX || self.count.get() > DECLARATIONS_MAX {
            return Err(refusal(node, "this holds itself, or far too much"));
        }
        Ok(depth + 1)
    }

    /// An element or an attribute, where it is used.
    fn element(&self, used: Node<'a, 'a>, depth: usize) -> Result<Declaration, String> {
        let (depth, is_attribute) = (self.enter(used, depth)?, name(used) == "attribute");
        let node = self.globals.follow(used, "ref", name(used))?.unwrap_or(used);
        let (schema, own) =
            (node.document().root_element(), node.attribute("name").unwrap_or_default());
        if !is_name(own) || own.contains(':') || own == "xmlns" {
            return Err(refusal(node, &format!("\"{own}\" is not a name")));
        }
        let form = if is_attribute { "attributeFormDefault" } else { "elementFormDefault" };
        let is_qualified = node.parent() == Some(schema)
            || node.attribute("form").or(schema.attribute(form)) == Some("qualified");
        let is_included =
            || children(self.main, &["import"]).all(|it| it.has_attribute("namespace"));
        let namespace = (schema.attribute("targetNamespace"))
            .or_else(|| self.main.attribute("targetNamespace").filter(|_| is_included()));
        let preset = |it: Node<'a, 'a>| it.attribute("fixed").or(it.attribute("default"));
        let mut declared = Declaration {
            name: own.into(),
            namespace: namespace.filter(|_| is_qualified).unwrap_or_default().into(),
            preset: preset(used).or(preset(node)).map(String::from),
            has_rules: children(node, &["key", "keyref", "unique"]).next().is_some(),
            ..occurring(used)?
        };
        let inline = children(node, &["complexType", "simpleType"]).next();
        let its_type = self.globals.follow(node, "type", "type")?.or(inline);
        its_type.into_iter().chain([node, used]).for_each(|it| declared.notes.add(it));
        match its_type {
            Some(complex) if name(complex) == "complexType" => {
                declared.kind = Kind::Record;
                self.content(complex, &mut declared.children, depth)?;
                declared.children.sort_by_key(|it| it.kind == Kind::Attribute);
            }
            None if !node.has_attribute("type")
                && infos(used).any(|it| name(it) == "recordInfo") =>
            {
                declared.kind = Kind::Record;
            }
            _ => self.simple_type(node, "type", &mut declared.value, depth)?,
        }
        if is_attribute {
            declared.kind = Kind::Attribute;
            declared.min = (used.attribute("use") == Some("required")).into();
        }
        Ok(declared)
    }

    /// What is in a complex type, a group or a derivation.
    fn content(
        &self,
        holder: Node<'a, 'a>,
        found: &mut Vec<Declaration>,
        depth: usize,
    ) -> Result<(), String> {
        let depth = self.enter(holder, depth)?;
        for node in holder.children().filter(Node::is_element) {
            match name(node) {
                "element" | "attribute" => found.push(self.element(node, depth)?),
                "sequence" | "choice" | "all" | "group" => {
                    let is_choice = matches!(name(node), "choice" | "all");
                    let kind = if is_choice { Kind::Choice } else { Kind::Sequence };
                    let mut group = Declaration { kind, ..occurring(node)? };
                    group.notes.add(node);
                    let inner = self.globals.follow(node, "ref", "group")?.unwrap_or(node);
                    self.content(inner, &mut group.children, depth)?;
                    if name(node) == "all" {
                        (group.min, group.max, group.has_rules) = (0, u32::MAX, true);
                    }
                    match (kind, group.min, group.max) {
                        (Kind::Sequence, 1, 1) if name(holder) != "choice" => {
                            found.extend(group.children)
                        }
                        _ => found.push(group),
                    }
                }
                "complexContent" | "restriction" => self.content(node, found, depth)?,
                "extension" | "attributeGroup" => {
                    let base = self.globals.follow(node, "base", "type")?;
                    for it in base
                        .into_iter()
                        .chain(self.globals.follow(node, "ref", "attributeGroup")?)
                        .chain([node])
                    {
                        self.content(it, found, depth)?;
                    }
                }
                "any" | "simpleContent" => {
                    return Err(refusal(
                        node,
                        &format!("a file has no place for xs:{}", name(node)),
                    ));
                }
                _ => {}
            }
        }
        found.retain(|it| it.max > 0);
        Ok(())
    }

    /// The type that is in `node`, or that its `attribute` names. A facet that is already set is of
    /// a derived type, and stays.
    fn simple_type(
        &self,
        node: Node<'a, 'a>,
        attribute: &str,
        value: &mut SimpleType,
        depth: usize,
    ) -> Result<(), String> {
        let depth = self.enter(node, depth)?;
        value.bases.extend(
            node.attribute(attribute).and_then(|it| it.rsplit(':').next()).map(String::from),
        );
        let inline = children(node, &["simpleType"]).next();
        let Some(simple) = self.globals.follow(node, attribute, "type")?.or(inline) else {
            return Ok(());
        };
        let Some(restriction) = children(simple, &["restriction"]).next() else {
            value.has_facets = true;
            value.bases.push("string".into());
            return Ok(());
        };
        let facets = |names| children(restriction, names).filter_map(|it| it.attribute("value"));
        let number = |names| facets(names).find_map(|it| it.trim().parse().ok());
        value.min_length = value.min_length.or(number(&["minLength", "length"]));
        value.max_length = value.max_length.or(number(&["maxLength", "length"]));
        if value.codes.is_empty() {
            value.codes.extend(facets(&["enumeration"]).map(String::from));
        }
        value.has_facets |= restriction.children().any(|it| it.has_attribute("value"));
        self.simple_type(restriction, "base", value, depth)
    }
}

fn occurring(node: Node<'_, '_>) -> Result<Declaration, String> {
    let count = |attribute| match node.attribute(attribute).unwrap_or("1").trim() {
        "unbounded" => Ok(u32::MAX),
        text => text.parse().map_err(|_| refusal(node, &format!("{attribute} is not a number"))),
    };
    Ok(Declaration { min: count("minOccurs")?, max: count("maxOccurs")?, ..Declaration::default() })
}
