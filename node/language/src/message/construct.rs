//! Makes messages from others: the `construct` step's work, and maps.

use super::assembly::{assembled, joined_records};
use super::properties::{copied, set_property};
use super::transformation::present_id;
use crate::document::{Edit, Target, WriteError};
use crate::expression::Repeatable;
use crate::{
    Application, Body, Construct, Document, Draft, Expression, Fault, Limits, Map, MapRule,
    Message, MessageId, MessageMap, MessageType, Name, Scope, Structure, Template, Value,
};

impl Application {
    /// A message for each of the step's outputs or, with `split`, for each item. `mapped` is what a
    /// worker has made for it.
    pub fn construct(
        &self,
        step: &Construct,
        mapped: Option<Body>,
        scope: &dyn Scope,
        limits: &Limits,
    ) -> Result<Vec<Draft>, Fault> {
        let (source, (type_name, _)) = (sources(step, scope, limits)?, &step.outputs[0]);
        if let Some(split) = &step.split {
            let items = self.split_in_step(split, &source, limits)?.into_iter();
            return items.map(|it| with_properties(it, step, scope, limits)).collect();
        }
        let first = match &source {
            Value::List(sources) => sources.get(0).and_then(Value::as_message),
            only => only.as_message(),
        };
        let mapped = match step.map.as_ref().map(|map| (map, &self.maps[map].rule)) {
            Some((map, MapRule::Xslt(xslt))) => {
                Some(self.transform((map, xslt), &source, &step.with, scope, limits)?)
            }
            _ => mapped,
        };
        let bodies = match (mapped, step.map.as_ref().map(|map| &self.maps[map])) {
            (Some(body), Some(map)) => self.outputs(map, body, limits),
            (Some(body), None) => Ok(vec![body]),
            (None, Some(map @ MessageMap { rule: MapRule::Body(template), .. })) => {
                self.mapped_bodies(map, template, source.clone(), scope, limits)
            }
            _ => self
                .starting_body(&self.types[type_name], step, &source, scope, limits)
                .map(|it| vec![it]),
        };
        let bodies = bodies.map_err(|it| it.into_fault(format_args!("construct {type_name}")))?;
        let types = step.outputs.iter().map(|(name, _)| &self.types[name]);
        types.zip(bodies).map(|made| self.edited(step, made, first, scope, limits)).collect()
    }

    /// Applies the step's edits, and sets its properties.
    fn edited(
        &self,
        step: &Construct,
        (message_type, mut body): (&MessageType, Body),
        source: Option<&Message>,
        scope: &dyn Scope,
        limits: &Limits,
    ) -> Result<Draft, Fault> {
        for (path, template) in &step.edit {
            let edit = || {
                let (value, document) = (&template.evaluate(scope, limits)?, &body.document()?);
                let (form, prefixes) = (message_type.form(), &self.namespaces);
                Document::edit(&Edit { document, key: path, value, scope, form, prefixes, limits })
            };
            body = Body::new(edit().map_err(|e| e.into_fault(format_args!("edit `{path}`")))?);
        }

        let copied = source.map(|it| copied(it.properties())).unwrap_or_default();
        with_properties(self.draft(message_type, body, copied, None, limits)?, step, scope, limits)
    }

    /// What a port's `maps` make of a message. Each is applied in turn, if it takes the type that the
    /// message has by then. The message keeps all of its properties, and its context.
    pub fn map_at_port(
        &self,
        maps: &[Name],
        source: &Message,
        limits: &Limits,
    ) -> Result<Message, Fault> {
        // What a receive port maps has no id yet.
        let id = if source.id() == MessageId(0) { present_id(limits) } else { source.id() };
        let (mut message, mut owner) = (source.clone(), source.application());
        for (name, map) in maps.iter().map(|name| (name, &self.maps[name])) {
            if map.takes(owner, message.type_name()) {
                let body = self.apply_map(name, message.clone().into(), &[], id, limits)?.remove(0);
                let (made, properties) =
                    (&self.types[&map.type_name], message.properties().clone());
                let draft = self.draft(made, body, properties, message.context(), limits)?;
                (message, owner) = (message.recast(draft), &self.name);
            }
        }
        Ok(message)
    }

    /// Applies a map outside any instance, so `now()` and `uuid()` are derived from `id`. Gives a
    /// body for each of its types.
    pub(super) fn apply_map(
        &self,
        name: &Name,
        source: Value,
        with: &[(Name, Template)],
        id: MessageId,
        limits: &Limits,
    ) -> Result<Vec<Body>, Fault> {
        let (map, scope) = (&self.maps[name], Repeatable::new(&[], id));
        let bodies = match &map.rule {
            MapRule::Xslt(xslt) => {
                let result = self.transform((name, xslt), &source, with, &scope, limits)?;
                self.outputs(map, result, limits)
            }
            MapRule::Body(template) => self.mapped_bodies(map, template, source, &scope, limits),
            MapRule::Worker { port, .. } => Err(WriteError::Document(format!(
                "a worker of the port {port} does that, so it needs a node"
            ))),
        };
        bodies.map_err(|error| error.into_fault(format_args!("apply the map {name}")))
    }

    /// `content` as a document of one of its types.
    pub fn document(
        &self,
        type_name: &str,
        content: &Value,
        limits: &Limits,
    ) -> Result<Document, Fault> {
        let unknown = || Fault::invalid_message(format!("{} has no type {type_name}", self.name));
        self.build(self.types.get(type_name).ok_or_else(unknown)?, content, limits)
            .map_err(|error| error.into_fault(format_args!("construct {type_name}")))
    }

    pub(super) fn build(
        &self,
        message_type: &MessageType,
        content: &Value,
        limits: &Limits,
    ) -> Result<Document, WriteError> {
        let (root, namespace) = (message_type.root.as_deref(), message_type.namespace.as_ref());
        let target = Target {
            root,
            namespace,
            form: message_type.form(),
            prefixes: &self.namespaces,
            limits,
        };
        Document::build(message_type.format.clone(), content, &target)
    }

    pub(super) fn draft(
        &self,
        message_type: &MessageType,
        body: Body,
        mut properties: Map,
        context: Option<&Map>,
        limits: &Limits,
    ) -> Result<Draft, Fault> {
        let name = &message_type.name;
        let refuse = |why: &str| Fault::invalid_message(format!("cannot construct {name}: {why}"));
        message_type.check_root(&body).map_err(|why| refuse(&why.to_string()))?;
        let body = match &message_type.doctype {
            Some(doctype) => Body::new(
                body.document()?
                    .with_doctype(doctype, limits)
                    .map_err(|why| refuse(&why.to_string()))?,
            ),
            None => body,
        };
        message_type.validate(&body).map_err(|error| refuse(&error.to_string()))?;
        self.promote(message_type, (&body, context), &mut properties, limits)
            .map_err(Fault::invalid_message)?;
        Ok(Draft { type_name: name.clone(), properties, body, context: context.cloned() })
    }

    fn starting_body(
        &self,
        message_type: &MessageType,
        step: &Construct,
        source: &Value,
        scope: &dyn Scope,
        limits: &Limits,
    ) -> Result<Body, WriteError> {
        let format = &message_type.format;
        let content = match (&step.body, source.as_message()) {
            (Some(template), _) => template.evaluate(scope, limits)?,
            (None, None) if let Value::List(items) = source => match joined_records(items, format)?
            {
                Some(file) => {
                    return Ok(Body::new(Document::read(format.clone(), file.into(), limits)?));
                }
                None => assembled(items, format)?,
            },
            (None, Some(source)) if source.body().format() == format => {
                return Ok(source.body().clone());
            }
            (None, None) => Map::default().into(),
            (None, Some(source)) => {
                match (source.body().format().structure(), format.structure().has_parts()) {
                    // Bytes and text are taken for a document that has yet to be parsed.
                    (Structure::Bytes, _) | (Structure::Text, true) => {
                        let document = source.body().document()?;
                        return Ok(Body::new(document.read_as(format.clone(), limits)?));
                    }
                    // A copy keeps the order of its elements, which maps would not.
                    (Structure::Tree, _) if keeps_root(message_type, source.body())? => {
                        source.clone().into()
                    }
                    (_, true) => source.body().content()?,
                    (_, false) => source.clone().into(),
                }
            }
        };
        self.build(message_type, &content, limits).map(Body::new)
    }
}

fn with_properties(
    mut draft: Draft,
    step: &Construct,
    scope: &dyn Scope,
    limits: &Limits,
) -> Result<Draft, Fault> {
    for (name, template) in &step.properties {
        let value = template.evaluate(scope, limits);
        value.and_then(|value| set_property(&mut draft.properties, name, &value)).map_err(
            |error| Fault::expression(format!("cannot set the property {name}: {error}")),
        )?;
    }
    Ok(draft)
}

/// Null, a message, or a list of them.
pub(super) fn sources(
    step: &Construct,
    scope: &dyn Scope,
    limits: &Limits,
) -> Result<Value, Fault> {
    match &step.from[..] {
        [] => Ok(Value::Null),
        [only] => source(only, step.split.is_none(), scope, limits),
        several => {
            let sources = several.iter().map(|from| source(from, false, scope, limits));
            sources.collect::<Result<_, _>>().map(Value::List)
        }
    }
}

fn source(
    from: &Expression,
    may_be_list: bool,
    scope: &dyn Scope,
    limits: &Limits,
) -> Result<Value, Fault> {
    match from.evaluate(scope, limits)? {
        message @ Value::Message(_) => Ok(message),
        list @ Value::List(_) if may_be_list => Ok(list),
        other => Err(Fault::expression(format!(
            "`from` takes a message, but `{}` is {}",
            from.source(),
            other.describe()
        ))),
    }
}

/// Whether a tree of another format becomes one of this type just as it is.
fn keeps_root(message_type: &MessageType, source: &Body) -> Result<bool, WriteError> {
    let (document, format) = (source.document()?, &message_type.format);
    let (xml, root) = (document.xml()?, format.codec().translation().map(|it| it.root()));
    let is_own = |wanted: Option<&str>, found: &str| wanted.is_none_or(|it| it == found);
    Ok(format.structure() == Structure::Tree
        && is_own(root.or(message_type.root.as_deref()), xml.local_name(0))
        && is_own(message_type.namespace.as_deref(), xml.namespace(0).unwrap_or_default()))
}
