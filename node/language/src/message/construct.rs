//! The `construct` step's work: a body, then its edits, then the properties.

use super::properties::set_property;
use crate::document::WriteError;
use crate::{
    Application, Body, Construct, Document, Draft, Fault, Limits, Map, Message, MessageType, Scope,
    Value,
};

/// These tell what happened to one message. On a copy they would make it match the subscriptions
/// of a port that it never came through, or of a failure that it never had.
const NOT_COPIED: [&str; 6] =
    ["Port", "ErrorType", "ErrorCode", "ErrorDescription", "FailedPort", "FailedType"];

impl Application {
    pub fn construct(
        &self,
        step: &Construct,
        scope: &dyn Scope,
        limits: &Limits,
    ) -> Result<Draft, Fault> {
        let name = &step.type_name;
        let message_type = self.types.get(name).ok_or_else(|| {
            Fault::invalid_message(format!("{} has no message type {name}", self.name))
        })?;
        let source = source(step, scope, limits)?;

        let mut body = self
            .starting_body(message_type, step, source.as_ref(), scope, limits)
            .map_err(|error| error.into_fault(format_args!("construct {name}")))?;
        for (path, template) in &step.edit {
            let edit = || {
                let value = template.evaluate(scope, limits)?;
                body.document()?.edit(path, &value, &self.namespaces, limits)
            };
            body = Body::new(edit().map_err(|e| e.into_fault(format_args!("edit `{path}`")))?);
        }
        message_type
            .check_root(&body)
            .map_err(|why| Fault::invalid_message(format!("cannot construct {name}: {why}")))?;

        let copied = source.iter().flat_map(|source| source.properties().iter());
        let mut properties: Map = copied
            .filter(|(name, _)| !NOT_COPIED.contains(&&***name))
            .map(|(name, value)| (name.clone(), value.clone()))
            .collect();
        self.promote(message_type, &body, &mut properties, limits)
            .map_err(Fault::invalid_message)?;
        for (name, template) in &step.properties {
            let value = template.evaluate(scope, limits);
            value.and_then(|value| set_property(&mut properties, name, &value)).map_err(
                |error| Fault::expression(format!("cannot set the property {name}: {error}")),
            )?;
        }
        Ok(Draft { type_name: name.clone(), properties, body })
    }

    fn starting_body(
        &self,
        message_type: &MessageType,
        step: &Construct,
        source: Option<&Message>,
        scope: &dyn Scope,
        limits: &Limits,
    ) -> Result<Body, WriteError> {
        let content = match (&step.body, source.map(Message::body)) {
            (Some(template), _) => template.evaluate(scope, limits)?,
            (None, Some(body)) if body.format() == message_type.format => return Ok(body.clone()),
            (None, Some(body)) => body.content()?,
            (None, None) => Map::default().into(),
        };
        Document::build(message_type, &content, &self.namespaces, limits).map(Body::new)
    }
}

fn source(step: &Construct, scope: &dyn Scope, limits: &Limits) -> Result<Option<Message>, Fault> {
    let Some(from) = &step.from else { return Ok(None) };
    match from.evaluate(scope, limits)? {
        Value::Message(message) => Ok(Some(message)),
        other => Err(Fault::expression(format!(
            "`from` takes a message, but `{}` is the {} {}",
            from.source(),
            other.type_name(),
            other.preview(60)
        ))),
    }
}
