//! `messages` and `namespaces`.

use super::Compiler;
use super::expressions::{Place, Uses};
use super::fields::Fields;
use super::formats::{FORMAT, OPTIONS};
use super::grammar::{Grammar, NAMES, Shape, optional};
use super::names::may_be_incomplete;
use super::track::TRACK;
use super::yaml::{Entry, Node};
use crate::document::reserved_binding;
use crate::value::BUILT_IN_TYPES;
use crate::{Doctype, Expression, Format, MessageType, Name, Namespaces};

pub(super) static MESSAGE_TYPE: Grammar = Grammar {
    noun: "a message type",
    keys: &[
        &[FORMAT],
        &OPTIONS,
        &[
            optional("when", Shape::Expression, "a further test that `body` must pass"),
            optional(
                "schema",
                NAMES,
                "the path of an XSD, a JSON Schema, or a flat-file or EDI schema of BizTalk; then those that it imports",
            ),
            optional(
                "promote",
                Shape::Named(&Shape::Expression),
                "properties for filters and correlation, each an expression over `body`",
            ),
            TRACK,
        ],
    ],
};

impl Compiler<'_> {
    pub(super) fn namespaces(&mut self, root: &Fields) -> Namespaces {
        let namespace = |entry: &Entry| {
            self.check_xml_name(&entry.name, &entry.key);
            let uri = self.text(&entry.value)?;
            self.check_binding(&entry.name, &uri, &entry.value);
            Some((entry.name.clone(), uri))
        };
        root.entries("namespaces").filter_map(namespace).collect()
    }

    fn check_binding(&mut self, prefix: &str, uri: &str, node: &Node) {
        if let Some(why) = reserved_binding(prefix, uri) {
            self.report.deploy_error(&node.span, why).help("use another prefix or namespace");
        }
    }

    pub(super) fn message_type(&mut self, entry: &Entry) -> Option<MessageType> {
        self.check_undotted_name("a message type", &entry.name, &entry.key);
        if let Some(name) = BUILT_IN_TYPES.into_iter().find(|it| **it == *entry.name) {
            self.report
                .deploy_error(&entry.key, format!("{name} is built in"))
                .help(format!("remove this type: a `receive` can name {name} as it is"));
        }
        let fields = self.fields(&entry.value, &MESSAGE_TYPE);
        let info = self.format(&fields);
        let root = fields
            .get("root")
            .and_then(|node| self.text(node).inspect(|name| self.check_xml_name(name, &node.span)));
        let namespace = fields.get("namespace").and_then(|node| self.text(node));
        let namespace =
            namespace.map(|it| self.definitions.namespaces.get(&it).cloned().unwrap_or(it));
        if let Some((uri, node)) = namespace.as_ref().zip(fields.get("namespace")) {
            self.check_binding("", uri, node);
        }
        let start = self.paths.len();
        let when = fields.get("when").and_then(|node| self.over_body(node, Place::Type));
        let (format, schema) = info
            .and_then(|info| match info.compile {
                Some(compile) => {
                    let format = self.format_options(&fields, compile);
                    Some((format.clone(), self.schema(&fields, &format)))
                }
                None => self.layout(&entry.name, info, &fields),
            })
            .unzip();
        // The root of a flat file is part of its layout.
        let shape = format
            .as_ref()
            .and_then(|it| self.shape(&fields, it, (root.as_deref(), namespace.as_deref())));
        let root = root.filter(|_| format == Some(Format::Xml));
        let is_unqualified = fields.get("qualified").is_some() && !self.flag(&fields, "qualified");
        let doctype = self.doctype(&fields);

        self.properties.incomplete |= may_be_incomplete(&fields, "promote");
        let promote = fields.entries("promote").filter_map(|property| {
            self.properties.given.insert(property.name.clone());
            Some((property.name.clone(), self.promotion(&property.value)?))
        });
        let promote = promote.collect();
        self.attribute_paths(start, "body", std::slice::from_ref(&entry.name));
        Some(MessageType {
            track: self.track(&fields),
            name: entry.name.clone(),
            format: format?,
            root,
            namespace,
            when,
            schema: schema?,
            shape,
            is_unqualified,
            doctype,
            promote,
        })
    }

    fn doctype(&mut self, fields: &Fields) -> Option<Doctype> {
        let mut ids = Vec::from_iter(fields.items("doctype").iter().filter_map(|it| self.text(it)));
        let is_plain =
            |id: &Name| id.bytes().all(|it| matches!(it, b' '..=b'~') && !b"\"<>".contains(&it));
        if ids.len() > 2 || !ids.iter().all(is_plain) {
            self.report
                .error(
                    fields.key("doctype")?,
                    "this is neither a DTD's URL, nor a public id and a URL",
                )
                .help("write only what stands inside the quotes of the DOCTYPE");
        }
        Some(Doctype { system: ids.pop()?, public: ids.pop() })
    }

    pub(super) fn over_body(&mut self, node: &Node, place: Place) -> Option<Expression> {
        let mut uses = Uses::default();
        let expression = self.expression(node, &mut uses);
        self.confine(uses, place);
        expression
    }
}
