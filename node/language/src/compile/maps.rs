//! `maps`, and the places that name one.

use super::Compiler;
use super::expressions::{Place, Uses};
use super::fields::Fields;
use super::grammar::{Grammar, Shape, required};
use super::yaml::Entry;
use crate::{MessageMap, Name};

pub(super) static MAP: Grammar = Grammar {
    noun: "a map",
    keys: &[&[
        required("type", Shape::Name, "the type of the message that it makes"),
        required("body", Shape::Any, "that message's body, which may read `source`"),
    ]],
};

impl Compiler<'_> {
    pub(super) fn map(&mut self, entry: &Entry) -> Option<MessageMap> {
        self.check_name("a map", &entry.name, &entry.key);
        let fields = self.fields(&entry.value, &MAP);
        let mut uses = Uses::default();
        let body = fields.get("body").and_then(|node| self.template(node, &mut uses));
        self.confine(uses, Place::Map);
        let (type_name, span) = fields.names("type").next()?;
        self.type_names.expect(type_name, span, &mut self.report).then_some(())?;
        self.properties.note_constructed(type_name);
        Some(MessageMap { type_name: type_name.clone(), body: body? })
    }

    /// The map under the key `map`.
    pub(super) fn map_name(&mut self, fields: &Fields) -> Option<Name> {
        let (name, span) = fields.names("map").next()?;
        self.map_names.expect(name, span, &mut self.report).then(|| name.clone())
    }

    pub(super) fn port_map(&mut self, fields: &Fields) -> Option<Name> {
        let name = self.map_name(fields)?;
        if !self.maps.get(&name)?.body.is_pure() {
            self.report
                .error(&fields.get("map")?.span, "a port's map cannot use now() or uuid()")
                .help("a retry must give the same message; use the map in a `construct` step");
        }
        Some(name)
    }
}
