//! `maps`, and the places that name one.

use super::Compiler;
use super::expressions::Place;
use super::fields::Fields;
use super::grammar::{Grammar, NAMES, Shape, optional, required};
use super::yaml::Entry;
use crate::{Bundle, MapRule, MessageMap, Name, Stylesheet, XsltMap, did_you_mean};

pub(super) static MAP: Grammar = Grammar {
    noun: "a map",
    keys: &[&[
        required("type", Shape::Name, "the type of the message that it makes"),
        optional("from", NAMES, "the types that a port applies it to; by default, all"),
        optional("body", Shape::Any, "that message's body, which may read `source`"),
        optional("xslt", Shape::Name, "or else the path of a stylesheet in the application"),
        optional(
            "with",
            Shape::Named(&Shape::Scalar),
            "values for the stylesheet's parameters, which may read `source`",
        ),
        optional(
            "documents",
            Shape::OneOrMore(&Shape::Name),
            "files or folders for `document()`, where the stylesheet computes their paths",
        ),
    ]],
};

impl Compiler<'_> {
    pub(super) fn map(&mut self, entry: &Entry) -> Option<MessageMap> {
        self.check_name("a map", &entry.name, &entry.key);
        let fields = self.fields(&entry.value, &MAP);
        let rule = self.map_rule(&fields);
        let own = [Some(self.name.clone())].into();
        let from =
            fields.names("from").flat_map(|(name, span)| self.type_patterns(name, span, &own));
        let from = from.collect();
        let (type_name, span) = fields.names("type").next()?;
        self.type_names.expect(type_name, span, &mut self.report).then_some(())?;
        self.properties.note_constructed(type_name);
        if let Some(MapRule::Body(body)) = &rule {
            self.check_columns(type_name, body, &fields);
        }
        Some(MessageMap { type_name: type_name.clone(), from, rule: rule? })
    }

    fn map_rule(&mut self, fields: &Fields) -> Option<MapRule> {
        let has_both = fields.key("body").and(fields.key("xslt")).is_some();
        if has_both || (fields.lacks("body") && fields.lacks("xslt")) {
            self.report
                .error(&fields.span, "a map needs either `body` or `xslt`")
                .help("`body` is the new message's body, and `xslt` the path of a stylesheet");
        }
        let Some((path, span)) = fields.names("xslt").next() else {
            for (key, span) in
                ["with", "documents"].iter().filter_map(|it| Some((it, fields.key(it)?)))
            {
                self.report.error(span, format!("only a map with `xslt` takes `{key}`"));
            }
            return self.template_at(fields.get("body")?, Place::Map).map(MapRule::Body);
        };
        let compiled = Stylesheet::compile(path, &self.files, self.limits);
        let (stylesheet, problems) = compiled.map_err(|it| _ = self.report.error(span, it)).ok()?;
        for problem in &problems {
            match problem.is_error {
                true => self.report.deploy_error(span, &problem.message),
                false => self.report.warning(span, &problem.message),
            };
        }
        if problems.iter().all(|problem| !problem.is_error) {
            self.check_parameters(&stylesheet, fields);
        }
        self.check_documents(fields);
        let parameter =
            |it: &Entry| Some((it.name.clone(), self.template_at(&it.value, Place::Map)?));
        let with = fields.entries("with").filter_map(parameter).collect();
        Some(MapRule::Xslt(XsltMap { with, stylesheet: stylesheet.into() }))
    }

    /// Checks the `with` of a `construct` step.
    pub(super) fn check_with(&mut self, map: Option<&Name>, fields: &Fields) {
        let Some(span) = fields.key("with") else { return };
        match map.and_then(|map| self.maps.get(map)).map(|map| &map.rule) {
            Some(MapRule::Xslt(xslt)) => self.check_parameters(&xslt.stylesheet.clone(), fields),
            // What is wrong with the map has been reported.
            None if !fields.lacks("map") => {}
            _ => {
                self.report
                    .error(span, "`with` needs a `map` that has `xslt`")
                    .help("it gives values to the stylesheet's top-level xsl:param elements");
            }
        }
    }

    fn check_parameters(&mut self, stylesheet: &Stylesheet, fields: &Fields) {
        let is_unknown = |entry: &&Entry| stylesheet.parameters().all(|it| *it != *entry.name);
        for Entry { name, key, .. } in fields.entries("with").filter(is_unknown) {
            let help = match did_you_mean(name, stylesheet.parameters()) {
                Some(near) => format!("did you mean \"{near}\"?"),
                None => format!(
                    "declare it at the stylesheet's top level: <xsl:param name=\"{name}\"/>"
                ),
            };
            self.report
                .error(key, format!("the stylesheet has no parameter \"{name}\""))
                .help(help);
        }
    }

    fn check_documents(&mut self, fields: &Fields) {
        for (written, span) in fields.names("documents") {
            let message = match Bundle::path_inside(written.trim_end_matches(['/', '\\'])) {
                Ok(path) if self.has_file_or_folder(&path) => continue,
                Ok(path) => format!(
                    "the application has no file {path}, and no such folder with *.xml files"
                ),
                Err(message) => message,
            };
            self.report.error(span, message);
        }
    }

    fn has_file_or_folder(&self, path: &str) -> bool {
        let folder = format!("{}/", path.to_lowercase());
        Bundle::find(&self.files, path).is_some()
            || self.files.keys().any(|it| it.to_lowercase().starts_with(&folder))
    }

    /// The map under the key `map`.
    pub(super) fn map_name(&mut self, fields: &Fields) -> Option<Name> {
        let (name, span) = fields.names("map").next()?;
        self.map_names.expect(name, span, &mut self.report).then(|| name.clone())
    }

    /// The maps under a port's `map`.
    pub(super) fn port_maps(&mut self, fields: &Fields) -> Vec<Name> {
        let names = fields.names("map");
        let known =
            names.filter(|(name, span)| self.map_names.expect(name, span, &mut self.report));
        known.map(|(name, _)| name.clone()).collect()
    }

    pub(super) fn inbound_maps(&mut self, fields: &Fields) -> Vec<Name> {
        for (name, span) in fields.names("map") {
            let is_pure = self.maps.get(name).is_none_or(|map| match &map.rule {
                MapRule::Body(body) => body.is_pure(),
                MapRule::Xslt(xslt) => xslt.with.iter().all(|(_, value)| value.is_pure()),
            });
            if !is_pure {
                self.report.error(span, "a receive port's map cannot use now() or uuid()").help(
                    "the same document must give the same message; use the map in a `construct` \
                     step",
                );
            }
        }
        self.port_maps(fields)
    }
}
