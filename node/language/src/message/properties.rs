//! Promotion: from a body to the properties that filters and correlations see.

use super::BATCH_PROPERTIES;
use crate::document::edi::header::PROPERTIES as EDI_PROPERTIES;
use crate::expression::Outcome;
use crate::value::FAILURE_PROPERTIES;
use crate::{
    Application, Bindings, Body, Draft, EvalError, Expression, Limits, Map, Message, MessageType,
    Name, Value,
};

/// The properties that the engine sets.
pub fn built_in_properties<'a>() -> impl Iterator<Item = &'a str> {
    let own = [
        "Port",
        "ReceivedAt",
        "FileName",
        "ArchiveName",
        "EntryName",
        "EdiAcknowledges",
        "EdiAckStatus",
    ];
    own.into_iter().chain(BATCH_PROPERTIES).chain(FAILURE_PROPERTIES).chain(EDI_PROPERTIES)
}

impl Draft {
    /// With the properties that a sender has given it. They replace none that it has, and cannot
    /// pass for the engine's.
    #[must_use]
    pub fn with_carried(mut self, properties: &Map) -> Self {
        for (name, value) in properties.iter() {
            if self.properties.get(name).is_none() && !built_in_properties().any(|it| it == &**name)
            {
                self.properties.insert(name.clone(), value.clone());
            }
        }
        self
    }
}

impl Application {
    /// What a type's `when` and `promote` can read.
    pub(super) fn body_variables(&self, body: &Body) -> Outcome<[(&'static str, Value); 2]> {
        Ok([("body", body.value()?), ("settings", self.settings.clone().into())])
    }

    /// What a filter and a send port's options can read.
    pub fn message_variables(&self, message: &Message) -> [(&'static str, Value); 2] {
        [("message", message.clone().into()), ("settings", self.settings.clone().into())]
    }

    /// Sets each property that the type promotes, and removes one that the body does not have.
    pub(super) fn promote(
        &self,
        message_type: &MessageType,
        (body, context): (&Body, Option<&Map>),
        properties: &mut Map,
        limits: &Limits,
    ) -> Result<(), String> {
        if message_type.promote.is_empty() {
            return Ok(());
        }
        let [body, settings] = self.body_variables(body).map_err(|error| error.to_string())?;
        // Of `message`, the compiler lets it read only the context.
        let variables =
            [body, settings, ("message", context.cloned().map_or(Value::Null, Value::Map))];
        for (name, expression) in &message_type.promote {
            let value = expression.evaluate(&Bindings(&variables), limits);
            match value.and_then(|value| set_property(properties, name, &value)) {
                Ok(()) => {}
                // A constructed message keeps what its source has promoted from its context.
                Err(error)
                    if error.is_absent() && context.is_none() && reads_context(expression) => {}
                Err(error) if error.is_absent() => drop(properties.remove(name)),
                Err(error) => {
                    return Err(format!("cannot promote {name} of {}: {error}", message_type.name));
                }
            }
        }
        Ok(())
    }
}

fn reads_context(expression: &Expression) -> bool {
    expression.reads().iter().any(|it| &*it.variable == "message")
}

/// Null makes the property absent.
pub(super) fn set_property(properties: &mut Map, name: &Name, value: &Value) -> Outcome<()> {
    match value.single()? {
        Value::Null => properties.remove(name),
        Value::List(_) | Value::Map(_) | Value::Message(_) => {
            let message = format!("a property is a single value, not {}", value.describe());
            return Err(EvalError::new(message));
        }
        single => properties.insert(name.clone(), single),
    };
    Ok(())
}
