//! Message types.
//!
//! Inside BizTalk every message is XML, and so it is here. A flat file, EDI or JSON has a type of
//! its own, which a message has only at a port.

use std::cell::RefCell;
use std::collections::HashMap;
use std::path::Path;
use std::rc::Rc;

use indexmap::IndexMap;

use super::{Draft, XmlType};
use crate::gap::{Cause, Gap, Outcome, gap};
use crate::names::{Names, last_part, plain, without_assembly};
use crate::schema::{Schema, SchemaSet};
use crate::yaml::{Mapping, Yaml};

/// What a flat file is made of.
#[derive(Clone)]
pub(crate) struct Layout {
    pub(crate) header: Option<Rc<XmlType>>,
    pub(crate) body: Rc<XmlType>,
    pub(crate) trailer: Option<Rc<XmlType>>,
    pub(crate) repeats: bool,
    pub(crate) validates: bool,
}

impl Layout {
    pub(crate) fn of(body: &Rc<XmlType>) -> Self {
        Self { header: None, body: body.clone(), trailer: None, repeats: false, validates: false }
    }
}

struct Entry {
    definition: Mapping,
    comment: String,
    xml: Option<Rc<XmlType>>,
}

#[derive(Default)]
pub(super) struct Types {
    entries: IndexMap<String, Entry>,
    /// From what tells a type from all others, to its name.
    keys: HashMap<String, String>,
    names: Names,
    /// Something reads `BTS.MessageType` as a value, so every type promotes it.
    pub(super) promote_message_type: bool,
}

impl Draft<'_> {
    pub(crate) fn xml_types(&self) -> impl Iterator<Item = &Rc<XmlType>> {
        self.types.entries.values().filter_map(|it| it.xml.as_ref())
    }

    /// The type with a .NET name: that of a schema, or of one of its roots inside that.
    pub(crate) fn type_named(&mut self, name: &str, from: &Path) -> Outcome<Rc<XmlType>> {
        let name = without_assembly(name);
        let outer = name
            .rsplit_once(['+', '.'])
            .filter(|_| self.solution.find_type(name, "xsd", from).is_none());
        if let Some((outer, class)) = outer
            && let Ok(schema) = Schema::find(self.solution, outer, from)
            && let Some(element) = schema.element_of_class(class)
        {
            return self.xml_type(&schema, element.get("name"));
        }
        let schema = Schema::find(self.solution, name, from)?;
        self.xml_type(&schema, schema.roots().first().copied().unwrap_or_default())
    }

    pub(crate) fn xml_type(&mut self, schema: &Schema, root: &str) -> Outcome<Rc<XmlType>> {
        let key = format!("{root} {}", schema.path.display());
        if let Some(xml) =
            self.types.keys.get(&key).and_then(|it| self.types.entries[it].xml.clone())
        {
            return Ok(xml);
        }
        let full_name = self.solution.type_name(&schema.path);
        let declares = |it: &Schema| it.element(root).is_some();
        if !declares(schema) && !SchemaSet::of(self.solution, schema).schemas().any(declares) {
            return gap(Cause::Missing, format!("the schema {full_name} has no element {root}"));
        }
        let (own, qualified) = (plain(last_part(&full_name)), plain(&full_name));
        let name = match schema.roots() == [root] {
            true => self.types.names.take(&[&own, &qualified]),
            false => self.types.names.take(&[&plain(root), &plain(&format!("{own}_{root}"))]),
        };
        let mut xml = XmlType {
            name: name.clone(),
            schema: schema.clone(),
            root: root.into(),
            promoted: Vec::new(),
            tree: RefCell::default(),
        };
        for promotion in schema.promotions(root) {
            if let Some((namespace, property)) = promotion.property {
                let field = xml.field(self.solution, &promotion.xpath);
                xml.promoted.push((self.own_property(&namespace, &property), field));
            }
        }
        let identity = Mapping::of("format", "xml")
            .with("root", root)
            .with("namespace", Yaml::literal(schema.namespace()));
        let shape = Mapping::of("schema", self.copy_schema(schema).0).with("validate", false);
        let xml = Rc::new(xml);
        self.define(key, &name, schema, identity.clone().and(shape), identity).xml =
            Some(xml.clone());
        Ok(xml)
    }

    /// With `fallback` in place of a definition that has been refused.
    fn define(
        &mut self,
        key: String,
        name: &str,
        schema: &Schema,
        definition: Mapping,
        fallback: Mapping,
    ) -> &mut Entry {
        let entry = match self.accepted(&format!("type {name}")) {
            Ok(()) => Entry { definition, comment: String::new(), xml: None },
            Err(gap) => {
                let artifact = self.copy_schema(schema).1;
                self.artifacts[artifact].leave(&gap, 1);
                let gap = Gap { detail: format!("its schema is not used: {}", gap.detail), ..gap };
                Entry { definition: fallback, comment: gap.to_do(""), xml: None }
            }
        };
        self.types.keys.insert(key, name.into());
        self.types.entries.entry(name.into()).insert_entry(entry).into_mut()
    }

    /// Another form that a message of `xml` has at a port.
    fn variant(&mut self, xml: &XmlType, suffix: &str, definition: Mapping) -> String {
        let key = format!("{} {definition:?}", xml.name);
        if let Some(name) = self.types.keys.get(&key) {
            return name.clone();
        }
        let name = self.types.names.take(&[&format!("{}{suffix}", xml.name)]);
        let nothing = Mapping::of("format", "bytes").with("when", "false");
        self.define(key, &name, &xml.schema, definition, nothing);
        name
    }

    /// Fails if a type that a port needs has been refused.
    pub(crate) fn usable(&self, type_name: String) -> Outcome<String> {
        self.accepted(&format!("type {type_name}")).map(|()| type_name)
    }

    pub(crate) fn flat_type(&mut self, layout: &Layout) -> String {
        let mut path = |it: &Rc<XmlType>| self.copy_schema(&it.schema).0;
        let (header, trailer) =
            (layout.header.as_ref().map(&mut path), layout.trailer.as_ref().map(&mut path));
        // Only the header's properties are needed here. A body promotes its own.
        let promoted = layout.header.iter().filter(|_| layout.repeats).flat_map(|header| {
            let start = super::fields::child("body", &header.root);
            header
                .promoted
                .iter()
                .filter_map(move |(name, field)| Some((name.clone(), field.path(&start)?.into())))
        });
        let definition = Mapping::of("format", "flat")
            .with_any("header_schema", header)
            .with("schema", path(&layout.body))
            .with_any("root", (layout.body.schema.roots().len() > 1).then_some(&layout.body.root))
            .with_any("trailer_schema", trailer)
            .with_any("repeat", layout.repeats.then_some(true))
            .with("validate", layout.validates)
            .with("extra_delimiters", "keep")
            .with_any("promote", Mapping(promoted.collect()));
        let is_batch = layout.repeats || layout.header.is_some() || layout.trailer.is_some();
        self.variant(&layout.body, if is_batch { "Batch" } else { "File" }, definition)
    }

    pub(crate) fn edi_type(&mut self, xml: &XmlType, format: &str) -> String {
        let definition =
            Mapping::of("format", format).with("schema", self.copy_schema(&xml.schema).0);
        self.variant(xml, "Edi", definition)
    }

    /// The same documents, checked against their schema.
    pub(crate) fn validated_type(&mut self, xml: &XmlType) -> String {
        let identity = Mapping::of("format", "xml")
            .with("root", &xml.root)
            .with("namespace", Yaml::literal(xml.schema.namespace()));
        let definition = identity.with("schema", self.copy_schema(&xml.schema).0);
        self.variant(xml, "Validated", definition)
    }

    /// A type that has no schema.
    pub(crate) fn plain_type(&mut self, wish: &str, definition: Mapping) -> String {
        let Types { keys, names, entries, .. } = &mut self.types;
        let name = keys.entry(wish.into()).or_insert_with(|| names.take(&[wish]));
        entries.entry(name.clone()).or_insert(Entry {
            definition,
            comment: String::new(),
            xml: None,
        });
        name.clone()
    }

    pub(crate) fn any_xml(&mut self) -> String {
        self.plain_type("XmlDocument", Mapping::of("format", "xml"))
    }

    pub(crate) fn any_json(&mut self) -> String {
        self.plain_type("Json", Mapping::of("format", "json"))
    }

    pub(crate) fn any_bytes(&mut self) -> String {
        self.plain_type("PassThru", Mapping::of("format", "bytes"))
    }

    pub(super) fn types_yaml(&self) -> Mapping {
        let entry = |(name, entry): (&String, &Entry)| {
            let mut promote = Mapping::default();
            for xml in
                entry.xml.iter().filter(|_| self.accepted(&format!("promotions {name}")).is_ok())
            {
                for (property, field) in &xml.promoted {
                    promote.set(
                        property,
                        field.path("body").unwrap_or_else(|| field.select("body").text),
                    );
                }
                if self.types.promote_message_type {
                    promote.set("MessageType", crate::code::Cel::string(&xml.message_type()).text);
                }
            }
            let promote = (!promote.is_empty())
                .then(|| Yaml::from(promote).tagged(format!("promotions {name}")));
            let definition = Yaml::from(entry.definition.clone().with_any("promote", promote));
            (name.clone(), definition.tagged(format!("type {name}")).commented(&entry.comment))
        };
        Mapping(self.types.entries.iter().map(entry).collect())
    }

    /// Notes the promotions that have had to be left out.
    pub(crate) fn note_refused_promotions(&mut self) {
        for xml in Vec::from_iter(self.xml_types().cloned()) {
            if let Err(gap) = self.accepted(&format!("promotions {}", xml.name)) {
                let artifact = self.copy_schema(&xml.schema).1;
                self.artifacts[artifact].leave(&gap, 1);
            }
        }
    }
}
