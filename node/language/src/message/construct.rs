//! Makes messages from others: the `construct` step's work, and maps.

use super::failed::FAILURE_PROPERTIES;
use super::properties::set_property;
use crate::document::WriteError;
use crate::expression::Nested;
use crate::{
    Application, Bindings, Body, Construct, Document, Draft, Expression, Fault, Format, Limits,
    Map, Message, MessageType, Scope, Value,
};

impl Application {
    /// A body, then its edits, then the properties.
    pub fn construct(
        &self,
        step: &Construct,
        scope: &dyn Scope,
        limits: &Limits,
    ) -> Result<Draft, Fault> {
        let message_type = &self.types[&step.type_name];
        let source = match &step.from[..] {
            [] => Value::Null,
            [only] => source(only, step.map.is_some(), scope, limits)?,
            several => {
                let sources = several.iter().map(|from| source(from, false, scope, limits));
                Value::List(sources.collect::<Result<_, _>>()?)
            }
        };
        let first = match &source {
            Value::List(sources) => sources.get(0).and_then(Value::as_message),
            only => only.as_message(),
        };

        let body = match &step.map {
            Some(map) => self.mapped_body(map, source.clone(), scope, limits),
            None => self.starting_body(message_type, step, first, scope, limits),
        };
        let mut body =
            body.map_err(|it| it.into_fault(format_args!("construct {}", step.type_name)))?;
        for (path, template) in &step.edit {
            let edit = || {
                let value = template.evaluate(scope, limits)?;
                body.document()?.edit(path, &value, &self.namespaces, limits)
            };
            body = Body::new(edit().map_err(|e| e.into_fault(format_args!("edit `{path}`")))?);
        }

        // These tell what happened to one message. On a copy they would make it match the
        // subscriptions of a port that it never came through, or of a failure that it never had.
        let is_copied = |name: &str| name != "Port" && !FAILURE_PROPERTIES.contains(&name);
        let copied =
            first.iter().flat_map(|it| it.properties().iter()).filter(|it| is_copied(it.0));
        let copied = copied.map(|(name, value)| (name.clone(), value.clone())).collect();
        let mut draft = self.draft(message_type, body, copied, limits)?;
        for (name, template) in &step.properties {
            let value = template.evaluate(scope, limits);
            value.and_then(|value| set_property(&mut draft.properties, name, &value)).map_err(
                |error| Fault::expression(format!("cannot set the property {name}: {error}")),
            )?;
        }
        Ok(draft)
    }

    /// What a port's `map` makes of a message. It keeps all of its properties.
    pub fn map_at_port(
        &self,
        map: &str,
        source: &Message,
        limits: &Limits,
    ) -> Result<Draft, Fault> {
        let body = (self.mapped_body(map, source.clone().into(), &Bindings(&[]), limits))
            .map_err(|error| error.into_fault(format_args!("apply the map {map}")))?;
        self.draft(
            &self.types[&self.maps[map].type_name],
            body,
            source.properties().clone(),
            limits,
        )
    }

    /// `content` as a document of one of its types.
    pub fn document(
        &self,
        type_name: &str,
        content: &Value,
        limits: &Limits,
    ) -> Result<Document, Fault> {
        let unknown = || Fault::invalid_message(format!("{} has no type {type_name}", self.name));
        Document::build(
            self.types.get(type_name).ok_or_else(unknown)?,
            content,
            &self.namespaces,
            limits,
        )
        .map_err(|error| error.into_fault(format_args!("construct {type_name}")))
    }

    fn draft(
        &self,
        message_type: &MessageType,
        body: Body,
        mut properties: Map,
        limits: &Limits,
    ) -> Result<Draft, Fault> {
        let name = &message_type.name;
        message_type
            .check_root(&body)
            .map_err(|why| Fault::invalid_message(format!("cannot construct {name}: {why}")))?;
        self.promote(message_type, &body, &mut properties, limits)
            .map_err(Fault::invalid_message)?;
        Ok(Draft { type_name: name.clone(), properties, body })
    }

    fn mapped_body(
        &self,
        map: &str,
        source: Value,
        host: &dyn Scope,
        limits: &Limits,
    ) -> Result<Body, WriteError> {
        let map = &self.maps[map];
        let mut scope = Nested::new(host, &self.settings);
        scope.variables.insert("source".into(), source);
        let content = map.body.evaluate(&scope, limits)?;
        Document::build(&self.types[&map.type_name], &content, &self.namespaces, limits)
            .map(Body::new)
    }

    fn starting_body(
        &self,
        message_type: &MessageType,
        step: &Construct,
        source: Option<&Message>,
        scope: &dyn Scope,
        limits: &Limits,
    ) -> Result<Body, WriteError> {
        let format = message_type.format;
        let content = match (&step.body, source.map(Message::body)) {
            (Some(template), _) => template.evaluate(scope, limits)?,
            (None, Some(body)) if body.format() == format => return Ok(body.clone()),
            (None, Some(body)) if body.format() == Format::Bytes => {
                return Ok(Body::new(Document::read(
                    format,
                    body.document()?.bytes().clone(),
                    limits,
                )?));
            }
            (None, Some(body)) => body.content()?,
            (None, None) => Map::default().into(),
        };
        Document::build(message_type, &content, &self.namespaces, limits).map(Body::new)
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
            "`from` takes a message, but `{}` is the {} {}",
            from.source(),
            other.type_name(),
            other.preview(60)
        ))),
    }
}
