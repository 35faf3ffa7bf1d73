//! `messages` and `namespaces`.

use super::Compiler;
use super::expressions::{Place, Uses};
use super::fields::Fields;
use super::grammar::{Grammar, Shape, optional, required};
use super::names::may_be_incomplete;
use super::yaml::{Entry, Node};
use crate::{Expression, FAILED_MESSAGE, Format, MessageType, Namespaces};

pub(super) static MESSAGE_TYPE: Grammar = Grammar {
    noun: "a message type",
    keys: &[&[
        required(
            "format",
            Shape::Choice(&["xml", "json", "bytes"]),
            "how the body is written: xml, json or bytes",
        ),
        optional("root", Shape::Text, "the local name of an XML body's root element"),
        optional("namespace", Shape::Text, "the namespace URI of an XML body's root element"),
        optional("when", Shape::Expression, "a further test that `body` must pass"),
        optional(
            "promote",
            Shape::Named(&Shape::Expression),
            "properties for filters and correlation, each an expression over `body`",
        ),
    ]],
};

impl Compiler<'_> {
    pub(super) fn namespaces(&mut self, root: &Fields) -> Namespaces {
        let namespace = |entry: &Entry| {
            self.check_xml_name(&entry.name, &entry.key);
            Some((entry.name.clone(), self.text(&entry.value)?))
        };
        root.entries("namespaces").filter_map(namespace).collect()
    }

    pub(super) fn message_type(
        &mut self,
        entry: &Entry,
        namespaces: &Namespaces,
    ) -> Option<MessageType> {
        self.check_undotted_name("a message type", &entry.name, &entry.key);
        if &*entry.name == FAILED_MESSAGE {
            self.report
                .error(&entry.key, "FailedMessage is built in")
                .help("remove this type: a `receive` can name FailedMessage as it is");
        }
        let fields = self.fields(&entry.value, &MESSAGE_TYPE);
        let format = self.choice(&fields, "format").and_then(Format::from_name);
        if format.is_some_and(|format| format != Format::Xml) {
            for key in ["root", "namespace"].into_iter().filter_map(|name| fields.key(name)) {
                self.report
                    .error(key, "only an XML message has a root element and a namespace")
                    .help("tell other types apart with `when`");
            }
        }
        let root = fields
            .get("root")
            .and_then(|node| self.text(node).inspect(|name| self.check_xml_name(name, &node.span)));
        let namespace = fields.get("namespace").and_then(|node| self.text(node));
        let namespace = namespace.map(|it| namespaces.get(&it).cloned().unwrap_or(it));
        let when = fields.get("when").and_then(|node| self.over_body(node));

        self.properties.incomplete |= may_be_incomplete(&fields, "promote");
        let promote = fields.entries("promote").filter_map(|property| {
            self.properties.note_given(&property.name);
            Some((property.name.clone(), self.over_body(&property.value)?))
        });
        let promote = promote.collect();
        Some(MessageType {
            name: entry.name.clone(),
            format: format?,
            root,
            namespace,
            when,
            promote,
        })
    }

    fn over_body(&mut self, node: &Node) -> Option<Expression> {
        let mut uses = Uses::default();
        let expression = self.expression(node, &mut uses);
        self.confine(uses, Place::Type);
        expression
    }
}
