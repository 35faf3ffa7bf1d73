//! `maps`, and the places that name one.

use indexmap::IndexMap;

use super::Compiler;
use super::expressions::Place;
use super::fields::Fields;
use super::grammar::{Grammar, NAMES, Shape, optional, required};
use super::yaml::Entry;
use crate::{
    Bundle, MapRule, MessageMap, Name, SendPort, Stylesheet, Template, XsltMap, did_you_mean,
};

pub(super) static MAP: Grammar = Grammar {
    noun: "a map",
    keys: &[&[
        required("type", NAMES, "the type of the message that it makes, or of each of several"),
        optional("from", NAMES, "the types that a port applies it to; by default, all"),
        optional("body", Shape::Any, "that message's body, which may read `source`"),
        optional("xslt", Shape::Name, "or else the path of a stylesheet in the application"),
        optional("worker", Shape::Name, "or else the `send: worker` port whose workers make it"),
        optional(
            "with",
            Shape::Named(&Shape::Scalar),
            "values for the stylesheet's or the worker's parameters, which may read `source`",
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
        let (start, rule) = (self.paths.len(), self.map_rule(&fields));
        let own = [Some(self.name.clone())].into();
        let from =
            fields.names("from").flat_map(|(name, span)| self.type_patterns(name, span, &own));
        let from = Vec::from_iter(from);
        self.attribute_paths(start, "source", &self.own_type_names(&from));
        let is_known = |(name, span): (&Name, _)| {
            self.type_names.expect(name, span, &mut self.report).then(|| name.clone())
        };
        let types = Vec::from_iter(fields.names("type").map(is_known))
            .into_iter()
            .collect::<Option<Vec<_>>>()?;
        types.iter().for_each(|name| self.properties.note_constructed(name));
        let (type_name, other_types) = types.split_first()?;
        match (rule.as_ref()?, other_types) {
            (MapRule::Body(body), []) => self.check_columns(type_name, body, &fields),
            (MapRule::Body(Template::Expression(_)) | MapRule::Xslt(_), _) => {}
            (MapRule::Body(Template::List(bodies)), _) if bodies.len() == types.len() => {}
            (MapRule::Body(_), _) => {
                let message = format!("a map of {0} types has a list of {0} bodies", types.len());
                self.report
                    .error(fields.key("body")?, message)
                    .help("write one for each type, in order");
            }
            (MapRule::Worker { port, .. }, []) => {
                self.worker_maps.push((
                    port.clone(),
                    fields.get("worker")?.span.clone(),
                    type_name.clone(),
                ));
            }
            (MapRule::Worker { .. }, _) => {
                self.report
                    .error(fields.key("type")?, "a worker makes one message")
                    .help("have it answer with a batch or a `multipart`, and take that apart");
            }
        }
        Some(MessageMap {
            type_name: type_name.clone(),
            other_types: other_types.into(),
            from,
            rule: rule?,
        })
    }

    /// Has the port of each worker's map keep its responses.
    pub(super) fn connect_worker_maps(&mut self, ports: &mut IndexMap<Name, SendPort>) {
        for (name, span, type_name) in std::mem::take(&mut self.worker_maps) {
            self.expect_send_port(&name, &span);
            let Some(port) = ports.get_mut(&name) else { continue };
            if !port.primary.endpoint.is_pulled() {
                self.report
                    .error(&span, format!("the port \"{name}\" does not have `send: worker`"))
                    .help("use a `request` step to ask any other port");
            } else if port.reply.is_empty() {
                port.reply.push(type_name);
            }
        }
    }

    fn map_parameters(&mut self, fields: &Fields) -> Vec<(Name, Template)> {
        let parameter =
            |it: &Entry| Some((it.name.clone(), self.template_at(&it.value, Place::Map)?));
        fields.entries("with").filter_map(parameter).collect()
    }

    fn map_rule(&mut self, fields: &Fields) -> Option<MapRule> {
        const RULES: [&str; 3] = ["body", "xslt", "worker"];
        if RULES.iter().filter_map(|it| fields.key(it)).count() > 1
            || RULES.iter().all(|it| fields.lacks(it))
        {
            self.report
                .error(&fields.span, "a map needs one of `body`, `xslt` and `worker`")
                .help("`body` is the new message's body, `xslt` the path of a stylesheet, and `worker` a port");
        }
        let Some((path, span)) = fields.names("xslt").next() else {
            if let Some(span) = fields.key("documents") {
                self.report.error(span, "only a map with `xslt` takes `documents`");
            }
            if let Some((port, _)) = fields.names("worker").next() {
                return Some(MapRule::Worker {
                    port: port.clone(),
                    with: self.map_parameters(fields),
                });
            } else if let Some(span) = fields.key("with") {
                self.report.error(span, "only a map with `xslt` or `worker` takes `with`");
            }
            return self.template_at(fields.get("body")?, Place::Map).map(MapRule::Body);
        };
        let compiled = Stylesheet::compile(path, &self.files, &self.definitions, self.limits);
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
        let with = self.map_parameters(fields);
        Some(MapRule::Xslt(XsltMap { with, stylesheet: stylesheet.into() }))
    }

    /// Checks the `with` of a `construct` step.
    pub(super) fn check_with(&mut self, map: Option<&Name>, fields: &Fields) {
        let Some(span) = fields.key("with") else { return };
        match map.and_then(|map| self.maps.get(map)).map(|map| &map.rule) {
            Some(MapRule::Xslt(xslt)) => self.check_parameters(&xslt.stylesheet.clone(), fields),
            Some(MapRule::Worker { .. }) => {}
            // What is wrong with the map has been reported.
            None if !fields.lacks("map") => {}
            _ => {
                self.report
                    .error(span, "`with` needs a `map` that has `xslt` or `worker`")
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
    pub(super) fn port_maps(&mut self, fields: &Fields, key: &str) -> Vec<Name> {
        for (name, span) in fields.names(key) {
            let objection = self.maps.get(name).and_then(|map| match map.rule {
                MapRule::Worker { .. } => Some("that a worker does"),
                _ => map.other_types.first().map(|_| "with several outputs"),
            });
            if let Some(objection) = objection {
                self.report
                    .error(span, format!("a port cannot apply a map {objection}"))
                    .help("use the map in a `construct` step");
            }
        }
        let names = fields.names(key);
        let known =
            names.filter(|(name, span)| self.map_names.expect(name, span, &mut self.report));
        known.map(|(name, _)| name.clone()).collect()
    }

    pub(super) fn inbound_maps(&mut self, fields: &Fields, key: &str) -> Vec<Name> {
        for (name, span) in fields.names(key) {
            let is_pure = self.maps.get(name).is_none_or(|map| match &map.rule {
                MapRule::Body(body) => body.is_pure(),
                MapRule::Xslt(xslt) => xslt.with.iter().all(|(_, value)| value.is_pure()),
                MapRule::Worker { .. } => true,
            });
            if !is_pure {
                self.report.error(span, "a receive port's map cannot use now() or uuid()").help(
                    "the same document must give the same message; use the map in a `construct` \
                     step",
                );
            }
        }
        self.port_maps(fields, key)
    }
}
