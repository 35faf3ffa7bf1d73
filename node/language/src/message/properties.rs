//! Promotion: from a body to the properties that filters and correlations see.

use jiff::Timestamp;

use super::BATCH_PROPERTIES;
use crate::document::edi::header::PROPERTIES as EDI_PROPERTIES;
use crate::expression::Outcome;
use crate::value::FAILURE_PROPERTIES;
use crate::{
    Application, Assigned, Assignment, Bindings, Body, Draft, EvalError, Expression, Limits, Map,
    Message, MessageType, Name, Scope, Value,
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

    /// The values that a `set` step gives its variables, in order. Each sees those before it.
    pub fn assigned(
        &self,
        assignments: &[Assignment],
        scope: &dyn Scope,
        limits: &Limits,
    ) -> Outcome<Vec<Value>> {
        let mut values = Vec::with_capacity(assignments.len());
        for assignment in assignments {
            let scope = AfterAssignments { assignments, values: &values, outer: scope };
            values.push(self.value_of(assignment, &scope, limits)?);
        }
        Ok(values)
    }

    /// A message with other properties is still the same message, so it can be replied to.
    fn value_of(&self, assignment: &Assignment, scope: &dyn Scope, limits: &Limits) -> Outcome {
        let Assignment { variable, part, value } = assignment;
        let value = value.evaluate(scope, limits)?;
        let held = || {
            let held = scope.variable(variable).unwrap_or(Value::Null);
            held.as_message().cloned().ok_or_else(|| {
                EvalError::new(format!(
                    "`{variable}` is {}, and only a message has properties",
                    held.describe()
                ))
            })
        };
        let (message, changes) = match (part, value) {
            (Assigned::Variable, value) => return Ok(value),
            (Assigned::Property(name), value) => (held()?, Map::from_iter([(name.clone(), value)])),
            (Assigned::Properties, Value::Map(all)) => {
                let (message, mut all) = (held()?, copied(&all));
                // What its own body says must not be replaced by what another's does.
                let own = self
                    .types
                    .get(message.type_name())
                    .filter(|_| *message.application() == self.name);
                own.iter()
                    .flat_map(|it| &it.promote)
                    .filter(|it| message.properties().get(&it.0).is_some())
                    .for_each(|it| _ = all.remove(&it.0));
                (message, all)
            }
            (Assigned::Properties, other) => {
                return Err(other.mismatch("a map of properties, such as order.properties"));
            }
        };
        let mut draft = message.draft().clone();
        changes
            .iter()
            .try_for_each(|(name, value)| set_property(&mut draft.properties, name, value))?;
        Ok(message.recast(draft).into())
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

/// A scope in which the first few assignments have been made.
struct AfterAssignments<'a> {
    assignments: &'a [Assignment],
    values: &'a [Value],
    outer: &'a dyn Scope,
}

impl Scope for AfterAssignments<'_> {
    fn variable(&self, name: &str) -> Option<Value> {
        let latest = self.assignments.iter().zip(self.values).rfind(|it| *it.0.variable == *name);
        latest.map(|(_, value)| value.clone()).or_else(|| self.outer.variable(name))
    }

    fn now(&self) -> Option<Timestamp> {
        self.outer.now()
    }

    fn random(&self) -> Option<u128> {
        self.outer.random()
    }

    fn charge(&self, units: u64) {
        self.outer.charge(units);
    }
}

/// Without those that describe what happened to their message. On another they would match the
/// subscriptions of a port that it never came through, or of a failure that it never had.
pub(super) fn copied(properties: &Map) -> Map {
    let kept = properties
        .iter()
        .filter(|(name, _)| &***name != "Port" && !FAILURE_PROPERTIES.contains(&&***name));
    kept.map(|(name, value)| (name.clone(), value.clone())).collect()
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
