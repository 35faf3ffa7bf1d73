//! Maps with several outputs, and those that a worker does.

use super::construct::sources;
use super::properties::set_property;
use crate::document::{Form, Target, WriteError};
use crate::expression::Nested;
use crate::xslt::WRAPPER;
use crate::{
    Application, Body, Construct, Document, Draft, Fault, Format, Limits, Map, MapRule, Message,
    MessageMap, Name, Scope, SendPort, Template, Value, envelope,
};

impl Application {
    /// What a map's `body` gives. With several types, that is a list with an item for each.
    pub(super) fn mapped_bodies(
        &self,
        map: &MessageMap,
        template: &Template,
        source: Value,
        host: &dyn Scope,
        limits: &Limits,
    ) -> Result<Vec<Body>, WriteError> {
        let mut scope = Nested::new(host, &self.settings);
        scope.variables.insert("source".into(), source);
        let (content, count) = (template.evaluate(&scope, limits)?, map.types().count());
        let contents = match &content {
            _ if count == 1 => vec![&content],
            Value::List(list) if list.len() == count => list.iter().collect(),
            other => {
                return Err(other
                    .mismatch(&format!("a list of {count} bodies, one for each type"))
                    .into());
            }
        };
        let build = |(name, content): (&Name, _)| {
            self.build(&self.types[name], content, limits).map(Body::new)
        };
        map.types().zip(contents).map(build).collect()
    }

    /// What a stylesheet or a worker has made, as a body for each of the map's types. Several are
    /// wrapped as BizTalk wraps them.
    pub(super) fn outputs(
        &self,
        map: &MessageMap,
        result: Body,
        limits: &Limits,
    ) -> Result<Vec<Body>, WriteError> {
        if map.other_types.is_empty() {
            return Ok(vec![result]);
        }
        let document = result.document()?;
        let xml = document.xml()?;
        let output = |(index, type_name): (usize, &Name)| {
            let (name, format) =
                (format!("OutputMessagePart_{index}"), self.types[type_name].format.clone());
            let part = xml.children(0, &name).next().ok_or_else(|| {
                WriteError::Document(format!(
                    "the root of the result has no {name}, for the {type_name}"
                ))
            })?;
            let text = match xml.node(part).first_element_child() {
                Some(root) => envelope::detach(root, limits).map_err(WriteError::Document)?,
                None => xml.text(part).into_owned().into(),
            };
            let document = Document::from_output(format, &bytes::Bytes::from(text).into(), limits)?;
            document.without_formulas(limits).map(Body::new)
        };
        map.types().enumerate().map(output).collect()
    }

    /// What a step sends to the worker that does its map: its source, with the map's name and its
    /// parameters among the properties.
    pub fn worker_request(
        &self,
        step: &Construct,
        scope: &dyn Scope,
        limits: &Limits,
    ) -> Result<Message, Fault> {
        let name = step.map.as_ref().expect("a step with a worker has a map");
        let MapRule::Worker { with, .. } = &self.maps[name].rule else {
            unreachable!("a worker does it")
        };
        let source = sources(step, scope, limits)?;
        let all = if let Value::List(all) = &source { all.iter().collect() } else { vec![&source] };
        let first = all
            .first()
            .and_then(|it| it.as_message())
            .ok_or_else(|| source.mismatch("a message, or a list of them"))?;
        let mut draft = Draft { context: None, ..first.draft().clone() };
        if let Value::List(_) = source {
            draft.body = self
                .wrapped(&all, limits)
                .map_err(|it| it.into_fault(format_args!("apply the map {name}")))?;
        }
        let mut map_scope = Nested::new(scope, &self.settings);
        map_scope.variables.insert("source".into(), source.clone());
        let defaults = with.iter().map(|it| (it, &map_scope as &dyn Scope));
        for ((parameter, template), scope) in defaults.chain(step.with.iter().map(|it| (it, scope)))
        {
            template
                .evaluate(scope, limits)
                .and_then(|value| set_property(&mut draft.properties, parameter, &value))
                .map_err(|error| {
                    Fault::expression(format!(
                        "cannot apply the map {name}: its parameter {parameter}: {error}"
                    ))
                })?;
        }
        draft.properties.insert("Map".into(), name.clone().into());
        Ok(first.recast(draft))
    }

    /// The types that a port's response to `request` may have: that of the worker's map that it asks
    /// for, or else the port's `reply`.
    pub fn reply_types<'a>(&'a self, port: &'a SendPort, request: &Message) -> &'a [Name] {
        let map =
            request.properties().get("Map").and_then(|it| self.maps.get(&*it.to_text().ok()?));
        match map {
            Some(MessageMap { rule: MapRule::Worker { port: own, .. }, type_name, .. })
                if *own == port.name =>
            {
                std::slice::from_ref(type_name)
            }
            _ => &port.reply,
        }
    }

    /// Several sources as one document: an array if all are JSON, or else as a stylesheet gets them.
    fn wrapped(&self, sources: &[&Value], limits: &Limits) -> Result<Body, WriteError> {
        let is_json =
            |it: &&Value| it.as_message().is_some_and(|it| *it.body().format() == Format::Json);
        let (namespace, form) = (Name::from(WRAPPER), Form { shape: None, is_unqualified: true });
        let target = Target {
            root: Some("Root"),
            namespace: Some(&namespace),
            form,
            prefixes: &self.namespaces,
            limits,
        };
        let sources = sources.iter().copied().cloned();
        let (format, content) = match sources.clone().all(|it| is_json(&&it)) {
            true => (Format::Json, Value::List(sources.collect())),
            false => {
                let part = |(index, it)| (format!("InputMessagePart_{index}").into(), it);
                (Format::Xml, Map::from_iter(sources.enumerate().map(part)).into())
            }
        };
        Document::build(format, &content, &target).map(Body::new)
    }
}
