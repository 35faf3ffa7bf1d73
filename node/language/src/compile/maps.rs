//! `maps`, and the places that name one.

use super::Compiler;
use super::expressions::{Place, Uses};
use super::fields::Fields;
use super::grammar::{Grammar, Shape, optional, required};
use super::yaml::Entry;
use crate::document::check_stylesheet;
use crate::{Bundle, MapRule, MessageMap, Name};

pub(super) static MAP: Grammar = Grammar {
    noun: "a map",
    keys: &[&[
        required("type", Shape::Name, "the type of the message that it makes"),
        optional("body", Shape::Any, "that message's body, which may read `source`"),
        optional("xslt", Shape::Name, "or else the path of a stylesheet in the application"),
    ]],
};

impl Compiler<'_> {
    pub(super) fn map(&mut self, entry: &Entry) -> Option<MessageMap> {
        self.check_name("a map", &entry.name, &entry.key);
        let fields = self.fields(&entry.value, &MAP);
        let rule = self.map_rule(&fields);
        let (type_name, span) = fields.names("type").next()?;
        self.type_names.expect(type_name, span, &mut self.report).then_some(())?;
        self.properties.note_constructed(type_name);
        if let Some(MapRule::Body(body)) = &rule {
            self.check_columns(type_name, body, &fields);
        }
        Some(MessageMap { type_name: type_name.clone(), rule: rule? })
    }

    fn map_rule(&mut self, fields: &Fields) -> Option<MapRule> {
        let has_both = fields.key("body").and(fields.key("xslt")).is_some();
        if has_both || (fields.lacks("body") && fields.lacks("xslt")) {
            self.report
                .error(&fields.span, "a map needs either `body` or `xslt`")
                .help("`body` is the new message's body, and `xslt` the path of a stylesheet");
        }
        let Some((path, span)) = fields.names("xslt").next() else {
            let mut uses = Uses::default();
            let body = self.template(fields.get("body")?, &mut uses);
            self.confine(uses, Place::Map);
            return body.map(MapRule::Body);
        };
        let files = &self.files;
        let check = |path: &str, file: &_| {
            check_stylesheet(path, file, |it| Bundle::find(files, it).is_some())
        };
        let stylesheet =
            Bundle::gather(path, |it| Bundle::find(files, it).cloned(), check, self.limits);
        stylesheet
            .map(|it| MapRule::Xslt(it.into()))
            .map_err(|it| _ = self.report.error(span, it))
            .ok()
    }

    /// The map under the key `map`.
    pub(super) fn map_name(&mut self, fields: &Fields) -> Option<Name> {
        let (name, span) = fields.names("map").next()?;
        self.map_names.expect(name, span, &mut self.report).then(|| name.clone())
    }

    pub(super) fn inbound_map(&mut self, fields: &Fields) -> Option<Name> {
        let name = self.map_name(fields)?;
        if matches!(&self.maps.get(&name)?.rule, MapRule::Body(body) if !body.is_pure()) {
            self.report
                .error(&fields.get("map")?.span, "a receive port's map cannot use now() or uuid()")
                .help(
                    "the same document must give the same message; use the map in a `construct` \
                 step",
                );
        }
        Some(name)
    }
}
